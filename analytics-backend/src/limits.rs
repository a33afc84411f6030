//! The sizes past which input is refused.

use crate::Error;

pub const LINE_BYTES: usize = 4 << 20;
/// Of a logstore. What is nested in a field does not count.
pub const FIELDS: usize = 1000;
pub const FIELD_NAME_BYTES: usize = 256;
pub const LOGSTORE_NAME_BYTES: usize = 64;
/// Of a tenant.
pub const LOGSTORES: usize = 1024;
pub const SHARDS: usize = 256;
pub const SEARCH_BYTES: usize = 16 << 10;
pub const SEARCH_WORDS: usize = 512;
pub const PHRASE_WORDS: usize = 128;
pub const WILDCARD_LENGTH: usize = 128;
pub const SEARCH_DEPTH: usize = 32;

pub(crate) fn check(what: &'static str, size: usize, limit: usize) -> Result<(), Error> {
    if size > limit { Err(Error::OverLimit { what, limit }) } else { Ok(()) }
}
