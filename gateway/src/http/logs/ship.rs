//! The routes that shippers post to. A request's good rows are all stored or, after an error, none of them.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use fairgate_analytics_backend::Error;
use futures_util::StreamExt;
use serde_json::json;
use tokio::time::timeout;

use super::{Caller, counted};
use crate::error::{self, Refusal};
use crate::http::Api;
use crate::http::error::{ApiError, Checked};
use crate::http::listener::linger;
use crate::http::request::{Answer, Name, Shared};
use crate::http::types::Failure;
use crate::http::types::{LoadOptions, Loaded, StoreOption};
use crate::logs::ingest::{self, BODY_BYTES, Intake};

/// How long a body may take to arrive.
const BODY_TIMEOUT: Duration = Duration::from_secs(120);
/// How long a request waits for room, before it is told to come again.
const PATIENCE: Duration = Duration::from_secs(2);
/// What a request costs of its tenant's memory before any of its body.
const REQUEST_BYTES: usize = 1 << 20;
/// Elastic's clients insist on it.
const PRODUCT: (HeaderName, &str) = (HeaderName::from_static("x-elastic-product"), "Elasticsearch");
const JSON: (HeaderName, &str) = (header::CONTENT_TYPE, "application/json");

/// A refusal is answered in the form of each protocol.
type Attempt = Result<Caller, ApiError>;

fn header_text(request: &Request, name: HeaderName) -> String {
    request
        .headers()
        .get(name)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
        .trim()
        .to_ascii_lowercase()
}

fn is_json(request: &Request) -> bool {
    header_text(request, header::CONTENT_TYPE).starts_with(JSON.1)
}

impl Api {
    async fn take_in<T: Send + 'static>(
        &self,
        caller: Attempt,
        request: Request,
        read: impl FnOnce(&mut Intake, Vec<u8>) -> Result<T, Error> + Send + 'static,
    ) -> Result<(T, Loaded), ApiError> {
        let Caller { login, budget } = caller?;
        let (encoding, logs) = (header_text(&request, header::CONTENT_ENCODING), &self.gateway.logs);
        let (mut parts, mut body) = (request.into_body().into_data_stream(), Vec::new());
        let receive = async {
            login.check_may_write()?;
            let mut memory = budget.reserve(REQUEST_BYTES, BODY_BYTES)?;
            while let Some(part) = parts.next().await {
                let part = part
                    .map_err(|_| error::WRONG_VALUE.with("The body is cut off, so none of it was stored"))?;
                if body.len() + part.len() > BODY_BYTES {
                    return Err(Error::OverLimit { what: "the size of the body", limit: BODY_BYTES }.into());
                }
                memory.absorb(budget.reserve(part.len(), BODY_BYTES)?);
                body.extend_from_slice(&part);
            }
            Ok::<_, Refusal>(memory)
        };
        let received = timeout(BODY_TIMEOUT, receive).await.map_err(|_| {
            ApiError::new(StatusCode::REQUEST_TIMEOUT, "the request's body did not arrive in time")
        })?;
        linger(&mut parts).await;
        let store = async {
            let (mut memory, mut intake) =
                (received?, Intake::new(logs.engine().await?, budget.tenant().store_id));
            let parse = move || {
                Ok::<_, Error>((read(&mut intake, ingest::unpacked(body, &encoding)?)?, intake.finish()?))
            };
            let (answer, (writes, loaded)) = logs.parse(&budget, parse).await??;
            // A small body can unpack to many rows, which may have to wait.
            memory.absorb(budget.reserve(
                writes.iter().map(|(_, rows)| rows.bytes()).sum::<usize>().min(2 * BODY_BYTES),
                BODY_BYTES,
            )?);
            logs.store(&budget, writes, PATIENCE).await?;
            budget.metrics.rejected_log_rows.inc_by(loaded.rejected);
            Ok((answer, loaded))
        };
        store.await.map_err(|refusal| counted(&budget, refusal))
    }

    async fn take_bulk(&self, caller: Attempt, index: Option<String>, request: Request) -> Response {
        match self
            .take_in(caller, request, move |intake, body| ingest::bulk::read(intake, &body, index.as_deref()))
            .await
        {
            Ok((answer, _)) => ([PRODUCT, JSON], answer).into_response(),
            Err(error) => {
                let status = error.status.as_u16();
                (
                    [PRODUCT],
                    error.with_body(|reason| {
                        Json(json!({ "error": { "type": "exception", "reason": reason }, "status": status }))
                    }),
                )
                    .into_response()
            }
        }
    }
}

/// Stores lines of a log. A bad one is reported by its number, and the others are stored.
#[utoipa::path(post, path = "/api/logs/{store}", params(("store" = String, Path), LoadOptions), security(("tenant" = [])),
    request_body(content = String, content_type = "application/x-ndjson"),
    responses((status = OK, body = Loaded), (status = "default", body = Failure)))]
pub async fn lines(
    State(api): Shared,
    caller: Attempt,
    Checked(Path(store)): Name,
    Checked(Query(options)): Checked<Query<LoadOptions>>,
    request: Request,
) -> Answer<Loaded> {
    let read =
        move |intake: &mut Intake, body: Vec<u8>| intake.add_lines(&store, &body, options.format.into());
    Ok(Json(api.take_in(caller, request, read).await?.1))
}

/// Elasticsearch's bulk API.
#[utoipa::path(method(post, put), path = "/_bulk", security(("tenant" = [])),
    request_body(content = String, content_type = "application/x-ndjson"), responses((status = OK)))]
pub async fn bulk(State(api): Shared, caller: Attempt, request: Request) -> Response {
    api.take_bulk(caller, None, request).await
}

/// The same, for actions that name no index.
#[utoipa::path(method(post, put), path = "/{index}/_bulk", params(("index" = String, Path)), security(("tenant" = [])),
    request_body(content = String, content_type = "application/x-ndjson"), responses((status = OK)))]
pub async fn bulk_into_index(
    State(api): Shared,
    caller: Attempt,
    Checked(Path(index)): Name,
    request: Request,
) -> Response {
    api.take_bulk(caller, Some(index), request).await
}

/// Under `/elasticsearch`, with what shippers ask before they send: the version, the health and the licence, and
/// whether their templates are there, which a logstore has no need of.
pub fn elasticsearch_server() -> Router<Arc<Api>> {
    let fixed = |answer: serde_json::Value| async move |_: Caller| ([PRODUCT], Json(answer));
    let version = fixed(
        json!({ "name": "fairgate", "cluster_name": "fairgate", "version": { "number": "8.19.0", "build_flavor": "default" }, "tagline": "You Know, for Search" }),
    );
    let mut router =
        Router::new().route("/elasticsearch", get(version.clone())).route("/elasticsearch/", get(version));
    for kind in [
        "_template",
        "_index_template",
        "_component_template",
        "_ilm/policy",
        "_ingest/pipeline",
        "_data_stream",
    ] {
        router = router.route(
            &format!("/elasticsearch/{kind}/{{name}}"),
            get(fixed(json!({}))).put(fixed(json!({ "acknowledged": true }))),
        );
    }
    router
        .route(
            "/elasticsearch/_cluster/health",
            get(fixed(json!({ "cluster_name": "fairgate", "status": "green" }))),
        )
        .route(
            "/elasticsearch/_license",
            get(fixed(json!({ "license": { "uid": "fairgate", "type": "basic", "status": "active" } }))),
        )
        .route("/elasticsearch/_bulk", post(bulk).put(bulk))
        .route("/elasticsearch/{index}/_bulk", post(bulk_into_index).put(bulk_into_index))
}

/// Loki's push API, into the logstore `loki`. As in Loki, 400 means that some entries were rejected and the rest stored.
#[utoipa::path(post, path = "/loki/api/v1/push", params(StoreOption), security(("tenant" = [])),
    request_body(content = String, content_type = "application/json"),
    responses((status = NO_CONTENT), (status = "default", body = Failure)))]
pub async fn loki(
    State(api): Shared,
    caller: Attempt,
    Checked(Query(option)): Checked<Query<StoreOption>>,
    request: Request,
) -> Result<StatusCode, ApiError> {
    let read = if is_json(&request) { ingest::loki::read_json } else { ingest::loki::read_protobuf };
    let ((), loaded) = api
        .take_in(caller, request, move |intake, body| {
            read(intake, &body, option.store.as_deref().unwrap_or("loki"))
        })
        .await?;
    loaded.complaint().map_or(Ok(StatusCode::NO_CONTENT), |complaint| {
        Err(ApiError::new(StatusCode::BAD_REQUEST, complaint))
    })
}

/// OTLP logs, into the logstore `otlp`.
#[utoipa::path(post, path = "/v1/logs", params(StoreOption), security(("tenant" = [])),
    request_body(content = String, content_type = "application/x-protobuf"), responses((status = OK)))]
pub async fn otlp(
    State(api): Shared,
    caller: Attempt,
    Checked(Query(option)): Checked<Query<StoreOption>>,
    request: Request,
) -> Response {
    let is_json = is_json(&request);
    let kind = [if is_json { JSON } else { (header::CONTENT_TYPE, "application/x-protobuf") }];
    let read = move |intake: &mut Intake, body| {
        ingest::otlp::read(intake, body, is_json, option.store.as_deref().unwrap_or("otlp"))
    };
    match api.take_in(caller, request, read).await {
        Ok((answer, _)) => (kind, answer).into_response(),
        Err(error) => error.with_body(|message| (kind, ingest::otlp::failure(message, is_json))),
    }
}
