//! Who may reach which logs.

use serde_json::json;

use super::*;

#[test]
fn a_tenant_sees_only_its_own_logs_even_through_the_caches() {
    let (stack, shop, mut client) = shop_with("", &[]);
    let (gateway, blog) = (&stack.gateway, stack.gateway.create_tenant("blog"));
    ship(gateway, &shop, numbered(0..3));
    assert_eq!(client.number("SELECT COUNT(*) FROM logs.app"), 3);
    assert_eq!(in_utc(&blog).error("SELECT COUNT(*) FROM logs.app").code, 1146);
    ship(gateway, &blog, numbered(0..5));
    assert_eq!(in_utc(&blog).number("SELECT COUNT(*) FROM logs.app"), 5);

    assert_eq!(gateway.post(&shop.password("wrong"), "/api/logs/app", &[], numbered(0..1)).status, 401);
    assert_eq!(gateway.post(&blog, "/api/tenants/shop/logs/app", &[], numbered(0..1)).status, 403);
    let query = json!({"sql": "SELECT * FROM app"});
    assert_eq!(
        gateway.post(&blog, "/api/query", &[], json!({"sql": "SELECT * FROM shop.app"}).to_string()).status,
        400
    );
    assert_eq!(
        gateway.http_as(Some(&gateway.token("read")), "POST", "/api/tenants/shop/query", Some(query)).status,
        403
    );

    let reader = gateway.login("reader").database(None);
    gateway
        .http(
            "POST",
            "/api/tenants/shop/logins",
            Some(json!({"name": "reader", "password": reader.password, "read_only": true})),
        )
        .success();
    assert_eq!(gateway.post(&reader, "/api/logs/app", &[], numbered(0..1)).status, 403);
    for write in
        ["INSERT INTO logs.app (n) VALUES (1)", "DROP TABLE logs.app", "ALTER TABLE logs.app TTL = 1 SECOND"]
    {
        assert_eq!(reader.connect().error(write).code, 1142, "{write}");
    }
    assert_eq!(reader.connect().number("SELECT COUNT(*) FROM logs.app"), 3);

    for (limit, status) in [("allowed_networks=192.0.2.0/24", 401), ("logs_enabled=false", 403)] {
        let login = gateway.create_tenant_with(&format!("t{status}"), &[limit]);
        assert_eq!(gateway.post(&login, "/api/logs/app", &[], numbered(0..1)).status, status);
    }
    gateway.cli(&["tenant", "ban", "blog", "--reason", "unpaid"]).success();
    assert_eq!(gateway.post(&blog, "/api/logs/app", &[], numbered(0..1)).status, 403);
}

#[test]
fn a_real_database_called_logs_wins_and_the_schema_can_be_renamed() {
    let stack = Stack::start();
    let login = stack.gateway.login("shop").database(Some("logs"));
    stack
        .gateway
        .http(
            "POST",
            "/api/tenants",
            Some(json!({"name": "shop", "password": login.password, "database": "logs"})),
        )
        .success();
    let mut client = login.connect();
    client.run("CREATE TABLE logs.app AS SELECT 'server' AS place");
    stack.gateway.set_limits("shop", &["logs_schema=events"]);
    client.run("INSERT INTO events.app (place) VALUES ('gateway')");
    assert_eq!(
        [client.line("SELECT place FROM logs.app"), client.line("SELECT place FROM events.app")],
        ["server", "gateway"]
    );
}

#[test]
fn a_dropped_tenants_logs_are_kept_until_the_dba_erases_them() {
    let (stack, login, mut client) = shop_with("", &[]);
    ship(&stack.gateway, &login, numbered(0..3));
    client.run("ALTER TABLE logs.app FLUSH");
    let id = stack.gateway.http("DELETE", "/api/tenants/shop", None).success().json()["kv_id"].take();
    let folder =
        stack.gateway.data().join("logs/segments").join(id.as_str().unwrap().trim_start_matches('0'));
    assert_eq!(folder.read_dir().unwrap().count(), 2);
    stack.gateway.http("DELETE", &format!("/api/kv/kept/{}", id.as_str().unwrap()), None).success();
    fairgate_tests::eventually("the files are gone", || folder.read_dir().unwrap().count() == 0);
}
