//! Tenants' saved log queries. They go when their tenant does.

use sqlx::query_as;

use super::console_command::{ConsoleCommand, from_json};
use super::error::{ControlError, Result};
use super::registry::Registry;
use super::{Control, names};
use crate::http::types::{Dashboard, SaveDashboard};

const MAX_DASHBOARDS: usize = 50;
const MAX_PANELS: usize = 50;

impl Registry {
    async fn dashboards(&mut self, tenant: &str) -> Result<(u64, Vec<Dashboard>)> {
        let id = self.entry(tenant)?.record.id;
        let select = query_as("SELECT name, revision, panels FROM dashboards WHERE tenant = ? ORDER BY name");
        let rows: Vec<(_, _, String)> = select.bind(id.cast_signed()).fetch_all(&mut self.store.0).await?;
        let read = |(name, revision, panels): (_, _, String)| {
            Ok(Dashboard { name, revision, panels: from_json(&panels)? })
        };
        Ok((id, rows.into_iter().map(read).collect::<Result<_>>()?))
    }
}

impl Control {
    pub async fn dashboards(&self, tenant: &str) -> Result<Vec<Dashboard>> {
        Ok(self.registry.lock().await.dashboards(tenant).await?.1)
    }

    pub async fn save_dashboard(&self, tenant: &str, name: String, new: SaveDashboard) -> Result<Dashboard> {
        names::check_dashboard(&name)?;
        if new.panels.len() > MAX_PANELS {
            return Err(ControlError::Invalid(format!("a dashboard has at most {MAX_PANELS} panels")));
        }
        let mut registry = self.registry.lock().await;
        let (id, all) = registry.dashboards(tenant).await?;
        let revision = all.iter().find(|known| known.name == name).map_or(0, |known| known.revision);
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
        let (id, all) = registry.dashboards(tenant).await?;
        let missing = || ControlError::Missing(format!("tenant `{tenant}` has no dashboard `{name}`"));
        let removed = all.into_iter().find(|known| known.name == name).ok_or_else(missing)?;
        registry
            .apply_console([ConsoleCommand::SetDashboard { tenant: id, name, panels: None }])
            .await
            .map(|()| removed)
    }
}
