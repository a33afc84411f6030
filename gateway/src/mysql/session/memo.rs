//! Repeats the server's answer to a SET or USE that it has just given for the same login, text and settings.
//! Applications send the same few at every connect, and this spares them a backend connection.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Session;
use super::leftovers::{Conditions, Kept};
use crate::admission::cache::Cached;
use crate::admission::shape::{database_id, exact_key};
use crate::protocol::{Capabilities, Status};
use crate::sql::settings::Context;

/// How long a database dropped, or a right revoked, around the gateway can go unnoticed by these statements.
const LIFE: Duration = Duration::from_secs(1);
const MAX_TEXT: usize = 2048;

pub struct Answer {
    packet: Vec<u8>,
    context: Context,
    status: Status,
    expires: Instant,
}

impl Cached for Answer {
    const CAPACITY: u64 = 128;

    fn weight(&self) -> u64 {
        1
    }
}

/// An answer whose effect has yet to be read back.
pub struct Pending {
    pub key: u128,
    pub packet: Vec<u8>,
}

impl Session {
    /// `None` if the answer could depend on more than the key holds.
    pub(super) fn memo_key(&self, command: u8, text: &[u8]) -> Option<u128> {
        if self.lease.is_some()
            || self.repeated_warnings.is_some_and(|count| count > 0)
            || !self.tenant.limits.pooling
            || text.len() > MAX_TEXT
        {
            return None;
        }
        let tracks = self.capabilities.contains(Capabilities::SESSION_TRACK);
        let (settings, database) = (self.context.settings.id, database_id(self.context.database.as_deref()));
        let inputs = [self.login.id.0, settings, database, self.epoch(), command.into(), tracks.into()];
        Some(exact_key(text, xxhash_rust::xxh3::xxh3_64(inputs.map(u64::to_le_bytes).as_flattened())))
    }

    /// Answers from memory, if it can.
    pub(super) fn recall(&mut self, key: u128) -> bool {
        let answer = self.budget.memo.get(key);
        let Some(answer) = answer.filter(|answer| self.now < answer.expires) else { return false };
        self.wire.put(|p| p.extend_from_slice(&answer.packet));
        self.status = answer.status;
        self.set_context(Context {
            multi_statements: self.context.multi_statements,
            ..answer.context.clone()
        });
        self.leftovers.answered_locally(None);
        if self.clears_conditions_always() {
            self.leftovers.conditions = Kept::Saved(Conditions::default());
        }
        true
    }

    pub(super) fn remember(&self, Pending { key, packet }: Pending) {
        let answer =
            Answer { packet, context: self.context.clone(), status: self.status, expires: self.now + LIFE };
        self.budget.memo.insert(key, Arc::new(answer));
    }
}
