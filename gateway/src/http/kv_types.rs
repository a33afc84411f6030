//! The API's requests and answers about key-value data. Doc comments here are the API's manual.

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
