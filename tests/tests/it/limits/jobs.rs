//! Dumps and big ALTERs run as background jobs: exempt from row limits and bans, but one at a time.

use std::thread::sleep;
use std::time::Duration;

use fairgate_tests::{Protocol, run, sized};

use super::shop::{ORDERS, Shop, assert_refusal};

const SMALL: &[&str] = &["max_alter_rows=1000", "max_select_rows=1000", "max_unindexed_rows=1000"];

#[test]
fn dumps_and_big_alters_are_judged_to_be_jobs() {
    let shop = Shop::with(SMALL);
    for (sql, verdict) in [
        ("SELECT /*!40001 SQL_NO_CACHE */ * FROM `orders`", "job"),
        ("ALTER TABLE orders MODIFY total BIGINT", "job"),
        ("CREATE INDEX by_note ON orders (note)", "job"),
        ("ALTER TABLE t MODIFY v BIGINT", "pass"),
        ("SELECT /*!40001 SQL_NO_CACHE */ COUNT(*) FROM orders a JOIN orders b ON a.note < b.note", "refuse"),
    ] {
        assert_eq!(shop.client().run(format!("EXPLAIN SCORE {sql}")).field("verdict"), verdict, "{sql}");
    }
}

#[test]
fn a_dumps_look_excuses_no_filter_aggregate_or_sort() {
    let shop = Shop::with(&[SMALL, &["max_sort_rows=1000"]].concat());
    shop.root().run("CREATE VIEW sums AS SELECT total, SUM(id) AS sum FROM orders GROUP BY total");
    let mut client = shop.client();
    for (rest, code) in [
        ("* FROM orders WHERE note = 'x'", 13017),
        ("* FROM orders WHERE id > 0 AND note LIKE '%x'", 13017),
        ("SUM(total) FROM orders", 13001),
        ("MD5(note) FROM orders", 13001),
        ("DISTINCT note FROM orders", 13001),
        ("* FROM orders ORDER BY note LIMIT 1", 13001),
        ("* FROM orders LIMIT 19990, 10", 13001),
        ("* FROM sums", 13001),
    ] {
        assert_eq!(client.error(format!("SELECT /*!40001 SQL_NO_CACHE */ {rest}")).code, code, "{rest}");
    }
}

#[test]
fn a_dump_tool_may_filter_and_sort() {
    let shop = Shop::with(SMALL);
    for (options, rows) in [
        (&["--where=total = 7"][..], ORDERS / 100),
        (&["--where=note LIKE '%77'", "--single-transaction", "--compact"], ORDERS / 100),
        (&["--where=1 ORDER BY note LIMIT 5", "--skip-lock-tables", "--no-create-info"], 5),
        (&["--order-by-primary"], ORDERS),
    ] {
        let mut tool = shop.login.mariadb_tool("mariadb-dump");
        let dump = run(tool.args(["--no-tablespaces", "--ignore-table=shop.t"]).args(options), "").success();
        assert_eq!(dump.matches(",'note ").count() as u64, rows, "{options:?}");
    }
    // As mydumper does.
    let mut client = shop.client();
    client.run("/*!40101 SET NAMES binary*/");
    let filtered = client.run("SELECT /*!40001 SQL_NO_CACHE */ * FROM `shop`.`orders` WHERE total = 7");
    assert_eq!(filtered.rows.len() as u64, ORDERS / 100);
}

#[test]
fn a_dump_may_come_in_ranges_of_its_key() {
    let shop = Shop::with(SMALL);
    let mut client = shop.client();
    let mut rows = |filter: &str| {
        client
            .run(format!("SELECT /*!40001 SQL_NO_CACHE */ * FROM `shop`.`orders` WHERE {filter}"))
            .rows
            .len()
    };
    assert_eq!(rows("`id` IS NULL OR (`id` >= 1 AND `id` < 8001)"), 8000);
    assert_eq!(rows("(8001 <= `id` AND `id` <= 20000) ORDER BY `id`"), 12_000);
    assert_eq!(rows("(`id` = 1 OR (1 < `id` AND `id` <= 5000))"), 5000);
}

#[test]
fn a_dump_and_its_restore_pass_the_row_limits_at_scale() {
    let shop = Shop::with_orders(sized(ORDERS, 2_000_000), sized(SMALL, &[]));
    let checksum = || shop.root().lines("CHECKSUM TABLE t, orders");
    let before = checksum();
    let dump = run(shop.login.mariadb_tool("mariadb-dump").arg("--no-tablespaces"), "").success();
    shop.root().run("DROP TABLE t, orders");
    run(&mut shop.login.mariadb_tool("mariadb"), &dump).success();
    assert_eq!(checksum(), before);
    assert_eq!(shop.client().number("SELECT COUNT(*) FROM t"), 3);
}

#[test]
fn a_slow_job_bans_nobody() {
    let shop = Shop::with(&[SMALL, &["slow_threshold=300ms", "max_slow_statements=0"]].concat());
    let mut client = shop.client();
    let alter = client.run("ALTER TABLE orders ADD digest CHAR(32) AS (MD5(REPEAT(note, 2000))) STORED");
    assert_eq!(alter.end.affected_rows, ORDERS);
    assert_eq!(client.number("SELECT COUNT(*) FROM t"), 3);
}

#[test]
fn a_job_waits_for_the_one_before_it_and_is_refused_when_that_takes_too_long() {
    const SECOND_JOB: &str = "CREATE INDEX second_job ON archive (note)";
    let shop = Shop::with(&[SMALL, &["max_job_wait=500ms"]].concat());
    let mut root = shop.root();
    root.run_all(&["CREATE TABLE archive AS SELECT * FROM orders", "ANALYZE TABLE archive"]);
    // An open transaction that has read the table keeps the first job from ending.
    root.run_all(&["BEGIN", "SELECT * FROM orders WHERE id = 1"]);
    let (mut first, mut second) = (shop.client(), shop.client());
    first.start("CREATE INDEX first_job ON orders (note)");
    shop.server.wait_until_running("first_job");

    for protocol in Protocol::BOTH {
        second.protocol = protocol;
        assert_refusal(&second.error(SECOND_JOB), 13014);
    }
    assert_eq!(second.number("SELECT COUNT(*) FROM t"), 3);

    shop.set(&["max_job_wait=1h"]);
    second.start(SECOND_JOB);
    sleep(Duration::from_secs(1));
    assert!(shop.root().lines("SHOW INDEX FROM archive").is_empty());
    root.run("COMMIT");
    assert_eq!((first.finish().err(), second.finish().err()), (None, None));
    assert_eq!(shop.root().lines("SHOW INDEX FROM archive").len(), 1);
}
