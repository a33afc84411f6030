//! The backend connections that all tenants share. A client first gets a [`Slot`], then turns it into a
//! [`Lease`] on the idle connection that needs the least work to match it.

mod lease;
mod slots;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use lease::{Lease, Need, Slot, Wanted};
use parking_lot::Mutex;
use slots::Slots;
use tokio::sync::oneshot;

use crate::backend::{Connection, Connector};
use crate::mysql::client::{Client, Signal};
use crate::protocol::Capabilities;
use crate::tenant::{LoginId, TenantId};

/// A connection logs in again at this age, so that changed grants and server defaults reach it.
const MAX_LOGIN_AGE: Duration = Duration::from_secs(60);

pub struct Pool {
    connector: Arc<Connector>,
    state: Mutex<State>,
}

struct State {
    slots: Slots<oneshot::Sender<()>>,
    /// The longest idle first.
    #[expect(clippy::vec_box, reason = "a connection moves in and out at every statement")]
    idle: Vec<Box<Pooled>>,
    /// Clients that keep a connection only in case their next command needs what the last one left there.
    lingering: Vec<Arc<Client>>,
}

struct Pooled {
    connection: Connection,
    login: LoginId,
    capabilities: Capabilities,
    epoch: u64,
    idle_since: Instant,
}

#[derive(Debug, Clone, Copy)]
pub struct PoolUsage {
    pub size: u32,
    pub lent: u32,
    pub idle: u32,
    pub waiting: u32,
}

/// The work needed before a connection can serve a client, least first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Exact,
    Switch,
    ChangeUser,
    Reconnect,
}

impl Pooled {
    fn fit(&self, wanted: &Wanted<'_>, now: Instant) -> Fit {
        let (connection, context) = (&self.connection, wanted.context);
        let any_database = wanted.need == Need::AnyDatabase;
        if self.capabilities != wanted.capabilities || wanted.need == Need::Unused {
            Fit::Reconnect
        } else if self.login != wanted.login.id
            || self.epoch != wanted.epoch
            || now.saturating_duration_since(connection.logged_in_at) > MAX_LOGIN_AGE
            // Only a new login leaves a database.
            || context.database.is_none() && connection.database.is_some() && !any_database
        {
            Fit::ChangeUser
        } else if connection.has_settings(&context.settings)
            && connection.multi_statements == context.multi_statements
            && (any_database || connection.database == context.database)
        {
            Fit::Exact
        } else {
            Fit::Switch
        }
    }

    /// Whether the server may be about to close it for idleness.
    fn is_near_timeout(&self, now: Instant) -> bool {
        let idle = now.saturating_duration_since(self.idle_since);
        self.connection.settings.as_ref().is_some_and(|settings| idle > settings.wait_timeout / 2)
    }
}

impl State {
    fn grant(&mut self) {
        while let Some(waiter) = self.slots.grant_next() {
            // A waiter that has gone gives the slot back when its `Slot` drops.
            let _ = waiter.send(());
        }
    }

    fn reclaim(&mut self) {
        self.lingering.drain(..).for_each(|client| client.signal(Signal::RECLAIM));
    }

    /// Takes the best idle connection, unless opening another is better and there is room.
    fn pick(&mut self, wanted: &Wanted<'_>, now: Instant) -> Option<(Box<Pooled>, Fit)> {
        let mut best: Option<(usize, Fit)> = None;
        for (index, pooled) in self.idle.iter().enumerate().rev() {
            let fit = pooled.fit(wanted, now);
            // Its own most recent connection is warmest; of others', the longest idle is missed least.
            if best.is_none_or(|(_, best)| fit < best || fit == best && fit >= Fit::ChangeUser) {
                best = Some((index, fit));
            }
            if fit == Fit::Exact {
                break;
            }
        }
        let has_room = self.idle.len() as u32 + self.slots.lent() <= self.slots.size();
        let (index, fit) = best.filter(|(_, fit)| *fit <= Fit::Switch || !has_room)?;
        Some((self.idle.remove(index), fit))
    }
}

impl Pool {
    pub fn new(connector: Arc<Connector>, size: u32) -> Self {
        Self {
            connector,
            state: Mutex::new(State { slots: Slots::new(size), idle: Vec::new(), lingering: Vec::new() }),
        }
    }

    /// Lets a client keep its connection until it gets [`Signal::RECLAIM`]. Refused while anyone waits for one.
    pub fn linger(&self, client: &Arc<Client>) -> bool {
        let mut state = self.state.lock();
        let is_allowed = state.slots.waiting() == 0;
        if is_allowed && !client.is_marked(Signal::LINGERING) {
            client.mark(Signal::LINGERING);
            state.lingering.push(client.clone());
        }
        is_allowed
    }

    /// Takes back lingering connections, and closes those that are dead, unused or beyond `size`.
    pub fn sweep(&self, size: u32, now: Instant) {
        let idle_timeout = self.connector.settings.load().idle_timeout;
        let mut state = self.state.lock();
        state.slots.resize(size);
        state.grant();
        state.reclaim();
        let mut surplus = (state.idle.len() as u32 + state.slots.lent()).saturating_sub(size);
        state.idle.retain_mut(|pooled| {
            let keep = surplus == 0
                && now.saturating_duration_since(pooled.idle_since) < idle_timeout
                && !pooled.is_near_timeout(now)
                && pooled.connection.wire.is_quiet();
            surplus = surplus.saturating_sub(1);
            keep
        });
    }

    pub fn close_idle(&self, of: impl Fn(LoginId) -> bool) {
        self.state.lock().idle.retain(|pooled| !of(pooled.login));
    }

    pub fn is_starving(&self) -> bool {
        self.state.lock().slots.is_starving()
    }

    pub fn held_by(&self, tenant: TenantId) -> u32 {
        self.state.lock().slots.held_by(tenant)
    }

    /// The tenants that hold or wait for a connection.
    pub fn holders(&self) -> Vec<TenantId> {
        self.state.lock().slots.holders()
    }

    pub fn usage(&self) -> PoolUsage {
        let state = self.state.lock();
        let slots = &state.slots;
        PoolUsage {
            size: slots.size(),
            lent: slots.lent(),
            idle: state.idle.len() as u32,
            waiting: slots.waiting(),
        }
    }
}
