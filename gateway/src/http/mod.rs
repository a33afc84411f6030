//! The HTTP port: the console and its API, metrics, health checks, and the ways in and out for logs.
//!
//! It speaks HTTP/1.1, with TLS or without. [`routes`] lists who may call what.

mod access;
mod accounts;
pub(crate) mod agent;
mod answers;
mod api;
mod browser;
mod dashboards;
mod enforcement;
mod error;
mod kv;
mod kv_browse;
mod limits;
mod listener;
mod load;
#[cfg_attr(not(feature = "logs"), path = "logs/absent.rs")]
mod logs;
mod people;
mod replay;
mod request;
mod routes;
mod standings;
mod statements;
mod status;
mod tenants;
pub(crate) mod types;

pub use access::Tokens;
pub use api::Api;
pub(crate) use api::Records;
pub use listener::serve;
pub(crate) use routes::router;
