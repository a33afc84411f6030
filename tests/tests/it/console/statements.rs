//! Listing and killing what runs, and scoring what does not.

use super::*;

#[test]
fn a_kill_reaches_the_statement_that_was_listed_and_no_later_one() {
    let Stack { gateway, .. } = &Stack::start();
    let login = gateway.create_tenant_with("shop", &["max_backend_connections=1"]);
    gateway
        .http("POST", "/api/tenants/shop/logins", Some(json!({ "name": "other", "password": PASSWORD })))
        .success();
    let [mut first, mut second] = [(); 2].map(|()| login.connect());
    let listed = |count: usize| {
        let is_whole = |list: &Value| list["running"] == 1 && list["queued"] == count - 1;
        wait_for("they are listed", || Some(get(gateway, "/api/running")).filter(is_whole))["statements"]
            .take()
    };
    let sleeper =
        std::thread::spawn(move || [(); 2].map(|()| first.query("SELECT SLEEP(600), 'a secret'").map(drop)));
    listed(1);
    let waiter = std::thread::spawn(move || second.error("SELECT 2 + 2").code);
    let both = listed(2);
    assert_eq!(each(&both, "/statement"), json!(["SELECT SLEEP(?), ?", "SELECT ? + ?"]));
    let kill = |one: &Value| format!("/api/tenants/shop/running/{}", one["id"].as_str().unwrap());
    assert_eq!(
        Browser::log_in(gateway, "other", PASSWORD).send("DELETE", &kill(&both[1]), json!({})).status,
        403
    );
    Browser::tenant(gateway, "shop").send("DELETE", &kill(&both[1]), json!({})).success();
    assert_eq!(waiter.join().unwrap(), 1317);

    gateway.http("DELETE", &kill(&both[0]), None).success();
    let next = wait_for("its next statement runs", || {
        Some(listed(1)[0].take()).filter(|one| one["id"] != both[0]["id"])
    });
    assert_eq!(gateway.http("DELETE", &kill(&both[0]), None).status, 404);
    assert_has(&gateway.cli(&["tenant", "running", "shop"]).success(), next["id"].as_str().unwrap());
    gateway.http("DELETE", &(kill(&next) + "?connection=true"), None).success();
    assert!(sleeper.join().unwrap()[1].is_err());
    eventually("nothing runs", || get(gateway, "/api/running")["statements"] == json!([]));
}

#[test]
fn a_statement_is_scored_within_its_tenants_grants_and_does_not_run() {
    let Stack { gateway, server } = &Stack::start();
    let mut client = gateway.create_tenant_with("shop", &["max_unindexed_rows=1000"]).connect();
    gateway.create_tenant("blog");
    ["shop", "blog"].into_iter().for_each(|tenant| server.create_orders(tenant, 20_000));
    client.error("SELECT id FROM orders WHERE note = 'a secret'");
    client.run_all(&["SELECT note FROM orders WHERE id = 5", "INSERT INTO logs.app (n) VALUES (1)"]);
    gateway.cli(&["tenant", "ban", "shop"]).success();
    let browser = Browser::tenant(gateway, "shop");
    let score = |body| browser.send("POST", "/api/tenants/shop/score", body);

    let of_top = |by| {
        score(json!({ "fingerprint": get(gateway, &format!("/api/statements?by={by}"))[0]["fingerprint"] }))
    };
    let refused = of_top("refusals").success();
    assert!(!refused.body.contains("secret"));
    let refused = refused.json();
    assert_eq!(
        [&refused["verdict"], &refused["plan"][0]["access"], &refused["plan"][0]["table"]],
        ["refuse", "ALL", "orders"]
    );
    assert!(refused["plan"][0]["rows"].as_u64() > Some(10_000) && refused["plan"][0]["filtered"].is_number());
    assert_has(refused["advice"].as_str().unwrap(), "(`note`)");
    assert_eq!(score(json!({ "fingerprint": "0000000000000001" })).status, 404);

    let deletion = score(json!({ "sql": "DELETE FROM orders WHERE id < 10;" })).success().json();
    assert_eq!([&deletion["verdict"], &deletion["plan"][0]["key"]], ["pass", "PRIMARY"]);
    score(json!({ "sql": "SELECT 1; DROP TABLE orders" }));
    assert_eq!(server.root().number("SELECT COUNT(*) FROM shop.orders"), 20_000);
    assert_eq!(
        score(json!({ "sql": "timeout | SELECT COUNT(*) FROM app", "database": "logs" })).success().json()["verdict"],
        "pass"
    );
    assert_has(&score(json!({ "sql": "SELECT * FROM blog.orders WHERE note = 'x'" })).body, "command denied");
    assert_has(&score(json!({ "sql": "SELECT 1", "database": "blog" })).body, "has no database");
    assert_has(
        &score(json!({ "sql": "SELECT * FROM orders WHER note = 1" })).body,
        "error in your SQL syntax",
    );
    assert_has(&score(json!({ "sql": "hello" })).body, "its syntax has not been checked");
    assert_has(&score(json!({ "sql": "SELECT nothing FROM orders" })).body, "Unknown column");
    assert_has(
        &gateway.cli(&["tenant", "score", "shop", "SELECT id FROM orders WHERE note = 'x'"]).success(),
        "Try: CREATE INDEX",
    );
    assert_eq!(gateway.usage("shop")["backend_connections"], 0);
}

#[test]
fn slow_plans_get_nobody_banned_and_a_tenants_own_are_rationed() {
    // MySQL does not call a function to make a plan.
    if !fairgate_tests::Server::is_mariadb() {
        return;
    }
    let Stack { gateway, server } = &Stack::start();
    let mut client =
        gateway.create_tenant_with("shop", &["max_slow_statements=1", "slow_threshold=100ms"]).connect();
    server.create_orders("shop", 20_000);
    client.run("CREATE FUNCTION slow() RETURNS INT DETERMINISTIC RETURN BENCHMARK(10000000000, MD5('x'))");
    let score = |browser: &Browser| {
        browser.send(
            "POST",
            "/api/tenants/shop/score",
            json!({ "sql": "SELECT * FROM orders WHERE id > slow()" }),
        )
    };
    let (shop, viewer) = (Browser::tenant(gateway, "shop"), Browser::new_person(gateway, "night", "viewer"));
    assert!((0..10).any(|_| score(&shop).body.contains("has taken too much time")));
    assert!(!score(&viewer).body.contains("too much time"));
    client.run("SELECT 1");
    eventually("it shows as load", || {
        get(gateway, "/api/load?tenant=shop")["statements"][0]["sums"]["server_seconds"].as_f64() > Some(1.0)
    });
}
