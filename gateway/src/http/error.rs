//! Every failure is answered as `{"error": "..."}`, those of reading the request included.

use std::time::Duration;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;

use super::access::audit::Details;
use super::types::Failure;
use crate::control::ControlError;
use crate::error::{self, Blame, Refusal};
use crate::kv_transfer::Mistake;
use crate::mysql::Stop;

const BODY_TIMEOUT: Duration = Duration::from_secs(10);

pub struct ApiError {
    pub status: StatusCode,
    message: String,
    /// How a client that is not let in is to say who it is.
    challenge: &'static str,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), challenge: "Bearer" }
    }

    pub fn asking_for(self, challenge: &'static str) -> Self {
        Self { challenge, ..self }
    }

    /// For a protocol with a form of its own for errors.
    pub fn with_body<B: IntoResponse>(self, body: impl FnOnce(String) -> B) -> Response {
        let mut response = (self.status, body(self.message)).into_response();
        match self.status {
            StatusCode::UNAUTHORIZED => response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static(self.challenge)),
            StatusCode::TOO_MANY_REQUESTS => {
                response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"))
            }
            _ => None,
        };
        response
    }
}

impl From<ControlError> for ApiError {
    fn from(error: ControlError) -> Self {
        let status = match error {
            ControlError::Invalid(_) => StatusCode::BAD_REQUEST,
            ControlError::NoSuchTenant(_) | ControlError::Missing(_) => StatusCode::NOT_FOUND,
            ControlError::Conflict(_) => StatusCode::CONFLICT,
            ControlError::Backend { .. } => StatusCode::BAD_GATEWAY,
            ControlError::Kv(error) => return error.into(),
            ControlError::Store(_) | ControlError::Internal(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        if status.is_server_error() {
            tracing::error!(%error, "an admin request failed");
        }
        Self::new(status, error.to_string())
    }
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
                &error::KV_DISABLED,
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

impl From<Stop> for ApiError {
    fn from(stop: Stop) -> Self {
        match stop {
            // It is not the visitor who is denied, but the login that the gateway borrowed.
            Stop::Refused(refusal) | Stop::Closing(refusal) if *refusal.code == error::ACCESS_DENIED => {
                Self::new(StatusCode::CONFLICT, refusal.text())
            }
            Stop::Refused(refusal) | Stop::Closing(refusal) => refusal.into(),
            Stop::Failed(error) => Self::new(StatusCode::BAD_REQUEST, error.to_string()),
            Stop::Closed => Self::new(StatusCode::BAD_GATEWAY, "the server's connection ended; try again"),
        }
    }
}

impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        tracing::error!(error = format!("{error:#}"), "a request failed");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))
    }
}

impl From<fairgate_kvdb::Error> for ApiError {
    fn from(error: fairgate_kvdb::Error) -> Self {
        Self::new(kv_status(&error), error.to_string())
    }
}

impl From<Mistake> for ApiError {
    fn from(mistake: Mistake) -> Self {
        let status = mistake.refusal.as_ref().map_or(StatusCode::BAD_REQUEST, kv_status);
        let rest = "The lines before it may be stored; put it right, and repeat with --overwrite";
        Self::new(status, format!("the import stopped at {mistake}. {rest}"))
    }
}

fn kv_status(error: &fairgate_kvdb::Error) -> StatusCode {
    use fairgate_kvdb::Error::*;
    match error {
        BytesQuota(_) | RecordsQuota(_) | DiskFull => StatusCode::INSUFFICIENT_STORAGE,
        IndexExists | NotEmpty | WrongKind => StatusCode::CONFLICT,
        Unavailable | OutcomeUnknown => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::BAD_REQUEST,
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        self.with_body(|error| Json(Failure { error }))
    }
}

/// A JSON body, whatever its content type says. An empty one counts as `{}`.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        let details = request.extensions().get::<Details>().cloned();
        let bytes = tokio::time::timeout(BODY_TIMEOUT, Bytes::from_request(request, state))
            .await
            .map_err(|_| {
                ApiError::new(StatusCode::REQUEST_TIMEOUT, "the request's body did not arrive in time")
            })?
            .map_err(|error| ApiError::new(error.status(), error.body_text()))?;
        // Serde would also take a list, in which no name would tell the audit trail a password.
        if bytes.trim_ascii_start().starts_with(b"[") {
            return Err(ApiError::new(StatusCode::BAD_REQUEST, "the body must be a JSON object"));
        }
        let Json(value) = Json::from_bytes(if bytes.is_empty() { b"{}" } else { &bytes })
            .map_err(|error| ApiError::new(StatusCode::BAD_REQUEST, error.body_text()))?;
        if let Some(details) = details
            && let Ok(serde_json::Value::Object(members)) = serde_json::from_slice(&bytes)
        {
            members.into_iter().for_each(|(key, member)| details.add(&key, member));
        }
        Ok(Self(value))
    }
}

/// Wraps `Path` or `Query`.
pub struct Checked<E>(pub E);

impl<E, S> FromRequestParts<S> for Checked<E>
where
    E: FromRequestParts<S, Rejection: std::fmt::Display>,
    S: Send + Sync,
{
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let value = E::from_request_parts(parts, state).await;
        value.map(Self).map_err(|error| ApiError::new(StatusCode::BAD_REQUEST, error.to_string()))
    }
}
