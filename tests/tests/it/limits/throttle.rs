//! The plan `hosting`: what others refuse or ban runs, one statement at a time.

use std::time::Duration;

use fairgate_tests::eventually;

use super::shop::{Shop, assert_refusal};

/// Its second term is reached only on the last row, and waits there while the test holds the lock.
const SCAN: &str =
    "SELECT COUNT(*) FROM orders WHERE note = 'note 20000' AND GET_LOCK('gate', 3600) + RELEASE_LOCK('gate')";

fn hosted(limits: &[&str]) -> Shop {
    let shop = Shop::with(&[&["max_queued=2"], limits].concat());
    shop.gateway.cli(&["tenant", "set", "shop", "--plan", "hosting"]).success();
    shop
}

fn has_throttled(shop: &Shop) -> bool {
    shop.gateway.metrics().contains("fairgate_incidents_total{kind=\"throttled\",tenant=\"shop\"}")
}

/// Holds one run of `sql` at the gate, and checks that two more wait behind it while other statements go by.
fn assert_runs_one_at_a_time(shop: &Shop, sql: &str, answer: &str) {
    let mut root = shop.root();
    root.run("DO GET_LOCK('gate', 0)");
    let mut clients = [(); 3].map(|()| shop.client());
    clients.iter_mut().for_each(|client| client.start(sql));
    eventually("two wait", || shop.uses("queued") == 2.0 && shop.server.running("gate").len() == 1);
    assert_eq!(shop.client().line("SELECT note FROM orders WHERE id = 7"), "note 7");
    assert_refusal(&shop.client().error(sql), 13020);
    root.run("DO RELEASE_LOCK('gate')");
    clients.iter_mut().for_each(|client| assert_eq!(client.finish().unwrap().line(), answer));
    assert!(has_throttled(shop));
}

#[test]
fn a_statement_that_would_be_refused_runs_one_at_a_time() {
    assert_runs_one_at_a_time(&hosted(&["max_unindexed_rows=1000"]), SCAN, "1");
}

#[test]
fn a_tenant_that_would_be_banned_runs_its_slow_statements_one_at_a_time() {
    let shop = hosted(&["slow_threshold=20ms", "max_slow_statements=1"]);
    let count = shop.server.benchmark_count(Duration::from_millis(400));
    let slow = format!("SELECT BENCHMARK({count}, MD5('x')) + GET_LOCK('gate', 3600) + RELEASE_LOCK('gate')");
    eventually("the quota is used up", || shop.client().line(&slow) == "2" && has_throttled(&shop));
    assert_runs_one_at_a_time(&shop, &slow, "2");
    assert!(shop.client().lines("SHOW QUOTA").concat().contains("throttled until"));
    assert!(shop.gateway.cli(&["tenant", "unban", "shop"]).success().contains("Lifted"));
    assert!(shop.gateway.usage("shop")["throttled_until"].is_null());
}

#[test]
fn a_size_limit_only_raises_an_alarm() {
    let shop = hosted(&["max_table_rows=100"]);
    shop.client().run("INSERT INTO orders VALUES (0, 'late', 0)");
    assert!(shop.gateway.metrics().contains("fairgate_alarms_total{cause=\"size\",tenant=\"shop\"} 1"));
}
