//! The harness of the end-to-end tests and benchmarks: real servers, the real `fairgate` binary, and a wire
//! client that hides nothing.
//!
//! Everything blocks, and panics when it cannot do its job. Each test starts its own processes on free
//! loopback ports, so tests share no state. It needs Linux, for the CPU time and memory in `/proc`.

mod certificate;
mod clients;
mod environment;
mod front;
mod gateway;
pub mod generated_logs;
mod inspect;
pub mod memcached;
mod process;
pub mod resp;
mod server;
mod wait;
pub mod wire;

pub use certificate::Certificate;
pub use environment::{allow_connections, setting, sized};
pub use front::Front;
pub use gateway::{Gateway, GatewaySetup, Reply, Stack};
pub use process::{Finished, Process, Scratch, free_address, program, run};
pub use rustix::process::Signal;
pub use server::Server;
pub use wait::{PATIENCE, eventually, wait_for};
pub use wire::{Client, Login, Protocol};
