//! A schema's tables as `information_schema` describes them. SHOW takes its rows from here too.

use std::ops::RangeInclusive;

use fairgate_scorer::TableName;
use mysql_common::Value;

pub struct TableInfo {
    pub name: String,
    pub columns: Vec<ColumnInfo>,
    /// Besides the primary key.
    pub indexes: Vec<IndexInfo>,
    pub logstore: Option<LogstoreInfo>,
}

pub struct LogstoreInfo {
    /// The CREATE TABLE.
    pub statement: String,
    pub rows: u64,
    pub bytes: u64,
    /// The hashes of each.
    pub shards: Vec<RangeInclusive<u64>>,
}

pub struct ColumnInfo {
    pub name: String,
    pub data_type: &'static str,
    /// In bytes; `None` for a number.
    pub length: Option<u32>,
    pub is_key: bool,
    pub is_nullable: bool,
    pub is_generated: bool,
    pub is_visible: bool,
}

pub struct IndexInfo {
    pub name: String,
    pub expression: String,
}

/// A row, by the names of its columns. Those left out are NULL.
pub type Facts = Vec<(&'static str, Value)>;

/// The tables of `information_schema` in which the gateway's schemas appear.
pub const CATALOGS: [&str; 6] =
    ["SCHEMATA", "TABLES", "COLUMNS", "STATISTICS", "KEY_COLUMN_USAGE", "TABLE_CONSTRAINTS"];
const COLLATION: &str = "utf8mb4_general_ci";
pub const ENGINE: &str = "fairgate";

pub fn is_catalog(table: &TableName) -> bool {
    table.database.as_ref().is_some_and(|database| database.eq_ignore_ascii_case("information_schema"))
        && CATALOGS.iter().any(|catalog| table.name.eq_ignore_ascii_case(catalog))
}

/// The gateway's own results hold no signed numbers.
fn unsigned(value: Value) -> Value {
    if let Value::Int(number) = value { Value::UInt(number as u64) } else { value }
}

macro_rules! facts {
    ($($name:ident: $value:expr),+ $(,)?) => { vec![$((stringify!($name), unsigned(Value::from($value)))),+] };
}

impl ColumnInfo {
    fn column_type(&self) -> String {
        match (self.data_type, self.length) {
            ("varbinary", Some(length)) => format!("varbinary({length})"),
            ("bigint", _) => "bigint(20)".to_owned(),
            ("decimal", _) => "decimal(65,30)".to_owned(),
            ("tinyint", _) => "tinyint(1)".to_owned(),
            ("datetime", _) => "datetime(6)".to_owned(),
            (other, _) => other.to_owned(),
        }
    }

    fn facts(&self, position: usize) -> Facts {
        let (precision, scale) = match self.data_type {
            "decimal" => (Some(65_u32), Some(30_u32)),
            "bigint" => (Some(19), Some(0)),
            "tinyint" => (Some(3), Some(0)),
            "double" => (Some(22), None),
            _ => (None, None),
        };
        let is_text = self.data_type == "longtext";
        let extra = [("VIRTUAL GENERATED", self.is_generated), ("INVISIBLE", !self.is_visible)];
        facts! {
            COLUMN_NAME: &self.name,
            ORDINAL_POSITION: position,
            IS_NULLABLE: if self.is_nullable { "YES" } else { "NO" },
            DATA_TYPE: self.data_type,
            CHARACTER_MAXIMUM_LENGTH: self.length,
            CHARACTER_OCTET_LENGTH: self.length,
            NUMERIC_PRECISION: precision,
            NUMERIC_SCALE: scale,
            DATETIME_PRECISION: (self.data_type == "datetime").then_some(6_u32),
            CHARACTER_SET_NAME: is_text.then_some("utf8mb4"),
            COLLATION_NAME: is_text.then_some(COLLATION),
            COLUMN_TYPE: self.column_type(),
            COLUMN_KEY: if self.is_key { "PRI" } else { "" },
            EXTRA: extra.iter().filter(|(_, is_so)| *is_so).map(|(word, _)| *word).collect::<Vec<_>>().join(", "),
            PRIVILEGES: if self.is_generated { "select" } else { "select,insert,update" },
            COLUMN_COMMENT: "",
            IS_GENERATED: if self.is_generated { "ALWAYS" } else { "NEVER" },
        }
    }
}

impl TableInfo {
    fn keys(&self) -> impl Iterator<Item = (usize, &str)> {
        (1..).zip(self.columns.iter().filter(|column| column.is_key).map(|column| &*column.name))
    }

    pub fn definition(&self) -> String {
        if let Some(logstore) = &self.logstore {
            return logstore.statement.clone();
        }
        let column = |column: &ColumnInfo| {
            let null = if column.is_nullable { "DEFAULT NULL" } else { "NOT NULL" };
            let visibility = if column.is_visible { "" } else { " INVISIBLE" };
            format!("`{}` {} {null}{visibility}", column.name, column.column_type())
        };
        let key = self.keys().map(|(_, name)| format!("`{name}`")).collect::<Vec<_>>().join(",");
        let index =
            |index: &IndexInfo| format!("KEY `{}` (({}))", index.name.replace('`', "``"), index.expression);
        let lines = self
            .columns
            .iter()
            .map(column)
            .chain([format!("PRIMARY KEY ({key})")])
            .chain(self.indexes.iter().map(index));
        format!(
            "CREATE TABLE `{}` (\n  {}\n) ENGINE={ENGINE}",
            self.name,
            lines.collect::<Vec<_>>().join(",\n  ")
        )
    }

    /// Its rows in one of the [`CATALOGS`].
    pub fn rows(&self, catalog: &str, schema: &str) -> Vec<Facts> {
        let constraint =
            || facts! { CONSTRAINT_CATALOG: "def", CONSTRAINT_SCHEMA: schema, CONSTRAINT_NAME: "PRIMARY" };
        let index = |own: Facts| {
            let shared = facts! {
                INDEX_SCHEMA: schema, COLLATION: "A", INDEX_TYPE: "BTREE", COMMENT: "", INDEX_COMMENT: "",
                IGNORED: "NO", IS_VISIBLE: "YES",
            };
            [own, shared].concat()
        };
        let logstore = self.logstore.as_ref();
        let rows = match catalog {
            "TABLES" => vec![facts! {
                TABLE_TYPE: "BASE TABLE", ENGINE: ENGINE, VERSION: 10, ROW_FORMAT: "Dynamic", CREATE_OPTIONS: "", TABLE_COMMENT: "",
                TEMPORARY: "N", TABLE_COLLATION: logstore.map_or("binary", |_| COLLATION),
                TABLE_ROWS: logstore.map(|logstore| logstore.rows), DATA_LENGTH: logstore.map(|logstore| logstore.bytes),
            }],
            "COLUMNS" => (1..).zip(&self.columns).map(|(position, column)| column.facts(position)).collect(),
            "STATISTICS" => {
                let primary = self.keys().map(|(position, name)| {
                    facts! { NON_UNIQUE: 0, INDEX_NAME: "PRIMARY", SEQ_IN_INDEX: position, COLUMN_NAME: name, NULLABLE: "" }
                });
                let others = self.indexes.iter().map(|IndexInfo { name, expression }| {
                    facts! { NON_UNIQUE: 1, INDEX_NAME: name, SEQ_IN_INDEX: 1, NULLABLE: "YES", EXPRESSION: expression }
                });
                primary.chain(others).map(index).collect()
            }
            "KEY_COLUMN_USAGE" => {
                let part = |(position, name)| {
                    [constraint(), facts! { COLUMN_NAME: name, ORDINAL_POSITION: position }].concat()
                };
                self.keys().map(part).collect()
            }
            "SHARDS" => {
                let shard = |(number, hashes): (u64, &RangeInclusive<u64>)| {
                    facts! { SHARD: number, FIRST: format!("{:016x}", hashes.start()), LAST: format!("{:016x}", hashes.end()) }
                };
                (0..).zip(logstore.into_iter().flat_map(|logstore| &logstore.shards)).map(shard).collect()
            }
            "TABLE_CONSTRAINTS" if logstore.is_none() => {
                vec![[constraint(), facts! { CONSTRAINT_TYPE: "PRIMARY KEY", ENFORCED: "YES" }].concat()]
            }
            _ => Vec::new(),
        };
        let place = facts! { TABLE_CATALOG: "def", TABLE_SCHEMA: schema, TABLE_NAME: &self.name };
        rows.into_iter().map(|row| [row, place.clone()].concat()).collect()
    }
}

/// The schema's rows in one of the [`CATALOGS`].
pub fn rows(catalog: &str, schema: &str, tables: &[TableInfo]) -> Vec<Facts> {
    if catalog != "SCHEMATA" {
        return tables.iter().flat_map(|table| table.rows(catalog, schema)).collect();
    }
    vec![facts! {
        CATALOG_NAME: "def", SCHEMA_NAME: schema, DEFAULT_CHARACTER_SET_NAME: "binary", DEFAULT_COLLATION_NAME: "binary",
        SCHEMA_COMMENT: "", DEFAULT_ENCRYPTION: "NO",
    }]
}

pub fn fact(row: &Facts, column: &str) -> Value {
    row.iter().find(|(name, _)| *name == column).map_or(Value::NULL, |(_, value)| value.clone())
}

/// `SELECT ...` with these values, which reads the same in every character set and `sql_mode`.
pub fn select_of(values: impl Iterator<Item = Value>) -> String {
    let literal = |value: Value| match value {
        Value::Bytes(text) if text.is_empty() => "''".to_owned(),
        Value::Bytes(text) if text.is_ascii() => crate::sql::literal(&text),
        // The columns that it joins hold no more than three bytes a character.
        Value::Bytes(text) => format!(
            "_utf8mb3 X'{}'",
            hex::encode(String::from_utf8_lossy(&text).replace(|letter| letter > '\u{ffff}', "?"))
        ),
        other => other.as_sql(true),
    };
    format!("SELECT {}", values.map(literal).collect::<Vec<_>>().join(","))
}
