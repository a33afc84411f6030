//! The control plane's access to the shared server.
//!
//! Each operation opens its own connection, so none is held while nothing happens and none is stale
//! after the server restarts. Statements are never logged: some hold passwords.

mod accounts;
mod grants;
mod privileges;
mod session;
mod sha2_cache;

pub use grants::Grants;
pub use privileges::Lack;
pub use session::{Server, Session, identifier, literal};
