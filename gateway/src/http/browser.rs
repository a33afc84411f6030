//! What only a browser needs: the console's files, and the headers that keep other sites' pages away from it.

use axum::Extension;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};

use super::access::Remote;
use super::error::ApiError;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
                      connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";
const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
];

/// The build script puts them there.
#[derive(rust_embed::Embed)]
#[folder = "$FAIRGATE_CONSOLE"]
struct Files;

pub fn no_such_route(status: StatusCode) -> ApiError {
    ApiError::new(status, "no such route; /api/openapi.json lists them")
}

/// For all that is no route of the API. Any page gets the index, whose script knows the pages.
pub async fn console(
    Extension(remote): Extension<Remote>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    let value = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let (path, is_read) = (uri.path().trim_start_matches('/'), matches!(method, Method::GET | Method::HEAD));
    let is_page = path.is_empty() || value(header::ACCEPT).contains("text/html") && !path.starts_with("api/");
    let file = Files::get(path).or_else(|| Files::get("index.html").filter(|_| is_page));
    let Some(file) = file.filter(|_| is_read) else {
        return no_such_route(StatusCode::NOT_FOUND).into_response();
    };
    if !remote.is_encrypted && !remote.is_local() && !value(header::HOST).is_empty() {
        let rest = uri.path_and_query().map_or("/", |rest| rest.as_str());
        return Redirect::temporary(&format!("https://{}{rest}", value(header::HOST))).into_response();
    }
    // Their names hold their hashes.
    let keeping =
        if path.starts_with("assets/") && !is_page { "max-age=31536000, immutable" } else { "no-store" };
    ([(header::CONTENT_TYPE, file.metadata.mimetype()), (header::CACHE_CONTROL, keeping)], file.data.clone())
        .into_response()
}

fn is_foreign(headers: &HeaderMap) -> bool {
    let value = |name: &str| headers.get(name).map(HeaderValue::as_bytes);
    match (value("sec-fetch-site"), value("origin")) {
        (Some(site), _) => site == b"cross-site" || site == b"same-site",
        // A browser names the site only to HTTPS and to loopback.
        (None, Some(origin)) => origin.rsplit(|byte| *byte == b'/').next() != value("host"),
        (None, None) => false,
    }
}

/// A browser adds a name and password that it knows to another site's requests too, so no such request may be a change.
pub async fn protect(request: Request, next: Next) -> Response {
    let mut response = match is_foreign(request.headers()) && !request.method().is_safe() {
        true => {
            ApiError::new(StatusCode::FORBIDDEN, "a page of another origin cannot call this").into_response()
        }
        false => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
