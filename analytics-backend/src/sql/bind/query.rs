//! A whole query: WITH, set operations, and its LIMIT.

use std::sync::Arc;

use datafusion::functions_aggregate::expr_fn::{max, min};
use datafusion::logical_expr::{Operator, SortExpr};
use sqlparser::ast::{self, LimitClause, OrderByKind, SetExpr, SetOperator, SetQuantifier};

use super::{Binder, Named, Relation, Rows, Scope};
use crate::sql::functions::dates::LOCAL;
use crate::sql::leaf::{Leaf, argument_of};
use crate::sql::values::{Datum, Term, Type, unified};
use crate::{Error, Fault};

/// What follows a SELECT, or several.
#[derive(Clone, Copy, Default)]
pub(super) struct Ending<'q> {
    pub order: &'q [ast::OrderByExpr],
    pub skipped: usize,
    pub limit: Option<usize>,
}

impl Binder<'_> {
    /// Its columns are plain ones of its plan, in order. `limit` applies unless it has its own.
    pub(super) fn query(&mut self, query: &ast::Query, limit: Option<usize>) -> Result<Relation, Error> {
        if query.fetch.is_some() || query.for_clause.is_some() || !query.locks.is_empty() {
            return Err(Error::unsupported("FETCH or FOR"));
        }
        let known = self.with.len();
        if let Some(with) = &query.with {
            if with.recursive {
                return Err(Error::unsupported("WITH RECURSIVE"));
            }
            self.with.extend(with.cte_tables.iter().cloned().map(Arc::new));
        }
        let (skipped, own_limit) = match &query.limit_clause {
            Some(LimitClause::OffsetCommaLimit { offset, limit }) => (Some(offset), Some(limit)),
            Some(LimitClause::LimitOffset { limit, offset, .. }) => {
                (offset.as_ref().map(|offset| &offset.value), limit.as_ref())
            }
            None => (None, None),
        };
        let mut count = |count: Option<&ast::Expr>| count.map(|count| self.count(count)).transpose();
        let order = match query.order_by.as_ref().map(|order| &order.kind) {
            Some(OrderByKind::Expressions(order)) => &order[..],
            _ => &[],
        };
        let ending =
            Ending { order, skipped: count(skipped)?.unwrap_or(0), limit: count(own_limit)?.or(limit) };
        let relation = self.body(&query.body, ending)?;
        self.with.truncate(known);
        Ok(relation)
    }

    /// A constant that is not negative. While a statement is prepared, its parameters are NULL.
    pub(super) fn count(&mut self, count: &ast::Expr) -> Result<usize, Error> {
        let term = self.within(Scope::default(), |binder| binder.value(count))?;
        match term.to(Type::Int)?.constant() {
            Some(Datum::Int(count @ 0..)) => Ok(count.min(i64::MAX / 4) as usize),
            Some(Datum::Null) => Ok(1),
            _ => Err(Fault::WrongArgument.with("A count of rows must be a constant, and not negative")),
        }
    }

    fn body(&mut self, body: &SetExpr, ending: Ending<'_>) -> Result<Relation, Error> {
        self.count_block()?;
        let relation = match body {
            SetExpr::Select(select) => return self.select(select, ending),
            SetExpr::Query(query) => self.query(query, None)?,
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let sides = [self.body(left, Ending::default())?, self.body(right, Ending::default())?];
                self.combine(sides, op, *set_quantifier == SetQuantifier::All)?
            }
            _ => return Err(Error::unsupported("a query without SELECT")),
        };
        let scope = Scope { aliases: relation.columns.clone(), ..Scope::default() };
        let order = self.within(scope, |binder| binder.order(ending.order))?;
        self.finish(relation.rows, relation.columns, order, ending)
    }

    fn combine(
        &mut self,
        sides: [Relation; 2],
        operator: &SetOperator,
        keeps_all: bool,
    ) -> Result<Relation, Error> {
        let headings = sides[0].columns.clone();
        if headings.len() != sides[1].columns.len() {
            return Err(
                Fault::ValueCount.with("The used SELECT statements have a different number of columns")
            );
        }
        if keeps_all && *operator != SetOperator::Union {
            return Err(Error::unsupported(format!("{operator} ALL")));
        }
        let types: Vec<_> =
            headings.iter().zip(&sides[1].columns).map(|(a, b)| unified([a.term.ty, b.term.ty])).collect();
        let mut fit = |side: Relation, number| {
            let terms =
                side.columns.into_iter().zip(&types).map(|(column, ty)| column.term.into_any(*ty, self.zone));
            let terms = terms.chain([Ok(Term::int(number))]).collect::<Result<_, _>>()?;
            self.project(side.rows, terms)
        };
        let [left, right] = sides;
        let ((left, mut terms), (right, _)) = (fit(left, 0)?, fit(right, 1)?);
        let right = right.plan()?.build()?;
        let (mut rows, side) = (left.then(|plan| plan.union(right))?, terms.remove(types.len()).expr);
        if !keeps_all {
            let [first, last] = [(); 2].map(|()| self.new_column(None, Type::Int));
            let sides = vec![(min(side.clone()), first.clone()), (max(side), last.clone())];
            let (grouped, grouping) = self.group(rows, terms.clone(), sides)?;
            terms = terms.into_iter().map(|term| grouping.term(term)).collect::<Result<_, _>>()?;
            rows = match operator {
                SetOperator::Union => grouped,
                SetOperator::Intersect => grouped.filter(first.test(Operator::Lt, last)?.expr)?,
                _ => grouped.filter(last.test(Operator::Eq, Term::int(0))?.expr)?,
            };
        }
        let columns =
            headings.into_iter().zip(terms).map(|(column, term)| Named { term, ..column }).collect();
        Ok(Relation { rows, columns, searches: Vec::new() })
    }

    /// Sorts, cuts and projects.
    pub(super) fn finish(
        &mut self,
        mut rows: Rows,
        mut results: Vec<Named>,
        mut order: Vec<(Term, bool)>,
        ending: Ending<'_>,
    ) -> Result<Relation, Error> {
        let mut terms: Vec<_> = results
            .iter_mut()
            .map(|result| &mut result.term)
            .chain(order.iter_mut().map(|(term, _)| term))
            .collect();
        // A subquery becomes a join, which would undo a sort before it.
        if terms.iter().any(|term| !Leaf::can_evaluate(&term.expr)) {
            let columns;
            (rows, columns) = self.project(rows, terms.iter().map(|term| Term::clone(term)).collect())?;
            terms.iter_mut().zip(columns).for_each(|(term, column)| **term = column);
        }
        let sorts =
            order.into_iter().map(|(term, ascends)| sort(term, ascends)).collect::<Result<Vec<_>, _>>()?;
        if !sorts.is_empty() {
            if let (Rows::Leaf(leaf), Some(limit)) = (&mut rows, ending.limit) {
                leaf.keep_first(&sorts, ending.skipped + limit);
            }
            rows = rows.then(|plan| plan.sort(sorts))?;
        }
        if ending.skipped > 0 || ending.limit.is_some() {
            rows = rows.then(|plan| plan.limit(ending.skipped, ending.limit))?;
        }
        let (rows, terms) = self.project(rows, results.iter().map(|result| result.term.clone()).collect())?;
        let columns = results.into_iter().zip(terms).map(|(result, term)| Named { term, ..result }).collect();
        Ok(Relation { rows, columns, searches: Vec::new() })
    }
}

/// NULL is the least.
pub(super) fn sort(term: Term, ascends: bool) -> Result<SortExpr, Error> {
    let key = term.key()?.expr;
    // The time as it is stored is in order even while the clocks go back.
    let key = argument_of(&key, LOCAL).cloned().unwrap_or(key);
    Ok(key.sort(ascends, ascends))
}
