//! What a limit would have done in the last hour, checked against what it then does.

use fairgate_tests::Protocol;

use super::*;

const SCAN: &str = "SELECT COUNT(*) FROM orders WHERE note LIKE '%a secret%'";

/// By limit: the outcome, the summary, and the calls of each statement.
fn preview(gateway: &Gateway, change: Value) -> Value {
    let answer = gateway.http("POST", "/api/tenants/shop/preview", Some(change)).success();
    assert!(!answer.body.contains("secret"));
    let effect = |effect: &Value| {
        let facts = json!([effect["outcome"], effect["summary"], each(&effect["statements"], "/calls")]);
        (effect["limit"].as_str().unwrap().to_owned(), facts)
    };
    answer.json()["effects"].as_array().unwrap().iter().map(effect).collect()
}

#[test]
fn a_row_limit_names_the_statements_that_it_then_refuses() {
    let Stack { gateway, server } = &Stack::start();
    let login = gateway.create_tenant("shop");
    server.create_orders("shop", 20_000);
    for protocol in Protocol::BOTH {
        let mut client = login.connect().using(protocol);
        client.run_all(&[SCAN, SCAN, SCAN, "SELECT note FROM orders WHERE id = 5", "SELECT 1"]);
    }
    gateway.cli(&["tenant", "ban", "shop"]).success();
    let effects = preview(
        gateway,
        json!({ "limits": { "max_unindexed_rows": 1000, "max_delete_rows": 5, "pooling": false } }),
    );
    assert_eq!(
        (&effects["max_unindexed_rows"][0], &effects["max_unindexed_rows"][2]),
        (&json!("refused"), &json!([6]))
    );
    assert_eq!([&effects["max_delete_rows"][0], &effects["pooling"][0]], ["none", "unknown"]);
    assert_eq!(
        preview(gateway, json!({ "limits": { "max_unindexed_rows": 100_000 } }))["max_unindexed_rows"][0],
        "none"
    );
    assert_eq!(preview(gateway, json!({})), json!({}));

    gateway.cli(&["tenant", "unban", "shop"]).success();
    login.connect().run(format!("SELECT id FROM orders WHERE id = 1 AND note <> '{}'", "x".repeat(9000)));
    let too_long = preview(gateway, json!({ "limits": { "max_unindexed_rows": 100_000 } }));
    assert_eq!(too_long["max_unindexed_rows"][1], "There is no plan to go by for 1 statement.");
    gateway.set_limits("shop", &["max_unindexed_rows=1000", "prejudge_mode=observe"]);
    let text = gateway.cli(&["tenant", "set", "shop", "prejudge_mode=enforce", "--dry-run"]).success();
    assert_has(&text, "max_unindexed_rows: 6 calls of 1 statement would have been refused");
    login.connect().run(SCAN);
    gateway.set_limits("shop", &["prejudge_mode=enforce"]);
    assert_eq!(login.connect().error(SCAN).code, 13017);
    assert_has(
        &gateway.cli(&["tenant", "set", "shop", "time_sum=0s", "--dry-run"]).failure(),
        "time_sum: must be at least",
    );
}

#[test]
fn limits_on_time_rates_connections_and_sizes_are_tried_on_the_history() {
    let Stack { gateway, server } = &Stack::start();
    let login = gateway.create_tenant("shop");
    server.create_orders("shop", 1000);
    let mut clients = [(); 3].map(|()| login.connect());
    (0..3).for_each(|_| _ = clients[0].run("DO BENCHMARK(3000000, MD5('x'))"));
    (0..300).for_each(|_| _ = clients[1].run("SELECT 1"));
    eventually("it is sampled", || {
        get(gateway, "/api/load?tenant=shop")["total"]["calls"].as_u64() > Some(303)
    });
    let tight = json!({
        "slow_threshold": "50ms", "max_slow_statements": 2, "runaway_time": "50ms", "statements_per_second": 10,
        "max_client_connections": 2, "max_table_rows": 10, "time_sum": "1ms",
    });
    let effects = preview(gateway, json!({ "limits": tight }));
    let keys = [
        "slow_threshold",
        "runaway_time",
        "statements_per_second",
        "max_client_connections",
        "max_table_rows",
        "time_sum",
    ];
    // A tenant's only statement is admitted whatever it weighs.
    assert_eq!(
        keys.map(|key| effects[key][0].clone()),
        ["banned", "stopped", "refused", "refused", "refused", "none"],
        "{effects}"
    );
    assert_has(effects["slow_threshold"][1].as_str().unwrap(), "banned 1 time");

    let roomy = json!({ "max_slow_statements": 3, "statements_per_second": 1000, "max_client_connections": 3, "max_tables": 2 });
    let effects = preview(gateway, json!({ "limits": roomy }));
    assert!(effects.as_object().unwrap().values().all(|facts| facts[0] == "none"), "{effects}");
}

#[test]
fn what_came_before_a_restart_is_not_called_harmless() {
    let Stack { mut gateway, server } = Stack::start();
    let mut client = gateway.create_tenant("shop").database(None).connect();
    server.create_orders("shop", 20_000);
    client.run(SCAN.replace("orders", "shop.orders"));
    eventually("it is stored", || get(&gateway, "/api/load?tenant=shop")["total"]["calls"] == 1);
    gateway.restart();
    let effects = preview(&gateway, json!({ "limits": { "max_unindexed_rows": 1000 } }));
    assert_eq!(effects["max_unindexed_rows"][0], "unknown");
    assert_has(effects["max_unindexed_rows"][1].as_str().unwrap(), "cannot be tried on 1 statement");
}
