//! What is kept of a tenant's last hour, so that other limits can be tried on it.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use fairgate_scorer::Syntax;

use crate::tenant::Login;

pub const HOUR: Duration = Duration::from_secs(3600);
const PERIODS: usize = 12;
const MAX_LONG_RUNS: usize = 512;
const SHORTEST_LONG_RUN: Duration = Duration::from_millis(10);
pub const MAX_EXAMPLE_BYTES: usize = 8 << 10;

static CLOCK_START: LazyLock<Instant> = LazyLock::new(Instant::now);

/// One call of a fingerprint, with its literals. It is only ever scored: never shown, logged or stored.
#[derive(Debug)]
pub struct Example {
    pub sql: Box<[u8]>,
    pub syntax: Syntax,
    pub database: Option<Arc<str>>,
    pub login: Arc<Login>,
}

/// Counts events of the last hour, to within five minutes.
#[derive(Debug, Clone, Default)]
pub struct HourCount {
    counts: [u32; PERIODS],
    latest: u32,
}

fn period(now: Instant) -> u32 {
    (now.saturating_duration_since(*CLOCK_START).as_secs() / (HOUR.as_secs() / PERIODS as u64)) as u32
}

impl HourCount {
    pub fn add(&mut self, now: Instant) {
        let period = period(now).max(self.latest);
        for passed in (self.latest + 1..=period).take(PERIODS) {
            self.counts[passed as usize % PERIODS] = 0;
        }
        self.latest = period;
        let count = &mut self.counts[period as usize % PERIODS];
        *count = count.saturating_add(1);
    }

    pub fn sum(&self, now: Instant) -> u64 {
        let first = period(now).max(self.latest).saturating_sub(PERIODS as u32 - 1);
        (first..=self.latest).map(|period| u64::from(self.counts[period as usize % PERIODS])).sum()
    }
}

#[derive(Debug, Clone, Copy)]
pub struct LongRun {
    pub ended: Instant,
    pub work: Duration,
    pub fingerprint: u64,
}

/// In the order of their ends. When there are too many, the quicker half makes way.
#[derive(Debug, Clone, Default)]
pub struct LongRuns {
    pub runs: VecDeque<LongRun>,
    /// The longest that made way, and when.
    dropped: Option<(Duration, Instant)>,
}

impl LongRuns {
    /// It has every run of the last hour that worked for longer than this.
    pub fn floor(&self, now: Instant) -> Duration {
        self.dropped.filter(|(_, at)| now - *at < HOUR).map_or(SHORTEST_LONG_RUN, |(work, _)| work)
    }

    pub fn add(&mut self, run: LongRun) {
        if run.work <= SHORTEST_LONG_RUN {
            return;
        }
        while self.runs.pop_front_if(|old| run.ended - old.ended > HOUR).is_some() {}
        if self.runs.len() == MAX_LONG_RUNS {
            let mut works: Vec<_> = self.runs.iter().map(|run| run.work).collect();
            let median = *works.select_nth_unstable(MAX_LONG_RUNS / 2).1;
            self.runs.retain(|run| run.work > median);
            self.dropped = Some((median.max(self.floor(run.ended)), run.ended));
        }
        self.runs.push_back(run);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn an_hour_has_what_came_in_its_periods(pauses in prop::collection::vec(0..1500_u64, 1..60), idle in 0..5000_u64) {
            let (mut count, mut now, mut times) = (HourCount::default(), *CLOCK_START, Vec::new());
            for pause in pauses {
                now += Duration::from_secs(pause);
                count.add(now);
                times.push(now);
            }
            now += Duration::from_secs(idle);
            let within = |minutes: u64| times.iter().filter(|at| (now - **at).as_secs() < minutes * 60).count() as u64;
            prop_assert!((within(55)..=within(60)).contains(&count.sum(now)));
        }

        #[test]
        fn no_run_above_the_floor_is_missing(works in prop::collection::vec(0..500_u64, 1..2000)) {
            let (mut runs, ended) = (LongRuns::default(), Instant::now());
            let works: Vec<_> = works.into_iter().map(Duration::from_millis).collect();
            works.iter().for_each(|work| runs.add(LongRun { ended, work: *work, fingerprint: 0 }));
            let is_above = |work: &Duration| *work > runs.floor(ended);
            prop_assert!(runs.runs.len() <= MAX_LONG_RUNS);
            prop_assert!(runs.runs.iter().map(|run| run.work).filter(is_above).eq(works.into_iter().filter(is_above)));
        }
    }
}
