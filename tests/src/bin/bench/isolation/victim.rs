//! The well-behaved tenant: sysbench's `oltp_read_only`, measured alone and then beside noise in one run.

use std::thread;
use std::time::Duration;

use fairgate_tests::{Login, run};

const DATA: [&str; 4] = ["oltp_read_only", "--tables=2", "--table-size=100000", "--threads=16"];

/// sysbench connects before its clock starts.
const START_UP: Duration = Duration::from_millis(150);

/// One stretch of a run.
#[derive(Clone, Copy)]
pub struct Period {
    pub transactions_per_second: f64,
    pub p99_millis: f64,
}

pub struct Timeline {
    pub alone: Period,
    /// The second that follows the first one of noise.
    pub onset_per_second: f64,
    /// From the start of that second to the end.
    pub beside: Period,
    pub errors: u64,
}

pub fn prepare(login: &Login) {
    run(login.sysbench().args(DATA).arg("prepare"), "").success();
    login.connect().run("ANALYZE TABLE sbtest1, sbtest2");
}

/// Runs at `rate` transactions a second, or flat out at zero: a second to warm up, `seconds` alone, a second in
/// which `start_noise` is called, and `seconds` more.
pub fn watch<T>(login: &Login, rate: u64, seconds: u64, start_noise: impl FnOnce() -> T) -> (Timeline, T) {
    let (quiet, mut command) = (1 + seconds, login.sysbench());
    command.args(DATA).args(["--percentile=99", "--mysql-ignore-errors=all", "--report-interval=1"]);
    command.arg(format!("--report-checkpoints=1,{quiet},{}", quiet + 1));
    command.args([format!("--rate={rate}"), format!("--time={}", quiet + 1 + seconds), "run".into()]);
    let (report, noise) = thread::scope(|scope| {
        let sysbench = scope.spawn(|| run(&mut command, "").success());
        thread::sleep(Duration::from_secs(quiet) + START_UP);
        let noise = start_noise();
        (sysbench.join().expect("sysbench ends well"), noise)
    });
    let numbers = |label: &str| -> Vec<Vec<f64>> {
        let lines = report.lines().filter_map(|line| line.trim().strip_prefix(label));
        lines.map(|line| line.split([' ', '(']).filter_map(|word| word.parse().ok()).collect()).collect()
    };
    let (transactions, percentiles) = (numbers("transactions:"), numbers("99th percentile:"));
    let period = |index: usize| Period {
        transactions_per_second: transactions[index][1],
        p99_millis: percentiles[index][0],
    };
    // A line like `[ 8s ] thds: 16 tps: 990.1 qps: 15841.6 (r/w/o: ...) lat (ms,99%): 20.3 err/s: 0.0 ...`.
    let onset = &numbers(&format!("[ {}s ] thds:", quiet + 2))[0];
    let timeline = Timeline {
        alone: period(1),
        onset_per_second: onset[1],
        beside: period(3),
        errors: ["ignored errors:", "reconnects:"]
            .into_iter()
            .flat_map(numbers)
            .map(|line| line[0] as u64)
            .sum(),
    };
    (timeline, noise)
}
