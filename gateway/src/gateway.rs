//! The data plane: what its clients share, and its face towards the control plane.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use arc_swap::ArcSwap;
use dashmap::DashMap;
use fairgate_config::{BackendAddress, Config, MysqlSettings};
use fairgate_kvdb::Store;
use fairgate_kvdb::cache::CachePool;
use tokio::runtime::{Builder, Handle};
use tokio::sync::{mpsc, watch};

use crate::admission::budget::Budget;
use crate::admission::catalog::Catalogs;
use crate::admission::share::Share;
use crate::backend::{ADMIN_CONNECTIONS, Backend};
use crate::door::{Door, Protocol};
use crate::logs::Logstores;
use crate::metrics::Metrics;
use crate::monitor;
use crate::mysql::client::{Client, Signal};
use crate::mysql::listener::{self, Doorway, Listener};
use crate::mysql::logins::Logins;
use crate::pool::Pool;
use crate::route::real::RealDatabases;
use crate::tenant::{Account, Ban, Directory, Login, LoginId, Origin, TenantId};

/// The most connections that the control plane may hold to the backend; the pool leaves room for them.
pub const CONTROL_CONNECTIONS: u32 = 2;

/// File descriptors kept from clients: for the API, the control database and logs.
const SPARE_DESCRIPTORS: u64 = 300;

/// More than the store's disk reads, shards and upkeep take at once, so that a write never queues behind a read.
const KV_BLOCKING_THREADS: usize = 64;

pub struct Gateway {
    pub(crate) real_databases: RealDatabases,
    pub(crate) settings: ArcSwap<MysqlSettings>,
    /// `None` offers no TLS.
    pub(crate) tls: arc_swap::ArcSwapOption<crate::mysql::certificate::Certificate>,
    pub(crate) backend: Arc<Backend>,
    pub(crate) pool: Arc<Pool>,
    pub(crate) share: Arc<Share>,
    pub(crate) catalogs: Arc<Catalogs>,
    pub(crate) doorway: Arc<Doorway>,
    pub(crate) doors: [Door; Protocol::ALL.len()],
    pub(crate) logins: Logins,
    pub(crate) metrics: Arc<Metrics>,
    /// Made at a tenant's first login, or for its key-value data.
    pub(crate) budgets: DashMap<TenantId, Arc<Budget>>,
    directory: ArcSwap<Directory>,
    bans: mpsc::UnboundedSender<(TenantId, Ban)>,
    pub(crate) relay: Handle,
    pub(crate) kv: Arc<Store>,
    pub(crate) logs: Arc<Logstores>,
    pub(crate) caches: Arc<CachePool>,
    /// Serves Redis and memcached clients, beside the store's own tasks.
    pub(crate) kv_runtime: Handle,
    pub(crate) acceptors: parking_lot::Mutex<tokio::task::JoinSet<()>>,
    descriptors: u64,
    pub(crate) is_stopping: watch::Sender<bool>,
}

/// What a tenant uses now.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
pub struct Usage {
    pub client_connections: u32,
    pub backend_connections: u32,
    pub running: u32,
    pub queued: u32,
    pub time_sum_seconds: f64,
    pub slow_statements: u32,
    pub slow_seconds: f64,
    /// Until when its slow statements run one at a time, in place of a ban.
    pub throttled_until: Option<String>,
    /// As last measured; `None` before the tenant's first statement.
    pub bytes: Option<u64>,
    /// Counted against `max_kv_bytes`; `None` while the key-value store is not open.
    pub kv_bytes: Option<u64>,
    /// Counted against `max_kv_records`.
    pub kv_records: Option<u64>,
    /// `None` while the logstores are not open.
    pub logs: Option<LogUsage>,
    /// Clients that keep a backend connection to themselves, by reason.
    pub pinned: BTreeMap<String, u32>,
}

#[derive(Debug, Clone, Copy, Default, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
pub struct LogUsage {
    /// Counted against `max_log_bytes`.
    pub bytes: u64,
    /// Log queries.
    pub running: u32,
    pub queued: u32,
    /// Counted against `max_log_memory`.
    pub memory: u64,
}

fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// The relay and the key-value ports have a runtime each, so that nothing else delays their wake-ups.
fn start_runtime(name: &str, threads: Option<usize>, blocking_threads: usize) -> std::io::Result<Handle> {
    let threads = threads.unwrap_or(cores() / 4).max(1);
    let mut builder = if threads == 1 { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    let runtime = builder
        .worker_threads(threads)
        .max_blocking_threads(blocking_threads)
        .thread_name(name)
        .enable_all()
        .build()?;
    let handle = runtime.handle().clone();
    std::thread::Builder::new()
        .name(name.to_owned())
        .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(handle)
}

impl Gateway {
    /// Connects to the backend as `admin` and starts the relay's own threads.
    /// Automatic bans are in force at once, and are sent to `bans` to be stored.
    pub async fn start(
        address: BackendAddress,
        admin: Account,
        config: &Config,
        [kv_directory, logs_directory]: [PathBuf; 2],
        bans: mpsc::UnboundedSender<(TenantId, Ban)>,
    ) -> anyhow::Result<Arc<Self>> {
        let backend = Arc::new(Backend::connect(address, admin, &config.backend).await?);
        let kv_runtime = start_runtime("kv", config.kv.threads, cores() + KV_BLOCKING_THREADS)?;
        let gateway = Arc::new(Self {
            settings: ArcSwap::from_pointee(config.mysql.clone()),
            pool: Arc::new(Pool::new(backend.connector.clone(), pool_size(&backend))),
            share: Arc::new(Share::new(cores())),
            catalogs: Arc::new(Catalogs::new(backend.clone())),
            backend,
            tls: Default::default(),
            doorway: Arc::default(),
            doors: Default::default(),
            logins: Logins::default(),
            metrics: Arc::default(),
            budgets: DashMap::new(),
            real_databases: RealDatabases::default(),
            directory: ArcSwap::default(),
            bans,
            relay: start_runtime("relay", config.mysql.threads, cores() + 4)?,
            kv: Store::new(kv_directory, &config.kv, kv_runtime.clone()),
            logs: Logstores::new(logs_directory, &config.logstores, cores())?,
            caches: CachePool::new(config.memcached.memory.as_u64()),
            kv_runtime,
            acceptors: Default::default(),
            descriptors: rustix::process::getrlimit(rustix::process::Resource::Nofile)
                .current
                .unwrap_or(u64::MAX),
            is_stopping: watch::Sender::new(false),
        });
        tracing::info!(
            pool = pool_size(&gateway.backend),
            clients = gateway.max_clients(),
            "connection limits"
        );
        gateway.configure_doors(config);
        gateway.relay.spawn(gateway.share.clone().keep_time());
        monitor::start(&gateway);
        Ok(gateway)
    }

    /// Starts accepting clients.
    pub fn listen(self: &Arc<Self>, listener: std::net::TcpListener) -> std::io::Result<()> {
        self.accept_from(|| Listener::port(listener))
    }

    pub fn listen_on_socket(
        self: &Arc<Self>,
        listener: std::os::unix::net::UnixListener,
    ) -> std::io::Result<()> {
        self.accept_from(|| listener.try_into().map(Listener::Socket))
    }

    fn accept_from(
        self: &Arc<Self>,
        register: impl FnOnce() -> std::io::Result<Listener>,
    ) -> std::io::Result<()> {
        let _relay = self.relay.enter();
        let gateway = self.clone();
        let admit = move |stream, peer| listener::admit(&gateway, stream, peer);
        self.acceptors.lock().spawn(register()?.accept_all(admit));
        Ok(())
    }

    /// Applies to open connections at their next command. Those of a removed login are closed.
    pub fn set_directory(&self, directory: Arc<Directory>) {
        let old = self.directory.swap(directory.clone());
        self.budgets.retain(|id, budget| match directory.tenants.get(id) {
            Some(tenant) => {
                budget.publish(tenant);
                true
            }
            None => {
                budget.clients.lock().values().for_each(|client| client.signal(Signal::CLOSE));
                budget.seats.for_each(|client| client.signal(Signal::CLOSE));
                self.metrics.forget_tenant(&budget.tenant().name);
                false
            }
        });
        self.retire_passwords(&old);
        let logins = old.logins.values().flatten();
        let removed: HashSet<LoginId> =
            logins.filter(|login| current(&directory, login).is_none()).map(|login| login.id).collect();
        if !removed.is_empty() {
            self.pool.close_idle(|login| removed.contains(&login));
            let close = |client: &Client| {
                if client.identity.lock().login.as_ref().is_some_and(|login| removed.contains(&login.id)) {
                    client.signal(Signal::CLOSE);
                }
            };
            self.for_each_client(close);
            self.for_each_door_client(close);
        }
    }

    pub fn reconfigure(&self, config: &Config) {
        self.settings.store(Arc::new(config.mysql.clone()));
        self.backend.connector.settings.store(Arc::new(config.backend.clone()));
        self.kv.reconfigure(&config.kv);
        self.configure_doors(config);
    }

    pub fn usage(&self, tenant: TenantId) -> Usage {
        if let Some(budget) = self.budgets.get(&tenant) {
            return self.usage_of(&budget);
        }
        let id = self.directory.load().tenants.get(&tenant).map(|tenant| tenant.store_id);
        id.map(|id| Usage { logs: self.logs.usage(id), ..self.kv_usage(&self.kv.tenant(id)) })
            .unwrap_or_default()
    }

    /// Returns whether the tenant was throttled in place of a ban.
    pub fn lift_throttle(&self, tenant: TenantId) -> bool {
        let lift = |budget: &Budget| budget.throttle_end().and_then(|_| budget.throttled_until.lock().take());
        self.budgets.get(&tenant).and_then(|budget| lift(&budget)).is_some()
    }

    pub(crate) fn usage_of(&self, budget: &Budget) -> Usage {
        let now = Instant::now();
        let (slow_statements, slow_time) = budget.slow_quota.lock().used(&budget.tenant().limits, now);
        let mut usage = Usage {
            backend_connections: self.pool.held_by(budget.id),
            slow_statements,
            throttled_until: budget
                .throttle_end()
                .map(|end| humantime::format_rfc3339_seconds(end).to_string()),
            slow_seconds: slow_time.as_secs_f64(),
            bytes: budget.catalog.last_seen().map(|catalog| catalog.bytes),
            logs: self.logs.usage(budget.tenant().store_id),
            ..self.kv_usage(&budget.kv)
        };
        for client in budget.clients.lock().values() {
            usage.client_connections += 1;
            client.pins().reasons().for_each(|reason| *usage.pinned.entry(reason).or_default() += 1);
        }
        let (queued, sum) = (budget.queued(), budget.time_sum.lock());
        Usage {
            running: sum.admitted() as u32,
            queued,
            time_sum_seconds: sum.sum(now).as_secs_f64(),
            ..usage
        }
    }

    /// Whether the backend answers, so that logins work, and the key-value store has not failed to open.
    pub fn is_ready(&self) -> bool {
        self.backend.is_up() && !*self.is_stopping.borrow() && !self.kv.is_broken()
    }

    /// Every metric, in Prometheus's text format.
    pub fn metrics(&self) -> String {
        self.budget_kv_tenants();
        let tenants = self
            .all_budgets()
            .into_iter()
            .map(|budget| (budget.metrics.label.clone(), self.usage_of(&budget)));
        self.metrics.render(self.backend.is_up(), self.pool.usage(), &self.share, tenants)
            + &self.door_metrics()
            + &self.logs.metrics()
    }

    pub(crate) fn directory(&self) -> Arc<Directory> {
        self.directory.load_full()
    }

    pub(crate) fn all_budgets(&self) -> Vec<Arc<Budget>> {
        self.budgets.iter().map(|budget| budget.clone()).collect()
    }

    pub(crate) fn for_each_client(&self, mut visit: impl FnMut(&Client)) {
        for budget in self.all_budgets() {
            budget.clients.lock().values().for_each(|client| visit(client));
        }
    }

    /// On the MySQL port.
    pub(crate) fn max_clients(&self) -> usize {
        let descriptors = self.client_descriptors().saturating_sub(self.door_client_count());
        descriptors.min(self.settings.load().max_connections as usize)
    }

    /// For the clients of all ports.
    pub(crate) fn client_descriptors(&self) -> usize {
        let backend = u64::from(self.backend.connector.settings.load().max_connections);
        self.descriptors.saturating_sub(backend + SPARE_DESCRIPTORS).max(self.descriptors / 4) as usize
    }

    pub(crate) fn max_packet(&self) -> usize {
        self.backend.facts.load().max_packet.min(self.settings.load().max_packet.as_u64() as usize)
    }

    pub(crate) fn backend_cores(&self) -> usize {
        let connector = &self.backend.connector;
        // Unlike the server's count, this machine's heeds a container's limit.
        let reported = self.backend.facts.load().cores.filter(|_| !connector.address.is_local());
        connector.settings.load().cores.map(|cores| cores as usize).or(reported).unwrap_or_else(cores)
    }

    /// As on the server, the first login that the address matches decides.
    pub(crate) fn find_login(&self, name: &str, origin: Origin) -> Option<Arc<Login>> {
        let directory = self.directory.load();
        let passages = self.logins.passages.load();
        let login = directory.logins.get(name)?.iter().find(|login| passages.admit(&login.host, origin))?;
        // From another network the login does not exist, so no answer depends on the password.
        let limits = &directory.tenants.get(&login.tenant)?.limits;
        crate::mysql::access::is_allowed_from(limits, origin).then(|| login.clone())
    }

    /// The login as it is now, unless it has been removed.
    pub(crate) fn current_login(&self, login: &Login) -> Option<Arc<Login>> {
        current(&self.directory.load(), login).cloned()
    }

    pub(crate) fn budget(&self, id: TenantId) -> Option<Arc<Budget>> {
        if let Some(budget) = self.budgets.get(&id) {
            return Some(budget.clone());
        }
        // The directory is read under the map's lock, so `set_directory` cannot miss the new budget.
        let create = || {
            let tenant = self.directory.load().tenants.get(&id).ok_or(())?.clone();
            let metrics = self.metrics.of_tenant(&tenant.name);
            let kv = self.kv.tenant(tenant.store_id);
            let cache = self.caches.cache(tenant.limits.cache_bytes.as_u64());
            Ok::<_, ()>(Arc::new(Budget::new(
                tenant,
                self.share.clone(),
                kv,
                cache,
                metrics,
                self.bans.clone(),
            )))
        };
        self.budgets.entry(id).or_try_insert_with(create).ok().map(|budget| budget.clone())
    }
}

fn current<'a>(directory: &'a Directory, login: &Login) -> Option<&'a Arc<Login>> {
    directory.logins.get(&login.name)?.iter().find(|known| known.id == login.id && known.suspended.is_none())
}

/// A tenth of the server's connections, and at least two, stay free for the DBA and for those still closing.
pub(crate) fn pool_size(backend: &Backend) -> u32 {
    let server = backend.facts.load().max_connections;
    let ceded = backend.ceded.load(Relaxed);
    let total =
        backend.connector.settings.load().max_connections.min(server.saturating_sub((server / 10).max(2)));
    total.saturating_sub(CONTROL_CONNECTIONS + ADMIN_CONNECTIONS).max(1).saturating_sub(ceded)
}
