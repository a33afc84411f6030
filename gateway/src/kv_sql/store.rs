//! A tenant's store as SQL reaches it: database 0, with MySQL's errors.

use std::sync::Arc;

use bytes::Bytes;
use fairgate_kvdb::cache::CacheError;
use fairgate_kvdb::{Action, Command, Error, Guard, Index, Op, Outcome, Reply};

use super::table::{Role, Table};
use super::value::{Type, overflow};
use crate::admission::budget::{Budget, Reservation};
use crate::error::{self, Refusal};
use crate::route::description::{ColumnInfo, IndexInfo, TableInfo};

/// Going over more bytes than this would hold up the relay.
const INLINE_WORK: usize = 1 << 20;

pub fn on_key(key: &Bytes, action: Action) -> Op {
    Op::on_key(0, key.clone(), action)
}

pub fn whole(command: Command) -> Op {
    Op { db: 0, command }
}

pub fn atomic(ops: Vec<Op>) -> Op {
    whole(Command::Atomic { guards: Vec::new(), ops })
}

/// Answers `Nil` unless the key still has that version.
pub fn guarded(key: &Bytes, version: u64, ops: Vec<Op>) -> Op {
    whole(Command::Atomic { guards: vec![Guard { db: 0, key: key.clone(), version }], ops })
}

/// Answers `Nil` unless all of `keys` are missing.
pub fn all_absent(keys: impl Iterator<Item = Bytes>, ops: Vec<Op>) -> Op {
    whole(Command::Atomic { guards: keys.map(|key| Guard { db: 0, key, version: 0 }).collect(), ops })
}

/// A key of another kind holds no row of the table.
pub fn or_nil(outcome: Outcome) -> Outcome {
    if outcome == Err(Error::WrongKind) { Ok(Reply::Nil) } else { outcome }
}

/// Gives the outcomes of an `Atomic`, one at each call.
pub fn replies(reply: Reply) -> impl FnMut() -> Outcome {
    let mut each = if let Reply::Each(each) = reply { each } else { Vec::new() }.into_iter();
    move || each.next().unwrap_or(Err(Error::OutcomeUnknown))
}

/// Adds `bytes` to what a statement holds of its tenant's memory.
pub fn hold(budget: &Arc<Budget>, memory: &mut Option<Reservation>, bytes: usize) -> Result<(), Refusal> {
    let more = budget.reserve(bytes, 0)?;
    match memory {
        Some(held) => held.absorb(more),
        none => *none = Some(more),
    }
    Ok(())
}

/// A statement that `has_written` something must not be answered with the error that invites sending it again.
pub fn midway(refusal: Refusal, has_written: bool) -> Refusal {
    if has_written && *refusal.code == error::KV_UNAVAILABLE {
        return error::KV_OUTCOME_UNKNOWN.with(
            "Partly done: the key-value store became unavailable after some of the statement's writes.",
        );
    }
    refusal
}

/// Does `work`, which goes over about that many `bytes`, in place or on another thread.
pub async fn compute<T: Send + 'static>(
    budget: &Budget,
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    if bytes <= INLINE_WORK { work() } else { Box::pin(budget.run_errand(|| work)).await }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::Overflow | Error::Undefined => return overflow(),
            Error::WrongKind => &error::KV_WRONG_KIND,
            Error::NotAnInteger | Error::NotANumber => &error::WRONG_VALUE,
            Error::TooLarge { .. } => &error::TOO_LONG,
            Error::BytesQuota(_) | Error::RecordsQuota(_) => &error::KV_QUOTA,
            Error::DiskFull => &error::KV_DISK_FULL,
            Error::IndexExists => &error::INDEX_EXISTS,
            Error::NoSuchIndex => &error::NO_SUCH_INDEX,
            Error::CrossShard | Error::NotEmpty => &error::NOT_SUPPORTED,
            Error::Unavailable => &error::KV_UNAVAILABLE,
            Error::OutcomeUnknown => {
                return error::KV_OUTCOME_UNKNOWN.with(format!("Outcome unknown: {error}."));
            }
        };
        code.with(format!("Not done: {error}."))
    }
}

impl From<CacheError> for Refusal {
    fn from(error: CacheError) -> Self {
        let code = match error {
            CacheError::NoRoom => &error::KV_QUOTA,
            CacheError::TooLarge => &error::TOO_LONG,
            _ => &error::WRONG_VALUE,
        };
        code.with(format!("Not done: {error}."))
    }
}

/// The tables of the schema, with the indexes that are ready.
pub async fn describe(budget: &Budget) -> Result<Vec<TableInfo>, Refusal> {
    let indexes = budget.kv.indexes().await?;
    let info = |table: Table| {
        let column = |(at, field): (usize, super::table::Field)| {
            let (data_type, length) = match field.kind {
                Type::Bytes(length @ ..=0xffff) => ("varbinary", Some(length)),
                Type::Bytes(_) | Type::Text => ("mediumblob", Some(0xff_ffff)),
                Type::Integer => ("bigint", None),
                Type::Number => ("decimal", None),
            };
            ColumnInfo {
                name: field.name.into(),
                data_type,
                length,
                is_key: field.role == Role::Key,
                is_nullable: field.role == Role::Optional,
                is_generated: field.role == Role::Derived,
                is_visible: at < table.visible(),
            }
        };
        let index = |Index { name, path, .. }: &Index| IndexInfo {
            name: name.clone(),
            expression: super::access::indexed(path),
        };
        TableInfo {
            name: table.name().into(),
            logstore: None,
            columns: table.fields().into_iter().enumerate().map(column).collect(),
            indexes: indexes
                .iter()
                .filter(|index| table == Table::Items && index.is_ready)
                .map(index)
                .collect(),
        }
    };
    Ok(Table::ALL.map(info).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_statement_that_did_nothing_is_said_to_be_not_done() {
        let told = |error: Error, has_written| {
            let refusal = midway(error.into(), has_written);
            (refusal.code.number, refusal.message.starts_with("Not done"))
        };
        assert_eq!(told(Error::Unavailable, false), (13024, true));
        assert_eq!(told(Error::Unavailable, true), (13027, false));
        assert_eq!(told(Error::OutcomeUnknown, false), (13027, false));
    }
}
