//! What a DBA can find out and override: incidents, statistics, the emergency switch, and load that goes around.

mod bypass;
mod enforce;
mod top;
mod why;

use fairgate_tests::{Client, Gateway, Login, Stack};
use serde_json::Value;

const UNINDEXED: &str = "SELECT id FROM orders WHERE note = 'a secret'";
const BY_KEY: &str = "SELECT note FROM orders WHERE id = 5";

/// The tenant `shop`, for which [`UNINDEXED`] is too much.
fn shop(limits: &[&str]) -> (Stack, Login) {
    let stack = Stack::start();
    let login = stack.gateway.create_tenant_with("shop", &[&["max_unindexed_rows=1000"], limits].concat());
    stack.server.create_orders("shop", 20_000);
    (stack, login)
}

/// Runs a command whose arguments hold no spaces.
#[track_caller]
fn text(gateway: &Gateway, command: &str) -> String {
    gateway.cli(&Vec::from_iter(command.split(' '))).success()
}

#[track_caller]
fn answer(gateway: &Gateway, command: &str) -> Value {
    serde_json::from_str(&text(gateway, &format!("{command} --json"))).expect("JSON")
}

#[track_caller]
fn list(value: Value) -> Vec<Value> {
    serde_json::from_value(value).expect("an array")
}

#[track_caller]
fn incidents(gateway: &Gateway, options: &str) -> Vec<Value> {
    list(answer(gateway, &format!("why {options}"))["incidents"].take())
}

fn fingerprint(client: &mut Client, sql: &str) -> String {
    client.run(format!("EXPLAIN SCORE {sql}")).field("fingerprint")
}

#[track_caller]
fn assert_metric(gateway: &Gateway, line: &str) {
    let metrics = gateway.metrics();
    assert!(
        metrics.lines().any(|known| known.strip_prefix("fairgate_") == Some(line)),
        "no {line} in {metrics}"
    );
}
