//! How MySQL turns a value of one type into another, which it does wherever one is wanted.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{Decimal128Type, Float64Type, Int64Type};

use super::calendar::{self, DAY, Zone};
use super::{Collation, Constant, Datum, Function, Outcome, Term, Type, decimal};
use crate::Error;
use crate::sql::functions::json;

/// The number that `text` starts with, which may be empty.
pub fn leading_number(text: &str) -> &str {
    let text = text.trim_ascii_start();
    let (bytes, is_one_of) = (text.as_bytes(), |at: usize, letters: &[u8]| {
        text.as_bytes().get(at).is_some_and(|byte| letters.contains(byte))
    });
    let after_digits = |at: usize| at + bytes[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let mut end = after_digits(is_one_of(0, b"+-").into());
    if is_one_of(end, b".") {
        end = after_digits(end + 1);
    }
    if is_one_of(end, b"eE") {
        let start = end + 1 + usize::from(is_one_of(end + 1, b"+-"));
        end = Some(after_digits(start)).filter(|after| *after > start).unwrap_or(end);
    }
    &text[..end]
}

pub fn leading_double(text: &str) -> f64 {
    leading_number(text).parse().unwrap_or(0.0_f64).clamp(f64::MIN, f64::MAX)
}

fn saturated(digits: i128) -> i64 {
    digits.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

/// The one type that results of all these are given.
pub fn unified(types: impl IntoIterator<Item = Type>) -> Type {
    let later = |a: Option<u8>, b: Option<u8>| a.zip(b).map(|(a, b)| a.max(b));
    types.into_iter().fold(Type::Null, |a, b| match (a, b) {
        (Type::Null, other) | (other, Type::Null) => other,
        _ if a == b => a,
        (Type::Text(a), Type::Text(b)) if a.max(b) != Collation::Json => Type::Text(a.max(b)),
        (Type::DateTime(a), Type::DateTime(b)) => Type::DateTime(later(a, b)),
        (Type::Time(a), Type::Time(b)) => Type::Time(later(a, b)),
        (Type::Date, both @ Type::DateTime(_)) | (both @ Type::DateTime(_), Type::Date) => both,
        (Type::Bool | Type::Int, Type::Bool | Type::Int) => Type::Int,
        _ => match (a.places(), b.places()) {
            (Some(a), Some(b)) => Type::Decimal { kept: a.0.max(b.0), shown: a.1.max(b.1), is_terse: false },
            (Some(_), _) if b == Type::Double => b,
            (_, Some(_)) if a == Type::Double => a,
            _ => Type::TEXT,
        },
    })
}

fn cut(moment: i64, places: Option<u8>) -> i64 {
    moment - moment.rem_euclid(10_i64.pow(6 - u32::from(places.unwrap_or(6))))
}

/// For a value that is not NULL.
fn convert<'a>(from: Type, to: Type, datum: &'a Datum<'a>, zone: Option<&Zone>) -> Outcome<'a> {
    let moment =
        || if from.has_date() { Some(datum.int()) } else { calendar::parse(&from.spell(datum), zone?) };
    Ok(match (to, from.places(), datum) {
        (Type::Text(_), ..) => from.spell(datum).into(),
        (Type::Date, ..) => moment().map(|moment| moment - moment.rem_euclid(DAY)).into(),
        (Type::DateTime(places), ..) => moment().map(|moment| cut(moment, places)).into(),
        (Type::Time(places), ..) => {
            let own = if from.has_date() { None } else { calendar::parse_time(&from.spell(datum)) };
            own.or_else(|| Some(moment()?.rem_euclid(DAY)))
                .map(|time| time.signum() * cut(time.abs(), places))
                .into()
        }
        // It came as a truth value.
        (_, _, Datum::Text(text)) if from == Type::Text(Collation::Mixed) && text == "true" => {
            convert(Type::TEXT, to, &"1".into(), zone)?.owned()
        }
        (_, None, Datum::Int(_)) => {
            // A date is the number that its digits make.
            let spelt = from.spell(datum);
            let digits = spelt.char_indices().filter(|(at, letter)| *at == 0 || !" -:".contains(*letter));
            let digits = Datum::from(digits.map(|(_, letter)| letter).collect::<String>());
            convert(Type::TEXT, to, &digits, zone)?.owned()
        }
        (Type::Bool, Some(_), _) => (datum.digits() != 0).into(),
        (Type::Bool, _, Datum::Text(text)) => (leading_double(text) != 0.0).into(),
        (Type::Bool, ..) => (datum.double() != 0.0).into(),
        (Type::Double, Some((kept, _)), _) if datum.digits().abs() < 1 << 53 => {
            (datum.digits() as f64 / decimal::unit(kept) as f64).into()
        }
        (Type::Double, Some((kept, _)), _) => leading_double(&decimal::spell(datum.digits(), kept)).into(),
        (Type::Double, ..) => leading_double(datum.text()).into(),
        (Type::Decimal { kept: to, .. }, Some((from, _)), _) => {
            Datum::Decimal(decimal::rescaled(datum.digits(), from, to)?)
        }
        (Type::Decimal { kept, .. }, ..) => {
            Datum::Decimal(decimal::parse(&from.spell(datum), kept).ok_or_else(decimal::overflow)?)
        }
        (_, Some((kept, _)), _) => saturated(decimal::rounded(datum.digits(), kept)).into(),
        (_, _, Datum::Text(text)) => {
            let whole = leading_number(text).split(['.', 'e', 'E']).next().unwrap_or_default();
            whole.parse().unwrap_or_else(|_| leading_double(whole) as i64).into()
        }
        _ => (datum.double().round_ties_even() as i64).into(),
    })
}

impl Term {
    /// To a type that is no date or time.
    pub fn to(self, ty: Type) -> Result<Self, Error> {
        self.converted(ty, None)
    }

    pub fn into_any(self, ty: Type, zone: &Zone) -> Result<Self, Error> {
        self.converted(ty, Some(zone.clone()))
    }

    fn converted(self, to: Type, zone: Option<Zone>) -> Result<Self, Error> {
        let (from, is_lossless) =
            (self.ty, |from: Option<u8>, to: Option<u8>| from.unwrap_or(6) <= to.unwrap_or(6));
        match (from, to) {
            _ if from == to => return Ok(self),
            (Type::Null, _) => return Ok(Constant(to, Datum::Null).into()),
            (Type::Text(_), Type::Text(_)) | (Type::Date, Type::DateTime(_)) => return Ok(self.typed(to)),
            (Type::Text(Collation::Json), _) => {
                return json::unquoted(self)?.typed(Type::Text(Collation::Mixed)).converted(to, zone);
            }
            (Type::Decimal { kept: a, .. }, Type::Decimal { kept: b, .. }) if a == b => {
                return Ok(self.typed(to));
            }
            (Type::DateTime(a), Type::DateTime(b)) | (Type::Time(a), Type::Time(b)) if is_lossless(a, b) => {
                return Ok(self.typed(to));
            }
            _ => {}
        }
        let function = Function::new(format!("{from:?} as {to:?}"), to, move |a| {
            convert(from, to, &a[0], zone.as_ref())
        });
        let function = match (from, to) {
            (Type::Int, Type::Double) => function.with_shortcut(|arrays| {
                Some(Arc::new(
                    arrays[0].as_primitive::<Int64Type>().unary::<_, Float64Type>(|int| int as f64),
                ))
            }),
            (Type::Int, Type::Decimal { kept: 0, .. }) => function.with_shortcut(|arrays| {
                let digits = arrays[0].as_primitive::<Int64Type>().unary::<_, Decimal128Type>(i128::from);
                Some(Arc::new(digits.with_data_type(Type::decimal(0).data_type())))
            }),
            _ => function,
        };
        let has_no_fraction = matches!(to, Type::Date | Type::DateTime(Some(0)) | Type::Time(Some(0)));
        Self::call(
            function,
            vec![if has_no_fraction && from.has_date() { self.in_whole_seconds() } else { self }],
        )
    }

    /// With only the places that it shows, as it is when it is stored or compared.
    pub fn settled(self) -> Result<Self, Error> {
        match self.ty {
            Type::Decimal { kept, shown, .. } if kept != shown => self.to(Type::decimal(shown)),
            _ => Ok(self),
        }
    }

    /// As arithmetic takes it.
    pub fn numeric(self) -> Result<Self, Error> {
        let ty = match self.ty {
            Type::Text(_) => Type::Double,
            Type::DateTime(places) | Type::Time(places) if places != Some(0) => {
                Type::decimal(places.unwrap_or(6))
            }
            number @ (Type::Decimal { .. } | Type::Double) => number,
            _ => Type::Int,
        };
        self.to(ty)
    }
}
