//! The HTTP client of the command line and of the webhook.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::{Certificate, TlsConfig};

use crate::protocol::tls::{authorities, provider};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// It follows no redirect, and any status is an answer. With no file of `trusted` certificates, it takes the system's.
pub fn towards(url: &str, trusted: Option<&Path>) -> anyhow::Result<Agent> {
    let uri = url.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
    let uri = uri.context("the URL must look like http://HOST:PORT or https://HOST:PORT")?;
    let mut config = Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_connect(Some(CONNECT_TIMEOUT));
    if uri.scheme_str() == Some("https") {
        let roots = authorities(trusted)?.into_iter().map(|root| Certificate::from_der(&root).to_owned());
        let tls =
            TlsConfig::builder().unversioned_rustls_crypto_provider(provider()).root_certs(roots.into());
        config = config.tls_config(tls.build());
    }
    if uri.host().is_some_and(is_loopback) {
        // A proxy could not reach this machine's loopback, and would be handed the request's secrets.
        config = config.proxy(None);
    }
    Ok(config.build().into())
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
}
