//! The section of the configuration file for the key-value store. Its doc comments are the reference manual.

use std::time::Duration;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::bounds::{InvalidValue, MILLISECOND, between, checked};

/// `[kv]`: the key-value store.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct KvSettings {
    /// `fjall` or `redb`. It cannot change once the store holds data; export and import instead.
    pub engine: KvEngine,
    /// Threads that serve Redis and memcached clients. The default is a quarter of the cores, and at least one.
    pub threads: Option<usize>,
    /// Memory for the items and disk blocks that were used last.
    #[serde(with = "crate::size")]
    #[schemars(with = "String")]
    pub read_cache: ByteSize,
    /// Memory for rank boards, past which those unused for longest are dropped until their next use.
    #[serde(with = "crate::size")]
    #[schemars(with = "String")]
    pub board_memory: ByteSize,
    /// With less free space on the disk than this, writes that add data are refused.
    #[serde(with = "crate::size")]
    #[schemars(with = "String")]
    pub disk_reserve: ByteSize,
    /// How often expired items are removed. They are never served meanwhile.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub sweep_interval: Duration,
}

impl Default for KvSettings {
    fn default() -> Self {
        Self {
            engine: KvEngine::Fjall,
            threads: None,
            read_cache: ByteSize::mib(256),
            board_memory: ByteSize::mib(512),
            disk_reserve: ByteSize::mib(512),
            sweep_interval: Duration::from_secs(1),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KvEngine {
    Fjall,
    Redb,
}

impl KvSettings {
    pub(crate) fn validate(&self) -> Result<(), InvalidValue> {
        self.threads.map_or(Ok(()), |threads| between("threads", threads, 1, 1024))?;
        checked("read_cache", self.read_cache, ByteSize::mib(1))?;
        checked("board_memory", self.board_memory, ByteSize(0))?;
        checked("disk_reserve", self.disk_reserve, ByteSize(0))?;
        checked("sweep_interval", self.sweep_interval, MILLISECOND)
    }
}
