//! Initialises the private server's files and starts its process.
//!
//! A killed fairgate must leave nothing for the next one to fight with. So each child has a lifeline: a pipe
//! that a shell waits on, to stop the child once no fairgate holds the other end. Unlike parenthood, that can
//! pass to a successor. And a child writes to a log file that is locked for as long as it has the file open,
//! which tells any fairgate when it is really gone.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use rustix::process::{Pid, Signal, geteuid, kill_process};
use secrecy::ExposeSecret;
use tokio::process::{Child, Command};
use tracing::info;

use crate::control::secret::write_private;
use crate::control::server::literal;
use crate::serve::DataDirectory;
use crate::tenant::Account;

pub const FILES: &str = "mariadb";
const UNFINISHED_FILES: &str = "mariadb.new";
const TEMPORARY_FILES: &str = "mariadb.tmp";
pub const SOCKET: &str = "mariadb.sock";
const PID: &str = "mariadb.pid";
const LOG: &str = "mariadb.log";
const INIT_SQL: &str = "mariadb.init.sql";
const OPTIONS: &str = "mariadb.cnf";

/// A longer log is emptied at the next launch.
const MAX_LOG_BYTES: u64 = 16 * 1024 * 1024;
const PREDECESSOR_TIMEOUT: Duration = Duration::from_secs(120);
pub const POLL: Duration = Duration::from_millis(25);
/// Where packages put the server, often off a user's PATH.
const SYSTEM_FOLDERS: [&str; 5] =
    ["/usr/sbin", "/usr/bin", "/usr/libexec", "/usr/local/sbin", "/usr/local/bin"];

pub struct Launcher {
    data: DataDirectory,
    mariadbd: PathBuf,
    admin: Account,
    max_connections: u32,
}

impl Launcher {
    pub fn new(data: &DataDirectory, admin: Account, max_connections: u32) -> anyhow::Result<Self> {
        Ok(Self { data: data.clone(), mariadbd: find_program("mariadbd")?, admin, max_connections })
    }

    /// Returns the server and its lifeline.
    pub async fn launch(&self) -> anyhow::Result<(Child, OwnedFd)> {
        let log = self.lock_log().await?;
        fs::create_dir_all(self.data.file(TEMPORARY_FILES))?;
        if !self.data.file(FILES).try_exists()? {
            self.initialise(&log).await?;
        }
        let account = format!("{}@localhost", literal(&self.admin.user));
        let password = literal(self.admin.password.expose_secret());
        let init = format!(
            "CREATE OR REPLACE USER {account} IDENTIFIED BY {password};\n\
             GRANT ALL ON *.* TO {account} WITH GRANT OPTION;\n"
        );
        write_private(&self.data.file(INIT_SQL), &init)?;

        let path_option =
            |option: &str, name| OsString::from_iter([option.as_ref(), self.data.file(name).as_os_str()]);
        let own_options = self.data.file(OPTIONS).exists();
        let defaults =
            if own_options { path_option("--defaults-file=", OPTIONS) } else { "--no-defaults".into() };
        // The server works in its own folder, so the relative path is the same place.
        let socket = match self.data.socket(SOCKET)? == self.data.file(SOCKET) {
            true => path_option("--socket=", SOCKET),
            false => format!("--socket=../{SOCKET}").into(),
        };
        let (mut command, lifeline) = self.command(&self.mariadbd, &log)?;
        command
            .args([
                defaults,
                socket,
                path_option("--datadir=", FILES),
                path_option("--tmpdir=", TEMPORARY_FILES),
            ])
            .args([path_option("--pid-file=", PID), path_option("--init-file=", INIT_SQL)])
            .args([
                "--skip-networking",
                "--skip-name-resolve",
                "--skip-log-error",
                "--character-set-server=utf8mb4",
            ])
            .arg(format!("--max-connections={}", self.max_connections))
            .args(geteuid().is_root().then_some("--user=root"));
        let child = command.spawn().with_context(|| format!("cannot run {}", self.mariadbd.display()))?;
        // The server writes this itself only late in its start-up.
        if let Some(id) = child.id() {
            _ = fs::write(self.data.file(PID), format!("{id}\n"));
        }
        Ok((child, lifeline))
    }

    /// SIGTERM can hang a server that is still starting. Killing that one is safe: it has served nobody.
    pub fn stop_signal(&self) -> Signal {
        if self.data.file(INIT_SQL).exists() { Signal::KILL } else { Signal::TERM }
    }

    /// Marks the end of start-up, and takes the password off the disk.
    pub fn remove_init_file(&self) {
        _ = fs::remove_file(self.data.file(INIT_SQL));
    }

    /// Works in another folder and renames that at the end, so an interrupted run is simply done again.
    async fn initialise(&self, log: &File) -> anyhow::Result<()> {
        info!(data = %self.data.path().display(), "initialising a private MariaDB server");
        let unfinished = self.data.file(UNFINISHED_FILES);
        if unfinished.try_exists()? {
            fs::remove_dir_all(&unfinished)?;
        }
        let installer = find_program("mariadb-install-db")?;
        // Relative paths, because the script splits absolute ones at spaces.
        let (mut command, _lifeline) = self.command(&installer, log)?;
        let status = command
            .args([
                "--no-defaults",
                "--skip-test-db",
                "--skip-name-resolve",
                "--auth-root-authentication-method=socket",
            ])
            .args([&format!("--datadir=./{UNFINISHED_FILES}"), "--tmpdir=."])
            .status()
            .await
            .with_context(|| format!("cannot run {}", installer.display()))?;
        ensure!(status.success(), "{} failed ({status}); {}", installer.display(), self.log_excerpt());
        fs::rename(unfinished, self.data.file(FILES))?;
        Ok(File::open(self.data.path())?.sync_all()?)
    }

    /// Returns the lifeline too.
    fn command(&self, program: &Path, log: &File) -> anyhow::Result<(Command, OwnedFd)> {
        let (watched, lifeline) = std::io::pipe()?;
        // The shell signals its own process group, whose id cannot pass to another while the shell lives.
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "read _; kill 0"]).stdin(watched).stdout(Stdio::null()).stderr(Stdio::null());
        let group =
            shell.process_group(0).spawn().context("cannot run /bin/sh")?.id().context("/bin/sh ended")?;
        let mut command = Command::new(program);
        command
            .current_dir(self.data.path())
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?);
        // Ctrl-C must reach only fairgate, which has transactions to finish first.
        command.process_group(group.cast_signed());
        Ok((command, lifeline.into()))
    }

    /// Whether a process of any launch is left, whichever fairgate started it.
    pub fn is_running(&self) -> bool {
        File::open(self.data.file(LOG))
            .is_ok_and(|log| matches!(log.try_lock(), Err(TryLockError::WouldBlock)))
    }

    /// Stops any process of an earlier launch, and waits until it is gone.
    pub async fn lock_log(&self) -> anyhow::Result<File> {
        let log = File::options().create(true).append(true).open(self.data.file(LOG))?;
        let started = Instant::now();
        let mut asked = false;
        while let Err(error) = log.try_lock() {
            match error {
                TryLockError::Error(error) => return Err(error).context("cannot lock the server's log"),
                _ if started.elapsed() > PREDECESSOR_TIMEOUT => {
                    bail!("an earlier mariadbd still uses {}; stop it", self.data.path().display())
                }
                _ if !std::mem::replace(&mut asked, true) => self.stop_predecessor(),
                _ => tokio::time::sleep(POLL).await,
            }
        }
        if log.metadata()?.len() > MAX_LOG_BYTES {
            log.set_len(0)?;
        }
        // So that a process id in it always belongs to the holder of the lock.
        _ = fs::remove_file(self.data.file(PID));
        Ok(log)
    }

    fn stop_predecessor(&self) {
        info!("waiting for mariadbd to stop");
        let pid = fs::read_to_string(self.data.file(PID)).ok().and_then(|text| text.trim().parse().ok());
        if let Some(pid) = pid.filter(|pid| *pid > 1).and_then(Pid::from_raw) {
            _ = kill_process(pid, self.stop_signal());
        }
    }

    /// The log's last errors, for a message.
    pub fn log_excerpt(&self) -> String {
        let path = self.data.file(LOG);
        let log = fs::read(&path).unwrap_or_default();
        let log = String::from_utf8_lossy(&log).replace(self.admin.password.expose_secret(), "...");
        let mut errors: Vec<_> =
            log.lines().rev().take(30).filter(|line| line.contains("ERROR")).take(3).collect();
        errors.reverse();
        [&[format!("see {}", path.display()).as_str()], &errors[..]].concat().join(" | ")
    }
}

pub fn find_program(name: &str) -> anyhow::Result<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    let mut candidates = folders.chain(SYSTEM_FOLDERS.map(PathBuf::from)).map(|folder| folder.join(name));
    candidates.find(|program| program.is_file()).with_context(|| {
        format!("{name} is not installed; install MariaDB (on Debian, mariadb-server), or name a server with --backend")
    })
}
