//! Reads `EXPLAIN FORMAT=JSON` from MariaDB and from MySQL (its format version 1).
//!
//! Both nest tables inside operations whose names differ and grow with each release. The reader therefore acts on
//! the keys that it knows and looks through all others.

use serde_json::Value;

use super::cost::WIDE_RANGE;
use super::scope::Scope;
use super::terms::{EQUAL_SHARE, Terms};
use super::{Access, Plan, Sort, Step, Subplan};
use crate::analysis::block::{Block, Origin};
use crate::catalog::{Catalog, quote};
use crate::{Analysis, Syntax, TableName};

pub(super) fn read<'a>(json: &str, analysis: &'a Analysis, catalog: Catalog<'a>) -> Option<Plan<'a>> {
    Some(Reader { analysis, catalog }.block(&query_block(json)?, true).plan)
}

fn query_block(json: &str) -> Option<Value> {
    serde_json::from_str::<Value>(&repair(json)).ok()?.get_mut("query_block").map(Value::take)
}

/// What a server's plan says of each table that it reads, those of subqueries included.
pub fn planned_tables(json: &str) -> Vec<Value> {
    fn gather(node: &Value, tables: &mut Vec<Value>) {
        tables.extend(node["table_name"].is_string().then(|| node.clone()));
        let members = node.as_object().into_iter().flat_map(|members| members.values());
        members.chain(node.as_array().into_iter().flatten()).for_each(|inner| gather(inner, tables));
    }
    let mut tables = Vec::new();
    gather(&query_block(json).unwrap_or_default(), &mut tables);
    tables
}

/// MariaDB 10 prints the literals in a condition as SQL, without escaping them for JSON. It gives each member a
/// line of its own, which shows where such a string really ends.
fn repair(json: &str) -> String {
    if serde_json::from_str::<serde::de::IgnoredAny>(json).is_ok() {
        return json.to_owned();
    }
    let lines = json.lines().map(|line| {
        let Some((key, value)) = line.split_once("\": \"") else { return line.to_owned() };
        let comma = if value.ends_with("\",") { "," } else { "" };
        let value = value.strip_suffix(comma).and_then(|value| value.strip_suffix('"')).unwrap_or(value);
        format!("{key}\": {}{comma}", Value::from(value))
    });
    lines.collect()
}

/// One query block of the JSON, flattened.
#[derive(Default)]
struct Parts<'j> {
    /// Each table, with MariaDB's join buffer if it has one.
    tables: Vec<(&'j Value, Option<&'j Value>)>,
    branches: Vec<&'j Value>,
    subqueries: Vec<&'j Value>,
    sort: Option<Sort>,
    temporary: bool,
    recurses: bool,
}

impl<'j> Parts<'j> {
    fn collect(&mut self, node: &'j Value) {
        let items = |value: &'j Value| value.as_array().into_iter().flatten();
        items(node).for_each(|item| self.collect(item));
        for (key, value) in node.as_object().into_iter().flatten() {
            self.sort = self.sort.max(sort_of(key, value, node));
            self.temporary |= key == "temporary_table" || key == "using_temporary_table" && value == true;
            self.recurses |= key == "recursive_union" || key == "recursive" && value == true;
            match key.as_str() {
                "table" => {
                    if value["table_name"].is_string() {
                        self.tables.push((value, node.get("join_type").map(|_| node)));
                    }
                    self.subqueries.extend(items(&value["attached_subqueries"]));
                }
                "query_specifications" => self.branches.extend(items(value)),
                _ if key.ends_with("subqueries") => self.subqueries.extend(items(value)),
                _ => self.collect(value),
            }
        }
    }
}

/// The sort that the member `key` of `parent` stands for.
fn sort_of(key: &str, value: &Value, parent: &Value) -> Option<Sort> {
    let after_join = ["temporary_table", "using_temporary_table", "grouping_operation", "duplicates_removal"];
    let buffered = after_join.iter().any(|key| value.get(key).is_some_and(|member| member != false));
    let sorts = value["using_filesort"] == true;
    match key {
        "filesort" if value.get("table").is_some() => Some(Sort::First),
        "filesort" => Some(Sort::Result),
        "window_functions_computation" => Some(Sort::Joined),
        "windows" => {
            value.as_array()?.iter().any(|window| window["using_filesort"] == true).then_some(Sort::Joined)
        }
        "grouping_operation" if sorts => Some(if buffered { Sort::Joined } else { Sort::First }),
        "ordering_operation" if sorts && !buffered && parent.get("union_result").is_none() => {
            Some(Sort::First)
        }
        _ => sorts.then_some(Sort::Result),
    }
}

/// The query block under a subquery's wrappers, and whether they say that it depends on the outer row.
fn unwrap_block(node: &Value) -> Option<(&Value, Option<bool>)> {
    if let Some(block) = node.get("query_block") {
        return Some((block, node["dependent"].as_bool().or(node.get("lateral").map(|_| true))));
    }
    node.as_object()?.iter().find_map(|(key, value)| {
        let (block, dependent) = unwrap_block(value)?;
        Some(match key.as_str() {
            "materialization" => (block, Some(false)),
            "expression_cache" | "subquery_cache" => (block, dependent.or(Some(true))),
            _ => (block, dependent),
        })
    })
}

fn number(value: &Value) -> Option<f64> {
    value
        .as_f64()
        .or_else(|| value.as_str()?.parse().ok())
        .filter(|number| number.is_finite() && *number >= 0.0)
}

fn alias(table: &Value) -> &str {
    table["table_name"].as_str().unwrap_or_default()
}

/// Whether a condition does more than the `IS NOT NULL` that servers add to join columns.
fn is_filter(condition: &str) -> bool {
    condition
        .split(" and ")
        .any(|part| !part.is_empty() && !part.trim_end_matches(')').ends_with(" is not null"))
}

struct Reader<'a> {
    analysis: &'a Analysis,
    catalog: Catalog<'a>,
}

impl<'a> Reader<'a> {
    fn block(&self, json: &Value, is_root: bool) -> Subplan<'a> {
        let mut parts = Parts::default();
        parts.collect(json);
        let branches: Vec<_> =
            parts.branches.iter().filter_map(|branch| Some(self.subplan(branch)?.plan)).collect();
        let blocks = &self.analysis.blocks;
        let block = if is_root { blocks.first() } else { self.find_block(json, &parts, &branches) };
        let scope = block.map(|block| Scope::new(block, self.catalog));

        let mut before = Vec::new();
        let steps =
            parts.tables.iter().map(|(table, buffer)| self.step(table, *buffer, scope.as_ref(), &mut before));
        // MariaDB does not show the sort of a union's result.
        let sorts_union = !branches.is_empty() && block.is_some_and(|block| !block.order.is_empty());
        let mut plan = Plan {
            block,
            steps: steps.collect(),
            branches,
            subqueries: parts.subqueries.iter().filter_map(|subquery| self.subplan(subquery)).collect(),
            sort: parts.sort.or(sorts_union.then_some(Sort::Result)),
            temporary: parts.temporary,
            recurses: parts.recurses,
            groups: scope.as_ref().and_then(Scope::groups),
        };
        blame_late_filters(&mut plan.steps);
        let mut subqueries = blocks.iter().flat_map(|block| &block.subqueries);
        let in_output =
            subqueries.any(|subquery| subquery.in_output && is_same(block, &blocks[subquery.block]));
        Subplan { plan, dependent: scope.is_some_and(|scope| scope.is_correlated()), in_output }
    }

    fn subplan(&self, wrapper: &Value) -> Option<Subplan<'a>> {
        let (json, dependent) = unwrap_block(wrapper)?;
        let subplan = self.block(json, false);
        Some(Subplan { dependent: dependent.unwrap_or(subplan.dependent), ..subplan })
    }

    /// The block that has this one's tables. Views and CTEs shift the server's numbers, so those only break ties.
    fn find_block(&self, json: &Value, parts: &Parts, branches: &[Plan]) -> Option<&'a Block> {
        let blocks = &self.analysis.blocks;
        if let Some(first) = branches.first() {
            return blocks
                .iter()
                .find(|block| block.branches.iter().any(|&at| is_same(first.block, &blocks[at])));
        }
        let id = number(&json["select_id"]).unwrap_or(0.0) as usize;
        let selects = blocks.iter().filter(|block| block.branches.is_empty()).zip(1usize..);
        let candidates = selects.filter(|(block, position)| {
            let has = |name: &str| block.sources.iter().any(|source| source.alias.eq_ignore_ascii_case(name));
            // The outermost block is already taken, unless it is a branch of a union.
            !is_same(blocks.first(), block)
                && parts
                    .tables
                    .iter()
                    .any(|(table, _)| has(alias(table)) || alias(table).starts_with('<') && *position == id)
        });
        candidates.min_by_key(|(_, position)| position.abs_diff(id)).map(|(block, _)| block)
    }

    fn step(
        &self,
        json: &Value,
        buffer: Option<&Value>,
        scope: Option<&Scope>,
        before: &mut Vec<usize>,
    ) -> Step<'a> {
        let conditions = [Some(json), buffer].into_iter().flatten();
        let conditions: Vec<_> = conditions.filter_map(|node| node["attached_condition"].as_str()).collect();
        let condition = conditions.join(" and ");
        let derived = ["materialized", "materialized_from_subquery"].iter().find_map(|key| json.get(key));
        let derived = derived.and_then(|wrapper| {
            let dependent = unwrap_block(wrapper)?.1.unwrap_or(false);
            Some(Box::new(Subplan { dependent, ..self.subplan(wrapper)? }))
        });
        let (name, terms) = self.identify(alias(json), &condition, scope, before);
        let table = (self.catalog)(&name).filter(|table| derived.is_none() && !table.is_view);

        let list = |key| json[key].as_array().into_iter().flatten().filter_map(Value::as_str);
        let method = json["access_type"].as_str().unwrap_or_default().trim_start_matches("hash_");
        let access = match method {
            "ALL" | "index" => Access::Scan,
            "system" | "const" | "eq_ref" | "unique_subquery" | "index_subquery" => Access::Lookup,
            _ if list("ref").any(|value| value != "const") => Access::Lookup,
            // A list of unique keys reads no more rows than it has values.
            _ if table.and_then(|t| terms.best_path(t)).is_some_and(|path| path.access == Access::Lookup) => {
                Access::Lookup
            }
            _ => Access::Range,
        };
        let mut rows = number(&json["rows"]).or(number(&json["rows_examined_per_scan"])).unwrap_or(1.0);
        let limited = scope.is_some_and(|scope| scope.block.limit.is_some());
        if let Some(table) = table
            && limited
            && access == Access::Scan
            && json["partitions"].is_null()
        {
            // Under a LIMIT the server reports the rows that it hopes to stop after.
            rows = rows.max(table.rows as f64);
        }

        let filters = is_filter(&condition);
        let key: Vec<_> = list("used_key_parts").filter(|_| access != Access::Scan).collect();
        let share = match () {
            () if !filters => 1.0,
            () if terms.count() == 0 && access == Access::Scan => EQUAL_SHARE,
            () => terms.share(&key),
        };
        let served =
            list("possible_keys").next().is_some() && table.is_some_and(|table| terms.are_served_by(table));
        // MariaDB says 100% of a filter that it has no statistics for.
        let filtered = number(&json["filtered"]).filter(|percent| *percent < 100.0);
        let kept = filtered.map_or(if served { 1.0 } else { share }, |percent| percent / 100.0);
        let unindexed = match access {
            Access::Scan => {
                // The IN of a semi-join is no condition of the table's own.
                let is_filtered = filters || !terms.ranges.is_empty();
                derived.is_none() && (is_filtered && !served || terms.missing_join.is_some())
            }
            Access::Range => {
                !served
                    && share <= EQUAL_SHARE
                    && table.is_some_and(|table| rows >= table.rows as f64 * WIDE_RANGE)
            }
            Access::Lookup => false,
        };
        let hashed = buffer
            .is_some_and(|buffer| buffer["join_type"].as_str().is_some_and(|kind| kind.ends_with('H')))
            || json["using_join_buffer"] == "hash join" && (terms.is_joined() || condition.contains("` = `"));
        let first_match = json.get("first_match").or(json.get("not_exists")).is_some();
        // Behind a view's alias, nothing corrects the rows that a scan under a LIMIT hopes to stop after.
        let is_hope = limited && method == "index" && table.is_none() && derived.is_none();
        let is_average = is_hope
            || method == "fulltext"
            || access == Access::Lookup && matches!(method, "ref" | "ref_or_null" | "index_subquery");
        let fetches = method != "ALL" && json["key"] != "PRIMARY" && json["using_index"] != true;
        Step {
            name,
            table,
            terms,
            access,
            rows,
            kept,
            unindexed,
            hashed,
            first_match,
            is_average,
            fetches,
            derived,
        }
    }

    /// The table behind `alias`, and what is asked of it.
    fn identify(
        &self,
        alias: &str,
        condition: &str,
        scope: Option<&Scope>,
        before: &mut Vec<usize>,
    ) -> (TableName, Terms) {
        if let Some(scope) = scope
            && let Some(source) = scope.source(alias)
        {
            let terms = Terms::of(scope, source, before);
            before.push(source);
            return match &scope.block.sources[source].origin {
                Origin::Table(name) => (name.clone(), terms),
                _ => (TableName { database: None, name: alias.to_owned() }, terms),
            };
        }
        // The server merged a view or a subquery into this block, or the statement could not be parsed.
        // The condition that it printed is SQL too.
        let reads = &self.analysis.reads;
        let name = reads.iter().find(|read| read.alias.eq_ignore_ascii_case(alias)).map_or_else(
            || TableName {
                database: reads.first().and_then(|read| read.table.database.clone()),
                name: alias.into(),
            },
            |read| read.table.clone(),
        );
        let sql = format!("SELECT 1 FROM {} WHERE {}", quote(alias), condition.replace("<cache>", ""));
        let terms = Analysis::of(sql.as_bytes(), Syntax::default()).blocks.first().map(|block| {
            let table = (self.catalog)(&name);
            Terms::of(&Scope::new(block, &|_| table), 0, &[])
        });
        (name, terms.unwrap_or_default())
    }
}

/// A server scans a table that has no filter when the joined table that has one lacks an index to start from.
fn blame_late_filters(steps: &mut [Step]) {
    let [first, rest @ ..] = steps else { return };
    if first.access != Access::Scan || first.unindexed || first.terms.count() > 0 {
        return;
    }
    for step in rest.iter_mut().filter(|step| step.access == Access::Lookup && step.kept < 1.0) {
        let mut own = step.terms.clone();
        own.equal.retain(|equality| !equality.joined);
        if !own.equal.is_empty() && step.table.is_some_and(|table| own.best_path(table).is_none()) {
            (step.terms, step.unindexed) = (own, true);
        }
    }
}

fn is_same(found: Option<&Block>, block: &Block) -> bool {
    found.is_some_and(|found| std::ptr::eq(found, block))
}
