//! The routes that explain limits: what each means, how much of it a tenant uses, and what a change would do.

use axum::Json;
use axum::extract::{Path, State};
use fairgate_config::Limits;
use serde_json::Value;

use super::error::{Body, Checked};
use super::request::{Answer, Name, Shared};
use super::types::*;
use crate::history::Measure;
use crate::load::Figures;
use crate::{preview, quota};

/// Describes every limit, in the order of the manual.
#[utoipa::path(get, path = "/api/limits", responses((status = OK, body = [LimitView]), (status = "default", body = Failure)))]
pub async fn list_limits() -> Json<Vec<LimitView>> {
    let (usual, mut group) = (Limits::default().to_map(), "");
    let view = |&(key, description): &(&'static str, &str)| {
        group = Limits::GROUPS.iter().find(|(_, first)| *first == key).map_or(group, |(heading, _)| heading);
        let is_mode = key.ends_with("_mode");
        let kind = match &usual[key] {
            _ if is_mode => LimitKind::Mode,
            Value::Bool(_) => LimitKind::Switch,
            Value::Number(_) => LimitKind::Count,
            Value::String(text) if fairgate_config::parse_duration(text).is_ok() => LimitKind::Duration,
            Value::String(text) if text.parse::<bytesize::ByteSize>().is_ok() => LimitKind::Size,
            Value::String(_) => LimitKind::Name,
            _ => LimitKind::Networks,
        };
        let is_choice = |mode: &&str| is_mode && (*mode != "throttle" || Limits::THROTTLING.contains(&key));
        let choices = ["off", "observe", "throttle", "enforce"].into_iter().filter(is_choice).collect();
        LimitView { key, group, description: description.trim().into(), kind, choices }
    };
    Json(Limits::KEYS.iter().map(view).collect())
}

/// Shows how much a tenant uses of each limit that can be used up. The others bound single statements.
#[utoipa::path(get, path = "/api/tenants/{name}/quotas", params(("name" = String, Path)),
    responses((status = OK, body = [Measure]), (status = "default", body = Failure)))]
pub async fn list_quotas(State(api): Shared, Checked(Path(name)): Name) -> Answer<Vec<Measure>> {
    let (budget, gateway) = (api.budget(&name).await?, &api.gateway);
    // A server that is down or overrun must not hold this page up.
    let catalog =
        tokio::time::timeout(std::time::Duration::from_millis(250), gateway.catalogs.fresh(&budget)).await;
    let mut uses = quota::uses(
        &budget,
        &gateway.usage_of(&budget),
        catalog.ok().or(budget.catalog.last_seen()).as_deref(),
    );
    uses.extend(quota::rates(&budget.tenant().limits, &Figures::default(), 1.0));
    let reading = api.load.readings.load().get(&budget.id).cloned().unwrap_or_default();
    // These come and go too quickly for a single look.
    for one in uses.iter_mut().filter(|one| one.limit == "time_sum" || one.limit.ends_with("_per_second")) {
        let sampled = reading.uses.iter().find(|sampled| sampled.limit == one.limit);
        one.measured = one.measured.max(sampled.map_or(0, |sampled| sampled.measured));
    }
    Ok(Json(uses))
}

/// Says what other limits would have done to a tenant in the last hour. Nothing changes.
#[utoipa::path(post, path = "/api/tenants/{name}/preview", params(("name" = String, Path)), request_body = ProposeLimits,
    responses((status = OK, body = Preview), (status = "default", body = Failure)))]
pub async fn preview_limits(
    State(api): Shared,
    Checked(Path(name)): Name,
    Body(ProposeLimits { plan, limits }): Body<ProposeLimits>,
) -> Answer<Preview> {
    let (limits, budget) = (api.control.propose(&name, plan, &limits).await?, api.budget(&name).await?);
    Ok(Json(preview::preview(&api.gateway, &api.load, &budget, &limits).await?))
}
