//! Resolves a block's column names to its tables.

use crate::Table;
use crate::analysis::block::{Block, ColumnRef, Filter, Origin};
use crate::catalog::Catalog;

/// The most tables that a server joins.
const MAX_SOURCES: usize = 61;

pub(super) struct Scope<'b, 'a> {
    pub block: &'b Block,
    /// One for each of the block's sources.
    pub tables: Vec<Option<&'a Table>>,
    /// Each filter, with the sources that it mentions. None stands for a table of an outer query.
    pub filters: Vec<(&'b Filter, Vec<Option<usize>>)>,
}

impl<'b, 'a> Scope<'b, 'a> {
    pub fn new(block: &'b Block, catalog: Catalog<'a>) -> Self {
        let tables = block.sources.iter().take(MAX_SOURCES).map(|source| match &source.origin {
            Origin::Table(name) => catalog(name).filter(|table| !table.is_view),
            Origin::Block(_) | Origin::Other => None,
        });
        let mut scope = Self { block, tables: tables.collect(), filters: Vec::new() };
        for filter in &block.filters {
            let mut owners: Vec<_> = filter.columns().into_iter().map(|column| scope.owner(column)).collect();
            owners.sort_unstable();
            owners.dedup();
            scope.filters.push((filter, owners));
        }
        scope
    }

    pub fn source(&self, alias: &str) -> Option<usize> {
        self.block.sources[..self.tables.len()]
            .iter()
            .position(|source| source.alias.eq_ignore_ascii_case(alias))
    }

    /// The source that `column` belongs to; None for a column of an outer query.
    pub fn owner(&self, column: &ColumnRef) -> Option<usize> {
        if let Some(qualifier) = &column.qualifier {
            return self.source(qualifier);
        }
        let has_it = |table: &Option<&Table>| table.is_some_and(|table| table.column(&column.name).is_some());
        let may_have_it = |table: &Option<&Table>| table.is_none_or(|table| table.columns.is_empty());
        self.tables.iter().position(has_it).or_else(|| self.tables.iter().position(may_have_it))
    }

    pub fn is_correlated(&self) -> bool {
        self.filters.iter().any(|(_, owners)| owners.contains(&None))
    }

    /// The most groups that the block can make, if every grouped column leads an index with statistics.
    pub fn groups(&self) -> Option<f64> {
        let distinct = |column: &Option<ColumnRef>| {
            let column = column.as_ref()?;
            self.tables[self.owner(column)?]?.indexes_on(&[&column.name]).find_map(|index| index.distinct(1))
        };
        self.block.groups.iter().map(distinct).product()
    }
}
