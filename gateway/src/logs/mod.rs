//! The `logs` route: the logstores on threads of their own, and what every way to them has in common.
//!
//! Those threads have a low priority, so the relay and the server come first whenever they have work.

pub mod ingest;
mod metrics;
mod refusal;
pub mod results;
mod tables;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use fairgate_analytics_backend::sql::{self, Engine};
use fairgate_analytics_backend::{Error, Logs, Logstore, Options, Rows, S3, write_all};
use fairgate_config::{Limits, LogstoreSettings, Mode};
use tokio::runtime::{Builder, Handle};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinHandle;

use crate::admission::budget::Budget;
use crate::error::{self, Refusal};
use crate::load::Figures;

const NICENESS: i32 = 19;
/// Plans are walked by recursion. Only what is used takes memory.
const STACK_BYTES: usize = 64 << 20;
/// How long a request waits for the logstores while another process hands them over.
const OPEN_PATIENCE: Duration = Duration::from_secs(30);
const RETRY_EVERY: Duration = Duration::from_millis(20);

pub struct Logstores {
    folder: PathBuf,
    settings: LogstoreSettings,
    threads: usize,
    runtime: Handle,
    phase: watch::Sender<Phase>,
    /// For work that blocks a thread.
    parsers: Arc<Semaphore>,
}

#[derive(Clone)]
enum Phase {
    Opening,
    Open(Arc<Engine>),
    Closed,
}

/// Dropping it stops the work.
pub struct Task<T>(JoinHandle<Result<T, Refusal>>);

pub type Writes = Vec<(Arc<Logstore>, Rows)>;

impl<T> Task<T> {
    pub async fn outcome(mut self) -> Result<T, Refusal> {
        (&mut self.0).await.unwrap_or_else(|_| {
            Err(error::LOGS_UNAVAILABLE.with("The work on the logstores failed; see the gateway's log"))
        })
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

pub fn query_limits(limits: &Limits) -> sql::Limits {
    sql::Limits {
        running: limits.max_log_queries as usize,
        queued: limits.max_log_queued as usize,
        wait: limits.max_log_wait,
        memory: limits.max_log_memory.as_u64() as usize,
        work: limits.max_log_time,
        scanned_bytes: limits.max_log_scan_bytes.as_u64(),
    }
}

impl Logstores {
    pub fn new(folder: PathBuf, settings: &LogstoreSettings, cores: usize) -> std::io::Result<Arc<Self>> {
        let threads = settings.threads.unwrap_or(cores);
        let runtime = Builder::new_multi_thread()
            .worker_threads(threads)
            .thread_name("logs")
            .thread_stack_size(STACK_BYTES)
            .on_thread_start(lower_priority)
            .enable_all()
            .build()?;
        let (phase, parsers) = (watch::Sender::new(Phase::Opening), Semaphore::new(threads).into());
        let runtime = Box::leak(Box::new(runtime)).handle().clone();
        Ok(Arc::new(Self { folder, settings: settings.clone(), threads, runtime, phase, parsers }))
    }

    fn options(&self) -> Options {
        let settings = &self.settings;
        let (memory, trimmed) = (settings.write_buffer.as_u64() as usize, |location: &Option<String>| {
            location.as_deref().map(|text| text.trim_end_matches('/').into())
        });
        Options {
            flush_bytes: Options::default().flush_bytes.min(memory / 16),
            flush_time: settings.flush_interval,
            tenant_memory: memory / 4,
            memory,
            cache_bytes: settings.cache.as_u64(),
            disk_cache_bytes: settings.disk_cache.as_u64(),
            disk_reserve: settings.disk_reserve.as_u64(),
            storage: trimmed(&settings.storage),
            cold_storage: trimmed(&settings.cold_storage),
            cold_after: settings.cold_after,
            s3: S3 { endpoint: settings.s3_endpoint.clone(), region: settings.s3_region.clone() },
            ..Options::default()
        }
    }

    pub async fn open(&self) -> anyhow::Result<()> {
        let (folder, options) = (self.folder.clone(), self.options());
        let logs = self.runtime.spawn(async move { Logs::open(&folder, options).await }).await??;
        self.phase.send_replace(Phase::Open(Engine::new(
            logs,
            self.threads,
            self.settings.query_memory.as_u64() as usize,
        )?));
        Ok(())
    }

    /// Opens them once the previous process has let go.
    pub async fn inherit(self: Arc<Self>) {
        let mut complained = Instant::now();
        while matches!(*self.phase.borrow(), Phase::Opening)
            && let Err(error) = self.open().await
        {
            if complained.elapsed() > OPEN_PATIENCE {
                complained = Instant::now();
                tracing::error!(error = format!("{error:#}"), "cannot open the logstores");
            }
            tokio::time::sleep(5 * RETRY_EVERY).await;
        }
    }

    pub async fn close(&self) {
        if let Phase::Open(engine) = self.phase.send_replace(Phase::Closed) {
            _ = self.runtime.spawn(async move { engine.logs.close().await }).await;
        }
    }

    pub fn engine_now(&self) -> Option<Arc<Engine>> {
        if let Phase::Open(engine) = &*self.phase.borrow() { Some(engine.clone()) } else { None }
    }

    pub async fn engine(&self) -> Result<Arc<Engine>, Refusal> {
        let mut phase = self.phase.subscribe();
        _ = tokio::time::timeout(OPEN_PATIENCE, phase.wait_for(|phase| !matches!(phase, Phase::Opening)))
            .await;
        self.engine_now().ok_or_else(|| Error::Closed.into())
    }

    /// All that the engine does must be done here.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Refusal>> + Send + 'static,
    ) -> Task<T> {
        Task(self.runtime.spawn(work))
    }

    /// For work that blocks. A tenant has its turns one after the other.
    pub async fn parse<T: Send + 'static>(
        &self,
        budget: &Budget,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let turns =
            (budget.log_parser.clone().acquire_owned().await, self.parsers.clone().acquire_owned().await);
        Task(self.runtime.spawn_blocking(move || Ok((work(), turns).0))).outcome().await
    }

    /// Stores all of them or, if there is no room for `patience`, none.
    pub async fn store(
        &self,
        budget: &Arc<Budget>,
        writes: Writes,
        patience: Duration,
    ) -> Result<(), Refusal> {
        let (engine, budget, started) = (self.engine().await?, budget.clone(), Instant::now());
        let store = async move {
            let tenant = budget.tenant();
            check_size(&budget, &tenant.limits, engine.usage(tenant.store_id).stored_bytes)?;
            let (bytes, mut is_paid) = (writes.iter().map(|(_, rows)| rows.bytes()).sum(), false);
            loop {
                is_paid = is_paid || budget.may_store_logs(&tenant.limits, bytes);
                match if is_paid { write_all(&writes).await } else { Err(Error::Overloaded) } {
                    Err(Error::Overloaded) if started.elapsed() < patience => {
                        tokio::time::sleep(RETRY_EVERY).await
                    }
                    Err(Error::Overloaded) if !is_paid => {
                        return Err(error::LOG_OVERLOAD.with("This tenant sends more than log_bytes_per_second. None of these rows were stored; send them again shortly"));
                    }
                    outcome => break outcome?,
                }
            }
            let log_rows = writes.iter().map(|(_, rows)| rows.len() as u64).sum();
            budget.metrics.log_rows.inc_by(log_rows);
            budget.statistics.count(&Figures { log_rows, log_bytes: bytes as u64, ..Figures::default() });
            Ok(())
        };
        self.spawn(store).outcome().await
    }

    /// `None` while they are not open.
    pub fn usage(&self, tenant: u64) -> Option<crate::gateway::LogUsage> {
        let sql::Usage { running, queued, memory, stored_bytes } = self.engine_now()?.usage(tenant);
        Some(crate::gateway::LogUsage {
            bytes: stored_bytes,
            running: running as u32,
            queued: queued as u32,
            memory: memory as u64,
        })
    }

    /// Those that have a logstore. `None` while they are not open.
    pub fn tenants(&self) -> Option<std::collections::BTreeSet<u64>> {
        Some(self.engine_now()?.logs.tenants())
    }

    pub async fn erase(&self, tenant: u64) -> Result<(), Refusal> {
        let engine = self.engine().await?;
        self.spawn(async move { Ok(engine.erase(tenant).await?) }).outcome().await
    }
}

fn lower_priority() {
    // Elsewhere the whole process would get it.
    if cfg!(target_os = "linux") {
        _ = rustix::process::setpriority_process(None, NICENESS);
    }
}

fn check_size(budget: &Budget, limits: &Limits, stored: u64) -> Result<(), Refusal> {
    if limits.size_mode == Mode::Off || stored < limits.max_log_bytes.as_u64() {
        return Ok(());
    }
    let message = format!(
        "This tenant's logstores hold {}; the limit is {} (max_log_bytes). Shorten a TTL, or drop one.",
        ByteSize(stored),
        limits.max_log_bytes
    );
    budget.rule(
        limits.size_mode,
        error::LOG_QUOTA.with(message).measured("max_log_bytes", limits.max_log_bytes, ByteSize(stored)),
    )
}
