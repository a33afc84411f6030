//! A tenant's handle on the store: routes its commands to their shards, and holds its quota and its pace.

mod read;
mod snapshot;
mod write;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
pub use snapshot::Snapshot;
use tokio::sync::Semaphore;

use crate::command::Chore;
use crate::node::{Node, Place, Placement};
use crate::pace::Pacer;
use crate::part::{Catalog, Part};
use crate::{Command, Error, Index, JsonPath, Op, Outcome, Store, Usage};

/// A tenant's short reads that wait for the disk at once.
const DISK_READERS: usize = 8;
const BUILD_POLL: Duration = Duration::from_millis(10);

pub struct Tenant {
    store: Arc<Store>,
    id: u64,
    quota: Mutex<Option<Usage>>,
    readers: Arc<Semaphore>,
    /// Long reads and long writes have one each, so that neither queues behind a flood of the other.
    long_reads: Arc<Pacer>,
    long_writes: Pacer,
}

/// The next ops of a queue, and where they go.
struct Run<'a> {
    tenant: &'a Tenant,
    node: &'a Arc<Node>,
    placement: &'a Arc<Placement>,
    queue: &'a mut VecDeque<Op>,
    outcomes: &'a mut Vec<Outcome>,
}

impl Run<'_> {
    /// Runs at least one op, unless the tenant has just been split. An error is the first op's outcome.
    async fn advance(&mut self) -> Result<(), Error> {
        let Some(op) = self.queue.front() else { return Ok(()) };
        op.size()?;
        match (self.placement.of(op), op.command.writes()) {
            (Place::Part(part), false) => self.read(part).await,
            (Place::Part(part), true) => self.write(part).await,
            (Place::Several, false) => Box::pin(self.read_frozen(None)).await,
            (Place::Several, true) => Box::pin(self.write_everywhere()).await,
        }
    }

    fn part(&self, number: usize) -> &Arc<Part> {
        &self.placement.parts[number]
    }

    fn finish(&mut self, outcome: Outcome) {
        self.queue.pop_front();
        self.outcomes.push(outcome);
    }
}

impl Tenant {
    pub(crate) fn new(store: Arc<Store>, id: u64) -> Self {
        let (quota, long_reads, long_writes) = Default::default();
        Self { store, id, quota, readers: Arc::new(Semaphore::new(DISK_READERS)), long_reads, long_writes }
    }

    /// Writes that would grow past it are refused. There is none at first.
    pub fn set_quota(&self, quota: Option<Usage>) {
        *self.quota.lock() = quota;
    }

    /// Nothing while the store is not open.
    pub fn usage(&self) -> Usage {
        self.store.open_node_now().map_or(Usage::default(), |node| node.placement(self.id).usage())
    }

    /// Whether its long writes are past their share, so that the next one will wait.
    pub fn is_held_back(&self) -> bool {
        self.long_writes.is_in_debt()
    }

    /// A write that is dropped while it waits may still be made.
    pub async fn run(&self, op: Op) -> Outcome {
        let mut outcomes = Vec::with_capacity(1);
        self.run_some(&mut [op].into(), &mut outcomes).await;
        outcomes.pop().unwrap_or(Err(Error::Unavailable))
    }

    /// Runs at least one op from the front of `queue`, in order, and appends an outcome for each.
    /// Neighbouring writes share one flush to disk.
    pub async fn run_some(&self, queue: &mut VecDeque<Op>, outcomes: &mut Vec<Outcome>) {
        let before = outcomes.len();
        while outcomes.len() == before && !queue.is_empty() {
            let node = match self.store.node().await {
                Ok(node) => node,
                Err(error) => return outcomes.extend(queue.drain(..).map(|_| Err(error.clone()))),
            };
            node.activity.note(self.id);
            let mut run =
                Run { tenant: self, node: &node, placement: &node.placement(self.id), queue, outcomes };
            if let Err(error) = run.advance().await {
                run.finish(Err(error));
            }
        }
    }

    async fn do_chore(&self, chore: Chore) -> Result<(), Error> {
        self.run(Op { db: 0, command: Command::Chore(Box::new(chore)) }).await.map(drop)
    }

    pub async fn indexes(&self) -> Result<Vec<Index>, Error> {
        let mut catalogs = Vec::new();
        for part in &self.store.node().await?.placement(self.id).parts {
            catalogs.push(part.state.read().await.catalog.clone());
        }
        Ok(Catalog::indexes_of(&catalogs))
    }

    /// Returns once the index is ready. The build goes on if this is dropped, and after a restart.
    pub async fn create_index(&self, name: String, path: JsonPath) -> Result<(), Error> {
        self.do_chore(Chore::CreateIndex { name: name.clone(), path }).await?;
        self.store.node().await?.index_created.notify_one();
        while !self
            .indexes()
            .await?
            .iter()
            .find(|index| index.name == name)
            .ok_or(Error::NoSuchIndex)?
            .is_ready
        {
            if self.store.node().await?.is_disk_full.load(Relaxed) {
                return Err(Error::DiskFull);
            }
            tokio::time::sleep(BUILD_POLL).await;
        }
        Ok(())
    }

    pub async fn drop_index(&self, name: String) -> Result<(), Error> {
        self.do_chore(Chore::DropIndex { name }).await
    }

    /// Spreads a tenant that has stored nothing over shards, a new one starting at each of `keys`.
    pub async fn split(&self, mut keys: Vec<Bytes>) -> Result<(), Error> {
        keys.sort();
        keys.dedup();
        let node = self.store.node().await?;
        if keys.len() >= node.shards.len() {
            return Err(Error::TooLarge {
                what: "the split",
                limit: node.shards.len() as u64,
                unit: "shards",
            });
        }
        if node.placement(self.id).parts.len() > 1 {
            return Err(Error::NotEmpty);
        }
        drop(node);
        self.do_chore(Chore::Split(keys)).await?;
        self.store.node().await?.place_again(self.id);
        Ok(())
    }

    /// Removes all of the tenant's data and indexes. The space is freed in the background.
    pub async fn erase(&self) -> Result<(), Error> {
        self.do_chore(Chore::Erase).await
    }
}
