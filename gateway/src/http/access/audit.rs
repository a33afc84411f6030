//! Writes each change that succeeds to the audit trail, and reads the trail.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use axum::extract::{MatchedPath, Query, Request, State};
use axum::http::{HeaderMap, Method};
use axum::middleware::Next;
use axum::response::Response;
use axum::{Extension, Json};
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::guard::parameters;
use super::{Remote, Visitor};
use crate::control::{AuditEntry, AuditFilter};
use crate::http::Api;
use crate::http::error::Checked;
use crate::http::request::{Answer, Shared, checked_limit, timestamp};
use crate::http::types::{AuditQuery, AuditTrail, AuditView, Failure};

/// Of one value in an entry, as JSON.
const MAX_VALUE_BYTES: usize = 1024;
const UNIX_USER: &str = "x-fairgate-user";

/// An operation of the API.
pub struct Action {
    pub id: String,
    /// Those that it declares. Others have no effect, so no entry has them.
    pub parameters: Vec<String>,
    /// It changes data as its body arrives, so it is recorded when it begins.
    pub is_stream: bool,
}

/// By method and path.
pub type Actions = Arc<HashMap<(Method, String), Action>>;

/// What an entry will say of its request. The body adds itself, and a handler may add more.
#[derive(Clone, Default)]
pub struct Details(Arc<Mutex<Map<String, Value>>>);

impl Details {
    pub fn add(&self, key: &str, value: Value) {
        let shown = match &value {
            Value::Null => return,
            Value::Object(members) if members.is_empty() => return,
            _ if key.contains("password") => "(hidden)".into(),
            _ if value.to_string().len() > MAX_VALUE_BYTES => "(too long to keep)".into(),
            _ => value,
        };
        self.0.lock().insert(key.into(), shown);
    }
}

impl Visitor {
    pub(super) fn entry(&self, remote: &Remote, headers: &HeaderMap, action: &str) -> AuditEntry {
        let unix_user =
            headers.get(UNIX_USER).and_then(|user| user.to_str().ok()).filter(|user| user.len() <= 64);
        AuditEntry {
            time: SystemTime::now(),
            who: self.name.clone(),
            role: self.role,
            via: self.via,
            unix_user: unix_user.map(Into::into),
            address: remote.address.ip().to_canonical(),
            action: action.into(),
            tenant: self.tenant.as_ref().map(|tenant| tenant.name.clone()),
            details: Map::new().into(),
        }
    }
}

pub async fn record(
    State((api, actions)): State<(Arc<Api>, Actions)>,
    Extension(visitor): Extension<Visitor>,
    Extension(remote): Extension<Remote>,
    route: MatchedPath,
    request: Request,
    next: Next,
) -> Response {
    let ((mut parts, body), details, route) = (request.into_parts(), Details::default(), route.as_str());
    let Some(action) = actions.get(&(parts.method.clone(), route.into())) else {
        return next.run(Request::from_parts(parts, body)).await;
    };
    let mut entry = visitor.entry(&remote, &parts.headers, &action.id);
    let given = parameters(&mut parts).await;
    // The path's come first, and they are what the route acts on.
    let declared = action.parameters.iter().filter_map(|name| given.iter().find(|(key, _)| key == name));
    let naming_tenant = if route.starts_with("/api/tenants/") { "name" } else { "tenant" };
    for (key, value) in declared {
        match key == naming_tenant {
            true => entry.tenant = Some(value.clone()),
            false => details.add(key, value.as_str().into()),
        }
    }
    parts.extensions.insert(details.clone());
    let write = async move {
        let mut details = std::mem::take(&mut *details.0.lock());
        if matches!(route, "/api/tenants" | "/api/adoptions") {
            let name = details.remove("name").or_else(|| details.remove("user"));
            entry.tenant = name.and_then(|name| name.as_str().map(Into::into));
        }
        api.control.audit(AuditEntry { details: details.into(), ..entry }).await;
    };
    let request = Request::from_parts(parts, body);
    if action.is_stream {
        write.await;
        return next.run(request).await;
    }
    let response = next.run(request).await;
    if response.status().is_success() {
        write.await;
    }
    response
}

/// Lists the changes made from the console, the API and the command line, and the logins to the console.
#[utoipa::path(get, path = "/api/audit", params(AuditQuery),
    responses((status = OK, body = AuditTrail), (status = "default", body = Failure)))]
pub async fn list_audit_trail(
    State(api): Shared,
    Checked(Query(query)): Checked<Query<AuditQuery>>,
) -> Answer<AuditTrail> {
    let (limit, AuditQuery { tenant, who, before, .. }) = (checked_limit(query.limit)?, query);
    let found = api.control.audit_trail(AuditFilter { tenant, who, before, limit: limit + 1 }).await?;
    let view = |(id, AuditEntry { time, who, role, via, unix_user, address, action, tenant, details })| {
        let (time, address) = (timestamp(time), address.to_string());
        AuditView { id, time, who, role, via, unix_user, address, action, tenant, details }
    };
    Ok(Json(AuditTrail {
        more: found.len() > limit as usize,
        entries: found.into_iter().take(limit as usize).map(view).collect(),
    }))
}
