//! What a connection has gathered for `EXEC`: the commands since `MULTI`, and the keys that it watches.

use std::sync::Arc;

use bytes::Bytes;
use fairgate_kvdb::limits::COMMAND_BYTES;
use fairgate_kvdb::{Action, Command, Guard, Op, Outcome, Reply};

use super::arguments::Arguments;
use super::commands::server::Local;
use super::fault::{Fault, UNEXPECTED};
use super::render::{Answer, Form};
use super::session::Due;
use crate::admission::budget::{Budget, Reservation};

const COMMANDS: usize = 100_000;
const WATCHED_KEYS: usize = 10_000;
/// What an argument is taken to cost in memory besides its bytes, and what a compiled pattern may.
const ARGUMENT_BYTES: usize = 128;
const PATTERN_BYTES: usize = 72 << 10;
/// A connection may hold this much before its tenant is charged.
const FREE_BYTES: usize = 64 << 10;

/// Memory that is charged to the tenant until it is dropped.
#[derive(Default)]
struct Charge {
    bytes: usize,
    reserved: Option<Reservation>,
}

impl Charge {
    fn add(&mut self, bytes: usize, budget: &Arc<Budget>) -> Answer {
        self.bytes += bytes;
        if self.bytes > FREE_BYTES {
            let more = budget.reserve(bytes, COMMAND_BYTES)?;
            match &mut self.reserved {
                Some(reserved) => reserved.absorb(more),
                None => self.reserved = Some(more),
            }
        }
        Ok(())
    }
}

fn footprint(arguments: &Arguments) -> usize {
    arguments.size() + ARGUMENT_BYTES * arguments.len()
}

#[derive(Default)]
pub struct Transaction {
    /// The database that a queued `SELECT` chose.
    pub db: Option<u8>,
    /// A command could not be queued, so none will run.
    pub is_doomed: bool,
    ops: Vec<Op>,
    replies: Vec<Due>,
    sent_bytes: usize,
    charge: Charge,
}

impl Transaction {
    pub fn len(&self) -> usize {
        self.replies.len()
    }

    pub fn queue(&mut self, arguments: &Arguments, op: Option<Op>, due: Due, budget: &Arc<Budget>) -> Answer {
        self.sent_bytes += arguments.size();
        if self.is_doomed {
            return Ok(());
        } else if self.len() == COMMANDS {
            return Err(Fault::over_limit("the transaction", COMMANDS, "commands"));
        } else if self.sent_bytes > COMMAND_BYTES {
            return Err(Fault::over_limit("the transaction", COMMAND_BYTES, "bytes"));
        }
        let has_pattern = matches!(due, Due::Stored(Form::Page(_) | Form::Keys(_)));
        self.charge.add(footprint(arguments) + usize::from(has_pattern) * PATTERN_BYTES, budget)?;
        self.ops.extend(op);
        self.replies.push(due);
        Ok(())
    }

    pub fn take_command(&mut self, watches: Watches) -> Command {
        Command::Atomic { guards: watches.guards, ops: std::mem::take(&mut self.ops) }
    }

    /// Returns whether it ran.
    pub fn render(self, outcome: Outcome, local: &mut Local) -> Result<bool, Fault> {
        let Reply::Each(outcomes) = outcome? else {
            local.out.nil_array();
            return Ok(false);
        };
        local.out.array(self.len());
        let mut outcomes = outcomes.into_iter();
        for due in self.replies {
            if let Err(fault) = due.render(&mut outcomes, local) {
                local.out.error(&fault);
            }
        }
        Ok(true)
    }
}

#[derive(Default)]
pub struct Watches {
    /// A `WATCH` failed, so the next `EXEC` would run with less protection than its client wanted.
    pub has_failed: bool,
    guards: Vec<Guard>,
    /// How many of the guards have their version.
    confirmed: usize,
    charge: Charge,
}

impl Watches {
    /// The command that asks for the versions of more keys. Its outcome goes to [`Self::confirm`].
    pub fn add(&mut self, arguments: &Arguments, db: u8, budget: &Arc<Budget>) -> Result<Command, Fault> {
        let had_failed = std::mem::replace(&mut self.has_failed, true);
        if self.guards.len() + arguments.len() - 1 > WATCHED_KEYS {
            return Err(Fault::over_limit("WATCH", WATCHED_KEYS, "keys"));
        }
        self.charge.add(footprint(arguments), budget)?;
        self.has_failed = had_failed;
        let first = self.guards.len();
        self.guards.extend(arguments.from(1).map(|key| Guard {
            db,
            key: Bytes::copy_from_slice(key),
            version: 0,
        }));
        let ops = self.guards[first..].iter().map(|guard| Op::on_key(db, guard.key.clone(), Action::Watch));
        Ok(Command::Atomic { guards: Vec::new(), ops: ops.collect() })
    }

    pub fn confirm(&mut self, outcome: Outcome) -> Answer {
        let Reply::Each(versions) = outcome? else { return Err(UNEXPECTED) };
        for (guard, version) in self.guards[self.confirmed..].iter_mut().zip(versions) {
            let Reply::Count(version) = version? else { return Err(UNEXPECTED) };
            guard.version = version;
        }
        self.confirmed = self.guards.len();
        Ok(())
    }
}
