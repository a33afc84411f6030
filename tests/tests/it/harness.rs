//! The harness's own promises, on which the other tests' verdicts rest.

use fairgate_tests::wire::Error;
use fairgate_tests::{Protocol, Server};

#[test]
fn both_protocols_spell_values_alike() {
    let server = Server::start();
    let login = server.create_account("shop");
    for protocol in Protocol::BOTH {
        let line = login.connect().using(protocol).line("SELECT -7, NULL, 'é', 1.50, DATE '2020-02-03'");
        assert_eq!(line, "-7|NULL|é|1.50|2020-02-03");
    }
}

#[test]
fn a_server_keeps_its_data_over_a_restart_and_ends_when_dropped() {
    let mut server = Server::start();
    let login = server.create_account("shop");
    login.connect().run("CREATE TABLE t AS SELECT 5 AS v");
    server.restart();
    let mut client = login.connect();
    assert_eq!(client.line("SELECT v FROM t"), "5");
    drop(server);
    assert_eq!(client.query("SELECT 1"), Err(Error::Closed));
}
