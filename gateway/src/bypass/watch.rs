//! The task that samples the server, and sorts its connections into the gateway's and the rest.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

use super::ledger::{AccountLoad, Ledger};
use super::{OwnThreads, counters};
use crate::backend::BackendError;
use crate::backend::activity::{self, Thread};
use crate::gateway::Gateway;

const SAMPLE_EVERY: Duration = Duration::from_secs(1);
/// A sample that comes later says nothing of the time between.
const MAX_SPAN: Duration = Duration::from_secs(5);
const SAMPLES_A_READING: u64 = 5;
const OWN_ID: &str = "SELECT CONNECTION_ID()";

pub struct Bypass {
    gateway: Arc<Gateway>,
    admin_user: String,
    control_threads: Arc<OwnThreads>,
    ledger: Mutex<Ledger>,
}

struct Sample {
    at: Instant,
    threads: Vec<Thread>,
}

impl Bypass {
    pub fn start(gateway: Arc<Gateway>, admin_user: String, control_threads: Arc<OwnThreads>) -> Arc<Self> {
        let bypass = Arc::new(Self { gateway, admin_user, control_threads, ledger: Mutex::default() });
        tokio::spawn(bypass.clone().watch());
        bypass
    }

    /// The busiest first.
    pub fn accounts(&self) -> Vec<AccountLoad> {
        let directory = self.gateway.directory();
        let logins = directory.logins.values().flatten();
        let tenants: HashMap<_, _> = logins.map(|login| (&login.account.user, login.tenant)).collect();
        let mut accounts: Vec<_> = self.ledger.lock().accounts().cloned().collect();
        for account in &mut accounts {
            let tenant = tenants.get(&account.account).and_then(|id| directory.tenants.get(id));
            account.tenant = tenant.map(|tenant| tenant.name.clone());
        }
        accounts.sort_by(|a, b| b.load.total_cmp(&a.load).then(b.connections.cmp(&a.connections)));
        accounts
    }

    async fn watch(self: Arc<Self>) {
        let (mut previous, mut former_users) = (None, HashSet::new());
        for round in 0..u64::MAX {
            if round % SAMPLES_A_READING == 0 {
                self.read_counters(&mut former_users).await;
            }
            // An even beat could keep missing, or keep hitting, a job that has one too.
            tokio::time::sleep(SAMPLE_EVERY.mul_f64(rand::random_range(0.5..1.5))).await;
            // A sample is judged a round later, by when every connection of the gateway's in it is known as such.
            self.judge(previous.take());
            // During a takeover, the other process's connections would pass for strangers'.
            let backend = &self.gateway.backend;
            if backend.is_up() && backend.ceded.load(Relaxed) == 0 {
                previous = self.sample().await.ok();
            }
        }
    }

    async fn sample(&self) -> Result<Sample, BackendError> {
        let backend = &self.gateway.backend;
        let watcher = backend.watch.query(OWN_ID).await?.first().and_then(|row| row.number(0));
        let at = Instant::now();
        let mut threads = activity::others(&backend.catalogs).await?;
        threads.retain(|thread| Some(thread.id.into()) != watcher);
        Ok(Sample { at, threads })
    }

    fn judge(&self, sample: Option<Sample>) {
        let span = sample.as_ref().map_or(SAMPLE_EVERY, |sample| sample.at.elapsed().min(MAX_SPAN));
        let direct = sample.map(|sample| self.direct_threads(sample)).unwrap_or_default();
        self.ledger.lock().add_sample(direct.iter(), span, SystemTime::now());
    }

    fn direct_threads(&self, Sample { at, mut threads }: Sample) -> Vec<Thread> {
        let open = threads.iter().map(|thread| thread.id).collect();
        let own = [&self.gateway.backend.connector.own_threads, &self.control_threads]
            .map(|own| own.take_stock(&open, at));
        threads.retain(|thread| !own.iter().any(|own| own.contains(&thread.id)));
        if !threads.is_empty() {
            // Only the gateway has a created account's password, but an event can run as that account.
            let directory = self.gateway.directory();
            let created = directory.logins.values().flatten().filter(|login| !login.adopted);
            let created: HashSet<_> = created.map(|login| &login.account.user).collect();
            threads.retain(|thread| thread.is_event || !created.contains(&thread.user));
        }
        threads
    }

    /// `own_users` gathers every account that the gateway has used, since the totals of a dropped tenant's remain.
    async fn read_counters(&self, own_users: &mut HashSet<String>) {
        for login in self.gateway.directory().logins.values().flatten() {
            if !own_users.contains(&login.account.user) {
                own_users.insert(login.account.user.clone());
            }
        }
        let is_foreign = |user: &str| user != self.admin_user && !own_users.contains(user);
        match counters::read(&self.gateway.backend, is_foreign).await {
            Ok(totals) => self.ledger.lock().add_totals(totals, SystemTime::now()),
            Err(error) => tracing::debug!(%error, "cannot read the server's counters for each user"),
        }
    }
}
