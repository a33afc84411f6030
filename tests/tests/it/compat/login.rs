//! Logging in, choosing a database, and starting afresh.

use std::collections::HashSet;

use fairgate_tests::wire::{Command, Execute, Statement};
use fairgate_tests::{Client, Front, sized};

use super::case::each_way;

/// No account uses it, so a client that opens with it is switched to another.
const FOREIGN_PLUGIN: &str = "client_ed25519";

#[test]
fn every_scramble_is_fresh_ascii_at_scale() {
    let front = Front::start();
    let login = front.create_tenant("shop", &[]).plugin(FOREIGN_PLUGIN);
    let mut seen = [HashSet::new(), HashSet::new()];
    for _ in 0..sized(500, 5_000) {
        let client = login.connect();
        let switch = client.switch_scramble.expect("an auth switch");
        for (scramble, seen) in [client.greeting.scramble, switch].into_iter().zip(&mut seen) {
            assert_eq!(scramble[20..], [0]);
            assert!(scramble[..20].iter().all(|byte| (1..=127).contains(byte)), "{scramble:?}");
            assert!(seen.insert(scramble), "a scramble came twice");
        }
    }
}

#[test]
fn any_opening_plugin_logs_in_at_the_first_try_and_only_with_the_password() {
    let front = Front::start();
    for (index, plugin) in
        ["caching_sha2_password", "mysql_native_password", FOREIGN_PLUGIN].iter().enumerate()
    {
        let login = front.create_tenant(&format!("shop{index}"), &[]).plugin(plugin);
        for _ in 0..2 {
            assert_eq!(login.connect().line("SELECT DATABASE()"), login.user);
            for wrong in ["wrong", ""] {
                let error = login.password(wrong).error();
                assert_eq!((error.code, error.state.as_str()), (1045, "28000"), "{plugin}");
            }
        }
    }
}

fn dirty(client: &mut Client) -> Statement {
    client.run("SET @u=1, time_zone='+02:00'");
    let statement = client.prepare("SELECT 1");
    client.run_all(&["BEGIN", "INSERT INTO t(v) VALUES(4)"]);
    statement
}

#[track_caller]
fn assert_fresh(client: &mut Client, old: &Statement, database: &str) {
    assert_eq!(client.try_execute(old, &Execute::default()).unwrap_err().server().code, 1243);
    assert_eq!(client.line("SELECT @u, @@time_zone, DATABASE()"), format!("NULL|SYSTEM|{database}"));
}

#[test]
fn reset_connection_clears_all_but_the_database() {
    each_way(|case| {
        let mut a = case.client();
        let statement = dirty(&mut a);
        a.command(Command::COM_RESET_CONNECTION, &[]).unwrap();
        assert_fresh(&mut a, &statement, case.database());
        assert_eq!(a.number("SELECT COUNT(*) FROM t FOR UPDATE"), 3);
    });
}

#[test]
fn change_user_clears_the_session_and_brings_the_new_users_grants() {
    each_way(|case| {
        let (mut a, other) = (case.client(), case.other_tenant());
        let statement = dirty(&mut a);
        a.change_user(&other).unwrap();
        assert_fresh(&mut a, &statement, &other.user);
        assert_eq!(case.root().number("SELECT COUNT(*) FROM t FOR UPDATE"), 3);
        assert_eq!(a.error(format!("SELECT * FROM {}.t", case.database())).code, 1142);
        assert_eq!(a.change_user(&case.login.password("wrong")).unwrap_err().server().code, 1045);
    });
}

#[test]
fn a_missing_or_forbidden_database_fails_at_once() {
    each_way(|case| {
        let (missing, forbidden) = (case.grant_database("missing"), case.other_tenant().user);
        let mut a = case.client();
        for (database, code) in [(missing.as_str(), 1049), (&forbidden, 1044), ("nowhere", 1044)] {
            assert_eq!(case.login.database(Some(database)).error().code, code, "{database}");
            assert_eq!(a.error(format!("USE {database}")).code, code, "{database}");
            let error = a.command(Command::COM_INIT_DB, database.as_bytes()).unwrap_err();
            assert_eq!(error.server().code, code, "{database}");
            assert_eq!(a.line("SELECT DATABASE()"), case.database());
        }
    });
}

#[test]
fn a_client_without_a_database_inherits_none() {
    each_way(|case| {
        let (mut a, mut b) = (case.connect(&case.login.database(None)), case.client());
        b.run("SELECT * FROM t");
        assert_eq!(a.line("SELECT DATABASE()"), "NULL");
        b.run("SELECT * FROM t");
        assert_eq!(a.error("SELECT * FROM t").code, 1046);
        a.command(Command::COM_INIT_DB, case.database().as_bytes()).unwrap();
        assert_eq!(a.number("SELECT COUNT(*) FROM t"), 3);
    });
}
