//! Health checks and metrics.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;

use super::Api;

/// Whether the process is running.
#[utoipa::path(get, path = "/healthz", security(()), responses((status = OK, body = String)))]
pub async fn healthz() -> &'static str {
    "ok\n"
}

/// Whether logins work.
#[utoipa::path(get, path = "/readyz", security(()), responses(
    (status = OK, body = String),
    (status = SERVICE_UNAVAILABLE, body = String),
))]
pub async fn readyz(State(api): State<Arc<Api>>) -> (StatusCode, &'static str) {
    if api.gateway.is_ready() {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "not ready: the backend does not answer, or fairgate is stopping\n")
    }
}

/// Metrics in Prometheus's text format.
#[utoipa::path(get, path = "/metrics", responses((status = OK, body = String)))]
pub async fn metrics(State(api): State<Arc<Api>>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], api.gateway.metrics())
}
