//! Layer 4: each tenant's fair share of one server.
//!
//! Work runs in three lanes, by [`Class`]. A tenant that asks little of a lane is *light* there, and never
//! waits. The others are *heavy*: while the server has more than one tenant at work, they queue, take turns by
//! weight and measured server time ([`lane`]), and together run no more at once than the lane's limit. The limits
//! follow the latency of the statements that they protect ([`tuning`]).
//!
//! [`scheduler`] decides; this file adds the lock, the clock and the wake-ups. A running statement cannot be
//! called back, so one long statement takes more than its share, and its tenant pays by waiting afterwards.

pub mod cost;
mod lane;
mod limit;
mod request;
mod scheduler;
#[cfg(test)]
mod simulation;
mod tuning;

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use cost::{Cost, Novelties, Run};
use parking_lot::Mutex;
pub use request::{Admission, COSTLY, Class, Precedence, Request};
pub use scheduler::{BRIEF, LaneUsage};
use scheduler::{Key, Scheduler, Tenant};
use tokio::sync::Notify;

pub type Seconds = f64;

/// How often paced statements are looked at.
const TICK: Duration = Duration::from_millis(4);

/// The server's own work in the statements by which the network and the disk are timed.
const PROBE_WORK: Seconds = 0.000_3;
const MAX_COMMIT: Seconds = 0.02;

pub struct Share {
    scheduler: Mutex<Scheduler<Waker>>,
    origin: Instant,
    /// To a remote server and back, in microseconds; zero before the first.
    round_trip: AtomicU32,
    /// What an insert of a few rows takes, which is mostly its commit.
    pub small_inserts: Cost,
    is_ticking: AtomicBool,
    needs_ticks: Notify,
}

impl Share {
    pub fn new(cores: usize) -> Self {
        Self {
            scheduler: Mutex::new(Scheduler::new(cores)),
            origin: Instant::now(),
            round_trip: AtomicU32::new(0),
            small_inserts: Cost::default(),
            is_ticking: AtomicBool::new(false),
            needs_ticks: Notify::new(),
        }
    }

    pub fn seconds(&self, at: Instant) -> Seconds {
        at.saturating_duration_since(self.origin).as_secs_f64()
    }

    /// The part of a statement's time that goes to the network and, if it `commits`, to the disk.
    pub fn idle_time(&self, commits: bool) -> Seconds {
        let network = (f64::from(self.round_trip.load(Relaxed)) / 1e6 - PROBE_WORK).max(0.0);
        let insert = commits.then(|| self.small_inserts.usual()).flatten().unwrap_or(0.0);
        network + (insert - network - PROBE_WORK).clamp(0.0, MAX_COMMIT)
    }

    /// Load only adds to a round trip, so the estimate falls at once and rises slowly.
    pub fn note_round_trip(&self, time: Duration) {
        let (before, time) = (self.round_trip.load(Relaxed), time.as_micros().min(1_000_000) as u32);
        self.round_trip.store(if before == 0 { time } else { time.min(before + before / 8 + 20) }, Relaxed);
    }

    fn update<T>(&self, now: Instant, change: impl FnOnce(&mut Scheduler<Waker>, Seconds) -> T) -> T {
        let mut scheduler = self.scheduler.lock();
        let result = change(&mut scheduler, self.seconds(now));
        scheduler.woken.drain(..).for_each(Waker::wake);
        let is_pacing = scheduler.is_pacing();
        if is_pacing != self.is_ticking.load(Relaxed) {
            self.is_ticking.store(is_pacing, Relaxed);
            self.needs_ticks.notify_one();
        }
        result
    }

    /// Runs for ever, with a timer only while somebody is paced.
    pub async fn keep_time(self: Arc<Self>) {
        loop {
            self.needs_ticks.notified().await;
            while self.is_ticking.load(Relaxed) {
                tokio::time::sleep(TICK).await;
                self.update(Instant::now(), Scheduler::tick);
            }
        }
    }

    pub fn tick(&self, cores: usize) {
        self.update(Instant::now(), |scheduler, now| {
            scheduler.set_cores(cores);
            scheduler.rest_unsent(now);
            scheduler.tick(now);
        });
    }

    pub fn has_statements_since(&self, since: Instant) -> bool {
        self.scheduler.lock().has_long_statements(self.seconds(since))
    }

    pub fn sample(&self, at: Instant, is_working: impl Fn(u32) -> bool) {
        self.update(at, |scheduler, at| scheduler.sample(at, is_working));
    }

    pub fn usage(&self, class: Class) -> LaneUsage {
        self.scheduler.lock().usage(class)
    }
}

/// A tenant, as the scheduler knows it.
pub struct Member {
    pub share: Arc<Share>,
    tenant: Tenant,
    pub novelties: Novelties,
    /// Its logins that came to nothing, and that its next ones have yet to pay for.
    pub wasted_logins: AtomicU32,
}

impl Member {
    pub fn of(share: Arc<Share>) -> Self {
        let tenant = share.scheduler.lock().join();
        Self { share, tenant, novelties: Novelties::default(), wasted_logins: AtomicU32::new(0) }
    }

    pub fn queued(&self, class: Class) -> usize {
        self.share.scheduler.lock().queued(self.tenant, class)
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.share.scheduler.lock().leave(self.tenant);
    }
}

/// A statement's place in the scheduler, from the queue to its end. Dropping it gives the place up.
pub struct Seat {
    member: Arc<Member>,
    /// `None` once finished.
    key: Option<Key>,
    pub request: Request,
    pub admission: Admission,
}

impl Seat {
    pub fn request(member: &Arc<Member>, request: Request, now: Instant) -> Self {
        let (key, admission) =
            member.share.update(now, |scheduler, now| scheduler.request(member.tenant, request, now));
        Self { member: member.clone(), key: Some(key), request, admission }
    }

    fn update<T>(
        &self,
        now: Instant,
        change: impl FnOnce(&mut Scheduler<Waker>, Key, Seconds) -> T,
    ) -> Option<T> {
        self.key.map(|key| self.member.share.update(now, |scheduler, now| change(scheduler, key, now)))
    }

    pub async fn admitted(&self) {
        poll_fn(|cx| {
            let mut scheduler = self.member.share.scheduler.lock();
            let is_queued = self.key.is_some_and(|key| scheduler.await_turn(key, || cx.waker().clone()));
            if is_queued { Poll::Pending } else { Poll::Ready(()) }
        })
        .await
    }

    /// Returns whether it may run now.
    pub fn overdraw(&self, insists: bool, now: Instant) -> bool {
        self.update(now, |scheduler, key, now| scheduler.overdraw(key, insists, now)).unwrap_or(true)
    }

    pub fn rest(&self, now: Instant) {
        self.update(now, Scheduler::rest);
    }

    pub fn start(&self, thread: u32, now: Instant) {
        self.update(now, |scheduler, key, now| scheduler.start(key, thread, now));
    }

    pub fn finish(&mut self, usual: Option<Seconds>, now: Instant) -> Option<Run> {
        let run = self.update(now, |scheduler, key, now| scheduler.finish(key, usual, now));
        self.key = None;
        run.flatten()
    }

    /// Pays for the time so far and queues again, for a statement that can be paused.
    pub fn renew(&mut self, now: Instant) {
        self.finish(None, now);
        let precedence = match self.request.precedence {
            Precedence::Observed => Precedence::Observed,
            _ => Precedence::Ordinary,
        };
        *self = Self::request(&self.member, Request { precedence, overhead: 0.0, ..self.request }, now);
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        if self.key.is_some() {
            self.finish(None, Instant::now());
        }
    }
}
