//! Incidents and statistics.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Verdict;
use crate::history::{Kind, Measure};
use crate::statistics::Order;

#[derive(Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct IncidentQuery {
    /// Every tenant by default, dropped ones included.
    pub tenant: Option<String>,
    /// An RFC 3339 time. Only incidents that were under way `within` so long of it are listed.
    pub at: Option<String>,
    /// Such as `1h`; `5m` by default. Without `at`, it counts back from now.
    pub within: Option<String>,
    #[param(inline)]
    pub kind: Option<Kind>,
    pub fingerprint: Option<String>,
    /// From 1 to 1,000; 20 by default.
    pub limit: Option<u32>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Incidents {
    pub incidents: Vec<IncidentView>,
    /// Whether `limit` cut the list short.
    pub more: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct IncidentView {
    /// As the client's error quotes it.
    pub id: String,
    pub tenant: String,
    pub kind: Kind,
    /// The error that the client got, or would have got.
    pub code: Option<u16>,
    /// This and `measure` are those of the worst repeat.
    pub message: String,
    pub measure: Option<Measure>,
    /// Null for a login, and where too many different statements had the same incident.
    pub fingerprint: Option<String>,
    /// The start of its text, without literals.
    pub statement: Option<String>,
    /// How often it happened from `first` to `last`, never with a minute between.
    pub count: u64,
    #[schema(format = DateTime)]
    pub first: String,
    #[schema(format = DateTime)]
    pub last: String,
}

#[derive(Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct StatementQuery {
    /// Every tenant by default.
    pub tenant: Option<String>,
    /// Only this statement.
    pub fingerprint: Option<String>,
    /// `time` by default.
    #[param(inline)]
    pub by: Option<Order>,
    /// From 1 to 1,000; 20 by default.
    pub limit: Option<u32>,
}

#[derive(Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ResetQuery {
    /// Every tenant by default.
    pub tenant: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ResetStatistics {
    /// Null for every tenant.
    pub tenant: Option<String>,
    #[schema(format = DateTime)]
    pub since: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct StatementView {
    pub tenant: String,
    pub fingerprint: String,
    /// The start of its text, without literals.
    pub statement: String,
    /// Times that it was sent to the server.
    pub calls: u64,
    /// Calls that ended in an error.
    pub errors: u64,
    /// Returned or changed.
    pub rows: u64,
    /// Summed from each call's sending to the end of its answer.
    pub seconds: f64,
    /// The part of that which the tenant was charged for.
    pub work_seconds: f64,
    /// This and the next three are null before the first call.
    pub p50_seconds: Option<f64>,
    pub p95_seconds: Option<f64>,
    pub p99_seconds: Option<f64>,
    pub max_seconds: Option<f64>,
    /// Summed time in the gateway before it was sent or refused.
    pub wait_seconds: f64,
    pub long_waits: u64,
    pub refused: u64,
    pub observed: u64,
    pub throttled: u64,
    pub killed: u64,
    /// The latest. Null if it was never scored, as when its tables are too small to break a limit.
    pub score: Option<u8>,
    /// A CREATE INDEX that would help.
    pub advice: Option<String>,
    /// The DBA's rule for it.
    pub rule: Option<Verdict>,
    #[schema(format = DateTime)]
    pub first_seen: String,
    #[schema(format = DateTime)]
    pub last_seen: String,
}
