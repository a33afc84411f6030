//! Settings and variables follow their client, however they were set, and reach no other.

use fairgate_tests::wire::Capability;
use fairgate_tests::{Protocol, Server};

use super::case::{each_way, each_way_and_protocol};

#[test]
fn a_computed_sql_mode_applies_to_every_later_statement() {
    each_way(|case| {
        let (mut a, mut b) = case.pair();
        a.run("SET sql_mode=''");
        a.run("SET sql_mode=CONCAT(CONCAT(@@sql_mode,',ANSI_QUOTES'),',NO_ZERO_DATE')");
        for _ in 0..3 {
            assert_eq!(a.line("SELECT @@sql_mode"), "ANSI_QUOTES,NO_ZERO_DATE");
            assert_eq!(b.line(r#"SELECT "v" FROM t WHERE id=1"#), "v");
            assert_eq!(a.line(r#"SELECT "v" FROM t WHERE id=1"#), "10");
        }
    });
}

#[test]
fn a_set_of_several_variables_applies_all_or_none() {
    each_way(|case| {
        let (mut a, mut b) = case.pair();
        a.run("/* app=shop */ SET time_zone='+03:00', sql_select_limit=2, NAMES latin1;");
        assert_eq!(b.lines("SELECT * FROM t").len(), 3);
        assert_eq!(a.line("SELECT FROM_UNIXTIME(0), @@character_set_client"), "1970-01-01 03:00:00|latin1");
        assert_eq!(a.lines("SELECT * FROM t").len(), 2);
        assert_eq!(a.error("SET sql_select_limit=1, sql_mode='NOPE'").code, 1231);
        assert_eq!(b.lines("SELECT * FROM t").len(), 3);
        assert_eq!(a.lines("SELECT * FROM t").len(), 2);
    });
}

#[test]
fn a_version_comment_sets_only_what_the_server_runs() {
    each_way(|case| {
        let (mut a, mut b) = case.pair();
        for (sql, checks) in [
            ("/*!40101 SET @keep=@@foreign_key_checks, foreign_key_checks=0 */", 0),
            ("/*!40101 SET foreign_key_checks=@keep */", 1),
            ("/*!999999 SET foreign_key_checks=0 */", 1),
            ("/*M!100100 SET foreign_key_checks=0 */", u64::from(!Server::is_mariadb())),
        ] {
            a.run(sql);
            assert_eq!(b.number("SELECT @@foreign_key_checks"), 1, "after {sql}");
            assert_eq!(a.number("SELECT @@foreign_key_checks"), checks, "after {sql}");
        }
    });
}

#[test]
fn a_use_among_several_statements_changes_the_database() {
    each_way(|case| {
        let second = case.grant_database("second");
        case.root().run(format!("CREATE DATABASE {second}"));
        let mut a = case.connect(&case.login.with(Capability::CLIENT_MULTI_STATEMENTS));
        let mut b = case.connect(&case.login.with(Capability::CLIENT_MULTI_STATEMENTS));
        let answers = a.query(format!("USE {second}; CREATE TABLE made(i INT); SELECT DATABASE()")).unwrap();
        assert_eq!((answers.len(), answers[2].line()), (3, second.clone()));
        assert_eq!(case.root().lines(format!("SHOW TABLES IN {second}")), ["made"]);
        assert_eq!(b.line("SELECT DATABASE()"), case.database());
        assert_eq!(a.line("SELECT DATABASE()"), second);
    });
}

#[test]
fn user_variables_assigned_by_a_select_stay_with_their_client() {
    each_way_and_protocol(|case| {
        let (mut a, mut b) = case.pair();
        a.run_all(&["SELECT @a:=v FROM t WHERE id=2", "SELECT v INTO @b FROM t WHERE id=3"]);
        assert_eq!(b.line("SELECT @a, @b"), "NULL|NULL");
        assert_eq!(a.line("SELECT @a+@b"), "50");
        a.quit();
        assert_eq!(b.line("SELECT @a, @b"), "NULL|NULL");
    });
}

#[test]
fn state_made_by_a_procedure_stays_with_its_client() {
    each_way(|case| {
        case.root().run(
            "CREATE PROCEDURE p() BEGIN SET time_zone='+09:00'; CREATE TEMPORARY TABLE made_inside(i INT); END",
        );
        let (mut a, mut b) = case.pair();
        a.run("CALL p()");
        assert_eq!(b.line("SELECT @@time_zone"), "SYSTEM");
        assert_eq!(b.error("SELECT * FROM made_inside").code, 1146);
        assert_eq!(a.line("SELECT @@time_zone, COUNT(*) FROM made_inside"), "+09:00|0");
    });
}

#[test]
fn a_variable_set_by_a_trigger_stays_with_its_client() {
    each_way(|case| {
        case.root().run("CREATE TRIGGER remember BEFORE INSERT ON t FOR EACH ROW SET @seen=NEW.v");
        let (mut a, mut b) = case.pair();
        a.run("INSERT INTO t(v) VALUES(44)");
        assert_eq!(b.line("SELECT @seen"), "NULL");
        assert_eq!(a.line("SELECT @seen"), "44");
    });
}

#[test]
fn state_made_by_a_stored_function_stays_with_its_client() {
    each_way(|case| {
        case.root()
            .run("CREATE FUNCTION f() RETURNS INT BEGIN SET @inside=7, time_zone='+09:00'; RETURN 1; END");
        let (mut a, mut b) = case.pair();
        assert_eq!(a.line("SELECT f()"), "1");
        assert_eq!(b.line("SELECT @inside, @@time_zone"), "NULL|SYSTEM");
        assert_eq!(a.line("SELECT @inside, @@time_zone"), "7|+09:00");
    });
}

#[test]
fn a_new_client_starts_with_the_global_settings() {
    each_way(|case| {
        let mut a = case.client();
        a.run_all(&["SET sql_mode='', time_zone='-07:00'", "SELECT 1"]);
        a.quit();
        let mut b = case.client();
        let global = case.root().line("SELECT @@global.sql_mode, @@global.time_zone");
        assert_eq!(b.line("SELECT @@sql_mode, @@time_zone"), global);
        assert_eq!(b.error("INSERT INTO t(v) VALUES('x')").code, 1366);
    });
}

#[test]
fn results_come_in_the_character_set_of_the_handshake() {
    const LATIN1_SWEDISH_CI: u8 = 8;
    each_way(|case| {
        let latin1 = case.connect(&case.login.collation(LATIN1_SWEDISH_CI));
        let mut clients = [(latin1, &b"\xE9"[..]), (case.client(), b"\xC3\xA9")];
        for protocol in Protocol::BOTH {
            for turn in [0, 1, 1, 0, 0, 1] {
                let (client, expected) = &mut clients[turn];
                client.protocol = protocol;
                assert_eq!(client.run("SELECT _utf8mb4 X'C3A9'").rows, [[Some(expected.to_vec())]]);
            }
        }
    });
}

#[test]
fn a_failed_set_is_not_replayed() {
    each_way(|case| {
        let mut a = case.client();
        for sql in ["SET SESSION max_allowed_packet = 2048", "SET sql_log_bin = 0", "SET max_connections = 5"]
        {
            a.error(sql);
            assert_eq!(a.number("SELECT COUNT(*) FROM t"), 3, "after {sql}");
        }
    });
}

#[test]
fn a_statement_with_no_table_still_sees_its_own_database() {
    each_way_and_protocol(|case| {
        // Before the crowd's first turn: on MySQL its transactions would block this.
        case.login.connect().run(format!("ALTER DATABASE {} CHARACTER SET koi8r", case.database()));
        let (mut a, mut nowhere) = (case.client(), case.connect(&case.login.database(None)));
        for sql in ["SELECT @@character_set_database", "SELECT 'koi8r'"] {
            assert_eq!(nowhere.line("SELECT DATABASE()"), "NULL");
            assert_eq!(a.line(sql), "koi8r");
        }
    });
}
