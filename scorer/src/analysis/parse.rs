//! Hands sqlparser a small stand-in for the statement.
//!
//! The stand-in is the statement's shape as UTF-8 text: each literal is a sample of its type, and the MySQL that
//! sqlparser lacks is dropped or respelt. A statement over the bounds below is not parsed.

use sqlparser::ast::{Query, Statement};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::TokenWithSpan;

use super::dialect::BoundedMySql;
use super::normal::Writer;
use crate::catalog::quote;
use crate::shape::{self, Literal, Piece, is_introducer};
use crate::{Lexer, Syntax, Token, TokenKind};

/// Also bounds the depth of a chain of operators, whose tree is dropped recursively.
const MAX_PIECES: usize = 8192;
pub(crate) const MAX_NAME_BYTES: usize = 256;
const MAX_NESTING: usize = 48;

/// The function that stands for a list of literals: its arguments are the list's length and a sample.
pub(super) const LIST: &str = "#list";

pub(super) fn parse(sql: &[u8], syntax: Syntax) -> Option<Box<Query>> {
    let pieces = bounded_pieces(sql, syntax)?;
    match parse_bounded(&stand_in(sql, &pieces)?, pieces.len()).ok()?.pop()? {
        Statement::Query(query) => Some(query),
        _ => None,
    }
}

pub(crate) fn bounded_pieces(sql: &[u8], syntax: Syntax) -> Option<Vec<Piece>> {
    let mut pieces = Vec::new();
    shape::walk(sql, &mut Lexer::new(sql, syntax), |piece| {
        if pieces.len() <= MAX_PIECES {
            pieces.push(piece);
        }
    });
    (pieces.len() <= MAX_PIECES).then_some(pieces)
}

/// `text` stands in for that many `pieces`.
pub(crate) fn parse_bounded(text: &str, pieces: usize) -> Result<Vec<Statement>, ParserError> {
    let dialect = BoundedMySql::for_tokens(pieces);
    Parser::new(&dialect).with_recursion_limit(MAX_NESTING).try_with_sql(text)?.parse_statements()
}

/// For those who make the tokens themselves. A chain of operators is as deep as it is long: mind the stack.
pub fn parse_query(tokens: Vec<TokenWithSpan>) -> Result<Box<Query>, ParserError> {
    let dialect = BoundedMySql::for_tokens(tokens.len());
    let mut parser =
        Parser::new(&dialect).with_recursion_limit(2 * MAX_NESTING).with_tokens_with_locations(tokens);
    let query = parser.parse_query()?;
    parser.expect_token(&sqlparser::tokenizer::Token::EOF).map(|_| query)
}

fn sample(literal: Literal) -> &'static str {
    match literal {
        Literal::String | Literal::Binary => "'s'",
        Literal::OpenPattern => "'%'",
        Literal::Integer | Literal::Decimal => "0",
        Literal::Null | Literal::Placeholder => "?",
    }
}

fn stand_in(sql: &[u8], pieces: &[Piece]) -> Option<String> {
    let token_at = |at: usize| match pieces.get(at) {
        Some(Piece::Token(token)) => Some(*token),
        _ => None,
    };
    let mut writer = Writer::default();

    let mut skip_next = false;
    for (at, piece) in pieces.iter().enumerate() {
        if std::mem::take(&mut skip_next) {
            continue;
        }
        let token = match *piece {
            Piece::Token(token) => token,
            Piece::Literal(literal) => {
                // MySQL joins adjacent strings into one.
                if at == 0 || !matches!(pieces[at - 1], Piece::Literal(_)) {
                    writer.push(sample(literal));
                }
                continue;
            }
            Piece::Count(count) => {
                writer.push(&count.to_string());
                continue;
            }
            Piece::List(list) => {
                let literal =
                    [Literal::Integer, Literal::Decimal, Literal::String].into_iter().find(|&l| list.has(l));
                let sample = sample(literal.unwrap_or(Literal::Placeholder));
                writer.push(&format!("(`{LIST}`({}, {sample}))", list.length));
                continue;
            }
            Piece::Rows { .. } => {
                writer.push("(0)");
                continue;
            }
        };
        if token.end - token.start > MAX_NAME_BYTES {
            return None;
        }
        let next = token_at(at + 1);
        if let Some(both) = next.and_then(|next| respell_pair(sql, token, next)) {
            skip_next = true;
            writer.push(both);
        } else {
            writer.push(&respell(sql, token, next));
        }
    }
    Some(writer.text)
}

fn respell_pair(sql: &[u8], first: Token, second: Token) -> Option<&'static str> {
    match (first.kind, second.kind) {
        (TokenKind::Symbol(b'|'), TokenKind::Symbol(b'|')) => Some("OR"),
        (TokenKind::Symbol(b'&'), TokenKind::Symbol(b'&')) => Some("AND"),
        _ if first.is(sql, "WITH") && second.is(sql, "ROLLUP") => Some(""),
        _ if first.is(sql, "SOUNDS") && second.is(sql, "LIKE") => Some("REGEXP"),
        _ => None,
    }
}

fn respell(sql: &[u8], token: Token, next: Option<Token>) -> String {
    let next_is = |keywords: &[&str]| next.is_some_and(|next| next.is_any(sql, keywords));
    let before = |symbol| next.is_some_and(|next| next.is_symbol(symbol));
    match token.kind {
        TokenKind::QuotedName => quote(&String::from_utf8_lossy(&token.name(sql))),
        TokenKind::UserVariable | TokenKind::SystemVariable => "?".into(),
        TokenKind::Assign => "=".into(),
        // As a column, a wildcard counts against the parser's bound on expressions.
        TokenKind::Symbol(b'*') if before(b',') || next_is(&["FROM"]) => "`*`".into(),
        TokenKind::Symbol(b'!') if !before(b'=') => "NOT".into(),
        _ if token.is(sql, "DIV") || token.is(sql, "MOD") && !before(b'(') => "/".into(),

        _ if token.is(sql, "SQL_CACHE") || is_introducer(sql, token) => String::new(),
        _ => String::from_utf8_lossy(token.text(sql)).into_owned(),
    }
}
