//! What the control database holds about a tenant.

use std::collections::BTreeMap;
use std::time::SystemTime;

use fairgate_config::LimitOverrides;
use serde::{Deserialize, Serialize};

use super::secret::Sealed;
use crate::tenant::Ban;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TenantRecord {
    pub id: u64,
    pub name: String,
    pub plan: String,
    pub overrides: LimitOverrides,
    /// Its accounts were on the server before, and are not fairgate's to change.
    pub adopted: bool,
    pub created_at: SystemTime,
    pub databases: Vec<String>,
    /// Never empty. The first is the one named after the tenant.
    pub logins: Vec<LoginRecord>,
    pub ban: Option<BanRecord>,
    /// Whether each fingerprint is allowed or denied.
    pub rules: BTreeMap<u64, bool>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LoginRecord {
    pub id: u64,
    pub name: String,
    /// Where clients may connect from.
    pub host: String,
    pub account: AccountName,
    pub secrets: Sealed,
}

/// An account as the server names it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AccountName {
    pub user: String,
    pub host: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BanRecord {
    pub reason: String,
    pub since: SystemTime,
    pub until: Option<SystemTime>,
    pub automatic: bool,
}

impl From<Ban> for BanRecord {
    fn from(Ban { reason, since, until, automatic }: Ban) -> Self {
        Self { reason, since, until, automatic }
    }
}

impl From<BanRecord> for Ban {
    fn from(BanRecord { reason, since, until, automatic }: BanRecord) -> Self {
        Self { reason, since, until, automatic }
    }
}

/// What fairgate may have put on the server for a tenant that does not exist, or no longer does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Leftover {
    pub account: AccountName,
    /// Removed only if it is empty.
    pub database: Option<String>,
}
