//! Incidents: the ids that errors quote, and `fairgate why`.

use std::collections::BTreeMap;
use std::fs;
use std::thread::sleep;
use std::time::Duration;

use fairgate_tests::wire::ServerError;
use fairgate_tests::{Gateway, Protocol, Signal, eventually, run};
use serde_json::json;

use super::*;

#[track_caller]
fn quoted_id(error: &ServerError) -> String {
    let id = error.message.strip_prefix("[incident ").and_then(|rest| Some(rest.split_once("] ")?.0));
    id.unwrap_or_else(|| panic!("no id in {error:?}")).into()
}

#[test]
fn a_refusal_is_found_by_its_id_and_its_time_after_a_restart() {
    let (mut stack, login) = shop(&[]);
    stack.gateway.create_tenant("neighbour");
    let errors = Protocol::BOTH.map(|protocol| login.connect().using(protocol).error(UNINDEXED));
    let (id, fingerprint) = (quoted_id(&errors[0]), fingerprint(&mut login.connect(), UNINDEXED));
    assert_eq!(quoted_id(&errors[1]), id);
    stack.gateway.restart();
    let gateway = &stack.gateway;

    let found = answer(gateway, &format!("why --id {id}"));
    let facts = ["tenant", "kind", "code", "count", "fingerprint", "statement"].map(|key| found[key].clone());
    assert_eq!(
        json!(facts),
        json!(["shop", "refused", 13017, 2, fingerprint, "SELECT id FROM orders WHERE note = ?"])
    );
    let measure = &found["measure"];
    assert_eq!(json!([measure["limit"], measure["allowed"]]), json!(["max_unindexed_rows", 1000]));
    assert!(measure["measured"].as_u64() > Some(1000), "{measure}");
    let first = found["first"].as_str().unwrap();
    assert_eq!(incidents(gateway, &format!("shop --at {first}")), std::slice::from_ref(&found));
    assert_eq!(
        incidents(gateway, &format!("shop --fingerprint {fingerprint} --kind refused")),
        std::slice::from_ref(&found)
    );
    assert!(
        incidents(gateway, "neighbour").is_empty() && incidents(gateway, "shop --kind banned").is_empty()
    );

    let why = |zone: &str, at: &str| {
        let mut command = Gateway::command();
        run(command.env("TZ", zone).args(["why", "shop", "--at", at, "--data"]).arg(gateway.data()), "")
            .success()
    };
    let on_the_wall = first.replace('T', " ").replace('Z', "");
    let shown = why("UTC0", &on_the_wall);
    assert!(shown.contains(&format!("{on_the_wall} UTC  shop: refused  [incident {id}]")), "{shown}");
    assert!(why("UTC0", &on_the_wall[11..16]).contains(&id) && why("EST5", "1s ago").contains(&id));
    assert!(why("EST5", &on_the_wall).starts_with("No incidents of tenant shop within 5m of"));
    assert!(why("UTC0", "20m ago").starts_with("No incidents"));

    for file in ["history.db", "history.db-wal"] {
        let bytes = fs::read(gateway.data().join(file)).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&bytes).contains("a secret"));
    }
    // The advice is the whole end of the message.
    let message = &errors[0].message;
    gateway.login("shop").connect().run_all(&[&message[message.find("CREATE INDEX").unwrap()..], UNINDEXED]);
}

#[test]
fn a_storm_folds_into_few_incidents_and_every_id_is_found() {
    let (mut stack, login) = shop(&["statements_per_second=1"]);
    let (mut client, mut quoted) = (login.connect(), BTreeMap::<String, u64>::new());
    for n in 0..20_000 {
        match client.query(format!("SELECT 1 AS c{}", n % 500)) {
            Err(fairgate_tests::wire::Error::Server(error)) => {
                *quoted.entry(quoted_id(&error)).or_default() += 1
            }
            other => drop(other.unwrap()),
        }
    }
    drop(client);
    assert!(quoted.len() < 40 && quoted.values().sum::<u64>() > 19_000, "{quoted:?}");
    let worst = incidents(&stack.gateway, "shop").remove(0);
    assert_eq!(
        (&worst["measure"]["limit"], &worst["measure"]["allowed"]),
        (&json!("statements_per_second"), &json!(1))
    );
    assert!(worst["measure"]["measured"].as_u64().unwrap() > 1);

    stack.gateway.stop(Signal::KILL);
    stack.gateway.restart();
    for (id, count) in quoted {
        assert_eq!(
            stack.gateway.http("GET", &format!("/api/incidents/{id}"), None).success().json()["count"],
            count
        );
    }
}

#[test]
fn an_incident_is_written_without_being_asked_for() {
    let (stack, login) = shop(&[]);
    let id = quoted_id(&login.connect().error(UNINDEXED));
    eventually("the id is in the file", || {
        let bytes = fs::read(stack.gateway.data().join("history.db-wal")).unwrap_or_default();
        String::from_utf8_lossy(&bytes).contains(&id)
    });
}

#[test]
fn what_is_only_observed_or_throttled_is_recorded_with_its_statement() {
    let (Stack { gateway, .. }, login) = &shop(&[]);
    for (mode, kind) in [("observe", "observed"), ("throttle", "throttled")] {
        gateway.set_limits("shop", &[&format!("prejudge_mode={mode}")]);
        login.connect().run(UNINDEXED);
        let found = incidents(gateway, &format!("shop --kind {kind}")).remove(0);
        assert_eq!(
            json!([found["code"], found["statement"]]),
            json!([13017, "SELECT id FROM orders WHERE note = ?"])
        );
    }
    assert!(incidents(gateway, "shop --kind refused").is_empty());
}

#[test]
fn bans_are_recorded_with_what_earned_them() {
    let (Stack { gateway, server }, login) = &shop(&["slow_threshold=50ms", "max_slow_statements=0"]);
    login
        .connect()
        .run(format!("SELECT BENCHMARK({}, MD5('x'))", server.benchmark_count(Duration::from_millis(700))));
    let refused = answer(gateway, &format!("why --id {}", quoted_id(&login.error())));
    assert_eq!(json!([refused["kind"], refused["code"]]), json!(["refused", 13047]));
    text(gateway, "tenant ban shop --reason unpaid");

    let bans = incidents(gateway, "shop --kind banned");
    assert!(bans.len() == 2 && bans[0]["message"].as_str().unwrap().contains("unpaid"), "{bans:?}");
    assert_eq!(bans[1]["statement"], "SELECT BENCHMARK(?, MD5(?))");
    assert!(text(gateway, "why").contains("max_slow_statements is 0; measured 1"));
}

#[test]
fn a_long_wait_is_recorded_whether_or_not_its_client_stays() {
    let (Stack { gateway, .. }, login) = &shop(&["max_backend_connections=1", "max_wait=1m"]);
    let (mut holder, mut patient, mut impatient) = (login.connect(), login.connect(), login.connect());
    holder.run_all(&["BEGIN", BY_KEY]);
    patient.start(BY_KEY);
    impatient.start("SELECT total FROM orders WHERE id = 6");
    eventually("both wait", || gateway.metrics().contains("fairgate_pool_waiting 2"));
    sleep(Duration::from_millis(1100));
    drop(impatient);
    eventually("one waits", || gateway.metrics().contains("fairgate_pool_waiting 1"));
    holder.run("COMMIT");
    assert_eq!(patient.finish().unwrap().line(), "note 5");

    let waits = incidents(gateway, "shop --kind long_wait");
    for column in ["note", "total"] {
        let statement = format!("SELECT {column} FROM orders WHERE id = ?");
        let measure = &waits.iter().find(|wait| wait["statement"] == statement).expect("its wait")["measure"];
        assert_eq!(json!([measure["limit"], measure["allowed"]]), json!(["max_wait", 60_000]));
        assert!(measure["measured"].as_u64().unwrap() >= 1100);
    }
    let top = answer(gateway, "tenant top shop --by wait");
    assert!(top[0]["wait_seconds"].as_f64().unwrap() >= 1.1 && top[0]["long_waits"] == 1, "{top}");
}

#[test]
fn an_observed_size_limit_raises_one_alarm_a_minute() {
    let (Stack { gateway, .. }, login) = &shop(&["max_table_rows=1000"]);
    text(gateway, "tenant set shop --plan hosting");
    let mut client = login.connect();
    for id in 30_000..30_020 {
        client.run(format!("INSERT INTO orders VALUES ({id}, 'x', 0)"));
    }
    assert_metric(gateway, r#"alarms_total{cause="size",tenant="shop"} 1"#);
    let log = gateway.process().log();
    let alarms = Vec::from_iter(log.lines().filter(|line| line.contains("WARN") && line.contains("alarm")));
    assert!(alarms.len() == 1 && alarms[0].contains("`orders` holds"), "{log}");
    let found = incidents(gateway, "shop --kind observed");
    assert_eq!(json!([found.len(), found[0]["code"], found[0]["count"]]), json!([1, 13008, 20]));
    assert_eq!(found[0]["measure"]["limit"], "max_table_rows");
}

#[test]
fn a_bad_question_is_told_what_is_wrong() {
    let Stack { gateway, .. } = &Stack::start();
    gateway.create_tenant("shop");
    for (command, expected) in [
        ("why nobody", "there is no tenant `nobody`"),
        ("why shop --at teatime", "cannot read the time `teatime`"),
        ("why shop --within 5", "within: "),
        ("why --id 12", "12 hexadecimal digits"),
        ("why --id 0123456789ab", "there is no incident 0123456789ab"),
        ("why --limit 0", "from 1 to 1000"),
        ("tenant top nobody", "there is no tenant `nobody`"),
        ("tenant allow shop 00000000000000ab --for 0s", "a rule lasts more than 0s"),
        ("enforce off --for 8d", "at most 7 days"),
    ] {
        let told = gateway.cli(&Vec::from_iter(command.split(' '))).failure();
        assert!(told.contains(expected), "{command}: {told}");
    }
    for query in ["at=9999-12-30T00:00:00Z&within=500years", "at=0001-01-01T00:00:00Z&within=500years"] {
        assert!(gateway.http("GET", &format!("/api/incidents?{query}"), None).status < 500);
    }
    assert_eq!(
        gateway.http_as(Some(&gateway.token("read")), "DELETE", "/api/enforcement/off", None).status,
        403
    );
}
