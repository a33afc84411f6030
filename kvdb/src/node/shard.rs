//! A running shard: gathers the requests that wait into one log entry, so that they share a sync.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use hashlink::LinkedHashMap;
use openraft::{BasicNode, Config, ServerState, SnapshotPolicy};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use super::Node;
use crate::Error;
use crate::log::ShardLog;
use crate::raft::{Answer, Batch, Fragment, NoPeers, Raft, Replica, Request, StateMachine};

const NODE_ID: u64 = 1;

/// The most that one tenant adds to an entry while others are active; a longer request goes in fragments.
pub const TURN_BYTES: usize = 64 << 10;
/// An entry takes no further turn once it is this long. A tenant that is alone may fill it.
const ENTRY_BYTES: usize = 1 << 20;

/// A flood fills buffers and disks faster than the upkeep's ticks come, so it hears after this much.
const REPORTED_BYTES: usize = 512 << 10;
/// Writes wait while checkpoints are this far behind.
const MAX_LOG_BYTES: usize = 96 << 20;

type Waiter = oneshot::Sender<Result<Answer, Error>>;

pub struct Shard {
    pub replica: Arc<Replica>,
    pub raft: Raft,
    pub log: ShardLog,
    /// `None` once the shard has stopped.
    queue: Mutex<Option<Queue>>,
    arrival: Notify,
}

#[derive(Default)]
struct Queue {
    /// In the order of their turns.
    tenants: LinkedHashMap<u64, VecDeque<(Request, Waiter)>>,
    /// A tenant has one at most.
    large: VecDeque<(Request, Waiter)>,
    /// Of the first of those.
    sent_bytes: usize,
}

impl Queue {
    fn next_batch(&mut self, turn_bytes: usize) -> (Batch, Vec<Waiter>) {
        let (mut taken, mut total, mut fragment) = (Vec::new(), 0, None);
        for _ in 0..self.tenants.len() {
            let Some((tenant, mut waiting)) = self.tenants.pop_front() else { break };
            let end = total + turn_bytes;
            while let Some(next) = waiting.pop_front_if(|_| total < end) {
                total += next.0.size();
                taken.push(next);
            }
            if !waiting.is_empty() {
                self.tenants.insert(tenant, waiting);
            }
            if total >= ENTRY_BYTES {
                break;
            }
        }
        if let Some((Request { ops: Some(ops), .. }, _)) = self.large.front() {
            let (offset, end) = (self.sent_bytes, ops.len().min(self.sent_bytes + turn_bytes));
            fragment = Some(Fragment { offset, total: ops.len(), bytes: ops.slice(offset..end) });
            self.sent_bytes = end % ops.len();
            if let Some((request, waiter)) = self.large.pop_front_if(|_| self.sent_bytes == 0) {
                taken.push((Request { ops: None, ..request }, waiter));
                taken.sort_by_key(|(request, _)| request.tenant);
            }
        }
        let (requests, waiters) = taken.into_iter().unzip();
        (Batch { now: crate::now(), fragment, requests }, waiters)
    }
}

impl Shard {
    /// Returns once it leads, and has applied all of its log.
    pub async fn start(replica: Arc<Replica>, log: ShardLog) -> io::Result<Self> {
        let config = Config {
            // The defaults are too tight for a busy machine.
            heartbeat_interval: 250,
            election_timeout_min: 1000,
            election_timeout_max: 2000,
            snapshot_policy: SnapshotPolicy::Never,
            max_in_snapshot_log_to_keep: 0,
            purge_batch_size: 1,
            ..Config::default()
        };
        let machine = StateMachine(replica.clone());
        let raft = Raft::new(NODE_ID, Arc::new(config), NoPeers, log.clone(), machine)
            .await
            .map_err(io::Error::other)?;
        let lead = async {
            if !raft.is_initialized().await? {
                raft.initialize(BTreeMap::from([(NODE_ID, BasicNode::default())])).await?;
            }
            raft.wait(None).state(ServerState::Leader, "starting").await?;
            raft.write_blank().await?;
            Ok::<_, Box<dyn std::error::Error + Send + Sync>>(())
        };
        if let Err(error) = lead.await {
            _ = raft.shutdown().await;
            return Err(io::Error::other(error));
        }
        Ok(Self { replica, raft, log, queue: Mutex::new(Some(Queue::default())), arrival: Notify::new() })
    }

    /// Returns once the request is on disk and applied.
    pub async fn propose(&self, request: Request) -> Result<Answer, Error> {
        let (waiter, answer) = oneshot::channel();
        match self.queue.lock().as_mut().ok_or(Error::Unavailable)? {
            queue if request.size() > TURN_BYTES => queue.large.push_back((request, waiter)),
            queue => match queue.tenants.get_mut(&request.tenant) {
                Some(waiting) => waiting.push_back((request, waiter)),
                None => _ = queue.tenants.insert(request.tenant, [(request, waiter)].into()),
            },
        }
        self.arrival.notify_one();
        // A waiter is dropped only before its request has reached the log.
        answer.await.unwrap_or(Err(Error::Unavailable))
    }

    pub async fn keep_proposing(&self, node: &Node) {
        let mut unreported = 0;
        while !node.is_stopping() {
            let turn_bytes = if node.activity.is_shared() { TURN_BYTES } else { ENTRY_BYTES };
            let Some((batch, waiters)) = self.queue.lock().as_mut().map(|queue| queue.next_batch(turn_bytes))
            else {
                return;
            };
            if waiters.is_empty() && batch.fragment.is_none() {
                self.arrival.notified().await;
                continue;
            }
            // A checkpoint cannot pass a request that is half-way through the log.
            let may_wait = batch.fragment.as_ref().is_none_or(|fragment| fragment.offset == 0);
            while may_wait && self.log.bytes() > MAX_LOG_BYTES && !node.is_stopping() {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
            unreported += batch.size();
            match self.raft.client_write(batch).await {
                Ok(written) => {
                    waiters
                        .into_iter()
                        .zip(written.data.answers)
                        .for_each(|(waiter, answer)| _ = waiter.send(Ok(answer)));
                    if unreported >= REPORTED_BYTES {
                        unreported = 0;
                        node.check_free_space();
                        node.written.notify_one();
                    }
                }
                Err(error) => {
                    waiters.into_iter().for_each(|waiter| _ = waiter.send(Err(Error::OutcomeUnknown)));
                    node.fail(&error);
                }
            }
        }
    }

    /// Refuses what waits, and whatever comes.
    pub fn stop_proposing(&self) {
        self.queue.lock().take();
        self.arrival.notify_one();
    }
}
