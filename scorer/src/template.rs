//! A parse that holds for every statement with one key, for those who run statements and do not only judge them.
//!
//! Each literal, list of literals or run of literal rows is a numbered slot. [`Template::of`] gives the tree with
//! the placeholder `?n` for each, and [`fill_slots`] gives a statement's own tokens for them.

use sqlparser::ast::Statement;
use sqlparser::parser::ParserError;

use crate::analysis::{MAX_NAME_BYTES, Writer, bounded_pieces, parse_bounded};
use crate::catalog::quote;
use crate::shape::{self, Literal, Piece, is_introducer};
use crate::{Lexer, Syntax, Token, TokenKind};

#[derive(Debug)]
pub struct Template {
    pub statement: Statement,
    /// For each slot, whether it is a list or rows, which stand in the tree as `(?n)`.
    pub is_list: Vec<bool>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Unparsed {
    /// It has too many tokens besides its lists of literals, or too long a name, or nests too deep.
    TooBig,
    /// What the parser says, which holds no literal.
    Syntax(String),
}

/// Numbers the slots of a statement's pieces.
#[derive(Default)]
struct Slots {
    count: usize,
    after_string: bool,
}

impl Slots {
    /// MySQL joins adjacent strings, so those share a slot.
    fn of(&mut self, piece: Piece) -> Option<usize> {
        let is_string = matches!(piece, Piece::Literal(Literal::String | Literal::OpenPattern));
        let goes_on = std::mem::replace(&mut self.after_string, is_string) && is_string;
        if matches!(piece, Piece::Token(_)) {
            return None;
        }
        self.count += usize::from(!goes_on);
        Some(self.count - 1)
    }
}

fn is_bytes(piece: Option<&Piece>) -> bool {
    matches!(piece, Some(Piece::Literal(Literal::String | Literal::OpenPattern | Literal::Placeholder)))
}

impl Template {
    /// An alias that is written as a string is the name `?n`.
    pub fn of(sql: &[u8], syntax: Syntax) -> Result<Self, Unparsed> {
        let pieces = bounded_pieces(sql, syntax).ok_or(Unparsed::TooBig)?;
        let (mut writer, mut slots, mut is_list) = (Writer::default(), Slots::default(), Vec::new());
        let mut after_as = false;
        for (at, &piece) in pieces.iter().enumerate() {
            match (piece, slots.of(piece)) {
                (Piece::Token(token), _) if token.end - token.start > MAX_NAME_BYTES => {
                    return Err(Unparsed::TooBig);
                }
                (Piece::Token(token), _) if is_introducer(sql, token) => {}
                // It changes nothing about a string, and sqlparser would apply it to all that follows.
                (Piece::Token(token), _) if token.is(sql, "BINARY") && is_bytes(pieces.get(at + 1)) => {}
                (Piece::Token(token), _) if token.kind == TokenKind::QuotedName => {
                    writer.push(&quote(&String::from_utf8_lossy(&token.name(sql))));
                }
                (Piece::Token(token), _) => writer.push(&String::from_utf8_lossy(token.text(sql))),
                (_, Some(slot)) if slot == is_list.len() => {
                    is_list.push(matches!(piece, Piece::List(_) | Piece::Rows { .. }));
                    writer.push(&match () {
                        () if is_list[slot] => format!("(?{slot})"),
                        () if after_as => format!("`?{slot}`"),
                        () => format!("?{slot}"),
                    });
                }
                _ => {}
            }
            after_as = matches!(piece, Piece::Token(token) if token.is(sql, "AS"));
        }
        match parse_bounded(&writer.text, pieces.len()).map(<[Statement; 1]>::try_from) {
            Ok(Ok([statement])) => Ok(Self { statement, is_list }),
            Ok(Err(_)) => Err(Unparsed::Syntax("Expected: one statement".to_owned())),
            Err(ParserError::RecursionLimitExceeded) => Err(Unparsed::TooBig),
            Err(ParserError::ParserError(what) | ParserError::TokenizerError(what)) => {
                // The position is in the stand-in, not in the statement.
                Err(Unparsed::Syntax(what.split(" at Line: ").next().unwrap_or_default().to_owned()))
            }
        }
    }
}

/// Feeds `sink` the tokens of each slot in order, punctuation and all, in time linear in the statement's length.
pub fn fill_slots(sql: &[u8], syntax: Syntax, mut sink: impl FnMut(usize, Token)) {
    let (mut behind, mut slots) = (Lexer::new(sql, syntax), Slots::default());
    shape::walk_with(sql, &mut behind.clone(), |piece, ahead| match slots.of(piece) {
        None => behind = ahead.clone(),
        Some(slot) => {
            while behind.position() < ahead.position()
                && let Some(token) = behind.next()
            {
                sink(slot, token);
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_and_their_tokens_agree() {
        let sql = b"SELECT a->>'$.b' AS 'c' FROM t WHERE k IN (1, -2) AND v = _binary 'x' /*! 'y' */ LIMIT 5";
        let template = Template::of(sql, Syntax::default()).unwrap();
        assert_eq!(
            template.statement.to_string(),
            "SELECT a ->> ?0 AS `?1` FROM t WHERE k IN (?2) AND v = ?3 LIMIT ?4"
        );
        let mut slots = vec![String::new(); template.is_list.len()];
        fill_slots(sql, Syntax::default(), |slot, token| {
            slots[slot] += str::from_utf8(token.text(sql)).unwrap()
        });
        assert_eq!(slots, ["'$.b'", "'c'", "(1,-2)", "'x''y'", "5"]);
    }
}
