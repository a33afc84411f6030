//! Sends the same commands to fairgate and to a real Redis, and compares every reply.
//!
//! Two clients take turns with short pipelines, one on RESP2 and one on RESP3. The scripts leave out the differences
//! that the manual lists. `FAIRGATE_TEST_SEED` runs one seed alone.

mod script;
mod templates;

use std::collections::BTreeSet;

use fairgate_tests::resp::{Client, RedisServer, Value, words};
use fairgate_tests::{Signal, Stack, setting, sized};
use script::Script;
use templates::{COMMANDS, FIXED, SCANS, SCRIPTS, TRANSACTIONS};

use super::{TENANT, connect, scan, start};

const TURNS: usize = 250;
/// Redis 7.0 lacks these, so other tests cover them.
const OWN_COMMANDS: [&str; 3] = ["zcap", "zaround", "client|setinfo"];

/// One client's connection to each server.
struct Pair {
    ours: Client,
    theirs: Client,
    protocol: usize,
    /// Since `MULTI`.
    queued: Vec<String>,
    is_in_transaction: bool,
}

#[derive(Default)]
struct Record {
    transcript: Vec<String>,
    /// The commands that have worked, each also with its first argument.
    covered: BTreeSet<String>,
}

impl Pair {
    fn connect(stack: &Stack, redis: &RedisServer, protocol: usize, record: &mut Record) -> Self {
        let (ours, theirs) = (connect(stack), Client::of(redis.address(), TENANT));
        let mut pair = Self { ours, theirs, protocol, queued: Vec::new(), is_in_transaction: false };
        pair.compare(&[format!("HELLO {protocol}")], record);
        pair
    }

    fn compare(&mut self, lines: &[String], record: &mut Record) {
        let script = |word: Vec<u8>| {
            SCRIPTS.iter().find(|(name, _)| name.as_bytes() == word).map_or(word, |(_, text)| (*text).into())
        };
        let commands = || lines.iter().map(|line| words(line).into_iter().map(script).collect());
        let replies = self.ours.pipeline(commands()).into_iter().zip(self.theirs.pipeline(commands()));
        for (line, (ours, theirs)) in lines.iter().zip(replies) {
            record.transcript.push(format!("{}: {line:.200} => {:.200}", self.protocol, theirs.to_string()));
            if self.is_in_transaction && theirs == Value::Simple("QUEUED".into()) {
                self.queued.push(line.clone());
            } else if line == "MULTI" {
                self.is_in_transaction = true;
            } else if ["EXEC", "DISCARD", "RESET"].contains(&line.as_str()) {
                self.is_in_transaction = false;
                let queued = std::mem::take(&mut self.queued);
                if let (Value::Array(ours), Value::Array(theirs)) = (&ours, &theirs) {
                    assert_eq!(ours.len(), theirs.len());
                    for (line, (ours, theirs)) in queued.iter().zip(ours.iter().zip(theirs)) {
                        record.check(line, ours, theirs);
                    }
                    record.covered.insert("exec".into());
                    continue;
                }
            }
            record.check(line, &ours, &theirs);
        }
    }

    fn compare_scan(&mut self, line: &str, record: &mut Record) {
        let width = if line.starts_with("SCAN") { 1 } else { 2 };
        let [ours, theirs] = [&mut self.ours, &mut self.theirs].map(|client| {
            let distinct = |found: Vec<Value>| {
                let entries: BTreeSet<_> =
                    found.chunks(width).map(|entry| Value::Array(entry.into())).collect();
                Value::Array(entries.into_iter().collect())
            };
            scan(line, |command| client.call(command)).map_or_else(|error| error, distinct)
        });
        record.check(line, &ours, &theirs);
    }
}

impl Record {
    fn check(&mut self, line: &str, ours: &Value, theirs: &Value) {
        let lower = line.to_lowercase();
        let mut words = lower.split(' ');
        let (name, first) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        if !agree(name, first, ours, theirs) {
            let [ours, theirs] = [ours, theirs].map(Value::to_string);
            panic!(
                "{}\n\n{line:.500}\nfairgate: {ours:.2000}\nRedis:    {theirs:.2000}",
                self.transcript.join("\n")
            );
        }
        let has_run = !theirs.is_error() && *theirs != Value::Simple("QUEUED".into());
        if has_run || name == "evalsha" {
            self.covered.extend([name.into(), format!("{name}|{first}")]);
        }
    }
}

fn agree(name: &str, first: &str, ours: &Value, theirs: &Value) -> bool {
    let flat = |value: &Value| match value {
        Value::Map(pairs) => pairs.iter().flat_map(|(key, value)| [key.clone(), value.clone()]).collect(),
        value => value.items().to_vec(),
    };
    let sorted = |value: &Value, width| {
        let mut entries: Vec<_> = flat(value).chunks(width).map(<[_]>::to_vec).collect();
        entries.sort();
        entries
    };
    if ours == theirs || std::mem::discriminant(ours) != std::mem::discriminant(theirs) || theirs.is_error() {
        return ours == theirs;
    }
    match (name, first) {
        ("ttl" | "expiretime" | "pttl" | "pexpiretime", _) => {
            let slack = if name.starts_with('p') { 300_000 } else { 300 };
            ours.integer().min(theirs.integer()) > 0 && ours.integer().abs_diff(theirs.integer()) < slack
        }
        ("keys", _) | ("hkeys" | "hvals", "wide") => sorted(ours, 1) == sorted(theirs, 1),
        ("hgetall", "wide") => sorted(ours, 2) == sorted(theirs, 2),
        // But for the version and the connection's id.
        ("hello", _) => (0..14).all(|at| at == 3 || at == 7 || flat(ours)[at] == flat(theirs)[at]),
        ("time" | "info", _) | ("client", "id") | ("command", "count" | "list") => true,
        _ => false,
    }
}

fn run_seed(seed: u64, stack: &mut Stack, redis: &RedisServer, record: &mut Record) {
    let mut script = Script::new(seed);
    record.transcript = vec![format!("seed {seed}")];
    for half in 0..2 {
        let mut pairs = [2, 3].map(|protocol| Pair::connect(stack, redis, protocol, record));
        if half == 0 {
            pairs[0].compare(&["FLUSHALL".into()], record);
        }
        for _ in 0..TURNS {
            let pair = &mut pairs[script.below(2)];
            if script.below(10) == 0 && !pair.is_in_transaction {
                pair.compare_scan(&script.exact(SCANS), record);
            }
            let lines = (0..=script.below(8)).map(|_| {
                let templates = if script.below(6) == 0 { TRANSACTIONS } else { COMMANDS };
                script.command(templates)
            });
            pair.compare(&lines.collect::<Vec<_>>(), record);
        }
        if half == 0 && !seed.is_multiple_of(3) {
            drop(pairs);
            stack.gateway.stop(if seed % 3 == 1 { Signal::KILL } else { Signal::TERM });
            stack.gateway.restart();
        }
    }
}

fn compare_on(engine: &str, first_seed: u64) {
    let mut stack = start(&format!("[kv]\nengine = '{engine}'"));
    let redis = RedisServer::with_options(&[
        "--requirepass",
        "unused",
        "--user",
        TENANT,
        "on",
        ">shop-secret",
        "~*",
        "+@all",
    ]);
    let mut record = Record::default();
    for protocol in [2, 3] {
        let lines: Vec<_> = FIXED.trim().lines().map(String::from).collect();
        let mut pair = Pair::connect(&stack, &redis, protocol, &mut record);
        pair.compare(&lines, &mut record);
        assert!(pair.ours.is_closed());
    }
    if let Some(seed) = setting("FAIRGATE_TEST_SEED") {
        return run_seed(seed.parse().expect("a number"), &mut stack, &redis, &mut record);
    }
    (first_seed..first_seed + sized(4, 60)).for_each(|seed| run_seed(seed, &mut stack, &redis, &mut record));

    let (mut ours, mut theirs) = (connect(&stack), Client::of(redis.address(), TENANT));
    for name in ours.run("COMMAND LIST").items().iter().map(Value::text) {
        if !OWN_COMMANDS.contains(&name) {
            assert!(record.covered.contains(name), "{name} was never compared");
            let keys = [&mut ours, &mut theirs].map(|client| client.call(&["COMMAND", "INFO", name]));
            let [ours, theirs] = keys.each_ref().map(|reply| &reply.items()[0].items()[3..6]);
            assert_eq!(ours, theirs, "the keys of {name}");
        }
    }
}

#[test]
fn fjall_answers_as_redis_does_at_scale() {
    compare_on("fjall", 0);
}

#[test]
fn redb_answers_as_redis_does_at_scale() {
    compare_on("redb", 1000);
}
