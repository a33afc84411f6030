//! Random commands, text and binary, go to the gateway and to a real memcached, and every answer is compared.
//! They leave out the differences that docs/kv-memcached.md lists.

use fairgate_tests::memcached::{Client, MemcachedServer, Packet};
use fairgate_tests::sized;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::{binary, shop};

const KEYS: &[&str] = &["a", "b", "c", "é"];
/// None has a minus sign: memcached finds one in reused memory after a large number, and refuses to count that.
const VALUES: &[&str] = &[
    "",
    "0",
    "7",
    "10",
    "007",
    " 5",
    "5 ",
    "5 x",
    "+5",
    "1.5",
    "text",
    "two\r\nlines",
    "18446744073709551615",
    "18446744073709551616",
    "9223372036854775808",
];
const FLAGS: &[u32] = &[0, 5, u32::MAX];
/// Nothing expires while the test runs.
const EXPTIMES: &[u32] = &[0, 0, 0, 1000, 2_592_000, 2_592_001];
const DELTAS: &[u64] = &[0, 1, 9, 1 << 63, u64::MAX];
const ODD_LINES: &[&str] = &[
    "",
    "get",
    "GET a",
    "nothing",
    "set a 0 0",
    "incr a",
    "incr a x",
    "incr a -1",
    "incr a 18446744073709551616",
    "touch a",
    "touch a x",
    "touch a -1",
    "gat x a",
    "gat 1",
    "gat -1 a",
    "delete",
    "delete a 0",
    "delete a 1",
    "delete a b c d",
    "delete noreply",
    "delete a 0 noreply",
    "flush_all x",
    "flush_all 0 noreply",
    "verbosity",
    "verbosity 0",
    "verbosity x",
    "verbosity noreply",
    "stats nothing",
    " get  a  b ",
    "set a 0 0 1\r\nxyz",
    "set a 0 -1 1\nx",
    "set a 0 0 1 other\r\nx",
];
const COUNTS: [u8; 4] = [0x05, 0x06, 0x15, 0x16];

/// One of the two servers.
struct Side {
    text: Client,
    binary: Client,
    /// In the order of their first appearance, which is all that can be compared.
    tokens: Vec<u64>,
}

impl Side {
    fn number_of(&mut self, token: u64) -> u64 {
        if token != 0 && !self.tokens.contains(&token) {
            self.tokens.push(token);
        }
        self.tokens.iter().position(|known| *known == token).map_or(0, |index| index as u64 + 1)
    }

    /// The one that appeared `age` tokens ago, or one that is wrong.
    fn token(&self, age: usize) -> u64 {
        self.tokens.iter().rev().nth(age).copied().unwrap_or(u64::MAX)
    }

    fn say(&mut self, request: &str, age: usize) -> Vec<String> {
        let answer = self.text.say(&request.replace("TOKEN", &self.token(age).to_string()));
        let lines = answer.split('|').map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
            ["VALUE", key, flags, length, token] => {
                format!("VALUE {key} {flags} {length} #{}", self.number_of(token.parse().unwrap()))
            }
            _ => line.to_owned(),
        });
        lines.collect()
    }

    fn exchange(&mut self, request: &Packet, age: Option<usize>) -> Vec<Packet> {
        let request = Packet { cas: age.map_or(0, |age| self.token(age)), ..request.clone() };
        let answers = self.binary.exchange(&[request]);
        answers.into_iter().map(|answer| Packet { cas: self.number_of(answer.cas), ..answer }).collect()
    }
}

fn pick<T: Copy>(random: &mut StdRng, all: &[T]) -> T {
    *all.choose(random).unwrap()
}

fn line(random: &mut StdRng, key: &str) -> String {
    let (value, flags, exptime) = (pick(random, VALUES), pick(random, FLAGS), pick(random, EXPTIMES));
    let (other, noreply) = (pick(random, KEYS), pick(random, &["", "", "", " noreply"]));
    let stored = format!("{key} {flags} {exptime} {}", value.len());
    match random.random_range(0..40) {
        0..10 => format!(
            "{} {stored}{noreply}\r\n{value}\r\n",
            pick(random, &["set", "set", "add", "replace", "append", "prepend"])
        ),
        10..15 => format!("cas {stored} TOKEN{noreply}\r\n{value}\r\n"),
        15..23 => format!("{} {other} {key}", pick(random, &["get", "gets"])),
        23..25 => format!("{} {exptime} {key} {other}", pick(random, &["gat", "gats"])),
        25..31 => format!("{} {key} {}{noreply}", pick(random, &["incr", "decr"]), pick(random, DELTAS)),
        31..33 => format!("touch {key} {exptime}{noreply}"),
        33..35 => format!("delete {key}{noreply}"),
        35 => format!("flush_all{noreply}"),
        _ => pick(random, ODD_LINES).into(),
    }
}

fn packet(random: &mut StdRng, key: &str) -> Packet {
    let (value, exptime) = (pick(random, VALUES), pick(random, EXPTIMES).to_be_bytes());
    let packet = match random.random_range(0..40) {
        0..10 => {
            let extras = [pick(random, FLAGS).to_be_bytes(), exptime].concat();
            Packet::new(pick(random, &[0x01, 0x11, 0x02, 0x12, 0x03, 0x13]), &extras, key, value)
        }
        10..14 => Packet::new(pick(random, &[0x0e, 0x19, 0x0f, 0x1a]), &[], key, value),
        14..22 => Packet::new(pick(random, &[0x00, 0x09, 0x0c, 0x0d]), &[], key, ""),
        22..27 => Packet::new(pick(random, &[0x1c, 0x1d, 0x1e, 0x23, 0x24]), &exptime, key, ""),
        27..35 => {
            let [delta, seed] = [(); 2].map(|()| pick(random, DELTAS).to_be_bytes());
            let extras = [&delta[..], &seed, &pick(random, &[exptime, [0xff; 4]])].concat();
            Packet::new(pick(random, &COUNTS), &extras, key, "")
        }
        35..39 => Packet::new(pick(random, &[0x04, 0x14]), &[], key, ""),
        _ => Packet::new(pick(random, &[0x08, 0x18, 0x0a]), &[], "", ""),
    };
    Packet { opaque: random.random_range(0..1000), ..packet }
}

/// memcached pads a number that has become shorter with spaces. This compares the rest, and takes them off.
fn unpad(sides: &mut [Side; 2], key: &str) -> [Option<Packet>; 2] {
    let found = sides.each_mut().map(|side| side.exchange(&Packet::new(0x09, &[], key, ""), None).pop());
    let [Some(ours), Some(mut real)] = found.clone() else { return found };
    if real.value != ours.value {
        real.value = real.value.trim_ascii_end().into();
        let set = Packet::new(0x11, &[&real.extras[..], &[0; 4]].concat(), key, &real.value);
        sides.iter_mut().for_each(|side| _ = side.exchange(&set, None));
    }
    [Some(ours), Some(real)]
}

#[test]
fn every_command_is_answered_as_by_memcached_at_scale() {
    let ((stack, text), real) = (shop(""), MemcachedServer::start());
    let clients =
        [(text, binary(&stack, "shop")), (Client::connect(real.address()), Client::connect(real.address()))];
    let mut sides = clients.map(|(text, binary)| Side { text, binary, tokens: Vec::new() });
    for seed in 0..sized(10, 200) {
        let (random, mut transcript) = (&mut StdRng::seed_from_u64(seed), format!("seed {seed}\n"));
        for side in &mut sides {
            side.text.say("flush_all");
            side.tokens.clear();
        }
        for _ in 0..400 {
            let (key, age) = (pick(random, KEYS), pick(random, &[0, 0, 1, 2]));
            let has_counted = if random.random() {
                let line = line(random, key);
                transcript += &format!("{line:?} with token {age}\n");
                let [ours, real] = sides.each_mut().map(|side| side.say(&line, age));
                assert_eq!(ours, real, "{transcript}");
                line.starts_with("incr") || line.starts_with("decr")
            } else {
                let (packet, age) = (packet(random, key), random.random_ratio(1, 4).then_some(age));
                transcript += &format!("{packet:x?} with token {age:?}\n");
                let [ours, real] = sides.each_mut().map(|side| side.exchange(&packet, age));
                assert_eq!(ours, real, "{transcript}");
                COUNTS.contains(&packet.opcode)
            };
            if has_counted {
                let [ours, real] = unpad(&mut sides, key);
                assert_eq!(ours, real, "{transcript}");
            }
        }
    }
}
