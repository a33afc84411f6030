//! Tells who sent a request: by a token, by a tenant's name and password, or by the console's cookie.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use base64::Engine;

use crate::control::{Identity, PersonRole, Via};
use crate::error;
use crate::http::Api;
use crate::http::error::ApiError;
use crate::http::types::Role;
use crate::mysql::client::Client;
use crate::tenant::{Login, Tenant};

/// A page of another origin cannot send it, since no request here is allowed across origins.
const CONSOLE_HEADER: HeaderName = HeaderName::from_static("x-fairgate-console");

/// The other end of a request's connection.
#[derive(Clone, Copy)]
pub struct Remote {
    pub address: SocketAddr,
    /// The port that it reached.
    pub port: u16,
    /// By this connection, or by one that a proxy says it ended. A client that lies about that exposes only itself.
    pub is_encrypted: bool,
    /// By this very connection.
    pub has_tls: bool,
}

#[derive(Clone)]
pub struct Visitor {
    pub name: String,
    pub role: Role,
    pub via: Via,
    /// `None` for a token.
    pub identity: Option<Identity>,
    pub tenant: Option<Arc<Tenant>>,
    /// The secret of its cookie.
    pub session: Option<String>,
}

impl Remote {
    pub fn is_local(&self) -> bool {
        self.address.ip().to_canonical().is_loopback()
    }

    pub fn client(&self) -> Client {
        Client::new(0, self.address.into())
    }

    /// Browsers do not keep cookies apart by port, so gateways on one machine need different names.
    pub fn cookie_name(&self) -> String {
        format!("fairgate_{}", self.port)
    }

    fn session<'a>(&self, headers: &'a HeaderMap) -> Option<&'a str> {
        let lines = headers.get_all(header::COOKIE).into_iter().filter_map(|line| line.to_str().ok());
        let mut pairs = lines.flat_map(|line| line.split(';')).filter_map(|pair| pair.trim().split_once('='));
        pairs.find(|(name, _)| *name == self.cookie_name()).map(|(_, secret)| secret)
    }

    /// A tenant's limits on where its logins come from, and how.
    pub fn check_tenant(&self, tenant: &Tenant) -> Result<(), ApiError> {
        if tenant.limits.require_tls && !self.has_tls && !self.is_local() {
            return Err(error::TLS_REQUIRED
                .with("This tenant takes only secure connections. Use https://.")
                .into());
        }
        Ok(())
    }
}

pub fn require_console_header(headers: &HeaderMap) -> Result<(), ApiError> {
    let message = "a request that relies on a cookie must have the header `X-Fairgate-Console: 1`";
    headers
        .contains_key(CONSOLE_HEADER)
        .then_some(())
        .ok_or_else(|| ApiError::new(StatusCode::FORBIDDEN, message))
}

fn credentials<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (given, rest) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    given.eq_ignore_ascii_case(scheme).then_some(rest.trim())
}

/// `None` if the request has no name and password.
pub async fn basic_login(
    api: &Api,
    headers: &HeaderMap,
    remote: &Remote,
) -> Result<Option<Arc<Login>>, ApiError> {
    let pair = credentials(headers, "basic")
        .and_then(|pair| base64::engine::general_purpose::STANDARD.decode(pair).ok());
    let Some((colon, pair)) = pair.and_then(|pair| Some((memchr::memchr(b':', &pair)?, pair))) else {
        return Ok(None);
    };
    let login = api.gateway.authenticate(&remote.client(), &pair[..colon], &pair[colon + 1..]).await;
    Ok(Some(login.inspect_err(|refusal| api.gateway.metrics.count_login_failure(refusal.code))?))
}

fn unknown() -> ApiError {
    ApiError::new(
        StatusCode::UNAUTHORIZED,
        "the token is missing or wrong, or the session has ended; send `Authorization: Bearer TOKEN` with admin.token \
         or read.token from the gateway's data directory, or log in",
    )
}

impl Visitor {
    pub async fn of_request(api: &Api, parts: &Parts, remote: &Remote) -> Result<Self, ApiError> {
        let headers = &parts.headers;
        let is_cli =
            headers.get(header::USER_AGENT).is_some_and(|agent| agent.as_bytes().starts_with(b"fairgate/"));
        let via = if is_cli { Via::Cli } else { Via::Api };
        if let Some(token) = credentials(headers, "bearer") {
            let (name, role) = api.tokens.find(token).ok_or_else(unknown)?;
            return Ok(Self { name: name.into(), role, via, identity: None, tenant: None, session: None });
        }
        // The cookie comes first, since a proxy in front may ask for a name and password of its own.
        if let Some(secret) = remote.session(headers) {
            let identity = api.control.identify(secret).await?.ok_or_else(unknown)?;
            if !parts.method.is_safe() {
                require_console_header(headers)?;
            }
            return Ok(Self { session: Some(secret.into()), ..Self::of_identity(api, identity, remote)? });
        }
        let login = basic_login(api, headers, remote).await?.ok_or_else(unknown)?;
        Ok(Self { via, ..Self::of_identity(api, Identity::Login(login), remote)? })
    }

    pub fn of_identity(api: &Api, identity: Identity, remote: &Remote) -> Result<Self, ApiError> {
        let (name, role, tenant) = match &identity {
            Identity::Person { person, .. } => {
                let role = if person.role == PersonRole::Admin { Role::Admin } else { Role::Viewer };
                (person.name.clone(), role, None)
            }
            Identity::Login(login) => {
                // A cookie is good only where its login is.
                let here = api
                    .gateway
                    .find_login(&login.name, remote.client().origin)
                    .filter(|here| here.id == login.id);
                let tenant = here.and_then(|_| api.gateway.directory().tenants.get(&login.tenant).cloned());
                let tenant = tenant.ok_or_else(unknown)?;
                remote.check_tenant(&tenant)?;
                (login.name.clone(), Role::Tenant, Some(tenant))
            }
        };
        Ok(Self { name, role, via: Via::Console, identity: Some(identity), tenant, session: None })
    }

    pub fn login(&self) -> Option<&Arc<Login>> {
        if let Some(Identity::Login(login)) = &self.identity { Some(login) } else { None }
    }

    pub fn may_write(&self) -> bool {
        self.role == Role::Admin || self.login().is_some_and(|login| !login.read_only)
    }
}
