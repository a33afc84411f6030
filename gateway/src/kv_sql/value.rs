//! Values, and MySQL's rules for comparing and adding them. Text compares byte by byte, as VARBINARY does.

use std::cmp::Ordering;

use bytes::Bytes;
use fairgate_kvdb::{Score, leading_number};

use super::unsupported;
use crate::error::{self, Refusal};
use crate::protocol::rows::{Cell, Column};

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Integer(i128),
    Float(f64),
    /// A literal with a fraction, as it prints.
    Decimal(Bytes),
    Score(Score),
    Text(Bytes),
    /// A literal such as `0x1F`: text, unless it meets a number.
    Hex(Bytes),
}

/// What a result column holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Bytes(u32),
    Text,
    Integer,
    /// Any number. It travels as digits, since no binary type holds both 64-bit integers and fractions.
    Number,
}

#[derive(Debug, Clone, Copy)]
pub enum Number {
    Exact(i128),
    Near(f64),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
}

impl Type {
    pub const BLOB: Self = Self::Bytes(0xff_ffff);

    pub fn is_numeric(self) -> bool {
        matches!(self, Self::Integer | Self::Number)
    }

    pub fn column(self, name: &str) -> Column<'_> {
        match self {
            Self::Bytes(length) => Column::bytes(name, length),
            Self::Text => Column::text(name, 0x3f_ffff),
            Self::Integer => Column::signed(name),
            Self::Number => Column::decimal(name),
        }
    }
}

impl Number {
    fn of_text(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text.trim_ascii()).ok()?;
        let whole = text.split_once('.').filter(|(_, rest)| rest.bytes().all(|digit| digit == b'0'));
        let near = || text.parse().ok().filter(|near: &f64| near.is_finite()).map(Self::Near);
        whole.map_or(text, |(whole, _)| whole).parse().ok().map(Self::Exact).or_else(near)
    }

    pub fn to_float(self) -> f64 {
        match self {
            Self::Exact(exact) => exact as f64,
            Self::Near(near) => near,
        }
    }

    pub fn to_score(self) -> Option<Score> {
        match self {
            Self::Exact(exact) => exact.try_into().ok().map(Score::Integer),
            Self::Near(near) => Score::from_float(near),
        }
    }

    /// Exact, so that it is a total order.
    pub fn compare(self, other: Self) -> Ordering {
        match (self, other) {
            (Self::Exact(a), Self::Exact(b)) => a.cmp(&b),
            (Self::Near(a), Self::Near(b)) => (a + 0.0).total_cmp(&(b + 0.0)),
            (Self::Exact(a), Self::Near(b)) => (a as f64).total_cmp(&(b + 0.0)).then(a.cmp(&(b as i128))),
            (Self::Near(_), Self::Exact(_)) => other.compare(self).reverse(),
        }
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        Self::Integer(number.into())
    }
}

impl From<Option<bool>> for Value {
    fn from(truth: Option<bool>) -> Self {
        truth.map_or(Self::Null, |truth| Self::Integer(truth.into()))
    }
}

impl Value {
    /// Reads a numeric literal, or a DECIMAL parameter.
    pub fn of_digits(digits: &[u8]) -> Result<Self, Refusal> {
        let unfit = || error::OUT_OF_RANGE.with("A number is out of range, or is no number");
        let text = str::from_utf8(digits).map_err(|_| unfit())?;
        if let Ok(integer) = text.strip_suffix('.').unwrap_or(text).parse() {
            return Ok(Self::Integer(integer));
        }
        let float = text.parse().ok().filter(|float: &f64| float.is_finite()).ok_or_else(unfit)?;
        if text.contains(['e', 'E']) {
            return Ok(Self::Float(float));
        }
        let digits = text.trim_start_matches(['-', '+']).trim_start_matches('0');
        let (sign, zero) =
            (if float < 0.0 { "-" } else { "" }, if digits.starts_with('.') { "0" } else { "" });
        Ok(Self::Decimal(format!("{sign}{zero}{digits}").into()))
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_exact(&self) -> bool {
        matches!(self.strict_number(), Some(Number::Exact(_))) && !matches!(self, Self::Decimal(_))
    }

    pub fn as_text(&self) -> Option<&Bytes> {
        if let Self::Text(text) | Self::Hex(text) = self { Some(text) } else { None }
    }

    /// What it takes in memory.
    pub fn weight(&self) -> usize {
        size_of::<Self>() + self.as_text().map_or(0, Bytes::len)
    }

    /// Gives it bytes of its own, if it may be a part of a longer text.
    pub fn detach(&mut self) {
        if let Self::Text(text) = self {
            *text = Bytes::copy_from_slice(text);
        }
    }

    /// `None` for NULL, which fits any column.
    pub fn kind(&self) -> Option<Type> {
        Some(match self {
            Self::Null => return None,
            Self::Integer(integer) if i64::try_from(*integer).is_ok() => Type::Integer,
            Self::Text(text) if str::from_utf8(text).is_ok() => Type::Text,
            Self::Text(_) | Self::Hex(_) => Type::BLOB,
            _ => Type::Number,
        })
    }

    /// As it prints. `None` for NULL.
    pub fn to_text(&self) -> Option<Bytes> {
        Some(match self {
            Self::Null => return None,
            Self::Text(text) | Self::Hex(text) | Self::Decimal(text) => text.clone(),
            Self::Integer(integer) => integer.to_string().into(),
            Self::Score(Score::Integer(integer)) => integer.to_string().into(),
            Self::Score(Score::Float(float)) => float.to_string().into(),
            Self::Float(float) if *float == 0.0 || (1e-15..1e15).contains(&float.abs()) => {
                float.to_string().into()
            }
            Self::Float(float) => format!("{float:e}").into(),
        })
    }

    pub fn cell(&self, kind: Type) -> Cell<'_> {
        match self {
            Self::Integer(integer) if kind == Type::Integer => Cell::Signed(*integer as i64),
            Self::Text(text) => Cell::Text((&**text).into()),
            other => other.to_text().map_or(Cell::Null, |text| Cell::Text(Vec::from(text).into())),
        }
    }

    /// `None` for NULL, and for a text that is not wholly a number.
    pub fn strict_number(&self) -> Option<Number> {
        Some(match self {
            Self::Null => return None,
            Self::Integer(integer) => Number::Exact(*integer),
            Self::Score(Score::Integer(integer)) => Number::Exact((*integer).into()),
            Self::Float(float) | Self::Score(Score::Float(float)) => Number::Near(*float),
            Self::Text(text) | Self::Decimal(text) => Number::of_text(text)?,
            Self::Hex(bytes) if bytes.len() > size_of::<u64>() => return None,
            Self::Hex(bytes) => Number::Exact(bytes.iter().fold(0, |sum, byte| sum << 8 | i128::from(*byte))),
        })
    }

    /// A text counts as the number that it starts with.
    pub fn number(&self) -> Option<Number> {
        self.strict_number().or_else(|| self.as_text().map(|text| Number::Near(leading_number(text))))
    }

    /// Itself, unless it is text.
    pub fn as_number(&self) -> Self {
        match self.as_text().and_then(|_| self.number()) {
            Some(Number::Exact(exact)) => Self::Integer(exact),
            Some(Number::Near(near)) => Self::Float(near),
            None => self.clone(),
        }
    }

    pub fn truth(&self) -> Option<bool> {
        self.number().map(|number| number.to_float() != 0.0)
    }

    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self.as_text(), other.as_text()) {
            (Some(a), Some(b)) => Some(a.cmp(b)),
            _ => Some(self.number()?.compare(other.number()?)),
        }
    }

    /// A total order: NULL, then numbers, then text.
    pub fn order(&self, other: &Self) -> Ordering {
        let class = |value: &Self| (!value.is_null(), value.as_text().is_some());
        class(self).cmp(&class(other)).then_with(|| self.compare(other).unwrap_or(Ordering::Equal))
    }

    pub fn negated(&self) -> Result<Self, Refusal> {
        match self {
            Self::Decimal(digits) if digits.starts_with(b"-") => Ok(Self::Decimal(digits.slice(1..))),
            Self::Decimal(digits) => Self::of_digits(&[b"-", &**digits].concat()),
            // Not a subtraction, whose result would have to fit in 64 bits.
            Self::Integer(integer) => integer.checked_neg().map(Self::Integer).ok_or_else(overflow),
            other => Self::Integer(0).combine(Arithmetic::Subtract, other),
        }
    }

    /// Integers stay exact, even those that come as text, as drivers send parameters.
    pub fn combine(&self, how: Arithmetic, other: &Self) -> Result<Self, Refusal> {
        let is = |wanted: fn(&Self) -> bool| wanted(self) || wanted(other);
        if is(Self::is_null) {
            return Ok(Self::Null);
        }
        if is(|value| matches!(value, Self::Decimal(_)))
            && !is(|value| matches!(value, Self::Float(_) | Self::Score(_) | Self::Text(_)))
        {
            return Err(unsupported("exact arithmetic on fractions", "score + 0.5, or n * 1.5e0"));
        }
        let no_number = || error::NOT_A_NUMBER.with("Truncated incorrect DOUBLE value: a text is no number");
        let (a, b) = self.strict_number().zip(other.strict_number()).ok_or_else(no_number)?;
        let is_score = is(|value| matches!(value, Self::Score(_)));
        let result = match (a, b) {
            (Number::Exact(a), Number::Exact(b)) => match how {
                Arithmetic::Add => a.checked_add(b),
                Arithmetic::Subtract => a.checked_sub(b),
                Arithmetic::Multiply => a.checked_mul(b),
            }
            .filter(|result| i64::try_from(*result).is_ok())
            .map(Number::Exact),
            _ => Some(match how {
                Arithmetic::Add => a.to_float() + b.to_float(),
                Arithmetic::Subtract => a.to_float() - b.to_float(),
                Arithmetic::Multiply => a.to_float() * b.to_float(),
            })
            .filter(|result| is_score || result.is_finite())
            .map(Number::Near),
        };
        match result.ok_or_else(overflow)? {
            score if is_score => score.to_score().map(Self::Score).ok_or_else(overflow),
            Number::Exact(exact) => Ok(Self::Integer(exact)),
            Number::Near(near) => Ok(Self::Float(near)),
        }
    }
}

pub fn overflow() -> Refusal {
    error::OVERFLOW.with("BIGINT value is out of range: the result would not fit in 64 bits")
}
