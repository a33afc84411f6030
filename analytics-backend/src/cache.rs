//! Caches that are bounded in bytes, and count their hits.

use std::hash::Hash;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use quick_cache::Weighter;

use crate::Error;

/// What an entry takes beside its content.
const ENTRY_BYTES: u64 = 256;
/// Each part of a cache has its own lock, and takes no entry that is bigger than itself.
const PART_BYTES: u64 = 64 << 20;

pub struct Cache<K, V> {
    name: &'static str,
    entries: quick_cache::sync::Cache<K, (V, usize), BySize>,
    uses: AtomicU64,
    misses: AtomicU64,
}

#[derive(Debug, Clone, Copy)]
pub struct CacheUse {
    pub name: &'static str,
    pub hits: u64,
    pub misses: u64,
    pub bytes: u64,
}

#[derive(Clone)]
struct BySize;

impl<K, V> Weighter<K, (V, usize)> for BySize {
    fn weight(&self, _: &K, (_, bytes): &(V, usize)) -> u64 {
        ENTRY_BYTES + *bytes as u64
    }
}

impl<K: Eq + Hash + Clone, V: Clone> Cache<K, V> {
    pub fn new(name: &'static str, bytes: u64) -> Self {
        let options = quick_cache::OptionsBuilder::new()
            .shards((bytes / PART_BYTES).clamp(1, 8) as usize)
            .estimated_items_capacity((bytes >> 14).clamp(64, 1 << 16) as usize)
            .weight_capacity(bytes)
            .build()
            .expect("both capacities are given");
        let entries =
            quick_cache::sync::Cache::with_options(options, BySize, Default::default(), Default::default());
        Self { name, entries, uses: AtomicU64::new(0), misses: AtomicU64::new(0) }
    }

    pub fn get(&self, key: &K) -> Option<V> {
        let found = self.entries.get(key);
        self.uses.fetch_add(1, Relaxed);
        self.misses.fetch_add(found.is_none().into(), Relaxed);
        found.map(|(value, _)| value)
    }

    pub fn capacity(&self) -> u64 {
        self.entries.capacity()
    }

    pub fn has(&self, key: &K) -> bool {
        self.entries.contains_key(key)
    }

    pub fn put(&self, key: K, value: V, bytes: usize) {
        self.entries.insert(key, (value, bytes));
    }

    pub fn forget(&self, key: &K) {
        self.entries.remove(key);
    }

    /// Of those who want a missing entry at once, one makes it, and says its size.
    pub async fn get_or(
        &self,
        key: &K,
        make: impl Future<Output = Result<(V, usize), Error>>,
    ) -> Result<V, Error> {
        self.uses.fetch_add(1, Relaxed);
        match self.entries.get_value_or_guard_async(key).await {
            Ok((value, _)) => Ok(value),
            Err(guard) => {
                self.misses.fetch_add(1, Relaxed);
                let made = make.await?;
                _ = guard.insert(made.clone());
                Ok(made.0)
            }
        }
    }

    pub fn usage(&self) -> CacheUse {
        let misses = self.misses.load(Relaxed);
        let hits = self.uses.load(Relaxed).saturating_sub(misses);
        CacheUse { name: self.name, hits, misses, bytes: self.entries.weight() }
    }
}
