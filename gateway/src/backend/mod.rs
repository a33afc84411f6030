//! The shared server: connections to it, what it says of itself, and the gateway's own queries.

pub mod activity;
mod admin;
mod connection;
mod connector;
mod facts;
mod login;
mod statements;
mod tls;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;

pub use admin::AdminLink;
use arc_swap::ArcSwap;
pub use connection::{Connection, Reply};
pub use connector::Connector;
pub use facts::Facts;
use fairgate_config::{BackendAddress, BackendSettings};

use crate::error::{self, Refusal};
use crate::protocol::{ErrorPacket, Malformed};
use crate::tenant::Account;

/// The connections that the data plane opens as the admin: one to watch and kill, one to read catalogs.
pub const ADMIN_CONNECTIONS: u32 = 2;

/// How long the server may take over one of the gateway's own small statements.
const QUERY_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum BackendError {
    #[error("cannot connect to the server: {0}")]
    Unreachable(io::Error),
    #[error("the connection to the server broke: {0}")]
    Broken(#[from] io::Error),
    #[error("the server did not answer in time")]
    TimedOut,
    #[error("the server sent a {0}")]
    Protocol(#[from] Malformed),
    #[error("the server answered {0}")]
    Server(#[from] ErrorPacket),
    #[error("the server asks for the login method {0}; use mysql_native_password or caching_sha2_password")]
    LoginMethod(String),
    #[error("the account on the server is no longer the one that the client logged in to")]
    OtherAccount,
}

impl From<tokio::time::error::Elapsed> for BackendError {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::TimedOut
    }
}

impl BackendError {
    /// What a client is told. The server's own message stays out, since it can name the gateway's address.
    pub fn refusal(&self) -> Refusal {
        match self {
            Self::Unreachable(_) => {
                error::NO_BACKEND.with("The database server is not reachable. Retry shortly.")
            }
            Self::TimedOut => error::BACKEND_TIMEOUT
                .with("The database server did not answer in time. Reconnect and retry."),
            Self::Broken(_) | Self::Protocol(_) => error::BACKEND_FAILED.with(
                "Lost the connection to the database server. A write under way may or may not have been \
                 carried out, and an open transaction was rolled back. Reconnect and check.",
            ),
            Self::Server(ErrorPacket { code: 1040 | 1203 | 1226, .. }) => {
                error::NO_BACKEND.with("The database server allows no more connections. Retry shortly.")
            }
            Self::Server(ErrorPacket { code, .. }) => error::BACKEND_FAILED.with(format!(
                "The database server refused this login's account or settings with error {code}. Ask the DBA."
            )),
            Self::OtherAccount => {
                error::ACCESS_DENIED.with("This account has changed on the database server. Log in again.")
            }
            Self::LoginMethod(_) => error::BACKEND_FAILED
                .with("This account uses a login method that the gateway does not support. Ask the DBA."),
        }
    }
}

pub struct Backend {
    pub connector: Arc<Connector>,
    pub facts: ArcSwap<Facts>,
    /// Kept free of slow queries, so that KILL is prompt.
    pub watch: AdminLink,
    pub catalogs: AdminLink,
    /// The part of the pool that is left to the other process during a takeover.
    pub ceded: AtomicU32,
    is_up: AtomicBool,
}

impl Backend {
    pub async fn connect(
        address: BackendAddress,
        admin: Account,
        settings: &BackendSettings,
    ) -> Result<Self, BackendError> {
        let connector = Arc::new(Connector::new(address, settings).map_err(BackendError::Unreachable)?);
        let watch = AdminLink::new(connector.clone(), admin.clone());
        let catalogs = AdminLink::new(connector.clone(), admin);
        let facts = ArcSwap::from_pointee(Facts::load(&watch, 0).await?);
        Ok(Self { connector, facts, watch, catalogs, ceded: AtomicU32::new(0), is_up: AtomicBool::new(true) })
    }

    pub fn is_up(&self) -> bool {
        self.is_up.load(Ordering::Relaxed)
    }

    pub fn has_init_connect(&self) -> bool {
        !self.facts.load().init_connect.is_empty()
    }

    /// Asks whether the server answers, and reloads the facts if it has changed.
    pub async fn check(&self) -> Result<(), BackendError> {
        let result = async {
            let facts = self.facts.load_full();
            if !facts.is_current(&self.watch).await? {
                self.facts.store(Arc::new(Facts::load(&self.watch, facts.generation + 1).await?));
            }
            Ok(())
        }
        .await;
        match (self.is_up.swap(result.is_ok(), Ordering::Relaxed), &result) {
            (true, Err(error)) => tracing::error!(%error, "the backend is down"),
            (false, Ok(())) => tracing::info!("the backend is up again"),
            _ => {}
        }
        result
    }

    /// Stops what a backend connection is running. The caller holds that connection, so no other client is hit.
    pub async fn kill_query(&self, thread: u32) -> Result<(), BackendError> {
        self.kill("QUERY", thread).await
    }

    pub async fn kill_connection(&self, thread: u32) -> Result<(), BackendError> {
        self.kill("CONNECTION", thread).await
    }

    async fn kill(&self, what: &str, thread: u32) -> Result<(), BackendError> {
        let result = self.watch.query(&format!("KILL {what} {thread}")).await;
        result.map(drop).inspect_err(|error| tracing::warn!(%error, "cannot stop a statement"))
    }
}
