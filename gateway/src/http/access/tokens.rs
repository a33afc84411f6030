//! The two bearer tokens of the data directory.

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::http::types::Role;

/// Kept as digests, so that comparing them does not even tell their length.
pub struct Tokens([(&'static str, Role, [u8; 32]); 2]);

impl Tokens {
    pub fn new(admin: &str, read: &str) -> Self {
        Self([("admin.token", Role::Admin, digest(admin)), ("read.token", Role::Monitor, digest(read))])
    }

    /// Its file's name and its role.
    pub(super) fn find(&self, token: &str) -> Option<(&'static str, Role)> {
        let given = digest(token);
        self.0.iter().find(|(.., known)| given.ct_eq(known).into()).map(|(name, role, _)| (*name, *role))
    }
}

fn digest(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}
