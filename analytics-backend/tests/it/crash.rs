//! Kills a process that writes, flushes and merges. The process is this test, run again.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use fairgate_analytics_backend::*;

use crate::rig::*;

const NAME: &str = "crash::kills_lose_no_acknowledged_row_and_double_none_at_scale";
const CHILD: &str = "FAIRGATE_TEST_CRASH_IN";
const ROWS_OF_A_WRITE: usize = 20;

async fn keep_writing(folder: &Path) {
    let logs = Logs::open(folder, Options { flush_bytes: 8 << 10, ..Options::default() }).await.unwrap();
    let app = logs.get(1, "app").unwrap();
    let write = async || {
        loop {
            let write: u64 = rand::random();
            let rows = (0..ROWS_OF_A_WRITE).map(|row| format!("{{\"write\":\"w{write}\",\"row\":{row}}}\n"));
            load(&app, rows.collect::<String>().as_bytes(), Format::Ndjson).await;
            // This fails once the parent has gone.
            println!("\nacknowledged w{write}");
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    let merge = async {
        loop {
            app.compact().await.unwrap();
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::join!(write(), write(), write(), merge);
}

#[tokio::test]
async fn kills_lose_no_acknowledged_row_and_double_none_at_scale() {
    if let Some(folder) = std::env::var_os(CHILD) {
        return keep_writing(folder.as_ref()).await;
    }
    let definition = Definition { key: Some("row".into()), splits: vec![1 << 63], ..Definition::default() };
    let (mut rig, mut acknowledged) = (Rig::with(definition, Options::default()).await, BTreeSet::new());
    for _ in 0..if std::env::var_os("FAIRGATE_TEST_LONG").is_some() { 100 } else { 10 } {
        rig.logs.close().await;
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", NAME, "--nocapture"]).env(CHILD, rig.folder.path()).stdout(Stdio::piped());
        let mut child = child.spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let mut writes = output.filter_map(|line| line.strip_prefix("acknowledged ").map(str::to_owned));
        acknowledged.extend(writes.by_ref().take(rand::random_range(1..120)));
        assert!(child.try_wait().unwrap().is_none(), "the writer failed");
        child.kill().unwrap();
        acknowledged.extend(writes);
        child.wait().unwrap();

        rig.restart().await;
        let mut found = lines(&rig.app).await;
        let count = found.len();
        found.sort();
        found.dedup();
        let writes: BTreeSet<_> =
            found.iter().map(|line| line.split('|').next().unwrap().to_owned()).collect();
        assert_eq!(
            (found.len(), writes.len() * ROWS_OF_A_WRITE),
            (count, count),
            "a row is doubled, or a write torn"
        );
        assert!(writes.is_superset(&acknowledged), "a write is lost");
    }
    assert!(rig.app.snapshot().segments() > 0);
    eventually("no file is left over", async || rig.segment_files() == 2 * rig.app.snapshot().segments())
        .await;
}
