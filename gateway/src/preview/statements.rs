//! The limits on rows, tried on the plan of each fingerprint's slowest call.

use std::sync::Arc;
use std::time::Duration;

use fairgate_config::{Limits, Mode};

use super::{Evidence, Finding, counted};
use crate::gateway::Gateway;
use crate::http::types::Outcome;
use crate::mysql::session::Inspector;
use crate::tenant::Rule;

pub const LIMITS: [&str; 5] =
    ["max_select_rows", "max_update_rows", "max_delete_rows", "max_unindexed_rows", "max_sort_rows"];
const TIME_ALLOWED: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Plans {
    /// The limit, the fingerprint and its calls.
    broken: Vec<(String, u64, u64)>,
    untried: u64,
}

impl Evidence<'_> {
    pub(super) async fn try_plans(&self, gateway: &Arc<Gateway>) -> Plans {
        let (tenant, mut plans) = (self.budget.tenant(), Plans::default());
        let mut tallies: Vec<_> = self.tallies.iter().collect();
        tallies.sort_by_key(|(_, tally)| std::cmp::Reverse(tally.longest));
        for (fingerprint, tally) in tallies {
            let calls = tally.last_hour.sum(self.now);
            let is_judged = calls > 0 && tenant.rules.get(fingerprint) != Some(&Rule::Allow);
            let Some(example) = tally.example.as_deref().filter(|_| is_judged) else {
                plans.untried += u64::from(is_judged && tally.is_scored);
                continue;
            };
            let left = TIME_ALLOWED.saturating_sub(self.now.elapsed());
            let refusal = Inspector::refusal(gateway, self.budget, example.into(), self.limits.clone());
            match if left.is_zero() { None } else { tokio::time::timeout(left, refusal).await.ok() } {
                Some(Ok(refusal)) => {
                    let measure = refusal.and_then(|refusal| refusal.measure);
                    plans.broken.extend(measure.map(|measure| (measure.limit.into(), *fingerprint, calls)));
                }
                _ => plans.untried += 1,
            }
        }
        plans
    }
}

impl Plans {
    pub(super) fn finding(&self, limit: &str, limits: &Limits) -> Finding {
        let broken = self.broken.iter().filter(|(broken, ..)| broken == limit);
        let statements: Vec<_> = broken.map(|(_, fingerprint, calls)| (*fingerprint, *calls)).collect();
        let untried = (self.untried > 0)
            .then(|| format!("There is no plan to go by for {}.", counted(self.untried, "statement")));
        if statements.is_empty() {
            return untried.map_or_else(Finding::harmless, |untried| Finding::new(Outcome::Unknown, untried));
        }
        let (outcome, verb) = match limits.prejudge_mode {
            Mode::Throttle => (Outcome::Delayed, "throttled"),
            _ => (Outcome::Refused, "refused"),
        };
        let summary = format!(
            "{} of {} would have been {verb}, going by the plan of the slowest call of each. {}",
            counted(statements.iter().map(|(_, calls)| calls).sum(), "call"),
            counted(statements.len() as u64, "statement"),
            untried.unwrap_or_default(),
        );
        Finding { outcome, summary: summary.trim_end().into(), statements }
    }
}
