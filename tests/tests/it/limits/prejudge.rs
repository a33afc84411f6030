//! Layer 1: a statement is scored before it runs.

use std::thread::sleep;
use std::time::Duration;

use fairgate_tests::wire::{Capability, Execute, Param};
use fairgate_tests::{Client, Protocol, Stack};

use super::shop::{FEW_UNINDEXED_ROWS, ORDERS, Shop, UNINDEXED, assert_refusal};

/// The CREATE INDEX in a message: up to the parenthesis that closes its column list.
fn advised_index(message: &str) -> &str {
    let advice = &message[message.find("CREATE INDEX").unwrap_or_else(|| panic!("no advice in {message}"))..];
    let balanced = |end: &usize| advice[..=*end].matches('(').count() == advice[..=*end].matches(')').count();
    &advice[..=advice.match_indices(')').map(|(end, _)| end).find(balanced).expect("a column list")]
}

#[test]
fn a_scan_of_a_million_rows_is_refused_with_the_index_that_lets_it_pass() {
    let shop = Shop::with_orders(1_000_000, &[]);
    let mut client = shop.client();
    let filter = |client: &mut Client| {
        let statement = client.try_prepare("SELECT id FROM orders WHERE note = ?")?;
        client.try_execute(&statement, &Execute::with(&[Param::VarString(b"note 77")]))
    };

    let scanned_before = shop.server.status("Handler_read_rnd_next");
    let error = client.error(UNINDEXED);
    assert_refusal(&error, 13017);
    assert_refusal(&filter(&mut client).unwrap_err().server(), 13017);
    assert!(shop.server.status("Handler_read_rnd_next") - scanned_before < 100_000, "the statement ran");

    client.run(advised_index(&error.message));
    assert_eq!(client.line(UNINDEXED), "77");
    assert_eq!(filter(&mut client).unwrap()[0].line(), "77");
}

/// `sql` breaks `limits`, and runs once the layer only observes.
#[track_caller]
fn assert_limit(limits: &[&str], sql: &str, code: u16) {
    let shop = Shop::with(limits);
    shop.assert_refuses(sql, code);
    assert_eq!(shop.client().line("SELECT note FROM orders WHERE id = 5"), "note 5");
    shop.set(&["prejudge_mode=observe"]);
    shop.client().run(sql);
}

#[test]
fn a_select_may_examine_only_so_many_rows() {
    assert_limit(&["max_select_rows=1000"], "SELECT SUM(total) FROM orders WHERE id > 10", 13001);
}

#[test]
fn an_update_may_examine_only_so_many_rows() {
    assert_limit(&["max_update_rows=1000"], "UPDATE orders SET total = total + 1 WHERE id > 10", 13002);
}

#[test]
fn a_delete_may_examine_only_so_many_rows() {
    assert_limit(&["max_delete_rows=1000"], "DELETE FROM orders WHERE id BETWEEN 10 AND 9000", 13003);
}

#[test]
fn a_filter_without_an_index_may_examine_only_so_many_rows() {
    assert_limit(&[FEW_UNINDEXED_ROWS], UNINDEXED, 13017);
}

#[test]
fn a_sort_without_an_index_may_take_only_so_many_rows() {
    // A sort that proves quick would be excused.
    let limits = ["max_sort_rows=1000", "slow_threshold=1ms", "slow_quota_mode=off"];
    assert_limit(&limits, "SELECT * FROM orders WHERE id > 10 ORDER BY note", 13007);
}

#[test]
fn a_plan_can_forbid_a_big_alter() {
    let limits = ["max_alter_rows=1000", "allow_big_alters=false"];
    assert_limit(&limits, "ALTER TABLE orders MODIFY total BIGINT", 13004);
}

#[test]
fn a_plan_can_forbid_a_big_create_index() {
    let limits = ["max_alter_rows=1000", "allow_big_alters=false"];
    assert_limit(&limits, "CREATE INDEX by_note ON orders (note)", 13005);
}

#[test]
fn syntax_alone_refuses_nothing() {
    let shop = Shop::with(&[FEW_UNINDEXED_ROWS, "max_select_rows=1000", "max_sort_rows=1000"]);
    for protocol in Protocol::BOTH {
        let mut client = shop.client().using(protocol);
        assert_eq!(client.lines("SELECT v FROM t WHERE v LIKE '%0' ORDER BY RAND()").len(), 3);
        assert_eq!(client.run("UPDATE t SET v = v + 10").end.affected_rows, 3);
        assert_eq!(client.lines("SELECT id FROM orders ORDER BY id DESC LIMIT 1"), [ORDERS.to_string()]);
    }
}

#[test]
fn the_type_of_a_literal_decides_whether_an_index_is_usable() {
    let shop = Shop::with(&[FEW_UNINDEXED_ROWS]);
    shop.root().run("CREATE INDEX by_note ON orders (note)");
    assert_eq!(shop.client().line(UNINDEXED), "77");
    shop.assert_refuses("SELECT total FROM orders WHERE note = 77", 13017);
}

#[test]
fn explain_score_judges_without_running() {
    let shop = Shop::with(&[FEW_UNINDEXED_ROWS]);
    for protocol in Protocol::BOTH {
        let mut client = shop.client().using(protocol);
        let good = client.run("EXPLAIN SCORE DELETE FROM orders WHERE id = 5");
        let names: Vec<_> = good.columns.iter().map(|column| column.name.as_str()).collect();
        assert_eq!(names, ["score", "verdict", "code", "rows_examined", "reasons", "advice", "fingerprint"]);
        assert_eq!((good.rows.len(), good.field("verdict").as_str()), (1, "pass"));
        assert!((60..=100).contains(&good.field("score").parse::<u8>().unwrap()));

        let bad = client.run(format!("EXPLAIN SCORE {UNINDEXED}"));
        assert_eq!([bad.field("verdict"), bad.field("code")], ["refuse", "13017"]);
        assert!(bad.field("score").parse::<u8>().unwrap() < 60);
        assert!(bad.field("rows_examined").parse::<u64>().unwrap() > ORDERS / 2);
        assert!(bad.field("reasons").contains("orders"), "{}", bad.line());
        assert!(advised_index(&bad.field("advice")).contains("note"));
        assert_ne!(bad.field("fingerprint"), good.field("fingerprint"));
    }
    assert_eq!(shop.root().number("SELECT COUNT(*) FROM orders"), ORDERS);
}

#[test]
fn a_changed_limit_reaches_an_open_connection_within_a_second() {
    let shop = Shop::with(&[]);
    let mut client = shop.client();
    let statement = client.prepare(UNINDEXED);
    for (limit, code) in [(1_000_000, None), (1_000, Some(13017)), (1_000_000, None)] {
        let limits = serde_json::json!({ "limits": { "max_unindexed_rows": limit } });
        shop.gateway.http("PATCH", "/api/tenants/shop", Some(limits)).success();
        sleep(Duration::from_secs(1));
        let outcomes = [client.query(UNINDEXED), client.try_execute(&statement, &Execute::default())];
        assert_eq!(outcomes.map(|outcome| outcome.err().map(|error| error.server().code)), [code; 2]);
    }
}

#[test]
fn a_plan_in_the_file_sets_limits_and_the_observe_plan_enforces_none() {
    let stack = Stack::with(&[], "[plans.small]\nmax_unindexed_rows = 1000");
    let (small, observed) = (
        stack.gateway.create_tenant_on("small", "small"),
        stack.gateway.create_tenant_on("watched", "observe"),
    );
    stack.gateway.set_limits("watched", &[FEW_UNINDEXED_ROWS, "max_tables=1", "statements_per_second=1"]);
    stack.server.create_orders("small", ORDERS);
    stack.server.create_orders("watched", ORDERS);
    assert_refusal(&small.connect().error(UNINDEXED), 13017);
    let mut client = observed.connect();
    for n in 0..5 {
        assert_eq!(client.line(UNINDEXED), "77");
        client.run(format!("CREATE TABLE extra{n} (i INT)"));
    }
}

#[test]
fn a_dbas_rule_for_a_fingerprint_comes_before_the_score() {
    const BY_KEY: &str = "SELECT note FROM orders WHERE id = 5";
    let shop = Shop::with(&[FEW_UNINDEXED_ROWS]);
    let decide = |rule, sql| {
        let fingerprint = shop.client().run(format!("EXPLAIN SCORE {sql}")).field("fingerprint");
        shop.gateway.cli(&["tenant", rule, "shop", &fingerprint]).success();
    };
    decide("allow", UNINDEXED);
    decide("deny", BY_KEY);
    for protocol in Protocol::BOTH {
        assert_eq!(shop.client().using(protocol).line(UNINDEXED.replace("77", "78")), "78");
    }
    shop.assert_refuses(&BY_KEY.replace('5', "6"), 13015);

    decide("forget", BY_KEY);
    assert_eq!(shop.client().line(BY_KEY), "note 5");
}

#[test]
fn a_batch_is_judged_in_the_database_that_it_selects() {
    let shop = Shop::with(&[FEW_UNINDEXED_ROWS]);
    let mut client = shop.login.database(None).with(Capability::CLIENT_MULTI_STATEMENTS).connect();
    assert_eq!(client.error(format!("USE shop; {UNINDEXED}")).code, 13017);
}

#[test]
fn a_dear_range_is_refused_although_a_cheap_one_of_the_same_fingerprint_passed() {
    let shop = Shop::with(&["max_select_rows=2000"]);
    for protocol in Protocol::BOTH {
        let mut client = shop.client().using(protocol);
        let range = |end: u64| format!("SELECT COUNT(total) FROM orders WHERE id BETWEEN 1 AND {end}");
        assert_eq!(client.number(range(10)), 10);
        assert_eq!(client.error(range(15_000)).code, 13001);
        assert_eq!(client.number(range(20)), 20);
    }
}

#[test]
fn judging_a_write_does_not_open_the_transactions_snapshot() {
    let shop = Shop::with(&[FEW_UNINDEXED_ROWS]);
    let mut client = shop.client();
    client.run_all(&["BEGIN", "UPDATE orders SET total = 0 WHERE id = 5"]);
    shop.root().run("DELETE FROM t WHERE id = 1");
    assert_eq!(client.number("SELECT COUNT(*) FROM t"), 2);
}
