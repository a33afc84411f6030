//! What the scorer is told about tables. The caller reads it from `information_schema`.

use std::fmt;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TableName {
    /// None stands for the session's current database.
    pub database: Option<String>,
    pub name: String,
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(database) = &self.database {
            write!(f, "{database}.")?;
        }
        f.write_str(&self.name)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Table {
    pub rows: u64,
    pub is_view: bool,
    pub columns: Vec<Column>,
    pub indexes: Vec<Index>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    /// `DATA_TYPE`, such as `varchar`.
    pub data_type: String,
    /// `CHARACTER_MAXIMUM_LENGTH`.
    pub max_length: Option<u64>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Index {
    pub name: String,
    pub unique: bool,
    pub fulltext: bool,
    pub columns: Vec<String>,
    /// The distinct values of the first column, of the first two, and so on.
    pub cardinality: Vec<Option<u64>>,
}

/// Finds a table; None for one that the caller knows nothing about.
pub(crate) type Catalog<'a> = &'a dyn Fn(&TableName) -> Option<&'a Table>;

impl Table {
    pub(crate) fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name.eq_ignore_ascii_case(name))
    }

    /// The B-tree indexes that begin with `columns`.
    pub(crate) fn indexes_on(&self, columns: &[&str]) -> impl Iterator<Item = &Index> {
        self.indexes.iter().filter(move |index| {
            !index.fulltext
                && index.columns.len() >= columns.len()
                && index.columns.iter().zip(columns).all(|(a, b)| a.eq_ignore_ascii_case(b))
        })
    }
}

impl Index {
    /// The distinct values of the first `length` columns, if the server has counted them.
    pub(crate) fn distinct(&self, length: usize) -> Option<f64> {
        let count = (*self.cardinality.get(length.checked_sub(1)?)?)?;
        (count > 0).then_some(count as f64)
    }
}

impl Column {
    fn type_ends_with(&self, endings: &[&str]) -> bool {
        let data_type = self.data_type.to_ascii_lowercase();
        endings.iter().any(|ending| data_type.ends_with(ending))
    }

    pub(crate) fn is_string(&self) -> bool {
        self.type_ends_with(&["char", "binary", "text", "blob"])
    }

    /// Whether an ordinary index can hold it.
    pub(crate) fn is_indexable(&self) -> bool {
        !self.type_ends_with(&["json", "geometry", "point", "linestring", "polygon", "collection", "vector"])
    }

    /// The characters to index, if the whole value is too long.
    pub(crate) fn index_prefix(&self) -> Option<u64> {
        // At four bytes a character, these fit TINYTEXT's 255 bytes and the 767 of InnoDB's older row formats.
        if self.type_ends_with(&["tinytext", "tinyblob"]) {
            return Some(63);
        }
        let long = self.is_string() && self.max_length.is_some_and(|length| length > 255);
        (long || self.type_ends_with(&["text", "blob"])).then_some(191)
    }
}

pub(crate) fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}
