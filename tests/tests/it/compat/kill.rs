//! Connection ids name clients, not backend connections.

use super::case::{each_way, each_way_and_protocol};

#[test]
fn the_connection_id_is_the_greetings() {
    each_way_and_protocol(|case| {
        let (a, b) = case.pair();
        assert_ne!(a.greeting.connection_id, b.greeting.connection_id);
        for mut client in [a, b] {
            let id = client.greeting.connection_id.to_string();
            assert_eq!(client.run("SELECT CONNECTION_ID()").field("CONNECTION_ID()"), id);
            assert_eq!(client.run("SELECT 0+connection_id() AS c").field("c"), id);
        }
    });
}

#[test]
fn kill_query_stops_the_statement_and_keeps_the_client() {
    each_way(|case| {
        let (mut a, mut b) = case.pair();
        a.start("SELECT SLEEP(3600)");
        case.server().wait_until_running("SLEEP");
        b.run(format!("KILL QUERY {}", a.greeting.connection_id));
        // MariaDB reports the interruption as an error, MySQL as SLEEP's value.
        match a.finish() {
            Ok(answer) => assert_eq!(answer.line(), "1"),
            Err(error) => assert_eq!(error.server().code, 1317),
        }
        assert_eq!(a.number("SELECT COUNT(*) FROM t"), 3);
    });
}

#[test]
fn kill_query_of_an_idle_client_interrupts_nobody() {
    each_way(|case| {
        let ((mut a, mut b), mut third, mut root) = (case.pair(), case.client(), case.root());
        root.run_all(&["BEGIN", "SELECT * FROM t FOR UPDATE"]);
        a.run("SELECT 1");
        third.start("SELECT v AS blocked FROM t WHERE id=1 FOR UPDATE");
        case.server().wait_until_running("blocked");
        b.run(format!("KILL QUERY {}", a.greeting.connection_id));
        root.run("COMMIT");
        assert_eq!(third.finish().unwrap().line(), "10");
        assert_eq!(a.line("SELECT SLEEP(0.01)"), "0");
    });
}

#[test]
fn kill_closes_the_client_and_rolls_back() {
    each_way(|case| {
        let (mut a, mut b) = case.pair();
        a.run_all(&["BEGIN", "INSERT INTO t(v) VALUES(4)"]);
        b.run(format!("KILL {}", a.greeting.connection_id));
        a.packets.read_until_closed();
        assert_eq!(b.number("SELECT COUNT(*) FROM t FOR UPDATE"), 3);
        assert_eq!(b.error("KILL 2000000000").code, 1094);
    });
}
