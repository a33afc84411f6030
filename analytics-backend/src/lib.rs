//! Logstores, with their indexes and search. It knows no client protocol.
//!
//! Text comes in through `input` and becomes `rows`. The `store` makes them durable in a journal, shows them from
//! memory at once, and later writes them as a `segment`: Parquet and an inverted `index`. A `scan` reads the rows
//! that a `search` finds.
//!
//! Segments lie in a local folder. There is no SQL here, and the gateway does not call this crate.

mod error;
mod index;
mod input;
pub mod limits;
mod rows;
mod scan;
mod search;
mod segment;
mod store;
mod time;

pub use error::Error;
pub use input::{Format, Piece, Reader, Rejection};
pub use rows::{Field, Fields, Kind, Rows, RowsBuilder, TIME, Value, value_at};
pub use scan::{Scan, Snapshot};
pub use search::Search;
pub use store::{Definition, Logs, Logstore, Options};
pub use time::Time;
