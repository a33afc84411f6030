//! Comparing and choosing. DataFusion compares bytes, so text is first turned into a key that sorts as it should.

use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{Expr, Operator};

use super::{exactly, json, wrong_count};
use crate::collation::push_key;
use crate::sql::values::{Collation, Function, Term, Type, Zone, calendar, rewritten, unified};
use crate::{Error, Fault};

/// The function that makes the key of usual text.
pub const KEY: &str = "key";

fn mixed_key(text: &str) -> String {
    let mut key = match text.trim_end_matches(' ').parse::<f64>().ok().filter(|number| number.is_finite()) {
        Some(number) => {
            format!("1{:016x}", if number < 0.0 { !number.to_bits() } else { number.to_bits() | 1 << 63 })
        }
        None => "0".to_owned(),
    };
    push_key(text, &mut key);
    key
}

impl Term {
    /// What is equal, and in order, exactly when the values are.
    pub fn key(self) -> Result<Self, Error> {
        let exact = Type::Text(Collation::Exact);
        let function = match self.ty {
            Type::Text(Collation::Folded) => Function::new(KEY, exact, |a| {
                let mut key = String::new();
                push_key(a[0].text(), &mut key);
                Ok(key.into())
            })
            .with_shortcut(|texts| rewritten(texts, push_key)),
            Type::Text(Collation::Mixed) => {
                Function::new("mixed_key", exact, |a| Ok(mixed_key(a[0].text()).into()))
            }
            Type::Text(Collation::Json) => {
                return json::unquoted(self)?.typed(Type::Text(Collation::Mixed)).key();
            }
            Type::Text(Collation::Padded) => {
                Function::new("padded_key", exact, |a| Ok(a[0].text().trim_end_matches(' ').into()))
            }
            _ => return self.settled(),
        };
        Self::call(function, vec![self])
    }

    /// Whether values that differ can have one key.
    pub fn is_collated(&self) -> bool {
        matches!(self.ty, Type::Text(collation) if collation != Collation::Exact)
    }

    pub fn not(self) -> Result<Self, Error> {
        self.to(Type::Bool)?.wrapped(Type::Bool, Expr::Not)
    }

    pub fn nullness(self) -> Result<Self, Error> {
        self.wrapped(Type::Bool, Expr::IsNull)
    }
}

/// The type in which two are compared.
fn common(left: &Term, right: &Term, is_equality: bool) -> Type {
    let is_int = |term: &Term| matches!(term.ty, Type::Int | Type::Bool) || term.is_integer_text;
    let is_dated =
        |a: &Term, b: &Term| a.ty.has_date() && (b.ty.has_date() || b.ty.is_text() || b.is_fixed());
    let is_timed =
        |a: &Term, b: &Term| matches!((a.ty, b.ty), (Type::Time(_), Type::Time(_) | Type::Text(_)));
    match (left.ty, right.ty) {
        (Type::Null, other) | (other, Type::Null) => other,
        (Type::Text(a), Type::Text(b)) => match a.max(b) {
            Collation::Mixed | Collation::Json if is_equality => Type::TEXT,
            Collation::Json => Type::Text(Collation::Mixed),
            collation => Type::Text(collation),
        },
        _ if is_dated(left, right) || is_dated(right, left) => Type::MOMENT,
        _ if is_timed(left, right) || is_timed(right, left) => Type::Time(None),
        _ if is_int(left) && is_int(right) => Type::Int,
        (a, b) => a.places().zip(b.places()).map_or(Type::Double, |(a, b)| Type::decimal(a.1.max(b.1))),
    }
}

fn comparable(term: Term, ty: Type, zone: &Zone) -> Result<Term, Error> {
    if ty.has_date() && !term.ty.has_date() && term.is_fixed() {
        // MySQL only warns, and finds no row or all.
        let zone = zone.clone();
        let function = Function::new("date_constant", ty, move |a| {
            let problem = || {
                format!(
                    "Incorrect datetime value: '{}'. To compare with Unix seconds, use __time__ or FROM_UNIXTIME()",
                    a[0].text()
                )
            };
            calendar::parse(a[0].text(), &zone)
                .map(Into::into)
                .ok_or_else(|| Fault::WrongValue.with(problem()))
        });
        return Term::call(function, vec![term.to(Type::TEXT)?]);
    }
    let term = match term.ty {
        Type::Text(Collation::Json) if ty.is_text() => json::unquoted(term)?,
        _ if ty == Type::Double => term,
        _ => term.settled()?,
    };
    term.into_any(ty, zone)?.key()
}

/// Both in one type, as their keys.
pub fn operands(left: Term, operator: Operator, right: Term, zone: &Zone) -> Result<(Term, Term), Error> {
    let ty = common(
        &left,
        &right,
        matches!(operator, Operator::Eq | Operator::NotEq | Operator::IsNotDistinctFrom),
    );
    Ok((comparable(left, ty, zone)?, comparable(right, ty, zone)?))
}

pub fn compare(left: Term, operator: Operator, right: Term, zone: &Zone) -> Result<Term, Error> {
    let (left, right) = operands(left, operator, right, zone)?;
    left.test(operator, right)
}

pub fn is_in(value: Term, list: Vec<Term>, zone: &Zone) -> Result<Term, Error> {
    // DataFusion tries a list on no rows, and takes a CASE that answers there for a constant.
    let (constants, others): (Vec<_>, Vec<_>) = list.into_iter().partition(|item| item.constant().is_some());
    let mut by_type = Vec::<(Type, Vec<Term>)>::new();
    for item in constants {
        let ty = common(&value, &item, true);
        match by_type.iter_mut().find(|(known, _)| *known == ty) {
            Some((_, items)) => items.push(item),
            None => by_type.push((ty, vec![item])),
        }
    }
    let test = |(ty, items): (Type, Vec<Term>)| {
        let parts = [value.clone()].into_iter().chain(items).map(|term| comparable(term, ty, zone));
        let build = |mut parts: Vec<Expr>| Expr::InList(InList::new(parts.remove(0).into(), parts, false));
        Term::of_parts(parts.collect::<Result<_, _>>()?, Type::Bool, build)
    };
    let equals = others.into_iter().map(|item| compare(value.clone(), Operator::Eq, item, zone));
    Term::joined(by_type.into_iter().map(test).chain(equals).collect::<Result<_, _>>()?, Operator::Or)
}

pub fn choose(cases: Vec<(Term, Term)>, otherwise: Term, zone: &Zone) -> Result<Term, Error> {
    let (ty, mut parts) =
        (unified(cases.iter().map(|(_, result)| result.ty).chain([otherwise.ty])), Vec::new());
    for (condition, result) in cases {
        parts.extend([condition.to(Type::Bool)?, result.into_any(ty, zone)?]);
    }
    parts.push(otherwise.into_any(ty, zone)?);
    Term::case(parts, ty)
}

fn extreme(name: &str, arguments: Vec<Term>, zone: &Zone) -> Result<Term, Error> {
    let mut ty = unified(arguments.iter().map(|argument| argument.ty));
    if ty.is_text() && !arguments.iter().all(|argument| argument.ty.is_text() || argument.ty == Type::Null) {
        ty =
            if arguments.iter().any(|argument| argument.ty.has_date()) { Type::MOMENT } else { Type::Double };
    }
    let mut pairs = Vec::new();
    for argument in arguments {
        let value = argument.into_any(ty, zone)?;
        pairs.extend([value.clone().key()?, value]);
    }
    let wanted = if name == "least" { std::cmp::Ordering::Less } else { std::cmp::Ordering::Greater };
    let function = Function::new(name, ty, move |a| {
        let order = |x: &[crate::sql::Datum<'_>], y: &[crate::sql::Datum<'_>]| {
            (x[0].digits().cmp(&y[0].digits()))
                .then(x[0].double().total_cmp(&y[0].double()))
                .then(x[0].text().cmp(y[0].text()))
        };
        let best = a.chunks(2).reduce(|best, next| if order(next, best) == wanted { next } else { best });
        Ok(best.map(|best| best[1].clone()).into())
    });
    Term::call(function, pairs)
}

pub(super) fn call(name: &str, mut arguments: Vec<Term>, zone: &Zone) -> Result<Option<Term>, Error> {
    match name {
        "coalesce" | "least" | "greatest" | "field" | "elt" if arguments.len() < 2 => Err(wrong_count(name)),
        "ifnull" if arguments.len() != 2 => Err(wrong_count(name)),
        "if" => {
            exactly(name, arguments).and_then(|[condition, yes, no]| choose(vec![(condition, yes)], no, zone))
        }
        "coalesce" | "ifnull" => {
            let last = arguments.remove(arguments.len() - 1);
            let cases = arguments.into_iter().map(|value| Ok((value.clone().nullness()?.not()?, value)));
            choose(cases.collect::<Result<_, Error>>()?, last, zone)
        }
        "nullif" => {
            let [value, other] = exactly(name, arguments)?;
            choose(vec![(compare(value.clone(), Operator::Eq, other, zone)?, Term::null())], value, zone)
        }
        "isnull" => exactly(name, arguments).and_then(|[value]| value.nullness()),
        "least" | "greatest" => extreme(name, arguments, zone),
        "strcmp" => {
            let [left, right] = exactly(name, arguments)?;
            let ty = super::text_of(&[left.clone(), right.clone()]);
            let function =
                Function::new(name, Type::Int, |a| Ok((a[0].text().cmp(a[1].text()) as i64).into()));
            Term::call(function, vec![left.to(ty)?.key()?, right.to(ty)?.key()?])
        }
        "field" | "elt" => {
            let first = arguments.remove(0);
            let case = |(place, item): (i64, Term)| match name {
                "field" => Ok((compare(first.clone(), Operator::Eq, item, zone)?, Term::int(place))),
                _ => Ok((
                    first.clone().to(Type::Int)?.test(Operator::Eq, Term::int(place))?,
                    item.to(Type::TEXT)?,
                )),
            };
            let cases = (1..).zip(arguments).map(case).collect::<Result<_, Error>>()?;
            choose(cases, if name == "field" { Term::int(0) } else { Term::null() }, zone)
        }
        _ => return Ok(None),
    }
    .map(Some)
}
