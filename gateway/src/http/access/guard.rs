//! Lets a request through to its route, or says why not.

use std::num::NonZeroU32;
use std::sync::Arc;

use axum::Extension;
use axum::extract::{FromRequestParts, RawPathParams, Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::Response;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use super::{Remote, Visitor};
use crate::http::Api;
use crate::http::error::ApiError;
use crate::http::types::Role::{self, Admin, Monitor, Tenant, Viewer};
use crate::tenant::TenantId;

const TENANT_REQUESTS: Quota =
    Quota::per_second(NonZeroU32::new(30).unwrap()).allow_burst(NonZeroU32::new(300).unwrap());
/// A request that writes to the control database counts as so many.
pub const WRITE_COST: NonZeroU32 = NonZeroU32::new(10).unwrap();

/// A class of routes. Where it admits a tenant, the request must name that tenant, in its path or as `?tenant=`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// About the visitor, or about nobody.
    Anyone,
    /// About all tenants.
    Figures,
    /// About one tenant or all.
    TenantFigures,
    /// About people.
    Staff,
    /// It reads a tenant's data, or works within its limits.
    TenantData,
    /// A change that a tenant may make for itself.
    TenantChange,
    Admin,
}

pub fn tenant_rates() -> DefaultKeyedRateLimiter<TenantId> {
    RateLimiter::keyed(TENANT_REQUESTS)
}

impl Access {
    pub fn roles(self) -> &'static [Role] {
        match self {
            Self::Anyone | Self::TenantFigures => &[Admin, Viewer, Monitor, Tenant],
            Self::Figures => &[Admin, Viewer, Monitor],
            Self::Staff => &[Admin, Viewer],
            Self::TenantData => &[Admin, Viewer, Tenant],
            Self::TenantChange => &[Admin, Tenant],
            Self::Admin => &[Admin],
        }
    }
}

impl Api {
    pub(in crate::http) fn charge(&self, tenant: TenantId, cost: NonZeroU32) -> Result<(), ApiError> {
        matches!(self.tenant_rates.check_key_n(&tenant, cost), Ok(Ok(()))).then_some(()).ok_or_else(too_many)
    }
}

fn too_many() -> ApiError {
    ApiError::new(StatusCode::TOO_MANY_REQUESTS, "this tenant sends too many requests; retry shortly")
}

/// The parameters of the path, and then those of the query.
pub(super) async fn parameters(parts: &mut Parts) -> Vec<(String, String)> {
    let path = RawPathParams::from_request_parts(parts, &()).await;
    let path = path.iter().flatten().map(|(key, value)| (key.into(), value.into()));
    let query = serde_urlencoded::from_str::<Vec<_>>(parts.uri.query().unwrap_or_default());
    path.chain(query.unwrap_or_default()).collect()
}

/// Whether the request names this tenant and no other. A route under `/api/tenants` looks at its path alone, and the others
/// at their query.
async fn names_only(parts: &mut Parts, own: &str) -> bool {
    let key = if parts.uri.path().starts_with("/api/tenants/") { "name" } else { "tenant" };
    let named =
        parameters(parts).await.into_iter().filter(|(given, _)| given == key).map(|(_, name)| name == own);
    named.reduce(|all, this| all && this).unwrap_or(false)
}

pub async fn guard(
    State((api, access)): State<(Arc<Api>, Access)>,
    Extension(remote): Extension<Remote>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let (mut parts, body) = request.into_parts();
    let visitor = Visitor::of_request(&api, &parts, &remote).await?;
    let refusal = match (visitor.role, &visitor.tenant) {
        (role, _) if !access.roles().contains(&role) => Some(match role {
            Monitor => "this token can only read figures; use admin.token",
            Viewer => "a viewer cannot do this; ask an admin",
            _ => "a tenant cannot do this; ask the DBA",
        }),
        (_, Some(tenant)) => {
            api.charge(tenant.id, if access == Access::TenantChange { WRITE_COST } else { NonZeroU32::MIN })?;
            if access != Access::Anyone && !names_only(&mut parts, &tenant.name).await {
                Some("a tenant sees only itself; name it in the path, or with ?tenant=")
            } else {
                (access == Access::TenantChange && !visitor.may_write()).then_some("this login is read-only")
            }
        }
        _ => None,
    };
    if let Some(refusal) = refusal {
        return Err(ApiError::new(StatusCode::FORBIDDEN, refusal));
    }
    let own = visitor.tenant.as_ref().map(|tenant| tenant.id);
    parts.extensions.insert(visitor);
    let answer = next.run(Request::from_parts(parts, body));
    let Some(own) = own else { return Ok(answer.await) };
    let gone = || ApiError::new(StatusCode::UNAUTHORIZED, "this tenant has been dropped");
    let budget = api.gateway.budget(own).ok_or_else(gone)?;
    let _place = budget.api_requests.try_acquire().map_err(|_| too_many())?;
    let answer = answer.await;
    // A route looks its tenant up by name, which a new one may have taken while the body was arriving.
    api.gateway.directory().tenants.contains_key(&own).then_some(answer).ok_or_else(gone)
}
