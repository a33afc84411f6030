//! What was acknowledged stays: through kills, a takeover, and moves to S3.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use fairgate_tests::{Process, Scratch, Signal, eventually, free_address, setting, sized};

use super::*;

#[test]
fn no_acknowledged_row_is_lost_or_doubled_by_a_kill_at_scale() {
    let (mut stack, ..) = shop_with("[logstores]\nflush_interval = \"1ms\"\nwrite_buffer = \"1MiB\"", &[]);
    let mut known = 0;
    for round in 0..sized(4, 100) {
        let mut client = stack.gateway.login("shop").connect();
        let insert = |first: u64| {
            format!(
                "INSERT INTO logs.app (n, note) VALUES {}",
                (first..first + 200).map(|n| format!("({n}, 'row r{n}')")).collect::<Vec<_>>().join(",")
            )
        };
        client.run(insert(known));
        let writer = std::thread::spawn(move || {
            (known + 200..).step_by(200).find(|first| client.query(insert(*first)).is_err()).unwrap()
        });
        std::thread::sleep(Duration::from_millis(100 + round * 137 % 1200));
        stack.gateway.stop(Signal::KILL);
        let acknowledged = writer.join().unwrap();
        stack.gateway.restart();
        let found = stack
            .gateway
            .login("shop")
            .connect()
            .line("SELECT COUNT(*), COUNT(DISTINCT n), MAX(n) + 1, SUM(search('row')) FROM logs.app");
        known = *[acknowledged, acknowledged + 200]
            .iter()
            .find(|count| found == [count.to_string().as_str(); 4].join("|"))
            .unwrap_or_else(|| panic!("round {round}: {found} after {acknowledged}"));
    }
}

#[test]
fn a_successor_takes_the_logstores_over() {
    let (mut stack, login, _) = shop_with("", &[]);
    ship(&stack.gateway, &login, numbered(0..10));
    let _old = stack.gateway.take_over();
    ship(&stack.gateway, &login, numbered(10..15));
    assert_eq!(login.connect().number("SELECT COUNT(*) FROM logs.app"), 15);
}

#[test]
fn segments_lie_on_s3_move_to_a_cold_tier_and_outlast_a_change_of_settings() {
    let (scratch, ports) = (Scratch::create(), [(); 8].map(|()| free_address().port()));
    let prefix = setting("SEAWEEDFS_PREFIX")
        .map_or_else(|| std::env::home_dir().unwrap().join(".cache/fairgate/seaweedfs"), PathBuf::from);
    let identities = r#"{"identities":[{"name":"t","credentials":[{"accessKey":"fairgate","secretKey":"fairgate-tests"}],"actions":["Admin","Read","Write"]}]}"#;
    let mut weed = Command::new(prefix.join("bin/weed"));
    weed.args([
        "server",
        "-ip=127.0.0.1",
        "-s3",
        "-volume.max=20",
        "-master.volumeSizeLimitMB=16",
        "-master.telemetry=false",
        "-s3.port.iceberg=0",
    ])
    .current_dir(scratch.path());
    weed.arg(format!("-dir={}", scratch.path().display()))
        .arg(format!("-s3.config={}", scratch.write("s3.json", identities).display()));
    let names = ["s3", "master", "volume", "filer"]
        .into_iter()
        .flat_map(|part| [format!("-{part}.port"), format!("-{part}.port.grpc")]);
    let weed = Process::spawn(
        weed.args(names.zip(ports).map(|(name, port)| format!("{name}={port}"))),
        scratch.join("weed.log"),
        Duration::ZERO,
    );
    let endpoint = format!("http://127.0.0.1:{}", ports[0]);
    let curl = |method: &str, path: &str| {
        let arguments = [
            "-sf",
            "--noproxy",
            "*",
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "-u",
            "fairgate:fairgate-tests",
            "-X",
            method,
            &format!("{endpoint}/{path}"),
        ];
        Command::new("curl")
            .args(arguments)
            .output()
            .ok()
            .filter(|output| output.status.success())
            .map(|output| String::from_utf8(output.stdout).unwrap())
    };
    eventually("the bucket is made", || curl("PUT", "logs").is_some());
    let files = |tier: &str| curl("GET", &format!("logs?prefix={tier}")).unwrap().matches("<Key>").count();

    let s3 = format!("[logstores]\ns3_endpoint = \"{endpoint}\"\n");
    let (mut stack, login, mut client) =
        shop_with(&format!("{s3}storage = \"s3://logs/hot\"\ncold_storage = \"s3://logs/cold/\""), &[]);
    for rows in [numbered(0..5000), "{\"n\":1,\"message\":\"r42 today\"}".into()] {
        ship(&stack.gateway, &login, rows);
        client.run("ALTER TABLE logs.app FLUSH");
    }
    eventually("the old segment has moved", || (files("hot"), files("cold")) == (2, 2));
    assert_eq!(stack.gateway.data().join("logs/segments").read_dir().unwrap().count(), 0);

    stack.gateway.write_config(&s3);
    stack.gateway.restart();
    let mut client = stack.gateway.login("shop").connect();
    assert_eq!(client.line("SELECT COUNT(*), SUM(n) FROM logs.app WHERE search('r42')"), "2|43");
    weed.signal(Signal::STOP);
    assert_eq!(client.line("SELECT MAX(message) FROM logs.app WHERE search('r4999')"), "request r4999 of u9");
    assert!(metric(&stack.gateway, "log_cache_hits_total{cache=\"disk\"}") > 0);
    weed.signal(Signal::CONT);
    client.run("DROP TABLE logs.app");
    eventually("its files are gone", || files("") == 0);
}
