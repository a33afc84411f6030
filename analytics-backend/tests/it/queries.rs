//! What only a library shows of SQL: a clock that moves, files that fail, and time slices.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fairgate_analytics_backend::sql::*;
use fairgate_analytics_backend::*;

use crate::rig::*;

fn request(sql: &str, switches: Switches) -> Request {
    let zone = Zone::named("+00:00").unwrap();
    let settings =
        Settings { syntax: Default::default(), pipes_concat: false, zone, select_limit: None, switches };
    let limits = Limits {
        running: 8,
        queued: 8,
        wait: Duration::from_secs(60),
        memory: 1 << 30,
        work: Duration::from_secs(600),
        scanned_bytes: u64::MAX,
    };
    Request {
        tenant: 1,
        schema: "logs".into(),
        sql: sql.into(),
        search: None,
        parameters: Vec::new(),
        settings,
        limits,
    }
}

async fn first_value(engine: &Arc<Engine>, request: Request) -> Result<i64, Error> {
    let mut answer = engine.query(&request, || ()).await?;
    let batch = answer.next().await?.unwrap();
    assert!(answer.next().await?.is_none() && answer.progress().is_complete());
    Ok(Datum::at(batch.column(0), 0).int())
}

#[tokio::test]
async fn a_cached_answer_follows_late_rows_merges_and_the_ttl() {
    let ttl = Some(Duration::from_secs(7 * 86_400));
    let rig = Rig::with(Definition { ttl, ..Definition::default() }, Options::default()).await;
    let engine = Engine::new(rig.logs.clone(), 2, 1 << 30).unwrap();
    let check = async |expected| {
        for log_result_cache in [true, true, false] {
            let sql = "SELECT COUNT(*) FROM app WHERE _time >= '2026-01-01 00:00:00' AND _time < '2026-04-01 00:00:00'";
            let switches = Switches { log_result_cache, ..Switches::default() };
            assert_eq!(first_value(&engine, request(sql, switches)).await.unwrap(), expected);
        }
    };
    let write = async |age: Time| rig.write(format!(r#"{{"_time":{},"n":1}}"#, START - age * DAY)).await;
    for age in [6, 6, 1, 1, 1] {
        write(age).await;
        rig.app.flush().await.unwrap();
    }
    check(5).await;
    write(3).await;
    check(6).await;
    rig.app.flush().await.unwrap();
    rig.app.compact().await.unwrap();
    check(6).await;
    rig.clock.fetch_add(3 * DAY, Relaxed);
    check(4).await;
    rig.app.compact().await.unwrap();
    check(4).await;
    assert!(engine.caches().iter().any(|cache| cache.name == "result" && cache.hits >= 5));
}

#[tokio::test]
async fn a_shard_that_fails_gives_an_error_and_leaves_nothing_in_a_cache() {
    let rig = Rig::new().await;
    for rows in [3, 4] {
        rig.write("{\"n\":1}\n".repeat(rows)).await;
        rig.app.flush().await.unwrap();
    }
    let engine = Engine::new(rig.logs.clone(), 2, 1 << 30).unwrap();
    let count = async |partial_results| {
        first_value(
            &engine,
            request("SELECT COUNT(n) FROM app", Switches { partial_results, ..Switches::default() }),
        )
        .await
    };
    let mut files =
        fs::read_dir(rig.folder.path().join("segments/1")).unwrap().map(|file| file.unwrap().path());
    let file = files.find(|file| file.extension().unwrap() == "parquet").unwrap();
    fs::rename(&file, file.with_extension("away")).unwrap();
    for partial_results in [false, true] {
        assert!(matches!(count(partial_results).await, Err(Error::Storage(_))));
    }
    fs::rename(file.with_extension("away"), &file).unwrap();
    assert_eq!(count(false).await.unwrap(), 7);
}

#[tokio::test]
async fn a_small_query_passes_big_ones_on_a_single_thread() {
    let rig = Rig::new().await;
    rig.write((0..3000).map(|n| format!("{{\"n\":{n}}}\n")).collect::<String>()).await;
    let engine = Engine::new(rig.logs.clone(), 1, 1 << 30).unwrap();
    let endless = |_| {
        let (engine, sql) = (
            engine.clone(),
            "SELECT COUNT(*) FROM app a, app b, app c, app d WHERE a.n + b.n + c.n + d.n = 5",
        );
        tokio::spawn(async move { first_value(&engine, request(sql, Switches::default())).await })
    };
    let big: Vec<_> = (0..3).map(endless).collect();
    eventually("they run", async || engine.usage(1).memory > 0).await;
    assert_eq!(
        first_value(&engine, request("SELECT MAX(n) FROM app", Switches::default())).await.unwrap(),
        2999
    );
    assert!(big.iter().all(|query| !query.is_finished()));
    big.iter().for_each(|query| query.abort());
    eventually("all is given back", async || matches!(engine.usage(1), Usage { running: 0, memory: 0, .. }))
        .await;
}

#[tokio::test]
async fn a_few_rows_of_each_segment_take_the_memory_of_a_few() {
    let rig = Rig::with(Definition::default(), Options::default()).await;
    let engine = Engine::new(rig.logs.clone(), 2, 1 << 30).unwrap();
    for _ in 0..3 {
        let row = |n| format!(r#"{{"_time":{},"n":{n},"a":"w{n}","b":"x{n}"}}"#, START + n);
        rig.write((0..30_000).map(row).collect::<Vec<_>>().join("\n")).await;
        rig.app.flush().await.unwrap();
    }
    let mut sorted =
        request("SELECT n, a, b FROM app WHERE search('w777') ORDER BY _time", Switches::default());
    sorted.limits.memory = 256 << 10;
    assert_eq!(first_value(&engine, sorted).await.unwrap(), 777);
}

#[tokio::test]
async fn a_column_too_big_for_the_cache_pushes_nothing_out() {
    let rig = Rig::with(Definition::default(), Options { cache_bytes: 4 << 20, ..Options::default() }).await;
    let engine = Engine::new(rig.logs.clone(), 2, 1 << 30).unwrap();
    for _ in 0..4 {
        let row = |n| format!(r#"{{"_time":{START},"n":{},"a":"{n:0>100}"}}"#, n % 2);
        rig.write((0..10_000).map(row).collect::<Vec<_>>().join("\n")).await;
        rig.app.flush().await.unwrap();
    }
    let run =
        |sql| first_value(&engine, request(sql, Switches { log_result_cache: false, ..Switches::default() }));
    let data = || {
        engine
            .caches()
            .into_iter()
            .find(|cache| cache.name == "data")
            .map(|cache| (cache.misses, cache.bytes))
    };
    assert_eq!(run("SELECT COUNT(*) FROM app WHERE n + 1 = 2").await.unwrap(), 20_000);
    let before = data();
    assert_eq!(run("SELECT COUNT(*) FROM app WHERE a LIKE '%77'").await.unwrap(), 400);
    assert_eq!(run("SELECT COUNT(DISTINCT a) FROM app WHERE n + 1 = 2").await.unwrap(), 5000);
    assert_eq!(data(), before);
}
