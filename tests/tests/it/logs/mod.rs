//! Logstores, through SQL, HTTP and the command line.

mod cli;
mod clients;
mod differential;
mod durability;
mod limits;
mod shippers;
mod sql;
mod tenancy;

use std::io::Write;

use fairgate_tests::{Client, Gateway, Login, Stack};

use crate::transcript::replay;

/// A tenant, and a connection in UTC.
fn shop_with(config: &str, limits: &[&str]) -> (Stack, Login, Client) {
    let stack = Stack::with(&[], config);
    let login = stack.gateway.create_tenant_with("shop", limits);
    let client = in_utc(&login);
    (stack, login, client)
}

fn in_utc(login: &Login) -> Client {
    let mut client = login.connect();
    client.run("SET time_zone = '+00:00'");
    client
}

/// Stores NDJSON in `logs.app`.
#[track_caller]
fn ship(gateway: &Gateway, login: &Login, lines: impl Into<Vec<u8>>) {
    assert_eq!(gateway.post(login, "/api/logs/app", &[], lines).success().json()["rejected"], 0);
}

/// A row a second from 2026-03-05 00:00:00 on, with its number as `n`.
fn numbered(numbers: std::ops::Range<u64>) -> String {
    numbers
        .map(|n| {
            format!(
                "{{\"_time\":{},\"n\":{n},\"message\":\"request r{n} of u{}\"}}\n",
                1_772_668_800 + n,
                n % 10
            )
        })
        .collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// The value of the first metric whose line starts so.
fn metric(gateway: &Gateway, start: &str) -> u64 {
    let metrics = gateway.metrics();
    let line = metrics.lines().find(|line| line.starts_with(&format!("fairgate_{start}"))).expect(start);
    line.rsplit(' ').next().unwrap().parse().unwrap()
}

#[test]
fn the_dialect_is_mysqls() {
    replay(include_str!("cases/dialect.txt"));
}

#[test]
fn searches_and_predicates_find_the_same_at_every_stage() {
    replay(include_str!("cases/search.txt"));
}

#[test]
fn logstores_are_defined_written_and_described() {
    replay(include_str!("cases/catalog.txt"));
}

#[test]
fn what_is_not_supported_is_refused_with_its_cause() {
    replay(include_str!("cases/refusals.txt"));
}
