//! Foresees which row of a batch the store may refuse. The store goes on past a refusal, so that row ends the batch.
//!
//! It cannot foresee what other clients write between its reads and the batch.

use std::collections::HashSet;

use bytes::Bytes;
use fairgate_kvdb::{Action, Command, Item, Kind, Op, Reply, Usage, When, limits};

use super::ops::text;
use super::rule::{Job, Rule, Shortcut, Verb};
use super::{BATCH_ROWS, Sent};
use crate::admission::budget::{Budget, kv_quota};
use crate::error::Refusal;
use crate::kv_sql::store::{on_key, or_nil};
use crate::kv_sql::table::{KEY, SCORE, Table, VALUE};
use crate::kv_sql::value::Value;

/// A batch of terms up to this size cannot overflow.
const SAFE_TERM: f64 = i64::MAX as f64 / (2 * BATCH_ROWS) as f64;
/// The longest counter, which is also more than a score counts for.
const NUMBER_BYTES: usize = 20;

/// For one batch.
pub struct Forecast<'a> {
    budget: &'a Budget,
    rule: &'a Rule,
    /// What the quota leaves, at least, after the rows so far.
    room: Usage,
    /// Boards that can take all of a batch.
    open_boards: HashSet<Bytes>,
}

fn usage(bytes: usize, records: u64) -> Usage {
    Usage { bytes: bytes as u64, records }
}

/// The most that `op` adds to the store. `old` is the length of the row's value, if the row is known to exist.
fn growth(op: &Op, old: Option<usize>) -> Usage {
    match (&op.command, old) {
        (Command::Atomic { ops, .. }, _) => ops.iter().map(|op| growth(op, old)).sum(),
        (Command::Key(key, Action::Set { value, when, .. }), None) => {
            usage(key.len() + value.len(), matches!(when, When::Always | When::Absent).into())
        }
        (Command::Key(_, Action::Set { value, when, .. }), Some(old)) if *when != When::Absent => {
            usage(value.len().saturating_sub(old), 0)
        }
        (Command::Key(_, Action::IncrementPresent(_)), _) => usage(NUMBER_BYTES, 0),
        // The board may be new too.
        (Command::Key(key, Action::Add { members, condition }), None) if !condition.only_present => {
            members.iter().map(|(name, _)| usage(key.len() + name.len() + NUMBER_BYTES, 2)).sum()
        }
        _ => Usage::default(),
    }
}

impl<'a> Forecast<'a> {
    pub fn new(budget: &'a Budget, rule: &'a Rule) -> Self {
        let quota = kv_quota(&budget.tenant().limits);
        let room =
            quota.map_or(Usage { bytes: u64::MAX, records: u64::MAX }, |quota| quota - budget.kv.usage());
        Self { budget, rule, room, open_boards: HashSet::new() }
    }

    /// `is_repeated` says that the batch writes the row already, so that what is stored says little about it.
    pub async fn may_fail(
        &mut self,
        op: &Op,
        job: &Job,
        sent: &Sent,
        is_repeated: bool,
    ) -> Result<bool, Refusal> {
        if self.rule.verb == Verb::Delete {
            return Ok(false);
        }
        Ok(self.meets_other_kind(job, sent).await?
            || self.may_overflow(job, sent).await?
            || !self.fits(op, job, is_repeated).await?)
    }

    async fn inspect(&self, job: &Job) -> Result<Option<Item>, Refusal> {
        let reply =
            self.budget.kv.run(on_key(&text(&job.row[KEY]), Action::Inspect { with_value: false })).await?;
        Ok(if let Reply::Item(item) = reply { Some(item) } else { None })
    }

    /// Or a board that is nearly full.
    async fn meets_other_kind(&mut self, job: &Job, sent: &Sent) -> Result<bool, Refusal> {
        let is_open =
            |item: Item| item.kind == Kind::Board && item.length + BATCH_ROWS as u64 <= limits::BOARD_MEMBERS;
        Ok(match (self.rule.table, sent) {
            _ if !self.rule.inserts() => false,
            (Table::Ranks, _) => {
                self.open_boards.insert(text(&job.row[KEY])) && !self.inspect(job).await?.is_none_or(is_open)
            }
            (_, Sent::Blind) => self.inspect(job).await?.is_some_and(|item| item.kind != Kind::Text),
            _ => false,
        })
    }

    /// Or meet a text that is no counter.
    async fn may_overflow(&self, job: &Job, sent: &Sent) -> Result<bool, Refusal> {
        let column = match (self.rule.table, sent) {
            (Table::Ranks, Sent::Blind) => SCORE,
            (_, Sent::Increment(_)) => VALUE,
            _ => return Ok(false),
        };
        let (old, version) = self.rule.found(job, or_nil(self.budget.kv.run(self.rule.read(job)).await)?);
        let added =
            if let Some(Shortcut::Add(by)) = self.rule.shortcut(column, job) { by } else { Value::Null };
        let numbers = old.iter().map(|row| &row[column]).chain([&job.row[column], &added]);
        let is_big = numbers.filter_map(Value::number).any(|number| number.to_float().abs() > SAFE_TERM);
        Ok(is_big || old.is_none() && version.is_some())
    }

    /// Near the quota it reads the row, so that a tenant that is at its limit still overwrites rows in batches.
    async fn fits(&mut self, op: &Op, job: &Job, is_repeated: bool) -> Result<bool, Refusal> {
        let fits = |more: Usage, room: Usage| more.bytes <= room.bytes && more.records <= room.records;
        let mut more = growth(op, None);
        if !fits(more, self.room) && !is_repeated {
            let old = if self.rule.table == Table::Ranks {
                let reply = or_nil(self.budget.kv.run(self.rule.read(job)).await)?;
                self.rule.found(job, reply).0.map(|_| 0)
            } else {
                self.inspect(job)
                    .await?
                    .filter(|item| item.kind == Kind::Text)
                    .map(|item| item.length as usize)
            };
            more = growth(op, old);
        }
        let is_within = fits(more, self.room);
        self.room = self.room - more;
        Ok(is_within)
    }
}
