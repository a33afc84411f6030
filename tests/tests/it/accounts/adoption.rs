//! `tenant adopt --all`, and following the server afterwards.

use std::time::Instant;

use fairgate_tests::{Scratch, Server, Stack, sized};
use serde_json::json;

use super::*;

#[test]
fn accounts_are_grouped_and_log_in_with_passwords_that_fairgate_was_never_told() {
    let Stack { mut gateway, server } = Stack::with(&[], "mysql.socket = 'my.sock'");
    run_each(&server, ["ann_wp", "ann_crm", "bob", "odd_one"].iter().flat_map(|user| account(user, "%")));
    let scratch = Scratch::create();
    let map = scratch.write("map.csv", "user,tenant\r\nodd_one,bob\r\nghost,bob\r\n");
    let command = format!("adopt --all --prefix --map {}", map.display());

    let expected = json!({"ann": ["ann_crm", "ann_wp"], "bob": ["bob", "odd_one"]});
    assert_eq!(answer(&gateway, &format!("{command} --dry-run"))["adopted"], expected);
    assert_eq!(answer(&gateway, "list"), json!([]));
    let report = tenant(&gateway, &command, "").success();
    assert!(report.contains("Adopted 4 users into 2 tenants") && report.contains("`ghost`"), "{report}");
    assert_eq!(answer(&gateway, "show ann")["databases"], json!(["ann_crm", "ann_wp"]));
    assert_eq!(answer(&gateway, &command)["adopted"], json!({}));

    for plugin in ["mysql_native_password", "caching_sha2_password"] {
        // Each start forgets what earlier logins revealed.
        gateway.restart();
        let login = gateway.login("ann_wp").plugin(plugin);
        for _ in 0..2 {
            assert_eq!([login.password("wrong").error().code, login.password("").error().code], [1045; 2]);
            assert_eq!(login.connect().line("SELECT CURRENT_USER()"), "ann_wp@%");
        }
        let mut client = login.connect();
        client.change_user(&gateway.login("bob")).unwrap();
        assert_eq!(client.error("USE ann_wp").code, 1044);
        let socket = gateway.data().join("my.sock");
        assert_eq!(on_socket(&socket, &["-uann_crm", "-pann_crm-secret"], "SELECT 5").success(), "5\n");
    }
}

#[test]
fn a_native_hash_serves_on_a_server_that_prefers_another_method() {
    let options: &[&str] = if Server::is_mariadb() { &[] } else { &["--mysql-native-password=ON"] };
    let Stack { gateway, server } = Stack::with(options, "");
    server.create_account("old");
    if !Server::is_mariadb() {
        server.root().run("ALTER USER old IDENTIFIED WITH mysql_native_password BY 'old-secret'");
    }
    adopt_all(&gateway);
    let mut client = gateway.login("old").connect();
    client.run("SET @pinned = 1");
    client.change_user(&gateway.login("old")).unwrap();
    assert_eq!(client.line("SELECT CURRENT_USER(), @pinned"), "old@%|NULL");
}

#[test]
fn accounts_that_cannot_be_kept_apart_are_skipped_with_the_reason() {
    let Stack { gateway, server } = Stack::start();
    gateway.create_tenant("shop");
    let users = ["boss", "actor", "locked", "open", "secure", "spy", "shop_x", "twin", "same"];
    run_each(&server, users.iter().flat_map(|user| account(user, "%")));
    run_each(
        &server,
        [account("far", "10.%"), account("twin", "127.0.0.1"), account("same", "127.0.0.1")].concat(),
    );
    run_each(
        &server,
        [
            "GRANT PROCESS ON *.* TO boss",
            "CREATE ROLE deep, near",
            "GRANT FILE ON *.* TO deep",
            "GRANT deep TO near",
            "GRANT near TO actor",
            "ALTER USER `locked` ACCOUNT LOCK",
            "ALTER USER `open` IDENTIFIED BY ''",
            "ALTER USER `secure` REQUIRE SSL",
            "GRANT SELECT ON mysql.db TO spy",
            "GRANT SELECT ON boss.* TO twin@'127.0.0.1'",
            "CREATE USER idle IDENTIFIED BY 'x', ''@'10.9.9.9'",
        ],
    );
    let report = adopt_all(&gateway);
    assert_eq!(report["adopted"], json!({"same": ["same"], "twin": ["twin"]}));
    for (name, reason) in [
        ("boss@%", "global privileges"),
        ("actor@%", "global privileges"),
        ("locked@%", "is locked"),
        ("open@%", "no password"),
        ("secure@%", "REQUIRE"),
        ("spy@%", "`mysql`"),
        ("shop_x@%", "created tenant `shop`"),
        ("far@10.%", "gateway's address"),
        ("twin@%", "as 'twin'@'127.0.0.1', which has other grants"),
        ("idle@%", "no database"),
        ("@10.9.9.9", "anonymous"),
    ] {
        assert!(
            report["skipped"][name].as_str().is_some_and(|said| said.contains(reason)),
            "{name}: {report:#}"
        );
    }
    assert!(report["skipped"]["same@%"].is_null());
    assert_eq!(gateway.login("boss").error().code, 1045);
}

#[test]
fn a_remote_client_gains_nothing_from_the_gateways_address() {
    let config = "[mysql]\nproxy_protocol_from = ['127.0.0.1']\npass_through = ['dba']";
    let Stack { gateway, server } = Stack::with(&[], config);
    let rows = [
        ("near", "127.0.0.1"),
        ("dba", "127.0.0.1"),
        ("twin", "127.0.0.1"),
        ("twin", "%"),
        ("same", "127.0.0.1"),
        ("same", "%"),
    ];
    run_each(&server, rows.iter().flat_map(|(user, host)| account(user, host)));
    server.root().run("GRANT SELECT ON near.* TO twin@'127.0.0.1'");
    adopt_all(&gateway);
    let from = |address: &str, user| {
        gateway.login(user).preamble(format!("PROXY TCP4 {address} 127.0.0.1 4000 3307\r\n").as_bytes())
    };
    for user in ["near", "twin", "dba"] {
        becomes(&from("127.0.0.1", user), true);
        assert_eq!(from("192.0.2.7", user).error().code, 1045, "{user}");
    }
    assert_eq!(from("192.0.2.7", "same").connect().line("SELECT CURRENT_USER()"), "same@127.0.0.1");
}

#[test]
fn an_anonymous_account_that_hides_another_is_named() {
    let Stack { gateway, server } = Stack::start();
    server.create_account("old");
    server.root().run_all(&[
        "CREATE USER admin@'127.0.0.1' IDENTIFIED BY 'admin-secret'",
        "GRANT ALL ON *.* TO admin@'127.0.0.1' WITH GRANT OPTION",
        "CREATE USER ''@'127.0.0.1'",
    ]);
    assert_refused(tenant(&gateway, "adopt old --password-stdin", "old-secret"), "''@'127.0.0.1'");
}

#[test]
fn a_control_panels_changes_apply_by_themselves() {
    let Stack { gateway, server } = Stack::start();
    run_each(&server, [account("ann_wp", "%"), account("solo", "%")].concat());
    tenant(&gateway, "adopt solo --password-stdin", "solo-secret").success();
    adopt_all(&gateway);
    let mut root = server.root();
    for user in ["ann_wp", "solo"] {
        let old = gateway.login(user);
        let mut client = old.connect();
        client.run("CREATE TABLE t (a INT)");
        root.run(format!("ALTER USER {user} IDENTIFIED BY 'new'"));
        becomes(&old, false);
        eventually("the old password's client is closed", || client.query("SELECT 1").is_err());

        let new = old.password("new");
        let mut client = new.connect();
        client.run("INSERT INTO t VALUES (1)");
        root.run(format!("REVOKE INSERT ON `{}`.* FROM {user}", user.replace('_', r"\_")));
        let revoked = Instant::now();
        eventually("the grant ends", || client.query("INSERT INTO t VALUES (1)").is_err());
        assert!(revoked.elapsed().as_secs() < 45, "it ended only with the pooled connection");

        for (change, is_served) in [
            ("ALTER USER ? ACCOUNT LOCK", false),
            ("ALTER USER ? ACCOUNT UNLOCK", true),
            ("GRANT PROCESS ON *.* TO ?", false),
            ("REVOKE PROCESS ON *.* FROM ?", true),
            ("DROP USER ?", false),
        ] {
            root.run(change.replace('?', user));
            becomes(&new.database(None), is_served);
        }
        assert!(client.query("SELECT 1").is_err());
    }

    run_each(&server, [account("ann_crm", "%"), account("cy_wp", "%")].concat());
    becomes(&gateway.login("cy_wp"), true);
    assert_eq!(answer(&gateway, "show ann")["databases"], json!(["ann_crm"]));
    answer(&gateway, "drop cy");
    run_each(&server, account("dee", "%"));
    becomes(&gateway.login("dee"), true);
    assert_eq!(gateway.login("cy_wp").error().code, 1045, "a dropped tenant stays dropped");
}

#[test]
fn drop_data_spares_what_is_not_the_tenants_alone() {
    let Stack { gateway, server } = Stack::start();
    run_each(&server, ["ann_own", "ann_lent", "bob"].iter().flat_map(|user| account(user, "%")));
    let grants = [
        "CREATE DATABASE news",
        "GRANT SELECT ON news.* TO ann_own",
        r"GRANT SELECT ON `ann\_lent`.* TO bob",
    ];
    run_each(&server, grants);
    adopt_all(&gateway);
    let dropped = answer(&gateway, "drop ann --drop-data");
    assert_eq!(dropped["databases"], json!(["ann_own"]));
    assert_eq!(dropped["kept"]["ann_lent"], "tenant `bob` uses it");
    let left = server.root().lines("SHOW DATABASES");
    assert_eq!(["ann_own", "ann_lent", "news"].map(|name| left.contains(&name.into())), [false, true, true]);
}

#[test]
fn many_accounts_are_adopted_at_scale() {
    let Stack { gateway, server } = Stack::start();
    let count = sized(150, 3_000);
    run_each(&server, (0..count).flat_map(|n| account(&format!("site{n}_wp"), "%")));
    let started = Instant::now();
    assert_eq!(adopt_all(&gateway)["adopted"].as_object().unwrap().len(), count);
    println!("adopted {count} accounts in {:?}", started.elapsed());
    let login = gateway.login("site99_wp");
    login.connect().quit();
    server.root().run("ALTER USER site99_wp IDENTIFIED BY 'new'");
    let changed = Instant::now();
    becomes(&login.password("new"), true);
    println!("a new password applied in {:?}", changed.elapsed());
}

#[test]
fn a_narrow_row_does_not_get_the_rights_of_a_wider_one() {
    let Stack { gateway, server } = Stack::with(&[], "mysql.socket = 'my.sock'");
    run_each(&server, [account("ann", "%"), account("bob", "%"), account("bob", "localhost")].concat());
    server.root().run_all(&[
        "CREATE USER ann@'10.%' IDENTIFIED BY 'ann-secret'",
        "GRANT SELECT ON ann.* TO ann@'10.%'",
        "ALTER USER bob@localhost ACCOUNT LOCK",
    ]);
    let report = adopt_all(&gateway);
    assert!(
        report["skipped"]["ann@10.%"].as_str().is_some_and(|why| why.contains("other grants")),
        "{report:#}"
    );
    // This server resolves no names, so a TCP client on loopback is not `localhost`.
    becomes(&gateway.login("bob"), true);
    on_socket(&gateway.data().join("my.sock"), &["-ubob", "-pbob-secret"], "SELECT 1").failure();
}
