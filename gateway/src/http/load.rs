//! The routes for the history of the load, for its alarms, and for the demo's own.

use std::time::{Duration, SystemTime};

use axum::Json;
use axum::extract::{Query, State};
use axum::http::StatusCode;

use super::Api;
use super::error::{ApiError, Body, Checked};
use super::request::*;
use super::types::*;
use crate::alarms::Alarm;
use crate::demo::Traffic;
use crate::load::Figures;
use crate::load::report::{Entry, Leader, Question};
use crate::tenant::{Directory, TenantId};

const USUAL_RANGE: Duration = Duration::from_secs(900);
const MAX_RANGE: Duration = Duration::from_secs(90 * 86_400);

/// Shows the load over a range of time, with the tenants and statements that made most of it.
#[utoipa::path(get, path = "/api/load", params(LoadQuery),
    responses((status = OK, body = LoadHistory), (status = "default", body = Failure)))]
pub async fn show_load(
    State(api): Shared,
    Checked(Query(query)): Checked<Query<LoadQuery>>,
) -> Answer<LoadHistory> {
    let length = query.within.map_or(Ok(USUAL_RANGE), |text| parse_duration("within", &text))?;
    if length.as_secs() == 0 || length > MAX_RANGE {
        return Err(invalid("within: must be from 1s to 90d"));
    }
    let tenant = match &query.tenant {
        Some(name) => Some(api.control.tenant(name).await?.tenant.store_id),
        None if query.fingerprint.is_some() => return Err(invalid("fingerprint: needs a tenant")),
        None => None,
    };
    let question = Question {
        until: query.until.map_or(Ok(SystemTime::now()), |text| parse_time("until", &text))?,
        tenant,
        fingerprint: query.fingerprint.as_deref().map(parse_fingerprint).transpose()?,
        statements: (query.by.unwrap_or_default(), checked_limit(query.limit)? as usize),
        ..Question::last(length)
    };
    let (report, directory) = (api.load.report(question).await?, api.gateway.directory());
    let (step, mut total) = (report.step, Figures::default());
    report.points.iter().for_each(|point| total.add(point));
    // Two processes count the same time during a takeover.
    let covered = |point: &Figures| seconds(point.covered).min(step as f64);
    let statement = |entry: Entry| {
        let (tenant, sums) = (name_of(&directory, entry.tenant), sums(&entry.figures));
        let (fingerprint, outline) = entry.statement?;
        Some(StatementLoad {
            tenant,
            fingerprint: format!("{fingerprint:016x}"),
            statement: outline.to_string(),
            sums,
        })
    };
    let leader = |leader: Leader| TenantLoad {
        name: name_of(&directory, leader.whole.tenant),
        sums: sums(&leader.whole.figures),
        load: leader
            .server
            .iter()
            .zip(&report.points)
            .map(|(work, point)| rate(seconds(*work), covered(point)))
            .collect(),
        statement: leader.statement.and_then(statement),
    };
    Ok(Json(LoadHistory {
        step_seconds: step,
        times: (report.start..).step_by(step as usize).take(report.points.len()).collect(),
        points: report.points.iter().map(|one| (one.covered > 0).then(|| point(one, covered(one)))).collect(),
        total: sums(&total),
        tenants: report.tenants.into_iter().map(leader).collect(),
        statements: report.statements.into_iter().filter_map(statement).collect(),
    }))
}

fn name_of(directory: &Directory, store_id: u64) -> String {
    let id = u64::from(store_id as u32);
    let tenant = directory.tenants.get(&TenantId(id)).filter(|tenant| tenant.store_id == store_id);
    tenant.map_or_else(|| format!("(dropped {id})"), |tenant| tenant.name.clone())
}

fn seconds(micros: u64) -> f64 {
    micros as f64 / 1e6
}

/// With no more digits than a chart can show.
fn rate(amount: f64, covered: f64) -> f64 {
    (amount / covered.max(1.0) * 1e6).round() / 1e6
}

fn sums(figures: &Figures) -> LoadSums {
    let Figures { calls, errors, rows, refused, observed, bans, .. } = *figures;
    let [server_seconds, seconds, wait_seconds, max_seconds] =
        [figures.server, figures.time, figures.wait, figures.longest].map(seconds);
    LoadSums {
        server_seconds,
        seconds,
        wait_seconds,
        max_seconds,
        calls,
        errors,
        rows,
        refused,
        observed,
        bans,
    }
}

fn point(figures: &Figures, covered: f64) -> LoadPoint {
    let per_second = |count: u64| rate(count as f64, covered);
    LoadPoint {
        load: rate(seconds(figures.server), covered),
        statements_per_second: per_second(figures.calls),
        refused_per_second: per_second(figures.refused),
        observed_per_second: per_second(figures.observed),
        commands_per_second: per_second(figures.commands),
        log_rows_per_second: per_second(figures.log_rows),
        // A wait is booked in the step in which it ends, however long it was.
        waiting: rate(seconds(figures.wait), covered).min(figures.queued.max(1) as f64),
        bans: figures.bans,
        mean_seconds: figures.time.checked_div(figures.calls).map(seconds),
        max_seconds: (figures.calls > 0).then(|| seconds(figures.longest)),
        peak_queued: figures.queued,
        peak_time_sum_seconds: seconds(figures.time_sum),
        peak_connections: figures.connections,
        backend_down: figures.backend_down as f64 / figures.covered as f64,
    }
}

/// Lists the latest alarms, with whether the webhook took them.
#[utoipa::path(get, path = "/api/alarms", responses((status = OK, body = Alarms), (status = "default", body = Failure)))]
pub async fn list_alarms(State(api): Shared) -> Json<Alarms> {
    Json(Alarms { has_webhook: api.alarms.has_webhook(), alarms: api.alarms.latest() })
}

/// Sends the webhook a test, and waits for its answer.
#[utoipa::path(post, path = "/api/alarms/test", responses((status = OK, body = Alarm), (status = "default", body = Failure)))]
pub async fn test_alarm(State(api): Shared) -> Answer<Alarm> {
    let status = if api.alarms.has_webhook() { StatusCode::BAD_GATEWAY } else { StatusCode::CONFLICT };
    api.alarms.send_test().await.map(Json).map_err(|cause| ApiError::new(status, cause))
}

/// Shows what the demo's clients do.
#[utoipa::path(get, path = "/api/demo", responses((status = OK, body = DemoTraffic), (status = "default", body = Failure)))]
pub async fn show_demo_traffic(State(api): Shared) -> Answer<DemoTraffic> {
    Ok(Json(api.traffic()?.state().await))
}

/// Starts and stops the demo's clients. Their tenants are made at the first start.
#[utoipa::path(put, path = "/api/demo", request_body = DemoTraffic,
    responses((status = OK, body = DemoTraffic), (status = "default", body = Failure)))]
pub async fn set_demo_traffic(State(api): Shared, Body(wanted): Body<DemoTraffic>) -> Answer<DemoTraffic> {
    api.traffic()?.set(wanted).await?;
    Ok(Json(wanted))
}

impl Api {
    fn traffic(&self) -> Result<&Traffic, ApiError> {
        self.demo
            .as_ref()
            .ok_or_else(|| ApiError::new(StatusCode::CONFLICT, "the gateway does not run with --demo"))
    }
}
