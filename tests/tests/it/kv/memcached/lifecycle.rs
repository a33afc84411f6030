//! The Redis and memcached ports at start-up, at a stop and through a takeover.

use std::net::TcpListener;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;
use std::{fs, thread};

use fairgate_tests::{Gateway, Process, Scratch, Server, Signal, eventually, resp};

use super::{assert_has, shop, text};

#[test]
fn a_port_in_use_stops_start_up_only_if_it_was_asked_for() {
    let (server, taken) = (Server::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let taken = taken.local_addr().unwrap();
    let start = |redis: &str| {
        let scratch = Scratch::create();
        let others = "mysql.listen = '127.0.0.1:0'\nhttp.listen = '127.0.0.1:0'\nmemcached.listen = []";
        scratch.write("fairgate.toml", format!("{others}\n{redis}"));
        let mut command = Gateway::command();
        command.args([
            "serve",
            "--backend",
            &server.url(),
            "--port-offset",
            &(taken.port() - 6307).to_string(),
        ]);
        (
            Process::spawn(command.arg("--data").arg(scratch.path()), scratch.join("log"), Duration::ZERO),
            scratch,
        )
    };
    let (mut process, _scratch) = start(&format!("redis.listen = '{taken}'"));
    assert!(!process.wait().success());
    assert_has(&process.log(), &format!("cannot listen on {taken} (set redis.listen"));

    let (process, scratch) = start("");
    eventually("it is ready", || process.log().contains("fairgate is ready"));
    assert_has(&process.log(), &format!("going on without a port: cannot listen on {taken}"));
    assert_has(&fs::read_to_string(scratch.join("endpoints.json")).unwrap(), r#""redis":null"#);
}

#[test]
fn a_stop_closes_clients_between_commands() {
    let (mut stack, mut idle) = shop("");
    let mut halfway = text(&stack, "shop");
    let mut transaction = resp::Client::of(stack.gateway.redis_address(), "shop");
    halfway.send("set k 0 0 2\r\na");
    assert_eq!([transaction.line("MULTI"), transaction.line("INCR n")], ["OK", "QUEUED"]);
    stack.gateway.process().signal(Signal::TERM);
    assert!(idle.is_closed());
    halfway.send("b\r\n");
    assert_eq!(transaction.line("EXEC"), "[1]");
    assert_eq!(halfway.line(), "STORED");
    assert!(halfway.is_closed() && transaction.is_closed() && stack.gateway.wait().success());
}

#[test]
fn no_acknowledged_write_is_lost_in_a_takeover_that_a_mysql_transaction_outlasts() {
    let (mut stack, mut cache) = shop("mysql.drain_timeout = '10m'");
    let mut sql = stack.gateway.login("shop").connect();
    sql.run("BEGIN");
    let (address, is_done) = (stack.gateway.redis_address(), AtomicBool::new(false));
    let [acknowledged, reconnected] = [(); 2].map(|()| AtomicU64::new(0));
    let write = |writer: usize| {
        let (mut client, mut last, mut is_new) = (resp::Client::of(address, "shop"), 0, false);
        while !is_done.load(Relaxed) {
            match client.try_call(&["INCR", &format!("n{writer}")]) {
                // Nothing is lost, and a command that got no answer was not run.
                Ok(count) => assert_eq!(count.integer(), last + 1),
                Err(_) => {
                    (client, is_new) = (resp::Client::of(address, "shop"), true);
                    continue;
                }
            }
            last += 1;
            acknowledged.fetch_add(1, Relaxed);
            reconnected.fetch_add(std::mem::take(&mut is_new).into(), Relaxed);
        }
    };
    let mut old = thread::scope(|scope| {
        let writers = [0, 1, 2, 3].map(|writer| scope.spawn(move || write(writer)));
        let has_failed = || writers.iter().any(|writer| writer.is_finished());
        eventually("writes are under way", || acknowledged.load(Relaxed) > 20 || has_failed());
        let old = stack.gateway.take_over();
        eventually("the successor serves all", || reconnected.load(Relaxed) == 4 || has_failed());
        is_done.store(true, Relaxed);
        old
    });
    assert!(cache.is_closed());
    assert_eq!(text(&stack, "shop").say("get k"), "END");
    assert_eq!(old.exit_status(), None);
    sql.run("COMMIT");
    assert!(old.wait().success());
    let counts = resp::Client::of(address, "shop").run("MGET n0 n1 n2 n3");
    let sum: u64 = counts.items().iter().map(|count| count.text().parse::<u64>().unwrap()).sum();
    assert_eq!(sum, acknowledged.load(Relaxed));
}
