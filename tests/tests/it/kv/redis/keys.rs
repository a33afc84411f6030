//! Keys, scans, counters and expiry at their edges, and that tenants stay apart.

use fairgate_tests::resp::{Client, Value, words};
use fairgate_tests::{Signal, eventually};

use super::{TENANT, check, connect, scan, start};

fn scanned(client: &mut Client, options: &str) -> String {
    Value::Array(scan(&format!("SCAN CURSOR {options}"), |command| client.call(command)).unwrap()).to_string()
}

#[test]
fn a_scan_crosses_shards_and_connections() {
    let stack = start("");
    stack.gateway.cli(&["kv", "split", TENANT, "k3", "k6", "k995"]).success();
    let mut keys: Vec<_> = (0..1000).map(|n| format!("k{n}")).collect();
    let mut client = connect(&stack);
    assert!(!client.pipeline(keys.iter().map(|key| vec!["SET", key, "v"])).iter().any(Value::is_error));
    keys.sort();
    for (options, prefix, count) in [("", "k", 1000), ("MATCH k99*", "k99", 11), ("MATCH ?99*", "k99", 11)] {
        let found =
            scan(&format!("SCAN CURSOR COUNT 10 {options}"), |page| connect(&stack).call(page)).unwrap();
        assert_eq!(found.len(), count);
        assert!(found.iter().map(Value::text).eq(keys.iter().filter(|key| key.starts_with(prefix))));
    }
    assert_eq!(client.run("KEYS *").items().len(), 1000);
    check(
        &mut client,
        r#"DBSIZE => 1000
           MGET k1 none k7 => ["v", nil, "v"]
           EXISTS k1 k7 => 2
           MSET k1 a k7 b => (error) CROSSSLOT...
           DEL k1 k2 => 2
           SCAN 12345 => (error) ERR invalid cursor: it is of another scan...
           FLUSHALL => OK
           DBSIZE => 0"#,
    );
}

#[test]
fn empty_long_and_binary_keys_are_kept_whole_or_refused() {
    let mut stack = start("");
    let mut client = connect(&stack);
    let (longest, long) = ("k".repeat(1024), "k".repeat(70_000));
    check(
        &mut client,
        &format!(
            r#"SET "" v => OK
               SET e "" => OK
               SET {longest} v => OK
               SET {longest}k v => (error) ERR a key is over the limit of 1024 bytes
               SET {long} v => (error) ERR a key is over the limit of 1024 bytes
               ZADD lb 1 {long} => (error) ERR a member is over the limit of 1024 bytes
               SET ok 1 => OK
               SELECT 1 => OK
               MSET p\xff 1 p\xff\x00 1 p\xff\xff 1 q 1 q\x00 1 \xff\xff 1 => OK"#
        ),
    );
    let largest = vec![b'v'; 4 << 20];
    assert_eq!(client.call(&[b"SETRANGE", &b"q"[..], b"0", &largest]).integer(), 4 << 20);
    let refusal = client.call(&[b"SET", &b"q"[..], &[&largest[..], b"v"].concat(), b"XX"]);
    assert_eq!(refusal.error(), "ERR an argument is over the limit of 4194304 bytes");
    check(&mut client, "APPEND q v => (error) ERR a value is over the limit of 4194304 bytes");

    stack.gateway.restart();
    let mut client = connect(&stack);
    check(
        &mut client,
        &format!(
            r#"GET "" => "v"
               GET e => ""
               EXISTS e lb => 1
               GET {longest} => "v"
               SET ok 1 => OK
               SELECT 1 => OK
               DBSIZE => 6"#
        ),
    );
    assert!(client.run("GET q").bytes() == largest);
    assert_eq!(scanned(&mut client, r"MATCH p\xff* COUNT 1"), r#"["p\xff", "p\xff\x00", "p\xff\xff"]"#);
    assert_eq!(scanned(&mut client, r"MATCH \xff*"), r#"["\xff\xff"]"#);
    check(
        &mut client,
        r#"ZADD ab 1 c => 1
           ZADD a 2 bc => 1
           ZRANGE a 0 -1 => ["bc"]
           DEL a => 1
           ZSCORE ab c => "1""#,
    );
}

#[test]
fn a_counter_that_would_overflow_keeps_its_value() {
    let stack = start("");
    check(
        &mut connect(&stack),
        r#"SET c 9223372036854775806 => OK
           INCR c => 9223372036854775807
           INCR c => (error) ERR increment or decrement would overflow
           GET c => "9223372036854775807"
           SET d 0 => OK
           DECRBY d -9223372036854775808 => (error) ERR decrement would overflow
           GET d => "0""#,
    );
}

#[test]
fn an_expiry_time_outlives_restarts() {
    let mut stack = start("");
    let mut client = connect(&stack);
    check(&mut client, "SET k v EX 1000 => OK\nSET brief v PX 1500 => OK");
    let expiry = client.run("PEXPIRETIME k").integer();
    for signal in [Signal::KILL, Signal::TERM] {
        stack.gateway.stop(signal);
        stack.gateway.restart();
        client = connect(&stack);
        assert_eq!(client.run("PEXPIRETIME k").integer(), expiry);
    }
    eventually("the brief key expires", || client.line("GET brief") == "nil");
    let replies = client.pipeline(["TIME", "TTL k", "TIME"].map(words));
    let [before, after] = [0, 2].map(|at| replies[at].items()[0].text().parse::<i64>().unwrap());
    assert!((before - 1..=after + 2).contains(&(expiry / 1000 - replies[1].integer())));

    stack.gateway.stop(Signal::KILL);
    stack.gateway.restart();
    check(&mut connect(&stack), "GET brief => nil\nTTL brief => -2");
}

#[test]
fn a_flush_stays_within_its_tenant() {
    let mut stack = start("");
    let tenants = ["t", "t1"].map(|name| stack.gateway.create_tenant(name).user);
    for flush in ["FLUSHALL", "FLUSHDB"] {
        let [mut t, mut t1] = tenants.each_ref().map(|name| Client::of(stack.gateway.redis_address(), name));
        check(&mut t, "SET 1k x => OK");
        check(&mut t1, "SET k y => OK\nDBSIZE => 1");
        assert_eq!([scanned(&mut t, ""), scanned(&mut t1, "")], [r#"["1k"]"#, r#"["k"]"#]);
        assert_eq!(t.run("INFO keyspace").text(), "# Keyspace\r\ndb0:keys=1,avg_ttl=0\r\n");
        check(&mut t, &format!("DBSIZE => 1\n{flush} => OK\nDBSIZE => 0"));
        check(&mut t1, r#"GET k => "y""#);

        stack.gateway.restart();
        check(&mut Client::of(stack.gateway.redis_address(), "t"), "DBSIZE => 0");
        check(&mut Client::of(stack.gateway.redis_address(), "t1"), r#"GET k => "y""#);
    }
}
