//! A statement that fails at a row writes none of the rows after it.

use std::sync::Barrier;
use std::thread;

use fairgate_tests::resp;

use super::{insert_users, shop_with};

#[test]
fn a_key_of_another_kind_ends_the_statement() {
    let (_stack, login) = shop_with(&[]);
    let mut client = login.database(Some("kv")).connect();
    client.run_all(&["INSERT INTO items VALUES ('text', '')", "INSERT INTO ranks VALUES ('board', 'm', 1)"]);
    let add = "ON DUPLICATE KEY UPDATE score = score + 1";
    for (verb, rest) in [("INSERT", ""), ("INSERT IGNORE", ""), ("REPLACE", ""), ("INSERT", add)] {
        let rows = "('b', 'before', 1), ('text', 'm', 1), ('b', 'after', 1)";
        assert_eq!(client.error(format!("{verb} INTO ranks VALUES {rows} {rest}")).code, 13025);
        assert_eq!(client.lines("SELECT member FROM ranks WHERE board = 'b'"), ["before"], "{verb} {rest}");
        client.run("DELETE FROM boards WHERE board = 'b'");
    }
    let rows = "('before', ''), ('board', ''), ('after', '')";
    let upsert = format!("INSERT INTO items VALUES {rows} ON DUPLICATE KEY UPDATE v = VALUES(v)");
    assert_eq!(client.error(upsert).code, 1062);
    assert_eq!(client.lines("SELECT k FROM items"), ["before", "text"]);
}

#[test]
fn a_quota_ends_the_statement_though_later_rows_would_fit() {
    let (stack, login) = shop_with(&["max_kv_bytes=1KiB"]);
    let (mut client, long) = (login.database(Some("kv")).connect(), "v".repeat(2000));
    let set = "ON DUPLICATE KEY UPDATE v = VALUES(v)";
    for (verb, rest) in [("INSERT", ""), ("INSERT IGNORE", ""), ("REPLACE", ""), ("INSERT", set)] {
        let sql = format!("{verb} INTO items VALUES ('a', ''), ('b', '{long}'), ('c', '') {rest}");
        assert_eq!(client.error(sql).code, 13022);
        assert_eq!(client.lines("SELECT k FROM items"), ["a"], "{verb} {rest}");
        client.run("TRUNCATE items");
    }
    client.run("INSERT INTO items VALUES ('a', '1'), ('b', '1'), ('c', '1')");
    assert_eq!(client.error(format!("UPDATE items SET v = IF(k = 'b', '{long}', '2')")).code, 13022);
    assert_eq!(client.lines("SELECT v FROM items"), ["2", "1", "1"]);

    stack.gateway.set_limits("shop", &["max_kv_records=3"]);
    assert_eq!(client.error("REPLACE INTO counters VALUES ('a', 3), ('new', 3), ('c', 3)").code, 13022);
    assert_eq!(client.lines("SELECT v FROM items"), ["3", "1", "1"]);
}

#[test]
fn a_key_that_another_client_takes_meanwhile_ends_an_insert() {
    let (stack, login) = shop_with(&[]);
    let (mut client, mut rival) = (login.connect(), resp::Client::of(stack.gateway.redis_address(), "shop"));
    let (insert, start) = (insert_users(0..900), Barrier::new(2));
    for round in 0..30 {
        let outcome = thread::scope(|scope| {
            scope.spawn(|| {
                start.wait();
                // Each round aims at a later moment of the statement.
                (0..round).for_each(|_| drop(rival.run("PING")));
                rival.run("SETNX user:000001 rival");
            });
            start.wait();
            client.query(&insert).map(drop).map_err(|error| error.code())
        });
        let count = client.number("SELECT COUNT(*) FROM kv.items");
        assert!(
            matches!((outcome, count), (Ok(()), 900) | (Err(Some(1062)), 2)),
            "{outcome:?} with {count} rows"
        );
        rival.run("FLUSHDB");
    }
}
