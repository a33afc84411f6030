//! Literal arguments that the gateway acts on. Unlike effects, these differ within one fingerprint.

use std::ops::Range;

use fairgate_scorer::{Syntax, TokenKind};

use super::Tokens;

/// The names that a command passes to GET_LOCK. `None` if one is computed.
pub fn lock_names(sql: &[u8], syntax: Syntax) -> Option<Vec<Vec<u8>>> {
    let (mut tokens, mut names) = (Tokens::new(sql, syntax), Vec::new());
    while let Some(token) = tokens.next() {
        if token.is(sql, "GET_LOCK") && tokens.is_symbol(0, b'(') {
            let name = tokens.peek(1).filter(|name| name.kind == TokenKind::String)?.string(sql, syntax);
            // Other bytes would need the client's character set to mean the same name again.
            if !tokens.is_symbol(2, b',') || !name.is_ascii() {
                return None;
            }
            names.push(name);
        }
    }
    Some(names)
}

/// `CALL` and the name of the procedure, without its arguments.
pub fn bare_call(sql: &[u8], syntax: Syntax) -> Option<Vec<u8>> {
    let mut tokens = Tokens::new(sql, syntax);
    tokens.find(|token| token.is(sql, "CALL"))?;
    let mut name = tokens.next()?;
    while tokens.is_symbol(0, b'.') {
        name = tokens.nth(1)?;
    }
    Some(format!("CALL `{}`", tokens.lower(name).replace('`', "``")).into_bytes())
}

/// The database that USE selects.
pub fn used_database(sql: &[u8], syntax: Syntax) -> Option<String> {
    let mut tokens = Tokens::new(sql, syntax);
    tokens.take_any(&["USE"]).then_some(())?;
    String::from_utf8(tokens.next()?.name(sql).into_owned()).ok()
}

/// Where PREPARE or EXECUTE IMMEDIATE takes its statement from.
#[derive(Debug, PartialEq, Eq)]
pub enum DynamicSql {
    Text(Vec<u8>),
    /// A user variable, as written.
    Variable(Vec<u8>),
}

/// The operand of PREPARE or EXECUTE IMMEDIATE.
pub struct DynamicSource {
    pub sql: DynamicSql,
    pub span: Range<usize>,
    /// Whether it is all of the operand, not the start of an expression.
    pub is_whole: bool,
    pub runs_now: bool,
}

/// `None` for other statements, and where the text is computed.
pub fn dynamic_source(statement: &[u8], syntax: Syntax) -> Option<DynamicSource> {
    let mut tokens = Tokens::new(statement, syntax);
    let is_prepare = tokens.take_any(&["PREPARE"]) && tokens.next().is_some() && tokens.take_any(&["FROM"]);
    if !(is_prepare || tokens.take_any(&["EXECUTE"]) && tokens.take_any(&["IMMEDIATE"])) {
        return None;
    }
    let first = tokens.next()?;
    let mut span = first.start..first.end;
    let sql = match first.kind {
        TokenKind::UserVariable => DynamicSql::Variable(first.text(statement).to_vec()),
        TokenKind::String => {
            let mut text = first.string(statement, syntax);
            while tokens.peek_kind(0) == Some(TokenKind::String) {
                let more = tokens.next()?;
                text.extend(more.string(statement, syntax));
                span.end = more.end;
            }
            DynamicSql::Text(text)
        }
        _ => return None,
    };
    let is_whole = tokens.is_at_end() || tokens.is_any(0, &["USING"]);
    Some(DynamicSource { sql, span, is_whole, runs_now: !is_prepare })
}

pub fn dynamic_sql(statement: &[u8], syntax: Syntax) -> Option<DynamicSql> {
    dynamic_source(statement, syntax).map(|source| source.sql)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::TEST_SYNTAX;

    #[test]
    fn lock_names_are_known_only_when_literal() {
        assert_eq!(lock_names(b"SELECT GET_LOCK('a''b', 1)", TEST_SYNTAX), Some(vec![b"a'b".to_vec()]));
        assert_eq!(lock_names(b"SELECT GET_LOCK('a' 'b', 1)", TEST_SYNTAX), None);
    }

    #[test]
    fn finds_the_text_of_dynamic_sql() {
        let text = Some(DynamicSql::Text(b"DO 1".to_vec()));
        assert_eq!(dynamic_sql(b"prepare s from 'DO' ' 1'", TEST_SYNTAX), text);
        assert_eq!(
            dynamic_sql(b"EXECUTE IMMEDIATE @q USING 1", TEST_SYNTAX),
            Some(DynamicSql::Variable(b"@q".to_vec()))
        );
        assert_eq!(dynamic_sql(b"EXECUTE s", TEST_SYNTAX), None);
    }
}
