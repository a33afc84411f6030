//! Redis commands, sent by redis-benchmark, which fails at the first error reply.

use std::time::Duration;

use fairgate_tests::{Gateway, Login, program};

use super::contest::{contest, settle};
use super::peers::{Daemon, TENANT, Target, fill, start_redis};
use super::speed::{CLIENTS, DEPTHS, KEYS, VALUE, numbered};
use crate::compare::{Work, print_samples};
use crate::settings::Settings;

const BIG_BOARD: u64 = 1_000_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Data {
    Items,
    Counters,
    Board(u64),
}

struct Row {
    label: String,
    command: String,
    data: Data,
    depth: usize,
    has_kvrocks: bool,
}

pub fn run(gateway: &Gateway, settings: &Settings) {
    let rows: Vec<_> = rows().filter(|row| settings.wants_row(&row.label)).collect();
    if rows.is_empty() {
        return;
    }
    let peers = settings.peers("fairgate,redis,kvrocks");
    let has = |name: &str| peers.iter().any(|peer| peer == name);
    let redis = has("redis").then(start_redis);
    let kvrocks = (has("kvrocks") && rows.iter().any(|row| row.has_kvrocks)).then(Daemon::kvrocks);
    let others = redis.iter().map(Target::redis).chain(kvrocks.iter().map(Target::kvrocks));
    let targets: Vec<_> = [Target::fairgate(gateway, TENANT)].into_iter().chain(others).collect();

    let mut loaded = std::collections::BTreeSet::new();
    let measure = |row: &Row| {
        let targets: Vec<_> =
            targets.iter().filter(|target| row.has_kvrocks || target.name != "kvrocks").collect();
        for target in targets.iter().filter(|target| loaded.insert((target.name, row.data))) {
            row.data.load(target);
        }
        let servers: Vec<_> = targets.iter().map(|target| (target.name, target.process)).collect();
        let mut rates = vec![None; targets.len()];
        let run = |index: usize, time| row.run_for(targets[index], time, &mut rates[index]);
        (row.label.clone(), contest(&row.label, &servers, settings, run))
    };
    let names: Vec<_> = targets.iter().map(|target| target.name).collect();
    print_samples("command", &names, rows.iter().map(measure).collect());
}

fn rows() -> impl Iterator<Item = Row> {
    let board = Data::Board(KEYS);
    let commands = [
        ("GET", "GET key:__rand_int__".to_owned(), Data::Items, false),
        ("SET", Data::Items.write(), Data::Items, true),
        ("INCR", Data::Counters.write(), Data::Counters, true),
        ("ZADD", board.write(), board, true),
        ("ZRANK", format!("ZRANK board{KEYS} member:__rand_int__"), board, false),
    ];
    let usual = commands.into_iter().flat_map(|(name, command, data, has_kvrocks)| {
        DEPTHS.map(|(depth, how)| Row {
            label: format!("{name}, {how}"),
            command: command.clone(),
            data,
            depth,
            has_kvrocks,
        })
    });
    // One pipelined round would take Kvrocks a minute.
    usual.chain([Row {
        label: format!("rank among {BIG_BOARD}, single"),
        command: format!("ZRANK board{BIG_BOARD} member:__rand_int__"),
        data: Data::Board(BIG_BOARD),
        depth: 1,
        has_kvrocks: true,
    }])
}

impl Row {
    /// redis-benchmark takes a count and not a time, so the count comes from the last run's `rate`.
    fn run_for(&self, target: &Target, time: Duration, rate: &mut Option<f64>) -> Work {
        let least = (CLIENTS * self.depth) as u64;
        loop {
            let count =
                rate.map_or(least, |rate| (rate * time.as_secs_f64()) as u64).max(1).next_multiple_of(least);
            let work = redis_benchmark(target, &self.command, self.data.size(), self.depth, count);
            *rate = Some(work.operations / work.seconds);
            if work.seconds >= time.as_secs_f64() / 2.0 {
                return work;
            }
        }
    }
}

impl Data {
    fn size(self) -> u64 {
        if let Self::Board(members) = self { members } else { KEYS }
    }

    fn write(self) -> String {
        match self {
            Self::Items => format!("SET key:__rand_int__ {VALUE}"),
            Self::Counters => "INCR counter:__rand_int__".into(),
            Self::Board(members) => format!("ZADD board{members} __rand_int__ member:__rand_int__"),
        }
    }

    /// Makes every name that redis-benchmark can choose, so that every read hits.
    fn load(self, target: &Target) {
        const AT_ONCE: u64 = 1000;
        let (start, count) = match self {
            Self::Board(members) => (format!("ZADD board{members}"), format!("ZCARD board{members}")),
            _ => ("MSET".into(), "DBSIZE".into()),
        };
        let pair = |number| match self {
            Self::Items => [numbered("key", number), VALUE.into()],
            Self::Counters => [numbered("counter", number), "0".into()],
            Self::Board(members) => [rand::random_range(0..members).to_string(), numbered("member", number)],
        };
        let command =
            |first| start.split(' ').map(Into::into).chain((first..first + AT_ONCE).flat_map(pair)).collect();
        eprintln!("loading {} names into {}", self.size(), target.name);
        let mut client = target.client();
        fill(&mut client, (0..self.size()).step_by(AT_ONCE as usize).map(command));
        if self == Self::Items {
            for first in (0..KEYS).step_by(AT_ONCE as usize) {
                let keys = (first..first + AT_ONCE).map(|number| numbered("key", number));
                let values = client.call(&["MGET".into()].into_iter().chain(keys).collect::<Vec<_>>());
                assert!(values.items().iter().all(|value| value.text() == VALUE));
            }
        }

        let before = client.run(&count);
        redis_benchmark(target, &self.write(), self.size(), 1, 500);
        assert_eq!(client.run(&count), before, "redis-benchmark chooses names that were not loaded");
        settle(target.process);
    }
}

fn redis_benchmark(target: &Target, command: &str, keys: u64, depth: usize, count: u64) -> Work {
    let mut benchmark = program("redis-benchmark");
    let (host, port) = (target.address.ip(), target.address.port());
    benchmark
        .args(format!("-h {host} -p {port} -c {CLIENTS} -P {depth} -r {keys} -n {count} --csv").split(' '));
    if let Some(tenant) = target.tenant {
        benchmark.args(["--user", tenant, "-a", &Login::of(target.address, tenant).password]);
    }
    let report = fairgate_tests::run(benchmark.args(command.split(' ')), "").success();
    // The last line is like `"GET key","61728.39","0.42",...`.
    let rate = report.lines().last().and_then(|line| line.split('"').nth(3)?.parse::<f64>().ok());
    let seconds = count as f64 / rate.unwrap_or_else(|| panic!("no rate in:\n{report}"));
    // Its clock counts whole milliseconds.
    Work { operations: count as f64, seconds: seconds.max(0.001) }
}
