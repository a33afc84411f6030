//! The command line. `serve` runs the gateway; every other command is a client of its HTTP API.

mod audit;
mod client;
mod demo;
mod enforce;
mod kv;
mod load;
mod logs;
mod mapping;
mod people;
mod render;
mod replay;
mod root;
mod statements;
mod tenant;
mod top;
mod when;
mod why;

pub use root::run;
