//! Hashes.

use fairgate_kvdb::{Action, Error, check_decimal};

use super::{Call, Translation};
use crate::redis::fault::Fault;
use crate::redis::render::Form;

pub fn get(call: &Call, form: Form) -> Translation {
    call.on_key(Action::HashGet(call.shared_from(2).collect()), form)
}

pub fn get_all(call: &Call, names: bool, values: bool) -> Translation {
    call.on_key(Action::HashPage { after: None, limit: u64::MAX }, Form::Fields { names, values })
}

pub fn set(call: &Call, only_new: bool, form: Form) -> Translation {
    let pairs = call.pairs(2).ok_or_else(|| Fault::arity(&call.name()))?;
    call.on_key(Action::HashSet { pairs, only_new }, form)
}

pub fn increment(call: &Call) -> Translation {
    call.on_key(Action::HashIncrement(call.shared(2), call.integer(3)?), Form::FieldSum)
}

pub fn increment_decimal(call: &Call) -> Translation {
    match check_decimal(&call[3]) {
        Ok(()) => call.on_key(Action::HashIncrementDecimal(call.shared(2), call.shared(3)), Form::FieldSum),
        Err(Error::Undefined) => Err(Fault::fixed("ERR value is NaN or Infinity")),
        Err(error) => Err(error.into()),
    }
}
