//! One run's values for the slots of its program, from the statement's literals and its parameters.

use std::cell::Cell;
use std::ops::Range;

use fairgate_scorer::{Flavor, Lexer, Syntax, Token, TokenKind, fill_slots};
use mysql_common::constants::ColumnType;
use smallvec::SmallVec;

use super::value::Value;
use crate::error::{self, Refusal};

/// About what 16 MB of the shortest useful rows hold.
const MAX_VALUES: usize = 4_000_000;
/// BETWEEN and ORDER BY can repeat a part of a statement, with its lists.
const MAX_BOUND_BYTES: usize = 256 << 20;

pub type Parameter = (ColumnType, mysql_common::Value);

#[derive(Default)]
pub struct Arguments {
    values: Vec<Value>,
    slots: SmallVec<Slot, 2>,
    /// Of the subqueries that have run.
    pub(super) results: Vec<Value>,
    /// The bytes that binding has made of them.
    spent: Cell<usize>,
}

#[derive(Default)]
struct Slot {
    values: Range<usize>,
    /// The values in its first row.
    width: usize,
    /// How many rows from the first on have that many.
    even_rows: usize,
}

/// What stood in front of a literal.
#[derive(Default)]
struct Prefix {
    is_negative: bool,
    has_charset: bool,
}

impl Arguments {
    pub fn of(sql: &[u8], syntax: Syntax, parameters: Vec<Parameter>) -> Result<Self, Refusal> {
        let (mut all, mut parameters) = (Self::default(), parameters.into_iter());
        let (mut prefix, mut row_start, mut after_string) = (Prefix::default(), 0, false);
        let mut take = |number: usize, token: Token| {
            if number >= all.slots.len() {
                (row_start, after_string) = (all.values.len(), false);
                all.slots.push(Slot { values: row_start..row_start, ..Slot::default() });
            }
            let slot = &mut all.slots[number];
            match token.kind {
                TokenKind::Symbol(b')') => {
                    let width = all.values.len() - row_start;
                    if slot.even_rows == 0 {
                        slot.width = width;
                    }
                    let is_even = row_start == slot.values.start + slot.even_rows * slot.width;
                    slot.even_rows += usize::from(is_even && width == slot.width);
                    row_start = all.values.len();
                }
                TokenKind::Symbol(symbol) => prefix.is_negative ^= symbol == b'-',
                TokenKind::Word if sql[token.start] == b'_' => prefix.has_charset = true,
                TokenKind::String if after_string => {
                    if let Some(Value::Text(text)) = all.values.last_mut() {
                        let mut joined = Vec::from(std::mem::take(text));
                        joined.extend(string(sql, token, syntax)?);
                        *text = joined.into();
                    }
                }
                _ if all.values.len() == MAX_VALUES => {
                    let message =
                        format!("The statement is over the limit of {MAX_VALUES} values. Send it in parts.");
                    return Err(error::TOO_LONG.with(message));
                }
                _ => {
                    let Prefix { is_negative, has_charset } = std::mem::take(&mut prefix);
                    let value = match literal(sql, token, syntax, &mut parameters)? {
                        Value::Hex(bytes) if has_charset => Value::Text(bytes),
                        value => value,
                    };
                    all.values.push(if is_negative { value.negated()? } else { value });
                    slot.values.end = all.values.len();
                }
            }
            after_string = token.kind == TokenKind::String;
            Ok(())
        };
        let mut outcome = Ok(());
        fill_slots(sql, syntax, |slot, token| {
            if outcome.is_ok() {
                outcome = take(slot, token);
            }
        });
        outcome.map(|()| all)
    }

    /// What it takes in memory.
    pub(super) fn weight(&self) -> usize {
        self.values.iter().map(Value::weight).sum()
    }

    pub(super) fn spend(&self, bytes: usize) -> Result<(), Refusal> {
        self.spent.update(|spent| spent + bytes);
        match self.spent.get() <= MAX_BOUND_BYTES {
            true => Ok(()),
            false => {
                Err(error::TOO_LONG.with("The statement's lists and constants are over the limit of 256 MiB"))
            }
        }
    }

    pub(super) fn list(&self, slot: usize) -> &[Value] {
        self.slots.get(slot).map_or(&[], |slot| &self.values[slot.values.clone()])
    }

    pub(super) fn scalar(&self, slot: usize) -> Value {
        self.list(slot).first().cloned().unwrap_or_default()
    }

    /// Takes out rows of `width` values. If one has more or fewer, returns how many come before it.
    pub(super) fn take_rows(
        &mut self,
        slot: usize,
        width: usize,
    ) -> Result<impl Iterator<Item = Value>, usize> {
        let slot = self.slots.get(slot).filter(|slot| slot.width == width).ok_or(0_usize)?;
        match slot.values.len() == slot.even_rows * width {
            true => Ok(self.values[slot.values.clone()].iter_mut().map(std::mem::take)),
            false => Err(slot.even_rows),
        }
    }
}

fn literal(
    sql: &[u8],
    token: Token,
    syntax: Syntax,
    parameters: &mut impl Iterator<Item = Parameter>,
) -> Result<Value, Refusal> {
    let malformed = |what| error::SYNTAX.with(format!("You have an error in your SQL syntax: {what}"));
    match token.kind {
        TokenKind::String => Ok(Value::Text(string(sql, token, syntax)?.into())),
        TokenKind::Number => Value::of_digits(token.text(sql)),
        TokenKind::Binary => binary(token.text(sql), syntax).ok_or_else(|| malformed("a bad binary literal")),
        TokenKind::Placeholder => parameter(parameters.next().ok_or_else(|| malformed("a ? with no value"))?),
        _ if token.is(sql, "NULL") => Ok(Value::Null),
        _ => Ok(Some(token.is(sql, "TRUE")).into()),
    }
}

fn string(sql: &[u8], token: Token, syntax: Syntax) -> Result<Vec<u8>, Refusal> {
    // The lexer lets a string run to the end. One that is closed there would not run on into more text.
    let text = token.text(sql);
    let is_plainly_closed =
        matches!(text, [open, .., last, close] if open == close && ![b'\\', *open].contains(last));
    let is_closed = token.end < sql.len()
        || is_plainly_closed
        || Lexer::new(&[text, b" "].concat(), syntax).next().is_some_and(|again| again.end == text.len());
    match is_closed {
        true => Ok(token.string(sql, syntax)),
        false => Err(error::SYNTAX.with("You have an error in your SQL syntax: a string is not closed")),
    }
}

pub(super) fn unhex(digits: &[u8]) -> Option<Vec<u8>> {
    if digits.len().is_multiple_of(2) { hex::decode(digits) } else { hex::decode([b"0", digits].concat()) }
        .ok()
}

fn binary(text: &[u8], syntax: Syntax) -> Option<Value> {
    let bytes = match text {
        [b'x' | b'X', b'\'', digits @ .., b'\''] => {
            let bytes = hex::decode(digits).ok()?.into();
            return Some(if syntax.flavor == Flavor::MariaDb {
                Value::Text(bytes)
            } else {
                Value::Hex(bytes)
            });
        }
        [b'0', b'x', digits @ ..] => unhex(digits)?,
        [b'b' | b'B', b'\'', bits @ .., b'\''] | [b'0', b'b', bits @ ..] => {
            let byte = |bits: &[u8]| {
                bits.iter().try_fold(0, |byte, bit| matches!(bit, b'0' | b'1').then(|| byte << 1 | bit & 1))
            };
            bits.rchunks(8).rev().map(byte).collect::<Option<_>>()?
        }
        _ => return None,
    };
    Some(Value::Hex(bytes.into()))
}

fn parameter((kind, value): Parameter) -> Result<Value, Refusal> {
    use mysql_common::Value as Sent;
    let is_decimal = matches!(kind, ColumnType::MYSQL_TYPE_NEWDECIMAL | ColumnType::MYSQL_TYPE_DECIMAL);
    let float = |float: f64| {
        let unfit = || error::OUT_OF_RANGE.with("A parameter is not a finite number");
        float.is_finite().then_some(Value::Float(float)).ok_or_else(unfit)
    };
    match value {
        Sent::NULL => Ok(Value::Null),
        Sent::Bytes(digits) if is_decimal => Value::of_digits(&digits),
        Sent::Bytes(bytes) => Ok(Value::Text(bytes.into())),
        Sent::Int(number) => Ok(Value::Integer(number.into())),
        Sent::UInt(number) => Ok(number.into()),
        Sent::Float(number) => float(number.into()),
        Sent::Double(number) => float(number),
        Sent::Date(..) | Sent::Time(..) => {
            let text = value.as_sql(true).trim_matches('\'').to_owned();
            let lacks_time =
                kind != ColumnType::MYSQL_TYPE_DATE && matches!(value, Sent::Date(.., 0, 0, 0, 0));
            Ok(Value::Text(if lacks_time { text + " 00:00:00" } else { text }.into()))
        }
    }
}
