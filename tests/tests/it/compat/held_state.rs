//! Transactions, locks and temporary tables live on one backend connection, and end with their client.

use super::case::{each_way, each_way_and_protocol};

const COUNT: &str = "SELECT COUNT(*) FROM t";
const INSERT: &str = "INSERT INTO t(v) VALUES(5)";

#[test]
fn an_implicit_transaction_is_private_and_dies_with_its_client() {
    each_way(|case| {
        let (mut a, mut b) = case.pair();
        a.run_all(&["SET autocommit=0", "SAVEPOINT s", INSERT]);
        assert_eq!(b.number(COUNT), 3);
        a.run_all(&["ROLLBACK TO s", INSERT]);
        drop(a);
        // A locking read waits until the abandoned transaction has ended.
        assert_eq!(b.number(format!("{COUNT} FOR UPDATE")), 3);
        b.run(INSERT);
        assert_eq!(case.root().number(COUNT), 4);
    });
}

#[test]
fn read_only_applies_to_the_next_transaction_or_to_the_session() {
    each_way(|case| {
        let (mut a, mut b) = case.pair();
        a.run("SET TRANSACTION READ ONLY");
        b.run(INSERT);
        a.run("BEGIN");
        let error = a.error(INSERT);
        assert_eq!((error.code, error.state.as_str()), (1792, "25006"));
        a.run_all(&["COMMIT", "BEGIN", INSERT, "COMMIT", "SET SESSION TRANSACTION READ ONLY"]);
        for _ in 0..2 {
            b.run(INSERT);
            assert_eq!(a.error(INSERT).code, 1792);
        }
    });
}

#[test]
fn a_named_lock_is_held_until_its_owner_releases_it() {
    each_way_and_protocol(|case| {
        let (mut a, mut b) = case.pair();
        assert_eq!(a.number("SELECT GET_LOCK('job',0)"), 1);
        // Longer than the gateway leaves a connection with a client that is not pinned.
        std::thread::sleep(std::time::Duration::from_millis(500));
        assert_eq!(b.number("SELECT GET_LOCK('job',0)"), 0);
        assert_eq!(b.number("SELECT RELEASE_LOCK('job')"), 0);
        assert_eq!(a.number("SELECT RELEASE_LOCK('job')"), 1);
        assert_eq!(b.number("SELECT GET_LOCK('job',0)"), 1);
        assert_eq!(b.number("SELECT RELEASE_LOCK('job')"), 1);
    });
}

#[test]
fn a_table_lock_binds_its_owner_and_blocks_others_until_unlock_or_disconnect() {
    each_way(|case| {
        case.root().run("CREATE TABLE other AS SELECT 1 AS i");
        for (lock, unlocks) in [("LOCK TABLE t WRITE", true), ("LOCK TABLES t WRITE", false)] {
            let (mut a, mut b) = case.pair();
            a.run(lock);
            assert_eq!(b.line("SELECT i FROM other"), "1");
            assert_eq!(a.number(COUNT), 3);
            assert_eq!(a.error("SELECT i FROM other").code, 1100);
            b.start("SELECT MAX(v) AS blocked FROM t");
            case.server().wait_until_running("blocked");
            a.run("UPDATE t SET v = v + 1 WHERE id = 3");
            let written = a.line("SELECT v FROM t WHERE id = 3");
            if unlocks {
                a.run("UNLOCK TABLES");
            } else {
                drop(a);
            }
            assert_eq!(b.finish().unwrap().line(), written);
        }
    });
}

#[test]
fn a_temporary_table_is_private() {
    each_way_and_protocol(|case| {
        let (mut a, mut b) = case.pair();
        a.run_all(&["CREATE TEMPORARY TABLE tmp(i INT)", "INSERT INTO tmp VALUES(8)"]);
        assert_eq!(b.error("SELECT i FROM tmp").code, 1146);
        assert_eq!(a.line("SELECT i FROM tmp"), "8");
        a.quit();
        assert_eq!(b.error("SELECT i FROM tmp").code, 1146);
    });
}

#[test]
fn an_xa_transaction_keeps_its_connection_until_it_commits() {
    each_way(|case| {
        let (mut a, mut b) = case.pair();
        for sql in ["XA START 'x1'", INSERT, "XA END 'x1'", "XA PREPARE 'x1'"] {
            a.run(sql);
            b.run_all(&["BEGIN", "COMMIT"]);
            assert_eq!(b.number(COUNT), 3, "after {sql}");
        }
        a.run("XA COMMIT 'x1'");
        assert_eq!(b.number(COUNT), 4);
    });
}
