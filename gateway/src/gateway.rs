//! The data plane, as the control plane sees it.
#![allow(unused)]

use std::sync::Arc;
use std::time::Duration;

use fairgate_config::{BackendAddress, BackendSettings, MysqlSettings};
use tokio::sync::mpsc;

use crate::tenant::{Account, Ban, Directory, TenantId};

/// The most connections that the control plane may hold to the backend; the pool leaves room for them.
pub const CONTROL_CONNECTIONS: u32 = 2;

pub struct Gateway;

/// What a tenant uses now.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
pub struct Usage {
    pub client_connections: u32,
    pub backend_connections: u32,
    pub running: u32,
    pub queued: u32,
    pub time_sum_seconds: f64,
    pub slow_statements: u32,
    pub slow_seconds: f64,
    /// As last measured; `None` before the tenant's first statement.
    pub bytes: Option<u64>,
    /// Clients that keep a backend connection to themselves, by reason.
    pub pinned: std::collections::BTreeMap<String, u32>,
}

impl Gateway {
    /// Connects to the backend as `admin` and starts the relay's own threads.
    /// Automatic bans are in force at once, and are sent to `bans` to be stored.
    pub async fn start(
        address: BackendAddress,
        admin: Account,
        mysql: &MysqlSettings,
        backend: &BackendSettings,
        bans: mpsc::UnboundedSender<(TenantId, Ban)>,
    ) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self))
    }

    /// Starts accepting clients.
    pub fn listen(self: &Arc<Self>, listener: std::net::TcpListener) -> std::io::Result<()> {
        Ok(())
    }

    /// Applies to open connections at their next command. Those of a removed login are closed.
    pub fn set_directory(&self, directory: Arc<Directory>) {}

    pub fn reconfigure(&self, mysql: &MysqlSettings, backend: &BackendSettings) {}

    pub fn usage(&self, tenant: TenantId) -> Usage {
        Usage::default()
    }

    /// Whether the backend answers, so that logins work.
    pub fn is_ready(&self) -> bool {
        true
    }

    /// Every metric, in Prometheus's text format.
    pub fn metrics(&self) -> String {
        String::new()
    }

    /// Stops accepting, lets open transactions end within the drain timeout, and closes every connection.
    pub async fn shut_down(&self) {}
}
