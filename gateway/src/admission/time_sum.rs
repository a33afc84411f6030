//! Layer 2: the concurrent execution time sum of one tenant, as a state machine with time passed in.
//!
//! A running statement weighs the larger of its predicted time and the work that it has done. One that is
//! seen waiting (on a lock, in SLEEP, on a slow reader) weighs nothing meanwhile, and that time is not work.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use slab::Slab;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Key(usize);

/// Stands for the connection of a statement that the gateway runs itself, which samples say nothing of.
pub const NO_THREAD: u32 = 0;

/// The work of a statement that the server is running.
#[derive(Debug, Clone, Copy)]
struct Meter {
    thread: u32,
    started: Instant,
    work: Duration,
    since: Instant,
    /// Work per second of the clock, from 0 to 1.
    rate: f32,
    /// The work past which it has run away.
    allowance: Duration,
    has_overrun: bool,
}

impl Meter {
    fn work(&self, now: Instant) -> Duration {
        let elapsed = now.saturating_duration_since(self.since);
        self.work + if self.rate == 1.0 { elapsed } else { elapsed.mul_f32(self.rate) }
    }
}

enum Stage<W> {
    Queued(W),
    /// Admitted, and waiting for a connection or being sent.
    Admitted,
    Running(Meter),
}

struct Entry<W> {
    predicted: Duration,
    stage: Stage<W>,
    /// Admitted although it did not fit.
    is_overdraft: bool,
}

impl<W> Entry<W> {
    fn weight(&self, now: Instant) -> Duration {
        match &self.stage {
            Stage::Queued(_) => Duration::ZERO,
            Stage::Admitted => self.predicted,
            Stage::Running(meter) if meter.rate == 0.0 => Duration::ZERO,
            Stage::Running(meter) => self.predicted.max(meter.work(now)),
        }
    }
}

/// `W` wakes a queued statement.
pub struct TimeSum<W> {
    entries: Slab<Entry<W>>,
    queue: VecDeque<Key>,
    /// Overdrafts weigh on later admissions until this moment, by as much as it is away.
    debt_ends: Instant,
    // These give an upper bound of the sum in constant time, so a tenant well inside its budget is never walked.
    origin: Instant,
    predicted_total: Duration,
    running: u32,
    start_total: Duration,
}

impl<W> TimeSum<W> {
    pub fn new(now: Instant) -> Self {
        let (entries, queue, zero) = (Slab::new(), VecDeque::new(), Duration::ZERO);
        Self {
            entries,
            queue,
            debt_ends: now,
            origin: now,
            predicted_total: zero,
            running: 0,
            start_total: zero,
        }
    }

    pub fn admitted(&self) -> usize {
        self.entries.len() - self.queue.len()
    }

    pub fn queued(&self) -> usize {
        self.queue.len()
    }

    fn weights(&self, now: Instant) -> Duration {
        self.entries.iter().map(|(_, entry)| entry.weight(now)).sum()
    }

    pub fn sum(&self, now: Instant) -> Duration {
        self.weights(now) + self.debt_ends.saturating_duration_since(now)
    }

    pub fn exceeds(&self, level: Duration, now: Instant) -> bool {
        let elapsed_total =
            (now.saturating_duration_since(self.origin) * self.running).saturating_sub(self.start_total);
        self.predicted_total + elapsed_total + self.debt_ends.saturating_duration_since(now) > level
            && self.sum(now) > level
    }

    /// A tenant with nothing running is always admitted, whatever the statement weighs.
    pub fn fits(&self, predicted: Duration, budget: Duration, now: Instant) -> bool {
        budget.checked_sub(predicted).is_some_and(|room| !self.exceeds(room, now))
            || self.weights(now).is_zero()
    }

    /// Admits a statement whether or not it fits.
    pub fn admit(&mut self, predicted: Duration) -> Key {
        self.predicted_total += predicted;
        Key(self.entries.insert(Entry { predicted, stage: Stage::Admitted, is_overdraft: false }))
    }

    /// An `urgent` statement, which others may be waiting on, goes to the front.
    pub fn enqueue(&mut self, predicted: Duration, waiter: W, urgent: bool) -> Key {
        let key =
            Key(self.entries.insert(Entry { predicted, stage: Stage::Queued(waiter), is_overdraft: false }));
        if urgent {
            self.queue.push_front(key)
        } else {
            self.queue.push_back(key)
        }
        key
    }

    /// Admits the first in the queue if it fits. Call until `None` after any change.
    pub fn admit_next(&mut self, budget: Duration, now: Instant) -> Option<W> {
        let key = *self.queue.front().filter(|key| self.fits(self.entries[key.0].predicted, budget, now))?;
        self.dequeue(key)
    }

    /// Admits a queued statement that may wait no longer. Its work will delay the tenant's next admissions.
    pub fn overdraw(&mut self, key: Key) {
        self.entries[key.0].is_overdraft = self.dequeue(key).is_some();
    }

    fn dequeue(&mut self, key: Key) -> Option<W> {
        let entry = &mut self.entries[key.0];
        if !matches!(entry.stage, Stage::Queued(_)) {
            return None;
        }
        self.queue.remove(self.queue.iter().position(|queued| *queued == key)?);
        self.predicted_total += entry.predicted;
        match std::mem::replace(&mut entry.stage, Stage::Admitted) {
            Stage::Queued(waiter) => Some(waiter),
            _ => None,
        }
    }

    /// The server has been sent the admitted statement, once, on connection `thread`.
    pub fn start(&mut self, key: Key, thread: u32, expects_to_wait: bool, allowance: Duration, now: Instant) {
        let rate = if expects_to_wait { 0.0 } else { 1.0 };
        self.entries[key.0].stage = Stage::Running(Meter {
            thread,
            started: now,
            work: Duration::ZERO,
            since: now,
            rate,
            allowance,
            has_overrun: false,
        });
        self.running += 1;
        self.start_total += now.saturating_duration_since(self.origin);
    }

    /// The connections of the running statements, each with when it started.
    pub fn threads(&self) -> impl Iterator<Item = (u32, Instant)> {
        self.entries.iter().filter_map(|(_, entry)| match entry.stage {
            Stage::Running(meter) if meter.thread != NO_THREAD => Some((meter.thread, meter.started)),
            _ => None,
        })
    }

    /// So far, of the statements that the server is running.
    pub fn server_work(&self, now: Instant) -> Duration {
        let work = |(_, entry): (_, &Entry<W>)| match entry.stage {
            Stage::Running(meter) if meter.thread != NO_THREAD => meter.work(now),
            _ => Duration::ZERO,
        };
        self.entries.iter().map(work).sum()
    }

    /// Applies what the server's connections were doing `at` a moment, to all the time since the last sample.
    pub fn sample(&mut self, at: Instant, rate_of: impl Fn(u32) -> f32) {
        for (_, entry) in &mut self.entries {
            if let Stage::Running(meter) = &mut entry.stage
                && meter.since <= at
                && meter.thread != NO_THREAD
            {
                meter.rate = rate_of(meter.thread);
                (meter.work, meter.since) = (meter.work(at), at);
            }
        }
    }

    /// For a statement of [`NO_THREAD`], which says itself when it waits.
    pub fn set_waiting(&mut self, key: Key, is_waiting: bool, now: Instant) {
        if let Stage::Running(meter) = &mut self.entries[key.0].stage {
            (meter.work, meter.since, meter.rate) = (meter.work(now), now, f32::from(!is_waiting));
        }
    }

    /// The connections of the statements that the last sample found at work past their allowance, each once.
    /// One that `is_excused` for now may work for `grace` more.
    pub fn take_overruns(
        &mut self,
        is_excused: impl Fn(u32) -> bool,
        grace: Duration,
    ) -> impl Iterator<Item = u32> {
        self.entries.iter_mut().filter_map(move |(_, entry)| match &mut entry.stage {
            Stage::Running(meter) if is_excused(meter.thread) => {
                meter.allowance = meter.allowance.max(meter.work + grace);
                None
            }
            Stage::Running(meter)
                if !meter.has_overrun && meter.rate > 0.0 && meter.work > meter.allowance =>
            {
                meter.has_overrun = true;
                Some(meter.thread)
            }
            _ => None,
        })
    }

    /// The statement's work, if it has passed its allowance.
    pub fn overrun(&self, key: Key, now: Instant) -> Option<Duration> {
        match &self.entries[key.0].stage {
            Stage::Running(meter) if meter.has_overrun => Some(meter.work(now)),
            _ => None,
        }
    }

    pub fn allow(&mut self, key: Key, allowance: Duration) {
        if let Stage::Running(meter) = &mut self.entries[key.0].stage {
            (meter.allowance, meter.has_overrun) = (allowance, false);
        }
    }

    /// Removes a statement at any stage, and returns its work.
    pub fn finish(&mut self, key: Key, budget: Duration, now: Instant) -> Duration {
        self.dequeue(key);
        let entry = self.entries.remove(key.0);
        self.predicted_total -= entry.predicted;
        let Stage::Running(meter) = entry.stage else { return Duration::ZERO };
        self.running -= 1;
        self.start_total -= meter.started.saturating_duration_since(self.origin);
        let work = meter.work(now);
        if entry.is_overdraft {
            self.debt_ends = (self.debt_ends.max(now) + work).min(now + budget);
        }
        work
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const BUDGET: Duration = Duration::from_secs(10);

    fn ms(count: u64) -> Duration {
        Duration::from_millis(count)
    }

    /// Runs 500 clients that always have a statement of `length` ready, and returns how many ran at once.
    fn concurrency(length: Duration) -> (usize, usize) {
        let mut now = Instant::now();
        let mut sum = TimeSum::new(now);
        let mut keys: Vec<Key> = (0..500).map(|client| sum.enqueue(length, client, false)).collect();
        let (mut running, mut seen) = (VecDeque::new(), Vec::new());
        for _ in 0..2000 {
            while let Some(client) = sum.admit_next(BUDGET, now) {
                sum.start(keys[client], 0, false, BUDGET, now);
                running.push_back((now + length, client));
            }
            seen.push(running.len());
            let (ends, client) = running.pop_front().unwrap();
            now = ends;
            assert_eq!(sum.finish(keys[client], BUDGET, now), length);
            keys[client] = sum.enqueue(length, client, false);
        }
        (*seen.iter().min().unwrap(), *seen.iter().max().unwrap())
    }

    #[test]
    fn faster_statements_earn_more_concurrency() {
        assert_eq!(concurrency(ms(100)), (100, 100));
        assert_eq!(concurrency(ms(10_000)), (1, 1));
        assert_eq!(concurrency(ms(60_000)), (1, 1));
    }

    #[test]
    fn a_statement_that_overruns_weighs_its_work_unless_it_waits() {
        let start = Instant::now();
        let mut sum = TimeSum::<()>::new(start);
        let key = sum.admit(ms(1));
        sum.start(key, 7, false, BUDGET, start);
        assert!(sum.fits(ms(1), BUDGET, start + ms(9_000)));
        assert!(!sum.fits(ms(1), BUDGET, start + ms(10_000)));
        sum.sample(start + ms(1_000), |_| 1.0);
        sum.sample(start + ms(20_000), |_| 0.0);
        assert!(sum.fits(BUDGET, BUDGET, start + ms(30_000)));
        assert_eq!(sum.finish(key, BUDGET, start + ms(30_000)), ms(1_000));
    }

    #[test]
    fn an_overdraft_delays_later_admissions() {
        let start = Instant::now();
        let mut sum = TimeSum::new(start);
        sum.admit(ms(8_000));
        let key = sum.enqueue(ms(3_000), (), true);
        sum.overdraw(key);
        sum.start(key, 1, false, BUDGET, start);
        sum.finish(key, BUDGET, start + ms(3_000));
        assert!(!sum.fits(ms(1), BUDGET, start + ms(3_500)));
        assert!(sum.fits(ms(1), BUDGET, start + ms(4_100)));
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn the_quick_bound_never_hides_an_excess(steps in prop::collection::vec((0..4_u8, 0..3_000_u64), 0..100)) {
            let mut now = Instant::now();
            let (mut sum, mut keys) = (TimeSum::<()>::new(now), Vec::new());
            for (step, amount) in steps {
                match step {
                    0 => {
                        keys.push(sum.admit(ms(amount)));
                        sum.start(keys[keys.len() - 1], amount as u32, amount % 5 == 0, BUDGET, now);
                    }
                    1 => now += ms(amount),
                    2 => sum.sample(now, |thread| (thread % 3) as f32 / 2.0),
                    _ if keys.is_empty() => {}
                    _ => drop(sum.finish(keys.swap_remove(amount as usize % keys.len()), BUDGET, now)),
                }
                prop_assert_eq!(sum.exceeds(BUDGET, now), sum.sum(now) > BUDGET);
            }
        }
    }
}
