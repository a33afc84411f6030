//! The URL of the shared server. Neither it nor an error about it ever shows the password.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use url::{Host, Url};

/// Where the shared server listens.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum BackendAddress {
    Tcp { host: String, port: u16 },
    Unix(PathBuf),
}

impl BackendAddress {
    /// Whether the server is on this machine.
    pub fn is_local(&self) -> bool {
        let Self::Tcp { host, .. } = self else { return true };
        host.eq_ignore_ascii_case("localhost")
            || host.parse::<std::net::IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
    }
}

impl fmt::Display for BackendAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp { host, port } if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self::Tcp { host, port } => write!(f, "{host}:{port}"),
            Self::Unix(path) => path.display().fmt(f),
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct BackendUrl {
    pub address: BackendAddress,
    pub user: String,
    pub password: SecretString,
}

/// Quotes no part of the URL: in a malformed one, any part may be the password.
#[derive(Debug, thiserror::Error)]
#[error(
    "the backend URL {0}; write mysql://USER:PASSWORD@HOST:PORT or \
     mysql://USER:PASSWORD@localhost?socket=/PATH, and percent-encode / ? # and % in the password"
)]
pub struct UrlError(&'static str);

impl FromStr for BackendUrl {
    type Err = UrlError;

    fn from_str(text: &str) -> Result<Self, UrlError> {
        let url = Url::parse(text).map_err(|_| UrlError("is malformed"))?;
        if !matches!(url.scheme(), "mysql" | "mariadb") {
            return Err(UrlError("does not start with mysql://"));
        }
        if !matches!(url.path(), "" | "/") || url.fragment().is_some() {
            return Err(UrlError("has a database name or a fragment, which it cannot take"));
        }
        if url.username().is_empty() {
            return Err(UrlError("names no user"));
        }
        let address = match (url.query(), url.host()) {
            (Some(query), _) => match query.strip_prefix("socket=") {
                Some(path) if !path.is_empty() && !path.contains('&') => {
                    BackendAddress::Unix(decode(path)?.into())
                }
                _ => return Err(UrlError("takes no parameter but a socket's path")),
            },
            (None, Some(host)) => BackendAddress::Tcp {
                host: if let Host::Ipv6(ip) = host { ip.to_string() } else { host.to_string() },
                port: url.port().unwrap_or(3306),
            },
            (None, None) => return Err(UrlError("names no host")),
        };
        let password = decode(url.password().unwrap_or_default())?.into();
        Ok(Self { address, user: decode(url.username())?, password })
    }
}

fn decode(text: &str) -> Result<String, UrlError> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(Into::into).map_err(|_| UrlError("is not UTF-8 once percent-decoded"))
}

impl TryFrom<String> for BackendUrl {
    type Error = UrlError;

    fn try_from(text: String) -> Result<Self, UrlError> {
        text.parse()
    }
}

impl PartialEq for BackendUrl {
    fn eq(&self, other: &Self) -> bool {
        (&self.address, &self.user, self.password.expose_secret())
            == (&other.address, &other.user, other.password.expose_secret())
    }
}

impl fmt::Display for BackendUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.user, self.address)
    }
}

impl Serialize for BackendUrl {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_hosts_sockets_and_escapes() {
        for (text, shown, password) in [
            ("mysql://admin:pw@db.example:3310", "admin@db.example:3310", "pw"),
            ("mysql://ad%40min:p%2Fw%23+@[::1]/", "ad@min@[::1]:3306", "p/w#+"),
            ("mysql://admin:p@w@db", "admin@db:3306", "p@w"),
            ("mysql://root@localhost?socket=/run/my%20sql+.sock", "root@/run/my sql+.sock", ""),
        ] {
            let url: BackendUrl = text.parse().unwrap();
            assert_eq!((url.to_string().as_str(), url.password.expose_secret()), (shown, password));
        }
    }

    #[test]
    fn never_shows_the_password() {
        let good: BackendUrl = "mysql://admin:hunter2@db".parse().unwrap();
        assert!(!format!("{good} {good:?}").contains("hunter2"));
        for bad in [
            "admin:hunter2@db",
            "postgres://admin:hunter2@db",
            "mysql://admin:1/hunter2@db",
            "mysql://admin:1?hunter2@db",
            "mysql://admin:hunter2@db:99999",
            "mysql://admin:hunter2@db?ssl=1",
        ] {
            assert!(!bad.parse::<BackendUrl>().unwrap_err().to_string().contains("hunter2"));
        }
    }
}
