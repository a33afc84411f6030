//! The routes of the DBA's emergency switch.

use std::time::SystemTime;

use axum::Json;
use axum::extract::State;

use super::Api;
use super::error::Body;
use super::request::{Answer, Shared, parse_duration, timestamp};
use super::types::{Enforcement, Failure, SwitchOff};
use crate::tenant::Rule;

/// Shows whether the limits are enforced.
#[utoipa::path(get, path = "/api/enforcement",
    responses((status = OK, body = Enforcement), (status = "default", body = Failure)))]
pub async fn show_enforcement(State(api): Shared) -> Json<Enforcement> {
    Json(api.enforcement().await)
}

/// Makes every layer only observe for a while, and suspends automatic bans. A DBA's own bans and denials hold.
#[utoipa::path(put, path = "/api/enforcement/off", request_body = SwitchOff,
    responses((status = OK, body = Enforcement), (status = "default", body = Failure)))]
pub async fn switch_enforcement_off(
    State(api): Shared,
    Body(request): Body<SwitchOff>,
) -> Answer<Enforcement> {
    api.control.switch_off(parse_duration("duration", &request.duration)?, request.reason).await?;
    Ok(Json(api.enforcement().await))
}

/// Enforces the limits again at once.
#[utoipa::path(delete, path = "/api/enforcement/off",
    responses((status = OK, body = Enforcement), (status = "default", body = Failure)))]
pub async fn switch_enforcement_on(State(api): Shared) -> Answer<Enforcement> {
    api.control.switch_on().await?;
    Ok(Json(api.enforcement().await))
}

impl Api {
    async fn enforcement(&self) -> Enforcement {
        let (pause, entries, now) =
            (self.control.pause().await, self.control.tenants().await, SystemTime::now());
        let tenants = entries.iter().map(|entry| &entry.tenant);
        let banned =
            tenants.clone().filter(|tenant| tenant.ban.as_ref().is_some_and(|ban| ban.is_active(now)));
        let denied = tenants.filter(|tenant| tenant.rules.values().any(|rule| *rule == Rule::Deny));
        Enforcement {
            enforcing: pause.is_none(),
            off_since: pause.as_ref().map(|pause| timestamp(pause.since)),
            off_until: pause.as_ref().map(|pause| timestamp(pause.until)),
            reason: pause.and_then(|pause| pause.reason),
            banned_tenants: banned.map(|tenant| tenant.name.clone()).collect(),
            tenants_with_denials: denied.map(|tenant| tenant.name.clone()).collect(),
        }
    }
}
