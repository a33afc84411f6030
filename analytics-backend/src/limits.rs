//! The sizes past which input is refused.

use crate::Error;

pub const LINE_BYTES: usize = 4 << 20;
/// In memory, of the rows that are stored together or not at all.
pub const WRITE_BYTES: usize = 256 << 20;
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

/// Of a query. An INSERT may be as long as a packet.
pub const QUERY_BYTES: usize = 1 << 20;
pub const QUERY_TOKENS: usize = 64 << 10;
/// Mentions of logstores and subqueries.
pub const QUERY_BLOCKS: usize = 128;
pub const QUERY_RESULTS: usize = 4096;
pub const QUERY_SEARCHES: usize = 64;
/// Of an expression, and twice that of a query.
pub const EXPRESSION_NODES: usize = 64 << 10;
pub const EXPRESSION_DEPTH: usize = 256;
pub const PATTERN_BYTES: usize = 4 << 10;
/// Of a value that a function makes.
pub const TEXT_BYTES: usize = 8 << 20;
/// Of what all functions read and make for one batch of rows.
pub const READ_TEXT_BYTES: usize = 1 << 30;
pub const MADE_TEXT_BYTES: usize = 192 << 20;

pub(crate) fn check(what: &'static str, size: usize, limit: usize) -> Result<(), Error> {
    if size > limit { Err(Error::OverLimit { what, limit }) } else { Ok(()) }
}

pub(crate) fn check_text(bytes: usize) -> Result<(), Error> {
    check("the length of a value", bytes, TEXT_BYTES)
}
