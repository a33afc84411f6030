//! What the control database holds about a tenant.

use std::collections::BTreeMap;
use std::time::SystemTime;

use fairgate_config::LimitOverrides;
use serde::{Deserialize, Serialize};

use super::secret::Sealed;
use crate::sqlite::nanos;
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
    /// They were named at its adoption, and do not follow its grants.
    pub fixed_databases: bool,
    /// Oldest first. An adopted tenant has none once the server has dropped its accounts.
    pub logins: Vec<LoginRecord>,
    pub ban: Option<BanRecord>,
    /// By fingerprint. Some may have expired.
    pub rules: BTreeMap<u64, RuleRecord>,
}

impl TenantRecord {
    pub fn new(
        id: u64,
        name: String,
        plan: String,
        databases: Vec<String>,
        logins: Vec<LoginRecord>,
    ) -> Self {
        Self {
            id,
            name,
            plan,
            overrides: Default::default(),
            adopted: false,
            created_at: SystemTime::now(),
            databases,
            fixed_databases: false,
            logins,
            ban: None,
            rules: Default::default(),
        }
    }

    /// Its id in the key-value store and among the logstores. Another control database, or a restored one, hands out the same tenant ids
    /// again, so the upper half is the low bits of the time of creation.
    pub fn store_id(&self) -> u64 {
        self.id ^ (nanos(self.created_at).cast_unsigned() << 32)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LoginRecord {
    pub id: u64,
    pub name: String,
    /// Where clients may connect from.
    pub host: String,
    pub account: AccountName,
    pub secrets: Sealed,
    pub read_only: bool,
    /// Why it is not served.
    pub suspended: Option<String>,
}

/// How the server's users become tenants.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grouping {
    pub plan: String,
    /// Tenants by user. It comes first.
    pub mapping: BTreeMap<String, String>,
    /// What stands before this in a user's name is its tenant.
    pub separator: Option<String>,
}

impl Grouping {
    pub fn tenant_of<'a>(&'a self, user: &'a str) -> &'a str {
        let prefix = self.separator.as_ref().and_then(|separator| Some(user.split_once(separator)?.0));
        self.mapping
            .get(user)
            .map(String::as_str)
            .or(prefix.filter(|prefix| !prefix.is_empty()))
            .unwrap_or(user)
    }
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

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct RuleRecord {
    pub allow: bool,
    /// `None` lasts until the rule is forgotten.
    pub until: Option<SystemTime>,
}

impl RuleRecord {
    pub fn is_active(&self, now: SystemTime) -> bool {
        self.until.is_none_or(|until| now < until)
    }
}

/// A time for which a DBA has switched enforcement off.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub since: SystemTime,
    pub until: SystemTime,
    pub reason: Option<String>,
}

/// What fairgate may have put on the server for a tenant that does not exist, or no longer does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Leftover {
    pub account: AccountName,
    /// Removed only if it is empty.
    pub database: Option<String>,
}

/// A dropped tenant that may still have data in the key-value store.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KeptKv {
    /// See [`TenantRecord::store_id`].
    pub id: u64,
    pub tenant: String,
    pub dropped_at: SystemTime,
    pub is_to_be_erased: bool,
}
