//! Turns sqlparser's tree into a [`Program`]. Whatever is not understood is refused, never skipped.

mod expression;
mod select;

use fairgate_scorer::{Syntax, Template, Unparsed};
use sqlparser::ast::{self, AssignmentTarget, FromTable, ObjectName, SetExpr, Statement, TableFactor};

use super::expr::Expr;
use super::program::{Assignment, Conflict, Insert, Program, Rows, Subquery, Verb};
use super::table::{Role, Table};
use super::unsupported;
use crate::error::{self, Refusal};

const INSERT: &str =
    "INSERT INTO kv.items (k, v) VALUES ('a', '1'), ('b', '2') ON DUPLICATE KEY UPDATE v = VALUES(v)";
const UPDATE: &str = "UPDATE kv.counters SET n = n + 1 WHERE name = 'views'";
const DELETE: &str = "DELETE FROM kv.items WHERE k LIKE 'user:%' LIMIT 1000";
const SELECT: &str = "SELECT k, v FROM kv.items WHERE k LIKE 'user:%' ORDER BY k LIMIT 100";
const INDEX: &str = "CREATE INDEX by_city ON kv.items ((v->>'$.city'))";

struct Compiler<'a> {
    schema: &'a str,
    is_list: &'a [bool],
    subqueries: Vec<Subquery>,
    depth: usize,
    nodes: usize,
    reads_json: bool,
}

/// What names mean in a part of a statement.
#[derive(Clone, Copy, Default)]
struct Scope<'a> {
    table: Option<Table>,
    alias: &'a str,
    /// In ON DUPLICATE KEY UPDATE: the alias of the inserted row, which may be empty.
    fresh: Option<&'a str>,
}

impl Program {
    /// All the tables that `sql` names are in `schema`.
    pub fn compile(sql: &[u8], syntax: Syntax, schema: &str) -> Result<Self, Refusal> {
        let compile = || {
            let Template { statement, is_list } =
                Template::of(sql, syntax).map_err(|unparsed| match unparsed {
                    Unparsed::TooBig => {
                        unsupported("over 8,192 tokens besides lists of literals, or deep nesting", INSERT)
                    }
                    Unparsed::Syntax(what) => error::SYNTAX
                        .with(format!("You have an error in your SQL syntax ({what}). This works: {SELECT}")),
                })?;
            let mut compiler = Compiler {
                schema,
                is_list: &is_list,
                subqueries: Vec::new(),
                depth: 0,
                nodes: 0,
                reads_json: false,
            };
            let verb = compiler.verb(&statement)?;
            let Compiler { subqueries, nodes, reads_json, .. } = compiler;
            Ok(Self { schema: schema.to_owned(), verb, subqueries, nodes, reads_json })
        };
        compile().map_err(|refusal: Refusal| match refusal.message.split_once("This works:") {
            Some((what, example)) => refusal
                .code
                .with(format!("{what}This works:{}", example.replace(" kv.", &format!(" {schema}.")))),
            None => refusal,
        })
    }
}

fn parts(name: &ObjectName) -> Vec<&str> {
    name.0.iter().map(|part| part.as_ident().map_or("", |part| &part.value)).collect()
}

fn last_part(name: &ObjectName) -> &str {
    parts(name).pop().unwrap_or_default()
}

/// Refuses the first of the features that is there.
fn forbid(features: &[(bool, &str)], example: &str) -> Result<(), Refusal> {
    features
        .iter()
        .find(|(is_there, _)| *is_there)
        .map_or(Ok(()), |(_, what)| Err(unsupported(what, example)))
}

impl Compiler<'_> {
    fn verb(&mut self, statement: &Statement) -> Result<Verb, Refusal> {
        match statement {
            Statement::Query(query) => self.select(query).map(Verb::Select),
            Statement::Insert(insert) => self.insert(insert).map(Verb::Insert),
            Statement::Update(update) => {
                let ast::Update { from, returning, output, or, selection, order_by, limit, .. } = update;
                let is_odd = from.is_some() || returning.is_some() || output.is_some() || or.is_some();
                forbid(&[(is_odd, "this form of UPDATE")], UPDATE)?;
                let scope = self.scope(std::slice::from_ref(&update.table))?;
                let assignments = self.assignments(&update.assignments, scope)?;
                Ok(Verb::Update(self.search(scope, selection, order_by, limit.as_ref(), &[])?, assignments))
            }
            Statement::Delete(delete) => {
                let ast::Delete { tables, using, returning, output, selection, order_by, limit, .. } = delete;
                let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) = &delete.from;
                let is_odd = !tables.is_empty() || using.is_some() || returning.is_some() || output.is_some();
                forbid(&[(is_odd, "this form of DELETE")], DELETE)?;
                let scope = self.scope(from)?;
                self.search(scope, selection, order_by, limit.as_ref(), &[]).map(Verb::Delete)
            }
            Statement::Truncate(ast::Truncate { table_names, partitions: None, .. })
                if table_names.len() == 1 =>
            {
                self.table(&table_names[0].name).map(Verb::Truncate)
            }
            Statement::CreateIndex(index) => self.create_index(index),
            Statement::Drop {
                object_type: ast::ObjectType::Index,
                if_exists,
                names,
                table: Some(table),
                ..
            } if names.len() == 1 && self.table(table)? == Table::Items => {
                Ok(Verb::DropIndex { name: last_part(&names[0]).to_owned(), is_optional: *if_exists })
            }
            Statement::Explain { .. } => Err(unsupported("EXPLAIN", &format!("EXPLAIN SCORE {SELECT}"))),
            Statement::AlterTable(_) => Err(unsupported("ALTER TABLE", INDEX)),
            Statement::Drop { .. } => {
                Err(unsupported("this DROP", "TRUNCATE kv.items, or DROP INDEX i ON kv.items"))
            }
            _ => Err(unsupported("this kind of statement", SELECT)),
        }
    }

    fn table(&self, name: &ObjectName) -> Result<Table, Refusal> {
        let parts = parts(name);
        let name = match parts[..] {
            [schema, name] if schema == self.schema => name,
            [name] => name,
            _ => "",
        };
        Table::ALL.into_iter().find(|table| table.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let (schema, all) = (self.schema, Table::ALL.map(Table::name).join(", "));
            error::UNKNOWN_TABLE.with(format!("Table '{schema}.{name}' doesn't exist; there are {all}"))
        })
    }

    fn scope<'t>(&self, from: &'t [ast::TableWithJoins]) -> Result<Scope<'t>, Refusal> {
        let [ast::TableWithJoins { relation, joins }] = from else {
            return if from.is_empty() { Ok(Scope::default()) } else { Err(unsupported("joins", SELECT)) };
        };
        forbid(&[(!joins.is_empty(), "joins")], SELECT)?;
        match relation {
            TableFactor::Table { name, .. } if name.to_string().eq_ignore_ascii_case("dual") => {
                Ok(Scope::default())
            }
            TableFactor::Table {
                name, alias, args: None, sample: None, version: None, partitions, ..
            } if partitions.is_empty() && alias.as_ref().is_none_or(|alias| alias.columns.is_empty()) => {
                let alias = alias.as_ref().map_or(last_part(name), |alias| &alias.name.value);
                Ok(Scope { table: Some(self.table(name)?), alias, fresh: None })
            }
            _ => Err(unsupported("anything but a table after FROM", SELECT)),
        }
    }

    /// A column that a statement may give a value.
    fn target(&self, name: &ObjectName, scope: Scope<'_>) -> Result<(usize, Role), Refusal> {
        let (table, column) = self.column(&parts(name), scope)?;
        let field = table.fields()[column];
        forbid(&[(field.role == Role::Derived, &format!("setting `{}`", field.name))], UPDATE)?;
        Ok((column, field.role))
    }

    fn assigned(
        &mut self,
        assignment: &ast::Assignment,
        scope: Scope<'_>,
    ) -> Result<(Assignment, Role), Refusal> {
        let AssignmentTarget::ColumnName(name) = &assignment.target else {
            return Err(unsupported("setting a tuple", UPDATE));
        };
        let (column, role) = self.target(name, scope)?;
        Ok(((column, self.expr(&assignment.value, scope)?), role))
    }

    fn assignments(&mut self, all: &[ast::Assignment], scope: Scope<'_>) -> Result<Vec<Assignment>, Refusal> {
        let mut compiled = Vec::new();
        for assignment in all {
            match self.assigned(assignment, scope)? {
                // Drivers and ORMs assign every column, keys too.
                ((column, Expr::Column(same, _) | Expr::Fresh(same)), Role::Key) if same == column => {}
                (_, Role::Key) => return Err(unsupported("changing a key", "an INSERT, and then a DELETE")),
                (assignment, _) => compiled.push(assignment),
            }
        }
        Ok(compiled)
    }

    fn insert(&mut self, insert: &ast::Insert) -> Result<Insert, Refusal> {
        let ast::TableObject::TableName(name) = &insert.table else {
            return Err(unsupported("this INSERT", INSERT));
        };
        let table = self.table(name)?;
        let example =
            "REPLACE INTO kv.ranks VALUES ('weekly', 'ann', 90), and then UPDATE kv.boards SET cap = 100";
        forbid(&[(table == Table::Boards, "a board without members")], example)?;
        let is_odd = insert.or.is_some()
            || insert.overwrite
            || insert.partitioned.is_some()
            || insert.output.is_some()
            || insert.insert_alias.iter().flat_map(|alias| &alias.col_aliases).any(|names| !names.is_empty());
        forbid(&[(is_odd, "this form of INSERT"), (insert.returning.is_some(), "RETURNING")], INSERT)?;
        let scope = Scope { table: Some(table), alias: last_part(name), fresh: None };
        let (columns, rows) = self.rows(insert, table, scope)?;
        for (column, field) in table.fields().iter().enumerate() {
            let name = field.name;
            match columns.iter().filter(|named| **named == column).count() {
                0 if matches!(field.role, Role::Key | Role::Required) => {
                    return Err(
                        error::MISSING_VALUE.with(format!("Field '{name}' doesn't have a default value"))
                    );
                }
                0 | 1 => {}
                _ => return Err(error::COLUMN_TWICE.with(format!("Column '{name}' specified twice"))),
            }
        }
        let conflict = match (&insert.on, insert.replace_into) {
            (None, false) => Conflict::Fail,
            (None, true) => Conflict::Replace,
            (Some(ast::OnInsert::DuplicateKeyUpdate(assignments)), false) => {
                let fresh =
                    Some(insert.insert_alias.as_ref().map_or("", |alias| last_part(&alias.row_alias)));
                Conflict::Update(self.assignments(assignments, Scope { fresh, ..scope })?)
            }
            _ => return Err(unsupported("this form of INSERT", INSERT)),
        };
        Ok(Insert { table, columns, rows, conflict, ignores: insert.ignore })
    }

    /// The columns that an INSERT fills, and with what.
    fn rows(
        &mut self,
        insert: &ast::Insert,
        table: Table,
        scope: Scope<'_>,
    ) -> Result<(Vec<usize>, Vec<Rows>), Refusal> {
        let Some(source) = &insert.source else {
            let assigned = insert.assignments.iter().map(|each| Ok(self.assigned(each, scope)?.0));
            let (columns, values): (_, Vec<_>) = assigned.collect::<Result<_, Refusal>>()?;
            forbid(
                &[(values.iter().any(|value| value.columns() != 0), "a column among the values")],
                INSERT,
            )?;
            return Ok((columns, vec![Rows::One(values)]));
        };
        let (SetExpr::Values(values), None, None) = (&*source.body, &source.order_by, &source.limit_clause)
        else {
            return Err(unsupported("INSERT ... SELECT", INSERT));
        };
        let columns = match &insert.columns[..] {
            [] => {
                (0..table.visible()).filter(|column| table.fields()[*column].role != Role::Derived).collect()
            }
            names => {
                names.iter().map(|name| Ok(self.target(name, scope)?.0)).collect::<Result<_, Refusal>>()?
            }
        };
        let rows = values.rows.iter().map(|row| match self.list_slot(&row.content) {
            Some(slot) => Ok(Rows::Slot(slot)),
            None => self.exprs(&row.content, Scope::default()).map(Rows::One),
        });
        Ok((columns, rows.collect::<Result<_, _>>()?))
    }

    fn create_index(&mut self, index: &ast::CreateIndex) -> Result<Verb, Refusal> {
        let scope = Scope { table: Some(self.table(&index.table_name)?), alias: "items", fresh: None };
        let (Some(name), [column], Some(Table::Items), None, false) =
            (&index.name, &index.columns[..], scope.table, &index.predicate, index.unique)
        else {
            return Err(unsupported("an index that is unique, of several parts, or on another table", INDEX));
        };
        let target = self.expr(&column.column.expr, scope)?;
        Ok(Verb::CreateIndex { name: last_part(name).to_owned(), target, is_optional: index.if_not_exists })
    }
}

pub(super) fn unindexable() -> Refusal {
    unsupported("an index on anything but a JSON path of `v`", INDEX)
}
