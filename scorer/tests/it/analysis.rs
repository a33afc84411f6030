//! Runs `cases/analysis.toml`, and checks that no statement is too big or too deep to analyse.

use std::time::{Duration, Instant};

use fairgate_scorer::{Analysis, Growth, Syntax, explain_statement};
use serde::Deserialize;

use crate::shop::Shop;
use crate::{Failures, cases_path, read_cases};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    sql: String,
    kind: String,
    tables: Vec<String>,
    growth: Option<String>,
    text: Option<String>,
    matters: Option<bool>,
    /// What follows `EXPLAIN FORMAT=JSON`; empty if there is nothing to explain.
    explain: Option<String>,
    #[serde(default)]
    is_dump: bool,
}

fn analyse(sql: &str) -> Analysis {
    Analysis::of(sql.as_bytes(), Syntax::default())
}

#[test]
fn cases() {
    let mut failures = Failures::default();
    for case in read_cases::<Case>(&cases_path("analysis.toml")) {
        let (sql, analysis) = (&case.sql, analyse(&case.sql));
        failures.compare(sql, "kind", analysis.kind.name(), &case.kind);
        failures.compare(
            sql,
            "tables",
            analysis.tables.iter().map(ToString::to_string).collect(),
            case.tables,
        );
        failures.compare(sql, "is_dump", analysis.is_dump, case.is_dump);
        let growth = match &analysis.growth {
            Growth::None => None,
            Growth::Rows(table) => Some(format!("Rows({table})")),
            Growth::Table(table) => Some(format!("Table({table})")),
            Growth::Bytes => Some("Bytes".into()),
        };
        failures.compare(sql, "growth", growth, case.growth);
        if let Some(text) = &case.text {
            failures.compare(sql, "text", &analysis.text, text);
        }
        if let Some(matters) = case.matters {
            failures.compare(sql, "matters", Shop::new().matters(&analysis), matters);
        }
        if let Some(expected) = &case.explain {
            let explain =
                String::from_utf8(explain_statement(sql.as_bytes(), Syntax::default()).unwrap_or_default());
            failures.compare(
                sql,
                "explain",
                explain.unwrap().trim_start_matches("EXPLAIN FORMAT=JSON "),
                expected,
            );
        }
    }
    failures.finish();
}

#[test]
fn text_and_prepared_forms_share_a_fingerprint() {
    for (text, prepared) in [
        (
            "select count(*) from t where a=-1 and b in ('x','y') limit 5;",
            "SELECT COUNT(*) FROM t WHERE a = ? AND b IN (?) LIMIT ?",
        ),
        ("INSERT INTO t VALUES (1, NULL), (2, 'x')", "INSERT INTO t VALUES (?, ?)"),
        (
            "UPDATE t SET a = NULL, b = b - 1 WHERE c LIKE '%x'",
            "UPDATE t SET a = ?, b = b - ? WHERE c LIKE ?",
        ),
    ] {
        assert_eq!(analyse(text).fingerprint, analyse(prepared).fingerprint, "{text}");
    }
    assert_ne!(analyse("SELECT b - 1").fingerprint, analyse("SELECT b + 1").fingerprint);
}

#[test]
fn fingerprints_do_not_change_between_releases() {
    let expected = xxhash_rust::xxh3::xxh3_64(b"SELECT\0A\0FROM\0`t`\0WHERE\0B\0IN\0(...)\0LIMIT\0?\0");
    assert_eq!(analyse("select a from `t` where b in (1) limit 2").fingerprint, expected);
}

#[test]
fn huge_and_deep_statements_are_bounded() {
    let mut statements = vec![format!("SELECT * FROM orders WHERE id = 1{}", " OR id = 2".repeat(100_000))];
    for n in [20, 45, 1_300, 4_000, 20_000] {
        let nest =
            |open: &str, heart: &str, close: &str| format!("{}{heart}{}", open.repeat(n), close.repeat(n));
        statements.extend([
            format!("SELECT * FROM orders WHERE {}", nest("", "id = 1", " OR note = 'x'")),
            format!("SELECT * FROM orders WHERE {}", nest("", "id", " + id")),
            format!("SELECT * FROM orders WHERE {}", nest("(", "id = 1", ")")),
            format!("SELECT * FROM orders WHERE {}", nest("CASE ", ",", "")),
            format!("SELECT * FROM orders WHERE {}", nest("CAST(", ",", ")")),
            format!("SELECT * FROM orders WHERE {}", nest("id IN (", "1", ")")),
            format!(
                "SELECT * FROM orders WHERE {}",
                nest("EXISTS (SELECT 1 FROM items WHERE ", "id = 1", ")")
            ),
            format!("SELECT * FROM orders, {}", nest("((SELECT * FROM ", ",", "))")),
            format!("SELECT * FROM orders{}", nest("", "", " UNION SELECT 1")),
            format!("SELECT * FROM orders{}", nest("", "", ", items")),
            format!("INSERT INTO orders VALUES {}", nest("", "(1)", ", (2, 'x')")),
            format!(
                "WITH c0 AS (SELECT * FROM orders){} SELECT * FROM c{n}",
                (0..n).map(|i| format!(", c{} AS (SELECT 1 FROM c{i} a, c{i} b)", i + 1)).collect::<String>()
            ),
        ]);
    }
    let check = move || {
        for sql in statements {
            let started = Instant::now();
            let analysis = analyse(&sql);
            assert_eq!(analysis.tables[0].name, "orders");
            assert!(analysis.text.len() <= 2048);
            assert_eq!(Shop::new().matters(&analysis), !sql.starts_with("INSERT"), "{}", analysis.text);
            assert!(Shop::new().judge(&sql, None, None).score <= 100);
            // Far above linear time on a busy machine, and far below quadratic.
            assert!(started.elapsed() < Duration::from_secs(10), "{}", analysis.text);
        }
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(check).unwrap().join().unwrap();
}
