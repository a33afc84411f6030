//! The cost of relaying statements on open connections, measured with sysbench.

use fairgate_tests::Login;

use crate::compare::{Work, Workload, compare};
use crate::rig::Rig;
use crate::settings::Settings;

const CLIENTS: [u32; 3] = [1, 32, 256];

/// Uniform keys keep 256 writers from measuring deadlocks.
const DATA: &str = "--tables=2 --table-size=100000 --rand-type=uniform";

const WORKLOADS: [(&str, &str); 4] = [
    ("point select, text", "oltp_point_select --db-ps-mode=disable"),
    ("point select, prepared", "oltp_point_select --db-ps-mode=auto"),
    (
        "1000-row result",
        "oltp_read_only --db-ps-mode=disable --skip-trx=on --range-size=1000 --simple-ranges=1 \
         --point-selects=0 --sum-ranges=0 --order-ranges=0 --distinct-ranges=0",
    ),
    ("read-write transaction", "oltp_read_write --db-ps-mode=auto"),
];

/// HAProxy cannot end either of these for MySQL, so through it the server does that work.
const LAYERS: [(&str, &str); 2] = [("TLS", "--mysql-ssl=on"), ("zlib", "--mysql-compression=on")];
const LAYER_CLIENTS: u32 = 32;

pub fn run(settings: &Settings) {
    let rig = &Rig::start(settings);
    sysbench(rig, &rig.direct, "oltp_read_write prepare");
    rig.direct.connect().run("ANALYZE TABLE sbtest1, sbtest2");
    let row = |name: &str, workload: &str, clients| {
        let arguments = format!("{workload} --threads={clients}");
        Workload {
            label: format!("{name}, {clients} at once"),
            run: move |login: &Login, seconds| {
                statements(&sysbench(rig, login, &format!("{arguments} --time={seconds} run")))
            },
        }
    };
    let plain = WORKLOADS
        .into_iter()
        .flat_map(|(name, workload)| CLIENTS.map(|clients| row(name, workload, clients)));
    let layered = LAYERS.into_iter().flat_map(|(layer, option)| {
        [WORKLOADS[0], WORKLOADS[2]].map(|(name, workload)| {
            row(&format!("{name}, {layer}"), &format!("{workload} {option}"), LAYER_CLIENTS)
        })
    });
    compare(rig, settings, "statement", plain.chain(layered));
}

fn sysbench(rig: &Rig, login: &Login, arguments: &str) -> String {
    fairgate_tests::run(
        login.sysbench().current_dir(rig.folder()).args(DATA.split(' ')).args(arguments.split(' ')),
        "",
    )
    .success()
}

/// Reads a line like `queries: 51200 (10238.11 per sec.)`.
pub fn statements(report: &str) -> Work {
    let line = report.lines().find_map(|line| line.trim().strip_prefix("queries:")).unwrap_or_default();
    let numbers: Vec<f64> = line.split([' ', '(']).filter_map(|word| word.parse().ok()).collect();
    let [operations, per_second] = numbers[..] else { panic!("no count of queries in:\n{report}") };
    Work { operations, seconds: operations / per_second }
}
