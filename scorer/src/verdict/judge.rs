//! Compares a statement's cost with the limits.

use std::time::Duration;

use fairgate_config::Limits;

use super::{Breach, BrokenLimit, Evidence, Measured, Outcome, Verdict, advice, wording};
use crate::plan::cost::{Cost, Culprit, Tally, Values};
use crate::plan::{Plan, Step};
use crate::{Analysis, Kind};

const PASS_MARK: u8 = 60;
/// A statement that uses less of every limit than this gets no advice.
const WORTH_ADVICE: f64 = 0.1;

/// A trial that has read this share of a limit, and this many times its estimate, has run out of luck.
const TRIAL_SHARE: f64 = 0.2;
const TRIAL_OVERRUN: f64 = 3.0;

/// Rough times with the data in memory, which serve until the statement has been measured.
pub(super) const STATEMENT_SECONDS: f64 = 100e-6;
const READ_ROW_SECONDS: f64 = 0.2e-6;
pub(super) const SEEK_SECONDS: f64 = 0.8e-6;
const SEND_ROW_SECONDS: f64 = 0.3e-6;
pub(super) const SORT_ROW_SECONDS: f64 = 0.5e-6;
const WRITE_ROW_SECONDS: f64 = 4e-6;

/// How much of one limit a statement uses.
#[derive(Clone, Copy)]
struct Usage<'p> {
    limit: BrokenLimit,
    tally: Tally<'p>,
    allowed: u64,
    /// A sort that is let through although it is over its limit.
    excused: bool,
}

impl Usage<'_> {
    fn found(&self) -> u64 {
        self.tally.rows.round() as u64
    }

    fn is_broken(&self) -> bool {
        !self.excused && self.found() > self.allowed
    }

    fn ratio(&self) -> f64 {
        self.tally.rows / self.allowed.max(1) as f64
    }
}

pub fn judge(analysis: &Analysis, evidence: &Evidence, limits: &Limits) -> Verdict {
    judge_assuming(analysis, evidence, limits, Values::Planned)
}

/// The refusal that a trial justifies although it was stopped after `evidence.measured`, with whether that is
/// proof. Short of proof, it bears out a refusing estimate, or shows that a LIMIT does not end the reading early.
pub fn judge_unfinished(
    analysis: &Analysis,
    evidence: &Evidence,
    limits: &Limits,
) -> Option<(Verdict, bool)> {
    let so_far = evidence.measured?;
    let estimate =
        |values| judge_assuming(analysis, &Evidence { measured: None, ..*evidence }, limits, values);
    let (planned, late) = (estimate(Values::Planned), estimate(Values::Late));
    // How long a sort takes is not known until it has ended.
    let measured = Some(Measured { work: Duration::ZERO, ..so_far });
    let mut proof = judge(analysis, &Evidence { measured, ..*evidence }, limits);
    if matches!(proof.outcome, Outcome::Refuse(_)) {
        proof.predicted = so_far.work.max(late.predicted);
        return Some((proof, true));
    }
    let read = so_far.rows_examined as f64;
    let has_overrun = read >= planned.rows_examined as f64 * TRIAL_OVERRUN;
    let is_borne_out = |verdict: &Verdict| match &verdict.outcome {
        Outcome::Refuse(breach) if breach.limit == BrokenLimit::SortRows => {
            so_far.rows_examined > breach.allowed
        }
        Outcome::Refuse(breach) => read >= breach.allowed as f64 * TRIAL_SHARE,
        Outcome::Pass | Outcome::Job => false,
    };
    [Some(planned), has_overrun.then_some(late)].into_iter().flatten().find(is_borne_out).map(|v| (v, false))
}

fn judge_assuming(analysis: &Analysis, evidence: &Evidence, limits: &Limits, values: Values) -> Verdict {
    if analysis.rebuilds {
        return judge_rebuild(analysis, evidence, limits);
    }
    let catalog = |name: &_| (evidence.tables)(name);
    let guess = Plan::guess(analysis, &catalog);
    let from_server = evidence.plan.and_then(|json| Plan::from_server(json, analysis, &catalog));
    let plan = from_server.as_ref().unwrap_or(&guess);

    let mut cost = Cost::of(plan, values);
    if let Some(measured) = evidence.measured.filter(|_| is_limited(analysis)) {
        correct(&mut cost, &Cost::of(plan, Values::Most), measured);
    }
    let usages = usages(analysis, &cost, evidence.measured, limits);
    let broken = usages.iter().find(|usage| usage.is_broken());
    let fullest = usages.iter().fold(&usages[0], |a, b| if b.ratio() > a.ratio() { b } else { a });
    let decisive = broken.unwrap_or(fullest);

    let breaks = |plan, values| {
        self::usages(analysis, &Cost::of(plan, values), None, limits).iter().any(Usage::is_broken)
    };
    let value_dependent = if broken.is_some() {
        !breaks(plan, Values::Luckiest)
    } else {
        // With literals that match nothing, the server's plan has no tables at all.
        let is_empty = plan.steps.is_empty() && plan.branches.is_empty();
        breaks(plan, Values::Unluckiest)
            || is_empty && breaks(&guess, Values::Unluckiest)
            || analysis.recurses
    };
    let is_doubtful = evidence.measured.is_none()
        && if broken.is_some() { !breaks(plan, Values::Least) } else { breaks(plan, Values::Most) };

    let is_big = broken.is_some() || cost.examined.rows > limits.max_unindexed_rows as f64;
    let (outcome, score) = match broken {
        _ if analysis.is_dump && is_big && copies_a_table(analysis, plan, evidence) => {
            (Outcome::Job, PASS_MARK)
        }
        Some(usage) => {
            let breach = Breach {
                limit: usage.limit,
                allowed: usage.allowed,
                found: usage.found(),
                table: usage.tally.culprit.map(|culprit| culprit.step.name.to_string()),
                hint: wording::hint(usage.limit, usage.tally.culprit),
            };
            (Outcome::Refuse(breach), failing_score(fullest.ratio()))
        }
        None => (Outcome::Pass, passing_score(fullest.ratio())),
    };
    let is_worth_advice = outcome != Outcome::Job && decisive.ratio() >= WORTH_ADVICE;
    let advise =
        decisive.tally.culprit.filter(|culprit| is_worth_advice && one_index_can_do(plan, *culprit, limits));
    let sorted = cost.sorted.rows + cost.ranked.rows;
    let writes = matches!(analysis.kind, Kind::Insert | Kind::Update | Kind::Delete | Kind::CreateTable);
    let seconds = cost.examined.rows * READ_ROW_SECONDS
        + cost.seeks * SEEK_SECONDS
        + (cost.sorted.rows + cost.temporary_rows) * SORT_ROW_SECONDS
        + cost.returned * if writes { WRITE_ROW_SECONDS } else { SEND_ROW_SECONDS };
    Verdict {
        score,
        rows_examined: cost.examined.rows.round() as u64,
        rows_sorted: sorted.round() as u64,
        reasons: wording::reasons(&cost, &outcome, evidence.measured, from_server.is_some()),
        advice: advise
            .and_then(|culprit| advice::create_index(culprit, decisive.limit == BrokenLimit::SortRows)),
        value_dependent,
        is_doubtful: is_doubtful && outcome != Outcome::Job,
        predicted: predict(evidence.measured, seconds),
        outcome,
    }
}

/// Whether the statement could fit once `culprit` was cheap. The other steps of its join may get cheaper with it,
/// when an index lets the filtered table go first.
fn one_index_can_do(plan: &Plan, culprit: Culprit, limits: &Limits) -> bool {
    let is_dear_by_itself = |part: &Plan| {
        !part.holds(culprit.step)
            && Cost::of(part, Values::Planned).examined.rows > limits.max_select_rows as f64
    };
    let unindexed = Cost::of(plan, Values::Planned).unindexed;
    let other_unindexed = unindexed.rows - unindexed.culprit.map_or(0.0, |dearest| dearest.rows);
    other_unindexed <= limits.max_unindexed_rows as f64 && !plan.parts().any(is_dear_by_itself)
}

/// Whether it sends all the rows that it reads of a base table, unsorted: the whole, or ranges of an index.
fn copies_a_table(analysis: &Analysis, plan: &Plan, evidence: &Evidence) -> bool {
    let is_base = |name| (evidence.tables)(name).is_some_and(|table| !table.is_view);
    let is_served = |step: &Step| {
        step.terms.count() == 0 || step.table.is_some_and(|table| step.terms.are_served_by(table))
    };
    analysis.tables.iter().all(is_base) && plan.sort.is_none() && plan.steps.iter().all(is_served)
}

/// Row limits do not apply to plain inserts, loads and DDL, whatever their triggers and constraints read.
fn is_limited(analysis: &Analysis) -> bool {
    !analysis.reads.is_empty() || matches!(analysis.kind, Kind::Select | Kind::Call | Kind::Other)
}

/// A run says how many rows were read but not where, so the plan still gives the proportions.
fn correct(cost: &mut Cost, most: &Cost, measured: Measured) {
    let factor = measured.rows_examined as f64 / cost.examined.rows.max(1.0);
    cost.examined.rows = measured.rows_examined as f64;
    // A scan is no longer than its table, unless the run shows the tables' sizes to be wrong.
    let longest = most.unindexed.rows * (cost.examined.rows / most.examined.rows.max(1.0)).max(1.0);
    cost.unindexed.rows = (cost.unindexed.rows * factor).min(longest);
    cost.temporary_rows *= factor;
    // Servers count only the rows that leave a priority queue.
    cost.ranked.rows *= factor;
    let (left, is_limited) =
        (measured.rows_sorted as f64, |c: Culprit| c.block.is_some_and(|b| b.limit.is_some()));
    cost.sorted.rows = match cost.sorted.culprit {
        None if left <= cost.ranked.rows => 0.0,
        Some(culprit) if is_limited(culprit) && left > 0.0 => left.max(cost.sorted.rows * factor),
        _ => left,
    };
}

/// In order of precedence: a missing index is the most useful thing to report.
fn usages<'p>(
    analysis: &Analysis,
    cost: &Cost<'p>,
    measured: Option<Measured>,
    limits: &Limits,
) -> [Usage<'p>; 4] {
    let is_cheap = measured.map(|measured| measured.work <= limits.slow_threshold / 4);
    [
        (BrokenLimit::UnindexedRows, cost.unindexed, false),
        (BrokenLimit::rows_of(analysis.kind), cost.examined, false),
        (BrokenLimit::SortRows, cost.sorted, is_cheap.unwrap_or(false)),
        (BrokenLimit::SortRows, cost.ranked, is_cheap.unwrap_or(true)),
    ]
    .map(|(limit, tally, excused)| Usage { limit, tally, allowed: limit.allowed(limits), excused })
}

fn judge_rebuild(analysis: &Analysis, evidence: &Evidence, limits: &Limits) -> Verdict {
    let sizes = analysis.tables.iter().filter_map(|name| Some((evidence.tables)(name)?.rows));
    let table = analysis.tables.first().map(ToString::to_string);
    judge_size(analysis.kind, table, sizes.fold(0, u64::saturating_add), evidence.measured, limits)
}

/// For a statement that copies or scans that many `rows`.
pub(super) fn judge_size(
    kind: Kind,
    table: Option<String>,
    rows: u64,
    measured: Option<Measured>,
    limits: &Limits,
) -> Verdict {
    let ratio = rows as f64 / limits.max_alter_rows.max(1) as f64;
    let (outcome, score) = if rows <= limits.max_alter_rows {
        (Outcome::Pass, passing_score(ratio))
    } else if limits.allow_big_alters || kind == Kind::Maintenance {
        (Outcome::Job, PASS_MARK)
    } else {
        let limit = if kind == Kind::Alter { BrokenLimit::Alter } else { BrokenLimit::CreateIndex };
        let hint = wording::hint(limit, None);
        (
            Outcome::Refuse(Breach { limit, allowed: limits.max_alter_rows, found: rows, table, hint }),
            failing_score(ratio),
        )
    };
    Verdict {
        score,
        reasons: wording::rebuild_reasons(rows, &outcome),
        outcome,
        rows_examined: rows,
        rows_sorted: 0,
        advice: None,
        value_dependent: false,
        is_doubtful: false,
        predicted: predict(measured, rows as f64 * WRITE_ROW_SECONDS),
    }
}

fn predict(measured: Option<Measured>, seconds: f64) -> Duration {
    const DAY: f64 = 86_400.0;
    measured.map_or_else(|| Duration::from_secs_f64((STATEMENT_SECONDS + seconds).min(DAY)), |run| run.work)
}

/// Ten points for each factor of ten below the nearest limit.
pub(super) fn passing_score(ratio: f64) -> u8 {
    (f64::from(PASS_MARK) - 10.0 * ratio.log10()).clamp(PASS_MARK.into(), 100.0) as u8
}

/// Twenty points off for each factor of ten above it.
pub(super) fn failing_score(ratio: f64) -> u8 {
    (f64::from(PASS_MARK) - 20.0 * ratio.log10()).clamp(0.0, (PASS_MARK - 1).into()) as u8
}
