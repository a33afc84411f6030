//! Why a command failed. The texts are for the tenant, and hold none of its data.

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(
        "the key holds another kind of value (items, boards and hashes share their keys); delete it, or use another"
    )]
    WrongKind,
    #[error("the value is not a 64-bit integer")]
    NotAnInteger,
    #[error("the value is not a number")]
    NotANumber,
    #[error("the result would not fit in a 64-bit integer")]
    Overflow,
    #[error("the result would not be a number")]
    Undefined,
    #[error("{what} is over the limit of {limit} {unit}")]
    TooLarge { what: &'static str, limit: u64, unit: &'static str },
    #[error("this tenant is at its limit of {0} bytes (max_kv_bytes); delete some, or ask the DBA")]
    BytesQuota(u64),
    #[error("this tenant is at its limit of {0} records (max_kv_records); delete some, or ask the DBA")]
    RecordsQuota(u64),
    #[error("the key-value store's disk is full; reading and deleting still work")]
    DiskFull,
    #[error("the keys are in different shards, where the command would not be atomic")]
    CrossShard,
    #[error("an index of that name, or on that path, exists")]
    IndexExists,
    #[error("there is no such index")]
    NoSuchIndex,
    #[error("only a tenant that has stored nothing can be split")]
    NotEmpty,
    /// Nothing was done.
    #[error("the key-value store is not available; retry shortly")]
    Unavailable,
    #[error("the key-value store failed while writing, so the write may or may not have been made")]
    OutcomeUnknown,
}
