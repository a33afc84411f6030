//! What the logins of all clients share, and what passes between them and the control plane.

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;

use arc_swap::ArcSwap;
use secrecy::SecretString;
use tokio::sync::{Mutex, mpsc, oneshot};

use super::client::Signal;
use super::passthrough::Passages;
use super::throttle::Throttle;
use crate::gateway::Gateway;
use crate::tenant::{Directory, LoginId, TenantId, Verifier};

const MAX_WAITING_CHANGES: usize = 64;

pub struct Logins {
    pub throttle: Throttle,
    pub passages: ArcSwap<Passages>,
    /// Each client that passes through holds a clone.
    pub(super) passing: std::sync::Arc<()>,
    pub(super) change_sender: mpsc::Sender<PasswordChange>,
    /// For the control plane.
    pub changes: Mutex<mpsc::Receiver<PasswordChange>>,
}

/// A password that a client has set for its own login.
pub struct PasswordChange {
    pub tenant: String,
    pub login: LoginId,
    pub verifier: Verifier,
    /// Unless the client sent only its hash.
    pub password: Option<SecretString>,
    /// Dropped if the change was not stored.
    pub stored: oneshot::Sender<()>,
}

impl Default for Logins {
    fn default() -> Self {
        let (change_sender, changes) = mpsc::channel(MAX_WAITING_CHANGES);
        Self {
            throttle: Throttle::default(),
            passages: ArcSwap::default(),
            passing: Default::default(),
            change_sender,
            changes: Mutex::new(changes),
        }
    }
}

impl Gateway {
    /// Makes a tenant's pooled connections log in again, since a session keeps the privileges that it began with.
    pub(crate) fn renew_connections(&self, tenant: TenantId) {
        if let Some(budget) = self.budgets.get(&tenant) {
            budget.epoch.fetch_add(1, Relaxed);
        }
    }

    /// Ends what rests on passwords that the server has changed since `old`. Without the new one, a client
    /// could never get another backend connection, so it is closed after its transaction.
    pub(crate) fn retire_passwords(&self, old: &Directory) {
        let mut stranded = HashSet::new();
        for before in old.logins.values().flatten().filter(|login| login.adopted) {
            if let Some(now) = self.current_login(before).filter(|now| now.verifier != before.verifier) {
                self.renew_connections(now.tenant);
                stranded.extend(now.account.key().is_none().then_some(now.id));
            }
        }
        if stranded.is_empty() {
            return;
        }
        self.pool.close_idle(|login| stranded.contains(&login));
        self.for_each_client(|client| {
            if client.identity.lock().login.as_ref().is_some_and(|login| stranded.contains(&login.id)) {
                client.signal(Signal::DRAIN);
            }
        });
    }
}
