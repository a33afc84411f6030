//! Versions, status bits, warnings and errors are the server's own.

use fairgate_tests::wire::End;
use fairgate_tests::{Protocol, Server};

use super::case::{each_way, each_way_and_protocol};

#[test]
fn the_version_is_the_servers() {
    each_way(|case| {
        let (mut a, mut root) = (case.client(), case.root());
        let version = root.line("SELECT VERSION()");
        assert_eq!(a.run("SELECT VERSION()").field("VERSION()"), version);
        assert_eq!(a.run("SELECT @@version AS x").field("x"), version);
        assert!(a.greeting.version.starts_with(&root.greeting.version), "{}", a.greeting.version);
    });
}

#[test]
fn status_bits_follow_the_transaction_and_autocommit() {
    let low_bits = |end: End| end.status.bits() & 3;
    each_way(|case| {
        let (mut a, mut b) = case.pair();
        for (sql, bits) in [("BEGIN", 3), ("SAVEPOINT s", 3), ("COMMIT", 2), ("SET autocommit=0", 0)] {
            assert_eq!(low_bits(a.run(sql).end), bits, "{sql}");
            assert_eq!(low_bits(b.ping()), 2, "after {sql}");
            assert_eq!(low_bits(a.ping()), bits, "after {sql}");
        }
    });
}

#[test]
fn warnings_wait_for_the_client_that_caused_them() {
    each_way(|case| {
        let (mut a, mut b) = case.pair();
        let answer = a.run("SELECT CAST('7up' AS SIGNED)");
        assert_eq!((answer.line().as_str(), answer.end.warnings), ("7", 1));
        assert!(b.lines("SHOW WARNINGS").is_empty());
        b.run("SELECT * FROM t");
        let warnings = a.run("SHOW WARNINGS");
        assert_eq!((warnings.rows.len(), warnings.field("Code").as_str()), (1, "1292"));
        assert!(b.lines("SHOW WARNINGS").is_empty());
        assert_eq!(a.line("SELECT @@warning_count"), "1");
    });
}

#[test]
fn errors_pass_unchanged_and_leave_the_transaction_open() {
    each_way_and_protocol(|case| {
        let mut a = case.client();
        let mut errors =
            vec![("INSERT INTO t VALUES(1,0)", 1062, "23000"), ("SELECT * FROM absent", 1146, "42S02")];
        // MySQL cannot prepare SIGNAL.
        if Server::is_mariadb() || a.protocol == Protocol::Text {
            errors.push(("SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO=3100", 3100, "45000"));
        }
        let direct: Vec<_> = errors.iter().map(|(sql, ..)| case.root().error(sql).message).collect();
        a.run_all(&["SET autocommit=0", "INSERT INTO t VALUES(4,40)"]);
        for ((sql, code, state), message) in errors.into_iter().zip(direct) {
            let error = a.error(sql);
            assert_eq!((error.code, error.state.as_str(), error.message), (code, state, message));
        }
        assert_eq!(case.root().number("SELECT COUNT(*) FROM t"), 3);
        a.run("COMMIT");
        assert_eq!(case.root().number("SELECT COUNT(*) FROM t"), 4);
    });
}
