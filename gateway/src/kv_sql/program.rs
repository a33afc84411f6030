//! A compiled statement, which holds for every statement of its shape.

use fairgate_scorer::{Lexer, Syntax, TokenKind};
use mysql_common::constants::ColumnFlags;

use super::expr::Expr;
use super::table::{Role, Table};
use super::value::Type;
use crate::protocol::rows::Column;

/// Longer names of columns are cut, as on the server.
const NAME_BYTES: usize = 255;

pub struct Program {
    pub(super) schema: String,
    pub(super) verb: Verb,
    /// Each runs once, before the statement and after those that it holds.
    pub(super) subqueries: Vec<Subquery>,
    pub(super) nodes: usize,
    /// Whether an index might serve it.
    pub(super) reads_json: bool,
}

pub(super) enum Verb {
    Select(Select),
    Insert(Insert),
    Update(Search, Vec<Assignment>),
    Delete(Search),
    Truncate(Table),
    CreateIndex { name: String, target: Expr, is_optional: bool },
    DropIndex { name: String, is_optional: bool },
}

pub(super) struct Subquery {
    pub select: Select,
    pub is_exists: bool,
}

/// Which rows a statement is about.
#[derive(Default)]
pub(super) struct Search {
    pub table: Option<Table>,
    /// All must hold.
    pub conditions: Vec<Expr>,
    /// Each with whether it descends.
    pub order: Vec<(Expr, bool)>,
    pub limit: Option<Expr>,
    pub offset: Option<Expr>,
}

pub(super) struct Select {
    pub search: Search,
    /// What the statement calls its table.
    pub alias: String,
    pub outputs: Vec<(Output, Heading)>,
    /// SQL_CALC_FOUND_ROWS.
    pub counts_all: bool,
}

#[derive(Clone)]
pub(super) enum Output {
    Value(Expr),
    Total(Total, Expr),
    /// The arguments of `incr`.
    Increment(Vec<Expr>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Total {
    Count,
    Sum,
    Min,
    Max,
}

/// Where a result column has its name from. Literals are no part of a shape, so some are known only in a run.
pub(super) enum Heading {
    Name(String),
    Slot(usize),
    /// The text of this item of the select list.
    Item(usize),
}

pub(super) type Assignment = (usize, Expr);

pub(super) struct Insert {
    pub table: Table,
    pub columns: Vec<usize>,
    pub rows: Vec<Rows>,
    pub conflict: Conflict,
    /// INSERT IGNORE.
    pub ignores: bool,
}

pub(super) enum Rows {
    /// Any number of rows of literals.
    Slot(usize),
    One(Vec<Expr>),
}

/// What to do about a key that exists.
pub(super) enum Conflict {
    Fail,
    Replace,
    Update(Vec<Assignment>),
}

impl Output {
    pub fn kind(&self) -> Type {
        match self {
            Self::Total(Total::Count, _) | Self::Increment(_) => Type::Integer,
            Self::Total(Total::Sum, _) => Type::Number,
            Self::Value(expr) | Self::Total(_, expr) => expr.kind().unwrap_or(Type::BLOB),
        }
    }
}

impl Program {
    /// What it takes in memory, roughly.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.nodes * 2 * size_of::<Expr>()
    }

    /// Whether its runs differ only in the rows that they insert, so that one can take on those of the next.
    pub fn only_adds_rows(&self) -> bool {
        let Verb::Insert(Insert { conflict, .. }) = &self.verb else { return false };
        self.subqueries.is_empty()
            && !matches!(conflict, Conflict::Update(all) if all.iter().any(|(_, expr)| expr.has_slots()))
    }

    pub fn writes(&self) -> bool {
        let Verb::Select(select) = &self.verb else { return true };
        select.outputs.iter().any(|(output, _)| matches!(output, Output::Increment(_)))
    }

    /// Gives `use_them` the result's columns, of which there are none unless it is a SELECT. The `kinds` are those
    /// of a run; without them, one that depends on a parameter is a BLOB.
    pub fn with_columns<T>(
        &self,
        (sql, syntax): (&[u8], Syntax),
        kinds: Option<&[Type]>,
        use_them: impl FnOnce(&[Column<'_>]) -> T,
    ) -> T {
        let Verb::Select(Select { search, alias, outputs, .. }) = &self.verb else { return use_them(&[]) };
        let has_names = outputs.iter().all(|(_, heading)| matches!(heading, Heading::Name(_)));
        let (items, slots) = if has_names { Default::default() } else { texts(sql, syntax) };
        let mut columns = smallvec::SmallVec::<_, 4>::new();
        for (index, (output, heading)) in outputs.iter().enumerate() {
            let name = match heading {
                Heading::Name(name) => Some(name),
                Heading::Slot(slot) => slots.get(*slot),
                Heading::Item(item) => items.get(*item),
            };
            let kind = kinds.map_or_else(|| output.kind(), |kinds| kinds[index]);
            let mut column = kind.column(name.map_or("", String::as_str));
            if let (Some(table), Output::Value(Expr::Column(at, _))) = (search.table, output) {
                let (field, mut flags) = (table.fields()[*at], ColumnFlags::empty());
                flags.set(ColumnFlags::PRI_KEY_FLAG, field.role == Role::Key);
                flags.set(ColumnFlags::NOT_NULL_FLAG, field.role != Role::Optional);
                column = column.of_table([&self.schema, alias, table.name(), field.name], flags);
            }
            columns.push(column);
        }
        use_them(&columns)
    }
}

/// The start of the text of each item of a SELECT's list, and of each literal in that list.
fn texts(sql: &[u8], syntax: Syntax) -> (Vec<String>, Vec<String>) {
    let cut = |text: &[u8]| String::from_utf8_lossy(&text[..text.len().min(NAME_BYTES)]).into_owned();
    let (mut lexer, mut items, mut depth) = (Lexer::new(sql, syntax), Vec::new(), 0);
    while lexer.eat_any(&["SELECT", "ALL", "HIGH_PRIORITY", "SQL_NO_CACHE", "SQL_CALC_FOUND_ROWS"]) {}
    let (mut item, mut end) = (None, 0);
    for token in lexer {
        depth += i32::from(token.is_symbol(b'(')) - i32::from(token.is_symbol(b')'));
        if depth == 0 && token.is_symbol(b',') {
            items.extend(item.take().map(|start| cut(&sql[start..end])));
        } else if depth == 0
            && (token.is_symbol(b';') || token.is_any(sql, &["FROM", "WHERE", "ORDER", "LIMIT"]))
        {
            break;
        } else {
            (item, end) = (item.or(Some(token.start)), token.end);
        }
    }
    items.extend(item.map(|start| cut(&sql[start..end])));
    let mut slots = Vec::new();
    fairgate_scorer::fill_slots(&sql[..end], syntax, |slot, token| {
        if slot == slots.len() {
            let is_string = token.kind == TokenKind::String;
            slots.push(if is_string { cut(&token.string(sql, syntax)) } else { cut(token.text(sql)) });
        }
    });
    (items, slots)
}
