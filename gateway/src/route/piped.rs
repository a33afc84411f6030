//! `search | SELECT ...`, which is never valid SQL, and so can stand beside it.

use fairgate_scorer::{Lexer, Syntax, TokenKind};

/// A statement that starts with one of these is read as SQL, in which a bar may be within a string or a comment.
const STATEMENTS: &[&str] = &[
    "SELECT", "WITH", "INSERT", "REPLACE", "UPDATE", "DELETE", "LOAD", "CREATE", "ALTER", "SET", "SHOW",
    "DO", "CALL", "PREPARE", "EXPLAIN",
];
/// Longer than any search.
const SEARCH_BYTES: usize = 32 << 10;

/// Where the bar is.
pub fn split(text: &[u8], syntax: Syntax) -> Option<usize> {
    let text = &text[..text.len().min(SEARCH_BYTES)];
    let is_before_query = |at: &usize| Lexer::new(&text[at + 1..], syntax).eat_any(&["SELECT", "WITH"]);
    let mut tokens = Lexer::new(text, syntax).skip_while(|token| token.is_symbol(b'('));
    match tokens.next() {
        Some(first) if first.is(text, "EXPLAIN") => None,
        Some(first) if first.is_any(text, STATEMENTS) => tokens
            .filter(|token| token.kind == TokenKind::Symbol(b'|'))
            .map(|token| token.start)
            .find(is_before_query),
        _ => {
            let (mut is_quoted, mut is_escaped) = (false, false);
            let is_bar = |(_, byte): &(usize, &u8)| {
                is_quoted ^= **byte == b'"' && !is_escaped;
                is_escaped = is_quoted && **byte == b'\\' && !is_escaped;
                **byte == b'|' && !is_quoted
            };
            text.iter().enumerate().filter(is_bar).map(|(at, _)| at).take(8).find(is_before_query)
        }
    }
}

#[test]
fn only_a_bar_before_a_query_splits() {
    for (text, expected) in [
        ("a | SELECT 1", Some(2)),
        ("it's #1 |select 1", Some(8)),
        ("\"a | select\" | SELECT 1", Some(13)),
        ("update failed | SELECT 1", Some(14)),
        ("SELECT 'a | select b'", None),
        ("SELECT 1 | (SELECT 2)", None),
        ("INSERT INTO t VALUES ('x | SELECT')", None),
        ("EXPLAIN SCORE a | SELECT 1", None),
    ] {
        assert_eq!(split(text.as_bytes(), Syntax::default()), expected, "{text}");
    }
}
