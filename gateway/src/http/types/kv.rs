//! Key-value data.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::kv_transfer::Blob;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Split {
    /// The first key of each new range: a string, or `{"base64": "..."}`.
    #[schema(value_type = Vec<Value>)]
    pub keys: Vec<Blob>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SplitTenant {
    pub name: String,
    pub ranges: usize,
}

#[derive(Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ImportOptions {
    /// Accepts a tenant that has keys. Those that the file has too are replaced, and the others stay.
    #[serde(default)]
    pub overwrite: bool,
    /// Added to the line numbers in errors, for a file that is sent in parts.
    #[serde(default)]
    pub line_offset: u64,
}

/// Key-value data that belongs to no tenant.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct KeptData {
    /// 16 hex digits.
    pub id: String,
    /// Null if this control database never knew the tenant.
    pub tenant: Option<String>,
    #[schema(format = DateTime)]
    pub dropped_at: Option<String>,
    pub bytes: u64,
    pub records: u64,
}

#[derive(Serialize, ToSchema)]
pub struct KvSummary {
    pub bytes: u64,
    pub records: u64,
    pub cache: CacheSummary,
}

#[derive(Serialize, ToSchema)]
pub struct CacheSummary {
    pub bytes: u64,
    pub limit_bytes: u64,
    pub entries: u64,
    /// These three count from the gateway's start, or from `stats reset`.
    pub hits: u64,
    pub misses: u64,
    pub evictions: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeyKind {
    Item,
    /// An item that is an integer.
    Counter,
    Hash,
    Board,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct KeyQuery {
    pub prefix: Option<String>,
    /// Every kind by default.
    #[param(inline)]
    pub kind: Option<KeyKind>,
    /// Redis's number for a database; 0, which SQL sees, by default.
    pub db: Option<u8>,
    /// The last page's `next`.
    pub after: Option<String>,
    /// From 1 to 1,000; 20 by default.
    pub limit: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub struct Keys {
    /// In the order of their bytes. A search for a rare kind may give few, or none, and go on with `next`.
    pub keys: Vec<KeyView>,
    pub next: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct KeyView {
    /// Names the key in a path, whatever its bytes.
    pub id: String,
    /// Here and below, bytes that are not text are written as `\xNN`.
    pub key: String,
    pub kind: KeyKind,
    /// The first 256 bytes of an item or a counter.
    pub value: Option<String>,
    /// Bytes, fields or members.
    pub length: u64,
    /// In milliseconds since the Unix epoch.
    pub expires_at: Option<u64>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ContentQuery {
    /// A key's `id`.
    pub id: String,
    pub db: Option<u8>,
    /// The last page's `next`.
    pub after: Option<String>,
}

#[derive(Default, Serialize, ToSchema)]
pub struct KeyContent {
    /// The first 64 KiB of an item or a counter.
    pub value: Option<String>,
    /// Up to 100 members of a board, the highest first; or a page of a hash's fields.
    pub entries: Vec<KeyEntry>,
    pub next: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct KeyEntry {
    /// On a board, from 1.
    pub place: Option<u64>,
    pub name: String,
    /// A score, or the first 256 bytes of a field's value.
    pub value: String,
}
