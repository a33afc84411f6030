//! A concurrency limit that tunes itself from how much slower than usual statements run.

use super::Seconds;
use super::cost::Run;

/// How often a limit changes.
pub const WINDOW: Seconds = 0.05;

/// A sum that forgets, read as an amount a second.
#[derive(Debug, Clone, Copy)]
pub struct Rate {
    per_second: f64,
    at: Seconds,
    memory: Seconds,
}

impl Default for Rate {
    fn default() -> Self {
        Self::over(0.2)
    }
}

impl Rate {
    pub fn over(memory: Seconds) -> Self {
        Self { per_second: 0.0, at: 0.0, memory }
    }

    /// As it would be with `amount` added.
    pub fn with(self, amount: f64, now: Seconds) -> f64 {
        self.per_second * ((self.at - now) / self.memory).exp() + amount / self.memory
    }

    pub fn add(&mut self, amount: f64, now: Seconds) {
        (self.per_second, self.at) = (self.with(amount, now), now);
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    Unknown,
    Good,
    /// The last reading was bad, and has been acted on.
    Recovering,
    Bad,
}

/// The slowdown of one group of statements.
#[derive(Debug, Default)]
pub struct Gauge {
    time: Seconds,
    usual: Seconds,
    runs: u32,
    read_at: Seconds,
    slowdown: Option<f64>,
}

impl Gauge {
    /// Fewer runs than this are read only when they are all that [`Self::PATIENCE`] brought.
    const ENOUGH: u32 = 32;
    const PATIENCE: Seconds = 0.5;

    pub fn record(&mut self, time: Seconds, usual: Seconds) {
        self.time += time.min(usual * Run::OUTLIER);
        self.usual += usual;
        self.runs += 1;
    }

    pub fn read(&mut self, tolerance: f64, now: Seconds) -> Health {
        let is_fresh = self.runs >= Self::ENOUGH || now - self.read_at >= Self::PATIENCE;
        if is_fresh {
            let slowdown = (self.runs > 0).then(|| self.time / self.usual);
            *self = Self { read_at: now, slowdown, ..Self::default() };
        }
        match self.slowdown {
            None => Health::Unknown,
            Some(slowdown) if slowdown <= tolerance => Health::Good,
            Some(_) if is_fresh => Health::Bad,
            Some(_) => Health::Recovering,
        }
    }
}

/// Falls quickly and rises slowly at first, since every rise too far shows in somebody's 99th percentile.
#[derive(Debug, Default, Clone, Copy)]
pub struct Limit {
    value: f64,
    harmed_at: Seconds,
    /// It has held a statement back in this window.
    pub is_binding: bool,
}

impl Limit {
    const CUT: f64 = 0.6;
    /// The growth in a window, for each second since the last cut: it doubles in 8 s, and again in 4 more.
    const ACCELERATION: f64 = 0.001;
    const MAX_GROWTH: f64 = 0.1;

    pub fn get(&self) -> f64 {
        self.value
    }

    pub fn tune(&mut self, health: Health, floor: f64, now: Seconds) {
        let factor = match (health, std::mem::take(&mut self.is_binding)) {
            (Health::Bad, _) => {
                self.harmed_at = now;
                Self::CUT
            }
            (Health::Good, true) => 1.0 + ((now - self.harmed_at) * Self::ACCELERATION).min(Self::MAX_GROWTH),
            (_, true) => 1.0,
            // Room that nobody uses is not known to be safe.
            (_, false) => 1.0 - Self::MAX_GROWTH,
        };
        self.value = (self.value * factor).max(floor);
    }
}
