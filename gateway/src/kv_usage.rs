//! What tenants keep in the key-value store: for the API, the metrics and the size alarm.
//!
//! The store enforces the quotas. Watching them from outside keeps the alarm off the path of a write.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use fairgate_config::Mode;
use fairgate_kvdb as kvdb;

use crate::admission::budget::Budget;
use crate::admission::grouped;
use crate::error;
use crate::gateway::{Gateway, Usage};
use crate::metrics::Alarm;

const WATCH_EVERY: Duration = Duration::from_secs(1);

impl Gateway {
    /// With nothing but the key-value figures.
    pub(crate) fn kv_usage(&self, tenant: &kvdb::Tenant) -> Usage {
        let usage = self.kv.is_open().then(|| tenant.usage());
        let (kv_bytes, kv_records) = usage.map(|usage| (usage.bytes, usage.records)).unzip();
        Usage { kv_bytes, kv_records, ..Usage::default() }
    }

    /// Gives every tenant that has data a budget, and so its metrics, even if it has not logged in.
    pub(crate) fn budget_kv_tenants(&self) {
        let stored: HashSet<u64> =
            self.kv.tenants().into_iter().chain(self.logs.tenants().unwrap_or_default()).collect();
        for tenant in self.directory().tenants.values().filter(|tenant| stored.contains(&tenant.store_id)) {
            self.budget(tenant.id);
        }
    }
}

/// As with `max_bytes`, only a tenant that grows raises the alarm.
pub async fn watch(gateway: Arc<Gateway>) {
    let mut before = HashMap::new();
    loop {
        tokio::time::sleep(WATCH_EVERY).await;
        let mut now = HashMap::with_capacity(before.len());
        for budget in gateway.all_budgets() {
            let usage = budget.kv.usage();
            check(&budget, before.get(&budget.id).copied().unwrap_or_default(), usage);
            now.insert(budget.id, usage);
        }
        before = now;
    }
}

fn check(budget: &Budget, before: kvdb::Usage, now: kvdb::Usage) {
    let limits = &budget.tenant().limits;
    let bytes: fn(u64) -> String = |count| ByteSize(count).to_string();
    let records: fn(u64) -> String = |count| format!("{} records", grouped(count));
    for (name, limit, before, used, show) in [
        ("max_kv_bytes", limits.max_kv_bytes.as_u64(), before.bytes, now.bytes, bytes),
        ("max_kv_records", limits.max_kv_records, before.records, now.records, records),
    ] {
        if limits.size_mode == Mode::Off || used <= before || used < limit - limit / 10 {
            continue;
        }
        let message = format!(
            "This tenant's key-value data holds {}; the limit is {} ({name}).",
            show(used),
            show(limit)
        );
        if limits.size_mode == Mode::Observe && used > limit {
            budget.observe(&error::STORAGE.with(message).measured(name, limit, used));
        } else {
            budget.raise_alarm(Alarm::Size, &message);
        }
    }
}
