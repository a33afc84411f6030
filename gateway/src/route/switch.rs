//! The variables that only log SQL has, and that the server would not know.

use fairgate_scorer::{Syntax, TokenKind};

use crate::sql::Tokens;

const NAMES: [&str; 3] = ["partial_results", "log_result_cache", "log_index"];

/// For a SET that starts with one of them: its name, and its value if that is fit, which is `None` for DEFAULT.
pub fn assignment(sql: &[u8], syntax: Syntax) -> Option<(String, Option<Option<bool>>)> {
    let mut tokens = Tokens::new(sql, syntax);
    tokens.take_any(&["SET"]).then(|| tokens.take_any(&["SESSION", "LOCAL"]))?;
    let (scope, name) = tokens
        .next()
        .filter(|token| token.kind != TokenKind::UserVariable)
        .map(|token| tokens.variable(token))?;
    (scope != "global" && NAMES.contains(&&*name)).then_some(())?;
    let text = tokens
        .nth(1)
        .filter(|_| tokens.is_at_end())
        .map(|value| value.string(sql, syntax).to_ascii_uppercase());
    let value = match text.as_deref() {
        Some(b"ON" | b"1" | b"TRUE") => Some(Some(true)),
        Some(b"OFF" | b"0" | b"FALSE") => Some(Some(false)),
        Some(b"DEFAULT") => Some(None),
        _ => None,
    };
    Some((name, value))
}

/// Whether it sets or reads one.
pub fn is_mentioned(sql: &[u8], syntax: Syntax) -> bool {
    let reader = Tokens::new(sql, syntax);
    assignment(sql, syntax).is_some()
        || Tokens::new(sql, syntax).any(|token| {
            token.kind == TokenKind::SystemVariable && NAMES.contains(&&*reader.variable(token).1)
        })
}
