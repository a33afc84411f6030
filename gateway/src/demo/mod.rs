//! `--demo`: sample data, commands to try on it, and clients that keep the gateway busy.
//!
//! Each step of the set-up is skipped if it was done before, so a restart keeps what the user has changed since.

#[cfg(feature = "logs")]
mod logs;
mod shop;
mod traffic;
mod welcome;

pub use traffic::Traffic;
pub use welcome::Demo;
