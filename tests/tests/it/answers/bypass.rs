//! Load that goes to the server directly.

use std::time::Duration;

use fairgate_tests::{Server, wait_for};
use serde_json::json;

use super::*;

fn account(gateway: &Gateway, name: &str) -> Option<Value> {
    list(gateway.http("GET", "/api/bypass", None).success().json())
        .into_iter()
        .find(|load| load["account"] == name)
}

#[test]
fn direct_work_is_reported_and_the_gateways_own_is_not() {
    let (Stack { gateway, server }, created) = &shop(&[]);
    let direct = ["through", "around", "sleeper"].map(|name| server.create_account(name));
    for login in &direct[..2] {
        gateway
            .http("POST", "/api/adoptions", Some(json!({ "name": login.user, "password": login.password })))
            .success();
    }
    let work = format!("SELECT BENCHMARK({}, MD5('x'))", server.benchmark_count(Duration::from_secs(60)));
    let mut clients = [created, &gateway.login("through"), &direct[1], &direct[2]].map(Login::connect);
    clients[0].start("SELECT SLEEP(60)");
    clients[1].start(&work);
    clients[2].start(&work);
    clients[3].start("SELECT SLEEP(60)");

    let is_busy = |load: &Value| load["busy_seconds"].as_f64() > Some(1.5);
    let around = wait_for("its work is seen", || account(gateway, "around").filter(is_busy));
    assert_eq!(json!([around["tenant"], around["connections"], around["running"]]), json!(["around", 1, 1]));
    let sleeper = account(gateway, "sleeper").expect("an open connection");
    assert_eq!(
        json!([sleeper["tenant"], sleeper["connections"], sleeper["busy_seconds"]]),
        json!([null, 1, 0.0])
    );
    let all = list(answer(gateway, "bypass"));
    let mut names = Vec::from_iter(
        all.iter().filter_map(|load| load["account"].as_str()).filter(|name| *name != "harness"),
    );
    names.sort_unstable();
    assert_eq!(names, ["around", "sleeper"]);
    assert!(text(gateway, "bypass").lines().nth(1).unwrap().starts_with("around"));
    assert_metric(gateway, r#"bypass_connections{account="around"} 1"#);
}

#[test]
fn the_servers_counters_catch_what_is_too_short_to_be_sampled() {
    let server = Server::with_options(&[if Server::is_mariadb() {
        "--userstat=1"
    } else {
        "--performance-schema=ON"
    }]);
    let cron = server.create_account("cron");
    server.create_orders("cron", 1_000);
    let gateway = Gateway::setup().backend(&server.url()).start();
    gateway.create_tenant("shop").connect().run("SELECT 1");
    let counted = wait_for("its statements are counted", || {
        let mut client = cron.connect();
        client.run("SELECT SUM(total) FROM orders");
        client.quit();
        Some(account(&gateway, "cron")?["counted"].take()).filter(Value::is_object)
    });
    assert!(
        counted["statements"].as_u64() >= Some(1) && counted["rows_examined"].as_u64() >= Some(1_000),
        "{counted}"
    );
    assert!(!text(&gateway, "bypass").contains("fg_shop"));
    assert!(gateway.metrics().contains(r#"bypass_statements_total{account="cron"}"#));
}
