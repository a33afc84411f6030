//! Start-up, signals and shutdown, in order.
//!
//! What is cheap to check comes first (configuration, lock, ports, control database), so that a mistake
//! shows before a server is initialised. `endpoints.json` comes last: once it is there, everything works.

use std::path::Path;
use std::sync::Arc;

use anyhow::ensure;
use fairgate_config::Config;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;
use tracing::{error, info, warn};

use super::demo::Demo;
use super::listeners::{Listeners, remove_stale_socket};
use super::logging::Logging;
use super::mariadb::PrivateServer;
use super::{DataDirectory, ServeOptions, certificate};
use crate::control::server::{Lack, Server};
use crate::control::{Control, Registry};
use crate::gateway::Gateway;
use crate::http;
use crate::tenant::{Account, Ban, TenantId};

pub fn run(data: &Path, options: ServeOptions) -> anyhow::Result<()> {
    let data = DataDirectory::at(data)?;
    let config = options.load_config(&data)?;
    let logging = Logging::start(&config.log);
    let _lock = data.lock()?;
    raise_open_files_limit();

    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name("control")
        .enable_all()
        .build()?;
    let mut process = Process { data, options, config, logging, private_server: None };
    runtime.block_on(async {
        let mut signals = Signals::listen()?;
        let result = process.serve(&mut signals).await;
        if let Some(path) = &process.config.mysql.socket {
            remove_stale_socket(path).await;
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
    private_server: Option<PrivateServer>,
}

struct Planes {
    gateway: Arc<Gateway>,
    control: Arc<Control>,
    bans: mpsc::UnboundedReceiver<(TenantId, Ban)>,
}

impl Process {
    async fn serve(&mut self, signals: &mut Signals) -> anyhow::Result<()> {
        let Planes { gateway, control, mut bans } = tokio::select! {
            planes = self.start() => planes?,
            () = signals.stop.received() => return Ok(()),
        };
        let (stopped, is_stopped) = tokio::sync::oneshot::channel();
        let until_stopped = async {
            loop {
                tokio::select! {
                    _ = signals.reload.recv() => self.reload(&gateway, &control).await,
                    () = signals.stop.received() => break,
                }
            }
            info!("stopping once open transactions end; signal again to stop at once");
            tokio::select! {
                () = gateway.shut_down() => {}
                () = signals.stop.received() => {}
            }
            _ = stopped.send(());
        };
        tokio::join!(until_stopped, control.store_bans(&mut bans, is_stopped));
        Ok(())
    }

    async fn start(&mut self) -> anyhow::Result<Planes> {
        let (data, config) = (&self.data, &self.config);
        let listeners = Listeners::open(config).await?;
        let tls = certificate::load(data, &config.mysql)?;
        let tokens = data.tokens()?;
        let registry =
            Registry::open(&data.file("control.db"), &data.file("master.key"), config.plans.clone()).await?;

        let (address, admin) = match &config.backend.url {
            Some(url) => {
                (url.address.clone(), Account { user: url.user.clone(), password: url.password.clone() })
            }
            None => {
                ensure!(
                    PrivateServer::exists(data) || registry.entries().next().is_none(),
                    "the tenants in {} are on a server that fairgate does not run; name it with --backend",
                    data.path().display()
                );
                let server = self.private_server.insert(PrivateServer::start(data, &config.backend)?);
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

        let (ban_sender, bans) = mpsc::unbounded_channel();
        let gateway =
            Gateway::start(address.clone(), admin, &config.mysql, &config.backend, ban_sender).await?;
        gateway.tls.store(tls);
        let control = Arc::new(Control::new(registry, server.clone(), gateway.clone()));
        control.sweep().await?;
        let demo = if self.options.demo { Some(Demo::set_up(data, &control, &server).await?) } else { None };

        let (mysql, http_listener) = (listeners.serve_mysql(&gateway)?, listeners.http()?);
        let http = http_listener.local_addr()?;
        let router = http::router(control.clone(), gateway.clone(), tokens);
        tokio::spawn(http::serve(http_listener, router));
        let endpoints = data.write_endpoints(mysql, http)?;
        info!(%mysql, %http, backend = %address, version = env!("CARGO_PKG_VERSION"), "fairgate is ready");
        if let Some(demo) = demo {
            demo.print(data, endpoints.mysql);
        }
        Ok(Planes { gateway, control, bans })
    }

    async fn reload(&mut self, gateway: &Gateway, control: &Control) {
        let loaded = async {
            let config = self.options.load_config(&self.data)?;
            let tls = certificate::load(&self.data, &config.mysql)?;
            control.set_plans(config.plans.clone()).await?;
            gateway.tls.store(tls);
            anyhow::Ok(config)
        };
        match loaded.await {
            Ok(mut config) => {
                for key in config.keep_restart_keys(&self.config) {
                    warn!("{key} keeps its old value until a restart");
                }
                gateway.reconfigure(&config.mysql, &config.backend);
                self.logging.set_level(config.log.level);
                self.config = config;
                info!("reloaded the configuration");
            }
            Err(error) => error!("kept the old configuration: {error:#}"),
        }
    }
}

struct Signals {
    stop: Stop,
    reload: Signal,
}

struct Stop {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    fn listen() -> std::io::Result<Self> {
        let stop =
            Stop { terminate: signal(SignalKind::terminate())?, interrupt: signal(SignalKind::interrupt())? };
        Ok(Self { stop, reload: signal(SignalKind::hangup())? })
    }
}

impl Stop {
    async fn received(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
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
