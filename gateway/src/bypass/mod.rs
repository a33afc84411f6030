//! Load that reaches the server without passing through the gateway, by account.
//!
//! The process list is sampled, which works everywhere but only estimates. The server's own [counters] are exact,
//! but cannot tell the gateway's use of an account from anybody else's, so they serve only for other accounts.

mod counters;
mod ledger;
mod own_threads;
mod watch;

pub use ledger::AccountLoad;
pub use own_threads::OwnThreads;
pub use watch::Bypass;
