//! The history of the load, and how the tenants stand.

use fairgate_tests::Signal;

use super::*;

const SCAN: &str = "SELECT COUNT(*) FROM orders WHERE note LIKE '%a secret%'";

#[test]
fn the_noisy_tenant_and_its_statement_are_named_and_outlive_a_kill() {
    let Stack { mut gateway, server } = Stack::start();
    let [mut noisy, mut quiet] = ["noisy", "quiet"].map(|name| gateway.create_tenant(name).connect());
    let mut refused = gateway.create_tenant_with("refused", &["max_unindexed_rows=10"]).connect();
    gateway.create_tenant("absent");
    for tenant in ["noisy", "quiet", "refused"] {
        server.create_orders(tenant, 20_000);
    }
    for _ in 0..20 {
        noisy.run(SCAN);
        quiet.run_all(&["SELECT note FROM orders WHERE id = 5", "SELECT kv.incr('n', 1)"]);
        refused.error(SCAN);
    }
    // Each login selected its database, too.
    let is_whole = |load: &Value| load["total"]["calls"] == 63 && load["total"]["refused"] == 20;
    let live = wait_for("it is sampled", || Some(get(&gateway, "/api/load")).filter(is_whole));
    assert_eq!((&live["step_seconds"], &live["tenants"][0]["name"]), (&json!(5), &json!("noisy")));
    assert_eq!(live["tenants"][0]["statement"]["statement"], "SELECT COUNT(*) FROM orders WHERE note LIKE ?");
    assert!(!live.to_string().contains("secret"));
    assert_eq!(live["points"][0], Value::Null, "it did not run a quarter of an hour ago");

    let names = |query: &str| each(&get(&gateway, &format!("/api/standings?{query}"))["tenants"], "/name");
    assert_eq!(names("limit=1"), json!(["noisy"]));
    assert_eq!(names("by=refused&limit=1"), json!(["refused"]));
    assert_eq!(names("by=name&reverse=true&offset=1&limit=2"), json!(["quiet", "noisy"]));
    assert_eq!(names("search=ABS"), json!(["absent"]));
    let top = gateway.cli(&["top"]).success();
    ["4 tenants, 0 banned", "note LIKE ?", "0 running"].into_iter().for_each(|part| assert_has(&top, part));

    gateway.stop(Signal::KILL);
    gateway.restart();
    for range in ["10m", "5h", "2d", "7d", "90d"] {
        let load = get(&gateway, &format!("/api/load?within={range}&by=refusals"));
        assert!(is_whole(&load) && load["times"].as_array().unwrap().len() <= 362, "{range}: {load}");
        assert_eq!(each(&load["statements"], "/tenant"), json!(["refused"]));
    }
    let own = Browser::tenant(&gateway, "quiet").get("/api/load?tenant=quiet&within=7d&by=calls").success();
    assert_eq!(
        (&own.json()["total"]["calls"], each(&own.json()["statements"], "/sums/calls")),
        (&json!(41), json!([20, 20, 1]))
    );
    assert!(!own.body.contains("noisy") && !own.body.contains("LIKE"));
    let fingerprint = own.json()["statements"][0]["fingerprint"].as_str().unwrap().to_owned();
    assert_eq!(
        get(&gateway, &format!("/api/load?tenant=quiet&fingerprint={fingerprint}"))["total"]["calls"],
        20
    );
    assert_eq!(get(&gateway, "/api/load?until=2020-01-01T00:00:00Z")["total"]["calls"], 0);
    for query in ["within=0s", "within=91d", "until=yesterday", "fingerprint=0000000000000000"] {
        assert_eq!(gateway.http("GET", &format!("/api/load?{query}"), None).status, 400, "{query}");
    }

    gateway.cli(&["tenant", "drop", "noisy", "--drop-data"]).success();
    gateway.create_tenant("noisy");
    assert_eq!(get(&gateway, "/api/load?tenant=noisy")["statements"], json!([]));
    assert_has(get(&gateway, "/api/load")["tenants"][0]["name"].as_str().unwrap(), "(dropped");
}

#[test]
fn a_long_statement_weighs_while_it_runs_and_a_sleeping_one_does_not() {
    let Stack { gateway, .. } = &Stack::start();
    let clients =
        [("busy", "DO BENCHMARK(10000000000, MD5('x'))"), ("asleep", "DO SLEEP(600)")].map(|(name, sql)| {
            let mut client =
                gateway.create_tenant_with(name, &["prejudge_mode=off"]).database(None).connect();
            std::thread::spawn(move || client.query(sql).map(drop))
        });
    let work = |name| get(gateway, &format!("/api/load?tenant={name}"))["total"].take();
    let busy = wait_for("its work is seen", || {
        Some(work("busy")).filter(|sums| sums["server_seconds"].as_f64() > Some(1.0))
    });
    assert_eq!((&busy["calls"], &work("asleep")["server_seconds"]), (&json!(0), &json!(0.0)));
    let overview = get(gateway, "/api/overview");
    assert_eq!(
        [&overview["busiest"][0]["name"], &overview["nearest_limits"][0]["nearest"]["limit"]],
        ["busy", "time_sum"]
    );
    for one in get(gateway, "/api/running")["statements"].as_array().unwrap() {
        gateway
            .cli(&["tenant", "kill", one["tenant"].as_str().unwrap(), one["id"].as_str().unwrap()])
            .success();
    }
    clients.into_iter().for_each(|client| _ = client.join());
}

#[test]
fn every_limit_is_described_and_completions_know_the_commands() {
    let Stack { gateway, .. } = &Stack::start();
    gateway.create_tenant("shop").connect().run("CREATE TABLE t (n INT)");
    let limits = get(gateway, "/api/limits");
    let keys = each(&limits, "/key");
    assert_eq!(
        keys.as_array().unwrap().len(),
        get(gateway, "/api/tenants/shop")["limits"].as_object().unwrap().len()
    );
    let kind = |key: &str| {
        limits[keys.as_array().unwrap().iter().position(|known| known == key).unwrap()]["kind"].clone()
    };
    let kinds = ["size_mode", "weight", "time_sum", "max_bytes", "pooling", "kv_schema", "allowed_networks"]
        .map(kind);
    assert_eq!(kinds, ["mode", "count", "duration", "size", "switch", "name", "networks"]);
    let tables = json!({ "limit": "max_tables", "unit": "count", "allowed": 512, "measured": 1 });
    eventually("the table is counted", || {
        get(gateway, "/api/tenants/shop/quotas").as_array().unwrap().contains(&tables)
    });
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&gateway.cli(&["completions", shell]).success(), "password-stdin");
    }
}

#[test]
fn a_job_that_waits_for_a_lock_is_no_load() {
    let Stack { gateway, server } = &Stack::start();
    let mut client = gateway.create_tenant("shop").connect();
    server.create_orders("shop", 10);
    let mut holder = server.root_in("shop");
    holder.run_all(&["BEGIN", "SELECT * FROM orders"]);
    let job = std::thread::spawn(move || _ = client.run("ALTER TABLE orders ADD extra INT"));
    std::thread::sleep(std::time::Duration::from_secs(4));
    holder.run("COMMIT");
    job.join().unwrap();
    let total = || Some(get(gateway, "/api/load?tenant=shop")["total"].take());
    let sums = wait_for("it is counted", || total().filter(|sums| sums["seconds"].as_f64() > Some(3.0)));
    assert!(sums["server_seconds"].as_f64() < Some(2.0), "{sums}");
}
