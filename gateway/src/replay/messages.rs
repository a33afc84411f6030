//! The requests and answers of a replay. Doc comments here are the API's manual.

use fairgate_config::Limits;
use fairgate_scorer::{Flavor, Syntax};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::ToSchema;

use super::log::MAX_STATEMENT_BYTES;

pub const MAX_SHAPES: usize = 500;
pub const MAX_SAMPLES: usize = 3;
/// The longest statement in hexadecimal, and as much again for the rest.
pub const MAX_REQUEST_BYTES: usize = 4 * MAX_STATEMENT_BYTES;

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ReplayScope {
    /// By default, each tenant's own. Layers that only observe are taken to enforce.
    pub plan: Option<String>,
    pub tenant: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ReplayTerms {
    pub dialect: Dialect,
    pub tenants: Vec<TenantTerms>,
    /// For the accounts that belong to no tenant.
    pub others: PlanTerms,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct TenantTerms {
    pub name: String,
    /// As the server's logs name them.
    pub users: Vec<String>,
    pub databases: Vec<String>,
    pub terms: PlanTerms,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct PlanTerms {
    pub plan: String,
    #[schema(value_type = Object)]
    pub limits: Limits,
}

/// How the server reads SQL by default.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
pub struct Dialect {
    is_mariadb: bool,
    version: u32,
    backslash_escapes: bool,
    ansi_quotes: bool,
}

impl From<Syntax> for Dialect {
    fn from(Syntax { flavor, version, backslash_escapes, ansi_quotes, .. }: Syntax) -> Self {
        Self { is_mariadb: flavor == Flavor::MariaDb, version, backslash_escapes, ansi_quotes }
    }
}

impl From<Dialect> for Syntax {
    fn from(Dialect { is_mariadb, version, backslash_escapes, ansi_quotes }: Dialect) -> Self {
        let flavor = if is_mariadb { Flavor::MariaDb } else { Flavor::MySql };
        Self { backslash_escapes, ansi_quotes, ..Self::new(flavor, version) }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplayBatch {
    /// Without a tenant, the statements are of an account that belongs to none.
    #[serde(default)]
    pub scope: ReplayScope,
    /// At most 500.
    pub shapes: Vec<LoggedShape>,
}

/// Statements that differ only in their literals.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LoggedShape {
    pub user: Option<String>,
    pub database: Option<String>,
    /// From one to three, the most suspect first.
    pub samples: Vec<Sample>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    /// In hexadecimal, since it need not be UTF-8.
    #[serde(serialize_with = "to_hex", deserialize_with = "from_hex")]
    #[schema(value_type = String)]
    pub sql: Vec<u8>,
    pub cost: Option<LoggedCost>,
}

fn to_hex<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&hex::encode(bytes))
}

fn from_hex<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    hex::decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

/// What a slow log says of a run.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LoggedCost {
    pub rows_examined: u64,
    pub rows_sent: u64,
    pub work_microseconds: u64,
}

/// The mildest first.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    #[default]
    Passed,
    /// The server has no such table or column now, or the account may not use it.
    Unjudged,
    /// It would be refused but for the DBA's rule.
    Allowed,
    Job,
    Slowed,
    Refused,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ground {
    /// The DBA's rule.
    Rule,
    /// The sizes and indexes of its tables.
    Tables,
    /// The server's plan.
    Plan,
    /// The rows that a logged run examined.
    Log,
}

/// Why the server was not asked for a plan, or gave none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    /// The gateway cannot log in as the account.
    NoLogin,
    /// EXPLAIN might run code, or lacks a value.
    Unsafe,
    /// EXPLAIN failed, or took too long.
    NoAnswer,
}

/// The worst that would happen to a shape's samples.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Judgement {
    pub outcome: Fate,
    pub basis: Option<Ground>,
    pub no_plan: Option<Doubt>,
    pub code: Option<u16>,
    pub score: Option<u8>,
    /// For a refusal, the error's message.
    pub reason: Option<String>,
    /// A CREATE INDEX.
    pub advice: Option<String>,
    /// The limit on rows that it breaks.
    pub limit: Option<u64>,
    /// Whether it could pass with other literals.
    pub depends_on_values: bool,
    /// Whether the estimate is in doubt, so that the gateway would settle it by a trial.
    pub needs_trial: bool,
    /// Whether its time is kept out of the slow-query quota.
    pub is_uncharged: bool,
}
