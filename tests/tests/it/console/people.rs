//! People, their sessions and links, and the audit trail.

use fairgate_tests::run;

use super::*;

fn link_in(text: &str) -> Value {
    json!({ "link": text.split("/welcome#").nth(1).expect("a link").split_whitespace().next() })
}

#[test]
fn the_first_start_prints_a_link_that_works_once_and_sessions_outlive_a_restart() {
    let Stack { mut gateway, server: _server } = Stack::start();
    let link = link_in(&wait_for("the link", || {
        Some(gateway.process().log()).filter(|log| log.contains("/welcome#"))
    }));
    let as_cookie = format!(
        "fairgate_{}={}",
        gateway.endpoint("http").rsplit(':').next().unwrap(),
        link["link"].as_str().unwrap()
    );
    assert_eq!(Browser { gateway: &gateway, cookie: as_cookie }.get("/api/session").status, 401);
    let first = Browser::of(&gateway, try_log_in(&gateway, link.clone()));
    assert_eq!(try_log_in(&gateway, link).status, 401);
    assert_eq!(first.get("/api/session").json()["needs_password"], true);
    assert_eq!(try_log_in(&gateway, json!({ "name": "admin", "password": "" })).status, 401);

    let set = |browser: &Browser, body| browser.send("PUT", "/api/session/password", body);
    assert_has(&set(&first, json!({ "password": "short" })).body, "at least 12");
    let second = Browser::of(&gateway, set(&first, json!({ "password": PASSWORD })));
    assert_eq!(first.get("/api/session").status, 401);
    assert_has(
        &set(&second, json!({ "password": "yet another password" })).body,
        "current password is wrong",
    );
    let secret = second.cookie.split_once('=').unwrap().1.to_owned();

    gateway.restart();
    assert!(gateway.process().log().matches("/welcome#").count() <= 1);
    let cookie = format!("fairgate_{}={secret}", gateway.endpoint("http").rsplit(':').next().unwrap());
    let browser = Browser { gateway: &gateway, cookie };
    assert_eq!(browser.get("/api/session").success().json()["role"], "admin");
    assert_eq!(browser.send("DELETE", "/api/session", json!({})).status, 204);
    assert_eq!(browser.get("/api/session").status, 401);
    for file in ["control.db", "control.db-wal"] {
        let stored = String::from_utf8_lossy(&std::fs::read(gateway.data().join(file)).unwrap_or_default())
            .into_owned();
        assert!(!stored.contains(&secret) && !stored.contains(PASSWORD));
    }
}

#[test]
fn a_change_to_a_person_applies_to_their_open_sessions() {
    let Stack { gateway, .. } = &Stack::start();
    let added = gateway.cli(&["people", "add", "night", "--role", "admin"]).success();
    let night = Browser::of(gateway, try_log_in(gateway, link_in(&added)));
    let switch_on = || night.send("DELETE", "/api/enforcement/off", json!({})).status;
    assert_eq!(switch_on(), 200);
    gateway.cli(&["people", "set", "night", "--role", "viewer"]).success();
    assert_eq!(switch_on(), 403);
    assert_has(&gateway.cli(&["people", "remove", "admin"]).failure(), "the last admin");
    assert_has(&gateway.cli(&["people", "set", "admin", "--role", "viewer"]).failure(), "the last admin");
    assert_has(&gateway.cli(&["people", "add", "admin.token"]).failure(), "no token's name");

    let unused = link_in(&gateway.cli(&["people", "link", "night"]).success());
    gateway.cli(&["people", "remove", "night"]).success();
    gateway.cli(&["people", "add", "night"]).success();
    assert_eq!([night.get("/api/session").status, try_log_in(gateway, unused).status], [401, 401]);
    assert_has(&gateway.cli(&["people", "list"]).success(), "night  viewer");

    // A tenant of the same name is told apart by its password.
    gateway.create_tenant("dba");
    let both = [Browser::new_person(gateway, "dba", "admin"), Browser::tenant(gateway, "dba")];
    assert_eq!(both.map(|browser| browser.get("/api/session").json()["role"].take()), ["admin", "tenant"]);
}

#[test]
fn the_audit_trail_says_who_changed_what_and_holds_no_password() {
    let Stack { mut gateway, server: _server } = Stack::start();
    let shop = gateway.create_tenant("shop");
    let dba = Browser::new_person(&gateway, "dba", "admin");
    dba.send(
        "PATCH",
        "/api/tenants/shop",
        json!({ "limits": { "time_sum": "2s" }, "password": "new secret" }),
    )
    .success();
    assert_eq!(dba.send("PATCH", "/api/tenants/shop", json!({ "limits": { "time_sum": 2 } })).status, 400);
    assert_eq!(dba.send("POST", "/api/tenants", json!(["blog", null, null, "listed secret"])).status, 400);
    let mut ban = Gateway::command();
    ban.args(["tenant", "ban", "shop", "--reason", "unpaid", "--data"])
        .arg(gateway.data())
        .env("SUDO_USER", "operator");
    run(&mut ban, "").success();

    gateway.restart();
    let trail = get(&gateway, "/api/audit");
    let [actions, people, ways, tenants] =
        ["/action", "/who", "/via", "/tenant"].map(|key| each(&trail["entries"], key));
    assert_eq!(actions, json!(["ban_tenant", "change_tenant", "log_in", "add_person", "create_tenant"]));
    assert_eq!(people, json!(["admin.token", "dba", "dba", "admin.token", "admin.token"]));
    assert_eq!(ways, json!(["cli", "console", "console", "api", "api"]));
    assert_eq!(tenants, json!(["shop", "shop", null, null, "shop"]));
    let changed =
        json!({ "limits": { "time_sum": "2s" }, "before": { "time_sum": "10s" }, "password": "(hidden)" });
    assert_eq!(trail["entries"][1]["details"], changed);
    assert!([PASSWORD, &shop.password, "secret"].iter().all(|secret| !trail.to_string().contains(secret)));

    let text = gateway.cli(&["audit", "shop", "--limit", "1"]).success();
    ["admin.token (operator)", "unpaid", "--before 5"].into_iter().for_each(|part| assert_has(&text, part));
    assert_eq!(each(&get(&gateway, "/api/audit?who=dba&before=4")["entries"], "/action"), json!(["log_in"]));
}

#[test]
fn the_audit_trail_names_what_was_acted_on_and_has_an_import_that_failed() {
    let Stack { gateway, .. } = &Stack::start();
    gateway.create_tenant("shop");
    let latest = || get(gateway, "/api/audit")["entries"][0].take();
    gateway.cli(&["people", "add", "night"]).success();
    gateway.http("DELETE", "/api/people/night?person=day&tenant=shop&junk=1", None).success();
    assert_eq!((&latest()["details"], &latest()["tenant"]), (&json!({ "person": "night" }), &Value::Null));
    assert_eq!(gateway.http("POST", "/api/tenants/shop/kv/import", Some(json!("no export"))).status, 400);
    assert_eq!([&latest()["action"], &latest()["tenant"]], ["import_kv", "shop"]);
}

#[test]
fn guesses_at_a_password_are_cut_off_and_a_link_still_works() {
    let Stack { gateway, .. } = &Stack::start();
    let dba = Browser::new_person(gateway, "dba", "admin");
    let guess = json!({ "current_password": "wrong", "password": PASSWORD });
    let tries = (0..60).position(|_| dba.send("PUT", "/api/session/password", guess.clone()).status == 429);
    assert!(tries.is_some_and(|tries| tries >= 19), "{tries:?}");
    try_log_in(gateway, link_in(&gateway.cli(&["people", "link", "dba"]).success())).success();
}

#[test]
fn any_login_of_a_tenant_can_get_a_new_password() {
    let Stack { gateway, .. } = &Stack::start();
    gateway.create_tenant("shop");
    gateway.cli(&["tenant", "login", "add", "shop", "reports"]).success();
    let change = |login| {
        gateway.http("PATCH", "/api/tenants/shop", Some(json!({ "login": login, "password": PASSWORD })))
    };
    change("reports").success();
    assert_has(&change("nobody").body, "has no login `nobody`");
    Browser::log_in(gateway, "reports", PASSWORD);
    Browser::tenant(gateway, "shop");
}
