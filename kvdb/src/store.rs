//! The store of a process: opens the node, and opens it again after a failure.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use arc_swap::{ArcSwap, ArcSwapOption};
use fairgate_config::KvSettings;
use tokio::runtime::Handle;
use tokio::sync::{Mutex, watch};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::node::{Directory, Format, Node};
use crate::{Error, Tenant};

/// How long a command waits for the store to open.
const PATIENCE: Duration = Duration::from_secs(10);
const LOCK_PATIENCE: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(5);
const REOPEN_DELAY: Duration = Duration::from_secs(1);

pub struct Store {
    path: PathBuf,
    settings: Arc<ArcSwap<KvSettings>>,
    runtime: Handle,
    node: ArcSwapOption<Node>,
    phase: watch::Sender<Phase>,
    keeper: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// Or about to be, so commands wait.
    Open,
    /// It could not be opened, so commands are refused at once.
    Broken,
    Closed,
}

impl Store {
    /// Does its own work on `runtime`. Until it is opened, commands wait for up to 10 s.
    pub fn new(directory: PathBuf, settings: &KvSettings, runtime: Handle) -> Arc<Self> {
        Arc::new(Self {
            path: directory,
            settings: Arc::new(ArcSwap::from_pointee(settings.clone())),
            runtime,
            node: ArcSwapOption::empty(),
            phase: watch::Sender::new(Phase::Open),
            keeper: Mutex::default(),
        })
    }

    /// Waits for a process that still has the directory open.
    pub async fn open(self: &Arc<Self>) -> io::Result<()> {
        let (mut keeper, store) = (self.keeper.lock().await, self.clone());
        let opened = self.runtime.spawn(async move { store.open_node(&store.lock().await?).await }).await?;
        let node = opened.inspect_err(|_| self.enter(Phase::Broken))?;
        self.publish(&node);
        *keeper = Some(self.runtime.spawn(self.clone().keep_open(node)));
        Ok(())
    }

    /// Whether this process could open the store as it is, which another still has open.
    pub fn check_inheritance(&self) -> io::Result<()> {
        match Format::read(&self.path) {
            Ok(format) if format.engine != self.settings.load().engine => {
                Err(io::Error::other("kv.engine can change only while fairgate is stopped"))
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    /// As [`Self::open`], for a process that cannot give up: it tries until it succeeds or is closed.
    pub async fn inherit(self: Arc<Self>) {
        while let Err(error) = self.open().await {
            tracing::error!(%error, "cannot open the key-value store");
            sleep(REOPEN_DELAY).await;
            if *self.phase.borrow() == Phase::Closed {
                return;
            }
        }
    }

    async fn lock(&self) -> io::Result<Arc<Directory>> {
        let started = Instant::now();
        loop {
            match Directory::lock(&self.path)? {
                Some(directory) => return Ok(Arc::new(directory)),
                None if started.elapsed() < LOCK_PATIENCE && *self.phase.borrow() != Phase::Closed => {
                    sleep(POLL).await
                }
                None => {
                    return Err(io::Error::other(format!(
                        "another process has {} open",
                        self.path.display()
                    )));
                }
            }
        }
    }

    async fn open_node(&self, directory: &Arc<Directory>) -> io::Result<Arc<Node>> {
        let settings = self.settings.load_full();
        if directory.free_bytes()? < settings.disk_reserve.as_u64() / 4 {
            directory.drop_ballast();
        }
        let node = Node::open(directory.clone(), self.settings.clone()).await?;
        if node.engine == settings.engine {
            return Ok(node);
        }
        let (engine, has_data) = (node.engine, node.parts().any(|part| part.summary.has_data.load(Relaxed)));
        node.close().await;
        if has_data {
            let engine = format!("{engine:?}").to_lowercase();
            return Err(io::Error::other(format!(
                "its data is in {engine}, so kv.engine must be \"{engine}\"; move tenants to another engine with \
                 `fairgate kv export` and `import`"
            )));
        }
        directory.discard()?;
        Node::open(directory.clone(), self.settings.clone()).await
    }

    fn publish(&self, node: &Arc<Node>) {
        self.node.store(Some(node.clone()));
        self.enter(Phase::Open);
    }

    /// Also wakes the commands that wait.
    fn enter(&self, phase: Phase) {
        self.phase
            .send_modify(|current| *current = if *current == Phase::Closed { Phase::Closed } else { phase });
    }

    async fn keep_open(self: Arc<Self>, mut node: Arc<Node>) {
        let (directory, mut phase) = (node.directory.clone(), self.phase.subscribe());
        let mut closed = std::pin::pin!(async { _ = phase.wait_for(|phase| *phase == Phase::Closed).await });
        let mut failed_at = None::<Instant>;
        loop {
            let is_closed = tokio::select! {
                () = node.stopped() => false,
                () = &mut closed => true,
            };
            self.node.store(None);
            node.close().await;
            if is_closed {
                return;
            }
            node = loop {
                let delay =
                    failed_at.replace(Instant::now()).map(|last| REOPEN_DELAY.saturating_sub(last.elapsed()));
                if timeout(delay.unwrap_or_default(), &mut closed).await.is_ok() {
                    return;
                }
                match self.open_node(&directory).await {
                    Ok(node) => break node,
                    Err(error) => tracing::error!(%error, "cannot open the key-value store"),
                }
                self.enter(Phase::Broken);
            };
            tracing::info!("the key-value store is open again");
            self.publish(&node);
        }
    }

    /// For good: later commands get [`Error::Unavailable`].
    pub async fn close(&self) {
        self.enter(Phase::Closed);
        if let Some(keeper) = self.keeper.lock().await.take() {
            _ = keeper.await;
        }
    }

    pub(crate) fn open_node_now(&self) -> Option<Arc<Node>> {
        self.node.load_full().filter(|node| !node.is_stopping())
    }

    pub(crate) async fn node(&self) -> Result<Arc<Node>, Error> {
        if let Some(node) = self.open_node_now() {
            return Ok(node);
        }
        let mut phase = self.phase.subscribe();
        let settled = async { _ = phase.wait_for(|phase| *phase != Phase::Open || self.is_open()).await };
        _ = Box::pin(timeout(PATIENCE, settled)).await;
        self.open_node_now().ok_or(Error::Unavailable)
    }

    pub fn is_open(&self) -> bool {
        self.open_node_now().is_some()
    }

    /// Whether the last attempt to open it failed.
    pub fn is_broken(&self) -> bool {
        *self.phase.borrow() == Phase::Broken
    }

    pub fn reconfigure(&self, settings: &KvSettings) {
        self.settings.store(Arc::new(settings.clone()));
    }

    /// Keep one for each tenant: it holds the quota.
    pub fn tenant(self: &Arc<Self>, id: u64) -> Arc<Tenant> {
        Arc::new(Tenant::new(self.clone(), id))
    }

    /// The tenants that have stored something.
    pub fn tenants(&self) -> Vec<u64> {
        let node = self.open_node_now();
        let parts =
            node.iter().flat_map(|node| node.parts()).filter(|part| part.summary.has_data.load(Relaxed));
        parts.map(|part| part.tenant).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    /// As of a few seconds ago.
    pub fn disk_bytes(&self) -> u64 {
        self.open_node_now().map_or(0, |node| node.disk_bytes.load(Relaxed))
    }
}

/// Milliseconds since the Unix epoch, in which expiry times are given.
pub fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64)
}
