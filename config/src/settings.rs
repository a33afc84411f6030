//! The sections of the configuration file, plans aside. Their doc comments are the reference manual.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::bounds::{InvalidValue, MILLISECOND, between, checked};
use crate::{BackendAddress, BackendUrl, List, Network};

/// The pool leaves four of the backend's connections to fairgate's own work, and needs two to share.
const MIN_BACKEND_CONNECTIONS: u32 = 6;
const MAX_ADDRESSES: usize = 64;

/// `[mysql]`: the port that applications connect to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct MysqlSettings {
    /// The address to listen on, or several.
    #[schemars(with = "Vec<String>")]
    pub listen: List<SocketAddr>,
    /// A Unix socket to listen on too, such as `/run/mysqld/mysqld.sock`. Every local user may connect to it.
    pub socket: Option<PathBuf>,
    /// Whether clients are offered TLS.
    pub tls: bool,
    /// A PEM file with the certificate and its chain. The default is a self-signed one, `tls.crt`.
    pub tls_certificate: Option<PathBuf>,
    /// A PEM file with the key of `tls_certificate`.
    pub tls_key: Option<PathBuf>,
    /// Whether clients are offered compression, with zlib and zstd.
    pub compression: bool,
    /// The networks of load balancers. A connection from one must begin with a PROXY header.
    #[schemars(with = "Vec<String>")]
    pub proxy_protocol_from: List<Network>,
    /// Threads that relay statements. The default is a quarter of the cores, and at least one.
    pub threads: Option<usize>,
    /// Client connections open at once, over all tenants.
    pub max_connections: u32,
    /// How long a client may take to log in.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub login_timeout: Duration,
    /// How long a client may stall in the middle of sending a command or of reading an answer.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub stall_timeout: Duration,
    /// The longest command accepted. The server's `max_allowed_packet` applies too.
    #[serde(with = "crate::size")]
    #[schemars(with = "String")]
    pub max_packet: ByteSize,
    /// How long open transactions may go on after SIGTERM.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub drain_timeout: Duration,
    /// Users of the server, such as `root`, whose clients get a connection of their own outside every limit.
    pub pass_through: Vec<String>,
    /// Such connections open at once.
    pub max_pass_through: u32,
}

impl Default for MysqlSettings {
    fn default() -> Self {
        Self {
            listen: List::from_iter([SocketAddr::from(([127, 0, 0, 1], 3307))]),
            socket: None,
            tls: true,
            tls_certificate: None,
            tls_key: None,
            compression: true,
            proxy_protocol_from: List::default(),
            threads: None,
            max_connections: 100_000,
            login_timeout: Duration::from_secs(10),
            stall_timeout: Duration::from_secs(60),
            max_packet: ByteSize::gib(1),
            drain_timeout: Duration::from_secs(30),
            pass_through: Vec::new(),
            max_pass_through: 10,
        }
    }
}

impl MysqlSettings {
    pub(crate) fn validate(&self) -> Result<(), InvalidValue> {
        if !(1..=MAX_ADDRESSES).contains(&self.listen.len()) {
            return Err(InvalidValue::new("listen", format!("must have 1 to {MAX_ADDRESSES} addresses")));
        }
        check_certificate(&self.tls_certificate, &self.tls_key)?;
        self.threads.map_or(Ok(()), |threads| between("threads", threads, 1, 1024))?;
        checked("max_connections", self.max_connections, 1)?;
        checked("login_timeout", self.login_timeout, MILLISECOND)?;
        checked("stall_timeout", self.stall_timeout, MILLISECOND)?;
        between("max_packet", self.max_packet, ByteSize::kib(1), ByteSize::gib(1))?;
        checked("drain_timeout", self.drain_timeout, Duration::ZERO)
    }
}

pub(crate) fn check_certificate(
    certificate: &Option<PathBuf>,
    key: &Option<PathBuf>,
) -> Result<(), InvalidValue> {
    match (certificate, key) {
        (Some(_), None) => Err(InvalidValue::new("tls_certificate", "needs tls_key")),
        (None, Some(_)) => Err(InvalidValue::new("tls_key", "needs tls_certificate")),
        _ => Ok(()),
    }
}

/// `[backend]`: the shared server.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct BackendSettings {
    /// The server and an administrator's account on it. With none, fairgate runs a private `mariadbd`.
    #[schemars(with = "Option<String>")]
    pub url: Option<BackendUrl>,
    /// `verify`, `unverified` or `off`. `auto` is `verify`, but `off` for a loopback address with no `tls_ca`.
    pub tls: BackendTls,
    /// A PEM file with the authorities that may sign the server's certificate. The default is the system's.
    pub tls_ca: Option<PathBuf>,
    /// Connections to the server, fairgate's own included. Lowered to fit the server's `max_connections`.
    pub max_connections: u32,
    /// How long connecting and logging in to the server may take.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub connect_timeout: Duration,
    /// How long an unused pooled connection stays open.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub idle_timeout: Duration,
    /// The server's cores, for layer 4's floors and to tell time lost to other tenants from work. The default is
    /// this machine's for a local server, and otherwise what the server reports.
    pub cores: Option<u32>,
}

impl Default for BackendSettings {
    fn default() -> Self {
        Self {
            url: None,
            tls: BackendTls::Auto,
            tls_ca: None,
            max_connections: 100,
            connect_timeout: Duration::from_secs(5),
            idle_timeout: Duration::from_secs(60),
            cores: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BackendTls {
    Auto,
    Verify,
    Unverified,
    Off,
}

impl BackendSettings {
    /// What `tls` comes to for a server at `address`. A Unix socket never needs TLS.
    pub fn tls_towards(&self, address: &BackendAddress) -> BackendTls {
        match self.tls {
            _ if !matches!(address, BackendAddress::Tcp { .. }) => BackendTls::Off,
            BackendTls::Auto if address.is_local() && self.tls_ca.is_none() => BackendTls::Off,
            BackendTls::Auto => BackendTls::Verify,
            chosen => chosen,
        }
    }

    pub(crate) fn validate(&self) -> Result<(), InvalidValue> {
        if self.tls_ca.is_some() && matches!(self.tls, BackendTls::Unverified | BackendTls::Off) {
            return Err(InvalidValue::new("tls_ca", "has no effect unless tls is `auto` or `verify`"));
        }
        between("max_connections", self.max_connections, MIN_BACKEND_CONNECTIONS, 100_000)?;
        checked("connect_timeout", self.connect_timeout, MILLISECOND)?;
        checked("idle_timeout", self.idle_timeout, MILLISECOND)?;
        self.cores.map_or(Ok(()), |cores| between("cores", cores, 1, 4096))
    }
}

/// `[log]`: what fairgate writes to standard error.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct LogSettings {
    /// `error`, `warn`, `info`, `debug` or `trace`.
    pub level: LogLevel,
    /// `text`, or `json` for one object a line.
    pub format: LogFormat,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
    Trace,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}
