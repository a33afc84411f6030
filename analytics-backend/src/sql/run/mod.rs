//! One run of a query, and its limits: a place among its tenant's queries, time slices, memory, time and bytes.

mod batches;
mod key;
mod memory;
mod paced;
mod slices;
mod tenant;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

pub use batches::{BATCH_ROWS, compacted, copied, slices};
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation};
use datafusion::logical_expr::Expr;
pub use key::Key;
pub use memory::{Pool, Shared as SharedMemory};
pub use paced::with_pauses;
pub use slices::{Gate, Meter, pace, spend};
pub use tenant::{Seat, Tenant};

use super::{Constant, Datum, Engine, Limits, Settings};
use crate::{Error, Fault, Snapshot};

pub struct Run {
    pub engine: Arc<Engine>,
    pub settings: Settings,
    pub limits: Limits,
    pub meter: Arc<Meter>,
    pub pool: Arc<dyn MemoryPool>,
    /// Of its plan, its logstores' fields and its searches.
    pub key: Key,
    pub slots: Vec<Constant>,
    pub searches: Vec<String>,
    /// These two are in the order of the plan's logstores.
    pub snapshots: Vec<Snapshot>,
    pub names: Vec<String>,
    pub caches_results: bool,
    pub counts: Counts,
}

#[derive(Default)]
pub struct Counts {
    rows: AtomicU64,
    skipped_rows: AtomicU64,
    bytes: AtomicU64,
    has_advanced: AtomicBool,
    has_lost: AtomicBool,
}

/// How far a query got.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Progress {
    /// Those of the chunks in its time range.
    pub rows: u64,
    pub skipped_rows: u64,
    pub scanned_bytes: u64,
    /// The limit that made it skip some, as the configuration names it.
    pub limit: &'static str,
    /// The results of all its chunks so far went into the cache.
    pub can_go_on: bool,
}

impl Progress {
    pub fn is_complete(&self) -> bool {
        self.skipped_rows == 0
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let advice = if self.can_go_on {
            "Run it again to go on from there"
        } else {
            "Not all of that could be kept, so narrow its time range"
        };
        write!(
            f,
            "The query reached {} with {} of {} rows done. {advice}",
            self.limit,
            self.rows - self.skipped_rows,
            self.rows
        )
    }
}

pub fn fill_slots(expr: Expr, slots: &[Constant], mut note: impl FnMut(&Datum<'_>)) -> Result<Expr, Error> {
    let fill = |expr| {
        let Expr::Placeholder(slot) = &expr else { return Ok(Transformed::no(expr)) };
        let Constant(ty, datum) = &slots[slot.id[1..].parse::<usize>().unwrap_or(0)];
        note(datum);
        Ok(Transformed::yes(Expr::Literal(datum.scalar(*ty), None)))
    };
    Ok(expr.transform(fill)?.data)
}

impl Run {
    /// How many chunks it has under way.
    pub fn width(&self) -> usize {
        2 * self.meter.threads()
    }

    /// The work goes on beside the caller's, until its future is dropped.
    pub fn spawn<T: Send + 'static, F: Future<Output = Result<T, Error>> + Send + 'static>(
        &self,
        work: F,
    ) -> impl Future<Output = Result<T, Error>> + use<T, F> {
        let meter = self.meter.clone();
        let task = SpawnedTask::spawn(async move { meter.in_slices(work).await });
        async { task.await? }
    }

    pub fn reservation(&self) -> MemoryReservation {
        MemoryConsumer::new("logstore").register(&self.pool)
    }

    /// Puts the slots' values in, and adds those to `key`.
    pub fn fill(&self, expr: Expr, key: &mut Key) -> Result<Expr, Error> {
        fill_slots(expr, &self.slots, |datum| key.add(datum))
    }

    pub fn expect(&self, rows: u64) {
        self.counts.rows.fetch_add(rows, Relaxed);
    }

    pub fn skip(&self, rows: u64) {
        self.counts.skipped_rows.fetch_add(rows, Relaxed);
    }

    /// A chunk is done.
    pub fn advance(&self, bytes: u64, is_kept: bool) {
        self.counts.has_lost.fetch_or(!is_kept, Relaxed);
        self.counts.bytes.fetch_add(bytes, Relaxed);
        self.counts.has_advanced.store(true, Relaxed);
    }

    /// Whether it may start no more chunks. Each run does one at least, so that its repeats come to an end.
    pub fn is_spent(&self) -> bool {
        self.counts.has_advanced.load(Relaxed)
            && (self.meter.work() > self.limits.work
                || self.counts.bytes.load(Relaxed) > self.limits.scanned_bytes)
    }

    pub fn progress(&self) -> Progress {
        let [rows, skipped_rows, scanned_bytes] =
            [&self.counts.rows, &self.counts.skipped_rows, &self.counts.bytes]
                .map(|count| count.load(Relaxed));
        let limit =
            if scanned_bytes > self.limits.scanned_bytes { "max_log_scan_bytes" } else { "max_log_time" };
        Progress { rows, skipped_rows, scanned_bytes, limit, can_go_on: !self.counts.has_lost.load(Relaxed) }
    }

    /// To be called once all chunks have been seen to.
    pub fn check_complete(&self) -> Result<(), Error> {
        match self.progress() {
            progress if progress.is_complete() || self.settings.switches.partial_results => Ok(()),
            progress => Err(Fault::Incomplete.with(format!("{progress}, or SET partial_results = ON"))),
        }
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.progress())
    }
}
