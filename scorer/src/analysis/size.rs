//! The worst that a statement could do with tables of given sizes, assuming no index helps.

use fairgate_config::Limits;

use super::Analysis;
use super::block::{Block, Origin};
use crate::{BrokenLimit, TableName};

type Sizes<'a> = &'a dyn Fn(&TableName) -> Option<u64>;

impl Analysis {
    /// Whether a limit could be broken, so that the statement is worth judging. `rows` gives None for a table of
    /// unknown size, such as a view.
    pub fn matters(&self, rows: &dyn Fn(&TableName) -> Option<u64>, limits: &Limits) -> bool {
        if self.rebuilds {
            return self.tables.iter().filter_map(rows).fold(0, u64::saturating_add) > limits.max_alter_rows;
        }
        if self.truncated || self.recurses {
            return true;
        }
        if self.reads.is_empty() {
            return false;
        }
        let mut allowed = BrokenLimit::rows_of(self.kind).allowed(limits).min(limits.max_unindexed_rows);
        if !self.parsed || self.blocks.iter().any(Block::may_sort) {
            allowed = allowed.min(limits.max_sort_rows);
        }
        let worst = if !self.parsed {
            self.reads.iter().map(|read| size(&read.table, rows)).product()
        } else {
            worst_rows(&self.blocks, 0, rows, &mut vec![None; self.blocks.len()], 0)
        };
        worst > allowed as f64
    }
}

fn size(table: &TableName, rows: Sizes) -> f64 {
    rows(table).map_or(f64::INFINITY, |rows| rows.max(1) as f64)
}

/// `known` keeps a CTE that is used many times from being walked as often.
fn worst_rows(blocks: &[Block], at: usize, rows: Sizes, known: &mut [Option<f64>], depth: usize) -> f64 {
    const MAX_DEPTH: usize = 64;
    if let Some(worst) = known[at].or((depth > MAX_DEPTH).then_some(f64::INFINITY)) {
        return worst;
    }
    let mut inner = |at| worst_rows(blocks, at, rows, known, depth + 1);
    let block = &blocks[at];
    let sizes = block.sources.iter().map(|source| match &source.origin {
        Origin::Table(table) => size(table, rows),
        Origin::Block(at) => inner(*at),
        Origin::Other => 1.0,
    });
    let joined: f64 = sizes.product();
    let mut worst = joined + block.branches.iter().map(|&branch| inner(branch)).sum::<f64>();
    for subquery in &block.subqueries {
        // Without the tables' columns, any subquery with a filter may be correlated.
        let runs = if blocks[subquery.block].filters.is_empty() { 1.0 } else { joined };
        worst += runs * inner(subquery.block);
    }
    known[at] = Some(worst);
    worst
}
