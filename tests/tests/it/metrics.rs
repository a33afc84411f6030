//! What `/metrics` tells a Prometheus server.

use std::collections::BTreeMap;

use fairgate_tests::{Gateway, Login, Stack, eventually};

/// Each series, with its labels, and its value.
fn scrape(gateway: &Gateway) -> BTreeMap<String, f64> {
    let sample = |line: &str| {
        let (series, value) = line.rsplit_once(' ').unwrap_or_else(|| panic!("not a sample: {line}"));
        (series.to_owned(), value.parse().unwrap_or_else(|_| panic!("not a number: {line}")))
    };
    gateway.metrics().lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(sample).collect()
}

/// Whether a series whose name and labels contain all of `parts` has at least this value.
fn reaches(gateway: &Gateway, parts: &[&str], value: f64) -> bool {
    scrape(gateway)
        .iter()
        .any(|(series, &now)| parts.iter().all(|part| series.contains(part)) && now >= value)
}

#[test]
fn statements_and_refusals_are_counted_for_their_tenant() {
    let Stack { gateway, server } = &Stack::start();
    let mut client = gateway.create_tenant_with("shop", &["max_unindexed_rows=1000"]).connect();
    server.create_orders("shop", 20_000);
    for _ in 0..25 {
        client.run("SELECT note FROM orders WHERE id = 1");
    }
    for _ in 0..3 {
        assert_eq!(client.error("SELECT id FROM orders WHERE note = 'x'").code, 13017);
    }
    eventually("statements are counted", || reaches(gateway, &["statements", r#"tenant="shop""#], 25.0));
    eventually("refusals are counted", || reaches(gateway, &["13017"], 3.0));
}

#[test]
fn clients_cannot_multiply_the_series() {
    let stack = Stack::start();
    let login = stack.gateway.create_tenant("shop");
    let invent_names = |numbers: std::ops::Range<u32>| {
        let mut client = login.connect();
        for n in numbers {
            client.run(format!("SELECT 1 AS invented{n}"));
            client.error(format!("SELECT * FROM invented{n}"));
            client.error(format!("SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = {}", 20_000 + n));
            // More would only wait on the limit on failed logins.
            if n < 25 {
                assert!(Login::of(login.address, &format!("invented{n}")).try_connect().is_err());
            }
        }
        scrape(&stack.gateway)
    };
    let (before, after) = (invent_names(0..5), invent_names(5..105));
    assert!(after.len() < before.len() + 50, "{} series became {}", before.len(), after.len());
    assert!(!after.keys().any(|series| series.contains("invented")));
}
