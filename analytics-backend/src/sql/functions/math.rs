//! Functions of numbers.

use super::arithmetic::{Arithmetic, bigint};
use super::{Plain, exactly, wrong_count};
use crate::Error;
use crate::sql::values::decimal::{PLACES, checked, rescaled, rounded, unit};
use crate::sql::values::{Constant, Datum, Function, Term, Type, Zone};

const DOUBLE: Type = Type::Double;

fn logarithm(of: &Datum<'_>, take: fn(f64) -> f64) -> Option<f64> {
    Some(of.double()).filter(|number| *number > 0.0).map(take)
}

pub(super) const PLAIN: &[Plain] = &[
    Plain("sqrt", "f", DOUBLE, |a| Ok(a[0].double().sqrt().into())),
    Plain("pow power", "ff", DOUBLE, |a| Ok(a[0].double().powf(a[1].double()).into())),
    Plain("exp", "f", DOUBLE, |a| Ok(a[0].double().exp().into())),
    Plain("ln", "f", DOUBLE, |a| Ok(logarithm(&a[0], f64::ln).into())),
    Plain("log2", "f", DOUBLE, |a| Ok(logarithm(&a[0], f64::log2).into())),
    Plain("log10", "f", DOUBLE, |a| Ok(logarithm(&a[0], f64::log10).into())),
    Plain("log", "f|f", DOUBLE, |a| {
        let base =
            if a.len() == 2 { logarithm(&a[0], f64::ln).filter(|base| *base != 0.0) } else { Some(1.0) };
        Ok(logarithm(&a[a.len() - 1], f64::ln).zip(base).map(|(number, base)| number / base).into())
    }),
    Plain("pi", "", DOUBLE, |_| Ok(std::f64::consts::PI.into())),
    Plain("sin", "f", DOUBLE, |a| Ok(a[0].double().sin().into())),
    Plain("cos", "f", DOUBLE, |a| Ok(a[0].double().cos().into())),
    Plain("tan", "f", DOUBLE, |a| Ok(a[0].double().tan().into())),
    Plain("asin", "f", DOUBLE, |a| Ok(a[0].double().asin().into())),
    Plain("acos", "f", DOUBLE, |a| Ok(a[0].double().acos().into())),
    Plain("atan atan2", "f|f", DOUBLE, |a| {
        Ok(a[0].double().atan2(a.get(1).map_or(1.0, Datum::double)).into())
    }),
    Plain("degrees", "f", DOUBLE, |a| Ok(a[0].double().to_degrees().into())),
    Plain("radians", "f", DOUBLE, |a| Ok(a[0].double().to_radians().into())),
    Plain("sign", "f", Type::Int, |a| Ok(a[0].double().partial_cmp(&0.0).map(|order| order as i64).into())),
];

/// `name` is that of one of the four ways to round.
fn round(name: &str, number: Term, places: i64) -> Result<Term, Error> {
    type OfDigits = fn(i128, u8) -> i128;
    let (of_double, of_digits): (fn(f64) -> f64, OfDigits) = match name {
        "round" => (f64::round_ties_even, rounded),
        "truncate" => (f64::trunc, |digits, dropped| digits / unit(dropped)),
        "floor" => (f64::floor, |digits, dropped| digits.div_euclid(unit(dropped))),
        _ => (f64::ceil, |digits, dropped| -(-digits).div_euclid(unit(dropped))),
    };
    let (places, name) = (places.clamp(-38, 30), format!("{name} {places} {:?}", number.ty));
    let function = match number.ty.places() {
        None => Function::new(name, DOUBLE, move |a| {
            let (number, scale) = (a[0].double(), 10_f64.powi(places.abs() as i32));
            let result = if places < 0 {
                of_double(number / scale) * scale
            } else {
                of_double(number * scale) / scale
            };
            Ok(if result.is_finite() { result } else { number }.into())
        }),
        Some((kept, _)) => {
            let (is_int, shown) = (number.ty == Type::Int, places.clamp(0, PLACES.into()) as u8);
            let dropped = (i64::from(kept) - places).clamp(0, 38) as u8;
            Function::new(name, if is_int { Type::Int } else { Type::decimal(shown) }, move |a| {
                let digits = checked(of_digits(a[0].digits(), dropped).checked_mul(unit(dropped)))?;
                if is_int {
                    bigint(digits.try_into().ok())
                } else {
                    rescaled(digits, kept, shown).map(Datum::Decimal)
                }
            })
        }
    };
    Term::call(function, vec![number])
}

pub(super) fn call(name: &str, mut arguments: Vec<Term>, _: &Zone) -> Result<Option<Term>, Error> {
    match name {
        "mod" => exactly(name, arguments).and_then(|[left, right]| Arithmetic::Modulo.of(left, right)),
        "abs" => {
            let [number] = exactly(name, arguments)?;
            let number = number.numeric()?;
            let function = Function::new(name, number.ty, |a| match a[0] {
                Datum::Int(int) => bigint(int.checked_abs()),
                Datum::Decimal(digits) => Ok(Datum::Decimal(digits.abs())),
                _ => Ok(a[0].double().abs().into()),
            });
            Term::call(function, vec![number])
        }
        "floor" | "ceil" | "ceiling" => match exactly(name, arguments)? {
            [number] if name == "floor" && number.ty.places().is_some() && number.whole.is_some() => {
                Ok(number.in_whole_seconds())
            }
            [number] => round(name, number.numeric()?, 0),
        },
        "round" | "truncate" => {
            arguments.extend((name == "round" && arguments.len() == 1).then(|| Term::int(0)));
            let [number, places] = exactly(name, arguments)?;
            match places.to(Type::Int)?.constant() {
                Some(Datum::Int(places)) => round(name, number.numeric()?, places),
                Some(_) => Ok(Constant(DOUBLE, Datum::Null).into()),
                None => Err(Error::unsupported("rounding to places that are not a constant")),
            }
        }
        "rand" if !arguments.is_empty() => Err(wrong_count(name)),
        "rand" => Term::call(
            Function::new(name, DOUBLE, |_| Ok(rand::random::<f64>().into())).volatile(),
            vec![Term::int(0)],
        ),
        _ => return Ok(None),
    }
    .map(Some)
}
