//! Whose statement it is, where that depends on the tenant, the login or the command.

use fairgate_tests::wire::{Capability, Command};
use fairgate_tests::{Protocol, eventually};

use super::{outcome, shop_with};

#[test]
fn a_real_database_wins_for_those_who_can_reach_it() {
    let (stack, shop) = shop_with(&[]);
    let owner = stack.gateway.create_tenant("kv");
    owner.connect().run_all(&["CREATE TABLE items (k TEXT)", "INSERT INTO kv.items VALUES ('real')"]);
    stack.server.create_account("old");
    stack.gateway.cli_with_input(&["tenant", "adopt", "old", "--password-stdin"], "old-secret").success();
    let old = stack.gateway.login("old");
    let read = "SELECT k FROM kv.items";
    assert_eq!(owner.database(None).connect().lines(read), ["real"]);
    for login in [&shop, &old] {
        login.connect().run("INSERT INTO kv.items VALUES ('own', '')");
        assert_eq!(login.connect().lines(read), ["own"]);
    }

    let host = stack.server.root().line("SELECT host FROM mysql.user WHERE user = 'old'");
    stack.server.root().run(format!("GRANT SELECT ON kv.items TO old@'{host}'"));
    eventually("the grant is seen", || old.connect().lines(read) == ["real"]);
    for protocol in Protocol::BOTH {
        let mut client = old.database(Some("kv")).connect().using(protocol);
        assert_eq!(client.lines("SHOW TABLES"), ["items"]);
        assert_eq!(client.lines("SELECT * FROM items"), ["real"]);
        assert_eq!(client.lines("SHOW DATABASES LIKE 'kv'"), ["kv"]);
    }
    assert_eq!(shop.connect().lines(read), ["own"]);
}

#[test]
fn the_schema_can_be_renamed_and_switched_off() {
    let (stack, login) = shop_with(&[]);
    let mut client = login.connect();
    client.run("INSERT INTO kv.items VALUES ('a', '1')");
    assert_eq!(client.line("SELECT v FROM kv.items"), "1");
    stack.gateway.set_limits("shop", &["kv_schema=store"]);
    assert_eq!(client.line("SELECT store.incr('a')"), "2");
    assert_eq!(client.error("SELECT v FROM kv.items").code, 1142);
    assert!(client.error("SELECT DISTINCT v FROM store.items").message.contains("FROM store.boards"));
    let prepared = client.prepare("SELECT v FROM store.items");

    stack.gateway.set_limits("shop", &["kv_enabled=false"]);
    assert_eq!(client.error("SELECT v FROM store.items").code, 1142);
    assert!(client.try_execute(&prepared, &Default::default()).is_err());
    assert!(client.lines("SHOW DATABASES LIKE 'store'").is_empty());
    assert_eq!(login.database(Some("store")).error().code, 1044);
}

#[test]
fn it_is_selected_at_login_or_by_a_command_and_left_with_the_user() {
    let (_stack, login) = shop_with(&[]);
    let mut client = login.database(Some("kv")).with(Capability::CLIENT_SESSION_TRACK).connect();
    assert_eq!(client.line("SELECT incr('n')"), "1");
    assert!(client.line("SHOW PROCESSLIST").contains("|kv|Query|"));
    client.command(Command::COM_INIT_DB, b"shop").unwrap();
    client.run_all(&["BEGIN", "CREATE TEMPORARY TABLE counters (n INT)"]);
    assert!(client.command(Command::COM_INIT_DB, b"kv").unwrap().rest.ends_with(b"\x02kv"));
    assert_eq!(client.line("SELECT n FROM counters"), "1");
    assert_eq!(client.line("SELECT DATABASE(), COUNT(*) FROM shop.counters"), "kv|0");
    client.command(Command::COM_RESET_CONNECTION, b"").unwrap();
    assert_eq!(client.line("SELECT DATABASE()"), "kv");
    client.change_user(&login).unwrap();
    assert_eq!(client.line("SELECT DATABASE()"), "shop");
}

#[test]
fn a_command_of_several_statements_keeps_to_one_route() {
    let (_stack, login) = shop_with(&[]);
    let script = "INSERT INTO kv.items VALUES ('a', ';'); USE kv; SELECT * FROM items; DELETE FROM items;";
    assert_eq!(login.connect().error(script).code, 1064);
    let mut client = login.with(Capability::CLIENT_MULTI_STATEMENTS).connect();
    assert_eq!(outcome(&client.query(script)), ["ok 1", "ok 0", "a|;", "ok 1"]);
    assert_eq!(client.error("SELECT incr('n'); SELECT * FROM nothing; SELECT incr('n')").code, 1146);
    assert_eq!(client.error("SELECT incr('n'); SELECT 1").code, 13026);
    assert_eq!(client.line("SELECT n FROM counters"), "1");
    assert_eq!(outcome(&client.query("USE shop; CREATE TABLE items (k INT); SELECT DATABASE()"))[2], "shop");
}
