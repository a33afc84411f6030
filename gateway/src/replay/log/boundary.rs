//! Finds where a statement ends in a log, which escapes nothing.
//!
//! A line that looks like the next entry may stand inside a string or a comment. But statements with a syntax
//! error are logged too, so a quote may never close. Such a line is taken for a part of the statement only if
//! the quote closes soon after, as SQL would close it, and leaves nothing else open.

use fairgate_scorer::{Lexer, Syntax};
use memchr::{memchr, memchr_iter, memchr3, memmem};

/// How far past such a line a string or a comment may close.
pub const LOOKAHEAD: usize = 256 << 10;

/// With its line feed.
pub fn first_line(text: &[u8]) -> &[u8] {
    memchr(b'\n', text).map_or(text, |at| &text[..=at])
}

/// The server writes one at each start and FLUSH LOGS, after a crash even in the middle of a line.
pub fn is_banner(line: &[u8]) -> bool {
    line.trim_ascii_end().ends_with(b"). started with:") && memmem::find(line, b", Version: ").is_some()
}

/// The length of the statement that `text` begins with. `ends` is shown all before a line, and that line.
pub fn statement_length(text: &[u8], syntax: Syntax, ends: impl Fn(&[u8], &[u8]) -> bool) -> usize {
    let boundary = |from: usize| {
        let is_boundary = |&at: &usize| {
            let line = first_line(&text[at..]);
            ends(&text[..at], line) || is_banner(line)
        };
        memchr_iter(b'\n', &text[from..]).map(|at| from + at + 1).find(is_boundary).unwrap_or(text.len())
    };
    let first = boundary(0);
    let reach = &text[..text.len().min(first + LOOKAHEAD)];
    let (mut from, mut end) = (0, first);
    while let Some(open) = left_open(&text[from..end], syntax) {
        match closing(reach, from + open, syntax) {
            Some(close) if close > end => (from, end) = (close, boundary(close)),
            _ => return first,
        }
    }
    end
}

/// Where a quote or a comment begins that is still open at the end of `lines`.
fn left_open(lines: &[u8], syntax: Syntax) -> Option<usize> {
    // Many statements have nothing that could be, and need no lexer.
    memchr3(b'\'', b'"', b'`', lines).or_else(|| memchr(b'/', lines))?;
    let tail = match Lexer::new(lines, syntax).last() {
        // Only a quoted token takes in the line feed.
        Some(token) if token.end == lines.len() => return Some(token.start),
        token => token.map_or(0, |token| token.end),
    };
    let open = tail + memmem::rfind(&lines[tail..], b"/*")?;
    memmem::find(&lines[open + 2..], b"*/").is_none().then_some(open)
}

/// Where what opens at `open` ends, unless that looks like an accident.
fn closing(text: &[u8], open: usize, syntax: Syntax) -> Option<usize> {
    let rest = text.get(open..)?;
    if let Some(comment) = rest.strip_prefix(b"/*") {
        let length = memmem::find(comment, b"*/")?;
        return memmem::find(&comment[..length], b"/*").is_none().then_some(open + length + 4);
    }
    let close = open + Lexer::new(rest, syntax).next()?.end;
    // As in `id = 1'`, which is how scanners look for SQL injection.
    let is_stray = text[..open].last().is_some_and(|byte| byte.is_ascii_digit() || b"'\"".contains(byte));
    (!is_stray && b" \t\r\n,;)".contains(text.get(close)?)).then_some(close)
}
