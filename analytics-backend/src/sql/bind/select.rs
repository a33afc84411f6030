//! One SELECT, clause by clause.

use datafusion::logical_expr::Operator;
use sqlparser::ast::{self, Distinct, GroupByExpr, SelectItem, SelectItemQualifiedWildcardKind};

use super::from::names;
use super::query::Ending;
use super::{Binder, Heading, Named, Relation, Rows, Scope, Sight, name_of};
use crate::sql::values::{Term, Type};
use crate::{Error, Fault};

impl Binder<'_> {
    pub(super) fn select(&mut self, select: &ast::Select, ending: Ending<'_>) -> Result<Relation, Error> {
        let has_foreign_clause = select.top.is_some()
            || select.qualify.is_some()
            || !(select.cluster_by.is_empty()
                && select.distribute_by.is_empty()
                && select.sort_by.is_empty()
                && select.lateral_views.is_empty()
                && select.connect_by.is_empty())
            || matches!(select.distinct, Some(Distinct::On(_)));
        match () {
            () if select.into.is_some() => return Err(Error::unsupported("SELECT ... INTO")),
            () if select.select_modifiers.as_ref().is_some_and(|all| all.sql_calc_found_rows) => {
                return Err(Error::unsupported("SQL_CALC_FOUND_ROWS"));
            }
            () if has_foreign_clause => return Err(Error::unsupported("clauses that MySQL does not have")),
            () => {}
        }
        let Relation { rows, columns, searches } = self.from(&select.from)?;
        let scope =
            Scope { columns, searches, named_windows: select.named_window.clone(), ..Scope::default() };
        self.within(scope, |binder| binder.clauses(select, rows, ending))
    }

    fn clauses(
        &mut self,
        select: &ast::Select,
        mut rows: Rows,
        ending: Ending<'_>,
    ) -> Result<Relation, Error> {
        if let Some(condition) = &select.selection {
            self.scope().is_in_where = true;
            rows = self.filter(rows, condition)?;
            self.scope().is_in_where = false;
        }
        (self.scope().aggregates, self.scope().windows) = (Some(Vec::new()), Some(Vec::new()));
        let mut results = self.results(select)?;
        self.scope().aliases = results.clone();
        let mut order = self.order(ending.order)?;
        let mut windows = self.scope().windows.take().unwrap_or_default();
        let keys = self.keys(&select.group_by)?;
        let mut having = select.having.as_ref().map(|having| self.having(having, &keys)).transpose()?;
        let aggregates = self.scope().aggregates.take().unwrap_or_default();

        if !keys.is_empty() || !aggregates.is_empty() {
            let mut grouping;
            (rows, grouping) = self.group(rows, keys.clone(), aggregates)?;
            grouping.later.extend(windows.iter().map(|(_, column)| name_of(column).to_owned()));
            if order.is_empty() && select.distinct != Some(Distinct::Distinct) {
                // MariaDB sorts groups, and programs have come to rely on it.
                order = keys.into_iter().map(|key| (key, true)).collect();
            }
            let terms = results
                .iter_mut()
                .map(|result| &mut result.term)
                .chain(order.iter_mut().map(|(term, _)| term))
                .chain(&mut having);
            for term in terms {
                *term = grouping.term(term.clone())?;
            }
            for (call, _) in &mut windows {
                *call = grouping.expr(call.clone())?;
            }
        }
        if let Some(having) = having {
            rows = rows.filter(having.expr)?;
        }
        for (call, column) in windows {
            rows = rows.then(|plan| plan.window([call.alias(name_of(&column))]))?;
        }
        if select.distinct == Some(Distinct::Distinct) {
            let grouping;
            (rows, grouping) =
                self.group(rows, results.iter().map(|result| result.term.clone()).collect(), Vec::new())?;
            for term in results
                .iter_mut()
                .map(|result| &mut result.term)
                .chain(order.iter_mut().map(|(term, _)| term))
            {
                *term = grouping.term(term.clone())?;
            }
        }
        self.finish(rows, results, order, ending)
    }

    fn filter(&mut self, mut rows: Rows, condition: &ast::Expr) -> Result<Rows, Error> {
        let parts = super::expression::chain(condition, &ast::BinaryOperator::And)
            .into_iter()
            .map(|part| self.conjunct(part));
        let parts = parts.collect::<Result<Vec<_>, _>>()?;
        let (simple, others): (Vec<_>, Vec<_>) =
            parts.into_iter().partition(|part| crate::sql::leaf::Leaf::can_evaluate(&part.expr));
        for parts in [simple, others].into_iter().filter(|parts| !parts.is_empty()) {
            rows = self.correlated(rows, Term::joined(parts, Operator::And)?.expr)?;
        }
        Ok(rows)
    }

    fn results(&mut self, select: &ast::Select) -> Result<Vec<Named>, Error> {
        let (mut results, spans) = (Vec::new(), self.lexed.results(select.select_token.0.span));
        let named = |heading, term: Term| {
            Ok::<_, Error>(Named { table: None, heading, term: term.settled()?, sight: Sight::Plain })
        };
        for (at, item) in select.projection.iter().enumerate() {
            let table = match item {
                SelectItem::ExprWithAlias { expr, alias } => {
                    results.push(named(Heading::Named(alias.value.clone()), self.value(expr)?)?);
                    continue;
                }
                SelectItem::UnnamedExpr(expr) => {
                    let heading = match expr {
                        ast::Expr::Identifier(name) => Heading::Named(name.value.clone()),
                        ast::Expr::CompoundIdentifier(parts) => {
                            Heading::Named(parts[parts.len() - 1].value.clone())
                        }
                        ast::Expr::Value(value)
                            if let ast::Value::SingleQuotedString(text) = &value.value =>
                        {
                            Heading::Named(text.clone())
                        }
                        _ => Heading::Tokens(spans.get(at).cloned().unwrap_or_default()),
                    };
                    results.push(named(heading, self.value(expr)?)?);
                    continue;
                }
                SelectItem::Wildcard(_) => None,
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), _) => {
                    names(table).pop()
                }
                _ => return Err(Error::unsupported(item)),
            };
            let is_wanted = |column: &&Named| match table {
                Some(_) => column.table.as_deref() == table && column.sight != Sight::Hidden,
                None => column.sight == Sight::Plain,
            };
            let before = results.len();
            for column in self.scope().columns.iter().filter(is_wanted) {
                results.push(named(column.heading.clone(), column.term.clone())?);
            }
            if results.len() == before {
                return Err(Fault::UnknownTable.with(format!("Unknown table '{}'", table.unwrap_or("*"))));
            }
            crate::limits::check(
                "the number of a query's results",
                results.len(),
                crate::limits::QUERY_RESULTS,
            )?;
        }
        crate::limits::check("the number of a query's results", results.len(), crate::limits::QUERY_RESULTS)
            .map(|()| results)
    }

    /// A number stands for the result at that place.
    fn value_or_result(&mut self, expr: &ast::Expr) -> Result<Term, Error> {
        let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(place, _), .. }) = expr else {
            return self.value(expr);
        };
        let result =
            place.parse::<usize>().ok().and_then(|place| self.scope().aliases.get(place.checked_sub(1)?));
        result
            .map(|result| result.term.clone())
            .ok_or_else(|| Fault::UnknownColumn.with(format!("Unknown column '{place}'")))
    }

    /// Each term, and whether it ascends.
    pub(super) fn order(&mut self, order: &[ast::OrderByExpr]) -> Result<Vec<(Term, bool)>, Error> {
        let mut terms = Vec::new();
        for ast::OrderByExpr { expr, options, .. } in order {
            if options.nulls_first.is_some() {
                return Err(Error::unsupported("NULLS FIRST or NULLS LAST; sort by `x IS NULL` first"));
            }
            self.scope().prefers_aliases = matches!(expr, ast::Expr::Identifier(_));
            terms.push((self.value_or_result(expr)?, options.sort != Some(ast::OrderBySort::Desc)));
        }
        self.scope().prefers_aliases = false;
        Ok(terms)
    }

    fn keys(&mut self, group_by: &GroupByExpr) -> Result<Vec<Term>, Error> {
        let GroupByExpr::Expressions(keys, _) = group_by else {
            return Err(Error::unsupported("GROUP BY ALL"));
        };
        let aggregates = self.scope().aggregates.take().unwrap_or_default();
        let keys =
            keys.iter().map(|key| self.value_or_result(key)?.settled()).collect::<Result<Vec<_>, _>>()?;
        let is_aggregate = |name: &str| aggregates.iter().any(|(_, column)| name_of(column) == name);
        if keys.iter().flat_map(|key| key.expr.column_refs()).any(|column| is_aggregate(&column.name)) {
            return Err(Fault::Ungrouped.with("Can't group on an aggregate"));
        }
        self.scope().aggregates = Some(aggregates);
        Ok(keys)
    }

    /// Here a result's name comes before a column's, unless that column is one of the `keys`.
    fn having(&mut self, condition: &ast::Expr, keys: &[Term]) -> Result<Term, Error> {
        let scope = self.scope();
        let grouped =
            scope.columns.iter().filter(|column| keys.iter().any(|key| key.expr == column.term.expr));
        let grouped: Vec<_> = grouped.cloned().collect();
        for alias in std::mem::take(&mut scope.aliases) {
            if self.find(&grouped, None, alias.heading.text(self.lexed)).is_ok_and(|column| column.is_none())
            {
                self.scope().aliases.push(alias);
            }
        }
        self.scope().prefers_aliases = true;
        self.value(condition)?.to(Type::Bool)
    }
}
