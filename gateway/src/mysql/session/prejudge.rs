//! Layer 1 and the size limits for one command: passes it, makes it a background job, or refuses it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use fairgate_config::Mode;
use fairgate_scorer::{Growth, Kind, Syntax, Verdict, split_statements};

use super::Session;
use super::probe::{Case, Measurement};
use super::statement::{Form, Statement};
use crate::admission::catalog::Catalog;
use crate::admission::ruling::{Basis, Decision};
use crate::admission::shape::{Shape, Standing, exact_key, qualified};
use crate::admission::size;
use crate::error::{self, Refusal};
use crate::mysql::Stop;
use crate::sql::arguments::{DynamicSql, dynamic_sql, prepared_name, used_database};
use crate::sql::effects::{Action, Traits};
use crate::sql::pins::Pins;
use crate::tenant::Rule;

/// An INSERT this long, with all its rows in its text, is part of a restore. Dump tools write about 1 MB.
pub const RESTORE_BYTES: usize = 512 * 1024;

/// What layer 1 says of a command that may run.
#[derive(Default)]
pub struct Clearance {
    pub is_job: bool,
    /// It would have been refused, and is paced instead.
    pub is_throttled: bool,
    /// The DBA has allowed its fingerprint.
    pub is_allowed: bool,
    pub predicted: Duration,
    pub catalog: Option<Arc<Catalog>>,
    pub standing: Standing,
    /// The shape whose rulings decided, and should hear how the run went.
    pub judged: Option<Arc<Shape>>,
    pub measurement: Option<Box<Measurement>>,
}

/// One statement with its literals in place.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub text: &'a [u8],
    pub syntax: Syntax,
    pub database: Option<&'a Arc<str>>,
}

impl Session {
    pub(super) async fn prejudge(&mut self, statement: &Statement<'_>) -> Result<Clearance, Stop> {
        let shape = statement.shape;
        let is_allowed = self.check_rule(shape)?;
        let mut clearance = Clearance { predicted: shape.predicted(), is_allowed, ..Clearance::default() };
        if !shape.needs_catalog() {
            return Ok(clearance);
        }
        // A new statement is worth waiting for a reload that is due; a known one goes by what is at hand.
        let catalog =
            match self.gateway.catalogs.at_hand(&self.budget, self.now).filter(|_| shape.has_standing()) {
                Some(catalog) => catalog,
                None => Box::pin(self.fresh_catalog()).await,
            };
        clearance.standing = shape.standing(&catalog, self.budget.revision.load(Relaxed));
        clearance.is_job = shape.kind == Kind::Load
            || shape.kind == Kind::Insert
                && statement.sql.len() >= RESTORE_BYTES
                && !shape.effects.has(Traits::SETS_FOUND_ROWS);
        if shape.effects.action == Action::Batch || shape.effects.has(Traits::DYNAMIC) {
            clearance.is_job = false;
            Box::pin(self.judge_parts(statement, &catalog, &mut clearance)).await?;
        } else {
            self.enforce_size(shape, clearance.standing, &catalog).await?;
            if clearance.standing.matters != Some(false) && self.is_judged(shape, is_allowed) {
                Box::pin(self.judge_single(statement, &catalog, &mut clearance)).await?;
            }
        }
        clearance.catalog = Some(catalog);
        Ok(clearance)
    }

    pub(super) async fn fresh_catalog(&mut self) -> Arc<Catalog> {
        let catalog = self.gateway.catalogs.fresh(&self.budget).await;
        self.now = Instant::now();
        catalog
    }

    /// Applies the DBA's rule for the fingerprint. Returns whether that exempts it from scoring.
    pub(super) fn check_rule(&self, shape: &Shape) -> Result<bool, Refusal> {
        let rule = self.tenant.rules.get(&shape.fingerprint);
        if rule == Some(&Rule::Deny) {
            let message = format!(
                "The DBA has denied statements with the fingerprint {:016x}. Ask the DBA.",
                shape.fingerprint
            );
            return Err(error::DENIED.with(message));
        }
        Ok(rule == Some(&Rule::Allow))
    }

    /// Even with layer 1 out of the way, jobs must be recognised to be exempt from the other layers.
    fn is_judged(&self, shape: &Shape, is_allowed: bool) -> bool {
        may_be_job(shape) || !is_allowed && self.tenant.limits.prejudge_mode != Mode::Off
    }

    pub(super) fn check_size(&self, growth: &Growth, catalog: &Catalog) -> Result<(), Refusal> {
        if self.tenant.limits.size_mode == Mode::Off {
            Ok(())
        } else {
            size::check(growth, catalog, &self.tenant.limits)
        }
    }

    async fn enforce_size(
        &mut self,
        shape: &Shape,
        standing: Standing,
        catalog: &Catalog,
    ) -> Result<(), Stop> {
        let growth = if standing.hides_inserts { &Growth::Bytes } else { &shape.growth };
        if self.check_size(growth, catalog).is_ok() {
            return Ok(());
        }
        // The tenant may have made room since the catalog was read.
        let catalog = Box::pin(self.fresh_catalog()).await;
        let outcome = self.check_size(growth, &catalog);
        Ok(outcome.or_else(|refusal| self.budget.rule(self.tenant.limits.size_mode, refusal))?)
    }

    async fn judge_single(
        &mut self,
        statement: &Statement<'_>,
        catalog: &Arc<Catalog>,
        clearance: &mut Clearance,
    ) -> Result<(), Stop> {
        let mut shape = statement.shape.clone();
        let database = match &statement.form {
            Form::Execute(execution) => execution.source.context.database.clone(),
            _ => self.context.database.clone(),
        };
        let mut subject =
            Subject { text: statement.sql, syntax: statement.syntax, database: database.as_ref() };
        let text;
        if matches!(statement.form, Form::Execute(_)) {
            if !self.matters(&shape, subject, catalog).await {
                return Ok(());
            }
            // From here on it is the same statement as its text form, and shares that one's verdicts.
            text = statement.text();
            subject.text = &text;
            shape = self.budget.shape_of(&text, subject.syntax, subject.database).await;
        }
        let Some((decision, case)) = self.decide(&shape, subject, catalog).await? else { return Ok(()) };
        match self.apply(decision, &shape, clearance)? {
            None => clearance.is_job = true,
            Some(predicted) => {
                if !statement.shape.has_run() {
                    clearance.predicted = clearance.predicted.max(predicted);
                }
                let may_measure = !self.pins.intersects(Pins::COUNTERS | Pins::NEXT_TRANSACTION);
                let case =
                    case.filter(|case| may_measure && shape.rulings.lock().wants_measuring(case.has_plan()));
                clearance.measurement = case.map(|case| Box::new(Measurement::of(case, shape.clone())));
                clearance.judged = Some(shape);
            }
        }
        Ok(())
    }

    /// Judges every statement of a batch, or inside a PREPARE, against the tables as they are before any runs.
    async fn judge_parts(
        &mut self,
        statement: &Statement<'_>,
        catalog: &Arc<Catalog>,
        clearance: &mut Clearance,
    ) -> Result<(), Stop> {
        let (syntax, mut database) = (statement.syntax, self.context.database.clone());
        let parts = self.budget.read_tokens(statement.sql, move |sql| split_statements(sql, syntax)).await;
        if parts.len() > 1 && !self.context.multi_statements {
            // The server will refuse it.
            return Ok(());
        }
        let (mut has_job, mut has_other) = (false, false);
        for (index, part) in parts.into_iter().enumerate() {
            tokio::task::consume_budget().await;
            let part = &statement.sql[part];
            let inner = if statement.shape.effects.has(Traits::DYNAMIC) {
                self.dynamic_text(part, index == 0).await?
            } else {
                None
            };
            let subject =
                Subject { text: inner.as_deref().unwrap_or(part), syntax, database: database.as_ref() };
            let shape = self.budget.shape_of(subject.text, syntax, subject.database).await;
            let is_allowed = self.check_rule(&shape)?;
            let mut is_job = false;
            if shape.needs_catalog() {
                let standing = shape.standing(catalog, self.budget.revision.load(Relaxed));
                clearance.standing.runs_code |= standing.runs_code;
                clearance.standing.leaves_state |= standing.leaves_state;
                self.enforce_size(&shape, standing, catalog).await?;
                if self.is_judged(&shape, is_allowed)
                    && let Some((decision, _)) = self.decide(&shape, subject, catalog).await?
                {
                    is_job = self.apply(decision, &shape, clearance)?.is_none();
                }
            }
            (has_job, has_other) =
                (has_job || is_job, has_other || !is_job && !shape.effects.is_only_settings());
            if shape.effects.action == Action::Use {
                database = used_database(part, syntax).map(Arc::from).or(database);
            }
        }
        clearance.is_job = has_job && !has_other;
        Ok(())
    }

    /// The statement that PREPARE or EXECUTE IMMEDIATE stands for. A variable is read only for the first
    /// statement of a command, since those before a later one may change it.
    async fn dynamic_text(&mut self, sql: &[u8], is_first: bool) -> Result<Option<Vec<u8>>, Stop> {
        let syntax = self.syntax;
        match prepared_name(sql, syntax) {
            Some((name, false)) => drop(self.prepared.named.remove(&name)),
            Some((name, true)) if !self.prepared.named.contains_key(&name) => {
                self.prepared.named.insert(name, self.budget.keep_statement()?);
            }
            _ => {}
        }
        Ok(match self.budget.read_tokens(sql, move |sql| dynamic_sql(sql, syntax)).await {
            Some(DynamicSql::Text(text)) => Some(text),
            Some(DynamicSql::Variable(name))
                if is_first && matches!(self.tenant.limits.prejudge_mode, Mode::Enforce | Mode::Throttle) =>
            {
                self.user_variable(&name).await?
            }
            _ => None,
        })
    }

    /// The predicted time of a statement that may run, or `None` for a job.
    fn apply(
        &self,
        decision: Decision,
        shape: &Shape,
        clearance: &mut Clearance,
    ) -> Result<Option<Duration>, Refusal> {
        match decision {
            Decision::Pass(predicted) => Ok(Some(predicted)),
            Decision::Job => Ok(None),
            Decision::Refuse(refusal) => {
                let mode = if self.check_rule(shape)? { Mode::Off } else { self.tenant.limits.prejudge_mode };
                clearance.is_throttled |= mode == Mode::Throttle;
                self.budget.rule(mode, refusal).map(|()| Some(Duration::ZERO).filter(|_| !may_be_job(shape)))
            }
        }
    }

    /// Whether the statement's tables are big enough to break a limit.
    async fn matters(&self, shape: &Shape, subject: Subject<'_>, catalog: &Catalog) -> bool {
        let standing = shape.standing(catalog, self.budget.revision.load(Relaxed));
        if let Some(matters) = standing.matters {
            return matters;
        }
        let database = subject.database.map(|name| &**name);
        // What stored code examines shows only when a run is measured.
        let matters = standing.calls_routines
            || !shape.tables.is_empty()
                && self
                    .budget
                    .analyse(subject.text, subject.syntax)
                    .await
                    .matters(&|table| catalog.rows(&qualified(table, database)), &self.tenant.limits);
        shape.set_matters(standing, matters);
        matters
    }

    /// `None` if it does not matter. The case comes with a decision that was reached just now.
    async fn decide(
        &mut self,
        shape: &Shape,
        subject: Subject<'_>,
        catalog: &Catalog,
    ) -> Result<Option<(Decision, Option<Case>)>, Stop> {
        if !self.matters(shape, subject, catalog).await {
            return Ok(None);
        }
        let exact = || exact_key(subject.text, 0);
        if let Some(decision) = shape.rulings.lock().find(exact, self.now) {
            return Ok(Some((decision, None)));
        }
        let case = Box::pin(self.investigate(shape, subject, catalog)).await?;
        let decision = match case.verdict(None, &self.tenant.limits) {
            None => Decision::Pass(Duration::ZERO),
            Some(verdict) => {
                let basis = if case.is_complete { Basis::Estimate } else { Basis::Guess };
                shape.rulings.lock().record(&verdict, shape.fingerprint, case.exact, basis, self.now)
            }
        };
        Ok(Some((decision, Some(case))))
    }

    /// For EXPLAIN SCORE: the verdict that a run would get now, with the decision in force if that differs.
    pub(super) async fn assess(
        &mut self,
        shape: &Shape,
        subject: Subject<'_>,
        catalog: &Catalog,
    ) -> Result<(Verdict, Decision), Stop> {
        let matters = self.matters(shape, subject, catalog).await;
        let case = self.investigate(shape, subject, catalog).await?;
        let verdict = case.verdict(None, &self.tenant.limits).ok_or_else(|| case.failure())?;
        let in_force = shape.rulings.lock().find(|| case.exact, self.now);
        let decision = match in_force {
            Some(refusal @ Decision::Refuse(_)) => refusal,
            _ if matters => Decision::of(&verdict, shape.fingerprint, Basis::Estimate),
            _ => Decision::Pass(verdict.predicted),
        };
        Ok((verdict, decision))
    }
}

fn may_be_job(shape: &Shape) -> bool {
    shape.is_dump || matches!(shape.kind, Kind::Alter | Kind::CreateIndex | Kind::Maintenance)
}
