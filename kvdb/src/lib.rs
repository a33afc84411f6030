//! Items, counters, ranks and cache for many tenants. It knows no client protocol.
#![allow(dead_code)]

pub mod cache;
mod command;
mod error;
mod json_path;
mod key;
pub mod limits;
mod number;
mod reply;
mod score;
mod store;

pub use command::{
    Action, Command, Condition, Expiry, Guard, IndexRange, Lookup, Op, Order, Scan, Span, When,
};
pub use error::Error;
pub use json_path::JsonPath;
pub use number::{leading_number, parse_integer};
pub use reply::{Item, Kind, Outcome, Page, Reply};
pub use score::Score;
pub use store::{Index, Snapshot, Store, Tenant, Usage, now};
