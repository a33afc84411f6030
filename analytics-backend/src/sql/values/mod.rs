//! MySQL's types, their values, and expressions that know theirs.
//!
//! DataFusion sees five plain types. Dates and times are microseconds on the wall clock, since the start of 1970.

pub mod calendar;
mod convert;
pub mod decimal;
mod kernel;
mod term;

use std::borrow::Cow;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
pub use calendar::Zone;
pub use convert::unified;
use datafusion::common::ScalarValue;
pub use kernel::{Function, Outcome, pairwise, rewritten};
pub use term::{NODE_BYTES, Term};

use crate::{Fault, Kind};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Type {
    Null,
    Bool,
    Int,
    /// A quotient keeps more places than it shows, so that `1/3*3` is 1.
    Decimal {
        kept: u8,
        shown: u8,
        /// It shows no fraction if it has none.
        is_terse: bool,
    },
    Double,
    Text(Collation),
    Date,
    /// With so many places of a second. With `None`, six unless the second is whole.
    DateTime(Option<u8>),
    Time(Option<u8>),
}

/// Where two meet, the later one counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Collation {
    Folded,
    /// Numbers sort by their value, after all other text. As a number, `true` is 1.
    Mixed,
    /// As `Mixed`, once a string has lost its quotes.
    Json,
    /// `utf8mb4_bin`, which still ignores spaces at the end.
    Padded,
    Exact,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Datum<'a> {
    Null,
    /// Also a truth value, a date or a time.
    Int(i64),
    /// Its digits, without the point.
    Decimal(i128),
    Double(f64),
    Text(Cow<'a, str>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Constant(pub Type, pub Datum<'static>);

impl Type {
    pub const TEXT: Self = Self::Text(Collation::Folded);
    pub const MOMENT: Self = Self::DateTime(None);
    pub const SECONDS: Self = Self::Decimal { kept: 6, shown: 6, is_terse: true };

    pub const fn decimal(places: u8) -> Self {
        Self::Decimal { kept: places, shown: places, is_terse: false }
    }

    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Boolean => Self::Bool,
            Kind::Integer | Kind::LongInteger => Self::Int,
            Kind::Float => Self::Double,
            Kind::Text => Self::TEXT,
            Kind::Mixed => Self::Text(Collation::Mixed),
        }
    }

    pub(crate) fn data_type(self) -> DataType {
        match self {
            Self::Bool => DataType::Boolean,
            Self::Decimal { kept, .. } => DataType::Decimal128(decimal::DIGITS, kept as i8),
            Self::Double => DataType::Float64,
            Self::Text(_) => DataType::Utf8View,
            Self::Null | Self::Int | Self::Date | Self::DateTime(_) | Self::Time(_) => DataType::Int64,
        }
    }

    pub(crate) fn is_text(self) -> bool {
        matches!(self, Self::Text(_))
    }

    pub(crate) fn has_date(self) -> bool {
        matches!(self, Self::Date | Self::DateTime(_))
    }

    /// The places that an exact number keeps and shows.
    pub(crate) fn places(self) -> Option<(u8, u8)> {
        match self {
            Self::Null | Self::Bool | Self::Int => Some((0, 0)),
            Self::Decimal { kept, shown, .. } => Some((kept, shown)),
            _ => None,
        }
    }

    /// A value that is not NULL, as MySQL writes it.
    pub fn spell<'a>(self, datum: &'a Datum<'_>) -> Cow<'a, str> {
        match (self, datum) {
            (_, Datum::Text(text)) => return Cow::Borrowed(text),
            (Self::Decimal { kept, is_terse: true, .. }, Datum::Decimal(digits))
                if digits % decimal::unit(kept) == 0 =>
            {
                (digits / decimal::unit(kept)).to_string()
            }
            (Self::Decimal { kept, shown, .. }, Datum::Decimal(digits)) => {
                decimal::spell(decimal::rounded(*digits, kept - shown), shown)
            }
            (_, Datum::Double(double)) if *double == 0.0 || (1e-15..1e15).contains(&double.abs()) => {
                double.to_string()
            }
            (_, Datum::Double(double)) => format!("{double:e}"),
            (Self::Date, _) => calendar::civil(datum.int()).date().to_string(),
            (Self::DateTime(places), _) => {
                format!(
                    "{} {}",
                    calendar::civil(datum.int()).date(),
                    calendar::spell_time(datum.int().rem_euclid(calendar::DAY), places)
                )
            }
            (Self::Time(places), _) => calendar::spell_time(datum.int(), places),
            _ => datum.int().to_string(),
        }
        .into()
    }
}

impl<'a> Datum<'a> {
    pub fn at(array: &'a dyn Array, row: usize) -> Self {
        match array.data_type() {
            _ if array.is_null(row) => Self::Null,
            DataType::Int64 => Self::Int(array.as_primitive::<Int64Type>().value(row)),
            DataType::Utf8View => Self::Text(array.as_string_view().value(row).into()),
            DataType::Float64 => Self::Double(array.as_primitive::<Float64Type>().value(row)),
            DataType::Boolean => Self::Int(array.as_boolean().value(row).into()),
            DataType::Decimal128(..) => Self::Decimal(array.as_primitive::<Decimal128Type>().value(row)),
            _ => Self::Null,
        }
    }

    pub(crate) fn of(scalar: &'a ScalarValue) -> Self {
        match scalar {
            ScalarValue::Int64(Some(int)) => Self::Int(*int),
            ScalarValue::Utf8View(Some(text)) => Self::Text(text.into()),
            ScalarValue::Float64(Some(double)) => Self::Double(*double),
            ScalarValue::Boolean(Some(truth)) => Self::Int((*truth).into()),
            ScalarValue::Decimal128(Some(digits), ..) => Self::Decimal(*digits),
            _ => Self::Null,
        }
    }

    pub(crate) fn scalar(&self, ty: Type) -> ScalarValue {
        let some = (*self != Self::Null).then_some(self);
        match ty {
            Type::Bool => ScalarValue::Boolean(some.map(|datum| datum.int() != 0)),
            Type::Decimal { kept, .. } => {
                ScalarValue::Decimal128(some.map(Self::digits), decimal::DIGITS, kept as i8)
            }
            Type::Double => ScalarValue::Float64(some.map(|datum| datum.double() + 0.0)),
            Type::Text(_) => ScalarValue::Utf8View(some.map(|datum| datum.text().into())),
            _ => ScalarValue::Int64(some.map(Self::int)),
        }
    }

    pub(crate) fn owned(self) -> Datum<'static> {
        match self {
            Self::Null => Datum::Null,
            Self::Int(int) => Datum::Int(int),
            Self::Decimal(digits) => Datum::Decimal(digits),
            Self::Double(double) => Datum::Double(double),
            Self::Text(text) => Datum::Text(text.into_owned().into()),
        }
    }

    // A function's arguments have been converted to the types that it takes.

    pub fn int(&self) -> i64 {
        if let Self::Int(int) = self { *int } else { 0 }
    }

    pub(crate) fn digits(&self) -> i128 {
        if let Self::Decimal(digits) = self { *digits } else { self.int().into() }
    }

    pub(crate) fn double(&self) -> f64 {
        if let Self::Double(double) = self { *double } else { 0.0 }
    }

    pub(crate) fn text(&self) -> &str {
        if let Self::Text(text) = self { text } else { "" }
    }
}

impl Constant {
    pub const NULL: Self = Self(Type::Null, Datum::Null);

    pub fn text(text: impl Into<String>) -> Self {
        Self(Type::TEXT, Datum::Text(text.into().into()))
    }

    /// As a literal of SQL is read.
    pub fn number(text: &str) -> Result<Self, crate::Error> {
        if let Ok(int) = text.parse() {
            return Ok(Self(Type::Int, Datum::Int(int)));
        }
        let places = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let is_exact = places <= decimal::PLACES.into() && !text.contains(['e', 'E']);
        if let Some(digits) = is_exact.then(|| decimal::parse(text, places as u8)).flatten() {
            return Ok(Self(Type::decimal(places as u8), Datum::Decimal(digits)));
        }
        let double = text.parse().ok().filter(|double: &f64| double.is_finite());
        double
            .map(|double| Self(Type::Double, Datum::Double(double)))
            .ok_or_else(|| Fault::Overflow.with("A number is out of range"))
    }
}

macro_rules! data {
    ($($native:ty: |$value:ident| $datum:expr;)+) => {
        $(impl<'a> From<$native> for Datum<'a> {
            fn from($value: $native) -> Self {
                $datum
            }
        })+
    };
}

data! {
    i64: |int| Self::Int(int);
    bool: |truth| Self::Int(truth.into());
    usize: |count| Self::Int(count as i64);
    f64: |double| Self::Double(double);
    &'a str: |text| Self::Text(text.into());
    String: |text| Self::Text(text.into());
    Cow<'a, str>: |text| Self::Text(text);
}

impl<'a, T: Into<Datum<'a>>> From<Option<T>> for Datum<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
