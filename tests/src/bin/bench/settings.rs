//! The `BENCH_` environment variables.

use std::num::NonZero;
use std::{fmt, thread};

use fairgate_tests::setting;

pub struct Settings {
    /// The length of one measurement.
    pub seconds: u64,
    pub rounds: u64,
    peers: Option<String>,
    row_filter: String,
}

impl Settings {
    pub fn from_environment(seconds: u64, rounds: u64) -> Self {
        let number = |name, default| match setting(name).map(|value| value.parse::<NonZero<u64>>()) {
            Some(parsed) => parsed.unwrap_or_else(|error| panic!("{name}: {error}")).get(),
            None => default,
        };
        Self {
            seconds: number("BENCH_SECONDS", seconds),
            rounds: number("BENCH_ROUNDS", rounds),
            peers: setting("BENCH_PEERS"),
            row_filter: setting("BENCH_ROWS").unwrap_or_default(),
        }
    }

    /// The first is the one that the ratios are about.
    pub fn peers(&self, usual: &str) -> Vec<String> {
        self.peers.as_deref().unwrap_or(usual).split(',').map(Into::into).collect()
    }

    /// `BENCH_ROWS` as a number, for a benchmark that has a size and no choice of rows.
    pub fn count(&self, usual: u64) -> u64 {
        self.row_filter.replace([',', '_'], "").parse().map_or(usual, NonZero::get)
    }

    /// The gateway's configuration for the key-value benchmarks.
    pub fn kv_config(&self) -> String {
        setting("BENCH_ENGINE").map_or(String::new(), |engine| format!("[kv]\nengine = {engine:?}"))
    }

    /// Whether the label has every word of `BENCH_ROWS`.
    pub fn wants_row(&self, label: &str) -> bool {
        self.row_filter.split_whitespace().all(|wanted| label.split([' ', ',']).any(|word| word == wanted))
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let Self { rounds, seconds, .. } = self;
        write!(f, "Medians of {rounds} x {seconds} s. Clients, proxy and server share {cores} cores.")
    }
}
