//! How the data plane stops, and how it shares the server's connections with the process before or after it.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::gateway::{Gateway, pool_size};
use crate::mysql::client::Signal;

/// A web request that has just connected is between two statements most of the time, and ends by itself.
const REQUEST_GRACE: Duration = Duration::from_secs(1);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
pub const POLL: Duration = Duration::from_millis(20);

impl Gateway {
    /// Once it returns, every client that this process has accepted is counted.
    pub async fn stop_accepting(&self) {
        self.is_stopping.send_replace(true);
        let mut acceptors = std::mem::take(&mut *self.acceptors.lock());
        acceptors.shutdown().await;
    }

    /// Lets open transactions end within the drain timeout, and closes every connection.
    pub async fn drain(&self) {
        let (started, timeout) = (Instant::now(), self.settings.load().drain_timeout);
        for (signal, until) in [
            (Signal::empty(), REQUEST_GRACE.min(timeout)),
            (Signal::DRAIN, timeout),
            (Signal::CLOSE, timeout + CLOSE_TIMEOUT),
        ] {
            while self.doorway.count() > 0 && started.elapsed() < until {
                // Again and again, for those that were still logging in.
                if !signal.is_empty() {
                    self.for_each_client(|client| client.signal(signal));
                }
                tokio::time::sleep(POLL).await;
            }
        }
        self.pool.close_idle(|_| true);
    }

    /// Keeps the pool `connections` below its full size, because another process may hold them.
    pub fn cede(&self, connections: u32) {
        self.backend.ceded.store(connections, Relaxed);
        self.pool.sweep(pool_size(&self.backend), Instant::now());
    }

    /// The most connections that the pool holds from now on, unless it grows.
    pub fn holding(&self) -> u32 {
        let usage = self.pool.usage();
        usage.size.max(usage.lent + usage.idle)
    }

    /// Shrinks the pool for good: to half at once if that is not in use, and further as clients leave.
    pub fn give_way(&self) {
        // A tenant gets another connection only while some stay free.
        let with_slack = |connections: u32| connections + connections / 3;
        let (size, ceded) = (pool_size(&self.backend), self.backend.ceded.load(Relaxed));
        let share = (size + ceded).div_ceil(2).max(with_slack(self.pool.usage().lent));
        let needed = with_slack(self.doorway.count() as u32).min(share);
        self.cede(ceded + size.saturating_sub(needed));
    }
}
