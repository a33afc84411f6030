//! INSERT, REPLACE, UPDATE and DELETE, in batches of rows that share a flush.
//!
//! A change that the store can make by itself goes as one command. Any other is read, worked out here, and written
//! on the condition that the row is unchanged, again and again until it is. As with MyISAM, an error leaves the
//! earlier rows written and the later ones not: a row that may fail is the last of its batch.

mod forecast;
mod ops;
mod rule;
mod statement;

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use fairgate_kvdb::{Error, Op, Outcome, Reply, now};
use forecast::Forecast;
pub use ops::expiry;
use ops::{text, was_applied};
use rule::Rule;
pub use rule::Verb;
use rule::{Change, Job};
pub use statement::{Writing, bind_change, bind_insert};

use super::run::Tally;
use super::store::{all_absent, compute, midway, or_nil, replies};
use super::table::{KEY, MEMBER, Row, Table, cache_row};
use super::value::Value;
use crate::admission::budget::Budget;
use crate::error::{self, Refusal};

const BATCH_ROWS: usize = 1000;
const BATCH_BYTES: usize = 4 << 20;
/// A blind change brings back the old value, of any size, so a longer statement reads its items first.
const BLIND_ITEMS: usize = 32;
const MAX_CONFLICTS: u32 = 1000;

pub struct Write {
    rule: Arc<Rule>,
    /// The values of `columns`, for each row that is yet to be written.
    pub rows: VecDeque<Value>,
    columns: Vec<usize>,
    taken: usize,
    /// These come first.
    retries: VecDeque<Job>,
    /// How many rows the next batch may have.
    batch_rows: usize,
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
        Self {
            rule,
            rows,
            columns,
            taken: 0,
            retries: VecDeque::new(),
            batch_rows: BATCH_ROWS,
            counts: Counts::default(),
        }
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
        let outcome = match self.send(budget, batch).await {
            // The row that failed comes again after those that are to be tried again.
            Ok(()) => gathered.or_else(|failure| {
                let (job, refusal) = *failure;
                if self.retries.front().is_none_or(|earlier| earlier.number > job.number) {
                    return Err(refusal);
                }
                self.requeue([job]);
                Ok(())
            }),
            failure => failure,
        };
        outcome.map_err(|refusal| midway(refusal, self.counts.inserted + self.counts.changed > 0))
    }

    /// Rows that are tried again keep the statement's order.
    fn requeue(&mut self, jobs: impl IntoIterator<Item = Job>) {
        for job in jobs {
            self.retries.insert(self.retries.partition_point(|other| other.number < job.number), job);
        }
    }

    async fn send(&mut self, budget: &Budget, Batch { mut ops, jobs, .. }: Batch) -> Result<(), Refusal> {
        let (rule, mut outcomes) = (&self.rule, Vec::with_capacity(ops.len()));
        // Another client may take a key after it was read, so the rows go only if all keys are still free.
        if rule.verb == Verb::Insert && !rule.ignores && rule.table != Table::Ranks && ops.len() > 1 {
            let keys = jobs.iter().map(|(job, _)| text(&job.row[KEY]));
            match budget.kv.run(all_absent(keys, std::mem::take(&mut ops).into())).await {
                Ok(Reply::Each(each)) => outcomes = each,
                Ok(_) | Err(Error::CrossShard) => {
                    self.batch_rows = jobs.len() / 2;
                    self.requeue(jobs.into_iter().map(|(job, _)| job));
                    return Ok(());
                }
                Err(error) => return Err(error.into()),
            }
        }
        self.batch_rows = BATCH_ROWS.min(2 * self.batch_rows);
        let mut jobs = jobs.into_iter();
        loop {
            for (outcome, (job, sent)) in outcomes.drain(..).zip(&mut jobs) {
                self.settle(job, sent, outcome)?;
            }
            if ops.is_empty() {
                return Ok(());
            }
            budget.kv.run_some(&mut ops, &mut outcomes).await;
        }
    }

    /// An error comes with its row.
    async fn gather(&mut self, budget: &Budget, batch: &mut Batch) -> Result<(), Box<(Job, Refusal)>> {
        let (rule, mut keys, mut forecast) = (self.rule.clone(), HashSet::new(), None);
        for _ in 0..self.batch_rows {
            let Some(job) = (batch.bytes < BATCH_BYTES).then(|| self.next_job()).flatten() else { break };
            batch.bytes += job.row.iter().map(Value::weight).sum::<usize>();
            let is_last = self.is_done();
            let key = || (text(&job.row[KEY]), (rule.table == Table::Ranks).then(|| text(&job.row[MEMBER])));
            let is_repeated = !(is_last && keys.is_empty() || keys.insert(key()));
            let failed = |refusal| Box::new((job.clone(), refusal));
            let (op, sent) = match self.unread(&job, is_last && !is_repeated && batch.ops.is_empty()) {
                Some(command) => command,
                None if is_repeated && !batch.ops.is_empty() => {
                    // It must see what this batch writes.
                    self.requeue([job]);
                    break;
                }
                None => match self.check(budget, job.clone(), &mut batch.bytes).await.map_err(failed)? {
                    Some(command) => command,
                    None => continue,
                },
            };
            let may_fail = !is_last && {
                let forecast = forecast.get_or_insert_with(|| Forecast::new(budget, &rule));
                forecast.may_fail(&op, &job, &sent, is_repeated).await.map_err(failed)?
            };
            batch.ops.push_back(op);
            batch.jobs.push((job, sent));
            if may_fail {
                break;
            }
        }
        Ok(())
    }

    /// The command for a row that need not be read first, if it is one.
    fn unread(&self, job: &Job, is_alone: bool) -> Option<(Op, Sent)> {
        let rule = &self.rule;
        let may_put = rule.verb == Verb::Replace || rule.verb == Verb::Insert && (rule.ignores || is_alone);
        if may_put && rule.table != Table::Cache {
            return Some((rule.put(job), Sent::Put));
        }
        if let Some((op, by)) = rule.increment(job) {
            return Some((op, Sent::Increment(by)));
        }
        let may_be_blind = rule.table == Table::Ranks || self.taken <= BLIND_ITEMS || job.conflicts > 0;
        may_be_blind.then(|| rule.blind(job)).flatten().map(|op| (op, Sent::Blind))
    }

    /// Reads a row, and works out its change. `None` if that leaves nothing to send.
    async fn check(
        &mut self,
        budget: &Budget,
        job: Job,
        bytes: &mut usize,
    ) -> Result<Option<(Op, Sent)>, Refusal> {
        let rule = self.rule.clone();
        let entry = (rule.table == Table::Cache).then(|| budget.cache.peek(&text(&job.row[KEY]), now()));
        let (old, version) = match &entry {
            Some(entry) => (entry.as_ref().map(cache_row), None),
            None => rule.found(&job, or_nil(budget.kv.run(rule.read(&job)).await)?),
        };
        let size = old.iter().flatten().chain(&job.row).map(Value::weight).sum::<usize>();
        let cost =
            rule.exprs().map(|expr| expr.cost()).fold((0, size), |all, one| (all.0 + one.0, all.1 + one.1));
        let work = cost.0.saturating_mul(cost.1);
        *bytes = bytes.saturating_add(work / 4);
        let decide = move || rule.decide(old.as_ref(), &job).map(|change| (change, old, job));
        let (change, old, job) = match compute(budget, work, decide).await? {
            (Change::Insert, old, job) if version.is_some() => (Change::Duplicate, old, job),
            decided => decided,
        };
        if let Change::Update(row) = &change {
            *bytes += row.iter().map(Value::weight).sum::<usize>();
        }
        if let Some(entry) = entry {
            let is_made = self.rule.write_cache(budget, &job, &change, entry.as_ref())?;
            return if is_made { self.count(&job, &change) } else { self.retry(job) }.map(|()| None);
        }
        match self.rule.checked(&job, &change, old.as_ref(), version.unwrap_or(0)) {
            Some(op) => Ok(Some((op, Sent::Checked(change)))),
            None => self.count(&job, &change).map(|()| None),
        }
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
        self.requeue([Job { conflicts: job.conflicts + 1, ..job }]);
        Ok(())
    }

    fn count(&mut self, job: &Job, change: &Change) -> Result<(), Refusal> {
        *match change {
            Change::Miss => return Ok(()),
            Change::Duplicate if self.rule.ignores => &mut self.counts.ignored,
            Change::Duplicate => {
                let cause = if self.rule.verb == Verb::Upsert {
                    ": the key holds another kind of value, which only REPLACE overwrites"
                } else {
                    ""
                };
                return Err(error::DUPLICATE
                    .with(format!("Duplicate entry at row {} for key 'PRIMARY'{cause}", job.number)));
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
