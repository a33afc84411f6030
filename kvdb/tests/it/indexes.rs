use std::collections::BTreeMap;
use std::ops::{Bound, RangeBounds};
use std::time::Duration;

use fairgate_config::KvSettings;
use fairgate_kvdb::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::rig::*;

fn city(name: &str) -> String {
    serde_json::json!({ "city": name }).to_string()
}

async fn index_cities(rig: &Rig) {
    rig.tenant.create_index("by_city".into(), JsonPath::parse("$.city").unwrap()).await.unwrap();
}

#[tokio::test]
async fn an_index_never_shows_what_has_changed_gone_or_expired() {
    let mut rig =
        Rig::with(KvSettings { sweep_interval: Duration::from_secs(3600), ..KvSettings::default() }).await;
    index_cities(&rig).await;
    rig.run_all(["1", "2", "4"].map(|id| set(id, city("Oslo"), Expiry::Never))).await;
    rig.run_all([set("3", city("Oslo"), Expiry::In(20)), set("1", city("Rome"), Expiry::Never)]).await;
    rig.act("2", Action::Delete).await.unwrap();
    tokio::time::sleep(Duration::from_millis(30)).await;
    assert_eq!((rig.in_city("Oslo").await, rig.in_city("Rome").await), (vec![bytes("4")], vec![bytes("1")]));
    rig.run_all([set("3", city("Bern"), Expiry::Never)]).await;
    rig.run(Command::Rename { from: bytes("4"), to: bytes("1"), replace: true }).await.unwrap();
    rig.restart().await;
    assert_eq!((rig.in_city("Oslo").await, rig.in_city("Bern").await), (vec![bytes("1")], vec![bytes("3")]));
    assert!(rig.in_city("Rome").await.is_empty());
    rig.store.close().await;
}

#[tokio::test]
async fn an_item_that_had_expired_during_the_build_is_found_when_it_comes_back() {
    let rig =
        Rig::with(KvSettings { sweep_interval: Duration::from_secs(3600), ..KvSettings::default() }).await;
    rig.run_all([set("1", city("Oslo"), Expiry::In(20))]).await;
    tokio::time::sleep(Duration::from_millis(30)).await;
    index_cities(&rig).await;
    rig.run_all([set("1", city("Oslo"), Expiry::Never)]).await;
    assert_eq!(rig.in_city("Oslo").await, ["1"]);
    rig.store.close().await;
}

#[tokio::test]
async fn large_documents_that_expire_together_are_all_swept() {
    let rig =
        Rig::with(KvSettings { sweep_interval: Duration::from_millis(20), ..KvSettings::default() }).await;
    index_cities(&rig).await;
    let (document, soon) = (city(&"x".repeat(200_000)), Expiry::At(now() + 500));
    rig.run_all((0..10).map(|id| set(id.to_string(), &document, soon))).await;
    eventually("nothing is left", async || rig.tenant.usage() == Usage::default()).await;
    rig.store.close().await;
}

#[tokio::test]
async fn an_index_built_under_writes_answers_ranges_as_a_filter_does() {
    let long = "x".repeat(limits::INDEXED_BYTES);
    let names = [
        "",
        "\0",
        "a",
        "a\0",
        "a\0b",
        "ab",
        "-1",
        "0",
        "2.5",
        "10",
        "1e1x",
        &long,
        &(long.clone() + "a"),
        &(long.clone() + "b"),
    ];
    for (engine, is_split) in ENGINES.into_iter().zip([false, true]) {
        let (rig, mut random, mut model) =
            (Rig::new(engine).await, StdRng::seed_from_u64(1), BTreeMap::new());
        if is_split {
            rig.tenant.split(vec![bytes("3"), bytes("6")]).await.unwrap();
        }
        let mut writes = |count| -> Vec<Op> {
            let write = |_| {
                let (key, name) = (
                    bytes(random.random_range(0..700).to_string()),
                    names[random.random_range(0..names.len())],
                );
                model.insert(key.clone(), name);
                set(key, city(name), Expiry::Never)
            };
            (0..count).map(write).collect()
        };
        rig.run_all(writes(600)).await;
        let keep_writing = async {
            for _ in 0..60 {
                rig.run_all(writes(5)).await;
            }
        };
        tokio::join!(index_cities(&rig), keep_writing);
        for _ in 0..40 {
            let mut bound = || {
                let name = names[random.random_range(0..names.len())];
                [Bound::Included(name), Bound::Excluded(name), Bound::Unbounded][random.random_range(0..3)]
            };
            let (low, high, number) = (bound(), bound(), |name: &str| leading_number(name.as_bytes()));
            let matching = |test: &dyn Fn(&str) -> bool| {
                model.iter().filter(|(_, name)| test(name)).map(|(key, _)| key.clone()).collect::<Vec<_>>()
            };
            let mut found = rig
                .look_up("$.city", IndexRange::Text(low.map(bytes), high.map(bytes)), Order::Ascending)
                .await;
            found.sort();
            assert_eq!(found, matching(&|name| RangeBounds::<&str>::contains(&(low, high), &name)));
            let (low, high) = (low.map(number), high.map(number));
            let mut expected = matching(&|name| (low, high).contains(&number(name)));
            expected.sort_by(|a, b| number(model[a]).total_cmp(&number(model[b])));
            expected.reverse();
            assert_eq!(
                rig.look_up("$.city", IndexRange::Number(low, high), Order::Descending).await,
                expected
            );
        }
        rig.store.close().await;
    }
}

#[test]
fn paths_find_what_mysql_finds() {
    let document = br#"{"a": {"b c": [1.50, "x\ty", null]}, "d": 1, "d": true}"#;
    for (path, expected) in [
        (r#"$.a."b c"[0]"#, Some("1.50")),
        (r#"$.a."b c"[1]"#, Some("x\ty")),
        (r#"$.a."b c"[2]"#, Some("null")),
        (r#"$.a."b c"[3]"#, None),
        ("$.d[0]", Some("true")),
        ("$.d.e", None),
    ] {
        let parsed = JsonPath::parse(path).unwrap();
        assert_eq!((parsed.to_string().as_str(), parsed.extract(document).as_deref()), (path, expected));
        assert_eq!(parsed.extract(&[b'['; 100_000]), None);
    }
    for path in ["", "city", "$.", "$.*", "$[*]", "$**.a", "$[1", "$.\"a", &format!("${}", ".a".repeat(17))] {
        assert_eq!(JsonPath::parse(path), None, "{path}");
    }
}
