//! How the data plane stops, and how it shares the server's connections with the process before or after it.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::gateway::{Gateway, pool_size};
use crate::mysql::client::Signal;

/// A web request that has just connected is between two statements most of the time, and ends by itself.
const REQUEST_GRACE: Duration = Duration::from_secs(1);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
/// In a takeover, for a MULTI or a command that is half sent. The successor's clients wait meanwhile.
const COMMAND_GRACE: Duration = Duration::from_secs(1);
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
        let timeout = self.settings.load().drain_timeout;
        let send = |signal| self.for_each_client(|client| client.signal(signal));
        see_off(timeout, || self.doorway.count(), send).await;
        self.pool.close_idle(|_| true);
    }

    /// Closes Redis and memcached connections between commands.
    pub async fn drain_doors(&self) {
        self.close_doors(self.settings.load().drain_timeout).await;
    }

    async fn close_doors(&self, timeout: Duration) {
        let send = |signal| self.for_each_door_client(|client| client.signal(signal));
        see_off(timeout, || self.door_client_count(), send).await;
    }

    /// Closes the stores for a successor, which waits for them. Open MySQL transactions do not hold that up.
    pub async fn release_store(&self) {
        let started = Instant::now();
        self.close_doors(self.settings.load().drain_timeout.min(REQUEST_GRACE + COMMAND_GRACE)).await;
        // Until the request grace is over and they are closed, MySQL clients may use it too.
        while self.doorway.count() > 0 && started.elapsed() < REQUEST_GRACE + 5 * POLL {
            tokio::time::sleep(POLL).await;
        }
        tokio::join!(self.kv.close(), self.logs.close());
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

/// Gives clients the request grace, then asks them to leave until `timeout`, and then closes them.
async fn see_off(timeout: Duration, count: impl Fn() -> usize, send: impl Fn(Signal)) {
    let started = Instant::now();
    for (signal, until) in [
        (Signal::empty(), REQUEST_GRACE.min(timeout)),
        (Signal::DRAIN, timeout),
        (Signal::CLOSE, timeout + CLOSE_TIMEOUT),
    ] {
        while count() > 0 && started.elapsed() < until {
            // Again and again, for those that were still logging in.
            if !signal.is_empty() {
                send(signal);
            }
            tokio::time::sleep(POLL).await;
        }
    }
}
