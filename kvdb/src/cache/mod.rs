//! The cache: entries in memory only, with one LRU budget and one set of statistics for each tenant.
//!
//! It follows memcached's rules. Calls do not wait, and take the time as milliseconds since the Unix epoch
//! ([`crate::now`]). Nothing is stored or replicated, so a restart empties it.

mod entry;
mod pool;
mod shelf;
mod tenant;
#[cfg(test)]
mod tests;

pub use entry::Entry;
pub use pool::CachePool;
pub use tenant::Cache;

pub const KEY_BYTES: usize = 250;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum CacheError {
    #[error("there is no such entry")]
    NotFound,
    /// For [`Mode::Add`], or when a token is out of date.
    #[error("the entry exists, or has changed")]
    Exists,
    #[error("the value is not an unsigned 64-bit integer")]
    NotANumber,
    #[error("a cache key must have 1 to {KEY_BYTES} bytes")]
    BadKey,
    #[error("the value is over the limit of {} bytes", crate::limits::VALUE_BYTES)]
    TooLarge,
    #[error("the entry is larger than this tenant's whole cache (cache_bytes)")]
    NoRoom,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Set,
    Add,
    Replace,
    /// Keeps the entry's flags and expiry, as does `Prepend`.
    Append,
    Prepend,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Write {
    pub mode: Mode,
    pub flags: u32,
    pub expires: Option<u64>,
    /// The entry must exist and have this token.
    pub cas: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// Wraps around at 2^64.
    Up(u64),
    /// Stops at zero.
    Down(u64),
}

/// How often a command found its key.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    pub hits: u64,
    pub misses: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Statistics {
    pub limit: u64,
    /// Keys, values and what it takes to keep them.
    pub bytes: u64,
    /// With those that have expired and are not removed yet.
    pub entries: u64,
    pub gets: Tally,
    pub touches: Tally,
    pub deletes: Tally,
    pub increments: Tally,
    pub decrements: Tally,
    pub swaps: Tally,
    /// Swaps whose token was out of date.
    pub stale_swaps: u64,
    pub writes: u64,
    pub stored: u64,
    pub flushes: u64,
    /// Entries that gave way before they expired.
    pub evictions: u64,
}

/// A part of a listing.
#[derive(Debug, Default)]
pub struct Listing {
    pub entries: Vec<Entry>,
    /// The cursor of the next part. An empty part does not mean the end.
    pub next: Option<usize>,
}

impl Tally {
    fn count(&mut self, is_hit: bool) {
        *if is_hit { &mut self.hits } else { &mut self.misses } += 1;
    }
}
