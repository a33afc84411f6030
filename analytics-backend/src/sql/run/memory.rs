//! What a query may keep in memory. Nothing is spilt to the disk.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use datafusion::common::Result as EngineResult;
use datafusion::execution::memory_pool::{MemoryPool, MemoryReservation};

use crate::Fault;

/// So much is never refused, or a big query on its way to failing would take small ones with it.
const ALWAYS_GRANTED: usize = 16 << 20;

/// What the queries of a tenant, or of all, have reserved.
pub type Shared = Arc<AtomicUsize>;

#[derive(Debug)]
pub struct Pool {
    own: AtomicUsize,
    /// Each with its limit and the name of that.
    shared: [(Shared, usize, &'static str); 2],
}

impl Pool {
    pub fn new(tenant: (Shared, usize), all: (Shared, usize)) -> Self {
        Self {
            own: AtomicUsize::new(0),
            shared: [(tenant.0, tenant.1, "max_log_memory"), (all.0, all.1, "logstores.query_memory")],
        }
    }

    fn counters(&self) -> impl Iterator<Item = &AtomicUsize> {
        self.shared.iter().map(|(used, ..)| &**used).chain([&self.own])
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        "query"
    }

    fn grow(&self, _: &MemoryReservation, bytes: usize) {
        self.counters().for_each(|used| _ = used.fetch_add(bytes, Relaxed));
    }

    fn shrink(&self, _: &MemoryReservation, bytes: usize) {
        self.counters().for_each(|used| _ = used.fetch_sub(bytes, Relaxed));
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> EngineResult<()> {
        let wanted = self.reserved().saturating_add(bytes);
        let is_over = |(used, limit, _): &&(Shared, usize, _)| {
            wanted > ALWAYS_GRANTED.min(*limit) && used.load(Relaxed).saturating_add(bytes) > *limit
        };
        if let Some((_, limit, name)) = self.shared.iter().find(is_over) {
            let message = format!(
                "The query needs more memory than is left of {} MiB ({name}). Narrow its time range, group by less, add a LIMIT, or use APPROX_COUNT_DISTINCT and APPROX_PERCENTILE",
                limit >> 20
            );
            return Err(Fault::Memory.with(message).into());
        }
        self.grow(reservation, bytes);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.own.load(Relaxed)
    }
}
