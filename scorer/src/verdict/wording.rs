//! The reasons and hints that tenants read. They name tables and columns, and never a literal value.

use super::{BrokenLimit, Measured, Outcome};
use crate::catalog::quote;
use crate::plan::cost::{Cost, Culprit, Tally};
use crate::plan::terms::Obstacle;

/// From here on, skipped rows are worth blaming.
const DEEP_OFFSET: u64 = 10_000;

pub(super) fn hint(limit: BrokenLimit, culprit: Option<Culprit>) -> String {
    let obstacle = culprit.and_then(|culprit| culprit.step.terms.obstacle.as_ref());
    let block = culprit.and_then(|culprit| culprit.block);
    match obstacle.filter(|_| limit != BrokenLimit::SortRows) {
        Some(Obstacle::NumberAgainstString(column)) => {
            return format!("{} holds strings: quote the number that it is compared with.", quote(column));
        }
        Some(Obstacle::OpenPattern(column)) => {
            return format!("Drop the leading wildcard on {}, or use a FULLTEXT index.", quote(column));
        }
        Some(Obstacle::Wrapped(column)) => {
            return format!("Compare {} itself: no index serves an expression around it.", quote(column));
        }
        None => {}
    }
    match limit {
        BrokenLimit::Alter | BrokenLimit::CreateIndex => {
            "Ask the administrator to run it or to allow big ALTERs."
        }
        _ if block.is_some_and(|block| block.offset >= DEEP_OFFSET) => {
            "OFFSET reads every row that it skips: continue from the last key seen instead."
        }
        BrokenLimit::SortRows => "Sort fewer rows, or order by indexed columns with a LIMIT.",
        _ if culprit.is_some_and(|culprit| culprit.loops >= 2.0) => {
            "The table is read once for each outer row: join on an indexed column, or narrow the outer query."
        }
        BrokenLimit::UnindexedRows => "Add a filter on an indexed column.",
        BrokenLimit::UpdateRows | BrokenLimit::DeleteRows => {
            "Work in batches, with a LIMIT or a range of keys."
        }
        BrokenLimit::SelectRows if block.is_some_and(|block| block.counts_all) => {
            "SQL_CALC_FOUND_ROWS reads past the LIMIT: drop it."
        }
        BrokenLimit::SelectRows => "Read fewer rows at a time, with a narrower filter or a range of keys.",
    }
    .to_owned()
}

pub(super) fn reasons(
    cost: &Cost,
    outcome: &Outcome,
    measured: Option<Measured>,
    planned: bool,
) -> Vec<String> {
    let basis = match measured {
        Some(run) => format!("measured, in {} ms", run.work.as_millis()),
        None if planned => "by the server's plan".to_owned(),
        None => "estimated from indexes and table sizes".to_owned(),
    };
    let mut reasons = vec![format!("examines {} ({basis})", rows(cost.examined.rows))];
    let mut report = |tally: Tally, verb: &str, how: &str| {
        if tally.rows >= 1.0 {
            let table = tally.culprit.map(|culprit| format!(" of {}", quote(&culprit.step.name.name)));
            reasons.push(format!("{verb} {}{} {how}", rows(tally.rows), table.unwrap_or_default()));
        }
    };
    report(cost.unindexed, "reads", "with no usable index");
    report(cost.sorted, "sorts", "without an index");
    report(cost.ranked, "sorts", "without an index, keeping only the first few");
    if let Some(culprit) = cost.examined.culprit.filter(|culprit| culprit.loops >= 2.0) {
        let table = quote(&culprit.step.name.name);
        reasons.push(format!("reads {table} once for each of {} of other tables", rows(culprit.loops)));
    }
    if cost.temporary_rows >= 1.0 {
        reasons.push(format!("puts about {} in temporary tables", rows(cost.temporary_rows)));
    }
    if cost.ends_early && measured.is_none() {
        reasons.push("should stop early, once it has enough rows".to_owned());
    }
    if *outcome == Outcome::Job {
        reasons.push("is a dump, so it runs as a background job".to_owned());
    }
    reasons
}

pub(super) fn rebuild_reasons(size: u64, outcome: &Outcome) -> Vec<String> {
    let mut reasons = vec![format!("copies or scans {}", rows(size as f64))];
    if *outcome == Outcome::Job {
        reasons.push("runs as a background job".to_owned());
    }
    reasons
}

/// "1 row", "1,200 rows".
pub(super) fn rows(count: f64) -> String {
    let mut text = (count.round() as u64).to_string();
    let noun = if text == "1" { "row" } else { "rows" };
    for at in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    format!("{text} {noun}")
}
