//! The webhook, and the dashboard and rules that ship for Grafana and Prometheus.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use fairgate_tests::{PATIENCE, Server, program, run};

use super::*;

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs");

/// Its URL and what it gets. It answers with `statuses`, and then is gone.
fn webhook(statuses: &'static [u16]) -> (String, mpsc::Receiver<Value>) {
    let (listener, (sender, received)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}/hooks/a-secret", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for status in statuses {
            let mut request = BufReader::new(listener.accept().unwrap().0);
            let head: Vec<_> =
                request.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            _ = sender.send(serde_json::from_reader(request.by_ref().take(length.unwrap())).unwrap());
            write!(
                request.get_mut(),
                "HTTP/1.1 {status} X\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"
            )
            .unwrap();
        }
    });
    (url, received)
}

#[test]
fn a_webhook_hears_once_of_a_quota_at_80_percent_and_of_each_ban() {
    let (server, (url, received)) = (Server::start(), webhook(&[503, 200, 200, 200, 404]));
    let gateway =
        Gateway::setup().backend(&server.url()).config(&format!("[alarms]\nwebhook = {url:?}")).start();
    let fill = |name, count| {
        let mut client = gateway.create_tenant_with(name, &["max_kv_records=100"]).connect();
        client.run(format!(
            "REPLACE INTO kv.items VALUES {}",
            Vec::from_iter((0..count).map(|n| format!("('{n}', '')"))).join(",")
        ));
    };
    fill("under", 79);
    fill("shop", 80);
    let next = || received.recv_timeout(PATIENCE).expect("an alarm");
    let (refused, taken) = (next(), next());
    assert_eq!(refused, taken);
    assert_eq!(taken["text"], "Tenant shop is at 80% of max_kv_records: 80 of 100.");

    gateway.cli(&["tenant", "ban", "under", "--reason", "<!everyone>"]).success();
    gateway.cli(&["tenant", "unban", "under"]).success();
    let slow = gateway.create_tenant_with("slow", &["slow_threshold=1ms", "max_slow_statements=0"]);
    slow.connect().run("DO BENCHMARK(300000, MD5('x'))");
    let mut bans = [next(), next()];
    bans.sort_by_key(|alarm| alarm["tenant"].to_string());
    assert_eq!(
        bans.each_ref().map(|alarm| [&alarm["kind"], &alarm["tenant"]]),
        [["ban", "slow"], ["ban", "under"]]
    );
    assert_has(bans[1]["text"].as_str().unwrap(), "&lt;!everyone&gt;");
    eventually("all are marked as sent", || {
        each(&get(&gateway, "/api/alarms")["alarms"], "/sent") == json!([true, true, true])
    });

    let test = || gateway.http("POST", "/api/alarms/test", None).body;
    let (answered, unanswered) = (test(), test());
    assert_has(&answered, "answered 404");
    assert_has(&unanswered, "no answer");
    assert!(!(unanswered + &gateway.process().log()).contains("a-secret"));
}

#[test]
fn the_shipped_rules_work_and_they_and_the_dashboard_use_only_documented_metrics() {
    run(
        program("promtool").args([
            "test",
            "rules",
            concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/console/rules.yml"),
        ]),
        "",
    )
    .success();
    let read = |name| std::fs::read_to_string(format!("{DOCS}/{name}")).unwrap();
    let (manual, dashboard) = (read("monitoring.md"), read("grafana.json"));
    let used = read("alerts.yml") + &dashboard;
    for rest in used.split("fairgate_").skip(1) {
        let name =
            rest.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').next().unwrap();
        assert_has(&manual, &format!("`{}`", name.trim_end_matches("_bucket")));
    }
    let panels = serde_json::from_str::<Value>(&dashboard).unwrap()["panels"].take();
    let targets = panels.as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap());
    let rule = |target: &Value| json!({ "record": "panel", "expr": target["expr"].as_str().unwrap().replace("$__rate_interval", "1m") });
    let groups: Vec<_> = targets
        .enumerate()
        .map(|(n, target)| json!({ "name": n.to_string(), "rules": [rule(target)] }))
        .collect();
    let scratch = fairgate_tests::Scratch::create();
    let file = scratch.write("panels.yml", json!({ "groups": groups }).to_string());
    run(program("promtool").args(["check", "rules", "--lint=none"]).arg(file), "").success();
}
