//! Lost backend connections and slow readers.

use std::thread::sleep;
use std::time::Duration;

use fairgate_tests::{Front, Server, eventually, sized};

use super::case::each_way_and_protocol;

fn assert_transaction_is_lost(end_connection: impl FnOnce(&mut Server)) {
    let mut front = Front::start();
    let login = front.create_tenant("shop", &[]);
    front.server.create_small_table("shop");
    front.server.root().run("SET GLOBAL wait_timeout=5");
    let mut a = login.connect();
    a.run_all(&["BEGIN", "INSERT INTO t(v) VALUES(7)"]);
    end_connection(&mut front.server);
    eventually("the server has dropped the connection", || {
        front.server.tenant_connections("TRUE").is_empty()
    });
    assert!(a.query("INSERT INTO t(v) VALUES(8)").is_err());
    assert!(a.query("COMMIT").is_err());
    assert_eq!(front.server.root_in("shop").number("SELECT COUNT(*) FROM t FOR UPDATE"), 3);
    eventually("new clients are served", || {
        login.try_connect().and_then(|mut b| b.query("SELECT 1")).is_ok()
    });
}

#[test]
fn a_transaction_whose_backend_connection_is_killed_is_not_replayed() {
    assert_transaction_is_lost(|server| {
        for id in server.tenant_connections("TRUE") {
            server.root().run(format!("KILL {id}"));
        }
    });
}

#[test]
fn a_transaction_whose_server_restarts_is_not_replayed() {
    assert_transaction_is_lost(Server::restart);
}

#[test]
fn a_transaction_that_outlasts_wait_timeout_is_not_replayed() {
    assert_transaction_is_lost(|_| {});
}

#[test]
fn a_slow_reader_is_streamed_to_and_its_statement_stops_when_it_leaves_at_scale() {
    const ROW: usize = 100_000;
    each_way_and_protocol(|case| {
        case.server().create_orders(case.database(), 20_000);
        let gateway = case.front.gateway.as_ref();
        let memory = || gateway.map_or(0, |gateway| gateway.process().resident_bytes());
        let (mut a, mut b) = case.pair();
        a.run("SELECT total FROM orders WHERE id=1");
        let before = memory();

        a.start(format!("SELECT REPEAT('x', {ROW}) AS two_gigabytes FROM orders"));
        for _ in 0..sized(15, 300) {
            while a.packets.read().unwrap().len() < ROW {}
            sleep(Duration::from_millis(100));
        }
        assert_eq!(b.number("SELECT COUNT(*) FROM t"), 3);
        let growth = memory().saturating_sub(before);
        assert!(growth < 10 << 20, "the gateway grew by {growth} bytes");
        assert_eq!(case.server().running("two_gigabytes").len(), 1);

        drop(a);
        eventually("the statement stops", || case.server().running("two_gigabytes").is_empty());
        if let Some(gateway) = gateway {
            eventually("its time is released", || gateway.usage(case.database())["running"] == 0);
        }
        for _ in 0..4 {
            assert_eq!(b.lines("SELECT v FROM t"), ["10", "20", "30"]);
        }
    });
}
