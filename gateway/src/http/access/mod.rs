//! Who is asking, and whether they may. Every route of the API is in one class of [`Access`].

pub mod audit;
mod guard;
mod guesses;
pub mod session;
mod tokens;
mod visitor;

pub use guard::{Access, WRITE_COST, guard, tenant_rates};
pub use guesses::Guesses;
pub use tokens::Tokens;
pub use visitor::{Remote, Visitor, basic_login, require_console_header};
