//! The `fairgate tenant` commands and the API behind them.

use std::{fs, thread};

use fairgate_tests::{Finished, Gateway, Login, Server, Signal, Stack, eventually, free_address, run, sized};
use serde_json::{Value, json};

const ACCOUNTS: &str = "SELECT user FROM mysql.user WHERE user LIKE 'fg%'";

/// Runs `fairgate tenant` with arguments that hold no spaces.
pub fn tenant(gateway: &Gateway, arguments: &str, input: &str) -> Finished {
    gateway.cli_with_input(&["tenant"].into_iter().chain(arguments.split(' ')).collect::<Vec<_>>(), input)
}

#[track_caller]
pub fn answer(gateway: &Gateway, arguments: &str) -> Value {
    tenant(gateway, &format!("{arguments} --json"), "").success().parse().unwrap()
}

#[track_caller]
pub fn assert_refused(finished: Finished, expected: &str) {
    let said = finished.failure();
    assert!(said.contains(expected), "{said}");
}

fn adopt(gateway: &Gateway, user: &str, options: &str) -> Finished {
    tenant(gateway, &format!("adopt {user} --password-stdin --json{options}"), &format!("{user}-secret\r\n"))
}

#[test]
fn create_grants_one_database_and_keeps_the_password_to_itself() {
    let Stack { gateway, server } =
        Stack::with(&["--sql-mode=ANSI,NO_BACKSLASH_ESCAPES"], "log.level = 'trace'");
    let created = answer(&gateway, "create shop --database a_b%`';é");
    let password = created["password"].as_str().unwrap();
    let mut root = server.root();
    let grants = "SELECT db, trigger_priv, event_priv, grant_priv FROM mysql.db WHERE user LIKE 'fg%'";
    assert_eq!(root.lines(grants), [r"a\_b\%`';é|Y|N|N"]);

    for user in ["shop".into(), root.line(ACCOUNTS)] {
        assert!(
            Login::of(server.address(), &user).password(password).database(None).try_connect().is_err(),
            "{user} went around the gateway"
        );
    }
    let stored =
        ["control.db", "control.db-wal"].map(|file| fs::read(gateway.data().join(file)).unwrap()).concat();
    let seen = [
        String::from_utf8_lossy(&stored).into(),
        gateway.process().log(),
        answer(&gateway, "show shop").to_string(),
    ];
    assert!(seen.iter().all(|text| !text.contains(password) && !text.contains("admin-secret")));
}

#[test]
fn create_refuses_what_is_taken_or_unsafe() {
    let Stack { gateway, server } = Stack::start();
    gateway.create_tenant("shop");
    server.create_account("old");
    server.root().run("GRANT SELECT ON `old%`.* TO old");
    adopt(&gateway, "old", "").success();
    server.root().run("CREATE DATABASE legacy");
    for (arguments, expected) in [
        ("shop --database other", "tenant `shop` already exists"),
        ("other --database SHOP --reuse-database", "belongs to tenant `shop`"),
        ("legacy", "already exists on the server"),
        ("other --database MySQL --reuse-database", "server's own databases"),
        ("older", "lets tenant `old` into"),
        ("other --plan gold", "choose one of default, hosting, observe"),
        ("a/b", "a tenant's name is"),
        ("other --password-stdin", "holds no password"),
    ] {
        assert_refused(tenant(&gateway, &format!("create {arguments}"), ""), expected);
    }
    assert_eq!(server.root().lines(ACCOUNTS).len(), 1);
}

#[test]
fn create_works_beside_an_anonymous_account_and_partial_revokes() {
    let Stack { gateway, server } = Stack::start();
    let mut root = server.root();
    root.run_all(&[
        "CREATE USER admin@'127.0.0.1' IDENTIFIED BY 'admin-secret'",
        "GRANT ALL ON *.* TO admin@'127.0.0.1' WITH GRANT OPTION",
        "CREATE USER ''@'127.0.0.1'",
    ]);
    if !Server::is_mariadb() {
        root.run("SET GLOBAL partial_revokes = ON");
    }
    let created = answer(&gateway, "create a_b");
    assert!(created["logins"][0]["account"].as_str().unwrap().ends_with("@127.0.0.1"), "{created}");
}

/// On MySQL, each first login there takes a path of its own.
#[test]
fn create_and_adopt_work_over_a_unix_socket() {
    let server = Server::start();
    let gateway = Gateway::setup().backend(&server.socket_url()).start();
    server.create_account("old");
    answer(&gateway, "create shop");
    assert_refused(tenant(&gateway, "adopt old --password-stdin", "wrong"), "check the password");
    adopt(&gateway, "old", "").success();
    assert_eq!(answer(&gateway, "list").as_array().unwrap().len(), 2);
}

#[test]
fn a_failed_create_undoes_itself() {
    let Stack { gateway, server } = Stack::start();
    let mut root = server.root();
    root.run("REVOKE TRIGGER ON *.* FROM admin");
    assert_refused(tenant(&gateway, "create shop", ""), "cannot grant `shop`");
    assert!(root.lines(ACCOUNTS).is_empty() && root.lines("SHOW DATABASES LIKE 'shop'").is_empty());
    root.run("GRANT TRIGGER ON *.* TO admin");
    answer(&gateway, "create shop");
}

#[test]
fn a_crash_during_create_does_not_wedge_the_name() {
    let Stack { mut gateway, server } = Stack::start();
    gateway.create_tenant("other");
    let mut blocker = server.root();
    blocker.run("LOCK TABLES mysql.db READ");
    let mut watcher = server.root();
    let mut creating = || {
        watcher.number("SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE 'CREATE USER%'")
            > 0
    };
    thread::scope(|scope| {
        scope.spawn(|| tenant(&gateway, "create shop", "").failure());
        eventually("the account is being created", &mut creating);
        // What needs no server does not wait for it.
        answer(&gateway, "ban other");
        gateway.process().signal(Signal::KILL);
    });
    blocker.run("UNLOCK TABLES");
    eventually("the statement ends", || !creating());
    gateway.wait();
    gateway.restart();
    answer(&gateway, "create shop");
    assert_eq!(server.root().lines(ACCOUNTS).len(), 2);
}

#[test]
fn drop_keeps_the_data_for_a_later_tenant_unless_told_otherwise() {
    let Stack { gateway, mut server } = Stack::start();
    let first = answer(&gateway, "create shop");
    server.create_small_table("shop");
    answer(&gateway, "drop shop");
    assert!(server.root().lines(ACCOUNTS).is_empty());
    assert_refused(tenant(&gateway, "create shop", ""), "--reuse-database");

    let second = answer(&gateway, "create shop --reuse-database");
    assert_ne!(first["id"], second["id"]);
    assert_eq!(first["logins"], second["logins"], "definers name the account");
    assert_eq!(server.root().lines("SHOW TABLES FROM shop"), ["t"]);

    answer(&gateway, "create blog");
    server.kill();
    assert_refused(tenant(&gateway, "drop shop --drop-data", ""), "cannot use the backend");
    answer(&gateway, "drop blog");
    server.restart();
    answer(&gateway, "drop shop --drop-data");
    let mut root = server.root();
    assert!(root.lines(ACCOUNTS).is_empty() && root.lines("SHOW DATABASES LIKE 'shop'").is_empty());
}

#[test]
fn adopt_leaves_the_account_as_it_is() {
    let Stack { gateway, server } = Stack::start();
    let mut root = server.root();
    root.run_all(&[
        "CREATE DATABASE wp_1",
        "CREATE DATABASE wp_2",
        "CREATE USER 'w/p'@'127.0.0.%' IDENTIFIED BY 'w/p-secret'",
        r"GRANT ALL ON `wp\_%`.* TO 'w/p'@'127.0.0.%'",
    ]);
    let state = ["SHOW GRANTS FOR", "SHOW CREATE USER"].map(|show| format!("{show} 'w/p'@'127.0.0.%'"));
    let before = state.each_ref().map(|sql| root.lines(sql));
    assert_refused(tenant(&gateway, "adopt w/p --password-stdin", "wrong"), "check the password");
    assert_refused(adopt(&gateway, "w/p", " --database nope"), "no grants on a database `nope`");

    let adopted: Value = adopt(&gateway, "w/p", "").success().parse().unwrap();
    assert_eq!((&adopted["plan"], &adopted["databases"]), (&json!("observe"), &json!(["wp_1", "wp_2"])));
    assert_eq!(adopted["logins"][0]["host"], "127.0.0.%");
    assert_refused(tenant(&gateway, "set w/p --password-stdin", "new"), "on the server first");
    answer(&gateway, "drop w/p --drop-data");
    assert_eq!(state.each_ref().map(|sql| root.lines(sql)), before);
}

#[test]
fn adopt_refuses_an_account_that_reaches_too_far() {
    let Stack { gateway, server } = Stack::start();
    gateway.create_tenant("shop");
    let mut root = server.root();
    root.run_all(&[
        "CREATE ROLE deep",
        "CREATE ROLE near",
        "GRANT FILE ON *.* TO deep",
        "GRANT deep TO near",
    ]);
    for (user, grant, expected) in [
        ("a", "PROCESS ON *.*", "global privileges (PROCESS)"),
        ("b", "near", "global privileges (FILE)"),
        ("c", "SELECT ON mysql.db", "own database `mysql`"),
        ("d", "SELECT ON `%`.*", "own database"),
        ("e", "SELECT ON shop.*", "belongs to tenant `shop`"),
    ] {
        server.create_account(user);
        root.run(format!("GRANT {grant} TO {user}"));
        assert_refused(adopt(&gateway, user, ""), expected);
    }
    assert!(adopt(&gateway, "e", " --database e").success().contains("also let it into `shop`"));
}

#[test]
fn limits_bans_and_rules_outlive_a_restart() {
    let Stack { mut gateway, server: _server } = Stack::start();
    gateway.create_tenant("shop");
    answer(&gateway, "set shop time_sum=2s max_tables=1_000 max_bytes=1234567B pooling=false");
    answer(&gateway, "set shop --plan observe --unset time_sum");
    assert_refused(tenant(&gateway, "set shop --plan default max_wait=0s", ""), "max_wait: must be at least");
    assert_refused(tenant(&gateway, "set shop --unset max_wai", ""), "no such limit");
    assert_refused(tenant(&gateway, "deny shop 12ab", ""), "16 hex digits");
    assert_refused(tenant(&gateway, "ban nobody", ""), "there is no tenant `nobody`");
    for change in
        ["allow shop 00000000000000AB", "deny shop ffffffffffffffff", "forget shop 00000000000000ab"]
    {
        answer(&gateway, change);
    }
    answer(&gateway, "ban shop --for 1h --reason unpaid");

    gateway.stop(Signal::KILL);
    gateway.restart();
    let shown = answer(&gateway, "show shop");
    assert_eq!(shown["overrides"], json!({"max_tables": 1000, "max_bytes": "1234567 B", "pooling": false}));
    assert_eq!((&shown["plan"], &shown["limits"]["time_sum"]), (&json!("observe"), &json!("10s")));
    assert_eq!(shown["rules"], json!({"ffffffffffffffff": "deny"}));
    assert!(tenant(&gateway, "show shop", "").success().contains("unpaid"));
    assert!(answer(&gateway, "unban shop")["ban"].is_null());
    answer(&gateway, "ban shop --for 50ms");
    eventually("the ban ends", || answer(&gateway, "list")[0]["ban"].is_null());
}

#[test]
fn logins_follow_the_tenants_password_and_end_with_it() {
    let Stack { gateway, server } = Stack::start();
    let generated = answer(&gateway, "create shop")["password"].take();
    let login = gateway.login("shop").password(generated.as_str().unwrap());
    login.connect().quit();
    tenant(&gateway, "set shop --password-stdin", "pass word\n").success();
    assert_eq!(login.error().code, 1045);
    let mut client = login.password("pass word").connect();
    client.run_all(&["CREATE TABLE t (a INT)", "BEGIN", "INSERT INTO t VALUES (1)"]);
    answer(&gateway, "drop shop --drop-data");
    assert!(client.query("SELECT 1").is_err());

    server.create_account("old");
    adopt(&gateway, "old", "").success();
    assert_eq!(gateway.login("old").connect().line("SELECT CURRENT_USER()"), "old@%");
    server.root().run("ALTER USER old IDENTIFIED BY 'changed'");
    tenant(&gateway, "set old --password-stdin", "changed").success();
    assert_eq!(gateway.login("old").password("changed").connect().line("SELECT DATABASE()"), "old");
}

#[test]
fn the_api_checks_tokens_and_answers_in_json() {
    let Stack { gateway, server: _server } = Stack::start();
    let (admin, read) = (gateway.token("admin"), gateway.token("read"));
    for (token, method, path, body, status) in [
        (None, "GET", "/api/tenants", None, 401),
        (Some(&admin[1..]), "GET", "/metrics", None, 401),
        (Some(&read), "POST", "/api/tenants", Some(json!({"name": "shop"})), 403),
        (Some(&admin), "POST", "/api/tenants", Some(json!({"name": "shop", "pasword": "x"})), 400),
        (Some(&admin), "POST", "/api/tenants", Some(json!({"name": "shop", "password": 7654321})), 400),
        (Some(&admin), "POST", "/api/tenants", Some(json!({"name": "x".repeat(66_000)})), 413),
        (Some(&admin), "DELETE", "/api/tenants/shop?drop_data=maybe", None, 400),
        (Some(&admin), "PUT", "/api/plans", Some(json!({})), 405),
        (Some(&read), "GET", "/api/tenants/shop", None, 404),
        (None, "GET", "/api/nothing", None, 404),
    ] {
        let reply = gateway.http_as(token, method, path, body);
        assert_eq!(reply.status, status, "{method} {path}: {reply:?}");
        assert!(reply.json()["error"].is_string() && !reply.body.contains("7654321"), "{reply:?}");
    }
    gateway.http_as(None, "GET", "/healthz", None).success();
    assert_eq!(gateway.http_as(Some(&read), "GET", "/api/plans", None).json()[2]["name"], "observe");

    let description = gateway.http_as(None, "GET", "/api/openapi.json", None).success();
    let document = description.json();
    assert!(document["paths"]["/api/tenants/{name}/ban"]["put"].is_object());
    for reference in description.body.split(r##""$ref":"#"##).skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer} is missing");
    }

    let mut remote = Gateway::command();
    remote
        .args(["tenant", "list", "--json"])
        .env("FAIRGATE_URL", gateway.endpoint("http"))
        .env("FAIRGATE_TOKEN", read);
    remote
        .env("ALL_PROXY", format!("http://{}", free_address()))
        .env_remove("NO_PROXY")
        .env_remove("no_proxy");
    assert_eq!(run(&mut remote, "").success(), "[]\n");
}

#[test]
fn of_racing_creates_one_wins() {
    let Stack { gateway, server } = Stack::start();
    let tenants = sized(25, 1_000);
    let create_all = || {
        let create = |n| gateway.http("POST", "/api/tenants", Some(json!({"name": format!("t{n}")}))).status;
        (0..tenants)
            .map(create)
            .inspect(|status| assert!([201, 409].contains(status)))
            .filter(|status| *status == 201)
            .count()
    };
    let created: usize = thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(create_all)).map(|racer| racer.join().unwrap()).iter().sum()
    });
    assert_eq!((created, server.root().lines(ACCOUNTS).len()), (tenants, tenants));
}
