//! Strings and counters.

use fairgate_kvdb::{Action, Command, Expiry, When};

use super::keys::{Clock, MILLISECONDS, SECONDS, UNIX_MILLISECONDS, UNIX_SECONDS};
use super::{Call, Translation};
use crate::redis::fault::{Fault, SYNTAX};
use crate::redis::render::Form;

/// The options of `SET` and `GETEX` that are about time. One may be repeated, but not mixed with another.
#[derive(Default)]
struct ExpiryOption(Option<(Option<Clock>, usize)>);

impl ExpiryOption {
    /// Reads the option at `at`, and returns where the next one is. `timeless` is the one that takes no value.
    fn read(&mut self, call: &Call, at: usize, timeless: &str) -> Result<usize, Fault> {
        let clocks =
            [("ex", SECONDS), ("px", MILLISECONDS), ("exat", UNIX_SECONDS), ("pxat", UNIX_MILLISECONDS)];
        let clock = clocks.into_iter().find(|(name, _)| call.is(at, name)).map(|(_, clock)| clock);
        let is_known = if clock.is_some() { at + 1 < call.len() } else { call.is(at, timeless) };
        if !is_known || self.0.replace((clock, at + 1)).is_some_and(|(earlier, _)| earlier != clock) {
            return Err(SYNTAX);
        }
        Ok(at + 1 + usize::from(clock.is_some()))
    }

    fn resolve(self, call: &Call, absent: Expiry, timeless: Expiry) -> Result<Expiry, Fault> {
        match self.0 {
            None => Ok(absent),
            Some((None, _)) => Ok(timeless),
            Some((Some(clock), at)) => clock.positive(call, at),
        }
    }
}

pub fn set(call: &Call) -> Translation {
    let (mut when, mut returns_old, mut option, mut at) = (When::Always, false, ExpiryOption::default(), 3);
    while at < call.len() {
        if call.is(at, "nx") && when != When::Present {
            when = When::Absent;
        } else if call.is(at, "xx") && when != When::Absent {
            when = When::Present;
        } else if call.is(at, "get") {
            returns_old = true;
        } else {
            at = option.read(call, at, "keepttl")?;
            continue;
        }
        at += 1;
    }
    let expiry = option.resolve(call, Expiry::Never, Expiry::Keep)?;
    let form = if returns_old { Form::Old } else { Form::Plain };
    call.on_key(Action::Set { value: call.shared(2), when, expiry, returns_old }, form)
}

pub fn set_new(call: &Call) -> Translation {
    let (value, when) = (call.shared(2), When::Absent);
    call.on_key(Action::Set { value, when, expiry: Expiry::Never, returns_old: false }, Form::Applied)
}

pub fn set_expiring(call: &Call, clock: Clock) -> Translation {
    let (value, expiry) = (call.shared(3), clock.positive(call, 2)?);
    call.on_key(Action::Set { value, when: When::Always, expiry, returns_old: false }, Form::Plain)
}

pub fn swap(call: &Call) -> Translation {
    let (value, when) = (call.shared(2), When::Always);
    call.on_key(Action::Set { value, when, expiry: Expiry::Never, returns_old: true }, Form::Old)
}

pub fn get_and_expire(call: &Call) -> Translation {
    let (mut option, mut at) = (ExpiryOption::default(), 2);
    while at < call.len() {
        at = option.read(call, at, "persist")?;
    }
    match option.resolve(call, Expiry::Keep, Expiry::Never)? {
        Expiry::Keep => call.on_key(Action::Get, Form::Plain),
        expiry => call.on_key(Action::GetAndExpire(expiry), Form::Plain),
    }
}

pub fn set_many(call: &Call, only_new: bool) -> Translation {
    let pairs = call.pairs(1).ok_or_else(|| Fault::arity(&call.name()))?;
    Ok((Command::SetMany { pairs, only_new }, if only_new { Form::Plain } else { Form::Ok }))
}

pub fn get_range(call: &Call) -> Translation {
    call.on_key(Action::Get, Form::Slice(call.integer(2)?, call.integer(3)?))
}

pub fn set_range(call: &Call) -> Translation {
    let offset = call.integer(2)?.try_into().map_err(|_| Fault::fixed("ERR offset is out of range"))?;
    call.on_key(Action::Overwrite { offset, bytes: call.shared(3) }, Form::Plain)
}

pub fn decrement_by(call: &Call) -> Translation {
    let by = call.integer(2)?.checked_neg().ok_or(Fault::fixed("ERR decrement would overflow"))?;
    call.on_key(Action::Increment(by), Form::Plain)
}
