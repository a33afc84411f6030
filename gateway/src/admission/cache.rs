//! A bounded cache of one tenant, which takes no memory until it is used and none again once it is forgotten.

use std::hash::RandomState;
use std::sync::Arc;

use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::unsync::Cache;

pub trait Cached {
    /// What the cache may weigh in all.
    const CAPACITY: u64;

    fn weight(&self) -> u64;
}

#[derive(Clone)]
struct ByWeight;

impl<T: Cached> Weighter<u128, Arc<T>> for ByWeight {
    fn weight(&self, _: &u128, value: &Arc<T>) -> u64 {
        value.weight()
    }
}

type Entries<T> = Cache<u128, Arc<T>, ByWeight, RandomState>;

pub struct TenantCache<T>(Mutex<Option<Entries<T>>>);

impl<T> Default for TenantCache<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T: Cached> TenantCache<T> {
    pub fn get(&self, key: u128) -> Option<Arc<T>> {
        self.0.lock().as_ref()?.get(&key).cloned()
    }

    pub fn insert(&self, key: u128, value: Arc<T>) {
        let empty = || Cache::with(T::CAPACITY, ByWeight, RandomState::new(), Default::default());
        self.0.lock().get_or_insert_with(empty).insert(key, value);
    }

    pub fn forget(&self) {
        *self.0.lock() = None;
    }
}
