//! Looking at a tenant's key-value data and logstores, and its dashboards.

use fairgate_tests::resp;

use super::*;

#[test]
fn keys_are_paged_by_prefix_and_kind_and_opened() {
    let Stack { gateway, .. } = &Stack::start();
    let (login, _) = (gateway.create_tenant("shop"), gateway.create_tenant("blog"));
    let mut redis = resp::Client::connect(gateway.redis_address());
    redis.line(&format!("AUTH shop {}", login.password));
    let mut commands = vec![vec![b"SET".to_vec(), b"z\xff\0".into(), "é".repeat(300).into()]];
    let words = |text: String| text.split(' ').map(Into::into).collect();
    commands.extend(
        (0..2500).map(|n| words(format!("SET k{n:04} {}", if n % 1000 == 7 { "-42" } else { "text" }))),
    );
    commands.extend(
        (0..150).map(|n| words(format!("ZADD top {n}.5 m{n}"))).chain([words("HSET user city Oslo".into())]),
    );
    assert!(redis.pipeline(commands).iter().all(|reply| !reply.is_error()));
    let pages = |path: String, list: &str| {
        let (mut all, mut after) = (Vec::new(), String::new());
        loop {
            let page = get(gateway, &format!("/api/tenants/shop/kv/{path}{after}"));
            all.extend(page[list].as_array().unwrap().clone());
            let Some(next) = page["next"].as_str() else { return Value::from(all) };
            after = format!("&after={next}");
        }
    };
    let keys = |query: &str| pages(format!("keys?{query}"), "keys");
    assert_eq!(
        each(&keys("prefix=k01&limit=7"), "/key"),
        Value::from_iter((100..200).map(|n| format!("k{n:04}")))
    );
    assert_eq!(each(&keys("kind=counter&limit=2"), "/key"), json!(["k0007", "k1007", "k2007"]));
    assert_eq!(keys("kind=item&limit=999").as_array().unwrap().len(), 2498);
    let odd = keys("prefix=z")[0].take();
    assert_eq!((&odd["key"], &odd["length"]), (&json!(r"z\xff\x00"), &json!(600)));

    let content = |key: &Value| format!("content?id={}", key["id"].as_str().unwrap());
    assert_eq!(get(gateway, &format!("/api/tenants/shop/kv/{}", content(&odd)))["value"], "é".repeat(300));
    let members = pages(content(&keys("kind=board")[0]), "entries");
    assert_eq!(members.as_array().unwrap()[149..], [json!({ "place": 150, "name": "m0", "value": "0.5" })]);
    assert_eq!(each(&pages(content(&keys("kind=hash")[0]), "entries"), "/value"), json!(["Oslo"]));
    assert_eq!(gateway.http("GET", &format!("/api/tenants/blog/kv/{}", content(&odd)), None).status, 404);

    login.connect().run_all(&[
        "REPLACE INTO kv.cache VALUES ('a', 'b')",
        "SELECT v FROM kv.cache WHERE k IN ('a', 'c')",
    ]);
    let cache = get(gateway, "/api/tenants/shop/kv")["cache"].take();
    assert_eq!([&cache["entries"], &cache["hits"], &cache["misses"]], [1, 1, 1]);
}

#[test]
fn logstores_are_listed_and_a_dashboard_is_not_overwritten_unseen() {
    let Stack { mut gateway, server: _server } = Stack::start();
    gateway.create_tenant("shop").connect().run("INSERT INTO logs.app (ms, message) VALUES (1.5, 'x')");
    let stores = get(&gateway, "/api/tenants/shop/logs");
    assert_eq!(
        (&stores[0]["rows"], each(&stores[0]["fields"], "/type")),
        (&json!(1), json!(["datetime", "number", "text"]))
    );

    let panel = json!({ "title": "<b>", "sql": "SELECT 1", "view": "line" });
    let save = |revision: u64, count| {
        let body = json!({ "revision": revision, "panels": vec![&panel; count] });
        gateway.http("PUT", "/api/tenants/shop/dashboards/a%2Fb", Some(body)).status
    };
    assert_eq!([save(0, 2), save(0, 3), save(1, 51), save(1, 1), save(1, 3)], [200, 409, 400, 200, 409]);
    gateway.restart();
    assert_eq!(
        get(&gateway, "/api/tenants/shop/dashboards"),
        json!([{ "name": "a/b", "revision": 2, "panels": [panel] }])
    );
    let remove = || gateway.http("DELETE", "/api/tenants/shop/dashboards/a%2Fb", None).status;
    assert_eq!([remove(), remove()], [200, 404]);
}
