//! What the routes work with.

use std::sync::Arc;

use governor::DefaultKeyedRateLimiter;
use tokio::sync::Semaphore;

use super::access::{Guesses, Tokens, tenant_rates};
use super::kv::MAX_TRANSFERS;
use crate::alarms::Alarms;
use crate::bypass::Bypass;
use crate::control::Control;
use crate::demo::Traffic;
use crate::gateway::Gateway;
use crate::history::History;
use crate::load::Load;
use crate::tenant::TenantId;

const MAX_PENDING_CHANGES: usize = 256;

/// The tasks that keep the answers to a DBA's questions.
#[derive(Clone)]
pub(crate) struct Records {
    pub history: Arc<History>,
    pub load: Arc<Load>,
    pub alarms: Arc<Alarms>,
    pub bypass: Arc<Bypass>,
}

pub struct Api {
    pub(super) control: Arc<Control>,
    pub(super) gateway: Arc<Gateway>,
    pub(super) history: Arc<History>,
    pub(super) load: Arc<Load>,
    pub(super) alarms: Arc<Alarms>,
    pub(super) bypass: Arc<Bypass>,
    pub(super) demo: Option<Traffic>,
    pub(super) tokens: Tokens,
    pub(super) guesses: Guesses,
    pub(super) tenant_rates: DefaultKeyedRateLimiter<TenantId>,
    pub(super) transfers: Arc<Semaphore>,
    pub(super) pending_changes: Arc<Semaphore>,
}

impl Api {
    pub(crate) fn new(
        control: Arc<Control>,
        gateway: Arc<Gateway>,
        Records { history, load, alarms, bypass }: Records,
        demo: Option<Traffic>,
        tokens: Tokens,
    ) -> Self {
        let [transfers, pending_changes] =
            [MAX_TRANSFERS, MAX_PENDING_CHANGES].map(|slots| Semaphore::new(slots).into());
        Self {
            control,
            gateway,
            history,
            load,
            alarms,
            bypass,
            demo,
            tokens,
            guesses: Guesses::default(),
            tenant_rates: tenant_rates(),
            transfers,
            pending_changes,
        }
    }
}
