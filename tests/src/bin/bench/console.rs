//! The console with 10,000 tenants and a week of history: how long its pages take, and what it costs the relay.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use fairgate_tests::{Gateway, Signal, program, run as run_program};

use crate::compare::{Sample, print_samples, take_turns};
use crate::settings::Settings;
use crate::{relay, rig, table};

const TENANTS: usize = 10_000;
const STATEMENTS: usize = 10;
const CONSOLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../gateway/console");

/// What the overview asks for, and more often than it does. The browser itself is on the DBA's machine.
const POLLED: [&str; 4] = ["/api/overview", "/api/load?within=15m", "/api/running", "/api/incidents"];
const POLL_EVERY: Duration = Duration::from_secs(2);

/// Makes every step that is kept a copy of the frame in which all tenants were active.
const SPREAD: &str = "
import sqlite3, sys, time
db, now = sqlite3.connect(sys.argv[1]), int(time.time())
db.execute('''CREATE TEMP TABLE model AS SELECT page, entries, max(length(entries)) FROM frames WHERE step = 3600 GROUP BY page''')
db.execute('DELETE FROM frames')
for step, hours in [(5, 1), (60, 25), (600, 73), (3600, 168)]:
    for start in range(now // step * step - hours * 3600, now, step):
        db.execute('INSERT INTO frames SELECT ?, ?, page, 0, entries FROM model', (step, start))
db.commit()
";

pub fn run(settings: &Settings) {
    let server = rig::start_server();
    let mut gateway = Gateway::setup().backend(&server.url()).start();
    eprintln!("creating {TENANTS} tenants");
    let names: Vec<_> = (0..TENANTS).map(|n| format!("shop{n}")).collect();
    names.iter().for_each(|name| _ = gateway.create_tenant(name));
    let keep_busy = |gateway: &Gateway| {
        for name in &names {
            let mut client = gateway.login(name).connect();
            (0..STATEMENTS).for_each(|n| {
                _ = client.run(format!("SELECT 1 AS a_column_of_{name}, 2 AS and_another_{n}"))
            });
        }
    };
    keep_busy(&gateway);
    eprintln!("waiting for a roll-up, and spreading it over a week");
    thread::sleep(Duration::from_secs(70));
    gateway.stop(Signal::TERM);
    let file = gateway.data().join("load.db");
    run_program(program("python3").args(["-c", SPREAD]).arg(&file), "").success();
    gateway.restart();
    keep_busy(&gateway);
    let login = gateway.login(&names[0]);
    login.connect().run_all(&["INSERT INTO logs.app (message) VALUES ('a row')", "SELECT kv.incr('n', 1)"]);

    let mut pages = program("npm");
    pages.args(["run", "--silent", "bench:pages"]).current_dir(CONSOLE).env("BENCH_TENANT", &names[0]);
    pages.env("FAIRGATE_URL", gateway.endpoint("http")).env("FAIRGATE_TOKEN", gateway.token("admin"));
    println!("{}", run_program(&mut pages, "").success());

    let sysbench = |arguments: &str| {
        let data = "oltp_point_select --db-ps-mode=disable --tables=1 --table-size=100000";
        run_program(login.sysbench().args(format!("{data} {arguments}").split(' ')), "").success()
    };
    sysbench("prepare");
    let selects = || {
        let work = || relay::statements(&sysbench(&format!("--threads=32 --time={} run", settings.seconds)));
        Sample::take(|| gateway.process().cpu_time(), work)
    };
    let (label, peers) = ("point select, text, 32 at once", ["open", "closed"]);
    let samples = take_turns(label, &peers, settings, |peer| beside_console(&gateway, peer == 0, selects));
    print_samples("statement", &peers, vec![(label.into(), samples)]);

    let idle = |is_open| {
        let (before, started) = (gateway.process().cpu_time(), Instant::now());
        beside_console(&gateway, is_open, || thread::sleep(Duration::from_secs(30)));
        format!("{:.2}", 100.0 * (gateway.process().cpu_time() - before).div_duration_f64(started.elapsed()))
    };
    let rows = [
        ("Gateway CPU with no statements and the console closed, % of a core", idle(false)),
        ("The same with it open", idle(true)),
        (
            "The history on the disk, MB",
            format!("{:.0}", file.metadata().expect("the file").len() as f64 / 1e6),
        ),
        ("Gateway memory, MB", format!("{:.0}", gateway.process().resident_bytes() as f64 / 1e6)),
    ];
    table::print(
        &["Measure".into(), "fairgate".into()],
        &rows.map(|(label, value)| vec![label.into(), value]),
    );
}

fn beside_console<T>(gateway: &Gateway, is_open: bool, work: impl FnOnce() -> T) -> T {
    let has_ended = AtomicBool::new(!is_open);
    thread::scope(|scope| {
        let poller = scope.spawn(|| {
            while !has_ended.load(Relaxed) {
                POLLED.iter().for_each(|path| _ = gateway.http("GET", path, None).success());
                thread::park_timeout(POLL_EVERY);
            }
        });
        let outcome = work();
        has_ended.store(true, Relaxed);
        poller.thread().unpark();
        outcome
    })
}
