//! Reads that travel to the server together still get their own answers, and do not share each other's fate.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;

use fairgate_tests::wire::Param;
use fairgate_tests::{Client, Login, Stack, eventually};

const CLIENTS: u64 = 16;

fn shop(limits: &[&str]) -> (Stack, Login) {
    let stack = Stack::start();
    let login = stack.gateway.create_tenant_with("shop", limits);
    stack.server.create_small_table("shop");
    stack.server.root_in("shop").run("CREATE TABLE other (PRIMARY KEY (id)) AS SELECT * FROM t");
    (stack, login)
}

fn batched_reads(stack: &Stack) -> u64 {
    let metrics = stack.gateway.metrics();
    metrics.lines().find_map(|line| line.strip_prefix("fairgate_batched_reads_total ")?.parse().ok()).unwrap()
}

/// Has every client call `step` with its number and a count, over and over, until `meanwhile` returns.
fn under_load(login: &Login, step: impl Fn(&mut Client, u64, u64) + Sync, meanwhile: impl FnOnce()) {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        let _stop = Stop(&is_over);
        for number in 0..CLIENTS {
            let (step, is_over, mut client) = (&step, &is_over, login.connect());
            scope.spawn(move || {
                (0..).take_while(|_| !is_over.load(Relaxed)).for_each(|n| step(&mut client, number, n))
            });
        }
        meanwhile();
    });
}

#[test]
fn each_client_gets_its_own_rows_under_its_own_settings() {
    let (stack, login) = shop(&[]);
    let step = |client: &mut Client, number: u64, n: u64| {
        let (id, hour) = (n % 3 + 1, number % 2);
        if n == 0 {
            client.run(format!("SET time_zone = '+0{hour}:00'"));
        }
        let expected = format!("{}|{number}|{hour}", id * 10);
        let sql = |number: &str, id: &str| {
            format!("SELECT v, {number}, HOUR(FROM_UNIXTIME(1)) FROM t WHERE id = {id}")
        };
        assert_eq!(client.line(sql(&number.to_string(), &id.to_string())), expected);
        if n.is_multiple_of(8) {
            assert_eq!(client.line("SELECT FOUND_ROWS(), ROW_COUNT()"), "1|-1");
            let statement = client.prepare(sql("?", "?"));
            for _ in 0..8 {
                let values = [Param::Long(number as i32), Param::Long(id as i32)];
                assert_eq!(client.execute(&statement, &values).line(), expected);
            }
            client.close(statement).unwrap();
        }
    };
    under_load(&login, step, || eventually("reads are batched", || batched_reads(&stack) > 3_000));
}

#[test]
fn an_error_a_warning_or_a_long_answer_stays_with_its_read() {
    let (stack, login) = shop(&[]);
    let oddities = AtomicU64::new(0);
    let step = |client: &mut Client, number: u64, n: u64| {
        let sql = |power: u64, text: &str, length: u64| {
            format!("SELECT POW(v, {power}), '{text}' + 0, REPEAT('x', {length}) FROM t WHERE id = 1")
        };
        match (number, n % 120) {
            (0, 39) => assert_eq!(client.error(sql(999, "7", 1)).code, 1690),
            (0, 79) => {
                assert_eq!(client.run(sql(1, "7up", 1)).end.warnings, 1);
                assert!(client.line("SHOW WARNINGS").contains("7up"));
            }
            (0, 119) => {
                assert_eq!(client.line(sql(1, "7", 500_000)).len(), "10|7|".len() + 500_000);
                oddities.fetch_add(1, Relaxed);
            }
            _ => {
                let answer = client.run(sql(1, "7", 1));
                assert_eq!((answer.line().as_str(), answer.end.warnings), ("10|7|x", 0));
            }
        }
    };
    let is_enough = || oddities.load(Relaxed) >= 3 && batched_reads(&stack) > 1_000;
    under_load(&login, step, || eventually("reads are batched beside odd ones", is_enough));
}

#[test]
fn a_blocked_read_does_not_hold_up_those_behind_it() {
    let (stack, login) = shop(&[]);
    let rounds = [const { AtomicU64::new(0) }; CLIENTS as usize];
    let step = |client: &mut Client, number: u64, _| {
        let table = if number.is_multiple_of(4) { "other" } else { "t" };
        assert_eq!(client.number(format!("SELECT v FROM {table} WHERE id = 2")), 20);
        rounds[number as usize].fetch_add(1, Relaxed);
    };
    under_load(&login, step, || {
        eventually("reads are batched", || batched_reads(&stack) > 2_000);
        let mut root = stack.server.root_in("shop");
        root.run("LOCK TABLES other WRITE");
        let before = rounds.each_ref().map(|count| count.load(Relaxed));
        let has_gone_on =
            |number: usize| number.is_multiple_of(4) || rounds[number].load(Relaxed) > before[number] + 50;
        eventually("the others go on", || (0..CLIENTS as usize).all(has_gone_on));
        eventually("only the clients' own reads stay blocked", || {
            stack.server.running("FROM other").len() == 4
        });
    });
}

#[test]
fn batching_can_be_switched_off() {
    let (stack, login) = shop(&["batch_reads=false"]);
    let reads = AtomicU64::new(0);
    let step = |client: &mut Client, _, _| {
        client.run("SELECT v FROM t WHERE id = 1");
        reads.fetch_add(1, Relaxed);
    };
    under_load(&login, step, || eventually("many reads run", || reads.load(Relaxed) > 2_000));
    assert_eq!(batched_reads(&stack), 0);
}
