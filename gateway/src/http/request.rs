//! What the handlers have in common: their extractors, and the reading of usual parameters.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;

use super::Api;
use super::error::{ApiError, Checked};
use crate::admission::budget::Budget;
use crate::control::ControlError;

const USUAL_LIMIT: u32 = 20;
const MAX_LIMIT: u32 = 1_000;

pub type Shared = State<Arc<Api>>;
pub type Name = Checked<Path<String>>;
pub type NameAnd = Checked<Path<(String, String)>>;
pub type Answer<T> = Result<Json<T>, ApiError>;

pub fn invalid(message: impl Into<String>) -> ApiError {
    ApiError::new(StatusCode::BAD_REQUEST, message)
}

pub fn checked_limit(limit: Option<u32>) -> Result<u32, ApiError> {
    let limit = Some(limit.unwrap_or(USUAL_LIMIT)).filter(|limit| (1..=MAX_LIMIT).contains(limit));
    limit.ok_or_else(|| invalid(format!("limit: must be from 1 to {MAX_LIMIT}")))
}

pub fn parse_duration(field: &str, text: &str) -> Result<Duration, ApiError> {
    fairgate_config::parse_duration(text).map_err(|problem| invalid(format!("{field}: {problem}")))
}

pub fn parse_time(field: &str, text: &str) -> Result<SystemTime, ApiError> {
    let time = text.parse::<jiff::Timestamp>().ok().and_then(|time| SystemTime::try_from(time).ok());
    time.ok_or_else(|| {
        invalid(format!("{field}: write a time with its offset, such as 2027-01-02T03:10:00Z"))
    })
}

pub fn parse_fingerprint(text: &str) -> Result<u64, ApiError> {
    let bytes = hex::FromHex::from_hex(text);
    bytes
        .map(u64::from_be_bytes)
        .map_err(|_| invalid("a fingerprint is 16 hex digits, as EXPLAIN SCORE shows it"))
}

pub fn timestamp(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string()
}

impl Api {
    pub(super) async fn budget(&self, name: &str) -> Result<Arc<Budget>, ControlError> {
        let id = self.control.tenant(name).await?.tenant.id;
        self.gateway.budget(id).ok_or_else(|| ControlError::NoSuchTenant(name.into()))
    }

    /// Of one tenant, or of all that have one.
    pub(super) async fn budgets(&self, tenant: Option<&str>) -> Result<Vec<Arc<Budget>>, ControlError> {
        Ok(match tenant {
            Some(name) => vec![self.budget(name).await?],
            None => self.gateway.all_budgets(),
        })
    }
}
