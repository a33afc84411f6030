//! Turns sqlparser's tree into [`Block`]s, in the order in which the server numbers its selects.

use sqlparser::ast::{
    Distinct, Expr, GroupByExpr, JoinConstraint, JoinOperator, LimitClause, OrderByExpr, OrderByKind,
    OrderBySort, Query, Select, SelectItem, SetExpr, TableFactor, TableWithJoins, Visit,
};

use super::block::{Block, ColumnRef, Filter, Origin, SortKey, Source, Subquery};
use super::filter::{Contents, column, conjuncts, number, survey};
use crate::{Lexer, Syntax, TableName, shape};

/// What `LIMIT ?` is taken to be.
const UNKNOWN_LIMIT: u64 = 100;

/// For a query that cannot be parsed: only its LIMIT, without which a scan that ends early would be refused.
pub(super) fn of_tokens(sql: &[u8], syntax: Syntax) -> Block {
    let mut lexer = Lexer::new(sql, syntax);
    let limit = lexer.seek(&["LIMIT"]).map(|_| {
        let counts = lexer.take(3).step_by(2).filter_map(|token| shape::count(token.text(sql)));
        counts.fold(0, u64::saturating_add).max(1)
    });
    Block { limit, limit_unknown: limit.is_some(), ..Block::default() }
}

pub(super) fn of(query: &Query) -> Vec<Block> {
    let mut builder = Builder::default();
    builder.nested(|builder, root| builder.query(query, root));
    builder.blocks
}

#[derive(Default)]
struct Builder {
    blocks: Vec<Block>,
    /// The common table expressions in scope, innermost last.
    ctes: Vec<(String, Origin)>,
}

impl Builder {
    fn nested(&mut self, fill: impl FnOnce(&mut Self, &mut Block)) -> usize {
        let position = self.blocks.len();
        self.blocks.push(Block::default());
        let mut block = Block::default();
        fill(self, &mut block);
        self.blocks[position] = block;
        position
    }

    fn query(&mut self, query: &Query, block: &mut Block) {
        let outer_ctes = self.ctes.len();
        for (with, cte) in
            query.with.iter().flat_map(|with| with.cte_tables.iter().map(move |cte| (with, cte)))
        {
            let name = &cte.alias.name.value;
            if with.recursive {
                self.ctes.push((name.clone(), Origin::Other));
            }
            let position = self.nested(|builder, block| builder.query(&cte.query, block));
            self.ctes.push((name.clone(), Origin::Block(position)));
        }
        self.body(&query.body, block);
        if let Some(OrderByKind::Expressions(keys)) = query.order_by.as_ref().map(|order| &order.kind) {
            self.order(keys, query.body.as_select().map_or(&[], |select| &select.projection), block);
        }
        let fetch = query.fetch.as_ref().and_then(|fetch| fetch.quantity.as_ref());
        match &query.limit_clause {
            Some(LimitClause::OffsetCommaLimit { offset, limit }) => {
                set_limit(block, Some(limit), Some(offset))
            }
            Some(LimitClause::LimitOffset { limit, offset, .. }) => {
                set_limit(block, limit.as_ref().or(fetch), offset.as_ref().map(|offset| &offset.value));
            }
            None => set_limit(block, fetch, None),
        }
        self.ctes.truncate(outer_ctes);
    }

    fn body(&mut self, body: &SetExpr, block: &mut Block) {
        match body {
            SetExpr::Select(select) => self.select(select, block),
            SetExpr::Query(query) => self.query(query, block),

            SetExpr::SetOperation { .. } => {
                // A chain of unions is as deep as it is long.
                let mut pending = vec![body];
                while let Some(branch) = pending.pop() {
                    match branch {
                        SetExpr::SetOperation { left, right, .. } => pending.extend([&**right, &**left]),
                        _ => block.branches.push(self.nested(|builder, block| builder.body(branch, block))),
                    }
                }
            }
            _ => {}
        }
    }

    fn select(&mut self, select: &Select, block: &mut Block) {
        let output = self.expressions(&select.projection, true, block);
        for tables in &select.from {
            self.joins(tables, false, block);
        }
        self.condition(select.selection.as_ref(), block);
        let having = self.expressions(&select.having, false, block);
        block.aggregates = output.totals || output.extremes || having.totals || having.extremes;
        if output.extremes && !output.totals && !having.totals {
            block.extremes = output.columns;
        }
        (block.windows, block.has_having) = (output.windows, select.having.is_some());
        block.computes = select.projection.iter().any(|item| {
            !matches!(item, SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..))
                && output_column(item).is_none()
        });
        if let GroupByExpr::Expressions(keys, _) = &select.group_by {
            block.groups = keys.iter().map(|key| key_column(key, &select.projection)).collect();
        }
        if select.distinct == Some(Distinct::Distinct) && !block.is_grouped() && !block.aggregates {
            block.distinct = true;
            block.groups = select.projection.iter().map(output_column).collect();
        }
        if let Some(modifiers) = &select.select_modifiers {
            (block.counts_all, block.no_cache) = (modifiers.sql_calc_found_rows, modifiers.sql_no_cache);
        }
    }

    fn order(&mut self, keys: &[OrderByExpr], projection: &[SelectItem], block: &mut Block) {
        for key in
            keys.iter().filter(|key| !matches!(&key.expr, Expr::Value(_)) || number(&key.expr).is_some())
        {
            self.expressions(&key.expr, false, block);
            let descending = key.options.sort == Some(OrderBySort::Desc);
            block.order.push(SortKey { column: key_column(&key.expr, projection), descending });
        }
    }

    fn condition(&mut self, condition: Option<&Expr>, block: &mut Block) {
        if let Some(condition) = condition {
            block.filters.extend(conjuncts(condition));
            self.expressions(condition, false, block);
        }
    }

    /// Adds the subqueries in `node` to `block`.
    fn expressions(&mut self, node: &impl Visit, in_output: bool, block: &mut Block) -> Contents {
        survey(node, &mut |query, exists| {
            let position = self.nested(|builder, inner| {
                builder.query(query, inner);
                inner.limit = inner.limit.or(exists.then_some(1));
            });
            block.subqueries.push(Subquery { block: position, in_output });
        })
    }

    fn joins(&mut self, tables: &TableWithJoins, optional: bool, block: &mut Block) {
        use JoinOperator::{CrossJoin, Inner, Join, Left, LeftOuter, Right, RightOuter, StraightJoin};
        let first = block.sources.len();
        self.source(&tables.relation, optional, block);
        for join in &tables.joins {
            let joined = block.sources.len();
            self.source(
                &join.relation,
                optional || matches!(join.join_operator, Left(_) | LeftOuter(_)),
                block,
            );
            let (Join(on) | Inner(on) | Left(on) | LeftOuter(on) | Right(on) | RightOuter(on)
            | CrossJoin(on) | StraightJoin(on)) = &join.join_operator
            else {
                continue;
            };
            match on {
                JoinConstraint::On(condition) => self.condition(Some(condition), block),
                JoinConstraint::Using(names) | JoinConstraint::UsingAlias(names, _) => {
                    for name in names.iter().filter_map(|name| name.0.last()?.as_ident()) {
                        let side = |source: &Source| ColumnRef {
                            qualifier: Some(source.alias.clone()),
                            name: name.value.clone(),
                        };
                        block
                            .filters
                            .push(Filter::Join(side(&block.sources[first]), side(&block.sources[joined])));
                    }
                }
                JoinConstraint::Natural | JoinConstraint::None => {}
            }
        }
    }

    /// Adds at least one source to `block`.
    fn source(&mut self, factor: &TableFactor, optional: bool, block: &mut Block) {
        let (alias, name, origin) = match factor {
            TableFactor::NestedJoin { table_with_joins, .. } => {
                return self.joins(table_with_joins, optional, block);
            }
            TableFactor::Table { name, alias, args: None, .. } => {
                let mut parts = name.0.iter().rev().filter_map(|part| Some(part.as_ident()?.value.clone()));
                let table = TableName { name: parts.next().unwrap_or_default(), database: parts.next() };
                let cte = self.ctes.iter().rfind(|(name, _)| table.database.is_none() && *name == table.name);
                let origin = match cte {
                    Some((_, origin)) => origin.clone(),
                    None if table.database.is_none() && table.name.eq_ignore_ascii_case("dual") => {
                        Origin::Other
                    }
                    None => Origin::Table(table.clone()),
                };
                (alias, table.name, origin)
            }
            TableFactor::Derived { subquery, alias, .. } => (
                alias,
                String::new(),
                Origin::Block(self.nested(|builder, block| builder.query(subquery, block))),
            ),
            TableFactor::JsonTable { alias, .. } => (alias, String::new(), Origin::Other),
            _ => (&None, String::new(), Origin::Other),
        };
        let alias = alias.as_ref().map_or(name, |alias| alias.name.value.clone());
        block.sources.push(Source { alias, origin, optional });
    }
}

fn set_limit(block: &mut Block, limit: Option<&Expr>, offset: Option<&Expr>) {
    block.limit_unknown = limit.into_iter().chain(offset).any(|count| number(count).is_none());
    let Some(limit) = limit.map(|limit| number(limit).unwrap_or(UNKNOWN_LIMIT)) else { return };
    block.offset = offset.and_then(number).unwrap_or(0);
    block.limit = Some(if limit == 0 { 0 } else { limit.saturating_add(block.offset) });
}

fn output_column(item: &SelectItem) -> Option<ColumnRef> {
    match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => column(expr),
        _ => None,
    }
}

/// The column behind an ORDER BY or GROUP BY key, which may be a position or an alias in the select list.
fn key_column(key: &Expr, projection: &[SelectItem]) -> Option<ColumnRef> {
    if let Some(position) = number(key) {
        return output_column(projection.get(usize::try_from(position).ok()?.checked_sub(1)?)?);
    }
    let key = column(key)?;
    let aliased = projection.iter().find(|item| {
        matches!(item, SelectItem::ExprWithAlias { alias, .. }
            if key.qualifier.is_none() && alias.value.eq_ignore_ascii_case(&key.name))
    });
    aliased.map_or(Some(key), output_column)
}
