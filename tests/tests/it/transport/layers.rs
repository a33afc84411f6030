//! What must hold through compression and TLS, alone and together.

use fairgate_tests::wire::{Capability, Error, MAX_PAYLOAD};
use fairgate_tests::{Client, Login, Scratch, Stack, allow_connections, eventually, run};

use super::over_tls;

const ZLIB: Capability = Capability::CLIENT_COMPRESS;
const ZSTD: Capability = Capability::CLIENT_ZSTD_COMPRESSION_ALGORITHM;

fn shop() -> (Stack, Login) {
    let stack = Stack::with(&["--max-allowed-packet=64M"], "");
    let login = stack.gateway.create_tenant("shop").with(Capability::CLIENT_LOCAL_FILES);
    stack.server.create_small_table("shop");
    (stack, login)
}

fn each_layer(test: impl Fn(&Stack, &Login)) {
    let (stack, plain) = shop();
    let secure = over_tls(&stack.gateway, &plain);
    for login in [plain.with(ZLIB), plain.with(ZSTD), secure.with(ZLIB), secure] {
        eprintln!("-- {:?}", login.capabilities & (ZLIB | ZSTD | Capability::CLIENT_SSL));
        test(&stack, &login);
    }
}

/// Hexadecimal digits with no short period, which shrink to about half.
fn noise(length: usize) -> String {
    let words = (1..).map(|n: u64| format!("{:016x}", n.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    let mut text = words.take(5003).collect::<String>().repeat(length / 80_000 + 1);
    text.truncate(length);
    text
}

#[test]
fn packets_around_16_mb_arrive_intact() {
    each_layer(|_, login| {
        let mut client = login.connect();
        // These fill exactly: the command's envelope, the command's packet, the row's packet, two packets.
        for length in [MAX_PAYLOAD - 16, MAX_PAYLOAD - 12, MAX_PAYLOAD - 4, 2 * MAX_PAYLOAD - 12] {
            let value = noise(length);
            assert!(client.line(format!("SELECT '{value}' v")) == value, "{length} bytes");
        }
        client.change_user(login).unwrap();
        assert_eq!(client.line("SELECT 5"), "5");
    });
}

#[test]
fn load_data_local_goes_on_past_256_packets() {
    let content: String = (1..=100_000).map(|n| format!("{n}\n")).collect();
    each_layer(|_, login| {
        let mut client = login.connect();
        for (content, size, rows) in
            [(&content[..], 1_000, 100_000), ("", 1, 0), (&content, 1 << 20, 100_000)]
        {
            assert_eq!(client.load_local("rows.txt", content, size), rows);
        }
        client.run("TRUNCATE t");
    });
}

#[test]
fn a_client_that_hangs_up_has_its_statement_stopped() {
    each_layer(|stack, login| {
        let mut client = login.connect();
        client.start("SELECT SLEEP(3600)");
        stack.server.wait_until_running("SLEEP");
        drop(client);
        eventually("the statement stops", || stack.server.running("SLEEP").is_empty());
    });
}

#[test]
fn an_idle_client_stays_small() {
    const CLIENTS: u64 = 200;
    allow_connections(4 * CLIENTS as usize);
    let (stack, plain) = shop();
    let (login, value) = (over_tls(&stack.gateway, &plain).with(ZSTD), noise(100_000));
    let crowd = || -> Vec<Client> {
        let used = |mut client: Client| {
            assert!(client.line(format!("SELECT '{value}' v")) == value);
            client
        };
        (0..CLIENTS).map(|_| used(login.connect())).collect()
    };
    let _first = crowd();
    let before = stack.gateway.process().resident_bytes();
    let _second = crowd();
    let each = stack.gateway.process().resident_bytes().saturating_sub(before) / CLIENTS;
    assert!(each < 32_000, "{each} bytes a client");
}

#[test]
fn a_damaged_envelope_closes_only_its_own_connection() {
    let (_stack, plain) = shop();
    for codec in [ZLIB, ZSTD] {
        let mut client = plain.with(codec).connect();
        std::io::Write::write_all(&mut client.packets.socket(), b"\x09\0\0\0\xff\xff\xffnot sound").unwrap();
        assert_eq!(client.packets.read(), Err(Error::Closed));
        assert_eq!(plain.with(codec).connect().line(format!("SELECT LENGTH('{}')", noise(999))), "999");
    }
}

#[test]
fn real_clients_compress() {
    let ((_stack, login), scratch) = (shop(), Scratch::create());
    let file = scratch.write("rows.txt", "1234567\n".repeat(200_000));
    let load = format!("LOAD DATA LOCAL INFILE {file:?} INTO TABLE t(v)");
    let value = noise(MAX_PAYLOAD + 1);

    let mut client = login.mariadb_tool("mariadb");
    client.args(["-N", "--compress", "--local-infile", "--max-allowed-packet=64M"]);
    let printed =
        run(&mut client, &format!("{load}; SELECT COUNT(*) FROM t;\nSELECT '{value}' v;")).success();
    assert!(printed == format!("200003\n{value}\n"));

    let script = r#"<?php
        ini_set('memory_limit', '-1');
        $login = array_map('getenv', ['DB_HOST', 'DB_USER', 'DB_PASSWORD', 'DB_NAME', 'DB_PORT']);
        $db = mysqli_init();
        $db->options(MYSQLI_OPT_LOAD_DATA_LOCAL_DIR, $argv[2]);
        $db->real_connect(...$login, flags: MYSQLI_CLIENT_COMPRESS);
        $db->query($argv[1]);
        $value = bin2hex(random_bytes(9 << 20));
        echo $db->query("SELECT '$value' v")->fetch_row()[0] === $value ? 'same ' : 'differs ';
        $db->change_user($login[1], $login[2], $login[3]);
        echo $db->execute_query('SELECT v FROM t WHERE id <= ?', [50000])->num_rows, ' ';
        echo $db->query('SELECT COUNT(*) FROM t')->fetch_row()[0];"#;
    assert_eq!(run(login.php(script).arg(load).arg(scratch.path()), "").success(), "same 50000 400003");
}
