//! Logstores, their queries and dashboards.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    /// One JSON object a line
    #[default]
    Ndjson,
    /// The combined format of Apache and nginx
    Apache,
    /// With a header
    Csv,
    /// Each line becomes the field `message`
    Text,
}

#[derive(Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct LoadOptions {
    #[serde(default)]
    #[param(inline)]
    pub format: LogFormat,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct StoreOption {
    /// The logstore, unless it is the protocol's usual one.
    pub store: Option<String>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Loaded {
    /// Rows that are on the disk.
    pub stored: u64,
    /// Those of them that had no time, and got that of their arrival.
    pub stamped: u64,
    pub rejected: u64,
    /// The first 1,000.
    pub rejections: Vec<RejectedLine>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RejectedLine {
    /// From 1.
    pub line: u64,
    pub reason: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LogQuery {
    /// A SELECT, with or without `search |` in front.
    pub sql: String,
    /// A number, string, truth value or null for each `?`.
    #[serde(default)]
    pub parameters: Vec<serde_json::Value>,
    /// Such as `+08:00` or `Europe/Oslo`. The default is UTC.
    pub time_zone: Option<String>,
    /// The default is 10,000, and the most 100,000.
    pub max_rows: Option<usize>,
}

#[derive(Default, Serialize, ToSchema)]
pub struct LogAnswer {
    pub columns: Vec<LogColumn>,
    /// A number has all its digits, which may be more than a double holds.
    #[schema(value_type = Vec<Vec<serde_json::Value>>)]
    pub rows: Vec<Box<RawValue>>,
    /// If not, the query reached a limit, and the same again goes on from there.
    pub complete: bool,
    /// There are more rows than `max_rows`, or than fit in 32 MiB.
    pub truncated: bool,
    /// The rows in the time range, and those of them that a limit kept it from.
    pub total_rows: u64,
    pub skipped_rows: u64,
    pub scanned_bytes: u64,
    /// Summed over its threads.
    pub work_seconds: f64,
}

#[derive(Serialize, ToSchema)]
pub struct LogColumn {
    pub name: String,
    /// `number`, `text`, `date`, `datetime` or `time`.
    #[serde(rename = "type")]
    pub kind: &'static str,
}

#[derive(Serialize, ToSchema)]
pub struct LogstoreView {
    pub name: String,
    pub rows: u64,
    pub bytes: u64,
    /// Its time among them, which `_time` always names too.
    pub fields: Vec<LogColumn>,
}

#[derive(Serialize, ToSchema)]
pub struct Dashboard {
    pub name: String,
    /// Grows with each change.
    pub revision: u64,
    pub panels: Vec<Panel>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SaveDashboard {
    /// The one that was read, or 0 for a new dashboard; any other gets 409. With none, it is replaced anyway.
    pub revision: Option<u64>,
    /// Up to 50.
    pub panels: Vec<Panel>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Panel {
    pub title: String,
    /// A log query, in which the console puts the ends of the chosen range for `$from` and `$to`.
    pub sql: String,
    pub view: PanelView,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum PanelView {
    Table,
    Line,
    Bar,
}
