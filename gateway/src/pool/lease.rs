//! A claim on the pool, and the borrowed connection that it becomes. Both clean up when dropped.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Instant;

use tokio::sync::oneshot;

use super::slots::Ticket;
use super::{Fit, Pool, Pooled};
use crate::backend::{BackendError, Connection};
use crate::protocol::Capabilities;
use crate::sql::settings::Context;
use crate::tenant::{Login, TenantId};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Usual,
    /// The statement does not depend on the current database.
    AnyDatabase,
    /// The statement reads the connection's counters, which must not show other clients' work.
    Unused,
}

/// The connection that a client needs.
pub struct Wanted<'a> {
    pub login: &'a Arc<Login>,
    /// The login with its latest password, which may have changed since the client logged in.
    pub current_login: &'a (dyn Fn() -> Option<Arc<Login>> + Sync),
    /// The client's part of [`Capabilities::POOL_KEY`].
    pub capabilities: Capabilities,
    pub context: &'a Context,
    pub need: Need,
    /// A connection of another epoch has outdated defaults or a dropped database.
    pub epoch: u64,
    /// Whether a new connection starts with state of the server's making, which only a change of user drops.
    pub has_init_connect: &'a (dyn Fn() -> bool + Sync),
}

/// The right to one backend connection, or a place in the queue for it.
pub struct Slot {
    pool: Arc<Pool>,
    tenant: TenantId,
    queued: Option<(Ticket, oneshot::Receiver<()>)>,
    /// Goes back to the pool with the slot.
    returned: Option<Box<Pooled>>,
}

impl Slot {
    pub fn request(pool: &Arc<Pool>, tenant: TenantId, cap: u32) -> Self {
        let mut receiver = None;
        let mut state = pool.state.lock();
        let ticket = state.slots.request(tenant, cap, || {
            let (sender, granted) = oneshot::channel();
            receiver = Some(granted);
            sender
        });
        if ticket.is_some() {
            // The tenant's cap may have just been raised.
            state.grant();
            state.reclaim();
        }
        drop(state);
        Self { pool: pool.clone(), tenant, queued: ticket.zip(receiver), returned: None }
    }

    /// A second slot for a client that holds one, and so must not wait.
    pub fn spare(pool: &Arc<Pool>, tenant: TenantId, cap: u32) -> Option<Self> {
        let is_granted = pool.state.lock().slots.request_spare(tenant, cap);
        is_granted.then(|| Self { pool: pool.clone(), tenant, queued: None, returned: None })
    }

    pub fn is_granted(&self) -> bool {
        self.queued.is_none()
    }

    pub async fn granted(&mut self) {
        if let Some((_, granted)) = &mut self.queued {
            let _ = granted.await;
            self.queued = None;
        }
    }

    /// Makes a connection ready for the client. If its database cannot be selected, the connection has none.
    pub async fn lease(self, wanted: &Wanted<'_>, now: Instant) -> Result<Lease, BackendError> {
        let picked = loop {
            let Some((mut pooled, fit)) = self.pool.state.lock().pick(wanted, now) else { break None };
            if fit != Fit::Reconnect && !pooled.is_near_timeout(now) && pooled.connection.wire.is_quiet() {
                break Some((pooled, fit));
            }
        };
        let pooled = match picked {
            Some((pooled, Fit::Exact)) => pooled,
            picked => Box::pin(self.prepare(picked, wanted)).await?,
        };
        Ok(Lease { parts: Some((self, pooled)), login: wanted.login.clone(), is_dirty: false })
    }

    async fn prepare(
        &self,
        picked: Option<(Box<Pooled>, Fit)>,
        wanted: &Wanted<'_>,
    ) -> Result<Box<Pooled>, BackendError> {
        let login = (wanted.current_login)().unwrap_or_else(|| wanted.login.clone());
        let (connector, context, account) = (&self.pool.connector, wanted.context, &login.account);
        if let Some((mut pooled, fit)) = picked {
            let reuse = async {
                if fit == Fit::ChangeUser {
                    connector.change_user(&mut pooled.connection, account).await?;
                }
                pooled.connection.switch_to(context).await
            };
            match reuse.await {
                Ok(())
                    if wanted.need == Need::AnyDatabase
                        || pooled.connection.database.is_none()
                        || pooled.connection.is_in(context) =>
                {
                    (pooled.login, pooled.epoch) = (wanted.login.id, wanted.epoch);
                    return Ok(pooled);
                }
                Err(BackendError::TimedOut) => return Err(BackendError::TimedOut),
                // Nothing of the client's has run yet, so a new connection can be tried safely.
                _ => {}
            }
        }
        let mut capabilities = wanted.capabilities;
        capabilities.set(Capabilities::MULTI_STATEMENTS, context.multi_statements);
        let mut connection = connector.connect(account, capabilities).await?;
        if (wanted.has_init_connect)() {
            connector.change_user(&mut connection, account).await?;
        }
        connection.switch_to(context).await?;
        let (login, capabilities, epoch) = (wanted.login.id, wanted.capabilities, wanted.epoch);
        Ok(Box::new(Pooled { connection, login, capabilities, epoch, idle_since: Instant::now() }))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut state = self.pool.state.lock();
        state.idle.extend(self.returned.take());
        state.slots.release(self.tenant, self.queued.as_ref().map(|(ticket, _)| *ticket));
        state.grant();
    }
}

pub struct Lease {
    /// `None` only while dropping.
    parts: Option<(Slot, Box<Pooled>)>,
    login: Arc<Login>,
    /// The connection has state that the gateway cannot undo, and must log in again before it is shared.
    pub is_dirty: bool,
}

impl Lease {
    /// Gives the connection back once the server has rolled back and dropped all that it held.
    pub async fn reset(mut self) {
        if let Some((slot, pooled)) = self.parts.take() {
            reset(slot, pooled, &self.login).await;
        }
    }

    pub fn close(mut self) {
        if let Some((slot, pooled)) = self.parts.take() {
            drop(pooled);
            drop(slot);
        }
    }
}

async fn reset(slot: Slot, mut pooled: Box<Pooled>, login: &Login) {
    if pooled.connection.unanswered == 0
        && slot.pool.connector.change_user(&mut pooled.connection, &login.account).await.is_ok()
    {
        give_back(slot, pooled);
    }
}

fn give_back(mut slot: Slot, mut pooled: Box<Pooled>) {
    pooled.idle_since = Instant::now();
    slot.returned = Some(pooled);
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some((slot, pooled)) = self.parts.take() else { return };
        // An unread answer would reach the next borrower, and a panic leaves the state in doubt.
        if pooled.connection.unanswered > 0 || std::thread::panicking() {
            drop(pooled);
        } else if !self.is_dirty {
            give_back(slot, pooled);
        } else if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let login = self.login.clone();
            runtime.spawn(async move { reset(slot, pooled, &login).await });
        }
    }
}

impl Deref for Lease {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.parts.as_ref().expect("a lease has its connection until it drops").1.connection
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.parts.as_mut().expect("a lease has its connection until it drops").1.connection
    }
}
