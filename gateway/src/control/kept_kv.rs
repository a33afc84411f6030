//! Key-value data and logs that belong to no tenant: a dropped one's, or that of one which this control database never knew.
//!
//! Only a DBA's order erases it. The order is noted with the drop, so it is carried out whatever crashes in between.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use fairgate_kvdb::Error;
use tracing::{info, warn};

use super::Control;
use super::command::Command;
use super::error::{ControlError, Result};
use super::record::KeptKv;

const CHECK_EVERY: Duration = Duration::from_secs(2);
/// A write that was under way at the drop can land after the erasure, so a note outlasts its data by this much.
const LATE_WRITES: Duration = Duration::from_secs(60);

impl Control {
    /// The store's id of each, with what is known of its tenant.
    pub async fn kept_kv(&self) -> Result<Vec<(u64, Option<KeptKv>)>> {
        let mut registry = self.registry.lock().await;
        let mut ids = self.stored_ids()?;
        for entry in registry.entries() {
            ids.remove(&entry.tenant.store_id);
        }
        let notes = registry.store.kept_kv().await?;
        let mut notes: HashMap<_, _> = notes.into_iter().map(|note| (note.id, note)).collect();
        Ok(ids.into_iter().map(|id| (id, notes.remove(&id))).collect())
    }

    /// Fails for the id of a tenant that exists.
    pub async fn find_kept_kv(&self, id: u64) -> Result<Option<KeptKv>> {
        let found = self.kept_kv().await?.into_iter().find(|(kept, _)| *kept == id);
        found.map(|(_, note)| note).ok_or_else(|| {
            ControlError::Missing(format!(
                "no data is kept as {id:016x}; `fairgate kv kept list` shows what is"
            ))
        })
    }

    pub async fn erase_kv(&self, id: u64) -> Result<()> {
        if self.stored_ids()?.contains(&id) {
            self.gateway.kv.tenant(id).erase().await?;
            self.gateway.logs.erase(id).await.map_err(|refusal| ControlError::Internal(refusal.message))?;
            info!(id = format!("{id:016x}"), "erased a dropped tenant's key-value data and logs");
        }
        Ok(())
    }

    pub async fn keep_erasing_kv(self: Arc<Self>) {
        loop {
            if let Ok(stored) = self.stored_ids()
                && let Err(error) = self.follow_kv_notes(&stored).await
            {
                warn!(%error, "cannot erase a dropped tenant's key-value data yet");
            }
            tokio::time::sleep(CHECK_EVERY).await;
        }
    }

    async fn follow_kv_notes(&self, stored: &BTreeSet<u64>) -> Result<()> {
        let notes = self.registry.lock().await.store.kept_kv().await?;
        for KeptKv { id, dropped_at, is_to_be_erased, .. } in notes {
            if stored.contains(&id) && is_to_be_erased {
                self.erase_kv(id).await?;
            } else if !stored.contains(&id) && dropped_at.elapsed().is_ok_and(|age| age > LATE_WRITES) {
                self.commit(&mut *self.registry.lock().await, &[Command::ForgetKeptKv { id }]).await?;
            }
        }
        Ok(())
    }

    /// A store that is not open would seem empty.
    pub(super) fn stored_ids(&self) -> Result<BTreeSet<u64>> {
        let store = &self.gateway.kv;
        let ids = store.is_open().then(|| store.tenants()).filter(|_| store.is_open());
        let (ids, with_logs) = ids.zip(self.gateway.logs.tenants()).ok_or(Error::Unavailable)?;
        Ok(ids.into_iter().chain(with_logs).collect())
    }
}
