//! Walks over a statement's tokens, and reads its names and literals.

use fairgate_scorer::{Lexer, Token, TokenKind};

use super::{Constant, Request};
use crate::{Error, Fault};

/// How much of a statement an error quotes.
const QUOTED_BYTES: usize = 60;

#[derive(Clone)]
pub struct Cursor<'a> {
    pub request: &'a Request,
    lexer: Lexer<'a>,
    pub ahead: Option<Token>,
    /// Where the last token that was taken ends.
    pub end: usize,
    pub parameters: std::slice::Iter<'a, Constant>,
}

pub fn syntax_error(problem: &str, rest: &str) -> Error {
    let near = &rest[..rest.floor_char_boundary(QUOTED_BYTES)];
    Fault::Syntax.with(format!("You have an error in your SQL syntax: {problem} near '{near}'"))
}

impl<'a> Cursor<'a> {
    pub fn new(request: &'a Request, parameters: &'a [Constant]) -> Self {
        let mut lexer = Lexer::new(request.sql.as_bytes(), request.settings.syntax);
        Self { request, ahead: lexer.next(), lexer, end: 0, parameters: parameters.iter() }
    }

    pub fn sql(&self) -> &'a [u8] {
        self.request.sql.as_bytes()
    }

    pub fn text(&self, token: Token) -> &'a str {
        self.request.sql.get(token.start..token.end).unwrap_or_default()
    }

    pub fn take(&mut self) -> Option<Token> {
        std::mem::replace(&mut self.ahead, self.lexer.next()).inspect(|token| self.end = token.end)
    }

    pub fn take_if(&mut self, wanted: impl FnOnce(Token) -> bool) -> Option<Token> {
        self.ahead.filter(|token| wanted(*token)).and_then(|_| self.take())
    }

    pub fn mistake(&self, wanted: &str) -> Error {
        let rest = self.ahead.and_then(|token| self.request.sql.get(token.start..));
        syntax_error(&format!("{wanted} is expected"), rest.unwrap_or_default())
    }

    pub fn is_at(&self, words: &[&str]) -> bool {
        self.ahead.is_some_and(|token| token.is_any(self.sql(), words))
    }

    pub fn is_at_symbol(&self, symbol: u8) -> bool {
        self.ahead.is_some_and(|token| token.is_symbol(symbol))
    }

    /// Takes all these words in a row, or none.
    pub fn eat(&mut self, phrase: &str) -> bool {
        let mut ahead = self.clone();
        let is_there = phrase.split(' ').all(|word| ahead.is_at(&[word]) && ahead.take().is_some());
        if is_there {
            *self = ahead;
        }
        is_there
    }

    pub fn eat_symbol(&mut self, symbol: u8) -> bool {
        self.take_if(|token| token.is_symbol(symbol)).is_some()
    }

    pub fn expect(&mut self, phrase: &str) -> Result<(), Error> {
        if self.eat(phrase) { Ok(()) } else { Err(self.mistake(phrase)) }
    }

    pub fn expect_symbol(&mut self, symbol: u8) -> Result<(), Error> {
        if self.eat_symbol(symbol) { Ok(()) } else { Err(self.mistake(&format!("`{}`", symbol as char))) }
    }

    pub fn is_at_end(&mut self) -> bool {
        while self.eat_symbol(b';') {}
        self.ahead.is_none()
    }

    pub fn finish(&mut self) -> Result<(), Error> {
        if self.is_at_end() { Ok(()) } else { Err(self.mistake("the end of the statement")) }
    }

    pub fn name(&mut self) -> Result<String, Error> {
        let token = self.take_if(|token| matches!(token.kind, TokenKind::Word | TokenKind::QuotedName));
        token
            .map(|token| String::from_utf8_lossy(&token.name(self.sql())).into_owned())
            .ok_or_else(|| self.mistake("a name"))
    }

    /// With or without its schema.
    pub fn logstore_name(&mut self) -> Result<String, Error> {
        let first = self.name()?;
        if self.eat_symbol(b'.') {
            self.request.check_schema(&first).and_then(|()| self.name())
        } else {
            Ok(first)
        }
    }

    /// Items between commas.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        let mut items = vec![item(self)?];
        while self.eat_symbol(b',') {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Takes a string, a number without its sign, or a parameter, if one is next.
    pub fn literal(&mut self) -> Result<Option<Constant>, Error> {
        let Some(token) = self.ahead else { return Ok(None) };
        let is_introduced = token.is_any(self.sql(), &["_utf8", "_utf8mb3", "_utf8mb4", "_binary", "_ascii"])
            && self.take().is_some();
        let (Some(token), mut bytes) = (self.ahead, Vec::new()) else { return Ok(None) };
        let text = self.text(token);
        match token.kind {
            TokenKind::Number => return self.take().map(|_| Constant::number(text)).transpose(),
            TokenKind::Placeholder => {
                let value =
                    self.parameters.next().cloned().ok_or_else(|| self.mistake("a value for each ?"))?;
                return Ok(self.take().map(|_| value));
            }
            TokenKind::Binary => {
                let digits = text
                    .strip_prefix("0x")
                    .filter(|_| is_introduced)
                    .or_else(|| text.strip_prefix(['x', 'X']));
                let decoded = digits.and_then(|digits| hex::decode(digits.trim_matches('\'')).ok());
                bytes = decoded.ok_or_else(|| {
                    Error::unsupported(format!("the literal {text}; write a decimal number, or a string"))
                })?;
                self.take();
            }
            TokenKind::String => {
                while let Some(part) = self.ahead.filter(|part| part.kind == TokenKind::String) {
                    let quoted = self.text(part).trim_start_matches(['n', 'N']).as_bytes();
                    if quoted.len() < 2 || quoted.first() != quoted.last() {
                        return Err(self.mistake("a closing quote"));
                    }
                    bytes.extend(part.string(self.sql(), self.request.settings.syntax));
                    self.take();
                }
            }
            _ => return Ok(None),
        }
        String::from_utf8(bytes)
            .map(|text| Some(Constant::text(text)))
            .map_err(|_| Error::unsupported("values that are not UTF-8"))
    }
}
