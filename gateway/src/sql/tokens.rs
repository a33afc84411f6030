//! A statement's tokens with a short look-ahead, in constant memory however long the statement is.

use std::collections::VecDeque;

use fairgate_scorer::{Lexer, Syntax, Token, TokenKind};

pub struct Tokens<'a> {
    pub sql: &'a [u8],
    lexer: Lexer<'a>,
    ahead: VecDeque<Token>,
}

impl<'a> Tokens<'a> {
    pub fn new(sql: &'a [u8], syntax: Syntax) -> Self {
        Self { sql, lexer: Lexer::new(sql, syntax), ahead: VecDeque::new() }
    }

    pub fn peek(&mut self, skip: usize) -> Option<Token> {
        while self.ahead.len() <= skip {
            self.ahead.push_back(self.lexer.next()?);
        }
        Some(self.ahead[skip])
    }

    pub fn peek_kind(&mut self, skip: usize) -> Option<TokenKind> {
        self.peek(skip).map(|token| token.kind)
    }

    pub fn is_symbol(&mut self, skip: usize, symbol: u8) -> bool {
        self.peek_kind(skip) == Some(TokenKind::Symbol(symbol))
    }

    /// Whether the token `skip` ahead is one of `words`.
    pub fn is_any(&mut self, skip: usize, words: &[&str]) -> bool {
        self.peek(skip).is_some_and(|token| words.iter().any(|word| token.is(self.sql, word)))
    }

    /// Takes the next token if it is one of `words`.
    pub fn take_any(&mut self, words: &[&str]) -> bool {
        self.is_any(0, words) && self.next().is_some()
    }

    pub fn is_at_end(&mut self) -> bool {
        self.peek(0).is_none() || self.is_symbol(0, b';')
    }

    /// An identifier in lower case, without its quotes.
    pub fn lower(&self, token: Token) -> String {
        String::from_utf8_lossy(&token.name(self.sql)).to_lowercase()
    }

    /// The scope, which may be empty, and the name in a token like `@@session.sql_mode`.
    pub fn variable(&self, token: Token) -> (String, String) {
        let text = String::from_utf8_lossy(token.text(self.sql)).to_lowercase().replace(['@', '`'], "");
        let (scope, name) = text.split_once('.').unwrap_or(("", &text));
        (scope.to_owned(), name.to_owned())
    }
}

impl Iterator for Tokens<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        self.ahead.pop_front().or_else(|| self.lexer.next())
    }
}
