//! Takes each step's figures from the tenants' memory to the file and to the alarms, away from the relay's threads.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use arc_swap::ArcSwap;
use fairgate_config::HistorySettings;
use tokio::sync::{Mutex, Semaphore};
use tracing::{error, info};

use super::frame;
use super::meter::{Meter, Reading};
use super::{Figures, STEP, Store, micros};
use crate::alarms::Alarms;
use crate::gateway::Gateway;
use crate::tenant::TenantId;

const STEPS_A_ROLL_UP: u64 = 12;
/// Frames age by the earliest of so many readings of the clock, so that one briefly set ahead erases nothing.
const CLOCK_READINGS: usize = 60;
const REPORTS_AT_ONCE: usize = 2;

pub struct Load {
    gateway: Arc<Gateway>,
    alarms: Arc<Alarms>,
    pub(super) store: Mutex<Store>,
    pub(super) reports: Arc<Semaphore>,
    meters: parking_lot::Mutex<Meters>,
    /// Of the tenants that have a budget.
    pub readings: ArcSwap<HashMap<TenantId, Arc<Reading>>>,
    /// In seconds.
    retention: AtomicU64,
    pub started: SystemTime,
}

struct Meters {
    by_tenant: HashMap<TenantId, Meter>,
    since: Instant,
    round: u64,
}

pub(super) fn since_epoch() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

fn tell_change(is_failing: &mut bool, outcome: anyhow::Result<()>) {
    match (std::mem::replace(is_failing, outcome.is_err()), outcome) {
        (false, Err(error)) => error!(%error, "cannot write the history of the load, which gets a gap"),
        (true, Ok(())) => info!("the history of the load is written again"),
        _ => {}
    }
}

impl Load {
    pub fn start(
        store: Store,
        gateway: Arc<Gateway>,
        alarms: Arc<Alarms>,
        settings: &HistorySettings,
    ) -> Arc<Self> {
        let load = Arc::new(Self {
            gateway,
            alarms,
            store: Mutex::new(store),
            reports: Semaphore::new(REPORTS_AT_ONCE).into(),
            meters: Meters { by_tenant: HashMap::new(), since: Instant::now(), round: 0 }.into(),
            readings: ArcSwap::default(),
            retention: settings.retention.as_secs().into(),
            started: SystemTime::now(),
        });
        tokio::spawn(load.clone().keep_sampling());
        tokio::spawn(load.clone().keep_tidy());
        load
    }

    pub fn reconfigure(&self, settings: &HistorySettings) {
        self.retention.store(settings.retention.as_secs(), Relaxed);
    }

    async fn keep_sampling(self: Arc<Self>) {
        let mut is_failing = false;
        loop {
            let into_step = Duration::from_millis(since_epoch().as_millis() as u64 % (STEP * 1000));
            tokio::time::sleep(Duration::from_secs(STEP) - into_step).await;
            tell_change(&mut is_failing, self.clone().write().await);
        }
    }

    /// Apart from the samples, which would come late and show as spikes.
    async fn keep_tidy(self: Arc<Self>) {
        let (mut is_failing, mut clocks) = (false, VecDeque::new());
        loop {
            clocks.truncate(CLOCK_READINGS);
            clocks.push_front((since_epoch(), Instant::now()));
            let now = clocks.iter().map(|(shown, read)| *shown + read.elapsed()).min().unwrap_or_default();
            tell_change(&mut is_failing, self.tidy(now).await);
            tokio::time::sleep(Duration::from_secs(STEP * STEPS_A_ROLL_UP)).await;
        }
    }

    /// Writes all that has happened since the last call.
    pub async fn write(self: Arc<Self>) -> anyhow::Result<()> {
        let this = self.clone();
        let (start, pages) = tokio::task::spawn_blocking(move || this.sample()).await??;
        Ok(self.store.lock().await.add(start, pages).await?)
    }

    fn sample(&self) -> std::io::Result<(u64, frame::Pages)> {
        let Meters { by_tenant, since, round } = &mut *self.meters.lock();
        let covered = std::mem::replace(since, Instant::now()).elapsed();
        if round.is_multiple_of(STEPS_A_ROLL_UP) {
            self.gateway.budget_kv_tenants();
        }
        *round += 1;
        let (mut total, mut entries, mut readings) = (Figures::default(), Vec::new(), HashMap::new());
        // A short first or last step would make a rate of a burst.
        let length = covered.max(Duration::from_secs(STEP));
        for budget in self.gateway.all_budgets() {
            let meter = by_tenant.entry(budget.id).or_default();
            let sample = meter.sample(&self.gateway, &budget, length, *round);
            if let Some(whole) = frame::tenants(&sample.entries).next().map(|whole| &whole.figures) {
                // The peaks of different tenants add up.
                let (queued, connections) =
                    (total.queued + whole.queued, total.connections + whole.connections);
                total.add(&Figures { queued, connections, ..whole.clone() });
            }
            if sample.has_new_reading {
                self.alarms.review(&budget.tenant(), &meter.reading.uses, sample.ban);
            }
            entries.extend(sample.entries);
            readings.insert(budget.id, meter.reading.clone());
        }
        by_tenant.retain(|id, _| readings.contains_key(id));
        self.alarms.keep_only(|id| readings.contains_key(&id));
        self.readings.store(readings.into());
        total.covered = micros(covered);
        total.backend_down = if self.gateway.backend.is_up() { 0 } else { total.covered };
        let middle = since_epoch().saturating_sub(covered / 2).as_secs();
        Ok((middle - middle % STEP, frame::pages(total, entries)?))
    }

    /// Page by page, so that no report waits for all of it.
    async fn tidy(&self, now: Duration) -> anyhow::Result<()> {
        let pages = self.store.lock().await.pending_pages().await?;
        for page in &pages {
            self.store.lock().await.roll_up(*page, pages.len()).await?;
        }
        Ok(self.store.lock().await.prune(self.retention.load(Relaxed), now.as_secs()).await?)
    }
}
