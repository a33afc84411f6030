//! `fairgate kv`: the key-value data of tenants, and of those that were dropped.

mod command;
mod export;
mod import;
mod lines;

pub use command::KvCommand;
