//! `fairgate why`: the incidents of a tenant, a time or an id.

use anyhow::ensure;
use clap::Args;
use jiff::ZonedDateTime;
use jiff::tz::TimeZone;
use ureq::http::Method;

use super::client::{Client, encoded, present};
use super::render::printable;
use super::when;
use crate::admission::grouped;
use crate::history::{Kind, Measure};
use crate::http::types::{IncidentQuery, IncidentView, Incidents};

#[derive(Args)]
pub struct Why {
    /// [default: every tenant]
    tenant: Option<String>,
    /// Such as 03:10, "2027-01-02 03:10", "20m ago" or RFC 3339; in this machine's time zone unless it names
    /// an offset or UTC [default: the latest incidents]
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// How far to look on either side of that time, or back from now [default: 5m]
    #[arg(long, value_name = "DURATION")]
    within: Option<String>,
    /// The incident that an error quotes
    #[arg(long, conflicts_with_all = ["at", "within", "kind", "fingerprint", "limit"])]
    id: Option<String>,
    /// Only incidents of this kind
    #[arg(long)]
    kind: Option<Kind>,
    /// Only incidents of this statement
    #[arg(long)]
    fingerprint: Option<String>,
    /// How many to show [default: 20]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    /// Prints the API's answer as JSON
    #[arg(long)]
    json: bool,
}

impl Why {
    pub fn run(self, client: &Client) -> anyhow::Result<String> {
        let Self { tenant, at, within, id, kind, fingerprint, limit, json } = self;
        let now = ZonedDateTime::now();
        let zone = now.time_zone();
        if let Some(id) = id {
            let answer = client.call(Method::GET, &format!("/api/incidents/{}", encoded(&id)))?;
            let owner = answer["tenant"].as_str().unwrap_or_default();
            ensure!(
                tenant.is_none_or(|tenant| tenant == owner),
                "incident {id} is of another tenant, `{owner}`"
            );
            return present(answer, json, |found| incident(found, zone));
        }
        let at = at.map(|at| when::parse(&at, &now)).transpose()?.map(|at| at.to_string());
        let query = IncidentQuery { tenant, at, within, kind, fingerprint, limit };
        present(client.ask(Method::GET, "/api/incidents", &query)?, json, |found| list(found, &query, zone))
    }
}

fn list(Incidents { incidents, more }: Incidents, query: &IncidentQuery, zone: &TimeZone) -> String {
    let whose = query.tenant.as_ref().map_or(String::new(), |tenant| format!(" of tenant {tenant}"));
    let period = match (&query.at, query.within.as_deref()) {
        (Some(at), within) => format!(" within {} of {}", within.unwrap_or("5m"), when::local(at, zone)),
        (None, Some(within)) => format!(" in the last {within}"),
        (None, None) => String::new(),
    };
    if incidents.is_empty() {
        let hint = if period.is_empty() { "" } else { " Look further with --within, such as --within 1h." };
        return format!("No incidents{whose}{period}.{hint}");
    }
    let heading = format!(
        "Incidents{whose}{period}, the {} first:",
        if query.at.is_some() { "nearest" } else { "latest" }
    );
    let blocks = incidents.into_iter().map(|found| incident(found, zone));
    let more = more.then(|| "There are more; raise --limit, or choose a --kind.".to_owned());
    [heading].into_iter().chain(blocks).chain(more).collect::<Vec<_>>().join("\n\n")
}

fn incident(incident: IncidentView, zone: &TimeZone) -> String {
    let IncidentView { id, tenant, kind, code, message, measure, fingerprint, statement, count, first, last } =
        incident;
    let what = match kind {
        Kind::Observed => "observed only, not enforced",
        Kind::LongWait => "long wait",
        kind => kind.name(),
    };
    let repeats =
        (count > 1).then(|| format!("{} times, until {}", grouped(count), when::local(&last, zone)));
    let statement = fingerprint.zip(statement).map(|(fingerprint, text)| format!("{fingerprint}  {text}"));
    let message = code.map_or(message.clone(), |code| format!("{code}  {message}"));
    let facts = [
        ("Repeated", repeats),
        ("Limit", measure.map(limit)),
        ("Statement", statement),
        ("Reason", Some(message)),
    ];
    let facts =
        facts.into_iter().filter_map(|(label, fact)| Some(format!("\n  {label:<9}  {}", printable(&fact?))));
    format!("{}  {tenant}: {what}  [incident {id}]{}", when::local(&first, zone), facts.collect::<String>())
}

fn limit(measure: Measure) -> String {
    let [allowed, measured] = measure.spelt();
    format!("{} is {allowed}; measured {measured}", measure.limit)
}
