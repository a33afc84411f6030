//! The store's face. Its bodies are not connected yet.
#![allow(unused)]

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use fairgate_config::KvSettings;
use tokio::runtime::Handle;

use crate::{Error, JsonPath, Op, Outcome};

pub struct Store;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    pub bytes: u64,
    pub records: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Index {
    pub name: String,
    pub path: JsonPath,
    pub is_ready: bool,
}

impl Store {
    /// Does its own work on `runtime`. Until it is opened, commands wait for up to 10 s.
    pub fn new(directory: PathBuf, settings: &KvSettings, runtime: Handle) -> Arc<Self> {
        Arc::new(Self)
    }
    /// Waits for a process that still has the directory open.
    pub async fn open(self: &Arc<Self>) -> io::Result<()> {
        Ok(())
    }
    /// For good: later commands get [`Error::Unavailable`].
    pub async fn close(&self) {}
    pub fn is_open(&self) -> bool {
        true
    }
    pub fn reconfigure(&self, settings: &KvSettings) {}
    /// Keep one for each tenant: it holds the quota.
    pub fn tenant(self: &Arc<Self>, id: u64) -> Arc<Tenant> {
        Arc::new(Tenant)
    }
    /// The tenants that have stored something.
    pub fn tenants(&self) -> Vec<u64> {
        Vec::new()
    }
    pub fn disk_bytes(&self) -> u64 {
        0
    }
}

pub struct Tenant;

impl Tenant {
    /// Writes that would grow past it are refused. There is none at first.
    pub fn set_quota(&self, quota: Option<Usage>) {}
    pub fn usage(&self) -> Usage {
        Usage::default()
    }
    /// A write that is dropped while it waits may still be made.
    pub async fn run(&self, op: Op) -> Outcome {
        Err(Error::Unavailable)
    }
    /// Runs at least one op from the front of `queue`, in order, and appends an outcome for each.
    /// Neighbouring writes share one flush to disk.
    pub async fn run_some(&self, queue: &mut VecDeque<Op>, outcomes: &mut Vec<Outcome>) {
        outcomes.extend(queue.drain(..).map(|_| Err(Error::Unavailable)));
    }
    pub async fn indexes(&self) -> Result<Vec<Index>, Error> {
        Ok(Vec::new())
    }
    /// Returns once the index is ready. The build goes on if this is dropped, and after a restart.
    pub async fn create_index(&self, name: String, path: JsonPath) -> Result<(), Error> {
        Err(Error::Unavailable)
    }
    pub async fn drop_index(&self, name: String) -> Result<(), Error> {
        Err(Error::Unavailable)
    }
    /// Spreads a tenant that has stored nothing over shards, a new one starting at each of `keys`.
    pub async fn split(&self, keys: Vec<Bytes>) -> Result<(), Error> {
        Err(Error::Unavailable)
    }
    /// Removes all of the tenant's data and indexes. The space is freed in the background.
    pub async fn erase(&self) -> Result<(), Error> {
        Err(Error::Unavailable)
    }
    /// All of the tenant's data as it is now, for as long as the snapshot is kept.
    pub async fn snapshot(&self) -> Result<Snapshot, Error> {
        Err(Error::Unavailable)
    }
}

pub struct Snapshot;

impl Snapshot {
    /// Any read but those that go by a board's order. It is paced as the tenant's other scans are.
    pub async fn run(&self, op: Op) -> Outcome {
        Err(Error::Unavailable)
    }
    pub fn usage(&self) -> Usage {
        Usage::default()
    }
    pub fn indexes(&self) -> Vec<Index> {
        Vec::new()
    }
}

/// Milliseconds since the Unix epoch, in which expiry times are given.
pub fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64)
}
