//! The list of routes, by who may call them. The OpenAPI description is made from it too.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{Method, StatusCode};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use utoipa::OpenApi;
use utoipa::openapi::RefOr;
use utoipa::openapi::path::Operation;
use utoipa::openapi::security::{ApiKey, ApiKeyValue, Http, HttpAuthScheme, SecurityScheme};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::access::{self, Access, audit, session};
use super::error::ApiError;
use super::*;

const MAX_BODY_BYTES: usize = 64 * 1024;

type Routes = OpenApiRouter<Arc<Api>>;

#[derive(OpenApi)]
#[openapi(info(title = "fairgate"), security(("token" = []), ("session" = []), ("tenant" = [])))]
struct Description;

pub(crate) fn router(api: Api) -> Router {
    let api = Arc::new(api);
    let (router, mut description) = Routes::with_openapi(Description::openapi())
        .routes(routes!(status::healthz))
        .routes(routes!(status::readyz))
        .routes(routes!(session::log_in))
        .merge(readings(&api))
        .merge(changes(&api))
        .merge(logs::tenant_routes())
        .split_for_parts();
    let cookie = ApiKeyValue::with_description(
        "fairgate_8307",
        "Its name ends with the port. Any request but a GET needs the header `X-Fairgate-Console` too.",
    );
    description.components.get_or_insert_default().add_security_schemes_from_iter([
        ("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer))),
        ("tenant", SecurityScheme::Http(Http::new(HttpAuthScheme::Basic))),
        ("session", SecurityScheme::ApiKey(ApiKey::Cookie(cookie))),
    ]);
    let description = Arc::new(description);
    router
        .route("/api/openapi.json", get(async || Json(description)))
        .fallback(browser::console)
        .method_not_allowed_fallback(async || browser::no_such_route(StatusCode::METHOD_NOT_ALLOWED))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(from_fn(browser::protect))
        .with_state(api)
}

fn readings(api: &Arc<Api>) -> Routes {
    let anyone = Routes::new()
        .routes(routes!(session::show_session, session::log_out))
        .routes(routes!(limits::list_limits));
    let figures = Routes::new()
        .routes(routes!(status::metrics))
        .routes(routes!(standings::show_overview))
        .routes(routes!(standings::list_standings))
        .routes(routes!(tenants::list_tenants))
        .routes(routes!(tenants::list_plans))
        .routes(routes!(answers::show_incident))
        .routes(routes!(answers::list_bypass))
        .routes(routes!(enforcement::show_enforcement))
        .routes(routes!(kv::list_kept))
        .routes(routes!(load::list_alarms))
        .routes(routes!(load::show_demo_traffic));
    let tenant_figures = Routes::new()
        .routes(routes!(tenants::show_tenant))
        .routes(routes!(accounts::list_logins))
        .routes(routes!(limits::list_quotas))
        .routes(routes!(load::show_load))
        .routes(routes!(answers::list_incidents))
        .routes(routes!(answers::list_statements))
        .routes(routes!(statements::list_running))
        .routes(routes!(kv_browse::show_kv));
    let staff = Routes::new()
        .routes(routes!(people::list_people))
        .routes(routes!(audit::list_audit_trail))
        .routes(routes!(limits::preview_limits));
    let tenant_data = Routes::new()
        .routes(routes!(statements::score_statement))
        .routes(routes!(kv_browse::list_keys))
        .routes(routes!(kv_browse::show_key))
        .routes(routes!(dashboards::list_logstores))
        .routes(routes!(dashboards::list_dashboards))
        .merge(logs::query_route());
    let replay = Routes::new()
        .routes(routes!(replay::replay_verdicts))
        .route_layer(DefaultBodyLimit::max(crate::replay::messages::MAX_REQUEST_BYTES))
        .routes(routes!(replay::replay_terms))
        .route_layer(from_fn_with_state(api.clone(), finish));
    guarded(
        api,
        [
            (Access::Anyone, anyone),
            (Access::Figures, figures),
            (Access::TenantFigures, tenant_figures),
            (Access::Staff, staff),
            (Access::TenantData, tenant_data),
            (Access::Admin, replay),
        ],
    )
}

/// Each of these is audited.
fn changes(api: &Arc<Api>) -> Routes {
    let own = Routes::new().routes(routes!(session::change_own_password));
    let tenant_changes = Routes::new()
        .routes(routes!(statements::kill_statement))
        .routes(routes!(dashboards::save_dashboard, dashboards::remove_dashboard));
    let admin = Routes::new()
        .routes(routes!(accounts::adopt_all))
        .route_layer(DefaultBodyLimit::max(accounts::MAX_MAPPING_BYTES))
        .routes(routes!(accounts::add_login))
        .routes(routes!(accounts::remove_login))
        .routes(routes!(answers::reset_statements))
        .routes(routes!(enforcement::switch_enforcement_off, enforcement::switch_enforcement_on))
        .routes(routes!(kv::split_kv))
        .routes(routes!(kv::export_kv))
        .routes(routes!(kv::import_kv))
        .routes(routes!(kv::export_kept))
        .routes(routes!(kv::erase_kept))
        .routes(routes!(load::test_alarm))
        .routes(routes!(load::set_demo_traffic))
        .routes(routes!(people::add_person))
        .routes(routes!(people::change_person, people::remove_person))
        .routes(routes!(people::make_login_link))
        .routes(routes!(tenants::create_tenant))
        .routes(routes!(tenants::adopt_account))
        .routes(routes!(tenants::change_tenant, tenants::drop_tenant))
        .routes(routes!(tenants::ban_tenant, tenants::unban_tenant))
        .routes(routes!(tenants::set_rule, tenants::forget_rule));
    let audited = |mut routes: Routes| {
        let named = |(method, path, one): (_, &str, &mut Operation)| {
            let id = one.operation_id.clone()?;
            let parameters = one.parameters.iter().flatten().filter_map(|parameter| match parameter {
                RefOr::T(parameter) => Some(parameter.name.clone()),
                RefOr::Ref(_) => None,
            });
            let is_stream = matches!(&*id, "import_kv" | "load_logs");
            Some(((method, path.into()), audit::Action { id, parameters: parameters.collect(), is_stream }))
        };
        let actions: audit::Actions = Arc::new(operations(&mut routes).filter_map(named).collect());
        routes.layer(from_fn_with_state((api.clone(), actions), audit::record))
    };
    let finished = |routes| audited(routes).route_layer(from_fn_with_state(api.clone(), finish));
    guarded(
        api,
        [
            (Access::Staff, finished(own)),
            (Access::TenantChange, finished(tenant_changes)),
            (Access::Admin, finished(admin).merge(audited(logs::load_route()))),
        ],
    )
}

/// Also puts into the description who may call each.
fn guarded<const N: usize>(api: &Arc<Api>, classes: [(Access, Routes); N]) -> Routes {
    classes.into_iter().fold(Routes::new(), |all, (access, mut routes)| {
        for (.., operation) in operations(&mut routes) {
            operation
                .extensions
                .get_or_insert_default()
                .insert("x-roles".into(), serde_json::json!(access.roles()));
        }
        all.merge(routes.route_layer(from_fn_with_state((api.clone(), access), access::guard)))
    })
}

fn operations(routes: &mut Routes) -> impl Iterator<Item = (Method, &str, &mut Operation)> {
    routes.get_openapi_mut().paths.paths.iter_mut().flat_map(|(path, item)| {
        let all = [&mut item.get, &mut item.post, &mut item.put, &mut item.patch, &mut item.delete];
        let methods = [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
        methods
            .into_iter()
            .zip(all)
            .filter_map(move |(method, one)| Some((method, path.as_str(), one.as_mut()?)))
    })
}

/// Runs a change in a task of its own, since a client that hangs up would cancel it halfway.
async fn finish(State(api): State<Arc<Api>>, request: Request, next: Next) -> Result<Response, ApiError> {
    let slot = api.pending_changes.clone().try_acquire_owned();
    let slot = slot
        .map_err(|_| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "too many changes are waiting; retry"))?;
    let task = tokio::spawn(async move { (next.run(request).await, slot).0 });
    task.await.map_err(|_| {
        ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "the request failed; see the gateway's log")
    })
}
