//! Finds a running gateway and calls its API.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::{Method, Request, Response, header};
use ureq::{Agent, AsSendBody, Body, SendBody};

use crate::http::agent;
use crate::http::types::Failure;
use crate::serve::DataDirectory;

/// Longer than the gateway waits for the backend.
const CALL_TIMEOUT: Duration = Duration::from_secs(600);
/// Room for a list of several hundred thousand tenants.
const MAX_ANSWER_BYTES: u64 = 256 * 1024 * 1024;

pub struct Client {
    agent: Agent,
    url: String,
    token: String,
    /// For the audit trail.
    user: Option<String>,
}

impl Client {
    pub fn find(data: &Path) -> anyhow::Result<Self> {
        let data = DataDirectory::at(data)?;
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let url = match variable("FAIRGATE_URL") {
            Some(url) => url.trim().trim_end_matches('/').to_owned(),
            None => data
                .read_endpoints()
                .context(
                    "found no running gateway; start `fairgate serve`, name its data directory with --data, \
                 or set FAIRGATE_URL and FAIRGATE_TOKEN",
                )?
                .http,
        };
        let token = match variable("FAIRGATE_TOKEN") {
            Some(token) => token.trim().to_owned(),
            None => data.read_admin_token().context("found no token; set FAIRGATE_TOKEN, or use --data")?,
        };
        ensure!(token.chars().all(|c| c.is_ascii_graphic()), "the token is not one word of ASCII");

        let agent = agent::towards(&url, variable("FAIRGATE_CA").as_deref().map(Path::new))
            .context("FAIRGATE_URL")?;
        let user = variable("SUDO_USER")
            .or_else(|| variable("USER"))
            .or_else(|| Some(rustix::process::getuid().as_raw().to_string()))
            .filter(|user| user.chars().all(|c| c.is_ascii_graphic()));
        Ok(Self { agent, url, token, user })
    }

    /// The console's address.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn call(&self, method: Method, path: &str) -> anyhow::Result<Value> {
        self.exchange(method, path, Vec::new())
    }

    pub fn ask(&self, method: Method, path: &str, query: &impl Serialize) -> anyhow::Result<Value> {
        self.call(method, &format!("{path}?{}", serde_urlencoded::to_string(query)?))
    }

    pub fn send(&self, method: Method, path: &str, body: &impl Serialize) -> anyhow::Result<Value> {
        self.exchange(method, path, serde_json::to_vec(body)?)
    }

    /// Posts a file, and waits for as long as storing it takes.
    pub fn upload(&self, path: &str, query: &impl Serialize, file: &[u8]) -> anyhow::Result<Value> {
        let path = format!("{path}?{}", serde_urlencoded::to_string(query)?);
        self.read_json(self.request(Method::POST, &path, file, None)?)
    }

    /// Posts a file of any length as it is read.
    pub fn stream(&self, path: &str, query: &impl Serialize, file: &mut dyn Read) -> anyhow::Result<Value> {
        let path = format!("{path}?{}", serde_urlencoded::to_string(query)?);
        self.read_json(self.request(Method::POST, &path, SendBody::from_reader(file), None)?)
    }

    /// The answer to a POST, of any length.
    pub fn download(&self, path: &str) -> anyhow::Result<impl Read + use<>> {
        Ok(self.request(Method::POST, path, &[0_u8; 0][..], None)?.into_body().into_reader())
    }

    fn exchange(&self, method: Method, path: &str, body: Vec<u8>) -> anyhow::Result<Value> {
        self.read_json(self.request(method, path, &body[..], Some(CALL_TIMEOUT))?)
    }

    /// Any answer but a success is an error.
    fn request(
        &self,
        method: Method,
        path: &str,
        body: impl AsSendBody,
        timeout: Option<Duration>,
    ) -> anyhow::Result<Response<Body>> {
        let url = &self.url;
        let request = Request::builder()
            .method(method)
            .uri(format!("{url}{path}"))
            .header(header::AUTHORIZATION, format!("Bearer {}", self.token))
            .header(header::CONTENT_TYPE, "application/json")
            .header(header::USER_AGENT, concat!("fairgate/", env!("CARGO_PKG_VERSION")));
        let request = self
            .user
            .iter()
            .fold(request, |request, user| request.header("x-fairgate-user", user))
            .body(body)?;
        let answer = self.agent.run(self.agent.configure_request(request).timeout_global(timeout).build());
        let trust =
            if url.starts_with("https:") { ", and does FAIRGATE_CA hold its certificate" } else { "" };
        let answer =
            answer.with_context(|| format!("no answer from {url}; is `fairgate serve` running{trust}?"))?;
        if !answer.status().is_success() {
            bail!(self.read_json::<Failure>(answer)?.error);
        }
        Ok(answer)
    }

    fn read_json<T: DeserializeOwned>(&self, mut answer: Response<Body>) -> anyhow::Result<T> {
        let status = answer.status();
        let foreign = || format!("{} answered {status}, and not as fairgate's API does", self.url);
        answer.body_mut().with_config().limit(MAX_ANSWER_BYTES).read_json().with_context(foreign)
    }
}

/// As one segment of a path.
pub fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

pub fn present<T: DeserializeOwned>(
    answer: Value,
    json: bool,
    render: impl FnOnce(T) -> String,
) -> anyhow::Result<String> {
    if json {
        return Ok(format!("{answer:#}"));
    }
    Ok(render(serde_json::from_value(answer).context("the gateway is of another version; try --json")?))
}
