//! The routes behind `fairgate replay`. They change nothing, but put load on the server, so they need the admin token.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;

use super::error::{ApiError, Body};
use super::request::{Answer, Shared};
use super::types::Failure;
use crate::replay::messages::*;
use crate::replay::{judge, terms};

/// Lists the tenants with their accounts, and the limits that a replay holds them to.
#[utoipa::path(post, path = "/api/replay/terms", request_body = ReplayScope,
    responses((status = OK, body = ReplayTerms), (status = "default", body = Failure)))]
pub async fn replay_terms(State(api): Shared, Body(scope): Body<ReplayScope>) -> Answer<ReplayTerms> {
    Ok(Json(terms::all(&api.control, &api.gateway.backend, &scope).await?))
}

/// Judges statements without running them. The answer may cover only the first shapes: send the rest again.
#[utoipa::path(post, path = "/api/replay/verdicts", request_body = ReplayBatch,
    responses((status = OK, body = [Judgement]), (status = "default", body = Failure)))]
pub async fn replay_verdicts(State(api): Shared, Body(batch): Body<ReplayBatch>) -> Answer<Vec<Judgement>> {
    let ReplayBatch { scope, shapes } = batch;
    if shapes.len() > MAX_SHAPES
        || shapes.iter().any(|shape| !(1..=MAX_SAMPLES).contains(&shape.samples.len()))
    {
        let message = format!("send at most {MAX_SHAPES} shapes, each with 1 to {MAX_SAMPLES} samples");
        return Err(ApiError::new(StatusCode::BAD_REQUEST, message));
    }
    let entry = match &scope.tenant {
        Some(name) => Some(api.control.tenant(name).await?),
        None => None,
    };
    let terms = terms::of(entry.as_ref(), &api.control.plans().await, scope.plan.as_deref())?;
    let judgements = judge::judge(&api.gateway, entry.as_ref(), &terms.limits, shapes).await;
    judgements.map(Json).map_err(|error| {
        ApiError::new(StatusCode::BAD_GATEWAY, format!("cannot read the tables' sizes: {error}"))
    })
}
