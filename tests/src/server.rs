//! A throw-away database server: MariaDB, or the MySQL in the folder that `FAIRGATE_TEST_MYSQL` names.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::process::build_folder;
use crate::{Client, Login, Process, Scratch, Signal, free_address, program, run, setting, wait_for};

/// `admin` is for the gateway and `harness` for the tests, so that their connections can be told apart.
const ACCOUNTS: &str = "\
CREATE USER IF NOT EXISTS admin IDENTIFIED BY 'admin-secret';
GRANT ALL ON *.* TO admin WITH GRANT OPTION;
CREATE USER IF NOT EXISTS harness IDENTIFIED BY 'harness-secret';
GRANT ALL ON *.* TO harness WITH GRANT OPTION;
";

/// Small files copy quickly, and nothing has to survive a power cut.
const OPTIONS: &[&str] = &[
    "--bind-address=127.0.0.1",
    "--skip-name-resolve",
    "--skip-log-bin",
    "--local-infile=1",
    "--character-set-server=utf8mb4",
    "--innodb-buffer-pool-size=128M",
    "--innodb-buffer-pool-load-at-startup=0",
    "--innodb-doublewrite=0",
    "--innodb-flush-log-at-trx-commit=2",
    // The kernel's supply of asynchronous I/O contexts runs out with many servers at once.
    "--innodb-use-native-aio=0",
];
const MARIADB_OPTIONS: &[&str] = &["--debug-no-sync", "--innodb-log-file-size=24M"];
const MYSQL_OPTIONS: &[&str] =
    &["--mysqlx=0", "--innodb-redo-log-capacity=32M", "--innodb-flush-method=nosync"];

pub struct Server {
    process: Process,
    address: SocketAddr,
    options: Vec<String>,
    scratch: Scratch,
}

impl Server {
    pub fn start() -> Self {
        Self::with_options(&[])
    }

    /// `options` come last on the server's command line, so they win.
    pub fn with_options(options: &[&str]) -> Self {
        let scratch = Scratch::create();
        run(Command::new("cp").arg("-R").arg(initialised_data()).arg(scratch.join("data")), "").success();
        scratch.write("accounts.sql", ACCOUNTS);
        let options: Vec<_> = options.iter().map(ToString::to_string).collect();
        let (process, address) = launch(&scratch, &options, free_address);
        Self { process, address, options, scratch }
    }

    pub fn is_mariadb() -> bool {
        mysql_folder().is_none()
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn socket(&self) -> PathBuf {
        self.scratch.join("socket")
    }

    /// The value of `--backend` that reaches this server over TCP.
    pub fn url(&self) -> String {
        format!("mysql://admin:admin-secret@{}", self.address)
    }

    pub fn socket_url(&self) -> String {
        format!("mysql://admin:admin-secret@localhost?socket={}", self.socket().display())
    }

    /// A direct connection with every privilege.
    #[track_caller]
    pub fn root(&self) -> Client {
        root_login(self.address).connect()
    }

    /// Creates an ordinary account that owns a new database of the same name, and returns its direct login.
    pub fn create_account(&self, name: &str) -> Login {
        let login = Login::of(self.address, name);
        self.root().run_all(&[
            &format!("CREATE DATABASE `{name}`"),
            &format!("CREATE USER '{name}' IDENTIFIED BY '{}'", login.password),
            &format!("GRANT ALL ON `{}`.* TO '{name}'", name.replace('_', "\\_")),
        ]);
        login
    }

    pub fn process(&self) -> &Process {
        &self.process
    }

    /// Ends the server as a crash would.
    pub fn kill(&mut self) {
        self.process.signal(Signal::KILL);
        self.process.wait();
    }

    /// Kills the server if it runs, and starts it again on the same port and data.
    pub fn restart(&mut self) {
        if self.process.exit_status().is_none() {
            self.kill();
        }
        (self.process, _) = launch(&self.scratch, &self.options, || self.address);
    }
}

fn root_login(address: SocketAddr) -> Login {
    Login::of(address, "harness").database(None)
}

fn mysql_folder() -> Option<PathBuf> {
    setting("FAIRGATE_TEST_MYSQL").map(PathBuf::from)
}

fn daemon() -> Command {
    mysql_folder().map_or_else(|| program("mariadbd"), |folder| Command::new(folder.join("mysqld")))
}

fn add_options(command: &mut Command, data: &Path) {
    command.arg("--no-defaults").arg(format!("--datadir={}", data.display())).args(OPTIONS);
    command.args(if Server::is_mariadb() { MARIADB_OPTIONS } else { MYSQL_OPTIONS });
    if rustix::process::geteuid().is_root() {
        command.arg("--user=root");
    }
}

/// Another process can take a port between our choosing it and the server's binding it, so try a few times.
fn launch(scratch: &Scratch, options: &[String], choose: impl Fn() -> SocketAddr) -> (Process, SocketAddr) {
    let (socket, log) = (scratch.join("socket"), scratch.join("server.log"));
    for _ in 0..5 {
        let address = choose();
        let _ = fs::remove_file(&socket);
        let mut command = daemon();
        add_options(&mut command, &scratch.join("data"));
        command
            .arg(format!("--port={}", address.port()))
            .arg(format!("--socket={}", socket.display()))
            .arg(format!("--tmpdir={}", scratch.path().display()))
            .arg(format!("--init-file={}", scratch.join("accounts.sql").display()))
            .args(options);
        let mut process = Process::spawn(&mut command, log.clone(), Duration::ZERO);
        let started = wait_for("the server accepts logins", || match process.exit_status() {
            Some(_) => Some(false),
            // The socket appears after the port is bound, so whoever answers is this server.
            None => (socket.exists() && root_login(address).try_connect().is_ok()).then_some(true),
        });
        if started {
            return (process, address);
        }
    }
    panic!("the server does not start:\n{}", fs::read_to_string(log).unwrap_or_default());
}

/// Initialising takes seconds, so it is done once for each server version and kept with the build.
fn initialised_data() -> PathBuf {
    let mut key = DefaultHasher::new();
    (run(daemon().arg("--version"), "").success(), OPTIONS, MARIADB_OPTIONS, MYSQL_OPTIONS).hash(&mut key);
    let data = build_folder().join(format!("server-data-{:016x}", key.finish()));
    let lock = File::create(data.with_extension("lock")).expect("the build folder is writable");
    lock.lock().expect("the lock on the initialised data");
    if !data.exists() {
        let partial = data.with_extension("partial");
        let _ = fs::remove_dir_all(&partial);
        let (mut command, how) = match mysql_folder() {
            Some(_) => (daemon(), "--initialize-insecure"),
            None => (program("mariadb-install-db"), "--skip-test-db"),
        };
        add_options(&mut command, &partial);
        // A starting server deletes the temporary tables that it finds, another server's included.
        let scratch = Scratch::create();
        run(command.arg(how).arg(format!("--tmpdir={}", scratch.path().display())), "").success();
        fs::rename(partial, &data).expect("the initialised data moves into place");
    }
    data
}
