//! Which statements share a cache key.

use std::hint::black_box;
use std::time::Instant;

use fairgate_scorer::{Scanner, Syntax};

fn key(sql: &str) -> u128 {
    Scanner::new(7).key(sql.as_bytes(), Syntax::default())
}

#[test]
fn values_comments_and_spacing_do_not_count() {
    for (a, b) in [
        ("SELECT c FROM t WHERE id=1", "SELECT /* x */ c\nFROM t WHERE id = 99 -- y"),
        ("SELECT /*!40001 SQL_NO_CACHE */ 'a'", "SELECT SQL_NO_CACHE \"it's\""),
        ("a IN (1, 2) LIMIT 16, 4", "a IN (-3, 4, 5) LIMIT 31, 7"),
        ("a LIKE 'x%'", "a LIKE '\\%y'"),
        ("INSERT t VALUES (1, 'a')", "INSERT t VALUES (NULL, -2.5), (_binary 'x', 0x1F), (3, 4)"),
        ("INSERT t VALUES (NOW()), (1)", "INSERT t VALUES (NOW()), (2), ('x')"),
    ] {
        assert_eq!(key(a), key(b), "{a}");
    }
}

#[test]
fn whatever_can_change_the_plan_counts() {
    let long = format!("SELECT {}", "a, ".repeat(5_000));
    for (a, b) in [
        ("a = 1", "a = '1'"),
        ("a = 1", "a = 1.0"),
        ("a = 1", "a = NULL"),
        ("a = 1", "A = 1"),
        ("a b", "ab"),
        ("a IN ('x', 'y')", "a IN ('x', 2)"),
        ("a IN (1)", "a IN (1, 2)"),
        ("a LIKE 'x%'", "a LIKE '%x'"),
        ("a LIKE CONCAT('x', b)", "a LIKE CONCAT('%', b)"),
        ("LIMIT 0", "LIMIT 1"),
        ("LIMIT 10, 10", "LIMIT 10, 1000"),
        ("LIMIT 1 OFFSET 10", "LIMIT 1 OFFSET 100000"),
        ("ORDER BY 1, 2", "ORDER BY 1, 3"),
        ("INSERT t VALUES (1)", "INSERT t VALUES (1), (f(2))"),
        ("SELECT 1", "SELECT 1 /*!40101 FROM t */"),
        ("SELECT 1", "SELECT /*+ NO_INDEX(t) */ 1"),
        (&format!("x {long}"), &format!("y {long}")),
    ] {
        assert_ne!(key(a), key(b), "{a}");
    }
    let ansi = Syntax { ansi_quotes: true, ..Syntax::default() };
    assert_ne!(key("a"), Scanner::new(7).key(b"a", ansi));
    assert_ne!(key("a"), Scanner::new(8).key(b"a", Syntax::default()));
}

#[test]
#[ignore = "prints timings"]
fn speed() {
    let row = format!("(12345,67890,'{}','{}')", "1234567890-".repeat(11), "1234567890-".repeat(5));
    let insert = format!("INSERT INTO sbtest1 VALUES {}", vec![row; 5_000].join(","));
    let numbers = format!("INSERT INTO t VALUES {}", vec!["(12345,67,890.5,NULL,'abc')"; 30_000].join(","));
    let mut scanner = Scanner::new(7);
    for (sql, calls) in [("SELECT c FROM sbtest1 WHERE id=50123", 5_000), (&insert, 1), (&numbers, 1)] {
        let expected = key(sql);
        let round = |_| {
            let started = Instant::now();
            (0..calls).for_each(|_| {
                assert_eq!(scanner.key(black_box(sql.as_bytes()), Syntax::default()), expected)
            });
            started.elapsed() / calls
        };
        let best = (0..100).map(round).min().unwrap();
        println!("{} bytes: {best:?}, {:.0} MB/s", sql.len(), sql.len() as f64 / best.as_secs_f64() / 1e6);
    }
}
