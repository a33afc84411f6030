//! The layers and limits that cover `kv` SQL, and those that do not.

use std::time::Duration;

use fairgate_tests::wire::{Error, Param};
use fairgate_tests::{Protocol, eventually};

use super::{insert_users, shop_with};

const BY_CITY: &str = "SELECT k FROM kv.items WHERE v->>'$.city' = 'c7'";
const GET: &str = "SELECT v FROM kv.items WHERE k = 'user:000001'";

#[test]
fn a_scan_is_refused_with_the_index_that_fixes_it() {
    let (stack, login) = shop_with(&["max_unindexed_rows=1000"]);
    let mut client = login.connect();
    client.run(insert_users(0..3000));
    let index = "CREATE INDEX by_city ON kv.items ((v->>'$.city'))";
    let score = client.run(format!("EXPLAIN SCORE {BY_CITY}"));
    assert_eq!(
        ["verdict", "code", "rows_examined", "advice"].map(|name| score.field(name)),
        ["refuse", "13017", "3000", index]
    );
    for protocol in Protocol::BOTH {
        let mut client = login.connect().using(protocol);
        let error = client.error(BY_CITY);
        assert!(error.code == 13017 && error.message.ends_with(index), "{error:?}");
        // With a LIMIT it may be lucky, so it is counted instead.
        assert_eq!(client.lines(format!("{BY_CITY} LIMIT 2")).len(), 2);
        assert!(client.error(format!("{BY_CITY} LIMIT 25")).message.contains("counted as it ran"));
    }
    stack.gateway.set_limits("shop", &["prejudge_mode=observe"]);
    assert_eq!(client.lines(BY_CITY).len(), 30);
    assert!(stack.gateway.metrics().contains("observed_total{code=\"13017\""));

    stack
        .gateway
        .set_limits("shop", &["prejudge_mode=enforce", "max_alter_rows=100", "allow_big_alters=false"]);
    assert_eq!(client.error(index).code, 13005);
    stack.gateway.set_limits("shop", &["allow_big_alters=true"]);
    client.run(index);
    assert_eq!(client.lines(BY_CITY).len(), 30);
}

#[test]
fn row_limits_stop_a_write_before_it_changes_anything_and_spare_ranks() {
    let limits =
        ["max_select_rows=1500", "max_update_rows=1500", "max_delete_rows=1500", "max_sort_rows=100"];
    let (_stack, login) = shop_with(&limits);
    let mut client = login.connect();
    let members: Vec<_> = (1..=3000).map(|n| format!("('b', 'm{n}', {n})")).collect();
    client.run_all(&[&insert_users(0..3000), &format!("INSERT INTO kv.ranks VALUES {}", members.join(","))]);
    for (sql, code) in [
        ("SELECT COUNT(*) FROM kv.items WHERE k LIKE 'user:%'", 13001),
        ("SELECT * FROM kv.ranks WHERE board = 'b'", 13001),
        ("UPDATE kv.items SET v = '' WHERE k LIKE 'user:%'", 13002),
        ("DELETE FROM kv.items WHERE k > 'u'", 13003),
        ("SELECT k FROM kv.items WHERE k LIKE 'user:000%' ORDER BY v", 13007),
    ] {
        assert_eq!(client.error(sql).code, code, "{sql}");
    }
    assert_eq!(client.line(GET), r#"{"city":"c1"}"#);
    for (sql, answer) in [
        ("COUNT(*) FROM kv.ranks WHERE board = 'b' AND score > 100", "2900"),
        ("member FROM kv.ranks WHERE board = 'b' ORDER BY place LIMIT 1 OFFSET 2500", "m500"),
        ("member FROM kv.ranks WHERE board = 'b' AND place = 2999", "m2"),
        ("place FROM kv.ranks WHERE board = 'b' AND member = 'm1'", "3000"),
        ("place FROM kv.ranks WHERE board = 'b' AND score >= 10 ORDER BY score LIMIT 1", "2991"),
    ] {
        assert_eq!(client.line(format!("SELECT {sql}")), answer);
    }
    assert_eq!(client.run("DELETE FROM kv.items WHERE k > 'u' LIMIT 1500").end.affected_rows, 1500);
    client.run("TRUNCATE kv.items");
}

#[test]
fn quotas_rules_rates_and_statistics_cover_it() {
    let (stack, login) = shop_with(&["max_kv_records=3"]);
    let mut client = login.connect();
    assert_eq!(client.error(insert_users(0..5)).code, 13022);
    assert!(client.lines("SHOW QUOTA").contains(&"max_kv_records|3|3".to_owned()));
    client.run_all(&[GET, GET]);
    let fingerprint = client.run(format!("EXPLAIN SCORE {GET}")).field("fingerprint");
    let top = client.lines("SHOW TOP QUERIES");
    assert!(top.iter().any(|row| row.contains(&fingerprint) && row.contains("|2|")), "{top:?}");
    stack.gateway.cli(&["tenant", "deny", "shop", &fingerprint]).success();
    assert_eq!(client.error(GET).code, 13015);
    stack.gateway.set_limits("shop", &["statements_per_second=1"]);
    eventually("the rate refuses", || {
        client.query("SELECT k FROM kv.items").is_err_and(|error| error.code() == Some(13012))
    });
}

#[test]
fn it_waits_in_the_time_sum_and_outlasts_an_automatic_ban_but_not_the_dbas() {
    let limits = [
        "time_sum=100ms",
        "max_wait=100ms",
        "slow_threshold=50ms",
        "max_slow_statements=0",
        "prejudge_mode=off",
    ];
    let (stack, login) = shop_with(&limits);
    let (mut client, mut hog) = (login.connect(), login.connect());
    hog.start("SELECT BENCHMARK(1000000000000, MD5('x'))");
    eventually("the budget is used up", || {
        stack.gateway.usage("shop")["time_sum_seconds"].as_f64() > Some(0.3)
    });
    assert_eq!(client.error(GET).code, 13006);
    stack.server.interrupt("BENCHMARK");
    let _ = hog.finish();
    assert_eq!(login.error().code, 13047);
    for protocol in Protocol::BOTH {
        client.protocol = protocol;
        client.run("SELECT kv.incr('n')");
    }
    assert_eq!(hog.try_prepare("SELECT 1").unwrap_err().code(), Some(13047));

    stack.gateway.cli(&["tenant", "ban", "shop", "--for", "10m"]).success();
    assert_eq!(client.error(GET).code, 13047);
    assert_eq!(client.query(GET), Err(Error::Closed));
}

#[test]
fn it_needs_no_backend_and_earns_no_ban() {
    let (mut stack, login) =
        shop_with(&["slow_threshold=1ms", "max_slow_statements=0", "slow_quota_mode=off"]);
    let mut client = login.connect();
    stack.gateway.set_limits("shop", &["slow_quota_mode=enforce"]);
    stack.server.kill();
    eventually("the server is missed", || stack.gateway.http("GET", "/readyz", None).status != 200);
    client.run(insert_users(0..3000));
    client.run("USE kv");
    assert_eq!(client.lines("SHOW TABLES").len(), 5);
    assert_eq!(client.using(Protocol::Prepared).lines(BY_CITY).len(), 30);
    assert!(stack.gateway.http("GET", "/api/tenants/shop", None).json()["ban"].is_null());
}

#[test]
fn a_running_scan_is_listed_and_can_be_killed() {
    let (_stack, login) = shop_with(&[]);
    let mut admin = login.connect();
    let put = admin.prepare("INSERT INTO kv.items VALUES (?, ?)");
    for key in 0..8 {
        admin.execute(&put, &[Param::Long(key), Param::VarString(&vec![b'v'; 1 << 20])]);
    }
    // The sockets cannot hold its result, so it runs until it is read.
    let scan = "SELECT v, v, v, v, v, v, v, v FROM kv.items";
    for (kill, code) in [("KILL QUERY", Some(1317)), ("KILL", None)] {
        let mut client = login.connect();
        client.start(scan);
        eventually("it is listed", || {
            admin
                .lines("SHOW PROCESSLIST")
                .iter()
                .any(|row| row.contains(&format!("Running in fairgate|{scan}")))
        });
        assert!(client.packets.stirs_within(Duration::from_secs(60)));
        admin.run(format!("{kill} {}", client.greeting.connection_id));
        assert_eq!(client.finish().map(drop).unwrap_err().code(), code);
        assert_eq!(client.query("SELECT COUNT(*) FROM kv.items").is_ok(), code.is_some());
    }
}
