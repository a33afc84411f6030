//! Adds each statement to its fingerprint's figures: one of the tenant's own locks, and one look-up.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::histogram::Histogram;
use super::table::Table;
use crate::admission::shape::Shape;
use crate::history::Kind;

/// An incident weighs like a run of this long, so that a refused statement stays although it never runs.
const INCIDENT_WEIGHT: Duration = Duration::from_millis(10);

/// A statement that was sent to the server.
#[derive(Debug, Clone, Copy, Default)]
pub struct Run {
    /// From its arrival until it was sent.
    pub waited: Duration,
    /// From then until its answer ended.
    pub time: Duration,
    /// The part of that which the tenant was charged for.
    pub work: Duration,
    /// Returned or changed.
    pub rows: u64,
    pub has_failed: bool,
}

#[derive(Debug, Clone)]
pub struct Tally {
    pub outline: Arc<str>,
    pub calls: u64,
    pub errors: u64,
    pub rows: u64,
    pub time: Duration,
    pub longest: Duration,
    times: Histogram,
    pub work: Duration,
    pub waited: Duration,
    pub long_waits: u64,
    pub refused: u64,
    pub observed: u64,
    pub throttled: u64,
    pub killed: u64,
    pub score: Option<u8>,
    pub advice: Option<Box<str>>,
    pub first_seen: Instant,
    pub last_seen: Instant,
}

impl Tally {
    fn new(shape: &Shape, now: Instant) -> Self {
        Self {
            outline: shape.outline.clone(),
            calls: 0,
            errors: 0,
            rows: 0,
            time: Duration::ZERO,
            longest: Duration::ZERO,
            times: Histogram::default(),
            work: Duration::ZERO,
            waited: Duration::ZERO,
            long_waits: 0,
            refused: 0,
            observed: 0,
            throttled: 0,
            killed: 0,
            score: None,
            advice: None,
            first_seen: now,
            last_seen: now,
        }
    }

    pub fn percentile(&self, percent: u32) -> Option<Duration> {
        self.times.percentile(percent).map(|time| time.min(self.longest))
    }

    fn take_verdict(&mut self, judged: Option<&Shape>) {
        let Some(rulings) = judged.map(|shape| shape.rulings.lock()) else { return };
        let Some((score, advice)) = rulings.last_verdict() else { return };
        self.score = Some(score);
        if self.advice.as_deref() != advice {
            self.advice = advice.map(Box::from);
        }
    }
}

/// One tenant's. `judged` is the shape that holds a statement's verdicts, which for a prepared one is its text form.
#[derive(Default)]
pub struct Statistics(pub(super) Mutex<Table<Tally>>);

impl Statistics {
    fn update(&self, shape: &Shape, weight: Duration, now: Instant, change: impl FnOnce(&mut Tally)) {
        let mut table = self.0.lock();
        let tally = table.charge(shape.fingerprint, weight.as_micros() as u64, || Tally::new(shape, now));
        tally.last_seen = now;
        change(tally);
    }

    pub fn count_run(&self, shape: &Shape, judged: Option<&Shape>, run: Run, now: Instant) {
        self.update(shape, run.time, now, |tally| {
            tally.calls += 1;
            tally.errors += u64::from(run.has_failed);
            tally.rows = tally.rows.saturating_add(run.rows);
            tally.time += run.time;
            tally.longest = tally.longest.max(run.time);
            tally.times.add(run.time);
            tally.work += run.work;
            tally.waited += run.waited;
            tally.take_verdict(judged);
        });
    }

    /// For a statement that was refused, or that its client gave up on.
    pub fn count_unsent(&self, shape: &Shape, judged: &Shape, waited: Duration, now: Instant) {
        self.update(shape, Duration::ZERO, now, |tally| {
            tally.waited += waited;
            tally.take_verdict(Some(judged));
        });
    }

    pub fn count_incident(&self, shape: &Shape, kind: Kind) {
        self.update(shape, INCIDENT_WEIGHT, Instant::now(), |tally| match kind {
            Kind::Refused => tally.refused += 1,
            Kind::Observed => tally.observed += 1,
            Kind::Throttled => tally.throttled += 1,
            Kind::Killed => tally.killed += 1,
            Kind::LongWait => tally.long_waits += 1,
            Kind::Banned => {}
        });
    }
}
