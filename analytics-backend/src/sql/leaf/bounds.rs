//! What a condition says that spares a scan work: a range of times, or words that the index knows.

use std::ops::RangeInclusive;

use datafusion::logical_expr::{BinaryExpr, Expr, Like, Operator};

use super::{Input, Leaf, argument_of, constant};
use crate::scan::Source;
use crate::sql::functions::compare::KEY;
use crate::sql::functions::dates::{LOCAL, UNIX_SECONDS};
use crate::sql::functions::patterns::WEIGHTS;
use crate::sql::values::calendar::SECOND;
use crate::sql::values::{Datum, Zone};
use crate::{Search, Time};

/// Of a list, for each of whose items the index is asked.
const HINTED_ITEMS: usize = 64;

fn is_fixed(expr: &Expr) -> bool {
    !expr.any_column_refs() && !expr.is_volatile()
}

/// With the constant on the right.
fn comparison(condition: &Expr) -> Option<(&Expr, Operator, &Expr)> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = condition else { return None };
    if is_fixed(right) {
        Some((left, *op, right))
    } else {
        is_fixed(left).then_some((right, op.swap()?, left))
    }
}

impl Leaf {
    /// The times outside which no row meets `condition`, and whether all within them do.
    pub(super) fn times(&self, condition: &Expr, zone: &Zone) -> Option<(RangeInclusive<Time>, bool)> {
        let (time, operator, bound) = comparison(condition)?;
        let is_time = |expr: Option<&Expr>| {
            matches!(expr.and_then(|expr| self.input_of(expr)), Some(Input::Stored(Source::Microseconds)))
        };
        let (is_local, is_unix) =
            (is_time(argument_of(time, LOCAL)), is_time(argument_of(time, UNIX_SECONDS)));
        let is_seconds = matches!(self.input_of(time), Some(Input::Stored(Source::Seconds)));
        (is_local || is_unix || is_seconds || is_time(Some(time))).then_some(())?;
        // The first and the last microsecond that the constant stands for.
        let (first, last) = match Datum::of(&constant(bound).ok()?) {
            Datum::Int(seconds) if is_seconds => {
                (seconds.saturating_mul(SECOND), seconds.saturating_mul(SECOND).saturating_add(SECOND - 1))
            }
            Datum::Int(local) if is_local => zone.utc_span(local),
            Datum::Int(utc) if !is_unix => (utc, utc),
            Datum::Decimal(utc) if is_unix => {
                i64::try_from(utc).ok().filter(|utc| *utc > 0).map(|utc| (utc, utc))?
            }
            _ => return None,
        };
        let (is_exact, least) = (is_seconds || first == last, if is_unix { 0 } else { i64::MIN });
        let (from, to) = match operator {
            Operator::Eq => (first, last),
            Operator::Gt if is_exact => (last.saturating_add(1), i64::MAX),
            Operator::Lt if is_exact => (least, first.saturating_sub(1)),
            Operator::Gt | Operator::GtEq => (first, i64::MAX),
            Operator::Lt | Operator::LtEq => (least, last),
            _ => return None,
        };
        Some((from.saturating_mul(1000)..=to.saturating_mul(1000).saturating_add(999), is_exact))
    }

    /// A search that finds at least the rows that meet `condition`.
    pub(super) fn hint(&self, condition: &Expr) -> Option<Search> {
        let hint = |column: &Expr, value: &Expr, is_pattern: bool| {
            let column = [KEY, WEIGHTS].iter().find_map(|name| argument_of(column, name)).unwrap_or(column);
            let Input::Stored(Source::Field(field)) = self.input_of(column)? else { return None };
            let value =
                constant(Some(value).filter(|value| field.kind.is_text() && is_fixed(value))?).ok()?;
            let text = Some(Datum::of(&value))
                .filter(|text| !text.text().contains('\\'))?
                .text()
                .replace(['*', '?'], " ");
            Search::hint(&field.name, &if is_pattern { text.replace(['%', '_'], "*") } else { text })
        };
        match condition {
            Expr::Like(Like { negated: false, expr, pattern, .. }) => hint(expr, pattern, true),
            Expr::InList(list) if !list.negated && list.list.len() <= HINTED_ITEMS => list
                .list
                .iter()
                .map(|item| hint(&list.expr, item, false))
                .collect::<Option<_>>()
                .map(Search::Any),
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
                Some(Search::Any(vec![self.hint(left)?, self.hint(right)?]))
            }
            _ => comparison(condition)
                .filter(|(_, operator, _)| *operator == Operator::Eq)
                .and_then(|(column, _, value)| hint(column, value, false)),
        }
    }
}
