//! Which of the server's connections the gateway opened.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use parking_lot::Mutex;

#[derive(Default)]
pub struct OwnThreads {
    noted_at: Mutex<HashMap<u32, Instant>>,
}

impl OwnThreads {
    pub fn note(&self, thread: u32) {
        self.noted_at.lock().insert(thread, Instant::now());
    }

    /// Returns them all, then forgets those that had closed when the server listed the `open` ones.
    pub fn take_stock(&self, open: &HashSet<u32>, listed_at: Instant) -> HashSet<u32> {
        let mut noted_at = self.noted_at.lock();
        let all = noted_at.keys().copied().collect();
        noted_at.retain(|thread, noted_at| open.contains(thread) || *noted_at >= listed_at);
        all
    }
}
