//! Layer 1 has no way round: work is judged wherever a command puts it.

use fairgate_tests::wire::Capability;
use fairgate_tests::{Client, Server};

use super::shop::{FEW_UNINDEXED_ROWS, Shop, UNINDEXED, code};

const FEW_ROWS: &[&str] = &[FEW_UNINDEXED_ROWS, "max_select_rows=5000"];

fn batch_client(shop: &Shop) -> Client {
    shop.login.with(Capability::CLIENT_MULTI_STATEMENTS).connect()
}

/// Each command is refused on a connection of its own, before any of it has run.
#[track_caller]
fn assert_refused(everywhere: &[String], on_mariadb: &[String], on_mysql: &[String]) {
    let shop = Shop::with(&[FEW_UNINDEXED_ROWS]);
    shop.root().run("CREATE VIEW every_order AS SELECT * FROM orders");
    for sql in everywhere.iter().chain(if Server::is_mariadb() { on_mariadb } else { on_mysql }) {
        let mut client = batch_client(&shop);
        client.run("SET sql_big_selects = 1, max_join_size = DEFAULT");
        assert_eq!(code(&mut client, sql), Some(13017), "{sql}");
    }
    assert_eq!(shop.root().number("SELECT COUNT(*) FROM t"), 3);
}

#[test]
fn a_scan_is_found_inside_other_statements() {
    assert_refused(
        &[
            format!("DELETE FROM t; {UNINDEXED}"),
            format!("/*!40101 {UNINDEXED} */"),
            format!("SELECT 1 /*!50000 , ({UNINDEXED}) */"),
            format!("SELECT 1 /*!99999 + 1 */; {UNINDEXED}"),
            format!("SET @found = ({UNINDEXED})"),
            format!("SET max_error_count = ({UNINDEXED})"),
            format!("{UNINDEXED} INTO @found"),
            format!("DO ({UNINDEXED})"),
            format!("SHOW TABLES WHERE ({UNINDEXED}) > 0"),
            format!("SHOW VARIABLES WHERE EXISTS ({UNINDEXED})"),
            "SHOW TABLES WHERE (SELECT MAX(id) FROM orders WHERE note = Tables_in_shop)".into(),
            format!("CREATE TEMPORARY TABLE found AS {UNINDEXED}"),
            UNINDEXED.replace("orders", "every_order"),
        ],
        &[
            format!("SET STATEMENT max_statement_time = 0, sql_big_selects = 1 FOR {UNINDEXED}"),
            format!("/*M!100100 {UNINDEXED} */"),
            format!("ANALYZE {UNINDEXED}"),
            "ANALYZE FORMAT=JSON DELETE FROM orders WHERE note = 'x'".into(),
            // The same subquery is cheap in a SELECT.
            "DELETE FROM orders WHERE id IN (SELECT v FROM t)".into(),
        ],
        &[format!("EXPLAIN ANALYZE {UNINDEXED}"), format!("DESC ANALYZE FORMAT=TREE {UNINDEXED}")],
    );
}

#[test]
fn dynamic_sql_is_worked_out_before_it_runs() {
    let computed = r#"CONCAT('SELECT id FROM ', "orders WHERE note = 'x'")"#;
    assert_refused(
        &[
            format!(r#"PREPARE s FROM "{UNINDEXED}"; EXECUTE s"#),
            format!("DELETE FROM t; SET @q = {computed}; PREPARE s FROM @q; EXECUTE s"),
            "SET @t = 'orders', @q = 'SELECT id FROM $ WHERE total = 1'; SET @q = REPLACE(@q, '$', @t); \
             PREPARE s FROM @q; EXECUTE s"
                .into(),
            "PREPARE s FROM 'SELECT id FROM orders WHERE note = ?'; SET @v = 'x'; EXECUTE s USING @v".into(),
        ],
        &[
            format!("EXECUTE IMMEDIATE {computed}"),
            format!("SET STATEMENT sql_big_selects = 1 FOR EXECUTE IMMEDIATE {computed}"),
            "EXECUTE IMMEDIATE 'SELECT id FROM orders WHERE note = ?' USING 'x'".into(),
        ],
        &[],
    );
}

#[test]
fn each_execute_is_judged_with_its_values_and_their_types() {
    let shop = Shop::with(FEW_ROWS);
    shop.root().run("CREATE INDEX by_note ON orders (note)");
    let mut client = shop.client();
    client.run("PREPARE up_to FROM 'SELECT SUM(total) FROM orders WHERE id <= ?'");
    client.run("PREPARE by_note FROM 'SELECT total FROM orders WHERE note = ?'");
    for (name, value, expected) in [
        ("up_to", "10", None),
        ("up_to", "15000", Some(13001)),
        ("up_to", "20", None),
        ("by_note", "'77'", None),
        ("by_note", "77", Some(13017)),
    ] {
        client.run(format!("SET @v = {value}"));
        assert_eq!(code(&mut client, format!("EXECUTE {name} USING @v")), expected, "{name} {value}");
    }
}

#[test]
fn work_that_only_a_run_shows_is_refused_the_second_time() {
    let shop = Shop::with(FEW_ROWS);
    shop.root().run_all(&[
        &format!("CREATE PROCEDURE alone() {UNINDEXED}"),
        &format!("CREATE PROCEDURE in_a_batch() {UNINDEXED}"),
        &format!("CREATE PROCEDURE prepared() {UNINDEXED}"),
    ]);
    let mut commands = vec![
        "CALL alone()".to_owned(),
        "DO 1; CALL in_a_batch()".into(),
        "PREPARE s FROM 'CALL prepared()'; EXECUTE s".into(),
        format!(r#"SELECT "{UNINDEXED}" INTO @q FROM t LIMIT 1; PREPARE s FROM @q; EXECUTE s"#),
    ];
    commands.extend(Server::is_mariadb().then(|| format!("BEGIN NOT ATOMIC {UNINDEXED}; END")));
    for sql in commands {
        let mut client = batch_client(&shop);
        assert_eq!([(); 2].map(|()| code(&mut client, &sql)), [None, Some(13001)], "{sql}");
    }
}

#[test]
fn a_stored_function_is_tried_before_it_runs() {
    let shop = Shop::with(FEW_ROWS);
    shop.root().run(
        "CREATE FUNCTION sum_up_to(last INT) RETURNS INT READS SQL DATA \
         RETURN (SELECT SUM(total) FROM orders WHERE id <= last)",
    );
    let mut client = shop.client();
    assert_eq!(client.number("SELECT sum_up_to(4) AS few"), 10);
    assert_eq!(code(&mut client, "SELECT sum_up_to(20000) AS many"), Some(13001));
}

#[test]
fn new_literals_and_fingerprints_make_no_clean_record() {
    let shop = Shop::with(FEW_ROWS);
    shop.root().run("CREATE PROCEDURE find(wanted INT) SELECT MAX(id) FROM orders WHERE total = wanted");
    let mut client = batch_client(&shop);
    let mut refusals = |command: fn(usize) -> String| {
        (0..20)
            .filter(|n| code(&mut client, command(*n)).inspect(|code| assert!(*code > 13000)).is_some())
            .count()
    };
    // These are tried first, however well the LIMIT promises.
    assert_eq!(refusals(|n| format!("SELECT id FROM orders WHERE note = 'x{n}' LIMIT 1")), 20);
    assert_eq!(refusals(|n| format!("SELECT id AS a{n} FROM orders WHERE note = 'x' LIMIT 1")), 20);
    // These cannot be, so four run, and one more every ten seconds.
    assert!(refusals(|n| format!("CALL find(1{})", " + 1".repeat(n))) >= 14);
    assert!(refusals(|n| format!("SELECT @a := id FROM orders WHERE note = 'x{n}' LIMIT 1")) >= 14);
    let from_a_table = |n| {
        format!(
            "SELECT 'SELECT SUM(id) FROM orders' AS a{n} INTO @q FROM t LIMIT 1; PREPARE s FROM @q; EXECUTE s"
        )
    };
    assert!(refusals(from_a_table) >= 14);
}

#[test]
fn a_flood_of_fingerprints_flushes_nobody_elses_verdicts() {
    let shop = Shop::with(FEW_ROWS);
    shop.root().run(format!("CREATE PROCEDURE scan() {UNINDEXED}"));
    let mut client = shop.client();
    assert_eq!([(); 2].map(|()| code(&mut client, "CALL scan()")), [None, Some(13001)]);

    // Several times what a tenant's cache holds.
    let mut neighbour = shop.gateway.login("neighbour").with(Capability::CLIENT_MULTI_STATEMENTS).connect();
    for batch in 0..40 {
        let statements: Vec<_> = (0..500).map(|n| format!("SELECT v AS a{batch}_{n} FROM t")).collect();
        neighbour.run(statements.join(";"));
    }
    // Only the cached verdict can refuse it: without one, it would run to be measured.
    assert_eq!(code(&mut client, "CALL scan()"), Some(13001));
}

#[test]
fn a_tenant_cannot_schedule_work_on_the_server() {
    let shop = Shop::with(&[]);
    let event = format!("CREATE EVENT scan ON SCHEDULE EVERY 1 SECOND DO {UNINDEXED}");
    assert_eq!(code(&mut shop.client(), event), Some(1044));
    assert!(shop.root().lines("SHOW EVENTS").is_empty());
}
