//! What a statement asks of one table, and how much of that an index can answer.

use super::Access;
use super::scope::Scope;
use crate::analysis::block::{ColumnRef, Filter, Test};
use crate::{Index, Table};

/// The shares of rows taken to pass a filter that has no statistics.
pub(super) const EQUAL_SHARE: f64 = 0.1;
const OTHER_SHARE: f64 = 1.0 / 3.0;
/// The share of an index taken to lie in a range. Small, because a guess must not refuse a narrow range.
const RANGE_SHARE: f64 = 0.01;

#[derive(Debug, Clone, Default)]
pub(crate) struct Terms {
    pub equal: Vec<Equality>,
    pub ranges: Vec<String>,
    /// One list for each OR on this table alone.
    pub alternatives: Vec<Vec<Terms>>,
    pub fulltext: bool,
    /// How many filters no index can serve.
    pub opaque: usize,
    /// Why one of those cannot be served, if rewriting it would help.
    pub obstacle: Option<Obstacle>,
    /// An unindexed column that joins this table to a later, filtered one. With an index, that one would go first.
    pub missing_join: Option<String>,
    /// What is sorted, grouped or searched for its extremes, with DESC flags, if all are columns of this table.
    pub order: Vec<(String, bool)>,
}

#[derive(Debug, Clone)]
pub(crate) struct Equality {
    pub column: String,
    pub values: u64,
    /// The value comes from another table.
    pub joined: bool,
}

#[derive(Debug, Clone)]
pub(crate) enum Obstacle {
    NumberAgainstString(String),
    OpenPattern(String),
    Wrapped(String),
}

/// A way to read a table through an index.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Path {
    pub access: Access,
    pub rows: f64,
    /// How many of the filters it serves.
    pub served: usize,
}

impl Terms {
    /// The terms on `source`, once the sources in `before` have been read.
    pub(super) fn of(scope: &Scope, source: usize, before: &[usize]) -> Self {
        let mut terms = Self::default();
        let is_known =
            |owner: &Option<usize>| owner.is_none_or(|owner| owner == source || before.contains(&owner));
        for (filter, owners) in scope.filters.iter().filter(|(_, owners)| owners.contains(&Some(source))) {
            if owners.iter().all(is_known) {
                terms.add(scope, source, filter);
            } else if let (Filter::Join(left, right), Some(table)) = (filter, scope.tables[source]) {
                let (own, other) =
                    if scope.owner(left) == Some(source) { (left, right) } else { (right, left) };
                let other = scope.owner(other).filter(|&other| !scope.block.sources[other].optional);
                let is_filtered =
                    other.is_some() && scope.filters.iter().any(|(_, owners)| owners[..] == [other]);
                if is_filtered && table.indexes_on(&[&own.name]).next().is_none() {
                    terms.missing_join = Some(own.name.clone());
                }
            }
        }
        let own = |column: &Option<ColumnRef>, descending| {
            column
                .as_ref()
                .filter(|column| scope.owner(column) == Some(source))
                .map(|c| (c.name.clone(), descending))
        };
        let order: Option<_> = if scope.block.is_grouped() && !scope.block.distinct {
            scope.block.groups.iter().map(|column| own(column, false)).collect()
        } else if !scope.block.extremes.is_empty() {
            scope.block.extremes.iter().map(|column| own(&Some(column.clone()), false)).collect()
        } else {
            scope.block.order.iter().map(|key| own(&key.column, key.descending)).collect()
        };
        terms.order = order.unwrap_or_default();
        terms.order.dedup();
        terms
    }

    fn add(&mut self, scope: &Scope, source: usize, filter: &Filter) {
        let is_own = |column| scope.owner(column) == Some(source);
        match filter {
            Filter::Compare { column, test, numeric } if is_own(column) => {
                let name = column.name.clone();
                let is_string =
                    scope.tables[source].and_then(|t| t.column(&name)).is_some_and(|c| c.is_string());
                match *test {
                    Test::Wrapped => self.obstruct(Obstacle::Wrapped(name)),
                    Test::OpenPattern => self.obstruct(Obstacle::OpenPattern(name)),
                    _ if *numeric && is_string => self.obstruct(Obstacle::NumberAgainstString(name)),
                    Test::Equal(values) => self.equate(Equality { column: name, values, joined: false }),
                    Test::Range if self.has_range(&name) => {}
                    Test::Range => self.ranges.push(name),
                    Test::FullText => self.fulltext = true,
                }
            }
            Filter::Join(left, right) if is_own(left) != is_own(right) => {
                let column = if is_own(left) { left } else { right }.name.clone();
                self.equate(Equality { column, values: 1, joined: true });
            }
            Filter::Any(alternatives) => {
                let terms = alternatives.iter().map(|conjuncts| {
                    let mut terms = Self::default();
                    conjuncts.iter().for_each(|filter| terms.add(scope, source, filter));
                    terms
                });
                let terms: Vec<_> = terms.collect();
                self.obstacle =
                    self.obstacle.take().or_else(|| terms.iter().find_map(|t| t.obstacle.clone()));
                self.alternatives.push(terms);
            }
            _ => self.opaque += 1,
        }
    }

    fn equate(&mut self, equality: Equality) {
        if self.equality(&equality.column).is_none() {
            self.equal.push(equality);
        }
    }

    fn obstruct(&mut self, obstacle: Obstacle) {
        self.opaque += 1;
        self.obstacle.get_or_insert(obstacle);
    }

    fn equality(&self, column: &str) -> Option<&Equality> {
        self.equal.iter().find(|equality| equality.column.eq_ignore_ascii_case(column))
    }

    fn has_range(&self, column: &str) -> bool {
        self.ranges.iter().any(|range| range.eq_ignore_ascii_case(column))
    }

    pub fn count(&self) -> usize {
        self.equal.len()
            + self.ranges.len()
            + self.alternatives.len()
            + usize::from(self.fulltext)
            + self.opaque
    }

    pub fn is_joined(&self) -> bool {
        self.equal.iter().any(|equality| equality.joined)
    }

    /// The share of rows taken to pass the filters on columns other than `indexed`. Filters are seldom independent,
    /// so only the sharpest counts.
    pub(super) fn share(&self, indexed: &[&str]) -> f64 {
        let is_left = |column: &str| !indexed.iter().any(|name| name.eq_ignore_ascii_case(column));
        if self.equal.iter().any(|equality| is_left(&equality.column)) || self.obstacle.is_some() {
            EQUAL_SHARE
        } else if self.ranges.iter().any(|range| is_left(range))
            || self.opaque > 0
            || indexed.is_empty() && !self.alternatives.is_empty()
        {
            OTHER_SHARE
        } else {
            1.0
        }
    }

    /// Whether one index serves every filter.
    pub fn are_served_by(&self, table: &Table) -> bool {
        self.paths(table).any(|path| path.served >= self.count())
    }

    pub fn best_path(&self, table: &Table) -> Option<Path> {
        self.paths(table).min_by(|a, b| a.rows.total_cmp(&b.rows))
    }

    fn paths(&self, table: &Table) -> impl Iterator<Item = Path> {
        let merges = self.alternatives.iter().filter_map(|alternatives| {
            let rows =
                alternatives.iter().map(|terms| Some(terms.best_path(table)?.rows)).sum::<Option<f64>>()?;
            Some(Path { access: Access::Range, rows: rows.min(table.rows as f64), served: 1 })
        });
        table.indexes.iter().filter_map(|index| self.path(table, index)).chain(merges)
    }

    fn path(&self, table: &Table, index: &Index) -> Option<Path> {
        let total = table.rows as f64;
        if index.fulltext {
            return self.fulltext.then_some(Path {
                access: Access::Range,
                rows: total * RANGE_SHARE,
                served: 1,
            });
        }
        let prefix: Vec<_> = index.columns.iter().map_while(|column| self.equality(column)).collect();
        let range = index.columns.get(prefix.len()).is_some_and(|column| self.has_range(column));
        let served = prefix.len() + usize::from(range);
        let unique = index.unique && prefix.len() == index.columns.len();
        let each = match index.distinct(prefix.len()) {
            _ if unique => 1.0,
            _ if prefix.is_empty() => total,
            Some(distinct) => total / distinct,
            None => (total * RANGE_SHARE).min(10.0),
        };
        let values: f64 = prefix.iter().map(|equality| equality.values as f64).product();
        let rows = (each * values * if range { RANGE_SHARE } else { 1.0 }).min(total);
        let access = if unique || prefix.iter().any(|e| e.joined) { Access::Lookup } else { Access::Range };
        (served > 0).then_some(Path { access, rows, served })
    }

    /// Whether `index` gives rows in the order wanted. Columns that are fixed to one value do not disturb it.
    pub(super) fn are_ordered_by(&self, index: &[&String]) -> bool {
        let varies = |column: &str| self.equality(column).is_none_or(|equality| equality.values > 1);
        let mut columns = index.iter().filter(|column| varies(column));
        let mut wanted = self.order.iter().filter(|(column, _)| varies(column));
        !self.order.is_empty()
            && wanted.all(|(key, _)| columns.next().is_some_and(|c| c.eq_ignore_ascii_case(key)))
    }
}
