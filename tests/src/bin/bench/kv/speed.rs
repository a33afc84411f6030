//! `kv`: throughput through each of the store's faces. Every write is on the disk before it is answered.

use fairgate_tests::Gateway;

use super::peers::TENANT;
use super::{cache, commands, sql};
use crate::rig::start_server;
use crate::settings::Settings;

pub const CLIENTS: usize = 50;
pub const KEYS: u64 = 100_000;
pub const VALUE: &str = "0123456789abcdef0123456789abcdef";
/// How many commands a client sends at once, with the words for that in a row's label.
pub const DEPTHS: [(usize, &str); 2] = [(1, "single"), (16, "pipelined")];

pub fn run(settings: &Settings) {
    let server = start_server();
    let gateway = Gateway::setup().backend(&server.url()).config(&settings.kv_config()).start();
    gateway.create_tenant(TENANT);
    commands::run(&gateway, settings);
    cache::run(&gateway, settings);
    sql::run(&gateway, &server, settings);
}

/// As redis-benchmark writes `__rand_int__`.
pub fn numbered(prefix: &str, number: u64) -> String {
    format!("{prefix}:{number:012}")
}
