//! What a DBA does to a running gateway: the command line and the HTTP API.

use std::fs;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::{Finished, Gateway, Login, PATIENCE, run};

/// An HTTP response of any status.
#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub body: String,
}

impl Reply {
    /// Empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }

    #[track_caller]
    pub fn success(self) -> Self {
        assert!((200..300).contains(&self.status), "{self:?}");
        self
    }
}

impl Gateway {
    /// Runs `fairgate ARGUMENTS --data DIR`.
    pub fn cli(&self, arguments: &[&str]) -> Finished {
        self.cli_with_input(arguments, "")
    }

    pub fn cli_with_input(&self, arguments: &[&str], input: &str) -> Finished {
        run(Self::command().args(arguments).arg("--data").arg(self.data()), input)
    }

    /// The bearer token of a role: `admin` or `read`.
    pub fn token(&self, role: &str) -> String {
        fs::read_to_string(self.data().join(format!("{role}.token"))).expect("a token file").trim().into()
    }

    /// A request with the admin token.
    #[track_caller]
    pub fn http(&self, method: &str, path: &str, body: Option<Value>) -> Reply {
        self.http_as(Some(&self.token("admin")), method, path, body)
    }

    #[track_caller]
    pub fn http_as(&self, token: Option<&str>, method: &str, path: &str, body: Option<Value>) -> Reply {
        let authorization = token.map(|token| format!("Bearer {token}"));
        let headers = authorization.iter().map(|value| ("authorization", &**value));
        let kind = body.as_ref().map(|_| ("content-type", "application/json"));
        self.request(method, path, headers.chain(kind).collect(), body.map(|body| body.to_string().into()))
    }

    /// A request with a tenant's name and password.
    #[track_caller]
    pub fn post(
        &self,
        login: &Login,
        path: &str,
        headers: &[(&str, &str)],
        body: impl Into<Vec<u8>>,
    ) -> Reply {
        let authorization =
            format!("Basic {}", STANDARD.encode(format!("{}:{}", login.user, login.password)));
        self.request(
            "POST",
            path,
            [headers, &[("authorization", &authorization)]].concat(),
            Some(body.into()),
        )
    }

    #[track_caller]
    pub fn request(
        &self,
        method: &str,
        path: &str,
        headers: Vec<(&str, &str)>,
        body: Option<Vec<u8>>,
    ) -> Reply {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let agent = config.timeout_global(Some(PATIENCE)).build().new_agent();
        let request =
            ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.endpoint("http")));
        let request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        let response = match body {
            Some(body) => request.body(body).map(|request| agent.run(request)),
            None => request.body(()).map(|request| agent.run(request)),
        };
        let mut response = response.expect("a valid request").expect("an HTTP response");
        let body = response.body_mut().read_to_vec().expect("a body");
        Reply {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: String::from_utf8_lossy(&body).into_owned(),
        }
    }

    /// The login of a tenant that has the harness's usual password: see [`Login::of`].
    pub fn login(&self, tenant: &str) -> Login {
        Login::of(self.address(), tenant)
    }

    #[track_caller]
    pub fn create_tenant(&self, name: &str) -> Login {
        self.create_tenant_on(name, "default")
    }

    /// A tenant of the default plan with `limits` overridden: see [`Self::set_limits`].
    #[track_caller]
    pub fn create_tenant_with(&self, name: &str, limits: &[&str]) -> Login {
        let login = self.create_tenant(name);
        if !limits.is_empty() {
            self.set_limits(name, limits);
        }
        login
    }

    #[track_caller]
    pub fn create_tenant_on(&self, name: &str, plan: &str) -> Login {
        let login = self.login(name);
        let tenant = json!({ "name": name, "password": login.password, "plan": plan });
        self.http("POST", "/api/tenants", Some(tenant)).success();
        login
    }

    /// Overrides limits, each given as `KEY=VALUE`.
    #[track_caller]
    pub fn set_limits(&self, tenant: &str, limits: &[&str]) {
        self.cli(&[&["tenant", "set", tenant], limits].concat()).success();
    }

    /// What the tenant uses now.
    #[track_caller]
    pub fn usage(&self, tenant: &str) -> Value {
        self.http("GET", &format!("/api/tenants/{tenant}"), None).success().json()["usage"].take()
    }

    #[track_caller]
    pub fn metrics(&self) -> String {
        self.http_as(Some(&self.token("read")), "GET", "/metrics", None).success().body
    }
}
