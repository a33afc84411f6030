//! A tenant's further logins, and what the commands say.

use fairgate_tests::Stack;

use super::*;

#[test]
fn a_read_only_login_reads_until_it_is_removed() {
    let Stack { gateway, server } = Stack::start();
    gateway
        .create_tenant("shop")
        .connect()
        .run_all(&["CREATE TABLE t (a INT)", "CREATE PROCEDURE p() DELETE FROM t"]);
    gateway.create_tenant("blog");
    let generated = answer(&gateway, "login add shop writer")["password"].take();
    let login = |name| gateway.login(name).database(Some("shop"));
    login("writer").password(generated.as_str().unwrap()).connect().run("INSERT INTO t VALUES (1)");
    tenant(&gateway, "login add shop reader --read-only --password-stdin", "reader-secret").success();

    let mut reader = login("reader").connect();
    assert_eq!(reader.line("SELECT a FROM t"), "1");
    let refused = ["DELETE FROM t", "DROP TABLE t", "CALL p()", "USE blog"].map(|sql| reader.error(sql).code);
    assert_eq!(refused, [1142, 1142, 1370, 1044]);
    assert!(tenant(&gateway, "login list shop", "").success().contains("read-only"));
    for (arguments, expected) in [
        ("login add blog reader", "already a login of tenant `shop`"),
        ("create reader", "already a login of tenant `shop`"),
        ("login remove shop shop", "first login"),
        ("login remove blog reader", "has no login `reader`"),
    ] {
        assert_refused(tenant(&gateway, arguments, ""), expected);
    }

    answer(&gateway, "login remove shop reader");
    assert!(reader.query("SELECT 1").is_err() && login("reader").try_connect().is_err());
    answer(&gateway, "drop shop --drop-data");
    assert_eq!(server.root().lines("SELECT user FROM mysql.user WHERE user LIKE 'fg%'").len(), 1);
}

#[test]
fn commands_say_what_happened_or_what_to_write() {
    let Stack { gateway, server: _server } = Stack::start();
    gateway.create_tenant("shop");
    for (arguments, expected) in [
        ("set shop plan=observe", "--plan"),
        ("set shop prejudge_mode=false", r#""off", "observe" or "enforce""#),
        ("set shop time_sum=2", "with its unit"),
        ("set shop ban_duration=1M", "minutes or months"),
        ("set shop max_select_rows=2,000,000", "such as 2000000"),
        ("ban shop --for 1M", "minutes or months"),
        ("ban shop --for 10", "with its unit"),
        ("forget shop 00000000000000ab", "has no rule"),
        ("adopt --dry-run", "required"),
    ] {
        assert_refused(tenant(&gateway, arguments, ""), expected);
    }
    for (arguments, expected) in [
        ("unban shop", "was not banned"),
        ("ban shop --for 1m", "is banned"),
        ("unban shop", "Lifted the ban"),
        ("set shop --password-stdin", "password is changed"),
    ] {
        assert!(tenant(&gateway, arguments, "new").success().contains(expected), "{arguments}");
    }
    gateway.write_config("mysql.listen = 'localhost:1'");
    let serve = gateway.cli(&["serve", "--config", gateway.config_file().to_str().unwrap()]);
    assert_refused(serve, "127.0.0.1:");
}
