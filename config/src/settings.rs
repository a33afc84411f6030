//! The sections of the configuration file that the MySQL route reads.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use serde::Deserialize;

/// `[mysql]`: the port that applications connect to.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct MysqlSettings {
    /// The address to listen on.
    pub listen: SocketAddr,
    /// Threads that relay statements. The default is a quarter of the cores, and at least one.
    pub threads: Option<usize>,
    /// Client connections open at once, over all tenants.
    pub max_connections: u32,
    /// How long a client may take to log in.
    #[serde(with = "humantime_serde")]
    pub login_timeout: Duration,
    /// How long a client may stall in the middle of sending a command or of reading an answer.
    #[serde(with = "humantime_serde")]
    pub stall_timeout: Duration,
    /// The longest command accepted. The server's `max_allowed_packet` applies too.
    pub max_packet: ByteSize,
    /// How long open transactions may go on after SIGTERM.
    #[serde(with = "humantime_serde")]
    pub drain_timeout: Duration,
}

impl Default for MysqlSettings {
    fn default() -> Self {
        Self {
            listen: SocketAddr::from(([127, 0, 0, 1], 3307)),
            threads: None,
            max_connections: 100_000,
            login_timeout: Duration::from_secs(10),
            stall_timeout: Duration::from_secs(60),
            max_packet: ByteSize::gib(1),
            drain_timeout: Duration::from_secs(30),
        }
    }
}

/// `[backend]`: the shared server.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct BackendSettings {
    /// Connections to the server, fairgate's own included. Lowered to fit the server's `max_connections`.
    pub max_connections: u32,
    /// How long connecting and logging in to the server may take.
    #[serde(with = "humantime_serde")]
    pub connect_timeout: Duration,
    /// How long an unused pooled connection stays open.
    #[serde(with = "humantime_serde")]
    pub idle_timeout: Duration,
    /// The server's cores, to tell time lost to other tenants from work. The default is this machine's.
    pub cores: Option<u32>,
}

impl Default for BackendSettings {
    fn default() -> Self {
        Self {
            max_connections: 100,
            connect_timeout: Duration::from_secs(5),
            idle_timeout: Duration::from_secs(60),
            cores: None,
        }
    }
}

/// Where the shared server listens.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum BackendAddress {
    Tcp { host: String, port: u16 },
    Unix(PathBuf),
}
