//! Long work yields: while several tenants are active, each may spend only a share of its time on it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, OwnedMutexGuard};

/// Tenants count as active together for this long after one has followed another.
const SHARED_TIME: Duration = Duration::from_secs(1);
/// The part of each piece of work that costs nothing, so that short scans and look-ups are never held back.
const FREE: Duration = Duration::from_micros(300);
/// How far ahead of its share a tenant may get, so that an occasional long command does not wait.
const BURST: Duration = Duration::from_millis(200);
/// No rest is longer, however long the work before it.
const MAX_REST: Duration = Duration::from_secs(2);

/// A twentieth of the machine's cores, and one core at most.
static SLOWDOWN: LazyLock<f64> =
    LazyLock::new(|| (20.0 / std::thread::available_parallelism().map_or(1, usize::from) as f64).max(1.0));
static START: LazyLock<Instant> = LazyLock::new(Instant::now);

#[derive(Default)]
pub struct Activity {
    last_tenant: AtomicU64,
    /// In microseconds since `START`.
    shared_until: AtomicU64,
    busy_until: AtomicU64,
}

fn micros(later: Duration) -> u64 {
    (START.elapsed() + later).as_micros() as u64
}

impl Activity {
    pub fn note(&self, tenant: u64) {
        let (now, until) = (micros(Duration::ZERO), SHARED_TIME.as_micros() as u64);
        if self.last_tenant.swap(tenant, Relaxed) != tenant && self.busy_until.load(Relaxed) > now {
            self.shared_until.store(now + until, Relaxed);
        }
        self.busy_until.store(now + until, Relaxed);
    }

    pub fn is_shared(&self) -> bool {
        self.shared_until.load(Relaxed) > micros(Duration::ZERO)
    }

    /// Whether anyone but `tenant` has been active lately.
    fn has_others(&self, tenant: u64) -> bool {
        self.is_shared()
            || self.last_tenant.load(Relaxed) != tenant
                && self.busy_until.load(Relaxed) > micros(Duration::ZERO)
    }
}

/// Lets one piece of long work run at a time, in the order of arrival.
pub struct Pacer {
    /// When the work so far has been paid for.
    paid_at: Arc<Mutex<Instant>>,
}

pub struct Turn {
    paid_at: OwnedMutexGuard<Instant>,
    /// Unless it is free.
    started: Option<Instant>,
}

impl Default for Pacer {
    fn default() -> Self {
        Self { paid_at: Arc::new(Mutex::new(Instant::now())) }
    }
}

impl Pacer {
    pub async fn turn(&self, activity: &Activity, tenant: u64) -> Turn {
        let paid_at = self.paid_at.clone().lock_owned().await;
        if !activity.has_others(tenant) {
            return Turn { paid_at, started: None };
        }
        if *paid_at > Instant::now() + BURST {
            tokio::time::sleep_until((*paid_at - BURST).into()).await;
        }
        Turn { paid_at, started: Some(Instant::now()) }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let Some(started) = self.started else { return };
        let cost = started.elapsed().saturating_sub(FREE).mul_f64(*SLOWDOWN);
        *self.paid_at = started.max(*self.paid_at) + cost.min(MAX_REST);
    }
}
