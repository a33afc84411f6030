//! Reads one tenant for one step.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::frame::Entry;
use super::{Figures, micros};
use crate::admission::budget::Budget;
use crate::gateway::{Gateway, Usage};
use crate::history::Measure;
use crate::quota;
use crate::tenant::Tenant;

/// An idle tenant is read again after so many steps, since its sizes may change by themselves.
const IDLE_STEPS: u64 = 12;

/// A tenant as of the last step. Rates are by the second, and half of each is that of the step before.
#[derive(Debug, Clone, Default)]
pub struct Reading {
    pub load: f64,
    pub statements: f64,
    pub refused: f64,
    pub usage: Usage,
    /// Of each limit, the most that the step saw.
    pub uses: Vec<Measure>,
    /// The one that it uses most of.
    pub nearest: Option<Measure>,
}

#[derive(Default)]
pub struct Meter {
    pub reading: Arc<Reading>,
    /// As it was at that reading.
    tenant: Option<Arc<Tenant>>,
    /// Work that has been counted while its statements still ran.
    advance: u64,
    logins: u64,
}

pub struct Sample {
    /// Empty if the tenant did nothing. Otherwise the first is for all of it.
    pub entries: Vec<Entry>,
    pub ban: Option<String>,
    pub has_new_reading: bool,
}

impl Meter {
    pub fn sample(&mut self, gateway: &Gateway, budget: &Budget, length: Duration, round: u64) -> Sample {
        let (recent, tenant) = (budget.statistics.take_recent(), budget.tenant());
        let (mut total, logins) = (recent.total(), budget.logins.load(Relaxed));
        total.logins = logins - std::mem::replace(&mut self.logins, logins);
        // A long statement is seen while it runs, and not as a spike when it ends.
        let (finished, unfinished) = (total.server, micros(budget.unfinished_work(Instant::now())));
        total.server = (finished + unfinished).saturating_sub(self.advance);
        self.advance = self.advance + total.server - finished;

        let is_settled = total == Figures::default()
            && self.reading.load + self.reading.statements + self.reading.refused == 0.0
            && self.reading.usage.client_connections == 0
            && self.tenant.as_ref().is_some_and(|known| Arc::ptr_eq(known, &tenant));
        let has_new_reading = !is_settled || (round + budget.id.0).is_multiple_of(IDLE_STEPS);
        if has_new_reading {
            self.reading = self.read(gateway, budget, &mut total, length).into();
        }
        let entry = |statement, figures| Entry { tenant: tenant.store_id, statement, figures };
        let whole = (total != Figures::default()).then(|| entry(None, total));
        let statements = recent.statements.into_iter();
        let statements =
            statements.map(|(fingerprint, (outline, figures))| entry(Some((fingerprint, outline)), figures));
        let entries = whole.into_iter().chain(statements).collect();
        self.tenant = Some(tenant);
        Sample { entries, ban: recent.ban, has_new_reading }
    }

    fn read(&self, gateway: &Gateway, budget: &Budget, total: &mut Figures, length: Duration) -> Reading {
        let usage = gateway.usage_of(budget);
        total.add(&Figures {
            time_sum: (usage.time_sum_seconds * 1e6) as u64,
            running: usage.running.into(),
            queued: usage.queued.into(),
            connections: usage.client_connections.into(),
            backend_connections: usage.backend_connections.into(),
            ..Figures::default()
        });
        let (limits, seconds, before) = (&budget.tenant().limits, length.as_secs_f64(), &self.reading);
        let peak = Usage {
            time_sum_seconds: total.time_sum as f64 / 1e6,
            queued: total.queued as u32,
            ..usage.clone()
        };
        let mut uses = quota::uses(budget, &peak, budget.catalog.last_seen().as_deref());
        uses.extend(quota::rates(limits, total, seconds));
        let nearest = quota::binding(&uses, limits).max_by(|a, b| a.part().total_cmp(&b.part()));
        let blended =
            |before: f64, sum: f64| Some((before + sum / seconds) / 2.0).filter(|rate| *rate >= 1e-4);
        Reading {
            load: blended(before.load, total.server as f64 / 1e6).unwrap_or(0.0),
            statements: blended(before.statements, total.calls as f64).unwrap_or(0.0),
            refused: blended(before.refused, total.refused as f64).unwrap_or(0.0),
            nearest: nearest.filter(|nearest| nearest.measured > 0).cloned(),
            usage,
            uses,
        }
    }
}
