//! Expressions: with slots as compiled, then bound to one run's values, then evaluated for each row.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use bytes::Bytes;
use fairgate_kvdb::{JsonPath, limits};

use super::arguments::Arguments;
use super::like::Pattern;
use super::table::Table;
use super::unsupported;
use super::value::{Arithmetic, Type, Value};
use crate::error::{self, Refusal};

/// The longest text that a function may make.
const MAX_RESULT: usize = 2 * limits::VALUE_BYTES;

#[derive(Debug, Clone)]
pub enum Expr {
    Slot(usize),
    /// The literals of a slot, as the last arguments of IN.
    List(usize),
    /// The result of one of the program's subqueries.
    Subquery(usize),
    Value(Value),
    Column(usize, Type),
    /// `VALUES(column)`.
    Fresh(usize),
    Apply(Function, Vec<Expr>),

    // Binding makes these of IN, LIKE and the JSON functions.
    Among(Box<Expr>, Arc<Set>),
    Like(Box<Expr>, Pattern),
    Json(Extraction, Box<Expr>, JsonPath),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Function {
    And,
    Or,
    Not,
    /// True if the order of the two is, or is not, this one.
    Compare(Ordering, bool),
    Same,
    In,
    Like,
    Json(Extraction),
    Unquote,
    Arithmetic(Arithmetic),
    Negate,
    Concat,
    Length,
    Hex,
    Unhex,
    /// GREATEST or LEAST.
    Extreme(Ordering),
    If,
    Coalesce,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extraction {
    /// `->`
    Json,
    /// `->>`
    Text,
    /// JSON_VALUE
    Scalar,
}

/// The values after IN, each kind in order and without repeats.
#[derive(Debug)]
pub struct Set {
    pub texts: Vec<Value>,
    pub numbers: Vec<Value>,
    has_null: bool,
}

impl Set {
    fn new(mut values: Vec<Value>, subject: Option<Type>) -> Self {
        let has_null = values.iter().any(Value::is_null);
        values.retain(|value| !value.is_null());
        let (mut texts, mut numbers) = match subject {
            Some(kind) if kind.is_numeric() => (Vec::new(), values.iter().map(Value::as_number).collect()),
            _ => values.into_iter().partition(|value| value.as_text().is_some()),
        };
        for values in [&mut texts, &mut numbers] {
            values.sort_unstable_by(Value::order);
            values.dedup_by(|a, b| a.order(b).is_eq());
        }
        Self { texts, numbers, has_null }
    }

    fn holds(&self, value: &Value) -> Option<bool> {
        let find =
            |among: &[Value]| among.binary_search_by(|known| known.compare(value).unwrap_or(Ordering::Less));
        let is_among_texts = match value.as_text() {
            Some(_) => find(&self.texts).is_ok(),
            None => self.texts.iter().any(|text| text.compare(value) == Some(Ordering::Equal)),
        };
        let is_found = is_among_texts || find(&self.numbers).is_ok();
        (is_found || !self.has_null && !value.is_null()).then_some(is_found)
    }
}

impl Expr {
    pub fn column(table: Table, column: usize) -> Self {
        Self::Column(column, table.fields()[column].kind)
    }

    pub fn constant(&self) -> Option<&Value> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }

    fn parts(&self) -> &[Self] {
        match self {
            Self::Apply(_, parts) => parts,
            Self::Among(part, _) | Self::Like(part, _) | Self::Json(_, part, _) => std::slice::from_ref(part),
            _ => &[],
        }
    }

    /// A bit for each column that it reads.
    pub fn columns(&self) -> u8 {
        let own = if let Self::Column(column, _) = self { 1 << column } else { 0 };
        self.parts().iter().fold(own, |all, part| all | part.columns())
    }

    /// About how many times it goes over a row's bytes, and the bytes of the values that it holds itself.
    pub fn cost(&self) -> (usize, usize) {
        let own = match self {
            Self::Like(_, pattern) => (pattern.cost(), 0),
            Self::Json(..) => (8, 0),
            Self::Value(value) => (0, value.weight()),
            Self::Among(subject, set) if subject.kind().is_none_or(Type::is_numeric) => (1, set.texts.len()),
            Self::Apply(..) | Self::Among(..) => (1, 0),
            _ => (0, 0),
        };
        self.parts().iter().map(Self::cost).fold(own, |all, part| (all.0 + part.0, all.1 + part.1))
    }

    /// `None` if it is NULL, or not known before a run.
    pub fn kind(&self) -> Option<Type> {
        let common = |parts: &[Self]| {
            let kinds = parts.iter().filter(|part| part.constant().is_none_or(|value| !value.is_null()));
            kinds.map(|part| part.kind().unwrap_or(Type::BLOB)).reduce(|a, b| match (a, b) {
                _ if a == b => a,
                _ if a.is_numeric() && b.is_numeric() => Type::Number,
                (Type::Bytes(_), _) | (_, Type::Bytes(_)) => Type::BLOB,
                _ => Type::Text,
            })
        };
        Some(match self {
            Self::Slot(_) | Self::List(_) | Self::Subquery(_) | Self::Fresh(_) => return None,
            Self::Value(value) => return value.kind(),
            Self::Column(_, kind) => *kind,
            Self::Among(..) | Self::Like(..) => Type::Integer,
            Self::Json(..) => Type::Text,
            Self::Apply(function, parts) => match function {
                Function::Json(_) | Function::Unquote | Function::Hex => Type::Text,
                Function::Concat if parts.iter().all(|part| !matches!(part.kind(), Some(Type::Bytes(_)))) => {
                    Type::Text
                }
                Function::Concat | Function::Unhex => Type::BLOB,
                Function::Arithmetic(_) if common(parts) == Some(Type::Integer) => Type::Integer,
                Function::Arithmetic(_) | Function::Negate => Type::Number,
                Function::Extreme(_) | Function::Coalesce => return common(parts),
                Function::If => return common(&parts[1..]),
                _ => Type::Integer,
            },
        })
    }

    /// Fills the slots in, and works out what does not depend on a row.
    pub fn bind(&self, arguments: &Arguments) -> Result<Self, Refusal> {
        let (function, unbound) = match self {
            Self::Slot(slot) => return Ok(Self::Value(arguments.scalar(*slot))),
            Self::Subquery(index) => return Ok(Self::Value(arguments.results[*index].clone())),
            Self::Apply(function, parts) => (*function, parts),
            other => return Ok(other.clone()),
        };
        let (mut parts, mut listed) = (Vec::with_capacity(unbound.len()), Vec::new());
        for part in unbound {
            match part {
                Self::List(slot) => listed.extend_from_slice(arguments.list(*slot)),
                part => parts.push(part.bind(arguments)?),
            }
        }
        arguments.spend(size_of_val(&*listed))?;
        let is_constant = parts.iter().all(|part| part.constant().is_some());
        let bound = match function {
            Function::In | Function::Like | Function::Json(_) => Self::specialise(function, parts, listed)?,
            _ => Self::Apply(function, parts),
        };
        // An error is left to the row that comes to it, if any does.
        let folded = is_constant.then(|| bound.evaluate(&[], &[]).ok()).flatten();
        arguments.spend(folded.as_ref().map_or(0, Value::weight))?;
        Ok(folded.map_or(bound, Self::Value))
    }

    fn specialise(function: Function, parts: Vec<Self>, mut fixed: Vec<Value>) -> Result<Self, Refusal> {
        let mut parts = parts.into_iter();
        let subject = Box::new(parts.next().unwrap_or(Self::Value(Value::Null)));
        for part in parts {
            if part.columns() != 0 || part.reads_fresh() {
                let what = "a column in an IN list, a LIKE pattern or a JSON path";
                return Err(unsupported(what, "k IN ('a', 'b'), k LIKE 'user:%' or v->>'$.city'"));
            }
            fixed.push(part.evaluate(&[], &[])?);
        }
        if function == Function::In {
            let set = Set::new(fixed, subject.kind());
            return Ok(Self::Among(subject, set.into()));
        }
        let Some(text) = fixed.first().and_then(Value::to_text) else { return Ok(Self::Value(Value::Null)) };
        if let Function::Json(extraction) = function {
            let path = str::from_utf8(&text).ok().and_then(JsonPath::parse);
            let example = "v->>'$.address.city' or v->>'$.tags[0]', with up to 16 steps";
            return Ok(Self::Json(
                extraction,
                subject,
                path.ok_or_else(|| unsupported("this JSON path", example))?,
            ));
        }
        let escape = match fixed.get(1).and_then(Value::to_text).as_deref() {
            None | Some([]) => b'\\',
            Some([escape]) => *escape,
            Some(_) => return Err(error::WRONG_ARGUMENT.with("Incorrect arguments to ESCAPE")),
        };
        Ok(Self::Like(subject, Pattern::new(&text, Some(escape))?))
    }

    pub fn has_slots(&self) -> bool {
        matches!(self, Self::Slot(_) | Self::List(_)) || self.parts().iter().any(Self::has_slots)
    }

    fn reads_fresh(&self) -> bool {
        matches!(self, Self::Fresh(_)) || self.parts().iter().any(Self::reads_fresh)
    }

    pub fn holds(&self, row: &[Value]) -> Result<bool, Refusal> {
        Ok(self.evaluate(row, &[])?.truth() == Some(true))
    }

    /// `fresh` is the row that an INSERT brought.
    pub fn evaluate(&self, row: &[Value], fresh: &[Value]) -> Result<Value, Refusal> {
        let text_of = |part: &Self| part.evaluate(row, fresh).map(|value| value.to_text());
        Ok(match self {
            Self::Slot(_) | Self::List(_) | Self::Subquery(_) => Value::Null,
            Self::Value(value) => value.clone(),
            Self::Column(column, _) => row.get(*column).cloned().unwrap_or_default(),
            Self::Fresh(column) => fresh.get(*column).cloned().unwrap_or_default(),
            Self::Among(subject, set) => set.holds(&subject.evaluate(row, fresh)?).into(),
            Self::Like(subject, pattern) => text_of(subject)?
                .map(|text| pattern.matches(&text, subject.kind() == Some(Type::Text)))
                .into(),
            Self::Json(extraction, document, path) => text_of(document)?
                .and_then(|text| extraction.of(&text, path))
                .map_or(Value::Null, Value::Text),
            Self::Apply(function, parts) => {
                function.apply(parts.iter().map(|part| || part.evaluate(row, fresh)))?
            }
        })
    }
}

impl Extraction {
    fn of(self, document: &Bytes, path: &JsonPath) -> Option<Bytes> {
        let json = path.find(document)?;
        match self {
            Self::Json => Some(document.slice_ref(json.as_bytes())),
            Self::Scalar if json == "null" || json.starts_with(['{', '[']) => None,
            Self::Text | Self::Scalar => Some(match unquoted(json.as_bytes())? {
                Cow::Borrowed(text) => document.slice_ref(text),
                Cow::Owned(text) => text.into(),
            }),
        }
    }
}

fn unquoted(json: &[u8]) -> Option<Cow<'_, [u8]>> {
    match json {
        [b'"', .., b'"'] => serde_json::from_slice(json).ok().map(|text: String| text.into_bytes().into()),
        _ => Some(json.into()),
    }
}

impl Function {
    /// Only the arguments that decide are evaluated.
    fn apply(
        self,
        mut parts: impl Iterator<Item = impl FnOnce() -> Result<Value, Refusal>>,
    ) -> Result<Value, Refusal> {
        let mut next = || parts.next().map_or(Ok(Value::Null), |part| part());
        let text = |text: Option<Vec<u8>>| match text {
            Some(text) if text.len() > MAX_RESULT => Err(too_long()),
            text => Ok(text.map_or(Value::Null, |text| Value::Text(text.into()))),
        };
        match self {
            Self::Not => Ok(next()?.truth().map(|truth| !truth).into()),
            Self::Compare(order, is_so) => {
                Ok(next()?.compare(&next()?).map(|found| (found == order) == is_so).into())
            }
            Self::Same => {
                let (a, b) = (next()?, next()?);
                Ok(Some(a.compare(&b).map_or(a.is_null() && b.is_null(), Ordering::is_eq)).into())
            }
            Self::Arithmetic(how) => next()?.combine(how, &next()?),
            Self::Negate => next()?.negated(),
            Self::Length => Ok(next()?.to_text().map_or(Value::Null, |text| (text.len() as u64).into())),
            Self::Unquote => text(
                next()?.to_text().map(|json| unquoted(&json).map_or_else(|| json.to_vec(), Cow::into_owned)),
            ),
            Self::Hex => match next()? {
                Value::Integer(number) => text(Some(format!("{:X}", number as u64).into())),
                value if value.kind().is_some_and(Type::is_numeric) => {
                    Err(unsupported("HEX of a score", "HEX(k)"))
                }
                value => text(value.as_text().map(|bytes| hex::encode_upper(bytes).into())),
            },
            Self::Unhex => text(next()?.to_text().and_then(|digits| super::arguments::unhex(&digits))),
            Self::If => {
                let skipped = usize::from(next()?.truth() != Some(true));
                parts.nth(skipped).map_or(Ok(Value::Null), |part| part())
            }
            Self::Coalesce => parts
                .map(|part| part())
                .find(|value| !matches!(value, Ok(Value::Null)))
                .unwrap_or(Ok(Value::Null)),
            Self::And | Self::Or => {
                let (decisive, mut is_known) = (self == Self::Or, true);
                for part in parts {
                    match part()?.truth() {
                        Some(truth) if truth == decisive => return Ok(Some(decisive).into()),
                        truth => is_known &= truth.is_some(),
                    }
                }
                Ok(is_known.then_some(!decisive).into())
            }
            Self::Extreme(wanted) => {
                let first = next()?;
                parts.try_fold(first, |best, part| {
                    let value = part()?;
                    let is_numeric = value.as_text().is_none() || best.as_text().is_none();
                    let order = value.compare(&best);
                    let winner =
                        order.map_or(Value::Null, |order| if order == wanted { value } else { best });
                    Ok(if is_numeric { winner.as_number() } else { winner })
                })
            }
            Self::Concat => {
                let mut joined = Vec::new();
                for part in parts {
                    let Some(piece) = part()?.to_text() else { return Ok(Value::Null) };
                    if joined.len() + piece.len() > MAX_RESULT {
                        return Err(too_long());
                    }
                    joined.extend_from_slice(&piece);
                }
                text(Some(joined))
            }
            Self::In | Self::Like | Self::Json(_) => Ok(Value::Null),
        }
    }
}

fn too_long() -> Refusal {
    error::TOO_LONG.with(format!("The result of a function is over the limit of {MAX_RESULT} bytes"))
}
