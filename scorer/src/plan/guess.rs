//! A plan made without the server: a greedy join order and the best index for each table.
//!
//! It knows no literal values, so it takes ranges to be narrow, and it takes views and unknown tables to be empty.

use super::scope::Scope;
use super::terms::Terms;
use super::{Access, Plan, Sort, Step, Subplan};
use crate::Analysis;
use crate::analysis::block::Origin;
use crate::catalog::Catalog;

/// A CTE is planned wherever it is used, so chains of them multiply.
const MAX_BLOCKS: usize = 128;

pub(super) fn plan<'a>(analysis: &'a Analysis, catalog: Catalog<'a>) -> Plan<'a> {
    Guesser { analysis, catalog, blocks_left: MAX_BLOCKS }.block(0).plan
}

struct Guesser<'a> {
    analysis: &'a Analysis,
    catalog: Catalog<'a>,
    blocks_left: usize,
}

impl<'a> Guesser<'a> {
    fn block(&mut self, at: usize) -> Subplan<'a> {
        let Some(block) = self.analysis.blocks.get(at).filter(|_| self.blocks_left > 0) else {
            return Subplan { plan: Plan::default(), dependent: false, in_output: false };
        };
        self.blocks_left -= 1;
        let scope = Scope::new(block, self.catalog);
        let mut plan = Plan { block: Some(block), groups: scope.groups(), ..Plan::default() };
        let mut order = Vec::new();
        while let Some((source, mut step)) = next_step(&scope, &order) {
            if let Origin::Block(inner) = block.sources[source].origin {
                step.derived = Some(Box::new(Subplan { dependent: false, ..self.block(inner) }));
                step.hashed = step.terms.is_joined();
            }
            order.push(source);
            plan.steps.push(step);
        }
        plan.branches = block.branches.iter().map(|&branch| self.block(branch).plan).collect();
        for subquery in &block.subqueries {
            plan.subqueries.push(Subplan { in_output: subquery.in_output, ..self.block(subquery.block) });
        }
        let in_order = plan.steps.first().is_some_and(can_read_in_order);
        if let [only] = &mut plan.steps[..]
            && !only.unindexed
        {
            // An index gives its extremes, and its distinct values, without being read through.
            if in_order && !block.extremes.is_empty() && !block.is_grouped() {
                (only.access, only.rows) = (Access::Lookup, 1.0);
            } else if let Some(groups) = plan.groups.filter(|_| block.groups.len() == 1 && !block.aggregates)
            {
                only.rows = only.rows.min(groups);
            }
        }
        plan.temporary = block.is_grouped() && !in_order;
        plan.sort = match plan.steps.first() {
            _ if block.windows => Some(Sort::Joined),
            _ if block.order.is_empty() || in_order => None,
            Some(first) if !block.is_grouped() && !first.terms.order.is_empty() => Some(Sort::First),
            _ => Some(Sort::Result),
        };
        Subplan { plan, dependent: scope.is_correlated(), in_output: false }
    }
}

/// Of the sources not in `before`, the one that yields the fewest rows; one joined to those read goes first.
fn next_step<'a>(scope: &Scope<'_, 'a>, before: &[usize]) -> Option<(usize, Step<'a>)> {
    let rank = |(source, step): &(usize, Step)| {
        let waits = scope.block.sources[*source].optional.then_some(*source);
        (waits, !step.terms.is_joined(), (step.rows * step.kept) as u64)
    };
    let left = (0..scope.tables.len()).filter(|source| !before.contains(source));
    left.map(|source| (source, step(scope, source, before))).min_by_key(rank)
}

fn step<'a>(scope: &Scope<'_, 'a>, source: usize, before: &[usize]) -> Step<'a> {
    let terms = Terms::of(scope, source, before);
    let mut step = Step { rows: 1.0, kept: terms.share(&[]), ..Step::default() };
    match (&scope.block.sources[source].origin, scope.tables[source]) {
        (Origin::Table(name), Some(table)) => {
            (step.name, step.table, step.rows) = (name.clone(), Some(table), table.rows as f64);
            match terms.best_path(table) {
                Some(path) => {
                    (step.access, step.rows) = (path.access, path.rows);
                    step.kept = if path.served >= terms.count() { 1.0 } else { step.kept };
                }
                None => step.unindexed = terms.count() > 0 || terms.missing_join.is_some(),
            }
        }
        // Of unknown size: cheap as far as is known, and dear at worst.
        (Origin::Table(name), None) => (step.name, step.access) = (name.clone(), Access::Range),
        _ => {}
    }
    Step { terms, ..step }
}

fn can_read_in_order(step: &Step) -> bool {
    let Some(table) = step.table else { return false };
    let primary = table.indexes.iter().find(|index| index.name == "PRIMARY");
    table.indexes_on(&[]).any(|index| {
        // InnoDB ends every index with the primary key.
        let columns: Vec<_> =
            index.columns.iter().chain(primary.iter().flat_map(|key| &key.columns)).collect();
        step.terms.are_ordered_by(&columns)
    })
}
