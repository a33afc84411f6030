//! Turns a parsed query into a plan for DataFusion, by MySQL's rules for names and types.
//!
//! DataFusion's own SQL is never read, so what is not spelt out here cannot be asked for: no file, no URL and no
//! setting. Every column of a plan gets a name of its own, and the user's names stay here.

mod aggregate;
mod call;
mod expression;
mod from;
mod group;
mod query;
mod select;
mod subquery;
mod window;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::expr::Placeholder;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use sqlparser::ast;

use super::leaf::Leaf;
use super::lexed::Lexed;
use super::values::{NODE_BYTES, Term, Type, Zone};
use crate::rows::folded;
use crate::{Error, Fault, Fields, Logs, Logstore, Snapshot, limits};

/// The heading of a result.
#[derive(Debug, Clone)]
pub enum Heading {
    Named(String),
    /// Its expression, which another query of the same plan may spell otherwise.
    Tokens(Range<usize>),
}

/// A logstore that a plan reads, as it was then.
pub struct Mention {
    pub name: String,
    pub id: u64,
    pub fields: Arc<Fields>,
}

pub struct Bound {
    pub plan: LogicalPlan,
    pub results: Vec<(Heading, Type)>,
    pub logstores: Vec<Mention>,
    pub slots: BTreeSet<usize>,
    pub is_volatile: bool,
    /// About what it takes in memory.
    pub bytes: usize,
}

#[derive(Clone)]
struct Named {
    table: Option<String>,
    heading: Heading,
    term: Term,
    sight: Sight,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sight {
    Plain,
    /// `*` leaves it out.
    Hidden,
    /// USING has joined it with another, so only its table's name reaches it.
    Joined,
}

enum Rows {
    /// Still one logstore's, so that more work can go into its scan.
    Leaf(Leaf),
    Plan(LogicalPlan),
}

struct Relation {
    rows: Rows,
    columns: Vec<Named>,
    /// For each logstore, its alias and a column for each of the query's searches.
    searches: Vec<(String, Vec<Term>)>,
}

/// What names mean in one SELECT.
#[derive(Default)]
struct Scope {
    columns: Vec<Named>,
    searches: Vec<(String, Vec<Term>)>,
    /// The results, once clauses that may name them are read.
    aliases: Vec<Named>,
    prefers_aliases: bool,
    is_in_where: bool,
    /// Calls and their columns. `None` where none may stand.
    aggregates: Option<Vec<(Expr, Term)>>,
    windows: Option<Vec<(Expr, Term)>>,
    named_windows: Vec<ast::NamedWindowDefinition>,
}

struct Binder<'a> {
    lexed: &'a Lexed<'a>,
    logs: &'a Logs,
    zone: &'a Zone,
    /// The innermost is last.
    scopes: Vec<Scope>,
    with: Vec<Arc<ast::Cte>>,
    logstores: Vec<(Arc<Logstore>, Snapshot)>,
    slots: BTreeSet<usize>,
    is_volatile: bool,
    /// Of each column so far, by its number.
    types: Vec<Type>,
    blocks: usize,
    nodes: usize,
    depth: usize,
}

/// The snapshots are those of its logstores that it was made for.
pub fn bind(lexed: &Lexed<'_>, logs: &Logs) -> Result<(Bound, Vec<Snapshot>), Error> {
    let (query, mut binder) = (lexed.parse()?, Binder::new(lexed, logs));
    let Relation { rows, columns, .. } = binder.query(&query, lexed.request.settings.select_limit)?;
    if lexed.request.search.is_some() && binder.logstores.len() != 1 {
        return Err(Error::unsupported(
            "a search in front of a query that does not read exactly one logstore; use search() in its WHERE",
        ));
    }
    let mention = |(logstore, snapshot): &(Arc<Logstore>, Snapshot)| Mention {
        name: logstore.name.clone(),
        id: logstore.id,
        fields: snapshot.fields.clone(),
    };
    let bound = Bound {
        plan: rows.plan()?.build()?,
        results: columns.into_iter().map(|column| (column.heading, column.term.ty)).collect(),
        logstores: binder.logstores.iter().map(mention).collect(),
        slots: binder.slots,
        is_volatile: binder.is_volatile,
        bytes: NODE_BYTES * (binder.nodes + 2 * binder.types.len()),
    };
    Ok((bound, binder.logstores.into_iter().map(|(_, snapshot)| snapshot).collect()))
}

/// For `SELECT` and one expression that needs no table.
pub fn bind_value(lexed: &Lexed<'_>, logs: &Logs) -> Result<Term, Error> {
    match &*lexed.parse()?.body {
        ast::SetExpr::Select(select)
            if let ([ast::SelectItem::UnnamedExpr(value)], []) =
                (&select.projection[..], &select.from[..]) =>
        {
            Binder { scopes: vec![Scope::default()], ..Binder::new(lexed, logs) }.value(value)?.settled()
        }
        _ => Err(Error::unsupported("this value")),
    }
}

impl Heading {
    pub fn text<'a>(&'a self, lexed: &Lexed<'a>) -> &'a str {
        match self {
            Self::Named(name) => name,
            Self::Tokens(tokens) => lexed.text(tokens.clone()),
        }
    }
}

impl Rows {
    fn plan(self) -> Result<LogicalPlanBuilder, Error> {
        Ok(match self {
            Self::Leaf(leaf) => leaf.into_plan()?,
            Self::Plan(plan) => plan.into(),
        })
    }

    fn then(
        self,
        step: impl FnOnce(LogicalPlanBuilder) -> datafusion::common::Result<LogicalPlanBuilder>,
    ) -> Result<Self, Error> {
        Ok(Self::Plan(step(self.plan()?)?.build()?))
    }

    fn filter(self, condition: Expr) -> Result<Self, Error> {
        match self {
            Self::Leaf(mut leaf) if Leaf::can_evaluate(&condition) => {
                leaf.filters.push(condition);
                Ok(Self::Leaf(leaf))
            }
            rows => rows.then(|plan| plan.filter(condition)),
        }
    }
}

fn name_of(column: &Term) -> &str {
    column.expr.try_as_col().map_or("", |column| &column.name)
}

impl<'a> Binder<'a> {
    fn new(lexed: &'a Lexed<'a>, logs: &'a Logs) -> Self {
        let (scopes, with, logstores, slots, is_volatile, types, blocks, nodes, depth) = Default::default();
        Self {
            lexed,
            logs,
            zone: &lexed.request.settings.zone,
            scopes,
            with,
            logstores,
            slots,
            is_volatile,
            types,
            blocks,
            nodes,
            depth,
        }
    }

    fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("an expression is read within a SELECT")
    }

    fn within<T>(
        &mut self,
        scope: Scope,
        read: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.scopes.push(scope);
        read(self).inspect(|_| _ = self.scopes.pop())
    }

    fn new_column(&mut self, table: Option<&str>, ty: Type) -> Term {
        self.types.push(ty);
        Term::leaf(Expr::Column(Column::new(table, format!("c{}", self.types.len() - 1))), ty)
    }

    fn count_block(&mut self) -> Result<(), Error> {
        self.blocks += 1;
        limits::check("the number of a query's SELECTs and logstores", self.blocks, limits::QUERY_BLOCKS)
    }

    fn slot(&mut self, slot: usize) -> Term {
        self.slots.insert(slot);
        let mut term = Term::from(self.lexed.slots[slot].clone());
        let field = arrow::datatypes::Field::new("", term.ty.data_type(), true);
        term.expr = Expr::Placeholder(Placeholder::new_with_field(format!("${slot}"), Some(field.into())));
        term
    }

    /// Gives each term a column of its own, and drops all others.
    fn project(&mut self, rows: Rows, terms: Vec<Term>) -> Result<(Rows, Vec<Term>), Error> {
        let columns: Vec<_> = terms.iter().map(|term| self.new_column(None, term.ty)).collect();
        let exprs: Vec<_> =
            terms.into_iter().zip(&columns).map(|(term, column)| term.expr.alias(name_of(column))).collect();
        Ok((rows.then(|plan| plan.project(exprs))?, columns))
    }

    fn find(&self, columns: &[Named], table: Option<&str>, name: &str) -> Result<Option<Named>, Error> {
        let is_reached = |column: &&Named| {
            table.map_or(column.sight != Sight::Joined, |table| column.table.as_deref() == Some(table))
        };
        let wanted = folded(name);
        let mut found = columns
            .iter()
            .filter(is_reached)
            .filter(|column| folded(column.heading.text(self.lexed)) == wanted);
        match found.next() {
            Some(first) if found.any(|other| other.term.expr != first.term.expr) => {
                Err(Fault::Ambiguous
                    .with(format!("Column '{name}' is ambiguous; put its table's name in front")))
            }
            first => Ok(first.cloned()),
        }
    }

    /// A column, perhaps after its table and schema, or with a path into its JSON.
    fn find_path(&self, scope: &Scope, parts: &[&str]) -> Result<Option<Term>, Error> {
        let is_in_schema = parts.len() > 2 && parts[0] == &*self.lexed.request.schema;
        for skipped in
            [2, 1, 0].into_iter().filter(|skipped| *skipped < parts.len() && (*skipped < 2 || is_in_schema))
        {
            let (table, rest) = (skipped.checked_sub(1).map(|at| parts[at]), &parts[skipped..]);
            for end in (1..=rest.len()).rev() {
                match self.find(&scope.columns, table, &rest[..end].join("."))? {
                    Some(column) if end == rest.len() => return Ok(Some(column.term)),
                    Some(column) if column.term.ty.is_text() => {
                        return super::functions::json::nested(
                            column.term,
                            folded(&rest[end..].join(".")).into(),
                        )
                        .map(Some);
                    }
                    _ => {}
                }
            }
        }
        Ok(None)
    }

    fn column(&mut self, idents: &[ast::Ident]) -> Result<Term, Error> {
        limits::check("the depth of a path", idents.len(), limits::SEARCH_DEPTH)?;
        let parts: Vec<_> = idents.iter().map(|ident| &*ident.value).collect();
        for (depth, scope) in self.scopes.iter().rev().enumerate() {
            let aliases = if depth == 0 && parts.len() == 1 { &scope.aliases[..] } else { &[] };
            let alias = || self.find(aliases, None, parts[0]).map(|alias| alias.map(|alias| alias.term));
            let preferred = if scope.prefers_aliases { alias()? } else { None };
            let found = match preferred {
                None => self.find_path(scope, &parts)?.map_or_else(alias, |term| Ok(Some(term)))?,
                found => found,
            };
            match found {
                Some(term) if depth > 0 => return self.as_outer(term),
                Some(term) => return Ok(term),
                None => {}
            }
        }
        Err(Fault::UnknownColumn.with(format!("Unknown column '{}'", parts.join("."))))
    }

    /// As a subquery sees it.
    fn as_outer(&self, mut term: Term) -> Result<Term, Error> {
        let reference = |expr| {
            let Expr::Column(column) = expr else { return Ok(Transformed::no(expr)) };
            let field = arrow::datatypes::Field::new(
                "",
                self.types[column.name[1..].parse::<usize>().unwrap_or(0)].data_type(),
                true,
            );
            Ok(Transformed::yes(Expr::OuterReferenceColumn(field.into(), column)))
        };
        (term.expr, term.whole) = (term.expr.transform(reference)?.data, None);
        Ok(term)
    }
}
