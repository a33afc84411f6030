//! The fairgate gateway.
//!
//! The data plane ([`gateway`]) relays tenants' statements on threads of its own. The control plane
//! ([`control`], behind [`http`] and [`cli`]) decides who the tenants are, and hands the data plane a
//! snapshot of them ([`tenant`]). [`serve`] starts and stops both.
//!
//! In the data plane, `mysql` serves each client, `admission` decides whether and when a statement runs,
//! `pool` lends it a connection of the `backend`, `sql` says what it does to the SQL session, and
//! `protocol` reads and writes the packets. `statistics`, `history`, `load` and `bypass` keep the answers to a DBA's
//! questions, which `preview` and `alarms` draw on. `door` lets in the clients of `redis` and `memcached`. `route` tells which statements are for
//! `kv_sql` or `logs`.

// Without the logstores, what only they call stays unused.
#![cfg_attr(not(feature = "logs"), allow(dead_code))]

mod admission;
mod alarms;
mod backend;
mod bypass;
pub mod cli;
pub mod control;
mod demo;
mod door;
mod drain;
mod error;
pub mod gateway;
mod history;
pub mod http;
mod kv_sql;
mod kv_transfer;
mod kv_usage;
mod load;
#[cfg_attr(not(feature = "logs"), path = "logs/absent.rs")]
mod logs;
mod memcached;
mod metrics;
mod monitor;
mod mysql;
mod pool;
mod preview;
pub mod protocol;
mod quota;
mod redis;
mod replay;
mod route;
pub mod serve;
pub mod sql;
mod sqlite;
mod statistics;
pub mod tenant;

pub use mysql::forward::{Forwarder, Plan};

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded_cases() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
