//! The control plane: who the tenants are.
//!
//! Every change is a [`command::Command`] applied to the control database, after which the data plane
//! gets a new snapshot. Work on the shared server (creating, adopting and dropping) runs one operation at
//! a time under a lock of its own, so bans and limits still work while that server hangs.
//!
//! Callers must let an operation finish: one that is cancelled may be stored without being published.

mod adopt;
mod audit;
mod command;
mod console_command;
mod dashboards;
mod enforcement;
mod error;
mod follow;
mod kept_kv;
mod logins;
pub mod names;
mod passwords;
mod people;
mod plane;
mod provision;
mod reconcile;
mod record;
mod registry;
pub mod secret;
pub mod server;
mod sessions;
mod store;

pub use adopt::Adoption;
pub use audit::{AuditEntry, AuditFilter, Via};
pub use error::ControlError;
pub use people::{Person, PersonRole};
pub use plane::{Control, TenantChange};
pub use provision::{Dropped, NewTenant};
pub use reconcile::Findings;
pub use record::{BanRecord, Grouping, KeptKv};
pub use registry::{Entry, Registry};
pub use sessions::{Holder, Identity, Secret};
