//! How a statement will be run, in one form for MariaDB's plans, MySQL's plans and the scorer's own guess.

pub(crate) mod cost;
mod guess;
mod scope;
mod server;
pub(crate) mod terms;

use crate::analysis::block::Block;
use crate::catalog::Catalog;
use crate::{Analysis, Table, TableName};
pub use server::planned_tables;
use terms::Terms;

/// One join, or a set operation over `branches`.
#[derive(Debug, Default)]
pub(crate) struct Plan<'a> {
    /// The part of the statement that this carries out, if it could be told. Servers' plans omit LIMITs.
    pub block: Option<&'a Block>,
    /// Nested loops, outermost first.
    pub steps: Vec<Step<'a>>,
    pub branches: Vec<Plan<'a>>,
    pub subqueries: Vec<Subplan<'a>>,
    pub sort: Option<Sort>,
    pub temporary: bool,
    /// It is part of a recursive CTE.
    pub recurses: bool,
    /// The most groups that GROUP BY or DISTINCT can make, if statistics say.
    pub groups: Option<f64>,
}

#[derive(Debug)]
pub(crate) struct Subplan<'a> {
    pub plan: Plan<'a>,
    /// Runs again for each outer row.
    pub dependent: bool,
    pub in_output: bool,
}

/// Which rows are sorted without an index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sort {
    /// What is left after grouping.
    Result,
    /// The first table's, before the join.
    First,
    /// The whole join's, before grouping.
    Joined,
}

/// The reading of one table.
#[derive(Debug, Default)]
pub(crate) struct Step<'a> {
    pub name: TableName,
    pub table: Option<&'a Table>,
    pub terms: Terms,
    pub access: Access,
    /// Rows read each time.
    pub rows: f64,
    /// The share of them that passes the remaining filters.
    pub kept: f64,
    /// A filter throws away rows that no index could skip.
    pub unindexed: bool,
    /// Read once into a hash table, and not once for each outer row.
    pub hashed: bool,
    /// One match is enough for each outer row.
    pub first_match: bool,
    /// `rows` is an average, such as that over the values of an index, which one case may far exceed.
    pub is_average: bool,
    /// Each row is fetched from the table after it has been found in an index.
    pub fetches: bool,
    /// What fills this table, if it is a derived one.
    pub derived: Option<Box<Subplan<'a>>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Access {
    /// The whole table, or the whole of an index.
    #[default]
    Scan,
    /// Part of an index, chosen by the statement's literals.
    Range,
    /// By a unique key, or by a value from an earlier table.
    Lookup,
}

impl<'a> Plan<'a> {
    /// None if `json` is not a plan that this crate can read.
    pub fn from_server(json: &str, analysis: &'a Analysis, catalog: Catalog<'a>) -> Option<Self> {
        server::read(json, analysis, catalog)
    }

    /// Its branches, subqueries and derived tables.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        let derived = self.steps.iter().filter_map(|step| step.derived.as_deref());
        self.subqueries.iter().chain(derived).map(|inner| &inner.plan).chain(&self.branches)
    }

    pub fn holds(&self, step: &Step) -> bool {
        self.steps.iter().any(|own| std::ptr::eq(own, step)) || self.parts().any(|part| part.holds(step))
    }

    /// What a server would probably do, going by indexes and their statistics.
    pub fn guess(analysis: &'a Analysis, catalog: Catalog<'a>) -> Self {
        guess::plan(analysis, catalog)
    }
}
