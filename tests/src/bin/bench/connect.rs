//! PHP's pattern: every request connects, sends SET NAMES and one select, and quits.

use fairgate_tests::Login;

use crate::compare::{Work, Workload, compare};
use crate::rig::{DATABASE, Rig};
use crate::settings::Settings;

const PROCESSES: [usize; 3] = [1, 8, 32];

/// Prints its requests and the seconds that they took.
const SCRIPT: &str = r#"<?php
mysqli_report(MYSQLI_REPORT_ERROR | MYSQLI_REPORT_STRICT);
$login = array_map('getenv', ['DB_HOST', 'DB_USER', 'DB_PASSWORD', 'DB_NAME', 'DB_PORT']);
// Lets the other processes finish starting up.
sleep(1);
$started = microtime(true);
for ($requests = 0; ($seconds = microtime(true) - $started) < $argv[1]; $requests++) {
    $db = new mysqli(...$login);
    $db->query('SET NAMES utf8mb4');
    $id = mt_rand(1, 10000);
    if ($db->query("SELECT note FROM orders WHERE id = $id")->fetch_row()[0] !== "note $id") exit(1);
    $db->close();
}
echo "$requests $seconds";
"#;

pub fn run(settings: &Settings) {
    let rig = Rig::start(settings);
    rig.server.create_orders(DATABASE, 10_000);
    let workloads = PROCESSES.map(|processes| Workload {
        label: format!("PHP request, {processes} at once"),
        run: move |login: &Login, seconds| Work::in_parallel(0..processes, |_| php(login, seconds)),
    });
    compare(&rig, settings, "request", workloads);
}

fn php(login: &Login, seconds: u64) -> Work {
    let report = fairgate_tests::run(login.php(SCRIPT).arg(seconds.to_string()), "").success();
    let numbers: Vec<f64> = report.split(' ').filter_map(|word| word.parse().ok()).collect();
    let [operations, seconds] = numbers[..] else { panic!("PHP printed: {report}") };
    Work { operations, seconds }
}
