//! The routes for logs. A tenant comes with its own name and password; a person or the admin token reaches any tenant's.

mod load;
mod query;
mod ship;

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use fairgate_analytics_backend::Format;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Api;
use super::access::{Remote, basic_login};
use super::error::ApiError;
use super::types::LogFormat;
use crate::admission::budget::{Budget, check_dba_ban};
use crate::error::{self, Blame, Refusal};
use crate::tenant::Login;

pub fn load_route() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new().routes(routes!(load::load_logs))
}

pub fn query_route() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new().routes(routes!(query::query_logs))
}

pub fn tenant_routes() -> OpenApiRouter<Arc<Api>> {
    let elasticsearch =
        OpenApiRouter::new().routes(routes!(ship::bulk)).routes(routes!(ship::bulk_into_index));
    OpenApiRouter::new()
        .routes(routes!(ship::lines))
        .routes(routes!(ship::loki))
        .routes(routes!(ship::otlp))
        .routes(routes!(query::query_own_logs))
        .merge(elasticsearch)
        .merge(ship::elasticsearch_server().into())
}

/// A tenant's login, from HTTP Basic authentication.
pub struct Caller {
    login: Arc<Login>,
    budget: Arc<Budget>,
}

impl FromRequestParts<Arc<Api>> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self, ApiError> {
        let missing =
            || error::ACCESS_DENIED.with("Send the tenant's name and password by HTTP Basic authentication.");
        let remote = parts.extensions.get::<Remote>().ok_or_else(missing)?;
        let login = basic_login(api, &parts.headers, remote).await?.ok_or_else(missing)?;
        let budget = api.gateway.budget(login.tenant).ok_or_else(missing)?;
        remote.check_tenant(&budget.tenant())?;
        admit(&budget)?;
        Ok(Self { login, budget })
    }
}

/// A request counts as a statement.
fn admit(budget: &Budget) -> Result<(), ApiError> {
    check_dba_ban(&budget.tenant()).map_err(|refusal| counted(budget, refusal))?;
    admit_despite_ban(budget)
}

fn admit_despite_ban(budget: &Budget) -> Result<(), ApiError> {
    let tenant = budget.tenant();
    let enabled = tenant.limits.logs_enabled.then_some(()).ok_or_else(|| {
        error::LOGS_DISABLED.with("This tenant has no logstores (logs_enabled). Ask the DBA.")
    });
    enabled
        .and_then(|()| budget.check_statement_rate(&tenant.limits))
        .map_err(|refusal| counted(budget, refusal))
}

fn counted(budget: &Budget, mut refusal: Refusal) -> ApiError {
    if refusal.code.blame != Blame::User {
        budget.count_refusal(&mut refusal);
    }
    refusal.into()
}

impl From<LogFormat> for Format {
    fn from(format: LogFormat) -> Self {
        match format {
            LogFormat::Ndjson => Self::Ndjson,
            LogFormat::Apache => Self::Apache,
            LogFormat::Csv => Self::Csv,
            LogFormat::Text => Self::Text,
        }
    }
}
