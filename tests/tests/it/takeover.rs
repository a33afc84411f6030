//! A new process takes a running one's place.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;

use fairgate_tests::{Gateway, Signal, Stack, eventually, free_address, run};

const PATIENT: &str = "[mysql]\ndrain_timeout = '10m'\nsocket = 'my.sock'\n";

#[test]
fn new_logins_reach_the_successor_while_the_predecessor_drains() {
    let mut stack = Stack::with(&[], PATIENT);
    let login = stack.gateway.create_tenant("shop");
    stack.server.create_small_table("shop");
    let [mut writer, mut sleeper, mut idle] = [(); 3].map(|()| login.connect());
    writer.run_all(&["BEGIN", "INSERT INTO t (v) VALUES (4)"]);
    sleeper.start("SELECT SLEEP(2)");
    stack.server.wait_until_running("SLEEP");

    let second = free_address();
    stack.gateway.write_config(&format!("{PATIENT}listen = ['127.0.0.1:0', '{second}']"));
    let mut old = stack.gateway.take_over();
    assert_eq!(stack.gateway.address(), login.address);
    assert_eq!(idle.packets.read_until_closed(), b"");
    assert_eq!(sleeper.finish().unwrap().line(), "0");
    // Only the successor knows this tenant.
    let newcomer = stack.gateway.create_tenant("blog");
    let mut stayers = [newcomer.connect(), newcomer.at(second).connect()];
    writer.run_all(&["INSERT INTO t (v) VALUES (5)", "COMMIT"]);
    assert!(old.wait().success());

    assert!(stayers.iter_mut().all(|client| client.line("SELECT DATABASE()") == "blog"));
    assert_eq!(login.connect().number("SELECT COUNT(*) FROM t"), 5);
    std::os::unix::net::UnixStream::connect(stack.gateway.data().join("my.sock")).unwrap();
    stack.gateway.cli(&["tenant", "list"]).success();
    assert!(stack.gateway.cli(&["serve"]).failure().contains("in use by another fairgate"));
}

#[test]
fn a_stream_of_requests_sees_no_failure_and_the_server_is_not_overrun() {
    let mut stack = Stack::with(&["--max-connections=20"], PATIENT);
    let login = stack.gateway.create_tenant("shop");
    stack.server.create_small_table("shop");
    let ready = format!("{}/readyz", stack.gateway.endpoint("http"));
    let (is_done, inserted) = (AtomicBool::new(false), AtomicU64::new(0));
    let going_on = || !is_done.load(Relaxed);
    thread::scope(|scope| {
        for _ in 0..24 {
            scope.spawn(|| {
                while going_on() {
                    let mut client = login.connect();
                    client.run_all(&["BEGIN", "INSERT INTO t (v) VALUES (1)", "DO SLEEP(0.02)", "COMMIT"]);
                    inserted.fetch_add(1, Relaxed);
                }
            });
        }
        scope.spawn(|| {
            let agent = ureq::Agent::config_builder().proxy(None).max_idle_connections(0).build().new_agent();
            while going_on() {
                agent.get(&ready).call().expect("the API answers");
                thread::sleep(std::time::Duration::from_millis(5));
            }
        });
        let takeovers = scope.spawn(|| {
            for _ in 0..3 {
                let target = inserted.load(Relaxed) + 100;
                eventually("requests are served", || inserted.load(Relaxed) > target);
                assert!(stack.gateway.take_over().wait().success());
            }
        });
        let outcome = takeovers.join();
        is_done.store(true, Relaxed);
        outcome.unwrap();
    });
    assert_eq!(login.connect().number("SELECT COUNT(*) FROM t"), 3 + inserted.into_inner());
    assert!(stack.server.status("Max_used_connections") <= 20);
}

#[test]
fn a_successor_that_cannot_start_leaves_the_gateway_as_it_was() {
    let stack = Stack::start();
    let mut client = stack.gateway.create_tenant("shop").connect();
    let mut successor = Gateway::command();
    successor.args(["serve", "--takeover", "--data"]).arg(stack.gateway.data());
    successor.arg("--config").arg(stack.gateway.config_file());
    successor.args(["--backend", &stack.server.url().replace("secret", "wrong")]);
    assert!(run(&mut successor, "").failure().contains("Access denied"));

    stack.gateway.cli(&["tenant", "list"]).success();
    stack.gateway.create_tenant("blog").connect();
    assert_eq!(client.line("SELECT DATABASE()"), "shop");
}

#[test]
fn a_ban_earned_while_draining_reaches_the_successor() {
    let mut stack = Stack::with(&[], PATIENT);
    let login = stack.gateway.create_tenant_with("shop", &["slow_threshold=50ms", "max_slow_statements=0"]);
    let count = stack.server.benchmark_count(std::time::Duration::from_millis(600));
    let mut client = login.connect();
    client.run("BEGIN");
    let mut old = stack.gateway.take_over();
    _ = client.query(format!("SELECT BENCHMARK({count}, MD5('x'))"));
    drop(client);
    assert!(old.wait().success());
    eventually("the ban is in force", || login.try_connect().is_err_and(|error| error.code() == Some(13047)));
}

#[test]
fn a_private_server_keeps_running_and_passes_to_the_successor() {
    // With nobody to take over from, it is an ordinary start.
    let mut gateway = Gateway::setup().argument("--takeover").start();
    let login = gateway.create_tenant("shop");
    let pid_file = gateway.data().join("mariadb.pid");
    let server_id = || std::fs::read_to_string(&pid_file).ok()?.trim().parse().ok();
    let first = server_id().unwrap();
    login.connect().run_all(&["CREATE TABLE t (v INT) ENGINE=MEMORY", "INSERT INTO t VALUES (1)"]);
    for _ in 0..2 {
        assert!(gateway.take_over().wait().success());
        assert_eq!(login.connect().number("SELECT COUNT(*) FROM t"), 1);
    }
    assert_eq!(server_id(), Some(first));

    rustix::process::kill_process(rustix::process::Pid::from_raw(first).unwrap(), Signal::KILL).unwrap();
    let is_served = || login.try_connect().and_then(|mut client| client.query("SELECT * FROM t")).is_ok();
    eventually("the successor restarts it", || server_id().is_some_and(|id| id != first) && is_served());

    assert!(gateway.take_over().wait().success());
    assert!(gateway.stop(Signal::TERM).success());
    assert!(!gateway.data().join("mariadb.sock").exists());
}
