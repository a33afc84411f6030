//! SHOW and DESCRIBE for a schema of the gateway.

use fairgate_scorer::{Syntax, TokenKind};
use mysql_common::Value;

use super::description::{self, TableInfo, fact, select_of};
use super::is_name;
use crate::error::{self, Refusal};
use crate::kv_sql::Pattern;
use crate::protocol::rows::Column;
use crate::sql::Tokens;

/// Each is a column's heading, and its name in `information_schema`.
type Headings = &'static [(&'static str, &'static str)];

#[rustfmt::skip]
const COLUMNS: Headings = &[
    ("Field", "COLUMN_NAME"), ("Type", "COLUMN_TYPE"), ("Collation", "COLLATION_NAME"), ("Null", "IS_NULLABLE"), ("Key", "COLUMN_KEY"),
    ("Default", ""), ("Extra", "EXTRA"), ("Privileges", "PRIVILEGES"), ("Comment", "COLUMN_COMMENT"),
];
#[rustfmt::skip]
const INDEXES: Headings = &[
    ("Table", "TABLE_NAME"), ("Non_unique", "NON_UNIQUE"), ("Key_name", "INDEX_NAME"), ("Seq_in_index", "SEQ_IN_INDEX"),
    ("Column_name", "COLUMN_NAME"), ("Collation", "COLLATION"), ("Cardinality", ""), ("Sub_part", ""), ("Packed", ""),
    ("Null", "NULLABLE"), ("Index_type", "INDEX_TYPE"), ("Comment", "COMMENT"), ("Index_comment", "INDEX_COMMENT"),
    ("Visible", "IS_VISIBLE"), ("Expression", "EXPRESSION"),
];
#[rustfmt::skip]
const STATUS: Headings = &[
    ("Name", "TABLE_NAME"), ("Engine", "ENGINE"), ("Version", "VERSION"), ("Row_format", "ROW_FORMAT"), ("Rows", "TABLE_ROWS"),
    ("Avg_row_length", ""), ("Data_length", "DATA_LENGTH"), ("Max_data_length", ""), ("Index_length", ""), ("Data_free", ""),
    ("Auto_increment", ""), ("Create_time", ""), ("Update_time", ""), ("Check_time", ""), ("Collation", "TABLE_COLLATION"),
    ("Checksum", ""), ("Create_options", "CREATE_OPTIONS"), ("Comment", "TABLE_COMMENT"),
];
const SHARDS: Headings = &[("Shard", "SHARD"), ("First_hash", "FIRST"), ("Last_hash", "LAST")];
const NUMBERS: [&str; 6] = ["Non_unique", "Seq_in_index", "Version", "Rows", "Data_length", "Shard"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Subject {
    Tables,
    Status,
    Columns,
    Indexes,
    Shards,
    CreateTable,
    CreateDatabase,
    /// Triggers and events, of which there are none.
    Programs(&'static str),
}

pub enum Filter {
    None,
    Like(Vec<u8>),
    /// From this byte on.
    Where(usize),
    Malformed,
}

pub struct Show {
    subject: Subject,
    is_full: bool,
    pub database: Option<String>,
    table: Option<String>,
    pub filter: Filter,
}

pub struct Listing {
    headings: Vec<String>,
    pub rows: Vec<Vec<Value>>,
}

fn name(tokens: &mut Tokens<'_>) -> Option<String> {
    let token = tokens.peek(0).filter(|token| is_name(*token))?;
    tokens.next().map(|_| String::from_utf8_lossy(&token.name(tokens.sql)).into_owned())
}

impl Filter {
    /// Reads the rest of a SHOW.
    pub fn read(tokens: &mut Tokens<'_>, syntax: Syntax) -> Self {
        let sql = tokens.sql;
        match tokens.peek(0) {
            _ if tokens.is_at_end() => Self::None,
            Some(word) if word.is(sql, "WHERE") => Self::Where(word.start),
            _ if tokens.take_any(&["LIKE"]) => Self::pattern(tokens, syntax),
            _ => Self::Malformed,
        }
    }

    fn pattern(tokens: &mut Tokens<'_>, syntax: Syntax) -> Self {
        let pattern = tokens.next().filter(|token| token.kind == TokenKind::String || is_name(*token));
        pattern
            .filter(|_| tokens.is_at_end())
            .map_or(Self::Malformed, |token| Self::Like(token.string(tokens.sql, syntax)))
    }

    /// What the heading of a list of names ends with.
    pub fn suffix(&self) -> String {
        if let Self::Like(pattern) = self {
            format!(" ({})", String::from_utf8_lossy(pattern))
        } else {
            String::new()
        }
    }
}

impl Show {
    /// `None` unless it is about one database or table.
    pub fn read(sql: &[u8], syntax: Syntax) -> Option<Self> {
        const STATEMENTS: &[&str] = &[
            "SELECT",
            "INSERT",
            "REPLACE",
            "UPDATE",
            "DELETE",
            "WITH",
            "TABLE",
            "VALUES",
            "EXTENDED",
            "PARTITIONS",
            "FORMAT",
            "ANALYZE",
            "FOR",
        ];
        let mut tokens = Tokens::new(sql, syntax);
        let describes = tokens.take_any(&["DESCRIBE", "DESC", "EXPLAIN"]);
        (if describes { !tokens.is_any(0, STATEMENTS) } else { tokens.take_any(&["SHOW"]) }).then_some(())?;
        let is_full = !describes && tokens.take_any(&["FULL"]);
        let mut take = |words: &[&str]| tokens.take_any(words);
        let subject = match () {
            () if describes => Subject::Columns,
            () if take(&["TABLES"]) => Subject::Tables,
            () if take(&["TABLE"]) => take(&["STATUS"]).then_some(Subject::Status)?,
            () if take(&["COLUMNS", "FIELDS"]) => take(&["FROM", "IN"]).then_some(Subject::Columns)?,
            () if take(&["INDEX", "INDEXES", "KEYS"]) => take(&["FROM", "IN"]).then_some(Subject::Indexes)?,
            () if take(&["SHARDS"]) => take(&["FROM", "IN"]).then_some(Subject::Shards)?,
            () if take(&["TRIGGERS"]) => Subject::Programs("Trigger"),
            () if take(&["EVENTS"]) => Subject::Programs("Name"),
            () if !take(&["CREATE"]) => return None,
            () if take(&["TABLE"]) => Subject::CreateTable,
            () => take(&["DATABASE", "SCHEMA"]).then_some(Subject::CreateDatabase)?,
        };
        let (mut database, mut table) = (None, None);
        if matches!(subject, Subject::Columns | Subject::Indexes | Subject::Shards | Subject::CreateTable) {
            table = Some(name(&mut tokens)?);
            if tokens.is_symbol(0, b'.') && tokens.next().is_some() {
                database = table.replace(name(&mut tokens)?);
            }
        }
        while subject == Subject::CreateDatabase && tokens.take_any(&["IF", "NOT", "EXISTS"]) {}
        if subject == Subject::CreateDatabase || tokens.take_any(&["FROM", "IN"]) {
            database = Some(name(&mut tokens)?);
        }
        let filter = match describes && !tokens.is_at_end() {
            true => Filter::pattern(&mut tokens, syntax),
            false => Filter::read(&mut tokens, syntax),
        };
        Some(Self { subject, is_full, database, table, filter })
    }

    /// Before any WHERE.
    pub fn list(&self, schema: &str, tables: &[TableInfo]) -> Result<Listing, Refusal> {
        let named = |name: &String| {
            let at = tables.iter().position(|table| {
                table.name == *name || table.logstore.is_none() && table.name.eq_ignore_ascii_case(name)
            });
            let unknown = || error::UNKNOWN_TABLE.with(format!("Table '{schema}.{name}' doesn't exist"));
            at.map(|at| &tables[at..=at]).ok_or_else(unknown)
        };
        let tables = self.table.as_ref().map_or(Ok(tables), named)?;
        let from = |catalog, headings: &[(&str, &str)]| {
            let row = |row| headings.iter().map(|(_, name)| fact(&row, name)).collect();
            let rows = description::rows(catalog, schema, tables).into_iter().map(row).collect();
            Listing { headings: headings.iter().map(|(heading, _)| (*heading).to_owned()).collect(), rows }
        };
        let pair = |kind: &str, name: &str, definition: String| Listing {
            headings: vec![kind.to_owned(), format!("Create {kind}")],
            rows: vec![vec![name.into(), definition.into()]],
        };
        let mut listing = match self.subject {
            Subject::Tables => {
                let first = format!("Tables_in_{schema}{}", self.filter.suffix());
                from(
                    "TABLES",
                    &[(&*first, "TABLE_NAME"), ("Table_type", "TABLE_TYPE")][..=usize::from(self.is_full)],
                )
            }
            Subject::Status => from("TABLES", STATUS),
            Subject::Columns if self.is_full => from("COLUMNS", COLUMNS),
            Subject::Columns => from("COLUMNS", &[&COLUMNS[..2], &COLUMNS[3..7]].concat()),
            Subject::Indexes => from("STATISTICS", INDEXES),
            Subject::Shards => from("SHARDS", SHARDS),
            Subject::CreateTable => pair("Table", &tables[0].name, tables[0].definition()),
            Subject::CreateDatabase => pair("Database", schema, format!("CREATE DATABASE `{schema}`")),
            Subject::Programs(heading) => from("", &[(heading, "")]),
        };
        match &self.filter {
            Filter::Like(pattern) => {
                let pattern = Pattern::new(&pattern.to_ascii_lowercase(), Some(b'\\'))?;
                listing
                    .rows
                    .retain(|row| matches!(&row[0], Value::Bytes(name) if pattern.matches(name, true)));
            }
            Filter::Malformed => {
                return Err(
                    error::SYNTAX.with("You have an error in your SQL syntax: only LIKE or WHERE may follow")
                );
            }
            Filter::None | Filter::Where(_) => {}
        }
        Ok(listing)
    }
}

impl Listing {
    pub fn columns(&self) -> Vec<Column<'_>> {
        let is_number = |heading: &str| NUMBERS.contains(&heading);
        self.headings
            .iter()
            .map(|name| if is_number(name) { Column::number(name) } else { Column::text(name, 8192) })
            .collect()
    }

    /// A query for its rows that meet a WHERE `clause`, which may hold anything that the server knows.
    pub fn query(&self, clause: &[u8]) -> Vec<u8> {
        let names: Vec<_> = self.headings.iter().map(|heading| format!("NULL `{heading}`")).collect();
        let rows: String =
            self.rows.iter().map(|row| format!(" UNION ALL {}", select_of(row.iter().cloned()))).collect();
        [
            format!("SELECT * FROM (SELECT {} FROM DUAL WHERE 0{rows}) listing ", names.join(",")).as_bytes(),
            clause,
        ]
        .concat()
    }
}
