//! `fairgate top`: the console's overview, for a terminal.

use std::io::{IsTerminal, stdout};
use std::time::Duration;

use clap::Args;
use serde_json::{Value, json};
use ureq::http::Method;

use super::client::{Client, present};
use super::load::{or_dash, shortened, time};
use super::render::{printable, table};
use super::statements;
use crate::admission::grouped;
use crate::http::types::*;

const REFRESH_EVERY: Duration = Duration::from_secs(2);
const ROWS: Option<u32> = Some(8);
/// Goes home, clears the screen and switches wrapping off; the second switches that on again.
const SCREEN: [&str; 2] = ["\x1b[H\x1b[2J\x1b[?7l", "\x1b[?7h"];

#[derive(Args)]
pub struct Top {
    /// What to rank the tenants by [default: load]
    #[arg(long)]
    by: Option<StandingOrder>,
    /// Prints once and ends, as it does anyway without a terminal
    #[arg(long)]
    once: bool,
    /// Prints the API's answers as JSON, once
    #[arg(long)]
    json: bool,
}

#[derive(serde::Deserialize)]
struct Screen {
    overview: Overview,
    standings: Standings,
    load: LoadHistory,
    running: RunningStatements,
}

impl Top {
    pub fn run(self, client: &Client, print: impl Fn(&str) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let look = || present(self.ask(client)?, self.json, render);
        if self.once || self.json || !stdout().is_terminal() {
            return print(&look()?);
        }
        let mut text = look()?;
        loop {
            print(&format!("{}{text}{}", SCREEN[0], SCREEN[1]))?;
            std::thread::sleep(REFRESH_EVERY);
            // A gateway that restarts is worth waiting for.
            text = look().unwrap_or_else(|error| format!("{error:#}"));
        }
    }

    fn ask(&self, client: &Client) -> anyhow::Result<Value> {
        let load = LoadQuery { within: Some("1m".into()), limit: ROWS, ..LoadQuery::default() };
        Ok(json!({
            "overview": client.call(Method::GET, "/api/overview")?,
            "standings": client.ask(Method::GET, "/api/standings", &StandingQuery { by: self.by, limit: ROWS, ..StandingQuery::default() })?,
            "load": client.ask(Method::GET, "/api/load", &load)?,
            "running": client.ask(Method::GET, "/api/running", &RunningQuery { tenant: None, limit: ROWS })?,
        }))
    }
}

fn render(Screen { overview, standings, load, running }: Screen) -> String {
    let Overview { backends, tenant_count, banned_count, client_connections, enforcement_off_until, .. } =
        overview;
    let servers = backends.into_iter().map(|BackendView { address, up, cores, load, contended, pool_lent, pool_size, .. }| {
        let state = if !up { "DOWN" } else if contended { "up, and pacing heavy tenants" } else { "up" };
        format!("Server {address}: {state}. Load {load:.2} on {cores} cores; {pool_lent} of {pool_size} connections lent.\n")
    });
    let pause =
        enforcement_off_until.map(|until| format!(" ENFORCEMENT IS OFF until {until}.")).unwrap_or_default();
    let summary = format!(
        "{}{tenant_count} tenants, {banned_count} banned; {client_connections} clients.{pause}",
        servers.collect::<String>()
    );
    let header =
        ["TENANT", "LOAD", "STMT/S", "REFUSED/S", "CLIENTS", "QUEUED", "NEAREST LIMIT", ""].map(String::from);
    let tenants = standings.tenants.into_iter().map(|one| {
        [
            printable(&one.name),
            format!("{:.2}", one.load),
            format!("{:.1}", one.statements_per_second),
            format!("{:.1}", one.refused_per_second),
            one.client_connections.to_string(),
            one.queued.to_string(),
            or_dash(
                one.nearest.map(|nearest| format!("{:.0}% of {}", nearest.part() * 100.0, nearest.limit)),
            ),
            one.ban.map_or("", |_| "banned").into(),
        ]
    });
    let tenants = table([header].into_iter().chain(tenants));
    let header = ["TENANT", "FINGERPRINT", "WORK", "CALLS", "REFUSED", "STATEMENT, IN THE LAST MINUTE"]
        .map(String::from);
    let heaviest =
        load.statements.into_iter().map(|StatementLoad { tenant, fingerprint, statement, sums }| {
            [
                tenant,
                fingerprint,
                time(sums.server_seconds),
                grouped(sums.calls),
                grouped(sums.refused),
                shortened(&statement),
            ]
            .map(|cell| printable(&cell))
        });
    [summary, tenants, table([header].into_iter().chain(heaviest)), statements::running(running)].join("\n\n")
}
