//! Several ports, and the Unix socket.

use std::os::unix::fs::PermissionsExt;

use fairgate_tests::{Server, Signal, Stack, free_address};

use super::{on_socket, refusal};

#[test]
fn every_address_and_the_socket_serve_and_a_stale_socket_is_replaced() {
    let second = free_address();
    let mut stack =
        Stack::with(&[], &format!("[mysql]\nlisten = ['127.0.0.1:0', '{second}']\nsocket = 'my.sock'"));
    let (login, socket) = (stack.gateway.create_tenant("shop"), stack.gateway.data().join("my.sock"));
    for login in [&login, &login.at(second)] {
        assert_eq!(login.connect().line("SELECT DATABASE()"), "shop");
    }
    assert_eq!(socket.metadata().unwrap().permissions().mode() & 0o777, 0o777);

    stack.gateway.stop(Signal::KILL);
    assert!(socket.exists());
    stack.gateway.restart();
    assert_eq!(on_socket(&socket, &login, "SELECT 5").success().trim(), "5");
    stack.gateway.stop(Signal::TERM);
    assert!(!socket.exists());
}

#[test]
fn a_live_socket_or_another_file_is_left_alone() {
    let server = Server::start();
    let login = server.create_account("shop");
    let file = server.socket().with_file_name("accounts.sql");
    for path in [&server.socket(), &file] {
        assert!(refusal(&server.url(), &format!("mysql.socket = {path:?}")).contains("mysql.socket"));
    }
    assert!(file.is_file());
    assert_eq!(on_socket(&server.socket(), &login, "SELECT 5").success().trim(), "5");
}
