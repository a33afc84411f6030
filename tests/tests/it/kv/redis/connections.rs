//! Logins, limits and bad input.

use fairgate_tests::eventually;
use fairgate_tests::resp::{Client, Value, encode, words};

use super::{TENANT, check, connect, start};

#[test]
fn nothing_but_a_login_works_before_one() {
    let stack = start("");
    let mut client = Client::connect(stack.gateway.redis_address());
    check(
        &mut client,
        r#"GET k => (error) NOAUTH...
           INFO => (error) NOAUTH...
           MULTI => (error) NOAUTH...
           HELLO 3 => (error) NOAUTH...
           AUTH shop-secret => (error) WRONGPASS name the tenant...
           HELLO 3 AUTH shop wrong => (error) WRONGPASS...
           AUTH shop:shop-secret => OK
           HGETALL h => []
           CLIENT SETINFO lib-name test => OK
           RESET => RESET
           PING => (error) NOAUTH...
           HELLO 3 AUTH default shop:shop-secret SETNAME web => {"server": "redis", "version": "7.0.0", "proto": 3...
           HGETALL h => {}
           CLIENT GETNAME => "web""#,
    );

    // Each command of a pipeline runs as the tenant that was logged in at its place.
    stack.gateway.create_tenant("other");
    let lines = ["SET k mine", "AUTH other other-secret", "GET k", "AUTH shop shop-secret", "GET k"];
    let replies = Value::Array(client.pipeline(lines.map(words)));
    assert_eq!(replies.to_string(), r#"[OK, OK, nil, OK, "mine"]"#);
}

#[test]
fn what_is_lacking_or_malformed_gets_a_clear_answer() {
    let stack = start("");
    let mut client = connect(&stack);
    check(
        &mut client,
        r#"LPUSH list a => (error) ERR unknown command 'LPUSH': fairgate lacks it...
           CONFIG SET save 1 => (error) ERR unknown subcommand 'SET': fairgate lacks it
           EVAL return 0 => (error) ERR fairgate lacks Lua...
           A\x0d\x0aB => (error) ERR unknown command 'A\r\nB'..."#,
    );
    client.send(b"SET k \"a b\"\r\nGET k\n*1\r\n$x\r\nSET k lost\r\n").unwrap();
    let replies = [(); 3].map(|()| client.receive().unwrap().to_string());
    assert_eq!(replies, ["OK", r#""a b""#, "(error) ERR Protocol error: invalid bulk length"]);
    assert!(client.is_closed());

    let mut browser = connect(&stack);
    browser.send(b"POST / HTTP/1.1\r\nHost: localhost\r\n\r\nFLUSHALL\r\n").unwrap();
    assert!(browser.is_closed());
    check(&mut connect(&stack), r#"GET k => "a b""#);
}

#[test]
fn a_transaction_with_a_refused_part_does_not_run() {
    let stack = start("");
    let mut client = connect(&stack);
    let (long_key, long_value) = ("k".repeat(1025), "v".repeat((4 << 20) + 1));
    check(
        &mut client,
        &format!(
            "WATCH {long_key} => (error) ERR a key is over...
             MULTI => OK
             SET k v => QUEUED
             EXEC => (error) EXECABORT...
             MULTI => OK
             SET k v => QUEUED
             SET k {long_value} => (error) ERR an argument is over...
             EXEC => (error) EXECABORT...
             MULTI => OK"
        ),
    );
    let replies = client.pipeline((0..=100_000).map(|_| vec!["INCR", "k"]));
    assert_eq!(replies[99_999].text(), "QUEUED");
    assert_eq!(replies[100_000].error(), "ERR the transaction is over the limit of 100000 commands");
    check(&mut client, "EXEC => (error) EXECABORT...\nEXISTS k => 0");
}

#[test]
fn watching_missing_keys_stays_within_the_quota() {
    let stack = start("");
    stack.gateway.set_limits(TENANT, &["max_kv_records=2"]);
    check(
        &mut connect(&stack),
        "WATCH a b a => OK
         WATCH c => (error) OOM...
         SET a v => OK
         DBSIZE => 1
         DEL a => 1
         FLUSHDB => OK
         MSET c v d v => OK",
    );
}

#[test]
fn a_long_pipeline_of_large_replies_keeps_its_order() {
    let stack = start("");
    let (mut client, large) = (connect(&stack), vec![b'v'; 100_000]);
    client.call(&[b"SET", &b"large"[..], &large]);
    let replies = client.pipeline((0..700).flat_map(|_| ["INCR n", "GET large", "PING"].map(words)));
    for (round, replies) in (1..).zip(replies.chunks(3)) {
        assert!(replies[0].integer() == round && replies[1].bytes() == large && replies[2].text() == "PONG");
    }
}

#[test]
fn quotas_rates_and_bans_refuse_commands_without_running_them() {
    let stack = start("");
    let mut client = connect(&stack);
    stack.gateway.set_limits(TENANT, &["max_kv_records=1", "statements_per_second=20"]);
    check(
        &mut client,
        "SET n 0 => OK\nSET second v => (error) OOM this tenant is at its limit of 1 records...",
    );
    let replies = client.pipeline((0..500).map(|_| vec!["INCR", "n"]));
    let (refused, counted): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.is_error());
    assert!(refused[0].error().contains("20"), "{}", refused[0]);
    stack.gateway.set_limits(TENANT, &["rate_mode=off"]);
    assert_eq!(client.run("GET n").text(), counted.len().to_string());

    stack.gateway.cli(&["tenant", "ban", TENANT, "--reason", "unpaid"]).success();
    let reply = client.try_call(&["DEL", "n"]);
    assert!(reply.is_err() || reply.unwrap().error().contains("unpaid"));
    stack.gateway.cli(&["tenant", "unban", TENANT]).success();
    check(&mut connect(&stack), "EXISTS n => 1");
}

#[test]
fn the_reply_of_keys_counts_against_the_tenants_memory() {
    let stack = start("mysql.stall_timeout = '10m'");
    let mut client = connect(&stack);
    client.pipeline((0..6000).map(|n| words(&format!("SET {n:01000} v"))));
    let mut whole = Vec::new();
    encode(&mut whole, &["SET", "k", &"v".repeat(4 << 20)]);
    let stall = || {
        let mut client = connect(&stack);
        _ = client.send(&whole[..whole.len() - 10]);
        client
    };
    let mut stalled: Vec<_> = (0..62).map(|_| stall()).collect();
    eventually("there is no room for the reply", || {
        stalled.push(stall());
        matches!(client.run("KEYS *"), Value::Error(text) if text.contains("MiB in the gateway"))
    });
    drop(stalled);
    eventually("there is room", || matches!(client.run("KEYS *"), Value::Array(keys) if keys.len() == 6000));
}

/// Sends `count` commands of 64 KiB with replies as long, and reads nothing meanwhile.
fn send_echoes(client: &mut Client, count: usize) -> impl Iterator<Item = Value> + use<> {
    let text = |n: usize| format!("{n:08}").repeat(8 << 10);
    for n in 0..count {
        let mut request = Vec::new();
        encode(&mut request, &["ECHO", &text(n)]);
        client.send(&request).expect("the server reads on");
    }
    (0..count).map(move |n| Value::Bulk(text(n).into()))
}

#[test]
fn a_pipeline_may_be_written_whole_before_any_reply_is_read() {
    let stack = start("");
    let mut client = connect(&stack);
    assert!(send_echoes(&mut client, 1000).all(|echo| client.receive().unwrap() == echo));
    check(&mut client, "PING => PONG");
}

#[test]
fn a_pipeline_too_far_ahead_of_its_replies_ends_with_an_error() {
    let stack = start("");
    let mut client = connect(&stack);
    let mut replies =
        send_echoes(&mut client, 3000).map(|echo| (echo, client.receive().unwrap())).enumerate();
    let (answered, (_, reply)) = replies.find(|(_, (echo, reply))| echo != reply).expect("a refusal");
    assert!(answered >= 2000 && reply.error().contains("over 128 MiB ahead"), "{answered}: {reply}");
    assert!(client.is_closed());
}
