//! The limits on time, tried on the runs that worked longest.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fairgate_config::Mode;

use super::{Evidence, Finding, counted};
use crate::http::types::Outcome;
use crate::replay::bans::{self, Charge};
use crate::statistics::HOUR;

pub const SLOW_QUOTA: [&str; 5] =
    ["slow_threshold", "slow_window", "max_slow_statements", "max_slow_time", "ban_duration"];

impl Evidence<'_> {
    /// The runs that worked for longer than `time`, and whether these are all.
    fn longer_than(&self, time: Duration) -> (Vec<Charge>, bool) {
        let (long, now) = (
            self.budget.statistics.long_runs(),
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default(),
        );
        let runs = long.runs.iter().filter(|run| run.work > time && run.ended.elapsed() < HOUR);
        let charges = runs.map(|run| Charge {
            ended: now.saturating_sub(run.ended.elapsed()),
            work: run.work,
            fingerprint: run.fingerprint,
        });
        (charges.collect(), long.floor(self.now) <= time)
    }

    pub(super) fn runaways(&self) -> Finding {
        let (runs, are_all) = self.longer_than(self.limits.runaway_time);
        let summary = format!(
            "{} worked for longer, and would have been stopped unless that was within ten times its prediction.",
            counted(runs.len() as u64, "call")
        );
        conclusion(&runs, !runs.is_empty(), are_all, Finding::new(Outcome::Stopped, summary))
    }

    pub(super) fn bans(&self) -> Finding {
        let (runs, are_all) = self.longer_than(self.limits.slow_threshold);
        let starts: Vec<_> =
            bans::starts(runs.clone(), self.limits).map(|(last, _)| last.ended.as_secs()).collect();
        let length = self.limits.ban_duration.as_secs();
        let is_during = |time: u64| starts.iter().any(|start| (*start..start + length).contains(&time));
        let steps = (self.report.start..).step_by(self.report.step as usize).zip(&self.report.points);
        let calls = steps.filter(|(time, _)| is_during(*time)).map(|(_, figures)| figures.calls).sum();
        let (times, slow) = (counted(starts.len() as u64, "time"), counted(runs.len() as u64, "slow call"));
        let finding = if self.limits.slow_quota_mode == Mode::Throttle {
            Finding::new(
                Outcome::Delayed,
                format!("With {slow}, the tenant would have been throttled {times}."),
            )
        } else {
            let refused = counted(calls, "statement");
            Finding::new(
                Outcome::Banned,
                format!(
                    "With {slow}, the tenant would have been banned {times}, and about {refused} refused."
                ),
            )
        };
        conclusion(&runs, !starts.is_empty(), are_all, finding)
    }
}

fn conclusion(runs: &[Charge], has_effect: bool, are_all: bool, mut finding: Finding) -> Finding {
    const GAP: &str = "Calls as quick as this limit are too many to have been kept";
    match (has_effect, are_all) {
        (false, true) => return Finding::harmless(),
        (false, false) => return Finding::new(Outcome::Unknown, format!("{GAP}.")),
        (true, false) => finding.summary += &format!(" {GAP}, so there may be more."),
        (true, true) => {}
    }
    let mut calls = BTreeMap::new();
    runs.iter().for_each(|run| *calls.entry(run.fingerprint).or_default() += 1);
    Finding { statements: calls.into_iter().collect(), ..finding }
}
