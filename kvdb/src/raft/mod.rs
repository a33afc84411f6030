//! A shard as an openraft group: what its log holds, its state machine and its network.

mod network;
mod state_machine;
#[cfg(test)]
mod tests;
mod turn;

use std::fmt;

use bytes::Bytes;
pub use network::NoPeers;
use openraft::EntryPayload;
use openraft::type_config::alias;
use serde::{Deserialize, Serialize};
pub use state_machine::{Replica, StateMachine};

use crate::Outcome;
use crate::machine::Quota;

openraft::declare_raft_types!(pub Types: D = Batch, R = Replies);

pub type Raft = openraft::Raft<Types, StateMachine>;
pub type Entry = alias::EntryOf<Types>;
pub type LogId = alias::LogIdOf<Types>;
pub type Vote = alias::VoteOf<Types>;

/// One log entry: the requests that were waiting when the last one was done.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Batch {
    /// The leader's clock, by which every replica judges expiry.
    pub now: u64,
    pub fragment: Option<Fragment>,
    /// Those of one tenant are next to each other.
    pub requests: Vec<Request>,
}

/// A large request goes through the log a piece at a time, so that others' writes do not wait for all of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fragment {
    pub offset: usize,
    pub total: usize,
    pub bytes: Bytes,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    pub tenant: u64,
    pub quota: Option<Quota>,
    /// Whether it was routed as for a tenant that lives in one shard.
    pub assumes_whole: bool,
    /// Encoded ops, one after the other. `None` stands for those that the batch's fragment completes.
    pub ops: Option<Bytes>,
}

/// One for each request.
#[derive(Default, Serialize, Deserialize)]
pub struct Replies {
    /// They go only to the node that proposed the entry.
    #[serde(skip)]
    pub answers: Vec<Answer>,
}

#[derive(Default)]
pub struct Answer {
    /// Of the request's first ops. The rest have not run.
    pub outcomes: Vec<Outcome>,
    /// About how long they took, beyond what their length explains.
    pub toil: std::time::Duration,
}

/// What an entry or a request takes in memory, beside its ops.
const OVERHEAD: usize = 128;

impl Request {
    pub fn size(&self) -> usize {
        OVERHEAD + self.ops.as_ref().map_or(0, Bytes::len)
    }
}

impl Batch {
    /// The requests of each tenant.
    fn turns(&self) -> impl Iterator<Item = &[Request]> {
        self.requests.chunk_by(|a, b| a.tenant == b.tenant)
    }

    pub fn size(&self) -> usize {
        let fragment = self.fragment.as_ref().map_or(0, |fragment| fragment.bytes.len());
        fragment + self.requests.iter().map(Request::size).sum::<usize>()
    }
}

pub fn size_of_entry(entry: &Entry) -> usize {
    OVERHEAD + if let EntryPayload::Normal(batch) = &entry.payload { batch.size() } else { 0 }
}

/// openraft may log entries, and tenants' data must not reach the log.
impl fmt::Display for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} requests", self.requests.len())
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Debug for Replies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} replies", self.answers.len())
    }
}
