//! Logging in to the console and out, and one's own password.

use std::time::SystemTime;

use axum::extract::State;
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::{Extension, Json};
use secrecy::{ExposeSecret, SecretString};

use super::guard::WRITE_COST;
use super::{Remote, Visitor, require_console_header};
use crate::control::{Identity, Secret};
use crate::http::Api;
use crate::http::error::{ApiError, Body};
use crate::http::request::{Shared, invalid};
use crate::http::types::{ChangePassword, Failure, LogIn, Password, SessionView};

type WithCookie<T> = Result<([(HeaderName, String); 1], T), ApiError>;

/// With no `secret`, it removes the cookie.
fn cookie(remote: &Remote, secret: Option<&Secret>) -> [(HeaderName, String); 1] {
    let life =
        secret.and_then(|secret| secret.expires.duration_since(SystemTime::now()).ok()).unwrap_or_default();
    let (name, value) = (remote.cookie_name(), secret.map_or("", |secret| &secret.text));
    let secure = if remote.is_encrypted { "; Secure" } else { "" };
    [(
        header::SET_COOKIE,
        format!("{name}={value}; Path=/; Max-Age={}; HttpOnly; SameSite=Strict{secure}", life.as_secs()),
    )]
}

fn denial(message: &str) -> ApiError {
    ApiError::new(StatusCode::UNAUTHORIZED, message)
}

/// Starts a session, whose cookie the answer sets. It needs the header `X-Fairgate-Console`, and TLS beyond loopback.
#[utoipa::path(post, path = "/api/session", request_body = LogIn, security(()),
    responses((status = OK, body = SessionView), (status = "default", body = Failure)))]
pub async fn log_in(
    State(api): Shared,
    Extension(remote): Extension<Remote>,
    headers: HeaderMap,
    Body(request): Body<LogIn>,
) -> WithCookie<Json<SessionView>> {
    require_console_header(&headers)?;
    if !remote.is_encrypted && !remote.is_local() {
        return Err(ApiError::new(StatusCode::FORBIDDEN, "from another machine, log in over https://"));
    }
    let secret = match request {
        LogIn { link: Some(Password(link)), name: None, password: None } => {
            let spent = || {
                denial("this link has been used or has expired; `fairgate people link NAME` makes another")
            };
            api.control.use_link(link.expose_secret()).await?.ok_or_else(spent)?
        }
        LogIn { link: None, name: Some(name), password: Some(Password(password)) } => {
            let identity = api.authenticate(&remote, &name, &password).await?;
            if let Some(tenant) = Visitor::of_identity(&api, identity.clone(), &remote)?.tenant {
                api.charge(tenant.id, WRITE_COST)?;
            }
            api.control.open_session(&identity).await?
        }
        _ => return Err(invalid("send either `name` and `password`, or `link`")),
    };
    let identity =
        api.control.identify(&secret.text).await?.ok_or_else(|| denial("the login has just been removed"))?;
    let visitor = Visitor::of_identity(&api, identity, &remote)?;
    api.control.audit(visitor.entry(&remote, &headers, "log_in")).await;
    Ok((cookie(&remote, Some(&secret)), Json(api.session_view(&visitor))))
}

/// Says who is asking.
#[utoipa::path(get, path = "/api/session", responses((status = OK, body = SessionView), (status = "default", body = Failure)))]
pub async fn show_session(State(api): Shared, Extension(visitor): Extension<Visitor>) -> Json<SessionView> {
    Json(api.session_view(&visitor))
}

/// Ends the request's session, if it has one.
#[utoipa::path(delete, path = "/api/session", responses((status = NO_CONTENT), (status = "default", body = Failure)))]
pub async fn log_out(
    State(api): Shared,
    Extension(remote): Extension<Remote>,
    Extension(visitor): Extension<Visitor>,
) -> WithCookie<StatusCode> {
    if let Some(secret) = &visitor.session {
        api.control.end_session(secret).await?;
    }
    Ok((cookie(&remote, None), StatusCode::NO_CONTENT))
}

/// Sets a person's own password, and ends their other sessions.
#[utoipa::path(put, path = "/api/session/password", request_body = ChangePassword,
    responses((status = OK, body = SessionView), (status = "default", body = Failure)))]
pub async fn change_own_password(
    State(api): Shared,
    Extension(remote): Extension<Remote>,
    Extension(visitor): Extension<Visitor>,
    Body(ChangePassword { current_password, password }): Body<ChangePassword>,
) -> WithCookie<Json<SessionView>> {
    let Some(Identity::Person { person, came_by_link }) = &visitor.identity else {
        return Err(invalid("a token has no password; log in as a person"));
    };
    let current = current_password.map(|password| password.0).unwrap_or_default();
    if !came_by_link && !api.guesses.check(&remote, person, &current).await? {
        return Err(invalid("the current password is wrong"));
    }
    let person = api.control.change_person(&person.name, None, Some(password.0)).await?;
    let identity = Identity::Person { person, came_by_link: false };
    let secret = api.control.open_session(&identity).await?;
    Ok((
        cookie(&remote, Some(&secret)),
        Json(api.session_view(&Visitor::of_identity(&api, identity, &remote)?)),
    ))
}

impl Api {
    /// A person and a tenant's login may have the same name, and then the password decides.
    async fn authenticate(
        &self,
        remote: &Remote,
        name: &str,
        password: &SecretString,
    ) -> Result<Identity, ApiError> {
        if let Ok(person) = self.control.person(name).await
            && self.guesses.check(remote, &person, password).await?
        {
            return Ok(Identity::Person { person, came_by_link: false });
        }
        let login = self
            .gateway
            .authenticate(&remote.client(), name.as_bytes(), password.expose_secret().as_bytes())
            .await;
        login.map(Identity::Login).map_err(|refusal| {
            self.gateway.metrics.count_login_failure(refusal.code);
            // A challenge for a name and password would make the browser ask for them itself.
            ApiError::from(refusal).asking_for("Bearer")
        })
    }

    fn session_view(&self, visitor: &Visitor) -> SessionView {
        SessionView {
            name: visitor.name.clone(),
            role: visitor.role,
            tenant: visitor.tenant.as_ref().map(|tenant| tenant.name.clone()),
            may_write: visitor.may_write(),
            needs_password: matches!(visitor.identity, Some(Identity::Person { came_by_link: true, .. })),
            demo: self.demo.is_some(),
            version: env!("CARGO_PKG_VERSION").into(),
        }
    }
}
