//! The command line. `serve` runs the gateway; every other command is a client of its HTTP API.

mod client;
mod mapping;
mod render;
mod replay;
mod root;
mod tenant;

pub use root::run;
