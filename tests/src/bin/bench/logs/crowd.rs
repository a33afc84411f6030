//! `logs-crowd`: 1,000 dashboard queries at once, and then a query that would need 20 GB beside ordinary ones.

use std::sync::Barrier;
use std::thread;
use std::time::Instant;

use fairgate_tests::wire::Result;
use fairgate_tests::{Client, allow_connections};

use super::queries::dashboard;
use super::readers::{beside, successes};
use super::stage::{Stage, USUAL_ROWS};
use crate::settings::Settings;
use crate::table::{self, median};

const CROWD: usize = 1000;
const HUGE_BYTES: u64 = 20_000_000_000;
/// Two messages and two trace ids.
const KEY_BYTES: u64 = 160;

pub fn run(settings: &Settings) {
    allow_connections(CROWD);
    let rows = settings.count(USUAL_ROWS);
    let mut stage = Stage::generated(rows);
    let peak = |stage: &Stage| (stage.gateway.process().peak_resident_bytes() / 1_000_000).to_string();
    let load_peak = peak(&stage);
    // The caches start cold, and the peak is that of the queries.
    stage.gateway.restart();
    let (outcomes, seconds) = rush(&stage);
    let crowd_peak = peak(&stage);

    let huge = format!(
        "SELECT CONCAT(a.message, a.trace_id, b.message, b.trace_id) AS pair, COUNT(*) AS n \
         FROM logs.app a CROSS JOIN (SELECT message, trace_id FROM logs.app LIMIT {}) b \
         GROUP BY pair ORDER BY n DESC LIMIT 10",
        HUGE_BYTES.div_ceil(rows * KEY_BYTES)
    );
    let (others, (outcome, huge_seconds)) = beside(&stage, panel, || time(&mut stage.connect(true), &huge));
    eprintln!("the 20 GB query: {outcome:?}");
    let code = outcome.map_or_else(
        |error| error.code().map_or("closed".into(), |code| code.to_string()),
        |()| "none".into(),
    );

    let lines = [
        ["Peak memory while loading, MB", &load_peak, ""],
        ["Dashboard queries that finished", &successes(&outcomes), "all"],
        ["Their median, s", &format!("{:.2}", median(seconds.iter().copied())), ""],
        ["The slowest, s", &format!("{:.2}", seconds.iter().copied().fold(0.0, f64::max)), ""],
        ["Peak memory with them, MB", &crowd_peak, "under 2000"],
        ["The 20 GB query's error", &code, "13030"],
        ["Its time, s", &format!("{huge_seconds:.2}"), ""],
        ["Queries beside it that finished", &successes(&others), "all"],
        ["Peak memory after it, MB", &peak(&stage), ""],
    ];
    let header = [format!("{rows} rows"), "Measured".into(), "Target".into()];
    table::print(&header, &lines.map(|line| line.map(String::from).to_vec()));
}

/// Each query's outcome and seconds. All are connected before the first is sent.
fn rush(stage: &Stage) -> (Vec<Result<()>>, Vec<f64>) {
    let clients: Vec<_> = (0..CROWD).map(|_| stage.connect(true)).collect();
    let start = &Barrier::new(CROWD);
    thread::scope(|scope| {
        let ask = |(number, mut client)| {
            scope.spawn(move || {
                start.wait();
                time(&mut client, &panel(number))
            })
        };
        let threads: Vec<_> = (0..).zip(clients).map(ask).collect();
        threads.into_iter().map(|thread| thread.join().expect("an answer")).unzip()
    })
}

fn time(client: &mut Client, sql: &str) -> (Result<()>, f64) {
    let started = Instant::now();
    (client.query(sql).map(drop), started.elapsed().as_secs_f64())
}

/// One panel over 1 to 12 hours. No two of the crowd have the same range.
fn panel(number: u64) -> String {
    let from = number * 43 % (12 * 3600);
    let mut panels = dashboard(from, from + (1 + number % 12) * 3600);
    panels.swap_remove(number as usize % panels.len()).1
}
