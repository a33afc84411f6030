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
#[derive(Default)]
pub struct Pacer {
    lane: Arc<Mutex<()>>,
    /// When the work so far will have been paid for.
    paid_at: Arc<AtomicU64>,
}

pub struct Turn {
    _lane: OwnedMutexGuard<()>,
    /// Unless it is free: when it started, and the account to charge.
    bill: Option<(Instant, Arc<AtomicU64>)>,
}

fn charge(paid_at: &AtomicU64, work: Duration) {
    let cost = work.saturating_sub(FREE).mul_f64(*SLOWDOWN).min(MAX_REST);
    paid_at.fetch_max(micros(Duration::ZERO).saturating_sub(work.as_micros() as u64), Relaxed);
    paid_at.fetch_add(cost.as_micros() as u64, Relaxed);
}

impl Pacer {
    fn rest(&self) -> Duration {
        Duration::from_micros(self.paid_at.load(Relaxed).saturating_sub(micros(BURST)))
    }

    pub fn is_in_debt(&self) -> bool {
        !self.rest().is_zero()
    }

    pub async fn turn(&self, activity: &Activity, tenant: u64) -> Turn {
        let _lane = self.lane.clone().lock_owned().await;
        if !activity.has_others(tenant) {
            return Turn { _lane, bill: None };
        }
        if self.is_in_debt() {
            tokio::time::sleep(self.rest()).await;
        }
        Turn { _lane, bill: Some((Instant::now(), self.paid_at.clone())) }
    }

    /// For work that turned out to be long.
    pub fn charge(&self, activity: &Activity, tenant: u64, work: Duration) {
        if work > FREE && activity.has_others(tenant) {
            charge(&self.paid_at, work);
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.bill.iter().for_each(|(started, paid_at)| charge(paid_at, started.elapsed()));
    }
}
