//! Subqueries in expressions. DataFusion turns them into joins, and refuses those that it cannot.

use std::sync::Arc;

use datafusion::functions_aggregate::expr_fn::count;
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, Subquery, lit};
use sqlparser::ast;

use super::{Binder, Rows, name_of};
use crate::sql::functions::compare::{choose, compare, operands};
use crate::sql::values::{Constant, Term, Type};
use crate::{Error, Fault};

fn subquery(rows: Rows) -> Result<Subquery, Error> {
    let plan = rows.plan()?.build()?;
    Ok(Subquery {
        outer_ref_columns: plan.all_out_ref_exprs(),
        subquery: Arc::new(plan),
        spans: Default::default(),
    })
}

impl Binder<'_> {
    fn one_column(&mut self, query: &ast::Query) -> Result<(Rows, Term), Error> {
        let mut relation = self.query(query, None)?;
        let column = relation.columns.pop().filter(|_| relation.columns.is_empty());
        Ok((
            relation.rows,
            column.ok_or_else(|| Fault::ValueCount.with("Operand should contain 1 column"))?.term,
        ))
    }

    pub(super) fn scalar_subquery(&mut self, query: &ast::Query) -> Result<Term, Error> {
        let (rows, column) = self.one_column(query)?;
        Ok(Term::leaf(Expr::ScalarSubquery(subquery(rows)?), column.ty))
    }

    /// One of the conditions that a row must meet. There NULL is as good as false, so a plain join will do.
    pub(super) fn conjunct(&mut self, condition: &ast::Expr) -> Result<Term, Error> {
        match condition {
            ast::Expr::Exists { subquery: query, negated } => {
                let rows = self.query(query, None)?.rows;
                Ok(Term::leaf(Expr::Exists(Exists::new(subquery(rows)?, *negated)), Type::Bool))
            }
            ast::Expr::In { expr, target: ast::InTarget::Subquery(query), negated: false, .. } => {
                let (value, (rows, column)) = (self.value(expr)?, self.one_column(query)?);
                let (value, column) = operands(value, Operator::Eq, column, self.zone)?;
                let list = subquery(self.project(rows, vec![column])?.0)?;
                value.wrapped(Type::Bool, |value| Expr::InSubquery(InSubquery::new(value, list, false)))
            }
            _ => self.condition(condition),
        }
    }

    /// DataFusion finds the join in `inner = outer` only if `inner` is a column, so it is made one.
    pub(super) fn correlated(&mut self, rows: Rows, condition: Expr) -> Result<Rows, Error> {
        if !condition.contains_outer() {
            return rows.filter(condition);
        }
        let (mut added, mut parts) = (Vec::new(), split_conjunction_owned(condition));
        for part in &mut parts {
            if let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = part {
                let (inner, outer) = if left.contains_outer() { (right, left) } else { (left, right) };
                if outer.contains_outer() && !inner.contains_outer() && inner.try_as_col().is_none() {
                    let column = self.new_column(None, Type::Null);
                    added.push(std::mem::replace(&mut **inner, column.expr.clone()).alias(name_of(&column)));
                }
            }
        }
        rows.then(|plan| {
            let columns: Vec<_> =
                plan.schema().columns().into_iter().map(Expr::Column).chain(added).collect();
            plan.project(columns)?.filter(conjunction(parts).unwrap_or(lit(true)))
        })
    }

    fn has_any(&mut self, rows: Rows) -> Result<Term, Error> {
        let column = self.new_column(None, Type::Int);
        let counted = rows
            .then(|plan| plan.aggregate(Vec::<Expr>::new(), [count(lit(1_i64)).alias(name_of(&column))]))?;
        Term::leaf(Expr::ScalarSubquery(subquery(counted)?), Type::Int).test(Operator::Gt, Term::int(0))
    }

    pub(super) fn exists(&mut self, query: &ast::Query) -> Result<Term, Error> {
        let rows = self.query(query, None)?.rows;
        if self.scope().is_in_where {
            Ok(Term::leaf(Expr::Exists(Exists::new(subquery(rows)?, false)), Type::Bool))
        } else {
            self.has_any(rows)
        }
    }

    /// True if a row is equal, false if none could be, and else NULL.
    pub(super) fn is_in_subquery(&mut self, value: &ast::Expr, query: &ast::Query) -> Result<Term, Error> {
        let (value, zone) = (self.value(value)?, self.zone);
        let (rows, column) = self.one_column(query)?;
        let equal =
            self.correlated(rows, compare(column, Operator::Eq, self.as_outer(value.clone())?, zone)?.expr)?;
        let has_equal = self.has_any(equal)?;
        let (rows, column) = self.one_column(query)?;
        let has_null = self.has_any(rows.filter(column.nullness()?.expr)?)?;
        let has_rows = self.query(query, None).and_then(|all| self.has_any(all.rows))?;
        let is_unknown = value.nullness()?.test(Operator::And, has_rows)?.test(Operator::Or, has_null)?;
        let truth = |truth: bool| Term::from(Constant(Type::Bool, truth.into()));
        choose(vec![(has_equal, truth(true)), (is_unknown, Term::null())], truth(false), zone)
    }
}
