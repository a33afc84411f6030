//! The logstores of a process: their catalog, their journal and their upkeep.

mod catalog;
mod definition;
mod layout;
mod logstore;
mod segments;
mod unflushed;
mod upkeep;
mod writer;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use catalog::{Catalog, Change};
pub use definition::Definition;
pub use logstore::{Logstore, write_all};
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, watch};
use tokio::task::{JoinSet, spawn_blocking};
use unflushed::Ledger;
use writer::Writer;

use crate::segment::{S3, Segment, Storage};
use crate::{Error, Time, limits};

pub type Clock = Arc<dyn Fn() -> Time + Send + Sync>;

#[derive(Clone)]
pub struct Options {
    /// A logstore's rows become segments once they take this much memory, or have waited this long.
    pub flush_bytes: usize,
    pub flush_time: Duration,
    /// Writes are refused while a tenant's rows in memory, or everyone's, take this much.
    pub tenant_memory: usize,
    pub memory: usize,
    /// For all caches in memory, each of which has a fixed share.
    pub cache_bytes: u64,
    pub disk_cache_bytes: u64,
    /// With less free space, writes are refused.
    pub disk_reserve: u64,
    /// Where new segments go, unless into the logstores' own folder: an absolute path, or `s3://BUCKET/PREFIX`.
    pub storage: Option<String>,
    /// Where a segment moves once all its rows are older than `cold_after`.
    pub cold_storage: Option<String>,
    pub cold_after: Duration,
    pub s3: S3,
    /// What rows expire by, and are stamped with.
    pub clock: Clock,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            flush_bytes: 32 << 20,
            flush_time: Duration::from_secs(30),
            tenant_memory: 128 << 20,
            memory: 512 << 20,
            cache_bytes: 256 << 20,
            disk_cache_bytes: 1 << 30,
            disk_reserve: 0,
            storage: None,
            cold_storage: None,
            cold_after: Duration::MAX,
            s3: S3::default(),
            clock: Arc::new(crate::time::now),
        }
    }
}

pub struct Logs {
    shared: Arc<Shared>,
    /// Held while a logstore is created or dropped.
    naming: tokio::sync::Mutex<()>,
    logstores: RwLock<BTreeMap<(u64, String), Arc<Logstore>>>,
    is_closing: watch::Sender<bool>,
    tasks: Mutex<JoinSet<()>>,
    lock: File,
}

/// What every logstore uses.
struct Shared {
    options: Options,
    catalog: Catalog,
    storage: Arc<Storage>,
    ledger: Arc<Ledger>,
    writer: Writer,
    /// Segments that the catalog has given up, until no scan reads them.
    retired: Mutex<Vec<Arc<Segment>>>,
    /// A logstore has enough rows for a flush.
    filled: Notify,
    folder: PathBuf,
    is_disk_full: AtomicBool,
}

impl Shared {
    fn check_disk(&self) {
        let free = rustix::fs::statvfs(&self.folder)
            .map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
        self.is_disk_full.store(free < self.options.disk_reserve, Relaxed);
    }

    /// For garbage. What fails here is still named in the catalog, and goes at the next start.
    async fn delete(&self, paths: &[String]) -> Result<(), Error> {
        for path in paths {
            self.storage.delete(path).await?;
        }
        let changes: Vec<_> = paths.iter().map(|path| Change::Deleted(path)).collect();
        if changes.is_empty() { Ok(()) } else { self.catalog.apply(&changes).await }
    }
}

/// A change that stopped half-way would leave memory behind the catalog, so its caller's going does not stop it.
async fn to_the_end<T: Send + 'static>(
    change: impl Future<Output = Result<T, Error>> + Send + 'static,
) -> Result<T, Error> {
    tokio::spawn(change).await?
}

impl Logs {
    /// Its upkeep runs on the caller's runtime.
    pub async fn open(folder: &Path, options: Options) -> Result<Arc<Self>, Error> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let lock = File::create(folder.join("lock"))?;
        lock.try_lock()
            .map_err(|_| Error::storage(format!("another process has {} open", folder.display())))?;
        let storage = Arc::new(Storage::open(folder, &options)?);
        let catalog = Catalog::open(&folder.join("catalog.db")).await?;
        let (stored, (writer, requests)) = (catalog.logstores().await?, Writer::new());
        let (ledger, retired, filled, is_disk_full) = Default::default();
        let shared = Arc::new(Shared {
            options,
            catalog,
            storage,
            ledger,
            writer,
            retired,
            filled,
            folder: folder.into(),
            is_disk_full,
        });
        shared.check_disk();
        let garbage = shared.catalog.garbage().await?;
        let logstores: Vec<_> =
            stored.into_iter().map(|stored| Logstore::new(shared.clone(), stored)).collect();
        let (own, known, journal) = (shared.clone(), logstores.clone(), folder.join("journal"));
        spawn_blocking(move || own.writer.start(&journal, &known, own.ledger.clone(), requests)).await??;
        folder
            .ancestors()
            .take(2)
            .filter(|path| path.is_dir())
            .try_for_each(|path| File::open(path)?.sync_all())?;

        let named =
            logstores.into_iter().map(|logstore| ((logstore.tenant, logstore.name.clone()), logstore));
        let (naming, is_closing, tasks) = Default::default();
        let logs = Arc::new(Self {
            shared,
            naming,
            logstores: RwLock::new(named.collect()),
            is_closing,
            tasks,
            lock,
        });
        upkeep::start(&logs, garbage);
        Ok(logs)
    }

    /// Rows that are not flushed stay in the journal.
    pub async fn close(&self) {
        self.is_closing.send_replace(true);
        let tasks = std::mem::take(&mut *self.tasks.lock());
        tasks.join_all().await;
        let shared = self.shared.clone();
        _ = spawn_blocking(move || shared.writer.stop()).await;
        self.shared.catalog.close().await;
        _ = self.lock.unlock();
    }

    pub fn get(&self, tenant: u64, name: &str) -> Result<Arc<Logstore>, Error> {
        self.logstores.read().get(&(tenant, name.to_owned())).cloned().ok_or(Error::NoSuchLogstore)
    }

    pub(crate) fn options(&self) -> &Options {
        &self.shared.options
    }

    pub(crate) fn storage(&self) -> &Storage {
        &self.shared.storage
    }

    /// Those that have a logstore.
    pub fn tenants(&self) -> BTreeSet<u64> {
        self.logstores.read().keys().map(|(tenant, _)| *tenant).collect()
    }

    /// By name.
    pub fn list(&self, tenant: u64) -> Vec<Arc<Logstore>> {
        let logstores = self.logstores.read();
        let own = logstores.range((tenant, String::new())..).take_while(|((owner, _), _)| *owner == tenant);
        own.map(|(_, logstore)| logstore.clone()).collect()
    }

    pub async fn create(
        self: &Arc<Self>,
        tenant: u64,
        name: &str,
        definition: Definition,
    ) -> Result<Arc<Logstore>, Error> {
        limits::check("the length of a logstore's name", name.len(), limits::LOGSTORE_NAME_BYTES)?;
        if name.is_empty() || name.contains(char::is_control) {
            return Err(Error::Invalid(
                "a logstore's name cannot be empty, or have control characters".into(),
            ));
        }
        definition.check()?;
        let (logs, name) = (self.clone(), name.to_owned());
        to_the_end(async move {
            let _naming = logs.naming.lock().await;
            if logs.get(tenant, &name).is_ok() {
                return Err(Error::Exists);
            }
            limits::check(
                "the number of a tenant's logstores",
                logs.list(tenant).len() + 1,
                limits::LOGSTORES,
            )?;
            let stored = logs.shared.catalog.create(tenant, name.clone(), definition).await?;
            let logstore = Logstore::new(logs.shared.clone(), stored);
            logs.logstores.write().insert((tenant, name), logstore.clone());
            Ok(logstore)
        })
        .await
    }

    /// For a first write.
    pub async fn get_or_create(self: &Arc<Self>, tenant: u64, name: &str) -> Result<Arc<Logstore>, Error> {
        if let Ok(logstore) = self.get(tenant, name) {
            return Ok(logstore);
        }
        match self.create(tenant, name, Definition::default()).await {
            Err(Error::Exists) => self.get(tenant, name),
            outcome => outcome,
        }
    }

    /// Its files go once no scan reads them.
    pub async fn remove(self: &Arc<Self>, tenant: u64, name: &str) -> Result<(), Error> {
        let (logs, logstore) = (self.clone(), self.get(tenant, name)?);
        to_the_end(async move {
            logstore.erase().await?;
            let _naming = logs.naming.lock().await;
            logs.logstores.write().remove(&(tenant, logstore.name.clone()));
            Ok(())
        })
        .await
    }
}
