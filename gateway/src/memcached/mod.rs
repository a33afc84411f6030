//! The memcached protocol, text and binary, over the tenant's cache.
//!
//! A connection's first byte tells which it speaks. Both are read into the same [`request::Request`], with no
//! I/O, so that a command is carried out in one place. The meta commands are not supported.

mod answer;
mod binary;
mod execute;
#[cfg(test)]
mod parser_tests;
mod request;
mod session;
mod statistics;
mod text;

pub use session::serve;

/// The memcached whose commands these are. Clients read it as three numbers.
const VERSION: &str = "1.6.0";
