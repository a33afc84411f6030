//! How much of each limit a tenant uses: for SHOW QUOTA, the console and the alarms.

use std::time::Duration;

use bytesize::ByteSize;
use fairgate_config::{Limits, Mode};

use crate::admission::budget::Budget;
use crate::admission::catalog::Catalog;
use crate::gateway::Usage;
use crate::history::Measure;
use crate::load::Figures;

/// The limits on what it holds at one time, but for those of a store that cannot be asked now.
pub fn uses(budget: &Budget, usage: &Usage, catalog: Option<&Catalog>) -> Vec<Measure> {
    let limits = &budget.tenant().limits;
    macro_rules! measure {
        ($limit:ident, $used:expr) => {
            Measure::new(stringify!($limit), limits.$limit, $used)
        };
    }
    let mut uses = vec![
        measure!(time_sum, Duration::from_secs_f64(usage.time_sum_seconds)),
        measure!(max_queued, usage.queued),
        measure!(max_slow_statements, usage.slow_statements),
        measure!(max_slow_time, Duration::from_secs_f64(usage.slow_seconds)),
        measure!(max_client_connections, usage.client_connections),
        measure!(max_backend_connections, usage.backend_connections),
        measure!(cache_bytes, ByteSize(budget.cache.statistics(fairgate_kvdb::now()).bytes)),
    ];
    if let Some(catalog) = catalog {
        let (tables, rows) = catalog.largest();
        let bytes = ByteSize(catalog.bytes);
        uses.extend([
            measure!(max_table_rows, rows),
            measure!(max_tables, tables),
            measure!(max_bytes, bytes),
        ]);
    }
    uses.extend(usage.kv_bytes.map(|bytes| measure!(max_kv_bytes, ByteSize(bytes))));
    uses.extend(usage.kv_records.map(|records| measure!(max_kv_records, records)));
    if let Some(logs) = usage.logs {
        uses.extend([
            measure!(max_log_bytes, ByteSize(logs.bytes)),
            measure!(max_log_queries, logs.running),
            measure!(max_log_queued, logs.queued),
            measure!(max_log_memory, ByteSize(logs.memory)),
        ]);
    }
    uses
}

/// The limits on what it does a second, from what it did in so many `seconds`.
pub fn rates(limits: &Limits, figures: &Figures, seconds: f64) -> [Measure; 3] {
    let rate = |count: u64| (count as f64 / seconds).round();
    [
        Measure::new("statements_per_second", limits.statements_per_second, rate(figures.requests) as u32),
        Measure::new("logins_per_second", limits.logins_per_second, rate(figures.logins) as u32),
        Measure::new(
            "log_bytes_per_second",
            limits.log_bytes_per_second,
            ByteSize(rate(figures.log_bytes) as u64),
        ),
    ]
}

/// Those that it is bad to reach. A full cache is as it should be.
pub fn binding<'a>(uses: &'a [Measure], limits: &Limits) -> impl Iterator<Item = &'a Measure> {
    uses.iter().filter(|one| one.limit != "cache_bytes" && limits.mode_of(&one.limit) != Mode::Off)
}
