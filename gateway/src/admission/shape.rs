//! All that is known of statements that differ only in their literals, so that a repeated one costs a look-up.

use std::cell::RefCell;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use fairgate_scorer::{Analysis, Growth, Kind, Scanner, Syntax, TableName};
use parking_lot::Mutex;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::budget::Budget;
use super::cache::Cached;
use super::catalog::Catalog;
use super::ruling::Rulings;
use super::runaway::Runaways;
use super::share::cost::Cost;
use crate::mysql::batch::Cheapness;
use crate::route::{Claim, Route, Routing, Schema};
use crate::sql::effects::{Action, Effects, Traits};

/// Longer SQL is read on a thread of its own, so that it cannot hold up the relay.
const INLINE_PARSE_BYTES: usize = 4 << 10;
const INLINE_SCAN_BYTES: usize = 256 << 10;

const OUTLINE_BYTES: usize = 512;

/// What a statement is taken to cost before it has run.
const FIRST_GUESS: Duration = Duration::from_millis(1);

/// Secret, so that nobody can craft two statements with one key.
static SEED: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(0));

thread_local! {
    static SCANNER: RefCell<Scanner> = RefCell::new(Scanner::new(*SEED));
}

/// Names exactly these bytes under `context`.
pub fn exact_key(bytes: &[u8], context: u64) -> u128 {
    xxh3_128_with_seed(bytes, *SEED ^ context)
}

pub fn database_id(database: Option<&str>) -> u64 {
    database.map_or(0, |name| xxh3_64(name.as_bytes()))
}

impl Budget {
    /// Runs `read` on `sql` in place if that is quick, and on another thread if not.
    async fn off_relay<T: Send + 'static>(
        &self,
        sql: &[u8],
        inline_bytes: usize,
        read: impl FnOnce(&[u8]) -> T + Send + 'static,
    ) -> T {
        if sql.len() <= inline_bytes {
            return read(sql);
        }
        Box::pin(self.run_errand(|| {
            let sql = sql.to_vec();
            move || read(&sql)
        }))
        .await
    }

    /// Does the work that `prepare` gives on another thread, after the tenant's earlier errands.
    pub async fn run_errand<T: Send + 'static, F: FnOnce() -> T + Send + 'static>(
        &self,
        prepare: impl FnOnce() -> F,
    ) -> T {
        let _turn = self.errand.acquire().await;
        match tokio::task::spawn_blocking(prepare()).await {
            Ok(result) => result,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            // The runtime is shutting down, and is about to drop this task too.
            Err(_) => std::future::pending().await,
        }
    }

    /// Reads tokens without holding up the relay.
    pub async fn read_tokens<T: Send + 'static>(
        &self,
        sql: &[u8],
        read: impl FnOnce(&[u8]) -> T + Send + 'static,
    ) -> T {
        self.off_relay(sql, INLINE_PARSE_BYTES, read).await
    }

    pub async fn analyse(&self, sql: &[u8], syntax: Syntax) -> Analysis {
        self.read_tokens(sql, move |sql| Analysis::of(sql, syntax)).await
    }

    pub async fn shape_of(&self, sql: &[u8], syntax: Syntax, database: Option<&Arc<str>>) -> Arc<Shape> {
        self.shape_under(sql, syntax, database, false).await
    }

    /// If it `follows_search`, the shape stands for that too, and so is never the server's.
    pub async fn shape_under(
        &self,
        sql: &[u8],
        syntax: Syntax,
        database: Option<&Arc<str>>,
        follows_search: bool,
    ) -> Arc<Shape> {
        let scan = move |sql: &[u8]| SCANNER.with_borrow_mut(|scanner| scanner.key(sql, syntax));
        let key = self.off_relay(sql, INLINE_SCAN_BYTES, scan).await
            ^ u128::from(database_id(database.map(|name| &**name)))
            ^ u128::from(follows_search) << 64;
        if let Some(shape) = self.shapes.get(key) {
            return shape;
        }
        let (database, revision) = (database.cloned(), self.revision.load(Acquire));
        let schemas = Schema::all(&self.tenant().limits);
        let read = move |sql: &[u8]| {
            let shape = Shape::of(sql, syntax, database.as_deref());
            let routing = match database.clone().filter(|_| follows_search) {
                Some(name) => {
                    Some(Routing::Own(Schema { route: Route::Logs, name }, Claim::Logs { follows_search }))
                }
                None => Routing::of(sql, syntax, &shape, database.as_deref(), &schemas),
            };
            Arc::new(Shape { routing: routing.map(Box::new), ..shape })
        };
        let shape = Box::pin(self.read_tokens(sql, read)).await;
        // The schemas may have been renamed meanwhile.
        if self.revision.load(Acquire) == revision {
            self.shapes.insert(key, shape.clone());
        }
        shape
    }
}

pub fn qualified(table: &TableName, database: Option<&str>) -> TableName {
    TableName {
        database: table.database.as_deref().or(database).map(str::to_owned),
        name: table.name.clone(),
    }
}

pub struct Shape {
    pub effects: Effects,
    /// `None` if it is the server's alone.
    pub routing: Option<Box<Routing>>,
    pub kind: Kind,
    pub fingerprint: u64,
    /// The start of its text, without literals, for people to know it by.
    pub outline: Arc<str>,
    /// With their databases filled in.
    pub tables: Vec<TableName>,
    pub growth: Growth,
    pub is_dump: bool,
    /// It is one call of SLEEP or GET_LOCK, and nothing else.
    pub only_waits: bool,
    /// In nanoseconds; zero until the first run or plan.
    predicted: AtomicU64,
    standing: Mutex<Standing>,
    pub rulings: Mutex<Rulings>,
    pub cheapness: Cheapness,
    pub cost: Cost,
    pub runaways: ArcSwapOption<Runaways>,
}

/// What follows from the catalog.
#[derive(Debug, Clone, Copy, Default)]
pub struct Standing {
    catalog_version: u64,
    revision: u64,
    /// Changes when a verdict could: with the limits, the schema, or a table's size by about a fifth.
    stamp: u64,
    /// It names tables, and all are the tenant's own base tables.
    pub reads_base_tables: bool,
    pub runs_code: bool,
    /// Stored functions, unlike triggers, can run during EXPLAIN.
    pub calls_routines: bool,
    pub leaves_state: bool,
    /// It runs stored code, or is a compound statement, that may insert.
    pub hides_inserts: bool,
    /// It runs stored code that may read FOUND_ROWS().
    pub reads_found_rows: bool,
    /// Whether its tables are big enough to break a limit. `None` until worked out for this stamp.
    pub matters: Option<bool>,
}

impl Shape {
    pub fn of(sql: &[u8], syntax: Syntax, database: Option<&str>) -> Self {
        let analysis = Analysis::of(sql, syntax);
        let effects = Effects::of(sql, syntax);
        Self {
            only_waits: effects.has(Traits::WAITS)
                && effects.action == Action::Run
                && !effects.has(Traits::USES_TABLES | Traits::OPAQUE)
                && analysis.text.matches('(').count() == 1,
            effects,
            routing: None,
            kind: analysis.kind,
            fingerprint: analysis.fingerprint,
            outline: analysis.text[..analysis.text.floor_char_boundary(OUTLINE_BYTES)].into(),
            tables: analysis.tables.iter().map(|table| qualified(table, database)).collect(),
            growth: match &analysis.growth {
                Growth::Rows(table) => Growth::Rows(qualified(table, database)),
                Growth::Table(table) => Growth::Table(qualified(table, database)),
                other => other.clone(),
            },
            is_dump: analysis.is_dump,
            predicted: AtomicU64::new(0),
            standing: Mutex::default(),
            rulings: Mutex::default(),
            cheapness: Cheapness::default(),
            cost: Cost::default(),
            runaways: ArcSwapOption::empty(),
        }
    }

    pub fn needs_catalog(&self) -> bool {
        self.effects.has(Traits::USES_TABLES | Traits::CALLS_FUNCTIONS) && !self.effects.is_only_settings()
    }

    pub fn standing(&self, catalog: &Catalog, revision: u64) -> Standing {
        let mut standing = self.standing.lock();
        if (standing.catalog_version, standing.revision) == (catalog.version, revision) {
            return *standing;
        }
        let step = |rows: u64| ((rows.max(8) as f64).log2() * 4.0) as u64;
        let sizes = self.tables.iter().map(|table| catalog.rows(table).map_or(0, step));
        let inputs: Vec<u8> =
            sizes.chain([catalog.schema_version, revision]).flat_map(u64::to_le_bytes).collect();
        let stamp = xxh3_64(&inputs);
        if stamp != standing.stamp {
            standing.matters = None;
            self.runaways.store(None);
            *self.rulings.lock() = Rulings::default();
        }
        let (effects, programs) = (&self.effects, &catalog.programs);
        // A procedure of another database, or one too new for the catalog, could do anything.
        let is_unknown_call = self.kind == Kind::Call && !effects.mentions_any(&programs.routines);
        let uses_view =
            self.tables.iter().any(|table| catalog.table(table).is_some_and(|table| table.is_view));
        let calls_routines =
            effects.mentions_any(&programs.routines) || uses_view && effects.mentions_any(&programs.run_code);
        let runs_now = !effects.has(Traits::DEFINITION) && (calls_routines || self.kind != Kind::Select);
        *standing = Standing {
            catalog_version: catalog.version,
            revision,
            stamp,
            reads_base_tables: !self.tables.is_empty()
                && self.tables.iter().all(|table| catalog.table(table).is_some_and(|table| !table.is_view)),
            runs_code: runs_now && (is_unknown_call || effects.mentions_any(&programs.run_code)),
            calls_routines,
            leaves_state: runs_now && (is_unknown_call || effects.mentions_any(&programs.leave_state)),
            hides_inserts: runs_now
                && (calls_routines || effects.has(Traits::OPAQUE))
                && self.growth == Growth::None
                && (effects.has(Traits::INSERTS) || effects.mentions_any(&programs.insert)),
            reads_found_rows: !effects.has(Traits::DEFINITION)
                && effects.mentions_any(&programs.read_found_rows),
            matters: standing.matters,
        };
        *standing
    }

    pub fn has_standing(&self) -> bool {
        self.standing.lock().catalog_version != 0
    }

    pub fn set_matters(&self, under: Standing, matters: bool) {
        let mut standing = self.standing.lock();
        if standing.stamp == under.stamp {
            standing.matters = Some(matters);
        }
    }

    pub fn has_run(&self) -> bool {
        self.predicted.load(Relaxed) != 0
    }

    pub fn predicted(&self) -> Duration {
        match self.predicted.load(Relaxed) {
            0 => FIRST_GUESS,
            nanos => Duration::from_nanos(nanos),
        }
    }

    pub fn record_runaway(&self, exact: u128, work: Duration, now: Instant) {
        let add = |earlier: Option<&Runaways>| Runaways::add(earlier, exact, work, self.has_run(), now);
        self.runaways.rcu(|earlier| Some(Arc::new(add(earlier.as_deref()))));
    }

    /// Moves the prediction a quarter of the way to what a run cost.
    pub fn record_work(&self, work: Duration) {
        let work = (work.as_nanos() as u64).max(1);
        let blended = match self.predicted.load(Relaxed) {
            0 => work,
            before => before - before / 4 + work / 4,
        };
        self.predicted.store(blended, Relaxed);
    }
}

impl Cached for Shape {
    /// In bytes: about 4,000 usual statements.
    const CAPACITY: u64 = 2 << 20;

    fn weight(&self) -> u64 {
        let heap = self.effects.heap_size() + self.routing.as_ref().map_or(0, |routing| routing.heap_size());
        (size_of::<Self>() + 128 + self.outline.len() + heap + self.tables.len() * 128) as u64
    }
}
