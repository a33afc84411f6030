//! Tenants' saved log queries. They go when their tenant does.

use sqlx::query_as;

use super::console_command::{ConsoleCommand, from_json};
use super::error::{ControlError, Result};
use super::registry::Registry;
use super::{Control, names};
use crate::http::types::{Dashboard, SaveDashboard};
use crate::tenant::TenantId;

const MAX_DASHBOARDS: usize = 50;
const MAX_PANELS: usize = 50;

/// A name, a revision and the panels as JSON.
type Row = (String, u64, String);

fn read((name, revision, panels): Row) -> Result<Dashboard> {
    Ok(Dashboard { name, revision, panels: from_json(&panels)? })
}

impl Registry {
    /// One, if it exists, or with `None` all.
    async fn dashboards(&mut self, tenant: &str, only: Option<&str>) -> Result<Vec<Row>> {
        let sql = "SELECT name, revision, panels FROM dashboards WHERE tenant = ?1 AND (?2 IS NULL OR name = ?2) ORDER BY name";
        let select = query_as(sql).bind(self.entry(tenant)?.record.id.cast_signed()).bind(only);
        Ok(select.fetch_all(&mut self.store.0).await?)
    }
}

impl Control {
    pub async fn dashboards(&self, tenant: &str) -> Result<Vec<Dashboard>> {
        let rows = self.registry.lock().await.dashboards(tenant, None).await?;
        rows.into_iter().map(read).collect()
    }

    /// With `own`, the name must still be that tenant's.
    pub async fn save_dashboard(
        &self,
        tenant: &str,
        own: Option<TenantId>,
        name: String,
        new: SaveDashboard,
    ) -> Result<Dashboard> {
        names::check_dashboard(&name)?;
        if new.panels.len() > MAX_PANELS {
            return Err(ControlError::Invalid(format!("a dashboard has at most {MAX_PANELS} panels")));
        }
        let mut registry = self.registry.lock().await;
        let id = Some(registry.entry(tenant)?.record.id).filter(|id| own.is_none_or(|own| own.0 == *id));
        let id = id.ok_or_else(|| ControlError::NoSuchTenant(tenant.into()))?;
        let select =
            query_as("SELECT name, revision FROM dashboards WHERE tenant = ?").bind(id.cast_signed());
        let all: Vec<(String, u64)> = select.fetch_all(&mut registry.store.0).await?;
        let revision = all.iter().find(|(known, _)| *known == name).map_or(0, |(_, revision)| *revision);
        if new.revision.is_some_and(|read| read != revision) {
            return Err(ControlError::Conflict(format!(
                "someone else has changed the dashboard `{name}`; load it again"
            )));
        }
        if revision == 0 && all.len() >= MAX_DASHBOARDS {
            return Err(ControlError::Conflict(format!(
                "tenant `{tenant}` has {MAX_DASHBOARDS} dashboards; remove some"
            )));
        }
        let panels = Some(serde_json::json!(new.panels).to_string());
        registry
            .apply_console([ConsoleCommand::SetDashboard { tenant: id, name: name.clone(), panels }])
            .await?;
        Ok(Dashboard { name, revision: revision + 1, panels: new.panels })
    }

    pub async fn remove_dashboard(&self, tenant: &str, name: String) -> Result<Dashboard> {
        let mut registry = self.registry.lock().await;
        let (id, mut found) =
            (registry.entry(tenant)?.record.id, registry.dashboards(tenant, Some(&name)).await?);
        let missing = || ControlError::Missing(format!("tenant `{tenant}` has no dashboard `{name}`"));
        let removed = read(found.pop().ok_or_else(missing)?)?;
        registry
            .apply_console([ConsoleCommand::SetDashboard { tenant: id, name, panels: None }])
            .await
            .map(|()| removed)
    }
}
