use std::fs;

use fairgate_config::KvSettings;
use fairgate_kvdb::*;
use rand::RngExt;

use crate::rig::*;

#[tokio::test]
async fn a_copy_of_a_running_store_replays_each_write_once() {
    for engine in ENGINES {
        let rig = Rig::new(engine).await;
        let increments = || (0..50).map(|_| Op::on_key(0, bytes("n"), Action::Increment(1)));
        rig.run_all(increments()).await;
        // This puts the tenant's part ahead of the shard's checkpoint.
        rig.scan(b"", Order::Ascending).await;
        rig.run_all(increments().chain([set("large", vec![1; 3 << 20], Expiry::Never)])).await;
        let copy = tempfile::tempdir().unwrap();
        // The log first: what is purged from it meanwhile is in the engine by then.
        fs::create_dir(copy.path().join("data")).unwrap();
        for name in ["log", "engine", "format.json"] {
            let from = rig.directory.path().join("data").join(name);
            assert!(
                std::process::Command::new("cp")
                    .arg("-r")
                    .arg(from)
                    .arg(copy.path().join("data"))
                    .status()
                    .unwrap()
                    .success()
            );
        }
        rig.store.close().await;
        let store = open(copy.path(), &rig.settings).await.unwrap();
        let rig = Rig { directory: copy, tenant: store.tenant(1), store, settings: rig.settings };
        assert_eq!(rig.get("n").await.unwrap(), "100");
        assert_eq!(rig.get("large").await.unwrap().len(), 3 << 20);
        rig.store.close().await;
    }
}

#[tokio::test]
async fn erasing_a_tenant_frees_its_space_and_spares_the_others() {
    for engine in ENGINES {
        let rig = Rig::new(engine).await;
        rig.store.tenant(5).run(set("k", "other", Expiry::Never)).await.unwrap();
        let noise: Vec<u8> = (0..100_000).map(|_| rand::rng().random()).collect();
        rig.run_all(
            (0..6000).map(|n| {
                set(n.to_string(), &noise[..if n % 30 == 0 { 100_000 } else { 4000 }], Expiry::Never)
            }),
        )
        .await;
        let stored = || {
            let du = std::process::Command::new("du")
                .args(["-sm", "--exclude=*.jnl"])
                .arg(rig.directory.path().join("data/engine"))
                .output();
            String::from_utf8(du.unwrap().stdout).unwrap().split('\t').next().unwrap().parse::<u64>().unwrap()
        };
        eventually("the data is on disk", async || stored() >= 30).await;
        rig.tenant.erase().await.unwrap();
        eventually("the space is free", async || stored() <= 8).await;
        assert_eq!(rig.store.tenants(), [5]);
        let kept = rig.store.tenant(5).run(Op::on_key(0, bytes("k"), Action::Get)).await;
        assert!(matches!(kept, Ok(Reply::Item(item)) if item.value == "other"));
        rig.store.close().await;
    }
}

#[tokio::test]
async fn the_engine_changes_only_while_the_store_is_empty_and_a_newer_format_is_refused() {
    let mut rig = Rig::new(ENGINES[0]).await;
    rig.settings.engine = ENGINES[1];
    rig.restart().await;
    rig.run_all([set("k", "v", Expiry::Never)]).await;
    rig.store.close().await;
    let refusal = async |settings| open(rig.directory.path(), settings).await.err().unwrap().to_string();
    let default = KvSettings::default();
    assert!(refusal(&default).await.contains("kv.engine must be \"redb\""));
    let heir =
        |settings| Store::new(rig.directory.path().into(), settings, tokio::runtime::Handle::current());
    assert!(heir(&rig.settings).check_inheritance().is_ok() && heir(&default).check_inheritance().is_err());
    fs::write(rig.directory.path().join("data/format.json"), r#"{"version": 2}"#).unwrap();
    assert!(refusal(&rig.settings).await.contains("from a newer fairgate"));
    assert!(heir(&rig.settings).check_inheritance().is_err());
}

#[tokio::test]
async fn an_inherited_store_that_fails_to_open_is_tried_again() {
    let rig = Rig::new(ENGINES[0]).await;
    rig.store.close().await;
    let [format, aside] = ["data/format.json", "aside"].map(|name| rig.directory.path().join(name));
    fs::rename(&format, &aside).unwrap();
    let store = Store::new(rig.directory.path().into(), &rig.settings, tokio::runtime::Handle::current());
    tokio::spawn(store.clone().inherit());
    eventually("it has failed", async || store.is_broken()).await;
    fs::rename(aside, format).unwrap();
    eventually("it is open", async || store.is_open() && !store.is_broken()).await;
    store.close().await;
}
