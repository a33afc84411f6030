//! What a transcript cannot show: parameters, files, character sets, caches and huge statements.

use fairgate_tests::wire::{Capability, Param};

use super::*;

#[test]
fn parameters_stand_for_values_times_searches_and_limits() {
    let (_stack, login, mut client) = shop_with("", &[]);
    let text = |text: &'static str| Param::VarString(text.as_bytes());
    let insert =
        client.prepare("INSERT INTO logs.app (_time, status, message) VALUES (?, ?, CONCAT(?, '!'))");
    client.execute(&insert, &[text("2026-03-05 17:30:00"), Param::Long(503), text("it's a timeout")]);
    client.execute(&insert, &[text("2026-03-05 17:30:00.25"), text("200"), Param::Null]);
    assert_eq!(
        client.lines("SELECT _time, status + 1 FROM logs.app ORDER BY _time"),
        ["2026-03-05 17:30:00|504", "2026-03-05 17:30:00.250000|201"]
    );

    let mut east = login.connect();
    east.run("SET time_zone = '+08:00'");
    for (client, expected) in [(&mut east, vec!["503|it's a timeout!"]), (&mut client, vec![])] {
        let query = client.prepare(
            "SELECT status, message FROM logs.app WHERE _time >= ? AND search(?) AND status = ? LIMIT ?",
        );
        assert_eq!((query.params, query.columns.len()), (4, 2));
        assert_eq!(
            client
                .execute(&query, &[text("2026-03-06 00:00:00"), text("timeout"), text("503"), text("5")])
                .lines(),
            expected
        );
    }
    assert!(client.lines("SHOW GRANTS FOR CURRENT_USER")[0].starts_with("GRANT"));
}

#[test]
fn text_is_converted_to_and_from_the_clients_character_set() {
    let (_stack, login, mut client) = shop_with("", &[]);
    let mut latin = login.collation(8).connect();
    latin.run(b"INSERT INTO logs.app (word) VALUES ('caf\xe9')");
    client.run("INSERT INTO logs.app (word) VALUES ('日é')");
    assert_eq!(client.lines("SELECT word FROM logs.app ORDER BY word"), ["café", "日é"]);
    let rows = latin.run("SELECT word FROM logs.app ORDER BY word").rows;
    assert_eq!(rows, [[Some(b"caf\xe9".to_vec())], [Some(b"?\xe9".to_vec())]]);
    assert_eq!(client.error(b"INSERT INTO logs.app (word) VALUES ('\xff')").code, 1366);
}

#[test]
fn a_local_file_is_loaded_and_its_bad_lines_are_named() {
    let (_stack, login, _) = shop_with("", &[]);
    let mut client = in_utc(&login.with(Capability::CLIENT_LOCAL_FILES));
    let rest = "INTO TABLE logs.app FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '\"' IGNORE 1 LINES (_time, n, @skipped, note)";
    let file = "\u{feff}t,n,x,note\r\n2026-03-05 10:00:00,1,x,\"a,\"\"b\"\"\"\r\n\r\nshort\r\nnever,3,x,c\r\n1772719629,\\N,x,007";
    let end = client.load_file("a.csv", rest, file, 5).unwrap();
    assert_eq!((end.affected_rows, end.warnings), (2, 2));
    let warnings = client.lines("SHOW WARNINGS").join("\n");
    assert!(
        warnings.contains("Line 4 is rejected, since it has 1 cells") && warnings.contains("Line 5"),
        "{warnings}"
    );
    assert_eq!(
        client.lines("SELECT * FROM logs.app ORDER BY _time"),
        ["2026-03-05 10:00:00|1|a,\"b\"", "2026-03-05 14:07:09|NULL|007"]
    );

    let big: String = (0..200_000).map(|n| format!("{n}\tsome words of row {n}\n")).collect();
    assert_eq!(
        client.load_file("b", "INTO TABLE logs.big (n, note)", &big, 4096).unwrap().affected_rows,
        200_000
    );
    assert_eq!(client.line("SELECT SUM(n) FROM logs.big"), "19999900000");
}

#[test]
fn a_moved_range_reuses_its_plan_and_only_whole_chunks() {
    let (stack, login, mut client) = shop_with("", &[]);
    for minutes in [0..20, 20..40, 40..60] {
        ship(
            &stack.gateway,
            &login,
            minutes
                .map(|minute| format!("{{\"_time\":\"2026-03-05 10:{minute:02}:00\"}}\n"))
                .collect::<String>(),
        );
        client.run("ALTER TABLE logs.app FLUSH");
    }
    let mut buckets = |from: &str, to: &str| {
        let bucket = "DATE_FORMAT(FROM_UNIXTIME(UNIX_TIMESTAMP(_time) DIV 600 * 600), '%i')";
        client.lines(format!("SELECT {bucket}, COUNT(*) FROM logs.app WHERE _time >= '2026-03-05 {from}:00' AND _time < '2026-03-05 {to}:00' GROUP BY 1")).join(" ")
    };
    assert_eq!(buckets("10:00", "10:30"), "00|10 10|10 20|10");
    assert_eq!(buckets("10:25", "10:45"), "20|5 30|10 40|5");
    assert_eq!(buckets("10:00", "11:00"), "00|10 10|10 20|10 30|10 40|10 50|10");
    assert_eq!(buckets("10:00", "11:00"), "00|10 10|10 20|10 30|10 40|10 50|10");
    let hits = |cache| metric(&stack.gateway, &format!("log_cache_hits_total{{cache=\"{cache}\"}}"));
    assert_eq!(["plan", "partial", "result"].map(hits), [3, 1, 1]);
}

#[test]
fn plain_predicates_use_the_index_and_the_times() {
    let (stack, login, mut client) = shop_with("", &[]);
    for start in [0, 1000, 2000] {
        ship(&stack.gateway, &login, numbered(start..start + 1000));
        client.run("ALTER TABLE logs.app FLUSH");
    }
    client.run("SET log_result_cache = OFF");
    for (condition, rows, count) in [
        ("message = 'REQUEST r1500 of u0'", 1000, 1),
        ("message LIKE '% r1500 %'", 1000, 1),
        ("message IN ('request r1 of u1', 'request r2999 of u9')", 2000, 2),
        ("search('r1500')", 1000, 1),
        ("__time__ >= 1772668800 + 2500", 1000, 500),
        ("_time < '2026-03-05' + INTERVAL 10 SECOND", 1000, 10),
        ("n = 5", 3000, 1),
    ] {
        let query = format!("SELECT COUNT(*) FROM logs.app WHERE {condition}");
        let score = client.run(format!("EXPLAIN SCORE {query}"));
        assert_eq!(
            (score.field("verdict"), score.field("rows_examined")),
            ("pass".into(), rows.to_string()),
            "{condition}"
        );
        assert_eq!(client.number(query), count, "{condition}");
    }
    assert!(
        client.lines("EXPLAIN SELECT n FROM logs.app WHERE search('r1')").concat().contains("uses the index")
    );
    assert_eq!(
        client.lines("SELECT n FROM logs.app WHERE search('u7') ORDER BY _time DESC LIMIT 99, 2"),
        ["2007", "1997"]
    );
}

#[test]
fn no_statement_is_too_big_or_too_deep_for_an_error() {
    let (_stack, _, mut client) = shop_with("", &[]);
    client.run("INSERT INTO logs.app (n) VALUES (1)");
    let nested = |open: &str, close: &str, depth| format!("{}n{}", open.repeat(depth), close.repeat(depth));
    let doubling: String = (1..40)
        .map(|at| format!(", t{at} AS (SELECT * FROM t{0} UNION ALL SELECT * FROM t{0})", at - 1))
        .collect();
    for sql in [
        format!("SELECT {} FROM logs.app", nested("(", ")", 200)),
        format!("SELECT {} FROM logs.app", nested("", " + 1", 30_000)),
        format!("SELECT {} FROM logs.app", nested("", " DIV 1", 30_000)),
        format!("SELECT {} FROM logs.app", nested("NULLIF(", ", 2)", 40)),
        format!("SELECT {} FROM logs.app", nested("CASE WHEN ", " THEN", 60)),
        format!("SELECT {} FROM logs.app", nested("n IN (SELECT ", " FROM logs.app)", 20)),
        format!("SELECT n FROM logs.app{}", " UNION SELECT 1".repeat(10_000)),
        format!("WITH t0 AS (SELECT * FROM logs.app){doubling} SELECT * FROM t39"),
    ] {
        let error = client.error(&sql);
        assert!([1064, 1235, 1406].contains(&error.code), "{}: {error:?}", &sql[..60]);
    }
    let list: Vec<_> = (0..20_000).map(|n| n.to_string()).collect();
    assert_eq!(client.line(format!("SELECT n FROM logs.app WHERE n IN ({})", list.join(","))), "1");
    assert_eq!(
        client.line(format!("SELECT n FROM logs.app WHERE n = {}", list[..2000].join(" OR n = "))),
        "1"
    );
    assert_eq!(client.line(format!("SELECT {} FROM logs.app", nested("", " + 1", 200))), "201");
}
