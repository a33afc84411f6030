//! One field's value in one row.

use std::borrow::Cow;
use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

/// Up to this, a double holds every integer.
const EXACT_IN_DOUBLE: u64 = 1 << f64::MANTISSA_DIGITS;

#[derive(Debug, Clone, PartialEq)]
pub enum Value<'a> {
    Boolean(bool),
    Integer(i64),
    /// Finite.
    Float(f64),
    /// Also an object or an array, as JSON.
    Text(Cow<'a, str>),
    /// A number that would lose digits or its spelling as one, such as `0.120` in CSV.
    Numeral(Cow<'a, str>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Boolean,
    Integer,
    /// Integers of which a double would round some.
    LongInteger,
    Float,
    Text,
    /// Text of which some came as numbers, which sort by their value, or as truth values.
    Mixed,
}

impl Kind {
    /// The narrowest that holds the values of both.
    pub fn with(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Integer, wider @ (Self::LongInteger | Self::Float))
            | (wider @ (Self::LongInteger | Self::Float), Self::Integer) => wider,

            _ => Self::Mixed,
        }
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::Mixed)
    }
}

fn significant_digits(number: &str) -> impl Iterator<Item = u8> {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit)
}

impl<'a> Value<'a> {
    /// `None` unless `text` is a number that an integer or a double holds with all its digits.
    pub fn of_number(text: &str) -> Option<Self> {
        if !text.contains(['.', 'e', 'E']) {
            return text.parse().ok().map(Self::Integer);
        }
        let float: f64 = text.parse().ok()?;
        let count = significant_digits(text).count();
        let is_kept = count <= f64::DIGITS as usize
            || significant_digits(text).eq(significant_digits(&format!("{float:e}")));
        (is_kept && (float.is_normal() || count == 0)).then_some(Self::Float(float))
    }

    /// From a cell of a table. It is a number only if that keeps its spelling.
    pub(crate) fn of_cell(cell: &'a str) -> Self {
        match cell {
            "true" | "false" => Self::Boolean(cell == "true"),
            _ if Self::of_number(cell).is_none() => Self::Text(cell.into()),
            _ => Self::of_plain_number(cell).unwrap_or(Self::Numeral(cell.into())),
        }
    }

    /// The number that has exactly this text.
    pub(crate) fn of_plain_number(text: &str) -> Option<Value<'static>> {
        Value::of_number(text).filter(|number| number.text() == text)
    }

    /// As a field that was declared with this kind holds it, if it can.
    pub(super) fn declared_as(&self, kind: Kind) -> Option<Value<'static>> {
        let text = match self {
            _ if kind.is_text() => return Some(Value::Text(self.text().into_owned().into())),
            Self::Boolean(truth) => u8::from(*truth).to_string().into(),
            _ => self.text(),
        };
        let text = text.trim_ascii();
        if kind == Kind::Float {
            return text.parse().ok().filter(|float: &f64| float.is_finite()).map(Value::Float);
        }
        let whole = text.split_once('.').filter(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'));
        whole.map_or(text, |(whole, _)| whole).parse().ok().map(Value::Integer)
    }

    /// From a piece of valid JSON. `None` for null.
    pub fn of_json(json: &'a str) -> serde_json::Result<Option<Self>> {
        Ok(Some(match json.as_bytes() {
            b"null" => return Ok(None),
            b"true" | b"false" => Self::Boolean(json == "true"),
            [b'"', .., b'"'] if json.contains('\\') => Self::Text(Cow::Owned(serde_json::from_str(json)?)),
            [b'"', .., b'"'] => Self::Text(json[1..json.len() - 1].into()),
            [b'{' | b'[', ..] => Self::Text(json.into()),
            _ => Self::of_number(json).unwrap_or(Self::Numeral(json.into())),
        }))
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Boolean(_) => Kind::Boolean,
            Self::Integer(integer) if integer.unsigned_abs() <= EXACT_IN_DOUBLE => Kind::Integer,
            Self::Integer(_) => Kind::LongInteger,
            Self::Float(_) => Kind::Float,
            Self::Text(_) => Kind::Text,
            Self::Numeral(_) => Kind::Mixed,
        }
    }

    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) | Self::Numeral(text) => Cow::Borrowed(text),
            Self::Boolean(truth) => if *truth { "true" } else { "false" }.into(),
            Self::Integer(integer) => integer.to_string().into(),
            // A whole one reads as the integer that it may have been.
            Self::Float(float) if *float == 0.0 || (1e-7..1e16).contains(&float.abs()) => {
                float.to_string().into()
            }
            Self::Float(float) => format!("{float:e}").into(),
        }
    }

    /// As numbers; exactly, up to 64 bits. `None` unless both are numbers, or texts that are wholly one.
    pub(crate) fn compare(&self, other: &Value<'_>) -> Option<Ordering> {
        let parts = |value: &Value<'_>| match value {
            Value::Text(text) | Value::Numeral(text) => {
                let nearest = || text.parse().ok().filter(|float: &f64| float.is_finite()).map(Value::Float);
                Value::of_number(text).or_else(nearest)?.parts()
            }
            other => other.parts(),
        };
        parts(self)?.partial_cmp(&parts(other)?)
    }

    /// The nearest double, and the whole part, which settles what that leaves open.
    fn parts(&self) -> Option<(f64, i128)> {
        match *self {
            Self::Integer(integer) => Some((integer as f64, integer.into())),
            Self::Float(float) => Some((float, float as i128)),
            Self::Boolean(_) | Self::Text(_) | Self::Numeral(_) => None,
        }
    }
}
