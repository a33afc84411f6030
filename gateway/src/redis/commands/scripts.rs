//! There is no Lua. `EVAL` knows two one-line scripts by their text, because locks and caches depend on them.

use bytes::Bytes;
use fairgate_kvdb::{Action, Command, Guard, Op, Reply, Tenant, When};

use super::keys::SECONDS;
use super::{Call, Translation};
use crate::redis::fault::{Fault, NOT_IN_TRANSACTION, UNEXPECTED};
use crate::redis::render::Form;

/// Releases a lock that its caller still holds: the script that Redis's manual gives.
const RELEASE: &str = "ifredis.call('get',KEYS[1])==ARGV[1]thenreturnredis.call('del',KEYS[1])elsereturn0end";
/// Laravel's `Cache::add`.
const ADD: &str = "returnredis.call('exists',KEYS[1])<1andredis.call('setex',KEYS[1],ARGV[2],ARGV[1])";
const SCRIPT_BYTES: usize = 512;
const RELEASE_ATTEMPTS: usize = 16;

/// Whether the call is of `script`, give or take spaces and the kind of quotes, with one key and these `values`.
fn is_script(call: &Call, script: &str, values: usize) -> bool {
    let text = call[1].iter().filter(|byte| !byte.is_ascii_whitespace());
    let text = text.map(|&byte| if byte == b'"' { b'\'' } else { byte });
    call[1].len() <= SCRIPT_BYTES && text.eq(script.bytes()) && call.is(2, "1") && call.len() == 4 + values
}

pub fn is_release(call: &Call) -> bool {
    is_script(call, RELEASE, 1)
}

/// Any script but a release outside a transaction.
pub fn eval(call: &Call) -> Translation {
    if is_release(call) {
        return Err(NOT_IN_TRANSACTION);
    } else if !is_script(call, ADD, 2) {
        return Err(Fault::fixed("ERR fairgate lacks Lua and cannot run this script; use WATCH and MULTI"));
    }
    let (value, expiry) = (call.shared(4), SECONDS.positive(call, 5)?);
    let action = Action::Set { value, when: When::Absent, expiry, returns_old: false };
    Ok((Command::Key(call.shared(3), action), Form::Plain))
}

/// Deletes `key` if it holds `token`, and tells whether it did.
pub async fn release(store: &Tenant, db: u8, key: Bytes, token: &[u8]) -> Result<bool, Fault> {
    for _ in 0..RELEASE_ATTEMPTS {
        let version = match store.run(Op::on_key(db, key.clone(), Action::Get)).await? {
            Reply::Item(item) if item.value == token => item.version,
            _ => return Ok(false),
        };
        let guards = vec![Guard { db, key: key.clone(), version }];
        let ops = vec![Op::on_key(db, key.clone(), Action::Delete)];
        match store.run(Op { db, command: Command::Atomic { guards, ops } }).await? {
            Reply::Nil => {}
            Reply::Each(mut deleted) => return Ok(deleted.pop().ok_or(UNEXPECTED)?? == Reply::Count(1)),
            _ => return Err(UNEXPECTED),
        }
    }
    Err(Fault::fixed("TRYAGAIN the key kept changing while the script ran"))
}
