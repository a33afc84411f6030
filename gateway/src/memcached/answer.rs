//! What a client is told, before it is put in either form of the protocol.

use fairgate_kvdb::cache::{CacheError, Entry};

use super::request::Fault;
use crate::door::Connection;
use crate::error::Refusal;

pub enum Answer<'a> {
    /// A get has one of these two for each key, and then `EndOfKeys`.
    Hit(&'a Entry),
    Miss(&'a [u8]),
    EndOfKeys,
    /// With the entry's token, or zero.
    Done(u64),
    Touched(&'a Entry),
    Number {
        number: u64,
        cas: u64,
    },
    Statistics(&'a [(&'static str, String)]),
    Failed(CacheError),
    Invalid(Fault),
    Refused(&'a Refusal),
}

pub fn put_value(entry: &Entry, connection: &mut Connection) {
    // Sharing takes an allocation, which a short copy beats.
    if entry.value().len() <= Connection::MAX_COPIED {
        connection.output.extend_from_slice(entry.value());
    } else {
        connection.put_shared(entry.shared_value());
    }
}
