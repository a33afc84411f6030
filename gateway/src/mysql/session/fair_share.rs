//! Layer 4 for one client: a seat for each statement, and payment for what costs the machine and asks no seat.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use fairgate_config::{Limits, Mode};
use fairgate_scorer::Kind;

use super::Session;
use super::prejudge::Clearance;
use super::turn::RECHECK_EVERY;
use crate::admission::shape::Shape;
use crate::admission::share::{Admission, BRIEF, COSTLY, Class, Precedence, Request, Seat, Seconds};
use crate::error::{self, Refusal};
use crate::mysql::Stop;
use crate::protocol::Status;
use crate::protocol::response::Summary;
use crate::sql::effects::{Action, Effects, Traits};
use crate::sql::pins::Pins;

/// This many cheap statements of a client that holds locks do not queue.
const SHORT_TRANSACTION: u32 = 64;
/// The most that a statement is charged for its parse and its probes.
const MAX_OVERHEAD: Seconds = 0.02;
const MAX_BACKGROUND_DEBT: Seconds = 12.0;
/// A statement that locks at most this many rows spends its time waiting, if it takes long.
const FEW_ROWS: u64 = 100;

// What these cost the client, the gateway and the kernel between them, with a margin.
const REFUSAL: Seconds = 0.000_25;
const LOGIN: Seconds = 0.001;
const COMMAND: Seconds = 0.000_05;
/// Commands that take no seat are paid for once this many have come in a row.
const COMMAND_RUN: u32 = 64;
const MAX_WASTED_LOGINS: u32 = 1000;
const MAX_WASTE_WAIT: Duration = Duration::from_secs(1);

/// What a client has been doing, as far as its place in the queue depends on it.
#[derive(Default)]
pub struct Conduct {
    /// Since when it has held locks, and its statements since.
    pub holding: Option<(Seconds, u32)>,
    unseated_commands: u32,
    /// What the refused statement's parse and probes took.
    pub spent: Duration,
    has_used_tables: bool,
}

fn over_share(limits: &Limits, how: &str) -> Refusal {
    error::FAIR_SHARE.with(format!(
        "The server is busy, and this tenant asks for more than its share (weight {}): {how}. Retry later; cheaper \
         statements get a larger share. See SHOW TOP QUERIES.",
        limits.weight,
    ))
}

impl Session {
    /// What the statement is expected to cost the server.
    pub(super) fn cost_of(&self, shape: &Shape, clearance: &Clearance) -> Seconds {
        let unknown =
            || clearance.predicted.as_secs_f64().max(self.budget.member.novelties.expected().unwrap_or(0.0));
        shape.cost.get().unwrap_or_else(unknown)
    }

    fn idle_time(&self, shape: &Shape) -> Seconds {
        self.budget.member.share.idle_time(shape.cost.commits_little())
    }

    /// The limit on a statement's wait, with its name.
    fn patience(&self, clearance: &Clearance) -> (&'static str, Duration) {
        let limits = &self.tenant.limits;
        if clearance.is_job { ("max_job_wait", limits.max_job_wait) } else { ("max_wait", limits.max_wait) }
    }

    fn seat_request(&self, shape: &Shape, clearance: &Clearance) -> Request {
        let (cost, idle) = (self.cost_of(shape, clearance), self.idle_time(shape));
        let is_background = clearance.is_job || clearance.is_throttled;
        let (class, cost) = match is_background {
            // A job pays as it goes.
            true => (Class::Costly, if clearance.is_job { BRIEF } else { cost.max(COSTLY) }),
            false => (Class::of(cost - idle), cost),
        };
        let precedence = match self.conduct.holding {
            _ if self.tenant.limits.share_mode == Mode::Observe => Precedence::Observed,
            Some((_, ..SHORT_TRANSACTION)) if class == Class::Cheap => Precedence::Immediate,
            Some((since, _)) => Precedence::Holder(since),
            None => Precedence::Ordinary,
        };
        // On two cores, that much debt is paid off in half of the time that the next one may wait.
        let background =
            is_background.then(|| (self.patience(clearance).1.as_secs_f64() / 10.0).min(MAX_BACKGROUND_DEBT));
        Request {
            class,
            cost,
            overhead: 0.0,
            idle,
            weight: self.tenant.limits.weight,
            background,
            precedence,
        }
    }

    pub(super) async fn take_seat(
        &mut self,
        shape: &Shape,
        clearance: &Clearance,
    ) -> Result<Option<Seat>, Stop> {
        if self.tenant.limits.share_mode == Mode::Off || shape.only_waits || clearance.is_own {
            return Ok(None);
        }
        self.conduct.unseated_commands = 0;
        if !shape.has_run() {
            // It has just been parsed.
            self.now = Instant::now();
        }
        let has_queued = clearance.is_job || clearance.is_throttled;
        let overhead = if has_queued { 0.0 } else { self.waited().as_secs_f64().min(MAX_OVERHEAD) };
        let request = Request { overhead, ..self.seat_request(shape, clearance) };
        let seat = Seat::request(&self.budget.member, request, self.now);
        match seat.admission {
            Admission::Granted => {}
            Admission::Noted if self.budget.share_notes.check().is_err() => {}
            Admission::Noted => {
                self.budget.observe(&over_share(&self.tenant.limits, "this one would have waited"))
            }
            Admission::Queued => return Box::pin(self.wait_for_seat(seat, shape, clearance)).await.map(Some),
        }
        Ok(Some(seat))
    }

    async fn wait_for_seat(
        &mut self,
        mut seat: Seat,
        shape: &Shape,
        clearance: &Clearance,
    ) -> Result<Seat, Stop> {
        let (tenant, since) = (self.tenant.clone(), self.now);
        let limits = &tenant.limits;
        let is_holder = matches!(seat.request.precedence, Precedence::Holder(_));
        let queued = self.budget.member.queued(seat.request.class) as u32;
        if queued > limits.max_queued && !is_holder {
            let refusal = over_share(limits, &format!("{} more statements already wait", queued - 1));
            return Err(refusal.measured("max_queued", limits.max_queued, queued).into());
        }
        self.give_way().await?;
        let (name, patience) = self.patience(clearance);
        loop {
            let left = patience.saturating_sub(self.now - since);
            let step = if is_holder { Duration::from_secs_f64(BRIEF) } else { left.min(RECHECK_EVERY) };
            if self.wait(seat.admitted(), step).await? {
                // While it waited among the cheap ones, another of its shape may have proved costly.
                let request = self.seat_request(shape, clearance);
                if (seat.request.class, request.class) != (Class::Cheap, Class::Costly) {
                    break;
                }
                seat.rest(self.now);
                seat = Seat::request(&self.budget.member, request, self.now);
            } else if self.budget.tenant().limits.share_mode != Mode::Enforce {
                seat.overdraw(true, self.now);
                break;
            } else if !is_holder && step == left {
                let how =
                    format!("this statement waited {} for its turn", humantime::format_duration(patience));
                return Err(over_share(limits, &how).measured(name, patience, self.now - since).into());
            } else if is_holder && seat.overdraw(left.is_zero(), self.now) {
                break;
            }
        }
        self.recheck_ban(clearance)?;
        Ok(seat)
    }

    /// Gives the seat up, and learns from the run what its shape costs.
    pub(super) fn leave_seat(&self, seat: Option<Seat>, shape: &Shape, summary: Option<&Summary>) {
        let Some(run) = seat.and_then(|mut seat| seat.finish(shape.cost.usual(), self.now)) else { return };
        let (member, is_new) = (&self.budget.member, shape.cost.get().is_none());
        let is_write = matches!(shape.kind, Kind::Insert | Kind::Update | Kind::Delete);
        let locks_little = (is_write || shape.effects.has(Traits::LOCKS_ROWS))
            && shape.effects.action == Action::Run
            && summary.is_some_and(|summary| summary.rows.max(summary.total_affected_rows) <= FEW_ROWS);
        let commits_little = locks_little && is_write && !self.status.contains(Status::IN_TRANSACTION);
        shape.cost.record(run, locks_little);
        shape.cost.set_commits_little(commits_little);
        if commits_little && shape.kind == Kind::Insert && !shape.effects.has(Traits::SETS_FOUND_ROWS) {
            member.share.small_inserts.record(run, true);
        }
        if is_new {
            let cost = shape.cost.get().unwrap_or(run.time) - self.idle_time(shape);
            member.novelties.record(run, Class::of(cost) == Class::Costly);
        }
    }

    /// After a statement has run, and the pins are up to date.
    pub(super) fn note_conduct(&mut self, effects: &Effects) {
        let may_lock = effects.has(Traits::USES_TABLES | Traits::OPAQUE);
        let now = || self.budget.member.share.seconds(self.now);
        self.conduct.has_used_tables |= effects.has(Traits::USES_TABLES);
        self.conduct.holding = match self.conduct.holding {
            // Its pin comes later. GET_LOCK takes no seat, so it must not buy a way past the queue.
            None if effects.has(Traits::TAKES_LOCK) => Some((now(), SHORT_TRANSACTION)),
            _ if !self.pins.intersects(Pins::LOCKING) => None,
            Some((since, statements)) => Some((since, statements.saturating_add(1))),
            None => may_lock.then(|| (now(), 1)),
        };
    }

    /// A statement that the gateway runs itself is no waste, and takes no seat.
    pub(super) fn note_own_work(&mut self) {
        (self.conduct.unseated_commands, self.conduct.has_used_tables) = (0, true);
    }

    /// What the command that has just ended costs its tenant, beyond any seat.
    pub(super) fn waste_of(&mut self, outcome: &Result<(), Stop>) -> Option<Seconds> {
        self.conduct.unseated_commands += 1;
        let spent = std::mem::take(&mut self.conduct.spent).as_secs_f64().min(MAX_OVERHEAD);
        match outcome {
            Err(Stop::Refused(_)) => Some(REFUSAL + spent),
            // The client will be back with a login.
            Err(Stop::Closing(_)) => Some(LOGIN),
            _ if self.conduct.unseated_commands < COMMAND_RUN => None,
            _ => Some(COMMAND * f64::from(std::mem::take(&mut self.conduct.unseated_commands))),
        }
    }

    /// A login pays for an earlier one that came to nothing. Those that lead to work are paced by that work.
    pub(super) async fn pay_for_wasted_login(&mut self) -> Result<(), Stop> {
        match self.budget.member.wasted_logins.try_update(Relaxed, Relaxed, |count| count.checked_sub(1)) {
            Ok(_) => Box::pin(self.pay_for_waste(LOGIN)).await,
            Err(_) => Ok(()),
        }
    }

    /// When a login ends.
    pub(super) fn close_conduct(&mut self) {
        if !std::mem::take(&mut self.conduct).has_used_tables {
            let add = |count| (count < MAX_WASTED_LOGINS).then_some(count + 1);
            let _ = self.budget.member.wasted_logins.try_update(Relaxed, Relaxed, add);
        }
    }

    /// Holds the answer back for a moment, if the tenant wastes more than its share of a busy machine.
    pub(super) async fn pay_for_waste(&mut self, cost: Seconds) -> Result<(), Stop> {
        let limits = &self.tenant.limits;
        if limits.share_mode != Mode::Enforce {
            return Ok(());
        }
        let seat = Seat::request(&self.budget.member, Request::waste(cost, limits.weight), Instant::now());
        if seat.admission != Admission::Queued {
            return Ok(());
        }
        let patience = self.conduct.holding.map_or(MAX_WASTE_WAIT, |_| Duration::from_secs_f64(BRIEF));
        match self.wait(seat.admitted(), patience).await {
            Err(Stop::Closed) => Err(Stop::Closed),
            _ => Ok(()),
        }
    }
}
