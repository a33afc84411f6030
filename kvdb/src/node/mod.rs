//! An open store: the engine, the log and the shards of one node. After a storage error it is closed, and
//! another is opened in its place.

mod boards;
mod directory;
mod placement;
mod reads;
mod shard;
mod upkeep;

use std::fmt::Display;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use ahash::AHashMap;
use arc_swap::ArcSwap;
pub use directory::{Directory, Format};
use fairgate_config::{KvEngine, KvSettings};
use parking_lot::{Mutex, RwLock};
pub use placement::{Place, Placement};
pub use reads::Frozen;
pub use shard::{Shard, TURN_BYTES};
use tokio::runtime::Handle;
use tokio::sync::{Notify, Semaphore, watch};
use tokio::task::{JoinSet, spawn_blocking};

use crate::Error;
use crate::log::Log;
use crate::pace::Activity;
use crate::part::{Disk, Part};
use crate::raft::Replica;

/// Reads that wait for the disk at once, over all tenants.
const DISK_READERS: usize = 32;

pub struct Node {
    pub directory: Arc<Directory>,
    pub engine: KvEngine,
    pub disk: Arc<Disk>,
    pub shards: Vec<Shard>,
    pub activity: Activity,
    pub runtime: Handle,
    pub is_disk_full: AtomicBool,
    pub disk_bytes: AtomicU64,
    settings: Arc<ArcSwap<KvSettings>>,
    log: Arc<Log>,
    placements: RwLock<AHashMap<u64, Arc<Placement>>>,
    readers: Arc<Semaphore>,
    /// Wake the upkeep early.
    written: Notify,
    pub index_created: Notify,
    stopping: watch::Sender<bool>,
    is_stopping: AtomicBool,
    has_failed: AtomicBool,
    tasks: Mutex<JoinSet<()>>,
}

impl Node {
    /// Runs on the store's runtime.
    pub async fn open(
        directory: Arc<Directory>,
        settings: Arc<ArcSwap<KvSettings>>,
    ) -> io::Result<Arc<Self>> {
        let (folder, KvSettings { engine, read_cache, .. }) =
            (directory.clone(), KvSettings::clone(&settings.load()));
        let (engine, disk, replicas, log) = spawn_blocking(move || {
            let (format, half) = (folder.format(engine)?, read_cache.as_u64() / 2);
            let disk = Arc::new(Disk::new(crate::engine::open(format.engine, &folder.engine(), half)?, half));
            let replicas = (0..format.shards).map(|number| Replica::open(number, disk.clone()));
            let replicas = replicas.collect::<io::Result<Vec<_>>>()?;
            io::Result::Ok((format.engine, disk, replicas, Log::open(&folder.log())?))
        })
        .await??;
        let starts =
            replicas.into_iter().map(|replica| Shard::start(replica.clone(), log.of_shard(replica.number)));
        let (mut shards, mut failure) = (Vec::new(), None);
        for started in futures_util::future::join_all(starts).await {
            started.map_or_else(|error| failure = Some(error), |shard| shards.push(shard));
        }
        let folder = directory.clone();
        let disk_bytes = spawn_blocking(move || folder.data_bytes()).await.unwrap_or_default();
        let node = Arc::new(Self {
            directory,
            engine,
            disk,
            shards,
            activity: Activity::default(),
            runtime: Handle::current(),
            is_disk_full: AtomicBool::new(false),
            disk_bytes: AtomicU64::new(disk_bytes),
            settings,
            log,
            placements: RwLock::default(),
            readers: Arc::new(Semaphore::new(DISK_READERS)),
            written: Notify::new(),
            index_created: Notify::new(),
            stopping: watch::Sender::new(false),
            is_stopping: AtomicBool::new(false),
            has_failed: AtomicBool::new(failure.is_some()),
            tasks: Mutex::default(),
        });
        if let Some(error) = failure {
            node.close().await;
            return Err(error);
        }
        node.check_free_space();
        for number in 0..node.shards.len() {
            node.spawn(move |node| async move { node.shards[number].keep_proposing(&node).await });
        }
        upkeep::start(&node);
        Ok(node)
    }

    /// The task must end once the node stops.
    pub fn spawn<F: Future<Output = ()> + Send + 'static>(
        self: &Arc<Self>,
        task: impl FnOnce(Arc<Self>) -> F,
    ) {
        self.tasks.lock().spawn_on(task(self.clone()), &self.runtime);
    }

    pub fn parts(&self) -> impl Iterator<Item = Arc<Part>> {
        self.shards.iter().flat_map(|shard| shard.replica.parts())
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping.load(Relaxed)
    }

    pub async fn stopped(&self) {
        _ = self.stopping.subscribe().wait_for(|is_stopping| *is_stopping).await;
    }

    pub fn stop(&self) {
        self.is_stopping.store(true, Relaxed);
        self.stopping.send_replace(true);
        self.shards.iter().for_each(Shard::stop_proposing);
    }

    /// For an error in writing, after which neither the engine nor the log can be trusted.
    pub fn fail(&self, error: &dyn Display) -> Error {
        if !self.has_failed.swap(true, Relaxed) {
            tracing::error!(%error, "the key-value store failed, and will be opened again");
        }
        self.stop();
        Error::Unavailable
    }

    /// Returns once nothing holds the engine's files.
    pub async fn close(self: Arc<Self>) {
        self.stop();
        let mut tasks = std::mem::take(&mut *self.tasks.lock());
        while tasks.join_next().await.is_some() {}
        for shard in &self.shards {
            _ = shard.raft.shutdown().await;
        }
        let mut disk = self.disk.clone();
        let finish = move || {
            // Otherwise the next start replays the log.
            let mut has_failed = self.has_failed.load(Relaxed);
            if !has_failed
                && let Err(error) =
                    self.shards.iter().try_for_each(|shard| shard.replica.checkpoint().map(drop))
            {
                tracing::warn!(%error, "cannot checkpoint the key-value store");
                has_failed = true;
            }
            self.log.close();
            let directory = self.directory.clone();
            drop(self);
            while let Err(shared) = Arc::try_unwrap(disk) {
                disk = shared;
                std::thread::sleep(Duration::from_millis(2));
            }
            if has_failed {
                directory.forget_cached_pages();
            }
        };
        _ = spawn_blocking(finish).await;
    }
}
