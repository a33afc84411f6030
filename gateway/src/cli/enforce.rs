//! `fairgate enforce`: the emergency switch.

use clap::Subcommand;
use jiff::tz::TimeZone;
use ureq::http::Method;

use super::client::{Client, present};
use super::when;
use crate::http::types::{Enforcement, SwitchOff};

const OFF: &str = "/api/enforcement/off";

#[derive(Subcommand)]
pub enum EnforceCommand {
    /// Makes every layer only observe for a while, and suspends automatic bans; your own bans and denials hold
    Off {
        /// How long, up to 7d
        #[arg(long = "for", value_name = "DURATION", default_value = "30m")]
        duration: String,
        /// For the log and other DBAs
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Enforces the limits again at once
    On,
    /// Shows whether the limits are enforced
    Status,
}

impl EnforceCommand {
    pub fn run(self, client: &Client, json: bool) -> anyhow::Result<String> {
        let answer = match self {
            Self::Off { duration, reason } => client.send(Method::PUT, OFF, &SwitchOff { duration, reason }),
            Self::On => client.call(Method::DELETE, OFF),
            Self::Status => client.call(Method::GET, "/api/enforcement"),
        };
        present(answer?, json, status)
    }
}

fn status(
    Enforcement { off_until, reason, banned_tenants, tenants_with_denials, .. }: Enforcement,
) -> String {
    let Some(until) = off_until else { return "Enforcement is on.".into() };
    let until = when::local(&until, &TimeZone::system());
    let mut lines = vec![format!(
        "Enforcement is off until {until}: every layer only observes. `fairgate enforce on` ends that."
    )];
    lines.extend(reason.map(|reason| format!("Reason: {reason}")));
    for (tenants, what) in [
        (banned_tenants, "Still banned by a DBA (see `fairgate tenant unban`)"),
        (tenants_with_denials, "Deny rules still hold (see `fairgate tenant forget`)"),
    ] {
        lines.extend((!tenants.is_empty()).then(|| format!("{what}: {}", tenants.join(", "))));
    }
    lines.join("\n")
}
