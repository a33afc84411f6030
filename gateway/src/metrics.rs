//! Prometheus metrics. Labels are bounded: codes and reasons come from fixed tables, and tenants past
//! [`MAX_TENANT_LABELS`] share the label [`OTHER_TENANTS`].

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use clap::ValueEnum;
use parking_lot::Mutex;
use prometheus::core::Collector;
use prometheus::{
    Counter, CounterVec, GaugeVec, Histogram, HistogramOpts, IntCounter, IntCounterVec, Opts, Registry,
    TextEncoder,
};

use crate::admission::share::{Class, Share};
use crate::door::Protocol;
use crate::error::{CODES, Code};
use crate::gateway::Usage;
use crate::history::Kind;
use crate::pool::PoolUsage;

pub const MAX_TENANT_LABELS: usize = 2000;
/// No tenant can have this name.
pub const OTHER_TENANTS: &str = "(other)";

/// What a tenant is close to, or past without being refused.
#[derive(Debug, Clone, Copy)]
pub enum Alarm {
    TimeSum,
    Size,
}

/// The label of each [`Alarm`].
const ALARMS: [&str; 2] = ["time_sum", "size"];

const VALID: &str = "the metric's name and labels are valid";

pub struct Metrics {
    registry: Registry,
    labelled: Mutex<HashSet<String>>,
    statements: IntCounterVec,
    work: CounterVec,
    slow_statements: IntCounterVec,
    jobs: IntCounterVec,
    probes: IntCounterVec,
    alarms: IntCounterVec,
    bans: IntCounterVec,
    refusals: IntCounterVec,
    observed: IntCounterVec,
    incidents: IntCounterVec,
    commands: IntCounterVec,
    displaced: IntCounterVec,
    log_rows: IntCounterVec,
    rejected_log_rows: IntCounterVec,
    pub logins: IntCounter,
    login_failures: IntCounterVec,
    pub latency: Histogram,
    pub batches: IntCounter,
    pub batched_reads: IntCounter,
}

pub struct TenantMetrics {
    all: Arc<Metrics>,
    pub label: String,
    pub statements: IntCounter,
    pub work: Counter,
    pub slow_statements: IntCounter,
    pub jobs: IntCounter,
    pub probes: IntCounter,
    alarms: [IntCounter; ALARMS.len()],
    pub bans: IntCounter,
    pub commands: [IntCounter; Protocol::ALL.len()],
    pub displaced: IntCounter,
    pub log_rows: IntCounter,
    pub rejected_log_rows: IntCounter,
}

pub fn options(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("fairgate")
}

pub fn register<C: Collector + Clone + 'static>(registry: &Registry, metric: prometheus::Result<C>) -> C {
    let metric = metric.expect(VALID);
    registry.register(Box::new(metric.clone())).expect(VALID);
    metric
}

impl Default for Metrics {
    fn default() -> Self {
        let registry = Registry::new();
        let counter = |name, help, labels: &[&str]| {
            register(&registry, IntCounterVec::new(options(name, help), labels))
        };
        let work = options("work_seconds_total", "Time that the server worked on statements, without waits.");
        let latency = HistogramOpts::from(options(
            "statement_seconds",
            "Time from a statement's arrival to its answer.",
        ))
        .buckets(vec![0.000_25, 0.001, 0.004, 0.016, 0.064, 0.25, 1.0, 4.0, 16.0, 64.0]);
        Self {
            labelled: Mutex::default(),
            statements: counter("statements_total", "Statements sent to the server.", &["tenant"]),
            work: register(&registry, CounterVec::new(work, &["tenant"])),
            slow_statements: counter(
                "slow_statements_total",
                "Statements that worked past slow_threshold.",
                &["tenant"],
            ),
            jobs: counter("jobs_total", "Statements run as background jobs.", &["tenant"]),
            probes: counter("probes_total", "Plans asked of the server for pre-judgement.", &["tenant"]),
            alarms: counter(
                "alarms_total",
                "Minutes in which the time sum passed 80%, a key-value limit 90%, or an observed size limit was broken.",
                &["tenant", "cause"],
            ),
            bans: counter("bans_total", "Automatic bans.", &["tenant"]),
            refusals: counter("refusals_total", "Errors made by the gateway.", &["tenant", "code", "blame"]),
            observed: counter("observed_total", "Refusals that a layer only observed.", &["tenant", "code"]),
            incidents: counter("incidents_total", "Events recorded in the history.", &["tenant", "kind"]),
            commands: counter("kv_commands_total", "Redis and memcached commands.", &["tenant", "protocol"]),
            log_rows: counter("log_rows_total", "Rows stored in logstores.", &["tenant"]),
            rejected_log_rows: counter(
                "log_rejected_rows_total",
                "Rows for logstores that were rejected.",
                &["tenant"],
            ),
            displaced: counter(
                "kv_displaced_total",
                "Connections closed to make room at a full memcached port.",
                &["tenant"],
            ),
            logins: register(&registry, IntCounter::with_opts(options("logins_total", "Successful logins."))),
            login_failures: counter("login_failures_total", "Logins that ended in an error.", &["code"]),
            batches: register(
                &registry,
                IntCounter::with_opts(options("batches_total", "Batches of reads sent.")),
            ),
            batched_reads: register(
                &registry,
                IntCounter::with_opts(options("batched_reads_total", "Reads in them.")),
            ),
            latency: register(&registry, Histogram::with_opts(latency)),
            registry,
        }
    }
}

impl Metrics {
    pub fn of_tenant(self: &Arc<Self>, name: &str) -> TenantMetrics {
        let mut labelled = self.labelled.lock();
        if labelled.len() < MAX_TENANT_LABELS {
            labelled.insert(name.to_owned());
        }
        let label = if labelled.contains(name) { name } else { OTHER_TENANTS };
        TenantMetrics {
            all: self.clone(),
            label: label.to_owned(),
            statements: self.statements.with_label_values(&[label]),
            work: self.work.with_label_values(&[label]),
            slow_statements: self.slow_statements.with_label_values(&[label]),
            jobs: self.jobs.with_label_values(&[label]),
            probes: self.probes.with_label_values(&[label]),
            alarms: ALARMS.map(|cause| self.alarms.with_label_values(&[label, cause])),
            bans: self.bans.with_label_values(&[label]),
            commands: Protocol::ALL
                .map(|protocol| self.commands.with_label_values(&[label, protocol.name()])),
            displaced: self.displaced.with_label_values(&[label]),
            log_rows: self.log_rows.with_label_values(&[label]),
            rejected_log_rows: self.rejected_log_rows.with_label_values(&[label]),
        }
    }

    /// Frees a dropped tenant's label.
    pub fn forget_tenant(&self, name: &str) {
        if !self.labelled.lock().remove(name) {
            return;
        }
        for counter in [
            &self.statements,
            &self.slow_statements,
            &self.jobs,
            &self.probes,
            &self.bans,
            &self.displaced,
            &self.log_rows,
            &self.rejected_log_rows,
        ] {
            let _ = counter.remove_label_values(&[name]);
        }
        let _ = self.work.remove_label_values(&[name]);
        for protocol in Protocol::ALL {
            let _ = self.commands.remove_label_values(&[name, protocol.name()]);
        }
        for cause in ALARMS {
            let _ = self.alarms.remove_label_values(&[name, cause]);
        }
        for kind in Kind::value_variants() {
            let _ = self.incidents.remove_label_values(&[name, kind.name()]);
        }
        for code in CODES {
            let _ = self.refusals.remove_label_values(&[name, &code.number.to_string(), code.blame.name()]);
            let _ = self.observed.remove_label_values(&[name, &code.number.to_string()]);
        }
    }

    pub fn count_login_failure(&self, code: &Code) {
        self.login_failures.with_label_values(&[&code.number.to_string()]).inc();
    }

    /// The counters, and gauges made from what is in use now.
    pub fn render(
        &self,
        is_up: bool,
        pool: PoolUsage,
        share: &Share,
        tenants: impl Iterator<Item = (String, Usage)>,
    ) -> String {
        let now = Registry::new();
        let gauge = |name, help, labels: &[&str]| register(&now, GaugeVec::new(options(name, help), labels));
        let plain =
            |name, help, value: u32| gauge(name, help, &[]).with_label_values::<&str>(&[]).set(value.into());
        plain("backend_up", "Whether the server answers.", is_up.into());
        plain("pool_size", "Backend connections that tenants may share.", pool.size);
        plain("pool_lent", "Backend connections that clients hold.", pool.lent);
        plain("pool_idle", "Open backend connections that no client holds.", pool.idle);
        plain("pool_waiting", "Clients that wait for a backend connection.", pool.waiting);
        let by_lane = [
            gauge(
                "share_limit",
                "How many statements heavy tenants may run at once; absent with no contention.",
                &["lane"],
            ),
            gauge("share_running", "Statements of heavy tenants that run.", &["lane"]),
            gauge("share_waiting_tenants", "Tenants that wait for their share.", &["lane"]),
        ];
        for (class, name) in Class::ALL.into_iter().zip(["cheap", "costly", "waste"]) {
            let lane = share.usage(class);
            let values = [lane.limit, Some(lane.running.into()), Some(lane.waiting_tenants as f64)];
            for (gauge, value) in by_lane.iter().zip(values) {
                value.inspect(|value| gauge.with_label_values(&[name]).set(*value));
            }
        }
        let by_tenant = [
            gauge("client_connections", "Open client connections.", &["tenant"]),
            gauge("backend_connections", "Backend connections held.", &["tenant"]),
            gauge("queued_statements", "Statements that wait for their turn in any layer.", &["tenant"]),
            gauge("time_sum_seconds", "The concurrent execution time sum.", &["tenant"]),
            gauge("stored_bytes", "Data and index bytes, as last measured.", &["tenant"]),
            gauge("kv_bytes", "Bytes in the key-value store.", &["tenant"]),
            gauge("kv_records", "Keys, hash fields and board members in the key-value store.", &["tenant"]),
            gauge("log_bytes", "Bytes in the segments of logstores.", &["tenant"]),
        ];
        let mut pinned = BTreeMap::<String, u32>::new();
        for (label, usage) in tenants {
            let [clients, backends, queued] =
                [usage.client_connections, usage.backend_connections, usage.queued].map(f64::from);
            let [bytes, kv_bytes, kv_records, log_bytes] =
                [usage.bytes, usage.kv_bytes, usage.kv_records, usage.logs.map(|logs| logs.bytes)]
                    .map(|size| size.unwrap_or(0) as f64);
            let values =
                [clients, backends, queued, usage.time_sum_seconds, bytes, kv_bytes, kv_records, log_bytes];
            by_tenant
                .iter()
                .zip(values)
                .for_each(|(gauge, value)| gauge.with_label_values(&[&label]).add(value));
            usage.pinned.into_iter().for_each(|(reason, count)| *pinned.entry(reason).or_default() += count);
        }
        let by_reason =
            gauge("pinned_clients", "Clients that keep a backend connection, by reason.", &["reason"]);
        pinned.iter().for_each(|(reason, count)| by_reason.with_label_values(&[reason]).set((*count).into()));
        TextEncoder::new()
            .encode_to_string(&[self.registry.gather(), now.gather()].concat())
            .unwrap_or_default()
    }
}

impl TenantMetrics {
    pub fn count_refusal(&self, code: &Code) {
        self.all
            .refusals
            .with_label_values(&[&self.label, &code.number.to_string(), code.blame.name()])
            .inc();
    }

    pub fn count_alarm(&self, alarm: Alarm) {
        self.alarms[alarm as usize].inc();
    }

    pub fn count_incident(&self, kind: Kind) {
        self.all.incidents.with_label_values(&[&self.label, kind.name()]).inc();
    }

    pub fn count_observed(&self, code: &Code) {
        self.all.observed.with_label_values(&[&self.label, &code.number.to_string()]).inc();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tenant_labels_are_bounded_and_freed() {
        let metrics = Arc::new(Metrics::default());
        let labels: HashSet<_> = (0..3000).map(|n| metrics.of_tenant(&format!("t{n}")).label).collect();
        assert_eq!(labels.len(), MAX_TENANT_LABELS + 1);
        metrics.forget_tenant("t0");
        assert_eq!(metrics.of_tenant("new").label, "new");
    }
}
