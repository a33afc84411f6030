//! The data plane's periodic work, done away from the relay's threads so that those need no timers.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::admission::budget::Budget;
use crate::admission::ticket;
use crate::backend::BackendError;
use crate::backend::activity::{self, Activity};
use crate::gateway::{Gateway, pool_size};
use crate::load::{Figures, micros};
use crate::mysql::client::Signal;
use crate::sql::pins::Pins;

/// InnoDB refreshes its list of transactions only when nobody has read it for 100 ms.
const SAMPLE_EVERY: Duration = Duration::from_millis(125);
const SWEEP_EVERY: Duration = Duration::from_millis(200);
const CHECK_EVERY: Duration = Duration::from_secs(1);
/// How long a tenant with no connection waits on a full pool before an idle pinned client makes way.
const STARVATION: Duration = Duration::from_secs(1);
const EVICTABLE_AFTER: Duration = Duration::from_secs(5);
/// A tenant with no clients and no statements for this long loses its caches.
const FORGET_EVERY: Duration = Duration::from_secs(600);

pub fn start(gateway: &Arc<Gateway>) {
    tokio::spawn(sample(gateway.clone()));
    tokio::spawn(sweep(gateway.clone()));
    tokio::spawn(tidy_caches(gateway.clone()));
    tokio::spawn(check_health(gateway.clone()));
    tokio::spawn(crate::kv_usage::watch(gateway.clone()));
    tokio::spawn(forget_absent_tenants(gateway.clone()));
}

/// Tells the layers which long statements are working and which only wait, and points out runaways.
async fn sample(gateway: Arc<Gateway>) {
    let mut at = Instant::now();
    loop {
        tokio::time::sleep(SAMPLE_EVERY).await;
        let holders = gateway.pool.holders();
        let budgets: Vec<_> =
            holders.iter().filter_map(|id| gateway.budgets.get(id).map(|b| b.clone())).collect();
        let previous = std::mem::replace(&mut at, Instant::now());
        let is_long = |started: Instant| at.saturating_duration_since(started) > SAMPLE_EVERY / 2;
        let is_of_interest = |budget: &Arc<Budget>| {
            budget.job_slot.waiting() > 0
                || budget.job_clock.lock().is_some_and(|(sent, _)| is_long(sent))
                || budget.time_sum.lock().threads().any(|(_, start)| is_long(start))
        };
        let mut threads = None;
        if budgets.iter().any(is_of_interest) || gateway.share.has_statements_since(at - SAMPLE_EVERY / 2) {
            let syntax = gateway.backend.facts.load().plain_syntax();
            threads = activity::sample(&gateway.backend.watch, syntax).await.ok();
        }
        let all_working = threads.iter().flat_map(HashMap::values).filter(|doing| doing.is_work()).count();
        let cores = gateway.backend_cores();
        // Without the PROCESS privilege the list lacks it, and all of its time counts.
        let is_working = |thread: u32| {
            threads.as_ref().and_then(|threads| threads.get(&thread)).is_none_or(|doing| doing.is_work())
        };
        if threads.is_some() {
            gateway.share.sample(at, is_working);
        }
        gateway.share.tick(cores);
        for budget in budgets {
            let (mut sum, mut overruns) = (budget.time_sum.lock(), HashSet::new());
            if let Some(threads) = &threads {
                let own_working = sum.threads().filter(|(thread, _)| is_working(*thread)).count();
                let share = activity::own_share(cores, own_working, all_working);
                sum.sample(at, |thread| if is_working(thread) { share } else { 0.0 });
                let is_excused =
                    |thread| threads.get(&thread).is_none_or(|doing| *doing == Activity::Altering);
                overruns.extend(sum.take_overruns(is_excused, budget.tenant().limits.runaway_time));
                let job = threads.get(&budget.job_thread.load(Relaxed));
                budget.is_job_blocked.store(job.is_none_or(|doing| *doing == Activity::Blocked), Relaxed);
                if let Some((sent, waited)) = &mut *budget.job_clock.lock()
                    && job.is_some_and(|doing| !doing.is_work())
                {
                    *waited += at.saturating_duration_since(previous.max(*sent));
                }
            }
            ticket::wake(&mut sum, &budget.tenant().limits, Instant::now());
            let (time_sum, running) = (micros(sum.sum(Instant::now())), sum.admitted() as u64);
            drop(sum);
            let (queued, backend_connections) =
                (budget.queued().into(), gateway.pool.held_by(budget.id).into());
            budget.statistics.count(&Figures {
                time_sum,
                running,
                queued,
                backend_connections,
                ..Figures::default()
            });
            if !overruns.is_empty() {
                let clients = budget.clients.lock();
                let runaways = clients.values().filter(|client| overruns.contains(&client.statement().0));
                runaways.for_each(|client| client.signal(Signal::OVERRUN));
            }
        }
    }
}

async fn sweep(gateway: Arc<Gateway>) {
    let mut starved_rounds = 0;
    for round in 0..u64::MAX {
        tokio::time::sleep(SWEEP_EVERY).await;
        let now = Instant::now();
        gateway.pool.sweep(pool_size(&gateway.backend), now);
        starved_rounds = if gateway.pool.is_starving() { starved_rounds + 1 } else { 0 };
        if SWEEP_EVERY * starved_rounds >= STARVATION {
            evict_idle_pin(&gateway, now);
        }
        if round % 5 == 0 {
            gateway.for_each_client(|client| {
                if client.has_idled_too_long(now) {
                    client.signal(Signal::CLOSE);
                }
            });
            gateway.close_overdue_door_clients(now);
        }
    }
}

async fn tidy_caches(gateway: Arc<Gateway>) {
    loop {
        tokio::time::sleep(SWEEP_EVERY).await;
        let caches = gateway.caches.clone();
        _ = tokio::task::spawn_blocking(move || caches.tidy(fairgate_kvdb::now())).await;
    }
}

/// Frees one connection for a tenant that has none: that of the longest-idle client, in the tenant that holds
/// most, which is pinned by its state alone and holds no lock or transaction.
fn evict_idle_pin(gateway: &Gateway, now: Instant) {
    let budgets =
        gateway.pool.holders().into_iter().filter_map(|id| gateway.budgets.get(&id).map(|b| b.clone()));
    let candidates = budgets.flat_map(|budget| {
        let (held, clients) = (gateway.pool.held_by(budget.id), budget.clients.lock().clone());
        clients
            .into_values()
            .map(move |client| ((held, client.seconds_in_state(now)), client, budget.clone()))
    });
    let evictable = candidates.filter(|((_, idle), client, _)| {
        let pins = client.pins();
        client.is_idle()
            && *idle >= EVICTABLE_AFTER.as_secs()
            && !pins.is_empty()
            && !pins.intersects(Pins::LOCKING)
    });
    if let Some((_, client, budget)) = evictable.max_by_key(|(rank, ..)| *rank) {
        tracing::warn!(
            tenant = budget.tenant().name,
            "closing an idle pinned client, since the pool is full of them"
        );
        client.signal(Signal::CLOSE);
    }
}

async fn check_health(gateway: Arc<Gateway>) {
    let mut had_timed_out = false;
    loop {
        tokio::time::sleep(if gateway.backend.is_up() { CHECK_EVERY } else { SWEEP_EVERY }).await;
        let asked = Instant::now();
        let timed_out = matches!(gateway.backend.check().await, Err(BackendError::TimedOut));
        if gateway.backend.is_up() && !gateway.backend.connector.address.is_local() {
            gateway.share.note_round_trip(asked.elapsed());
        }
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
