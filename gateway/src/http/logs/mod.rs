//! The routes for logs. A tenant comes with its own name and password; the admin token reaches any tenant's.

mod load;
mod query;
mod ship;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use base64::Engine;
use fairgate_analytics_backend::Format;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Api;
use super::error::ApiError;
use super::log_types::LogFormat;
use crate::admission::budget::{Budget, check_dba_ban};
use crate::error::{self, Blame, Refusal};
use crate::mysql::client::Client;
use crate::tenant::Login;

/// Those behind the admin token.
pub fn admin_routes() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new().routes(routes!(load::load_logs)).routes(routes!(query::query_as_admin))
}

pub fn tenant_routes() -> OpenApiRouter<Arc<Api>> {
    let elasticsearch =
        OpenApiRouter::new().routes(routes!(ship::bulk)).routes(routes!(ship::bulk_into_index));
    OpenApiRouter::new()
        .routes(routes!(ship::lines))
        .routes(routes!(ship::loki))
        .routes(routes!(ship::otlp))
        .routes(routes!(query::query))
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
        let given =
            parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let pair = given
            .filter(|(kind, _)| kind.eq_ignore_ascii_case("basic"))
            .and_then(|(_, pair)| base64::engine::general_purpose::STANDARD.decode(pair.trim()).ok());
        let (pair, peer) = pair.zip(parts.extensions.get::<SocketAddr>()).ok_or_else(missing)?;
        let (user, password) = pair.split_at(memchr::memchr(b':', &pair).ok_or_else(missing)?);
        let gateway = &api.gateway;
        let login = gateway.authenticate(&Client::new(0, (*peer).into()), user, &password[1..]).await;
        let login = login.inspect_err(|refusal| gateway.metrics.count_login_failure(refusal.code))?;
        let budget = gateway.budget(login.tenant).ok_or_else(missing)?;
        if budget.tenant().limits.require_tls && !peer.ip().to_canonical().is_loopback() {
            return Err(error::TLS_REQUIRED
                .with("This tenant takes only secure connections. Use a proxy on this machine that adds TLS.")
                .into());
        }
        admit(&budget)?;
        Ok(Self { login, budget })
    }
}

/// A request counts as a statement.
fn admit(budget: &Budget) -> Result<(), ApiError> {
    let tenant = budget.tenant();
    let enabled = tenant.limits.logs_enabled.then_some(()).ok_or_else(|| {
        error::LOGS_DISABLED.with("This tenant has no logstores (logs_enabled). Ask the DBA.")
    });
    enabled
        .and_then(|()| check_dba_ban(&tenant))
        .and_then(|()| budget.check_statement_rate(&tenant.limits))
        .map_err(|refusal| counted(budget, refusal))
}

fn counted(budget: &Budget, mut refusal: Refusal) -> ApiError {
    if refusal.code.blame != Blame::User {
        budget.count_refusal(&mut refusal);
    }
    refusal.into()
}

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        let is = |codes: &[&error::Code]| codes.contains(&refusal.code);
        let status = match refusal.code.blame {
            _ if is(&[&error::ACCESS_DENIED]) => {
                return Self::new(StatusCode::UNAUTHORIZED, refusal.text())
                    .asking_for("Basic realm=\"fairgate\"");
            }
            _ if is(&[
                &error::READ_ONLY_LOGIN,
                &error::TLS_REQUIRED,
                &error::BANNED,
                &error::LOGS_DISABLED,
                &error::DENIED,
            ]) =>
            {
                StatusCode::FORBIDDEN
            }
            _ if is(&[&error::TOO_LONG]) => StatusCode::PAYLOAD_TOO_LARGE,
            _ if is(&[&error::LOG_MEMORY, &error::LOG_INCOMPLETE]) => StatusCode::UNPROCESSABLE_ENTITY,
            Blame::User => StatusCode::BAD_REQUEST,
            // Shippers keep their data for these two, and try again.
            Blame::Quota => StatusCode::TOO_MANY_REQUESTS,
            Blame::Backend => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, refusal.text())
    }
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
