//! Start-up, signals, takeover and shutdown, in order.
//!
//! What is cheap to check comes first (configuration, lock, ports, control database), so that a mistake
//! shows before a server is initialised. `endpoints.json` comes last: once it is there, everything works.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use arc_swap::ArcSwap;
use fairgate_config::Config;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tracing::{error, info, warn};

use super::listeners::{Listeners, remove_stale_socket};
use super::logging::Logging;
use super::mariadb::PrivateServer;
use super::planes::{Planes, storing_bans};
use super::signals::Signals;
use super::takeover::{Estate, Predecessor, Successor};
use super::{DataDirectory, ServeOptions, certificate, first_link};
use crate::alarms::{self, Alarms};
use crate::bypass::Bypass;
use crate::control::server::{Lack, Server};
use crate::control::{Control, Registry};
use crate::demo::{Demo, Traffic};
use crate::gateway::Gateway;
use crate::history::{self, History};
use crate::http::types::DemoTraffic;
use crate::load::{self, Load};
use crate::tenant::Account;
use crate::{http, statistics};

/// How long the API may stay paused for a successor that is not ready yet.
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(60);

pub fn run(data: &Path, options: ServeOptions) -> anyhow::Result<()> {
    let data = DataDirectory::at(data)?;
    let config = options.load_config(&data)?;
    let logging = Logging::start(&config.log);
    let lock = data.lock()?;
    ensure!(
        lock.is_some() || options.takeover,
        "{} is in use by another fairgate; stop that one, replace it with --takeover, \
         or choose another directory with --data",
        data.path().display()
    );
    raise_open_files_limit();

    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name("control")
        .enable_all()
        .build()?;
    let mut process = Process { data, options, config, logging, lock, private_server: None };
    runtime.block_on(async {
        let mut signals = Signals::listen()?;
        let result = process.serve(&mut signals).await;
        if process.lock.is_some() {
            process.data.remove_endpoints();
            for path in process.config.mysql.socket.iter().chain(&process.data.takeover_socket().ok()) {
                remove_stale_socket(path).await;
            }
        }
        if let Some(server) = process.private_server.take() {
            server.stop().await;
        }
        result
    })
}

struct Process {
    data: DataDirectory,
    options: ServeOptions,
    config: Config,
    logging: Logging,
    /// Held while the data directory is this process's: not before a predecessor has yielded, nor after it does.
    lock: Option<OwnedFd>,
    private_server: Option<PrivateServer>,
}

impl Process {
    async fn serve(&mut self, signals: &mut Signals) -> anyhow::Result<()> {
        let mut planes = tokio::select! {
            planes = self.start() => planes?,
            () = signals.stop.received() => return Ok(()),
        };
        let successor = self.run_until_replaced(&mut planes, signals).await?;
        info!("stopping once open transactions end; signal again to stop at once");
        planes.drain(successor, signals.stop.received()).await;
        Ok(())
    }

    /// Returns the process that has taken over, or `None` when told to stop.
    async fn run_until_replaced(
        &mut self,
        planes: &mut Planes,
        signals: &mut Signals,
    ) -> anyhow::Result<Option<Successor>> {
        let door = planes.listeners.takeover()?;
        loop {
            let Planes { gateway, control, records, http_tls, bans, predecessor, .. } = &mut *planes;
            let until_asked = async {
                // Two processes share the server's connections, never three.
                let mut asked = std::pin::pin!(async {
                    predecessor.join_next().await;
                    Successor::accept(&door).await
                });
                loop {
                    tokio::select! {
                        _ = signals.reload.recv() => self.reload(gateway, control, records, http_tls).await,
                        () = signals.stop.received() => return None,
                        successor = &mut asked => return Some(successor),
                    }
                }
            };
            let Some(mut successor) = storing_bans(control, bans, until_asked).await else { return Ok(None) };
            let outcome = tokio::select! {
                outcome = self.yield_to(&mut successor, planes) => outcome,
                () = signals.stop.received() => return Ok(None),
            };
            match outcome {
                Ok(()) => return Ok(Some(successor)),
                Err(error) => warn!("a takeover failed, so this process goes on: {error:#}"),
            }
            planes.serve_http()?;
        }
    }

    async fn yield_to(&mut self, successor: &mut Successor, planes: &Planes) -> anyhow::Result<()> {
        let estate = Estate {
            lock: self.lock.as_ref().context("the lock is not held")?.try_clone()?,
            listeners: planes.listeners.try_clone()?,
            private_server: self.private_server.as_ref().map_or(Ok(None), PrivateServer::custody)?,
            holding: planes.gateway.holding(),
        };
        tokio::time::timeout(HANDOVER_TIMEOUT, planes.hand_over(successor, estate)).await??;
        self.lock = None;
        if let Some(server) = self.private_server.take() {
            server.release();
        }
        info!("a new process has taken over");
        Ok(())
    }

    async fn start(&mut self) -> anyhow::Result<Planes> {
        let (data, config) = (&self.data, &self.config);
        let mut takeover = match self.lock {
            Some(_) => None,
            None => Some(Predecessor::ask(data).await.context("cannot take over")?),
        };
        let inherited = takeover.as_mut().map(|(_, estate)| std::mem::take(&mut estate.listeners));
        let custody = takeover.as_ref().and_then(|(_, estate)| estate.private_server.as_ref());
        let listeners = Listeners::open(config, data, inherited.unwrap_or_default()).await?;
        let (tls, alarms) = (certificate::load(data, config)?, alarms::Setup::new(&config.alarms)?);
        let tokens = data.tokens()?;
        let registry =
            Registry::open(&data.file("control.db"), &data.file("master.key"), config.plans.clone()).await?;
        let incidents = history::Store::open(&data.file("history.db")).await?;
        let frames = load::Store::open(&data.file("load.db")).await?;

        let (address, admin) = match (&config.backend.url, custody) {
            (None, Some(custody)) => PrivateServer::login(data, custody.password.clone())?,
            (Some(_), Some(_)) => {
                bail!("the running fairgate has a private server; stop it to move to another")
            }
            (Some(url), None) => (url.address.clone(), Account::new(url.user.clone(), url.password.clone())),
            (None, None) => {
                ensure!(
                    PrivateServer::exists(data) || registry.entries().next().is_none(),
                    "the tenants in {} are on a server that fairgate does not run; name it with --backend or FAIRGATE_BACKEND",
                    data.path().display()
                );
                let server = self.private_server.insert(PrivateServer::start(data, &config.backend, None)?);
                server.ready().await?
            }
        };
        let server = Server::new(address.clone(), admin.clone(), &config.backend);
        for Lack { privileges, purpose } in server.admin().await?.lacking_privileges().await? {
            warn!(
                "backend account `{}` lacks {} ON *.*, needed {purpose}",
                admin.user,
                privileges.join(", ")
            );
        }

        let admin_user = admin.user.clone();
        let (ban_sender, bans) = mpsc::unbounded_channel();
        let gateway = Gateway::start(
            address.clone(),
            admin,
            config,
            ["kv", "logs"].map(|name| data.file(name)),
            ban_sender.clone(),
        )
        .await?;
        gateway.tls.store(tls.mysql);
        match takeover {
            None => {
                gateway.kv.open().await.context("cannot open the key-value store")?;
                gateway.logs.open().await.context("cannot open the logstores")?;
            }
            Some(_) => gateway.kv.check_inheritance().context("cannot take over the key-value store")?,
        }
        let control = Arc::new(Control::new(registry, server.clone(), gateway.clone()));
        control.sweep().await?;
        control.follow_server().await;
        let demo = if self.options.demo {
            Some(Demo::set_up(data, &control, &server, &gateway).await?)
        } else {
            None
        };

        let mut predecessor = JoinSet::new();
        if let Some((mut previous, Estate { lock, private_server, holding, .. })) = takeover {
            gateway.cede(holding);
            previous.relieve().await.context("cannot take over")?;
            self.lock = Some(lock);
            if private_server.is_some() {
                self.private_server = Some(PrivateServer::start(data, &config.backend, private_server)?);
            }
            tokio::spawn(gateway.kv.clone().inherit());
            tokio::spawn(gateway.logs.clone().inherit());
            predecessor.spawn(previous.outlive(gateway.clone(), ban_sender));
        }

        let (mysql, http) = (listeners.serve_mysql(&gateway)?, listeners.http()?.local_addr()?);
        let [redis, memcached] = listeners.serve_doors(&gateway, config)?;
        let alarms = Alarms::start(alarms);
        let records = http::Records {
            history: History::start(incidents, gateway.clone()),
            load: Load::start(frames, gateway.clone(), alarms.clone(), &config.history),
            bypass: Bypass::start(gateway.clone(), admin_user, server.own_threads.clone()),
            alarms,
        };
        let traffic =
            demo.as_ref().map(|demo| Traffic::new(demo, control.clone(), server, gateway.clone(), mysql));
        if let Some(traffic) = traffic.as_ref().filter(|_| self.options.traffic) {
            traffic
                .set(DemoTraffic { gentle: true, noisy: false })
                .await
                .context("cannot start the demo's traffic")?;
        }
        let link = first_link::make(&control, demo.is_some()).await?;
        tokio::spawn(statistics::keep_ageing(gateway.clone()));
        tokio::spawn(control.clone().keep_expiring());
        tokio::spawn(control.clone().keep_erasing_kv());
        let router =
            http::router(http::Api::new(control.clone(), gateway.clone(), records.clone(), traffic, tokens));
        let (stop_http, http_tls) = (watch::Sender::new(()), ArcSwap::new(tls.http).into());
        let planes =
            Planes { gateway, control, records, http_tls, bans, listeners, router, stop_http, predecessor };
        planes.serve_http()?;
        let endpoints = data.write_endpoints(mysql, http, redis, memcached)?;
        let [redis, memcached] = [redis, memcached].map(|address| address.map(tracing::field::display));
        info!(%mysql, redis, memcached, %http, backend = %address, version = env!("CARGO_PKG_VERSION"), "fairgate is ready");
        if let Some(demo) = demo {
            demo.print(data, &endpoints);
        }
        first_link::print(link, &endpoints);
        Ok(planes)
    }

    async fn reload(
        &mut self,
        gateway: &Gateway,
        control: &Control,
        records: &http::Records,
        http_tls: &ArcSwap<rustls::ServerConfig>,
    ) {
        let loaded = async {
            let config = self.options.load_config(&self.data)?;
            let (tls, alarms) =
                (certificate::load(&self.data, &config)?, alarms::Setup::new(&config.alarms)?);
            control.set_plans(config.plans.clone()).await?;
            gateway.tls.store(tls.mysql);
            http_tls.store(tls.http);
            records.alarms.reconfigure(alarms);
            records.load.reconfigure(&config.history);
            anyhow::Ok(config)
        };
        match loaded.await {
            Ok(mut config) => {
                for key in config.keep_restart_keys(&self.config) {
                    warn!("{key} keeps its old value until a restart");
                }
                gateway.reconfigure(&config);
                self.logging.set_level(config.log.level);
                self.config = config;
                info!("reloaded the configuration");
            }
            Err(error) => error!("kept the old configuration: {error:#}"),
        }
    }
}

/// Each client takes a descriptor, and the usual soft limit is 1,024.
fn raise_open_files_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        warn!(%error, limit = current, "cannot raise the limit on open files");
    }
}
