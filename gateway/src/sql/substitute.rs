//! Gives a statement the client's own values where the server would give the connection's.
//!
//! No statement can set FOUND_ROWS(), ROW_COUNT() or CONNECTION_ID(), so a read of one is wrapped as
//! `IF(0<9,value,read)`, which keeps its type, and the wrapping is taken out of column names on the way back.
//! Reads inside stored programs, views and SQL-level PREPARE are out of reach.

use fairgate_scorer::{Flavor, Syntax, Token, TokenKind, split_statements};
use memchr::memmem;

use super::Tokens;
use super::settings::STATE_TRACKER;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SessionValue {
    FoundRows,
    RowCount,
    WarningCount,
    ErrorCount,
    ConnectionId,
    ReportsChanges,
}

impl SessionValue {
    /// `number` with the type that the read has.
    fn typed(self, number: i128, syntax: Syntax) -> String {
        match self {
            // The one expression that yields any INT UNSIGNED: a checksum continued over nothing.
            Self::ConnectionId if syntax.flavor == Flavor::MariaDb && syntax.version >= 100_800 => {
                format!("CRC32({number},X'')")
            }
            Self::ConnectionId | Self::WarningCount | Self::ErrorCount => {
                format!("CAST({number} AS UNSIGNED)")
            }
            Self::FoundRows | Self::RowCount | Self::ReportsChanges => number.to_string(),
        }
    }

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
        ];
        let (_, value) = functions.into_iter().find(|(name, _)| token.is(rest.sql, name))?;
        (rest.is_symbol(0, b'(') && rest.is_symbol(1, b')')).then_some((value, rest.peek(1)?.end))
    }
}

/// A command with its reads replaced.
#[derive(Debug, Default)]
pub struct Substituted {
    pub sql: Vec<u8>,
    /// Each distinct replacement, and the text that it replaced.
    replacements: Vec<(Vec<u8>, Vec<u8>)>,
}

/// Column names come from so few spellings of a read that more need not be undone.
const MAX_REPLACEMENTS: usize = 64;

impl Substituted {
    /// Replaces the reads for which `known` has a value. `None` if there are none.
    pub fn of(sql: &[u8], syntax: Syntax, known: impl Fn(SessionValue) -> Option<i128>) -> Option<Self> {
        let (mut result, mut copied) = (Self::default(), 0);
        let mut has_selected = false;
        for (index, part) in split_statements(sql, syntax).into_iter().enumerate() {
            let mut tokens = Tokens::new(&sql[part.clone()], syntax);
            let is_compound =
                tokens.is_any(0, &["BEGIN", "DECLARE", "IF", "CASE", "LOOP", "WHILE", "REPEAT", "FOR"]);
            let is_set = tokens.is_any(0, &["SET"]);
            // Of a definition, only the query of CREATE TABLE ... SELECT runs now.
            let is_table =
                tokens.is_any(1, &["TABLE", "TEMPORARY"]) || tokens.is_any(3, &["TABLE", "TEMPORARY"]);
            let is_definition = tokens.is_any(0, &["CREATE", "ALTER"]);
            let (mut selects, mut after_dot) = (false, false);
            while let Some(token) = tokens.next() {
                selects |= token.is(tokens.sql, "SELECT");
                let is_qualified = std::mem::replace(&mut after_dot, token.kind == TokenKind::Symbol(b'.'));
                let Some((value, end)) = SessionValue::at(token, &mut tokens) else { continue };
                let is_current = match value {
                    SessionValue::ConnectionId | SessionValue::ReportsChanges => true,
                    SessionValue::FoundRows => !has_selected && !is_compound,
                    _ => index == 0 && !is_compound,
                };
                let is_target = is_set
                    && matches!(tokens.peek_kind(0), Some(TokenKind::Assign | TokenKind::Symbol(b'=')));
                let runs_now = !is_definition || is_table && selects;
                let Some(number) =
                    known(value).filter(|_| is_current && runs_now && !is_target && !is_qualified)
                else {
                    continue;
                };
                let read = &tokens.sql[token.start..end];
                let replacement =
                    [format!("IF(0<9,{},", value.typed(number, syntax)).as_bytes(), read, b")"].concat();
                result.sql.extend_from_slice(&sql[copied..part.start + token.start]);
                // `SELECT@@warning_count` needs no space, but `SELECTIF(` does.
                if result.sql.last().is_some_and(u8::is_ascii_alphabetic) {
                    result.sql.push(b' ');
                }
                result.sql.extend_from_slice(&replacement);
                copied = part.start + end;
                let pair = (replacement, read.to_vec());
                if result.replacements.len() < MAX_REPLACEMENTS && !result.replacements.contains(&pair) {
                    result.replacements.push(pair);
                }
            }
            has_selected |= selects;
        }
        if copied == 0 {
            return None;
        }
        result.sql.extend_from_slice(&sql[copied..]);
        Some(result)
    }

    /// The name that a column would have had.
    pub fn original_name(&self, name: &[u8]) -> Vec<u8> {
        let mut name = name.to_vec();
        for (replacement, read) in &self.replacements {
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

    fn substituted(sql: &str) -> Option<String> {
        Substituted::of(sql.as_bytes(), TEST_SYNTAX, |_| Some(3)).map(|s| String::from_utf8(s.sql).unwrap())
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
    }

    #[test]
    fn column_names_come_back() {
        let substituted = Substituted::of(b"SELECT 1+row_count()", TEST_SYNTAX, |_| Some(-1)).unwrap();
        assert_eq!(substituted.original_name(b"1+IF(0<9,-1,row_count())"), b"1+row_count()");
    }
}
