//! The routes that list a tenant's logstores, and keep its dashboards.

use axum::extract::{Path, State};
use axum::{Extension, Json};

use super::access::{Visitor, WRITE_COST};
use super::error::{Body, Checked};
use super::request::{Answer, Name, NameAnd, Shared};
use super::types::*;
use crate::route::description::{ColumnInfo, TableInfo};

/// Lists a tenant's logstores with their fields.
#[utoipa::path(get, path = "/api/tenants/{name}/logs", params(("name" = String, Path)),
    responses((status = OK, body = [LogstoreView]), (status = "default", body = Failure)))]
pub async fn list_logstores(State(api): Shared, Checked(Path(name)): Name) -> Answer<Vec<LogstoreView>> {
    let tenant = api.control.tenant(&name).await?.tenant;
    let field = |ColumnInfo { name, data_type, length, .. }| {
        let kind = if data_type == "datetime" { data_type } else { length.map_or("number", |_| "text") };
        LogColumn { name, kind }
    };
    let view = |TableInfo { name, columns, logstore, .. }| {
        let logstore = logstore.filter(|_| tenant.limits.logs_enabled)?;
        Some(LogstoreView {
            name,
            rows: logstore.rows,
            bytes: logstore.bytes,
            fields: columns.into_iter().map(field).collect(),
        })
    };
    Ok(Json(api.gateway.logs.describe(tenant.store_id).await?.into_iter().filter_map(view).collect()))
}

/// Lists a tenant's dashboards by name.
#[utoipa::path(get, path = "/api/tenants/{name}/dashboards", params(("name" = String, Path)),
    responses((status = OK, body = [Dashboard]), (status = "default", body = Failure)))]
pub async fn list_dashboards(
    State(api): Shared,
    Extension(visitor): Extension<Visitor>,
    Checked(Path(name)): Name,
) -> Answer<Vec<Dashboard>> {
    // They can be megabytes.
    visitor.tenant.map(|tenant| api.charge(tenant.id, WRITE_COST)).transpose()?;
    Ok(Json(api.control.dashboards(&name).await?))
}

/// Adds or replaces a dashboard. A tenant can have 50.
#[utoipa::path(put, path = "/api/tenants/{name}/dashboards/{dashboard}",
    params(("name" = String, Path), ("dashboard" = String, Path)), request_body = SaveDashboard,
    responses((status = OK, body = Dashboard), (status = "default", body = Failure)))]
pub async fn save_dashboard(
    State(api): Shared,
    Extension(visitor): Extension<Visitor>,
    Checked(Path((name, dashboard))): NameAnd,
    Body(new): Body<SaveDashboard>,
) -> Answer<Dashboard> {
    Ok(Json(api.control.save_dashboard(&name, visitor.tenant.map(|own| own.id), dashboard, new).await?))
}

/// Removes a dashboard.
#[utoipa::path(delete, path = "/api/tenants/{name}/dashboards/{dashboard}",
    params(("name" = String, Path), ("dashboard" = String, Path)),
    responses((status = OK, body = Dashboard), (status = "default", body = Failure)))]
pub async fn remove_dashboard(
    State(api): Shared,
    Checked(Path((name, dashboard))): NameAnd,
) -> Answer<Dashboard> {
    Ok(Json(api.control.remove_dashboard(&name, dashboard).await?))
}
