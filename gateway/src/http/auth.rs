//! Bearer tokens: the admin token may do anything, the read token only read.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::Api;
use super::error::ApiError;

/// Kept as digests, so that comparing them does not even tell their length.
pub struct Tokens {
    admin: [u8; 32],
    read: [u8; 32],
}

impl Tokens {
    pub fn new(admin: &str, read: &str) -> Self {
        Self { admin: digest(admin), read: digest(read) }
    }
}

fn digest(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}

pub async fn require_token(
    State(api): State<Arc<Api>>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let header = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let bearer = header
        .and_then(|value| value.split_once(' '))
        .filter(|(kind, _)| kind.eq_ignore_ascii_case("bearer"));
    let given = bearer.map(|(_, token)| digest(token.trim()));
    let is = |token: &[u8; 32]| given.is_some_and(|given| given.ct_eq(token).into());

    match (is(&api.tokens.admin), is(&api.tokens.read)) {
        (false, false) => Err(ApiError::new(
            StatusCode::UNAUTHORIZED,
            "the token is missing or wrong; send `Authorization: Bearer TOKEN` with admin.token or read.token \
             from the gateway's data directory",
        )),
        (false, true) if !request.method().is_safe() => {
            Err(ApiError::new(StatusCode::FORBIDDEN, "this token can only read; use admin.token"))
        }
        _ => Ok(next.run(request).await),
    }
}
