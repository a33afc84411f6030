//! Arithmetic: exact where MySQL's is, NULL for a division by zero, and an error for an overflow.

use arrow::datatypes::{Float64Type, Int64Type};

use crate::sql::values::decimal::{self, PLACES, checked, ratio, rescaled, unit};
use crate::sql::values::{Datum, Function, Outcome, Term, Type, pairwise};
use crate::{Error, Fault};

/// MySQL's `div_precision_increment`.
const QUOTIENT_PLACES: u8 = 4;
/// MySQL works out a quotient in words of so many digits, and keeps them all.
const WORD: u8 = 9;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Div,
    Modulo,
}

pub fn bigint(int: Option<i64>) -> Outcome<'static> {
    int.map(Datum::Int).ok_or_else(|| Fault::Overflow.with("BIGINT value is out of range"))
}

macro_rules! of_integers {
    ($name:expr, $combine:expr) => {
        Function::new($name, Type::Int, |a| match $combine(a[0].int(), a[1].int()) {
            None if a[1].int() == 0 => Ok(Datum::Null),
            result => bigint(result),
        })
        .with_shortcut(|arrays| pairwise::<Int64Type>(arrays, $combine))
    };
}

macro_rules! of_doubles {
    ($name:expr, $operator:tt) => {
        Function::new($name, Type::Double, |a| {
            let result = a[0].double() $operator a[1].double();
            Ok(Some(result).filter(|result| result.is_finite() || a[1].double() != 0.0).into())
        })
        .with_shortcut(|arrays| pairwise::<Float64Type>(arrays, |a, b| Some((a $operator b) + 0.0).filter(|result| result.is_finite())))
    };
}

impl Arithmetic {
    pub fn of(self, left: Term, right: Term) -> Result<Term, Error> {
        let left = if self == Self::Div && right.ty == Type::Int && left.ty.places().is_some() {
            left.in_whole_seconds()
        } else {
            left
        };
        let (left, right) = (left.numeric()?, right.numeric()?);
        let name = format!("{self:?} {:?} {:?}", left.ty, right.ty);
        // A quotient of Unix seconds that is then floored needs no fraction of them.
        let is_floorable = self == Self::Divide
            && right.ty == Type::Int
            && right.constant().is_some_and(|divisor| divisor.int() > 0);
        let whole = left
            .whole
            .clone()
            .filter(|_| is_floorable)
            .map(|whole| Self::Div.of(*whole, right.clone()))
            .transpose()?;
        let mut term = match (left.ty.places(), right.ty.places()) {
            _ if (left.ty, right.ty) == (Type::Int, Type::Int) && self != Self::Divide => {
                Term::call(self.of_integers(name), vec![left, right])
            }
            (Some(a), Some(b)) => Term::call(self.of_decimals(name, a, b), vec![left, right]),
            _ => Term::call(self.of_doubles(name), vec![left.to(Type::Double)?, right.to(Type::Double)?]),
        }?;
        term.whole = whole.map(Box::new);
        Ok(term)
    }

    fn of_integers(self, name: String) -> Function {
        match self {
            Self::Add => of_integers!(name, i64::checked_add),
            Self::Subtract => of_integers!(name, i64::checked_sub),
            Self::Multiply => of_integers!(name, i64::checked_mul),
            Self::Divide | Self::Div => of_integers!(name, i64::checked_div),
            Self::Modulo => of_integers!(name, |a: i64, b: i64| (b != 0).then(|| a.wrapping_rem(b))),
        }
    }

    fn of_doubles(self, name: String) -> Function {
        match self {
            Self::Add => of_doubles!(name, +),
            Self::Subtract => of_doubles!(name, -),
            Self::Multiply => of_doubles!(name, *),
            Self::Divide => of_doubles!(name, /),
            Self::Modulo => of_doubles!(name, %),
            // MySQL divides their decimal forms, so that 0.3 DIV 0.1 is 3.
            Self::Div => Function::new(name, Type::Int, |a| {
                let exact = |at: usize| {
                    decimal::parse(&Type::Double.spell(&a[at]), PLACES).ok_or_else(decimal::overflow)
                };
                exact(0)?
                    .checked_div(exact(1)?)
                    .map_or(Ok(Datum::Null), |quotient| bigint(quotient.try_into().ok()))
            }),
        }
    }

    /// Each operand has the places that it keeps, and those that it shows.
    fn of_decimals(
        self,
        name: String,
        (left, left_shown): (u8, u8),
        (right, right_shown): (u8, u8),
    ) -> Function {
        let (kept, shown) = match self {
            Self::Multiply => (left + right, left_shown + right_shown),
            Self::Divide => {
                let words = left.next_multiple_of(WORD) + right.next_multiple_of(WORD);
                (
                    words.max((left + right + QUOTIENT_PLACES).next_multiple_of(WORD)),
                    left_shown + QUOTIENT_PLACES,
                )
            }
            _ => (left.max(right), left_shown.max(right_shown)),
        };
        let (kept, shown) = (kept.min(PLACES), shown.min(PLACES));
        let returns =
            if self == Self::Div { Type::Int } else { Type::Decimal { kept, shown, is_terse: false } };
        Function::new(name, returns, move |operands| {
            let (a, b) = (operands[0].digits(), operands[1].digits());
            let aligned = || Ok::<_, Error>((rescaled(a, left, kept)?, rescaled(b, right, kept)?));
            Ok(Datum::Decimal(match self {
                Self::Add => aligned().and_then(|(a, b)| checked(a.checked_add(b)))?,
                Self::Subtract => aligned().and_then(|(a, b)| checked(a.checked_sub(b)))?,
                Self::Multiply => ratio(a, b, unit(left + right - kept))?,
                _ if b == 0 => return Ok(Datum::Null),
                Self::Divide => ratio(a, unit(kept + right - left), b)?,
                Self::Modulo => aligned().map(|(a, b)| a % b)?,
                Self::Div => return aligned().and_then(|(a, b)| bigint((a / b).try_into().ok())),
            }))
        })
    }
}

/// The 64 bits of a number, which may be signed or not.
fn bits(term: Term) -> Result<Term, Error> {
    if term.ty.places().is_some() { term.to(Type::decimal(0)) } else { term.to(Type::Int) }
}

/// The result is a BIGINT UNSIGNED, which DECIMAL stands in for.
pub fn bitwise(name: &str, operands: [Term; 2], combine: fn(u64, u64) -> u64) -> Result<Term, Error> {
    let word = |datum: &Datum<'_>| datum.digits().clamp(i64::MIN.into(), u64::MAX.into()) as u64;
    let function = Function::new(name, Type::decimal(0), move |a| {
        Ok(Datum::Decimal(combine(word(&a[0]), word(&a[1])).into()))
    });
    Term::call(function, operands.into_iter().map(bits).collect::<Result<_, _>>()?)
}
