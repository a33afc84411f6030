//! Who changed what. It is in the control database, so it is synced and cannot be deleted apart from the tenants.

use std::net::IpAddr;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::QueryBuilder;
use utoipa::ToSchema;

use super::Control;
use super::console_command::{ConsoleCommand, from_json};
use super::error::Result;
use crate::http::types::Role;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Via {
    Console,
    Api,
    Cli,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AuditEntry {
    pub time: SystemTime,
    pub who: String,
    pub role: Role,
    pub via: Via,
    pub unix_user: Option<String>,
    pub address: IpAddr,
    pub action: String,
    pub tenant: Option<String>,
    pub details: Value,
}

pub struct AuditFilter {
    pub tenant: Option<String>,
    pub who: Option<String>,
    pub before: Option<u64>,
    pub limit: u32,
}

impl AuditEntry {
    pub(super) fn by_tenant(&self) -> Option<&str> {
        self.tenant.as_deref().filter(|_| self.role == Role::Tenant)
    }
}

impl Control {
    /// The change has been made, so an entry that cannot be stored goes to the log.
    pub async fn audit(&self, entry: AuditEntry) {
        if let Err(error) =
            self.registry.lock().await.apply_console([ConsoleCommand::Audit(entry.clone())]).await
        {
            tracing::error!(%error, entry.who, entry.action, entry.tenant, "cannot add to the audit trail");
        }
    }

    /// With their ids, the latest first.
    pub async fn audit_trail(&self, filter: AuditFilter) -> Result<Vec<(u64, AuditEntry)>> {
        let mut sql = QueryBuilder::new("SELECT id, entry FROM audit WHERE id < ");
        sql.push_bind(filter.before.and_then(|id| i64::try_from(id).ok()).unwrap_or(i64::MAX));
        for (column, value) in [(" AND tenant = ", filter.tenant), (" AND who = ", filter.who)] {
            if let Some(value) = value {
                sql.push(column).push_bind(value);
            }
        }
        sql.push(" ORDER BY id DESC LIMIT ").push_bind(filter.limit);
        let rows: Vec<(u64, String)> =
            sql.build_query_as().fetch_all(&mut self.registry.lock().await.store.0).await?;
        rows.into_iter().map(|(id, entry)| Ok((id, from_json(&entry)?))).collect()
    }
}
