//! Scans of several pages, while rows move.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use fairgate_tests::{Stack, resp};

use super::{insert_users, shop_with};

const ROWS: u64 = 3000;

/// All have one of three scores, so that pages end amid equal ones.
fn insert_members() -> String {
    let rows: Vec<_> = (0..ROWS).map(|n| format!("('b', 'm{n:04}', {})", n % 3)).collect();
    format!("INSERT INTO kv.ranks VALUES {}", rows.join(","))
}

/// Runs `work` while a Redis client repeats `commands`.
fn beside<T: Send>(stack: &Stack, commands: &[String], work: impl FnOnce() -> T + Send) -> T {
    let (mut redis, is_done) =
        (resp::Client::of(stack.gateway.redis_address(), "shop"), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            for command in commands.iter().cycle().take_while(|_| !is_done.load(Relaxed)) {
                assert!(!redis.run(command).is_error());
            }
        });
        let outcome = scope.spawn(work).join();
        is_done.store(true, Relaxed);
        outcome.unwrap()
    })
}

/// Sends 300 members to the top of the board, and to its bottom.
fn swings() -> [String; 2] {
    [1_000_000, -1_000_000]
        .map(|score| (0..300).fold("ZADD b".to_owned(), |line, n| format!("{line} {score} x{n}")))
}

/// How many of `lines` start with `prefix`. None may come twice.
#[track_caller]
fn count_once(mut lines: Vec<String>, prefix: &str) -> u64 {
    lines.sort();
    assert_eq!(lines.windows(2).find(|pair| pair[0] == pair[1]), None);
    lines.iter().filter(|line| line.starts_with(prefix)).count() as u64
}

#[test]
fn a_board_that_changes_gives_each_member_once() {
    let (stack, login) = shop_with(&[]);
    let mut client = login.connect();
    client.run(insert_members());
    resp::Client::of(stack.gateway.redis_address(), "shop").run(&swings()[0]);
    beside(&stack, &swings(), || {
        for _ in 0..10 {
            for rest in ["ORDER BY place", "ORDER BY score", "AND score >= 0 ORDER BY score DESC"] {
                let members = client.lines(format!("SELECT member FROM kv.ranks WHERE board = 'b' {rest}"));
                assert_eq!(count_once(members, "m"), ROWS, "{rest}");
            }
            // Where no order is asked for, even those that move are all there.
            assert_eq!(
                count_once(client.lines("SELECT member FROM kv.ranks WHERE board = 'b'"), ""),
                ROWS + 300
            );
        }
    });
}

#[test]
fn an_update_of_a_board_that_changes_reaches_each_member_once() {
    let (stack, login) = shop_with(&[]);
    let mut client = login.connect();
    client.run(insert_members());
    let own = "WHERE board = 'b' AND member LIKE 'm%'";
    beside(&stack, &swings(), || {
        for rest in ["", "ORDER BY place", "AND score >= 0"].repeat(3) {
            let update = client.run(format!("UPDATE kv.ranks SET score = score + 1000 {own} {rest}"));
            assert_eq!(update.end.affected_rows, ROWS, "{rest}");
        }
    });
    assert_eq!(client.line(format!("SELECT MIN(score), MAX(score) FROM kv.ranks {own}")), "9000|9002");
}

#[test]
fn an_item_that_moves_in_an_index_is_found_at_most_once() {
    let (stack, login) = shop_with(&[]);
    let mut client = login.connect();
    client.run_all(&["CREATE INDEX by_city ON kv.items ((v->>'$.city'))", &insert_users(0..ROWS as u32)]);
    let moves = ["a", "z"].map(|city| format!(r#"SET mover {{"city":"{city}"}}"#));
    beside(&stack, &moves, || {
        for _ in 0..30 {
            let keys = client.lines("SELECT k FROM kv.items WHERE v->>'$.city' >= 'a'");
            assert_eq!(count_once(keys, "user:"), ROWS);
        }
    });
}
