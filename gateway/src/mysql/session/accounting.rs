//! What a statement cost, told to the layers, the metrics, the statistics and the history.

use std::time::{Duration, Instant};

use fairgate_scorer::Kind;

use super::Session;
use super::prejudge::Clearance;
use super::statement::{Form, Statement};
use crate::admission::shape::Shape;
use crate::mysql::Stop;
use crate::protocol::response::Summary;
use crate::sql::effects::Traits;
use crate::statistics::{Example, MAX_EXAMPLE_BYTES, Run};

/// What became of a statement that was sent.
pub struct Sent {
    pub at: Instant,
    /// `None` for one that is exempt.
    pub work: Option<Duration>,
    /// `None` if it failed.
    pub rows: Option<u64>,
}

/// The rows that a statement returned or changed, unless it failed.
pub fn rows_of(relayed: &Result<Summary, Stop>) -> Option<u64> {
    let summary = relayed.as_ref().ok().filter(|summary| summary.error.is_none())?;
    Some(summary.rows.saturating_add(summary.total_affected_rows))
}

impl Session {
    /// How long the statement had been in the gateway when its last wait ended.
    pub(super) fn waited(&self) -> Duration {
        self.arrived.map_or(Duration::ZERO, |arrived| self.now.saturating_duration_since(arrived))
    }

    /// Counts a statement that has ended, and charges the tenant for its work. All that came between its arrival
    /// and its sending is its wait, whatever queue that was in.
    pub(super) fn account(&mut self, shape: &Shape, clearance: &Clearance, sent: Sent) {
        let Sent { at, work, rows } = sent;
        let waited = at.saturating_duration_since(self.arrived.take().unwrap_or(at));
        let time = self.now.saturating_duration_since(at);
        self.budget.metrics.statements.inc();
        self.gateway.metrics.latency.observe((waited + time).as_secs_f64());
        let run = Run {
            waited,
            time,
            work: work.unwrap_or_default(),
            server: match work {
                None if clearance.is_job => {
                    let clock = self.budget.job_clock.lock().take_if(|(sent, _)| *sent == at);
                    time.saturating_sub(clock.map_or(Duration::ZERO, |(_, waited)| waited))
                }
                Some(work) if !clearance.is_own => work,
                _ => Duration::ZERO,
            },
            rows: rows.unwrap_or(0),
            has_failed: rows.is_none(),
        };
        self.is_example = self.budget.statistics.count_run(shape, clearance.judged.as_deref(), run, self.now);
        self.budget.record_wait(shape, waited, clearance.is_job);
        let Some(work) = work.or((!clearance.is_job).then_some(Duration::ZERO)) else { return };
        if clearance.is_own {
            self.budget.metrics.work.inc_by(work.as_secs_f64());
        } else {
            self.budget.record_work(shape, work, &self.tenant.limits, self.now);
        }
        shape.record_work(work);
        if let Some(judged) = &clearance.judged {
            judged.rulings.lock().record_run(work, clearance.measurement.is_some());
        }
    }

    /// Records why a statement got no answer from the server.
    pub(super) async fn account_for_stop(&mut self, statement: &Statement<'_>, stop: &mut Stop) {
        let (shape, waited) = (statement.shape, self.waited());
        let mut is_recorded = false;
        if let Stop::Refused(refusal) | Stop::Closing(refusal) = stop {
            self.budget.record_refusal(refusal, Some(shape));
            is_recorded = refusal.incident.is_some();
        }
        if self.arrived.is_none() {
            return;
        }
        if !is_recorded {
            // Its client gave up, or was killed.
            self.budget.record_wait(shape, waited, false);
        }
        let judged = match &statement.form {
            Form::Execute(execution) if matches!(stop, Stop::Refused(_)) && shape.routing.is_none() => {
                let database = execution.source.context.database.as_ref();
                &self.budget.shape_of(&statement.text(), statement.syntax, database).await
            }
            _ => shape,
        };
        self.is_example = self.budget.statistics.count_unsent(shape, judged, waited, self.now);
    }

    /// Only of the kinds that are scored by the rows that they read. Others may hold a password.
    pub(super) fn keep_example(&self, statement: &Statement<'_>) {
        let Statement { sql, syntax, shape, form, .. } = statement;
        let is_read = matches!(shape.kind, Kind::Select | Kind::Update | Kind::Delete)
            || shape.kind == Kind::Insert && shape.effects.has(Traits::SETS_FOUND_ROWS);
        if !is_read {
            return;
        }
        let text = (sql.len() <= MAX_EXAMPLE_BYTES).then(|| statement.text());
        let text = text.filter(|text| text.len() <= MAX_EXAMPLE_BYTES);
        let database = match form {
            Form::Execute(execution) if shape.routing.is_none() => execution.source.context.database.clone(),
            _ => self.database().cloned(),
        };
        let example = text.map(|text| Example {
            sql: text.into(),
            syntax: *syntax,
            database,
            login: self.login.clone(),
        });
        self.budget.statistics.keep_example(shape, example, self.now);
    }
}
