//! Layer 1's memory: the verdicts on one shape whose tables are big, and when to ask the server again.
//!
//! A verdict that holds for any literal values is reached once. One that depends on them is reached for the
//! first few values, then about once a second, and for every new value while the shape is suspect: after a
//! refusal or a dear run.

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
const DEAR_RUN: Duration = Duration::from_millis(100);
/// The cheap runs in a row that clear a suspect.
const PROBATION: u8 = 32;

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
}

#[derive(Debug, Clone)]
struct Ruling {
    decision: Decision,
    expires: Instant,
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
}

impl Rulings {
    /// The latest score, with the CREATE INDEX that was advised. It holds no literals.
    pub fn last_verdict(&self) -> Option<(u8, Option<&str>)> {
        self.last_verdict.as_ref().map(|(score, advice)| (*score, advice.as_deref()))
    }

    /// The decision in force, or `None` if the server must be asked.
    pub fn find(&self, exact: impl FnOnce() -> u128, now: Instant) -> Option<Decision> {
        let live = |ruling: &Ruling| (now < ruling.expires).then(|| ruling.decision.clone());
        if let Some(decision) = self.for_any_values.as_deref().and_then(live) {
            return Some(decision);
        }
        let exact = exact();
        let known = self.by_values.iter().find(|(key, _)| *key == exact).and_then(|(_, ruling)| live(ruling));
        let is_trusted = self.probation == 0 && self.trusted_until.is_some_and(|until| now < until);
        known.or(is_trusted.then_some(Decision::Pass(Duration::ZERO)))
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
        let life = match (is_refusal, basis) {
            (true, Basis::Measurement) => MEASURED_REFUSAL_LIFE,
            (true, Basis::Estimate) | (_, Basis::Guess) => SHORT_LIFE,
            (false, _) => PASS_LIFE,
        };
        let ruling = Ruling { decision: decision.clone(), expires: now + life };
        self.last_verdict = Some((verdict.score, verdict.advice.as_deref().map(Box::from)));
        self.has_been_measured |= basis == Basis::Measurement;
        if is_refusal {
            self.probation = PROBATION;
        }
        if !verdict.value_dependent {
            self.for_any_values = Some(Box::new(ruling));
            return decision;
        }
        self.for_any_values = None;
        self.by_values.retain(|(key, ruling)| *key != exact && now < ruling.expires);
        if self.by_values.len() == REMEMBERED_VALUES {
            // A pass is cheap to reach again; a measured refusal took a dear run.
            let pass =
                self.by_values.iter().position(|(_, ruling)| !matches!(ruling.decision, Decision::Refuse(_)));
            self.by_values.remove(pass.unwrap_or(0));
            self.trusted_until =
                Some(now + SPOT_CHECK_EVERY).filter(|_| matches!(decision, Decision::Pass(_)));
        }
        self.by_values.push_back((exact, ruling));
        decision
    }

    /// Whether to count the rows that the next run examines.
    pub fn wants_measuring(&self, has_plan: bool) -> bool {
        has_plan && !self.has_been_measured || self.probation == PROBATION
    }

    pub fn record_run(&mut self, work: Duration, was_measured: bool) {
        self.probation = if work > DEAR_RUN { PROBATION } else { self.probation.saturating_sub(1) };
        if work > DEAR_RUN && !was_measured {
            // A pass that let this through is asked for again, and its next run is measured.
            self.for_any_values.take_if(|ruling| matches!(ruling.decision, Decision::Pass(_)));
            self.by_values.retain(|(_, ruling)| !matches!(ruling.decision, Decision::Pass(_)));
        }
    }
}

fn refusal(breach: &Breach, verdict: &Verdict, fingerprint: u64, basis: Basis) -> Refusal {
    let (code, verb, how) = match breach.limit {
        BrokenLimit::SelectRows => (&error::SELECT_ROWS, "examine", ""),
        BrokenLimit::UpdateRows => (&error::UPDATE_ROWS, "examine", ""),
        BrokenLimit::DeleteRows => (&error::DELETE_ROWS, "examine", ""),
        BrokenLimit::UnindexedRows => (&error::UNINDEXED_ROWS, "examine", " with no usable index"),
        BrokenLimit::SortRows => (&error::SORT_ROWS, "sort", " without an index"),
        BrokenLimit::Alter => (&error::BIG_ALTER, "copy or scan", ""),
        BrokenLimit::CreateIndex => (&error::BIG_INDEX, "scan", ""),
    };
    let table = breach.table.as_ref().map_or(String::new(), |table| format!(" of `{table}`"));
    let (score, found, allowed) = (verdict.score, grouped(breach.found), grouped(breach.allowed));
    let source = if basis == Basis::Measurement { "going by its last run, " } else { "" };
    let reason = format!(
        "Refused with score {score} (60 passes; fingerprint {fingerprint:016x}): {source}it would {verb} about {found} \
         rows{table}{how}; the limit is {allowed}."
    );
    code.with(match verdict.advice.as_ref().map(|advice| format!("{reason} Try this index: {advice}")) {
        Some(message) if message.len() <= MAX_MESSAGE => message,
        // Half a CREATE INDEX would be worse than none.
        Some(_) => format!("{reason} Put EXPLAIN SCORE in front of it to get an index for it."),
        None => format!("{reason} {}", breach.hint),
    })
}
