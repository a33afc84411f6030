//! The sections behind the console: its port, its history and its alarms.

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::bounds::{InvalidValue, between};

const HOUR: Duration = Duration::from_secs(3600);

/// `[http]`: the console, the API, metrics and health checks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct HttpSettings {
    /// The address to listen on, for HTTP and HTTPS alike.
    pub listen: SocketAddr,
    /// A PEM file with the certificate and its chain. The default is that of `[mysql]`.
    pub tls_certificate: Option<PathBuf>,
    /// A PEM file with the key of `tls_certificate`.
    pub tls_key: Option<PathBuf>,
}

impl Default for HttpSettings {
    fn default() -> Self {
        Self { listen: SocketAddr::from(([127, 0, 0, 1], 8307)), tls_certificate: None, tls_key: None }
    }
}

impl HttpSettings {
    pub(crate) fn validate(&self) -> Result<(), InvalidValue> {
        crate::settings::check_certificate(&self.tls_certificate, &self.tls_key)
    }
}

/// `[history]`: the record of the load, which the console draws.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct HistorySettings {
    /// How long it is kept, from 2 hours to 90 days.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub retention: Duration,
}

impl Default for HistorySettings {
    fn default() -> Self {
        Self { retention: HOUR * 24 * 7 }
    }
}

impl HistorySettings {
    pub(crate) fn validate(&self) -> Result<(), InvalidValue> {
        if (HOUR * 2..=HOUR * 24 * 90).contains(&self.retention) {
            return Ok(());
        }
        Err(InvalidValue::new("retention", "must be from 2h to 90d"))
    }
}

/// `[alarms]`: whom fairgate tells of a ban, or of a tenant that nears a limit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct AlarmSettings {
    /// An `http://` or `https://` URL, which gets a POST of JSON for each alarm.
    #[schemars(with = "Option<String>")]
    pub webhook: Option<SecretUrl>,
    /// A PEM file with the authorities that may sign its certificate. The default is the system's.
    pub webhook_ca: Option<PathBuf>,
    /// The percentage of a limit at which an alarm is raised.
    pub percent: u32,
    /// How long after an alarm the same tenant and limit raise no other.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub quiet_time: Duration,
}

impl Default for AlarmSettings {
    fn default() -> Self {
        Self { webhook: None, webhook_ca: None, percent: 80, quiet_time: HOUR / 4 }
    }
}

impl AlarmSettings {
    pub(crate) fn validate(&self) -> Result<(), InvalidValue> {
        between("percent", self.percent, 20, 100)?;
        crate::bounds::checked("quiet_time", self.quiet_time, Duration::ZERO)
    }
}

/// A chat service's URL is its password, so neither this nor an error about it shows it.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct SecretUrl(Url);

impl SecretUrl {
    pub fn expose(&self) -> &str {
        self.0.as_str()
    }
}

impl TryFrom<String> for SecretUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self).ok_or("must be a URL that starts with http:// or https://")
    }
}

impl fmt::Debug for SecretUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}/...", self.0.scheme(), self.0.host_str().unwrap_or_default())
    }
}

impl Serialize for SecretUrl {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{self:?}"))
    }
}
