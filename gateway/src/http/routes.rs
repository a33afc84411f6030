//! The list of routes, from which the OpenAPI description is made too.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use tokio::sync::Semaphore;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::auth::{self, Tokens};
use super::error::ApiError;
use super::{accounts, answers, enforcement, kv, replay, status, tenants};
use crate::bypass::Bypass;
use crate::control::Control;
use crate::gateway::Gateway;
use crate::history::History;

const MAX_BODY_BYTES: usize = 64 * 1024;
const MAX_PENDING_CHANGES: usize = 256;

pub struct Api {
    pub(super) control: Arc<Control>,
    pub(super) gateway: Arc<Gateway>,
    pub(super) history: Arc<History>,
    pub(super) bypass: Arc<Bypass>,
    pub(super) tokens: Tokens,
    pub(super) transfers: Arc<Semaphore>,
    pending_changes: Arc<Semaphore>,
}

#[derive(OpenApi)]
#[openapi(info(title = "fairgate"), security(("token" = [])))]
struct Description;

pub(crate) fn router(
    control: Arc<Control>,
    gateway: Arc<Gateway>,
    history: Arc<History>,
    bypass: Arc<Bypass>,
    tokens: Tokens,
) -> Router {
    let api = Arc::new(Api {
        control,
        gateway,
        history,
        bypass,
        tokens,
        transfers: Semaphore::new(kv::MAX_TRANSFERS).into(),
        pending_changes: Semaphore::new(MAX_PENDING_CHANGES).into(),
    });
    #[cfg(feature = "logs")]
    let (admin_logs, tenant_logs) = (super::logs::admin_routes(), super::logs::tenant_routes());
    #[cfg(not(feature = "logs"))]
    let (admin_logs, tenant_logs) = (OpenApiRouter::new(), OpenApiRouter::new());
    let guarded = OpenApiRouter::new()
        .routes(routes!(replay::replay_verdicts))
        .route_layer(DefaultBodyLimit::max(crate::replay::messages::MAX_REQUEST_BYTES))
        .routes(routes!(accounts::adopt_all))
        .route_layer(DefaultBodyLimit::max(accounts::MAX_MAPPING_BYTES))
        .routes(routes!(accounts::list_logins, accounts::add_login))
        .routes(routes!(accounts::remove_login))
        .routes(routes!(replay::replay_terms))
        .routes(routes!(answers::incidents))
        .routes(routes!(answers::incident))
        .routes(routes!(answers::statements, answers::reset_statements))
        .routes(routes!(answers::bypass))
        .routes(routes!(enforcement::show))
        .routes(routes!(enforcement::switch_off, enforcement::switch_on))
        .routes(routes!(kv::split_kv))
        .routes(routes!(kv::export_kv))
        .routes(routes!(kv::import_kv))
        .routes(routes!(kv::list_kept))
        .routes(routes!(kv::export_kept))
        .routes(routes!(kv::erase_kept))
        .routes(routes!(status::metrics))
        .routes(routes!(tenants::list, tenants::create))
        .routes(routes!(tenants::adopt))
        .routes(routes!(tenants::show, tenants::change, tenants::drop_tenant))
        .routes(routes!(tenants::ban, tenants::unban))
        .routes(routes!(tenants::set_rule, tenants::forget_rule))
        .routes(routes!(tenants::plans))
        .route_layer(middleware::from_fn_with_state(api.clone(), finish_changes))
        .merge(admin_logs)
        .route_layer(middleware::from_fn_with_state(api.clone(), auth::require_token));
    let (router, mut description) = OpenApiRouter::with_openapi(Description::openapi())
        .routes(routes!(status::healthz))
        .routes(routes!(status::readyz))
        .merge(guarded)
        .merge(tenant_logs)
        .split_for_parts();
    for (name, scheme) in [("token", HttpAuthScheme::Bearer), ("tenant", HttpAuthScheme::Basic)] {
        description
            .components
            .get_or_insert_default()
            .add_security_scheme(name, SecurityScheme::Http(Http::new(scheme)));
    }

    let description = Arc::new(description);
    let unknown = |status| async move || ApiError::new(status, "no such route; /api/openapi.json lists them");
    router
        .route("/api/openapi.json", get(async || Json(description)))
        .fallback(unknown(StatusCode::NOT_FOUND))
        .method_not_allowed_fallback(unknown(StatusCode::METHOD_NOT_ALLOWED))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(api)
}

/// Runs a change in a task of its own, since a client that hangs up would cancel it halfway.
async fn finish_changes(
    State(api): State<Arc<Api>>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    if request.method().is_safe() {
        return Ok(next.run(request).await);
    }
    let slot = api.pending_changes.clone().try_acquire_owned();
    let slot = slot
        .map_err(|_| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "too many changes are waiting; retry"))?;
    let task = tokio::spawn(async move { (next.run(request).await, slot).0 });
    task.await.map_err(|_| {
        ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "the request failed; see the gateway's log")
    })
}
