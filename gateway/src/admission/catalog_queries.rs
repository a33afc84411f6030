//! Reads information_schema as the admin. Callers ask only about a tenant's own databases.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use fairgate_scorer::{Column, Index, Table, TableName};

use super::catalog::{Programs, TableSize};
use crate::backend::{Backend, BackendError};
use crate::protocol::rows::Row;
use crate::sql::effects::{Effects, Traits, name_hash};
use crate::sql::literal;

#[derive(Default)]
pub struct Definitions {
    pub code: Vec<Definition>,
    /// Changes with the code and with the indexes, in whatever order they were read.
    pub hash: u64,
}

pub fn hash_of(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// Code that runs when a name is used.
pub struct Definition {
    /// A routine, a view, or a table with a trigger or a default from a sequence.
    name: u32,
    is_routine: bool,
    is_view: bool,
    /// `None` if the admin may not read it.
    body: Option<Vec<u8>>,
}

/// The tables of a database, or only the one named. A whole database also adds to `definitions`.
pub async fn load_tables(
    backend: &Backend,
    database: &str,
    only: Option<&str>,
    definitions: &mut Definitions,
) -> Result<Vec<(String, TableSize)>, BackendError> {
    let (admin, schema) = (&backend.catalogs, literal(database.as_bytes()));
    let sizes = format!(
        "SELECT table_name, table_type, table_rows, data_length + index_length, engine \
         FROM information_schema.tables WHERE table_schema = {schema}"
    );
    let size = |row: &Row| {
        let (rows, bytes) = (row.number(2).unwrap_or(0), row.number(3).unwrap_or(0));
        let is_view = row.text(1) == "VIEW";
        (row.text(0), TableSize { rows, bytes, is_view, is_fragile: !is_view && row.text(4) != "InnoDB" })
    };
    if let Some(table) = only {
        let rows = admin.query(&format!("{sizes} AND table_name = {}", literal(table.as_bytes()))).await?;
        return Ok(rows.iter().map(size).collect());
    }
    let routines = format!(
        "SELECT routine_name, routine_definition FROM information_schema.routines WHERE routine_schema = {schema}"
    );
    let triggers = format!(
        "SELECT event_object_table, action_statement FROM information_schema.triggers WHERE event_object_schema = {schema}"
    );
    let indexes = format!(
        "SELECT SUM(CRC32(CONCAT_WS(',', table_name, index_name, seq_in_index, column_name))) \
         FROM information_schema.statistics WHERE table_schema = {schema}"
    );
    let [tables, routines, triggers, indexes] =
        admin.queries([&sizes, &routines, &triggers, &indexes]).await?;
    definitions.hash ^= hash_of((database, indexes.first().and_then(|row| row.bytes(0))));
    let mut add = |rows: &[Row], is_routine, is_view| {
        definitions.hash =
            rows.iter().fold(definitions.hash, |all, row| all ^ hash_of((row.bytes(0), row.bytes(1))));
        definitions.code.extend(rows.iter().map(|row| Definition {
            name: name_hash(&row.text(0).to_lowercase()),
            is_routine,
            is_view,
            body: row.bytes(1).filter(|body| !body.is_empty()).map(<[u8]>::to_vec),
        }));
    };
    add(&routines, true, false);
    add(&triggers, false, false);
    let has = |kind: &str| tables.iter().any(|row| row.text(1) == kind);
    if has("VIEW") {
        let views = format!(
            "SELECT table_name, view_definition FROM information_schema.views WHERE table_schema = {schema}"
        );
        add(&admin.query(&views).await?, false, true);
    }
    if has("SEQUENCE") {
        let defaults = format!(
            "SELECT table_name, column_default FROM information_schema.columns \
             WHERE table_schema = {schema} AND column_default LIKE '%nextval(%'"
        );
        add(&admin.query(&defaults).await?, false, false);
    }
    Ok(tables.iter().map(size).collect())
}

pub fn load_programs(backend: &Backend, definitions: Vec<Definition>) -> Programs {
    let facts = backend.facts.load();
    let (mut programs, mut bodies) = (Programs::default(), Vec::new());
    for Definition { name, is_routine, is_view, body } in definitions {
        let effects = body.map(|body| Effects::of_body(&body, facts.plain_syntax(), &facts.variables));
        programs.routines.extend(is_routine.then_some(name));
        // A view counts if it takes a lock or a sequence's number, or once it proves to use something that counts.
        let has_effect = |effects: &Effects| !effects.pins.is_empty() || effects.has(Traits::WAITS);
        programs.run_code.extend((!is_view || effects.as_ref().is_none_or(has_effect)).then_some(name));
        programs
            .leave_state
            .extend(effects.as_ref().is_none_or(|effects| !effects.pins.is_empty()).then_some(name));
        programs.insert.extend(
            effects
                .as_ref()
                .is_some_and(|effects| is_routine && effects.has(Traits::INSERTS))
                .then_some(name),
        );
        let reads_found_rows = effects.as_ref().is_some_and(|effects| effects.has(Traits::READS_FOUND_ROWS));
        programs.read_found_rows.extend(reads_found_rows.then_some(name));
        bodies.extend(effects.map(|effects| (name, effects)));
    }
    for names in [
        &mut programs.run_code,
        &mut programs.leave_state,
        &mut programs.insert,
        &mut programs.read_found_rows,
    ] {
        // Deeper nesting than this is taken to reach everything.
        let settled = (0..32).any(|_| {
            let before = names.len();
            for (name, effects) in &bodies {
                if effects.mentions_any(names) {
                    names.insert(*name);
                }
            }
            names.len() == before
        });
        if !settled {
            names.extend(bodies.iter().map(|(name, _)| name));
        }
    }
    programs
}

/// The columns and indexes of a table of the catalog.
pub async fn describe(backend: &Backend, name: &TableName, size: TableSize) -> Result<Table, BackendError> {
    let schema = literal(name.database.as_deref().unwrap_or_default().as_bytes());
    let which = format!("WHERE table_schema = {schema} AND table_name = {}", literal(name.name.as_bytes()));
    let columns = format!(
        "SELECT column_name, data_type, character_maximum_length FROM information_schema.columns {which}"
    );
    let parts = format!(
        "SELECT index_name, non_unique, index_type, column_name, cardinality FROM information_schema.statistics \
         {which} ORDER BY index_name, seq_in_index"
    );
    let [columns, parts] = backend.catalogs.queries([&columns, &parts]).await?;
    let column = |row: &Row| Column { name: row.text(0), data_type: row.text(1), max_length: row.number(2) };
    let index = |parts: &[Row]| Index {
        name: parts[0].text(0),
        unique: parts[0].number(1) == Some(0),
        fulltext: parts[0].text(2) == "FULLTEXT",
        columns: parts.iter().map(|part| part.text(3)).collect(),
        cardinality: parts.iter().map(|part| part.number(4)).collect(),
    };
    Ok(Table {
        rows: size.rows,
        is_view: size.is_view,
        columns: columns.iter().map(column).collect(),
        indexes: parts.chunk_by(|a, b| a.bytes(0) == b.bytes(0)).map(index).collect(),
    })
}
