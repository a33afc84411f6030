//! What becomes of a dropped tenant's data.

use std::fs;

use fairgate_tests::{Signal, eventually, sized};
use serde_json::json;

use super::{assert_has, fairgate, json, metric, noise, on_each_engine, redis, start};

on_each_engine!(dropping_the_data_frees_its_space_at_scale);

fn dropping_the_data_frees_its_space_at_scale(engine: &str) {
    /// For the log and the engine's journal, which do not shrink.
    const OVERHEAD: u64 = 150 << 20;
    let mebibytes = sized(200, 3000);
    let mut stack = start(engine);
    let gateway = &mut stack.gateway;
    gateway.create_tenant("blog");
    assert_eq!(redis(gateway, "blog").line("SET k kept"), "OK");
    let (mut shop, noise) = (redis(gateway, "shop"), noise(5 << 20));
    for number in 0..mebibytes {
        // Neighbouring keys with equal values would be compressed.
        let bytes = &noise[number as usize * 1021..][..1 << 20];
        // The engines store long values apart from short ones.
        let values = bytes.chunks(if number % sized(20, 2) == 0 { 400 } else { 32 << 10 }).enumerate();
        let sets =
            values.map(|(n, value)| vec![b"SET".to_vec(), format!("k{n}.{number}").into(), value.into()]);
        assert!(shop.pipeline(sets).iter().all(|reply| !reply.is_error()));
    }
    eventually("it is on the disk", || metric(gateway, "kv_disk_bytes") > mebibytes << 20);

    assert_has(fairgate(gateway, "tenant drop shop --drop-data"), "data and logs are erased");
    gateway.stop(Signal::KILL);
    gateway.restart();
    eventually("the space is free", || metric(gateway, "kv_disk_bytes") < OVERHEAD + (mebibytes << 20) / 20);
    assert_eq!(json(gateway, "kv kept list"), json!([]));
    assert_eq!(redis(gateway, "blog").line("GET k"), r#""kept""#);
}

#[test]
fn an_erasure_that_a_crash_prevented_is_made_up_for() {
    let mut stack = start("fjall");
    let gateway = &mut stack.gateway;
    assert_eq!(redis(gateway, "shop").line("SET k v"), "OK");
    // The store as it was before the drop, beside the control database as it is after.
    let (store, aside) = (gateway.data().join("kv"), gateway.data().join("aside"));
    gateway.stop(Signal::TERM);
    fs::rename(&store, &aside).unwrap();
    gateway.restart();
    fairgate(gateway, "tenant drop shop --drop-data");
    gateway.stop(Signal::KILL);
    fs::remove_dir_all(&store).unwrap();
    fs::rename(&aside, &store).unwrap();
    gateway.restart();
    eventually("it is erased", || gateway.process().log().contains("erased a dropped tenant's"));
    assert_eq!(json(gateway, "kv kept list"), json!([]));
}

#[test]
fn kept_data_goes_to_nobody_and_can_be_exported_and_erased() {
    let mut stack = start("fjall");
    let gateway = &mut stack.gateway;
    assert_eq!(redis(gateway, "shop").line("SET k old"), "OK");
    let dropped = json(gateway, "tenant drop shop");
    let id = dropped["kv_id"].as_str().unwrap();
    gateway.restart();
    let again = ["tenant", "create", "shop", "--reuse-database", "--password-stdin"];
    gateway.cli_with_input(&again, &gateway.login("shop").password).success();
    let mut shop = redis(gateway, "shop");
    assert_eq!(shop.line("DBSIZE"), "0");
    let kept = json(gateway, "kv kept list");
    assert_eq!(
        [&kept[0]["id"], &kept[0]["tenant"], &kept[0]["records"]],
        [&json!(id), &json!("shop"), &json!(1)]
    );

    gateway
        .cli_with_input(&["kv", "import", "shop"], &fairgate(gateway, &format!("kv kept export {id}")))
        .success();
    fairgate(gateway, &format!("kv kept erase {id}"));
    assert_eq!(json(gateway, "kv kept list"), json!([]));
    assert_has(gateway.cli(&["kv", "kept", "erase", id]).failure(), "no data is kept");
    assert_eq!(shop.line("GET k"), r#""old""#);
}

#[test]
fn the_tenants_of_another_control_database_inherit_nothing() {
    let mut stack = start("fjall");
    let gateway = &mut stack.gateway;
    assert_eq!(redis(gateway, "shop").line("SET k secret"), "OK");
    let first_id = json(gateway, "tenant show shop")["id"].take();
    gateway.stop(Signal::TERM);
    for name in ["control.db", "control.db-wal", "control.db-shm"] {
        let _ = fs::remove_file(gateway.data().join(name));
    }
    gateway.restart();
    gateway.create_tenant("blog");
    assert_eq!(json(gateway, "tenant show blog")["id"], first_id);
    assert_eq!(redis(gateway, "blog").line("GET k"), "nil");
    let kept = json(gateway, "kv kept list");
    assert!(kept[0]["tenant"].is_null(), "{kept}");
    assert_has(fairgate(gateway, &format!("kv kept export {}", kept[0]["id"].as_str().unwrap())), "secret");
}
