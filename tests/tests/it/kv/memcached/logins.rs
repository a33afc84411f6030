//! Who gets in, and what puts them out again.

use fairgate_tests::memcached::{Client, Packet, set};
use fairgate_tests::{Stack, program, run};

use super::{assert_has, binary, open_own_ports, shop, text};

const DENIED: &str = "CLIENT_ERROR Access denied: the name, password or client address is wrong.";

fn try_login(stack: &Stack, user: &str) -> String {
    Client::connect(stack.gateway.memcached_address()).log_in(user, &stack.gateway.login(user).password)
}

#[test]
fn nothing_works_without_the_right_password() {
    let (stack, mut client) = shop("");
    client.say(&set("k", "secret"));
    let (address, password) = (stack.gateway.memcached_address(), stack.gateway.login("shop").password);
    let mut stranger = Client::connect(address);
    assert_eq!([stranger.log_in("shop", "wrong"), stranger.log_in("nobody", &password)], [DENIED; 2]);
    for command in ["get k", "flush_all noreply", "stats", &set("k", "v")] {
        assert!(stranger.say(command).starts_with("CLIENT_ERROR unauthenticated: log in"));
    }
    assert_eq!(
        stranger.say(&(set("any", &format!("shop {password}")) + "get k any")),
        "STORED|VALUE k 0 6|secret|END"
    );

    let get = Packet::new(0x09, &[], "k", "");
    let answers = Client::connect(address).exchange(&[
        Packet::new(0x20, &[], "", ""),
        Packet::new(0x21, &[], "CRAM-MD5", ""),
        Packet::login("shop", "wrong"),
        Packet::new(0x01, &[0; 8], "k", format!("shop {password}")),
        get.clone(),
        Packet::login("shop", &password),
        get.clone(),
    ]);
    assert_eq!(
        answers.iter().map(|packet| packet.status).collect::<Vec<_>>(),
        [0, 0x20, 0x20, 0x20, 0x20, 0, 0]
    );
    assert_eq!([&answers[0].value[..], &answers[6].value], [&b"PLAIN"[..], b"secret"]);

    let blog = stack.gateway.create_tenant("blog");
    let switch = [get.clone(), Packet::login("blog", &blog.password), get];
    assert_eq!(
        binary(&stack, "shop").exchange(&switch).iter().map(|packet| packet.opcode).collect::<Vec<_>>(),
        [0x09, 0x21]
    );
}

#[test]
fn an_adopted_account_logs_in_with_its_own_password() {
    let stack = Stack::start();
    stack.server.create_account("old");
    stack.gateway.cli(&["tenant", "adopt", "--all"]).success();
    for _ in 0..2 {
        assert_eq!(Client::connect(stack.gateway.memcached_address()).log_in("old", "wrong"), DENIED);
        assert_eq!(try_login(&stack, "old"), "STORED");
    }
    let mut client = text(&stack, "old");
    stack.server.root().run("ALTER USER old ACCOUNT LOCK");
    assert!(client.is_closed());
    assert_has(&try_login(&stack, "old"), "CLIENT_ERROR Access denied");
}

#[test]
fn a_ban_or_a_setting_shuts_out_new_and_open_connections() {
    let (stack, _) = shop("");
    for (close, open, reason) in [
        (&["ban", "shop", "--reason", "unpaid"][..], &["unban", "shop"][..], "Reason: unpaid"),
        (&["set", "shop", "kv_enabled=false"], &["set", "shop", "kv_enabled=true"], "kv_enabled"),
        (&["set", "shop", "require_tls=true"], &["set", "shop", "require_tls=false"], "Connect with TLS"),
    ] {
        let mut client = text(&stack, "shop");
        stack.gateway.cli(&[&["tenant"], close].concat()).success();
        client.send(set("k", "v"));
        assert_has(&client.line(), reason);
        assert!(client.is_closed());
        assert_has(&try_login(&stack, "shop"), reason);
        stack.gateway.cli(&[&["tenant"], open].concat()).success();
    }
    assert_eq!(text(&stack, "shop").say("get k"), "END");
    stack.gateway.set_limits("shop", &["allowed_networks=10.0.0.0/8"]);
    assert_eq!(try_login(&stack, "shop"), DENIED);
}

#[test]
fn an_automatic_ban_does_not_reach_the_cache() {
    let (stack, mut client) = shop("");
    stack.gateway.set_limits("shop", &["slow_threshold=1ms", "max_slow_statements=0", "prejudge_mode=off"]);
    let login = stack.gateway.login("shop");
    fairgate_tests::eventually("it is banned", || {
        let Ok(mut sql) = login.try_connect() else { return true };
        sql.start("SELECT BENCHMARK(200000, MD5('x'))");
        _ = sql.finish();
        false
    });
    assert_eq!(login.error().code, 13047);
    assert_eq!([client.say("get k"), text(&stack, "shop").say("get k")], ["END"; 2]);
}

#[test]
fn rates_and_connections_are_limited_apart_from_mysqls_process_list() {
    let (stack, mut client) = shop("");
    stack.gateway.set_limits("shop", &["max_client_connections=1"]);
    assert_has(&try_login(&stack, "shop"), "all of its 1 connections");
    let mut sql = stack.gateway.login("shop").connect();
    assert_eq!(sql.number("SELECT COUNT(*) FROM information_schema.processlist"), 1);

    stack.gateway.set_limits("shop", &["statements_per_second=10"]);
    client.send("get k\r\n".repeat(500));
    let answers: Vec<_> = (0..500).map(|_| client.line()).collect();
    assert_eq!(answers[..10], ["END"; 10]);
    let is_refusal = |line: &&String| line.starts_with("SERVER_ERROR") && line.contains("more than 10");
    assert!(answers.iter().filter(is_refusal).count() > 400);
}

#[test]
fn tls_is_served_on_the_same_port() {
    let (stack, _) = shop("");
    stack.gateway.set_limits("shop", &["require_tls=true"]);
    let script = r#"[, $address, $ca, $login] = $argv;
        $context = stream_context_create(['ssl' => ['cafile' => $ca]]);
        $socket = stream_socket_client("tls://$address", context: $context);
        $value = str_repeat('v', 3000000);
        fwrite($socket, "set a 0 0 " . strlen($login) . "\r\n$login\r\nset k 0 0 3000000\r\n$value\r\nget k\r\nquit\r\n");
        echo str_replace($value, 'the value', stream_get_contents($socket));"#;
    let mut php = program("php");
    php.args(["-r", script, "--", stack.gateway.endpoint("memcached")])
        .arg(stack.gateway.data().join("tls.crt"));
    php.arg(format!("shop {}", stack.gateway.login("shop").password));
    assert_eq!(run(&mut php, "").success(), "STORED\r\nSTORED\r\nVALUE k 0 3000000\r\nthe value\r\nEND\r\n");
}

#[test]
fn a_proxy_header_gives_the_clients_address() {
    let stack = Stack::with(&[], "mysql.proxy_protocol_from = '127.0.0.1'");
    let login = stack.gateway.create_tenant_with("shop", &["allowed_networks=192.0.2.0/24"]);
    for (source, expected) in [("192.0.2.7", "STORED"), ("198.51.100.7", DENIED)] {
        let mut client = Client::connect(stack.gateway.memcached_address());
        client.send(format!("PROXY TCP4 {source} 127.0.0.1 5 6\r\n"));
        assert_eq!(client.log_in("shop", &login.password), expected);
    }
}

#[test]
fn a_tenants_own_port_serves_its_networks_and_no_later_tenant_of_its_name() {
    let (mut stack, _) = shop("");
    let [open, elsewhere] = open_own_ports(&mut stack, ["127.0.0.0/8", "10.0.0.0/8"]);
    let [mut own, mut usual] = [Client::connect(open), text(&stack, "shop")];
    assert_eq!(own.say(&set("k", "two words")), "STORED");
    assert_eq!(usual.say("get k"), "VALUE k 0 9|two words|END");
    let assert_shut = |address| {
        let mut client = Client::connect(address);
        client.send("get k\r\n");
        assert_has(&client.line(), "CLIENT_ERROR This port is not open");
        assert!(client.is_closed());
    };
    assert_shut(elsewhere);

    stack.gateway.cli(&["tenant", "drop", "shop"]).success();
    assert!(own.is_closed() && usual.is_closed());
    let password = stack.gateway.login("shop").password;
    stack
        .gateway
        .cli_with_input(&["tenant", "create", "shop", "--database", "anew", "--password-stdin"], &password)
        .success();
    assert_shut(open);
    assert_eq!(text(&stack, "shop").say("get k"), "END");
}
