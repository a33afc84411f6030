//! Puts logged statements before layer 1 and the size limits. It leaves no mark on a tenant's live state.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fairgate_config::{Limits, Mode};
use fairgate_scorer::{Analysis, Growth, Kind, Measured, Outcome, Syntax, Verdict, explain_statement};
use tokio::sync::Mutex;

use super::messages::{Doubt, Fate, Ground, Judgement, LoggedCost, LoggedShape, Sample};
use super::probe::Prober;
use super::terms::default_syntax;
use crate::admission::catalog::Catalog;
use crate::admission::ruling::{Basis, DEAR_RUN, Decision};
use crate::admission::shape::{Shape, qualified};
use crate::admission::size;
use crate::backend::BackendError;
use crate::control::Entry;
use crate::control::names::is_system_database;
use crate::error::{self, Refusal};
use crate::gateway::Gateway;
use crate::mysql::session::prejudge::is_restore;
use crate::mysql::session::probe::{Case, MAX_TABLES, planning_setting, under};
use crate::sql::effects::Traits;
use crate::sql::harmless::is_harmless;
use crate::tenant::{Login, Rule};

/// After this long, a request is answered with what has been judged.
const BATCH_TIME: Duration = Duration::from_secs(3);
const MAX_CATALOGS: usize = 8;
/// The databases of one statement whose tables are read, besides its tenant's.
const MAX_FOREIGN_DATABASES: usize = 8;

/// However many replays run, they hold one connection, and have one query waiting for the admin's.
static TURN: Mutex<()> = Mutex::const_new(());

/// Judges at least the first of `shapes`, and as many more as there is time for.
pub async fn judge(
    gateway: &Gateway,
    entry: Option<&Entry>,
    limits: &Limits,
    shapes: Vec<LoggedShape>,
) -> Result<Vec<Judgement>, BackendError> {
    let _turn = TURN.lock().await;
    let (started, syntax) = (Instant::now(), default_syntax(&gateway.backend));
    let prober = Prober::new(gateway.backend.clone(), syntax);
    let mut judge = Judge { gateway, entry, limits, syntax, prober, catalogs: HashMap::new() };
    let mut judgements = Vec::new();
    for shape in shapes {
        judgements.push(judge.shape(shape).await?);
        if started.elapsed() > BATCH_TIME {
            break;
        }
    }
    Ok(judgements)
}

struct Judge<'a> {
    gateway: &'a Gateway,
    entry: Option<&'a Entry>,
    limits: &'a Limits,
    syntax: Syntax,
    prober: Prober,
    /// By the databases that they cover.
    catalogs: HashMap<Vec<String>, Arc<Catalog>>,
}

/// All that a sample's text says.
struct Subject {
    shape: Shape,
    analysis: Analysis,
    database: Option<String>,
    /// `None` if it reads no rows.
    explain: Option<Result<Vec<u8>, Doubt>>,
    is_restore: bool,
    /// A log does not show the settings by which the gateway knows a dump tool, but it shows its spelling.
    is_by_dump_tool: bool,
    cost: Option<LoggedCost>,
}

impl Subject {
    fn of(Sample { sql, cost }: Sample, syntax: Syntax, database: Option<String>) -> Self {
        let shape = Shape::of(&sql, syntax, database.as_deref());
        let vet = |explain: Vec<u8>| {
            is_harmless(&explain, syntax)
                .then(|| under(planning_setting(&sql, syntax), &explain))
                .ok_or(Doubt::Unsafe)
        };
        Self {
            analysis: Analysis::of(&sql, syntax),
            explain: explain_statement(&sql, syntax).map(vet),
            is_restore: is_restore(&shape, &sql),
            is_by_dump_tool: shape.is_dump && sql.starts_with(b"SELECT /*!40001 SQL_NO_CACHE */"),
            shape,
            database,
            cost,
        }
    }

    /// Whether it works on a table that the server does not have now.
    fn misses_a_table(&self, catalog: &Catalog) -> bool {
        let is_missing = |table: &_| catalog.table(table).is_none();
        let own = self
            .shape
            .tables
            .iter()
            .filter(|table| !table.database.as_deref().is_some_and(is_system_database));
        matches!(
            self.shape.kind,
            Kind::Select | Kind::Update | Kind::Delete | Kind::Alter | Kind::CreateIndex
        ) && own.into_iter().any(is_missing)
    }
}

impl<'a> Judge<'a> {
    async fn shape(&mut self, logged: LoggedShape) -> Result<Judgement, BackendError> {
        let login = self.login(logged.user.as_deref());
        let mut worst: Option<Judgement> = None;
        for sample in logged.samples {
            let (syntax, database) = (self.syntax, logged.database.clone());
            let subject = tokio::task::spawn_blocking(move || Subject::of(sample, syntax, database)).await;
            let judgement = self.sample(subject.map_err(std::io::Error::other)?, login).await?;
            let is_settled = !judgement.depends_on_values || judgement.code.is_some();
            worst = worst.filter(|worst| worst.outcome >= judgement.outcome).or(Some(judgement));
            if is_settled {
                break;
            }
        }
        Ok(worst.unwrap_or_default())
    }

    /// An adopted account's key is known only once a client has logged in with it.
    fn login(&self, user: Option<&str>) -> Option<&'a Login> {
        self.entry?.logins.iter().map(|login| &**login).find(|login| {
            let account = &login.account;
            user.is_none_or(|user| user == account.user)
                && login.suspended.is_none()
                && account.key().is_some()
        })
    }

    /// In the order in which the gateway checks a statement.
    async fn sample(&mut self, subject: Subject, login: Option<&Login>) -> Result<Judgement, BackendError> {
        let shape = &subject.shape;
        let rule = self.entry.and_then(|entry| entry.tenant.rules.get(&shape.fingerprint).copied());
        if rule == Some(Rule::Deny) {
            return Ok(refused(error::DENIED.with("The DBA has denied this fingerprint."), Ground::Rule));
        }
        // A log does not say how much of SLEEP or GET_LOCK was waiting, and has EXECUTE's statement once more.
        let is_uncharged = shape.effects.has(Traits::WAITS | Traits::DYNAMIC);
        if !shape.needs_catalog() {
            return Ok(Judgement { is_uncharged, ..Judgement::default() });
        }
        let own = self.entry.map_or_else(Vec::new, |entry| entry.tenant.databases.clone());
        let named = shape.tables.iter().filter_map(|table| table.database.as_ref()).chain(&subject.database);
        let foreign: BTreeSet<_> =
            named.filter(|name| !own.contains(name) && !is_system_database(name)).collect();
        let all = own.iter().chain(foreign.into_iter().take(MAX_FOREIGN_DATABASES)).cloned().collect();
        let catalog = self.catalog(all).await?;
        let standing = shape.standing(&catalog, 0);
        let growth = if standing.hides_inserts { &Growth::Bytes } else { &shape.growth };
        if self.limits.size_mode == Mode::Enforce
            && self.entry.is_some()
            && let Err(refusal) = size::check(growth, &*self.catalog(own).await?, self.limits)
        {
            return Ok(refused(refusal, Ground::Tables));
        }

        let rows = |table: &_| catalog.rows(&qualified(table, subject.database.as_deref()));
        let (misses_a_table, kind) = (subject.misses_a_table(&catalog), shape.kind);
        let is_dump = subject.is_by_dump_tool && standing.reads_base_tables && !standing.calls_routines;
        // Such a run is measured whatever the sizes say.
        let is_dear = matches!(kind, Kind::Select | Kind::Update | Kind::Delete)
            && subject.cost.is_some_and(|cost| Duration::from_micros(cost.work_microseconds) > DEAR_RUN);
        let mut judgement = if subject.is_restore {
            let reason = Some("a restore".into());
            Judgement { outcome: Fate::Job, reason, ..Judgement::default() }
        } else if standing.calls_routines || is_dear || subject.analysis.matters(&rows, self.limits) {
            self.score(subject, &catalog, login, standing.calls_routines).await?
        } else {
            Judgement::default()
        };
        if is_dump && judgement.outcome == Fate::Refused {
            judgement =
                Judgement { outcome: Fate::Job, reason: Some("a dump".into()), ..Judgement::default() };
        }
        judgement.outcome = match (judgement.outcome, self.limits.prejudge_mode) {
            (Fate::Passed, _) if misses_a_table => Fate::Unjudged,
            (Fate::Refused, Mode::Off) => Fate::Passed,
            (Fate::Refused, _) if rule == Some(Rule::Allow) => Fate::Allowed,
            (Fate::Refused, Mode::Throttle) => Fate::Slowed,
            (outcome, _) => outcome,
        };
        // An ALTER that is let through in spite of its refusal is a job too.
        let is_big_alter = judgement.code.is_some() && matches!(kind, Kind::Alter | Kind::CreateIndex);
        judgement.is_uncharged = is_uncharged || is_big_alter || judgement.outcome == Fate::Job;
        Ok(judgement)
    }

    async fn score(
        &mut self,
        subject: Subject,
        catalog: &Catalog,
        login: Option<&Login>,
        calls_routines: bool,
    ) -> Result<Judgement, BackendError> {
        let Subject { shape, analysis, database, explain, cost, .. } = subject;
        let database = database.as_deref();
        let plan = match (explain, login) {
            (None, _) => Ok(None),
            (Some(Err(doubt)), _) => Err(doubt),
            (Some(Ok(_)), None) => Err(Doubt::NoLogin),
            (Some(Ok(sql)), Some(login)) => {
                // The target of CREATE TABLE ... SELECT need not exist, and is not in the probe.
                let read =
                    &shape.tables[usize::from(shape.kind == Kind::CreateTable).min(shape.tables.len())..];
                if calls_routines || !self.prober.are_harmless(read, catalog).await? {
                    Err(Doubt::Unsafe)
                } else {
                    self.prober.explain(login, database, &sql).await.map(Some)
                }
            }
        };
        let no_plan = match &plan {
            Ok(Some(Err(_))) => Some(Doubt::NoAnswer),
            other => other.as_ref().err().copied(),
        };
        let mut case = Case {
            analysis,
            tables: HashMap::new(),
            plan: plan.ok().flatten(),
            probe: None,
            exact: 0,
            is_complete: true,
        };
        let names = case.analysis.tables.clone().into_iter().chain(case.tables_asked_for(self.limits));
        for name in names.take(2 * MAX_TABLES) {
            let table = self.gateway.catalogs.describe(catalog, &qualified(&name, database)).await;
            case.tables.extend(table.map(|table| (name, table)));
        }

        let Some(estimate) = case.verdict(None, self.limits) else {
            return Ok(Judgement { outcome: Fate::Unjudged, ..Judgement::default() });
        };
        let measured = cost.and_then(|cost| case.verdict(Some(measured(cost, &estimate)), self.limits));
        let is_weak = estimate.is_doubtful || no_plan.is_some() && estimate.value_dependent;
        // What the plan refuses beyond doubt does not run. Otherwise the gateway would go by a trial or a run.
        let (verdict, basis, ground) = match measured {
            Some(measured) if estimate.outcome == Outcome::Pass || is_weak => {
                (measured, Basis::Measurement, Ground::Log)
            }
            _ if case.has_plan() => (estimate, Basis::Estimate, Ground::Plan),
            _ => (estimate, Basis::Guess, Ground::Tables),
        };
        let judgement = match Decision::of(&verdict, shape.fingerprint, basis) {
            Decision::Refuse(refusal) => refused(refusal, ground),
            Decision::Job => Judgement {
                outcome: Fate::Job,
                reason: Some(verdict.reasons.join("; ")),
                ..Judgement::default()
            },
            _ => Judgement::default(),
        };
        Ok(Judgement {
            basis: Some(ground),
            no_plan,
            score: Some(verdict.score),
            limit: if let Outcome::Refuse(breach) = &verdict.outcome { Some(breach.allowed) } else { None },
            advice: verdict.advice,
            depends_on_values: verdict.value_dependent,
            needs_trial: verdict.is_doubtful,
            ..judgement
        })
    }

    async fn catalog(&mut self, databases: Vec<String>) -> Result<Arc<Catalog>, BackendError> {
        if let Some(catalog) = self.catalogs.get(&databases) {
            return Ok(catalog.clone());
        }
        let started = Instant::now();
        let mut catalog = self.gateway.catalogs.load(&databases).await?;
        catalog.bytes = catalog.databases.values().flat_map(HashMap::values).map(|table| table.bytes).sum();
        // Leaves the connection to the tenants' own statements for at least half of the time.
        tokio::time::sleep(started.elapsed()).await;
        if self.catalogs.len() == MAX_CATALOGS {
            self.catalogs.clear();
        }
        Ok(self.catalogs.entry(databases).or_insert(catalog.into()).clone())
    }
}

fn refused(refusal: Refusal, ground: Ground) -> Judgement {
    Judgement {
        outcome: Fate::Refused,
        basis: Some(ground),
        code: Some(refusal.code.number),
        reason: Some(refusal.message),
        ..Judgement::default()
    }
}

/// A logged run as the gateway would have counted it. The log counts a row again when it leaves a sort.
fn measured(cost: LoggedCost, estimate: &Verdict) -> Measured {
    let recounted = if estimate.rows_sorted > 0 { cost.rows_sent.min(cost.rows_examined / 2) } else { 0 };
    let rows_examined = cost.rows_examined - recounted;
    let work = Duration::from_micros(cost.work_microseconds);
    Measured { rows_examined, rows_sorted: estimate.rows_sorted.min(rows_examined), work }
}
