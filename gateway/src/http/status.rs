//! Health checks and metrics.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use prometheus::{CounterVec, Gauge, GaugeVec, Registry, TextEncoder};

use super::Api;
use crate::metrics::{options, register};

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
        (
            StatusCode::SERVICE_UNAVAILABLE,
            "not ready: the backend does not answer, the key-value store did not open, or fairgate is stopping\n",
        )
    }
}

/// Metrics in Prometheus's text format.
#[utoipa::path(get, path = "/metrics", responses((status = OK, body = String)))]
pub async fn metrics(State(api): State<Arc<Api>>) -> impl IntoResponse {
    (
        [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
        api.gateway.metrics() + &own_metrics(&api),
    )
}

/// Those that the data plane does not keep.
fn own_metrics(api: &Api) -> String {
    let now = Registry::new();
    let is_off = api.gateway.directory().enforcement_off_until.is_some();
    let enforcing = Gauge::with_opts(options("enforcing", "0 while a DBA has switched enforcement off."));
    register(&now, enforcing).set((!is_off).into());

    let store = &api.gateway.kv;
    let is_open = Gauge::with_opts(options("kv_open", "Whether the key-value store is open."));
    register(&now, is_open).set(store.is_open().into());
    let disk_bytes =
        Gauge::with_opts(options("kv_disk_bytes", "What the key-value store takes on the disk."));
    register(&now, disk_bytes).set(store.disk_bytes() as f64);

    let nearest =
        options("nearest_limit_ratio", "The part of its nearest limit that a tenant uses, from a half up.");
    let (nearest, readings) =
        (register(&now, GaugeVec::new(nearest, &["tenant", "limit"])), api.load.readings.load());
    for budget in api.gateway.all_budgets() {
        let measure = readings.get(&budget.id).and_then(|reading| reading.nearest.as_ref());
        if let Some(measure) = measure.filter(|measure| measure.part() >= 0.5) {
            let gauge = nearest.with_label_values(&[&*budget.metrics.label, &measure.limit]);
            gauge.set(gauge.get().max(measure.part()));
        }
    }

    let counter = |name, help| register(&now, CounterVec::new(options(name, help), &["account"]));
    let busy =
        counter("bypass_busy_seconds_total", "Work on connections that bypass the gateway, as sampled.");
    let statements = counter("bypass_statements_total", "Their statements, if the server counts them.");
    let connections = options("bypass_connections", "Open connections that bypass the gateway.");
    let connections = register(&now, GaugeVec::new(connections, &["account"]));
    for load in api.bypass.accounts() {
        let label = [&load.account];
        busy.with_label_values(&label).inc_by(load.busy_seconds);
        connections.with_label_values(&label).set(load.connections.into());
        if let Some(counted) = load.counted {
            statements.with_label_values(&label).inc_by(counted.statements as f64);
        }
    }
    TextEncoder::new().encode_to_string(&now.gather()).unwrap_or_default()
}
