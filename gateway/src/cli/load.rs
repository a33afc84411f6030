//! `fairgate tenant top` and `fairgate bypass`: where the server's load comes from.

use std::time::Duration;

use clap::Args;
use ureq::http::Method;

use super::client::{Client, present};
use super::render::{printable, table};
use crate::admission::grouped;
use crate::bypass::AccountLoad;
use crate::http::types::{ResetQuery, ResetStatistics, StatementQuery, StatementView};
use crate::statistics::Order;

const STATEMENTS: &str = "/api/statements";
const SHOWN_CHARACTERS: usize = 100;

#[derive(Args)]
pub struct Top {
    /// [default: every tenant]
    name: Option<String>,
    /// What to rank them by [default: time]
    #[arg(long)]
    by: Option<Order>,
    /// How many to show [default: 20]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    /// Starts the statistics afresh instead
    #[arg(long, conflicts_with_all = ["by", "limit"])]
    reset: bool,
}

impl Top {
    pub fn run(self, client: &Client, json: bool) -> anyhow::Result<String> {
        let Self { name: tenant, by, limit, reset } = self;
        if reset {
            return present(client.ask(Method::DELETE, STATEMENTS, &ResetQuery { tenant })?, json, was_reset);
        }
        present(
            client.ask(Method::GET, STATEMENTS, &StatementQuery { tenant, fingerprint: None, by, limit })?,
            json,
            statements,
        )
    }
}

pub fn bypass(client: &Client, json: bool) -> anyhow::Result<String> {
    present(client.call(Method::GET, "/api/bypass")?, json, accounts)
}

fn was_reset(ResetStatistics { tenant, .. }: ResetStatistics) -> String {
    format!(
        "The statistics of {} start afresh.",
        tenant.map_or("every tenant".into(), |name| format!("tenant {name}"))
    )
}

fn statements(statements: Vec<StatementView>) -> String {
    if statements.is_empty() {
        return "No statements since the gateway started, or since the last --reset.".into();
    }
    let header = [
        "TENANT",
        "FINGERPRINT",
        "CALLS",
        "TIME",
        "P50",
        "P99",
        "ROWS",
        "WAITED",
        "SCORE",
        "INCIDENTS",
        "STATEMENT",
    ];
    let rows = statements.iter().map(|one| {
        let counts = [
            (one.refused, "refused"),
            (one.observed, "observed"),
            (one.throttled, "throttled"),
            (one.killed, "killed"),
        ];
        let counts = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{} {what}", grouped(*count)));
        [
            one.tenant.clone(),
            one.fingerprint.clone(),
            grouped(one.calls),
            time(one.seconds),
            or_dash(one.p50_seconds.map(time)),
            or_dash(one.p99_seconds.map(time)),
            grouped(one.rows),
            time(one.wait_seconds),
            or_dash(one.score.map(|score| score.to_string())),
            counts.collect::<Vec<_>>().join(", "),
            shortened(&printable(&one.statement)),
        ]
    });
    let advice = statements.iter().filter_map(|one| {
        Some(format!("\nAdvice for {} {}: {}", one.tenant, one.fingerprint, printable(one.advice.as_ref()?)))
    });
    table([header.map(String::from)].into_iter().chain(rows)) + &advice.collect::<String>()
}

fn accounts(accounts: Vec<AccountLoad>) -> String {
    if accounts.is_empty() {
        return "No connection has been seen to bypass the gateway.".into();
    }
    let header = [
        "ACCOUNT",
        "TENANT",
        "CONNECTIONS",
        "RUNNING",
        "LOAD",
        "BUSY",
        "STATEMENTS",
        "ROWS EXAMINED",
        "FROM",
    ];
    let rows = accounts.into_iter().map(|one| {
        [
            printable(&one.account),
            or_dash(one.tenant),
            one.connections.to_string(),
            one.running.to_string(),
            format!("{:.2}", one.load),
            format!("{:.0}s", one.busy_seconds),
            or_dash(one.counted.map(|counted| grouped(counted.statements))),
            or_dash(one.counted.map(|counted| grouped(counted.rows_examined))),
            printable(&Vec::from_iter(one.hosts).join(", ")),
        ]
    });
    table([header.map(String::from)].into_iter().chain(rows))
}

pub fn time(seconds: f64) -> String {
    format!("{:.1?}", Duration::try_from_secs_f64(seconds).unwrap_or_default())
}

pub fn or_dash(text: Option<String>) -> String {
    text.unwrap_or_else(|| "-".into())
}

pub fn shortened(text: &str) -> String {
    text.char_indices().nth(SHOWN_CHARACTERS).map_or(text.into(), |(end, _)| format!("{}...", &text[..end]))
}
