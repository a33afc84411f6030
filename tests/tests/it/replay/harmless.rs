//! Nothing in a log is run.

use serde_json::json;

use super::*;

#[test]
fn hostile_text_has_no_effect() {
    let site = Site::start();
    let (mut root, mut shop) = (site.server.root_in("shop"), site.shop.connect());
    let body = "RETURNS INT DETERMINISTIC SQL SECURITY INVOKER BEGIN INSERT INTO shop.marks VALUES (1); RETURN 1; END";
    root.run_all(&["CREATE DATABASE other", &format!("CREATE FUNCTION other.abs(x INT) {body}")]);
    root.run(format!("GRANT EXECUTE ON other.* TO '{}'", site.backend_user()));
    shop.run_all(&["CREATE TABLE marks (n INT) ENGINE=MyISAM", &format!("CREATE FUNCTION mark() {body}")]);
    root.run_all(&[
        "CREATE VIEW marking AS SELECT * FROM orders WHERE id = other.abs(1)",
        "CREATE VIEW nested AS SELECT * FROM marking",
    ]);
    let file = site.path("stolen");
    let mut hostile = vec![
        "SELECT * FROM orders WHERE id = mark()".to_owned(),
        "SELECT * FROM orders WHERE id = /*!40000 `mark`*/ ()".into(),
        "SELECT * FROM orders WHERE id = other.abs(1)".into(),
        "SELECT * FROM nested".into(),
        "SELECT * FROM orders WHERE id = (SELECT SLEEP(100))".into(),
        "SELECT * FROM orders WHERE id = GET_LOCK('x', 100)".into(),
        "SELECT * FROM orders WHERE note = LOAD_FILE('x')".into(),
        "SELECT * FROM orders WHERE id = BENCHMARK(1e12, MD5('x'))".into(),
        "SELECT * FROM orders WHERE id = (@a := 1)".into(),
        "SELECT * FROM orders WHERE id = NEXTVAL(counter)".into(),
        "SELECT * FROM orders WHERE id = NEXT VALUE FOR counter".into(),
    ];
    let unsafe_count = hostile.len();
    hostile.extend([
        format!("SELECT * FROM orders INTO OUTFILE '{file}'"),
        format!("SELECT note INTO DUMPFILE '{file}' FROM orders WHERE total = 1"),
        "SELECT * FROM orders; DROP TABLE t".into(),
        "SELECT * FROM orders WHERE note = '\\'; DROP TABLE t; -- '".into(),
        "SELECT id FROM orders /*!; DROP TABLE t */".into(),
        "EXPLAIN ANALYZE SELECT total FROM orders".into(),
        "ANALYZE DELETE FROM orders".into(),
        "SET STATEMENT tx_read_only = 0 FOR UPDATE orders SET total = 0".into(),
        "INSERT INTO t (v) SELECT total FROM orders".into(),
        "CREATE TABLE copy SELECT * FROM orders".into(),
        "ALTER TABLE orders DROP note".into(),
        "TRUNCATE t".into(),
        "SET GLOBAL max_connections = 11".into(),
    ]);
    if Server::is_mariadb() {
        root.run("CREATE SEQUENCE counter NOCACHE");
    }
    let user = site.backend_user();
    let entries = [&user, "admin"]
        .map(|user| hostile.iter().map(|sql| slow_entry(user, sql, 1, 0, 0)).collect::<String>());
    site.scratch.write("hostile", entries.concat());

    let mut state = || {
        let counter = Server::is_mariadb().then(|| root.lines("SELECT * FROM counter"));
        let queries = ["CHECKSUM TABLE t, orders, marks", "SHOW TABLES", "SELECT @@max_connections"];
        (queries.map(|sql| root.lines(sql)), counter)
    };
    let (before, mut report) = (state(), Value::Null);
    site.record(|| report = site.report("hostile", &[]));
    assert_eq!(state(), before);
    assert!(!site.scratch.join("stolen").exists());
    assert!(
        report["tenants"][0]["no_plan"]["unsafe"].as_u64() >= Some(unsafe_count as u64 - 1),
        "{report:#}"
    );

    // The server's own word on what it was sent, and by whom.
    let sent = String::from_utf8(site.bytes("slow")).unwrap();
    let probes: Vec<_> = sent.split("# User@Host: ").filter(|entry| entry.contains("EXPLAIN")).collect();
    assert!(probes.len() >= 5 && probes.iter().all(|entry| entry.starts_with(&user)), "{probes:#?}");
    let sent = String::from_utf8(site.bytes("general")).unwrap();
    for word in [
        "mark",
        "abs(",
        "SLEEP",
        "GET_LOCK",
        "LOAD_FILE",
        "BENCHMARK",
        "counter",
        "stolen",
        "ANALYZE",
        "ALTER",
    ] {
        assert!(
            !sent.lines().any(|line| line.contains(word) && !line.contains("information_schema")),
            "{word}: {sent}"
        );
    }
}

#[test]
fn probes_are_few_and_end_in_time() {
    let site = Site::start();
    let user = site.backend_user();
    let range = |last| format!("SELECT SUM(total) FROM orders WHERE id BETWEEN 1 AND {last}");
    let many = (0..2000).flat_map(|n| [range(n), SCAN.replace("private", &n.to_string())]);
    site.scratch.write("many", many.map(|sql| slow_entry(&user, &sql, 1, 0, 0)).collect::<String>());
    let mut section = Value::Null;
    site.record(|| section = site.section("many", "shop"));
    assert_eq!(section["outcomes"], json!({"passed": 2000, "refused": 2000}));
    assert_eq!(String::from_utf8(site.bytes("general")).unwrap().matches("EXPLAIN").count(), 3 + 1);

    // MySQL evaluates such a subquery while it plans, and this one would take days.
    let endless =
        "SELECT * FROM orders WHERE id = (SELECT SUM(a.id * b.id * c.id) FROM orders a, orders b, orders c)";
    site.scratch.write("endless", slow_entry(&user, endless, 1, 0, 0));
    assert_eq!(site.section("endless", "shop")["outcomes"], json!({"refused": 1}));

    let mut root = site.server.root_in("shop");
    root.run("LOCK TABLES orders WRITE");
    assert_eq!(site.section("many", "shop")["no_plan"], json!({"no_answer": 4000}));
    fairgate_tests::eventually("no probe is left", || site.server.running("EXPLAIN").is_empty());
}
