//! Watches a statement while it runs: stops one that runs away or has lost its client, where that loses nothing.

use std::time::{Duration, Instant};

use fairgate_config::Mode;
use fairgate_scorer::Kind;

use super::Session;
use super::prejudge::Clearance;
use super::statement::Statement;
use super::turn::Turn;
use crate::admission::catalog::Catalog;
use crate::admission::runaway;
use crate::admission::shape::exact_key;
use crate::admission::share::Seat;
use crate::backend::activity;
use crate::error::Refusal;
use crate::history;
use crate::mysql::relay::Overseer;
use crate::protocol::ErrorPacket;
use crate::sql::effects::{Action, Traits};
use crate::sql::pins::Pins;

/// How much longer stored code may work on after a KILL QUERY before its connection is closed too.
const KILL_PATIENCE: Duration = Duration::from_secs(1);

pub struct Oversight<'a> {
    statement: &'a Statement<'a>,
    clearance: &'a Clearance,
    turn: &'a mut Turn,
    pins: Pins,
    /// The results that had come at the last look.
    results: u32,
    stopped_with: Option<ErrorPacket>,
}

impl<'a> Oversight<'a> {
    pub fn of(
        statement: &'a Statement<'a>,
        clearance: &'a Clearance,
        turn: &'a mut Turn,
        pins: Pins,
    ) -> Self {
        Self { statement, clearance, turn, pins, results: 0, stopped_with: None }
    }

    fn writes(&self) -> bool {
        self.statement.shape.kind != Kind::Select || !self.is_plain()
    }

    /// One statement that runs no stored code.
    fn is_plain(&self) -> bool {
        let effects = &self.statement.shape.effects;
        !self.clearance.standing.runs_code && !effects.has(Traits::OPAQUE) && effects.action != Action::Batch
    }

    /// Whether it may write to a table that would keep half of the write.
    fn may_write_for_good(&self, catalog: &Catalog) -> bool {
        let (shape, is_plain) = (self.statement.shape, self.is_plain());
        match shape.kind {
            // The server drops a table that it could not fill.
            Kind::Select | Kind::Other | Kind::CreateTable if is_plain => false,
            _ if is_plain && self.clearance.standing.reads_base_tables => {
                shape.tables.iter().any(|table| catalog.table(table).is_some_and(|table| table.is_fragile))
            }
            // The engine of a temporary table, or of one in another database, is not known.
            _ => {
                catalog.has_fragile_tables()
                    || self.pins.intersects(Pins::TEMPORARY_TABLE | Pins::STORED_PROGRAM)
                    || is_plain && shape.tables.iter().any(|table| catalog.table(table).is_none())
            }
        }
    }

    fn is_safe_to_stop(&self) -> bool {
        let catalog = self.clearance.catalog.as_deref();
        !self.statement.shape.effects.action.lets_go()
            && !catalog.is_some_and(|catalog| self.may_write_for_good(catalog))
    }
}

impl Overseer for Oversight<'_> {
    fn may_abandon(&self, has_sent_more: bool) -> bool {
        // A client that follows a write with more, if only its goodbye, means it to run.
        !(has_sent_more && self.writes()) && self.is_safe_to_stop()
    }

    fn judge_overrun(&mut self, results: u32) -> Option<ErrorPacket> {
        let (shape, now) = (self.statement.shape, Instant::now());
        let (is_safe_to_stop, may_outlive_kill) = (self.is_safe_to_stop(), self.may_outlive_kill());
        let ticket = self.turn.ticket.as_ref()?;
        let (work, budget) = (ticket.overrun(now)?, ticket.budget());
        let limits = &budget.tenant().limits;
        if let Some(error) = &self.stopped_with {
            return Some(error.clone());
        }
        if shape.effects.action == Action::Batch && std::mem::replace(&mut self.results, results) < results {
            // A long script whose statements keep ending has not run away.
            ticket.allow(work + limits.runaway_time);
            return None;
        }
        shape.record_runaway(exact_key(self.statement.text().trim_ascii(), 0), work, now);
        let what = match may_outlive_kill && self.writes() {
            true => "Stopped, though it may have been carried out in part or in full",
            false => "Stopped",
        };
        let refusal = runaway::refusal(shape.fingerprint, work, limits, what);
        if !is_safe_to_stop {
            let what = "Left to run, since it may write to a table that cannot roll back";
            budget.observe(&runaway::refusal(shape.fingerprint, work, limits, what));
            return None;
        }
        let refusal = budget.rule(limits.prejudge_mode, refusal).err()?;
        let incident = budget.record(history::Kind::Killed, &refusal, Some(shape));
        let mut refusal = refusal.quoting(incident);
        budget.count_refusal(&mut refusal);
        if may_outlive_kill {
            ticket.allow(work + KILL_PATIENCE);
        }
        Some(self.stopped_with.insert(refusal.packet()).clone())
    }

    fn may_outlive_kill(&self) -> bool {
        // The success of a plain write means that it is done.
        match self.statement.shape.kind {
            Kind::Insert | Kind::Update | Kind::Delete => {
                self.statement.shape.effects.action == Action::Batch
            }
            kind => !self.is_plain() || kind == Kind::Other,
        }
    }

    fn doubts_success(&self) -> bool {
        // Some functions return a value when they are killed.
        !self.writes() || self.may_outlive_kill()
    }

    fn paced_seat(&mut self) -> Option<&mut Seat> {
        let is_paced = self.turn.job_of.as_ref()?.tenant().limits.share_mode == Mode::Enforce;
        self.turn.seat.as_mut().filter(|_| is_paced)
    }
}

impl Session {
    /// Whether the statement is stopped if it runs far past its prediction. Changes of the schema have none.
    pub(super) fn may_run_away(&self, statement: &Statement<'_>, clearance: &Clearance) -> bool {
        let shape = statement.shape;
        let changes_schema = shape.effects.action != Action::Batch && activity::changes_schema(shape.kind);
        self.tenant.limits.prejudge_mode != Mode::Off
            && !(changes_schema || clearance.is_allowed || clearance.is_throttled || clearance.is_job)
    }

    /// Judges a statement by what the last one like it cost, if that ran away.
    pub(super) fn recall_runaways(
        &self,
        statement: &Statement<'_>,
        clearance: &mut Clearance,
    ) -> Result<(), Refusal> {
        let (shape, limits) = (statement.shape, &self.tenant.limits);
        let Some(runaways) = shape.runaways.load_full().filter(|_| self.may_run_away(statement, clearance))
        else {
            return Ok(());
        };
        let exact = || exact_key(statement.text().trim_ascii(), 0);
        let Some(refusal) = runaways.refusal(shape, exact, limits, self.now) else { return Ok(()) };
        clearance.is_throttled = limits.prejudge_mode == Mode::Throttle;
        self.budget.rule(limits.prejudge_mode, refusal)
    }
}
