//! The limits on bytes and records, and where a DBA sees them.

use fairgate_tests::eventually;

use super::{assert_has, export_of, fairgate, json, metric, on_each_engine, redis, start};

on_each_engine!(quotas_stop_only_growth);

const ALARMS: &str = r#"alarms_total{cause="size",tenant="shop"}"#;

fn quotas_stop_only_growth(engine: &str) {
    let mut stack = start(engine);
    let gateway = &mut stack.gateway;
    gateway.create_tenant("blog");
    gateway.set_limits("shop", &["max_kv_records=5", "max_kv_bytes=10KiB"]);
    let mut shop = redis(gateway, "shop");
    assert_eq!(shop.line("MSET a 1 b 2"), "OK");
    assert_eq!(shop.line("HSET h f 1 g 2"), "2");
    for growth in ["SET c 3", "INCR c", "HSET h i 3", "ZADD z 1 m"] {
        assert_has(shop.line(growth), "max_kv_records");
    }
    assert_eq!(shop.line("INCR a"), "2");
    assert_eq!(redis(gateway, "blog").line("MSET a 1 b 1 c 1 d 1 e 1 f 1"), "OK");
    eventually("the alarm is raised", || metric(gateway, ALARMS) == 1);

    let value = "v".repeat(6000);
    assert_eq!(shop.line(&format!("SET a {value}")), "OK");
    assert_has(shop.line(&format!("SET b {value}")), "max_kv_bytes");
    assert_eq!(shop.line("GET b"), r#""2""#);

    // Nobody has logged in to the new process.
    gateway.restart();
    assert_has(fairgate(gateway, "tenant show shop"), "KiB of 10 KiB, 5 of 5 records");
    let bytes = json(gateway, "tenant show shop")["usage"]["kv_bytes"].as_u64().unwrap();
    assert!((6000..7000).contains(&bytes), "{bytes}");
    assert_eq!(metric(gateway, r#"kv_bytes{tenant="shop"}"#), bytes);
    assert_eq!(metric(gateway, r#"kv_records{tenant="blog"}"#), 6);
    assert_eq!(metric(gateway, "kv_open"), 1);
    assert!(metric(gateway, "kv_disk_bytes") > 0);

    gateway.set_limits("shop", &["max_kv_records=1", "max_kv_bytes=1KiB"]);
    let mut shop = redis(gateway, "shop");
    assert_has(shop.line("SET c 3"), "at its limit");
    assert_eq!(shop.line("SET a shorter"), "OK");
    assert_eq!(shop.line("DEL a b h"), "3");
    assert_eq!(shop.line("SET c 3"), "OK");
}

#[test]
fn an_observed_quota_only_raises_the_alarm() {
    let stack = start("fjall");
    let gateway = &stack.gateway;
    gateway.set_limits("shop", &["max_kv_records=2", "size_mode=observe"]);
    assert_eq!(redis(gateway, "shop").line("MSET a 1 b 2 c 3"), "OK");
    eventually("the alarm is raised", || metric(gateway, ALARMS) == 1);
    eventually("the incident is listed", || fairgate(gateway, "why --json").contains("max_kv_records"));
}

#[test]
fn an_import_stops_at_the_quota_and_can_be_repeated() {
    let stack = start("fjall");
    let gateway = &stack.gateway;
    gateway.set_limits("shop", &["max_kv_records=5500"]);
    // Long enough to be sent in several parts.
    let value = "v".repeat(1000);
    let lines: Vec<_> =
        (0..6000).map(|n| format!(r#"{{"item":{{"key":"k{n}","value":"{value}"}}}}"#)).collect();
    let file = export_of(&format!("\n{}", lines.join("\n")));
    let complaint = gateway.cli_with_input(&["kv", "import", "shop"], &file).failure();
    assert_has(&complaint, "only some keys were imported");
    assert_has(&complaint, "line 5503: this tenant is at its limit of 5500 records");
    assert_eq!(redis(gateway, "shop").line("DBSIZE"), "5500");

    gateway.set_limits("shop", &["max_kv_records=6000"]);
    let report = gateway.cli_with_input(&["kv", "import", "shop", "--overwrite"], &file).success();
    assert_eq!(report, "Imported 6,000 keys and 0 indexes.\n");
    assert_eq!(redis(gateway, "shop").line("DBSIZE"), "6000");
}
