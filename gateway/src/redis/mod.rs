//! The Redis protocol, RESP2 and RESP3, in front of the key-value store.
//!
//! `parse` finds commands, `table` says what each is, `commands` translates it for the store, and `render` words
//! the outcome. `session` keeps a connection's state with no I/O, and `serve` drives it.
//!
//! There are no lists, sets, streams, pub/sub or Lua, and nothing blocks.

mod arguments;
mod catalog;
mod commands;
mod cursors;
mod encode;
mod fault;
mod glob;
mod inline;
mod parse;
mod render;
mod serve;
mod session;
mod table;
mod transaction;

pub use cursors::Cursors;
pub use serve::serve;
