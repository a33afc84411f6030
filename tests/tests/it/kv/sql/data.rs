//! What SQL stores: atomically, at any size, and as the other ports see it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use fairgate_tests::wire::{Execute, Param, frame};
use fairgate_tests::{Protocol, Server, Stack, eventually, memcached, resp, sized};

use super::{insert_users, shop_with};

#[test]
fn redis_and_memcached_clients_see_the_same_data() {
    let (stack, login) = shop_with(&[]);
    let (mut sql, mut redis) = (login.connect(), resp::Client::of(stack.gateway.redis_address(), "shop"));
    for key in [&b"p\xff"[..], b"p\xff\0", b"q"] {
        redis.call(&[b"SET", key, b"7"]);
    }
    for command in ["HSET hash f 1", "ZADD lb 9007199254740993 a", "SELECT 1", "SET elsewhere 1", "SELECT 0"]
    {
        redis.run(command);
    }
    assert_eq!(sql.lines("SELECT HEX(k) FROM kv.items WHERE k LIKE X'70FF25'"), ["70FF", "70FF00"]);
    assert_eq!(sql.line("SELECT COUNT(*), SUM(n) FROM kv.counters"), "3|21");
    sql.run("UPDATE kv.counters SET n = n + 1, ttl = 1000 WHERE name = 'q'");
    assert_eq!(redis.run("INCR q").integer(), 9);
    assert!((900..=1000).contains(&redis.run("TTL q").integer()));
    sql.run("UPDATE kv.ranks SET score = score + 2 WHERE board = 'lb' AND member = 'a'");
    assert_eq!(redis.run("ZSCORE lb a").text(), "9007199254740995");

    let mut cache = memcached::Client::text(stack.gateway.memcached_address(), "shop");
    cache.say("set page 5 0 2\r\nhi\r\n");
    assert_eq!(sql.run("UPDATE kv.cache SET v = CONCAT(v, '!') WHERE k = 'page'").end.affected_rows, 1);
    cache.send("get page\r\n");
    assert_eq!([cache.line().trim_end(), cache.line().trim_end()], ["VALUE page 5 3", "hi!"]);
    assert!(stack.gateway.create_tenant("other").connect().lines("SELECT * FROM kv.items").is_empty());
}

#[test]
fn concurrent_changes_of_one_row_all_count() {
    let (_stack, login) = shop_with(&[]);
    let mut client = login.database(Some("kv")).connect();
    client.run_all(&["INSERT INTO items VALUES ('text', '')", "INSERT INTO cache VALUES ('text', '')"]);
    let changes = [
        "INSERT INTO counters VALUES ('n', 1) ON DUPLICATE KEY UPDATE n = n + VALUES(n)",
        "UPDATE counters SET n = n + 1 WHERE name = 'n' AND n > 0",
        "INSERT INTO ranks VALUES ('b', 'm', 1) ON DUPLICATE KEY UPDATE score = score + 1",
        "UPDATE ranks SET score = score + 1 WHERE board = 'b' AND score > 0",
        "UPDATE items SET v = CONCAT(v, 'x') WHERE k = 'text'",
        "UPDATE cache SET v = CONCAT(v, 'x') WHERE k = 'text'",
    ];
    thread::scope(|scope| {
        for protocol in Protocol::BOTH.repeat(3) {
            let mut client = login.database(Some("kv")).connect().using(protocol);
            scope.spawn(move || (0..10).for_each(|_| client.run_all(&changes)));
        }
    });
    let totals = [
        "n FROM counters",
        "score FROM ranks",
        "LENGTH(v) FROM items WHERE k = 'text'",
        "LENGTH(v) FROM cache",
    ];
    assert_eq!(totals.map(|total| client.number(format!("SELECT {total}"))), [120, 120, 60, 60]);
}

#[test]
fn an_index_gives_no_changed_deleted_or_expired_row() {
    let sweep = |interval| format!("[kv]\nsweep_interval = '{interval}'");
    let mut stack = Stack::with(&[], &sweep("1h"));
    let mut client = stack.gateway.create_tenant("shop").connect();
    let put = |id, city, ttl| {
        format!(r#"REPLACE INTO kv.items (k, v, ttl) VALUES ({id}, '{{"city":"{city}"}}', {ttl})"#)
    };
    let from = |city| format!("FROM kv.items WHERE v->>'$.city' = '{city}'");
    client.run("CREATE INDEX by_city ON kv.items ((v->>'$.city'))");
    for (id, ttl) in [(1, "NULL"), (2, "NULL"), (3, "1"), (4, "NULL"), (5, "1")] {
        client.run(put(id, "Oslo", ttl));
    }
    client.run_all(&[&put(1, "Rome", "NULL"), "DELETE FROM kv.items WHERE k = '2'"]);
    eventually("they expire", || client.lines("SELECT k FROM kv.items WHERE k IN ('3', '5')").is_empty());
    assert_eq!(stack.gateway.usage("shop")["kv_records"], 4);
    assert_eq!(client.line(format!("SELECT k {}", from("Oslo"))), "4");
    assert_eq!(client.line(format!("SELECT k {} LIMIT 1", from("Oslo"))), "4");
    assert_eq!(client.line(format!("SELECT COUNT(*) {}", from("Oslo"))), "1");
    assert_eq!(client.line(format!("SELECT k {}", from("Rome"))), "1");

    client.run(put(3, "Bern", "NULL"));
    drop(client);
    stack.gateway.write_config(&sweep("10ms"));
    stack.gateway.stop(fairgate_tests::Signal::TERM);
    stack.gateway.restart();
    eventually("the sweep has run", || stack.gateway.usage("shop")["kv_records"] == 3);
    let mut client = stack.gateway.login("shop").connect();
    assert_eq!(["Oslo", "Bern"].map(|city| client.line(format!("SELECT k {}", from(city)))), ["4", "3"]);
}

#[test]
fn an_index_that_is_built_under_writes_agrees_with_a_scan() {
    let (_stack, login) = shop_with(&[]);
    let (mut client, mut writer, is_built) = (login.connect(), login.connect(), AtomicBool::new(false));
    client.run(insert_users(0..3000));
    thread::scope(|scope| {
        scope.spawn(|| {
            for n in (0..).take_while(|n| *n < 10 || !is_built.load(Relaxed)).map(|n| n * 7919 % 3000) {
                writer.run(format!(r#"REPLACE INTO kv.items VALUES ('user:{n:06}', '{{"city":"c7"}}')"#));
                writer.run(format!("DELETE FROM kv.items WHERE k = 'user:{:06}'", n / 100 * 100 + 7));
            }
        });
        let built = client.query("CREATE INDEX by_city ON kv.items ((v->>'$.city'))");
        is_built.store(true, Relaxed);
        built.unwrap();
    });
    let keys = |filter| format!("SELECT k FROM kv.items WHERE {filter} ORDER BY k");
    let (by_index, by_scan) = (keys("v->>'$.city' = 'c7'"), keys("CONCAT(v->>'$.city') = 'c7'"));
    assert!(!client.run(format!("EXPLAIN SCORE {by_index}")).field("reasons").contains("no usable index"));
    assert_eq!(client.lines(&by_index), client.lines(by_scan));
    // Each row is changed once, though the change moves it ahead in the index that finds it.
    let moved = client
        .run(r#"UPDATE kv.items SET v = CONCAT('{"city":"z', v->>'$.city', '"}') WHERE v->>'$.city' > 'c'"#);
    assert_eq!(
        moved.end.affected_rows,
        client.number("SELECT COUNT(*) FROM kv.items WHERE v->>'$.city' LIKE 'zc%'")
    );
}

#[test]
fn long_statements_and_results_go_in_pages_at_scale() {
    let (_stack, login) = shop_with(&[]);
    let (mut client, count) = (login.connect(), sized(5000, 190_000));
    assert_eq!(client.run(insert_users(0..count)).end.affected_rows, u64::from(count));
    let keys: Vec<_> = (0..count).rev().map(|n| format!("user:{n:06}")).collect();
    assert_eq!(client.lines("SELECT k FROM kv.items ORDER BY k DESC"), keys);
    let listed = format!("SELECT COUNT(*) FROM kv.items WHERE k IN ('{}')", keys.join("','"));
    assert_eq!(client.number(listed), u64::from(count));
    let sorted = "SELECT SQL_CALC_FOUND_ROWS k FROM kv.items ORDER BY v->>'$.city' DESC, k LIMIT 1, 2";
    assert_eq!(client.lines(sorted), ["user:000199", "user:000299"]);
    assert_eq!(client.number("SELECT FOUND_ROWS()"), u64::from(count));

    let members: Vec<_> = (1..=5000).map(|n| format!("('b', 'm{n}', {n})")).collect();
    client.run(format!("REPLACE INTO kv.ranks VALUES {}", members.join(",")));
    let places: Vec<_> = (1..=5000).rev().map(|place| place.to_string()).collect();
    assert_eq!(client.lines("SELECT place FROM kv.ranks WHERE board = 'b' ORDER BY score"), places);
    assert_eq!(
        client.run("DELETE FROM kv.ranks WHERE board = 'b' AND member LIKE 'm1%'").end.affected_rows,
        1111
    );
    client.run("TRUNCATE kv.items");
    assert!(client.lines("SELECT * FROM kv.items").is_empty());
}

#[test]
fn a_prepared_statement_takes_long_data_cursors_and_bulks() {
    let (_stack, login) = shop_with(&[]);
    let mut client = login.with_bulk_operations().connect();
    let (put, get) = (
        client.prepare("REPLACE INTO kv.items VALUES (?, ?)"),
        client.prepare("SELECT v, ttl FROM kv.items WHERE k = ?"),
    );
    assert_eq!((put.params, put.columns.len(), get.params, get.columns.len()), (2, 0, 1, 2));
    let (key, half) = (Param::VarString(&[0xff; 1024]), (0..=255).cycle().take(2 << 20).collect::<Vec<u8>>());
    for (pieces, code) in [(&[&half[..], &half][..], None), (&[&half, &half, b"!"], Some(1406))] {
        pieces.iter().for_each(|piece| client.send_long_data(&put, 1, piece).unwrap());
        let outcome = client.try_execute(&put, &Execute::with(&[key, Param::LongData]));
        assert_eq!(outcome.err().and_then(|error| error.code()), code);
    }
    // As the server does when it opens no cursor, it sends the rows at once.
    let answer =
        client.try_execute(&get, &Execute { cursor: true, ..Execute::with(&[key]) }).unwrap().remove(0);
    assert!(answer.rows == [[Some(half.repeat(2)), None]] && answer.columns == get.columns);
    assert_eq!(
        client.error(format!("INSERT INTO kv.items VALUES ('{}', '')", "k".repeat(70_000))).code,
        1406
    );

    if Server::is_mariadb() {
        let add =
            client.prepare("INSERT INTO kv.counters VALUES (?, 2) ON DUPLICATE KEY UPDATE n = n + VALUES(n)");
        // COM_STMT_BULK_EXECUTE with the type TINY, and then each value after its indicator.
        let rows: Vec<u8> = (0..1000).flat_map(|n| [0, (n % 10) as u8]).collect();
        let payload = [&[0xfa][..], &add.id.to_le_bytes(), &[128, 0, 1, 0], &rows].concat();
        client.packets.write_raw(&frame(0, &payload)).unwrap();
        client.packets.sequence = 1;
        assert_eq!(client.read_answers(Protocol::Prepared).unwrap()[0].end.affected_rows, 1990);
        assert_eq!(client.line("SELECT COUNT(*), MIN(n), MAX(n) FROM kv.counters"), "10|200|200");
    }
}

#[test]
fn what_would_mislead_is_refused_with_a_way_that_works() {
    let (_stack, login) = shop_with(&[]);
    let mut client = login.connect();
    client.run(r#"REPLACE INTO kv.items VALUES ('a', '{"age":30}'), ('b', '{"age":9}')"#);
    for sql in [
        "SELECT k FROM kv.items ORDER BY v->'$.age'",
        "SELECT MAX(v->'$.age') FROM kv.items",
        "SELECT LEAST(v->'$.age', v->'$.size') FROM kv.items",
        "SELECT kv.get('a')",
    ] {
        assert_eq!(client.error(sql).code, 1235, "{sql}");
    }
    assert_eq!(client.lines("SELECT k FROM kv.items ORDER BY v->>'$.age' + 0"), ["b", "a"]);
}

#[test]
fn a_cache_entry_keeps_its_flags_only_while_its_value_is_built_on() {
    let (stack, login) = shop_with(&[]);
    let mut cache = fairgate_tests::memcached::Client::text(stack.gateway.memcached_address(), "shop");
    cache.say("set k 4 0 1\r\n1");
    for (change, expected) in [("ttl = 60", "4 1|1"), ("v = v + 1", "4 1|2"), ("v = 'x'", "0 1|x")] {
        login.connect().run(format!("UPDATE kv.cache SET {change} WHERE k = 'k'"));
        assert_eq!(cache.say("get k"), format!("VALUE k {expected}|END"));
    }
}
