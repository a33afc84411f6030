//! `SELECT kv.incr(name, by, ttl)`.

use std::collections::VecDeque;

use fairgate_kvdb::{Action, Error, Op, Reply, When};

use super::expr::Expr;
use super::program::Output;
use super::store::{atomic, midway, on_key};
use super::table::{KEY, TTL, Table, VALUE};
use super::value::Value;
use super::write;
use crate::admission::budget::Budget;
use crate::error::Refusal;

/// Appends the statement's one row. Its increments share a flush.
pub async fn increment(outputs: &[Output], budget: &Budget, out: &mut Vec<Value>) -> Result<(), Refusal> {
    let (mut ops, mut outcomes) = (VecDeque::new(), Vec::new());
    for output in outputs {
        match output {
            Output::Increment(parts) => ops.push_back(increment_op(parts)?),
            Output::Value(expr) | Output::Total(_, expr) => drop(expr.evaluate(&[], &[])?),
        }
    }
    while !ops.is_empty() {
        budget.kv.run_some(&mut ops, &mut outcomes).await;
    }
    let has_written = outcomes.iter().any(Result::is_ok);
    let mut outcomes = outcomes.into_iter();
    for output in outputs {
        out.push(match output.expr() {
            Some(expr) => expr.evaluate(&[], &[])?,
            None => {
                let outcome = outcomes.next().unwrap_or(Err(Error::OutcomeUnknown));
                let reply = match outcome.map_err(|error| midway(error.into(), has_written))? {
                    Reply::Each(each) => {
                        each.into_iter().next_back().unwrap_or(Err(Error::OutcomeUnknown))?
                    }
                    reply => reply,
                };
                if let Reply::Number(number) = reply { Value::Integer(number.into()) } else { Value::Null }
            }
        });
    }
    Ok(())
}

/// The arguments are a counter's name, what to add, and the `ttl` that a new counter gets.
fn increment_op(parts: &[Expr]) -> Result<Op, Refusal> {
    let part = |column: usize, usual| {
        Table::Counters.fit(column, parts.get(column).map_or(Ok(usual), |part| part.evaluate(&[], &[]))?, 1)
    };
    let (name, ttl) = (part(KEY, Value::Null)?.to_text().unwrap_or_default(), part(TTL, Value::Null)?);
    let by = if let Value::Integer(by) = part(VALUE, Value::Integer(1))? { by as i64 } else { 0 };
    let add = on_key(&name, Action::Increment(by));
    if ttl.is_null() {
        return Ok(add);
    }
    let (value, when, expiry) = ("0".into(), When::Absent, write::expiry(&ttl));
    Ok(atomic(vec![on_key(&name, Action::Set { value, when, expiry, returns_old: false }), add]))
}
