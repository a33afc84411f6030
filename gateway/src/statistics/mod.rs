//! What each of a tenant's fingerprints has cost. It lives in memory only, and starts afresh with the process.

mod histogram;
mod table;
mod tally;

pub use tally::{Run, Statistics};
