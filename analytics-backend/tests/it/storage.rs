use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fairgate_analytics_backend::*;

use crate::rig::*;

fn numbered(ids: std::ops::Range<u32>) -> String {
    ids.map(|id| format!("{{\"id\":{id},\"user\":\"u{}\"}}\n", id % 50)).collect()
}

#[tokio::test]
async fn rows_expire_by_their_own_time_wherever_they_are() {
    let ttl = Some(Duration::from_secs(7 * 86_400));
    let rig = Rig::with(Definition { ttl, ..Definition::default() }, Options::default()).await;
    for (id, days) in (1..).zip([6, 6, 1, 1, 1, 3]) {
        rig.write(format!(r#"{{"id":{id},"_time":{}}}"#, START - days * DAY)).await;
        if id % 2 == 1 {
            rig.app.flush().await.unwrap();
        }
    }
    let times = START - 3 * DAY..=START - DAY - 1;
    assert_eq!(
        rows(&rig.app.snapshot(), Scan { times, ..Scan::default() }).await,
        [(START - 3 * DAY, "6".into())]
    );
    assert_eq!(rig.find("*").await.len(), 6);
    rig.clock.fetch_add(3 * DAY, Relaxed);
    assert_eq!(rig.find("*").await, [3, 4, 5, 6]);
    rig.write(format!(r#"{{"id":7,"_time":{}}}"#, START + 999 * DAY)).await;
    rig.clock.fetch_add(4 * DAY, Relaxed);
    let keep_all = |definition: &mut Definition| {
        definition.ttl = None;
        Ok(())
    };
    rig.app.alter(keep_all).await.unwrap();
    assert_eq!(rig.find("*").await, [7]);
    rig.app.flush().await.unwrap();
    eventually("only the row from the future has files", async || rig.segment_files() == 2).await;
    assert_eq!(rig.find("*").await, [7]);
}

#[tokio::test]
async fn one_wide_row_does_not_widen_many_narrow_ones() {
    let rig = Rig::new().await;
    rig.write("{}\n".repeat(60_000)).await;
    rig.write(format!("{{{}}}", (0..1000).map(|n| format!("\"f{n}\":1")).collect::<Vec<_>>().join(",")))
        .await;
    rig.app.flush().await.unwrap();
    assert_eq!(rig.app.snapshot().segments(), 2);
}

#[tokio::test]
async fn a_flipped_bit_in_a_segment_is_an_error() {
    let mut rig = Rig::new().await;
    rig.write(numbered(0..100)).await;
    rig.app.flush().await.unwrap();
    for file in
        std::fs::read_dir(rig.folder.path().join("segments/1")).unwrap().map(|file| file.unwrap().path())
    {
        let mut bytes = std::fs::read(&file).unwrap();
        for is_damaged in [true, false] {
            bytes[40] ^= 1;
            std::fs::write(&file, &bytes).unwrap();
            rig.restart().await;
            let batches = try_rows(&rig.app.snapshot(), Scan::default()).await;
            assert_eq!(batches.is_err(), is_damaged);
        }
    }
}

#[tokio::test]
async fn a_snapshot_outlasts_merges_and_the_logstores_removal() {
    let mut rig = Rig::new().await;
    for id in 0..3 {
        rig.write(numbered(id..id + 1)).await;
        rig.app.flush().await.unwrap();
    }
    let snapshot = rig.app.snapshot();
    rig.write(numbered(3..4)).await;
    rig.app.flush().await.unwrap();
    rig.app.compact().await.unwrap();
    rig.write(numbered(4..5)).await;
    rig.logs.remove(1, "app").await.unwrap();
    eventually("only the snapshot's files are left", async || rig.segment_files() == 6).await;
    assert_eq!(rows(&snapshot, Scan::default()).await.len(), 3);
    let late = rig.app.reader(&b"{}"[..], Format::Ndjson).next().unwrap().unwrap();
    assert!(matches!(rig.app.write(late.rows).await, Err(Error::NoSuchLogstore)));

    // The journal still has a row of the old logstore, and the catalog its files.
    rig.logs.get_or_create(1, "app").await.unwrap();
    rig.restart().await;
    assert_eq!(lines(&rig.app).await.len(), 0);
    eventually("its files are gone", async || rig.segment_files() == 0).await;
}

#[tokio::test]
async fn shards_split_and_join_while_rows_come() {
    let mut rig =
        Rig::with(Definition { key: Some("USER".into()), ..Definition::default() }, Options::default()).await;
    type Step = fn(&mut Definition) -> Result<(), Error>;
    let steps: [(Step, usize); 3] = [(|d| d.split(0), 2), (|d| d.split(1), 5), (|d| d.join(0), 7)];
    for (round, (step, segments)) in (0..).zip(steps) {
        let (altered, ()) =
            tokio::join!(rig.app.alter(step), rig.write(numbered(round * 200..round * 200 + 200)));
        altered.unwrap();
        rig.app.flush().await.unwrap();
        assert!(rig.app.snapshot().segments() == segments || round == 2);
    }
    rig.app.compact().await.unwrap();
    rig.restart().await;
    assert_eq!(rig.app.definition().shards(), [0..=(3 << 62) - 1, 3 << 62..=u64::MAX]);
    assert_eq!(rig.app.snapshot().segments(), 4);
    assert_eq!(rig.find("*").await, (0..600).collect::<Vec<_>>());
    assert!(rig.app.alter(|definition| definition.join(1)).await.is_err());
}

#[tokio::test]
async fn a_tenant_that_outruns_the_disk_is_refused_alone_and_loses_nothing() {
    let rig = Rig::with(Definition::default(), Options { tenant_memory: 1000, ..Options::default() }).await;
    // No segment can be written while a file has the name of the tenant's folder.
    let obstacle = rig.folder.path().join("segments/1");
    std::fs::write(&obstacle, "").unwrap();
    rig.write(numbered(0..100)).await;
    assert!(matches!(rig.app.flush().await, Err(Error::Storage(_))));
    let more = rig.app.reader(numbered(100..101).as_bytes(), Format::Ndjson).next().unwrap().unwrap().rows;
    assert!(matches!(rig.app.write(more.clone()).await, Err(Error::Overloaded)));
    let other = rig.logs.get_or_create(2, "app").await.unwrap();
    other.write(more.clone()).await.unwrap();

    std::fs::remove_file(obstacle).unwrap();
    eventually("there is room", async || rig.app.write(more.clone()).await.is_ok()).await;
    assert_eq!(rig.find("*").await, (0..101).collect::<Vec<_>>());
    assert_eq!((lines(&other).await, rig.logs.list(2).len()), (vec!["100|u0".into()], 1));
}

#[tokio::test]
async fn the_journal_keeps_a_quiet_logstores_rows_while_another_passes_through_it() {
    let mut rig = Rig::new().await;
    rig.write(numbered(0..1)).await;
    let busy = rig.logs.get_or_create(1, "busy").await.unwrap();
    let pass = async |busy: &std::sync::Arc<Logstore>| {
        for _ in 0..6 {
            load(busy, "-".repeat(3 << 20).as_bytes(), Format::Text).await;
            busy.flush().await.unwrap();
        }
    };
    pass(&busy).await;
    rig.restart().await;
    assert_eq!(rig.find("*").await, [0]);
    rig.app.flush().await.unwrap();
    pass(&rig.logs.get(1, "busy").unwrap()).await;
    assert!(!rig.folder.path().join("journal/000000000000.log").exists());
    rig.restart().await;
    assert_eq!((rig.find("*").await, lines(&rig.logs.get(1, "busy").unwrap()).await.len()), (vec![0], 12));
}

#[tokio::test]
async fn a_second_process_and_a_newer_format_are_refused() {
    let rig = Rig::new().await;
    let refusal =
        async || format!("{:?}", Logs::open(rig.folder.path(), Options::default()).await.err().unwrap());
    assert!(refusal().await.contains("another process"));
    rig.logs.close().await;
    let catalog =
        sqlx::SqlitePool::connect(rig.folder.path().join("catalog.db").to_str().unwrap()).await.unwrap();
    sqlx::query("PRAGMA user_version = 2").execute(&catalog).await.unwrap();
    assert!(refusal().await.contains("from a newer fairgate"));
}
