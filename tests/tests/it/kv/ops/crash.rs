//! Rounds of `kill -9` under write load.
//!
//! Each writer has keys of its own and a fixed series of steps. After a crash its keys must be exactly as they
//! were after some step from the last acknowledged one to the last that it sent.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use fairgate_tests::resp::{self, Client, Value};
use fairgate_tests::{Gateway, Signal, eventually, sized};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{create_city_index, on_each_engine, redis, start};

on_each_engine!(kills_lose_no_acknowledged_write_and_leave_indexes_in_step_at_scale);

/// How many steps each writer sends at once.
const DEPTHS: [u64; 6] = [1, 1, 1, 4, 16, 64];
const SLOTS: u64 = 40;
const CITIES: u64 = 5;

/// Values by key and by field or member, which is empty for an item.
type Data = BTreeMap<(String, String), String>;

struct Writer {
    id: usize,
    /// As of `acknowledged`.
    data: Data,
    acknowledged: u64,
    sent: u64,
}

fn kills_lose_no_acknowledged_write_and_leave_indexes_in_step_at_scale(engine: &str) {
    let mut stack = start(engine);
    let gateway = &mut stack.gateway;
    create_city_index(gateway);
    let new = |id| Writer { id, data: Data::new(), acknowledged: 0, sent: 0 };
    let mut writers: Vec<_> = (0..DEPTHS.len()).map(new).collect();
    for round in 0..sized(3, 100) {
        let batches = DEPTHS.map(|_| AtomicU64::new(0));
        thread::scope(|scope| {
            let mut threads = Vec::new();
            for (writer, batches) in writers.iter_mut().zip(&batches) {
                let client = redis(gateway, "shop");
                threads.push(scope.spawn(|| writer.write_until_cut_off(client, batches)));
            }
            eventually("all write", || {
                batches.iter().all(|count| count.load(Relaxed) >= 3)
                    || threads.iter().any(|t| t.is_finished())
            });
            thread::sleep(Duration::from_millis(rand::random_range(0..sized(300, 1500))));
            gateway.stop(Signal::KILL);
        });
        gateway.restart();
        let mut client = redis(gateway, "shop");
        for writer in &mut writers {
            writer.catch_up(&mut client, round);
        }
        check_derived_data(gateway, writers.iter().flat_map(|writer| writer.data.clone()).collect());
    }
}

impl Writer {
    fn write_until_cut_off(&mut self, mut client: Client, batches: &AtomicU64) {
        loop {
            self.sent = self.acknowledged + DEPTHS[self.id];
            let steps: Vec<_> = (self.acknowledged..self.sent).map(|number| self.step(number)).collect();
            let mut request = Vec::new();
            steps.iter().flatten().for_each(|command| resp::encode(&mut request, command));
            if client.send(&request).is_err() {
                return;
            }
            for step in steps {
                for _ in &step {
                    let Ok(reply) = client.receive() else { return };
                    assert!(!reply.to_string().contains("(error)"), "{reply}");
                }
                self.apply(step);
            }
            batches.fetch_add(1, Relaxed);
        }
    }

    fn step(&self, number: u64) -> Vec<Vec<String>> {
        let (mut random, id) = (StdRng::seed_from_u64(number << 8 | self.id as u64), self.id);
        let (slot, city) = (random.random_range(0..SLOTS), random.random_range(0..CITIES));
        let set = format!(r#"SET {id}:item{slot} {{"city":"c{city}","step":{number}}}"#);
        let lines = match random.random_range(0..200) {
            0 => format!("SET {id}:large {}", format!("{number},").repeat(random.random_range(1..200_000))),
            1..60 => set,
            60..75 => format!("DEL {id}:item{slot}"),
            75..100 => format!("INCR {id}:count"),
            100..125 => format!("HSET {id}:hash f{slot} {number}"),
            125..155 => format!("ZADD {id}:board {} m{slot}", random.random_range(0..100)),
            155..165 => format!("ZREM {id}:board m{slot}"),
            _ => {
                format!("MULTI\nINCR {id}:count\n{set}\nHDEL {id}:hash f{slot}\nINCR {id}:transactions\nEXEC")
            }
        };
        lines.lines().map(|line| line.split(' ').map(Into::into).collect()).collect()
    }

    fn apply(&mut self, step: Vec<Vec<String>>) {
        let at = |key: &str, part: &str| (key.to_owned(), part.to_owned());
        for command in step {
            match command.iter().map(String::as_str).collect::<Vec<_>>()[..] {
                ["SET", key, value] => self.data.insert(at(key, ""), value.into()),
                ["DEL", key] => self.data.remove(&at(key, "")),
                ["INCR", key] => {
                    let count = self.data.get(&at(key, "")).map_or(0, |count| count.parse::<u64>().unwrap());
                    self.data.insert(at(key, ""), (count + 1).to_string())
                }
                ["HSET", key, part, value] | ["ZADD", key, value, part] => {
                    self.data.insert(at(key, part), value.into())
                }
                ["HDEL" | "ZREM", key, part] => self.data.remove(&at(key, part)),
                _ => None,
            };
        }
        self.acknowledged += 1;
    }

    /// Takes on the steps that were made without an answer.
    fn catch_up(&mut self, client: &mut Client, round: u32) {
        let stored = self.stored(client);
        let differing = |data: &Data| -> BTreeSet<_> {
            data.keys().chain(stored.keys()).filter(|at| data.get(at) != stored.get(at)).cloned().collect()
        };
        let (acknowledged, differences) = (self.acknowledged, differing(&self.data));
        while self.data != stored {
            assert!(
                self.acknowledged < self.sent,
                "round {round}, writer {}: no step from {acknowledged} on gives what is stored: {differences:?}",
                self.id
            );
            self.apply(self.step(self.acknowledged));
        }
    }

    fn stored(&self, client: &mut Client) -> Data {
        let (mut data, id) = (Data::new(), self.id);
        let items = (0..SLOTS).map(|slot| format!("item{slot}"));
        for name in items.chain(["large", "count", "transactions"].map(Into::into)) {
            let value = client.run(&format!("GET {id}:{name}"));
            if value != Value::Nil {
                data.insert((format!("{id}:{name}"), String::new()), value.text().into());
            }
        }
        let hash = client.run(&format!("HGETALL {id}:hash"));
        let board = client.run(&format!("ZRANGE {id}:board 0 -1 WITHSCORES"));
        assert!(
            board
                .items()
                .chunks(2)
                .is_sorted_by_key(|pair| (pair[1].text().parse::<u64>().ok(), pair[0].text()))
        );
        for (name, count, pairs) in [("hash", "HLEN", hash), ("board", "ZCARD", board)] {
            assert_eq!(
                client.run(&format!("{count} {id}:{name}")).integer() as usize * 2,
                pairs.items().len()
            );
            for pair in pairs.items().chunks(2) {
                data.insert((format!("{id}:{name}"), pair[0].text().into()), pair[1].text().into());
            }
        }
        data
    }
}

/// The index, the count of keys and the usage.
fn check_derived_data(gateway: &Gateway, data: Data) {
    let mut sql = gateway.login("shop").connect();
    for city in 0..CITIES {
        let there = data.iter().filter(|(_, value)| value.starts_with(&format!(r#"{{"city":"c{city}""#)));
        let mut found = sql.lines(format!("SELECT k FROM kv.items WHERE v->>'$.city' = 'c{city}'"));
        found.sort();
        assert_eq!(found, there.map(|((key, _), _)| key.clone()).collect::<Vec<_>>());
    }
    let keys = data.keys().map(|(key, _)| key).collect::<BTreeSet<_>>().len();
    assert_eq!(redis(gateway, "shop").run("DBSIZE").integer() as usize, keys);
    let parts = data.keys().filter(|(_, part)| !part.is_empty()).count();
    assert_eq!(gateway.usage("shop")["kv_records"], keys + parts);
}
