//! A tenant's queries: so many run, and so many more wait in the order of their arrival.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use tokio::sync::{Mutex, Notify};

use super::SharedMemory;
use crate::sql::Limits;
use crate::{Error, Fault};

#[derive(Default)]
pub struct Tenant {
    pub memory: SharedMemory,
    /// Its time on the threads, for [`super::Gate`].
    pub served: Arc<AtomicU64>,
    running: AtomicUsize,
    waiting: AtomicUsize,
    /// Held by the first in the queue.
    front: Mutex<()>,
    freed: Notify,
}

/// A running query's place.
pub struct Seat(Arc<Tenant>);

struct Waiting<'a>(&'a AtomicUsize);

impl Tenant {
    /// How many run, and how many wait.
    pub fn queries(&self) -> (usize, usize) {
        (self.running.load(SeqCst), self.waiting.load(SeqCst))
    }

    pub async fn admit(self: &Arc<Self>, limits: &Limits) -> Result<Seat, Error> {
        let (ahead, _waiting) = (self.waiting.fetch_add(1, SeqCst), Waiting(&self.waiting));
        let busy = |how: String| {
            Fault::Busy.with(format!(
                "This tenant runs {} log queries (max_log_queries), and {how}. Retry later",
                limits.running
            ))
        };
        if ahead >= limits.queued {
            return Err(busy(format!("{ahead} more wait (max_log_queued)")));
        }
        let seat = async {
            let _front = self.front.lock().await;
            while self.running.load(SeqCst) >= limits.running {
                self.freed.notified().await;
            }
            self.running.fetch_add(1, SeqCst);
            Seat(self.clone())
        };
        tokio::time::timeout(limits.wait, seat)
            .await
            .map_err(|_| busy(format!("this one waited {:?} for its turn (max_log_wait)", limits.wait)))
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, SeqCst);
        self.0.freed.notify_one();
    }
}
