//! What each of a tenant's fingerprints has cost. It lives in memory only, and starts afresh with the process.

mod histogram;
mod hour;
mod recent;
mod report;
mod table;
mod tally;

pub use hour::{Example, HOUR, MAX_EXAMPLE_BYTES};
pub use report::{Order, Ranked, keep_ageing, top};
pub use table::CAPACITY;
pub use tally::{Run, Statistics, Tally};
