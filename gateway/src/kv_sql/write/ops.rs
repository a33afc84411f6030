//! The store's commands for a row's change, and what their replies mean.

use std::cmp::Ordering;

use bytes::Bytes;
use fairgate_kvdb::cache::{CacheError, Entry, Mode, Write};
use fairgate_kvdb::{Action, Condition, Expiry, Op, Reply, Score, When, now};

use super::rule::{Change, Job, Rule, Shortcut, Verb};
use crate::admission::budget::Budget;
use crate::error::Refusal;
use crate::kv_sql::store::{atomic, guarded, on_key};
use crate::kv_sql::table::{CAP, KEY, MEMBER, Row, SCORE, TTL, Table, VALUE, rank_row};
use crate::kv_sql::value::Value;

pub fn text(value: &Value) -> Bytes {
    value.to_text().unwrap_or_default()
}

fn score(value: &Value) -> Score {
    if let Value::Score(score) = value { *score } else { Score::Integer(0) }
}

fn count(value: &Value) -> Option<u64> {
    if let Value::Integer(count) = value { Some(*count as u64) } else { None }
}

pub fn expiry(ttl: &Value) -> Expiry {
    count(ttl).map_or(Expiry::Never, |seconds| Expiry::In(seconds * 1000))
}

fn set(row: &Row, when: When, expiry: Expiry) -> Action {
    Action::Set { value: text(&row[VALUE]), when, expiry, returns_old: false }
}

fn add(row: &Row, score: Score, condition: Condition) -> Action {
    Action::Add { members: vec![(text(&row[MEMBER]), score)], condition }
}

/// Whether a conditional write was made.
pub fn was_applied(reply: Reply) -> Result<bool, Refusal> {
    match reply {
        Reply::Each(each) => {
            each.into_iter().try_for_each(|outcome| outcome.map(drop)).map(|()| true).map_err(Into::into)
        }
        Reply::Written { applied, .. } => Ok(applied),
        Reply::Added { added: count, .. } | Reply::Count(count) => Ok(count > 0),
        _ => Ok(false),
    }
}

impl Rule {
    pub fn read(&self, job: &Job) -> Op {
        let reads_value = self.assigns(VALUE) || self.exprs().any(|expr| expr.columns() & 1 << VALUE != 0);
        let action = match self.table {
            Table::Ranks => Action::Scores(vec![text(&job.row[MEMBER])]),
            table => Action::Inspect { with_value: reads_value || table == Table::Counters },
        };
        on_key(&text(&job.row[KEY]), action)
    }

    /// What [`Self::read`] found: the row, and the version of whatever holds its key.
    pub fn found(&self, job: &Job, reply: Reply) -> (Option<Row>, Option<u64>) {
        let key = text(&job.row[KEY]);
        match reply {
            Reply::Item(item) => {
                let version = item.version;
                (self.table.row_of(key, item), Some(version))
            }
            Reply::Scores(scores) => {
                let row = |score| rank_row(key, text(&job.row[MEMBER]), score, Value::Null);
                (scores.first().copied().flatten().map(row), None)
            }
            _ => (None, None),
        }
    }

    /// Stores the job's row; unless the statement replaces, only if its key is free.
    pub fn put(&self, Job { row, .. }: &Job) -> Op {
        let only_absent = self.verb != Verb::Replace;
        let action = match self.table {
            Table::Ranks => add(row, score(&row[SCORE]), Condition { only_absent, ..Condition::default() }),
            _ => set(row, if only_absent { When::Absent } else { When::Always }, expiry(&row[TTL])),
        };
        on_key(&text(&row[KEY]), action)
    }

    /// Reads the row and changes it in one command, which no other writer can make fail.
    pub fn blind(&self, job: &Job) -> Option<Op> {
        let (row, present) = (&job.row, Condition { only_present: true, ..Condition::default() });
        let action = match (self.table, self.verb) {
            (Table::Items, Verb::Delete) if self.conditions.is_empty() => Action::Take,
            (Table::Ranks, Verb::Delete) if self.conditions.is_empty() => {
                Action::Remove(vec![text(&row[MEMBER])])
            }
            (Table::Items, _) => {
                let Shortcut::Set(Value::Text(value)) = self.shortcut(VALUE, job)? else { return None };
                // Asking for the old value keeps it from replacing another kind.
                Action::Set { value, when: When::Present, expiry: Expiry::Keep, returns_old: true }
            }
            (Table::Ranks, _) => match self.shortcut(SCORE, job)? {
                Shortcut::Set(value) => add(row, score(&value), present),
                Shortcut::Add(by) => {
                    Action::IncrementScore { member: text(&row[MEMBER]), by: score(&by), condition: present }
                }
                Shortcut::Push(order, value) => {
                    let only_greater = order == Ordering::Greater;
                    add(row, score(&value), Condition { only_greater, only_less: !only_greater, ..present })
                }
            },
            _ => return None,
        };
        let ops = [self.read(job), on_key(&text(&row[KEY]), action)];
        Some(atomic(ops.into_iter().chain(self.inserts().then(|| self.put(job))).collect()))
    }

    /// Adds to a counter without reading it. Also returns how much.
    pub fn increment(&self, job: &Job) -> Option<(Op, i64)> {
        let shortcut = (self.table == Table::Counters).then(|| self.shortcut(VALUE, job))?;
        let Shortcut::Add(Value::Integer(by)) = shortcut? else { return None };
        let add = on_key(&text(&job.row[KEY]), Action::IncrementPresent(by as i64));
        Some((atomic([add].into_iter().chain(self.inserts().then(|| self.put(job))).collect()), by as i64))
    }

    /// Makes the change if the row is still `old`, of that `version`. `None` if there is nothing to write.
    pub fn checked(&self, job: &Job, change: &Change, old: Option<&Row>, version: u64) -> Option<Op> {
        let key = text(&job.row[KEY]);
        let new = match change {
            Change::Insert | Change::Replace => return Some(self.put(job)),
            Change::Update(row) => Some(&**row),
            Change::Delete => None,
            Change::Miss | Change::Duplicate | Change::Same => return None,
        };
        let renewal = new.filter(|_| self.assigns(TTL)).map(|row| expiry(&row[TTL]));
        let expire = renewal.map(|expiry| Action::Expire(expiry, Condition::default()));
        let actions = match (self.table, new) {
            (Table::Ranks, _) => {
                let (from, to) = (score(&old?[SCORE]), new.map(|row| score(&row[SCORE])));
                return Some(on_key(&key, Action::Rescore { member: text(&job.row[MEMBER]), from, to }));
            }
            (_, None) => [Some(Action::Delete), None],
            (Table::Boards, Some(row)) => {
                [self.assigns(CAP).then(|| Action::Cap(count(&row[CAP]).unwrap_or(0))), expire]
            }
            (_, Some(row)) if self.assigns(VALUE) => {
                return Some(on_key(&key, set(row, When::Version(version), renewal.unwrap_or(Expiry::Keep))));
            }
            (_, Some(_)) => [expire, None],
        };
        let ops = actions.into_iter().flatten().map(|action| on_key(&key, action)).collect();
        // A busy board's version never rests, so it is not asked for where the board's state does not matter.
        let is_free = self.table == Table::Boards && self.exprs().all(|expr| expr.columns() == 0);
        Some(if is_free { atomic(ops) } else { guarded(&key, version, ops) })
    }

    /// Makes the change in the cache if the entry is still `old`, and returns whether it was.
    pub fn write_cache(
        &self,
        budget: &Budget,
        job: &Job,
        change: &Change,
        old: Option<&Entry>,
    ) -> Result<bool, Refusal> {
        let (key, now, cas) = (text(&job.row[KEY]), now(), old.map(|old| old.cas));
        let expires = |row: &Row| count(&row[TTL]).map(|seconds| now + seconds * 1000);
        let store = |row: &Row, write| budget.cache.store(&key, &text(&row[VALUE]), write, now).map(drop);
        let outcome = match (change, old) {
            (Change::Insert | Change::Replace, _) => {
                let mode = if matches!(change, Change::Insert) { Mode::Add } else { Mode::Set };
                store(&job.row, Write { mode, expires: expires(&job.row), ..Write::default() })
            }
            (Change::Update(row), Some(old)) => {
                let expires = if self.assigns(TTL) { expires(row) } else { old.expires() };
                // Flags say how a client encoded the value, so they go when it is replaced outright.
                let is_replaced = self
                    .assignments
                    .iter()
                    .any(|(column, expr)| *column == VALUE && expr.columns() & 1 << VALUE == 0);
                store(
                    row,
                    Write { mode: Mode::Set, flags: if is_replaced { 0 } else { old.flags }, expires, cas },
                )
            }
            (Change::Delete, _) => budget.cache.delete(&key, cas, now),
            _ => Ok(()),
        };
        match outcome {
            Err(CacheError::Exists | CacheError::NotFound) => Ok(false),
            outcome => outcome.map(|()| true).map_err(Into::into),
        }
    }
}
