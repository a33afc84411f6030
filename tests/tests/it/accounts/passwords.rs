//! A tenant sets its own password.

use fairgate_tests::wire::Capability;
use fairgate_tests::{Server, Stack};

use super::*;

const BACKEND_HASH: &str = "SELECT HEX(authentication_string) FROM mysql.user WHERE user LIKE 'fg%'";

#[test]
fn a_created_login_changes_its_password_and_never_its_backend_accounts() {
    let Stack { mut gateway, server } = Stack::with(&[], "log.level = 'trace'");
    let mut login = gateway.create_tenant("shop");
    let (mut client, hash) = (login.connect(), server.root().line(BACKEND_HASH));
    let value = if Server::is_mariadb() { "PASSWORD(?)" } else { "?" };
    let forms = [
        &format!("SET PASSWORD = {value}"),
        &format!("set password for 'shop'@'%' = {value};"),
        "ALTER USER USER() IDENTIFIED BY ?",
        "ALTER USER CURRENT_USER IDENTIFIED BY ?",
        "/* x */ ALTER USER `shop` IDENTIFIED BY ?",
    ];
    for (index, form) in forms.iter().enumerate() {
        for is_prepared in [false, true] {
            let password = format!("hush-{index}-{is_prepared}");
            let sql = form.replace('?', &format!("'{password}'"));
            if is_prepared {
                let statement = client.prepare(&sql);
                client.execute(&statement, &[]);
            } else {
                client.run(&sql);
            }
            assert_eq!(login.error().code, 1045, "{sql}");
            login = login.password(&password);
            login.connect().quit();
        }
    }
    for sql in [
        "ALTER USER admin IDENTIFIED BY 'hush'",
        "ALTER USER USER() IDENTIFIED BY ''",
        "ALTER USER USER() IDENTIFIED BY 'hush' REPLACE 'wrong'",
    ] {
        assert_eq!(client.error(sql).code, 1133, "{sql}");
    }
    assert_eq!(server.root().line(BACKEND_HASH), hash);
    assert!(!gateway.process().log().contains("hush"));
    gateway.restart();
    login.at(gateway.address()).connect().quit();
}

#[test]
fn mariadb_admin_changes_a_password() {
    // It sends a hash, which MySQL takes for the password itself.
    if !Server::is_mariadb() {
        return;
    }
    let Stack { gateway, server: _server } = Stack::start();
    let login = gateway.create_tenant("shop");
    run(login.database(None).mariadb_tool("mariadb-admin").args(["password", "other"]), "").success();
    assert_eq!(login.password("other").connect().line("SELECT DATABASE()"), "shop");
}

#[test]
fn a_password_among_other_statements_is_refused_or_undone() {
    let Stack { gateway, server } = Stack::start();
    let login = gateway.create_tenant("shop");
    let mut client = login.with(Capability::CLIENT_MULTI_STATEMENTS).connect();
    let change = if Server::is_mariadb() {
        r#"SET PASSWORD = PASSWORD("mine")"#
    } else {
        r#"ALTER USER USER() IDENTIFIED BY "mine""#
    };
    for sql in
        ["DO 1; ?", "PREPARE s FROM '?'", "CREATE PROCEDURE p() BEGIN ?; END", "SET @a = 1, PASSWORD = 'x'"]
    {
        assert_eq!(client.error(sql.replace('?', change)).code, 1235, "{sql}");
    }
    client.run_all(&[
        "CREATE TABLE users (name TEXT CHARACTER SET latin1, password TEXT)",
        "INSERT INTO users SET password = 'a'",
        "UPDATE users SET name = 'b', password = 'c'",
    ]);

    let backend_user = server.root().line("SELECT user FROM mysql.user WHERE user LIKE 'fg%'");
    let direct = Login::of(server.address(), &backend_user).password("mine").database(None);
    client.run_all(&[&format!("SET @s = '{change}'"), "PREPARE s FROM @s", "EXECUTE s"]);
    if let Ok(mut around) = direct.try_connect() {
        eventually("the direct connection ends", || around.query("SELECT 1").is_err());
    }
    becomes(&direct, false);
    eventually("the tenant is served", || {
        login.try_connect().is_ok_and(|mut client| client.query("SELECT 1").is_ok())
    });
    assert!(gateway.process().log().contains("restoring the password"));
}

#[test]
fn an_adopted_account_changes_its_password_on_the_server() {
    let Stack { gateway, server } = Stack::start();
    let direct = server.create_account("old");
    adopt_all(&gateway);
    let login = gateway.login("old");
    let mut client = login.connect();
    client.run(if Server::is_mariadb() { "SET PASSWORD = PASSWORD('new')" } else { "SET PASSWORD = 'new'" });
    assert_eq!(client.line("SELECT CURRENT_USER()"), "old@%");
    for login in [login, direct] {
        assert_eq!(login.error().code, 1045);
        login.password("new").connect().quit();
    }
}
