//! The sizes of one tenant's tables and the nature of its stored programs, kept near enough to the truth.
//!
//! DDL and large writes through the gateway are seen by the tenant's next statement. Changes made around the
//! gateway are seen within about a second while few tenants are active, and within [`MAX_AGE`] otherwise.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use fairgate_config::Limits;
use fairgate_scorer::{Table, TableName};
use parking_lot::Mutex;
use tokio::task::JoinHandle;

use super::budget::Budget;
use super::catalog_queries::{Definitions, describe, hash_of, load_programs, load_tables};
use crate::backend::{Backend, BackendError};

const FRESH: Duration = Duration::from_secs(1);
const MAX_AGE: Duration = Duration::from_secs(60);
/// How long a statement waits for the catalog before it goes on with the old one.
const PATIENCE: Duration = Duration::from_secs(3);
/// Optional reloads take at most one part in this many of the catalog connection's time.
const REST_FACTOR: u32 = 50;
/// More changed tables than this are read with the whole database.
const MAX_CHANGED: usize = 16;
/// A server's count of rows can be far too low, as after a DELETE that was rolled back. Its count of bytes is not.
const WIDE_ROW: u64 = 1024;
/// Growth below this many rows in all changes no verdict.
const FEW_ROWS: u64 = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TableSize {
    pub rows: u64,
    pub bytes: u64,
    pub is_view: bool,
    /// Its engine cannot roll a write back.
    pub is_fragile: bool,
}

/// Sets of [`crate::sql::effects::name_hash`].
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Programs {
    pub routines: HashSet<u32>,
    /// Routines, and the views and tables whose use runs stored code.
    pub run_code: HashSet<u32>,
    /// Those of them that may leave state on the connection.
    pub leave_state: HashSet<u32>,
    /// The routines that may insert rows.
    pub insert: HashSet<u32>,
    /// Those that may read FOUND_ROWS().
    pub read_found_rows: HashSet<u32>,
}

#[derive(Debug, Clone)]
pub struct Catalog {
    /// By database and then by table. Only the tenant's own databases are here.
    pub databases: HashMap<String, HashMap<String, TableSize>>,
    pub programs: Arc<Programs>,
    /// Columns and indexes, read only for the tables of statements that matter.
    descriptions: Arc<Mutex<HashMap<TableName, Arc<Table>>>>,
    pub bytes: u64,
    rows: u64,
    folds_names: bool,
    /// Differs after every reload.
    pub version: u64,
    /// Differs after DDL, be it through the gateway or around it, and when the rows of all tables double or halve.
    pub schema_version: u64,
    /// Of the indexes and the stored code.
    definitions_hash: u64,
    covers: u64,
    loaded_at: Instant,
}

impl Catalog {
    fn fold<'a>(&self, name: &'a str) -> std::borrow::Cow<'a, str> {
        if self.folds_names { name.to_lowercase().into() } else { name.into() }
    }

    /// `name` must have its database filled in.
    pub fn table(&self, name: &TableName) -> Option<TableSize> {
        self.databases.get(&*self.fold(name.database.as_ref()?))?.get(&*self.fold(&name.name)).copied()
    }

    /// The rows that a table may hold. `None` where only the server's plan can tell: a view, a temporary table or another's table.
    pub fn rows(&self, name: &TableName) -> Option<u64> {
        let is_system = |database: &String| {
            ["information_schema", "performance_schema"]
                .iter()
                .any(|system| database.eq_ignore_ascii_case(system))
        };
        if name.database.as_ref().is_none_or(is_system) {
            return Some(0);
        }
        self.table(name).filter(|table| !table.is_view).map(|table| table.rows.max(table.bytes / WIDE_ROW))
    }

    pub fn table_count(&self, database: &str) -> u64 {
        let tables = self.databases.get(&*self.fold(database));
        tables.map_or(0, |tables| tables.values().filter(|table| !table.is_view).count() as u64)
    }

    pub fn has_fragile_tables(&self) -> bool {
        self.databases.values().flat_map(HashMap::values).any(|table| table.is_fragile)
    }

    /// The most tables in one database, and the most rows in one table.
    pub fn largest(&self) -> (u64, u64) {
        let rows = self.databases.values().flat_map(HashMap::values).map(|table| table.rows).max();
        (
            self.databases.keys().map(|database| self.table_count(database)).max().unwrap_or(0),
            rows.unwrap_or(0),
        )
    }
}

#[derive(Default)]
pub struct CatalogCell {
    current: ArcSwapOption<Catalog>,
    /// Counts the changes that the next statement must see.
    wanted: AtomicU64,
    changes: Mutex<Changes>,
    rows_written: AtomicU64,
    loading: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct Changes {
    everything: bool,
    tables: Vec<TableName>,
    schema_version: u64,
}

impl CatalogCell {
    pub fn last_seen(&self) -> Option<Arc<Catalog>> {
        self.current.load_full()
    }

    /// `None` if more than those tables may have changed.
    pub fn schema_changed(&self, tables: Option<&[TableName]>) {
        let mut changes = self.changes.lock();
        changes.schema_version += 1;
        match tables.filter(|tables| !tables.is_empty() && changes.tables.len() + tables.len() <= MAX_CHANGED)
        {
            Some(tables) => changes.tables.extend_from_slice(tables),
            None => changes.everything = true,
        }
        self.wanted.fetch_add(1, SeqCst);
    }

    /// Asks for a reload once enough has been written to change a verdict.
    pub fn wrote(&self, rows: u64, catalog: &Catalog, limits: &Limits) {
        let enough = (catalog.rows / 8).max(limits.max_unindexed_rows / 8).min(limits.max_table_rows / 32);
        if self.rows_written.fetch_add(rows, Relaxed).saturating_add(rows) > enough {
            self.rows_written.store(0, Relaxed);
            self.expire();
        }
    }

    /// Has the next statement wait for a reload, which leaves verdicts standing unless it finds a change.
    pub fn expire(&self) {
        self.changes.lock().everything = true;
        self.wanted.fetch_add(1, SeqCst);
    }

    pub fn forget(&self) {
        self.current.store(None);
    }
}

/// Loads catalogs for all tenants, away from the relay's threads.
pub struct Catalogs {
    backend: Arc<Backend>,
    runtime: tokio::runtime::Handle,
    rests_until: Mutex<Instant>,
    versions: AtomicU64,
}

impl Catalogs {
    pub fn new(backend: Arc<Backend>) -> Self {
        let runtime = tokio::runtime::Handle::current();
        Self { backend, runtime, rests_until: Mutex::new(Instant::now()), versions: AtomicU64::new(0) }
    }

    /// The catalog, if it can be used without waiting. Starts a reload when one is due.
    pub fn at_hand(self: &Arc<Self>, budget: &Arc<Budget>, now: Instant) -> Option<Arc<Catalog>> {
        let catalog =
            budget.catalog.last_seen().filter(|c| c.covers == budget.catalog.wanted.load(SeqCst))?;
        if self.is_due(&catalog, now)
            && let Ok(turn) = budget.catalog.loading.clone().try_lock_owned()
        {
            let (catalogs, budget) = (self.clone(), budget.clone());
            self.runtime.spawn(async move {
                catalogs.reload(&budget).await;
                drop(turn);
            });
        }
        Some(catalog)
    }

    fn is_due(&self, catalog: &Catalog, now: Instant) -> bool {
        let age = now.saturating_duration_since(catalog.loaded_at);
        age > FRESH && (age > MAX_AGE || now >= *self.rests_until.lock())
    }

    /// The catalog after any reload that is needed, due or under way.
    pub async fn fresh(self: &Arc<Self>, budget: &Arc<Budget>) -> Arc<Catalog> {
        let (cell, now) = (&budget.catalog, Instant::now());
        let wanted = cell.wanted.load(SeqCst);
        let is_good = move |catalogs: &Self, catalog: &Catalog| {
            catalog.covers >= wanted && !catalogs.is_due(catalog, now)
        };
        if !cell.last_seen().is_some_and(|catalog| is_good(self, &catalog)) {
            let (catalogs, budget) = (self.clone(), budget.clone());
            let reload: JoinHandle<()> = self.runtime.spawn(async move {
                let _turn = budget.catalog.loading.lock().await;
                if !budget.catalog.last_seen().is_some_and(|catalog| is_good(&catalogs, &catalog)) {
                    catalogs.reload(&budget).await;
                }
            });
            let _ = tokio::time::timeout(PATIENCE, reload).await;
        }
        cell.last_seen().unwrap_or_else(|| Arc::new(self.empty()))
    }

    /// `None` for a table that is not in the catalog. Without columns and indexes if they cannot be read in time.
    pub async fn describe(&self, catalog: &Catalog, name: &TableName) -> Option<Arc<Table>> {
        let size = catalog.table(name)?;
        if let Some(table) = catalog.descriptions.lock().get(name) {
            return Some(table.clone());
        }
        let Ok(Ok(table)) = tokio::time::timeout(PATIENCE, describe(&self.backend, name, size)).await else {
            return Some(Arc::new(Table { rows: size.rows, is_view: size.is_view, ..Table::default() }));
        };
        Some(catalog.descriptions.lock().entry(name.clone()).or_insert(Arc::new(table)).clone())
    }

    fn empty(&self) -> Catalog {
        Catalog {
            databases: HashMap::new(),
            programs: Arc::default(),
            descriptions: Arc::default(),
            bytes: 0,
            rows: 0,
            folds_names: self.backend.facts.load().folds_table_names,
            version: self.versions.fetch_add(1, Relaxed) + 1,
            schema_version: 0,
            definitions_hash: 0,
            covers: 0,
            loaded_at: Instant::now(),
        }
    }

    async fn reload(&self, budget: &Budget) {
        let (cell, started) = (&budget.catalog, Instant::now());
        let (covers, schema_version, changed) = {
            let mut changes = cell.changes.lock();
            let (everything, tables) =
                (std::mem::take(&mut changes.everything), std::mem::take(&mut changes.tables));
            (
                cell.wanted.load(SeqCst),
                changes.schema_version,
                (!everything && !tables.is_empty()).then_some(tables),
            )
        };
        let old = cell.last_seen();
        let loaded = match (&old, changed) {
            (Some(old), Some(tables)) => self.update(old, &tables).await,
            _ => self.load(&budget.tenant().databases).await,
        };
        let mut catalog = loaded.unwrap_or_else(|error| {
            tracing::warn!(tenant = budget.tenant().name, %error, "cannot read table sizes");
            // Statements go on with what is known, and a later one tries again.
            let stale = old.map_or_else(|| self.empty(), |old| Catalog::clone(&old));
            Catalog { loaded_at: Instant::now(), ..stale }
        });
        let tables = || catalog.databases.values().flat_map(HashMap::values);
        (catalog.bytes, catalog.rows) = (tables().map(|t| t.bytes).sum(), tables().map(|t| t.rows).sum());
        // Views and routines do not name the tables that they read, so their verdicts follow the total.
        let size = catalog.rows.max(FEW_ROWS).ilog2();
        catalog.schema_version = hash_of((schema_version, catalog.definitions_hash, size));
        (catalog.covers, catalog.descriptions) = (covers, Arc::default());
        catalog.version = self.versions.fetch_add(1, Relaxed) + 1;
        cell.current.store(Some(Arc::new(catalog)));
        *self.rests_until.lock() = Instant::now() + (started.elapsed() * REST_FACTOR).min(MAX_AGE / 10);
    }

    pub async fn load(&self, databases: &[String]) -> Result<Catalog, BackendError> {
        let mut catalog = self.empty();
        let mut definitions = Definitions::default();
        for database in databases {
            let tables = load_tables(&self.backend, database, None, &mut definitions).await?;
            let tables =
                tables.into_iter().map(|(name, size)| (catalog.fold(&name).into_owned(), size)).collect();
            catalog.databases.insert(catalog.fold(database).into_owned(), tables);
        }
        catalog.definitions_hash = definitions.hash;
        catalog.programs = Arc::new(load_programs(&self.backend, definitions.code));
        Ok(catalog)
    }

    /// Reads only the named tables, so that creating many tables does not take quadratic time.
    async fn update(&self, old: &Catalog, changed: &[TableName]) -> Result<Catalog, BackendError> {
        let mut catalog = old.clone();
        for table in changed {
            let Some(database) = &table.database else { continue };
            let Some(tables) = catalog.databases.get_mut(&*old.fold(database)) else { continue };
            let found =
                load_tables(&self.backend, database, Some(&table.name), &mut Definitions::default()).await?;
            tables.remove(&*old.fold(&table.name));
            tables.extend(found.into_iter().map(|(name, size)| (old.fold(&name).into_owned(), size)));
        }
        Ok(catalog)
    }
}
