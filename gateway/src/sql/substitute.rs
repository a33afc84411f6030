//! Gives a statement the client's own values where the server would give the connection's.
//!
//! No statement can set FOUND_ROWS(), ROW_COUNT() or CONNECTION_ID(), so a read of one is wrapped as
//! `IF(0<9,value,read)`, which keeps its type, and the wrapping is taken out of column names on the way back.
//! Reads inside stored programs and views are out of reach.

use std::ops::Range;

use fairgate_scorer::{Charset, Flavor, Syntax, Token, TokenKind, split_statements};
use memchr::memmem;

use super::arguments::{DynamicSource, DynamicSql, dynamic_source};
use super::processlist::ProcessTables;
use super::reader::COMPOUND;
use super::settings::STATE_TRACKER;
use super::{Tokens, literal};

/// Column names come from so few spellings of a read that more need not be undone.
const MAX_REPLACEMENTS: usize = 64;
const MAX_PROCESS_LISTS: usize = 16;

/// After these words, `user()` is a table or a routine.
const BEFORE_A_NAME: &[&str] = &["INTO", "INSERT", "REPLACE", "IGNORE", "DELAYED", "LOW_PRIORITY", "CALL"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SessionValue {
    FoundRows,
    RowCount,
    WarningCount,
    ErrorCount,
    ConnectionId,
    ReportsChanges,
    User,
}

/// A client's own values. Those that are `None` are right on its connection.
#[derive(Debug, Clone, Default)]
pub struct Known {
    pub found_rows: Option<u64>,
    pub row_count: Option<i64>,
    pub warning_count: Option<u64>,
    pub error_count: Option<u64>,
    pub connection_id: u32,
    pub reports_changes: bool,
    pub user: String,
    pub processes: Option<ProcessTables>,
    /// The value of the variable that the command's first statement prepares.
    pub variable: Option<Vec<u8>>,
}

impl Known {
    /// The value as SQL of the type that its read has.
    fn sql(&self, value: SessionValue, syntax: Syntax) -> Option<String> {
        let unsigned = |number: u64| format!("CAST({number} AS UNSIGNED)");
        Some(match value {
            // The one expression that yields any INT UNSIGNED: a checksum continued over nothing.
            SessionValue::ConnectionId if syntax.flavor == Flavor::MariaDb && syntax.version >= 100_800 => {
                format!("CRC32({},X'')", self.connection_id)
            }
            SessionValue::ConnectionId => unsigned(self.connection_id.into()),
            SessionValue::WarningCount => unsigned(self.warning_count?),
            SessionValue::ErrorCount => unsigned(self.error_count?),
            SessionValue::FoundRows => self.found_rows?.to_string(),
            SessionValue::RowCount => self.row_count?.to_string(),
            SessionValue::ReportsChanges => format!("0<{}", u8::from(self.reports_changes)),
            SessionValue::User => literal(self.user.as_bytes()),
        })
    }

    /// What will still hold when a statement that is prepared now runs.
    fn lasting(&self) -> Self {
        let Self { connection_id, reports_changes, .. } = *self;
        Self { connection_id, reports_changes, user: self.user.clone(), ..Self::default() }
    }
}

impl SessionValue {
    /// The value that is read from `token` on, and where the read ends.
    pub fn at(token: Token, rest: &mut Tokens<'_>) -> Option<(Self, usize)> {
        if token.kind == TokenKind::SystemVariable {
            let (scope, name) = rest.variable(token);
            let value = match &*name {
                "warning_count" => Self::WarningCount,
                "error_count" => Self::ErrorCount,
                "pseudo_thread_id" => Self::ConnectionId,
                STATE_TRACKER => Self::ReportsChanges,
                _ => return None,
            };
            return (scope != "global").then_some((value, token.end));
        }
        let functions = [
            ("FOUND_ROWS", Self::FoundRows),
            ("ROW_COUNT", Self::RowCount),
            ("CONNECTION_ID", Self::ConnectionId),
            ("USER", Self::User),
            ("SESSION_USER", Self::User),
            ("SYSTEM_USER", Self::User),
        ];
        let (_, value) = functions.into_iter().find(|(name, _)| token.is(rest.sql, name))?;
        (rest.is_symbol(0, b'(') && rest.is_symbol(1, b')')).then_some((value, rest.peek(1)?.end))
    }
}

/// A command with its reads replaced.
#[derive(Debug, Default, Clone)]
pub struct Substituted {
    pub sql: Vec<u8>,
    pub replacements: Replacements,
}

/// Each distinct replacement, and the text that it replaced.
#[derive(Debug, Default, Clone)]
pub struct Replacements(Vec<(Vec<u8>, Vec<u8>)>);

impl Replacements {
    pub fn add(&mut self, pair: (Vec<u8>, Vec<u8>)) {
        if self.0.len() < MAX_REPLACEMENTS && !self.0.contains(&pair) {
            self.0.push(pair);
        }
    }

    pub fn extend(&mut self, other: &Self) {
        other.0.iter().cloned().for_each(|pair| self.add(pair));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

struct Rewriter<'a> {
    sql: &'a [u8],
    syntax: Syntax,
    known: Known,
    result: Substituted,
    copied: usize,
}

impl Rewriter<'_> {
    fn replace(&mut self, span: Range<usize>, text: &[u8]) {
        let out = &mut self.result.sql;
        out.extend_from_slice(&self.sql[self.copied..span.start]);
        // `SELECT@@warning_count` needs no space, but `SELECTIF(` does.
        if out.last().is_some_and(u8::is_ascii_alphabetic) {
            out.push(b' ');
        }
        out.extend_from_slice(text);
        self.copied = span.end;
    }

    /// Rewrites the text that PREPARE or EXECUTE IMMEDIATE is given.
    fn dynamic(&mut self, offset: usize, source: DynamicSource) -> Option<()> {
        let text = match source.sql {
            DynamicSql::Text(text) => text,
            // A variable's bytes need not be in the client's character set.
            DynamicSql::Variable(_) => self.known.variable.take().filter(|text| text.is_ascii())?,
        };
        (source.is_whole && (text.is_ascii() || self.syntax.charset == Charset::Simple)).then_some(())?;
        let known = if source.runs_now { self.known.clone() } else { self.known.lasting() };
        let inner = Substituted::rewrite(&text, self.syntax, known, false)?;
        let mut quoted = Vec::new();
        super::inline::put_quoted(&mut quoted, &inner.sql, self.syntax);
        self.replace(offset + source.span.start..offset + source.span.end, &quoted);
        self.result.replacements.extend(&inner.replacements);
        Some(())
    }

    fn statement(&mut self, part: Range<usize>) {
        let mut tokens = Tokens::new(&self.sql[part.clone()], self.syntax);
        let known = if tokens.is_any(0, COMPOUND) { self.known.lasting() } else { self.known.clone() };
        let (is_set, is_show) = (tokens.is_any(0, &["SET"]), tokens.is_any(0, &["SHOW"]));
        // Of a definition, only the query of CREATE TABLE ... SELECT runs now.
        let is_table = tokens.is_any(1, &["TABLE", "TEMPORARY"]) || tokens.is_any(3, &["TABLE", "TEMPORARY"]);
        let is_definition = tokens.is_any(0, &["CREATE", "ALTER", "DROP"]);
        let (mut selects, mut previous) = (false, None);
        while let Some(token) = tokens.next() {
            selects |= token.is(tokens.sql, "SELECT");
            let Some(before) = previous.replace(token).filter(|before: &Token| !before.is_symbol(b'.'))
            else {
                continue;
            };
            if is_definition && !(is_table && selects) {
                continue;
            }
            if let Some((value, end)) = SessionValue::at(token, &mut tokens) {
                let is_target = is_set
                    && matches!(tokens.peek_kind(0), Some(TokenKind::Assign | TokenKind::Symbol(b'=')));
                let is_read = !is_target && !before.is_any(tokens.sql, BEFORE_A_NAME);
                if let Some(value) = known.sql(value, self.syntax).filter(|_| is_read) {
                    let read = &tokens.sql[token.start..end];
                    let replacement = [format!("IF(0<9,{value},").as_bytes(), read, b")"].concat();
                    self.replace(part.start + token.start..part.start + end, &replacement);
                    self.result.replacements.add((replacement, read.to_vec()));
                }
            } else if let Some(processes) = known.processes.as_ref().filter(|_| selects && !is_show)
                && let Some((table, end)) = processes.replace(before, token, &mut tokens)
            {
                // One list can be long, so a command gets it only so often.
                if self.result.sql.len() < self.sql.len() + MAX_PROCESS_LISTS * table.len() {
                    self.replace(part.start + token.start..part.start + end, table.as_bytes());
                    self.result.replacements.add((table.into(), tokens.sql[token.start..end].to_vec()));
                }
            }
        }
        // A later statement reads what this one leaves on the connection.
        (self.known.row_count, self.known.warning_count, self.known.error_count) = (None, None, None);
        self.known.found_rows.take_if(|_| selects);
    }
}

impl Substituted {
    /// Replaces the reads for which `known` has a value. `None` if there are none.
    pub fn of(sql: &[u8], syntax: Syntax, known: Known) -> Option<Self> {
        Self::rewrite(sql, syntax, known, true)
    }

    fn rewrite(sql: &[u8], syntax: Syntax, known: Known, may_prepare: bool) -> Option<Self> {
        let mut rewriter = Rewriter { sql, syntax, known, result: Self::default(), copied: 0 };
        for part in split_statements(sql, syntax) {
            if let Some(source) = dynamic_source(&sql[part.clone()], syntax).filter(|_| may_prepare) {
                rewriter.dynamic(part.start, source);
            }
            rewriter.statement(part);
            rewriter.known.variable = None;
        }
        let Rewriter { mut result, copied, .. } = rewriter;
        (copied > 0).then(|| {
            result.sql.extend_from_slice(&sql[copied..]);
            result
        })
    }

    /// The name that a column would have had.
    pub fn original_name(&self, name: &[u8]) -> Vec<u8> {
        let mut name = name.to_vec();
        for (replacement, read) in &self.replacements.0 {
            while let Some(at) = memmem::find(&name, replacement) {
                name.splice(at..at + replacement.len(), read.iter().copied());
            }
        }
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::TEST_SYNTAX;

    fn known() -> Known {
        let user = "ann@localhost".to_owned();
        Known { found_rows: Some(3), row_count: Some(-1), connection_id: 3, user, ..Known::default() }
    }

    fn substituted(sql: &str) -> Option<String> {
        Substituted::of(sql.as_bytes(), TEST_SYNTAX, known()).map(|s| String::from_utf8(s.sql).unwrap())
    }

    #[test]
    fn replaces_only_reads_that_see_the_previous_command() {
        assert_eq!(
            substituted("SELECT found_rows( ), 'ROW_COUNT()'; SELECT FOUND_ROWS(), CONNECTION_ID()").unwrap(),
            "SELECT IF(0<9,3,found_rows( )), 'ROW_COUNT()'; SELECT FOUND_ROWS(), IF(0<9,CRC32(3,X''),CONNECTION_ID())"
        );
        assert_eq!(substituted("CREATE VIEW v AS SELECT CONNECTION_ID()"), None);
        assert_eq!(substituted("SET @@session_track_state_change = 1"), None);
        assert_eq!(substituted("SELECT db.row_count()"), None);
        assert_eq!(substituted("INSERT INTO user () VALUES ()"), None);
    }

    #[test]
    fn a_prepared_text_gets_only_the_values_that_last() {
        assert_eq!(
            substituted("PREPARE s FROM 'SELECT ' \"USER(), ROW_COUNT(), '\\\\'\"").unwrap(),
            r"PREPARE s FROM 'SELECT IF(0<9,''ann@localhost'',USER()), ROW_COUNT(), ''\\'''"
        );
    }

    #[test]
    fn column_names_come_back() {
        let substituted = Substituted::of(b"SELECT 1+row_count()", TEST_SYNTAX, known()).unwrap();
        assert_eq!(substituted.original_name(b"1+IF(0<9,-1,row_count())"), b"1+row_count()");
    }
}
