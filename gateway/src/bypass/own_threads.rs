//! Which of the server's connections the gateway opened.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use parking_lot::Mutex;

const RECENT: usize = 4096;

pub struct OwnThreads {
    /// By the id's low bits, so that noting a known connection costs one load.
    recent: Box<[AtomicU32]>,
    noted_at: Mutex<HashMap<u32, Instant>>,
}

impl Default for OwnThreads {
    fn default() -> Self {
        Self { recent: (0..RECENT).map(|_| AtomicU32::new(0)).collect(), noted_at: Mutex::default() }
    }
}

impl OwnThreads {
    pub fn note(&self, thread: u32) {
        let recent = &self.recent[thread as usize % RECENT];
        if recent.load(Relaxed) != thread {
            let mut noted_at = self.noted_at.lock();
            recent.store(thread, Relaxed);
            noted_at.insert(thread, Instant::now());
        }
    }

    /// Returns them all, then forgets those that had closed when the server listed the `open` ones.
    pub fn take_stock(&self, open: &HashSet<u32>, listed_at: Instant) -> HashSet<u32> {
        let mut noted_at = self.noted_at.lock();
        let all = noted_at.keys().copied().collect();
        noted_at.retain(|thread, noted_at| {
            let stays = open.contains(thread) || *noted_at >= listed_at;
            if !stays {
                // A restarted server hands out the same ids again.
                _ = self.recent[*thread as usize % RECENT].compare_exchange(*thread, 0, Relaxed, Relaxed);
            }
            stays
        });
        all
    }
}
