//! A statement's waits before it runs: for the job or throttle slot, for its seat, and for room in the time sum.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use fairgate_config::{Limits, Mode};
use fairgate_scorer::Kind;
use tokio::sync::OwnedSemaphorePermit;

use super::Session;
use super::prejudge::Clearance;
use crate::admission::budget::{Budget, check_ban, check_dba_ban};
use crate::admission::shape::Shape;
use crate::admission::share::Seat;
use crate::admission::sole_slot::SoleSlot;
use crate::admission::ticket::{Ticket, over_budget};
use crate::error::{self, Refusal};
use crate::mysql::Stop;
use crate::sql::pins::Pins;

/// How long a statement waits for its turn while its client holds locks that others may need.
const BRIEF_WAIT: Duration = Duration::from_millis(50);
/// How often a waiting statement looks whether its reason to wait is gone. Longer than the monitor takes to see
/// what a running job does.
pub const RECHECK_EVERY: Duration = Duration::from_millis(300);

/// While a tenant is throttled in place of a ban, this applies to statements of one part in this many of
/// `slow_threshold`.
const THROTTLED_PART: u32 = 10;

/// What lets a statement run. One that ends a transaction or only changes settings needs nothing.
#[derive(Default)]
pub struct Turn {
    /// A job has none.
    pub ticket: Option<Ticket>,
    pub seat: Option<Seat>,
    /// Set for a job.
    pub job_of: Option<Arc<Budget>>,
    /// The job slot or the throttle slot.
    slot: Option<OwnedSemaphorePermit>,
}

impl Turn {
    /// Returns the work that counts against the tenant, unless the statement is exempt.
    pub fn finish(&mut self, limits: &Limits, now: Instant) -> Option<Duration> {
        self.slot = None;
        self.ticket.take().map(|mut ticket| ticket.finish(limits, now))
    }
}

impl Session {
    pub(super) async fn take_turn(&mut self, shape: &Shape, clearance: &mut Clearance) -> Result<Turn, Stop> {
        if clearance.is_job
            && let Some(slot) = Box::pin(self.wait_for_job_slot(shape.kind)).await?
        {
            self.recheck_ban(clearance)?;
            self.budget.metrics.jobs.inc();
            let seat = self.take_seat(shape, clearance).await?;
            return Ok(Turn { slot, seat, ticket: None, job_of: Some(self.budget.clone()) });
        }
        clearance.is_throttled |= self.is_slowed_for_quota(shape, clearance);
        let slot = if clearance.is_throttled { Box::pin(self.wait_for_throttle_slot()).await? } else { None };
        if clearance.is_throttled || clearance.is_job {
            self.recheck_ban(clearance)?;
        }
        // The seat comes first, so that a wait for it weighs nothing in the time sum.
        let mut seat = self.take_seat(shape, clearance).await?;
        let (predicted, is_urgent) = (clearance.predicted, self.pins.intersects(Pins::LOCKING));
        let mut ticket = Ticket::request(&self.budget, &self.tenant.limits, predicted, is_urgent, self.now)?;
        if !ticket.is_admitted() {
            seat.take().inspect(|seat| seat.rest(self.now));
            Box::pin(self.queue(&mut ticket, predicted, is_urgent)).await?;
            self.recheck_ban(clearance)?;
            seat = Box::pin(self.take_seat(shape, clearance)).await?;
        }
        Ok(Turn { ticket: Some(ticket), seat, slot, job_of: None })
    }

    fn is_slowed_for_quota(&self, shape: &Shape, clearance: &Clearance) -> bool {
        let limits = &self.tenant.limits;
        limits.slow_quota_mode == Mode::Throttle
            && !clearance.is_own
            && Duration::from_secs_f64(self.cost_of(shape, clearance)).max(clearance.predicted)
                > limits.slow_threshold / THROTTLED_PART
            && self.budget.throttle_end().is_some()
    }

    pub(super) async fn wait_for_time_sum(&mut self, predicted: Duration) -> Result<Ticket, Stop> {
        let is_urgent = self.pins.intersects(Pins::LOCKING);
        let mut ticket = Ticket::request(&self.budget, &self.tenant.limits, predicted, is_urgent, self.now)?;
        if !ticket.is_admitted() {
            Box::pin(self.queue(&mut ticket, predicted, is_urgent)).await?;
            self.recheck_ban(&Clearance::default())?;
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
        Ok(())
    }

    /// A ban may have begun during a wait.
    pub(super) fn recheck_ban(&mut self, clearance: &Clearance) -> Result<(), Stop> {
        self.tenant = self.budget.tenant();
        let tenant = &self.tenant;
        if clearance.is_own { check_dba_ban(tenant) } else { check_ban(tenant, self.is_in_transaction()) }
            .map_err(Stop::Closing)
    }

    /// A client that holds locks goes on without the slot, whose holder may be waiting for them.
    async fn wait_for_throttle_slot(&mut self) -> Result<Option<OwnedSemaphorePermit>, Stop> {
        let (budget, max_wait) = (self.budget.clone(), self.tenant.limits.max_wait);
        let is_urgent = self.conduct.holding.is_some();
        let may_go_on = || {
            let limits = &budget.tenant().limits;
            is_urgent || ![limits.prejudge_mode, limits.slow_quota_mode].contains(&Mode::Throttle)
        };
        let refusal = || {
            error::THROTTLED.with(
                "This tenant's heaviest statements run one at a time, and too many are ahead of this one. Retry \
                 later. See SHOW TOP QUERIES.",
            )
        };
        let every = if is_urgent { BRIEF_WAIT } else { RECHECK_EVERY };
        self.wait_for_slot(&budget.throttle_slot, ("max_wait", max_wait), (every, may_go_on), refusal).await
    }

    /// `None` if it is to run as an ordinary statement instead: a big write, which an application may be
    /// waiting on, or a job whose client may hold the lock that the running one is blocked by.
    async fn wait_for_job_slot(&mut self, kind: Kind) -> Result<Option<Option<OwnedSemaphorePermit>>, Stop> {
        let (budget, max_wait) = (self.budget.clone(), self.tenant.limits.max_job_wait);
        let is_enforced = || budget.tenant().limits.time_sum_mode == Mode::Enforce;
        let mut slot = budget.job_slot.try_take();
        if slot.is_none() && is_enforced() && !matches!(kind, Kind::Insert | Kind::Load) {
            let holds_locks = self.pins.intersects(Pins::LOCKING);
            let may_go_on = || !is_enforced() || holds_locks && budget.is_job_blocked.load(Relaxed);
            let refusal = || {
                error::JOB_WAIT.with(
                    "Dumps and big ALTERs run one at a time, and this tenant's previous one has not ended. Retry \
                     when it has.",
                )
            };
            let patience = ("max_job_wait", max_wait);
            slot =
                self.wait_for_slot(&budget.job_slot, patience, (RECHECK_EVERY, may_go_on), refusal).await?;
        }
        Ok((slot.is_some() || !is_enforced()).then_some(slot))
    }

    /// `None` if `may_go_on`, which is asked `every` so often, ends the wait first.
    async fn wait_for_slot(
        &mut self,
        slot: &SoleSlot,
        (limit, patience): (&'static str, Duration),
        (every, may_go_on): (Duration, impl Fn() -> bool),
        refusal: impl FnOnce() -> Refusal,
    ) -> Result<Option<OwnedSemaphorePermit>, Stop> {
        let mut permit = slot.try_take();
        if permit.is_some() {
            return Ok(permit);
        }
        let (since, max_queued) = (self.now, self.tenant.limits.max_queued);
        let place = slot.queue();
        if place.number > max_queued {
            return Err(refusal().measured("max_queued", max_queued, place.number).into());
        }
        self.give_way().await?;
        let is_excused = async {
            tokio::time::sleep(every).await;
            while !may_go_on() {
                tokio::time::sleep(every).await;
            }
        };
        let next = async {
            tokio::select! {
                taken = place.take() => permit = taken,
                () = is_excused => {}
            }
        };
        if !self.wait(next, patience).await? {
            return Err(refusal().measured(limit, patience, self.now - since).into());
        }
        Ok(permit)
    }
}
