//! The metrics of the logstores' caches, which all tenants share.

use prometheus::{IntCounterVec, IntGaugeVec, Registry, TextEncoder};

use super::Logstores;
use crate::metrics::{options, register};

impl Logstores {
    pub fn metrics(&self) -> String {
        let registry = Registry::new();
        let counter = |name, help| register(&registry, IntCounterVec::new(options(name, help), &["cache"]));
        let hits = counter("log_cache_hits_total", "Look-ups that a cache of the logstores answered.");
        let misses = counter("log_cache_misses_total", "Look-ups that it did not.");
        let bytes =
            register(&registry, IntGaugeVec::new(options("log_cache_bytes", "What it holds."), &["cache"]));
        for cache in self.engine_now().map(|engine| engine.caches()).unwrap_or_default() {
            hits.with_label_values(&[cache.name]).inc_by(cache.hits);
            misses.with_label_values(&[cache.name]).inc_by(cache.misses);
            bytes.with_label_values(&[cache.name]).set(cache.bytes as i64);
        }
        TextEncoder::new().encode_to_string(&registry.gather()).unwrap_or_default()
    }
}
