//! Commands for keys of any kind, and for whole databases.

use fairgate_kvdb::{Action, Command, Condition, Expiry, now};

use super::{Call, Translation};
use crate::redis::fault::{Fault, SYNTAX, quoted};
use crate::redis::render::Form;

pub const INSPECT: Action = Action::Inspect { with_value: false };

/// How a command states a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Clock {
    /// In milliseconds.
    unit: i64,
    is_absolute: bool,
}

pub const SECONDS: Clock = Clock { unit: 1000, is_absolute: false };
pub const MILLISECONDS: Clock = Clock { unit: 1, is_absolute: false };
pub const UNIX_SECONDS: Clock = Clock { unit: 1000, is_absolute: true };
pub const UNIX_MILLISECONDS: Clock = Clock { unit: 1, is_absolute: true };

impl Clock {
    fn origin(self) -> i64 {
        if self.is_absolute { 0 } else { now() as i64 }
    }

    /// Reads the argument at `at`, which must not be less than `least`.
    fn read(self, call: &Call, at: usize, least: i64) -> Result<Expiry, Fault> {
        let time = Some(call.integer(at)?).filter(|&time| time >= least);
        let time = time.and_then(|time| time.checked_mul(self.unit));
        match time.filter(|time| time.checked_add(self.origin()).is_some()) {
            None => Err(Fault::new(format!("ERR invalid expire time in '{}' command", call.name()))),
            Some(..=0) => Ok(Expiry::At(1)),
            Some(time) if self.is_absolute => Ok(Expiry::At(time as u64)),
            Some(time) => Ok(Expiry::In(time as u64)),
        }
    }

    pub fn positive(self, call: &Call, at: usize) -> Result<Expiry, Fault> {
        self.read(call, at, 1)
    }

    pub fn show(self, expires_at: u64) -> u64 {
        (expires_at.saturating_sub(self.origin() as u64) + self.unit as u64 / 2) / self.unit as u64
    }
}

/// Notes the argument at `at` in `condition`, if it is NX, XX, GT or LT.
pub fn read_condition(call: &Call, at: usize, condition: &mut Condition) -> bool {
    let Condition { only_absent, only_present, only_greater, only_less } = condition;
    let flags = [("nx", only_absent), ("xx", only_present), ("gt", only_greater), ("lt", only_less)];
    flags.into_iter().find(|(name, _)| call.is(at, name)).map(|(_, flag)| *flag = true).is_some()
}

pub fn expire(call: &Call, clock: Clock) -> Translation {
    let mut only = Condition::default();
    if let Some(at) = (3..call.len()).find(|&at| !read_condition(call, at, &mut only)) {
        return Err(Fault::new(format!("ERR Unsupported option {}", quoted(&call[at]))));
    } else if only.only_absent && (only.only_present || only.only_greater || only.only_less) {
        return Err(Fault::fixed("ERR NX and XX, GT or LT options at the same time are not compatible"));
    } else if only.only_greater && only.only_less {
        return Err(Fault::fixed("ERR GT and LT options at the same time are not compatible"));
    }
    call.on_key(Action::Expire(clock.read(call, 2, i64::MIN)?, only), Form::Plain)
}

pub fn persist(call: &Call) -> Translation {
    call.on_key(Action::Expire(Expiry::Never, Condition::default()), Form::Plain)
}

/// Counts the keys that `action` finds.
pub fn count(call: &Call, action: Action) -> Translation {
    if call.len() == 2 { call.on_key(action, Form::Sum) } else { Ok((call.on_every_key(&action), Form::Sum)) }
}

pub fn rename(call: &Call, replace: bool) -> Translation {
    Ok((Command::Rename { from: call.shared(1), to: call.shared(2), replace }, Form::Renamed { replace }))
}

pub fn flush(call: &Call, all: bool) -> Translation {
    let is_valid = call.len() == 1 || call.len() == 2 && (call.is(1, "sync") || call.is(1, "async"));
    if is_valid { Ok((Command::Flush { all }, Form::Ok)) } else { Err(SYNTAX) }
}
