//! A statement's place in its tenant's time sum, from the queue to its end. Dropping it gives the place up.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fairgate_config::{Limits, Mode};
use tokio::sync::oneshot;

use super::budget::Budget;
use super::time_sum::{Key, TimeSum};
use crate::error::{self, Refusal};
use crate::metrics::Alarm;

pub struct Ticket {
    budget: Arc<Budget>,
    /// `None` once finished.
    key: Option<Key>,
    queued: Option<oneshot::Receiver<()>>,
    /// The work past which the statement has run away.
    pub allowance: Duration,
}

/// Admits all that may leave the queue.
pub fn wake(sum: &mut TimeSum<oneshot::Sender<()>>, limits: &Limits, now: Instant) {
    let budget = if limits.time_sum_mode == Mode::Enforce { limits.time_sum } else { Duration::MAX };
    while let Some(waiter) = sum.admit_next(budget, now) {
        let _ = waiter.send(());
    }
}

pub fn over_budget(limits: &Limits, how: &str) -> Refusal {
    error::TIME_SUM.with(format!(
        "This tenant's running statements fill its time budget of {}, and {how}. Retry later; faster statements \
         earn more concurrency. See SHOW QUOTA.",
        humantime::format_duration(limits.time_sum),
    ))
}

impl Ticket {
    /// Admits or queues a statement. An `urgent` one holds locks, so it passes the queue and is never refused.
    pub fn request(
        budget: &Arc<Budget>,
        limits: &Limits,
        predicted: Duration,
        urgent: bool,
        now: Instant,
    ) -> Result<Self, Refusal> {
        let mut sum = budget.time_sum.lock();
        let is_counted = limits.time_sum_mode != Mode::Off;
        let alarm = is_counted && sum.exceeds((limits.time_sum * 4 / 5).saturating_sub(predicted), now);
        let fits = (urgent || sum.queued() == 0) && (!alarm || sum.fits(predicted, limits.time_sum, now));
        let mut queued = None;
        let key = if fits || limits.time_sum_mode != Mode::Enforce {
            sum.admit(predicted)
        } else if urgent || sum.queued() < limits.max_queued as usize {
            let (sender, receiver) = oneshot::channel();
            queued = Some(receiver);
            sum.enqueue(predicted, sender, urgent)
        } else {
            let refusal = over_budget(limits, &format!("{} more already wait", sum.queued()));
            return Err(refusal.measured("max_queued", limits.max_queued, sum.queued() as u32 + 1));
        };
        let observed = (!fits && limits.time_sum_mode == Mode::Observe).then(|| sum.sum(now));
        drop(sum);
        if alarm {
            budget.raise_alarm(Alarm::TimeSum, "the time sum is over 80% of its budget");
        }
        if let Some(sum) = observed {
            budget.observe(&over_budget(limits, "this one would have waited").measured(
                "time_sum",
                limits.time_sum,
                sum,
            ));
        }
        Ok(Self { budget: budget.clone(), key: Some(key), queued, allowance: Duration::MAX })
    }

    pub fn is_admitted(&self) -> bool {
        self.queued.is_none()
    }

    pub async fn admitted(&mut self) {
        if let Some(queued) = &mut self.queued {
            let _ = queued.await;
            self.queued = None;
        }
    }

    /// Stops waiting and runs over the budget.
    pub fn overdraw(&mut self) {
        if let (Some(key), Some(_)) = (self.key, self.queued.take()) {
            self.budget.time_sum.lock().overdraw(key);
        }
    }

    pub fn start(&self, thread: u32, expects_to_wait: bool, now: Instant) {
        if let Some(key) = self.key {
            self.budget.time_sum.lock().start(key, thread, expects_to_wait, self.allowance, now);
        }
    }

    pub fn set_waiting(&self, is_waiting: bool, limits: &Limits) {
        if let Some(key) = self.key {
            let (mut sum, now) = (self.budget.time_sum.lock(), Instant::now());
            sum.set_waiting(key, is_waiting, now);
            wake(&mut sum, limits, now);
        }
    }

    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// The statement's work, if it has passed its allowance.
    pub fn overrun(&self, now: Instant) -> Option<Duration> {
        self.budget.time_sum.lock().overrun(self.key?, now)
    }

    /// Gives a running statement a new allowance.
    pub fn allow(&self, allowance: Duration) {
        if let Some(key) = self.key {
            self.budget.time_sum.lock().allow(key, allowance);
        }
    }

    /// Returns the statement's work.
    pub fn finish(&mut self, limits: &Limits, now: Instant) -> Duration {
        let Some(key) = self.key.take() else { return Duration::ZERO };
        let mut sum = self.budget.time_sum.lock();
        let work = sum.finish(key, limits.time_sum, now);
        wake(&mut sum, limits, now);
        work
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if self.key.is_some() {
            self.finish(&self.budget.tenant().limits, Instant::now());
        }
    }
}
