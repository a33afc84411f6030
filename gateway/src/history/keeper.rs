//! Carries incidents from the tenants' memory to the history file, away from the relay's threads.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::Mutex;
use tracing::{error, info};

use super::incident::{Incident, IncidentId};
use super::store::{BOUNDS, Filter, Store, Stored};
use crate::gateway::Gateway;
use crate::tenant::Tenant;

const WRITE_EVERY: Duration = Duration::from_secs(1);
const WRITES_A_PRUNING: u64 = 60;
/// While the file cannot be written, further incidents are lost.
const MAX_UNWRITTEN: usize = 50_000;

pub struct History {
    gateway: Arc<Gateway>,
    state: Mutex<State>,
}

struct State {
    store: Store,
    unwritten: HashMap<IncidentId, (Arc<Tenant>, Incident)>,
    is_failing: bool,
}

impl History {
    pub fn start(store: Store, gateway: Arc<Gateway>) -> Arc<Self> {
        let state = Mutex::new(State { store, unwritten: HashMap::new(), is_failing: false });
        let history = Arc::new(Self { gateway, state });
        tokio::spawn(history.clone().keep());
        history
    }

    async fn keep(self: Arc<Self>) {
        for round in 0..u64::MAX {
            if round % WRITES_A_PRUNING == 0
                && let Err(error) = self.state.lock().await.store.prune(BOUNDS, SystemTime::now()).await
            {
                error!(%error, "cannot remove old incidents from the history");
            }
            tokio::time::sleep(WRITE_EVERY).await;
            self.write().await;
        }
    }

    /// Writes all that has happened so far. What a failed or cancelled call leaves is written by the next.
    pub async fn write(&self) {
        let State { store, unwritten, is_failing } = &mut *self.state.lock().await;
        let now = SystemTime::now();
        for budget in self.gateway.all_budgets() {
            let changes = budget.incidents.lock().take_changes(now);
            for incident in changes {
                if unwritten.len() < MAX_UNWRITTEN || unwritten.contains_key(&incident.id) {
                    unwritten.insert(incident.id, (budget.tenant(), incident));
                }
            }
        }
        if unwritten.is_empty() {
            return;
        }
        let outcome = store.write(unwritten.values()).await;
        match (std::mem::replace(is_failing, outcome.is_err()), &outcome) {
            (false, Err(error)) => error!(%error, "cannot write the history; new incidents wait in memory"),
            (true, Ok(())) => info!("the history is written again"),
            _ => {}
        }
        if outcome.is_ok() {
            *unwritten = HashMap::new();
        }
    }

    /// Also finds what happened a moment ago.
    pub async fn find(&self, filter: &Filter) -> sqlx::Result<Vec<Stored>> {
        self.write().await;
        self.state.lock().await.store.find(filter).await
    }
}
