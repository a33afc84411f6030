//! Keeps the private server running, and stops it.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use fairgate_config::{BackendAddress, BackendSettings};
use parking_lot::Mutex;
use rustix::process::{Pid, kill_process};
use secrecy::SecretString;
use tokio::process::Child;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tracing::{error, info, warn};

use super::launch::{FILES, Launcher, POLL, SOCKET, find_program};
use crate::control::secret::random_text;
use crate::control::server::Server;
use crate::serve::DataDirectory;
use crate::tenant::Account;

/// Recovery after a crash can take this long.
const START_TIMEOUT: Duration = Duration::from_secs(600);
const STOP_TIMEOUT: Duration = Duration::from_secs(120);
const MIN_BACKOFF: Duration = Duration::from_millis(100);
/// A server that lived for this long also starts over at the shortest wait.
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// How often a server that is not this process's child is looked at.
const WATCH_EVERY: Duration = Duration::from_millis(200);
/// Beyond fairgate's own, for an administrator's clients and for a reload that raises the limit.
const SPARE_CONNECTIONS: u32 = 100;

pub struct PrivateServer {
    address: BackendAddress,
    admin: Account,
    first_start: oneshot::Receiver<anyhow::Result<()>>,
    lifeline: Arc<Mutex<Option<OwnedFd>>>,
    /// Dropping it stops the server; sending leaves the server running.
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

struct Supervisor {
    launcher: Launcher,
    server: Server,
    /// `None` also for a server that an earlier fairgate started.
    child: Option<Child>,
    is_adopted: bool,
    lifeline: Arc<Mutex<Option<OwnedFd>>>,
}

/// What another fairgate needs to look after the running server.
pub struct Custody {
    pub password: SecretString,
    pub lifeline: OwnedFd,
}

impl PrivateServer {
    pub fn exists(data: &DataDirectory) -> bool {
        data.file(FILES).exists()
    }

    /// Where the server listens, and the gateway's account on it.
    pub fn login(data: &DataDirectory, password: SecretString) -> anyhow::Result<(BackendAddress, Account)> {
        // A successor must learn that it could not restart the server while its predecessor can still go on.
        find_program("mariadbd")?;
        Ok((BackendAddress::Unix(data.socket(SOCKET)?), Account::new("fairgate".into(), password)))
    }

    /// Launches the server or, given its `custody`, looks after the one that runs.
    pub fn start(
        data: &DataDirectory,
        settings: &BackendSettings,
        custody: Option<Custody>,
    ) -> anyhow::Result<Self> {
        let (password, lifeline) = custody.map(|custody| (custody.password, custody.lifeline)).unzip();
        let (address, admin) = Self::login(data, password.unwrap_or_else(|| random_text(32).into()))?;
        let launcher = Launcher::new(data, admin.clone(), settings.max_connections + SPARE_CONNECTIONS)?;
        let server = Server::new(address.clone(), admin.clone(), settings);
        let (is_adopted, lifeline) = (lifeline.is_some(), Arc::new(Mutex::new(lifeline)));
        let mut supervisor =
            Supervisor { launcher, server, child: None, is_adopted, lifeline: lifeline.clone() };

        let (report, first_start) = oneshot::channel();
        let (stop, stopped) = oneshot::channel();
        let task = tokio::spawn(async move {
            let is_released = tokio::select! {
                () = supervisor.keep_running(report) => false,
                sent = stopped => sent.is_ok(),
            };
            if !is_released {
                supervisor.stop().await;
            }
        });
        Ok(Self { address, admin, first_start, lifeline, stop, task })
    }

    /// Waits for the first start, and returns how to log in. Call it once.
    pub async fn ready(&mut self) -> anyhow::Result<(BackendAddress, Account)> {
        (&mut self.first_start).await??;
        Ok((self.address.clone(), self.admin.clone()))
    }

    /// `None` before the first launch.
    pub fn custody(&self) -> std::io::Result<Option<Custody>> {
        let lifeline = self.lifeline.lock().as_ref().map(OwnedFd::try_clone).transpose()?;
        Ok(lifeline.map(|lifeline| Custody { password: self.admin.password.clone(), lifeline }))
    }

    /// Leaves the server to whoever has its custody.
    pub fn release(self) {
        _ = self.stop.send(());
    }

    pub async fn stop(self) {
        drop(self.stop);
        _ = self.task.await;
    }
}

impl Supervisor {
    /// Gives up only if the first start fails, which somebody is there to see.
    async fn keep_running(&mut self, report: oneshot::Sender<anyhow::Result<()>>) {
        let first = if self.is_adopted { Ok(()) } else { self.bring_up().await };
        let failed = first.is_err();
        _ = report.send(first);
        if failed {
            return;
        }
        let mut backoff = MIN_BACKOFF;
        loop {
            let started = Instant::now();
            if let Some(child) = &mut self.child {
                let status =
                    child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string());
                error!(status, "mariadbd ended; restarting it");
            } else if self.is_adopted {
                while self.launcher.is_running() {
                    sleep(WATCH_EVERY).await;
                }
                self.is_adopted = false;
                error!("mariadbd ended; restarting it");
            }
            if started.elapsed() > MAX_BACKOFF {
                backoff = MIN_BACKOFF;
            }
            sleep(backoff).await;
            backoff = MAX_BACKOFF.min(backoff * 2);
            match self.bring_up().await {
                Ok(()) => info!("mariadbd is running again"),
                Err(error) => {
                    error!("{error:#}");
                    self.stop().await;
                }
            }
        }
    }

    async fn bring_up(&mut self) -> anyhow::Result<()> {
        let (child, lifeline) = self.launcher.launch().await?;
        *self.lifeline.lock() = Some(lifeline);
        let child = self.child.insert(child);
        let deadline = Instant::now() + START_TIMEOUT;
        while let Err(error) = self.server.admin().await {
            if let Some(status) = child.try_wait()? {
                bail!("mariadbd did not start ({status}); {}", self.launcher.log_excerpt());
            }
            if Instant::now() > deadline {
                return Err(error)
                    .context(format!("mariadbd did not start; {}", self.launcher.log_excerpt()));
            }
            sleep(POLL).await;
        }
        self.launcher.remove_init_file();
        Ok(())
    }

    async fn stop(&mut self) {
        if let Some(child) = &mut self.child {
            // A child has no id once it has been waited for, so this cannot hit another process.
            if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
                _ = kill_process(pid, self.launcher.stop_signal());
            }
            if timeout(STOP_TIMEOUT, child.wait()).await.is_err() {
                warn!("mariadbd did not stop in {STOP_TIMEOUT:?}; killing it");
                _ = child.kill().await;
            }
            self.launcher.remove_init_file();
        } else if self.is_adopted
            && let Err(error) = self.launcher.lock_log().await
        {
            warn!("{error:#}");
        }
        self.child = None;
    }
}
