//! Sorted sets, which are the store's boards: the commands that name their members.

use fairgate_kvdb::{Action, Aggregate, Combine, Command, Condition, Order, Score};

use super::keys::read_condition;
use super::{Call, Translation};
use crate::redis::fault::{Fault, NOT_A_FLOAT, NOT_POSITIVE, SYNTAX};
use crate::redis::render::{Form, Scores};

fn score(text: &[u8]) -> Result<Score, Fault> {
    let mut digits = text.iter().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
    // A number too small for a double is not taken for 0.
    let is_faithful =
        |score: &Score| *score != Score::Integer(0) || !digits.any(|d| matches!(d, b'1'..=b'9'));
    Score::parse(text).filter(is_faithful).ok_or(NOT_A_FLOAT)
}

fn count(call: &Call, at: usize) -> Result<u64, Fault> {
    call.integer(at).ok().and_then(|count| count.try_into().ok()).ok_or(NOT_POSITIVE)
}

/// `ZADD`, and `ZINCRBY`, which in Redis takes the same options.
pub fn add(call: &Call, mut increments: bool) -> Translation {
    let (mut condition, mut form, mut first) = (Condition::default(), Form::Plain, 2);
    loop {
        if call.is(first, "ch") {
            form = Form::Changed;
        } else if call.is(first, "incr") {
            increments = true;
        } else if !read_condition(call, first, &mut condition) {
            break;
        }
        first += 1;
    }
    let Condition { only_absent, only_present, only_greater, only_less } = condition;
    let words = call.len() - first;
    if words == 0 || !words.is_multiple_of(2) {
        Err(SYNTAX)
    } else if only_absent && only_present {
        Err(Fault::fixed("ERR XX and NX options at the same time are not compatible"))
    } else if u8::from(only_absent) + u8::from(only_greater) + u8::from(only_less) > 1 {
        Err(Fault::fixed("ERR GT, LT, and/or NX options at the same time are not compatible"))
    } else if increments && words > 2 {
        Err(Fault::fixed("ERR INCR option supports a single increment-element pair"))
    } else if increments {
        let (member, by) = (call.shared(first + 1), score(&call[first])?);
        call.on_key(Action::IncrementScore { member, by, condition }, Form::ScoreSum)
    } else {
        let mut members = Vec::with_capacity(words / 2);
        for at in (first..call.len()).step_by(2) {
            members.push((call.shared(at + 1), score(&call[at])?));
        }
        call.on_key(Action::Add { members, condition }, form)
    }
}

pub fn scores(call: &Call, form: Form) -> Translation {
    call.on_key(Action::Scores(call.shared_from(2).collect()), form)
}

pub fn rank(call: &Call, order: Order) -> Translation {
    call.on_key(Action::Around { member: call.shared(2), reach: 0, order }, Form::Rank)
}

pub fn pop(call: &Call, order: Order) -> Translation {
    match call.len() {
        2 => call.on_key(Action::Pop { count: 1, order }, Form::Members(Scores::Flat)),
        3 => call.on_key(Action::Pop { count: count(call, 2)?, order }, Form::Members(Scores::Paired)),
        _ => Err(SYNTAX),
    }
}

pub fn cap(call: &Call) -> Translation {
    call.on_key(Action::Cap(count(call, 2)?), Form::Plain)
}

pub fn around(call: &Call) -> Translation {
    let order = match call.len() {
        4 => Order::Ascending,
        5 if call.is(4, "rev") => Order::Descending,
        _ => return Err(SYNTAX),
    };
    call.on_key(Action::Around { member: call.shared(2), reach: count(call, 3)?, order }, Form::Around)
}

/// `ZUNIONSTORE` and `ZINTERSTORE`.
pub fn combine(call: &Call, intersects: bool) -> Translation {
    let count = match call.integer(2)? {
        ..=0 => {
            return Err(Fault::new(format!(
                "ERR at least 1 input key is needed for '{}' command",
                call.name()
            )));
        }
        count if count as usize > call.len() - 3 => return Err(SYNTAX),
        count => count as usize,
    };
    let mut sources: Vec<_> = call.shared_from(3).take(count).map(|key| (key, Score::Integer(1))).collect();
    let (mut aggregate, mut at) = (Aggregate::Sum, 3 + count);
    while at < call.len() {
        if call.is(at, "weights") && at + count < call.len() {
            for ((_, weight), text) in sources.iter_mut().zip(call.from(at + 1)) {
                *weight = score(text).map_err(|_| Fault::fixed("ERR weight value is not a float"))?;
            }
            at += 1 + count;
        } else {
            let known = [("sum", Aggregate::Sum), ("min", Aggregate::Min), ("max", Aggregate::Max)];
            let named = known.into_iter().find(|(name, _)| call.is(at, "aggregate") && call.is(at + 1, name));
            aggregate = named.ok_or(SYNTAX)?.1;
            at += 2;
        }
    }
    Ok((
        Command::Combine(Box::new(Combine { to: call.shared(1), sources, intersects, aggregate })),
        Form::Plain,
    ))
}
