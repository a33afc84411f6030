//! Everything that can be learnt from a statement's text alone.
//!
//! Table names and the fingerprint come from tokens, so every statement has them. Predicates, sorts and limits come
//! from sqlparser; without them a statement is judged by the server's plan only.

mod alter;
pub(crate) mod block;
mod dialect;
mod filter;
mod normal;
mod outline;
mod parse;
mod references;
mod size;

use crate::explain::reading_part;
use crate::kind::skip_wrappers;
use crate::{Kind, Lexer, Syntax, TableName};
use alter::Alteration;
use block::Block;
pub(crate) use normal::Writer;
pub use parse::parse_query;
pub(crate) use parse::{MAX_NAME_BYTES, bounded_pieces, parse_bounded};
use references::Reference;

/// Which size limit a statement can run into.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Growth {
    None,
    /// INSERT, REPLACE or LOAD adds rows to this table.
    Rows(TableName),
    /// CREATE TABLE adds this table, which is not temporary.
    Table(TableName),
    /// UPDATE, CREATE INDEX and ALTER ... ADD can add bytes.
    Bytes,
}

/// Holds for every statement with the same key, except that LIMIT, OFFSET and the lengths of IN lists are those of
/// the statement analysed, and may differ in another by up to a factor of two.
#[derive(Debug, Clone)]
pub struct Analysis {
    pub kind: Kind,
    /// Stable across processes, and equal for a statement's text and prepared forms.
    pub fingerprint: u64,
    /// The statement without its comments and literal values, cut to 2 KB.
    pub text: String,
    /// The tables and views named, each once, in order. The target of an INSERT or of DDL comes first.
    pub tables: Vec<TableName>,
    pub growth: Growth,
    /// Whether it looks like a dump tool copying the columns of one table, perhaps with a filter and an order.
    pub is_dump: bool,
    /// Every mention of a table whose rows are read when the statement runs.
    pub(crate) reads: Vec<Reference>,
    /// Whether it has more tables or nesting than is followed, so that `reads` may lack some.
    truncated: bool,
    /// It says WITH RECURSIVE, and no plan says how deep that goes.
    pub(crate) recurses: bool,
    /// The outermost is first. Empty if the statement reads nothing.
    pub(crate) blocks: Vec<Block>,
    /// If not, there is one block at most, which holds only the LIMIT.
    pub parsed: bool,
    /// Whether it is DDL or maintenance that copies or scans its tables.
    pub(crate) rebuilds: bool,
}

impl Analysis {
    /// Analyses one statement, as text or with placeholders, in time linear in its length.
    pub fn of(sql: &[u8], syntax: Syntax) -> Self {
        let kind = Kind::of(sql, syntax);
        let mut lexer = Lexer::new(sql, syntax);
        let (text, fingerprint) = normal::normalise(sql, lexer.clone());
        skip_wrappers(&mut lexer);
        let found = references::find(sql, lexer.clone(), kind);

        let may_read = found.has_query || matches!(kind, Kind::Update | Kind::Delete);
        let query = may_read.then(|| reading_part(sql, syntax)).flatten();
        let ast = query.as_ref().and_then(|query| parse::parse(query, syntax));
        let blocks = match &ast {
            Some(ast) => outline::of(ast),
            None => query.iter().map(|query| outline::of_tokens(query, syntax)).collect(),
        };

        let mut tables = Vec::new();
        for reference in &found.references {
            if !tables.contains(&reference.table) {
                tables.push(reference.table.clone());
            }
        }
        let alteration =
            if kind == Kind::Alter { Alteration::of(sql, lexer.clone()) } else { Alteration::default() };
        let growth = match (kind, tables.first()) {
            (Kind::Insert | Kind::Load, Some(target)) => Growth::Rows(target.clone()),
            (Kind::CreateTable, Some(target)) if !is_temporary(lexer) => Growth::Table(target.clone()),
            (Kind::Update | Kind::CreateIndex, _) => Growth::Bytes,
            _ if alteration.adds => Growth::Bytes,
            _ => Growth::None,
        };
        let mut reads = found.references;
        reads.retain(|reference| query.is_some() && reference.is_read);
        Self {
            kind,
            fingerprint,
            text,
            tables,
            growth,
            is_dump: kind == Kind::Select
                && reads.len() == 1
                && matches!(&blocks[..], [only] if only.is_dump()),
            reads,
            truncated: found.truncated && query.is_some(),
            recurses: found.recurses && query.is_some(),
            blocks,
            parsed: ast.is_some(),
            rebuilds: alteration.rebuilds || matches!(kind, Kind::CreateIndex | Kind::Maintenance),
        }
    }
}

fn is_temporary(mut create_table: Lexer) -> bool {
    while create_table.eat_any(&["CREATE", "OR", "REPLACE"]) {}
    create_table.eat("TEMPORARY")
}
