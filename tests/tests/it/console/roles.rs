//! Every route, for each role and with no login.

use std::collections::BTreeSet;

use base64::Engine;

use super::*;

/// Who may call each: anyone at all (`*`), or admins, viewers, the read token (`m`) and the tenant that it names (`t`).
/// `T` is a tenant that need not name itself, and `b` one that sends its password as a shipper does.
const ROUTES: &str = "
    * GET /healthz, GET /readyz, POST /api/session
    avmT GET /api/session, DELETE /api/session, GET /api/limits
    avm GET /metrics, GET /api/overview, GET /api/standings, GET /api/tenants, GET /api/plans, GET /api/incidents/{id}
    avm GET /api/bypass, GET /api/enforcement, GET /api/kv/kept, GET /api/alarms, GET /api/demo
    avmt GET /api/tenants/{name}, GET /api/tenants/{name}/logins, GET /api/tenants/{name}/quotas, GET /api/tenants/{name}/kv
    avmt GET /api/load, GET /api/incidents, GET /api/statements, GET /api/running
    av GET /api/people, GET /api/audit, POST /api/tenants/{name}/preview, PUT /api/session/password
    avt POST /api/tenants/{name}/score, GET /api/tenants/{name}/kv/keys, GET /api/tenants/{name}/kv/content
    avt GET /api/tenants/{name}/logs, POST /api/tenants/{name}/query, GET /api/tenants/{name}/dashboards
    at DELETE /api/tenants/{name}/running/{id}
    at PUT /api/tenants/{name}/dashboards/{dashboard}, DELETE /api/tenants/{name}/dashboards/{dashboard}
    a POST /api/tenants, PATCH /api/tenants/{name}, DELETE /api/tenants/{name}, POST /api/adoptions, POST /api/adoptions/all
    a POST /api/tenants/{name}/logins, DELETE /api/tenants/{name}/logins/{login}
    a PUT /api/tenants/{name}/ban, DELETE /api/tenants/{name}/ban
    a PUT /api/tenants/{name}/rules/{fingerprint}, DELETE /api/tenants/{name}/rules/{fingerprint}
    a PUT /api/enforcement/off, DELETE /api/enforcement/off, DELETE /api/statements, POST /api/alarms/test, PUT /api/demo
    a POST /api/tenants/{name}/kv/split, POST /api/tenants/{name}/kv/export, POST /api/tenants/{name}/kv/import
    a POST /api/kv/kept/{id}/export, DELETE /api/kv/kept/{id}, POST /api/tenants/{name}/logs/{store}
    a POST /api/people, PATCH /api/people/{person}, DELETE /api/people/{person}, POST /api/people/{person}/link
    a POST /api/replay/terms, POST /api/replay/verdicts
    b POST /api/query, POST /api/logs/{store}, POST /loki/api/v1/push, POST /v1/logs
    b POST /_bulk, PUT /_bulk, POST /{index}/_bulk, PUT /{index}/_bulk";
const DESCRIPTION: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../gateway/console/openapi.json");

fn routes() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    ROUTES.lines().filter_map(|line| line.trim().split_once(' ')).flat_map(|(roles, routes)| {
        routes
            .split(", ")
            .map(move |route| route.split_once(' ').map(|(method, path)| (roles, method, path)).unwrap())
    })
}

/// With a name that is in the query if the path has no place for it.
fn naming(path: &str, tenant: &str) -> String {
    let query = if path.contains("{name}") { String::new() } else { format!("?tenant={tenant}") };
    path.replace("{name}", tenant).replace(['{', '}'], "") + &query
}

#[test]
fn every_route_admits_its_roles_and_no_other() {
    let Stack { gateway, .. } = &Stack::start();
    let (shop, _) = (gateway.create_tenant("shop"), gateway.create_tenant("blog"));
    let basic = base64::engine::general_purpose::STANDARD.encode(format!("shop:{}", shop.password));
    let bearer = |role| ("authorization", format!("Bearer {}", gateway.token(role)));
    let visitors = [
        ("", ("x-nothing", String::new())),
        ("", ("authorization", "Bearer wrong".into())),
        ("", ("cookie", Browser::tenant(gateway, "shop").cookie + "x")),
        ("a", bearer("admin")),
        ("a", ("cookie", Browser::new_person(gateway, "dba", "admin").cookie)),
        ("v", ("cookie", Browser::new_person(gateway, "viewer", "viewer").cookie)),
        ("m", bearer("read")),
        ("tT", ("cookie", Browser::tenant(gateway, "shop").cookie)),
        ("tTb", ("authorization", format!("Basic {basic}"))),
    ];
    let mut all: Vec<_> = routes().collect();
    all.sort_by_key(|route| (route.1, route.2) == ("DELETE", "/api/session"));
    for (roles, method, path) in all {
        for (letters, (header, value)) in &visitors {
            // No route takes this body, and an admin names a tenant that does not exist, so nothing changes.
            let status = |path: &str| {
                let body = (method != "GET").then(|| br#"{"unknown":1}"#.to_vec());
                let send =
                    || gateway.request(method, path, vec![CONSOLE, (header, value)], body.clone()).status;
                wait_for("the tenant's rate allows it", || Some(send()).filter(|status| *status != 429))
            };
            let named = naming(path, if *letters == "a" { "nobody" } else { "shop" });
            let found = status(if roles == "b" {
                named.trim_end_matches("?tenant=shop").trim_end_matches("?tenant=nobody")
            } else {
                &named
            });
            let context = format!("{method} {path} as `{letters}` by {header}");
            match (
                roles == "*" || roles.contains(|role| letters.contains(role)),
                letters.is_empty() || roles == "b",
            ) {
                (true, _) => assert!(![401, 403, 405].contains(&found) && found < 500, "{context}: {found}"),
                (false, true) => assert_eq!(found, 401, "{context}"),
                (false, false) => assert_eq!(found, 403, "{context}"),
            }
            if roles.contains('t') && letters.contains('t') {
                let (other, twice) = (
                    naming(path, "blog"),
                    if path.contains("{name}") { "?name=shop&tenant=shop" } else { "&tenant=shop&name=shop" },
                );
                let unnamed = naming(path, "").replace("?tenant=", "").replace("/tenants/", "/tenants/%20");
                for path in
                    [other.clone(), other + twice, naming(path, "SHOP"), naming(path, "nobody"), unnamed]
                {
                    assert_eq!(status(&path), 403, "{context}, to {path}");
                }
            }
        }
    }
}

#[test]
fn the_description_has_these_routes_and_is_the_consoles() {
    let description = get(&Stack::start().gateway, "/api/openapi.json");
    let paths = description["paths"].as_object().unwrap();
    let methods = |(path, item): (&String, &Value)| {
        Vec::from_iter(item.as_object().unwrap().keys().map(|method| (method.to_uppercase(), path.clone())))
    };
    let described: BTreeSet<_> = paths.iter().flat_map(methods).collect();
    assert_eq!(described, routes().map(|(_, method, path)| (method.into(), path.into())).collect());
    let text = format!("{description:#}\n");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(DESCRIPTION, &text).unwrap();
    }
    assert!(
        std::fs::read_to_string(DESCRIPTION).unwrap() == text,
        "openapi.json is stale: run this with UPDATE_DOCS=1"
    );
}

#[test]
fn a_tenants_session_is_as_good_as_its_login() {
    let Stack { gateway, .. } = &Stack::start();
    gateway.create_tenant("shop");
    let reports = json!({ "name": "reports", "password": PASSWORD, "read_only": true });
    gateway.http("POST", "/api/tenants/shop/logins", Some(reports)).success();
    let (shop, reports) = (Browser::tenant(gateway, "shop"), Browser::log_in(gateway, "reports", PASSWORD));
    let save = |browser: &Browser| {
        browser.send("PUT", "/api/tenants/shop/dashboards/d", json!({ "panels": [] })).status
    };
    assert_eq!([save(&shop), save(&reports)], [200, 403]);

    gateway.cli(&["tenant", "ban", "shop"]).success();
    assert_has(&shop.get("/api/tenants/shop").success().body, "banned by the administrator");
    gateway.set_limits("shop", &["allowed_networks=192.0.2.0/24"]);
    assert_eq!(shop.get("/api/session").status, 401);
    gateway.cli(&["tenant", "set", "shop", "--unset", "allowed_networks"]).success();
    gateway.cli_with_input(&["tenant", "set", "shop", "--password-stdin"], "another").success();
    assert_eq!([&shop, &reports].map(|browser| browser.get("/api/session").status), [401, 200]);
    let flood = (0..1000).map(|_| reports.get("/api/limits").status).find(|status| *status != 200);
    assert_eq!(flood, Some(429));

    gateway.cli(&["tenant", "drop", "shop", "--drop-data"]).success();
    gateway.create_tenant("shop");
    assert_eq!([&shop, &reports].map(|browser| browser.get("/api/tenants/shop").status), [401, 401]);
    assert_eq!(get(gateway, "/api/tenants/shop/dashboards"), json!([]));
}

#[test]
fn a_tenant_that_gets_a_used_id_after_a_restore_sees_no_earlier_incident() {
    let Stack { mut gateway, server: _server } = Stack::start();
    let [file, backup] = ["control.db", "backup.db"].map(|name| gateway.data().join(name));
    let copy = |gateway: &mut Gateway, from, to| {
        gateway.stop(fairgate_tests::Signal::TERM);
        for suffix in ["db", "db-wal"] {
            let [from, to] = [from, to].map(|file: &std::path::PathBuf| file.with_extension(suffix));
            _ = std::fs::remove_file(&to);
            _ = std::fs::copy(from, to);
        }
        gateway.restart();
    };
    copy(&mut gateway, &file, &backup);
    gateway.create_tenant("shop");
    gateway.cli(&["tenant", "ban", "shop"]).success();
    eventually("it is stored", || get(&gateway, "/api/incidents?tenant=shop")["incidents"] != json!([]));
    copy(&mut gateway, &backup, &file);
    gateway.create_tenant("blog");
    assert_eq!(each(&get(&gateway, "/api/incidents")["incidents"], "/tenant"), json!(["shop"]));
    assert_eq!(
        Browser::tenant(&gateway, "blog").get("/api/incidents?tenant=blog").json()["incidents"],
        json!([])
    );
}

#[test]
fn a_ban_closes_a_tenants_logs_to_it_and_not_to_the_staff() {
    let Stack { gateway, .. } = &Stack::start();
    gateway.create_tenant("shop").connect().run("INSERT INTO logs.app (n) VALUES (1)");
    gateway.cli(&["tenant", "ban", "shop"]).success();
    let browsers = [Browser::new_person(gateway, "night", "viewer"), Browser::tenant(gateway, "shop")];
    let ask = |browser: Browser| {
        browser.send("POST", "/api/tenants/shop/query", json!({ "sql": "SELECT n FROM app" })).status
    };
    assert_eq!(browsers.map(ask), [200, 403]);
}
