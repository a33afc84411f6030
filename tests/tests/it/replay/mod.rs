//! `fairgate replay` on logs that the server under test has written.

mod harmless;
mod logs;
mod quota;
mod verdicts;

use std::fs;

use fairgate_tests::{Gateway, Login, Scratch, Server, Stack};
use serde_json::Value;

const ORDERS: u64 = 20_000;
/// Well under [`ORDERS`].
const CONFIG: &str =
    "[plans.default]\nmax_unindexed_rows = 5000\nmax_select_rows = 15000\nmax_alter_rows = 10000\n";
const SCAN: &str = "SELECT * FROM orders WHERE note = 'private'";
const LOGS: [&str; 2] = ["slow", "general"];

/// The tenant `shop` on the plan `observe`, with the tables `t` and `orders`.
struct Site {
    shop: Login,
    gateway: Gateway,
    server: Server,
    scratch: Scratch,
}

impl Site {
    fn start() -> Self {
        let scratch = Scratch::create();
        let options = [
            format!("--slow-query-log-file={}", scratch.join("slow").display()),
            format!("--general-log-file={}", scratch.join("general").display()),
            format!("--secure-file-priv={}", scratch.path().display()),
            "--long-query-time=0".into(),
        ];
        let Stack { gateway, server } = Stack::with(&options.each_ref().map(String::as_str), CONFIG);
        let shop = gateway.create_tenant_on("shop", "observe");
        server.create_small_table("shop");
        server.create_orders("shop", ORDERS);
        Self { shop, gateway, server, scratch }
    }

    /// Has the server write both logs during `work`. MariaDB's slow log covers only connections opened since.
    fn record(&self, work: impl FnOnce()) {
        let mut root = self.server.root();
        root.run("SET GLOBAL general_log = 1, GLOBAL slow_query_log = 1");
        work();
        // The server logs a statement after it has answered.
        fairgate_tests::eventually("no statement runs", || {
            root.number(
                "SELECT COUNT(*) FROM information_schema.processlist WHERE command IN ('Query', 'Execute')",
            ) == 1
        });
        root.run("SET GLOBAL general_log = 0, GLOBAL slow_query_log = 0");
    }

    fn path(&self, log: &str) -> String {
        self.scratch.join(log).display().to_string()
    }

    fn bytes(&self, log: &str) -> Vec<u8> {
        fs::read(self.path(log)).unwrap()
    }

    #[track_caller]
    fn text(&self, log: &str, options: &[&str]) -> String {
        self.gateway.cli(&[&["replay", &self.path(log)], options].concat()).success()
    }

    #[track_caller]
    fn report(&self, log: &str, options: &[&str]) -> Value {
        serde_json::from_str(&self.text(log, &[options, &["--json"]].concat())).unwrap()
    }

    /// The section on one tenant.
    #[track_caller]
    fn section(&self, log: &str, tenant: &str) -> Value {
        self.report(log, &["--tenant", tenant])["tenants"][0].take()
    }

    /// The user that the server knows `shop` by.
    fn backend_user(&self) -> String {
        self.server.root().line("SELECT user FROM mysql.user WHERE user LIKE 'fg_shop%'")
    }
}

/// The finding whose statement holds `fragment`, or null.
fn finding<'a>(section: &'a Value, fragment: &str) -> &'a Value {
    let mut findings = section["findings"].as_array().unwrap_or_else(|| panic!("{section}")).iter();
    findings.find(|finding| finding["statement"].as_str().unwrap().contains(fragment)).unwrap_or(&Value::Null)
}

/// A slow log's entry, for runs that no test should wait for or dare. It takes `seconds`, `locked` of them waiting.
fn slow_entry(user: &str, sql: &str, start: u64, seconds: u32, locked: u32) -> String {
    format!(
        "# User@Host: {user}[{user}] @ localhost []\n\
         # Query_time: {seconds}.0  Lock_time: {locked}.0  Rows_sent: 0  Rows_examined: 0\n\
         use shop;\nSET timestamp={start};\n{sql};\n"
    )
}
