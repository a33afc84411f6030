//! Statistics for each tenant and fingerprint.

use fairgate_tests::Protocol;
use serde_json::json;

use super::*;

#[track_caller]
fn entry(gateway: &Gateway, tenant: &str, statement: &str) -> Value {
    let mut all = list(answer(gateway, &format!("tenant top {tenant} --limit 1000"))).into_iter();
    all.find(|entry| entry["statement"] == statement).unwrap_or_else(|| panic!("no entry for {statement}"))
}

#[test]
fn text_and_prepared_calls_add_up_without_their_literals() {
    let (Stack { gateway, .. }, login) = &shop(&[]);
    for protocol in Protocol::BOTH {
        let mut client = login.connect().using(protocol);
        for n in 0..10 {
            client.run(format!("SELECT note FROM orders WHERE id BETWEEN {} AND {}", n + 1, n + 3));
            client.run(format!("SELECT SLEEP({})", if n == 0 { "0.3" } else { "0" }));
        }
        client.run("UPDATE orders SET total = total + 1 WHERE id IN (1, 2)");
        client.error("SELECT nothing FROM orders");
        client.error(UNINDEXED);
    }
    let figures = |statement, keys: &[&str]| {
        let entry = entry(gateway, "shop", statement);
        Value::from_iter(keys.iter().map(|key| entry[key].clone()))
    };
    assert_eq!(
        figures("SELECT note FROM orders WHERE id BETWEEN ? AND ?", &["calls", "rows", "errors"]),
        json!([20, 60, 0])
    );
    assert_eq!(
        figures("UPDATE orders SET total = total + ? WHERE id IN (...)", &["calls", "rows"]),
        json!([2, 4])
    );
    let sleeps = entry(gateway, "shop", "SELECT SLEEP(?)");
    let seconds = |key: &str| sleeps[key].as_f64().unwrap();
    assert!(
        seconds("seconds") >= 0.6 && seconds("p50_seconds") < 0.2 && seconds("p99_seconds") > 0.26,
        "{sleeps}"
    );
    assert!(entry(gateway, "shop", "SELECT nothing FROM orders")["errors"].as_u64() >= Some(1));

    let refused = answer(gateway, "tenant top shop --by refusals")[0].take();
    assert_eq!(json!([refused["calls"], refused["refused"], refused["p99_seconds"]]), json!([0, 2, null]));
    assert!(refused["score"].as_u64().unwrap() < 60);
    let shown = text(gateway, "tenant top shop");
    assert!(shown.contains("2 refused") && shown.contains(refused["advice"].as_str().unwrap()), "{shown}");
    assert!(!shown.contains("a secret"));

    text(gateway, "tenant top shop --reset");
    assert_eq!(answer(gateway, "tenant top"), json!([]));
}

#[test]
fn a_tenant_sees_only_its_own_even_when_banned() {
    let (Stack { gateway, .. }, login) = &shop(&[]);
    gateway.create_tenant("neighbour").connect().run("SELECT 1 AS neighbours_own");
    let mut client = login.connect();
    client.run_all(&["DO SLEEP(0.5)", BY_KEY, BY_KEY]);
    let fingerprint = fingerprint(&mut client, BY_KEY);
    let prepared = login.connect().using(Protocol::BOTH[1]).run("SHOW TOP QUERIES");
    text(gateway, "tenant ban shop");
    let rows = client.lines("show top queries;");
    assert_eq!(prepared.lines().len(), rows.len());
    assert!(rows[0].contains("|DO SLEEP(?)|1|"), "{rows:?}");
    let expected = format!("{fingerprint}|SELECT note FROM orders WHERE id = ?|2|0|2|");
    assert!(rows.iter().any(|row| row.starts_with(&expected)), "{rows:?}");
    assert!(!rows.concat().contains("neighbours_own"));
    assert!(text(gateway, "tenant top").contains("neighbours_own"));
}

#[test]
fn ever_changing_fingerprints_displace_nothing_that_matters() {
    let (Stack { gateway, .. }, login) = &shop(&[]);
    gateway.create_tenant("neighbour").connect().run("SELECT 1 AS cheap");
    let mut client = login.connect();
    client.run("DO SLEEP(0.5)");
    for n in 0..3_000 {
        client.run(format!("SELECT 1 AS c{n}"));
        if n % 10 == 0 {
            client.run("SELECT 1 AS frequent");
        }
    }
    assert_eq!(list(answer(gateway, "tenant top shop --limit 1000")).len(), 200);
    assert_eq!(entry(gateway, "shop", "DO SLEEP(?)")["calls"], 1);
    assert_eq!(entry(gateway, "neighbour", "SELECT ? AS cheap")["calls"], 1);
    assert_eq!(answer(gateway, "tenant top --by calls --limit 1")[0]["statement"], "SELECT ? AS frequent");
}
