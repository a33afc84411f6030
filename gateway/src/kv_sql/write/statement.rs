//! Binds a writing statement, and finds the rows that it is to change.

use std::sync::Arc;

use fairgate_kvdb::Index;

use super::{Rule, Verb, Write};
use crate::admission::budget::{Budget, Reservation};
use crate::error::{self, Refusal};
use crate::kv_sql::access::{Keys, Members};
use crate::kv_sql::arguments::Arguments;
use crate::kv_sql::expr::Expr;
use crate::kv_sql::program::{Assignment, Conflict, Insert, Output, Rows, Search};
use crate::kv_sql::query::Query;
use crate::kv_sql::run::Work;
use crate::kv_sql::store::hold;
use crate::kv_sql::table::{KEY, MEMBER, PLACE, Table};
use crate::kv_sql::unsupported;
use crate::kv_sql::value::Value;

pub struct Writing {
    pub write: Write,
    /// Finds the rows. All are found before any is changed, since a change can move a row into its way again.
    pub search: Option<Query>,
    pub has_found_all: bool,
    /// It has no limit on its rows, so it changes them as it finds them.
    pub is_truncate: bool,
}

impl Writing {
    pub async fn step(
        &mut self,
        budget: &Arc<Budget>,
        memory: &mut Option<Reservation>,
    ) -> Result<bool, Refusal> {
        match self
            .search
            .as_mut()
            .filter(|_| !self.has_found_all && (!self.is_truncate || self.write.is_done()))
        {
            Some(search) => {
                let mut keys = Vec::new();
                self.has_found_all = search.step(budget, &mut keys).await?;
                if !self.is_truncate {
                    keys.iter_mut().for_each(Value::detach);
                    hold(budget, memory, keys.iter().map(Value::weight).sum())?;
                }
                self.write.rows.extend(keys);
            }
            None => self.write.step(budget).await?,
        }
        Ok(self.has_found_all && self.write.is_done())
    }
}

fn bind_all(assignments: &[Assignment], arguments: &Arguments) -> Result<Vec<Assignment>, Refusal> {
    assignments.iter().map(|(column, expr)| Ok((*column, expr.bind(arguments)?))).collect()
}

/// Checks every row, so that a bad value fails the statement before any is written.
pub fn bind_insert(insert: &Insert, arguments: &mut Arguments) -> Result<Work, Refusal> {
    let Insert { table, columns, rows, conflict, ignores } = insert;
    let (width, mut values) = (columns.len(), Vec::new());
    for rows in rows {
        let before = values.len() / width;
        let uneven = |after: usize| {
            let names: Vec<_> = columns.iter().map(|column| table.fields()[*column].name).collect();
            let (row, names) = (before + after + 1, names.join(", "));
            error::VALUE_COUNT
                .with(format!("Column count doesn't match value count at row {row}: give ({names})"))
        };
        match rows {
            Rows::Slot(slot) => values.extend(arguments.take_rows(*slot, width).map_err(uneven)?),
            Rows::One(row) if row.len() != width => return Err(uneven(0)),
            Rows::One(row) => {
                for expr in row {
                    values.push(expr.bind(arguments)?.evaluate(&[], &[])?);
                }
            }
        }
    }
    for (at, value) in values.iter_mut().enumerate() {
        *value = table.fit(columns[at % width], std::mem::take(value), at / width + 1)?;
    }
    let (verb, assignments) = match conflict {
        Conflict::Fail => (Verb::Insert, Vec::new()),
        Conflict::Replace => (Verb::Replace, Vec::new()),
        Conflict::Update(assignments) => (Verb::Upsert, bind_all(assignments, arguments)?),
    };
    let rule = Rule { table: *table, verb, conditions: Vec::new(), assignments, ignores: *ignores };
    let write = Write::new(rule, columns.clone(), values);
    Ok(Work::Write(Box::new(Writing { write, search: None, has_found_all: true, is_truncate: false })))
}

/// An UPDATE or a DELETE.
pub fn bind_change(
    search: &Search,
    verb: Verb,
    assignments: &[Assignment],
    arguments: &Arguments,
    indexes: &[Index],
) -> Result<Work, Refusal> {
    let table = search
        .table
        .ok_or_else(|| unsupported("a write without a table", "DELETE FROM kv.items WHERE k = 'a'"))?;
    let mut columns = if table == Table::Ranks { vec![KEY, MEMBER, PLACE] } else { vec![KEY] };
    let mut request = search.bind([], arguments)?;
    let settled = columns.iter().fold(0, |all, column| all | 1 << column);
    let conditions =
        request.conditions.iter().filter(|condition| condition.columns() & !settled != 0).cloned().collect();
    let rule =
        Rule { table, verb, conditions, assignments: bind_all(assignments, arguments)?, ignores: false };
    let uses_place = table == Table::Ranks && rule.exprs().any(|expr| expr.columns() & 1 << PLACE != 0);
    columns.retain(|column| *column != PLACE || uses_place);
    request.outputs.extend(columns.iter().map(|column| Output::Value(Expr::column(table, *column))));
    let (is_limited, wants_any) = (request.limit.is_some(), request.limit != Some(0));
    let query = Query::new(request, indexes);
    let Some(source) = &query.source else { return Ok(Work::Select(query)) };
    let access = &source.access;
    if verb == Verb::Delete && !is_limited && access.residue.is_empty() && source.one_span().is_some() {
        return Ok(Work::Trim(query, 0));
    }
    // One row that is named needs no search, if the rule tests all that is left to test.
    let is_tested = !uses_place && access.residue.iter().all(|condition| condition.columns() & !settled != 0);
    let named = match (&access.keys, &access.members) {
        (Keys::Points(keys), Members::Named(names))
            if access.named_rows() == Some(1) && is_tested && wants_any =>
        {
            keys.iter().chain(names).cloned().map(Value::Text).collect()
        }
        _ => Vec::new(),
    };
    let has_found_all = !named.is_empty();
    let columns = if has_found_all { columns[..named.len()].to_vec() } else { columns };
    let (write, search) = (Write::new(rule, columns, named), Some(query));
    Ok(Work::Write(Box::new(Writing { write, search, has_found_all, is_truncate: false })))
}
