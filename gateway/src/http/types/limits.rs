//! What the limits mean, and what a change of them would do.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub struct LimitView {
    pub key: &'static str,
    /// A heading, under which neighbouring limits belong together.
    pub group: &'static str,
    /// In Markdown, of which it uses only backticks.
    pub description: String,
    pub kind: LimitKind,
    /// The values of a mode.
    pub choices: Vec<&'static str>,
}

/// How a limit's value is written in JSON.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum LimitKind {
    /// One of `choices`.
    Mode,
    /// A number.
    Count,
    /// A string such as `10s`.
    Duration,
    /// A string such as `5GiB`.
    Size,
    /// True or false.
    Switch,
    /// A string.
    Name,
    /// A list of strings, or one with commas.
    Networks,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ProposeLimits {
    pub plan: Option<String>,
    /// As for changing a tenant.
    #[serde(default)]
    #[schema(value_type = HashMap<String, Value>)]
    pub limits: Map<String, Value>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Preview {
    /// An hour ago, or when the gateway started.
    #[schema(format = DateTime)]
    pub since: String,
    /// The statements that the tenant sent since then.
    pub statements: u64,
    /// One for each limit that changes, or whose layer begins to act. Those with an effect come first.
    pub effects: Vec<Effect>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Effect {
    pub limit: String,
    pub outcome: Outcome,
    /// A sentence, with how much and how sure.
    pub summary: String,
    /// Up to 20, the most frequent first.
    pub statements: Vec<Affected>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = EffectOutcome)]
pub enum Outcome {
    Banned,
    Refused,
    /// Stopped while running.
    Stopped,
    /// Queued or paced.
    Delayed,
    /// What fairgate keeps does not tell.
    Unknown,
    None,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Affected {
    pub fingerprint: String,
    pub statement: String,
    pub calls: u64,
}
