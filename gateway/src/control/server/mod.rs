//! The control plane's access to the shared server.
//!
//! Each operation opens its own connection, so none is held while nothing happens and none is stale
//! after the server restarts; only the grant tables, which are polled, are read on one that stays open.
//! Statements are never logged: some hold passwords.

mod accounts;
mod grant_tables;
mod grants;
mod privileges;
mod roster;
mod session;
mod sha2_cache;

pub(super) use grant_tables::GrantTables;
pub use grants::Grants;
pub use privileges::Lack;
pub(super) use roster::Roster;
pub use session::{Server, Session, identifier, literal};
