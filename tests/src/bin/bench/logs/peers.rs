//! Runs ClickHouse or DuckDB, each inside a Python process of its own.

use std::path::{Path, PathBuf};
use std::process::Command;

use fairgate_tests::{Scratch, run, setting};
use serde_json::{Value, json};

use super::speed::{Report, Step};

pub const NAMES: [&str; 2] = ["clickhouse", "duckdb"];

pub fn measure(name: &str, file: &Path, steps: &[Step]) -> Report {
    let usual = || Some(setting("HOME")? + "/.cache/fairgate/log-peers");
    let prefix = PathBuf::from(setting("LOG_PEERS_PREFIX").or_else(usual).expect("LOG_PEERS_PREFIX is set"));
    let (scratch, mut python) = (Scratch::create(), Command::new(prefix.join("bin/python")));
    python
        .arg(scratch.write("peer.py", include_str!("peer.py")))
        .arg(name)
        .arg(file)
        .arg(scratch.join("data"));
    let steps: Value = steps.iter().map(|step| json!([step.sql, step.class.is_cached])).collect();
    let output = run(&mut python, &steps.to_string()).success();
    let (ingest_seconds, disk_bytes, answers) = serde_json::from_str(&output).expect("a report");
    Report { name: name.into(), ingest_seconds, disk_bytes, answers }
}
