//! The routes for a tenant's logins, and for adopting all of the server's accounts.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use fairgate_config::Plans;

use super::error::{ApiError, Body, Checked};
use super::request::{Answer, Name, Shared};
use super::tenants::given_or_generated;
use super::types::*;
use crate::control::{Findings, Grouping};

/// Room for a mapping of 100,000 users.
pub const MAX_MAPPING_BYTES: usize = 8 << 20;

/// Adopts every account that can be, from its stored hash. Accounts made later join by the same rule.
#[utoipa::path(post, path = "/api/adoptions/all", request_body = AdoptAll,
    responses((status = OK, body = AdoptionReport), (status = "default", body = Failure)))]
pub async fn adopt_all(State(api): Shared, Body(request): Body<AdoptAll>) -> Answer<AdoptionReport> {
    let AdoptAll { mapping, prefix_separator: separator, plan, dry_run } = request;
    let grouping = Grouping { plan: plan.unwrap_or_else(|| Plans::OBSERVE.into()), mapping, separator };
    let Findings { joined, skipped, warnings } = api.control.adopt_all(grouping, dry_run).await?;
    let skipped =
        skipped.into_iter().map(|(account, reason)| (format!("{}@{}", account.user, account.host), reason));
    Ok(Json(AdoptionReport { dry_run, adopted: joined, skipped: skipped.collect(), warnings }))
}

/// Lists a tenant's logins.
#[utoipa::path(get, path = "/api/tenants/{name}/logins", params(("name" = String, Path)),
    responses((status = OK, body = [LoginView]), (status = "default", body = Failure)))]
pub async fn list_logins(State(api): Shared, Checked(Path(name)): Name) -> Answer<Vec<LoginView>> {
    Ok(Json(api.view(&api.control.tenant(&name).await?).logins))
}

/// Gives a created tenant another login.
#[utoipa::path(post, path = "/api/tenants/{name}/logins", params(("name" = String, Path)), request_body = AddLogin,
    responses((status = CREATED, body = AddedLogin), (status = "default", body = Failure)))]
pub async fn add_login(
    State(api): Shared,
    Checked(Path(tenant)): Name,
    Body(AddLogin { name, password, read_only }): Body<AddLogin>,
) -> Result<(StatusCode, Json<AddedLogin>), ApiError> {
    let (password, generated) = given_or_generated(password);
    api.control.add_login(&tenant, name.clone(), password, read_only).await?;
    Ok((StatusCode::CREATED, Json(AddedLogin { name, read_only, password: generated })))
}

/// Removes a login, closes its connections, and lists those that remain.
#[utoipa::path(delete, path = "/api/tenants/{name}/logins/{login}",
    params(("name" = String, Path), ("login" = String, Path)),
    responses((status = OK, body = [LoginView]), (status = "default", body = Failure)))]
pub async fn remove_login(
    State(api): Shared,
    Checked(Path((tenant, login))): Checked<Path<(String, String)>>,
) -> Answer<Vec<LoginView>> {
    Ok(Json(api.view(&api.control.remove_login(&tenant, &login).await?).logins))
}
