//! Who the tenants are and how their clients prove it.

mod crypt;
mod directory;
mod host;
mod mirror;
mod verifier;

pub use crypt::CryptHash;
pub use directory::{Account, Ban, Directory, Login, LoginId, Rule, Tenant, TenantId};
pub use host::{HostPattern, Origin};
pub use mirror::{Key, Mirror};
pub use verifier::Verifier;
