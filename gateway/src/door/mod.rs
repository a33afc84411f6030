//! The front that the Redis and memcached ports share: accepting, TLS, logins, limits and closing.
//!
//! A protocol gets a [`Connection`] and loops: `fill`, parse, `admit`, run, `flush`. The door's clients are kept
//! apart from the MySQL port's, so SHOW PROCESSLIST and KILL do not see them, and each port has limits of its own.

mod accept;
mod backlog;
mod connection;
mod login;
mod metrics;
mod seats;

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

pub use connection::{Connection, End};
use fairgate_config::Config;
pub use login::Cut;
pub use seats::Seats;

use crate::gateway::Gateway;
use crate::mysql::client::{Client, Signal};
use crate::mysql::listener::Doorway;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Redis,
    Memcached,
}

impl Protocol {
    pub const ALL: [Self; 2] = [Self::Redis, Self::Memcached];

    pub fn name(self) -> &'static str {
        match self {
            Self::Redis => "redis",
            Self::Memcached => "memcached",
        }
    }
}

/// One protocol's port, on all of its addresses.
#[derive(Default)]
pub struct Door {
    doorway: Arc<Doorway>,
    max_connections: AtomicU32,
}

impl Gateway {
    fn door(&self, protocol: Protocol) -> &Door {
        &self.doors[protocol as usize]
    }

    pub(crate) fn configure_doors(&self, config: &Config) {
        let limits = [config.redis.max_connections, config.memcached.max_connections];
        for (door, limit) in self.doors.iter().zip(limits) {
            door.max_connections.store(limit, Relaxed);
        }
        self.caches.set_total(config.memcached.memory.as_u64());
    }

    /// On both ports, logged in or not.
    pub(crate) fn door_client_count(&self) -> usize {
        self.doors.iter().map(|door| door.doorway.count()).sum()
    }

    pub(crate) fn for_each_door_client(&self, mut visit: impl FnMut(&Client)) {
        self.doors.iter().for_each(|door| door.doorway.for_each_logging_in(&mut visit));
        self.all_budgets().iter().for_each(|budget| budget.seats.for_each(&mut visit));
    }

    /// Closes those that are past the login timeout or the stall timeout.
    pub(crate) fn close_overdue_door_clients(&self, now: Instant) {
        self.for_each_door_client(|client| {
            if client.has_idled_too_long(now) {
                client.signal(Signal::CLOSE);
            }
        });
    }
}
