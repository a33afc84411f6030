//! The `mariadb` client and sysbench.

use fairgate_tests::{Front, run};

#[test]
fn the_mariadb_client_runs_a_script() {
    let front = Front::start();
    let login = front.create_tenant("shop", &[]);
    let script = "
        CREATE TABLE notes (id INT AUTO_INCREMENT PRIMARY KEY, body TEXT);
        INSERT INTO notes (body) VALUES ('grüße 🌍');
        BEGIN; DELETE FROM notes; ROLLBACK;
        USE shop
        SELECT LAST_INSERT_ID(), body, CAST('7up' AS SIGNED) FROM notes;
        SELECT * FROM absent;
    ";
    let finished =
        run(login.mariadb_tool("mariadb").args(["--skip-column-names", "--show-warnings"]), script);
    assert!(finished.stdout.starts_with("1\tgrüße 🌍\t7\nWarning (Code 1292)"), "{finished:?}");
    assert!(finished.failure().contains("ERROR 1146 (42S02)"));

    let status = run(&mut login.mariadb_tool("mariadb"), "status").success();
    assert!(status.contains("Current database:\tshop") && status.contains("Uptime"), "{status}");
    assert!(run(&mut login.password("wrong").mariadb_tool("mariadb"), "").failure().contains("ERROR 1045"));
}

#[test]
fn sysbench_runs_read_write_transactions_as_text_and_prepared() {
    let front = Front::start();
    let login = front.create_tenant("shop", &["max_backend_connections=4"]);
    let sysbench = |arguments: &[&str]| {
        let workload = ["oltp_read_write", "--tables=2", "--table-size=5000", "--rand-type=uniform"];
        run(login.sysbench().args(workload).args(arguments), "").success()
    };
    sysbench(&["prepare"]);
    for mode in ["--db-ps-mode=disable", "--db-ps-mode=auto"] {
        let report = sysbench(&[mode, "--threads=8", "--events=200", "--time=0", "run"]);
        let transactions = report.lines().find_map(|line| line.trim().strip_prefix("transactions:"));
        assert_eq!(transactions.and_then(|line| line.split_whitespace().next()), Some("200"), "{report}");
    }
    // Each transaction deletes a row and puts it back.
    assert_eq!(front.server.root_in("shop").number("SELECT COUNT(*) FROM sbtest1"), 5_000);
}
