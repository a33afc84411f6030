//! The HTTP port: the admin API, metrics, health checks, and the ways in and out for logs.
//!
//! It speaks plain HTTP/1.1. Beyond loopback, put it behind something that adds TLS.

mod accounts;
pub(crate) mod answer_types;
mod answers;
mod auth;
mod enforcement;
mod error;
mod kv;
pub(crate) mod kv_types;
mod listener;
pub(crate) mod log_types;
#[cfg(feature = "logs")]
mod logs;
mod replay;
mod routes;
mod status;
mod tenants;
pub mod types;

pub use auth::Tokens;
pub use listener::serve;
pub use routes::Api;
pub(crate) use routes::router;
