//! The snapshot of tenants and logins that statements read. The control plane builds a new one after
//! each change, reusing the `Arc`s of what did not change.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use fairgate_config::Limits;
use secrecy::{ExposeSecret, SecretString};

use super::{HostPattern, Key, Mirror, Verifier};
use crate::error::{self, Refusal};

/// Never reused, so that nothing keyed by it passes to a later tenant of the same name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TenantId(pub u64);

/// Never reused. Backend connections are pooled by it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LoginId(pub u64);

#[derive(Debug, Default, Clone)]
pub struct Directory {
    pub tenants: HashMap<TenantId, Arc<Tenant>>,
    /// By the name that clients log in with. Several differ by host pattern, the most specific first.
    pub logins: HashMap<String, Vec<Arc<Login>>>,
    /// Until then, the tenants here only observe and have no automatic bans.
    pub enforcement_off_until: Option<SystemTime>,
}

#[derive(Debug, Clone)]
pub struct Tenant {
    pub id: TenantId,
    /// Its id in the key-value store.
    pub store_id: u64,
    pub name: String,
    pub plan: String,
    pub limits: Limits,
    /// The databases whose sizes count against the tenant, and whose statistics it may be told of.
    pub databases: Vec<String>,
    /// May have ended already: see [`Ban::is_active`].
    pub ban: Option<Ban>,
    /// The DBA's decisions, by fingerprint id. They come before the score. None has expired.
    pub rules: HashMap<u64, Rule>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    Allow,
    Deny,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ban {
    pub reason: String,
    pub since: SystemTime,
    /// `None` lasts until a DBA lifts it.
    pub until: Option<SystemTime>,
    /// Earned by slow statements, not imposed by a DBA.
    pub automatic: bool,
}

impl Ban {
    pub fn is_active(&self, now: SystemTime) -> bool {
        self.until.is_none_or(|until| now < until)
    }
}

#[derive(Debug, Clone)]
pub struct Login {
    pub id: LoginId,
    pub tenant: TenantId,
    pub name: String,
    /// The client addresses that may use this login.
    pub host: HostPattern,
    pub verifier: Verifier,
    pub account: Account,
    /// Its account was on the server before, so its password is the server's to keep.
    pub adopted: bool,
    /// It may change nothing in the stores that fairgate serves itself. The server enforces its own grants.
    pub read_only: bool,
    /// Why it is not served. It still hides less specific logins of its name, as on the server.
    pub suspended: Option<String>,
}

impl Login {
    pub fn check_may_write(&self) -> Result<(), Refusal> {
        if self.read_only {
            Err(error::READ_ONLY_LOGIN.with("Write denied: this login is read-only."))
        } else {
            Ok(())
        }
    }
}

/// A user of the backend server.
#[derive(Debug, Clone)]
pub struct Account {
    pub user: String,
    pub password: SecretString,
    /// Stands in for the password.
    pub mirror: Option<Arc<Mirror>>,
}

impl Account {
    pub fn new(user: String, password: SecretString) -> Self {
        Self { user, password, mirror: None }
    }

    pub fn mirrored(user: String, mirror: Mirror) -> Self {
        Self { user, password: SecretString::default(), mirror: Some(mirror.into()) }
    }

    /// `None` until a client has logged in to a mirrored account.
    pub fn key(&self) -> Option<Key> {
        match &self.mirror {
            Some(mirror) => mirror.key.get().cloned(),
            None => Some(Key::password(self.password.expose_secret().as_bytes())),
        }
    }
}
