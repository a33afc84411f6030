//! Adds each statement to its fingerprint's figures: one of the tenant's own locks, and one look-up.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

use super::histogram::Histogram;
use super::hour::{Example, HourCount, LongRun, LongRuns};
use super::recent::Recent;
use super::table::Table;
use crate::admission::shape::Shape;
use crate::history::Kind;
use crate::load::{Figures, micros};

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
    /// Its work on the shared server, which a background job has too.
    pub server: Duration,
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
    /// Calls, whether or not they were sent.
    pub last_hour: HourCount,
    /// Whether the limits on rows apply to it. Then it has an example, unless its calls were too long to keep.
    pub is_scored: bool,
    pub example: Option<Arc<Example>>,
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
            last_hour: HourCount::default(),
            is_scored: false,
            example: None,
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
pub struct Statistics {
    pub(super) books: Mutex<Books>,
    /// Redis and memcached commands, which are too quick for a lock.
    pub commands: AtomicU64,
    pub requests: AtomicU64,
}

#[derive(Default)]
pub(super) struct Books {
    pub table: Table<Tally>,
    /// When the table was last emptied.
    pub reset_at: Option<SystemTime>,
    recent: Recent,
    long_runs: LongRuns,
}

impl Books {
    fn tally(&mut self, shape: &Shape, weight: Duration, now: Instant) -> &mut Tally {
        let tally = self.table.charge(shape.fingerprint, micros(weight), || Tally::new(shape, now));
        tally.last_seen = now;
        tally
    }
}

impl Statistics {
    /// Returns whether the run was so much the slowest that it should be the example.
    pub fn count_run(&self, shape: &Shape, judged: Option<&Shape>, run: Run, now: Instant) -> bool {
        let mut books = self.books.lock();
        let figures = books.recent.of(shape);
        figures.calls += 1;
        figures.errors += u64::from(run.has_failed);
        figures.rows = figures.rows.saturating_add(run.rows);
        figures.time += micros(run.time);
        figures.server += micros(run.server);
        figures.wait += micros(run.waited);
        figures.longest = figures.longest.max(micros(run.time));
        let work = run.work.min(run.server);
        books.long_runs.add(LongRun { ended: now, work, fingerprint: shape.fingerprint });
        let tally = books.tally(shape, run.time, now);
        let is_slowest = run.time > tally.longest + tally.longest / 4;
        tally.calls += 1;
        tally.last_hour.add(now);
        tally.errors += u64::from(run.has_failed);
        tally.rows = tally.rows.saturating_add(run.rows);
        tally.time += run.time;
        tally.longest = tally.longest.max(run.time);
        tally.times.add(run.time);
        tally.work += run.work;
        tally.waited += run.waited;
        tally.take_verdict(judged);
        is_slowest
    }

    /// For a statement that was refused, or that its client gave up on. Returns whether it should be the example.
    pub fn count_unsent(&self, shape: &Shape, judged: &Shape, waited: Duration, now: Instant) -> bool {
        let mut books = self.books.lock();
        books.recent.of(shape).wait += micros(waited);
        let tally = books.tally(shape, Duration::ZERO, now);
        let score = tally.score;
        tally.waited += waited;
        tally.last_hour.add(now);
        tally.take_verdict(Some(judged));
        tally.example.is_none() || tally.score != score
    }

    /// For the work of a plan or a trial, which is no call.
    pub fn count_probe(&self, shape: Option<&Shape>, work: Duration) {
        let Books { recent, .. } = &mut *self.books.lock();
        let figures = if let Some(shape) = shape { recent.of(shape) } else { &mut recent.rest };
        figures.server += micros(work);
    }

    pub fn keep_example(&self, shape: &Shape, example: Option<Example>, now: Instant) {
        let mut books = self.books.lock();
        let tally = books.tally(shape, Duration::ZERO, now);
        (tally.is_scored, tally.example) = (true, example.map(Arc::new).or(tally.example.take()));
    }

    /// `told` is the incident's message.
    pub fn count_incident(&self, shape: Option<&Shape>, kind: Kind, told: &str) {
        let mut books = self.books.lock();
        let Books { recent, .. } = &mut *books;
        if kind == Kind::Banned {
            recent.ban = Some(told.to_owned());
        }
        let figures = if let Some(shape) = shape { recent.of(shape) } else { &mut recent.rest };
        match kind {
            Kind::Refused | Kind::Killed => figures.refused += 1,
            Kind::Observed | Kind::Throttled => figures.observed += 1,
            Kind::Banned => figures.bans += 1,
            Kind::LongWait => {}
        }
        let Some(tally) = shape.map(|shape| books.tally(shape, INCIDENT_WEIGHT, Instant::now())) else {
            return;
        };
        match kind {
            Kind::Refused => tally.refused += 1,
            Kind::Observed => tally.observed += 1,
            Kind::Throttled => tally.throttled += 1,
            Kind::Killed => tally.killed += 1,
            Kind::LongWait => tally.long_waits += 1,
            Kind::Banned => {}
        }
    }

    /// For what belongs to no statement.
    pub fn count(&self, figures: &Figures) {
        self.books.lock().recent.rest.add(figures);
    }

    pub fn take_recent(&self) -> Recent {
        let mut recent = std::mem::take(&mut self.books.lock().recent);
        recent.rest.commands = self.commands.swap(0, Relaxed);
        recent.rest.requests = self.requests.swap(0, Relaxed);
        recent
    }

    pub fn reset_at(&self) -> Option<SystemTime> {
        self.books.lock().reset_at
    }

    pub fn long_runs(&self) -> LongRuns {
        self.books.lock().long_runs.clone()
    }

    pub fn tallies(&self) -> Vec<(u64, Tally)> {
        self.books.lock().table.iter().map(|(fingerprint, tally)| (fingerprint, tally.clone())).collect()
    }
}
