//! The shape of a statement: its tokens, with literals reduced to their types and lists of literals collapsed.
//!
//! Both the cache key and the analysis are made from the shape, so they agree on what a literal is.
//! Lists of tuples, and rows that hold an expression, are not collapsed.

use crate::{Lexer, Token, TokenKind};

/// The types of literal that can lead to different plans.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Literal {
    String,
    /// A LIKE pattern that begins with a wildcard.
    OpenPattern,
    Integer,
    Decimal,
    Binary,
    /// Only inside a list; elsewhere NULL is a word.
    Null,
    Placeholder,
}

/// The literals between one pair of parentheses.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct List {
    pub length: u64,
    /// One bit for each [`Literal`] present.
    pub types: u8,
}

impl List {
    pub fn has(self, literal: Literal) -> bool {
        self.types & (1 << literal as u8) != 0
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Piece {
    Token(Token),
    Literal(Literal),
    /// The number in a LIMIT, OFFSET or FETCH.
    Count(u64),
    /// The list after IN, with its parentheses.
    List(List),
    /// One or more rows of literals after VALUES, and whether any of them is a placeholder.
    Rows {
        placeholders: bool,
    },
}

/// What the tokens just read make of a literal.
#[derive(Clone, Copy, PartialEq)]
enum Context {
    Plain,
    Like,
    Limit,
}

/// Feeds the shape to `sink`, in time linear in the statement's length.
#[inline]
pub(crate) fn walk(sql: &[u8], lexer: &mut Lexer, mut sink: impl FnMut(Piece)) {
    walk_with(sql, lexer, |piece, _| sink(piece));
}

/// As [`walk`], with the lexer as it stands after each piece.
#[inline(always)]
pub(crate) fn walk_with<'a>(sql: &[u8], lexer: &mut Lexer<'a>, mut sink: impl FnMut(Piece, &Lexer<'a>)) {
    let mut context = Context::Plain;
    let mut depth = 0isize;
    // The depths at which a comma leads to another VALUES row, and to another ORDER BY or GROUP BY item.
    let (mut rows_depth, mut by_depth) = (None, None);
    let mut at_by_item = false;
    while let Some(token) = lexer.next() {
        let before = std::mem::replace(&mut context, Context::Plain);
        let is_position = std::mem::take(&mut at_by_item);
        let mut at_row = false;
        match token.kind {
            TokenKind::Word => {
                sink(Piece::Token(token), lexer);
                let is = |keyword| token.is(sql, keyword);
                match token.end - token.start {
                    2 if is("IN") => {
                        let mut ahead = lexer.clone();
                        if let Some(list) = literal_list(sql, &mut ahead) {
                            *lexer = ahead;
                            sink(Piece::List(list), lexer);
                        }
                    }
                    2 if is("BY") => (by_depth, at_by_item) = (Some(depth), true),
                    6 if by_depth == Some(depth) && is("SELECT") => by_depth = None,
                    4 if is("LIKE") => context = Context::Like,
                    4..=6 if is("LIMIT") || is("OFFSET") || is("FIRST") || is("NEXT") => {
                        context = Context::Limit
                    }
                    5 | 6 if is("VALUES") || is("VALUE") => (rows_depth, at_row) = (Some(depth), true),
                    _ if before == Context::Like
                        && (is("CONCAT") || is("BINARY") || sql[token.start] == b'_') =>
                    {
                        context = before;
                    }
                    _ if rows_depth == Some(depth) => rows_depth = None,
                    _ => {}
                }
            }
            TokenKind::Symbol(symbol) => {
                sink(Piece::Token(token), lexer);
                match symbol {
                    b'(' => {
                        depth += 1;
                        context = if before == Context::Like { before } else { Context::Plain };
                    }
                    b')' => {
                        depth -= 1;
                        by_depth = by_depth.filter(|&by| by <= depth);
                    }
                    b',' if before == Context::Limit => context = before,
                    b',' => (at_row, at_by_item) = (rows_depth == Some(depth), by_depth == Some(depth)),
                    _ => {}
                }
            }
            // `ORDER BY 2` names a column.
            TokenKind::Number if is_position => sink(Piece::Token(token), lexer),
            TokenKind::Number if before == Context::Limit => {
                context = before;
                sink(count(token.text(sql)).map_or(Piece::Literal(Literal::Decimal), Piece::Count), lexer);
            }
            TokenKind::String
                if before == Context::Like && matches!(token.string_body(sql).1, [b'%' | b'_', ..]) =>
            {
                sink(Piece::Literal(Literal::OpenPattern), lexer);
            }
            _ => {
                context = if before == Context::Limit { before } else { Context::Plain };
                sink(literal(sql, token).map_or(Piece::Token(token), Piece::Literal), lexer);
            }
        }
        if at_row && let Some(rows) = literal_rows(sql, lexer) {
            sink(rows, lexer);
        }
    }
}

pub(crate) fn count(digits: &[u8]) -> Option<u64> {
    digits.iter().try_fold(0u64, |sum, digit| {
        digit.is_ascii_digit().then(|| sum.saturating_mul(10).saturating_add(u64::from(digit - b'0')))
    })
}

#[inline(always)]
fn literal(sql: &[u8], token: Token) -> Option<Literal> {
    Some(match token.kind {
        TokenKind::String => Literal::String,
        TokenKind::Number if token.text(sql).iter().all(u8::is_ascii_digit) => Literal::Integer,
        TokenKind::Number => Literal::Decimal,
        TokenKind::Binary => Literal::Binary,
        TokenKind::Placeholder => Literal::Placeholder,
        TokenKind::Word if token.is(sql, "NULL") => Literal::Null,
        TokenKind::Word if token.is_any(sql, &["TRUE", "FALSE"]) => Literal::Integer,
        _ => return None,
    })
}

/// Reads `(literal, ...)`. On failure the lexer is left somewhere inside.
fn literal_list(sql: &[u8], lexer: &mut Lexer) -> Option<List> {
    lexer.next().filter(|token| token.is_symbol(b'('))?;
    let mut list = List::default();
    let mut wants_value = true;
    loop {
        let token = lexer.next()?;
        match (token.kind, wants_value) {
            (TokenKind::Symbol(b','), false) => wants_value = true,
            (TokenKind::Symbol(b')'), false) => return Some(list),
            (TokenKind::Symbol(b'-' | b'+'), true) => {}
            (TokenKind::Word, true) if is_introducer(sql, token) => {}
            (_, true) => {
                list.types |= 1 << literal(sql, token)? as u8;
                list.length += 1;
                wants_value = false;
            }
            (_, false) => return None,
        }
    }
}

/// Whether `token` gives the character set of the string after it. Only those that drivers and dumps send.
pub(crate) fn is_introducer(sql: &[u8], token: Token) -> bool {
    token.is_any(sql, &["_binary", "_utf8mb4", "_utf8mb3", "_utf8", "_latin1", "_ascii"])
}

/// Consumes as many rows of literals as follow, but not the comma after the last.
fn literal_rows(sql: &[u8], lexer: &mut Lexer) -> Option<Piece> {
    let mut ahead = lexer.clone();
    let mut placeholders = None;
    while let Some(row) = literal_list(sql, &mut ahead) {
        *placeholders.get_or_insert(false) |= row.has(Literal::Placeholder);
        *lexer = ahead.clone();
        if !ahead.next().is_some_and(|token| token.is_symbol(b',')) {
            break;
        }
    }
    placeholders.map(|placeholders| Piece::Rows { placeholders })
}
