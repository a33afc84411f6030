//! Why a request failed. Only the cause of `Storage` is not for the tenant to read.

use std::sync::Arc;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("{1}")]
    Sql(Fault, String),
    #[error("{what} is over the limit of {limit}")]
    OverLimit { what: &'static str, limit: usize },
    #[error("a logstore of that name exists")]
    Exists,
    #[error("there is no such logstore")]
    NoSuchLogstore,
    #[error("rows come faster than they can be stored; none of these were, so send them again shortly")]
    Overloaded,
    #[error("the logstores' disk is full; none of these rows were stored")]
    DiskFull,
    #[error("the logstores are closed; nothing was done")]
    Closed,
    #[error("the disk failed during the write, so the rows may or may not be stored")]
    OutcomeUnknown,
    #[error("the logstores' storage failed")]
    Storage(#[source] Arc<dyn std::error::Error + Send + Sync>),
}

/// What is wrong with a statement, as finely as MySQL's error codes tell it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    Syntax,
    NotSupported,
    UnknownTable,
    UnknownColumn,
    UnknownFunction,
    Ambiguous,
    Ungrouped,
    WrongArgument,
    WrongValue,
    ValueCount,
    Overflow,
    SeveralRows,
    /// The tenant's queue is full, or the wait in it too long.
    Busy,
    Memory,
    /// It reached the limit on its time or on the bytes that it reads.
    Incomplete,
}

impl Fault {
    pub(crate) fn with(self, message: impl Into<String>) -> Error {
        Error::Sql(self, message.into())
    }
}

impl Error {
    pub(crate) fn storage(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Storage(cause.into().into())
    }

    pub(crate) fn unsupported(what: impl std::fmt::Display) -> Self {
        Fault::NotSupported.with(format!("Log SQL does not support {what}"))
    }
}

macro_rules! storage_errors {
    ($($cause:ty),+) => {
        $(impl From<$cause> for Error {
            fn from(cause: $cause) -> Self {
                Self::storage(cause)
            }
        })+
    };
}

storage_errors!(
    std::io::Error,
    arrow::error::ArrowError,
    object_store::Error,
    parquet::errors::ParquetError,
    postcard::DeserializerError<postcard::UnexpectedEnd, std::convert::Infallible>,
    postcard::SerializerError<std::convert::Infallible, std::convert::Infallible>,
    serde_json::Error,
    sqlx::Error,
    tokio::task::JoinError
);
