//! Statements that are under way, and the scoring of one that is not.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

#[derive(Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RunningQuery {
    /// Every tenant by default.
    pub tenant: Option<String>,
    /// From 1 to 1,000; 20 by default.
    pub limit: Option<u32>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RunningStatements {
    pub running: usize,
    pub queued: usize,
    /// Those that run and then those that wait, each with the oldest first.
    pub statements: Vec<RunningStatement>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RunningStatement {
    /// Names this statement, and no later one of its connection.
    pub id: String,
    pub tenant: String,
    pub login: String,
    pub host: String,
    pub database: Option<String>,
    /// It waits in the gateway.
    pub queued: bool,
    /// Since it arrived.
    pub seconds: f64,
    pub fingerprint: String,
    /// The start of its text, without literals.
    pub statement: String,
}

#[derive(Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct KillOptions {
    /// Closes its connection too, which rolls an open transaction back.
    pub connection: Option<bool>,
}

/// Either `sql` or `fingerprint`.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ScoreStatement {
    pub sql: Option<String>,
    /// For `sql`: one of the tenant's databases, or its `logs` or `kv`. Its first database by default.
    pub database: Option<String>,
    /// Scores the slowest call of this fingerprint, whose literals stay hidden.
    pub fingerprint: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ScoreView {
    /// From 0 to 100; 60 passes.
    pub score: u8,
    /// `pass`, `job`, `throttle` or `refuse`.
    pub verdict: String,
    /// The error of a refusal.
    pub code: Option<u16>,
    pub rows_examined: u64,
    pub reasons: Vec<String>,
    /// A CREATE INDEX that would help.
    pub advice: Option<String>,
    pub fingerprint: String,
    /// The tables of the server's plan. Empty if it gave none.
    pub plan: Vec<PlanStep>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PlanStep {
    pub table: String,
    /// As EXPLAIN names it: `ALL`, `index`, `range`, `ref`, `const` and so on.
    pub access: String,
    pub key: Option<String>,
    pub possible_keys: Vec<String>,
    /// Read each time.
    pub rows: Option<u64>,
    /// The percentage of them that is kept.
    pub filtered: Option<f64>,
}
