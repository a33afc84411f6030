//! Why a request failed. Only `Storage` is not for the tenant to read.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("{what} is over the limit of {limit}")]
    OverLimit { what: &'static str, limit: usize },
    #[error("a logstore of that name exists")]
    Exists,
    #[error("there is no such logstore")]
    NoSuchLogstore,
    #[error("rows come faster than they can be stored; none of these were, so send them again shortly")]
    Overloaded,
    #[error("the logstores are closed; nothing was done")]
    Closed,
    #[error("the disk failed during the write, so the rows may or may not be stored")]
    OutcomeUnknown,
    #[error("the logstores' storage failed")]
    Storage(#[source] Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    pub(crate) fn storage(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Storage(cause.into())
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
    arrow_schema::ArrowError,
    object_store::Error,
    parquet::errors::ParquetError,
    postcard::Error,
    serde_json::Error,
    sqlx::Error,
    tokio::task::JoinError
);
