//! What a DBA does with the store, and what it survives, on both engines.

mod crash;
mod disk;
mod dropping;
mod quotas;
mod transfer;

use fairgate_tests::resp::Client;
use fairgate_tests::{Gateway, Stack};
use serde_json::Value;

/// Makes a module with a test for each engine out of each function, which takes the engine's name.
macro_rules! on_each_engine {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn fjall() {
                super::$test("fjall");
            }

            #[test]
            fn redb() {
                super::$test("redb");
            }
        }
    )+};
}
use on_each_engine;

fn config(engine: &str) -> String {
    format!("[kv]\nengine = {engine:?}\n")
}

/// With the tenant `shop`.
fn start(engine: &str) -> Stack {
    let stack = Stack::with(&[], &config(engine));
    stack.gateway.create_tenant("shop");
    stack
}

#[track_caller]
fn redis(gateway: &Gateway, tenant: &str) -> Client {
    Client::of(gateway.redis_address(), tenant)
}

/// Runs a command line that must succeed.
#[track_caller]
fn fairgate(gateway: &Gateway, line: &str) -> String {
    gateway.cli(&line.split(' ').collect::<Vec<_>>()).success()
}

#[track_caller]
fn json(gateway: &Gateway, line: &str) -> Value {
    serde_json::from_str(&fairgate(gateway, &format!("{line} --json"))).unwrap()
}

/// An export file with these lines in it.
fn export_of(lines: &str) -> String {
    format!("{{\"fairgate_kv\":{{\"version\":1}}}}\n{lines}\n{{\"end\":{{}}}}\n")
}

fn create_city_index(gateway: &Gateway) {
    let file = export_of(r#"{"index":{"name":"by_city","path":"$.city"}}"#);
    gateway.cli_with_input(&["kv", "import", "shop"], &file).success();
}

#[track_caller]
fn metric(gateway: &Gateway, series: &str) -> u64 {
    let (metrics, start) = (gateway.metrics(), format!("fairgate_{series} "));
    let value = metrics.lines().find_map(|line| line.strip_prefix(&start));
    value.unwrap_or_else(|| panic!("no {series} in:\n{metrics}")).parse().unwrap()
}

/// Bytes that no engine can compress.
fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    rand::fill(&mut bytes[..]);
    bytes
}

#[track_caller]
fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "`{part}` is not in: {}", text.as_ref());
}
