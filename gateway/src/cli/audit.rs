//! `fairgate audit`: who changed what.

use clap::Args;
use jiff::tz::TimeZone;
use ureq::http::Method;

use super::client::{Client, present};
use super::render::{printable, table};
use super::when;
use crate::http::types::{AuditQuery, AuditTrail};

#[derive(Args)]
pub struct Audit {
    /// [default: every tenant, and changes to none]
    tenant: Option<String>,
    /// Only changes by this person, login or token
    #[arg(long, value_name = "NAME")]
    who: Option<String>,
    /// Only entries older than this one
    #[arg(long, value_name = "ID")]
    before: Option<u64>,
    /// How many to show [default: 20]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    /// Prints the API's answer as JSON
    #[arg(long)]
    json: bool,
}

impl Audit {
    pub fn run(self, client: &Client) -> anyhow::Result<String> {
        let Self { tenant, who, before, limit, json } = self;
        present(
            client.ask(Method::GET, "/api/audit", &AuditQuery { tenant, who, before, limit })?,
            json,
            trail,
        )
    }
}

fn trail(AuditTrail { entries, more }: AuditTrail) -> String {
    let Some(last) = entries.last().map(|last| last.id) else { return "No such entries.".into() };
    let zone = TimeZone::system();
    let rows = entries.into_iter().map(|entry| {
        let who = entry.unix_user.map_or(entry.who.clone(), |user| format!("{} ({user})", entry.who));
        let details = Some(entry.details.to_string()).filter(|details| details != "{}");
        let (time, via) = (when::local(&entry.time, &zone), format!("{:?}", entry.via).to_lowercase());
        [
            entry.id.to_string(),
            time,
            who,
            via,
            entry.action.replace('_', " "),
            entry.tenant.unwrap_or_default(),
            details.unwrap_or_default(),
        ]
        .map(|cell| printable(&cell))
    });
    let more = if more { format!("\nThere are more: add --before {last}.") } else { String::new() };
    table(
        [["ID", "TIME", "WHO", "VIA", "ACTION", "TENANT", "DETAILS"].map(String::from)]
            .into_iter()
            .chain(rows),
    ) + &more
}
