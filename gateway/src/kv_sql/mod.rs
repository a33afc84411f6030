//! The key-value store as SQL tables.
//!
//! A shape is compiled once into a [`Program`]. Each run binds its literals or parameters ([`Arguments`]), picks a
//! way into the store, and then goes in short steps ([`Run`]), between which the session sends rows, applies the
//! tenant's limits and looks for a KILL.
//!
//! One statement reads one table, with no joins or groups, and sees no snapshot: each row is read and changed
//! atomically, and a scan may or may not see what others write meanwhile.
//!
//! | File | Job |
//! | --- | --- |
//! | `table`, `value`, `expr`, `like` | the tables, their values, and expressions over them |
//! | `compile`, `program` | from sqlparser's tree to what can be run |
//! | `arguments` | a statement's literals and parameters |
//! | `access`, `source`, `walk`, `seen`, `sieve`, `query` | choosing what to read, reading it, and making a result of it |
//! | `write`, `increment` | INSERT, UPDATE, DELETE and `incr` |
//! | `run`, `store` | one run of a statement, and its way to the store |

mod access;
mod arguments;
mod compile;
mod expr;
mod increment;
mod like;
mod program;
mod query;
mod run;
mod seen;
mod sieve;
mod source;
mod store;
mod table;
mod value;
mod walk;
mod write;

pub use arguments::{Arguments, Parameter};
pub use like::Pattern;
pub use program::Program;
pub use run::{Run, Settings, Tally};
pub use store::describe;

use crate::error::{self, Refusal};

/// Says what cannot be done, and shows something like it that can.
fn unsupported(what: &str, example: &str) -> Refusal {
    error::NOT_SUPPORTED.with(format!("The key-value tables do not support {what}. This works: {example}"))
}
