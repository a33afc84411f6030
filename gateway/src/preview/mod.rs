//! What other limits would have done to a tenant in the last hour.
//!
//! Each kind of limit is tried on the evidence that there is for it: row limits on the plans of the tenant's
//! [statements], the slow-query quota on its long [runs], and rates and peaks on the [steps] of its history. Nothing
//! here knows how the tenant's application would have answered a refusal.

mod runs;
mod statements;
mod steps;

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use fairgate_config::{Limits, Mode};

use crate::admission::budget::Budget;
use crate::gateway::Gateway;
use crate::http::types::{Affected, Effect, Outcome, Preview};
use crate::load::report::{Question, Report};
use crate::load::{Load, STEP};
use crate::quota;
use crate::statistics::{HOUR, Tally};

const SHOWN_STATEMENTS: usize = 20;

struct Evidence<'a> {
    budget: &'a Arc<Budget>,
    limits: &'a Limits,
    report: Report,
    tallies: Vec<(u64, Tally)>,
    now: Instant,
}

struct Finding {
    outcome: Outcome,
    summary: String,
    /// Fingerprints, each with the calls that it stands for.
    statements: Vec<(u64, u64)>,
}

impl Finding {
    fn new(outcome: Outcome, summary: impl Into<String>) -> Self {
        Self { outcome, summary: summary.into(), statements: Vec::new() }
    }

    fn harmless() -> Self {
        Self::new(Outcome::None, "Nothing would have been refused or delayed.")
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", crate::admission::grouped(count), if count == 1 { "" } else { "s" })
}

fn acts(mode: Mode) -> bool {
    matches!(mode, Mode::Enforce | Mode::Throttle)
}

pub async fn preview(
    gateway: &Arc<Gateway>,
    load: &Load,
    budget: &Arc<Budget>,
    [current, limits]: &[Limits; 2],
) -> anyhow::Result<Preview> {
    let (tenant, points) = (Some(budget.tenant().store_id), HOUR.as_secs() / STEP);
    let report = load.report(Question { tenant, points, ..Question::last(HOUR) }).await?;
    let evidence =
        Evidence { budget, limits, report, tallies: budget.statistics.tallies(), now: Instant::now() };
    let (before, after) = (current.to_map(), limits.to_map());
    let begins = |key| acts(limits.mode_of(key)) && limits.mode_of(key) != current.mode_of(key);
    let keys = Limits::KEYS.iter().map(|(key, _)| *key).filter(|key| !key.ends_with("_mode"));
    let keys: Vec<_> = keys.filter(|key| before[*key] != after[*key] || begins(key)).collect();
    let is_tried = |key: &&str| statements::LIMITS.contains(key) && acts(limits.prejudge_mode);
    let plans =
        if keys.iter().any(is_tried) { evidence.try_plans(gateway).await } else { Default::default() };
    let catalog = gateway.catalogs.fresh(budget).await;
    let uses = quota::uses(budget, &gateway.usage_of(budget), Some(&catalog));

    let (mut effects, mut has_slow_quota) = (Vec::new(), false);
    for key in keys {
        let finding = match key {
            _ if !acts(limits.mode_of(key)) => Finding::new(Outcome::None, "Its layer does not enforce it."),
            _ if statements::LIMITS.contains(&key) => plans.finding(key, limits),
            "runaway_time" => evidence.runaways(),
            // These act together, so they have one effect.
            _ if runs::SLOW_QUOTA.contains(&key) && std::mem::replace(&mut has_slow_quota, true) => continue,
            _ if runs::SLOW_QUOTA.contains(&key) => evidence.bans(),
            _ => evidence.by_steps(key).or_else(|| steps::by_size(key, &uses, limits)).unwrap_or_else(|| {
                Finding::new(
                    Outcome::Unknown,
                    "What fairgate keeps of the past does not tell what this would do.",
                )
            }),
        };
        effects.push(evidence.effect(key, finding));
    }
    effects.sort_by_key(|effect| effect.outcome);
    let since = budget.statistics.reset_at().unwrap_or(load.started).max(SystemTime::now() - HOUR);
    Ok(Preview {
        since: humantime::format_rfc3339_seconds(since).to_string(),
        statements: evidence.tallies.iter().map(|(_, tally)| tally.last_hour.sum(evidence.now)).sum(),
        effects,
    })
}

impl Evidence<'_> {
    fn effect(&self, limit: &str, Finding { outcome, summary, mut statements }: Finding) -> Effect {
        statements.sort_by_key(|(_, calls)| std::cmp::Reverse(*calls));
        let affected = statements.into_iter().filter_map(|(fingerprint, calls)| {
            let (_, tally) = self.tallies.iter().find(|(known, _)| *known == fingerprint)?;
            Some(Affected {
                fingerprint: format!("{fingerprint:016x}"),
                statement: tally.outline.to_string(),
                calls,
            })
        });
        Effect {
            limit: limit.into(),
            outcome,
            summary,
            statements: affected.take(SHOWN_STATEMENTS).collect(),
        }
    }
}
