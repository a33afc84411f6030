//! What all queries share: DataFusion's planner, the threads' time, memory, and the caches of plans and results.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::RecordBatch;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::memory_pool::MemoryPool;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{SessionState, SessionStateBuilder, TaskContext};
use datafusion::optimizer::Optimizer;
use datafusion::prelude::SessionConfig;
use parking_lot::Mutex;

use super::bind::Bound;
use super::run::{BATCH_ROWS, Gate, SharedMemory, Tenant};
use crate::cache::{Cache, CacheUse};
use crate::{Error, Logs};

/// A bigger result of a chunk or of a query is not kept.
pub(super) const KEPT_BYTES: usize = 8 << 20;
/// These would rewrite the expressions in which a leaf looks for times and words, by rules that are not MySQL's.
const UNWANTED_RULES: [&str; 5] = [
    "simplify_expressions",
    "common_sub_expression_eliminate",
    "extract_leaf_expressions",
    "push_down_leaf_projections",
    "unions_to_filter",
];

/// Its methods work on the thread that polls them, and on others of the same runtime.
pub struct Engine {
    pub logs: Arc<Logs>,
    pub(super) planner: SessionState,
    pub(super) gate: Arc<Gate>,
    /// What all queries have reserved, and their limit.
    pub(super) memory: (SharedMemory, usize),
    tenants: Mutex<HashMap<u64, Arc<Tenant>>>,
    pub(super) plans: Cache<u128, Arc<Bound>>,
    pub(super) partials: Cache<u128, RecordBatch>,
    pub(super) results: Cache<u128, Arc<[RecordBatch]>>,
}

/// What a tenant uses now.
#[derive(Debug, Clone, Copy, Default)]
pub struct Usage {
    pub running: usize,
    pub queued: usize,
    pub memory: usize,
    pub stored_bytes: u64,
}

impl Engine {
    /// Queries use so many `threads` at once, and so much `memory` between them.
    pub fn new(logs: Arc<Logs>, threads: usize, memory: usize) -> Result<Arc<Self>, Error> {
        // Only leaves work on several threads, so that all of a query's time is in slices.
        let mut config = SessionConfig::new()
            .with_target_partitions(1)
            .with_batch_size(BATCH_ROWS)
            .with_sort_spill_reservation_bytes(0);
        config.options_mut().optimizer.max_passes = 2;
        let rules = Optimizer::new().rules.into_iter().filter(|rule| !UNWANTED_RULES.contains(&rule.name()));
        let runtime = RuntimeEnvBuilder::new()
            .with_disk_manager_builder(DiskManagerBuilder::default().with_mode(DiskManagerMode::Disabled))
            .build_arc()?;
        let planner = SessionStateBuilder::new()
            .with_config(config)
            .with_runtime_env(runtime)
            .with_optimizer_rules(rules.collect())
            .build();
        let share = logs.options().cache_bytes / 64;
        Ok(Arc::new(Self {
            logs,
            planner,
            gate: Gate::new(threads).into(),
            memory: (SharedMemory::default(), memory),
            tenants: Mutex::default(),
            plans: Cache::new("plan", share),
            partials: Cache::new("partial", 6 * share),
            results: Cache::new("result", share),
        }))
    }

    pub(super) fn tenant(&self, id: u64) -> Arc<Tenant> {
        self.tenants.lock().entry(id).or_default().clone()
    }

    pub(super) fn context(&self, memory_pool: Arc<dyn MemoryPool>) -> Arc<TaskContext> {
        let runtime = RuntimeEnv { memory_pool, ..RuntimeEnv::clone(self.planner.runtime_env()) };
        let (scalars, higher, aggregates, windows) = Default::default();
        TaskContext::new(
            None,
            String::new(),
            self.planner.config().clone(),
            scalars,
            higher,
            aggregates,
            windows,
            runtime.into(),
        )
        .into()
    }

    /// Returns whether it is small enough.
    pub(super) fn keep_partial(&self, key: u128, batch: &RecordBatch) -> bool {
        let bytes = batch.get_array_memory_size() + 128 * batch.num_columns();
        if bytes <= KEPT_BYTES {
            self.partials.put(key, batch.clone(), bytes);
        }
        bytes <= KEPT_BYTES
    }

    pub fn caches(&self) -> Vec<CacheUse> {
        self.logs
            .storage()
            .caches()
            .into_iter()
            .chain([self.plans.usage(), self.partials.usage(), self.results.usage()])
            .collect()
    }

    pub fn usage(&self, tenant: u64) -> Usage {
        let stored_bytes = self.logs.list(tenant).iter().map(|logstore| logstore.stored_bytes()).sum();
        let live =
            self.tenants.lock().get(&tenant).map(|tenant| (tenant.queries(), tenant.memory.load(Relaxed)));
        let ((running, queued), memory) = live.unwrap_or_default();
        Usage { running, queued, memory, stored_bytes }
    }

    /// Removes all of a tenant's logstores.
    pub async fn erase(&self, tenant: u64) -> Result<(), Error> {
        for logstore in self.logs.list(tenant) {
            self.logs.remove(tenant, &logstore.name).await?;
        }
        self.tenants.lock().remove(&tenant);
        Ok(())
    }
}
