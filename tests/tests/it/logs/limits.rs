//! The limits on queries and on writes.

use fairgate_tests::eventually;
use serde_json::json;

use super::*;

const ENDLESS: &str =
    "SELECT COUNT(*) FROM logs.app a, logs.app b, logs.app c, logs.app d WHERE a.n + b.n + c.n + d.n = 5";

#[test]
fn a_query_that_meets_a_limit_says_so_and_converges_when_repeated() {
    let (stack, login, mut client) = shop_with("[logstores]\nthreads = 1", &["max_log_scan_bytes=1B"]);
    // Segments of different days are not merged.
    for day in 0..12 {
        ship(&stack.gateway, &login, numbered(day * 86_400..day * 86_400 + 100));
        client.run("ALTER TABLE logs.app FLUSH");
    }
    for (sql, expected) in [
        ("SELECT COUNT(n) FROM logs.app", "1200"),
        ("SELECT n FROM logs.app ORDER BY n DESC LIMIT 1", "950499"),
        ("SELECT n FROM logs.app WHERE n + 0 = 950400", "950400"),
    ] {
        let error = client.error(sql);
        assert!(
            error.code == 13031
                && error.message.contains("max_log_scan_bytes with")
                && error.message.contains("of 1200 rows"),
            "{error:?}"
        );
        assert_eq!((0..12).find_map(|_| client.query(sql).ok()).expect(sql)[0].line(), expected);
    }
    client.run("SET partial_results = ON");
    let sql = "SELECT COUNT(message) FROM logs.app";
    let partial = client.run(sql);
    assert!(
        partial.end.warnings == 1
            && partial.line() != "1200"
            && client.line("SHOW WARNINGS").contains("13031|The answer is incomplete")
    );
    assert_eq!(
        (0..12).map(|_| client.run(sql)).find(|answer| answer.end.warnings == 0).unwrap().line(),
        "1200"
    );
    let answer = stack
        .gateway
        .post(&login, "/api/query", &[], json!({"sql": "SELECT MAX(n) FROM app"}).to_string())
        .json();
    assert_eq!((&answer["complete"], &answer["total_rows"]), (&json!(false), &json!(1200)));
}

#[test]
fn a_query_that_needs_too_much_fails_alone() {
    let (stack, login, mut client) = shop_with("", &["max_log_memory=32MiB", "max_log_time=100ms"]);
    ship(&stack.gateway, &login, numbered(0..3000));
    assert_eq!(client.error(ENDLESS).code, 13031);
    stack.gateway.set_limits("shop", &["max_log_time=60s"]);
    let pairs = "(SELECT CONCAT(a.message, b.message, SPACE(2000), 'x') COLLATE binary AS wide FROM logs.app a, logs.app b) pairs";
    for rest in ["COUNT(DISTINCT wide) FROM", "wide FROM", "COUNT(*) OVER (), wide FROM"]
        .map(|start| format!("SELECT {start} {pairs}"))
        .into_iter()
        .zip(["", "ORDER BY 1", ""])
    {
        let error = client.error(format!("{} {}", rest.0, rest.1));
        assert!(error.code == 13030 && error.message.contains("max_log_memory"), "{rest:?}: {error:?}");
    }
    assert_eq!(client.number("SELECT COUNT(*) FROM logs.app"), 3000);
    assert_eq!(stack.gateway.usage("shop")["logs"]["memory"], 0);
    assert!(stack.gateway.process().peak_resident_bytes() < 1 << 30);
}

#[test]
fn queries_queue_fill_the_time_sum_and_can_be_killed() {
    let (stack, login, mut client) = shop_with("", &["max_log_queries=1", "max_log_queued=1", "time_sum=1h"]);
    ship(&stack.gateway, &login, numbered(0..3000));
    let (mut first, mut second) = (login.connect(), login.connect());
    let id = first.number("SELECT CONNECTION_ID()");
    first.start(ENDLESS);
    eventually("it runs", || stack.gateway.usage("shop")["time_sum_seconds"].as_f64() > Some(0.1));
    second.start("SELECT MAX(n) FROM logs.app");
    eventually("it waits", || client.lines("SHOW QUOTA").contains(&"max_log_queued|1|1".into()));
    assert_eq!(client.error("SELECT MIN(n) FROM logs.app").code, 13029);
    assert!(client.lines("SHOW PROCESSLIST").concat().contains("FROM logs.app a"));
    assert_eq!(client.number("SELECT 1"), 1);
    client.run(format!("KILL QUERY {id}"));
    assert_eq!(first.finish().unwrap_err().code(), Some(1317));
    assert_eq!(second.finish().unwrap().line(), "2999");

    first.start(ENDLESS);
    eventually("it runs", || stack.gateway.usage("shop")["logs"]["running"] == 1);
    drop(first);
    eventually("it ends with its client", || stack.gateway.usage("shop")["logs"]["running"] == 0);
}

#[test]
fn an_overload_is_answered_with_429_and_stores_nothing() {
    let (stack, login, mut client) = shop_with("", &["log_bytes_per_second=2KiB"]);
    let post = || stack.gateway.post(&login, "/api/logs/app", &[], numbered(0..100)).status;
    let statuses =
        std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(post)).map(|thread| thread.join().unwrap()));
    let count = |wanted| statuses.iter().filter(|status| **status == wanted).count() as u64;
    assert!(count(429) > 0 && count(200) + count(429) == 8, "{statuses:?}");
    assert_eq!(client.number("SELECT COUNT(*) FROM logs.app"), 100 * count(200));

    stack.gateway.set_limits("shop", &["log_bytes_per_second=1GiB", "max_log_bytes=100B"]);
    client.run("ALTER TABLE logs.app FLUSH");
    assert_eq!((post(), client.error("INSERT INTO logs.app (n) VALUES (1)").code), (429, 13033));
    client.run("DROP TABLE logs.app");
    assert_eq!(post(), 200);
}
