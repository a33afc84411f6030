//! Layer 1's memory: the verdicts on one shape whose tables are big, and when to ask the server again.
//!
//! A verdict that holds for any literal values is reached once. One that depends on them is reached for the
//! first few values, then about once a second, and for every new value while the shape is suspect: after a
//! refusal or a dear run.
//!
//! No estimate has the last word: one in doubt gets a trial at once, and any other refusal if it is still being
//! asked for a little later.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use fairgate_scorer::{Breach, BrokenLimit, Outcome, Verdict};

use super::grouped;
use crate::error::{self, MAX_MESSAGE, Refusal};

/// An index made around the gateway lifts a refusal this soon.
const SHORT_LIFE: Duration = Duration::from_secs(1);
const MEASURED_REFUSAL_LIFE: Duration = Duration::from_secs(300);
const PASS_LIFE: Duration = Duration::from_secs(60);
const SPOT_CHECK_EVERY: Duration = Duration::from_secs(1);
const REMEMBERED_VALUES: usize = 8;
/// A run that works for longer is worth counting the rows of.
pub const DEAR_RUN: Duration = Duration::from_millis(100);
/// The cheap runs in a row that clear a suspect.
const PROBATION: u8 = 32;
const APPEAL_AFTER: Duration = Duration::from_secs(3);
const APPEAL_EVERY: Duration = Duration::from_secs(30);
const SHORTEST_REST: Duration = Duration::from_secs(10);
/// The suspicion that four measured refusals in a row bring.
const PRESUMED: u8 = 8;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Decision {
    /// With the time that the plan predicts.
    Pass(Duration),
    Job,
    Refuse(Refusal),
}

impl Decision {
    pub fn of(verdict: &Verdict, fingerprint: u64, basis: Basis) -> Self {
        match &verdict.outcome {
            Outcome::Pass => Self::Pass(verdict.predicted),
            Outcome::Job => Self::Job,
            Outcome::Refuse(breach) => Self::Refuse(refusal(breach, verdict, fingerprint, basis)),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Basis {
    /// The server's plan could not be had this time.
    Guess,
    Estimate,
    Measurement,
    /// A trial that ended, or that read more than the limit.
    Trial,
    /// Measured runs of similar statements.
    Precedent,
    /// The rows that the statement itself had read when it was stopped.
    Count,
}

/// A decision, with the time that the statement would take even if it is refused.
#[derive(Debug, Clone)]
pub struct Finding {
    pub decision: Decision,
    pub predicted: Duration,
}

impl Finding {
    pub fn pass(predicted: Duration) -> Self {
        Self { decision: Decision::Pass(predicted), predicted }
    }
}

/// How far to look into an estimate before acting on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hearing {
    None,
    /// A trial, until it bears out a refusal.
    Short,
    /// A trial, until it proves one.
    Full,
    /// A trial would cost as much as the statement, which has proved to fit: it runs, and is measured.
    Waived,
}

#[derive(Debug, Clone)]
struct Ruling {
    finding: Finding,
    expires: Instant,
}

impl Ruling {
    fn passes(&self) -> bool {
        matches!(self.finding.decision, Decision::Pass(_))
    }

    fn live(&self, now: Instant) -> Option<Finding> {
        (now < self.expires).then(|| self.finding.clone())
    }
}

#[derive(Debug, Default)]
pub struct Rulings {
    for_any_values: Option<Box<Ruling>>,
    /// By the key of the exact statement, the oldest first.
    by_values: VecDeque<(u128, Ruling)>,
    /// Until when new values pass unchecked.
    trusted_until: Option<Instant>,
    probation: u8,
    has_been_measured: bool,
    last_verdict: Option<(u8, Option<Box<str>>)>,
    /// Only shapes that have had a trial or a refusal pay for it.
    history: Option<Box<History>>,
}

#[derive(Debug, Default)]
struct History {
    /// When a refusal that is in no doubt gets a trial all the same.
    appeal_at: Option<Instant>,
    /// No trial until then, because the last one settled nothing.
    rests_until: Option<Instant>,
    has_had_trial: bool,
    /// A trial has overturned a refusal.
    overestimates: bool,
    /// Estimates of up to this many rows need no trial.
    waived_up_to: Option<u64>,
    /// Rises with each measured refusal, and falls with each measured pass.
    suspicion: u8,
    /// The last measured refusal, and until when it stands for other values too.
    precedent: Option<(Verdict, Instant)>,
}

impl Rulings {
    /// The latest score, with the CREATE INDEX that was advised. It holds no literals.
    pub fn last_verdict(&self) -> Option<(u8, Option<&str>)> {
        self.last_verdict.as_ref().map(|(score, advice)| (*score, advice.as_deref()))
    }

    /// The finding in force, or `None` if the server must be asked.
    pub fn find(&self, exact: impl FnOnce() -> u128, now: Instant) -> Option<Finding> {
        let exact = (!self.by_values.is_empty()).then(exact);
        let known = self.by_values.iter().find(|(key, _)| Some(*key) == exact).map(|(_, ruling)| ruling);
        let is_trusted = self.probation == 0 && self.trusted_until.is_some_and(|until| now < until);
        let found =
            known.into_iter().chain(self.for_any_values.as_deref()).find_map(|ruling| ruling.live(now));
        found.or(is_trusted.then_some(Finding::pass(Duration::ZERO)))
    }

    /// For a statement that cannot be tried first: the refusal that its like have earned, run after run. Now
    /// and then one is let through, to show whether that still holds.
    pub fn presume(&mut self, fingerprint: u64, now: Instant) -> Option<Finding> {
        let history = self.history.as_mut().filter(|history| history.suspicion == PRESUMED)?;
        let (verdict, until) = history.precedent.as_mut()?;
        if now >= *until {
            *until = now + rest_after(verdict.predicted);
            return None;
        }
        let decision = Decision::of(verdict, fingerprint, Basis::Precedent);
        Some(Finding { decision, predicted: verdict.predicted })
    }

    /// `has_run` says that statements of this shape have been let through before, so that an application may
    /// rely on them.
    pub fn hearing(&mut self, estimate: &Verdict, has_run: bool, now: Instant) -> Hearing {
        let is_refusal = matches!(estimate.outcome, Outcome::Refuse(_));
        if !is_refusal && !estimate.is_doubtful {
            return Hearing::None;
        }
        let history = self.history.get_or_insert_default();
        if history.waived_up_to.is_some_and(|rows| estimate.rows_examined <= rows) {
            return Hearing::Waived;
        }
        if history.rests_until.is_some_and(|until| now < until) {
            return Hearing::None;
        }
        if estimate.is_doubtful || history.overestimates {
            return if has_run || history.has_had_trial { Hearing::Full } else { Hearing::Short };
        }
        if now < *history.appeal_at.get_or_insert(if has_run { now } else { now + APPEAL_AFTER }) {
            return Hearing::None;
        }
        history.appeal_at = Some(now + APPEAL_EVERY);
        Hearing::Full
    }

    /// Notes what a trial of `estimate` cost and what it found, if anything.
    pub fn record_trial(
        &mut self,
        estimate: &Verdict,
        found: Option<&Verdict>,
        work: Duration,
        now: Instant,
    ) {
        let history = self.history.get_or_insert_default();
        history.has_had_trial = true;
        match found.map(|verdict| &verdict.outcome) {
            None => history.rests_until = Some(now + rest_after(work)),
            Some(Outcome::Refuse(_)) => history.overestimates = false,
            Some(_) => {
                history.overestimates |= matches!(estimate.outcome, Outcome::Refuse(_));
                if work > DEAR_RUN && history.precedent.is_none() {
                    history.waived_up_to = Some(estimate.rows_examined.saturating_mul(2));
                }
            }
        }
    }

    pub fn record(
        &mut self,
        verdict: &Verdict,
        fingerprint: u64,
        exact: u128,
        basis: Basis,
        now: Instant,
    ) -> Decision {
        let decision = Decision::of(verdict, fingerprint, basis);
        let is_refusal = matches!(decision, Decision::Refuse(_));
        let is_measured = matches!(basis, Basis::Measurement | Basis::Trial);
        let life = match (is_refusal, is_measured) {
            (true, true) => MEASURED_REFUSAL_LIFE,
            (false, _) if basis != Basis::Guess => PASS_LIFE,
            _ => SHORT_LIFE,
        };
        let finding = Finding { decision: decision.clone(), predicted: verdict.predicted };
        let ruling = Ruling { finding, expires: now + life };
        self.last_verdict = Some((verdict.score, verdict.advice.as_deref().map(Box::from)));
        // A trial leaves out what a write reads besides, and may be planned otherwise.
        self.has_been_measured |= basis == Basis::Measurement;
        if is_measured {
            self.note_measured(verdict, is_refusal, now);
        }
        if is_refusal {
            self.probation = PROBATION;
        }
        self.by_values.retain(|(key, ruling)| *key != exact && now < ruling.expires);
        if !verdict.value_dependent {
            self.for_any_values = Some(Box::new(ruling));
            return decision;
        }
        self.for_any_values = None;
        if self.by_values.len() == REMEMBERED_VALUES {
            // A pass is cheap to reach again; a measured refusal took a dear run.
            let pass = self.by_values.iter().position(|(_, ruling)| ruling.passes());
            self.by_values.remove(pass.unwrap_or(0));
            self.trusted_until = ruling.passes().then(|| now + SPOT_CHECK_EVERY);
        }
        self.by_values.push_back((exact, ruling));
        decision
    }

    fn note_measured(&mut self, verdict: &Verdict, is_refusal: bool, now: Instant) {
        if is_refusal {
            let history = self.history.get_or_insert_default();
            history.suspicion = (history.suspicion + 2).min(PRESUMED);
            history.precedent = Some((verdict.clone(), now + rest_after(verdict.predicted)));
            history.waived_up_to = None;
        } else if let Some(history) = &mut self.history {
            history.suspicion = history.suspicion.saturating_sub(1);
        }
    }

    /// Whether to count the rows that the next run examines.
    pub fn wants_measuring(&self, has_plan: bool) -> bool {
        !self.has_been_measured || self.probation > 0 && !has_plan || self.probation == PROBATION
    }

    pub fn record_run(&mut self, work: Duration, was_measured: bool) {
        self.probation = if work > DEAR_RUN { PROBATION } else { self.probation.saturating_sub(1) };
        if work > DEAR_RUN && !was_measured {
            // A pass that let this through is asked for again, and its next run is measured.
            self.for_any_values.take_if(|ruling| ruling.passes());
            self.by_values.retain(|(_, ruling)| !ruling.passes());
        }
    }
}

/// Second chances take at most a twentieth of the time.
fn rest_after(work: Duration) -> Duration {
    work.saturating_mul(20).clamp(SHORTEST_REST, MEASURED_REFUSAL_LIFE)
}

fn refusal(breach: &Breach, verdict: &Verdict, fingerprint: u64, basis: Basis) -> Refusal {
    let (code, limit, verb, how) = match breach.limit {
        BrokenLimit::SelectRows => (&error::SELECT_ROWS, "max_select_rows", "examine", ""),
        BrokenLimit::UpdateRows => (&error::UPDATE_ROWS, "max_update_rows", "examine", ""),
        BrokenLimit::DeleteRows => (&error::DELETE_ROWS, "max_delete_rows", "examine", ""),
        BrokenLimit::UnindexedRows => {
            (&error::UNINDEXED_ROWS, "max_unindexed_rows", "examine", " with no usable index")
        }
        BrokenLimit::SortRows => (&error::SORT_ROWS, "max_sort_rows", "sort", " without an index"),
        BrokenLimit::Alter => (&error::BIG_ALTER, "max_alter_rows", "copy or scan", ""),
        BrokenLimit::CreateIndex => (&error::BIG_INDEX, "max_alter_rows", "scan", ""),
    };
    let table = breach.table.as_ref().map_or(String::new(), |table| format!(" of `{table}`"));
    let (score, found, allowed) = (verdict.score, grouped(breach.found), grouped(breach.allowed));
    let (source, about) = match basis {
        Basis::Guess | Basis::Estimate => ("", "about"),
        Basis::Measurement => ("going by its last run, ", "about"),
        Basis::Trial => ("going by a trial, ", "at least"),
        Basis::Count => ("counted as it ran, ", "at least"),
        Basis::Precedent => ("going by the last runs of its kind, ", "about"),
    };
    let reason = format!(
        "Refused with score {score} (60 passes; fingerprint {fingerprint:016x}): {source}it would {verb} {about} {found} \
         rows{table}{how}; the limit is {allowed}."
    );
    code.with(match verdict.advice.as_ref().map(|advice| format!("{reason} Try this index: {advice}")) {
        Some(message) if message.len() <= MAX_MESSAGE => message,
        // Half a CREATE INDEX would be worse than none.
        Some(_) => format!("{reason} Put EXPLAIN SCORE in front of it to get an index for it."),
        None => format!("{reason} {}", breach.hint),
    })
    .measured(limit, breach.allowed, breach.found)
}

#[cfg(test)]
#[path = "ruling_tests.rs"]
mod tests;
