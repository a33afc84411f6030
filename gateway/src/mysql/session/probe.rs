//! What layer 1 asks of the server: a statement's plan before it runs, and the rows that a run examined.
//!
//! Both are charged to the tenant, and happen on the client's own connection, where its temporary tables
//! and locks are. Where the client could notice an EXPLAIN there, a second connection is used; failing
//! that, the scorer goes by indexes and sizes alone.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use fairgate_config::Limits;
use fairgate_scorer::{
    Analysis, Evidence, Flavor, Kind, Measured, Outcome, Syntax, Table, TableName, Verdict, judge,
    judge_unfinished, lacks_semijoins, reading_part,
};

use super::Session;
use super::counters::Counters;
use super::prejudge::{Clearance, Subject};
use crate::admission::catalog::Catalog;
use crate::admission::ruling::Basis;
use crate::admission::shape::{Shape, exact_key, qualified};
use crate::backend::Reply;
use crate::mysql::Stop;
use crate::pool::{Need, Slot};
use crate::protocol::response::Expect;
use crate::protocol::rows::Row;
use crate::protocol::{ErrorPacket, Status, command};
use crate::sql::effects::{Effects, Traits};
use crate::sql::harmless::is_harmless;
use crate::sql::pins::Pins;

pub const PROBE_TIME: Duration = Duration::from_secs(1);
const PROBE_WEIGHT: Duration = Duration::from_millis(1);
/// No server joins more tables than this.
pub const MAX_TABLES: usize = 128;

/// Errors that the statement itself will get too: no access, no database, no such table, column or function.
const DOOMED: [u16; 10] = [1044, 1046, 1049, 1052, 1054, 1109, 1142, 1143, 1146, 1305];
const SYNTAX_ERROR: u16 = 1064;
const UNKNOWN_COLUMN: u16 = 1054;
/// A deadlock or a lock time-out, which may have rolled back the client's transaction.
const LOCK_FAILURES: [u16; 2] = [1205, 1213];

/// All the evidence on one statement.
pub struct Case {
    pub analysis: Analysis,
    /// By the names in the statement.
    pub tables: HashMap<TableName, Arc<Table>>,
    pub plan: Option<Result<String, ErrorPacket>>,
    /// How the plan was had, which is also how a trial can be.
    pub probe: Option<Probe>,
    pub exact: u128,
    /// Whether the server gave all that it can.
    pub is_complete: bool,
}

/// The reading part of a statement, and the way to ask the server about it.
pub struct Probe {
    pub select: Vec<u8>,
    /// The variable that makes the server plan it like the whole statement.
    pub setting: Option<&'static str>,
    is_aside: bool,
    /// Stored functions run during EXPLAIN too, and must not write.
    pub calls_routines: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Question {
    Plan,
    /// What it reads within this time.
    Trial {
        time: Duration,
        /// It queues with the costly statements, whatever its shape usually costs.
        is_costly: bool,
    },
}

/// Starts the gateway's probes and trials, so that the server's logs tell them from the tenant's statements.
pub const OWN_MARK: &[u8] = b"/* fairgate probe */ ";

/// What makes the server plan a statement's reading part as it would the statement.
pub fn planning_setting(sql: &[u8], syntax: Syntax) -> Option<&'static str> {
    lacks_semijoins(sql, syntax).then_some("optimizer_switch = 'semijoin=off'")
}

pub fn under(setting: Option<&str>, sql: &[u8]) -> Vec<u8> {
    let prefix = setting.map(|setting| format!("SET STATEMENT {setting} FOR ")).unwrap_or_default();
    [OWN_MARK, prefix.as_bytes(), sql].concat()
}

impl Case {
    /// For a statement whose work shows only when it is measured.
    pub fn hidden(analysis: Analysis, exact: u128) -> Self {
        Self { analysis, tables: HashMap::new(), plan: None, probe: None, exact, is_complete: false }
    }

    pub fn has_plan(&self) -> bool {
        matches!(self.plan, Some(Ok(_)))
    }

    /// Neither parser takes it. The probe of any other kind is a rewritten text, which proves nothing.
    pub fn is_misspelt(&self) -> bool {
        let is_rejected = matches!(&self.plan, Some(Err(error)) if error.code == SYNTAX_ERROR);
        is_rejected && !self.analysis.parsed && self.analysis.kind == Kind::Select
    }

    /// `None` if the server is going to refuse the statement, with a better message.
    pub fn verdict(&self, measured: Option<Measured>, limits: &Limits) -> Option<Verdict> {
        let mut verdict = self.weigh(measured, |evidence| judge(&self.analysis, evidence, limits))?;
        let calls_routines = self.probe.as_ref().is_some_and(|probe| probe.calls_routines);
        verdict.is_doubtful |= calls_routines && measured.is_none() && verdict.outcome == Outcome::Pass;
        // Without a plan, nothing says that a run stands for those with other values.
        verdict.value_dependent |= measured.is_some() && !self.has_plan();
        Some(verdict)
    }

    /// The refusal that a stopped trial justifies, with whether it is proven.
    pub fn unfinished(&self, so_far: Measured, limits: &Limits) -> Option<(Verdict, bool)> {
        self.weigh(Some(so_far), |evidence| judge_unfinished(&self.analysis, evidence, limits))?
    }

    fn weigh<T>(&self, measured: Option<Measured>, judge: impl FnOnce(&Evidence) -> T) -> Option<T> {
        let plan = match &self.plan {
            // A subquery of SHOW may use the columns of the listing, which the probe lacks.
            Some(Err(error)) if error.code == UNKNOWN_COLUMN && self.analysis.kind == Kind::Other => None,
            Some(Err(error)) if DOOMED.contains(&error.code) => return None,
            Some(Ok(plan)) => Some(plan.as_str()),
            _ => None,
        };
        let tables = |name: &TableName| self.tables.get(name).map(|table| &**table);
        Some(judge(&Evidence { tables: &tables, plan, measured }))
    }

    pub fn tables_asked_for(&self, limits: &Limits) -> Vec<TableName> {
        let asked = RefCell::new(HashSet::new());
        let tables = |name: &TableName| {
            asked.borrow_mut().insert(name.clone());
            None
        };
        let plan = self.plan.as_ref().and_then(|plan| plan.as_deref().ok());
        judge(&self.analysis, &Evidence { tables: &tables, plan, measured: None }, limits);
        asked.into_inner().into_iter().collect()
    }

    pub fn failure(&self) -> Stop {
        self.plan.clone().and_then(Result::err).map_or(Stop::Closed, Stop::Failed)
    }
}

/// A run whose examined rows are being counted.
pub struct Measurement {
    case: Case,
    shape: Arc<Shape>,
    before: Counters,
}

impl Measurement {
    pub fn of(case: Case, shape: Arc<Shape>) -> Self {
        Self { case, shape, before: Counters::default() }
    }
}

impl Session {
    pub(super) async fn investigate(
        &mut self,
        shape: &Shape,
        subject: Subject<'_>,
        catalog: &Catalog,
    ) -> Result<Case, Stop> {
        let syntax = subject.syntax;
        let analysis = self.budget.analyse(subject.text, syntax).await;
        let mut tables = HashMap::new();
        self.describe(analysis.tables.clone(), subject, catalog, &mut tables).await;
        let exact = exact_key(subject.text, 0);
        let mut case = Case { analysis, tables, plan: None, probe: None, exact, is_complete: true };
        let read =
            move |sql: &[u8]| reading_part(sql, syntax).map(|select| (Effects::of(&select, syntax), select));
        let Some((effects, select)) = self.budget.read_tokens(subject.text, read).await else {
            return Ok(case);
        };
        let standing = shape.standing(catalog, self.budget.revision.load(Relaxed));
        let has_side_effects = !effects.pins.is_empty()
            || effects.has(Traits::WAITS | Traits::RELEASES_LOCK | Traits::SETS_INSERT_ID)
            || standing.calls_routines && standing.leaves_state;
        if has_side_effects {
            return Ok(case);
        }
        // In a transaction, the probe of a write would open the snapshot before the write has waited for its
        // locks, and stored functions, which may write, could not be made read-only.
        let is_plain_read = shape.kind == Kind::Select && !shape.effects.has(Traits::LOCKS_ROWS);
        let disturbs_own_connection = self.pins.intersects(Pins::NEXT_TRANSACTION | Pins::COUNTERS)
            || self.pins.intersects(Pins::TRANSACTION | Pins::AUTOCOMMIT_OFF) && !is_plain_read
            || self.pins.intersects(Pins::LOCKING) && standing.calls_routines;
        // Another connection would wait for the client's table locks, and miss its temporary tables.
        let needs_own_connection = self.pins.contains(Pins::TABLE_LOCK)
            || self.pins.intersects(Pins::LASTING) && case.tables.len() < case.analysis.tables.len();
        let parses_alike = subject.database == self.context.database.as_ref() && syntax == self.syntax;
        if parses_alike && !(disturbs_own_connection && needs_own_connection) {
            let probe = Probe {
                select,
                setting: planning_setting(subject.text, syntax),
                is_aside: disturbs_own_connection,
                calls_routines: standing.calls_routines,
            };
            if let Some((reply, _)) = self.put_question(shape, &probe, Question::Plan).await? {
                self.budget.metrics.probes.inc();
                case.plan =
                    Some(reply.into_rows().map(|rows| rows.first().map_or(String::new(), |row| row.text(0))));
                // A function that the catalog does not know could have an effect, which a trial would repeat.
                let select = &probe.select;
                let may_try = case.has_plan()
                    && (probe.calls_routines
                        || self.budget.read_tokens(select, move |sql| is_harmless(sql, syntax)).await);
                case.probe = may_try.then_some(probe);
            }
        }
        // The plan of a view names the tables behind it, and advice needs their indexes.
        let behind_views = case
            .tables
            .values()
            .any(|table| table.is_view)
            .then(|| case.tables_asked_for(&self.tenant.limits));
        self.describe(behind_views.unwrap_or_default(), subject, catalog, &mut case.tables).await;
        case.is_complete = case.has_plan();
        Ok(case)
    }

    async fn describe(
        &self,
        names: Vec<TableName>,
        subject: Subject<'_>,
        catalog: &Catalog,
        tables: &mut HashMap<TableName, Arc<Table>>,
    ) {
        for name in names.into_iter().take(MAX_TABLES) {
            let table = self
                .gateway
                .catalogs
                .describe(catalog, &qualified(&name, subject.database.map(|name| &**name)))
                .await;
            tables.extend(table.map(|table| (name, table)));
        }
    }

    /// The server's reply, with what a trial read. `None` if there is no connection to ask on.
    pub(super) async fn put_question(
        &mut self,
        shape: &Shape,
        probe: &Probe,
        question: Question,
    ) -> Result<Option<(Reply, Measured)>, Stop> {
        if probe.is_aside {
            Ok(self.ask_aside(shape, probe, question).await)
        } else {
            self.ask(shape, probe, question).await.map(Some)
        }
    }

    /// Asks on a second connection, if one is free, while the session's own is set aside.
    async fn ask_aside(
        &mut self,
        shape: &Shape,
        probe: &Probe,
        question: Question,
    ) -> Option<(Reply, Measured)> {
        let slot =
            Slot::spare(&self.gateway.pool, self.budget.id, self.tenant.limits.max_backend_connections)?;
        let spare = self.connect(slot, Need::Usual).await.ok().filter(|spare| spare.is_in(&self.context))?;
        // A pin keeps the spare connection through the wait for the time sum, and keeps that wait brief.
        let pins = std::mem::replace(&mut self.pins, Pins::NAMED_LOCK);
        let own = (self.lease.replace(spare), pins, self.status, std::mem::take(&mut self.leftovers));
        let reply = self.ask(shape, probe, question).await;
        if let Some(spare) = &mut self.lease {
            spare.is_dirty |= reply.is_err();
        }
        (self.lease, self.pins, self.status, self.leftovers) = own;
        reply.ok()
    }

    /// Runs one statement that holds the client's text, for a limited time, and leaves no trace of it.
    async fn ask(
        &mut self,
        shape: &Shape,
        probe: &Probe,
        question: Question,
    ) -> Result<(Reply, Measured), Stop> {
        let (sql, read_only) = (&probe.select, probe.calls_routines);
        let (weight, seat) = match question {
            Question::Plan => (PROBE_WEIGHT, None),
            Question::Trial { time, is_costly } => {
                let clearance =
                    Clearance { is_throttled: is_costly, predicted: time, ..Clearance::default() };
                (time, self.take_seat(shape, &clearance).await?)
            }
        };
        let mut ticket = self.wait_for_time_sum(weight).await?;
        self.borrow_from(seat.as_ref(), Need::Usual).await?;
        self.save_leftovers().await?;
        let (was_in_transaction, now) = (self.pins.contains(Pins::TRANSACTION), self.now);
        let may_roll_back =
            !self.pins.intersects(Pins::TRANSACTION | Pins::AUTOCOMMIT_OFF | Pins::TABLE_LOCK);
        let lease = self.held()?;
        if read_only {
            lease.query("START TRANSACTION READ ONLY").await?;
        }
        // Should the server end the statement elsewhere than the gateway did, it must not run a second one.
        let is_guarded = lease.multi_statements && sql.contains(&b';');
        if is_guarded {
            lease.put_command(command::SET_OPTION, &[1, 0]);
            lease.read().await?;
        }
        ticket.start(lease.thread(), false, now);
        seat.as_ref().inspect(|seat| seat.start(lease.thread(), now));
        let outcome = match question {
            Question::Plan => self.explain(probe).await.map(|reply| (reply, Measured::default())),
            Question::Trial { time, .. } => self.run_for(probe, time).await,
        };
        self.now = Instant::now();
        let limits = &self.tenant.limits;
        let work = ticket.finish(limits, self.now);
        // A statement that was only scored is not listed among its tenant's, unless that was a load.
        let is_listed = !self.is_inspector || work > PROBE_TIME / 10;
        self.budget.statistics.count_probe(is_listed.then_some(shape), work);
        // Whoever looks at a statement in the console must not get its tenant banned.
        if !self.is_inspector {
            self.budget.record_work(shape, work, limits, self.now);
        }
        let (reply, mut measured) = outcome?;
        measured.work = measured.work.min(work);
        let lease = self.held()?;
        if is_guarded {
            lease.put_command(command::SET_OPTION, &[0, 0]);
            lease.read().await?;
        }
        if may_roll_back && (read_only || !lease.status.contains(Status::AUTOCOMMIT)) {
            lease.query("ROLLBACK AND NO CHAIN NO RELEASE").await?;
        }
        self.note_status();
        match &reply.summary.error {
            Some(error) if was_in_transaction && LOCK_FAILURES.contains(&error.code) => {
                Err(Stop::Failed(error.clone()))
            }
            _ => Ok((reply, measured)),
        }
    }

    async fn explain(&mut self, probe: &Probe) -> Result<Reply, Stop> {
        let sql = under(probe.setting, &[b"EXPLAIN FORMAT=JSON ", &*probe.select].concat());
        self.held()?.put_query(&sql);
        let reply = self.read_or_stop(Expect::Results, PROBE_TIME).await?;
        let is_second_format =
            |row: &Row| row.text(0).trim_start_matches(['{', ' ', '\n']).starts_with("\"query\":");
        if self.syntax.flavor != Flavor::MySql || !reply.rows.first().is_some_and(is_second_format) {
            return Ok(reply);
        }
        let lease = self.held()?;
        lease.query("SET explain_json_format_version = 1").await?;
        lease.put_query(&sql);
        let reply = self.read_or_stop(Expect::Results, PROBE_TIME).await?;
        self.held()?.query("SET explain_json_format_version = 2").await?;
        Ok(reply)
    }

    /// The first 64 KiB of a user variable, named as in SQL.
    pub(super) async fn user_variable(&mut self, name: &[u8]) -> Result<Option<Vec<u8>>, Stop> {
        self.borrow(Need::Usual).await?;
        self.save_leftovers().await?;
        let reply =
            self.held()?.query([b"SELECT CAST(LEFT(", name, b", 65536) AS BINARY) LIMIT 1"].concat()).await?;
        Ok(reply.rows.first().and_then(|row| row.bytes(0)).map(<[u8]>::to_vec))
    }

    /// Whether the counters can be read, and without the client noticing.
    pub(super) fn may_measure(&self) -> bool {
        !self.pins.intersects(Pins::COUNTERS | Pins::NEXT_TRANSACTION)
            && self.context.settings.select_limit > 100
    }

    async fn read_counters(&mut self) -> Result<Counters, Stop> {
        self.save_leftovers().await?;
        Ok(Counters::of(self.held()?).await?)
    }

    pub(super) async fn start_measuring(&mut self, measurement: &mut Measurement) -> Result<(), Stop> {
        measurement.before = self.read_counters().await?;
        Ok(())
    }

    /// Judges the statement again by what it cost, once the client has its answer.
    pub(super) async fn finish_measuring(
        &mut self,
        measurement: Measurement,
        work: Duration,
    ) -> Result<(), Stop> {
        let Measurement { case, shape, before } = measurement;
        self.flush().await?;
        let measured = self.read_counters().await?.since(before, work);
        if let Some(verdict) = case.verdict(Some(measured), &self.tenant.limits) {
            let fingerprint = case.analysis.fingerprint;
            shape.rulings.lock().record(&verdict, fingerprint, case.exact, Basis::Measurement, self.now);
        }
        Ok(())
    }
}
