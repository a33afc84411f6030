//! Many clients and tenants on few backend connections.

use std::thread;

use fairgate_tests::wire::Command;
use fairgate_tests::{Protocol, Stack, allow_connections, eventually, sized};

#[test]
fn what_applications_set_at_every_connect_pins_nothing() {
    let stack = Stack::start();
    let login = stack.gateway.create_tenant_with("shop", &["max_backend_connections=1"]);
    stack.server.create_small_table("shop");
    let mut clients = [
        &[
            "SET NAMES utf8mb4",
            "SET NAMES 'utf8mb4' COLLATE 'utf8mb4_unicode_520_ci'",
            "SET SESSION sql_mode=''",
        ][..],
        &["set autocommit=1, sql_mode = concat(@@sql_mode,',STRICT_TRANS_TABLES')"],
        &["SET /* Database::open */ group_concat_max_len = 262144, `sql_mode` = ''"],
        &["SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED", "SET time_zone = '+00:00'"],
        &["BEGIN", "INSERT INTO t (v) VALUES (4)", "ROLLBACK"],
        &["SELECT GET_LOCK('job', 0)", "SELECT RELEASE_LOCK('job')"],
        &["LOCK TABLES t READ", "UNLOCK TABLES"],
    ]
    .map(|statements| {
        let mut client = login.database(None).connect();
        client.command(Command::COM_INIT_DB, b"shop").unwrap();
        client.run_all(statements);
        client
    });
    for protocol in Protocol::BOTH {
        for client in &mut clients {
            client.protocol = protocol;
            assert_eq!(client.number("SELECT COUNT(*) FROM t"), 3);
        }
    }
    assert_eq!(stack.server.tenant_connections("TRUE").len(), 1);
}

#[test]
fn without_pooling_each_client_keeps_a_connection() {
    let stack = Stack::start();
    let login = stack.gateway.create_tenant_with("shop", &["pooling=false"]);
    let mut clients = [(); 3].map(|()| login.connect());
    for client in &mut clients {
        client.run("SELECT 1");
    }
    assert_eq!(stack.server.tenant_connections("TRUE").len(), 3);
}

#[test]
fn more_tenants_than_the_server_has_connections_are_all_served() {
    let stack = Stack::with(&["--max-connections=20"], "");
    let logins: Vec<_> = (0..30).map(|n| stack.gateway.create_tenant(&format!("shop{n}"))).collect();
    thread::scope(|scope| {
        for login in logins.iter().chain(&logins) {
            scope.spawn(move || {
                let mut client = login.connect();
                for _ in 0..5 {
                    assert_eq!(client.line("SELECT DATABASE(), SLEEP(0.02)"), format!("{}|0", login.user));
                }
            });
        }
    });
    assert_eq!(stack.server.status("Connection_errors_max_connections"), 0);
    assert!(stack.server.status("Max_used_connections") <= 20);
}

#[test]
fn a_tenant_that_pins_all_it_can_leaves_the_others_served() {
    let stack = Stack::with(&[], "[backend]\nmax_connections = 14");
    let greedy = stack.gateway.create_tenant_with("greedy", &["max_wait=2s"]);
    let mut clients: Vec<_> = (0..20).map(|_| greedy.connect()).collect();
    for client in &mut clients {
        client.start("CREATE TEMPORARY TABLE pin (i INT)");
    }
    let refusals: Vec<_> = clients.iter_mut().filter_map(|client| client.finish().err()?.code()).collect();
    assert!((10..20).contains(&refusals.len()), "{refusals:?}");
    assert!(refusals.iter().all(|&code| code == 13046), "{refusals:?}");

    for name in ["first", "second", "third"] {
        let mut client = stack.gateway.create_tenant(name).connect();
        client.run_all(&["CREATE TABLE t (i INT)", "BEGIN", "INSERT INTO t VALUES (1)", "COMMIT"]);
    }
    drop(clients);
    eventually("the pins end with their clients", || {
        stack.gateway.usage("greedy")["backend_connections"] == 0
    });
}

#[test]
fn idle_clients_need_few_connections_and_little_memory_at_scale() {
    let (tenants, clients) = sized((120, 1_200), (1_000, 10_000));
    let stack = Stack::start();
    allow_connections(clients);
    let logins: Vec<_> = (0..tenants).map(|n| stack.gateway.create_tenant(&format!("shop{n}"))).collect();
    let mut idle: Vec<_> =
        logins.iter().cycle().take(clients).map(|login| (login, login.connect())).collect();
    for (login, client) in &mut idle {
        assert_eq!(client.line("SELECT DATABASE()"), login.user);
    }
    let memory = stack.gateway.process().allocated_bytes();
    assert!(memory <= 150_000_000, "the gateway holds {memory} bytes");
    // One more is the connection that asks.
    assert!(stack.server.status("Max_used_connections") <= 100 + 1);
}

#[test]
fn idle_pinned_clients_make_way_for_a_tenant_that_has_no_connection() {
    let stack = Stack::with(&[], "[backend]\nmax_connections = 6");
    let hoarder = stack.gateway.create_tenant("hoarder");
    let mut pinned = [(); 2].map(|()| hoarder.connect());
    pinned[0].run("SET @x = 1");
    pinned[1].run_all(&["SET @x = 2", "BEGIN"]);
    assert_eq!(stack.gateway.create_tenant("shop").connect().number("SELECT 1"), 1);
    assert!(pinned[0].query("SELECT @x").is_err());
    assert_eq!(pinned[1].number("SELECT @x"), 2);
}

#[test]
fn one_tenant_cannot_use_up_the_servers_prepared_statements() {
    let stack = Stack::start();
    let mut client = stack.gateway.create_tenant("shop").connect();
    for n in 0..1000 {
        client.run(format!("PREPARE s{n} FROM 'DO 1'"));
    }
    assert_eq!(client.error("PREPARE one_more FROM 'DO 1'").code, 1461);
    client.run_all(&["PREPARE s1 FROM 'DO 2'", "DEALLOCATE PREPARE s0", "PREPARE one_more FROM 'DO 1'"]);
}
