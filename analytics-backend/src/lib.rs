//! Logstores, with their indexes, search and SQL. It knows no client protocol.
//!
//! Text comes in through `input` and becomes `rows`. The `store` makes them durable in a journal, shows them from
//! memory at once, and later writes them as a `segment`: Parquet and an inverted `index`. A [`scan`] reads the rows
//! that a `search` finds, and [`sql`] answers queries from scans.

mod cache;
mod collation;
mod error;
mod index;
mod input;
pub mod limits;
mod rows;
pub mod scan;
mod search;
mod segment;
pub mod sql;
mod store;
pub mod time;

pub use arrow::array::RecordBatch;
pub use cache::CacheUse;
pub use error::{Error, Fault};
pub use input::{Format, Piece, Reader, Rejection};
pub use rows::{Field, Fields, Kind, Rows, RowsBuilder, SECONDS, TIME, Value, Values, value_at};
pub use scan::Snapshot;
pub use search::{Matcher, Search};
pub use segment::S3;
pub use store::{Clock, Definition, Logs, Logstore, Options, write_all};
pub use time::Time;
