//! Posts alarms to the DBA's URL. No message here holds that URL.

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use fairgate_config::SecretUrl;
use ureq::Agent;

use super::Alarm;
use crate::http::agent;

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Webhook {
    agent: Agent,
    url: SecretUrl,
}

pub struct Failure {
    pub cause: String,
    /// Another attempt may do better.
    pub may_pass: bool,
}

/// Between the attempts for one alarm: about four minutes in all.
pub fn pauses() -> impl Iterator<Item = Duration> {
    (0..8).map(|attempt| Duration::from_secs(1 << attempt))
}

impl Webhook {
    pub fn new(url: SecretUrl, authorities: Option<&Path>) -> anyhow::Result<Self> {
        Ok(Self { agent: agent::towards(url.expose(), authorities).context("alarms.webhook")?, url })
    }

    pub async fn post(self, alarm: Alarm) -> Result<(), Failure> {
        let failed = |cause: &dyn std::fmt::Display| Failure {
            cause: format!("no answer from the webhook: {cause}"),
            may_pass: true,
        };
        let post = move || {
            let request = self.agent.post(self.url.expose()).config().timeout_global(Some(TIMEOUT)).build();
            request.send_json(alarm).map(|answer| answer.status())
        };
        match tokio::task::spawn_blocking(post).await.map_err(|error| failed(&error))? {
            Ok(status) if status.is_success() => Ok(()),
            Ok(status) => Err(Failure {
                cause: format!("the webhook answered {status}"),
                may_pass: status.is_server_error() || matches!(status.as_u16(), 408 | 429),
            }),
            Err(ureq::Error::BadUri(_)) => Err(failed(&"its URL cannot be used")),
            Err(error) => Err(failed(&error)),
        }
    }
}
