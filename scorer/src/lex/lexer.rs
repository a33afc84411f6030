//! The tokeniser. It allocates nothing, and a clone is a cheap way to look ahead.

use memchr::{memchr, memchr2};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Charset, Flavor, Syntax, Token, TokenKind};

const IS_WORD_BYTE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] = matches!(byte as u8, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | 0x80..);
        byte += 1;
    }
    table
};

#[inline]
fn is_word_byte(byte: u8) -> bool {
    IS_WORD_BYTE[usize::from(byte)]
}

/// The tokens that the server would see: no comments, but the contents of the version comments that it runs.
#[derive(Debug, Clone)]
pub struct Lexer<'a> {
    sql: &'a [u8],
    syntax: Syntax,
    at: usize,
    /// Where the last identifier ended. Right after it, `.5` is a qualified name and not a number.
    name_end: usize,
    in_version_comment: bool,
    hints: u64,
}

impl<'a> Lexer<'a> {
    #[inline]
    pub fn new(sql: &'a [u8], syntax: Syntax) -> Self {
        Self { sql, syntax, at: 0, name_end: usize::MAX, in_version_comment: false, hints: 0 }
    }

    pub(crate) fn position(&self) -> usize {
        self.at
    }

    /// The next token, left in place.
    pub fn peek_token(&self) -> Option<Token> {
        self.clone().next()
    }

    /// Takes the next token if it is `keyword`.
    pub fn eat(&mut self, keyword: &str) -> bool {
        self.eat_any(&[keyword])
    }

    pub fn eat_any(&mut self, keywords: &[&str]) -> bool {
        let sql = self.sql;
        self.eat_if(|token| token.is_any(sql, keywords)).is_some()
    }

    #[inline]
    pub fn eat_symbol(&mut self, symbol: u8) -> bool {
        self.eat_if(|token| token.is_symbol(symbol)).is_some()
    }

    #[inline]
    pub fn eat_if(&mut self, wanted: impl FnOnce(Token) -> bool) -> Option<Token> {
        let mut ahead = self.clone();
        let token = ahead.next().filter(|&token| wanted(token))?;
        *self = ahead;
        Some(token)
    }

    /// Consumes everything up to and including the first of `keywords` outside parentheses, within one statement.
    pub(crate) fn seek(&mut self, keywords: &[&str]) -> Option<Token> {
        let sql = self.sql;
        let (mut depth, mut qualified) = (0isize, false);
        self.take_while(|token| !token.is_symbol(b';')).find(|token| {
            depth += isize::from(token.is_symbol(b'(')) - isize::from(token.is_symbol(b')'));
            let is_name = std::mem::replace(&mut qualified, token.is_symbol(b'.'));
            depth <= 0 && !is_name && token.is_any(sql, keywords)
        })
    }

    /// A hash of the optimizer hints (`/*+ ... */`) passed so far.
    pub(crate) fn hints(&self) -> u64 {
        self.hints
    }

    /// Zero past the end.
    #[inline]
    fn byte(&self, at: usize) -> u8 {
        self.sql.get(at).copied().unwrap_or(0)
    }

    #[inline]
    fn skip(&self, mut at: usize, wanted: impl Fn(u8) -> bool) -> usize {
        while at < self.sql.len() && wanted(self.sql[at]) {
            at += 1;
        }
        at
    }

    #[inline]
    fn digits_end(&self, at: usize) -> usize {
        self.skip(at, |byte| byte.is_ascii_digit())
    }

    #[inline]
    fn word_end(&self, mut at: usize) -> usize {
        if self.syntax.charset == Charset::Simple {
            return self.skip(at, is_word_byte);
        }
        while is_word_byte(self.byte(at)) {
            at += self.syntax.charset.width(self.sql, at);
        }
        at
    }

    #[inline]
    fn word(&mut self, start: usize) -> (TokenKind, usize) {
        self.name_end = self.word_end(start);
        (TokenKind::Word, self.name_end)
    }

    /// The end of the string or name whose opening quote is at `open`.
    fn quoted_end(&self, open: usize, escapes: bool) -> usize {
        let quote = self.sql[open];
        let escape = if escapes { b'\\' } else { quote };
        let mut at = open + 1;
        while at < self.sql.len() {
            if self.syntax.charset == Charset::Simple {
                let Some(found) = memchr2(quote, escape, &self.sql[at..]) else { break };
                at += found;
            }
            at += match self.sql[at] {
                byte if byte == quote && self.byte(at + 1) != quote => return at + 1,
                byte if byte == quote || byte == escape => 2,
                _ => self.syntax.charset.width(self.sql, at),
            };
        }
        self.sql.len()
    }

    #[inline]
    fn quoted(&self, open: usize) -> (TokenKind, usize) {
        match self.sql[open] {
            b'`' => (TokenKind::QuotedName, self.quoted_end(open, false)),
            b'"' if self.syntax.ansi_quotes => (TokenKind::QuotedName, self.quoted_end(open, false)),
            _ => (TokenKind::String, self.quoted_end(open, self.syntax.backslash_escapes)),
        }
    }

    fn exponent_end(&self, at: usize) -> usize {
        let digits = at + 1 + usize::from(matches!(self.byte(at + 1), b'+' | b'-'));
        if matches!(self.byte(at), b'e' | b'E') && self.byte(digits).is_ascii_digit() {
            self.digits_end(digits)
        } else {
            at
        }
    }

    /// A number, or an identifier that begins with digits.
    #[inline]
    fn number(&mut self, start: usize) -> (TokenKind, usize) {
        let end = self.digits_end(start);
        match self.byte(end) {
            b'.' => (TokenKind::Number, self.exponent_end(self.digits_end(end + 1))),
            next if !is_word_byte(next) => (TokenKind::Number, end),
            _ if self.exponent_end(end) > end => (TokenKind::Number, self.exponent_end(end)),
            _ => {
                let end = self.word_end(start);
                match &self.sql[start..end] {
                    [b'0', b'x', digits @ ..]
                        if !digits.is_empty() && digits.iter().all(u8::is_ascii_hexdigit) =>
                    {
                        (TokenKind::Binary, end)
                    }
                    [b'0', b'b', digits @ ..]
                        if !digits.is_empty() && digits.iter().all(|d| b"01".contains(d)) =>
                    {
                        (TokenKind::Binary, end)
                    }
                    _ => self.word(start),
                }
            }
        }
    }

    fn variable(&self, start: usize) -> (TokenKind, usize) {
        let system = self.byte(start + 1) == b'@';
        let mut at = start + 1 + usize::from(system);
        if !system && matches!(self.byte(at), b'`' | b'\'' | b'"') {
            return (TokenKind::UserVariable, self.quoted(at).1);
        }
        loop {
            at = if system && self.byte(at) == b'`' { self.quoted(at).1 } else { self.word_end(at) };
            if self.byte(at) != b'.' {
                return (if system { TokenKind::SystemVariable } else { TokenKind::UserVariable }, at);
            }
            at += 1;
        }
    }

    fn line_end(&self, at: usize) -> usize {
        memchr2(b'\n', 0, &self.sql[at..]).map_or(self.sql.len(), |found| at + found)
    }

    /// The end of the comment whose text begins at `at`. With `nests`, it may hold comments, one level deep.
    fn comment_end(&self, mut at: usize, nests: bool) -> usize {
        while let Some(found) = memchr2(b'*', b'/', &self.sql[at..]) {
            at += found + 1;
            match (self.sql[at - 1], self.byte(at)) {
                (b'*', b'/') => return at + 1,
                (b'/', b'*') if nests => at = self.comment_end(at + 1, false),
                _ => {}
            }
        }
        self.sql.len()
    }

    /// Where reading resumes after the `/*` at `start`.
    fn enter_comment(&mut self, start: usize) -> usize {
        let mariadb = self.syntax.flavor == Flavor::MariaDb;
        let (body, mariadb_only) = match &self.sql[start + 2..] {
            [b'!', ..] => (start + 3, false),
            [b'M', b'!', ..] if mariadb => (start + 4, true),
            text => {
                let end = self.comment_end(start + 2, false);
                if text.starts_with(b"+") {
                    self.hints = xxh3_64_with_seed(&self.sql[start..end], self.hints);
                }
                return end;
            }
        };
        let length = match self.digits_end(body) - body {
            ..=4 => 0,
            6.. if mariadb || self.byte(body + 6).is_ascii_whitespace() => 6,
            _ => 5,
        };
        let version =
            self.sql[body..body + length].iter().fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0'));
        let mysql_only = mariadb && !mariadb_only && (50_700..=99_999).contains(&version);
        if version > self.syntax.version || mysql_only {
            return self.comment_end(body, true);
        }
        self.in_version_comment = true;
        body + length
    }

    /// Where reading resumes, if a comment opens or a version comment closes at `start`.
    fn comment(&mut self, start: usize) -> Option<usize> {
        match (self.sql[start], self.byte(start + 1)) {
            (b'#', _) => Some(self.line_end(start)),
            (b'-', b'-') if matches!(self.byte(start + 2), 0..=b' ' | 0x7F) => Some(self.line_end(start)),
            (b'/', b'*') => Some(self.enter_comment(start)),
            (b'*', b'/') if self.in_version_comment => {
                self.in_version_comment = false;
                Some(start + 2)
            }
            _ => None,
        }
    }
}

impl Iterator for Lexer<'_> {
    type Item = Token;

    #[inline(always)]
    fn next(&mut self) -> Option<Token> {
        loop {
            let start = self.at;
            let byte = *self.sql.get(start)?;
            let qualified = || start > 0 && self.sql[start - 1] == b'.' && self.name_end == start - 1;
            let (kind, end) = match byte {
                b' ' | b'\t'..=b'\r' => {
                    self.at += 1;
                    continue;
                }
                b'#' | b'-' | b'/' | b'*' => match self.comment(start) {
                    Some(resume) => {
                        self.at = resume;
                        continue;
                    }
                    None => (TokenKind::Symbol(byte), start + 1),
                },
                b'\'' | b'"' | b'`' => self.quoted(start),
                b'0'..=b'9' if !qualified() => self.number(start),
                b'.' if self.byte(start + 1).is_ascii_digit() && self.name_end != start => self.number(start),
                b'N' | b'n' if self.byte(start + 1) == b'\'' && !qualified() => self.quoted(start + 1),
                b'X' | b'x' | b'B' | b'b' if self.byte(start + 1) == b'\'' && !qualified() => {
                    let digits = &self.sql[start + 2..];
                    (
                        TokenKind::Binary,
                        memchr(b'\'', digits).map_or(self.sql.len(), |found| start + 3 + found),
                    )
                }
                b'@' => self.variable(start),
                b'?' => (TokenKind::Placeholder, start + 1),
                b':' if self.byte(start + 1) == b'=' => (TokenKind::Assign, start + 2),
                _ if is_word_byte(byte) => self.word(start),
                _ => (TokenKind::Symbol(byte), start + 1),
            };
            self.at = end;
            return Some(Token { kind, start, end });
        }
    }
}
