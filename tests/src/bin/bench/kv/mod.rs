//! The key-value store beside Redis, Kvrocks, memcached and MariaDB, and on its own at scale.

mod cache;
mod commands;
mod contest;
mod driver;
pub mod isolation;
mod peers;
pub mod scale;
pub mod speed;
mod sql;
