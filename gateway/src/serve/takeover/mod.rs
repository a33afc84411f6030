//! A new process takes a running one's place, over a socket in the data directory.
//!
//! | The predecessor | The successor |
//! | --- | --- |
//! | | `Request` |
//! | pauses HTTP and the control plane; sends its descriptors and `Offer` | |
//! | goes on serving MySQL | opens the control database, reaches the server; `Ready` |
//! | `Yielded`; stops accepting | starts accepting |
//! | closes its Redis and memcached clients, then the key-value store | opens the store once it is free |
//! | drains; `Holding` and `Ban` until it ends | grows its pool, stores the bans |
//!
//! Up to `Yielded` the predecessor can go on as if nothing had happened. The listening sockets are never
//! closed, so the kernel queues whoever comes in between. Open connections are not passed on, and the
//! predecessor's clients do not see what changes in the control database while they drain.

mod channel;
mod predecessor;
mod successor;

use std::os::fd::OwnedFd;

pub use predecessor::Predecessor;
use serde::{Deserialize, Serialize};
pub use successor::Successor;

use super::listeners::{Listeners, Place};
use super::mariadb::Custody;
use crate::control::BanRecord;

/// Changes when a process could misunderstand the other's notes.
const VERSION: u32 = 1;

/// What passes from one process to the next.
pub struct Estate {
    /// Both processes hold the same lock, so it is never free for a third.
    pub lock: OwnedFd,
    pub listeners: Listeners,
    pub private_server: Option<Custody>,
    /// The pooled connections that the predecessor may hold.
    pub holding: u32,
}

#[derive(Serialize, Deserialize)]
enum Note {
    Request,
    /// Follows the descriptors: the lock, a socket for each place, and the private server's lifeline.
    Offer {
        version: u32,
        places: Vec<Place>,
        private_password: Option<String>,
        holding: u32,
    },
    Ready,
    Yielded,
    Holding(u32),
    Ban {
        tenant: u64,
        ban: BanRecord,
    },
}
