//! Clients that break the protocol, or stall.

use fairgate_tests::eventually;
use fairgate_tests::memcached::{Client, Packet, set};

use super::{assert_has, binary, shop, text};

#[test]
fn a_wrong_request_is_answered_and_its_data_is_never_taken_for_commands() {
    let (stack, mut client) = shop("");
    client.say(&set("k", "v"));
    for (request, expected) in [
        ("set k x 0 9\r\nflush_all", "CLIENT_ERROR bad command line format"),
        ("set k 4294967296 0 9\r\nflush_all", "CLIENT_ERROR bad command line format"),
        ("set k 0 0 -1", "CLIENT_ERROR bad command line format"),
        ("set k 0 0 99999999999", "CLIENT_ERROR bad command line format"),
        ("set k 0 0 9 noreply more\r\nflush_all", "ERROR"),
        ("ms k 9 T0\r\nflush_all", "CLIENT_ERROR meta commands are not supported; use get, set and the like"),
        ("shutdown", "ERROR"),
        ("cache_memlimit 1", "ERROR"),
    ] {
        assert_eq!(client.say(request), expected, "{request}");
    }
    let hidden = Packet::new(0x08, &[], "", "").encode();
    let wrong = [
        Packet::new(0x50, &[], "k", &hidden),
        Packet::new(0x01, &[], "k", &hidden),
        Packet::new(0x00, &[], "", ""),
    ];
    let answers = binary(&stack, "shop").exchange(&wrong);
    assert_eq!(answers.iter().map(|packet| packet.status).collect::<Vec<_>>(), [0x81, 4, 4]);
    assert_eq!(client.say("get k"), "VALUE k 0 1|v|END");
}

#[test]
fn a_pipeline_may_be_written_whole_before_any_reply_is_read() {
    let (_stack, mut client) = shop("");
    let value = "v".repeat(50_000);
    client.send(format!("{}get k\r\n", set("k", &value)).repeat(1000));
    for _ in 0..1000 {
        assert_eq!([(); 4].map(|()| client.line()), ["STORED", "VALUE k 0 50000", &value, "END"]);
    }
}

#[test]
fn input_that_has_no_end_closes_the_connection() {
    let (stack, mut client) = shop("");
    client.send("k".repeat(1 << 20));
    assert_eq!(client.line(), "CLIENT_ERROR a line is over the limit of 1 MiB");
    assert!(client.is_closed());

    let mut client = binary(&stack, "shop");
    client.send([7; 24]);
    assert_eq!(client.packet().status, 4);
    assert!(client.is_closed());

    let mut stranger = Client::connect(stack.gateway.memcached_address());
    stranger.send(&set("k", &"v".repeat(100_000))[..8192]);
    assert_has(&stranger.line(), "before logging in");
    assert!(stranger.is_closed());
}

#[test]
fn stalled_clients_are_closed_and_idle_ones_stay() {
    let (stack, mut idle) = shop("[mysql]\nlogin_timeout = '2s'\nstall_timeout = '1s'");
    idle.say(&set("big", &"v".repeat(1 << 20)));
    let [mut silent, mut chatty] = [(); 2].map(|()| Client::connect(stack.gateway.memcached_address()));
    let [mut writer, mut reader] = [(); 2].map(|()| text(&stack, "shop"));
    chatty.say("get k");
    writer.send("set k 0 0 5\r\nab");
    reader.send("get big\r\n".repeat(100));
    assert!(silent.is_closed() && chatty.is_closed() && writer.is_closed());
    eventually("the reader is closed", || {
        stack.gateway.metrics().contains("kv_connections{protocol=\"memcached\",tenant=\"shop\"} 1\n")
    });
    assert_eq!(idle.say("get k"), "END");
}
