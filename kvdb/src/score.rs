//! A member's score: an exact 64-bit integer where it is whole, and otherwise a double.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::Error;

/// 2^63, the first whole double past the integers.
const INTEGERS_END: f64 = 9_223_372_036_854_775_808.0;

/// Each value has one form: [`Self::from_float`] keeps NaN out, and whole numbers that fit in `Integer`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Score {
    Integer(i64),
    Float(f64),
}

impl Score {
    pub fn from_float(value: f64) -> Option<Self> {
        let is_integer = value.fract() == 0.0 && (-INTEGERS_END..INTEGERS_END).contains(&value);
        (!value.is_nan()).then_some(if is_integer { Self::Integer(value as i64) } else { Self::Float(value) })
    }

    /// Digits alone are exact. `inf` and `-inf` are scores; a number too large for a double is not.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok()?;
        if let Ok(integer) = text.parse() {
            return Some(Self::Integer(integer));
        }
        let value: f64 = text.parse().ok()?;
        let has_overflowed = value.is_infinite() && text.bytes().any(|byte| byte.is_ascii_digit());
        Self::from_float(value).filter(|_| !has_overflowed)
    }

    pub fn to_float(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }

    pub(crate) fn times(self, other: Self) -> Result<Self, Error> {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => {
                a.checked_mul(b).map(Self::Integer).ok_or(Error::Overflow)
            }
            _ => Self::from_float(self.to_float() * other.to_float()).ok_or(Error::Undefined),
        }
    }

    pub fn plus(self, other: Self) -> Result<Self, Error> {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => {
                a.checked_add(b).map(Self::Integer).ok_or(Error::Overflow)
            }
            _ => Self::from_float(self.to_float() + other.to_float()).ok_or(Error::Undefined),
        }
    }
}

impl Eq for Score {}

impl Ord for Score {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (*self, *other) {
            (Self::Integer(a), Self::Integer(b)) => a.cmp(&b),
            (Self::Float(a), Self::Float(b)) => a.total_cmp(&b),
            // Rounding makes the two equal only at 2^63, which is above every integer.
            (Self::Integer(a), Self::Float(b)) => (a as f64).total_cmp(&b).then(Ordering::Less),
            (Self::Float(a), Self::Integer(b)) => a.total_cmp(&(b as f64)).then(Ordering::Greater),
        }
    }
}

impl PartialOrd for Score {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
