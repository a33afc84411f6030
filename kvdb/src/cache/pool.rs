//! The memory that all tenants' caches share. Past its total the largest cache gives way, and only down to an
//! equal share, so nobody can push out a tenant that holds less than that.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Cache;

/// Freed beyond what is needed, so that the largest cache is not looked for at every write.
const MAX_SLACK: u64 = 32 << 10;

pub struct CachePool {
    total: AtomicU64,
    pub(super) used: AtomicU64,
    caches: Mutex<Vec<Weak<Cache>>>,
}

impl CachePool {
    pub fn new(total: u64) -> Arc<Self> {
        Arc::new(Self { total: total.into(), used: 0.into(), caches: Mutex::default() })
    }

    /// A lower one takes effect through [`Self::tidy`].
    pub fn set_total(&self, total: u64) {
        self.total.store(total, Relaxed);
    }

    pub fn used(&self) -> u64 {
        self.used.load(Relaxed)
    }

    /// Keep one for each tenant. Its entries go when it is dropped.
    pub fn cache(self: &Arc<Self>, limit: u64) -> Arc<Cache> {
        let cache = Arc::new(Cache::new(self.clone(), limit));
        self.caches.lock().push(Arc::downgrade(&cache));
        cache
    }

    /// Meets limits that were lowered, and removes some expired entries. Call it a few times a second, from a
    /// thread that may be busy for long.
    pub fn tidy(&self, now: u64) {
        self.caches().iter().for_each(|cache| cache.tidy(now));
        self.relieve(u64::MAX, now);
    }

    /// Frees what is over the total, but not much more than `at_most`.
    pub(super) fn relieve(&self, mut at_most: u64, now: u64) {
        let total = self.total.load(Relaxed);
        while at_most > 0 && self.used() > total {
            let caches = self.caches();
            let share = total / caches.len().max(1) as u64;
            let Some(largest) = caches.iter().max_by_key(|cache| cache.bytes()) else { return };
            let wanted = self.used().saturating_sub(total).min(at_most) + (total / 1024).min(MAX_SLACK);
            let freed = largest.give_way(wanted, share, now);
            if freed == 0 {
                return;
            }
            at_most = at_most.saturating_sub(freed);
        }
    }

    /// Those that hold something.
    fn caches(&self) -> Vec<Arc<Cache>> {
        let mut caches = self.caches.lock();
        caches.retain(|cache| cache.strong_count() > 0);
        caches.iter().filter_map(Weak::upgrade).filter(|cache| cache.bytes() > 0).collect()
    }
}
