//! An expression for DataFusion, with the type that it has in MySQL.

use std::sync::Arc;

use datafusion::logical_expr::expr::{Case, ScalarFunction};
use datafusion::logical_expr::{Expr, Operator, ScalarUDF, binary_expr};

use super::{Constant, Datum, Function, Type};
use crate::{Error, limits};

/// About what a node takes, and so what a long constant counts by.
pub const NODE_BYTES: usize = 256;

#[derive(Debug, Clone)]
pub struct Term {
    pub expr: Expr,
    pub ty: Type,
    /// For a time: the same without the fraction of a second. That has few values, so it is far cheaper.
    pub whole: Option<Box<Term>>,
    /// It is a constant text that spells an integer, as drivers send one.
    pub is_integer_text: bool,
    /// Its nodes and its depth. A part can stand in it twice, so a short statement can make it huge.
    size: (usize, usize),
}

impl From<Constant> for Term {
    fn from(Constant(ty, datum): Constant) -> Self {
        let is_integer_text = datum.text().parse::<i64>().is_ok();
        Self {
            is_integer_text,
            size: (1 + datum.text().len() / NODE_BYTES, 1),
            ..Self::leaf(Expr::Literal(datum.scalar(ty), None), ty)
        }
    }
}

impl Term {
    pub fn leaf(expr: Expr, ty: Type) -> Self {
        Self { expr, ty, whole: None, is_integer_text: false, size: (1, 1) }
    }

    pub fn int(int: i64) -> Self {
        Constant(Type::Int, int.into()).into()
    }

    pub fn text(text: &str) -> Self {
        Constant::text(text).into()
    }

    pub fn null() -> Self {
        Constant::NULL.into()
    }

    pub fn constant(&self) -> Option<Datum<'_>> {
        if let Expr::Literal(scalar, _) = &self.expr { Some(Datum::of(scalar)) } else { None }
    }

    pub fn nodes(&self) -> usize {
        self.size.0
    }

    /// Whether all rows have the same value.
    pub fn is_fixed(&self) -> bool {
        !self.expr.any_column_refs() && !self.expr.contains_outer() && !self.expr.is_volatile()
    }

    /// For a type whose values DataFusion holds alike.
    #[must_use]
    pub fn typed(self, ty: Type) -> Self {
        Self { ty, ..self }
    }

    #[must_use]
    pub fn in_whole_seconds(self) -> Self {
        match self.whole {
            Some(whole) => *whole,
            None => self,
        }
    }

    pub fn of_parts(
        parts: Vec<Self>,
        ty: Type,
        build: impl FnOnce(Vec<Expr>) -> Expr,
    ) -> Result<Self, Error> {
        let size = parts
            .iter()
            .fold((1, 1), |(nodes, depth), part| (nodes + part.size.0, depth.max(part.size.1 + 1)));
        limits::check("the size of an expression", size.0, limits::EXPRESSION_NODES)?;
        limits::check("the depth of an expression", size.1, limits::EXPRESSION_DEPTH)?;
        Ok(Self { size, ..Self::leaf(build(parts.into_iter().map(|part| part.expr).collect()), ty) })
    }

    /// A call with constants is made at once.
    pub fn call(function: Function, arguments: Vec<Self>) -> Result<Self, Error> {
        let ty = function.returns;
        if let Some(values) = arguments
            .iter()
            .map(Self::constant)
            .collect::<Option<Vec<_>>>()
            .filter(|_| !function.is_volatile())
        {
            return Ok(Constant(ty, function.run(&values)?.owned()).into());
        }
        let function = Arc::new(ScalarUDF::new_from_impl(function));
        Self::of_parts(arguments, ty, |arguments| {
            Expr::ScalarFunction(ScalarFunction::new_udf(function, arguments))
        })
    }

    pub fn wrapped(self, ty: Type, wrap: impl FnOnce(Box<Expr>) -> Expr) -> Result<Self, Error> {
        Self::of_parts(vec![self], ty, |mut parts| wrap(parts.remove(0).into()))
    }

    /// For an operator that gives a truth value, and operands of one type.
    pub fn test(self, operator: Operator, other: Self) -> Result<Self, Error> {
        Self::of_parts(vec![self, other], Type::Bool, |mut parts| {
            binary_expr(parts.remove(0), operator, parts.remove(0))
        })
    }

    /// Joins at least one truth value, in a tree of little depth.
    pub fn joined(mut truths: Vec<Self>, operator: Operator) -> Result<Self, Error> {
        if truths.len() == 1 {
            return Ok(truths.remove(0));
        }
        let later = truths.split_off(truths.len() / 2);
        Self::joined(truths, operator)?.test(operator, Self::joined(later, operator)?)
    }

    /// `parts` are conditions and their results in turn, and last the result for none.
    pub fn case(parts: Vec<Self>, ty: Type) -> Result<Self, Error> {
        Self::of_parts(parts, ty, |mut parts| {
            let (otherwise, mut parts) = (parts.pop().map(Box::new), parts.into_iter().map(Box::new));
            Expr::Case(Case::new(
                None,
                std::iter::from_fn(|| parts.next().zip(parts.next())).collect(),
                otherwise,
            ))
        })
    }
}
