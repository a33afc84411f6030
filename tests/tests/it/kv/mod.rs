//! The key-value store, through each of its faces.

mod memcached;
mod redis;
mod sql;
