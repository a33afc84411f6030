//! Real clients and frameworks, unchanged. Each script checks its own results, and prints `done` last.

use std::process::Command;

use fairgate_tests::{Stack, program, run};

use super::{TENANT, check, connect, start};

fn redis_cli(stack: &Stack) -> Command {
    let mut command = program("redis-cli");
    command.args([
        "-h",
        "127.0.0.1",
        "-p",
        &stack.gateway.redis_address().port().to_string(),
        "--user",
        TENANT,
    ]);
    command.env("REDISCLI_AUTH", "shop-secret");
    command
}

/// The interpreter reads `script` from its input, and finds the port in `REDIS_PORT`.
#[track_caller]
fn run_script(stack: &Stack, interpreter: &mut Command, script: &str) {
    let finished =
        run(interpreter.env("REDIS_PORT", stack.gateway.redis_address().port().to_string()), script);
    assert!(finished.stdout == "done\n" && finished.stderr.is_empty(), "{finished:#?}");
}

#[test]
fn redis_cli_pipes_scans_and_speaks_tls() {
    let stack = start("");
    let commands: String = (0..300).map(|n| format!("SET k{n} {n}\r\n")).collect();
    assert!(run(redis_cli(&stack).arg("--pipe"), &commands).success().contains("errors: 0, replies: 300"));
    assert_eq!(
        run(redis_cli(&stack).args(["--scan", "--pattern", "k1*"]), "").success().lines().count(),
        111
    );
    assert_eq!(run(redis_cli(&stack).arg("-3"), "HSET h a 1\nHGETALL h\n").success(), "1\na 1\n");

    stack.gateway.set_limits(TENANT, &["require_tls=true"]);
    let mut secure = redis_cli(&stack);
    secure.args(["--tls", "--cacert"]).arg(stack.gateway.data().join("tls.crt"));
    assert_eq!(run(secure.args(["GET", "k7"]), "").success(), "7\n");
    assert!(run(redis_cli(&stack).args(["GET", "k7"]), "").stderr.contains("TLS"));
}

#[test]
fn php_keeps_its_sessions_there_with_locking() {
    let stack = start("");
    let path = format!("tcp://{}?auth[user]=shop&auth[pass]=shop-secret", stack.gateway.redis_address());
    let visit = |locking: u8| {
        let mut php = program("php");
        php.args(["-d", "session.save_handler=redis", "-d", &format!("session.save_path=\"{path}\"")]);
        php.args(["-d", &format!("redis.session.locking_enabled={locking}"), "-d", "display_errors=stdout"]);
        let script =
            "<?php session_id('abc'); session_start(); echo $_SESSION['n'] = ($_SESSION['n'] ?? 0) + 1;";
        run(&mut php, script).success()
    };
    assert_eq!([0, 0, 1, 1].map(visit), ["1", "2", "3", "4"]);
    check(&mut connect(&stack), r#"KEYS * => ["PHPREDIS_SESSION:abc"]"#);
}

#[test]
fn php_libraries_and_frameworks_work() {
    run_script(&start(""), &mut program("php"), include_str!("frameworks.php"));
}

#[test]
fn redis_py_and_djangos_cache_work() {
    run_script(&start(""), &mut Command::new("/usr/bin/python3"), include_str!("frameworks.py"));
}
