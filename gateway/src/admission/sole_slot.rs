//! A place for one statement of a tenant at a time, with a count of those that wait for it.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct SoleSlot {
    permit: Arc<Semaphore>,
    waiting: AtomicU32,
}

/// Counts as waiting until dropped.
pub struct Place<'a> {
    slot: &'a SoleSlot,
    /// How many waited when it came, with itself.
    pub number: u32,
}

impl Default for SoleSlot {
    fn default() -> Self {
        Self { permit: Arc::new(Semaphore::new(1)), waiting: AtomicU32::new(0) }
    }
}

impl SoleSlot {
    pub fn waiting(&self) -> u32 {
        self.waiting.load(Relaxed)
    }

    pub fn try_take(&self) -> Option<OwnedSemaphorePermit> {
        self.permit.clone().try_acquire_owned().ok()
    }

    pub fn queue(&self) -> Place<'_> {
        Place { slot: self, number: self.waiting.fetch_add(1, Relaxed) + 1 }
    }
}

impl Place<'_> {
    pub async fn take(self) -> Option<OwnedSemaphorePermit> {
        self.slot.permit.clone().acquire_owned().await.ok()
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.slot.waiting.fetch_sub(1, Relaxed);
    }
}
