//! The load on the server: now, over time, and by tenant.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::BanView;
use crate::history::Measure;
use crate::load::Order;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Overview {
    pub backends: Vec<BackendView>,
    /// Until then, every layer only observes.
    #[schema(format = DateTime)]
    pub enforcement_off_until: Option<String>,
    pub tenant_count: usize,
    pub banned_count: usize,
    pub client_connections: u64,
    pub running: u64,
    pub queued: u64,
    /// Up to ten in each list, the most notable first.
    pub busiest: Vec<Standing>,
    pub nearest_limits: Vec<Standing>,
    pub banned: Vec<Standing>,
    pub queueing: Vec<Standing>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct BackendView {
    pub address: String,
    pub version: String,
    pub up: bool,
    pub cores: usize,
    /// Seconds of tenants' work a second. As many as `cores` fill the server.
    pub load: f64,
    /// Whether tenants compete for it, so that heavy ones are paced.
    pub contended: bool,
    pub pool_size: u32,
    pub pool_lent: u32,
    /// Clients that wait for a connection.
    pub pool_waiting: u32,
}

/// A tenant as of the last ten seconds or so.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Standing {
    pub name: String,
    pub plan: String,
    pub ban: Option<BanView>,
    /// Seconds of work on the server a second.
    pub load: f64,
    pub statements_per_second: f64,
    pub refused_per_second: f64,
    pub client_connections: u32,
    pub running: u32,
    pub queued: u32,
    /// In its databases, key-value data and logs together.
    pub bytes: u64,
    /// The limit of which it uses most.
    pub nearest: Option<Measure>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum StandingOrder {
    #[default]
    Load,
    Name,
    Plan,
    Statements,
    Refused,
    Connections,
    Queued,
    Bytes,
    Nearest,
}

#[derive(Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct StandingQuery {
    /// Part of a tenant's name, plan or database, in any case.
    pub search: Option<String>,
    /// Only tenants that are banned.
    pub banned: Option<bool>,
    /// `load` by default. Names and plans ascend, and the others descend.
    #[param(inline)]
    pub by: Option<StandingOrder>,
    pub reverse: Option<bool>,
    pub offset: Option<usize>,
    /// From 1 to 1,000; 20 by default.
    pub limit: Option<u32>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Standings {
    /// All that match.
    pub total: usize,
    pub tenants: Vec<Standing>,
}

#[derive(Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct LoadQuery {
    /// Every tenant by default.
    pub tenant: Option<String>,
    /// Only this statement of `tenant`.
    pub fingerprint: Option<String>,
    /// The length of the range, such as `24h`; `15m` by default.
    pub within: Option<String>,
    /// Its end, as an RFC 3339 time; now by default.
    pub until: Option<String>,
    /// What `statements` is ranked by; `time` by default.
    #[param(inline)]
    pub by: Option<Order>,
    /// How many `statements`, from 1 to 1,000; 20 by default.
    pub limit: Option<u32>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LoadHistory {
    pub step_seconds: u64,
    /// The start of each step, in Unix seconds. There are at most about 360.
    pub times: Vec<u64>,
    /// One for each step. Null where fairgate did not run.
    pub points: Vec<Option<LoadPoint>>,
    /// Over the whole range.
    pub total: LoadSums,
    /// Those with most work and most refusals, by work. Empty if the query names a tenant.
    pub tenants: Vec<TenantLoad>,
    pub statements: Vec<StatementLoad>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LoadPoint {
    /// Seconds of work on the server a second.
    pub load: f64,
    /// On all routes of the MySQL port.
    pub statements_per_second: f64,
    /// Refused or killed.
    pub refused_per_second: f64,
    /// Only observed, or throttled.
    pub observed_per_second: f64,
    /// Redis and memcached.
    pub commands_per_second: f64,
    pub log_rows_per_second: f64,
    /// Statements that waited in the gateway, on average.
    pub waiting: f64,
    pub bans: u64,
    /// Of a call, without its wait. Null with no calls.
    pub mean_seconds: Option<f64>,
    pub max_seconds: Option<f64>,
    pub peak_queued: u64,
    pub peak_time_sum_seconds: f64,
    pub peak_connections: u64,
    /// The part of the step in which the server did not answer, from 0 to 1.
    pub backend_down: f64,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LoadSums {
    /// Work on the server, without waits for locks.
    pub server_seconds: f64,
    /// From each call's sending to the end of its answer.
    pub seconds: f64,
    pub wait_seconds: f64,
    pub max_seconds: f64,
    pub calls: u64,
    pub errors: u64,
    pub rows: u64,
    /// Refused or killed.
    pub refused: u64,
    /// Only observed, or throttled.
    pub observed: u64,
    pub bans: u64,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct TenantLoad {
    pub name: String,
    pub sums: LoadSums,
    /// Seconds of work a second, in each step. What `points` has beyond these is the other tenants'.
    pub load: Vec<f64>,
    /// Its statement with most work or, if it had more refusals than calls, with most refusals.
    pub statement: Option<StatementLoad>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct StatementLoad {
    pub tenant: String,
    pub fingerprint: String,
    /// The start of its text, without literals.
    pub statement: String,
    pub sums: LoadSums,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Alarms {
    /// Whether `alarms.webhook` is set.
    pub has_webhook: bool,
    /// The latest 100 since the gateway started, the latest first.
    pub alarms: Vec<crate::alarms::Notice>,
}

/// What the demo's own clients do.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DemoTraffic {
    /// A few tenants send light statements, key-value calls and logs.
    pub gentle: bool,
    /// The tenant `demo-noisy` sends heavy statements on many connections.
    pub noisy: bool,
}
