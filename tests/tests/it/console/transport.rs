//! Cookies, other sites' requests, the content security policy and TLS.

use fairgate_tests::{Certificate, Server, Signal, program, run};

use super::*;

#[test]
fn a_cookie_is_of_no_use_to_another_site() {
    let Stack { gateway, .. } = &Stack::start();
    let dba = Browser::new_person(gateway, "dba", "admin");
    let login = || Some(json!({ "name": "dba", "password": PASSWORD }).to_string().into());
    let plain = gateway.request("POST", "/api/session", vec![CONSOLE], login());
    assert!(plain.header("set-cookie").ends_with("; HttpOnly; SameSite=Strict"));
    let proxied =
        gateway.request("POST", "/api/session", vec![CONSOLE, ("x-forwarded-proto", "https")], login());
    assert!(proxied.header("set-cookie").ends_with("; Secure"));
    assert_eq!(gateway.request("POST", "/api/session", vec![], login()).status, 403);

    let change = |more: &[(&str, &str)]| {
        gateway
            .request("DELETE", "/api/enforcement/off", [more, &[("cookie", &dba.cookie)]].concat(), None)
            .status
    };
    let from = |site| change(&[CONSOLE, ("sec-fetch-site", site)]);
    assert_eq!(
        [change(&[]), from("cross-site"), from("same-site"), from("same-origin")],
        [403, 403, 403, 200]
    );
    let by_origin = ["http://example.com", "null", gateway.endpoint("http")]
        .map(|origin| change(&[CONSOLE, ("origin", origin)]));
    assert_eq!(by_origin, [403, 403, 200]);
    let preflight =
        gateway.request("OPTIONS", "/api/enforcement/off", vec![("origin", "https://example.com")], None);
    assert_eq!(preflight.header("access-control-allow-origin"), "");
    // A browser would show its own dialog for a challenge of the kind `Basic`.
    assert_eq!(
        try_log_in(gateway, json!({ "name": "dba", "password": "no" })).header("www-authenticate"),
        "Bearer"
    );
}

#[test]
fn any_page_is_the_console_and_any_answer_has_the_policy() {
    let Stack { gateway, .. } = &Stack::start();
    let page = |path| gateway.request("GET", path, vec![("accept", "text/html")], None);
    let index = page("/tenants/a.b").success();
    assert_eq!((index.header("cache-control"), &index.body), ("no-store", &page("/").body));
    let script = index.body.split('"').find(|part| part.ends_with(".js")).unwrap();
    let script = gateway.request("GET", script, vec![], None).success();
    assert!(
        script.header("content-type").contains("javascript")
            && script.header("cache-control").contains("immutable")
    );
    for reply in [index, script, page("/api/nothing"), page("/api/tenants"), page("/healthz")] {
        assert!(
            reply.header("content-security-policy").starts_with("default-src 'none'; script-src 'self';")
        );
        assert_eq!(reply.header("x-content-type-options"), "nosniff");
    }
    assert_eq!(
        [page("/api/nothing").status, gateway.http("GET", "/assets/../../Cargo.toml", None).status],
        [404, 404]
    );
}

#[test]
fn the_port_speaks_tls_too_with_a_certificate_that_a_reload_replaces() {
    let server = Server::start();
    let gateway = Gateway::setup().backend(&server.url()).start();
    let url = gateway.endpoint("http").replace("http:", "https:");
    let list = |ca: &std::path::Path| {
        let mut command = Gateway::command();
        command
            .args(["people", "list"])
            .env("FAIRGATE_URL", &url)
            .env("FAIRGATE_TOKEN", gateway.token("admin"));
        run(command.env("FAIRGATE_CA", ca), "")
    };
    let (own, issued) = (gateway.data().join("tls.crt"), Certificate::issue("127.0.0.1"));
    assert_has(&list(&own).success(), "admin");
    assert_has(&list(&issued.ca).failure(), "certificate");

    gateway.write_config(&format!("[http]\ntls_certificate = {:?}\ntls_key = {:?}", issued.file, issued.key));
    gateway.process().signal(Signal::HUP);
    eventually("it is reloaded", || gateway.process().log().contains("reloaded the configuration"));
    Browser::new_person(&gateway, "dba", "admin");
    let login = json!({ "name": "dba", "password": PASSWORD }).to_string();
    let mut curl = program("curl");
    curl.args([
        "-si",
        "--noproxy",
        "*",
        "-H",
        "x-fairgate-console: 1",
        "-d",
        &login,
        &format!("{url}/api/session"),
        "--cacert",
    ]);
    assert_has(&run(curl.arg(&issued.ca), "").success(), "SameSite=Strict; Secure");
}
