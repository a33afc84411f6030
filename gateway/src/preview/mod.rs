//! What other limits would have done to a tenant in the last hour.
//!
//! Each kind of limit is tried on the evidence that there is for it: row limits on the plans of the tenant's
//! [statements], the slow-query quota on its long [runs], and rates and peaks on the [steps] of its history. Nothing
//! here knows how the tenant's application would have answered a refusal.

mod runs;
mod statements;
mod steps;

use std::sync::Arc;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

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
    /// Calls of the hour that only the history has, since they came before a start or a reset.
    forgotten: u64,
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
    let kept_since = budget.statistics.reset_at().unwrap_or(load.started);
    let earlier = kept_since.duration_since(UNIX_EPOCH)?.as_secs().saturating_sub(report.start) / report.step;
    let forgotten = report.points.iter().take(earlier as usize).map(|step| step.calls + step.refused).sum();
    let evidence = Evidence {
        budget,
        limits,
        report,
        tallies: budget.statistics.tallies(),
        now: Instant::now(),
        forgotten,
    };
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
            _ if statements::LIMITS.contains(&key) => evidence.qualified(plans.finding(key, limits)),
            "runaway_time" => evidence.qualified(evidence.runaways()),
            // These act together, so they have one effect.
            _ if runs::SLOW_QUOTA.contains(&key) && std::mem::replace(&mut has_slow_quota, true) => continue,
            _ if runs::SLOW_QUOTA.contains(&key) => evidence.qualified(evidence.bans()),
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
    let hour_ago = SystemTime::now() - HOUR;
    let since = if forgotten > 0 { hour_ago } else { kept_since.max(hour_ago) };
    let kept: u64 = evidence.tallies.iter().map(|(_, tally)| tally.last_hour.sum(evidence.now)).sum();
    Ok(Preview {
        since: humantime::format_rfc3339_seconds(since).to_string(),
        statements: kept + forgotten,
        effects,
    })
}

impl Evidence<'_> {
    /// For a finding that rests on what is in memory.
    fn qualified(&self, finding: Finding) -> Finding {
        let forgotten = counted(self.forgotten, "statement");
        let gap = format!("It cannot be tried on {forgotten} from before fairgate's start or a reset.");
        match finding.outcome {
            _ if self.forgotten == 0 => finding,
            Outcome::None => Finding::new(Outcome::Unknown, gap + " It would have stopped none since."),
            _ => Finding { summary: format!("{} {gap}", finding.summary), ..finding },
        }
    }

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
