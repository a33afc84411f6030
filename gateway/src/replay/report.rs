//! The result of a replay, as `--json` prints it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::fold::Group;
use super::messages::{Doubt, Fate, Ground, Judgement};

pub const VERSION: u32 = 1;

#[derive(Default, Serialize)]
pub struct Report {
    pub version: u32,
    pub statements: u64,
    pub skipped: Skipped,
    /// The worst first. Only those that have statements in the log.
    pub tenants: Vec<Section>,
    /// The same, of the accounts that belong to no tenant.
    pub accounts: Vec<Section>,
}

#[derive(Default, Serialize)]
pub struct Skipped {
    pub cut_off: u64,
    pub too_long: u64,
    /// Statements with no known user, and in no tenant's database.
    pub unattributed: u64,
    /// Statements that are in their section's sums, but in no finding.
    pub unlisted: u64,
    /// Slow runs that were not fed to layer 3.
    pub slow_runs: u64,
}

#[derive(Default, Serialize)]
pub struct Section {
    pub name: String,
    pub plan: String,
    pub statements: u64,
    /// Statements by outcome.
    pub outcomes: BTreeMap<Fate, u64>,
    /// Statements that were judged without the server's plan, by cause.
    pub no_plan: BTreeMap<Doubt, u64>,
    /// The worst first.
    pub findings: Vec<Finding>,
    pub ban_count: u64,
    /// The first few.
    pub bans: Vec<Ban>,
}

/// The statements of one fingerprint that would meet one fate.
#[derive(Serialize)]
pub struct Finding {
    pub fingerprint: String,
    pub statement: String,
    pub outcome: Fate,
    /// An upper bound, if it depends on values.
    pub count: u64,
    pub depends_on_values: bool,
    /// The gateway would settle it by a trial, and might let it pass.
    pub needs_trial: bool,
    pub code: Option<u16>,
    pub score: Option<u8>,
    pub reason: Option<String>,
    pub advice: Option<String>,
    pub basis: Option<Ground>,
    /// From a slow log: the work of all runs, and the most rows that one examined.
    pub work_seconds: Option<f64>,
    pub rows_examined: Option<u64>,
}

/// A time for which layer 3 would refuse a tenant, or slow it down.
#[derive(Serialize)]
pub struct Ban {
    pub outcome: Fate,
    pub from: String,
    pub until: String,
    pub reason: String,
    /// Of the statement that passed the quota.
    pub fingerprint: String,
    pub statement: Option<String>,
}

impl Finding {
    pub fn of(group: Group, judgement: Judgement) -> Self {
        let Judgement { outcome, basis, code, score, reason, advice, depends_on_values, .. } = judgement;
        Self {
            fingerprint: format!("{:016x}", group.fingerprint),
            statement: group.text,
            outcome,
            count: group.count,
            depends_on_values,
            needs_trial: judgement.needs_trial,
            code,
            score,
            reason,
            advice,
            basis,
            work_seconds: group.logged.map(|(work, _)| work.as_secs_f64()),
            rows_examined: group.logged.map(|(_, rows)| rows),
        }
    }

    /// Adds up the figures, and keeps the words of the one with the lower score.
    pub fn absorb(&mut self, mut other: Self) {
        if other.score < self.score {
            std::mem::swap(self, &mut other);
        }
        self.count += other.count;
        self.depends_on_values |= other.depends_on_values;
        self.work_seconds = self.work_seconds.into_iter().chain(other.work_seconds).reduce(|a, b| a + b);
        self.rows_examined = self.rows_examined.max(other.rows_examined);
    }

    pub fn rank(&self) -> impl Ord + use<> {
        (Reverse(self.outcome), self.score, Reverse(self.count), self.fingerprint.clone())
    }
}

impl Section {
    pub fn count(&self, outcome: Fate) -> u64 {
        self.outcomes.get(&outcome).copied().unwrap_or(0)
    }

    pub fn rank(&self) -> impl Ord + use<> {
        let counts = [Fate::Refused, Fate::Slowed, Fate::Job].map(|outcome| self.count(outcome));
        (Reverse((self.ban_count, counts)), self.name.clone())
    }
}
