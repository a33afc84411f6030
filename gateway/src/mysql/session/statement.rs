//! A statement's way through the layers and to the server, the same for text and for prepared ones.

use std::borrow::Cow;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bytes::BufMut;
use fairgate_scorer::{Kind, Syntax};

use super::accounting::{Sent, rows_of};
use super::memo::Pending;
use super::oversight::Oversight;
use super::prejudge::Clearance;
use super::prepared::Execution;
use super::turn::Turn;
use super::{Session, interrupted};
use crate::admission::runaway;
use crate::admission::shape::Shape;
use crate::history::STATEMENT;
use crate::mysql::Stop;
use crate::mysql::client::{Signal, Underway};
use crate::mysql::forward::Plan;
use crate::pool::Need;
use crate::protocol::response::Expect;
use crate::protocol::rows::Encoding;
use crate::protocol::{Status, command, frame};
use crate::sql::effects::{Action, Traits};
use crate::sql::pins::Pins;
use crate::sql::substitute::Substituted;

#[derive(Clone, Copy)]
pub enum Form<'a> {
    Text {
        attributes: &'a [u8],
    },
    /// COM_INIT_DB, which is a USE in all but its bytes.
    SelectDatabase {
        name: &'a [u8],
    },
    Execute(Execution<'a>),
}

pub struct Statement<'a> {
    pub sql: &'a [u8],
    pub syntax: Syntax,
    pub shape: &'a Arc<Shape>,
    pub form: Form<'a>,
    /// What the server is to get in its place.
    pub rewritten: Option<&'a Substituted>,
}

impl Statement<'_> {
    /// With its parameters as literals.
    pub fn text(&self) -> Cow<'_, [u8]> {
        match &self.form {
            Form::Execute(execution) => execution.inlined(),
            _ => self.sql.into(),
        }
    }

    pub fn encoding(&self) -> Encoding {
        if matches!(self.form, Form::Execute(_)) { Encoding::Binary } else { Encoding::Text }
    }
}

impl Session {
    pub(super) async fn run_text(&mut self, sql: &[u8], form: Form<'_>) -> Result<(), Stop> {
        let shape = self.shape_of(sql).await;
        self.run_statement(&Statement { sql, syntax: self.syntax, shape: &shape, form, rewritten: None })
            .await
            .map(drop)
    }

    /// Returns the backend's prepared statement if it was left with an open cursor.
    pub(super) async fn run_statement(&mut self, statement: &Statement<'_>) -> Result<Option<u32>, Stop> {
        self.arrived = Some(self.now);
        let shape = statement.shape.clone();
        *self.client.underway.lock() = Some(Underway { shape: shape.clone(), arrived: self.now });
        let mut outcome = match shape.routing.is_some() || self.has_written_for_good {
            true => STATEMENT.scope(shape, Box::pin(self.route(statement))).await,
            false => STATEMENT.scope(shape, pin!(self.pass_layers(statement))).await,
        };
        if let Err(stop) = &mut outcome {
            self.conduct.spent = self.waited();
            Box::pin(self.account_for_stop(statement, stop)).await;
        }
        if std::mem::take(&mut self.is_example) {
            self.keep_example(statement);
        }
        (self.arrived, *self.client.underway.lock()) = (None, None);
        outcome
    }

    pub(super) async fn pass_layers(&mut self, statement: &Statement<'_>) -> Result<Option<u32>, Stop> {
        let shape = &**statement.shape;
        let (effects, is_new) = (&shape.effects, !shape.has_run());
        let lets_go = effects.action.lets_go();
        if !lets_go && !effects.action.explains_limits() {
            self.check_ban_and_rate()?;
        }
        if effects.action.may_be_local() && Box::pin(self.answer_locally(statement)).await? {
            return Ok(None);
        }
        if effects.has(Traits::DYNAMIC) {
            Box::pin(self.refuse_dynamic_password(statement)).await?;
        }
        let memo_key = match statement.form {
            _ if !effects.is_only_settings() || effects.has(Traits::VOLATILE) => None,
            Form::Text { .. } => self.memo_key(command::QUERY, statement.sql),
            Form::SelectDatabase { name } => self.memo_key(command::INIT_DB, name),
            Form::Execute(_) => None,
        };
        if memo_key.is_some_and(|key| self.recall(key)) {
            return Ok(None);
        }

        let mut clearance = self.prejudge(statement).await?;
        self.recall_runaways(statement, &mut clearance)?;
        let mut turn = if lets_go || effects.is_only_settings() {
            Turn::default()
        } else {
            self.take_turn(shape, &mut clearance).await?
        };
        let is_repeatable = self.is_repeatable_read(statement, &clearance);
        let admitted = self.now;
        if is_repeatable
            && shape.cheapness.is_trusted()
            && clearance.measurement.is_none()
            && let Some((work, rows)) = self.run_in_batch(statement).await?
        {
            self.account(shape, &clearance, Sent { at: admitted, work: Some(work), rows: Some(rows) });
            turn.finish(&self.tenant.limits, self.now);
            self.leave_seat(turn.seat, shape, None);
            self.note_conduct(effects);
            return Ok(None);
        }
        self.borrow_from(turn.seat.as_ref(), self.need_of(statement)).await?;
        if let Some(measurement) = &mut clearance.measurement {
            Box::pin(self.start_measuring(measurement)).await?;
        }
        let (substituted, statement_id) = self.send(statement, &clearance).await?;

        let started = Instant::now();
        let thread = self.held()?.thread();
        self.start_turn(&mut turn, statement, &clearance, thread, started);
        let wants_cursor = matches!(&statement.form, Form::Execute(execution) if execution.wants_cursor());
        let plan = Plan {
            expect: if wants_cursor { Expect::Cursor } else { Expect::Results },
            substituted: substituted.as_deref(),
            reports_changes: self.reports_changes_of(effects),
            ..self.plan()
        };
        let mut oversight = Oversight::of(statement, &clearance, &mut turn, self.pins);
        let relayed = self.relay_under(Some(&mut oversight), plan).await;
        self.now = Instant::now();
        let work = turn.finish(&self.tenant.limits, self.now);
        self.account(shape, &clearance, Sent { at: started, work, rows: rows_of(&relayed) });
        let (summary, work) = (relayed?, work.unwrap_or_default());
        self.leave_seat(turn.seat, shape, Some(&summary));
        if is_repeatable {
            shape.cheapness.record_run(&summary, self.wire.output.len(), work);
        }

        self.note_values(shape, clearance.standing, &summary);
        self.note_pins(effects, clearance.standing, &summary);
        self.note_conduct(effects);
        self.note_growth(shape, clearance.catalog.as_deref(), &summary);
        if !effects.variables.is_empty() || effects.has(CHANGES_SESSION) || summary.new_database.is_some() {
            Box::pin(self.note_changes(statement, &summary)).await;
        }
        if is_new {
            self.doubt_functions(shape);
        }
        if let (Some(key), Some(changes)) = (memo_key, &mut self.leftovers.changes)
            && summary.error.is_none()
            && summary.warnings == 0
        {
            let packet = self.wire.output.get(frame::HEADER..);
            changes.memo = packet.map(|packet| Pending { key, packet: packet.to_vec() });
        }
        if let Some(measurement) = clearance.measurement.filter(|_| summary.error.is_none() && !wants_cursor)
        {
            // The client has its whole answer, so a failure here has nobody to go to.
            Box::pin(self.finish_measuring(*measurement, work)).await.map_err(|_| Stop::Closed)?;
        }
        let has_cursor =
            wants_cursor && summary.status.is_some_and(|status| status.contains(Status::CURSOR_EXISTS));
        Ok(statement_id.filter(|_| has_cursor))
    }

    /// Starts the layers' clocks.
    fn start_turn(
        &self,
        turn: &mut Turn,
        statement: &Statement<'_>,
        clearance: &Clearance,
        thread: u32,
        now: Instant,
    ) {
        let shape = statement.shape;
        turn.seat.as_ref().inspect(|seat| seat.start(thread, now));
        match &mut turn.ticket {
            Some(ticket) => {
                if self.may_run_away(statement, clearance) {
                    // A runaway raises the prediction, which must not excuse the next one.
                    let predicted =
                        if shape.runaways.load().is_none() { clearance.predicted } else { Duration::ZERO };
                    ticket.allowance = runaway::allowance(predicted, &self.tenant.limits);
                }
                ticket.start(thread, shape.effects.has(Traits::WAITS), now);
            }
            None if clearance.is_job => {
                self.budget.job_thread.store(thread, Relaxed);
                *self.budget.job_clock.lock() = Some((now, Duration::ZERO));
            }
            None => {}
        }
    }

    fn need_of(&self, statement: &Statement<'_>) -> Need {
        let (shape, effects) = (statement.shape, &statement.shape.effects);
        let may_move = self.tenant.limits.pooling && !matches!(statement.form, Form::Execute(_));
        let is_plain_select = shape.kind == Kind::Select && effects.pins.is_empty() && !shape.needs_catalog();
        if effects.pins.contains(Pins::COUNTERS) {
            Need::Unused
        } else if (is_plain_select || effects.action == Action::Use) && may_move {
            Need::AnyDatabase
        } else {
            Need::Usual
        }
    }

    /// Queues the statement on the held connection. Returns how its text was changed, and the backend's
    /// prepared statement if it is one.
    async fn send(
        &mut self,
        statement: &Statement<'_>,
        clearance: &Clearance,
    ) -> Result<(Option<Box<Substituted>>, Option<u32>), Stop> {
        let effects = &statement.shape.effects;
        let uses_insert_id = effects.has(Traits::USES_INSERT_ID)
            || clearance.standing.runs_code
            || self.context.settings.auto_is_null;
        let own_id = self.leftovers.insert_id.filter(|_| uses_insert_id);
        let insert_id =
            own_id.filter(|id| self.lease.as_ref().is_some_and(|lease| lease.insert_id != Some(*id)));
        let reads_values = effects.has(Traits::READS_VALUES) || clearance.standing.reads_found_rows;
        if insert_id.is_some() || reads_values && matches!(statement.form, Form::Execute(_)) {
            self.save_leftovers().await?;
        }
        let substituted = match reads_values {
            true => Box::pin(self.substitute(statement, clearance.standing)).await?,
            false => statement.rewritten.cloned().map(Box::new),
        };
        let sql = substituted.as_ref().map_or(statement.sql, |substituted| &substituted.sql);
        let mut prepared = None;
        if let Form::Execute(execution) = &statement.form {
            prepared = Some(self.backend_statement(execution, substituted.is_some().then_some(sql)).await?);
        }
        // A KILL that came during the preparations stops the statement before it starts.
        if self.client.is_marked(Signal::CLOSE) {
            return Err(Stop::Closed);
        }
        if self.client.take(Signal::KILL_QUERY) {
            return Err(interrupted());
        }
        let may_show_others_warnings = (effects.has(Traits::OPAQUE) || effects.action == Action::Batch)
            && self.leftovers.conditions.saved().is_some();
        let lease = self.held()?;
        if may_show_others_warnings && lease.has_conditions {
            Box::pin(lease.clear_conditions()).await?;
        }
        if let Some(id) = insert_id {
            // It cannot fail, so the statement follows without waiting for the answer.
            lease.put_query(format!("SET last_insert_id={id}"));
        }
        match (&statement.form, prepared) {
            (Form::Execute(execution), Some(id)) => execution.put(lease, id),
            (Form::SelectDatabase { name }, _) => lease.put_command(command::INIT_DB, name),
            (Form::Text { attributes }, _) => lease.put(|p| {
                p.reserve(1 + attributes.len() + sql.len());
                p.put_u8(command::QUERY);
                p.put_slice(attributes);
                p.put_slice(sql);
            }),
            (Form::Execute(_), None) => return Err(Stop::Closed),
        }
        if insert_id.is_some() {
            Box::pin(lease.read()).await?;
            lease.insert_id = insert_id;
        }
        Ok((substituted, prepared))
    }
}

const CHANGES_SESSION: Traits =
    Traits::SELECTS_DATABASE.union(Traits::TAKES_LOCK).union(Traits::RELEASES_LOCK);
