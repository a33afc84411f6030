//! The outline of a query: what decides its cost, and nothing else. It is small enough to cache.
//!
//! Blocks refer to each other by their position in the analysis.

use crate::TableName;

/// One SELECT, or a set operation over `branches`.
#[derive(Debug, Clone, Default)]
pub(crate) struct Block {
    pub sources: Vec<Source>,
    pub branches: Vec<usize>,
    pub subqueries: Vec<Subquery>,
    /// The conjuncts of WHERE and of every ON.
    pub filters: Vec<Filter>,
    /// What GROUP BY or DISTINCT groups on; None for an expression.
    pub groups: Vec<Option<ColumnRef>>,
    pub distinct: bool,
    pub order: Vec<SortKey>,
    pub aggregates: bool,
    pub has_having: bool,
    /// The columns returned, if every aggregate is a MIN or a MAX.
    pub extremes: Vec<ColumnRef>,
    pub windows: bool,
    /// How many rows are wanted, those that OFFSET skips included.
    pub limit: Option<u64>,
    pub offset: u64,
    /// LIMIT or OFFSET is a placeholder, so the two numbers above are assumed.
    pub limit_unknown: bool,
    /// `SQL_CALC_FOUND_ROWS`, which reads on past the LIMIT.
    pub counts_all: bool,
    pub no_cache: bool,
    /// The select list holds more than columns and wildcards.
    pub computes: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Source {
    pub alias: String,
    pub origin: Origin,
    /// The optional side of a LEFT JOIN, which cannot be read first.
    pub optional: bool,
}

#[derive(Debug, Clone)]
pub(crate) enum Origin {
    Table(TableName),
    /// A derived table or a common table expression.
    Block(usize),
    /// A table function, or a recursive CTE's reference to itself.
    Other,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Subquery {
    pub block: usize,
    /// In the select list it runs for each row returned; elsewhere, for each row considered.
    pub in_output: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ColumnRef {
    pub qualifier: Option<String>,
    pub name: String,
}

#[derive(Debug, Clone)]
pub(crate) struct SortKey {
    /// None for an expression.
    pub column: Option<ColumnRef>,
    pub descending: bool,
}

#[derive(Debug, Clone)]
pub(crate) enum Filter {
    /// A column against values that are known before the table is read.
    Compare {
        column: ColumnRef,
        test: Test,
        numeric: bool,
    },
    Join(ColumnRef, ColumnRef),
    /// OR; each alternative is a list of conjuncts.
    Any(Vec<Vec<Filter>>),
    /// Anything else, with the columns that it mentions.
    Other(Vec<ColumnRef>),
    /// A test such as `1 = 0`, whose literals alone decide whether anything is read.
    Constant,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Test {
    /// Equal to one of so many values.
    Equal(u64),
    Range,
    FullText,
    /// LIKE with a leading wildcard.
    OpenPattern,
    /// The column is inside an expression.
    Wrapped,
}

impl Block {
    pub fn is_grouped(&self) -> bool {
        !self.groups.is_empty()
    }

    /// Whether it may return fewer rows than its tables yield, apart from its LIMIT.
    pub fn narrows(&self) -> bool {
        self.is_grouped() || self.has_having || !self.subqueries.is_empty()
    }

    pub fn may_sort(&self) -> bool {
        !self.order.is_empty() || self.is_grouped() || self.windows
    }

    pub(super) fn is_dump(&self) -> bool {
        let copies =
            !(self.computes || self.is_grouped() || self.aggregates || self.has_having || self.counts_all);
        self.no_cache && self.sources.len() == 1 && copies && self.offset == 0
    }
}

impl Filter {
    pub fn columns(&self) -> Vec<&ColumnRef> {
        match self {
            Self::Compare { column, .. } => vec![column],
            Self::Join(left, right) => vec![left, right],
            Self::Any(alternatives) => alternatives.iter().flatten().flat_map(Self::columns).collect(),
            Self::Other(columns) => columns.iter().collect(),
            Self::Constant => Vec::new(),
        }
    }
}
