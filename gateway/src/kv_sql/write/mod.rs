//! INSERT, REPLACE, UPDATE and DELETE, in batches of rows that share a flush.
//!
//! A change that the store can make by itself goes as one command. Any other is read, worked out here, and written
//! on the condition that the row is unchanged, again and again until it is. As with MyISAM, an error leaves the
//! earlier rows written.

mod ops;
mod rule;
mod statement;

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use fairgate_kvdb::{Error, Op, Outcome, Reply, now};
pub use ops::expiry;
use ops::{text, was_applied};
use rule::Rule;
pub use rule::Verb;
use rule::{Change, Job, Shortcut};
pub use statement::{Writing, bind_change, bind_insert};

use super::run::Tally;
use super::store::{compute, or_nil};
use super::table::{KEY, MEMBER, Row, SCORE, Table, VALUE, cache_row};
use super::value::Value;
use crate::admission::budget::Budget;
use crate::error::{self, Refusal};

const BATCH_ROWS: usize = 1000;
const BATCH_BYTES: usize = 4 << 20;
/// A blind change brings back the old value, of any size, so a longer statement reads its items first.
const BLIND_ITEMS: usize = 32;
/// A batch of terms up to this size cannot overflow.
const SAFE_TERM: f64 = i64::MAX as f64 / (2 * BATCH_ROWS) as f64;
const MAX_CONFLICTS: u32 = 1000;

pub struct Write {
    rule: Arc<Rule>,
    /// The values of `columns`, for each row that is yet to be written.
    pub rows: VecDeque<Value>,
    columns: Vec<usize>,
    taken: usize,
    /// These come first.
    retries: VecDeque<Job>,
    counts: Counts,
}

#[derive(Default)]
struct Counts {
    inserted: u64,
    changed: u64,
    same: u64,
    ignored: u64,
}

/// How a command's reply is to be read.
enum Sent {
    Put,
    Blind,
    Increment(i64),
    Checked(Change),
}

#[derive(Default)]
struct Batch {
    ops: VecDeque<Op>,
    jobs: Vec<(Job, Sent)>,
    bytes: usize,
}

impl Write {
    fn new(rule: Rule, columns: Vec<usize>, rows: Vec<Value>) -> Self {
        let (rule, rows) = (Arc::new(rule), rows.into());
        Self { rule, rows, columns, taken: 0, retries: VecDeque::new(), counts: Counts::default() }
    }

    pub fn is_done(&self) -> bool {
        self.rows.is_empty() && self.retries.is_empty()
    }

    fn next_job(&mut self) -> Option<Job> {
        self.retries.pop_front().or_else(|| {
            let mut row = Row::default();
            for column in &self.columns {
                row[*column] = self.rows.pop_front()?;
            }
            self.taken += 1;
            Some(Job { row, number: self.taken, conflicts: 0 })
        })
    }

    /// Writes one batch.
    pub async fn step(&mut self, budget: &Budget) -> Result<(), Refusal> {
        let mut batch = Batch::default();
        let gathered = self.gather(budget, &mut batch).await;
        let mut outcomes = Vec::with_capacity(batch.ops.len());
        while !batch.ops.is_empty() {
            budget.kv.run_some(&mut batch.ops, &mut outcomes).await;
        }
        for ((job, sent), outcome) in batch.jobs.into_iter().zip(outcomes) {
            self.settle(job, sent, outcome)?;
        }
        gathered
    }

    async fn gather(&mut self, budget: &Budget, batch: &mut Batch) -> Result<(), Refusal> {
        let (rule, mut keys) = (self.rule.clone(), HashSet::new());
        for _ in 0..BATCH_ROWS {
            let Some(job) = (batch.bytes < BATCH_BYTES).then(|| self.next_job()).flatten() else { break };
            batch.bytes += job.row.iter().map(Value::weight).sum::<usize>();
            let is_last = self.is_done();
            // A duplicate ends an INSERT, so the rows after it must not be on their way by then.
            let may_put =
                rule.verb == Verb::Replace || rule.verb == Verb::Insert && (rule.ignores || is_last);
            if may_put && rule.table != Table::Cache {
                batch.add(rule.put(&job), job, Sent::Put);
                continue;
            }
            if let Some((op, by)) = rule.increment(&job) {
                let is_risky = !is_last && self.may_fail(budget, &job).await?;
                batch.add(op, job, Sent::Increment(by));
                if is_risky {
                    break;
                }
                continue;
            }
            let key = || (text(&job.row[KEY]), (rule.table == Table::Ranks).then(|| text(&job.row[MEMBER])));
            let is_repeated = !(is_last && keys.is_empty() || keys.insert(key()));
            let may_be_blind = rule.table == Table::Ranks || self.taken <= BLIND_ITEMS || job.conflicts > 0;
            if let Some(op) = may_be_blind.then(|| rule.blind(&job)).flatten() {
                let is_risky = !is_last && rule.table == Table::Ranks && self.may_fail(budget, &job).await?;
                batch.add(op, job, Sent::Blind);
                if is_risky {
                    break;
                }
            } else if is_repeated && !batch.ops.is_empty() {
                // It must see what this batch writes.
                self.retries.push_front(job);
                break;
            } else {
                self.check(budget, job, batch).await?;
            }
        }
        Ok(())
    }

    /// Whether adding to the row could fail, so that no later row may be on its way by then.
    async fn may_fail(&self, budget: &Budget, job: &Job) -> Result<bool, Refusal> {
        let (old, version) = self.rule.found(job, or_nil(budget.kv.run(self.rule.read(job)).await)?);
        let column = if self.rule.table == Table::Ranks { SCORE } else { VALUE };
        let added =
            if let Some(Shortcut::Add(by)) = self.rule.shortcut(column, job) { by } else { Value::Null };
        let numbers = old.iter().map(|row| &row[column]).chain([&job.row[column], &added]);
        let is_big = numbers.filter_map(Value::number).any(|number| number.to_float().abs() > SAFE_TERM);
        Ok(is_big || old.is_none() && version.is_some())
    }

    /// Reads a row, and works out its change.
    async fn check(&mut self, budget: &Budget, job: Job, batch: &mut Batch) -> Result<(), Refusal> {
        let rule = self.rule.clone();
        let entry = (rule.table == Table::Cache).then(|| budget.cache.get(&text(&job.row[KEY]), now()));
        let (old, version) = match &entry {
            Some(entry) => (entry.as_ref().map(cache_row), None),
            None => rule.found(&job, or_nil(budget.kv.run(rule.read(&job)).await)?),
        };
        let size = old.iter().flatten().chain(&job.row).map(Value::weight).sum::<usize>();
        let cost =
            rule.exprs().map(|expr| expr.cost()).fold((0, size), |all, one| (all.0 + one.0, all.1 + one.1));
        let work = cost.0.saturating_mul(cost.1);
        batch.bytes = batch.bytes.saturating_add(work / 4);
        let decide = move || rule.decide(old.as_ref(), &job).map(|change| (change, old, job));
        let (change, old, job) = match compute(budget, work, decide).await? {
            (Change::Insert, old, job) if version.is_some() => (Change::Duplicate, old, job),
            decided => decided,
        };
        if let Change::Update(row) = &change {
            batch.bytes += row.iter().map(Value::weight).sum::<usize>();
        }
        if let Some(entry) = entry {
            let is_made = self.rule.write_cache(budget, &job, &change, entry.as_ref())?;
            return if is_made { self.count(&job, &change) } else { self.retry(job) };
        }
        match self.rule.checked(&job, &change, old.as_ref(), version.unwrap_or(0)) {
            Some(op) => batch.add(op, job, Sent::Checked(change)),
            None => self.count(&job, &change)?,
        }
        Ok(())
    }

    fn settle(&mut self, job: Job, sent: Sent, outcome: Outcome) -> Result<(), Refusal> {
        let change = match (sent, outcome?) {
            (Sent::Checked(change), reply) => match was_applied(reply)? {
                true => change,
                false => return self.retry(job),
            },
            (Sent::Put, Reply::Written { existed: false, .. } | Reply::Added { added: 1.., .. }) => {
                Change::Insert
            }
            (Sent::Put, _) if self.rule.verb == Verb::Replace => Change::Replace,
            (Sent::Put, _) => Change::Duplicate,
            (Sent::Increment(by), reply) => {
                let mut next = replies(reply);
                match next() {
                    Ok(Reply::Number(_)) if by == 0 => Change::Same,
                    Ok(Reply::Number(_)) => Change::Update(Box::default()),
                    Ok(_) | Err(Error::NotAnInteger | Error::WrongKind) if !self.rule.inserts() => {
                        Change::Miss
                    }
                    Ok(_) | Err(Error::NotAnInteger | Error::WrongKind) => {
                        if was_applied(next()?)? {
                            Change::Insert
                        } else {
                            Change::Duplicate
                        }
                    }
                    Err(error) => return Err(error.into()),
                }
            }
            (Sent::Blind, reply) => {
                let mut next = replies(reply);
                let (old, _) = self.rule.found(&job, or_nil(next())?);
                match (self.rule.decide(old.as_ref(), &job)?, next()) {
                    (Change::Insert, _) if !was_applied(next()?)? => Change::Duplicate,
                    (change @ (Change::Insert | Change::Miss), _) => change,
                    (change, written) => written.map(|_| change)?,
                }
            }
        };
        self.count(&job, &change)
    }

    fn retry(&mut self, job: Job) -> Result<(), Refusal> {
        if job.conflicts == MAX_CONFLICTS {
            return Err(error::CONTENDED.with("Others kept changing a row; try the statement again"));
        }
        self.retries.push_back(Job { conflicts: job.conflicts + 1, ..job });
        Ok(())
    }

    fn count(&mut self, job: &Job, change: &Change) -> Result<(), Refusal> {
        *match change {
            Change::Miss => return Ok(()),
            Change::Duplicate if self.rule.ignores => &mut self.counts.ignored,
            Change::Duplicate => {
                return Err(
                    error::DUPLICATE.with(format!("Duplicate entry at row {} for key 'PRIMARY'", job.number))
                );
            }
            Change::Same => &mut self.counts.same,
            Change::Insert => &mut self.counts.inserted,
            Change::Replace | Change::Update(_) | Change::Delete => &mut self.counts.changed,
        } += 1;
        Ok(())
    }

    /// As MySQL counts. With CLIENT_FOUND_ROWS, a row that was left as it is `counts_too`.
    pub fn tally(&self, counts_too: bool) -> Tally {
        let Counts { inserted, changed, same, ignored } = self.counts;
        let counted = if counts_too { same } else { 0 };
        let info = match self.rule.verb {
            Verb::Update => format!("Rows matched: {}  Changed: {changed}  Warnings: 0", changed + same),
            _ if self.rule.inserts() && self.taken > 1 => {
                format!(
                    "Records: {}  Duplicates: {}  Warnings: {ignored}",
                    self.taken,
                    changed + counted + ignored
                )
            }
            _ => String::new(),
        };
        let affected = inserted + counted + changed * if self.rule.inserts() { 2 } else { 1 };
        Tally { affected, info, duplicates: ignored, found: None }
    }
}

/// Gives the outcomes of an `Atomic`, one at each call.
fn replies(reply: Reply) -> impl FnMut() -> Outcome {
    let mut each = if let Reply::Each(each) = reply { each } else { Vec::new() }.into_iter();
    move || each.next().unwrap_or(Err(Error::OutcomeUnknown))
}

impl Batch {
    fn add(&mut self, op: Op, job: Job, sent: Sent) {
        self.ops.push_back(op);
        self.jobs.push((job, sent));
    }
}
