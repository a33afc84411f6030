//! Plans and row counts from real servers, and the tool that records them. `docs/scoring.md` says how to run it.

use std::process::Command;

use fairgate_scorer::{Syntax, explain_statement};
use serde::{Deserialize, Serialize};

use crate::cases_path;
use crate::verdicts::{Case, cases};

pub const SERVERS: [&str; 2] = ["mariadb", "mysql"];

#[derive(Serialize, Deserialize)]
pub struct Recording {
    pub sql: String,
    /// The sum of the `Handler_read` counters for a real run.
    pub rows_read: u64,
    pub plan: String,
    /// The plan once the case's advice has been run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advised_plan: Option<String>,
}

pub fn recordings(server: &str) -> Vec<Recording> {
    let text = std::fs::read_to_string(cases_path(&format!("recorded/{server}.jsonl"))).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn run(socket: &str, sql: &str) -> String {
    let options = ["--no-defaults", "-uroot", "--batch", "--raw", "--skip-column-names", "--socket", socket];
    let output = Command::new("mariadb").args(options).args(["shop", "-e", sql]).output().unwrap();
    assert!(output.status.success(), "{sql}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Without the bulky members that the scorer ignores. A plan that is not valid JSON is kept as it came.
fn plan(socket: &str, sql: &str) -> String {
    fn trim(value: &mut serde_json::Value) {
        if let Some(members) = value.as_object_mut() {
            members.retain(|key, _| !matches!(key.as_str(), "cost_info" | "used_columns" | "key_length"));
            members.values_mut().for_each(trim);
        }
        value.as_array_mut().into_iter().flatten().for_each(trim);
    }
    let explain = explain_statement(sql.as_bytes(), Syntax::default()).unwrap();
    let text = run(socket, &format!("START TRANSACTION READ ONLY; {}", String::from_utf8(explain).unwrap()));
    let Ok(mut json) = serde_json::from_str(&text) else { return text };
    trim(&mut json);
    json.to_string()
}

fn record(socket: &str, case: Case) -> Recording {
    let first_plan = plan(socket, &case.sql);
    let counters = "SHOW SESSION STATUS LIKE 'Handler_read%'";
    let output = run(socket, &format!("FLUSH STATUS; BEGIN; {}; {counters}; ROLLBACK", case.sql));
    let counts = output.lines().filter(|line| line.starts_with("Handler_read"));
    let rows_read = counts.map(|line| line.split_once('\t').unwrap().1.parse::<u64>().unwrap()).sum();
    // A rolled-back write leaves the statistics wrong.
    run(socket, "ANALYZE TABLE orders, items");
    let advised_plan = case.advice.map(|advice| {
        let names: Vec<_> = advice.split('`').collect();
        run(socket, &advice);
        let plan = plan(socket, &case.sql);
        run(socket, &format!("DROP INDEX {} ON {}", names[1], names[3]));
        plan
    });
    Recording { plan: first_plan, sql: case.sql, rows_read, advised_plan }
}

#[test]
#[ignore = "adds to cases/recorded; needs servers loaded with cases/shop.sql"]
fn record_new_cases() {
    for server in SERVERS {
        let socket = std::env::var(format!("{}_SOCKET", server.to_uppercase())).unwrap();
        let mut known = recordings(server);
        let lines = cases().into_iter().filter(|case| case.runs_on(server)).map(|case| {
            let is_current =
                |old: &Recording| old.sql == case.sql && old.advised_plan.is_some() == case.advice.is_some();
            let recording = match known.iter().position(is_current) {
                Some(at) => known.swap_remove(at),
                None => record(&socket, case),
            };
            serde_json::to_string(&recording).unwrap() + "\n"
        });
        std::fs::write(cases_path(&format!("recorded/{server}.jsonl")), lines.collect::<String>()).unwrap();
    }
}
