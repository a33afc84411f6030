//! Tenants, their logins and plans, and the emergency switch.

use std::collections::BTreeMap;

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};
use utoipa::{IntoParams, ToSchema};

use crate::gateway::Usage;
use crate::tenant::Rule;

#[derive(ToSchema)]
#[schema(value_type = String, format = Password)]
pub struct Password(pub SecretString);

impl Serialize for Password {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.0.expose_secret())
    }
}

impl<'de> Deserialize<'de> for Password {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Serde's own error would quote a password that was sent as a number.
        let text =
            String::deserialize(deserializer).map_err(|_| serde::de::Error::custom("must be a string"))?;
        Ok(Self(text.into()))
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateTenant {
    pub name: String,
    /// The tenant's name by default.
    pub database: Option<String>,
    /// `default` by default.
    pub plan: Option<String>,
    /// Generated, and returned once, if it is left out.
    pub password: Option<Password>,
    /// Accepts a database that exists and belongs to no tenant, such as a dropped tenant's.
    #[serde(default)]
    pub reuse_database: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AdoptAccount {
    /// The account's user name, which becomes the tenant's name.
    #[serde(alias = "user")]
    pub name: String,
    pub password: Password,
    /// By default, every database that the account has grants on.
    pub database: Option<String>,
    /// `observe` by default.
    pub plan: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AdoptAll {
    /// Tenants by user name. It comes before `prefix_separator`; a user that neither covers is a tenant of its own.
    #[serde(default)]
    pub mapping: BTreeMap<String, String>,
    /// Such as `_`, which puts `shop_wp` and `shop_crm` into the tenant `shop`.
    pub prefix_separator: Option<String>,
    /// `observe` by default.
    pub plan: Option<String>,
    /// Reports what would happen, and changes nothing.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AddLogin {
    pub name: String,
    /// Generated, and returned once, if it is left out.
    pub password: Option<Password>,
    #[serde(default)]
    pub read_only: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ChangeTenant {
    pub plan: Option<String>,
    /// For an adopted tenant, the password that its account already has on the server.
    pub password: Option<Password>,
    /// The login whose password that is. By default, the one with the tenant's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub login: Option<String>,
    /// Limits to override, with the keys and values of a plan. A null goes back to the plan's value.
    #[serde(default)]
    #[schema(value_type = HashMap<String, Value>)]
    pub limits: Map<String, Value>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DropOptions {
    /// Also drops the tenant's databases, key-value data and logs.
    #[serde(default)]
    pub drop_data: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BanTenant {
    /// Such as `10m`. With none, the ban lasts until it is lifted.
    #[serde(default, alias = "for")]
    pub duration: Option<String>,
    /// Shown to the tenant.
    pub reason: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SetRule {
    pub rule: Verdict,
    /// Such as `2h`. With none, the rule lasts until it is forgotten.
    #[serde(default, alias = "for")]
    pub duration: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Allow,
    Deny,
}

impl From<Rule> for Verdict {
    fn from(rule: Rule) -> Self {
        match rule {
            Rule::Allow => Self::Allow,
            Rule::Deny => Self::Deny,
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SwitchOff {
    /// Such as `30m`; at most `7d`.
    #[serde(alias = "for")]
    pub duration: String,
    /// For the log and other DBAs. Tenants do not see it.
    pub reason: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Enforcement {
    /// If not, every layer only observes.
    pub enforcing: bool,
    #[schema(format = DateTime)]
    pub off_since: Option<String>,
    #[schema(format = DateTime)]
    pub off_until: Option<String>,
    pub reason: Option<String>,
    /// Those with a ban in force, which while enforcement is off is a DBA's.
    pub banned_tenants: Vec<String>,
    /// Those with a denied fingerprint, which holds either way.
    pub tenants_with_denials: Vec<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct TenantSummary {
    /// Never reused.
    pub id: u64,
    pub name: String,
    pub plan: String,
    /// Whether the tenant's account was on the server before.
    pub adopted: bool,
    pub databases: Vec<String>,
    #[schema(format = DateTime)]
    pub created_at: String,
    /// The ban in force, if any.
    pub ban: Option<BanView>,
    pub usage: Usage,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct TenantView {
    #[serde(flatten)]
    pub summary: TenantSummary,
    pub logins: Vec<LoginView>,
    /// Every limit in force.
    #[schema(value_type = HashMap<String, Value>)]
    pub limits: Map<String, Value>,
    /// The limits that the tenant has of its own.
    #[schema(value_type = HashMap<String, Value>)]
    pub overrides: Map<String, Value>,
    /// By fingerprint.
    pub rules: BTreeMap<String, Verdict>,
    /// When each rule that has an expiry ends.
    pub rules_until: BTreeMap<String, String>,
    /// Until then, `limits` has every layer observing.
    #[schema(format = DateTime)]
    pub enforcement_off_until: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LoginView {
    pub name: String,
    /// The client addresses that may use the login, as a MySQL host pattern.
    pub host: String,
    /// The account on the server, as `user@host`.
    pub account: String,
    /// Whether it was added as read-only. An adopted account has whatever grants the server gives it.
    pub read_only: bool,
    /// Why an adopted account is not served at present.
    pub suspended: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AddedLogin {
    pub name: String,
    pub read_only: bool,
    /// Present if fairgate generated it. It cannot be read again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<Password>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AdoptionReport {
    pub dry_run: bool,
    /// The users that join each tenant.
    pub adopted: BTreeMap<String, Vec<String>>,
    /// The reason for each account, as `user@host`, that is not served.
    pub skipped: BTreeMap<String, String>,
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct UnbannedTenant {
    #[serde(flatten)]
    pub tenant: TenantView,
    /// Whether there was a ban to lift.
    pub lifted: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct BanView {
    pub reason: String,
    #[schema(format = DateTime)]
    pub since: String,
    /// Null for a ban that lasts until it is lifted.
    #[schema(format = DateTime)]
    pub until: Option<String>,
    /// Earned by slow statements, not imposed by an administrator.
    pub automatic: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AddedTenant {
    #[serde(flatten)]
    pub tenant: TenantView,
    /// Present if fairgate generated it. It cannot be read again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<Password>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct DroppedTenant {
    pub name: String,
    pub databases: Vec<String>,
    pub data_dropped: bool,
    /// Databases that `drop_data` spared, with the reason. They are not in `databases`.
    pub kept: BTreeMap<String, String>,
    /// The id of its key-value data and logs, if it had any: see `/api/kv/kept`.
    pub kv_id: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PlanView {
    pub name: String,
    #[schema(value_type = HashMap<String, Value>)]
    pub limits: Map<String, Value>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Failure {
    /// The cause, and what to do about it.
    pub error: String,
}
