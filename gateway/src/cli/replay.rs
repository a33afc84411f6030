//! `fairgate replay`, and its report as text for people.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::http::Method;

use super::client::Client;
use crate::admission::grouped;
use crate::replay::Replay;
use crate::replay::messages::{Doubt, Fate, Ground, ReplayBatch, ReplayScope};
use crate::replay::report::{Ban, Finding, Report, Section, Skipped};

#[derive(Args)]
pub struct ReplayOptions {
    /// Slow logs or general logs, plain or gzipped, the oldest first; `-` or none reads standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The plan to judge by [default: each tenant's own, with `observe` read as `enforce`]
    #[arg(long, value_name = "NAME")]
    plan: Option<String>,
    /// Reports on this tenant only
    #[arg(long, value_name = "NAME")]
    tenant: Option<String>,
    /// Prints the report as JSON
    #[arg(long)]
    json: bool,
}

impl ReplayOptions {
    pub fn run(self, client: &Client) -> anyhow::Result<String> {
        let Self { mut files, plan, tenant, json } = self;
        if files.is_empty() {
            ensure!(!io::stdin().is_terminal(), "name a slow log or a general log, or pipe one in");
            files.push("-".into());
        }
        let is_stdin = |path: &Path| path == Path::new("-");
        let open = |path: &Path| File::open(path).with_context(|| format!("cannot open {}", path.display()));
        // A misspelt last name should not wait for the gigabytes before it.
        for path in files.iter().filter(|path| !is_stdin(path)) {
            path.metadata().with_context(|| format!("cannot open {}", path.display()))?;
        }
        let scope = ReplayScope { plan, tenant };
        let terms = post(client, "/api/replay/terms", &scope)?;
        let ask = |batch: &ReplayBatch| post(client, "/api/replay/verdicts", batch);
        let mut replay = Replay::new(scope, terms, &ask);
        for path in &files {
            if is_stdin(path) {
                replay.read(io::stdin().lock()).context("cannot replay standard input")?;
            } else {
                replay.read(open(path)?).with_context(|| format!("cannot replay {}", path.display()))?;
            }
        }
        let report = replay.finish()?;
        Ok(if json { serde_json::to_string_pretty(&report)? } else { text(&report) })
    }
}

fn post<T: DeserializeOwned>(client: &Client, path: &str, body: &impl Serialize) -> anyhow::Result<T> {
    serde_json::from_value(client.send(Method::POST, path, body)?)
        .context("the gateway is of another version")
}

fn text(report: &Report) -> String {
    let (mut lines, mut quiet) = (Vec::new(), 0);
    for section in &report.tenants {
        if section.count(Fate::Passed) == section.statements
            && section.no_plan.is_empty()
            && section.ban_count == 0
        {
            quiet += 1;
        } else {
            lines.extend(section_lines(section, true));
        }
    }
    lines.extend(report.accounts.iter().flat_map(|section| section_lines(section, false)));
    let sum = |outcome| report.tenants.iter().map(|section| section.count(outcome)).sum::<u64>();
    lines.push(format!(
        "Read {}. Of the tenants' statements, {} would be refused and {} slowed.",
        counted(report.statements, "statement"),
        grouped(sum(Fate::Refused)),
        grouped(sum(Fate::Slowed)),
    ));
    if quiet > 0 {
        lines.push(format!("Every statement of {} would pass.", counted(quiet, "unlisted tenant")));
    }
    let Skipped { cut_off, too_long, unattributed, unlisted, slow_runs } = report.skipped;
    let skipped = [
        (cut_off, "Skipped", "cut-off statement", ""),
        (too_long, "Skipped", "statement", " of over 4 MiB"),
        (unattributed, "Skipped", "statement", " of an unknown user, as on connections older than the log"),
        (unlisted, "Did not list", "statement", ", since the report is full; use --tenant"),
        (slow_runs, "Left", "slow statement", " out of the slow-query quota; use --tenant or a shorter log"),
    ];
    for (count, verb, noun, why) in skipped.into_iter().filter(|(count, ..)| *count > 0) {
        lines.push(format!("{verb} {}{why}.", counted(count, noun)));
    }
    let is_scored = |finding: &Finding| finding.outcome >= Fate::Slowed && finding.score.is_some();
    if report.tenants.iter().flat_map(|section| &section.findings).any(is_scored) {
        lines.push(
            "To let a statement through whatever its score: fairgate tenant allow TENANT FINGERPRINT".into(),
        );
    }
    // Names come from the log, and must not steer the terminal.
    lines.iter().map(|line| line.replace(char::is_control, "\u{fffd}")).collect::<Vec<_>>().join("\n")
}

fn section_lines(section: &Section, is_tenant: bool) -> Vec<String> {
    let name = &section.name;
    let title = if is_tenant {
        format!("Tenant {name}")
    } else {
        format!("Account {name}, which belongs to no tenant,")
    };
    let outcomes = section
        .outcomes
        .iter()
        .rev()
        .map(|(outcome, count)| format!("{} {}", grouped(*count), phrase(*outcome)));
    let (statements, outcomes) =
        (counted(section.statements, "statement"), outcomes.collect::<Vec<_>>().join(", "));
    let mut lines = vec![format!("{title} on plan {}: {statements}; {outcomes}.", section.plan)];
    for (doubt, count) in &section.no_plan {
        let why = match doubt {
            Doubt::NoLogin if is_tenant => {
                "the gateway cannot log in as its account until a client has done so"
            }
            Doubt::NoLogin => "the gateway cannot log in as the account",
            Doubt::Unsafe => "EXPLAIN might run code or lack a value",
            Doubt::NoAnswer => "EXPLAIN failed or took too long",
        };
        lines.push(format!("  Judged {} without the server's plan: {why}.", counted(*count, "statement")));
    }
    for Ban { outcome, from, until, reason, fingerprint, statement } in &section.bans {
        let what = if *outcome == Fate::Slowed { "slowed" } else { "banned" };
        lines.push(format!("  Would be {what} from {from} until {until}: {reason}."));
        lines.push(format!("    The last was {fingerprint}: {}", statement.as_deref().unwrap_or("...")));
    }
    if section.ban_count > section.bans.len() as u64 {
        lines.push(format!(
            "  It would pass its slow-query quota {} in all.",
            counted(section.ban_count, "time")
        ));
    }
    lines.extend(section.findings.iter().flat_map(finding_lines));
    lines.push(String::new());
    lines
}

fn finding_lines(finding: &Finding) -> Vec<String> {
    let bound = if finding.depends_on_values && finding.count > 1 { "up to " } else { "" };
    let facts = [
        Some(format!("{bound}{} {}", grouped(finding.count), phrase(finding.outcome))),
        finding.code.filter(|_| finding.outcome == Fate::Refused).map(|code| format!("error {code}")),
        finding.score.map(|score| format!("score {score}")),
        (finding.basis == Some(Ground::Tables) && finding.score.is_some())
            .then(|| "by sizes and indexes".into()),
        finding.needs_trial.then(|| "unless a trial clears it".into()),
    ];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    let logged = finding.rows_examined.zip(finding.work_seconds).map(|(rows, seconds)| {
        format!("In the log: {seconds:.1}s of work in all, and up to {} examined.", counted(rows, "row"))
    });
    // The advice gets a line of its own, from which it can be copied.
    let reason =
        finding.reason.as_deref().map(|reason| reason.split(" Try this index: ").next().unwrap_or(reason));
    // The heading has the score and the fingerprint.
    let known = format!("fingerprint {}): ", finding.fingerprint);
    let reason = reason.map(|reason| reason.split_once(&known).map_or(reason, |(_, why)| why));
    let details = [
        Some(finding.statement.clone()),
        reason.map(|reason| format!("Why: {reason}")),
        logged,
        finding.advice.as_ref().map(|advice| format!("Try: {advice}")),
    ];
    let head = [String::new(), format!("  {}  {}", finding.fingerprint, facts.join(", "))];
    head.into_iter().chain(details.into_iter().flatten().map(|line| format!("    {line}"))).collect()
}

fn phrase(outcome: Fate) -> &'static str {
    match outcome {
        Fate::Passed => "would pass",
        Fate::Unjudged => "cannot be judged (no such table or column now, or no access)",
        Fate::Allowed => "would pass by an allow rule",
        Fate::Job => "would run as a background job",
        Fate::Slowed => "would be slowed",
        Fate::Refused => "would be refused",
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}
