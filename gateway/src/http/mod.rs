//! The HTTP port: the admin API, metrics and health checks.
//!
//! It speaks plain HTTP/1.1. Beyond loopback, put it behind something that adds TLS.

mod accounts;
mod auth;
mod error;
mod listener;
mod replay;
mod routes;
mod status;
mod tenants;
pub mod types;

pub use auth::Tokens;
pub use listener::serve;
pub use routes::{Api, router};
