//! Splits a multi-statement at its semicolons.
//!
//! Only a full grammar can tell where a stored program ends, so one of those takes the rest of the text with it.
//! All parts are read with one [`Syntax`], even if an early part changes `sql_mode` or the character set.

use std::ops::Range;

use crate::kind::skip_settings;
use crate::{Lexer, Syntax, TokenKind};

/// The parts that hold a token, with their comments and without their semicolons or outer white space.
pub fn split_statements(sql: &[u8], syntax: Syntax) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    let mut start = 0;
    while start < sql.len() {
        // The server too starts a fresh lexer for each part, which forgets an open version comment.
        let rest = sql[start..].trim_ascii_start();
        start = sql.len() - rest.len();
        let mut lexer = Lexer::new(rest, syntax);
        let Some(first) = lexer.peek_token() else { break };
        let semicolon =
            if is_program(rest, lexer.clone()) { None } else { lexer.find(|token| token.is_symbol(b';')) };
        let length = semicolon.map_or(rest.len(), |token| token.start);
        if !first.is_symbol(b';') {
            parts.push(start..start + rest[..length].trim_ascii_end().len());
        }
        start += length + 1;
    }
    parts
}

fn is_program(sql: &[u8], mut lexer: Lexer) -> bool {
    const PROGRAMS: &[&str] = &["PROCEDURE", "FUNCTION", "TRIGGER", "EVENT", "PACKAGE"];
    skip_settings(&mut lexer);
    let (Some(first), Some(second)) = (lexer.next(), lexer.peek_token()) else {
        return false;
    };
    if first.is_symbol(b';') || second.is_symbol(b';') {
        return false;
    }
    if first.is_any(sql, &["CREATE", "ALTER"]) {
        while lexer.eat_any(&["OR", "REPLACE"]) {}
        if lexer.eat("DEFINER") && lexer.eat_symbol(b'=') {
            lexer.next();
            let suffix = |kind| matches!(kind, TokenKind::UserVariable | TokenKind::Symbol(b'(' | b')'));
            while lexer.eat_if(|token| suffix(token.kind)).is_some() {}
        }
        lexer.eat("AGGREGATE");
        return lexer.eat_any(if first.is(sql, "ALTER") { &["EVENT"] } else { PROGRAMS });
    }
    let labelled = second.is_symbol(b':') || first.is_symbol(b'<');
    labelled
        || first.is_any(sql, &["IF", "CASE", "WHILE", "LOOP", "REPEAT", "FOR", "DECLARE"])
        || (first.is(sql, "BEGIN") && !second.is(sql, "WORK"))
}
