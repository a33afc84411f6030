//! The data plane's periodic work, done away from the relay's threads so that those need no timers.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::admission::ticket;
use crate::backend::{BackendError, activity};
use crate::gateway::{Gateway, pool_size};
use crate::mysql::client::Signal;

/// InnoDB refreshes its list of transactions only when nobody has read it for 100 ms.
const SAMPLE_EVERY: Duration = Duration::from_millis(125);
const SWEEP_EVERY: Duration = Duration::from_millis(200);
const CHECK_EVERY: Duration = Duration::from_secs(1);
/// A tenant with no clients and no statements for this long loses its caches.
const FORGET_EVERY: Duration = Duration::from_secs(600);

pub fn start(gateway: &Arc<Gateway>) {
    tokio::spawn(sample(gateway.clone()));
    tokio::spawn(sweep(gateway.clone()));
    tokio::spawn(check_health(gateway.clone()));
    tokio::spawn(forget_absent_tenants(gateway.clone()));
}

/// Tells the time sums which long statements are working, and which only wait.
async fn sample(gateway: Arc<Gateway>) {
    loop {
        tokio::time::sleep(SAMPLE_EVERY).await;
        let holders = gateway.pool.holders();
        let budgets: Vec<_> =
            holders.iter().filter_map(|id| gateway.budgets.get(id).map(|b| b.clone())).collect();
        let at = Instant::now();
        let is_long = |started: Instant| at.saturating_duration_since(started) > SAMPLE_EVERY / 2;
        let any_is_long =
            budgets.iter().any(|budget| budget.time_sum.lock().threads().any(|(_, start)| is_long(start)));
        let threads =
            if any_is_long { activity::threads(&gateway.backend.watch, false).await.ok() } else { None };
        let all_working =
            threads.iter().flat_map(|threads| threads.values()).filter(|thread| thread.is_working).count();
        let cores = gateway.backend_cores();
        for budget in budgets {
            let mut sum = budget.time_sum.lock();
            if let Some(threads) = &threads {
                // Without the PROCESS privilege the list lacks it, and all of its time counts.
                let is_working = |thread: u32| threads.get(&thread).is_none_or(|thread| thread.is_working);
                let own_working = sum.threads().filter(|(thread, _)| is_working(*thread)).count();
                let share = activity::own_share(cores, own_working, all_working);
                sum.sample(at, |thread| if is_working(thread) { share } else { 0.0 });
            }
            ticket::wake(&mut sum, &budget.tenant().limits, Instant::now());
        }
    }
}

async fn sweep(gateway: Arc<Gateway>) {
    for round in 0_u64.. {
        tokio::time::sleep(SWEEP_EVERY).await;
        let now = Instant::now();
        gateway.pool.sweep(pool_size(&gateway.backend), now);
        if round % 5 == 0 {
            gateway.for_each_client(|client| {
                if client.has_idled_too_long(now) {
                    client.signal(Signal::CLOSE);
                }
            });
        }
    }
}

async fn check_health(gateway: Arc<Gateway>) {
    let mut had_timed_out = false;
    loop {
        tokio::time::sleep(if gateway.backend.is_up() { CHECK_EVERY } else { SWEEP_EVERY }).await;
        let timed_out = matches!(gateway.backend.check().await, Err(BackendError::TimedOut));
        // Neither the open connection nor a new one got an answer, so nobody's statement will.
        if timed_out && had_timed_out {
            gateway.for_each_client(|client| {
                if !client.is_idle() {
                    client.signal(Signal::BACKEND_HUNG);
                }
            });
        }
        had_timed_out = timed_out;
    }
}

async fn forget_absent_tenants(gateway: Arc<Gateway>) {
    let mut were_absent = HashSet::new();
    loop {
        tokio::time::sleep(FORGET_EVERY).await;
        let mut are_absent = HashSet::new();
        for budget in gateway.all_budgets().iter().filter(|budget| budget.clients.lock().is_empty()) {
            let mark = (budget.id, budget.logins.load(Relaxed));
            if were_absent.contains(&mark) {
                budget.shapes.forget();
                budget.memo.forget();
                budget.catalog.forget();
            }
            are_absent.insert(mark);
        }
        were_absent = are_absent;
    }
}
