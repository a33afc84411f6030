//! No verdict of layer 1 is final: trials, measured runs and changes to the tables all correct it.

use fairgate_tests::{Protocol, Server, eventually};

use super::shop::{FEW_UNINDEXED_ROWS, ORDERS, Shop, UNINDEXED, code};

#[test]
fn a_trial_tells_a_limit_that_ends_early_from_one_that_does_not() {
    let shop = Shop::with(&[FEW_UNINDEXED_ROWS]);
    for protocol in Protocol::BOTH {
        let mut client = shop.client().using(protocol);
        let first = |n: u64| format!("SELECT id FROM orders WHERE note = 'note {n}' LIMIT 1");
        assert_eq!(code(&mut client, first(ORDERS)), Some(13017));
        assert_eq!(client.number(first(5)), 5);
    }
    shop.assert_refuses("DELETE FROM orders WHERE note = 'none' LIMIT 1", 13017);
}

#[test]
fn a_trial_leaves_no_trace() {
    let shop = Shop::with(&[FEW_UNINDEXED_ROWS]);
    let timer = if Server::is_mariadb() { "max_statement_time" } else { "max_execution_time" };
    let mut client = shop.client();
    client.run_all(&[&format!("SET {timer} = 77000"), "SELECT SQL_CALC_FOUND_ROWS * FROM t LIMIT 1"]);
    let state =
        client.line(format!("SELECT FOUND_ROWS(), @@{timer} = 77000 FROM orders WHERE total = 9 LIMIT 1"));
    assert_eq!(state, "3|1");
    assert_eq!(
        client.run("UPDATE orders SET total = total + 1000 WHERE total = 5 LIMIT 2").end.affected_rows,
        2
    );
    assert_eq!(shop.root().lines("SELECT total FROM orders WHERE total > 100"), ["1005", "1005"]);
}

#[test]
fn a_wide_range_is_not_taken_for_half_of_its_table() {
    let shop = Shop::with(&["max_select_rows=15000"]);
    let mut client = shop.client();
    assert_eq!(code(&mut client, "SELECT SUM(total) FROM orders WHERE id > 10"), Some(13001));
    assert_eq!(client.number("SELECT COUNT(total) FROM orders WHERE id > 8000"), 12_000);
}

#[test]
fn an_overestimate_does_not_refuse_a_cheap_statement_for_ever() {
    let mut shop = Shop::with(&[FEW_UNINDEXED_ROWS]);
    shop.root().run_all(&[
        "CREATE TABLE few STATS_AUTO_RECALC=0 AS SELECT * FROM orders LIMIT 100",
        "ANALYZE TABLE few",
        "UPDATE mysql.innodb_table_stats SET n_rows = 5000000 WHERE table_name = 'few'",
    ]);
    shop.server.restart();
    eventually("the gateway is back", || {
        shop.login.try_connect().is_ok_and(|mut client| client.query("DO 1").is_ok())
    });
    let (mut client, sql) = (shop.client(), UNINDEXED.replace("orders", "few"));
    assert_eq!(code(&mut client, &sql), Some(13017));
    eventually("the statement gets a trial", || code(&mut client, &sql).is_none());
    assert_eq!(client.line(sql.replace("77", "78")), "78");
}

#[test]
fn a_big_sort_passes_once_it_has_proved_quick() {
    let shop = Shop::with(&["max_sort_rows=1000", "slow_threshold=1m"]);
    let (mut client, sql) = (shop.client(), "SELECT id FROM orders ORDER BY note");
    assert_eq!(code(&mut client, sql), Some(13007));
    eventually("the sort gets a trial", || code(&mut client, sql).is_none());
}

#[test]
fn an_underestimate_does_not_hide_a_dear_statement() {
    let shop = Shop::with(&[FEW_UNINDEXED_ROWS]);
    shop.root().run_all(&[
        "ALTER TABLE orders STATS_AUTO_RECALC=0",
        "BEGIN",
        // InnoDB's count of rows stays down after the rollback.
        "DELETE FROM orders WHERE id > 500",
        "ROLLBACK",
    ]);
    let mut client = shop.client();
    let outcomes = [(); 2].map(|()| code(&mut client, UNINDEXED));
    assert_eq!(outcomes[1], Some(13017), "{outcomes:?}");
}

#[test]
fn a_change_made_directly_on_the_server_lifts_a_measured_refusal() {
    let shop = Shop::with(&["max_select_rows=5000"]);
    shop.root().run(format!("CREATE PROCEDURE scan() {UNINDEXED}"));
    let mut client = shop.client();
    let mut expect = |change: &str, outcome| {
        shop.root().run(change);
        eventually(change, || (0..2).all(|_| code(&mut client, "CALL scan()") == outcome));
    };
    expect("DO 0", Some(13001));
    expect("CREATE INDEX by_note ON orders (note)", None);
    expect("DROP INDEX by_note ON orders", Some(13001));
    expect("TRUNCATE orders", None);
}

#[test]
fn a_verdict_follows_a_growing_table() {
    let shop = Shop::with_orders(100, &[FEW_UNINDEXED_ROWS]);
    let mut client = shop.client();
    assert_eq!(client.line(UNINDEXED), "77");
    for doubling in 0..6 {
        shop.root().run(format!("INSERT INTO orders SELECT id + {}, '', 0 FROM orders", 100 << doubling));
    }
    eventually("the scan is refused", || code(&mut client, UNINDEXED) == Some(13017));
}

#[test]
fn mysqls_second_plan_format_changes_no_verdict() {
    if Server::is_mariadb() {
        return;
    }
    let shop = Shop::with(&["max_select_rows=2000"]);
    let mut client = shop.client();
    client.run("SET explain_json_format_version = 2");
    // Only a plan shows how wide a range is.
    assert_eq!(code(&mut client, "SELECT SUM(total) FROM orders WHERE id > 10"), Some(13001));
    assert_eq!(client.number("SELECT @@explain_json_format_version"), 2);
}

#[test]
fn a_trial_does_not_repeat_what_another_databases_function_does() {
    let shop = Shop::with(&[FEW_UNINDEXED_ROWS]);
    let account = shop.client().line("SELECT CURRENT_USER()").replace('@', "'@'");
    shop.root().run_all(&[
        "CREATE DATABASE common",
        "CREATE TABLE common.calls (id INT)",
        "CREATE FUNCTION common.noted(id INT) RETURNS INT BEGIN INSERT INTO common.calls VALUES (id); RETURN id; END",
        &format!("GRANT EXECUTE ON FUNCTION common.noted TO '{account}'"),
    ]);
    assert_eq!(shop.client().number("SELECT common.noted(id) FROM orders WHERE note = 'note 5' LIMIT 1"), 5);
    assert_eq!(shop.root().lines("SELECT id FROM common.calls"), ["5"]);
}
