//! One tenant's live state: what it uses of each limit, and its own caches, which no other tenant can flush.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant, SystemTime};

use arc_swap::ArcSwap;
use bytesize::ByteSize;
use fairgate_config::{Limits, Mode};
use fairgate_kvdb::cache::Cache;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::cache::TenantCache;
use super::catalog::CatalogCell;
use super::rate::{Rate, per_second};
use super::shape::Shape;
use super::share::{Class, Member, Share};
use super::slow_quota::SlowQuota;
use super::sole_slot::SoleSlot;
use super::time_sum::TimeSum;
use crate::backend::BackendError;
use crate::door::{Cut, Seats};
use crate::error::{self, Refusal};
use crate::history::{IncidentId, Kind, OpenIncidents};
use crate::metrics::{Alarm, TenantMetrics};
use crate::mysql::batch::Gathering;
use crate::mysql::client::Client;
use crate::mysql::session::Answer;
use crate::route::Schema;
use crate::statistics::Statistics;
use crate::tenant::{Ban, Rule, Tenant, TenantId};

/// What a tenant may keep in the gateway in long commands, long data and prepared statements, unless one
/// command of the largest size needs more.
const MEMORY: usize = 256 << 20;

/// Open cursors and SQL-level prepared statements count against the server's `max_prepared_stmt_count`,
/// which all tenants share.
const MAX_KEPT_STATEMENTS: usize = 1000;

const MAX_API_REQUESTS: usize = 32;

/// How long a transaction that was open at the start of a ban may go on.
const BAN_GRACE: Duration = Duration::from_secs(30);

/// How much of a statement's outline the reason for a ban quotes.
const QUOTED_BYTES: usize = 160;

pub struct Budget {
    pub id: TenantId,
    /// The published tenant, with an automatic ban that the control plane has yet to store.
    tenant: ArcSwap<Tenant>,
    published: Mutex<Arc<Tenant>>,
    /// Grows when the limits change, which outdates verdicts.
    pub revision: AtomicU64,
    /// Grows when a database is altered or dropped, which outdates backend connections.
    pub epoch: AtomicU64,

    pub time_sum: Mutex<TimeSum<oneshot::Sender<()>>>,
    pub slow_quota: Mutex<SlowQuota>,
    pub job_slot: SoleSlot,
    pub throttle_slot: SoleSlot,
    /// Until when its slow statements are throttled in place of a ban.
    pub throttled_until: Mutex<Option<SystemTime>>,
    pub member: Arc<Member>,
    pub share_notes: DefaultDirectRateLimiter,
    rates: ArcSwap<Rates>,
    pub clients: Mutex<HashMap<u32, Arc<Client>>>,
    /// Its Redis and memcached clients.
    pub seats: Seats,
    pub logins: AtomicU64,
    memory: AtomicUsize,
    kept_statements: Arc<Semaphore>,
    /// Taken for work on threads and connections that all tenants share, so that a tenant queues behind itself.
    pub errand: Semaphore,
    /// The backend connection of the running job, and whether that was last seen waiting for a lock.
    pub job_thread: AtomicU32,
    pub is_job_blocked: AtomicBool,
    /// When that job was sent, and for how long it has since been seen waiting.
    pub job_clock: Mutex<Option<(Instant, Duration)>>,
    /// Taken while the API scores its statements.
    pub inspection: Semaphore,
    pub inspections_paid_until: Mutex<Instant>,
    /// Its own requests to the API that are under way.
    pub api_requests: Semaphore,

    pub catalog: CatalogCell,
    pub shapes: TenantCache<Shape>,
    pub memo: TenantCache<Answer>,

    pub gathering: Gathering,

    /// Its part of the key-value store.
    pub kv: Arc<fairgate_kvdb::Tenant>,
    pub redis_cursors: Mutex<crate::redis::Cursors>,
    pub cache: Arc<Cache>,

    /// Taken while its log rows are parsed.
    pub log_parser: Arc<Semaphore>,
    logs_paid_until: Mutex<Instant>,

    pub statistics: Statistics,
    pub incidents: Mutex<OpenIncidents>,
    pub metrics: TenantMetrics,
    log_rate: DefaultDirectRateLimiter,
    /// One for each [`Alarm`].
    alarm_rates: [DefaultDirectRateLimiter; 2],
    bans: mpsc::UnboundedSender<(TenantId, Ban)>,
}

struct Rates {
    statements: Rate,
    logins: Rate,
}

impl Rates {
    fn new(limits: &Limits) -> Self {
        Self {
            statements: Rate::new(limits.statements_per_second),
            logins: Rate::new(limits.logins_per_second),
        }
    }
}

impl Budget {
    pub fn new(
        tenant: Arc<Tenant>,
        share: Arc<Share>,
        kv: Arc<fairgate_kvdb::Tenant>,
        cache: Arc<Cache>,
        metrics: TenantMetrics,
        bans: mpsc::UnboundedSender<(TenantId, Ban)>,
    ) -> Self {
        kv.set_quota(kv_quota(&tenant.limits));
        Self {
            id: tenant.id,
            kv,
            cache,
            rates: ArcSwap::from_pointee(Rates::new(&tenant.limits)),
            published: Mutex::new(tenant.clone()),
            tenant: ArcSwap::new(tenant),
            revision: AtomicU64::new(0),
            epoch: AtomicU64::new(0),
            time_sum: Mutex::new(TimeSum::new(Instant::now())),
            slow_quota: Mutex::default(),
            job_slot: SoleSlot::default(),
            throttle_slot: SoleSlot::default(),
            throttled_until: Mutex::default(),
            member: Arc::new(Member::of(share)),
            share_notes: per_second(1),
            clients: Mutex::default(),
            seats: Seats::default(),
            logins: AtomicU64::new(0),
            memory: AtomicUsize::new(0),
            kept_statements: Arc::new(Semaphore::new(MAX_KEPT_STATEMENTS)),
            errand: Semaphore::new(1),
            job_thread: AtomicU32::new(0),
            is_job_blocked: AtomicBool::new(false),
            job_clock: Mutex::default(),
            inspection: Semaphore::new(1),
            inspections_paid_until: Mutex::new(Instant::now()),
            api_requests: Semaphore::new(MAX_API_REQUESTS),
            catalog: CatalogCell::default(),
            shapes: TenantCache::default(),
            memo: TenantCache::default(),
            gathering: Gathering::default(),
            redis_cursors: Mutex::default(),
            log_parser: Semaphore::new(1).into(),
            logs_paid_until: Mutex::new(Instant::now()),
            statistics: Statistics::default(),
            incidents: Mutex::default(),
            metrics,
            log_rate: per_second(5),
            alarm_rates: std::array::from_fn(|_| RateLimiter::direct(Quota::per_minute(NonZeroU32::MIN))),
            bans,
        }
    }

    pub fn tenant(&self) -> Arc<Tenant> {
        self.tenant.load_full()
    }

    /// Takes the control plane's view of the tenant, if that has changed.
    pub fn publish(&self, tenant: &Arc<Tenant>) {
        let mut published = self.published.lock();
        if Arc::ptr_eq(&published, tenant) {
            return;
        }
        self.tenant.store(tenant.clone());
        if published.limits != tenant.limits {
            self.rates.store(Arc::new(Rates::new(&tenant.limits)));
            *self.logs_paid_until.lock() = Instant::now();
            self.revision.fetch_add(1, Relaxed);
            self.kv.set_quota(kv_quota(&tenant.limits));
            self.cache.set_limit(tenant.limits.cache_bytes.as_u64());
        }
        if Schema::all(&published.limits) != Schema::all(&tenant.limits) {
            self.shapes.forget();
        }
        if published.databases != tenant.databases {
            self.catalog.schema_changed(None);
        }
        *published = tenant.clone();
    }

    /// Refuses, or only records the refusal, as `mode` says.
    pub fn rule(&self, mode: Mode, refusal: Refusal) -> Result<(), Refusal> {
        match mode {
            Mode::Enforce => return Err(refusal),
            Mode::Observe => self.observe(&refusal),
            Mode::Throttle => {
                let message = format!("Throttled, where `enforce` would say: {}", refusal.message);
                let refusal = Refusal { message, ..refusal };
                self.log(&refusal, Some(self.record(Kind::Throttled, &refusal, None)), "throttled")
            }
            Mode::Off => {}
        }
        Ok(())
    }

    pub fn observe(&self, refusal: &Refusal) {
        self.metrics.count_observed(refusal.code);
        self.log(refusal, Some(self.record(Kind::Observed, refusal, None)), "would have refused");
        if [&error::TABLE_ROWS, &error::TABLE_COUNT, &error::STORAGE].contains(&refusal.code) {
            self.raise_alarm(Alarm::Size, &refusal.message);
        }
    }

    pub fn count_refusal(&self, refusal: &mut Refusal) {
        self.record_refusal(refusal, None);
        self.metrics.count_refusal(refusal.code);
        self.log(refusal, refusal.incident, "refused");
    }

    fn log(&self, refusal: &Refusal, incident: Option<IncidentId>, what: &str) {
        if self.log_rate.check().is_err() {
            return;
        }
        let (tenant, code, reason) = (&self.tenant().name, refusal.code.number, &refusal.message);
        let incident = incident.map(tracing::field::display);
        match refusal.code.blame {
            error::Blame::User => tracing::debug!(tenant, code, reason, "{what}"),
            error::Blame::Quota => tracing::info!(tenant, code, incident, reason, "{what}"),
            error::Blame::Backend => tracing::warn!(tenant, code, incident, reason, "{what}"),
        }
    }

    /// The cause that a client is not told.
    pub fn log_backend_error(&self, error: &BackendError) {
        if self.log_rate.check().is_ok() {
            tracing::warn!(tenant = self.tenant().name, %error, "cannot get a backend connection");
        }
    }

    /// At most once a minute.
    pub fn raise_alarm(&self, alarm: Alarm, reason: &str) {
        if self.alarm_rates[alarm as usize].check().is_ok() {
            self.metrics.count_alarm(alarm);
            tracing::warn!(tenant = self.tenant().name, reason, "alarm");
        }
    }

    pub fn check_statement_rate(&self, limits: &Limits) -> Result<(), Refusal> {
        self.statistics.requests.fetch_add(1, Relaxed);
        if limits.rate_mode == Mode::Off {
            return Ok(());
        }
        let Some(sent) = self.rates.load().statements.exceeded() else { return Ok(()) };
        let rate = limits.statements_per_second;
        let message = format!("This tenant sends more than {rate} statements a second. Retry shortly.");
        self.rule(
            limits.rate_mode,
            error::STATEMENT_RATE.with(message).measured("statements_per_second", rate, sent),
        )
    }

    /// For a batch of Redis or memcached commands, which count as statements.
    pub fn check_command_rate(&self, limits: &Limits, commands: usize) -> Result<(), Cut> {
        if limits.rate_mode == Mode::Off || self.rates.load().statements.allows_all(commands) {
            self.statistics.requests.fetch_add(commands as u64, Relaxed);
            return Ok(());
        }
        (0..commands).try_for_each(|admitted| {
            self.check_statement_rate(limits).map_err(|refusal| Cut { admitted, refusal })
        })
    }

    /// Counts the bytes if the rate allows more. A write may be bigger than any burst, so later ones pay its debt.
    pub fn may_store_logs(&self, limits: &Limits, bytes: usize) -> bool {
        if limits.rate_mode != Mode::Enforce {
            return true;
        }
        let (mut paid, now) = (self.logs_paid_until.lock(), Instant::now());
        let is_allowed = *paid <= now + Duration::from_secs(1);
        if is_allowed {
            *paid = now.max(*paid)
                + Duration::from_secs_f64(bytes as f64 / limits.log_bytes_per_second.as_u64() as f64);
        }
        is_allowed
    }

    /// Counts a client in, if the tenant may log in now.
    pub fn seat(&self, client: &Arc<Client>) -> Result<(), Refusal> {
        check_ban(&self.tenant(), false)?;
        self.seat_among(&self.clients, client)
    }

    /// Counts a client in with the tenant's others at its port, within the limits on logins and connections.
    pub fn seat_among(
        &self,
        clients: &Mutex<HashMap<u32, Arc<Client>>>,
        client: &Arc<Client>,
    ) -> Result<(), Refusal> {
        let limits = &self.tenant().limits;
        if limits.rate_mode != Mode::Off
            && let Some(tried) = self.rates.load().logins.exceeded()
        {
            let rate = limits.logins_per_second;
            let message = format!("This tenant logs in more than {rate} times a second. Reuse connections.");
            self.rule(
                limits.rate_mode,
                error::LOGIN_RATE.with(message).measured("logins_per_second", rate, tried),
            )?;
        }
        let mut clients = clients.lock();
        if clients.len() >= limits.max_client_connections as usize && !clients.contains_key(&client.id) {
            let cap = limits.max_client_connections;
            let message = format!(
                "This tenant has all of its {cap} connections open. Close idle ones, or ask the DBA."
            );
            let wanted = clients.len() as u32 + 1;
            self.rule(
                limits.rate_mode,
                error::CLIENT_CONNECTIONS.with(message).measured("max_client_connections", cap, wanted),
            )?;
        }
        clients.insert(client.id, client.clone());
        self.logins.fetch_add(1, Relaxed);
        Ok(())
    }

    /// Charges for a finished statement, against the slow-query quota too.
    pub fn record_work(&self, shape: &Shape, work: Duration, limits: &Limits, now: Instant) {
        self.metrics.work.inc_by(work.as_secs_f64());
        if work <= limits.slow_threshold || limits.slow_quota_mode == Mode::Off {
            return;
        }
        self.metrics.slow_statements.inc();
        let (fingerprint, statement) = (format!("{:016x}", shape.fingerprint), &*shape.outline);
        if self.log_rate.check().is_ok() {
            tracing::info!(tenant = self.tenant().name, fingerprint, statement, ?work, "slow statement");
        }
        // Statements that were running when a ban began are part of what it was for.
        let (tenant, since) = (self.tenant(), SystemTime::now());
        if tenant.ban.as_ref().is_some_and(|ban| ban.is_active(since)) {
            return;
        }
        let mut quota = self.slow_quota.lock();
        let (count, time) = quota.used(limits, now);
        let Some(reason) = quota.record(work, limits, now) else { return };
        drop(quota);
        let statement = &statement[..statement.floor_char_boundary(QUOTED_BYTES)];
        let reason = format!("{reason}. The last was {fingerprint}: {statement}");
        let ban = Ban { reason, since, until: Some(since + limits.ban_duration), automatic: true };
        let refusal = banned(&ban);
        if limits.slow_quota_mode == Mode::Throttle {
            *self.throttled_until.lock() = ban.until;
        }
        let refusal = if count >= limits.max_slow_statements {
            refusal.measured("max_slow_statements", limits.max_slow_statements, count + 1)
        } else {
            refusal.measured("max_slow_time", limits.max_slow_time, time + work)
        };
        if let Err(refusal) = self.rule(limits.slow_quota_mode, refusal) {
            let incident = self.record(Kind::Banned, &refusal, Some(shape));
            tracing::warn!(tenant = tenant.name, %incident, reason = ban.reason, "banned");
            self.metrics.bans.inc();
            self.tenant.rcu(|tenant| Tenant { ban: Some(ban.clone()), ..Tenant::clone(tenant) });
            let _ = self.bans.send((self.id, ban));
        }
    }

    /// What its running statements have cost the server so far.
    pub fn unfinished_work(&self, now: Instant) -> Duration {
        let job = self.job_clock.lock().map(|(sent, waited)| now.saturating_duration_since(sent + waited));
        self.time_sum.lock().server_work(now) + job.unwrap_or_default()
    }

    /// Statements that wait for their turn in any layer.
    pub fn queued(&self) -> u32 {
        let paced = self.member.queued(Class::Cheap) + self.member.queued(Class::Costly);
        (self.time_sum.lock().queued() + paced) as u32
            + self.job_slot.waiting()
            + self.throttle_slot.waiting()
    }

    /// The end of the throttling that is in force in place of a ban.
    pub fn throttle_end(&self) -> Option<SystemTime> {
        let until = *self.throttled_until.lock();
        until.filter(|until| {
            self.tenant().limits.slow_quota_mode == Mode::Throttle && SystemTime::now() < *until
        })
    }

    pub fn keep_statement(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        self.kept_statements.clone().try_acquire_owned().map_err(|_| {
            let what = "open cursors and SQL-level prepared statements";
            error::TOO_MANY_STATEMENTS
                .with(format!("This tenant has {MAX_KEPT_STATEMENTS} {what}. Close unused ones."))
        })
    }

    /// Reserves `bytes` of the tenant's share of memory, which is never less than two of the `largest` command.
    pub fn reserve(self: &Arc<Self>, bytes: usize, largest: usize) -> Result<Reservation, Refusal> {
        let (limit, before) = (MEMORY.max(2 * largest), self.memory.fetch_add(bytes, Relaxed));
        let reservation = Reservation { budget: self.clone(), bytes };
        if before + bytes > limit {
            let refusal = error::MEMORY.with(format!(
                "This tenant's long commands and prepared statements fill its {} MiB in the gateway. Send fewer at \
                 once, and close unused statements.",
                limit >> 20
            ));
            return Err(refusal.measured(
                "gateway memory",
                ByteSize(limit as u64),
                ByteSize((before + bytes) as u64),
            ));
        }
        Ok(reservation)
    }
}

pub fn kv_quota(limits: &Limits) -> Option<fairgate_kvdb::Usage> {
    let quota = fairgate_kvdb::Usage { bytes: limits.max_kv_bytes.as_u64(), records: limits.max_kv_records };
    (limits.size_mode == Mode::Enforce).then_some(quota)
}

pub struct Reservation {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Reservation {
    pub fn absorb(&mut self, mut other: Self) {
        self.bytes += std::mem::take(&mut other.bytes);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.memory.fetch_sub(self.bytes, Relaxed);
    }
}

/// Returns whether the DBA allows it whatever its score.
pub fn check_rule(tenant: &Tenant, shape: &Shape) -> Result<bool, Refusal> {
    let rule = tenant.rules.get(&shape.fingerprint);
    if rule == Some(&Rule::Deny) {
        let message = format!(
            "The DBA has denied statements with the fingerprint {:016x}. Ask the DBA.",
            shape.fingerprint
        );
        return Err(error::DENIED.with(message));
    }
    Ok(rule == Some(&Rule::Allow))
}

pub fn check_ban(tenant: &Tenant, in_transaction: bool) -> Result<(), Refusal> {
    let Some(ban) = &tenant.ban else { return Ok(()) };
    let now = SystemTime::now();
    if !ban.is_active(now) || in_transaction && now < ban.since + BAN_GRACE {
        Ok(())
    } else {
        Err(banned(ban))
    }
}

/// An automatic ban covers only the MySQL route, where it was earned.
pub fn check_dba_ban(tenant: &Tenant) -> Result<(), Refusal> {
    if tenant.ban.as_ref().is_some_and(|ban| ban.automatic) { Ok(()) } else { check_ban(tenant, false) }
}

pub fn banned(ban: &Ban) -> Refusal {
    let remedy = if ban.automatic { "Make its slow statements faster or rarer" } else { "Ask the DBA" };
    error::BANNED.with(format!("This tenant is banned {}. {remedy}. Reason: {}", ban_end(ban), ban.reason))
}

pub fn ban_end(ban: &Ban) -> String {
    ban.until.map_or("until the DBA lifts it".to_owned(), |end| {
        format!("until {}", humantime::format_rfc3339_seconds(end))
    })
}
