//! Reading the statistics: the heaviest fingerprints of one tenant, or of many.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::tally::{Statistics, Tally};
use crate::admission::budget::Budget;
use crate::gateway::Gateway;
use crate::tenant::Tenant;

const HALF_LIFE: Duration = Duration::from_secs(86_400);

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[schema(as = StatementOrder)]
pub enum Order {
    /// Summed time on the server.
    #[default]
    Time,
    /// The part of it that the tenant was charged for.
    Work,
    Calls,
    Rows,
    P99,
    /// Summed time in the gateway's queues.
    Wait,
    /// Refused, observed, throttled and killed together.
    Refusals,
}

impl Order {
    fn key(self, tally: &Tally) -> u128 {
        match self {
            Self::Time => tally.time.as_nanos(),
            Self::Work => tally.work.as_nanos(),
            Self::Calls => tally.calls.into(),
            Self::Rows => tally.rows.into(),
            Self::P99 => tally.percentile(99).unwrap_or_default().as_nanos(),
            Self::Wait => tally.waited.as_nanos(),
            Self::Refusals => (tally.refused + tally.observed + tally.throttled + tally.killed).into(),
        }
    }
}

pub struct Ranked {
    pub tenant: Arc<Tenant>,
    pub fingerprint: u64,
    pub tally: Tally,
}

/// Runs on a thread of its own, and holds each tenant's lock only to copy what may make the list.
pub async fn top(budgets: Vec<Arc<Budget>>, only: Option<u64>, order: Order, limit: usize) -> Vec<Ranked> {
    let rank = move || {
        let (mut best, mut floor) = (Vec::new(), None);
        let cut = |best: &mut Vec<Ranked>| {
            best.sort_by_cached_key(|ranked| Reverse(order.key(&ranked.tally)));
            best.truncate(limit);
            best.last().map(|last| order.key(&last.tally))
        };
        for budget in budgets {
            let (tenant, books) = (budget.tenant(), budget.statistics.books.lock());
            let contenders = books.table.iter().filter(|(fingerprint, tally)| {
                only.is_none_or(|only| only == *fingerprint) && Some(order.key(tally)) > floor
            });
            best.extend(contenders.map(|(fingerprint, tally)| Ranked {
                tenant: tenant.clone(),
                fingerprint,
                tally: tally.clone(),
            }));
            drop(books);
            if best.len() >= 2 * limit {
                floor = cut(&mut best);
            }
        }
        cut(&mut best);
        best
    };
    tokio::task::spawn_blocking(rank).await.unwrap_or_default()
}

impl Statistics {
    pub fn reset(&self) {
        let mut books = self.books.lock();
        (books.table, books.reset_at) = (Default::default(), Some(std::time::SystemTime::now()));
    }
}

pub async fn keep_ageing(gateway: Arc<Gateway>) {
    loop {
        tokio::time::sleep(HALF_LIFE).await;
        gateway.all_budgets().iter().for_each(|budget| budget.statistics.books.lock().table.halve_weights());
    }
}
