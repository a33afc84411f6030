//! Runs black-box scripts that take `HOST PORT USER PASSWORD DATABASE` through a gateway.
//!
//! Usage: `acceptance FOLDER SCRIPT...`, by way of `scripts/acceptance.sh`.

use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use fairgate_tests::{Front, Login};

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let Some((folder, names)) = arguments.split_first() else {
        eprintln!("usage: acceptance FOLDER SCRIPT...");
        return ExitCode::FAILURE;
    };
    let fails = |name: &&String| {
        let script = Path::new(folder).join(format!("{name}.sh"));
        !if *name == "mariadb-suite" { run_suite(&script) } else { run_on_default_plan(&script) }
    };
    let failed: Vec<_> = names.iter().filter(fails).collect();
    if failed.is_empty() {
        return ExitCode::SUCCESS;
    }
    eprintln!("failed: {failed:?}");
    ExitCode::FAILURE
}

fn passes(front: &Front, script: &Path, login: &Login, options: &[&str]) -> bool {
    println!("== {} {}", script.display(), options.join(" "));
    let status = Command::new(script).args(login.parts()).args(options).status();
    let passed = status.inspect_err(|error| eprintln!("cannot run it: {error}")).is_ok_and(|s| s.success());
    if let (false, Some(gateway)) = (passed, &front.gateway) {
        gateway.process().print_end_of_log();
    }
    passed
}

fn run_on_default_plan(script: &Path) -> bool {
    let front = Front::start();
    passes(&front, script, &front.create_tenant("site", &[]), &[])
}

/// MariaDB's own tests expect these server defaults and a database called `test`, and break limits on purpose.
fn run_suite(script: &Path) -> bool {
    let front = Front::with(
        &[
            "--character-set-server=latin1",
            "--default-storage-engine=MyISAM",
            "--innodb-flush-log-at-trx-commit=0",
        ],
        "",
    );
    let login = match &front.gateway {
        Some(gateway) => {
            let login = gateway.create_tenant_on("test", "observe");
            gateway.set_limits("test", &["max_backend_connections=2", "max_wait=5m"]);
            login
        }
        None => front.server.create_account("test"),
    };
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        // As many as the pool has connections, so that the suite's client is also made to give up its own.
        for _ in 0..2 {
            scope.spawn(|| take_turns(&login, &done));
        }
        let outcomes = [&[][..], &["--ps"]].map(|options| passes(&front, script, &login, options));
        done.store(true, Ordering::Relaxed);
        outcomes == [true; 2]
    })
}

/// Keeps borrowing the tenant's connections, with settings of its own. It touches no table, because the suite
/// drops them all.
fn take_turns(login: &Login, done: &AtomicBool) {
    let mut client = login.database(None).connect();
    client.run("SET NAMES latin2, time_zone = '-11:00', sql_mode = 'PIPES_AS_CONCAT'");
    while !done.load(Ordering::Relaxed) {
        client.run("BEGIN");
        assert_eq!(client.line("SELECT @@time_zone || CAST('7up' AS SIGNED), DATABASE()"), "-11:007|NULL");
        client.run("COMMIT");
        thread::sleep(Duration::from_millis(3));
    }
}
