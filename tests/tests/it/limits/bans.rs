//! Layer 3: too many slow statements ban a tenant for a while.

use std::thread::sleep;
use std::time::Duration;

use fairgate_tests::wire::Error;
use fairgate_tests::{Client, Protocol, eventually};

use super::shop::{Shop, assert_refusal};

/// The window and the slow time are generous, so that a busy machine changes no count.
const QUOTA: &[&str] = &["slow_threshold=300ms", "slow_window=1h", "max_slow_time=1h"];
const BAN_AT_ONCE: &str = "max_slow_statements=0";
const LONG_WAIT: Duration = Duration::from_millis(1500);

fn shop_with(limits: &[&str]) -> Shop {
    let shop = Shop::with(QUOTA);
    if !limits.is_empty() {
        shop.set(limits);
    }
    shop
}

fn slow_statement(shop: &Shop) -> String {
    format!("SELECT BENCHMARK({}, MD5('x'))", shop.server.benchmark_count(Duration::from_millis(700)))
}

fn banned_shop(limits: &[&str]) -> Shop {
    let shop = shop_with(limits);
    shop.client().run(slow_statement(&shop));
    assert_refusal(&shop.login.error(), 13047);
    shop
}

/// The limit and the use in one row of SHOW QUOTA.
fn quota(client: &mut Client, name: &str) -> Option<String> {
    client.lines("SHOW QUOTA").iter().find_map(|row| Some(row.strip_prefix(&format!("{name}|"))?.to_owned()))
}

#[track_caller]
fn assert_told_once_and_closed(client: &mut Client) {
    assert_refusal(&client.error("SELECT v FROM t WHERE id = 1"), 13047);
    assert_eq!(client.query("SELECT 1"), Err(Error::Closed));
}

#[test]
fn the_eleventh_slow_statement_bans_only_its_tenant() {
    let shop = shop_with(&[]);
    let slow = slow_statement(&shop);
    let mut clients = Protocol::BOTH.map(|protocol| shop.client().using(protocol));
    let mut neighbour = shop.gateway.login("neighbour").connect();
    for turn in 0..10 {
        assert_eq!(clients[turn % 2].line(&slow), "0");
    }
    assert_eq!(quota(&mut shop.client(), "max_slow_statements").unwrap(), "10|10");

    assert_eq!(clients[0].line(&slow), "0");
    let error = shop.login.error();
    assert_refusal(&error, 13047);
    assert!(error.message.contains("slow") && error.message.contains("until"), "{error:?}");
    clients.iter_mut().for_each(assert_told_once_and_closed);
    assert_eq!(neighbour.number("SELECT COUNT(*) FROM t"), 3);
    shop.assert_neighbour_is_served();
}

#[test]
fn too_much_slow_time_bans_and_the_ban_ends_by_itself() {
    let shop = banned_shop(&["max_slow_time=400ms", "ban_duration=6s"]);
    eventually("the ban ends", || shop.login.try_connect().is_ok());
    let mut client = shop.client();
    for _ in 0..3 {
        assert_eq!(client.number("SELECT COUNT(*) FROM t"), 3);
    }
}

#[test]
fn a_ban_outlives_a_restart_until_it_is_lifted() {
    let mut shop = banned_shop(&[BAN_AT_ONCE]);
    shop.gateway.restart();
    assert_refusal(&shop.gateway.login("shop").error(), 13047);
    shop.gateway.cli(&["tenant", "unban", "shop"]).success();
    assert_eq!(shop.gateway.login("shop").connect().number("SELECT COUNT(*) FROM t"), 3);
    shop.gateway.restart();
    assert_eq!(shop.gateway.login("shop").connect().number("SELECT COUNT(*) FROM t"), 3);
}

#[test]
fn unban_lifts_an_automatic_ban_at_once() {
    let shop = banned_shop(&[BAN_AT_ONCE]);
    shop.gateway.cli(&["tenant", "unban", "shop"]).success();
    assert_eq!(shop.client().number("SELECT COUNT(*) FROM t"), 3);
}

#[test]
fn a_ban_lets_an_open_transaction_end() {
    let shop = Shop::with(&[]);
    let mut client = shop.client();
    client.run_all(&["BEGIN", "DELETE FROM t WHERE id = 1"]);
    shop.gateway.cli(&["tenant", "ban", "shop", "--for", "10m"]).success();
    assert_refusal(&shop.login.error(), 13047);
    client.run_all(&["DELETE FROM t WHERE id = 2", "COMMIT"]);
    assert_eq!(shop.root().number("SELECT COUNT(*) FROM t"), 1);
    assert_told_once_and_closed(&mut client);
}

#[test]
fn an_observing_layer_counts_slow_statements_but_bans_nobody() {
    let shop = shop_with(&["max_slow_statements=1", "slow_quota_mode=observe"]);
    let (mut client, slow) = (shop.client(), slow_statement(&shop));
    client.run(&slow);
    assert_eq!(shop.uses("slow_statements"), 1.0);
    client.run(&slow);
    assert_eq!(client.number("SELECT COUNT(*) FROM t"), 3);
    assert_eq!(shop.client().number("SELECT COUNT(*) FROM t"), 3);
}

#[test]
fn sleeping_and_waiting_for_locks_never_ban() {
    let shop = shop_with(&[BAN_AT_ONCE]);
    let mut root = shop.root();
    for protocol in Protocol::BOTH {
        let mut client = shop.client().using(protocol);
        assert_eq!(client.line("SELECT SLEEP(1)"), "0");
        for (lock, waiter, unlock) in [
            (
                &["DO GET_LOCK('job', 0)"][..],
                "DO GET_LOCK('job', 60), RELEASE_LOCK('job')",
                "DO RELEASE_LOCK('job')",
            ),
            (&["BEGIN", "SELECT * FROM t FOR UPDATE"], "UPDATE t SET v = v + 1 WHERE id = 1", "COMMIT"),
            (&["LOCK TABLES t WRITE"], "SELECT v FROM t WHERE id = 2", "UNLOCK TABLES"),
        ] {
            root.run_all(lock);
            std::thread::scope(|scope| {
                scope.spawn(|| client.run(waiter));
                sleep(LONG_WAIT);
                root.run(unlock);
            });
            assert_eq!(client.query("SELECT 1").err(), None, "after {waiter} ({protocol:?})");
        }
    }
    assert_eq!(shop.uses("slow_statements"), 0.0);
}

#[test]
fn reading_slowly_never_bans() {
    let shop = Shop::with(&[BAN_AT_ONCE]);
    let mut client = shop.client();
    client.start("SELECT REPEAT('x', 100000) FROM orders WHERE id <= 300");
    sleep(LONG_WAIT * 2);
    assert_eq!(client.finish().unwrap().rows.len(), 300);
    assert_eq!(client.number("SELECT COUNT(*) FROM t"), 3);
}

#[test]
fn show_quota_gives_the_tenants_own_limits() {
    let shop = Shop::with(&["max_slow_statements=7", "time_sum=42s"]);
    for protocol in Protocol::BOTH {
        let mut client = shop.client().using(protocol);
        let names: Vec<_> = client.run("SHOW QUOTA").columns.into_iter().map(|column| column.name).collect();
        assert_eq!(names, ["quota", "limit", "used"]);
        assert_eq!(quota(&mut client, "max_slow_statements").unwrap(), "7|0");
        assert!(quota(&mut client, "time_sum").unwrap().starts_with("42"));
        assert!(quota(&mut client, "ban").is_some());
    }
}
