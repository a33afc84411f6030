//! Layer 1 and the size limits for one command: passes it, makes it a background job, or refuses it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use fairgate_config::Mode;
use fairgate_scorer::{Growth, Kind, Syntax, Verdict};

use super::Session;
use super::probe::{Case, Measurement};
use super::statement::{Form, Statement};
use crate::admission::budget::check_rule;
use crate::admission::catalog::Catalog;
use crate::admission::ruling::{Basis, DEAR_RUN, Decision, Finding, Hearing};
use crate::admission::shape::{Shape, Standing, exact_key, qualified};
use crate::admission::size;
use crate::error::Refusal;
use crate::mysql::Stop;
use crate::sql::arguments::bare_call;
use crate::sql::effects::{Action, Traits};

/// An INSERT this long, with all its rows in its text, is part of a restore. Dump tools write about 1 MB.
pub const RESTORE_BYTES: usize = 512 * 1024;

/// The statement whose shape keeps the record of hidden work outside procedures.
const HIDDEN_WORK: &[u8] = b"BEGIN NOT ATOMIC END";

/// What layer 1 says of a command that may run.
#[derive(Default)]
pub struct Clearance {
    pub is_job: bool,
    /// It would have been refused, and is paced instead.
    pub is_throttled: bool,
    /// The DBA has allowed its fingerprint.
    pub is_allowed: bool,
    /// The gateway runs it itself, so it is nothing to the server.
    pub is_own: bool,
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
        clearance.is_job = is_restore(shape, statement.sql);
        if shape.effects.action == Action::Batch || shape.effects.has(Traits::DYNAMIC) {
            clearance.is_job = false;
            Box::pin(self.judge_parts(statement, &catalog, &mut clearance)).await?;
        } else {
            self.enforce_size(shape, clearance.standing, &catalog).await?;
            let may_matter = clearance.standing.matters != Some(false)
                || outgrows_its_tables(shape)
                || hides_work(shape, clearance.standing);
            if may_matter && self.is_judged(shape, is_allowed) {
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
        check_rule(&self.tenant, shape)
    }

    /// Even with layer 1 out of the way, jobs must be recognised to be exempt from the other layers.
    pub(super) fn is_judged(&self, shape: &Shape, is_allowed: bool) -> bool {
        shape.is_dump || rebuilds(shape) || !is_allowed && self.tenant.limits.prejudge_mode != Mode::Off
    }

    pub(super) fn check_size(&self, growth: &Growth, catalog: &Catalog) -> Result<(), Refusal> {
        if self.tenant.limits.size_mode == Mode::Off {
            Ok(())
        } else {
            size::check(growth, catalog, &self.tenant.limits)
        }
    }

    pub(super) async fn enforce_size(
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
            if !hides_work(&shape, clearance.standing) && !self.matters(&shape, subject, catalog).await {
                return Ok(());
            }
            // From here on it is the same statement as its text form, and shares that one's verdicts.
            text = statement.text();
            subject.text = &text;
            shape = self.budget.shape_of(&text, subject.syntax, subject.database).await;
        }
        if let Some((finding, case)) = self.decide(&shape, subject, catalog).await? {
            let Some(predicted) = self.apply(finding, &shape, clearance.standing, clearance)? else {
                clearance.is_job = true;
                return Ok(());
            };
            if !statement.shape.has_run() || clearance.is_throttled {
                clearance.predicted = clearance.predicted.max(predicted);
            }
            clearance.measurement = case.map(|case| Box::new(Measurement::of(case, shape.clone())));
            clearance.judged = Some(shape.clone());
        }
        if hides_work(&shape, clearance.standing) {
            let exact = exact_key(subject.text, 0);
            self.judge_hidden(statement, &shape, subject, exact, catalog, clearance).await?;
        }
        Ok(())
    }

    /// Judges work that only a run shows, by what its like has cost: calls of one procedure, or all other such
    /// statements of the tenant. Neither new arguments nor a new fingerprint then make a clean record.
    pub(super) async fn judge_hidden(
        &mut self,
        command: &Statement<'_>,
        shape: &Shape,
        subject: Subject<'_>,
        exact: u128,
        catalog: &Catalog,
        clearance: &mut Clearance,
    ) -> Result<(), Stop> {
        let call = (shape.kind == Kind::Call).then(|| bare_call(subject.text, subject.syntax)).flatten();
        let kin = self
            .budget
            .shape_of(call.as_deref().unwrap_or(HIDDEN_WORK), subject.syntax, subject.database)
            .await;
        kin.standing(catalog, self.budget.revision.load(Relaxed));
        let (finding, wants_measuring) = {
            let mut rulings = kin.rulings.lock();
            let finding = rulings
                .find(|| exact, self.now)
                .filter(|found| matches!(found.decision, Decision::Refuse(_)));
            (finding.or_else(|| rulings.presume(shape.fingerprint, self.now)), rulings.wants_measuring(false))
        };
        if let Some(finding) = finding {
            let predicted = self.apply(finding, shape, Standing::default(), clearance)?;
            clearance.predicted = clearance.predicted.max(predicted.unwrap_or_default());
        }
        if (wants_measuring || !command.shape.has_run()) && self.may_measure() {
            let case = Case::hidden(self.budget.analyse(subject.text, subject.syntax).await, exact);
            clearance.measurement = Some(Box::new(Measurement::of(case, kin.clone())));
        }
        clearance.judged = Some(kin);
        Ok(())
    }

    /// The predicted time of a statement that may run, or `None` for a job.
    pub(super) fn apply(
        &self,
        finding: Finding,
        shape: &Shape,
        standing: Standing,
        clearance: &mut Clearance,
    ) -> Result<Option<Duration>, Refusal> {
        match finding.decision {
            Decision::Pass(predicted) => Ok(Some(predicted)),
            Decision::Job => Ok(None),
            Decision::Refuse(_) if self.is_dump_by_tool(shape, standing) => Ok(None),
            Decision::Refuse(refusal) => {
                let mode = if self.check_rule(shape)? { Mode::Off } else { self.tenant.limits.prejudge_mode };
                clearance.is_throttled |= mode == Mode::Throttle;
                self.budget.rule(mode, refusal).map(|()| (!rebuilds(shape)).then_some(finding.predicted))
            }
        }
    }

    /// A dump tool may filter and sort as its user likes. mysqldump and mariadb-dump are known by a setting that
    /// they make before each table, and mydumper by its character set.
    fn is_dump_by_tool(&self, shape: &Shape, standing: Standing) -> bool {
        let settings = &self.context.settings;
        shape.is_dump
            && standing.reads_base_tables
            && !standing.calls_routines
            && (settings.assigned("sql_quote_show_create").is_some()
                || settings.assigned("character_set_client") == Some("'binary'"))
    }

    /// Whether the statement's tables are big enough to break a limit.
    pub(super) async fn matters(&self, shape: &Shape, subject: Subject<'_>, catalog: &Catalog) -> bool {
        let standing = shape.standing(catalog, self.budget.revision.load(Relaxed));
        if outgrows_its_tables(shape) {
            return true;
        }
        if let Some(matters) = standing.matters {
            return matters;
        }
        let database = subject.database.map(|name| &**name);
        let may_read = !shape.tables.is_empty() || shape.effects.has(Traits::USES_TABLES);
        // What stored code examines shows only when it runs.
        let matters = standing.calls_routines && shape.kind != Kind::Call
            || may_read
                && self
                    .budget
                    .analyse(subject.text, subject.syntax)
                    .await
                    .matters(&|table| catalog.rows(&qualified(table, database)), &self.tenant.limits);
        shape.set_matters(standing, matters);
        matters
    }

    /// `None` if it does not matter. The case comes with a finding that the run should be measured for.
    pub(super) async fn decide(
        &mut self,
        shape: &Shape,
        subject: Subject<'_>,
        catalog: &Catalog,
    ) -> Result<Option<(Finding, Option<Case>)>, Stop> {
        if !self.matters(shape, subject, catalog).await {
            return Ok(None);
        }
        let exact = || exact_key(subject.text, 0);
        if let Some(finding) = shape.rulings.lock().find(exact, self.now) {
            return Ok(Some((finding, None)));
        }
        Box::pin(self.reach_finding(shape, subject, catalog)).await.map(Some)
    }

    async fn reach_finding(
        &mut self,
        shape: &Shape,
        subject: Subject<'_>,
        catalog: &Catalog,
    ) -> Result<(Finding, Option<Case>), Stop> {
        let case = self.investigate(shape, subject, catalog).await?;
        let Some(estimate) = case.verdict(None, &self.tenant.limits) else {
            return Ok((Finding::pass(Duration::ZERO), None));
        };
        let standing = shape.standing(catalog, self.budget.revision.load(Relaxed));
        // A statement that runs whatever the verdict is measured instead.
        let is_enforced = self.tenant.limits.prejudge_mode == Mode::Enforce
            && !self.check_rule(shape)?
            && !self.is_dump_by_tool(shape, standing);
        let hearing = {
            let mut rulings = shape.rulings.lock();
            if case.has_plan() && is_enforced && self.may_measure() {
                rulings.hearing(&estimate, shape.has_run(), self.now)
            } else if !case.has_plan()
                && let Some(finding) = rulings.presume(shape.fingerprint, self.now)
            {
                return Ok((finding, None));
            } else {
                Hearing::None
            }
        };
        let tried = match hearing {
            Hearing::None => None,
            Hearing::Waived => return Ok((Finding::pass(shape.predicted()), Some(case))),
            Hearing::Short | Hearing::Full => self.try_out(shape, &case, &estimate, hearing).await?,
        };
        let basis = if case.is_complete { Basis::Estimate } else { Basis::Guess };
        let (verdict, basis) = tried.unwrap_or((estimate, basis));
        let mut rulings = shape.rulings.lock();
        let decision = rulings.record(&verdict, shape.fingerprint, case.exact, basis, self.now);
        let is_measured = self.may_measure() && rulings.wants_measuring(case.has_plan());
        Ok((Finding { decision, predicted: verdict.predicted }, is_measured.then_some(case)))
    }

    /// For EXPLAIN SCORE: the estimate, the decision in force, and the server's plan.
    pub(super) async fn assess(
        &mut self,
        shape: &Shape,
        subject: Subject<'_>,
        catalog: &Catalog,
    ) -> Result<(Verdict, Decision, Option<String>), Stop> {
        let matters = self.matters(shape, subject, catalog).await;
        let case = self.investigate(shape, subject, catalog).await?;
        let verdict = case.verdict(None, &self.tenant.limits).filter(|_| !case.is_misspelt());
        let mut verdict = verdict.ok_or_else(|| case.failure())?;
        if self.is_inspector && !case.analysis.parsed && !case.has_plan() {
            verdict.reasons.push("there is no plan for it, so its syntax has not been checked".to_owned());
        }
        let in_force = shape.rulings.lock().find(|| case.exact, self.now).map(|finding| finding.decision);
        let estimated = Decision::of(&verdict, shape.fingerprint, Basis::Estimate);
        let decision = match (in_force, estimated) {
            (Some(refusal @ Decision::Refuse(_)), _) => refusal,
            (Some(pass @ Decision::Pass(_)), Decision::Refuse(_)) => {
                verdict.reasons.push("passes all the same, going by its runs".to_owned());
                pass
            }
            _ if !matters => Decision::Pass(verdict.predicted),
            (in_force, estimated) => {
                if in_force.is_none() && verdict.is_doubtful {
                    verdict.reasons.push("the estimate is in doubt, so a trial will decide".to_owned());
                }
                estimated
            }
        };
        Ok((verdict, decision, case.plan.and_then(Result::ok)))
    }
}

pub fn is_restore(shape: &Shape, sql: &[u8]) -> bool {
    shape.kind == Kind::Load
        || shape.kind == Kind::Insert
            && sql.len() >= RESTORE_BYTES
            && !shape.effects.has(Traits::SETS_FOUND_ROWS)
}

/// Whether it runs statements that are not in its text, and that no trial may run.
pub(super) fn hides_work(shape: &Shape, standing: Standing) -> bool {
    shape.effects.has(Traits::OPAQUE) || standing.calls_routines && standing.leaves_state
}

/// Whether it has been too slow for the sizes of its tables to be believed.
fn outgrows_its_tables(shape: &Shape) -> bool {
    shape.predicted() > DEAR_RUN
        && !shape.tables.is_empty()
        && matches!(shape.kind, Kind::Select | Kind::Update | Kind::Delete)
}

fn rebuilds(shape: &Shape) -> bool {
    matches!(shape.kind, Kind::Alter | Kind::CreateIndex | Kind::Maintenance)
}
