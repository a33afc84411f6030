//! `fairgate kv export`, `import` and `split`.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::Stdio;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, thread};

use fairgate_tests::resp::Client;
use fairgate_tests::{Gateway, Scratch, run};
use serde_json::{Value, json};

use super::{assert_has, create_city_index, export_of, fairgate, json, noise, on_each_engine, redis, start};

on_each_engine!(an_export_moves_everything_to_the_other_engine, an_export_under_writes_is_of_one_moment);

const CAPPED: &str = r#"{"board":{"key":"top","cap":2,"entries":[["a","1"],["b","2"]]}}"#;

/// What must read the same after an import.
const READS: &[&str] = &[
    "DBSIZE",
    r#"GET """#,
    r"GET \xff\x00",
    "GET large",
    "GET lines",
    "PEXPIRETIME brief",
    "HGETALL small",
    "PEXPIRETIME small",
    "HLEN wide",
    "HGET wide f2499",
    "HGET heavy f2",
    "ZRANGE scores 0 -1 WITHSCORES",
    "ZRANGE long 0 -1 WITHSCORES",
    "PEXPIRETIME long",
    "ZADD top 3 c",
    "ZRANGE top 0 -1",
    "SELECT 15",
    "GET last",
];

fn fill(shop: &mut Client) {
    let pairs = |pair: fn(u32) -> String| (0..2500).map(pair).collect::<Vec<_>>().join(" ");
    for line in [
        r#"SET "" """#,
        r"SET \xff\x00 \x00\xfe",
        r"SET lines \xef\xbb\xbfa\x0d\x0a\x22b\x5c\x0a",
        r#"SET ann {"city":"Oslo"}"#,
        "SET brief v EX 1000",
        r"HSET small z 1 a 2 \xff 3 m 4",
        "EXPIRE small 1000",
        &format!("HSET wide {}", pairs(|n| format!("f{n} {n}"))),
        "ZADD scores 9007199254740993 a 9007199254740992 z 0.1 b -inf c 1e300 d -9223372036854775808 e",
        &format!("ZADD long {}", pairs(|n| format!("{} m{n}", n % 7))),
        "EXPIRE long 1000",
        "SELECT 15",
        "SET last 15",
        "SELECT 0",
    ] {
        assert!(!shop.run(line).is_error(), "{line}");
    }
    assert!(!shop.call(&[&b"SET"[..], b"large", &noise(4 << 20)]).is_error());
    for field in ["f0", "f1", "f2"] {
        assert!(!shop.call(&[b"HSET", &b"heavy"[..], field.as_bytes(), &noise(1 << 20)]).is_error());
    }
}

fn an_export_moves_everything_to_the_other_engine(engine: &str) {
    let (from, to) = (start(engine), start(if engine == "fjall" { "redb" } else { "fjall" }));
    let (from, to, scratch) = (&from.gateway, &to.gateway, Scratch::create());
    create_city_index(from);
    from.cli_with_input(&["kv", "import", "shop"], &export_of(CAPPED)).success();
    let mut old = redis(from, "shop");
    fill(&mut old);

    let file = scratch.join("shop.jsonl").display().to_string();
    let exported = json(from, &format!("kv export shop {file}"));
    assert_eq!([&exported["keys"], &exported["indexes"]], [13, 1]);
    assert_eq!(exported["records"], from.usage("shop")["kv_records"]);
    assert_eq!(json(to, &format!("kv import shop {file}")), exported);
    assert!(fairgate(to, "kv export shop") == fs::read_to_string(&file).unwrap());
    assert_eq!(to.usage("shop")["kv_bytes"], from.usage("shop")["kv_bytes"]);

    let mut new = redis(to, "shop");
    for read in READS {
        let expected = old.run(read);
        assert!(!expected.is_error() && new.run(read) == expected, "{read}");
    }
    assert_eq!(redis(to, "shop").line("ZRANGE top 0 -1"), r#"["b", "c"]"#);
    assert_eq!(
        to.login("shop").connect().lines("SELECT k FROM kv.items WHERE v->>'$.city' = 'Oslo'"),
        ["ann"]
    );
}

fn an_export_under_writes_is_of_one_moment(engine: &str) {
    let stack = start(engine);
    let gateway = &stack.gateway;
    // The first and the last key are in different shards, with many pages between them.
    fairgate(gateway, "kv split shop h m5");
    let mut shop = redis(gateway, "shop");
    shop.pipeline((0..5000).map(|n| vec!["SET".into(), format!("m{n}"), "v".repeat(100)]));
    let mut count = || assert_eq!(shop.run("INCR a").integer(), shop.run("INCR z").integer());
    count();
    let has_ended = AtomicBool::new(false);
    let exports = thread::scope(|scope| {
        scope.spawn(|| {
            while !has_ended.load(Relaxed) {
                count();
            }
        });
        let exports = [(); 4].map(|()| gateway.cli(&["kv", "export", "shop"]));
        has_ended.store(true, Relaxed);
        exports
    });
    for export in exports {
        let lines: Vec<Value> =
            export.success().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!(lines.len(), 5004);
        let [a, z] =
            [1, 5002].map(|line| lines[line]["item"]["value"].as_str().unwrap().parse::<u64>().unwrap());
        assert!(a == z || a == z + 1, "a is {a} and z is {z}");
    }
}

#[test]
fn an_import_replaces_keys_only_when_told_to() {
    let stack = start("fjall");
    let (gateway, mut shop) = (&stack.gateway, redis(&stack.gateway, "shop"));
    shop.run("HSET h old 1");
    shop.run("SET top text EX 100");
    shop.run("SET other 1");
    let file = export_of(&format!(
        "{CAPPED}\n{}\n{}",
        r#"{"hash":{"key":"h","entries":[["new","2"]]}}"#,
        r#"{"item":{"key":"past","value":"v","expires_at":1000000000000}}"#
    ));
    assert_has(gateway.cli_with_input(&["kv", "import", "shop"], &file).failure(), "--overwrite");
    assert_eq!(shop.line("HGETALL h"), r#"["old", "1"]"#);
    gateway.cli_with_input(&["kv", "import", "shop", "-", "--overwrite"], &file).success();
    let replies = ["HGETALL h", "ZCARD top", "TTL top", "GET other", "GET past"].map(|read| shop.line(read));
    assert_eq!(replies, [r#"["new", "2"]"#, "2", "-1", r#""1""#, "nil"]);
}

#[test]
fn a_damaged_file_imports_nothing_and_an_edited_one_the_same() {
    let (stack, scratch) = (start("fjall"), Scratch::create());
    let gateway = &stack.gateway;
    let import = |content: &[u8]| {
        gateway.cli(&["kv", "import", "shop", scratch.write("file", content).to_str().unwrap()])
    };
    let line = format!(r#"{{"item":{{"key":"k","value":"{}"}}}}"#, "v".repeat(1 << 20));
    let long = export_of(&[&*line; 5].join("\n"));
    for (damaged, complaint) in [
        (&long[..long.rfind(r#"{"end""#).unwrap()], "line 6: the export is cut off"),
        (&long[..long.len() - 100], "line 6: it is cut off"),
        (&long.replace("end", "ned"), "line 7: expected one of"),
        ("k,v\n", "line 1: this is not the start"),
        ("", "the input is empty"),
    ] {
        assert_has(import(damaged.as_bytes()).failure(), complaint);
    }
    let mut shop = redis(gateway, "shop");
    assert_eq!(shop.line("DBSIZE"), "0");

    let edited =
        format!("\u{feff}\n{}", export_of(r#"{"item":{"key":"k","value":"é"}} "#)).replace('\n', "\r\n\r\n");
    let utf16: Vec<_> = edited.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in [edited.as_bytes(), edited.trim_end().as_bytes(), &utf16] {
        import(file).success();
        assert_eq!(shop.run("GETDEL k").text(), "é");
    }
}

#[test]
fn an_export_that_is_cut_off_leaves_the_earlier_file() {
    let (scratch, listener) = (Scratch::create(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (file, url) =
        (scratch.write("backup", "earlier"), format!("http://{}", listener.local_addr().unwrap()));
    // As a proxy would that ends a broken answer cleanly.
    thread::spawn(move || {
        let (mut stream, mut request) = (listener.accept().unwrap().0, Vec::new());
        while !request.ends_with(b"\r\n\r\n") {
            (&stream).take(1).read_to_end(&mut request).unwrap();
        }
        write!(stream, "HTTP/1.1 200 OK\r\n\r\n{{\"fairgate_kv\":{{\"version\":1}}}}\n{CAPPED}\n").unwrap();
    });
    let mut export = Gateway::command();
    export.args(["kv", "export", "shop"]).arg(&file).env("FAIRGATE_URL", url).env("FAIRGATE_TOKEN", "t");
    assert_has(run(&mut export, "").failure(), "before its end mark");
    assert_eq!(fs::read_to_string(file).unwrap(), "earlier");
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 1);
}

#[test]
fn an_export_that_nobody_reads_does_not_hold_up_a_takeover() {
    let mut stack = start("fjall");
    let gateway = &mut stack.gateway;
    let sets = (0..8).map(|n| vec![b"SET".to_vec(), vec![n], noise(4 << 20)]);
    redis(gateway, "shop").pipeline(sets);
    let mut export = Gateway::command();
    export.args(["kv", "export", "shop", "--data"]).arg(gateway.data());
    let mut export = export.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    export.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    gateway.take_over();
    assert_eq!(redis(gateway, "shop").line("DBSIZE"), "8");
    let ended = export.wait_with_output().unwrap();
    assert!(!ended.status.success());
    assert_has(String::from_utf8_lossy(&ended.stderr), "the export was cut off");
}

#[test]
fn the_api_takes_a_whole_file_and_gives_data_only_to_the_admin() {
    let stack = start("fjall");
    let gateway = &stack.gateway;
    let post = |file: &str| {
        let mut curl = fairgate_tests::program("curl");
        curl.args([
            "-s",
            "--noproxy",
            "*",
            "--data-binary",
            "@-",
            "--oauth2-bearer",
            &gateway.token("admin"),
        ]);
        run(curl.arg(format!("{}/api/tenants/shop/kv/import?overwrite=true", gateway.endpoint("http"))), file)
            .success()
    };
    let file = export_of(CAPPED);
    assert_has(post(&file[..file.rfind(r#"{"end""#).unwrap()]), "line 2: the export is cut off");
    assert_eq!(post(file.trim_end()), r#"{"keys":1,"records":3,"indexes":0}"#);

    let (read, path) = (gateway.token("read"), "/api/tenants/shop/kv/export");
    assert_has(gateway.http("POST", path, None).success().body, CAPPED);
    assert_eq!(gateway.http_as(Some(&read), "POST", path, None).status, 403);
    assert_eq!(gateway.http_as(Some(&read), "GET", path, None).status, 405);
    assert_has(gateway.cli(&["kv", "export", "nobody"]).failure(), "no tenant `nobody`");
}

#[test]
fn only_an_empty_tenant_is_split() {
    let stack = start("fjall");
    let gateway = &stack.gateway;
    assert_has(gateway.cli(&["kv", "split", "shop", ""]).failure(), "no empty one");
    assert_eq!(json(gateway, "kv split shop p h p"), json!({ "name": "shop", "ranges": 3 }));
    let mut shop = redis(gateway, "shop");
    assert_eq!(shop.line("MSET a 1 b 2"), "OK");
    assert_has(shop.line("RENAME a i"), "different shards");
    assert_has(gateway.cli(&["kv", "split", "shop", "x"]).failure(), "stored nothing");
}
