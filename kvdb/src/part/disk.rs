//! The engine, with a cache of single records in front, which can be read without blocking.

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use quick_cache::Weighter;
use quick_cache::sync::{Cache, DefaultLifecycle};

use super::Value;
use super::buffer::{Layer, RECORD_OVERHEAD};
use crate::engine::{Change, Engine};
use crate::key::{self, Key};
use crate::record::INLINE_BYTES;

pub struct Disk {
    pub engine: Box<dyn Engine>,
    /// Grows with each write that may have marked garbage.
    pub discards: AtomicU64,
    /// `None` says that there is no such record. It changes only under the lock of the key's part, or for a key
    /// that the part's buffer hides.
    recent: Cache<Key, Option<Value>, BySize, ahash::RandomState>,
}

#[derive(Clone)]
struct BySize;

impl Weighter<Key, Option<Value>> for BySize {
    fn weight(&self, key: &Key, value: &Option<Value>) -> u64 {
        (RECORD_OVERHEAD * 3 / 2 + key.len() + value.as_ref().map_or(0, |value| value.len())) as u64
    }
}

impl Disk {
    pub fn new(engine: Box<dyn Engine>, cache_bytes: u64) -> Self {
        let records = cache_bytes as usize / (4 * RECORD_OVERHEAD);
        let recent =
            Cache::with(records, cache_bytes, BySize, Default::default(), DefaultLifecycle::default());
        Self { engine, discards: AtomicU64::new(0), recent }
    }

    pub fn recall(&self, key: &[u8]) -> Option<Option<Value>> {
        self.recent.get(key)
    }

    pub fn remember(&self, key: &[u8], value: &Option<Value>) {
        if value.as_ref().is_some_and(|value| value.len() > 2 * INLINE_BYTES) {
            self.recent.remove(key);
        } else {
            self.recent.insert(key.into(), value.clone());
        }
    }

    pub fn forget_all(&self) {
        self.recent.clear();
    }

    /// Writes `layer` and `catalog` at once.
    pub fn write(&self, layer: &Layer, catalog: Change<'_>) -> io::Result<()> {
        let mut changes: Vec<_> =
            layer.iter().map(|(key, written)| (&key[..], written.value.as_deref())).collect();
        changes.push(catalog);
        // Both engines take keys much faster in order.
        changes.sort_unstable_by_key(|(key, _)| *key);
        self.engine.write(&changes)?;
        self.discards.fetch_add(changes.iter().any(|(key, _)| key::is_garbage_marker(key)).into(), Relaxed);
        for (key, written) in layer.iter().filter(|(_, written)| written.is_looked_up) {
            self.remember(key, &written.value);
        }
        Ok(())
    }
}
