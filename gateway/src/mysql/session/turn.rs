//! Layer 2 for one statement: waiting for room in the time sum, or for the tenant's job slot.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use fairgate_config::{Limits, Mode};
use fairgate_scorer::Kind;
use tokio::sync::OwnedSemaphorePermit;

use super::Session;
use super::prejudge::Clearance;
use crate::admission::budget::check_ban;
use crate::admission::shape::Shape;
use crate::admission::ticket::{Ticket, over_budget};
use crate::error;
use crate::mysql::Stop;
use crate::sql::pins::Pins;

/// How long a statement waits for its turn while its client holds locks that others may need.
const BRIEF_WAIT: Duration = Duration::from_millis(50);
/// Longer than the monitor takes to see what the running job does.
const JOB_CHECK_EVERY: Duration = Duration::from_millis(300);

/// What lets a statement run.
pub enum Turn {
    /// It ends a transaction or only changes settings.
    Free,
    Timed(Ticket),
    Job {
        _slot: Option<OwnedSemaphorePermit>,
    },
}

impl Turn {
    /// Returns the work that counts against the tenant.
    pub fn finish(&mut self, limits: &Limits, now: Instant) -> Duration {
        if let Self::Timed(ticket) = self { ticket.finish(limits, now) } else { Duration::ZERO }
    }
}

impl Session {
    pub(super) async fn take_turn(&mut self, shape: &Shape, clearance: &Clearance) -> Result<Turn, Stop> {
        if clearance.is_job
            && let Some(turn) = Box::pin(self.wait_for_job_slot(shape.kind)).await?
        {
            self.budget.metrics.jobs.inc();
            return Ok(turn);
        }
        Ok(Turn::Timed(self.wait_for_time_sum(clearance.predicted).await?))
    }

    pub(super) async fn wait_for_time_sum(&mut self, predicted: Duration) -> Result<Ticket, Stop> {
        let is_urgent = self.pins.intersects(Pins::LOCKING);
        let mut ticket = Ticket::request(&self.budget, &self.tenant.limits, predicted, is_urgent, self.now)?;
        if !ticket.is_admitted() {
            Box::pin(self.queue(&mut ticket, predicted, is_urgent)).await?;
        }
        Ok(ticket)
    }

    async fn queue(&mut self, ticket: &mut Ticket, predicted: Duration, is_urgent: bool) -> Result<(), Stop> {
        self.give_way().await?;
        let patience = if is_urgent { BRIEF_WAIT } else { self.tenant.limits.max_wait };
        if !self.wait(ticket.admitted(), patience).await? {
            if !is_urgent {
                let how = format!("this one waited {} for its turn", humantime::format_duration(patience));
                let limits = &self.tenant.limits;
                // The statement that did not fit is part of what was asked for.
                let wanted = self.budget.time_sum.lock().sum(self.now) + predicted;
                return Err(over_budget(limits, &how).measured("time_sum", limits.time_sum, wanted).into());
            }
            ticket.overdraw();
        }
        self.recheck_ban()
    }

    /// A ban may have begun during a wait.
    fn recheck_ban(&mut self) -> Result<(), Stop> {
        self.tenant = self.budget.tenant();
        check_ban(&self.tenant, self.is_in_transaction()).map_err(Stop::Closing)
    }

    /// `None` if it is to run as an ordinary statement instead: a big write, which an application may be
    /// waiting on, or a job whose client may hold the lock that the running one is blocked by.
    async fn wait_for_job_slot(&mut self, kind: Kind) -> Result<Option<Turn>, Stop> {
        let (budget, tenant) = (self.budget.clone(), self.tenant.clone());
        let limits = &tenant.limits;
        let mut slot = budget.job_slot.clone().try_acquire_owned().ok();
        if slot.is_some() || limits.time_sum_mode != Mode::Enforce {
            return Ok(Some(Turn::Job { _slot: slot }));
        }
        if matches!(kind, Kind::Insert | Kind::Load) {
            return Ok(None);
        }
        self.give_way().await?;
        let holds_locks = self.pins.intersects(Pins::LOCKING);
        let is_deadlocked = async {
            loop {
                tokio::time::sleep(JOB_CHECK_EVERY).await;
                if holds_locks && budget.is_job_blocked.load(Relaxed) {
                    break;
                }
            }
        };
        let next = async {
            tokio::select! {
                permit = budget.job_slot.clone().acquire_owned() => slot = permit.ok(),
                () = is_deadlocked => {}
            }
        };
        let (ahead, since) = (budget.jobs_waiting.fetch_add(1, Relaxed), self.now);
        let has_room = ahead < limits.max_queued;
        let waited = self.wait(next, if has_room { limits.max_job_wait } else { Duration::ZERO }).await;
        budget.jobs_waiting.fetch_sub(1, Relaxed);
        if !waited? {
            let refusal = error::JOB_WAIT.with(
                "Dumps and big ALTERs run one at a time, and this tenant's previous one has not ended. Retry when it has.",
            );
            return Err(Stop::Refused(match has_room {
                true => refusal.measured("max_job_wait", limits.max_job_wait, self.now - since),
                false => refusal.measured("max_queued", limits.max_queued, ahead + 1),
            }));
        }
        self.recheck_ban()?;
        Ok(slot.map(|slot| Turn::Job { _slot: Some(slot) }))
    }
}
