//! What clients see when the server fails or the gateway stops.

use fairgate_tests::wire::Result;
use fairgate_tests::{Login, Signal, Stack, eventually};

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
