//! `fairgate serve`: starts the backend, the data plane and the control plane, and stops them again.
//!
//! Everything here runs on one small runtime, apart from the relay's threads, so that no administrative
//! work delays a statement.

mod certificate;
mod data_directory;
mod first_link;
mod lifecycle;
mod listeners;
mod logging;
mod mariadb;
mod options;
mod planes;
mod signals;
mod takeover;

pub use data_directory::{DataDirectory, Endpoints, reachable};
pub use lifecycle::run;
pub use options::ServeOptions;
