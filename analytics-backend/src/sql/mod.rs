//! SQL on logstores, in MySQL's dialect.
//!
//! A query is `lexed`, and `bind` makes a plan of it from `values` and `functions`. DataFusion optimises and executes
//! the plan, down to each `leaf`, within the limits of its `run`. What changes a logstore is in `write`.

mod bind;
mod cursor;
mod engine;
mod faults;
mod functions;
mod leaf;
mod lexed;
mod query;
mod request;
mod run;
mod values;
mod write;

pub use engine::{Engine, Usage};
pub use query::{Answer, Estimate, Output};
pub use request::{Limits, Request, Settings, Switches};
pub use run::{Progress, slices};
pub use values::{Collation, Constant, Datum, Type, Zone, calendar};
pub use write::{Loader, Written, create_statement};
