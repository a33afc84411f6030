//! The key-value store, through each of its faces.

mod memcached;
mod ops;
mod redis;
mod sql;
