//! `fairgate tenant running`, `kill` and `score`, and what `set --dry-run` prints.

use clap::Args;
use jiff::tz::TimeZone;
use ureq::http::Method;

use super::client::{Client, encoded, present};
use super::load::{or_dash, shortened, time};
use super::render::{printable, table};
use super::tenant::path;
use super::when;
use crate::admission::grouped;
use crate::http::types::*;

#[derive(Args)]
pub struct Running {
    /// [default: every tenant]
    name: Option<String>,
    /// How many to show [default: 20]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
}

#[derive(Args)]
pub struct Kill {
    name: String,
    id: String,
    /// Closes its connection too, which rolls an open transaction back
    #[arg(long)]
    connection: bool,
}

#[derive(Args)]
pub struct Score {
    name: String,
    #[arg(required_unless_present = "fingerprint")]
    sql: Option<String>,
    /// [default: the tenant's first]
    #[arg(long, value_name = "DB")]
    database: Option<String>,
    /// Scores the slowest call of this fingerprint instead
    #[arg(long, conflicts_with_all = ["sql", "database"])]
    fingerprint: Option<String>,
}

impl Running {
    pub fn run(self, client: &Client, json: bool) -> anyhow::Result<String> {
        present(
            client.ask(
                Method::GET,
                "/api/running",
                &RunningQuery { tenant: self.name, limit: self.limit },
            )?,
            json,
            running,
        )
    }
}

impl Kill {
    pub fn run(self, client: &Client, json: bool) -> anyhow::Result<String> {
        let path = format!("{}/running/{}", path(&self.name), encoded(&self.id));
        let answer = client.ask(
            Method::DELETE,
            &path,
            &KillOptions { connection: self.connection.then_some(true) },
        )?;
        present(answer, json, |killed: RunningStatement| format!("Stopping {}", printable(&killed.statement)))
    }
}

impl Score {
    pub fn run(self, client: &Client, json: bool) -> anyhow::Result<String> {
        let Self { name, sql, database, fingerprint } = self;
        present(
            client.send(
                Method::POST,
                &(path(&name) + "/score"),
                &ScoreStatement { sql, database, fingerprint },
            )?,
            json,
            score,
        )
    }
}

pub fn running(RunningStatements { running, queued, statements }: RunningStatements) -> String {
    let counts = format!("{running} running, {queued} queued.");
    if statements.is_empty() {
        return counts;
    }
    let rows = statements.into_iter().map(|one| {
        let state = if one.queued { "queued" } else { "running" };
        [one.tenant, one.id, state.into(), time(one.seconds), shortened(&one.statement)]
            .map(|cell| printable(&cell))
    });
    format!(
        "{}\n{counts}",
        table([["TENANT", "ID", "STATE", "FOR", "STATEMENT"].map(String::from)].into_iter().chain(rows))
    )
}

fn score(
    ScoreView { score, verdict, rows_examined, reasons, advice, fingerprint, plan, .. }: ScoreView,
) -> String {
    let mut lines = vec![format!(
        "Score {score}: {verdict}. About {} rows examined. Fingerprint {fingerprint}.",
        grouped(rows_examined)
    )];
    lines.extend(reasons.iter().map(|reason| format!("  {}", printable(reason))));
    lines.extend(advice.map(|advice| format!("Try: {}", printable(&advice))));
    let header = (!plan.is_empty()).then(|| ["TABLE", "ACCESS", "KEY", "ROWS"].map(String::from));
    let rows = plan.into_iter().map(|step| {
        [step.table, step.access, or_dash(step.key), or_dash(step.rows.map(grouped))]
            .map(|cell| printable(&cell))
    });
    lines.extend(header.map(|header| format!("\n{}", table([header].into_iter().chain(rows)))));
    lines.join("\n")
}

pub fn preview(Preview { since, statements, effects }: Preview) -> String {
    let since = when::local(&since, &TimeZone::system());
    let mut lines =
        vec![format!("Nothing was changed. Of {} statements since {since}:", grouped(statements))];
    lines.extend(
        effects
            .is_empty()
            .then(|| "None would have been refused, since no limit would be stricter.".to_owned()),
    );
    for Effect { limit, summary, statements, .. } in effects {
        lines.push(format!("{limit}: {summary}"));
        lines.extend(statements.iter().map(|one| {
            format!(
                "  {:>9}  {}  {}",
                grouped(one.calls),
                one.fingerprint,
                shortened(&printable(&one.statement))
            )
        }));
    }
    lines.join("\n")
}
