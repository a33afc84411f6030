//! Puts rows into groups, for GROUP BY, DISTINCT and UNION.
//!
//! Texts that differ only in case make one group, which is shown with the least of their spellings.

use std::collections::BTreeSet;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::functions_aggregate::expr_fn::min;
use datafusion::logical_expr::{Expr, col};

use super::{Binder, Rows, name_of};
use crate::sql::leaf::{GroupKey, Leaf, SPELLING};
use crate::sql::values::Term;
use crate::{Error, Fault};

/// Turns what was said of rows into the same of their groups.
pub(super) struct Grouping {
    keys: Vec<(Expr, Expr)>,
    /// Columns that are made by the grouping, or after it.
    pub later: BTreeSet<String>,
}

impl Grouping {
    pub fn expr(&self, expr: Expr) -> Result<Expr, Error> {
        let replace = |expr: Expr| {
            match (self.keys.iter().find(|(key, _)| *key == expr), &expr) {
            (Some((_, column)), _) => Ok(Transformed::new(column.clone(), true, TreeNodeRecursion::Jump)),
            (_, Expr::Column(column)) if !self.later.contains(&column.name) => Err(Fault::Ungrouped
                .with("A column is neither among those of GROUP BY or DISTINCT nor in an aggregate. Add it there, or put it in ANY_VALUE()")
                .into()),
            _ => Ok(Transformed::no(expr)),
        }
        };
        Ok(expr.transform_down(replace)?.data)
    }

    pub fn term(&self, mut term: Term) -> Result<Term, Error> {
        (term.expr, term.whole) = (self.expr(term.expr)?, None);
        Ok(term)
    }
}

impl Binder<'_> {
    /// Each of `aggregates` is a call and the column for its result.
    pub(super) fn group(
        &mut self,
        rows: Rows,
        wanted: Vec<Term>,
        aggregates: Vec<(Expr, Term)>,
    ) -> Result<(Rows, Grouping), Error> {
        let mut terms = Vec::<Term>::new();
        // The whole seconds follow from a time, and are what DATE() and its like read.
        for term in wanted.iter().chain(wanted.iter().filter_map(|term| term.whole.as_deref())) {
            if terms.iter().all(|known| known.expr != term.expr) {
                terms.push(term.clone());
            }
        }
        let mut grouping = Grouping {
            keys: Vec::new(),
            later: aggregates.iter().map(|(_, column)| name_of(column).into()).collect(),
        };
        let (mut keys, mut spellings) = (Vec::new(), Vec::new());
        for term in &terms {
            keys.push(self.new_column(None, term.ty));
            spellings
                .extend(term.is_collated().then(|| (min(term.expr.clone()), self.new_column(None, term.ty))));
            let shown =
                if term.is_collated() { &spellings[spellings.len() - 1].1 } else { &keys[keys.len() - 1] };
            grouping.keys.extend((!term.is_fixed()).then(|| (term.expr.clone(), shown.expr.clone())));
        }
        let is_simple = terms.iter().all(|term| Leaf::can_evaluate(&term.expr))
            && aggregates.iter().all(|(call, _)| Leaf::can_aggregate(call));
        let rows = match rows {
            Rows::Leaf(leaf) if is_simple => {
                let key = |term: Term| {
                    let collated =
                        term.is_collated().then(|| Term::leaf(col(SPELLING), term.ty).key()).transpose()?;
                    Ok(GroupKey { value: term.expr, collated: collated.map(|key| key.expr) })
                };
                let columns =
                    keys.iter().chain(spellings.iter().chain(&aggregates).map(|(_, column)| column));
                let columns: Vec<_> = columns.map(|column| name_of(column).to_owned()).collect();
                let keys = terms.into_iter().map(key).collect::<Result<_, Error>>()?;
                Rows::Plan(leaf.into_groups(
                    keys,
                    aggregates.into_iter().map(|(call, _)| call).collect(),
                    columns,
                )?)
            }
            rows => {
                let key = |(term, column): (Term, &Term)| Ok(term.key()?.expr.alias(name_of(column)));
                let keys = terms.into_iter().zip(&keys).map(key).collect::<Result<Vec<_>, Error>>()?;
                let calls = spellings
                    .into_iter()
                    .chain(aggregates)
                    .map(|(call, column)| call.alias(name_of(&column)));
                rows.then(|plan| plan.aggregate(keys, calls))?
            }
        };
        Ok((rows, grouping))
    }
}
