//! `kv-scale`: memory, disk and restart time with far more items than the read cache holds.

use std::thread;
use std::time::{Duration, Instant};

use fairgate_tests::resp::encode;
use fairgate_tests::{Gateway, Signal, program};

use super::driver::{Driver, append};
use super::peers::{TENANT, Target};
use super::speed::{CLIENTS, DEPTHS, numbered};
use crate::compare::Work;
use crate::rig::start_server;
use crate::settings::Settings;
use crate::table;

const ITEMS: u64 = 20_000_000;
const VALUE_BYTES: usize = 100;
/// A prime above any count of items, so that its multiples visit each once, in no order.
const STRIDE: u128 = 2_305_843_009_213_693_951;
const LOAD_DEPTH: usize = 64;

pub fn run(settings: &Settings) {
    let items = settings.count(ITEMS);
    let server = start_server();
    let mut gateway = Gateway::setup().backend(&server.url()).config(&settings.kv_config()).start();
    gateway.create_tenant(TENANT);
    let time = Duration::from_secs(settings.seconds);
    let mut rows = Vec::new();
    let mut note = |label: &str, value: String| {
        eprintln!("{label}: {value}");
        rows.push(vec![label.to_owned(), value]);
    };
    let rate = |work: Work| format!("{:.0}/s", work.operations / work.seconds);
    let megabytes = |bytes: u64| format!("{} MB", bytes / 1_000_000);
    let seconds = |time: Duration| format!("{:.1} s", time.as_secs_f64());

    let values = Values::new();
    let mut numbers = (0..items).inspect(|done| {
        if done % 2_000_000 == 0 {
            eprintln!("{done} loaded, {} resident", megabytes(gateway.process().resident_bytes()));
        }
    });
    let load = driver(&gateway, LOAD_DEPTH, "+OK\r\n", 5).run(|output| {
        let key = numbers.next().map(|number| (u128::from(number) * STRIDE % u128::from(items)) as u64);
        key.map(|key| values.set(output, key)).is_some()
    });
    note("Load, in scattered order", rate(load.expect("every item is stored")));
    for (depth, how) in DEPTHS {
        note(&format!("Random GET, {how}"), rate(read(&gateway, depth, items, time)));
    }
    note("Peak resident memory", megabytes(gateway.process().peak_resident_bytes()));
    note("On the disk", megabytes(disk_bytes(&gateway)));

    let stopping = Instant::now();
    gateway.stop(Signal::TERM);
    note("Clean stop", seconds(stopping.elapsed()));
    note("Start to first answer, after a clean stop", seconds(restart(&mut gateway, items, &values)));

    let writer = driver(&gateway, LOAD_DEPTH, "+OK\r\n", 5);
    thread::scope(|scope| {
        let load =
            scope.spawn(|| writer.run_at_random(items, time * 100, |output, key| values.set(output, key)));
        thread::sleep(time);
        assert!(!load.is_finished(), "the load ended before the kill");
        gateway.stop(Signal::KILL);
    });
    note("Start to first answer, after kill -9 under load", seconds(restart(&mut gateway, items, &values)));
    read(&gateway, 16, items, time);
    note("Peak resident memory since", megabytes(gateway.process().peak_resident_bytes()));
    table::print(&[format!("{items} items of {VALUE_BYTES} bytes"), "fairgate".into()], &rows);
}

/// Slices of random letters, which do not compress as repeated text would.
struct Values(Vec<u8>);

impl Values {
    const STARTS: usize = 16 << 20;

    fn new() -> Self {
        Self((0..Self::STARTS + VALUE_BYTES).map(|_| rand::random_range(b'!'..=b'~')).collect())
    }

    fn of(&self, key: u64) -> &[u8] {
        &self.0[key as usize * (VALUE_BYTES + 1) % Self::STARTS..][..VALUE_BYTES]
    }

    fn set(&self, output: &mut Vec<u8>, key: u64) {
        append(output, "*3\r\n$3\r\nSET\r\n$16\r\nkey:", key, "\r\n$100\r\n");
        output.extend_from_slice(self.of(key));
        output.extend_from_slice(b"\r\n");
    }
}

fn driver(gateway: &Gateway, depth: usize, reply_start: &'static str, reply_bytes: usize) -> Driver {
    let mut login = Vec::new();
    encode(&mut login, &["AUTH", TENANT, &gateway.login(TENANT).password]);
    let login = Some((login, "+OK\r\n"));
    Driver { address: gateway.redis_address(), clients: CLIENTS, depth, login, reply_start, reply_bytes }
}

fn read(gateway: &Gateway, depth: usize, items: u64, time: Duration) -> Work {
    let start = "$100\r\n";
    let get = |output: &mut Vec<u8>, key| append(output, "*2\r\n$3\r\nGET\r\n$16\r\nkey:", key, "\r\n");
    driver(gateway, depth, start, start.len() + VALUE_BYTES + 2)
        .run_at_random(items, time, get)
        .expect("every read hits")
}

/// The time until a read and a write are answered.
fn restart(gateway: &mut Gateway, items: u64, values: &Values) -> Duration {
    let started = Instant::now();
    gateway.restart();
    let (mut client, key) = (Target::fairgate(gateway, TENANT).client(), numbered("key", items / 2));
    assert_eq!(client.call(&["GET", &key]).bytes(), values.of(items / 2));
    assert_eq!(client.call(&[b"SET", key.as_bytes(), values.of(items / 2)]).text(), "OK");
    let time = started.elapsed();
    assert_eq!(client.run("DBSIZE").integer(), items as i64);
    time
}

fn disk_bytes(gateway: &Gateway) -> u64 {
    // It complains of files that go while it counts, and counts the rest.
    let report = fairgate_tests::run(program("du").arg("-sk").arg(gateway.data().join("kv/data")), "").stdout;
    report.split_whitespace().next().and_then(|size| size.parse::<u64>().ok()).expect("a size") * 1024
}
