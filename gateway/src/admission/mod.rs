//! The layers of isolation: whether a statement may run, and when.
//!
//! | Layer | Module |
//! | --- | --- |
//! | 1. Pre-judgement, and the size limits | [`shape`], [`ruling`], [`catalog`], [`runaway`], [`size`] |
//! | 2. Concurrent execution time sum | [`time_sum`], [`ticket`] |
//! | 3. Slow-query quota | [`slow_quota`] |
//! | 4. Fair share of the server | [`share`] |
//!
//! [`budget::Budget`] holds one tenant's state for all of them.

pub mod budget;
pub mod cache;
pub mod catalog;
mod catalog_queries;
mod rate;
pub mod ruling;
pub mod runaway;
pub mod shape;
pub mod share;
pub mod size;
pub mod slow_quota;
pub mod sole_slot;
pub mod ticket;
pub mod time_sum;

/// A count as people read it: 1,000,000.
pub fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}
