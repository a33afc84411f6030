//! Tells the kind of a statement from its first words, without parsing it.

use crate::{Lexer, Syntax};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Select,
    /// INSERT or REPLACE.
    Insert,
    Update,
    Delete,
    /// LOAD DATA or LOAD XML.
    Load,
    /// ALTER TABLE.
    Alter,
    CreateIndex,
    CreateTable,
    /// OPTIMIZE, CHECK, CHECKSUM, REPAIR or ANALYZE TABLE.
    Maintenance,
    /// Any other CREATE or ALTER; DROP, RENAME or TRUNCATE.
    OtherDdl,
    Call,
    Other,
}

impl Kind {
    /// The kind of what would run: `SET STATEMENT ... FOR`, `ANALYZE`, `EXPLAIN ANALYZE` and `WITH` hide nothing.
    pub fn of(sql: &[u8], syntax: Syntax) -> Self {
        let mut lexer = Lexer::new(sql, syntax);
        skip_wrappers(&mut lexer);
        while lexer.eat_symbol(b'(') {}
        let Some(mut verb) = lexer.next() else {
            return Self::Other;
        };
        if verb.is(sql, "WITH") {
            match lexer.seek(&["SELECT", "UPDATE", "DELETE"]) {
                Some(main) => verb = main,
                None => return Self::Select,
            }
        }
        let is = |keywords: &[&str]| verb.is_any(sql, keywords);
        match () {
            () if is(&["SELECT", "TABLE", "VALUES"]) => Self::Select,
            () if is(&["INSERT", "REPLACE"]) => Self::Insert,
            () if is(&["UPDATE"]) => Self::Update,
            () if is(&["DELETE"]) => Self::Delete,
            () if is(&["CALL"]) => Self::Call,
            () if is(&["LOAD"]) && lexer.eat_any(&["DATA", "XML"]) => Self::Load,
            () if is(&["OPTIMIZE", "CHECK", "CHECKSUM", "REPAIR", "ANALYZE"]) => Self::Maintenance,
            () if is(&["DROP"]) && lexer.eat("PREPARE") => Self::Other,
            () if is(&["DROP", "RENAME", "TRUNCATE"]) => Self::OtherDdl,
            () if is(&["CREATE", "ALTER"]) => {
                while lexer.eat_any(DDL_MODIFIERS) {}
                match (lexer.eat("TABLE"), is(&["CREATE"])) {
                    (true, true) => Self::CreateTable,
                    (true, false) => Self::Alter,
                    (false, true) if lexer.eat("INDEX") => Self::CreateIndex,
                    (false, _) => Self::OtherDdl,
                }
            }
            () => Self::Other,
        }
    }

    /// A label for metrics and logs.
    pub fn name(self) -> &'static str {
        match self {
            Self::Select => "select",
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Load => "load",
            Self::Alter => "alter",
            Self::CreateIndex => "create_index",
            Self::CreateTable => "create_table",
            Self::Maintenance => "maintenance",
            Self::OtherDdl => "other_ddl",
            Self::Call => "call",
            Self::Other => "other",
        }
    }
}

/// What may stand between CREATE or ALTER and TABLE or INDEX.
const DDL_MODIFIERS: &[&str] =
    &["OR", "REPLACE", "TEMPORARY", "ONLINE", "OFFLINE", "IGNORE", "UNIQUE", "FULLTEXT", "SPATIAL", "VECTOR"];

/// Moves past any `SET STATEMENT ... FOR`.
pub(crate) fn skip_settings(lexer: &mut Lexer) {
    let mut ahead = lexer.clone();
    while ahead.eat("SET") && ahead.eat("STATEMENT") && ahead.seek(&["FOR"]).is_some() {
        *lexer = ahead.clone();
    }
}

/// Moves to the statement that really runs.
pub(crate) fn skip_wrappers(lexer: &mut Lexer) {
    skip_settings(lexer);
    let mut ahead = lexer.clone();
    let explain = ahead.eat_any(&["EXPLAIN", "DESCRIBE", "DESC"]);
    if !ahead.eat("ANALYZE")
        || (!explain && ahead.eat_any(&["TABLE", "TABLES", "LOCAL", "NO_WRITE_TO_BINLOG"]))
    {
        return;
    }
    if ahead.eat("FORMAT") && ahead.eat_symbol(b'=') {
        ahead.next();
    }
    *lexer = ahead;
}
