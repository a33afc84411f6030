//! What each command does to a part. It has no clock and no threads, so every replica gets the same result.
//!
//! A write checks all that could refuse it before it changes anything.

mod boards;
mod combine;
mod hashes;
mod indexes;
mod reader;
mod scans;
#[cfg(test)]
mod tests;
mod texts;
mod writer;

use std::io;

pub use indexes::position_in_index;
pub use reader::{Reader, Source};
pub use writer::{Quota, Writer};

use crate::key::Key;
use crate::{Error, Outcome, Reply};

/// How much of a tenant's documents one chore parses, while the shard's other tenants wait.
pub const INDEXED_BYTES_AT_ONCE: u64 = 256 << 10;

/// How much a read may do where it runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effort {
    /// On the caller's thread: no disk, and little work.
    Memory,
    /// A few reads from the disk.
    Disk,
    Any,
}

#[derive(Debug)]
pub enum Fault {
    Refused(Error),
    Needs(Effort),
    NeedsBoard(Box<MissingBoard>),
    Storage(io::Error),
}

#[derive(Debug)]
pub struct MissingBoard {
    pub db: u8,
    pub id: u64,
    pub pieces: Key,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Storage(error)
    }
}

/// A refusal is a command's outcome; any other fault means that it has none.
pub fn settle(result: Result<Reply, Fault>) -> Result<Outcome, Fault> {
    match result {
        Ok(reply) => Ok(Ok(reply)),
        Err(Fault::Refused(error)) => Ok(Err(error)),
        Err(fault) => Err(fault),
    }
}

impl Fault {
    /// What a client is told of a read that failed.
    pub fn into_error(self) -> Error {
        if let Self::Refused(error) = self {
            return error;
        }
        tracing::error!(error = %io::Error::from(self), "cannot read from the key-value store");
        Error::Unavailable
    }
}

impl From<Fault> for io::Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Storage(error) => error,
            fault => Self::other(format!("a command could not run: {fault:?}")),
        }
    }
}
