//! Who gives way when a cache, the process's total or the port is full.

use fairgate_tests::memcached::{Client, set};
use fairgate_tests::{eventually, sized};

use super::{assert_has, shop, text};

const MIB: u64 = 1 << 20;

/// Writes values of 1 KiB.
fn fill(client: &mut Client, keys: std::ops::Range<u64>) {
    let value = "v".repeat(1024);
    keys.for_each(|key| client.send(format!("set k{key} 0 0 1024 noreply\r\n{value}\r\n")));
    assert_eq!(client.say("get none"), "END");
}

fn found(client: &mut Client, keys: std::ops::Range<u64>) -> usize {
    client.say(&keys.fold("get".to_owned(), |line, key| format!("{line} k{key}"))).matches("VALUE").count()
}

#[test]
fn a_flood_evicts_only_its_own_cache_entries_at_scale() {
    let (stack, mut flood) = shop("memcached.memory = '64MiB'\nplans.default.cache_bytes = '16MiB'");
    stack.gateway.create_tenant("blog");
    let mut durable = fairgate_tests::resp::Client::of(stack.gateway.redis_address(), "shop");
    assert_eq!(durable.line("INCRBY counter 7"), "7");
    let mut idle = text(&stack, "blog");
    fill(&mut idle, 0..100);
    fill(&mut flood, 0..sized(40, 200) * 1024);
    assert_eq!((found(&mut idle, 0..100), idle.statistic("evictions")), (100, 0));
    assert!((15 * MIB..=16 * MIB).contains(&flood.statistic("bytes")) && flood.statistic("evictions") > 0);
    assert_eq!(durable.line("GET counter"), "\"7\"");
}

#[test]
fn past_the_total_the_tenant_over_its_share_gives_way() {
    let (stack, mut flood) = shop("memcached.memory = '4MiB'");
    stack.gateway.create_tenant("blog");
    let mut modest = text(&stack, "blog");
    fill(&mut flood, 0..5000);
    fill(&mut modest, 0..1500);
    fill(&mut flood, 5000..10_000);
    assert_eq!(found(&mut modest, 0..1500), 1500);
    assert!((3 * MIB..=4 * MIB).contains(&(flood.statistic("bytes") + modest.statistic("bytes"))));
}

#[test]
fn a_resize_keeps_the_entries_that_still_fit() {
    let (stack, mut client) = shop("");
    fill(&mut client, 0..2000);
    assert_eq!(found(&mut client, 0..100), 100);
    stack.gateway.set_limits("shop", &["cache_bytes=1MiB"]);
    eventually("the cache has shrunk", || client.statistic("bytes") <= MIB);
    let entries = client.statistic("curr_items");
    assert!(entries > 750, "{entries}");
    assert_eq!(
        (found(&mut client, 0..100), found(&mut client, 2100 - entries..2000) as u64),
        (100, entries - 100)
    );
    assert_eq!(client.say(&set("big", &"v".repeat(1 << 20))), "SERVER_ERROR out of memory storing object");

    stack.gateway.set_limits("shop", &["cache_bytes=8MiB"]);
    fill(&mut client, 2000..4000);
    assert_eq!(client.statistic("curr_items"), entries + 2000);
}

#[test]
fn at_a_full_port_the_longest_idle_client_of_the_tenant_with_most_gives_way() {
    let (stack, mut oldest) = shop("memcached.max_connections = 4\nredis.max_connections = 1");
    stack.gateway.create_tenant("blog");
    let [mut used, mut idle, mut recent] = [(); 3].map(|()| text(&stack, "blog"));
    // Idle times are kept in milliseconds.
    std::thread::sleep(std::time::Duration::from_millis(20));
    assert_eq!([used.say("get k"), recent.say("get k")], ["END"; 2]);

    let mut stranger = Client::connect(stack.gateway.memcached_address());
    assert_has(&stranger.log_in("shop", "wrong"), "CLIENT_ERROR Access denied");
    assert_eq!(used.statistic("curr_connections"), 3);
    stack.gateway.create_tenant("wiki");
    let mut newcomer = text(&stack, "wiki");
    assert!(idle.is_closed());
    assert_eq!(
        [&mut oldest, &mut used, &mut recent, &mut newcomer].map(|client| client.say("get k")),
        ["END"; 4]
    );
    assert_has(&stack.gateway.metrics(), "fairgate_kv_displaced_total{tenant=\"blog\"} 1\n");

    let mut only = fairgate_tests::resp::Client::of(stack.gateway.redis_address(), "shop");
    let mut refused = fairgate_tests::resp::Client::connect(stack.gateway.redis_address());
    assert_eq!(refused.receive().unwrap().error(), "ERR max number of clients reached");
    assert_eq!(only.line("PING"), "PONG");
}

#[test]
fn answers_that_are_not_read_count_against_their_tenants_memory() {
    let (stack, mut client) = shop("mysql.stall_timeout = '10m'");
    client.say(&set("k", &"v".repeat(4 << 20)));
    let mut readers: Vec<_> = (0..70).map(|_| text(&stack, "shop")).collect();
    readers.iter_mut().for_each(|reader| reader.send("get k k k k k k k k\r\n"));
    eventually("some are closed", || client.statistic("curr_connections") <= 65);
    assert_has(&stack.gateway.metrics(), "code=\"13018\",tenant=\"shop\"");
}

#[test]
fn unfinished_values_fill_only_their_own_tenants_memory_and_free_it() {
    let (stack, mut client) = shop("");
    stack.gateway.create_tenant("blog");
    let whole = set("k", &"v".repeat(4 << 20));
    let mut stalled: Vec<_> = (0..70).map(|_| text(&stack, "shop")).collect();
    stalled.iter_mut().for_each(|client| _ = client.try_send(&whole[..whole.len() - 10]));
    eventually("one is refused", || stack.gateway.metrics().contains("code=\"13018\",tenant=\"shop\""));
    assert_eq!(text(&stack, "blog").say(&whole), "STORED");
    drop(stalled);
    eventually("they are gone", || client.statistic("curr_connections") == 1);
    assert_eq!(client.say(&whole), "STORED");
}
