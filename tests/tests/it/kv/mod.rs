//! The key-value store, through each of its faces.

mod memcached;
mod ops;
mod read_only;
mod redis;
mod sql;
