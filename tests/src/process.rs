//! Child processes and folders that never outlive the test, even one that is killed.

use std::fs::{self, File};
use std::io::Write;
use std::net::{SocketAddr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::TempDir;

use crate::wait_for;

const LOG_LINES_SHOWN: usize = 80;

/// Runs a shell command if this process dies without dropping the watchdog: the kernel closes the pipe
/// that the shell is reading.
struct Watchdog(Child);

impl Watchdog {
    fn new(script: &str, argument: &str) -> Self {
        let shell = Command::new("sh")
            .args(["-c", &format!("read -r _; {script}"), "watchdog", argument])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // Out of reach of the Ctrl-C or time-out that ends the test's own group.
            .process_group(0)
            .spawn();
        Self(shell.expect("sh starts"))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A temporary folder.
pub struct Scratch {
    folder: TempDir,
    _watchdog: Watchdog,
}

impl Scratch {
    pub fn create() -> Self {
        let folder = TempDir::with_prefix("fairgate-").expect("a temporary folder");
        // The pause lets the processes that write there be stopped first.
        let watchdog = Watchdog::new(r#"sleep 3; rm -rf "$1""#, &folder.path().to_string_lossy());
        Self { folder, _watchdog: watchdog }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join(name);
        fs::write(&path, content).expect("the scratch folder is writable");
        path
    }
}

/// A background process in a group of its own. The end of its log is printed if the test fails.
pub struct Process {
    child: Child,
    log: PathBuf,
    grace: Duration,
    /// `None` once the process is reaped, when its id may pass to a stranger.
    watchdog: Option<Watchdog>,
}

impl Process {
    /// Appends the process's output to `log`. When dropped it gets SIGTERM, and SIGKILL after `grace`.
    pub fn spawn(command: &mut Command, log: PathBuf, grace: Duration) -> Self {
        let output = File::options().create(true).append(true).open(&log).expect("the log opens");
        let child = command
            .stdin(Stdio::null())
            .stdout(output.try_clone().expect("a second handle to the log"))
            .stderr(output)
            .process_group(0)
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let script = format!(r#"kill -TERM "$1"; sleep {}; kill -KILL "-$1""#, grace.as_secs());
        let watchdog = Some(Watchdog::new(&script, &child.id().to_string()));
        Self { child, log, grace, watchdog }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        assert!(self.watchdog.is_some(), "the process has ended");
        kill_process(Pid::from_child(&self.child), signal).expect("the signal is sent");
    }

    /// `None` while it runs.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().expect("the process is our child")?;
        self.watchdog = None;
        Some(status)
    }

    pub fn wait(&mut self) -> ExitStatus {
        wait_for("the process ends", || self.exit_status())
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn print_end_of_log(&self) {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        let end = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n");
        eprintln!("---- {}\n{end}", self.log.display());
    }

    /// User and system time of all its threads so far. Linux only.
    pub fn cpu_time(&self) -> Duration {
        const TICK: Duration = Duration::from_millis(10);
        let stat = self.proc_file("stat");
        let (_, after_name) = stat.rsplit_once(") ").expect("a process name");
        let ticks = after_name.split(' ').skip(11).take(2).map(|n| n.parse::<u32>().expect("ticks"));
        TICK * ticks.sum()
    }

    /// Linux only.
    pub fn resident_bytes(&self) -> u64 {
        self.memory("VmRSS:")
    }

    /// Without the program's own code, of which a debug build has much.
    pub fn allocated_bytes(&self) -> u64 {
        self.memory("RssAnon:")
    }

    pub fn peak_resident_bytes(&self) -> u64 {
        self.memory("VmHWM:")
    }

    fn memory(&self, label: &str) -> u64 {
        let status = self.proc_file("status");
        let size = status.lines().find_map(|line| line.strip_prefix(label)?.strip_suffix("kB"));
        size.and_then(|size| size.trim().parse::<u64>().ok()).expect("a resident size") * 1024
    }

    fn proc_file(&self, name: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{name}", self.id())).expect("the process is in /proc")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if thread::panicking() {
            self.print_end_of_log();
        }
        if self.exit_status().is_none() {
            self.signal(Signal::TERM);
        }
        let deadline = Instant::now() + self.grace;
        while self.exit_status().is_none() {
            if Instant::now() >= deadline {
                let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            }
            thread::sleep(Duration::from_millis(5));
        }
    }
}

/// What a program that ran to its end left behind.
#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// The output of a program that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert!(self.status.success(), "{}\n{}\n{}", self.status, self.stdout, self.stderr);
        self.stdout
    }

    /// The complaint of a program that must have failed.
    #[track_caller]
    pub fn failure(self) -> String {
        assert!(!self.status.success(), "succeeded:\n{}\n{}", self.stdout, self.stderr);
        self.stderr
    }
}

/// Runs a program to its end, with `input` on its standard input.
#[track_caller]
pub fn run(command: &mut Command, input: &str) -> Finished {
    let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let mut stdin = child.stdin.take().expect("a pipe");
    let output = thread::scope(|scope| {
        // A program may end without reading all of it; its status tells why.
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output().expect("the program's output")
    });
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Finished { status: output.status, stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

/// Finds an installed program, also where Debian keeps servers off an ordinary user's path.
#[track_caller]
pub fn program(name: &str) -> Command {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(["/usr/sbin".into(), "/usr/local/sbin".into()]);
    let found = folders.map(|folder| folder.join(name)).find(|file| file.is_file());
    Command::new(found.unwrap_or_else(|| panic!("{name} is not installed; see docs/testing.md")))
}

/// A loopback port that was free a moment ago.
pub fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).expect("a free port")
}

/// The folder of the profile that this binary was built in, such as `target/debug`.
pub(crate) fn build_folder() -> PathBuf {
    let own = env::current_exe().expect("this binary's path");
    // A test lies some levels below it, in the folder `build`.
    own.ancestors().find(|folder| folder.join("build").is_dir()).expect("cargo has built this binary").into()
}
