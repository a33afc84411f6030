//! FROM: logstores, derived tables and joins.

use datafusion::logical_expr::{JoinType, LogicalPlanBuilder, Operator};
use sqlparser::ast::{self, JoinConstraint, JoinOperator, TableFactor};

use super::{Binder, Heading, Named, Relation, Rows, Scope, Sight, name_of};
use crate::rows::SECONDS;
use crate::scan::Source;
use crate::sql::functions::arithmetic::Arithmetic;
use crate::sql::functions::compare::compare;
use crate::sql::functions::dates;
use crate::sql::leaf::{Input, Leaf};
use crate::sql::values::{Term, Type, calendar};
use crate::{Error, Fault, TIME};

pub(super) fn names(name: &ast::ObjectName) -> Vec<&str> {
    name.0.iter().filter_map(|part| part.as_ident()).map(|ident| &*ident.value).collect()
}

fn nothing() -> Result<Relation, Error> {
    Ok(Relation {
        rows: Rows::Plan(LogicalPlanBuilder::empty(true).build()?),
        columns: Vec::new(),
        searches: Vec::new(),
    })
}

impl Binder<'_> {
    pub(super) fn from(&mut self, tables: &[ast::TableWithJoins]) -> Result<Relation, Error> {
        let Some((first, others)) = tables.split_first() else { return nothing() };
        others.iter().try_fold(self.joins(first)?, |left, next| {
            let right = self.joins(next)?;
            self.join(left, right, JoinType::Inner, &JoinConstraint::None)
        })
    }

    fn joins(&mut self, table: &ast::TableWithJoins) -> Result<Relation, Error> {
        use JoinOperator::*;
        table.joins.iter().try_fold(self.table(&table.relation)?, |left, join| {
            let (kind, constraint) = match &join.join_operator {
                Join(on) | Inner(on) | CrossJoin(on) | StraightJoin(on) => (JoinType::Inner, on),
                Left(on) | LeftOuter(on) => (JoinType::Left, on),
                Right(on) | RightOuter(on) => (JoinType::Right, on),
                _ => return Err(Error::unsupported("this kind of join")),
            };
            let right = self.table(&join.relation)?;
            self.join(left, right, kind, constraint)
        })
    }

    fn join(
        &mut self,
        mut left: Relation,
        mut right: Relation,
        kind: JoinType,
        constraint: &JoinConstraint,
    ) -> Result<Relation, Error> {
        let (mut conditions, mut columns) = (Vec::new(), Vec::new());
        let shared = match constraint {
            JoinConstraint::Using(shared) => &shared[..],
            JoinConstraint::Natural => {
                return Err(Error::unsupported("NATURAL JOIN; name the columns with USING"));
            }
            JoinConstraint::UsingAlias(..) => return Err(Error::unsupported("an alias after USING")),
            JoinConstraint::On(_) | JoinConstraint::None => &[],
        };
        for name in shared {
            let name = names(name).join(".");
            let take = |side: &mut Relation| {
                let found = self
                    .find(&side.columns, None, &name)?
                    .ok_or_else(|| Fault::UnknownColumn.with(format!("Unknown column '{name}' in USING")))?;
                side.columns
                    .iter_mut()
                    .filter(|column| column.term.expr == found.term.expr)
                    .for_each(|column| column.sight = Sight::Joined);
                Ok::<_, Error>(found)
            };
            let (own, other) = (take(&mut left)?, take(&mut right)?);
            conditions.push(compare(own.term.clone(), Operator::Eq, other.term.clone(), self.zone)?.expr);
            columns.push(Named { table: None, ..if kind == JoinType::Right { other } else { own } });
        }
        columns.extend(left.columns.into_iter().chain(right.columns));
        let searches = [left.searches, right.searches].concat();
        if let JoinConstraint::On(on) = constraint {
            let scope = Scope { columns: columns.clone(), searches: searches.clone(), ..Scope::default() };
            conditions.push(self.within(scope, |binder| binder.condition(on))?.expr);
        }
        let other = right.rows.plan()?.build()?;
        let rows = left.rows.then(|plan| {
            if conditions.is_empty() { plan.cross_join(other) } else { plan.join_on(other, kind, conditions) }
        })?;
        Ok(Relation { rows, columns, searches })
    }

    fn table(&mut self, factor: &TableFactor) -> Result<Relation, Error> {
        match factor {
            TableFactor::Table {
                name, alias, args: None, version: None, sample: None, partitions, ..
            } if partitions.is_empty() => {
                let (parts, alias) = (names(name), alias.as_ref().map(|alias| &*alias.name.value));
                let defined = self.with.iter().rposition(|cte| parts == [&cte.alias.name.value]);
                match (&parts[..], defined) {
                    ([name], Some(at)) => {
                        // It sees neither itself, nor those after it, nor the query that uses it.
                        let (later, scopes) = (self.with.split_off(at), std::mem::take(&mut self.scopes));
                        let relation =
                            self.derived(&later[0].query, alias.unwrap_or(name), &later[0].alias.columns);
                        self.with.extend(later);
                        self.scopes = scopes;
                        relation
                    }
                    ([name], _) if name.eq_ignore_ascii_case("dual") => nothing(),
                    ([name], _) => self.logstore(name, alias),
                    ([schema, name], _) => {
                        self.lexed.request.check_schema(schema).and_then(|()| self.logstore(name, alias))
                    }
                    _ => Err(Error::unsupported(format!("the table {name}"))),
                }
            }
            TableFactor::Derived { lateral: false, subquery, alias, sample: None } => match alias {
                Some(alias) => self.derived(subquery, &alias.name.value, &alias.columns),
                None => self.derived(subquery, "", &[]),
            },
            TableFactor::NestedJoin { table_with_joins, alias: None } => self.joins(table_with_joins),
            _ => Err(Error::unsupported("anything in FROM but logstores, subqueries and joins")),
        }
    }

    fn derived(
        &mut self,
        query: &ast::Query,
        alias: &str,
        headings: &[ast::TableAliasColumnDef],
    ) -> Result<Relation, Error> {
        let mut relation = self.query(query, None)?;
        if !headings.is_empty() && headings.len() != relation.columns.len() {
            return Err(Fault::ValueCount
                .with(format!("'{alias}' has another number of columns than of names for them")));
        }
        for (at, column) in relation.columns.iter_mut().enumerate() {
            column.table = Some(alias.into());
            if let Some(heading) = headings.get(at) {
                column.heading = Heading::Named(heading.name.value.clone());
            }
        }
        Ok(relation)
    }

    /// Its place among the plan's logstores.
    fn mention(&mut self, name: &str) -> Result<usize, Error> {
        if let Some(known) = self.logstores.iter().position(|(logstore, _)| logstore.name == name) {
            return Ok(known);
        }
        let logstore = self.lexed.request.logstore(self.logs, name)?;
        self.logstores.push((logstore.clone(), logstore.snapshot()));
        Ok(self.logstores.len() - 1)
    }

    fn logstore(&mut self, name: &str, alias: Option<&str>) -> Result<Relation, Error> {
        self.count_block()?;
        let (place, alias, zone) = (self.mention(name)?, alias.unwrap_or(name), self.zone);
        let (logstore, snapshot) = &self.logstores[place];
        let (fields, definition) = (snapshot.fields.clone(), logstore.definition());
        let (table, count, mut inputs) = (format!("t{}", self.blocks), self.lexed.searches.len(), Vec::new());
        let mut input = |input: Input, ty: Type| {
            let column = self.new_column(Some(&table), ty);
            inputs.push((name_of(&column).to_owned(), ty, input));
            column
        };
        let named = |name: &str, term, sight| Named {
            table: Some(alias.into()),
            heading: Heading::Named(name.into()),
            term,
            sight,
        };

        let seconds = input(Input::Stored(Source::Seconds), Type::Int);
        let mut time =
            dates::local(input(Input::Stored(Source::Microseconds), Type::Int), Type::MOMENT, zone)?;
        let whole = Arithmetic::Multiply.of(seconds.clone(), Term::int(calendar::SECOND))?;
        time.whole = Some(dates::local(whole, Type::DateTime(Some(0)), zone)?.into());
        let field = |field: &crate::Field| {
            named(
                &field.name,
                input(Input::Stored(Source::Field(field.clone())), Type::of(field.kind)),
                Sight::Plain,
            )
        };
        let mut columns: Vec<_> = fields.iter().map(field).collect();
        columns.insert(
            definition.time_place.min(columns.len()),
            named(definition.time_name(), time.clone(), Sight::Plain),
        );
        columns.extend([named(TIME, time, Sight::Hidden), named(SECONDS, seconds, Sight::Hidden)]);
        let searches: Vec<_> = (0..count).map(|search| input(Input::Search(search), Type::Bool)).collect();

        let mut leaf = Leaf::new(table, place, inputs);
        leaf.filters.extend(self.lexed.request.search.as_ref().map(|_| searches[0].expr.clone()));
        Ok(Relation { rows: Rows::Leaf(leaf), columns, searches: vec![(alias.into(), searches)] })
    }
}
