//! The emergency switch, and rules that expire.

use std::time::Duration;

use fairgate_tests::{Signal, eventually};
use serde_json::json;

use super::*;

fn enforcement(client: &mut Client) -> String {
    client.lines("SHOW QUOTA").into_iter().find(|row| row.starts_with("enforcement|")).expect("its row")
}

#[test]
fn switching_off_overrides_the_layers_until_it_is_undone_even_across_a_restart() {
    let (mut stack, login) = shop(&["max_table_rows=1000"]);
    let mut client = login.connect();
    assert_eq!(client.error(UNINDEXED).code, 13017);
    assert_eq!(client.error("INSERT INTO orders VALUES (0, 'x', 0)").code, 13008);
    assert!(
        text(&stack.gateway, "enforce off --for 30m --reason release")
            .starts_with("Enforcement is off until")
    );
    client.run_all(&[UNINDEXED, "INSERT INTO orders VALUES (0, 'x', 0)"]);
    assert_eq!(incidents(&stack.gateway, "shop --kind observed").len(), 2);
    stack.gateway.create_tenant_with("late", &["max_tables=0"]).connect().run("CREATE TABLE t (i INT)");

    stack.gateway.stop(Signal::KILL);
    stack.gateway.restart();
    let (gateway, mut client) = (&stack.gateway, stack.gateway.login("shop").connect());
    client.run(UNINDEXED);
    let status = answer(gateway, "enforce status");
    assert_eq!(json!([status["enforcing"], status["reason"]]), json!([false, "release"]));
    assert!(
        enforcement(&mut client).contains(&format!("off until {}", status["off_until"].as_str().unwrap()))
    );
    assert!(text(gateway, "tenant show shop").contains("off until"));
    assert_metric(gateway, "enforcing 0");
    eventually("the log says so", || gateway.process().log().contains("enforcement is off"));

    assert_eq!(text(gateway, "enforce on").trim(), "Enforcement is on.");
    assert_eq!(client.error(UNINDEXED).code, 13017);
    assert!(enforcement(&mut client).starts_with("enforcement|on"));
    assert_metric(gateway, "enforcing 1");
}

#[test]
fn it_ends_by_itself() {
    let (Stack { gateway, .. }, login) = &shop(&[]);
    let mut client = login.connect();
    text(gateway, "enforce off");
    client.run(UNINDEXED);
    text(gateway, "enforce off --for 300ms");
    eventually("it is refused again", || client.query(UNINDEXED).is_err());
    assert_eq!(answer(gateway, "enforce status")["enforcing"], true);
    assert!(gateway.process().log().contains("enforcement is on again"));
}

#[test]
fn it_suspends_automatic_bans_but_not_what_a_dba_decided() {
    let (Stack { gateway, server }, login) = &shop(&["slow_threshold=50ms", "max_slow_statements=0"]);
    let debtor = gateway.create_tenant("debtor");
    text(gateway, "tenant ban debtor");
    text(gateway, &format!("tenant deny shop {}", fingerprint(&mut login.connect(), BY_KEY)));
    login
        .connect()
        .run(format!("SELECT BENCHMARK({}, MD5('x'))", server.benchmark_count(Duration::from_millis(700))));
    assert_eq!(login.error().code, 13047);

    let status = answer(gateway, "enforce off");
    assert_eq!(
        json!([status["banned_tenants"], status["tenants_with_denials"]]),
        json!([["debtor"], ["shop"]])
    );
    assert_eq!(login.connect().error(BY_KEY).code, 13015);
    assert_eq!(debtor.error().code, 13047);
    text(gateway, "enforce on");
    eventually("the ban resumes", || login.try_connect().is_err());
}

#[test]
fn rules_expire_each_at_its_time_even_across_a_restart() {
    let (mut stack, login) = shop(&[]);
    let [scan, by_key] = [UNINDEXED, BY_KEY].map(|sql| fingerprint(&mut login.connect(), sql));
    text(&stack.gateway, &format!("tenant allow shop {scan} --for 2h"));
    assert!(
        text(&stack.gateway, &format!("tenant deny shop {by_key} --for 1h"))
            .contains(&format!("{by_key} until 2"))
    );
    assert_eq!(login.connect().error(BY_KEY).code, 13015);
    text(&stack.gateway, &format!("tenant deny shop {by_key} --for 3s"));
    stack.gateway.restart();

    let (gateway, mut client) = (&stack.gateway, stack.gateway.login("shop").connect());
    eventually("the denial ends", || client.query(BY_KEY).is_ok());
    client.run(UNINDEXED);
    let shown = answer(gateway, "tenant show shop");
    assert_eq!(shown["rules"], json!({ &scan: "allow" }));
    assert!(shown["rules_until"][&scan].is_string());
    text(gateway, &format!("tenant allow shop {scan} --for 200ms"));
    eventually("the allowance ends", || client.query(UNINDEXED).is_err());
}
