//! Items, counters, ranks and cache for many tenants. It knows no client protocol.
//!
//! A [`Tenant`] routes each [`Command`] to a shard of the `node`. A shard is an openraft group (`raft`) whose
//! `log` makes a write durable; its state machine (`machine`) then changes the tenant's `part`, which lives in
//! an `engine` behind a write buffer. Rank boards are trees in memory (`board`).
//!
//! A group has one voter, so nothing here survives the loss of the disk.

mod board;
pub mod cache;
mod command;
mod engine;
mod error;
mod json_path;
mod key;
pub mod limits;
mod log;
mod machine;
mod node;
mod number;
mod pace;
mod part;
mod profile;
mod raft;
mod record;
mod reply;
mod score;
mod store;
mod tenant;
mod usage;

pub use command::{
    Action, Aggregate, Combine, Command, Condition, Expiry, Guard, IndexRange, Lookup, Op, Order, Scan, Span,
    When,
};
pub use error::Error;
pub use json_path::JsonPath;
pub use number::{check_decimal, leading_number, parse_integer};
pub use part::Index;
pub use reply::{Item, Kind, Outcome, Page, Reply};
pub use score::Score;
pub use store::{Store, now};
pub use tenant::{Snapshot, Tenant};
pub use usage::Usage;
