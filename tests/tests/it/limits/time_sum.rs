//! Layer 2: the execution times of the statements that run at once add up to at most the budget.

use std::thread::sleep;
use std::time::{Duration, Instant};

use fairgate_tests::{Client, Protocol, eventually};

use super::shop::{Shop, assert_refusal};

/// The text never changes, and so neither does the fingerprint: the table `effort` sets what it costs.
const WORK: &str = "SELECT BENCHMARK((SELECT n FROM effort), MD5('x'))";
const ENDLESS: u64 = 1 << 40;
const READ: &str = "SELECT v FROM t WHERE id = 1";

/// Endless work would wake the other layers, so they are off.
fn shop_with(limits: &[&str]) -> Shop {
    let shop = Shop::with(&[&["prejudge_mode=off", "slow_quota_mode=off", "max_wait=10m"], limits].concat());
    shop.root().run(format!("CREATE TABLE effort AS SELECT {ENDLESS} AS n"));
    shop
}

/// Starts endless work, and returns when that alone has used up a budget of 200 ms.
fn fill_budget(shop: &Shop) -> Client {
    shop.set(&["time_sum=200ms"]);
    let mut hog = shop.client();
    hog.start(WORK);
    eventually("the budget is used up", || shop.uses("time_sum_seconds") > 0.4);
    hog
}

/// Teaches the gateway that [`WORK`] takes 100 ms of CPU, sets the budget from the longest time that it took on
/// the clock, and offers 30 endless ones at once. Returns the budget and how many were let in.
fn admitted_at_once(protocol: Protocol, budget_for: impl Fn(Duration) -> Duration) -> (Duration, f64) {
    const OFFERED: usize = 30;
    let shop = shop_with(&[]);
    let count = shop.server.benchmark_count(Duration::from_millis(100));
    shop.root().run(format!("UPDATE effort SET n = {count}"));
    let mut clients: Vec<_> = (0..OFFERED).map(|_| shop.client().using(protocol)).collect();
    let time_one = |_| {
        let started = Instant::now();
        clients[0].run(WORK);
        started.elapsed()
    };
    let budget = budget_for((0..5).map(time_one).max().unwrap());
    shop.set(&[&format!("time_sum={}ms", budget.as_millis())]);
    shop.root().run(format!("UPDATE effort SET n = {ENDLESS}"));

    let prepare = |client: &mut Client| (protocol == Protocol::Prepared).then(|| client.prepare(WORK));
    let statements: Vec<_> = clients.iter_mut().map(prepare).collect();
    for (client, statement) in clients.iter_mut().zip(statements) {
        match statement {
            Some(statement) => client.send_execute(&statement, &Default::default()).unwrap(),
            None => client.start(WORK),
        }
    }
    eventually("each runs or waits", || shop.uses("running") + shop.uses("queued") == OFFERED as f64);
    let running = shop.uses("running");
    eventually("the server runs those", || shop.server.running("BENCHMARK").len() as f64 == running);
    (budget, running)
}

#[test]
fn statements_of_a_tenth_of_the_budget_run_about_ten_at_once() {
    for protocol in Protocol::BOTH {
        let (budget, running) = admitted_at_once(protocol, |longest| longest * 10);
        // A busy machine stretches the clock, but no statement can weigh much less than its CPU time.
        let most = budget.div_duration_f64(Duration::from_millis(60));
        assert!((5.0..=most).contains(&running), "{running} at once in {budget:?} ({protocol:?})");
    }
}

#[test]
fn statements_as_long_as_the_budget_run_one_at_a_time() {
    for protocol in Protocol::BOTH {
        assert_eq!(admitted_at_once(protocol, |_| Duration::from_millis(80)).1, 1.0, "{protocol:?}");
    }
}

#[test]
fn a_statement_over_budget_waits_its_turn_in_a_bounded_queue() {
    let shop = shop_with(&["max_queued=1"]);
    let (mut waiter, mut one_too_many) = (shop.client(), shop.client());
    let _hog = fill_budget(&shop);
    waiter.start(READ);
    eventually("the statement queues", || shop.uses("queued") == 1.0);
    assert_refusal(&one_too_many.error(READ), 13006);
    shop.assert_neighbour_is_served();

    shop.server.interrupt("BENCHMARK");
    assert_eq!(waiter.finish().unwrap().line(), "10");
    assert_eq!(one_too_many.line(READ), "10");
}

#[test]
fn a_statement_is_refused_when_its_wait_runs_out_unless_the_layer_observes() {
    let shop = shop_with(&[]);
    let mut client = shop.client();
    let _hog = fill_budget(&shop);
    shop.set(&["max_wait=500ms"]);
    for protocol in Protocol::BOTH {
        client.protocol = protocol;
        assert_refusal(&client.error(READ), 13006);
    }
    shop.set(&["time_sum_mode=observe", "max_wait=10m"]);
    assert_eq!(client.line(READ), "10");
}

#[test]
fn an_open_transaction_and_a_kill_get_past_a_full_budget() {
    let shop = shop_with(&[]);
    let (mut writer, mut killer) = (shop.client(), shop.client());
    writer.run_all(&["BEGIN", "DELETE FROM t WHERE id = 1"]);
    let mut hog = fill_budget(&shop);
    writer.run_all(&["DELETE FROM t WHERE id = 2", "COMMIT"]);
    assert_eq!(shop.root().number("SELECT COUNT(*) FROM t"), 1);

    killer.run(format!("KILL QUERY {}", hog.greeting.connection_id));
    assert!(hog.finish().err().is_none_or(|error| error.code() == Some(1317)));
    eventually("the budget is free", || shop.uses("time_sum_seconds") == 0.0);
}

#[test]
fn waiting_does_not_fill_the_budget() {
    let shop = shop_with(&["time_sum=300ms"]);
    let mut root = shop.root();
    root.run_all(&["DO GET_LOCK('job', 0)", "BEGIN", "SELECT * FROM t WHERE id = 3 FOR UPDATE"]);
    let waits = ["SELECT SLEEP(3600)", "SELECT GET_LOCK('job', 3600)", "UPDATE t SET v = 0 WHERE id = 3"];
    let _waiters = waits.map(|sql| {
        let mut client = shop.client();
        client.run("SET innodb_lock_wait_timeout = 3600");
        client.start(sql);
        shop.server.wait_until_running(&sql[..12]);
        client
    });
    sleep(Duration::from_secs(1));
    assert_eq!(shop.client().line(READ), "10");
}
