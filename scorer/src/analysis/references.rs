//! Finds the tables that a statement names, from its tokens, so that it works for SQL that sqlparser rejects.
//!
//! It does not look for the tables of SHOW, LOCK, GRANT, foreign keys or triggers.

use crate::{Kind, Lexer, TableName, Token, TokenKind};

const MAX_REFERENCES: usize = 256;
const MAX_DEPTH: usize = 256;
/// Longer than any name that a server accepts.
const MAX_NAME_BYTES: usize = 1024;

/// Words that may come where a table's name is expected, before it.
#[rustfmt::skip]
const BEFORE_NAME: &[&str] = &[
    "INTO", "IGNORE", "LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "TABLE", "IF", "NOT", "EXISTS", "LATERAL",
];
/// Words that end a list of tables.
#[rustfmt::skip]
const CLAUSES: &[&str] = &[
    "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "UNION", "EXCEPT", "INTERSECT", "SET", "WINDOW", "INTO",
    "RETURNING", "VALUES", "UPDATE", "PROCEDURE", "FETCH", "OFFSET",
];
/// The other words that may follow a table's name and are not its alias.
#[rustfmt::skip]
const AFTER_NAME: &[&str] = &[
    "JOIN", "INNER", "CROSS", "LEFT", "RIGHT", "NATURAL", "STRAIGHT_JOIN", "ON", "USING", "USE", "FORCE", "IGNORE",
    "FOR", "LOCK", "PARTITION",
];

#[derive(Debug, Clone)]
pub(crate) struct Reference {
    pub table: TableName,
    /// The name that the server's plan uses for it.
    pub alias: String,
    /// False for the target of an INSERT or of DDL.
    pub is_read: bool,
}

#[derive(Default)]
pub(super) struct Found {
    pub references: Vec<Reference>,
    pub has_query: bool,
    pub truncated: bool,
    pub recurses: bool,
}

/// The state inside one pair of parentheses.
#[derive(Default)]
struct Frame {
    /// FROM introduces tables here, unlike in `TRIM(a FROM b)`.
    is_query: bool,
    /// A comma introduces a table.
    in_list: bool,
    /// A comma introduces a common table expression.
    in_with: bool,
    recursive: bool,
    /// A CTE's own name does not hide a table until its body has ended.
    defining: Option<String>,
    /// How many CTEs were in scope when it opened.
    outer_ctes: usize,
}

struct Finder<'a> {
    sql: &'a [u8],
    lexer: Lexer<'a>,
    kind: Kind,
    frame: Frame,
    outer: Vec<Frame>,
    ctes: Vec<String>,
    wants_table: bool,
    /// How many references the CTEs before a DELETE hold.
    before_delete: usize,
    found: Found,
}

pub(super) fn find(sql: &[u8], lexer: Lexer, kind: Kind) -> Found {
    let (frame, outer, ctes, found) = Default::default();
    let mut finder =
        Finder { sql, lexer, kind, frame, outer, ctes, wants_table: false, before_delete: 0, found };
    let mut previous: Option<Token> = None;
    while !finder.found.truncated
        && let Some(token) = finder.lexer.next()
    {
        match token.kind {
            TokenKind::Symbol(symbol) => finder.symbol(symbol),
            // Neither `t.order` nor the index hint `FOR ORDER BY` begins a clause.
            TokenKind::Word
                if previous.is_some_and(|previous| previous.is_symbol(b'.')) && !finder.wants_table => {}
            TokenKind::Word
                if previous.is_some_and(|previous| previous.is(sql, "FOR")) && !token.is(sql, "UPDATE") => {}
            TokenKind::Word | TokenKind::QuotedName => finder.word(token),
            _ => {}
        }
        previous = Some(token);
    }
    finder.found
}

fn is_name(token: Token) -> bool {
    matches!(token.kind, TokenKind::Word | TokenKind::QuotedName)
}

impl Finder<'_> {
    fn name(&self, token: Token) -> String {
        let name = token.name(self.sql);
        String::from_utf8_lossy(&name[..name.len().min(MAX_NAME_BYTES)]).into_owned()
    }

    fn symbol(&mut self, symbol: u8) {
        match symbol {
            b'(' => {
                let (in_list, is_query) = (self.wants_table, self.wants_table && self.frame.is_query);
                self.outer.push(std::mem::replace(
                    &mut self.frame,
                    Frame { in_list, is_query, outer_ctes: self.ctes.len(), ..Frame::default() },
                ));
                self.found.truncated |= self.outer.len() > MAX_DEPTH;
            }
            b')' => {
                self.ctes.truncate(self.frame.outer_ctes);
                self.frame = self.outer.pop().unwrap_or_default();
                self.wants_table = false;
                if self.frame.defining.is_some() && !self.lexer.clone().eat("AS") {
                    self.ctes.extend(self.frame.defining.take());
                }
            }
            b',' if self.frame.in_with => self.cte(),
            b',' => self.wants_table = self.frame.in_list,
            _ => {}
        }
    }

    fn word(&mut self, token: Token) {
        let sql = self.sql;
        let is = |keywords: &[&str]| token.is_any(sql, keywords);
        let first = self.found.references.is_empty();
        let top = self.outer.is_empty();
        if is(&["SELECT"])
            || is(&["TABLE"]) && (self.kind == Kind::Select || self.kind == Kind::Insert && !first)
        {
            self.found.has_query = true;
            self.begin(true, false, is(&["TABLE"]));
        } else if is(&["WITH"]) {
            self.wants_table = false;
            self.frame.recursive = self.lexer.eat("RECURSIVE");
            self.found.recurses |= self.frame.recursive;
            self.cte();
        } else if self.wants_table {
            if !is(BEFORE_NAME) {
                self.wants_table = false;
                self.table(token);
            }
        } else if top && !self.frame.is_query && self.head(token, first) {
        } else if is(&["FROM"]) && self.frame.is_query {
            self.begin(true, true, true);
        } else if self.frame.in_list && is(&["JOIN", "STRAIGHT_JOIN"]) {
            self.wants_table = true;
        } else if self.kind == Kind::Delete && top && is(&["USING"]) && !self.lexer.clone().eat_symbol(b'(') {
            // In `DELETE FROM a USING t AS a`, the names so far were aliases.
            self.found.references.truncate(self.before_delete);
            self.begin(true, true, true);
        } else if self.frame.in_list && is(CLAUSES) {
            self.frame.in_list = false;
        }
    }

    /// Handles a word that introduces the statement's own tables, and says whether `token` was one.
    fn head(&mut self, token: Token, first: bool) -> bool {
        let sql = self.sql;
        let is = |keywords: &[&str]| token.is_any(sql, keywords);
        match self.kind {
            Kind::Update if is(&["UPDATE"]) => self.begin(true, true, true),
            Kind::Delete if is(&["DELETE"]) => {
                self.before_delete = self.found.references.len();
                self.begin(true, false, false);
            }
            Kind::Insert if first && is(&["INSERT", "REPLACE"]) => self.begin(false, false, true),
            Kind::Load | Kind::Alter | Kind::CreateTable if first && is(&["TABLE"]) => {
                self.begin(false, false, true)
            }
            Kind::CreateIndex if first && is(&["ON"]) => self.begin(false, false, true),
            Kind::CreateTable if is(&["LIKE"]) => self.begin(false, false, true),
            Kind::Maintenance | Kind::OtherDdl if first && is(&["TABLE", "TABLES", "TRUNCATE"]) => {
                self.begin(false, true, true);
            }
            Kind::OtherDdl if self.frame.in_list && is(&["TO"]) => self.begin(false, true, true),
            Kind::OtherDdl if first && is(&["DROP"]) && self.lexer.eat("INDEX") => {
                self.lexer.seek(&["ON"]);
                self.begin(false, false, true);
            }
            _ => return false,
        }
        true
    }

    fn begin(&mut self, is_query: bool, in_list: bool, wants_table: bool) {
        (self.frame.is_query, self.frame.in_list, self.frame.in_with) = (is_query, in_list, false);
        self.wants_table = wants_table;
    }

    /// Reads the name of a common table expression, if one follows (`WITH ROLLUP` has none).
    fn cte(&mut self) {
        let mut ahead = self.lexer.clone();
        let Some(name) = ahead.eat_if(is_name) else { return };
        if ahead.eat("AS") || ahead.eat_symbol(b'(') {
            self.lexer.next();
            self.frame.in_with = true;
            self.found.truncated |= self.ctes.len() >= MAX_REFERENCES;
            let name = self.name(name);
            if self.frame.recursive {
                self.ctes.push(name);
            } else {
                self.frame.defining = Some(name);
            }
        }
    }

    fn table(&mut self, token: Token) {
        let sql = self.sql;
        let is_read = self.frame.is_query;
        let mut table = TableName { database: None, name: self.name(token) };
        if self.lexer.eat_symbol(b'.') {
            let Some(name) = self.lexer.eat_if(is_name) else { return };
            table = TableName { database: Some(table.name), name: self.name(name) };
        } else if is_read {
            let is_function = self.lexer.clone().eat_symbol(b'(');
            if is_function || token.is_any(sql, &["DUAL", "VALUES"]) || self.ctes.contains(&table.name) {
                self.frame.in_list &= !token.is(sql, "VALUES");
                return;
            }
        }
        let mut alias = None;
        if is_read {
            if self.lexer.eat("PARTITION") {
                self.lexer.find(|token| token.is_symbol(b')'));
            }
            self.lexer.eat("AS");
            alias =
                self.lexer.eat_if(|t| is_name(t) && !t.is_any(sql, CLAUSES) && !t.is_any(sql, AFTER_NAME));
        }
        let alias = alias.map_or_else(|| table.name.clone(), |alias| self.name(alias));
        self.found.references.push(Reference { table, alias, is_read });
        self.found.truncated |= self.found.references.len() >= MAX_REFERENCES;
    }
}
