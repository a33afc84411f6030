//! The tables of the schema, and how their rows follow from what is stored.

use bytes::Bytes;
use fairgate_kvdb::{Item, Kind, Score, cache, limits, parse_integer};

use super::value::{Number, Type, Value};
use crate::error::{self, Refusal};

/// Every table has four columns.
pub type Row = [Value; 4];

pub const KEY: usize = 0;
/// `v` or `n`.
pub const VALUE: usize = 1;
pub const TTL: usize = 2;
pub const MEMBER: usize = 1;
pub const SCORE: usize = 2;
pub const PLACE: usize = 3;
pub const CAP: usize = 3;

/// A thousand years, in seconds.
const MAX_TTL: i128 = 31_556_952_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Table {
    Boards,
    Cache,
    Counters,
    Items,
    Ranks,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Key,
    Required,
    Optional,
    /// Only the store sets it.
    Derived,
}

#[derive(Debug, Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    pub kind: Type,
    pub role: Role,
}

const fn field(name: &'static str, kind: Type, role: Role) -> Field {
    Field { name, kind, role }
}

const fn key(name: &'static str, bytes: usize) -> Field {
    field(name, Type::Bytes(bytes as u32), Role::Key)
}

const V: Field = field("v", Type::Bytes(limits::VALUE_BYTES as u32), Role::Required);
const BOARD: Field = key("board", limits::KEY_BYTES);
const SECONDS_LEFT: Field = field("ttl", Type::Integer, Role::Optional);
const TOKEN: Field = field("version", Type::Integer, Role::Derived);

impl Table {
    pub const ALL: [Self; 5] = [Self::Boards, Self::Cache, Self::Counters, Self::Items, Self::Ranks];

    pub fn name(self) -> &'static str {
        match self {
            Self::Boards => "boards",
            Self::Cache => "cache",
            Self::Counters => "counters",
            Self::Items => "items",
            Self::Ranks => "ranks",
        }
    }

    pub fn fields(self) -> [Field; 4] {
        match self {
            Self::Items => [key("k", limits::KEY_BYTES), V, SECONDS_LEFT, TOKEN],
            Self::Cache => [key("k", cache::KEY_BYTES), V, SECONDS_LEFT, TOKEN],
            Self::Counters => [
                key("name", limits::KEY_BYTES),
                field("n", Type::Integer, Role::Required),
                SECONDS_LEFT,
                TOKEN,
            ],
            Self::Ranks => [
                BOARD,
                key("member", limits::KEY_BYTES),
                field("score", Type::Number, Role::Required),
                field("place", Type::Integer, Role::Derived),
            ],
            Self::Boards => [
                BOARD,
                field("members", Type::Integer, Role::Derived),
                SECONDS_LEFT,
                field("cap", Type::Integer, Role::Optional),
            ],
        }
    }

    /// How many of the first columns `*` stands for. The others are INVISIBLE.
    pub fn visible(self) -> usize {
        if matches!(self, Self::Ranks | Self::Boards) { 4 } else { 2 }
    }

    pub fn column(self, name: &str) -> Option<usize> {
        self.fields().iter().position(|field| field.name.eq_ignore_ascii_case(name))
    }

    /// `None` if the item is not of this table. A counter needs the item's value.
    pub fn row_of(self, key: Bytes, item: Item) -> Option<Row> {
        let (value, last) = match (self, item.kind) {
            (Self::Items, Kind::Text) => (Value::Text(item.value), item.version.into()),
            (Self::Counters, Kind::Text) => {
                (Value::Integer(parse_integer(&item.value)?.into()), item.version.into())
            }
            (Self::Boards, Kind::Board) if item.cap == 0 => (item.length.into(), Value::Null),
            (Self::Boards, Kind::Board) => (item.length.into(), item.cap.into()),
            _ => return None,
        };
        Some([Value::Text(key), value, seconds_until(item.expires_at), last])
    }

    /// The value as the column holds it. Nothing is cut or rounded to fit. `row` counts from 1.
    pub fn fit(self, column: usize, value: Value, row: usize) -> Result<Value, Refusal> {
        let Field { name, kind, role } = self.fields()[column];
        let at = || format!("for column '{name}' at row {row}");
        if value.is_null() {
            return match role {
                Role::Optional => Ok(value),
                _ => Err(error::NULL_VALUE.with(format!("Column '{name}' cannot be null"))),
            };
        }
        if let Type::Bytes(limit) = kind {
            let text = if let Value::Text(text) = value { text } else { value.to_text().unwrap_or_default() };
            return match text.len() <= limit as usize {
                true => Ok(Value::Text(text)),
                false => {
                    Err(error::TOO_LONG.with(format!("Data too long {}: the limit is {limit} bytes", at())))
                }
            };
        }
        let wrong = |what| error::WRONG_VALUE.with(format!("Incorrect {what} value {}", at()));
        let (least, most) = match (role, column) {
            (Role::Optional, TTL) => (1, MAX_TTL),
            (Role::Optional, _) => (1, limits::BOARD_MEMBERS.into()),
            _ => (i64::MIN.into(), i64::MAX.into()),
        };
        let none = if role == Role::Optional { ", or NULL for none" } else { "" };
        let outside =
            || error::OUT_OF_RANGE.with(format!("Out of range value {}: {least} to {most} fit{none}", at()));
        let infinite =
            || value.as_text().and_then(|text| Score::parse(text)).map(|s| Number::Near(s.to_float()));
        let exact = match (kind, value.strict_number().or_else(infinite)) {
            (Type::Number, Some(number)) => return number.to_score().map(Value::Score).ok_or_else(outside),
            (Type::Number, None) => return Err(wrong("decimal")),
            (_, Some(Number::Exact(exact))) => exact,
            (_, Some(Number::Near(near))) if near.fract() == 0.0 => near as i128,
            _ => return Err(wrong("integer")),
        };
        (least..=most).contains(&exact).then_some(Value::Integer(exact)).ok_or_else(outside)
    }
}

pub fn rank_row(board: Bytes, member: Bytes, score: Score, place: Value) -> Row {
    [Value::Text(board), Value::Text(member), Value::Score(score), place]
}

pub fn cache_row(entry: &cache::Entry) -> Row {
    let key = Value::Text(Bytes::copy_from_slice(entry.key()));
    [key, Value::Text(entry.shared_value()), seconds_until(entry.expires()), entry.cas.into()]
}

/// Rounded up, so that a row's `ttl` can be written back.
fn seconds_until(time: Option<u64>) -> Value {
    time.map_or(Value::Null, |time| time.saturating_sub(fairgate_kvdb::now()).div_ceil(1000).max(1).into())
}
