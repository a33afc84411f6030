//! `mysql.pass_through`.

use fairgate_tests::{Server, Stack};

use super::*;

#[test]
fn a_listed_account_has_its_own_connection_and_cannot_change_user() {
    let Stack { gateway, server } =
        Stack::with(&[], "[mysql]\npass_through = ['harness']\nmax_pass_through = 2");
    let shop = server.create_account("shop");
    let login = gateway.login("harness").database(Some("shop")).collation(8);
    assert_eq!(login.password("wrong").error().code, 1045);
    let (mut first, mut second) = (login.connect(), login.connect());
    assert_eq!(login.error().code, 1040);
    let facts = first.line("SELECT CURRENT_USER(), DATABASE(), @@character_set_client");
    assert_eq!(facts, "harness@%|shop|latin1");
    assert_eq!(first.line("SELECT REPEAT('x', 3000000)").len(), 3_000_000);
    assert_eq!(first.number(format!("SELECT LENGTH('{}')", "x".repeat(3_000_000))), 3_000_000);

    assert!(second.change_user(&shop).is_err() && second.query("SELECT 1").is_err());
    eventually("its place is free", || login.database(Some("nowhere")).error().code == 1049);
    first.run("CREATE TABLE t SELECT 7 AS a");
    let output = run(login.mariadb_tool("mariadb").args(["-N", "--compress"]), "SELECT a FROM t; SELECT 8");
    assert_eq!(output.success(), "7\n8\n");
}

#[test]
fn the_gateways_unix_user_is_lent_to_no_other_client() {
    let server = Server::start();
    let me = run(program("id").arg("-un"), "").success().trim().to_owned();
    let mut root = server.root();
    root.run(format!("DROP USER IF EXISTS '{me}'@localhost, '{me}'@'127.0.0.1', '{me}'@'::1'"));
    if Server::is_mariadb() {
        root.run(format!(
            "CREATE USER '{me}' IDENTIFIED VIA unix_socket OR mysql_native_password USING PASSWORD('pw')"
        ));
    } else {
        root.run("INSTALL PLUGIN auth_socket SONAME 'auth_socket.so'");
        root.run(format!("CREATE USER '{me}' IDENTIFIED WITH auth_socket"));
    }
    let config = format!("[mysql]\nsocket = 'my.sock'\npass_through = ['{me}']");
    let gateway = Gateway::setup().backend(&server.socket_url()).config(&config).start();

    let over_tcp = gateway.login(&me).database(None);
    assert_eq!([over_tcp.error().code, over_tcp.password("").error().code], [1045; 2]);
    assert_eq!(over_tcp.password("pw").try_connect().is_ok(), Server::is_mariadb());
    let as_itself = on_socket(&gateway.data().join("my.sock"), &["-u", &me], "SELECT CURRENT_USER()");
    assert_eq!(as_itself.success(), format!("{me}@%\n"));

    gateway.write_config("");
    gateway.process().signal(fairgate_tests::Signal::HUP);
    eventually("adoption names the method", || {
        adopt_all(&gateway)["skipped"][format!("{me}@%")] == "logs in by Unix user"
    });
}
