//! The command line. `serve` runs the gateway; every other command is a client of its HTTP API.

mod client;
mod enforce;
mod kv;
mod load;
mod logs;
mod mapping;
mod render;
mod replay;
mod root;
mod tenant;
mod when;
mod why;

pub use root::run;
