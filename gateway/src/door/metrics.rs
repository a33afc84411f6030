//! The metrics that are read off the ports and the caches when they are asked for.

use prometheus::{IntCounterVec, IntGaugeVec, Registry, TextEncoder};

use super::Protocol;
use crate::gateway::Gateway;
use crate::metrics::{options, register};

impl Gateway {
    pub(crate) fn door_metrics(&self) -> String {
        let registry = Registry::new();
        let gauge =
            |name, help, labels: &[&str]| register(&registry, IntGaugeVec::new(options(name, help), labels));
        let counter = |name, help| register(&registry, IntCounterVec::new(options(name, help), &["tenant"]));
        let connections =
            gauge("kv_connections", "Logged-in Redis and memcached clients.", &["tenant", "protocol"]);
        let gauges = [
            gauge("cache_bytes", "Memory that cache entries take.", &["tenant"]),
            gauge("cache_limit_bytes", "The limit cache_bytes.", &["tenant"]),
            gauge("cache_entries", "Entries in the cache.", &["tenant"]),
        ];
        let counters = [
            counter("cache_hits_total", "Keys that a get found in the cache."),
            counter("cache_misses_total", "Keys that a get did not find."),
            counter("cache_evictions_total", "Entries that gave way before they expired."),
        ];
        for budget in self.all_budgets() {
            let label = budget.metrics.label.as_str();
            for protocol in Protocol::ALL {
                let count = budget.seats.at(protocol).lock().len();
                connections.with_label_values(&[label, protocol.name()]).add(count as i64);
            }
            let cache = budget.cache.statistics(fairgate_kvdb::now());
            // Most tenants never use the cache.
            if cache.entries + cache.writes + cache.gets.misses == 0 {
                continue;
            }
            for (gauge, value) in gauges.iter().zip([cache.bytes, cache.limit, cache.entries]) {
                gauge.with_label_values(&[label]).add(value as i64);
            }
            for (counter, value) in counters.iter().zip([cache.gets.hits, cache.gets.misses, cache.evictions])
            {
                counter.with_label_values(&[label]).inc_by(value);
            }
        }
        TextEncoder::new().encode_to_string(&registry.gather()).unwrap_or_default()
    }
}
