//! What a statement does to one row, given how the row is. No I/O.

use std::cmp::Ordering;

use crate::error::Refusal;
use crate::kv_sql::expr::{Expr, Function};
use crate::kv_sql::program::Assignment;
use crate::kv_sql::table::{PLACE, Row, TTL, Table};
use crate::kv_sql::value::{Arithmetic, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Insert,
    Replace,
    /// ON DUPLICATE KEY UPDATE.
    Upsert,
    Update,
    Delete,
}

pub struct Rule {
    pub table: Table,
    pub verb: Verb,
    /// Those that may no longer hold when the row's turn comes.
    pub conditions: Vec<Expr>,
    pub assignments: Vec<Assignment>,
    /// A key that exists is passed over, with a warning.
    pub ignores: bool,
}

/// One row to write: all of it for an insert, and otherwise its key and the place that it had.
#[derive(Clone)]
pub struct Job {
    pub row: Row,
    /// From 1.
    pub number: usize,
    pub conflicts: u32,
}

pub enum Change {
    /// There is no such row.
    Miss,
    /// The key is taken, perhaps by another kind of value.
    Duplicate,
    Same,
    Insert,
    Replace,
    Update(Box<Row>),
    Delete,
}

/// A change of one column that the store can make without being told the old value.
pub enum Shortcut {
    Set(Value),
    Add(Value),
    /// Set if it is greater, or less.
    Push(Ordering, Value),
}

impl Rule {
    pub fn inserts(&self) -> bool {
        matches!(self.verb, Verb::Insert | Verb::Replace | Verb::Upsert)
    }

    pub fn assigns(&self, column: usize) -> bool {
        self.assignments.iter().any(|(assigned, _)| *assigned == column)
    }

    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.conditions.iter().chain(self.assignments.iter().map(|(_, expr)| expr))
    }

    pub fn decide(&self, old: Option<&Row>, job: &Job) -> Result<Change, Refusal> {
        let Some(mut row) = old.cloned() else {
            return Ok(if self.inserts() { Change::Insert } else { Change::Miss });
        };
        if self.table == Table::Ranks {
            // The statement's earlier rows have moved this one.
            row[PLACE] = job.row[PLACE].clone();
        }
        for condition in &self.conditions {
            if !condition.holds(&row)? {
                return Ok(Change::Miss);
            }
        }
        match self.verb {
            Verb::Insert => return Ok(Change::Duplicate),
            Verb::Replace => return Ok(Change::Replace),
            Verb::Delete => return Ok(Change::Delete),
            Verb::Upsert | Verb::Update => {}
        }
        let before = row.clone();
        for (column, expr) in &self.assignments {
            row[*column] = self.table.fit(*column, expr.evaluate(&row, &job.row)?, job.number)?;
        }
        let is_renewed = self.table != Table::Ranks && self.assigns(TTL) && !row[TTL].is_null();
        Ok(if row == before && !is_renewed { Change::Same } else { Change::Update(Box::new(row)) })
    }

    /// `None` unless `column` is all that changes, whatever the row holds, in one of these ways.
    pub fn shortcut(&self, column: usize, job: &Job) -> Option<Shortcut> {
        let ([(assigned, expr)], []) = (&self.assignments[..], &self.conditions[..]) else { return None };
        (*assigned == column).then_some(())?;
        let fixed = |expr: &Expr| match expr {
            Expr::Value(value) => Some(value.clone()),
            Expr::Fresh(column) => Some(job.row[*column].clone()),
            _ => None,
        };
        let fit = |value| self.table.fit(column, value, job.number).ok();
        let Expr::Apply(function, parts) = expr else { return fit(fixed(expr)?).map(Shortcut::Set) };
        let other = match (&parts[..], function) {
            ([Expr::Column(own, _), other], _) if *own == column => other,
            (_, Function::Arithmetic(Arithmetic::Subtract)) => return None,
            ([other, Expr::Column(own, _)], _) if *own == column => other,
            _ => return None,
        };
        // With any other number the store's result could differ from the expression's.
        let other = fixed(other).filter(|value| self.table == Table::Ranks || value.is_exact())?;
        match function {
            Function::Arithmetic(Arithmetic::Add) => fit(other).map(Shortcut::Add),
            Function::Arithmetic(Arithmetic::Subtract) => fit(other.negated().ok()?).map(Shortcut::Add),
            Function::Extreme(order) => fit(other).map(|value| Shortcut::Push(*order, value)),
            _ => None,
        }
    }
}
