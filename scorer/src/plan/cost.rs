//! Counts the rows that a plan reads and sorts.
//!
//! Statistics are silent on much, so one plan is counted under several assumptions. Where those disagree on the
//! outcome, only running the statement can tell.

use super::terms::EQUAL_SHARE;
use super::{Access, Plan, Sort, Step};
use crate::analysis::block::{Block, Filter};

/// Up to this LIMIT, a server sorts with a priority queue that holds only the rows wanted.
pub(crate) const SMALL_LIMIT: u64 = 5_000;
/// An index is no use on a table this small, however often it is read.
const TINY_TABLE: f64 = 100.0;
/// Stands for any number of rows, and keeps products finite.
const UNBOUNDED: f64 = 1e18;

/// InnoDB never estimates a range at over half of a table, so a range this wide may be all of it.
pub(super) const WIDE_RANGE: f64 = 0.45;
/// InnoDB's estimate of a long range is often twice the truth.
const RANGE_ERROR: f64 = 2.0;
/// How many times the average a frequent value is taken to occur.
const SKEW: f64 = 100.0;

/// What to assume of the literal values and of the data.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Values {
    /// The best literals.
    Luckiest,
    /// The plan's literals, with every guess erring high.
    Least,
    /// The plan's literals.
    Planned,
    /// The same, but the rows that a LIMIT waits for come last.
    Late,
    /// The plan's literals, with every guess erring low.
    Most,
    /// The worst literals.
    Unluckiest,
}

/// A number of rows, and the step that gave the most of them.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Tally<'p> {
    pub rows: f64,
    pub culprit: Option<Culprit<'p>>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Culprit<'p> {
    pub step: &'p Step<'p>,
    pub block: Option<&'p Block>,
    /// How many times the step runs.
    pub loops: f64,
    pub rows: f64,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Cost<'p> {
    pub examined: Tally<'p>,
    pub unindexed: Tally<'p>,
    /// Rows that go through a full sort.
    pub sorted: Tally<'p>,
    /// Rows that go through a priority queue.
    pub ranked: Tally<'p>,
    pub temporary_rows: f64,
    /// Descents of an index, which cost more than reading the next row.
    pub seeks: f64,
    pub returned: f64,
    /// Whether a LIMIT is expected to end some reading early.
    pub ends_early: bool,
}

impl<'p> Tally<'p> {
    fn add(&mut self, rows: f64, step: Option<&'p Step<'p>>, block: Option<&'p Block>, loops: f64) {
        self.rows = (self.rows + rows).min(UNBOUNDED);
        let step = step.filter(|step| step.derived.is_none());
        if let Some(step) = step.filter(|_| self.culprit.is_none_or(|culprit| rows > culprit.rows)) {
            self.culprit = Some(Culprit { step, block, loops, rows });
        }
    }
}

impl<'p> Cost<'p> {
    pub fn of(plan: &'p Plan<'p>, values: Values) -> Self {
        let mut counter = Counter { cost: Self::default(), values };
        let returned = counter.run(plan, 1.0, None);
        Self { returned, ..counter.cost }
    }
}

struct Counter<'p> {
    cost: Cost<'p>,
    values: Values,
}

/// What one run of a step does if nothing ends it early.
struct Flow {
    loops: f64,
    read: f64,
    /// Rows of the join up to and including this step.
    joined: f64,
}

impl<'p> Counter<'p> {
    /// Adds the cost of running `plan` so many times, and gives the rows that one run returns.
    fn run(&mut self, plan: &'p Plan<'p>, runs: f64, outer_limit: Option<f64>) -> f64 {
        let block = plan.block;
        let has = |test: fn(&Block) -> bool| block.is_some_and(test);
        let limit = self.limit(block).or(outer_limit);
        let wanted = limit.filter(|_| !has(|block| block.counts_all));
        let may_be_false = has(|block| block.filters.iter().any(|filter| matches!(filter, Filter::Constant)));
        // A view, whose text is not known, may have a LIMIT.
        let may_be_limited = block.is_none_or(|block| block.limit_unknown);
        if wanted == Some(0.0)
            || may_be_false && self.values == Values::Luckiest
            || may_be_limited && self.values == Values::Least
        {
            return 0.0;
        }
        if plan.recurses && self.values == Values::Most {
            self.cost.examined.add(UNBOUNDED, None, block, 1.0);
        }

        let flows = self.flows(plan, runs);
        // MariaDB may fill a temporary table with a whole union before it applies the LIMIT.
        let streams =
            plan.sort.is_none() && !plan.temporary && !matches!(self.values, Values::Late | Values::Most);
        let branch_limit = wanted.filter(|_| streams);
        let united: f64 = plan.branches.iter().map(|branch| self.run(branch, runs, branch_limit)).sum();
        let joined = flows.last().map_or(united.max(1.0), |flow| flow.joined);
        let result = match block {
            // With no statistics, take a middle way between one group and one for each row.
            Some(block) if block.is_grouped() => match self.values {
                Values::Least => joined.min(1.0),
                Values::Most => plan.groups.unwrap_or(joined).min(joined),
                _ => plan.groups.unwrap_or(joined.sqrt()).min(joined),
            },
            Some(block) if block.aggregates => 1.0,
            _ => joined,
        };

        let reads_all = matches!(plan.sort, Some(Sort::Result | Sort::Joined))
            || has(|block| block.windows || block.aggregates && !block.is_grouped())
            || plan.temporary && has(|block| block.is_grouped() && !block.distinct);
        let share =
            wanted.filter(|_| !reads_all).map_or(1.0, |wanted| self.share_read(plan, &flows, result, wanted));
        for (position, (step, flow)) in plan.steps.iter().zip(&flows).enumerate() {
            let whole = step.hashed || position == 0 && plan.sort == Some(Sort::First);
            let share = if whole { 1.0 } else { share };
            self.cost.ends_early |= share < 1.0;
            let (rows, loops) = (runs * flow.read * share, runs * flow.loops * share);

            self.cost.examined.add(rows, Some(step), block, loops);
            self.cost.seeks += loops + if step.fetches { rows } else { 0.0 };
            if step.unindexed && step.table.map_or(step.rows, |table| table.rows as f64) > TINY_TABLE {
                self.cost.unindexed.add(rows, Some(step), block, loops);
            }
        }

        if let Some(sort) = plan.sort {
            let rows = match sort {
                Sort::First => flows.first().map_or(joined, |flow| flow.joined),
                Sort::Joined => joined,
                Sort::Result => result,
            };
            let is_last = sort == Sort::Result || sort == Sort::First && !has(Block::is_grouped);
            let ranks = is_last && limit.is_some_and(|limit| limit <= SMALL_LIMIT as f64);
            let tally = if ranks { &mut self.cost.ranked } else { &mut self.cost.sorted };
            tally.add(runs * rows, plan.steps.first(), block, runs);
        }
        if plan.temporary {
            self.cost.temporary_rows += runs * result * share;
        }

        let returned = limit.map_or(result, |limit| result.min(limit));
        for subquery in &plan.subqueries {
            let each =
                if subquery.in_output && !has(|block| block.aggregates) { returned } else { joined * share };
            // Servers cache a subquery's answers, and skip it where another filter has decided.
            let each = if self.values == Values::Least { each.min(1.0) } else { each };
            self.run(
                &subquery.plan,
                if subquery.dependent { (runs * each).min(UNBOUNDED) } else { 1.0 },
                None,
            );
        }
        returned
    }

    /// Statements with one key have LIMITs within a factor of two.
    fn limit(&self, block: Option<&Block>) -> Option<f64> {
        let factor = match self.values {
            Values::Luckiest => 0.5,
            Values::Least | Values::Planned | Values::Late | Values::Most => 1.0,
            Values::Unluckiest if block?.limit_unknown => return None,
            Values::Unluckiest => 2.0,
        };
        Some(block?.limit? as f64 * factor)
    }

    /// Also adds the cost of filling derived tables, which no LIMIT outside them cuts short.
    fn flows(&mut self, plan: &'p Plan<'p>, runs: f64) -> Vec<Flow> {
        let mut flows: Vec<Flow> = Vec::new();
        for step in &plan.steps {
            let loops = flows.last().map_or(1.0, |flow| flow.joined);
            let mut rows = self.rows(step, runs * loops);
            if let Some(derived) = &step.derived {
                let fills = if derived.dependent { (runs * loops).min(UNBOUNDED) } else { 1.0 };
                let filled = self.run(&derived.plan, fills, None);
                self.cost.temporary_rows += fills * filled;
                rows = if step.access == Access::Scan { filled } else { rows.min(filled.max(1.0)) };
            }
            let kept = match self.values {
                Values::Unluckiest if step.access != Access::Lookup => 1.0,
                Values::Most => 1.0,
                Values::Least if step.kept < 1.0 => 0.0,
                _ => step.kept,
            };
            let is_unindexed_join = step.access == Access::Scan && (step.hashed || step.terms.is_joined());
            let matches = if is_unindexed_join && self.values != Values::Most {
                // An equality with no index has no statistics either: take each row to have one partner.
                (rows / loops.max(1.0)).clamp(1.0, (rows * kept).max(1.0)).min(if flows.is_empty() {
                    1.0
                } else {
                    rows
                })
            } else {
                rows * kept
            };
            let matches = if step.first_match { matches.min(1.0) } else { matches };
            if step.first_match && self.values == Values::Least {
                rows = rows.min(1.0);
            } else if step.first_match && step.access != Access::Scan && self.values != Values::Most {
                rows = rows.min(1.0 / step.kept.max(EQUAL_SHARE));
            }
            let joined = (loops * matches).min(UNBOUNDED);
            let read = if step.hashed { rows + joined } else { loops * rows };
            flows.push(Flow {
                loops: if step.hashed { 1.0 } else { loops },
                read: read.min(UNBOUNDED),
                joined,
            });
        }
        flows
    }

    /// The rows read each time by a step that runs `times` in all.
    fn rows(&self, step: &Step, times: f64) -> f64 {
        // Behind a view's alias, a table's size is unknown.
        let all = step.table.map_or(UNBOUNDED, |table| step.rows.max(table.rows as f64));
        let has_index = || step.table.is_some_and(|table| step.terms.best_path(table).is_some());
        match (self.values, step.access) {
            (Values::Luckiest, Access::Range) => step.rows.min(1.0),
            (Values::Luckiest, Access::Scan) if has_index() => step.rows.min(1.0),
            (Values::Unluckiest, Access::Range) if step.derived.is_none() => all,
            (Values::Least, _) if step.is_average => 0.0,
            (Values::Least, Access::Range) => step.rows / RANGE_ERROR,
            (Values::Most, _) if step.is_average => (step.rows * SKEW).max(all / times.max(1.0)).min(all),
            (Values::Most, Access::Range) if step.table.is_none() => step.rows / WIDE_RANGE,
            (Values::Most, Access::Range) if step.rows >= all * WIDE_RANGE => all,
            (Values::Most, Access::Range) => step.rows * RANGE_ERROR,
            _ => step.rows,
        }
    }

    /// The share of the join that runs before `wanted` of its `result` rows have been found.
    fn share_read(&self, plan: &Plan, flows: &[Flow], result: f64, wanted: f64) -> f64 {
        let discards = plan.steps.iter().any(|step| step.unindexed || step.kept < 1.0);
        // A join, a group or a HAVING can take any number of rows to yield one.
        let may_discard = discards || plan.steps.len() > 1 || plan.block.is_some_and(|block| block.narrows());
        match self.values {
            Values::Unluckiest if discards => return 1.0,
            Values::Late | Values::Most if may_discard => return 1.0,
            Values::Least => return (wanted / flows.first().map_or(1.0, |flow| flow.read).max(1.0)).min(1.0),
            _ => {}
        }
        // Guessed filters multiply into absurdly few matches; a join with no index really has few.
        let floor = match (plan.steps.first(), flows.first()) {
            (Some(step), Some(flow))
                if !step.terms.is_joined() && !plan.block.is_some_and(Block::is_grouped) =>
            {
                flow.read * EQUAL_SHARE
            }
            _ => 0.0,
        };
        (wanted / result.max(floor).max(1.0)).min(1.0)
    }
}
