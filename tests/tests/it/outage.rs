//! What clients see when the server fails or the gateway stops.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::Duration;

use fairgate_tests::wire::Result;
use fairgate_tests::{Login, Signal, Stack, eventually, sized};

fn visit(login: &Login) -> Result<String> {
    Ok(login.try_connect()?.query("SELECT COUNT(*) FROM t")?[0].line())
}

fn shop_on(stack: &Stack) -> Login {
    let login = stack.gateway.create_tenant("shop");
    stack.server.create_small_table("shop");
    login
}

#[test]
fn a_dead_server_gives_errors_and_service_returns_with_it() {
    let mut stack = Stack::start();
    let login = shop_on(&stack);
    let (mut busy, mut idle) = (login.connect(), login.connect());
    idle.run("SET time_zone = '+05:00'");
    busy.start("SELECT SLEEP(3600)");
    stack.server.wait_until_running("SLEEP");

    stack.server.kill();
    assert_eq!(busy.finish().unwrap_err().server().code, 13044);
    let error = visit(&login).unwrap_err().server();
    assert!(matches!(error.code, 13044 | 13046), "{error:?}");
    assert!(!error.message.contains(&stack.server.address().to_string()), "{error:?}");

    stack.server.restart();
    eventually("service returns", || visit(&login).is_ok());
    assert_eq!(idle.line("SELECT @@time_zone"), "+05:00");
}

#[test]
fn a_server_that_hangs_gives_a_time_out() {
    let stack = Stack::with(&[], "[backend]\nconnect_timeout = '3s'");
    let login = shop_on(&stack);
    stack.server.process().signal(Signal::STOP);
    assert_eq!(visit(&login).unwrap_err().server().code, 13045);
    stack.server.process().signal(Signal::CONT);
    eventually("service returns", || visit(&login).is_ok());
}

#[test]
fn a_pooled_connection_that_the_server_closed_costs_no_client_an_error() {
    let stack = Stack::with(&["--wait-timeout=2"], "");
    let mut client = shop_on(&stack).connect();
    for id in 4..6 {
        client.run(format!("INSERT INTO t VALUES ({id}, 0)"));
        eventually("the server closes the pool", || stack.server.tenant_connections("TRUE").is_empty());
    }
    assert_eq!(client.number("SELECT COUNT(*) FROM t"), 5);
}

#[test]
fn a_graceful_stop_lets_statements_and_transactions_end() {
    let mut stack = Stack::with(&[], "[mysql]\ndrain_timeout = '10m'");
    let login = shop_on(&stack);
    let [mut writer, mut sleeper, mut idle] = [(); 3].map(|()| login.connect());
    writer.run_all(&["BEGIN", "INSERT INTO t (v) VALUES (4)"]);
    sleeper.start("SELECT SLEEP(2)");
    stack.server.wait_until_running("SLEEP");

    stack.gateway.process().signal(Signal::TERM);
    assert!(idle.packets.is_rejected());
    idle.packets.read_until_closed();
    assert_eq!(sleeper.finish().unwrap().line(), "0");
    writer.run_all(&["INSERT INTO t (v) VALUES (5)", "COMMIT"]);
    assert!(stack.gateway.wait().success());
    assert_eq!(stack.server.root_in("shop").number("SELECT COUNT(*) FROM t"), 5);
}

#[test]
fn what_is_open_at_the_end_of_the_drain_is_rolled_back() {
    let mut stack = Stack::with(&[], "[mysql]\ndrain_timeout = '1s'");
    let login = shop_on(&stack);
    let mut writer = login.connect();
    writer.run_all(&["BEGIN", "INSERT INTO t (v) VALUES (4)"]);
    assert!(stack.gateway.stop(Signal::TERM).success());
    assert!(writer.query("COMMIT").is_err());
    assert_eq!(stack.server.root_in("shop").number("SELECT COUNT(*) FROM t FOR UPDATE"), 3);
}

#[test]
fn killing_the_server_under_write_load_loses_and_repeats_no_acknowledged_commit_at_scale() {
    let mut stack = Stack::with(&["--innodb-flush-log-at-trx-commit=1"], "");
    let login = shop_on(&stack);
    stack.server.root_in("shop").run("CREATE TABLE ledger (id INT AUTO_INCREMENT PRIMARY KEY, entry INT)");
    let (next_entry, acknowledged) = (AtomicU64::new(0), Mutex::new(Vec::new()));
    let is_over = AtomicBool::new(false);
    let write = |in_transactions: bool| -> Result<()> {
        let mut client = login.try_connect()?;
        while !is_over.load(Relaxed) {
            let entry = next_entry.fetch_add(1, Relaxed);
            let insert = format!("INSERT INTO ledger (entry) VALUES ({entry})");
            let steps = if in_transactions { vec!["BEGIN", &insert, "COMMIT"] } else { vec![&*insert] };
            steps.into_iter().try_for_each(|sql| client.query(sql).map(drop))?;
            acknowledged.lock().unwrap().push(entry);
        }
        Ok(())
    };
    thread::scope(|scope| {
        for writer in 0..6 {
            let (write, is_over) = (&write, &is_over);
            scope.spawn(move || {
                while write(writer % 2 == 0).is_err() && !is_over.load(Relaxed) {
                    thread::sleep(Duration::from_millis(50));
                }
            });
        }
        let count = || acknowledged.lock().unwrap().len();
        let rounds = catch_unwind(AssertUnwindSafe(|| {
            for round in 0..=sized(2, 20) {
                if round > 0 {
                    stack.server.kill();
                    stack.server.restart();
                }
                let before = count();
                eventually("writes go through", || count() > before + 200);
            }
        }));
        is_over.store(true, Relaxed);
        rounds.unwrap();
    });
    let rows = stack.server.root_in("shop").lines("SELECT entry FROM ledger");
    let stored: HashSet<u64> = rows.iter().map(|entry| entry.parse().unwrap()).collect();
    assert_eq!(stored.len(), rows.len(), "a write was repeated");
    assert!(acknowledged.into_inner().unwrap().iter().all(|entry| stored.contains(entry)));
}

#[test]
fn a_statement_under_way_when_the_server_hangs_gets_a_time_out() {
    let stack = Stack::with(&[], "[backend]\nconnect_timeout = '1s'");
    let login = shop_on(&stack);
    let mut client = login.connect();
    client.start("SELECT SLEEP(3600)");
    stack.server.wait_until_running("SLEEP");
    stack.server.process().signal(Signal::STOP);
    assert_eq!(client.finish().unwrap_err().server().code, 13045);
    stack.server.process().signal(Signal::CONT);
    eventually("service returns", || visit(&login).is_ok());
}

#[test]
fn an_idle_transaction_is_rolled_back_and_frees_its_connection() {
    let stack = Stack::start();
    let login = shop_on(&stack);
    stack.gateway.set_limits("shop", &["idle_transaction_timeout=1s", "max_backend_connections=1"]);
    let (mut forgetful, mut idle) = (login.connect(), login.connect());
    forgetful.run_all(&["BEGIN", "DELETE FROM t"]);
    assert_eq!(visit(&login).unwrap(), "3");
    assert!(forgetful.query("COMMIT").is_err());
    assert_eq!(idle.number("SELECT COUNT(*) FROM t"), 3);
}

#[test]
fn a_reader_that_stalls_is_disconnected_and_frees_its_connection() {
    let stack = Stack::with(&[], "[mysql]\nstall_timeout = '1s'");
    let login = shop_on(&stack);
    stack.server.create_orders("shop", 20_000);
    stack.gateway.set_limits("shop", &["max_backend_connections=1"]);
    let mut stalled = login.connect();
    stalled.start("SELECT REPEAT('x', 100000) AS endless FROM orders");
    stack.server.wait_until_running("endless");
    assert_eq!(visit(&login).unwrap(), "3");
    assert!(stalled.finish().is_err());
}
