//! What one shape costs the server, apart from the load that its runs happened to meet. Races only blur it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use super::Seconds;

/// How one run went.
#[derive(Debug, Clone, Copy)]
pub struct Run {
    /// On the clock, less the time that it was seen waiting.
    pub time: Seconds,
    /// By how much the load may have stretched that, from 1 up.
    pub stretch: f64,
    /// No heavy tenant ran more than the lanes' floors meanwhile.
    pub is_calm: bool,
}

impl Run {
    /// One run counts as at most this many times the usual, so that a lone stall decides nothing.
    pub const OUTLIER: f64 = 8.0;

    /// The cost nearest to `expected` that this run allows.
    pub fn cost(self, expected: Seconds) -> Seconds {
        expected.clamp(self.time / self.stretch, self.time)
    }
}

#[derive(Debug, Default)]
pub struct Cost {
    cost: Estimate,
    calm_time: Estimate,
    commits_little: AtomicBool,
}

impl Cost {
    /// Whether its last run was a small write that committed.
    pub fn commits_little(&self) -> bool {
        self.commits_little.load(Relaxed)
    }

    pub fn set_commits_little(&self, commits_little: bool) {
        self.commits_little.store(commits_little, Relaxed);
    }

    pub fn get(&self) -> Option<Seconds> {
        self.cost.get()
    }

    /// Its time on a calm server, against which congestion is measured.
    pub fn usual(&self) -> Option<Seconds> {
        self.calm_time.get().or(self.get())
    }

    /// One that `may_wait` for a row lock or the disk, too briefly to be seen, is judged by its fastest runs.
    pub fn record(&self, mut run: Run, may_wait: bool) {
        if may_wait {
            run.stretch = run.stretch.max(32.0);
        }
        // With nothing to go by, somewhat more than the least that the run allows.
        let guess = || run.time / run.stretch * run.stretch.sqrt().min(4.0);
        self.cost.blend(4.0, |before| before.map_or_else(guess, |before| run.cost(before)));
        // A stall that passed for work must not keep a cheap shape among the costly ones.
        self.cost.cap(run.time * Run::OUTLIER);
        if run.is_calm {
            let bounded = |usual: Seconds| run.time.min(usual * Run::OUTLIER);
            self.calm_time.blend(32.0, |before| before.map_or(run.time, bounded));
            // A first run is cold, and must not pass for the usual one for long.
            let cost = self.get().filter(|_| !may_wait).unwrap_or(run.time * 2.0);
            self.calm_time.cap(cost * 2.0);
        }
    }
}

/// What a tenant's statements cost the first time, so that ever-new fingerprints are no cheaper than known ones.
#[derive(Debug, Default)]
pub struct Novelties {
    cost: Cost,
    /// Two up for each costly one, and one down for each cheap one.
    habit: AtomicU32,
}

impl Novelties {
    /// Fewer than three costly ones say nothing of the next.
    const HABIT: u32 = 5;

    pub fn expected(&self) -> Option<Seconds> {
        self.cost.get().filter(|_| self.habit.load(Relaxed) >= Self::HABIT)
    }

    pub fn record(&self, run: Run, is_costly: bool) {
        let habit = self.habit.load(Relaxed);
        if is_costly {
            self.cost.record(run, false);
        }
        self.habit.store(
            if is_costly { (habit + 2).min(Self::HABIT + 3) } else { habit.saturating_sub(1) },
            Relaxed,
        );
    }
}

/// A moving average; zero before the first sample.
#[derive(Debug, Default)]
struct Estimate(AtomicU32);

impl Estimate {
    fn get(&self) -> Option<Seconds> {
        Some(f32::from_bits(self.0.load(Relaxed)).into()).filter(|value| *value > 0.0)
    }

    fn set(&self, value: Seconds) {
        self.0.store((value as f32).max(1e-6).to_bits(), Relaxed);
    }

    fn blend(&self, inertia: f64, sample: impl FnOnce(Option<Seconds>) -> Seconds) {
        let before = self.get();
        let sample = sample(before);
        self.set(before.map_or(sample, |before| before + (sample - before) / inertia));
    }

    fn cap(&self, most: Seconds) {
        if self.get().is_some_and(|value| value > most) {
            self.set(most);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(cost: &Cost, time: Seconds, stretch: f64) -> Seconds {
        (0..40).for_each(|_| cost.record(Run { time, stretch, is_calm: false }, false));
        (cost.get().unwrap() * 1000.0).round()
    }

    #[test]
    fn load_does_not_raise_a_cost_but_work_does() {
        let cost = Cost::default();
        assert_eq!(after(&cost, 0.001, 1.0), 1.0);
        assert_eq!(after(&cost, 0.030, 32.0), 1.0);
        assert_eq!(after(&cost, 0.320, 32.0), 10.0);
        assert_eq!(after(&cost, 0.002, 32.0), 2.0);
    }
}
