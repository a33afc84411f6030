//! The cache beside memcached, in the text protocol. A pipelined batch is separate commands, not a multi-get.

use fairgate_tests::Gateway;

use super::contest::contest;
use super::driver::{Driver, append};
use super::peers::{Daemon, TENANT};
use super::speed::{CLIENTS, DEPTHS, KEYS, VALUE, numbered};
use crate::compare::print_samples;
use crate::settings::Settings;

const STORED: &str = "STORED\r\n";

pub fn run(gateway: &Gateway, settings: &Settings) {
    let rows =
        ["get", "set"].map(|name| DEPTHS.map(|(depth, how)| (format!("cache {name}, {how}"), name, depth)));
    let rows: Vec<_> = rows.into_iter().flatten().filter(|(label, ..)| settings.wants_row(label)).collect();
    if rows.is_empty() {
        return;
    }
    let memcached = settings.peers("memcached").contains(&"memcached".into()).then(Daemon::memcached);
    let secret = format!("{TENANT} {}", gateway.login(TENANT).password);
    let login = format!("set login 0 0 {}\r\n{secret}\r\n", secret.len()).into_bytes();
    let mut servers = vec![("fairgate", gateway.process())];
    let mut doors = vec![(gateway.memcached_address(), Some((login, STORED)))];
    if let Some(memcached) = &memcached {
        servers.push(("memcached", &memcached.process));
        doors.push((memcached.address, None));
    }

    let data = format!(" 0 0 {}\r\n{VALUE}\r\n", VALUE.len());
    let hit = format!("VALUE {} 0 {}\r\n{VALUE}\r\nEND\r\n", numbered("key", 0), VALUE.len());
    let driver = |index: usize, name, depth| {
        let (reply_start, reply_bytes) =
            if name == "get" { ("VALUE ", hit.len()) } else { (STORED, STORED.len()) };
        let (address, login) = doors[index].clone();
        Driver { address, clients: CLIENTS, depth, login, reply_start, reply_bytes }
    };
    for index in 0..servers.len() {
        let mut keys = 0..KEYS;
        let set =
            |output: &mut Vec<u8>| keys.next().map(|key| append(output, "set key:", key, &data)).is_some();
        driver(index, "set", 16).run(set).expect("every key is stored");
    }
    let measure = |(label, name, depth): (String, &'static str, usize)| {
        let (before, after) = if name == "get" { ("get key:", "\r\n") } else { ("set key:", &*data) };
        let samples = contest(&label, &servers, settings, |index, time| {
            let request = |output: &mut Vec<u8>, key| append(output, before, key, after);
            driver(index, name, depth).run_at_random(KEYS, time, request).expect("every command succeeds")
        });
        (label, samples)
    };
    let names: Vec<_> = servers.iter().map(|(name, _)| *name).collect();
    println!();
    print_samples("command", &names, rows.into_iter().map(measure).collect());
}
