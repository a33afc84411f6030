//! Writes the CREATE INDEX that would help one step of a plan.
//!
//! It advises B-tree indexes on plain columns, one at a time. It cannot know how selective an unindexed column is.

use crate::catalog::quote;
use crate::plan::Access;
use crate::plan::cost::{Culprit, SMALL_LIMIT};
use crate::plan::terms::Terms;
use crate::{Column, Table};

const MAX_COLUMNS: usize = 5;
/// InnoDB's 3,072 bytes, at four bytes a character.
const MAX_KEY_CHARACTERS: u64 = 768;
const MAX_NAME_CHARACTERS: usize = 64;

/// A column of the index, and whether it is descending.
type Part<'a> = (&'a Column, bool);

pub(super) fn create_index(culprit: Culprit, for_sort: bool) -> Option<String> {
    let (table, mut terms) = (culprit.step.table?, culprit.step.terms.clone());
    if culprit.step.access == Access::Scan {
        // The server has passed over the index that it has for the join, and would pass over a longer one.
        terms
            .equal
            .retain(|equality| !equality.joined || table.indexes_on(&[&equality.column]).next().is_none());
    }
    let terms = &terms;
    let parts = if for_sort {
        sort_key(table, terms, culprit.block?.limit.is_some_and(|limit| limit <= SMALL_LIMIT))?
    } else if culprit.step.access == Access::Lookup && terms.is_joined() {
        // It is read through an index already, for too many outer rows.
        return None;
    } else {
        let wants_few = culprit.block.is_some_and(|block| {
            let first_rows = !block.counts_all && block.limit.is_some_and(|limit| limit <= SMALL_LIMIT);
            !block.is_grouped() && (first_rows || !block.extremes.is_empty())
        });
        filter_key(table, terms)
            .or_else(|| key_for_alternatives(table, terms))
            .or_else(|| sort_key(table, terms, wants_few && terms.count() == 0))?
    };
    let mut characters = 0;
    let fits = |(column, _): &Part| {
        characters += column.index_prefix().or(column.max_length).unwrap_or(2);
        characters <= MAX_KEY_CHARACTERS
    };
    let parts: Vec<_> = parts.into_iter().take(MAX_COLUMNS).take_while(fits).collect();
    let names: Vec<_> = parts.iter().map(|(column, _)| column.name.as_str()).collect();
    // An index can be read backwards, so only mixed directions need spelling out.
    let mixed = terms.order.iter().any(|key| key.1 != terms.order[0].1) && parts.iter().any(|part| part.1);
    if names.is_empty() || !mixed && table.indexes_on(&names).next().is_some() {
        return None;
    }
    let columns = parts.iter().map(|(column, descending)| {
        let prefix = column.index_prefix().map(|length| format!("({length})")).unwrap_or_default();
        format!("{}{prefix}{}", quote(&column.name), if mixed && *descending { " DESC" } else { "" })
    });
    let name = &culprit.step.name;
    let database = name.database.as_ref().map(|database| quote(database) + ".").unwrap_or_default();
    Some(format!(
        "CREATE INDEX {} ON {database}{} ({})",
        quote(&unused_name(table, &names)),
        quote(&name.name),
        columns.collect::<Vec<_>>().join(", ")
    ))
}

fn part<'a>(table: &'a Table, name: &str) -> Option<Part<'a>> {
    table.column(name).filter(|column| column.is_indexable()).map(|column| (column, false))
}

/// The columns compared with exactly one value, or else those compared with a list.
fn equalities<'a>(table: &'a Table, terms: &Terms, single: bool) -> Vec<Part<'a>> {
    let wanted = terms.equal.iter().filter(|equality| (equality.values == 1) == single);
    wanted.filter_map(|equality| part(table, &equality.column)).collect()
}

/// Equalities, then one range or the sort order.
fn filter_key<'a>(table: &'a Table, terms: &Terms) -> Option<Vec<Part<'a>>> {
    let mut key = equalities(table, terms, true);
    let lists = equalities(table, terms, false);
    let range = terms.ranges.iter().find_map(|range| part(table, range));
    if lists.is_empty() && range.is_none() {
        if key.is_empty() {
            return Some(vec![part(table, terms.missing_join.as_ref()?)?]);
        }
        return sort_key(table, terms, false).or(Some(key));
    }
    key.extend(lists);
    key.extend(range.filter(|range| !key.contains(range)));
    Some(key)
}

/// An OR needs an index for each alternative, so one index helps only if it is the last one missing.
fn key_for_alternatives<'a>(table: &'a Table, terms: &Terms) -> Option<Vec<Part<'a>>> {
    terms.alternatives.iter().find_map(|alternatives| {
        let mut keys = alternatives
            .iter()
            .filter(|terms| terms.best_path(table).is_none())
            .map(|t| filter_key(table, t));
        let key = keys.next()??;
        keys.all(|other| other.is_some_and(|other| other[0] == key[0])).then_some(key)
    })
}

/// Equalities, then the sort order. With neither an equality nor a LIMIT, a server would rather sort.
fn sort_key<'a>(table: &'a Table, terms: &Terms, limited: bool) -> Option<Vec<Part<'a>>> {
    let mut key = equalities(table, terms, true);
    let fixed = key.len();
    for (name, descending) in &terms.order {
        let (column, _) = part(table, name).filter(|(column, _)| column.index_prefix().is_none())?;
        if !key.iter().any(|(known, _)| *known == column) {
            key.push((column, *descending));
        }
    }
    (key.len() > fixed && (limited || fixed > 0)).then_some(key)
}

fn unused_name(table: &Table, columns: &[&str]) -> String {
    let stem = format!("idx_{}", columns.join("_"));
    let mut attempt = 1;
    loop {
        let suffix = if attempt == 1 { String::new() } else { format!("_{attempt}") };
        let head: String = stem.chars().take(MAX_NAME_CHARACTERS - suffix.len()).collect();
        // A name cannot end in a space.
        let name = format!("{}{suffix}", head.trim_end());
        if !table.indexes.iter().any(|index| index.name.to_lowercase() == name.to_lowercase()) {
            return name;
        }
        attempt += 1;
    }
}
