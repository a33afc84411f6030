//! A query as tokens, and the key of its plan.
//!
//! Times in a WHERE clause and the texts of searches are left out of the key, so one plan serves every time range.

use std::hash::Hash;
use std::ops::Range;

use fairgate_scorer::{TokenKind, parse_query};
use sqlparser::ast;
use sqlparser::parser::ParserError;
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan};

use super::cursor::{Cursor, syntax_error};
use super::run::Key;
use super::{Constant, Datum, Request, Type};
use crate::{Error, Time, limits};

/// Unix seconds from 2001 on.
const LIKELY_TIME: i64 = 1_000_000_000;
/// What ends a list of results, or a WHERE clause.
const CLAUSES: &[&str] =
    &["FROM", "WHERE", "GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT", "UNION", "EXCEPT", "INTERSECT", "INTO"];
#[rustfmt::skip]
const MODIFIERS: &[&str] = &[
    "ALL", "DISTINCT", "DISTINCTROW", "HIGH_PRIORITY", "STRAIGHT_JOIN", "SQL_SMALL_RESULT", "SQL_BIG_RESULT", "SQL_BUFFER_RESULT",
    "SQL_NO_CACHE",
];

pub enum Literal {
    Fixed(Constant),
    Slot(usize),
    Search(usize),
}

struct Item {
    kind: TokenKind,
    place: Range<usize>,
    literal: Option<Literal>,
}

pub struct Lexed<'a> {
    pub request: &'a Request,
    items: Vec<Item>,
    /// The first two hold the query's start, in microseconds: cut to a whole second, and not.
    pub slots: Vec<Constant>,
    /// The one in front of the statement, if any, is the first.
    pub searches: Vec<String>,
    pub key: Key,
}

fn is_like_time(Constant(ty, datum): &Constant) -> bool {
    match datum {
        Datum::Int(int) => ty.has_date() || *int >= LIKELY_TIME,
        Datum::Text(text) => text.len() >= 10 && text.bytes().take(4).all(|byte| byte.is_ascii_digit()),
        Datum::Decimal(_) | Datum::Double(_) | Datum::Null => false,
    }
}

impl<'a> Lexed<'a> {
    /// The query starts at `cursor`.
    pub fn new(mut cursor: Cursor<'a>, now: Time) -> Result<Self, Error> {
        let request = cursor.request;
        let slots =
            [now / 1_000_000_000 * 1_000_000, now / 1000].map(|now| Constant(Type::Int, now.into())).into();
        let mut lexed = Self {
            request,
            items: Vec::new(),
            slots,
            searches: request.search.iter().cloned().collect(),
            key: request.key(),
        };
        let (mut is_in_where, mut is_in_search, mut outer) = (false, false, Vec::new());
        while let Some(token) = cursor.ahead.filter(|token| !token.is_symbol(b';')) {
            limits::check("the number of a query's tokens", lexed.items.len() + 1, limits::QUERY_TOKENS)?;
            limits::check(
                "the length of a query",
                token.end - lexed.items.first().map_or(token.start, |first| first.place.start),
                limits::QUERY_BYTES,
            )?;
            let constant = match token.kind {
                TokenKind::SystemVariable => {
                    cursor.take().map(|_| request.variable(&token.name(cursor.sql()))).transpose()?
                }
                TokenKind::UserVariable => {
                    return Err(Error::unsupported("user variables; use a prepared statement"));
                }
                _ => cursor.literal()?,
            };
            let literal =
                constant.map(|constant| lexed.keep(constant, is_in_where, is_in_search)).transpose()?;
            let token = if literal.is_some() { token } else { cursor.take().unwrap_or(token) };
            let follows = |text: &str| {
                lexed.items.last().is_some_and(|last| lexed.source(last).eq_ignore_ascii_case(text))
            };
            match token.kind {
                TokenKind::Symbol(b'(') => {
                    outer.push((is_in_where, std::mem::replace(&mut is_in_search, follows("search"))))
                }
                TokenKind::Symbol(b')') => (is_in_where, is_in_search) = outer.pop().unwrap_or_default(),
                _ if token.is_any(cursor.sql(), &CLAUSES[1..]) || token.is(cursor.sql(), "SELECT") => {
                    is_in_where = token.is(cursor.sql(), "WHERE")
                }
                _ => {}
            }
            if literal.is_none() {
                // Whether it touches the last token tells `<=` from `< =`.
                (cursor.text(token), lexed.items.last().map(|last| last.place.end == token.start))
                    .hash(&mut lexed.key);
            }
            if !token.is(cursor.sql(), "SQL_CACHE") {
                lexed.items.push(Item { kind: token.kind, place: token.start..cursor.end, literal });
            }
        }
        cursor.finish().map(|()| lexed)
    }

    fn keep(&mut self, constant: Constant, is_in_where: bool, is_search: bool) -> Result<Literal, Error> {
        (0xff_u8, constant.0, is_search).hash(&mut self.key);
        if is_search {
            self.searches.push(if constant.1 == Datum::Null {
                "\"\"".into()
            } else {
                constant.0.spell(&constant.1).into_owned()
            });
            limits::check("the number of searches", self.searches.len(), limits::QUERY_SEARCHES)?;
            return Ok(Literal::Search(self.searches.len() - 1));
        }
        if is_in_where && is_like_time(&constant) {
            (0xfe_u8, constant.1.text().parse::<i64>().is_ok()).hash(&mut self.key);
            self.slots.push(constant);
            return Ok(Literal::Slot(self.slots.len() - 1));
        }
        self.key.add(&constant.1);
        Ok(Literal::Fixed(constant))
    }

    fn source(&self, item: &Item) -> &'a str {
        self.request.sql.get(item.place.clone()).unwrap_or_default()
    }

    /// The parser gives a token's number as its line.
    pub fn literal(&self, span: Span) -> Option<&Literal> {
        self.items.get((span.start.line as usize).checked_sub(1)?)?.literal.as_ref()
    }

    /// The tokens of each result of the SELECT at `span`.
    pub fn results(&self, span: Span) -> Vec<Range<usize>> {
        let is = |item: &Item, words: &[&str]| {
            item.kind == TokenKind::Word
                && words.iter().any(|word| word.eq_ignore_ascii_case(self.source(item)))
        };
        let mut start = span.start.line as usize;
        start += self.items.iter().skip(start).take_while(|item| is(item, MODIFIERS)).count();
        let (mut results, mut depth, mut end) = (Vec::new(), 0, start);
        while let Some(item) = self.items.get(end) {
            match item.kind {
                TokenKind::Symbol(b'(') => depth += 1,
                TokenKind::Symbol(b')') if depth > 0 => depth -= 1,
                TokenKind::Symbol(b')') => break,
                TokenKind::Symbol(b',') if depth == 0 => {
                    results.push(std::mem::replace(&mut start, end + 1)..end)
                }
                _ if depth == 0 && is(item, CLAUSES) && self.source(&self.items[end - 1]) != "." => break,
                _ => {}
            }
            end += 1;
        }
        results.push(start..end);
        results
    }

    /// As the client wrote them.
    pub fn text(&self, tokens: Range<usize>) -> &'a str {
        let items = self.items.get(tokens).unwrap_or_default();
        let place = items.first().zip(items.last()).map(|(first, last)| first.place.start..last.place.end);
        place.and_then(|place| self.request.sql.get(place)).unwrap_or_default()
    }

    /// The token that starts `at` that item, and how many items it takes.
    fn token(&self, at: usize) -> Option<(Token, usize)> {
        let (item, text) = (&self.items[at], self.source(&self.items[at]));
        let pipes =
            if self.request.settings.pipes_concat { Token::StringConcat } else { Token::make_keyword("OR") };
        let token = match (&item.literal, item.kind) {
            (Some(Literal::Fixed(Constant(_, Datum::Text(text)))), _) => {
                Token::SingleQuotedString(text.to_string())
            }
            (Some(_), TokenKind::Number) => Token::Number(text.into(), false),
            (Some(_), _) => Token::Placeholder("?1".into()),
            (_, TokenKind::Word) => Token::make_word(text, None),
            (_, TokenKind::QuotedName) => {
                let quote = text.get(..1)?;
                Token::make_word(
                    &text.get(1..)?.strip_suffix(quote)?.replace(&quote.repeat(2), quote),
                    Some('`'),
                )
            }
            _ => {
                use Token::*;
                #[rustfmt::skip]
                let symbols = [
                    ("<=>", Spaceship), ("->>", LongArrow), ("->", Arrow), ("<=", LtEq), (">=", GtEq), ("<>", Neq), ("!=", Neq),
                    ("<<", ShiftLeft), (">>", ShiftRight), ("||", pipes), ("&&", Token::make_keyword("AND")), ("(", LParen),
                    (")", RParen), (",", Comma), (".", Period), ("=", Eq), ("<", Lt), (">", Gt), ("+", Plus), ("-", Minus),
                    ("*", Mul), ("/", Div), ("%", Mod), ("&", Ampersand), ("|", Pipe), ("^", Caret), ("~", Tilde),
                    ("!", ExclamationMark),
                ];
                let rest = self.request.sql.get(item.place.start..)?;
                return symbols
                    .into_iter()
                    .find(|(symbol, _)| rest.starts_with(symbol))
                    .map(|(symbol, token)| (token, symbol.len()));
            }
        };
        Some((token, 1))
    }

    pub fn parse(&self) -> Result<Box<ast::Query>, Error> {
        let (mut tokens, mut at) = (Vec::with_capacity(self.items.len()), 0);
        let rest = |at: usize| self.text(at..self.items.len());
        while at < self.items.len() {
            let (token, width) =
                self.token(at).ok_or_else(|| syntax_error("this cannot be read", rest(at)))?;
            let place = Location::new(at as u64 + 1, 1);
            tokens.push(TokenWithSpan::new(token, Span::new(place, place)));
            at += width;
        }
        parse_query(tokens).map_err(|error| match error {
            ParserError::RecursionLimitExceeded => Error::unsupported("a query that is nested so deeply"),
            ParserError::ParserError(text) | ParserError::TokenizerError(text) => {
                let (problem, place) = text.rsplit_once(" at Line: ").unwrap_or((&text, ""));
                let line = place.split(',').next().and_then(|line| line.parse::<usize>().ok());
                syntax_error(
                    problem.split(", found").next().unwrap_or(problem),
                    line.map_or("", |line| rest(line.saturating_sub(1))),
                )
            }
        })
    }
}
