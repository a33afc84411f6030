//! Load that reaches the server without passing through the gateway.

mod own_threads;

pub use own_threads::OwnThreads;
