//! The text and the fingerprint by which people know a statement.
//!
//! They are coarser than the cache key: every literal becomes `?` whatever its type, and every list `(...)`.
//! Fingerprints are stored in allow and deny rules, so a change to what is hashed here invalidates those.

use xxhash_rust::xxh3::Xxh3Default;

use crate::shape::{self, Piece, is_introducer};
use crate::{Lexer, Token, TokenKind};

const MAX_TEXT_BYTES: usize = 2048;

/// Shown in capitals. Keywords that often name a column, such as `status`, are left as they are. Sorted.
#[rustfmt::skip]
const RESERVED: &[&str] = &[
    "ADD", "ALL", "ALTER", "AND", "AS", "ASC", "BETWEEN", "BY", "CALL", "CASE", "CREATE", "CROSS", "DELETE", "DESC",
    "DISTINCT", "DIV", "DROP", "DUPLICATE", "ELSE", "END", "EXCEPT", "EXISTS", "FALSE", "FOR", "FORCE", "FROM",
    "GROUP", "HAVING", "IGNORE", "IN", "INDEX", "INNER", "INSERT", "INTERSECT", "INTERVAL", "INTO", "IS", "JOIN",
    "KEY", "LEFT", "LIKE", "LIMIT", "NATURAL", "NOT", "NULL", "OFFSET", "ON", "OR", "ORDER", "OUTER", "OVER",
    "RECURSIVE", "REGEXP", "REPLACE", "RIGHT", "RLIKE", "SELECT", "SET", "SHOW", "SQL_CALC_FOUND_ROWS",
    "SQL_NO_CACHE", "STRAIGHT_JOIN", "TABLE", "THEN", "TRUE", "UNION", "UPDATE", "USE", "USING", "VALUES", "WHEN",
    "WHERE", "WITH", "XOR",
];

fn is_reserved(word: &[u8]) -> bool {
    RESERVED.binary_search_by(|known| known.bytes().cmp(word.iter().map(u8::to_ascii_uppercase))).is_ok()
}

/// Joins tokens with spacing that does not depend on the original's.
#[derive(Default)]
pub(crate) struct Writer {
    pub text: String,
    after_name: bool,
}

impl Writer {
    pub fn push(&mut self, token: &str) {
        let last = self.text.bytes().next_back().unwrap_or(b'(');
        let tight = matches!(last, b'(' | b'.')
            || match token {
                "," | ")" | "." | ";" => true,
                "(" => self.after_name,
                "<" | ">" | "=" | "|" | "&" => b"<>=!|&-".contains(&last),
                _ => false,
            };
        if !tight {
            self.text.push(' ');
        }
        self.text.push_str(token);
        self.after_name = token.starts_with(char::is_alphabetic) && !is_reserved(token.as_bytes());
    }
}

#[derive(Default)]
struct Normaliser {
    writer: Writer,
    hasher: Xxh3Default,
    previous: Option<Token>,
    /// Whether a value has just ended, so that a minus sign would be a subtraction.
    after_value: bool,
    /// A sign or a semicolon, which is dropped if a literal or the end follows.
    held: Option<Token>,
}

pub(super) fn normalise(sql: &[u8], mut lexer: Lexer) -> (String, u64) {
    let mut normaliser = Normaliser::default();
    shape::walk(sql, &mut lexer, |piece| normaliser.piece(sql, piece));
    let mut text = normaliser.writer.text;
    if text.len() > MAX_TEXT_BYTES {
        text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES - 3));
        text.push_str("...");
    }
    text.shrink_to_fit();
    (text, normaliser.hasher.digest())
}

impl Normaliser {
    fn piece(&mut self, sql: &[u8], piece: Piece) {
        let after_is = self.previous.take().is_some_and(|token| token.is_any(sql, &["IS", "NOT"]));
        let token = match piece {
            Piece::Token(token) if is_introducer(sql, token) => return,
            Piece::Token(token) if after_is || !token.is_any(sql, &["NULL", "TRUE", "FALSE"]) => token,
            _ => {
                self.held = None;
                self.after_value = true;
                let is_list = matches!(piece, Piece::List(_) | Piece::Rows { .. });
                return self.write(if is_list { b"(...)" } else { b"?" }, false);
            }
        };
        if let Some(held) = self.held.take() {
            self.write(held.text(sql), false);
        }
        let text = token.text(sql);
        let reserved = token.kind == TokenKind::Word && is_reserved(text);
        match token.kind {
            TokenKind::Symbol(b';') => self.held = Some(token),
            TokenKind::Symbol(b'-' | b'+') if !self.after_value => self.held = Some(token),
            _ if reserved => self.write(&text.to_ascii_uppercase(), false),
            kind => self.write(text, kind == TokenKind::Word),
        }
        self.previous = Some(token);
        self.after_value = match token.kind {
            TokenKind::Symbol(symbol) => symbol == b')',
            kind => !reserved && kind != TokenKind::Assign,
        };
    }

    /// Without a grammar a keyword cannot be told from a name, so the fingerprint folds the case of every bare word.
    fn write(&mut self, token: &[u8], fold: bool) {
        if fold {
            self.hasher.update(&token.to_ascii_uppercase());
        } else {
            self.hasher.update(token);
        }
        self.hasher.update(&[0]);
        if self.writer.text.len() <= MAX_TEXT_BYTES {
            self.writer.push(&String::from_utf8_lossy(&token[..token.len().min(MAX_TEXT_BYTES + 1)]));
        }
    }
}

#[test]
fn reserved_words_are_sorted() {
    assert!(RESERVED.is_sorted());
}
