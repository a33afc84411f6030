//! What is remembered of a shape's statements that ran far past their prediction, with time passed in.

use std::time::{Duration, Instant};

use fairgate_config::Limits;

use super::shape::Shape;
use crate::error::{self, Refusal};
use crate::sql::effects::Traits;

/// A statement may work for this many times its prediction, if that is more than `runaway_time`.
const TOLERANCE: u32 = 10;
const MEMORY: Duration = Duration::from_secs(300);
/// A shape that has also run well is refused only for the values that ran away, until this many have.
const STRIKES: usize = 3;

#[derive(Debug)]
pub struct Runaways {
    /// The keys of the exact statements.
    statements: Vec<u128>,
    has_run_well: bool,
    work: Duration,
    expires: Instant,
}

/// How long a statement may work.
pub fn allowance(predicted: Duration, limits: &Limits) -> Duration {
    limits.runaway_time.max(predicted.saturating_mul(TOLERANCE))
}

pub fn refusal(fingerprint: u64, work: Duration, limits: &Limits, what: &str) -> Refusal {
    let message = format!(
        "{what} (fingerprint {fingerprint:016x}): it worked for {:.1}s, far past its prediction; the limit is {}. \
         Make it do less at once, or ask the DBA to allow the fingerprint.",
        work.as_secs_f64(),
        humantime::format_duration(limits.runaway_time),
    );
    error::RUNAWAY.with(message).measured("runaway_time", limits.runaway_time, work)
}

impl Runaways {
    /// `has_run_well` counts only if there is no `earlier` record, whose runs it would mistake for good ones.
    pub fn add(
        earlier: Option<&Self>,
        exact: u128,
        work: Duration,
        has_run_well: bool,
        now: Instant,
    ) -> Self {
        let live = earlier.filter(|earlier| now < earlier.expires);
        let others = live.iter().flat_map(|live| &live.statements).filter(|known| **known != exact);
        Self {
            statements: others.take(STRIKES - 1).copied().chain([exact]).collect(),
            has_run_well: earlier.map_or(has_run_well, |earlier| earlier.has_run_well),
            work,
            expires: now + MEMORY,
        }
    }

    pub fn refusal(
        &self,
        shape: &Shape,
        exact: impl FnOnce() -> u128,
        limits: &Limits,
        now: Instant,
    ) -> Option<Refusal> {
        // The text of an EXECUTE does not say what it runs.
        let work = self.expects(exact, now).filter(|_| !shape.effects.has(Traits::DYNAMIC))?;
        Some(refusal(shape.fingerprint, work, limits, "Refused, going by its last run"))
    }

    /// The work that this statement is taken to need, if it is expected to run away again.
    fn expects(&self, exact: impl FnOnce() -> u128, now: Instant) -> Option<Duration> {
        let covers_all = !self.has_run_well || self.statements.len() == STRIKES;
        (now < self.expires && (covers_all || self.statements.contains(&exact()))).then_some(self.work)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shape_with_good_runs_is_refused_by_value_until_three_have_run_away() {
        let (now, work) = (Instant::now(), Duration::from_secs(10));
        assert_eq!(Runaways::add(None, 1, work, false, now).expects(|| 9, now), Some(work));
        let first = Runaways::add(None, 1, work, true, now);
        let second = Runaways::add(Some(&first), 2, work, true, now);
        assert_eq!([1, 2, 9].map(|exact| second.expects(|| exact, now).is_some()), [true, true, false]);
        let third = Runaways::add(Some(&second), 3, work, true, now);
        assert_eq!([now, now + MEMORY].map(|at| third.expects(|| 9, at)), [Some(work), None]);
    }
}
