//! `kv-isolation`: a light tenant's latency beside one that floods the same shard with scans and 4 MiB writes.
//!
//! On Redis the two have a database each.

use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use fairgate_tests::Gateway;
use fairgate_tests::resp::{Client, Value, encode};

use super::contest::settle;
use super::peers::{Target, fill, start_redis};
use super::speed::{KEYS, VALUE, numbered};
use crate::rig::start_server;
use crate::settings::Settings;
use crate::table::{self, median};

const SHARDS: u64 = 4;
const LIGHT_KEYS: u64 = 1000;
/// Between two commands of the light tenant.
const INTERVAL: Duration = Duration::from_millis(4);
/// Of each kind.
const NOISY_CONNECTIONS: u64 = 16;
const BIG_VALUE_BYTES: usize = 4 << 20;
const COMMANDS: [&str; 2] = ["GET", "SET"];

/// Figures alone, and beside the other tenant.
type Pair = [f64; 2];

pub fn run(settings: &Settings) {
    let server = start_server();
    let gateway = Gateway::setup().backend(&server.url()).config(&settings.kv_config()).start();
    let noisy = create_neighbours(&gateway);
    let redis = settings.peers("redis").contains(&"redis".into()).then(start_redis);
    let mut stages = vec![(Target::fairgate(&gateway, "light"), Target::fairgate(&gateway, &noisy))];
    stages.extend(redis.iter().map(|redis| (Target::redis(redis), Target::redis(redis))));

    let mut rows = Vec::new();
    for (light, noisy) in stages {
        let set = |number| vec!["SET".into(), numbered("key", number), VALUE.into()];
        fill(&mut light.client(), (0..LIGHT_KEYS).map(set));
        fill(&mut noisy_client(&noisy), (0..KEYS).map(set));
        let rounds: Vec<_> = (0..settings.rounds).map(|_| round(&light, &noisy, settings)).collect();
        for (index, (label, _)) in rounds[0].iter().enumerate() {
            let [alone, beside] = [0, 1].map(|when| median(rounds.iter().map(|round| round[index].1[when])));
            let ratio = if alone > 0.0 { format!("{:.2}x", beside / alone) } else { "-".into() };
            rows.push(vec![
                format!("{}: {label}", light.name),
                format!("{alone:.2}"),
                format!("{beside:.2}"),
                ratio,
            ]);
        }
    }
    table::print(&["Measure", "Alone", "Beside the other", "Ratio"].map(String::from), &rows);
}

/// Creates `light`, and returns the name of another tenant on its shard.
fn create_neighbours(gateway: &Gateway) -> String {
    let shard = |name: &str| {
        gateway.create_tenant(name);
        let tenant = gateway.http("GET", &format!("/api/tenants/{name}"), None).json();
        tenant["id"].as_u64().expect("an id") % SHARDS
    };
    let wanted = shard("light");
    (0..SHARDS).map(|n| format!("noisy{n}")).find(|name| shard(name) == wanted).expect("ids are consecutive")
}

fn noisy_client(target: &Target) -> Client {
    let mut client = target.client();
    assert_eq!(client.line("SELECT 1"), "OK");
    client
}

fn round(light: &Target, noisy: &Target, settings: &Settings) -> Vec<(String, Pair)> {
    let time = Duration::from_secs(settings.seconds);
    let watch = || {
        let wanted = COMMANDS.into_iter().filter(|command| settings.wants_row(command));
        wanted.map(|command| (command, latencies(light, command, time))).collect::<Vec<_>>()
    };
    settle(light.process);
    let alone = watch();
    let noise = Noise::default();
    let ((noise_alone, ()), (noise_beside, beside)) = noise.during(noisy, || {
        thread::sleep(Duration::from_secs(1));
        (noise.rates_during(|| thread::sleep(time)), noise.rates_during(watch))
    });

    let mut rows = Vec::new();
    for ((command, alone), (_, beside)) in alone.iter().zip(&beside) {
        for percent in [50, 99] {
            let pair = [alone, beside].map(|sorted| sorted[sorted.len() * percent / 100].as_secs_f64() * 1e3);
            rows.push((format!("light {command}, p{percent} in ms"), pair));
        }
    }
    for (index, what) in ["4 MiB writes", "scan pages", "refusals"].into_iter().enumerate() {
        rows.push((format!("noisy {what}/s"), [noise_alone[index], noise_beside[index]]));
    }
    rows.iter().for_each(|(label, pair)| eprintln!("{}, {label}: {pair:.2?}", light.name));
    rows
}

/// Sorted. Commands go out on time whether or not earlier ones are answered, so a stall counts for all that it holds up.
fn latencies(target: &Target, command: &'static str, time: Duration) -> Vec<Duration> {
    let (words, expected) = if command == "GET" { (2, VALUE) } else { (3, "OK") };
    let (mut client, (departures, departed)) = (target.client(), mpsc::channel());
    let (mut socket, started) = (client.socket(), Instant::now());
    let count = time.div_duration_f64(INTERVAL) as u32;
    let sender = thread::spawn(move || {
        for turn in 0..count {
            let (key, mut request) = (numbered("key", rand::random_range(0..LIGHT_KEYS)), Vec::new());
            encode(&mut request, &[command, &key, VALUE][..words]);
            thread::sleep((started + INTERVAL * turn).saturating_duration_since(Instant::now()));
            departures.send(Instant::now()).expect("the replies are read");
            socket.write_all(&request).expect("the command is sent");
        }
    });
    let mut latencies = Vec::new();
    for _ in 0..count {
        let reply = client.receive().expect("a reply");
        latencies.push(departed.recv().expect("a command for each reply").elapsed());
        assert_eq!(reply.text(), expected);
    }
    sender.join().expect("every command is sent");
    latencies.sort();
    latencies
}

#[derive(Default)]
struct Noise {
    writes: AtomicU64,
    pages: AtomicU64,
    refusals: AtomicU64,
    has_ended: AtomicBool,
}

/// Ends the noise even if the measurement panics.
struct Ending<'a>(&'a Noise);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.has_ended.store(true, Relaxed);
    }
}

impl Noise {
    fn during<T>(&self, target: &Target, measure: impl FnOnce() -> T) -> T {
        let mut value = vec![0_u8; BIG_VALUE_BYTES];
        rand::fill(&mut value[..]);
        thread::scope(|scope| {
            let _ending = Ending(self);
            for number in 0..NOISY_CONNECTIONS {
                let (mut writer, mut scanner, mut request) =
                    (noisy_client(target), noisy_client(target), Vec::new());
                encode(&mut request, &[b"SET", numbered("big", number).as_bytes(), &value]);
                scope.spawn(move || {
                    while !self.has_ended.load(Relaxed) {
                        self.count(
                            &self.writes,
                            writer.send(&request).and_then(|()| writer.receive()).expect("a reply"),
                        );
                    }
                });
                scope.spawn(move || {
                    let mut cursor = "0".to_owned();
                    while !self.has_ended.load(Relaxed) {
                        // Few keys match, so the work is the server's and not this program's.
                        let page = scanner.call(&["SCAN", &cursor, "MATCH", "*77", "COUNT", "1000"]);
                        cursor = self
                            .count(&self.pages, page)
                            .map_or("0".into(), |page| page.items()[0].text().into());
                    }
                });
            }
            measure()
        })
    }

    fn count(&self, successes: &AtomicU64, reply: Value) -> Option<Value> {
        if reply.is_error() { &self.refusals } else { successes }.fetch_add(1, Relaxed);
        Some(reply).filter(|reply| !reply.is_error())
    }

    fn rates_during<T>(&self, work: impl FnOnce() -> T) -> ([f64; 3], T) {
        let counters = [&self.writes, &self.pages, &self.refusals];
        counters.iter().for_each(|counter| counter.store(0, Relaxed));
        let (started, result) = (Instant::now(), work());
        (counters.map(|counter| counter.load(Relaxed) as f64 / started.elapsed().as_secs_f64()), result)
    }
}
