//! The private `mariadbd` that serves as the backend when none is given.
//!
//! It listens on a Unix socket in the data directory and on nothing else. fairgate's account gets a new
//! password at each start, so none has to be kept. System tables are not upgraded after an upgrade of
//! MariaDB: run `mariadb-upgrade` on the socket.

mod launch;
mod supervisor;

pub use supervisor::{Custody, PrivateServer};
