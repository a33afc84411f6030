//! `fairgate serve`: start-up, the data directory, signals and the private server.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use fairgate_tests::{
    Finished, Gateway, Process, Scratch, Server, Signal, Stack, eventually, free_address, program, run,
    wait_for,
};
use rustix::process::{Pid, kill_process};

const FREE_PORTS: &str =
    "mysql.listen = '127.0.0.1:0'\nhttp.listen = '127.0.0.1:0'\nredis.listen = []\nmemcached.listen = []\n";

/// Runs SQL on a private server, as the Unix user that owns it.
fn private_sql(data: &Path, sql: &str) -> Finished {
    run(
        program("mariadb").args(["--no-defaults", "-N", "-S", "mariadb.sock", "-e", sql]).current_dir(data),
        "",
    )
}

fn private_pid(data: &Path) -> Pid {
    Pid::from_raw(fs::read_to_string(data.join("mariadb.pid")).unwrap().trim().parse().unwrap()).unwrap()
}

/// A process that nobody has waited for yet counts as ended.
fn is_running(pid: Pid) -> bool {
    fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero()))
        .is_ok_and(|stat| !stat.contains(") Z "))
}

/// What `serve` says when it cannot start.
#[track_caller]
fn refusal(data: &Path, config: &str, arguments: &[&str]) -> String {
    let scratch = Scratch::create();
    let mut command = Gateway::command();
    command.args(["serve", "--data"]).arg(data).arg("--config").arg(scratch.write("test.toml", config));
    let mut process = Process::spawn(command.args(arguments), scratch.join("log"), Duration::from_secs(20));
    assert_eq!(process.wait().code(), Some(1));
    process.log()
}

#[test]
fn the_private_server_is_closed_restarted_and_stopped() {
    let mut gateway = Gateway::setup().start();
    let data = gateway.data();
    let facts =
        "SELECT @@skip_networking, @@character_set_server, (SELECT COUNT(*) FROM mysql.user WHERE user = ''),
                 (SELECT COUNT(*) FROM information_schema.schemata WHERE schema_name = 'test')";
    assert_eq!(private_sql(&data, facts).success(), "1\tutf8mb4\t0\t0\n");
    for (file, mode) in [("", 0o700), ("admin.token", 0o600), ("read.token", 0o600), ("master.key", 0o600)] {
        assert_eq!(data.join(file).metadata().unwrap().permissions().mode() & 0o777, mode, "{file}");
    }

    kill_process(private_pid(&data), Signal::KILL).unwrap();
    eventually("the server is back", || gateway.process().log().contains("mariadbd is running again"));
    gateway.create_tenant("shop");

    let server = private_pid(&data);
    assert!(gateway.stop(Signal::INT).success());
    assert!(!is_running(server) && !data.join("endpoints.json").exists());
}

#[test]
fn a_killed_gateway_leaves_no_server_behind() {
    let mut gateway = Gateway::setup().start();
    gateway.create_tenant("shop");
    gateway.stop(Signal::KILL);
    gateway.restart();
    assert_eq!(private_sql(&gateway.data(), "SHOW DATABASES LIKE 'shop'").success(), "shop\n");

    let server = private_pid(&gateway.data());
    gateway.stop(Signal::KILL);
    eventually("the server ends by itself", || !is_running(server));
}

#[test]
fn a_signal_while_the_private_server_starts_hangs_nothing() {
    let mut gateway = Gateway::setup().start();
    gateway.stop(Signal::TERM);
    let (scratch, data) = (Scratch::create(), gateway.data());
    let mut command = Gateway::command();
    command.args(["serve", "--data"]).arg(&data).arg("--config").arg(gateway.config_file());
    for (milliseconds, signal) in (0..60).step_by(5).zip([Signal::TERM, Signal::KILL].into_iter().cycle()) {
        let pid = || fs::read(data.join("mariadb.pid")).ok();
        let before = pid();
        let mut process = Process::spawn(&mut command, scratch.join("log"), Duration::ZERO);
        eventually("a server is launched", || pid().is_some_and(|now| Some(now) != before));
        std::thread::sleep(Duration::from_millis(milliseconds));
        process.signal(signal);
        assert_eq!(process.wait().success(), signal == Signal::TERM);
    }
    gateway.restart();
    gateway.create_tenant("shop");
}

#[test]
fn an_interrupted_initialisation_is_redone_under_an_awkward_path() {
    let scratch = Scratch::create();
    let data = scratch.join(&"it's long ".repeat(12)).join("data");
    fs::create_dir_all(data.join("mariadb.new/mysql")).unwrap();
    fs::write(data.join("mariadb.new/ibdata1"), "half").unwrap();
    fs::write(data.join("fairgate.toml"), FREE_PORTS).unwrap();

    let mut command = Gateway::command();
    command.arg("serve").env("FAIRGATE_DATA", &data).env("PATH", "/usr/bin:/bin");
    let _gateway = Process::spawn(&mut command, scratch.join("log"), Duration::from_secs(20));
    eventually("the gateway listens", || data.join("endpoints.json").exists());
    run(Gateway::command().args(["tenant", "create", "shop"]).env("FAIRGATE_DATA", &data), "").success();
    assert_eq!(private_sql(&data, "SHOW DATABASES LIKE 'shop'").success(), "shop\n");
}

#[test]
fn the_demo_is_set_up_once() {
    let mut gateway = Gateway::setup().argument("--demo").start();
    assert_eq!(private_sql(&gateway.data(), "SELECT COUNT(*) FROM demo.orders").success(), "300000\n");
    private_sql(&gateway.data(), "DELETE FROM demo.orders WHERE id = 1").success();
    gateway.restart();
    gateway.cli(&["tenant", "drop", "demo"]).success();
    gateway.restart();
    gateway.cli(&["tenant", "show", "demo"]).success();
    assert_eq!(private_sql(&gateway.data(), "SELECT COUNT(*) FROM demo.orders").success(), "299999\n");
}

#[test]
fn the_demos_commands_do_what_they_say() {
    let gateway = Gateway::setup().argument("--demo").start();
    let log =
        wait_for("the commands", || Some(gateway.process().log()).filter(|log| log.contains("create shop")));
    let commands = log.lines().filter(|line| line.starts_with("  ") && !line.starts_with("  #"));
    let mut results = commands.map(|command| run(program("sh").args(["-c", command]), ""));
    let mut next = || results.next().expect("another command");
    assert_eq!(next().success().lines().count(), 7);
    assert!(next().failure().contains("ERROR 13017"));
    assert!(next().success().contains("CREATE INDEX"));
    assert!(next().success().contains("time_sum"));
    assert!(next().success().contains("/checkout"));
    assert_eq!(next().success(), "1\n");
    assert!(next().success().contains("STAT curr_items 0"));
    assert!(next().success().contains("demo-noisy is at work"));
    assert!(next().success().contains("Created tenant shop"));
}

#[test]
fn start_up_names_what_is_wrong() {
    let scratch = Scratch::create();
    let data = scratch.join("data");
    let mistake = refusal(&data, "[mysql]\nlisen = 1", &[]);
    assert!(mistake.contains("test.toml: line 2: mysql.lisen: unknown field"), "{mistake}");

    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    assert!(
        refusal(&data, &format!("mysql.listen = '{address}'"), &[]).contains(&format!("listen on {address}"))
    );

    let server = Server::start();
    for (url, expected) in [
        (format!("mysql://admin:hunter2@{}", server.address()), "Access denied"),
        (format!("mysql://admin:hunter2@{}", free_address()), "cannot use the backend at 127.0.0.1"),
        (format!("mysql://admin:hunter2/x@{}", server.address()), "percent-encode"),
    ] {
        let said = refusal(&data, FREE_PORTS, &["--backend", &url]);
        assert!(said.contains(expected) && !said.contains("hunter2"), "{said}");
    }
}

#[test]
fn the_data_directory_is_guarded() {
    let Stack { mut gateway, server } = Stack::with(&[], "[plans.small]");
    gateway.create_tenant_on("shop", "small");
    let (data, url, config) = (gateway.data(), server.url(), format!("{FREE_PORTS}[plans.small]"));
    let backend = ["--backend", &url];
    assert!(refusal(&data, &config, &backend).contains("in use by another fairgate"));
    gateway.cli(&["tenant", "list"]).success();
    gateway.stop(Signal::TERM);

    assert!(gateway.cli(&["tenant", "list"]).failure().contains("found no running gateway"));
    assert!(refusal(&data, &config, &[]).contains("name it with --backend"));
    assert!(refusal(&data, FREE_PORTS, &backend).contains("keep [plans.small]"));
    let key = fs::read(data.join("master.key")).unwrap();
    fs::remove_file(data.join("master.key")).unwrap();
    assert!(refusal(&data, &config, &backend).contains("master.key is missing"));
    fs::write(data.join("master.key"), format!("1:{}", "0".repeat(64))).unwrap();
    assert!(refusal(&data, &config, &backend).contains("master.key does not decrypt"));
    fs::write(data.join("master.key"), key).unwrap();
    gateway.restart();
    gateway.cli(&["tenant", "show", "shop"]).success();
}

#[test]
fn sighup_takes_a_good_file_and_leaves_a_bad_one() {
    let Stack { gateway, server: _server } =
        Stack::with(&[], "log.format = 'json'\nplans.small.time_sum = '1s'");
    gateway.create_tenant_on("shop", "small");
    for (config, logged, time_sum) in [
        ("plans.small.time_sum = '0s'", "plans.small.time_sum: must be at least", "1s"),
        ("plans.default.time_sum = '3s'", "tenant `shop` is on plan `small`", "1s"),
        ("plans.small.time_sum = '2s'", "log.format keeps its old value until a restart", "2s"),
    ] {
        gateway.write_config(config);
        gateway.process().signal(Signal::HUP);
        eventually(logged, || gateway.process().log().contains(logged));
        assert_eq!(gateway.http("GET", "/api/tenants/shop", None).json()["limits"]["time_sum"], time_sum);
    }
    let first: serde_json::Value = gateway.process().log().lines().next().unwrap().parse().unwrap();
    assert!(first["message"].is_string() && first["level"].is_string(), "{first}");
}

#[test]
fn start_up_says_which_privileges_are_lacking() {
    let server = Server::start();
    assert!(!Gateway::setup().backend(&server.socket_url()).start().process().log().contains("lacks"));

    server.root().run_all(&["CREATE USER weak IDENTIFIED BY 'p/w'", "GRANT SELECT ON *.* TO weak"]);
    let gateway = Gateway::setup().backend(&format!("mysql://weak:p%2Fw@{}", server.address())).start();
    let log = gateway.process().log();
    for lack in ["lacks PROCESS ON *.*, needed to", "lacks CONNECTION", "lacks CREATE USER, GRANT OPTION"] {
        assert!(log.contains(lack) && !log.contains("lacks SELECT"), "{log}");
    }
    assert!(gateway.cli(&["tenant", "create", "shop"]).failure().contains("lacks CREATE USER"));
}
