//! Sorted sets: the commands that take a range of ranks, scores or names.

use std::ops::Bound;

use bytes::Bytes;
use fairgate_kvdb::{Action, Order, Score, Span};

use super::{Call, Translation};
use crate::redis::fault::{Fault, SYNTAX};
use crate::redis::render::{Form, Scores};

/// The store is still asked, since the key may be of the wrong kind.
const NOTHING: Span = Span::Ranks(1, 0);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum By {
    Rank,
    Score,
    Name,
}

/// `low` and `high` are the places of the bounds among the arguments.
fn span(call: &Call, by: By, low: usize, high: usize) -> Result<Box<Span>, Fault> {
    Ok(Box::new(match by {
        By::Rank => Span::Ranks(call.integer(low)?, call.integer(high)?),
        By::Score => Span::Scores(score_bound(&call[low])?, score_bound(&call[high])?),
        By::Name => {
            let names = Span::Names(name_bound(call.shared(low))?, name_bound(call.shared(high))?);
            if call.is(low, "+") || call.is(high, "-") { NOTHING } else { names }
        }
    }))
}

/// Redis is laxer here than with a score: nothing is 0, and what is too large is infinite.
fn score_bound(text: &[u8]) -> Result<Bound<Score>, Fault> {
    let number = text.strip_prefix(b"(").unwrap_or(text);
    let digits = if number.is_empty() { b"0" } else { number.trim_ascii_start() };
    let score =
        Score::parse(digits).or_else(|| Score::from_float(str::from_utf8(digits).ok()?.parse().ok()?));
    let score = score.ok_or(Fault::fixed("ERR min or max is not a float"))?;
    Ok(if number.len() < text.len() { Bound::Excluded(score) } else { Bound::Included(score) })
}

fn name_bound(text: Bytes) -> Result<Bound<Bytes>, Fault> {
    match *text {
        [b'-' | b'+'] => Ok(Bound::Unbounded),
        [b'[', ..] => Ok(Bound::Included(text.slice(1..))),
        [b'(', ..] => Ok(Bound::Excluded(text.slice(1..))),
        _ => Err(Fault::fixed("ERR min or max not valid string range item")),
    }
}

/// `ZRANGE`, or an older spelling whose name has `fixed` its kind of range and its order.
pub fn range(call: &Call, fixed: Option<(By, Order)>) -> Translation {
    let (mut by, mut order) = fixed.unzip();
    let (mut scores, mut offset, mut limit, mut at) = (Scores::Without, 0, -1, 4);
    while at < call.len() {
        if call.is(at, "withscores") {
            scores = Scores::Paired;
        } else if call.is(at, "limit") && at + 2 < call.len() {
            (offset, limit) = (call.integer(at + 1)?, call.integer(at + 2)?);
            at += 2;
        } else if call.is(at, "rev") && order.is_none() {
            order = Some(Order::Descending);
        } else if call.is(at, "byscore") && by.is_none() {
            by = Some(By::Score);
        } else if call.is(at, "bylex") && by.is_none() {
            by = Some(By::Name);
        } else {
            return Err(SYNTAX);
        }
        at += 1;
    }
    let (by, order) = (by.unwrap_or(By::Rank), order.unwrap_or(Order::Ascending));
    let mut span = match (by, order) {
        (By::Rank, _) if limit != -1 => {
            return Err(Fault::fixed(
                "ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX",
            ));
        }
        (By::Name, _) if scores != Scores::Without => {
            return Err(Fault::fixed("ERR syntax error, WITHSCORES not supported in combination with BYLEX"));
        }
        (By::Rank, _) | (_, Order::Ascending) => span(call, by, 2, 3)?,
        (_, Order::Descending) => span(call, by, 3, 2)?,
    };
    if by == By::Rank {
        offset = 0;
    } else if offset < 0 {
        (*span, offset) = (NOTHING, 0);
    }
    let (offset, limit) = (offset as u64, limit.try_into().unwrap_or(u64::MAX));
    call.on_key(Action::Range { span, order, offset, limit }, Form::Members(scores))
}

pub fn count(call: &Call, by: By) -> Translation {
    call.on_key(Action::CountRange(span(call, by, 2, 3)?), Form::Plain)
}

pub fn remove(call: &Call, by: By) -> Translation {
    call.on_key(Action::RemoveRange(span(call, by, 2, 3)?), Form::Plain)
}
