//! The listening sockets: ports for MySQL, Redis, memcached and HTTP, and the Unix sockets. None of them blocks.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use anyhow::Context;
use fairgate_config::Config;
use rustix::net::sockopt;
use serde::{Deserialize, Serialize};
use tokio::net::{TcpSocket, UnixSocket, UnixStream};

use super::DataDirectory;
use crate::door::Protocol;
use crate::gateway::Gateway;

/// The kernel lowers it to `net.core.somaxconn`. The standard library's 128 would drop a burst of connects.
const BACKLOG: u32 = 65_535;

/// What a socket is for, and its address as configured.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    Mysql(SocketAddr),
    Socket(PathBuf),
    Http(SocketAddr),
    Takeover,
    Redis(SocketAddr),
    Memcached(SocketAddr),
    TenantPort(SocketAddr),
}

#[derive(Default)]
pub struct Listeners(pub Vec<(Place, OwnedFd)>);

impl Listeners {
    /// Keeps those of `inherited` that are still configured, and opens the rest.
    pub async fn open(config: &Config, data: &DataDirectory, mut inherited: Self) -> anyhow::Result<Self> {
        let mysql = &config.mysql;
        let places = mysql.listen.iter().copied().map(Place::Mysql);
        let places = places
            .chain(mysql.socket.clone().map(Place::Socket))
            .chain([Place::Http(config.http.listen), Place::Takeover])
            .chain(config.redis.listen.iter().copied().map(Place::Redis))
            .chain(config.memcached.tenant_ports.iter().map(|port| Place::TenantPort(port.listen)))
            .chain(config.memcached.listen.iter().copied().map(Place::Memcached));
        let places: Vec<_> = places.collect();
        let ports: Vec<_> = places.iter().filter_map(|place| Some(place.port()?.0)).collect();
        let mut listeners = Vec::new();
        for place in places {
            let socket = match inherited.0.iter().position(|(known, _)| *known == place) {
                Some(index) => inherited.0.remove(index).1,
                None => match place.bind(&ports, data).await {
                    Err(error) if place.is_optional(config) => {
                        tracing::warn!("going on without a port: {error:#}");
                        continue;
                    }
                    socket => socket?,
                },
            };
            listeners.push((place, socket));
        }
        Ok(Self(listeners))
    }

    /// Starts accepting MySQL clients, and returns the first port's address.
    pub fn serve_mysql(&self, gateway: &std::sync::Arc<Gateway>) -> anyhow::Result<SocketAddr> {
        for (place, socket) in &self.0 {
            match place {
                Place::Mysql(_) => gateway.listen(socket.try_clone()?.into())?,
                Place::Socket(_) => gateway.listen_on_socket(socket.try_clone()?.into())?,
                _ => {}
            }
        }
        Ok(self.first::<TcpListener>(|place| matches!(place, Place::Mysql(_)))?.local_addr()?)
    }

    /// Starts accepting Redis and memcached clients, and returns the first address of each.
    pub fn serve_doors(
        &self,
        gateway: &std::sync::Arc<Gateway>,
        config: &Config,
    ) -> anyhow::Result<[Option<SocketAddr>; 2]> {
        let (mut first, mut tenant_ports) = ([None; 2], config.memcached.tenant_ports.iter());
        for (place, socket) in &self.0 {
            let (protocol, own) = match place {
                Place::Redis(_) => (Protocol::Redis, None),
                Place::Memcached(_) => (Protocol::Memcached, None),
                Place::TenantPort(_) => (Protocol::Memcached, tenant_ports.next().cloned()),
                _ => continue,
            };
            let listener = TcpListener::from(socket.try_clone()?);
            if own.is_none() {
                first[protocol as usize].get_or_insert(listener.local_addr()?);
            }
            gateway.open_door(listener, protocol, own)?;
        }
        Ok(first)
    }

    pub fn http(&self) -> anyhow::Result<tokio::net::TcpListener> {
        Ok(self.first::<TcpListener>(|place| matches!(place, Place::Http(_)))?.try_into()?)
    }

    pub fn takeover(&self) -> anyhow::Result<tokio::net::UnixListener> {
        Ok(self.first::<UnixListener>(|place| *place == Place::Takeover)?.try_into()?)
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        self.0
            .iter()
            .map(|(place, socket)| Ok((place.clone(), socket.try_clone()?)))
            .collect::<Result<_, _>>()
            .map(Self)
    }

    fn first<T: From<OwnedFd>>(&self, is_wanted: fn(&Place) -> bool) -> anyhow::Result<T> {
        let (_, socket) =
            self.0.iter().find(|(place, _)| is_wanted(place)).context("a listener is missing")?;
        Ok(socket.try_clone()?.into())
    }
}

impl Place {
    /// Its address, and the section that sets it.
    fn port(&self) -> Option<(SocketAddr, &'static str)> {
        match *self {
            Self::Mysql(address) => Some((address, "mysql")),
            Self::Http(address) => Some((address, "http")),
            Self::Redis(address) => Some((address, "redis")),
            Self::Memcached(address) => Some((address, "memcached")),
            Self::TenantPort(address) => Some((address, "memcached.tenant_ports")),
            Self::Socket(_) | Self::Takeover => None,
        }
    }

    fn is_optional(&self, config: &Config) -> bool {
        self.port().is_some_and(|(_, section)| config.optional_ports.contains(&section))
    }

    async fn bind(&self, ports: &[SocketAddr], data: &DataDirectory) -> anyhow::Result<OwnedFd> {
        let (address, section) = match (self, self.port()) {
            (_, Some(port)) => port,
            (Self::Socket(path), _) => {
                // As open as the server's own: logins decide who gets in.
                let socket = bind_socket(path, 0o777).await;
                let failed = || format!("cannot listen on {} (see mysql.socket)", path.display());
                return Ok(socket.with_context(failed)?.into());
            }
            _ => {
                let socket = bind_socket(&data.takeover_socket()?, 0o600).await;
                return Ok(socket.context("cannot listen for a successor")?.into());
            }
        };
        let listen = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            // Otherwise `[::]` claims the port for IPv4 too.
            if address.is_ipv6()
                && ports.iter().any(|other| other.is_ipv4() && other.port() == address.port())
            {
                sockopt::set_ipv6_v6only(&socket, true)?;
            }
            socket.bind(address)?;
            socket.listen(BACKLOG)?.into_std()
        };
        let failed = || format!("cannot listen on {address} (set {section}.listen, or use --port-offset)");
        Ok(listen().with_context(failed)?.into())
    }
}

/// Replaces a socket that nobody listens on, but never a live one or another kind of file.
async fn bind_socket(path: &Path, mode: u32) -> io::Result<UnixListener> {
    remove_stale_socket(path).await;
    let socket = UnixSocket::new_stream()?;
    socket.bind(path)?;
    fs::set_permissions(path, Permissions::from_mode(mode))?;
    socket.listen(BACKLOG)?.into_std()
}

pub async fn remove_stale_socket(path: &Path) {
    if path.symlink_metadata().is_ok_and(|file| file.file_type().is_socket())
        && UnixStream::connect(path).await.is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
    {
        _ = fs::remove_file(path);
    }
}
