//! Values that one statement leaves for the next belong to its client.

use fairgate_tests::Protocol;
use fairgate_tests::wire::Capability;

use super::case::{each_way, each_way_and_protocol};

#[test]
fn the_last_insert_id_is_the_clients_own() {
    each_way(|case| {
        let (mut a, mut b) = case.pair();
        assert_eq!(a.run("INSERT INTO t(v) VALUES(1),(2)").end.insert_id, 4);
        let other_id = b.run("INSERT INTO t(v) VALUES(3)").end.insert_id;
        for reads_between in [0, 100] {
            for _ in 0..reads_between {
                a.run("SELECT v FROM t WHERE id=1");
            }
            for protocol in [Protocol::Prepared, Protocol::Text] {
                a.protocol = protocol;
                for sql in ["SELECT LAST_INSERT_ID()", "select last_insert_id() AS n;", "SELECT @@identity"] {
                    assert_eq!(a.number(sql), 4, "{sql} ({protocol:?})");
                }
            }
        }
        assert_eq!(b.number("SELECT LAST_INSERT_ID()"), other_id);
        assert_eq!(case.client().number("SELECT LAST_INSERT_ID()"), 0);
    });
}

#[test]
fn found_rows_are_the_clients_own() {
    each_way_and_protocol(|case| {
        let (mut a, mut b) = case.pair();
        for (sql, found) in
            [("SELECT SQL_CALC_FOUND_ROWS * FROM t LIMIT 1", 3), ("SELECT * FROM t LIMIT 2", 2)]
        {
            a.run(sql);
            b.run("SELECT 1");
            assert_eq!(a.number("SELECT FOUND_ROWS()"), found, "after {sql}");
        }
    });
}

#[test]
fn the_row_count_is_the_clients_own() {
    each_way(|case| {
        let (mut a, mut b) = case.pair();
        a.run("UPDATE t SET v=v+1 WHERE id<3");
        b.run("DELETE FROM t WHERE id=3");
        assert_eq!(a.line("SELECT ROW_COUNT()"), "2");
        assert_eq!(b.line("SELECT ROW_COUNT()"), "1");
        assert_eq!(a.line("SELECT ROW_COUNT()"), "-1");
    });
}

#[test]
fn a_multi_statement_does_not_inherit_warnings() {
    each_way(|case| {
        let (mut a, mut b) =
            (case.client(), case.connect(&case.login.with(Capability::CLIENT_MULTI_STATEMENTS)));
        a.run("SELECT CAST('7up' AS SIGNED)");
        assert!(b.query("SELECT 1; SHOW WARNINGS").unwrap()[1].rows.is_empty());
    });
}

#[test]
fn get_diagnostics_sees_the_clients_previous_statement() {
    each_way(|case| {
        let (mut a, mut b) = case.pair();
        let error = a.error("SELECT * FROM `absént`");
        b.run("UPDATE t SET v = v + 1");
        a.run("GET DIAGNOSTICS CONDITION 1 @c = MYSQL_ERRNO, @s = RETURNED_SQLSTATE, @m = MESSAGE_TEXT");
        b.run("GET DIAGNOSTICS @n = NUMBER, @r = ROW_COUNT");
        assert_eq!(a.line("SELECT @c, @s, @m"), format!("1146|42S02|{}", error.message));
        assert_eq!(b.line("SELECT @n, @r"), "0|3");
    });
}

#[test]
fn sql_auto_is_null_finds_only_the_clients_own_row() {
    each_way(|case| {
        let (mut a, mut b) = case.pair();
        a.run("SET sql_auto_is_null = 1");
        b.run("SET sql_auto_is_null = 1");
        a.run("INSERT INTO t (v) VALUES (44)");
        assert_eq!(b.lines("SELECT v FROM t WHERE id IS NULL"), [""; 0]);
        assert_eq!(a.line("SELECT v FROM t WHERE id IS NULL"), "44");
    });
}
