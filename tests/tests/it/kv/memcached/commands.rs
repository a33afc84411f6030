//! What the commands do.

use std::time::UNIX_EPOCH;

use fairgate_tests::eventually;
use fairgate_tests::memcached::{Packet, set};

use super::{assert_has, binary, shop, text};

#[test]
fn keys_and_values_may_reach_their_limits_and_no_further() {
    let (stack, mut client) = shop("");
    let (key, value) = ("k".repeat(250), "v".repeat(4 << 20));
    assert_eq!(client.say(&set(&key, "")), "STORED");
    assert_eq!(client.say(&format!("get {key}")), format!("VALUE {key} 0 0||END"));
    for command in [set(&format!("{key}k"), "flush_all"), format!("get {key}k"), format!("delete {key}k")] {
        assert_eq!(
            client.say(&command),
            "CLIENT_ERROR bad command line format: a key is over the limit of 250 bytes"
        );
    }

    assert_eq!(client.say(&set(&key, &value)), "STORED");
    let whole = format!("VALUE {key} 0 {}|{value}", value.len());
    assert!(client.say(&format!("get {key} none {key}")) == format!("{whole}|{whole}|END"));
    let too_large = "SERVER_ERROR object too large for cache";
    assert_eq!(client.say(&format!("append {key} 0 0 1\r\nv")), too_large);
    let mut other = binary(&stack, "shop");
    assert!(other.exchange(&[Packet::new(0x00, &[], &key, "")])[0].value == value.as_bytes());
    let refused =
        [Packet::new(0x01, &[0; 8], "k", format!("{value}v")), Packet::new(0x00, &[], format!("{key}k"), "")];
    assert_eq!(other.exchange(&refused).iter().map(|packet| packet.status).collect::<Vec<_>>(), [3, 4]);
    // The older value is not served in place of the one that was refused.
    assert_eq!(
        client.say(&format!("{}get {key}", set(&key, &format!("{value}v")))),
        format!("{too_large}|END")
    );
}

#[test]
fn counts_wrap_around_upwards_and_stop_at_zero() {
    let (_stack, mut client) = shop("");
    assert_eq!(
        client.say(&(set("n", "18446744073709551615") + "incr n 1\r\nget n")),
        "STORED|0|VALUE n 0 1|0|END"
    );
    assert_eq!(client.say(&(set("n", "5") + "decr n 9")), "STORED|0");
    assert_has(&client.say(&(set("n", "-5") + "incr n 9")), "non-numeric");
}

#[test]
fn an_exptime_over_thirty_days_is_a_unix_time() {
    let (_stack, mut client) = shop("");
    let mut lasts =
        |key: &str, exptime: i64| match &*client.say(&format!("set {key} 0 {exptime} 1\r\nx\r\nget {key}")) {
            "STORED|END" => false,
            answer => answer == format!("STORED|VALUE {key} 0 1|x|END") || panic!("{answer}"),
        };
    let now = || UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
    let soon = now() + 3;
    assert!(lasts("soon", soon) || now() >= soon);
    let outcomes = [("a", 2_592_000), ("b", 2_592_001), ("c", -1), ("d", 0), ("e", now() + 600)]
        .map(|(key, time)| lasts(key, time));
    assert_eq!(outcomes, [true, false, false, true, true]);
    assert_eq!(client.say("touch e 1"), "TOUCHED");
    eventually("both have expired", || client.say("get soon e") == "END");
    assert!((soon..soon + 60).contains(&now()));
    assert_eq!(client.say("touch a 2592001\r\nget a d"), "TOUCHED|VALUE d 0 1|x|END");
    assert_eq!(client.say("flush_all 600\r\nget d"), "OK|VALUE d 0 1|x|END");
    assert_eq!(client.say("flush_all 1"), "OK");
    eventually("the delayed flush is done", || client.say("get d") == "END");
}

#[test]
fn noreply_is_silent_and_a_token_serves_once_even_over_a_restart() {
    let (mut stack, mut client) = shop("");
    let first = "set k 5 0 1 noreply\r\na\r\nadd k 0 0 1 noreply\r\nb\r\ngets k";
    let answer = client.say(first);
    let token: u64 =
        answer.strip_prefix("VALUE k 5 1 ").unwrap().strip_suffix("|a|END").unwrap().parse().unwrap();
    assert_ne!(token, 0);
    let swap = format!("cas k 9 0 1 {token}\r\nc\r\n");
    assert_eq!(
        client.say(&format!("{swap}get k\r\n{swap}delete k\r\n{swap}")),
        "STORED|VALUE k 9 1|c|END|EXISTS|DELETED|NOT_FOUND"
    );
    drop(client);
    stack.gateway.restart();
    let mut client = text(&stack, "shop");
    client.say(first);
    assert_eq!(client.say(&swap), "EXISTS");
}

#[test]
fn quiet_commands_answer_only_hits_and_failures_however_they_arrive() {
    let (stack, _) = shop("");
    let mut client = binary(&stack, "shop");
    let requests = [
        Packet::new(0x11, &[0; 8], "a", "1"),
        Packet::new(0x0d, &[], "nokey", ""),
        Packet::new(0x0d, &[], "a", ""),
        Packet::new(0x12, &[0; 8], "a", "2"),
        Packet::new(0x14, &[], "nokey", ""),
        Packet::new(0x0a, &[], "", ""),
    ];
    let bytes: Vec<_> =
        (1..).zip(requests).flat_map(|(opaque, packet)| Packet { opaque, ..packet }.encode()).collect();
    for piece in [bytes.len(), 1] {
        for piece in bytes.chunks(piece) {
            client.send(piece);
            std::thread::sleep(std::time::Duration::from_micros(200));
        }
        let answers = [(); 4].map(|()| client.packet());
        assert_eq!(
            answers.each_ref().map(|packet| (packet.opaque, packet.status)),
            [(3, 0), (4, 2), (5, 1), (6, 0)]
        );
        assert_eq!((&answers[0].key[..], &answers[0].value[..]), (&b"a"[..], &b"1"[..]));
        assert_eq!(client.exchange(&[]), []);
    }
}

#[test]
fn a_long_pipeline_and_a_long_get_are_answered_in_order() {
    let (_stack, mut client) = shop("");
    let keys: Vec<_> = (0..5000).map(|n| format!("key{n}")).collect();
    let sets: String = keys.iter().map(|key| set(key, key)).collect();
    assert_eq!(client.say(&sets), vec!["STORED"; keys.len()].join("|"));
    let values: String = keys.iter().map(|key| format!("VALUE {key} 0 {}|{key}|", key.len())).collect();
    assert!(client.say(&format!("get {}", keys.join(" "))) == values + "END");
}

#[test]
fn entries_flushes_and_statistics_stay_within_a_tenant() {
    let (stack, mut client) = shop("");
    stack.gateway.create_tenant("shop1");
    let mut other = text(&stack, "shop1");
    client.say(&set("1k", "x"));
    other.say(&set("k", "y"));
    assert_eq!(client.say("get k 1k\r\nflush_all\r\nget 1k"), "VALUE 1k 0 1|x|END|OK|END");
    assert_eq!(other.say("get k 1k"), "VALUE k 0 1|y|END");
    let names = ["curr_items", "get_hits", "get_misses", "cmd_set", "cmd_flush", "curr_connections"];
    assert_eq!(names.map(|name| client.statistic(name)), [0, 1, 2, 1, 1, 1]);
    assert_eq!(client.say("stats reset"), "RESET");
    assert_eq!(names.map(|name| client.statistic(name)), [0, 0, 0, 0, 0, 1]);
    assert_eq!(names.map(|name| other.statistic(name)), [1, 1, 1, 1, 0, 1]);
    let metrics = stack.gateway.metrics();
    for line in [
        r#"cache_entries{tenant="shop1"} 1"#,
        r#"cache_hits_total{tenant="shop1"} 1"#,
        r#"kv_connections{protocol="memcached",tenant="shop1"} 1"#,
        r#"kv_commands_total{protocol="memcached",tenant="shop1"} 16"#,
    ] {
        assert_has(&metrics, &format!("fairgate_{line}\n"));
    }
}
