//! Reduces expressions to the filters that an index could serve.

use std::ops::ControlFlow;

use sqlparser::ast::{
    BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, InTarget, Query, Value,
    Visit, Visitor,
};

use super::block::{ColumnRef, Filter, Test};
use super::parse::LIST;

/// All but MIN and MAX.
#[rustfmt::skip]
const TOTALS: &[&str] = &[
    "COUNT", "SUM", "AVG", "GROUP_CONCAT", "BIT_AND", "BIT_OR", "BIT_XOR", "STD", "STDDEV",
    "STDDEV_POP", "STDDEV_SAMP", "VARIANCE", "VAR_POP", "VAR_SAMP", "JSON_ARRAYAGG", "JSON_OBJECTAGG",
];

/// What an expression holds outside its subqueries.
#[derive(Default)]
pub(super) struct Contents {
    pub columns: Vec<ColumnRef>,
    pub totals: bool,
    pub extremes: bool,
    pub windows: bool,
    pub has_subquery: bool,
}

/// Visits `node`, and gives each outermost subquery to `on_subquery`, with whether it is under EXISTS.
pub(super) fn survey(node: &impl Visit, on_subquery: &mut dyn FnMut(&Query, bool)) -> Contents {
    let mut surveyor = Surveyor { contents: Contents::default(), depth: 0, exists: false, on_subquery };
    let _ = node.visit(&mut surveyor);
    surveyor.contents
}

struct Surveyor<'a> {
    contents: Contents,
    depth: usize,
    exists: bool,
    on_subquery: &'a mut dyn FnMut(&Query, bool),
}

impl Visitor for Surveyor<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        if self.depth == 0 {
            self.contents.has_subquery = true;
            (self.on_subquery)(query, self.exists);
        }
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        if self.depth == 0 {
            self.exists = matches!(expr, Expr::Exists { .. });
            match expr {
                Expr::Function(function) if function.over.is_some() => self.contents.windows = true,
                Expr::Function(function) => {
                    self.contents.totals |= TOTALS.iter().any(|name| is_named(function, name));
                    self.contents.extremes |= is_named(function, "MIN") || is_named(function, "MAX");
                }
                Expr::Identifier(_) | Expr::CompoundIdentifier(_) => {
                    self.contents.columns.extend(column(expr))
                }
                _ => {}
            }
        }
        ControlFlow::Continue(())
    }
}

fn contents(expr: &Expr) -> Contents {
    survey(expr, &mut |_, _| {})
}

fn is_named(function: &Function, name: &str) -> bool {
    let last = function.name.0.last().and_then(|part| part.as_ident());
    last.is_some_and(|ident| ident.value.eq_ignore_ascii_case(name))
}

fn bare(mut expr: &Expr) -> &Expr {
    while let Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}

pub(super) fn column(expr: &Expr) -> Option<ColumnRef> {
    let (qualifier, name) = match bare(expr) {
        Expr::Identifier(name) => (None, name),
        Expr::CompoundIdentifier(parts) => (parts.iter().nth_back(1), parts.last()?),
        _ => return None,
    };
    Some(ColumnRef { qualifier: qualifier.map(|ident| ident.value.clone()), name: name.value.clone() })
}

pub(super) fn number(expr: &Expr) -> Option<u64> {
    match bare(expr) {
        Expr::Value(value) => match &value.value {
            Value::Number(digits, _) => digits.parse().ok(),
            _ => None,
        },
        Expr::UnaryOp { expr, .. } => number(expr),
        _ => None,
    }
}

/// The operands of a chain of `operator`. A chain is as deep as it is long, so this does not recurse.
fn operands<'a>(expr: &'a Expr, operator: &BinaryOperator) -> Vec<&'a Expr> {
    let (mut found, mut pending) = (Vec::new(), vec![expr]);
    while let Some(expr) = pending.pop() {
        match bare(expr) {
            Expr::BinaryOp { left, op, right } if op == operator => pending.extend([&**right, &**left]),
            operand => found.push(operand),
        }
    }
    found
}

pub(super) fn conjuncts(expr: &Expr) -> Vec<Filter> {
    operands(expr, &BinaryOperator::And).into_iter().map(filter).collect()
}

fn filter(expr: &Expr) -> Filter {
    use BinaryOperator::{Eq, Gt, GtEq, Lt, LtEq, Or, Spaceship};
    let known = match expr {
        Expr::BinaryOp { op: Or, .. } => Some(any(operands(expr, &Or).into_iter().map(conjuncts).collect())),
        Expr::BinaryOp { left, op: op @ (Eq | Spaceship | Lt | LtEq | Gt | GtEq), right } => {
            let test = if matches!(op, Eq | Spaceship) { Test::Equal(1) } else { Test::Range };
            match (column(left), column(right)) {
                (Some(left), Some(right)) if test != Test::Range => Some(Filter::Join(left, right)),
                _ => compare(left, test, &[right]).or_else(|| compare(right, test, &[left])),
            }
        }
        Expr::IsNull(subject) => compare(subject, Test::Equal(1), &[]),
        Expr::Between { expr, negated: false, low, high } => compare(expr, Test::Range, &[low, high]),
        Expr::In { expr, target: InTarget::List(list), negated: false, .. } => match collapsed_list(list) {
            Some((length, sample)) => compare(expr, Test::Equal(length), &[sample]),
            None => compare(expr, Test::Equal(list.len() as u64), &list.iter().collect::<Vec<_>>()),
        },
        Expr::In { expr, target: InTarget::Subquery(_), negated: false, .. } => {
            compare(expr, Test::Range, &[])
        }
        Expr::Like { expr, pattern, negated: false, .. } => {
            compare(expr, if is_open_pattern(pattern) { Test::OpenPattern } else { Test::Range }, &[pattern])
        }
        Expr::MatchAgainst { columns, .. } => columns.first().and_then(|name| {
            let mut parts = name.0.iter().rev().filter_map(|part| Some(part.as_ident()?.value.clone()));
            let column = ColumnRef { name: parts.next()?, qualifier: parts.next() };
            Some(Filter::Compare { column, test: Test::FullText, numeric: false })
        }),
        _ => None,
    };
    known.unwrap_or_else(|| match contents(expr) {
        Contents { columns, has_subquery: false, .. } if columns.is_empty() => Filter::Constant,
        Contents { columns, .. } => Filter::Other(columns),
    })
}

fn compare(subject: &Expr, test: Test, values: &[&Expr]) -> Option<Filter> {
    if values.iter().any(|value| !contents(value).columns.is_empty()) {
        return None;
    }
    let numeric = values.iter().any(|value| number(value).is_some());
    match column(subject) {
        Some(column) => Some(Filter::Compare { column, test, numeric }),
        None => {
            let [column] = contents(subject).columns.try_into().ok()?;
            Some(Filter::Compare { column, test: Test::Wrapped, numeric })
        }
    }
}

/// `a = 1 OR a = 2` is `a IN (1, 2)`.
fn any(alternatives: Vec<Vec<Filter>>) -> Filter {
    let merged =
        alternatives.iter().try_fold((None, 0u64, false), |(seen, total, any_numeric), alternative| {
            match &alternative[..] {
                [Filter::Compare { column, test: Test::Equal(count), numeric }]
                    if seen.is_none_or(|c| c == column) =>
                {
                    Some((Some(column), total.saturating_add(*count), any_numeric || *numeric))
                }
                _ => None,
            }
        });
    match merged {
        Some((Some(column), count, numeric)) => {
            Filter::Compare { column: column.clone(), test: Test::Equal(count), numeric }
        }
        _ => Filter::Any(alternatives),
    }
}

fn argument(function: &Function, position: usize) -> Option<&Expr> {
    let FunctionArguments::List(list) = &function.args else { return None };
    match list.args.get(position)? {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    }
}

fn collapsed_list(list: &[Expr]) -> Option<(u64, &Expr)> {
    match list {
        [Expr::Function(call)] if is_named(call, LIST) => {
            Some((number(argument(call, 0)?)?, argument(call, 1)?))
        }
        _ => None,
    }
}

fn is_open_pattern(pattern: &Expr) -> bool {
    match bare(pattern) {
        Expr::Value(value) => matches!(&value.value, Value::SingleQuotedString(text) if text == "%"),
        Expr::Function(concat) => argument(concat, 0).is_some_and(is_open_pattern),
        Expr::Cast { expr, .. } => is_open_pattern(expr),
        _ => false,
    }
}
