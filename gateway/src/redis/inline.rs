//! A command typed as one line, with a shell's kind of quotes.

use std::ops::Range;

/// The words of `line` end to end, with the place of each added to `spans`. `None` if its quotes are unbalanced.
pub fn split(line: &[u8], spans: &mut Vec<Range<u32>>) -> Option<Vec<u8>> {
    let (mut words, mut rest) = (Vec::with_capacity(line.len()), line.trim_ascii_start());
    while !rest.is_empty() {
        let start = words.len() as u32;
        rest = read_word(rest, &mut words)?.trim_ascii_start();
        spans.push(start..words.len() as u32);
    }
    Some(words)
}

/// Returns what follows the word.
fn read_word<'a>(mut rest: &'a [u8], word: &mut Vec<u8>) -> Option<&'a [u8]> {
    let mut quote = None;
    loop {
        let (byte, length) = match (quote, rest) {
            (None, []) => return Some(rest),
            (Some(_), []) => return None,
            (None, [byte, ..]) if byte.is_ascii_whitespace() => return Some(rest),
            (None, [opening @ (b'"' | b'\''), after @ ..]) => {
                (quote, rest) = (Some(*opening), after);
                continue;
            }
            (Some(quote), [byte, after @ ..]) if *byte == quote => {
                return after.first().is_none_or(u8::is_ascii_whitespace).then_some(after);
            }
            (Some(b'"'), [b'\\', escaped @ ..]) => unescape(escaped)?,
            (Some(b'\''), [b'\\', b'\'', ..]) => (b'\'', 2),
            (_, [byte, ..]) => (*byte, 1),
        };
        word.push(byte);
        rest = &rest[length..];
    }
}

/// The byte that a backslash and `escaped` start with, and how long its spelling is.
fn unescape(escaped: &[u8]) -> Option<(u8, usize)> {
    let mut decoded = [0];
    let byte = match escaped {
        [b'x', high, low, ..] if hex::decode_to_slice([*high, *low], &mut decoded).is_ok() => {
            return Some((decoded[0], 4));
        }
        [b'n', ..] => b'\n',
        [b'r', ..] => b'\r',
        [b't', ..] => b'\t',
        [b'b', ..] => 8,
        [b'a', ..] => 7,
        _ => *escaped.first()?,
    };
    Some((byte, 2))
}

#[cfg(test)]
mod tests {
    #[test]
    fn quotes_and_escapes_are_undone() {
        let mut spans = Vec::new();
        let words = super::split(br#" SET  "a \x41\n\"" 'it\'s\n' "" b"c d""#, &mut spans).unwrap();
        let words: Vec<_> = spans.iter().map(|span| &words[span.start as usize..span.end as usize]).collect();
        assert_eq!(words, [&b"SET"[..], b"a A\n\"", b"it's\\n", b"", b"bc d"]);
        assert_eq!(super::split(b"\"a\"b", &mut spans), None);
    }
}
