//! What layer 1 asks of the server: a statement's plan before it runs, and the rows that a run examined.
//!
//! Both are charged to the tenant, and happen on the client's own connection, where its temporary tables
//! and locks are. Where the client could notice an EXPLAIN there, a second connection is used; failing
//! that, the scorer goes by indexes and sizes alone.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fairgate_config::Limits;
use fairgate_scorer::{
    Analysis, Evidence, Kind, Measured, Table, TableName, Verdict, explain_statement, judge,
};

use super::Session;
use super::prejudge::Subject;
use crate::admission::catalog::Catalog;
use crate::admission::ruling::Basis;
use crate::admission::shape::{Shape, exact_key, qualified};
use crate::backend::Reply;
use crate::mysql::Stop;
use crate::pool::{Need, Slot};
use crate::protocol::response::Expect;
use crate::protocol::{ErrorPacket, Status, command};
use crate::sql::effects::Traits;
use crate::sql::pins::Pins;

pub const PROBE_TIME: Duration = Duration::from_secs(1);
const PROBE_WEIGHT: Duration = Duration::from_millis(1);
/// No server joins more tables than this.
pub const MAX_TABLES: usize = 128;

/// Errors that the statement itself will get too: no access, no database, no such table, column or function.
const DOOMED: [u16; 10] = [1044, 1046, 1049, 1052, 1054, 1109, 1142, 1143, 1146, 1305];
/// A deadlock or a lock time-out, which may have rolled back the client's transaction.
const LOCK_FAILURES: [u16; 2] = [1205, 1213];

const COUNTERS: &str = "SHOW SESSION STATUS WHERE Variable_name IN ('Handler_read_first', 'Handler_read_key', \
    'Handler_read_next', 'Handler_read_prev', 'Handler_read_rnd_next', 'Sort_range', 'Sort_scan')";

/// The counters include the calls that position a scan and find its end.
const READS_WITHOUT_A_ROW: u64 = 3;

/// All the evidence on one statement.
pub struct Case {
    pub analysis: Analysis,
    /// By the names in the statement.
    pub tables: HashMap<TableName, Arc<Table>>,
    pub plan: Option<Result<String, ErrorPacket>>,
    pub exact: u128,
    /// Whether the server gave all that it can.
    pub is_complete: bool,
}

impl Case {
    pub fn has_plan(&self) -> bool {
        matches!(self.plan, Some(Ok(_)))
    }

    /// `None` if the server is going to refuse the statement, with a better message.
    pub fn verdict(&self, measured: Option<Measured>, limits: &Limits) -> Option<Verdict> {
        let plan = match &self.plan {
            Some(Err(error)) if DOOMED.contains(&error.code) => return None,
            Some(Ok(plan)) => Some(plan.as_str()),
            _ => None,
        };
        let tables = |name: &TableName| self.tables.get(name).map(|table| &**table);
        Some(judge(&self.analysis, &Evidence { tables: &tables, plan, measured }, limits))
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
    /// Rows read and sorts done on the connection before the run.
    before: (u64, u64),
}

impl Measurement {
    pub fn of(case: Case, shape: Arc<Shape>) -> Self {
        Self { case, shape, before: (0, 0) }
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
        let mut case =
            Case { analysis, tables, plan: None, exact: exact_key(subject.text, 0), is_complete: true };
        let Some(explain) =
            self.budget.read_tokens(subject.text, move |sql| explain_statement(sql, syntax)).await
        else {
            return Ok(case);
        };
        let standing = shape.standing(catalog, self.budget.revision.load(Relaxed));
        let has_side_effects = !shape.effects.pins.is_empty() && shape.effects.pins != Pins::TEMPORARY_TABLE
            || shape.effects.has(Traits::WAITS | Traits::RELEASES_LOCK | Traits::SETS_INSERT_ID)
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
        let reply = match (disturbs_own_connection, needs_own_connection) {
            _ if !parses_alike => None,
            (true, true) => None,
            (true, false) => self.ask_aside(shape, &explain, standing.calls_routines).await,
            (false, _) => Some(self.ask(shape, &explain, standing.calls_routines).await?),
        };
        if let Some(reply) = reply {
            self.budget.metrics.probes.inc();
            case.plan =
                Some(reply.into_rows().map(|rows| rows.first().map_or(String::new(), |row| row.text(0))));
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

    /// Asks on a second connection, if one is free, while the session's own is set aside.
    async fn ask_aside(&mut self, shape: &Shape, sql: &[u8], read_only: bool) -> Option<Reply> {
        let slot =
            Slot::spare(&self.gateway.pool, self.budget.id, self.tenant.limits.max_backend_connections)?;
        let spare = self.connect(slot, Need::Usual).await.ok().filter(|spare| spare.is_in(&self.context))?;
        // A pin keeps the spare connection through the wait for the time sum, and keeps that wait brief.
        let pins = std::mem::replace(&mut self.pins, Pins::NAMED_LOCK);
        let own = (self.lease.replace(spare), pins, self.status, std::mem::take(&mut self.leftovers));
        let reply = self.ask(shape, sql, read_only).await;
        if let Some(spare) = &mut self.lease {
            spare.is_dirty |= reply.is_err();
        }
        (self.lease, self.pins, self.status, self.leftovers) = own;
        reply.ok()
    }

    /// Runs one statement that holds the client's text, for a limited time, and leaves no trace of it.
    async fn ask(&mut self, shape: &Shape, sql: &[u8], read_only: bool) -> Result<Reply, Stop> {
        let mut ticket = self.wait_for_time_sum(PROBE_WEIGHT).await?;
        self.borrow(Need::Usual).await?;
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
        lease.put_query(sql);
        ticket.start(lease.thread(), false, now);
        let reply = self.read_or_stop(Expect::Results, PROBE_TIME).await?;
        let limits = &self.tenant.limits;
        self.budget.record_work(shape, ticket.finish(limits, self.now), limits, self.now);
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
            _ => Ok(reply),
        }
    }

    /// The first 64 KiB of a user variable, named as in SQL.
    pub(super) async fn user_variable(&mut self, name: &[u8]) -> Result<Option<Vec<u8>>, Stop> {
        self.borrow(Need::Usual).await?;
        self.save_leftovers().await?;
        let reply =
            self.held()?.query([b"SELECT CAST(LEFT(", name, b", 65536) AS BINARY) LIMIT 1"].concat()).await?;
        Ok(reply.rows.first().and_then(|row| row.bytes(0)).map(<[u8]>::to_vec))
    }

    async fn read_counters(&mut self) -> Result<(u64, u64), Stop> {
        self.save_leftovers().await?;
        let (mut rows_read, mut sorts) = (0, 0);
        for row in self.held()?.query(COUNTERS).await?.rows {
            *if row.text(0).starts_with("Sort") { &mut sorts } else { &mut rows_read } +=
                row.number(1).unwrap_or(0);
        }
        Ok((rows_read, sorts))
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
        let after = self.read_counters().await?;
        let limits = &self.tenant.limits;
        let rows_examined = after.0.saturating_sub(before.0 + READS_WITHOUT_A_ROW);
        // The server counts only the rows that leave a sort, so how many went in is still the plan's word.
        let planned = case.verdict(None, limits).map_or(0, |verdict| verdict.rows_sorted);
        let rows_sorted = if after.1 > before.1 { planned.min(rows_examined) } else { 0 };
        if let Some(verdict) = case.verdict(Some(Measured { rows_examined, rows_sorted, work }), limits) {
            shape.rulings.lock().record(
                &verdict,
                shape.fingerprint,
                case.exact,
                Basis::Measurement,
                self.now,
            );
        }
        Ok(())
    }
}
