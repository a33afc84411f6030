//! A token is a span of the statement; its methods decode the span on demand.

use std::borrow::Cow;

use super::Syntax;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum TokenKind {
    /// A keyword or an unquoted identifier.
    Word,
    QuotedName,
    /// `'a'` or `N'a'`; also `"a"` without `ANSI_QUOTES`.
    String,
    /// Without its sign.
    Number,
    /// `X'1F'`, `0x1F`, `b'01'` or `0b01`.
    Binary,
    /// `@a`, with the name bare or quoted. The host of `user@host` is one too.
    UserVariable,
    /// The whole of `@@session.x`.
    SystemVariable,
    Placeholder,
    /// `:=`
    Assign,
    Symbol(u8),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Token {
    pub kind: TokenKind,
    pub start: usize,
    pub end: usize,
}

impl Token {
    #[inline]
    pub fn text(self, sql: &[u8]) -> &[u8] {
        &sql[self.start..self.end]
    }

    /// Whether this is the unquoted word `keyword`, in any case.
    #[inline]
    pub fn is(self, sql: &[u8], keyword: &str) -> bool {
        self.kind == TokenKind::Word && self.text(sql).eq_ignore_ascii_case(keyword.as_bytes())
    }

    #[inline]
    pub fn is_any(self, sql: &[u8], keywords: &[&str]) -> bool {
        keywords.iter().any(|keyword| self.is(sql, keyword))
    }

    #[inline]
    pub fn is_symbol(self, symbol: u8) -> bool {
        self.kind == TokenKind::Symbol(symbol)
    }

    /// The identifier without its quotes, or the variable without its `@` or `@@` (a scope stays: `session.x`).
    pub fn name(self, sql: &[u8]) -> Cow<'_, [u8]> {
        let text = self.text(sql);
        match self.kind {
            TokenKind::UserVariable => unquote(&text[1..]),
            TokenKind::SystemVariable if text.contains(&b'`') => {
                text[2..].iter().copied().filter(|&byte| byte != b'`').collect()
            }
            TokenKind::SystemVariable => Cow::Borrowed(&text[2..]),
            _ => unquote(text),
        }
    }

    /// The value of a string; for any other token, its name.
    pub fn string(self, sql: &[u8], syntax: Syntax) -> Vec<u8> {
        if self.kind != TokenKind::String {
            return self.name(sql).into_owned();
        }
        let (quote, body) = self.string_body(sql);
        let mut value = Vec::with_capacity(body.len());
        let mut at = 0;
        while let Some(&byte) = body.get(at) {
            let mut width = syntax.charset.width(body, at);
            match body.get(at + 1) {
                Some(&escaped) if byte == b'\\' && syntax.backslash_escapes => {
                    width = 2;
                    match escaped {
                        b'0' => value.push(0),
                        b'b' => value.push(8),
                        b'n' => value.push(b'\n'),
                        b'r' => value.push(b'\r'),
                        b't' => value.push(b'\t'),
                        b'Z' => value.push(26),
                        // These keep their backslash, for LIKE.
                        b'%' | b'_' => value.extend([b'\\', escaped]),
                        _ => value.push(escaped),
                    }
                }
                Some(&next) if byte == quote && next == quote => {
                    width = 2;
                    value.push(quote);
                }
                _ if byte == quote => break,
                _ => value.extend_from_slice(&body[at..at + width]),
            }
            at += width;
        }
        value
    }

    /// A string's quote, and everything after its opening.
    pub(crate) fn string_body(self, sql: &[u8]) -> (u8, &[u8]) {
        match self.text(sql) {
            [b'N' | b'n', quote, body @ ..] | [quote, body @ ..] => (*quote, body),
            [] => (b'\'', &[]),
        }
    }
}

fn unquote(text: &[u8]) -> Cow<'_, [u8]> {
    let [quote @ (b'`' | b'"' | b'\''), body @ ..] = text else {
        return Cow::Borrowed(text);
    };
    let body = body.strip_suffix(&[*quote]).unwrap_or(body);
    if !body.contains(quote) {
        return Cow::Borrowed(body);
    }
    let mut name = Vec::with_capacity(body.len());
    let mut bytes = body.iter().peekable();
    while let Some(byte) = bytes.next() {
        name.push(*byte);
        bytes.next_if(|&next| byte == quote && next == quote);
    }
    Cow::Owned(name)
}
