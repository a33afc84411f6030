//! The routes that say what happened: incidents, statistics, and load that bypasses the gateway.

use std::time::{Duration, Instant, SystemTime};

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;

use super::Api;
use super::error::{ApiError, Checked};
use super::request::*;
use super::types::*;
use crate::bypass::AccountLoad;
use crate::history::{Filter, Stored};
use crate::statistics::{self, Ranked};

const USUAL_WINDOW: Duration = Duration::from_secs(300);

/// Finds refusals, kills, bans and long waits of the last 30 days: the latest first, or the nearest to `at`.
#[utoipa::path(get, path = "/api/incidents", params(IncidentQuery),
    responses((status = OK, body = Incidents), (status = "default", body = Failure)))]
pub async fn list_incidents(
    State(api): Shared,
    Checked(Query(query)): Checked<Query<IncidentQuery>>,
) -> Answer<Incidents> {
    let at = query.at.as_deref().map(|text| parse_time("at", text)).transpose()?;
    let within = query.within.as_deref().map(|text| parse_duration("within", text)).transpose()?;
    let limit = checked_limit(query.limit)?;
    let entry = match &query.tenant {
        Some(name) => Some(api.control.tenant(name).await?),
        None => None,
    };
    let filter = Filter {
        id: None,
        tenant: entry.as_ref().map(|entry| entry.tenant.id),
        // A restored control database hands out the ids of other tenants again.
        since: entry.map(|entry| entry.record.created_at),
        kind: query.kind,
        fingerprint: query.fingerprint.as_deref().map(parse_fingerprint).transpose()?,
        around: (at.is_some() || within.is_some())
            .then(|| (at.unwrap_or_else(SystemTime::now), within.unwrap_or(USUAL_WINDOW))),
        limit: limit + 1,
    };
    let mut incidents = api.find_incidents(&filter).await?;
    let more = incidents.len() > limit as usize;
    incidents.truncate(limit as usize);
    Ok(Json(Incidents { incidents, more }))
}

/// Shows the incident that an error quotes.
#[utoipa::path(get, path = "/api/incidents/{id}", params(("id" = String, Path)),
    responses((status = OK, body = IncidentView), (status = "default", body = Failure)))]
pub async fn show_incident(
    State(api): Shared,
    Checked(Path(id)): Checked<Path<String>>,
) -> Answer<IncidentView> {
    let filter = Filter { id: Some(id.parse().map_err(invalid)?), limit: 1, ..Filter::default() };
    let missing = || {
        let message =
            format!("there is no incident {id}; it is another gateway's, or too old to have been kept");
        ApiError::new(StatusCode::NOT_FOUND, message)
    };
    api.find_incidents(&filter).await?.pop().map(Json).ok_or_else(missing)
}

/// Lists the heaviest fingerprints since the gateway started, of one tenant or of all.
#[utoipa::path(get, path = "/api/statements", params(StatementQuery),
    responses((status = OK, body = [StatementView]), (status = "default", body = Failure)))]
pub async fn list_statements(
    State(api): Shared,
    Checked(Query(query)): Checked<Query<StatementQuery>>,
) -> Answer<Vec<StatementView>> {
    let (budgets, limit) = (api.budgets(query.tenant.as_deref()).await?, checked_limit(query.limit)?);
    let only = query.fingerprint.as_deref().map(parse_fingerprint).transpose()?;
    let top = statistics::top(budgets, only, query.by.unwrap_or_default(), limit as usize).await;
    Ok(Json(top.into_iter().map(statement_view).collect()))
}

/// Starts the statistics afresh, of one tenant or of all.
#[utoipa::path(delete, path = "/api/statements", params(ResetQuery),
    responses((status = OK, body = ResetStatistics), (status = "default", body = Failure)))]
pub async fn reset_statements(
    State(api): Shared,
    Checked(Query(query)): Checked<Query<ResetQuery>>,
) -> Answer<ResetStatistics> {
    api.budgets(query.tenant.as_deref()).await?.iter().for_each(|budget| budget.statistics.reset());
    Ok(Json(ResetStatistics { tenant: query.tenant, since: timestamp(SystemTime::now()) }))
}

/// Lists the accounts that use the server without passing through the gateway, the busiest first.
#[utoipa::path(get, path = "/api/bypass",
    responses((status = OK, body = [AccountLoad]), (status = "default", body = Failure)))]
pub async fn list_bypass(State(api): Shared) -> Json<Vec<AccountLoad>> {
    Json(api.bypass.accounts())
}

impl Api {
    async fn find_incidents(&self, filter: &Filter) -> Result<Vec<IncidentView>, ApiError> {
        let found = self.history.find(filter).await.map_err(|error| {
            ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, format!("cannot read the history: {error}"))
        })?;
        Ok(found.into_iter().map(incident_view).collect())
    }
}

fn incident_view(Stored { tenant, incident }: Stored) -> IncidentView {
    let (fingerprint, statement) = incident.statement.unzip();
    IncidentView {
        id: incident.id.to_string(),
        tenant,
        kind: incident.kind,
        code: incident.code,
        message: incident.message,
        measure: incident.measure,
        fingerprint: fingerprint.map(|fingerprint| format!("{fingerprint:016x}")),
        statement: statement.as_deref().map(Into::into),
        count: incident.count,
        first: timestamp(incident.first),
        last: timestamp(incident.last),
    }
}

fn statement_view(Ranked { tenant, fingerprint, tally }: Ranked) -> StatementView {
    let percentile = |percent| tally.percentile(percent).map(|time| time.as_secs_f64());
    let when = |then: Instant| timestamp(SystemTime::now() - then.elapsed());
    StatementView {
        tenant: tenant.name.clone(),
        fingerprint: format!("{fingerprint:016x}"),
        statement: tally.outline.to_string(),
        calls: tally.calls,
        errors: tally.errors,
        rows: tally.rows,
        seconds: tally.time.as_secs_f64(),
        work_seconds: tally.work.as_secs_f64(),
        p50_seconds: percentile(50),
        p95_seconds: percentile(95),
        p99_seconds: percentile(99),
        max_seconds: percentile(100).map(|_| tally.longest.as_secs_f64()),
        wait_seconds: tally.waited.as_secs_f64(),
        long_waits: tally.long_waits,
        refused: tally.refused,
        observed: tally.observed,
        throttled: tally.throttled,
        killed: tally.killed,
        score: tally.score,
        advice: tally.advice.as_deref().map(Into::into),
        rule: tenant.rules.get(&fingerprint).copied().map(Into::into),
        first_seen: when(tally.first_seen),
        last_seen: when(tally.last_seen),
    }
}
