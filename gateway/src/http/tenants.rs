//! The routes for tenants and plans. They translate; the control plane decides.

use std::time::SystemTime;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use secrecy::SecretString;

use super::Api;
use super::access::audit::Details;
use super::error::{ApiError, Body, Checked};
use super::request::*;
use super::types::*;
use crate::control::secret::random_text;
use crate::control::{Adoption, Dropped, Entry, NewTenant, TenantChange};
use crate::tenant::{Ban, Rule};

type Created = Result<(StatusCode, Json<AddedTenant>), ApiError>;

/// Lists the tenants by name.
#[utoipa::path(get, path = "/api/tenants",
    responses((status = OK, body = [TenantSummary]), (status = "default", body = Failure)))]
pub async fn list_tenants(State(api): Shared) -> Json<Vec<TenantSummary>> {
    Json(api.control.tenants().await.iter().map(|entry| api.summary(entry)).collect())
}

/// Creates a tenant, with a database and an account on the server.
#[utoipa::path(post, path = "/api/tenants", request_body = CreateTenant,
    responses((status = CREATED, body = AddedTenant), (status = "default", body = Failure)))]
pub async fn create_tenant(State(api): Shared, Body(request): Body<CreateTenant>) -> Created {
    let CreateTenant { name, database, plan, password, reuse_database } = request;
    let (password, generated) = given_or_generated(password);
    let new = NewTenant { name, database, plan, password, reuse_database };
    let tenant = api.view(&api.control.create(new).await?);
    Ok((StatusCode::CREATED, Json(AddedTenant { tenant, password: generated, warnings: Vec::new() })))
}

/// Makes a tenant of an account that exists, without changing it.
#[utoipa::path(post, path = "/api/adoptions", request_body = AdoptAccount,
    responses((status = CREATED, body = AddedTenant), (status = "default", body = Failure)))]
pub async fn adopt_account(State(api): Shared, Body(request): Body<AdoptAccount>) -> Created {
    let AdoptAccount { name, password, database, plan } = request;
    let (entry, warnings) =
        api.control.adopt(Adoption { user: name, database, plan, password: password.0 }).await?;
    Ok((StatusCode::CREATED, Json(AddedTenant { tenant: api.view(&entry), password: None, warnings })))
}

/// Shows a tenant's limits, usage and ban.
#[utoipa::path(get, path = "/api/tenants/{name}", params(("name" = String, Path)),
    responses((status = OK, body = TenantView), (status = "default", body = Failure)))]
pub async fn show_tenant(State(api): Shared, Checked(Path(name)): Name) -> Answer<TenantView> {
    Ok(Json(api.view(&api.control.tenant(&name).await?)))
}

/// Changes a tenant's plan, password or limits. Open connections get the new limits too.
#[utoipa::path(patch, path = "/api/tenants/{name}", params(("name" = String, Path)), request_body = ChangeTenant,
    responses((status = OK, body = TenantView), (status = "default", body = Failure)))]
pub async fn change_tenant(
    State(api): Shared,
    Extension(details): Extension<Details>,
    Checked(Path(name)): Name,
    Body(ChangeTenant { plan, password, login, limits }): Body<ChangeTenant>,
) -> Answer<TenantView> {
    let [current, _] = api.control.propose(&name, None, &Default::default()).await?;
    let mut before = current.to_map();
    before.retain(|key, _| limits.contains_key(key));
    if plan.is_some() {
        before.insert("plan".into(), api.control.tenant(&name).await?.tenant.plan.as_str().into());
    }
    details.add("before", before.into());
    let change = TenantChange { plan, login, password: password.map(|password| password.0), limits };
    Ok(Json(api.view(&api.control.change(&name, change).await?)))
}

/// Removes a tenant and closes its connections.
#[utoipa::path(delete, path = "/api/tenants/{name}", params(("name" = String, Path), DropOptions),
    responses((status = OK, body = DroppedTenant), (status = "default", body = Failure)))]
pub async fn drop_tenant(
    State(api): Shared,
    Checked(Path(name)): Name,
    Checked(Query(options)): Checked<Query<DropOptions>>,
) -> Answer<DroppedTenant> {
    let Dropped { databases, kept, kv_id } = api.control.drop_tenant(&name, options.drop_data).await?;
    let kv_id = kv_id.map(|id| format!("{id:016x}"));
    Ok(Json(DroppedTenant { name, databases, data_dropped: options.drop_data, kept, kv_id }))
}

/// Bans a tenant, in place of any ban that it has.
#[utoipa::path(put, path = "/api/tenants/{name}/ban", params(("name" = String, Path)), request_body = BanTenant,
    responses((status = OK, body = TenantView), (status = "default", body = Failure)))]
pub async fn ban_tenant(
    State(api): Shared,
    Checked(Path(name)): Name,
    Body(ban): Body<BanTenant>,
) -> Answer<TenantView> {
    let duration = ban.duration.map(|text| parse_duration("duration", &text)).transpose()?;
    Ok(Json(api.view(&api.control.ban(&name, duration, ban.reason).await?)))
}

/// Lifts a tenant's ban, automatic or not, and any throttling in place of one.
#[utoipa::path(delete, path = "/api/tenants/{name}/ban", params(("name" = String, Path)),
    responses((status = OK, body = UnbannedTenant), (status = "default", body = Failure)))]
pub async fn unban_tenant(State(api): Shared, Checked(Path(name)): Name) -> Answer<UnbannedTenant> {
    let (entry, lifted) = api.control.unban(&name).await?;
    let lifted = api.gateway.lift_throttle(entry.tenant.id) || lifted;
    Ok(Json(UnbannedTenant { tenant: api.view(&entry), lifted }))
}

/// Allows or denies a fingerprint, whatever its score.
#[utoipa::path(put, path = "/api/tenants/{name}/rules/{fingerprint}", request_body = SetRule,
    params(("name" = String, Path), ("fingerprint" = String, Path, description = "16 hex digits")),
    responses((status = OK, body = TenantView), (status = "default", body = Failure)))]
pub async fn set_rule(
    State(api): Shared,
    Checked(Path((name, fingerprint))): NameAnd,
    Body(request): Body<SetRule>,
) -> Answer<TenantView> {
    let rule = match request.rule {
        Verdict::Allow => Rule::Allow,
        Verdict::Deny => Rule::Deny,
    };
    let duration = request.duration.map(|text| parse_duration("duration", &text)).transpose()?;
    Ok(Json(
        api.view(&api.control.set_rule(&name, parse_fingerprint(&fingerprint)?, Some(rule), duration).await?),
    ))
}

/// Leaves a fingerprint to its score again.
#[utoipa::path(delete, path = "/api/tenants/{name}/rules/{fingerprint}",
    params(("name" = String, Path), ("fingerprint" = String, Path, description = "16 hex digits")),
    responses((status = OK, body = TenantView), (status = "default", body = Failure)))]
pub async fn forget_rule(
    State(api): Shared,
    Checked(Path((name, fingerprint))): NameAnd,
) -> Answer<TenantView> {
    Ok(Json(api.view(&api.control.set_rule(&name, parse_fingerprint(&fingerprint)?, None, None).await?)))
}

/// Lists the plans with their limits.
#[utoipa::path(get, path = "/api/plans",
    responses((status = OK, body = [PlanView]), (status = "default", body = Failure)))]
pub async fn list_plans(State(api): Shared) -> Json<Vec<PlanView>> {
    let plans = api.control.plans().await;
    Json(plans.iter().map(|(name, limits)| PlanView { name: name.into(), limits: limits.to_map() }).collect())
}

/// The password, and again if it has to be shown.
pub(super) fn given_or_generated(given: Option<Password>) -> (SecretString, Option<Password>) {
    given.map(|given| (given.0, None)).unwrap_or_else(|| {
        let generated = SecretString::from(random_text(24));
        (generated.clone(), Some(Password(generated)))
    })
}

impl From<&Ban> for BanView {
    fn from(Ban { reason, since, until, automatic }: &Ban) -> Self {
        Self {
            reason: reason.clone(),
            since: timestamp(*since),
            until: until.map(timestamp),
            automatic: *automatic,
        }
    }
}

impl Api {
    fn summary(&self, Entry { record, tenant, .. }: &Entry) -> TenantSummary {
        let ban = tenant.ban.as_ref().filter(|ban| ban.is_active(SystemTime::now()));
        TenantSummary {
            id: record.id,
            name: record.name.clone(),
            plan: record.plan.clone(),
            adopted: record.adopted,
            databases: record.databases.clone(),
            created_at: timestamp(record.created_at),
            ban: ban.map(Into::into),
            usage: self.gateway.usage(tenant.id),
        }
    }

    pub(super) fn view(&self, entry: &Entry) -> TenantView {
        let logins = entry.record.logins.iter().map(|login| LoginView {
            name: login.name.clone(),
            host: login.host.clone(),
            account: format!("{}@{}", login.account.user, login.account.host),
            read_only: login.read_only,
            suspended: login.suspended.clone(),
        });
        let rules = entry
            .tenant
            .rules
            .iter()
            .map(|(fingerprint, rule)| (format!("{fingerprint:016x}"), (*rule).into()));
        let rules_until = entry.tenant.rules.keys().filter_map(|fingerprint| {
            Some((format!("{fingerprint:016x}"), timestamp(entry.record.rules.get(fingerprint)?.until?)))
        });
        TenantView {
            summary: self.summary(entry),
            logins: logins.collect(),
            limits: entry.tenant.limits.to_map(),
            overrides: entry.record.overrides.to_map(),
            rules: rules.collect(),
            rules_until: rules_until.collect(),
            enforcement_off_until: self.gateway.directory().enforcement_off_until.map(timestamp),
        }
    }
}
