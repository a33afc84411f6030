//! SELECT, and the clauses that UPDATE and DELETE share with it.

use sqlparser::ast::{self, GroupByExpr, LimitClause, OrderByKind, SelectItem, SetExpr};

use super::expression::{arguments, check_has_order, slot_in};
use super::{Compiler, SELECT, Scope, forbid, last_part, parts};
use crate::error::{self, Refusal};
use crate::kv_sql::expr::{Expr, Function};
use crate::kv_sql::program::{Heading, Output, Search, Select, Total};
use crate::kv_sql::unsupported;
use crate::kv_sql::value::Value;

/// Bounds a row of the result, each of whose values may be as long as any.
const MAX_OUTPUTS: usize = 64;
const INCR: &str = "SELECT kv.incr('views', 1)";
const COUNT: &str = "SELECT COUNT(*) FROM kv.ranks WHERE board = 'weekly'";

impl Compiler<'_> {
    pub(super) fn select(&mut self, query: &ast::Query) -> Result<Select, Refusal> {
        let SetExpr::Select(select) = &*query.body else {
            return Err(unsupported("UNION and its like", SELECT));
        };
        let is_grouped = !matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty());
        let is_foreign = query.for_clause.is_some()
            || select.top.is_some()
            || select.qualify.is_some()
            || !(select.lateral_views.is_empty()
                && select.connect_by.is_empty()
                && select.named_window.is_empty())
            || !(select.cluster_by.is_empty()
                && select.distribute_by.is_empty()
                && select.sort_by.is_empty());
        let cas = "UPDATE kv.items SET v = 'new' WHERE k = 'a' AND version = 7";
        forbid(&[(!query.locks.is_empty(), "locks")], cas)?;
        let is_distinct = select.distinct.as_ref().is_some_and(|distinct| *distinct != ast::Distinct::All);
        let boards = "SELECT board, members FROM kv.boards";
        forbid(
            &[(is_grouped || select.having.is_some(), "GROUP BY and HAVING"), (is_distinct, "DISTINCT")],
            boards,
        )?;
        let (has_with, has_into) = (query.with.is_some(), select.into.is_some());
        let features = [
            (has_with, "WITH"),
            (has_into, "INTO"),
            (query.fetch.is_some(), "FETCH"),
            (is_foreign, "this clause"),
        ];
        forbid(&features, SELECT)?;

        let scope = self.scope(&select.from)?;
        let mut outputs = Vec::new();
        for (index, item) in select.projection.iter().enumerate() {
            self.item(index, item, scope, &mut outputs)?;
        }
        let has = |wanted: fn(&Output) -> bool| outputs.iter().any(|(output, _)| wanted(output));
        let mixes = has(|output| matches!(output, Output::Total(..)))
            && has(|output| matches!(output, Output::Value(expr) if expr.columns() != 0));
        forbid(&[(mixes, "a column beside a total")], COUNT)?;
        forbid(&[(outputs.len() > MAX_OUTPUTS, &format!("more than {MAX_OUTPUTS} columns"))], SELECT)?;
        let is_bare = scope.table.is_none() && select.selection.is_none() && self.depth == 0;
        let is_alone = is_bare && !has(|output| matches!(output, Output::Total(..)));
        forbid(&[(!is_alone && has(|output| matches!(output, Output::Increment(_))), "incr here")], INCR)?;

        let order = match query.order_by.as_ref().map(|order| &order.kind) {
            None => &[][..],
            Some(OrderByKind::Expressions(keys)) => keys,
            Some(_) => return Err(unsupported("this ORDER BY", SELECT)),
        };
        let (limit, offset) = match &query.limit_clause {
            None => (None, None),
            Some(LimitClause::OffsetCommaLimit { offset, limit }) => (Some(limit), Some(offset)),
            Some(LimitClause::LimitOffset { limit, offset, .. }) => {
                (limit.as_ref(), offset.as_ref().map(|offset| &offset.value))
            }
        };
        let search = Search {
            offset: offset.map(|offset| self.expr(offset, Scope::default())).transpose()?,
            ..self.search(scope, &select.selection, order, limit, &outputs)?
        };
        let counts_all =
            select.select_modifiers.as_ref().is_some_and(|modifiers| modifiers.sql_calc_found_rows);
        Ok(Select { search, alias: scope.alias.to_owned(), outputs, counts_all })
    }

    fn item(
        &mut self,
        index: usize,
        item: &SelectItem,
        scope: Scope<'_>,
        outputs: &mut Vec<(Output, Heading)>,
    ) -> Result<(), Refusal> {
        let (expr, heading) = match item {
            SelectItem::ExprWithAlias { expr, alias } => (
                expr,
                slot_in(&alias.value).map_or_else(|| Heading::Name(alias.value.clone()), Heading::Slot),
            ),
            SelectItem::UnnamedExpr(expr @ ast::Expr::Identifier(name)) => {
                (expr, Heading::Name(name.value.clone()))
            }
            SelectItem::UnnamedExpr(expr @ ast::Expr::CompoundIdentifier(names)) => {
                (expr, Heading::Name(names.last().map(|name| name.value.clone()).unwrap_or_default()))
            }
            SelectItem::UnnamedExpr(expr) => {
                (expr, self.slot(expr).map_or(Heading::Item(index), Heading::Slot))
            }
            _ => {
                let is_own = match item {
                    SelectItem::QualifiedWildcard(
                        ast::SelectItemQualifiedWildcardKind::ObjectName(name),
                        _,
                    ) => last_part(name).eq_ignore_ascii_case(scope.alias),
                    item => matches!(item, SelectItem::Wildcard(_)),
                };
                let table = scope.table.filter(|_| is_own).ok_or_else(|| unsupported("this `*`", SELECT))?;
                let fields = table.fields().into_iter().enumerate().take(table.visible());
                self.nodes += table.visible();
                outputs.extend(fields.map(|(at, field)| {
                    (Output::Value(Expr::column(table, at)), Heading::Name(field.name.into()))
                }));
                return Ok(());
            }
        };
        outputs.push((self.output(expr, scope)?, heading));
        Ok(())
    }

    fn output(&mut self, expr: &ast::Expr, scope: Scope<'_>) -> Result<Output, Refusal> {
        let ast::Expr::Function(call) = expr else { return self.expr(expr, scope).map(Output::Value) };
        let name = last_part(&call.name).to_ascii_lowercase();
        let total = match (&*name, &parts(&call.name)[..]) {
            ("incr", [_] | [_, _]) => {
                let given = arguments(call).filter(|given| (1..=3).contains(&given.len()));
                let given = given.ok_or_else(|| unsupported("these arguments of incr", INCR))?;
                return self.exprs(given, scope).map(Output::Increment);
            }
            ("count", [_]) => Total::Count,
            ("sum", [_]) => Total::Sum,
            ("min", [_]) => Total::Min,
            ("max", [_]) => Total::Max,
            _ => return self.expr(expr, scope).map(Output::Value),
        };
        match arguments(call).as_deref() {
            Some([argument]) => {
                let argument = self.expr(argument, scope)?;
                if matches!(total, Total::Min | Total::Max) {
                    check_has_order(&argument)?;
                }
                Ok(Output::Total(total, argument))
            }
            _ if call.to_string().eq_ignore_ascii_case("count(*)") => {
                Ok(Output::Total(total, Expr::Value(Value::Integer(1))))
            }
            _ => Err(unsupported("this total", COUNT)),
        }
    }

    /// ORDER BY may name the `outputs`.
    pub(super) fn search(
        &mut self,
        scope: Scope<'_>,
        filter: &Option<ast::Expr>,
        keys: &[ast::OrderByExpr],
        limit: Option<&ast::Expr>,
        outputs: &[(Output, Heading)],
    ) -> Result<Search, Refusal> {
        let mut search = Search { table: scope.table, ..Search::default() };
        let mut pending: Vec<_> =
            filter.iter().map(|filter| self.expr(filter, scope)).collect::<Result<_, _>>()?;
        while let Some(condition) = pending.pop() {
            match condition {
                Expr::Apply(Function::And, parts) => pending.extend(parts.into_iter().rev()),
                condition => search.conditions.push(condition),
            }
        }
        forbid(&[(keys.len() > MAX_OUTPUTS, &format!("more than {MAX_OUTPUTS} sort keys"))], SELECT)?;
        for key in keys {
            forbid(&[(key.options.nulls_first.is_some(), "NULLS FIRST or LAST")], SELECT)?;
            let is_named = |heading: &Heading, wanted: &str| matches!(heading, Heading::Name(name) if name.eq_ignore_ascii_case(wanted));
            let output = match &key.expr {
                ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(position, _), .. }) => {
                    let output = position.parse().ok().and_then(|at: usize| outputs.get(at.checked_sub(1)?));
                    let unknown =
                        || error::UNKNOWN_COLUMN.with(format!("Unknown column '{position}' in 'ORDER BY'"));
                    Some(output.ok_or_else(unknown)?)
                }
                ast::Expr::Identifier(name) => {
                    outputs.iter().find(|(_, heading)| is_named(heading, &name.value))
                }
                _ => None,
            };
            let expr = match output {
                Some((Output::Value(expr), _)) => expr.clone(),
                // There is only one row.
                Some(_) => continue,
                None => self.expr(&key.expr, scope)?,
            };
            check_has_order(&expr)?;
            self.nodes += expr.cost().0;
            search.order.push((expr, key.options.sort == Some(ast::OrderBySort::Desc)));
        }
        search.limit = limit.map(|limit| self.expr(limit, Scope::default())).transpose()?;
        Ok(search)
    }
}
