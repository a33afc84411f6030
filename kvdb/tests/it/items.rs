use std::collections::BTreeMap;

use fairgate_kvdb::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::rig::*;

#[tokio::test]
async fn items_agree_with_a_sorted_map_whole_or_split_and_through_restarts() {
    for (engine, is_split) in ENGINES.into_iter().zip([true, false]) {
        let (mut rig, mut random, mut model) =
            (Rig::new(engine).await, StdRng::seed_from_u64(1), BTreeMap::new());
        if is_split {
            rig.tenant.split(vec![bytes([0, 0xff]), bytes("a"), bytes([0xff])]).await.unwrap();
        }
        for step in 0..900 {
            let key: Vec<u8> =
                (0..random.random_range(0..4)).map(|_| [0, b'a', 0xff][random.random_range(0..3)]).collect();
            match random.random_range(0..6) {
                0..3 => {
                    let value = vec![step as u8; [0, 10, 20_000, 200_000][random.random_range(0..4)]];
                    rig.tenant.run(set(&key, &value, Expiry::Never)).await.unwrap();
                    model.insert(bytes(&key), bytes(value));
                }
                3 => {
                    let count = model.remove(&key[..]).is_some().into();
                    assert_eq!(rig.act(&key, Action::Delete).await, Ok(Reply::Count(count)));
                }
                4 => assert!(rig.get(&key).await.as_ref() == model.get(&key[..])),
                _ => {
                    let expected = model.keys().filter(|other| other.starts_with(&key));
                    assert!(rig.scan(&key, Order::Ascending).await.iter().eq(expected.clone()));
                    assert!(rig.scan(&key, Order::Descending).await.iter().eq(expected.rev()));
                }
            }
            if step % 300 == 299 {
                rig.restart().await;
            }
            let bytes = model.iter().map(|(key, value)| (key.len() + value.len()) as u64).sum();
            assert_eq!(rig.tenant.usage(), Usage { bytes, records: model.len() as u64 });
        }
        assert_eq!(rig.run(Command::Size).await, Ok(Reply::Count(model.len() as u64)));
        let across = Command::SetMany {
            pairs: vec![(bytes(""), bytes("")), (bytes("b"), bytes(""))],
            only_new: false,
        };
        assert_eq!(
            rig.run(across).await,
            if is_split { Err(Error::CrossShard) } else { Ok(Reply::Count(1)) }
        );
        rig.run(Command::Flush { all: true }).await.unwrap();
        assert_eq!(rig.scan(b"", Order::Ascending).await.len(), 0);
        rig.store.close().await;
    }
}

#[tokio::test]
async fn a_guard_notices_a_missing_key_come_and_go() {
    let rig = Rig::new(ENGINES[0]).await;
    let Ok(Reply::Count(version)) = rig.act("k", Action::Watch).await else { panic!("no version") };
    let guarded =
        || Command::Atomic { guards: vec![Guard { db: 0, key: bytes("k"), version }], ops: Vec::new() };
    assert_eq!(rig.act("k", Action::Delete).await, Ok(Reply::Count(0)));
    assert_eq!(
        (rig.run(Command::Size).await, rig.scan(b"", Order::Ascending).await),
        (Ok(Reply::Count(0)), vec![])
    );
    assert_eq!(rig.run(guarded()).await, Ok(Reply::Each(Vec::new())));
    rig.run_all([set("k", "v", Expiry::Never), Op::on_key(0, bytes("k"), Action::Delete)]).await;
    assert_eq!(rig.run(guarded()).await, Ok(Reply::Nil));
    rig.store.close().await;
}

#[tokio::test]
async fn a_quota_refuses_growth_whole_and_nothing_else() {
    let rig = Rig::new(ENGINES[0]).await;
    rig.tenant.set_quota(Some(Usage { bytes: 20, records: 2 }));
    rig.run_all([set("a", "1", Expiry::Never)]).await;
    let pairs = vec![(bytes("b"), bytes("2")), (bytes("c"), bytes("3"))];
    assert_eq!(
        rig.act("h", Action::HashSet { pairs: pairs.clone(), only_new: false }).await,
        Err(Error::RecordsQuota(2))
    );
    assert_eq!(rig.run(Command::SetMany { pairs, only_new: false }).await, Err(Error::RecordsQuota(2)));
    assert_eq!(rig.act("a", Action::Append(bytes([0; 19]))).await, Err(Error::BytesQuota(20)));
    assert_eq!(rig.act("a", Action::Append(bytes([0; 18]))).await, Ok(Reply::Count(19)));
    rig.tenant.set_quota(Some(Usage::default()));
    rig.run_all([set("a", "shorter", Expiry::Never)]).await;
    assert_eq!(rig.scan(b"", Order::Ascending).await, ["a"]);
    rig.store.close().await;
}

#[tokio::test]
async fn expired_items_are_swept_also_after_a_restart() {
    let mut rig = Rig::new(ENGINES[0]).await;
    rig.run_all(
        (0..2000).map(|n| set(n.to_string(), "v", if n < 10 { Expiry::Never } else { Expiry::In(1500) })),
    )
    .await;
    rig.restart().await;
    eventually("the sweep", async || rig.tenant.usage().records == 10).await;
    rig.run_all([set("0", "v", Expiry::In(10))]).await;
    eventually("the next sweep", async || rig.tenant.usage().records == 9).await;
    rig.store.close().await;
}

#[tokio::test]
async fn a_pipeline_of_large_reads_between_writes_is_answered_whole_and_in_order() {
    let rig = Rig::new(ENGINES[0]).await;
    rig.run_all([set("large", vec![7; limits::VALUE_BYTES], Expiry::Never)]).await;
    let pair =
        |_| [Op::on_key(0, bytes("n"), Action::Increment(1)), Op::on_key(0, bytes("large"), Action::Get)];
    for (count, pair) in (1..).zip(rig.run_all((0..10).flat_map(pair)).await.chunks(2)) {
        assert!(
            matches!(pair, [Reply::Number(n), Reply::Item(item)] if *n == count && item.value.len() == limits::VALUE_BYTES)
        );
    }
    assert_eq!(rig.get("n").await.unwrap(), "10");
    rig.store.close().await;
}

#[tokio::test]
async fn a_short_transaction_cannot_write_without_end() {
    let rig = Rig::new(ENGINES[0]).await;
    let stretch = || Action::Overwrite { offset: limits::VALUE_BYTES as u64 - 1, bytes: bytes("x") };
    let ops = (0..100).map(|_| Op::on_key(0, bytes("k"), stretch())).collect();
    let Ok(Reply::Each(outcomes)) = rig.run(Command::Atomic { guards: Vec::new(), ops }).await else {
        panic!("no outcomes")
    };
    assert_eq!(outcomes.iter().filter(|outcome| outcome.is_ok()).count(), 65);
    assert!(matches!(outcomes[99], Err(Error::TooLarge { .. })));
    rig.store.close().await;
}
