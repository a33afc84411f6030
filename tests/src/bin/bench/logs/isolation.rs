//! `logs-isolation`: a light MySQL tenant's latency, alone and beside another tenant's full scans of its logs.

use std::thread::sleep;
use std::time::{Duration, Instant};

use fairgate_tests::Client;

use super::queries::scans;
use super::readers::{beside, successes};
use super::stage::{Stage, USUAL_ROWS};
use crate::settings::Settings;
use crate::table::{self, median};

const ORDERS: u64 = 100_000;
/// Between two operations of the light tenant.
const INTERVAL: Duration = Duration::from_millis(5);
/// A label, and the point selects in one operation.
const WORKLOADS: [(&str, u32); 2] = [("a point select", 1), ("ten in a row", 10)];
const PERCENTILES: [usize; 2] = [50, 99];

pub fn run(settings: &Settings) {
    let stage = Stage::generated(settings.count(USUAL_ROWS));
    let login = stage.gateway.create_tenant("light");
    stage.server.create_orders("light", ORDERS);
    let (mut light, time) = (login.connect(), Duration::from_secs(settings.seconds));
    percentiles(&mut light, 1, Duration::from_secs(1));

    let (mut rounds, mut outcomes) = (Vec::new(), Vec::new());
    for _ in 0..settings.rounds {
        let mut watch = || WORKLOADS.map(|(_, selects)| percentiles(&mut light, selects, time));
        let alone = watch();
        let (scanned, beside) = beside(&stage, scan, watch);
        eprintln!("alone: {alone:.2?}, beside {} scans: {beside:.2?}", scanned.len());
        rounds.push([alone, beside]);
        outcomes.extend(scanned);
    }

    let mut rows = Vec::new();
    for (workload, (label, _)) in WORKLOADS.iter().enumerate() {
        for (index, percent) in PERCENTILES.into_iter().enumerate() {
            let [alone, beside] =
                [0, 1].map(|when| median(rounds.iter().map(|round| round[when][workload][index])));
            rows.push(vec![
                format!("{label}, p{percent} in ms"),
                format!("{alone:.2}"),
                format!("{beside:.2}"),
                format!("{:.2}x", beside / alone),
                if percent == 99 { "at most 2x" } else { "" }.into(),
            ]);
        }
    }
    table::print(&["Light tenant", "Alone", "Beside the scans", "Ratio", "Target"].map(String::from), &rows);
    println!("\nScans that finished: {}.", successes(&outcomes));
}

fn scan(turn: u64) -> String {
    let mut scans = scans(turn);
    scans.swap_remove(turn as usize % scans.len()).1
}

/// In milliseconds. An operation that an earlier one held up counts from when it was due, so a stall counts in full.
fn percentiles(client: &mut Client, selects: u32, time: Duration) -> [f64; 2] {
    let (start, mut latencies) = (Instant::now(), Vec::new());
    for turn in 1..=time.div_duration_f64(INTERVAL) as u32 {
        let mut started = start + INTERVAL * turn;
        if let Some(wait) = started.checked_duration_since(Instant::now()) {
            sleep(wait);
            started = Instant::now();
        }
        for _ in 0..selects {
            client.run(format!("SELECT note FROM orders WHERE id = {}", rand::random_range(1..=ORDERS)));
        }
        latencies.push(started.elapsed());
    }
    latencies.sort();
    PERCENTILES.map(|percent| latencies[latencies.len() * percent / 100].as_secs_f64() * 1e3)
}
