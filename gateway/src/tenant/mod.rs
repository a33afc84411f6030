//! Who the tenants are and how their clients prove it.

mod directory;
mod host;
mod verifier;

pub use directory::{Account, Ban, Directory, Login, LoginId, Rule, Tenant, TenantId};
pub use host::{HostPattern, Origin};
pub use verifier::Verifier;
