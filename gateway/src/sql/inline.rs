//! Writes a prepared statement with its parameters as literals, so that it can be judged as text is.
//! The result is only ever explained, never run.

use fairgate_scorer::{Charset, Lexer, Syntax, TokenKind};
use mysql_common::Value;
use mysql_common::constants::ColumnType;

/// The start of a string decides its plan.
const MAX_STRING: usize = 512;

pub fn inline(sql: &[u8], syntax: Syntax, values: &[(ColumnType, Value)]) -> Vec<u8> {
    let (mut text, mut copied) = (Vec::with_capacity(sql.len() + 16 * values.len()), 0);
    let placeholders = Lexer::new(sql, syntax).filter(|token| token.kind == TokenKind::Placeholder);
    for (placeholder, (kind, value)) in placeholders.zip(values) {
        text.extend_from_slice(&sql[copied..placeholder.start]);
        copied = placeholder.end;
        let before = text.trim_ascii_end();
        let is_row_count = ends_with_word(before, b"LIMIT") || ends_with_word(before, b"OFFSET");
        let is_decimal = matches!(kind, ColumnType::MYSQL_TYPE_NEWDECIMAL | ColumnType::MYSQL_TYPE_DECIMAL);
        text.push(b' ');
        match value {
            Value::Bytes(digits) if (is_decimal || is_row_count) && is_number(digits) => text.extend(digits),
            Value::Bytes(bytes) => put_string(&mut text, bytes, syntax),
            other => text.extend(other.as_sql(true).into_bytes()),
        }
        text.push(b' ');
    }
    text.extend_from_slice(&sql[copied..]);
    text
}

fn ends_with_word(text: &[u8], word: &[u8]) -> bool {
    text.len().checked_sub(word.len()).is_some_and(|start| text[start..].eq_ignore_ascii_case(word))
}

fn is_number(text: &[u8]) -> bool {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    (1..=80).contains(&digits.len()) && digits.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.')
}

fn put_string(text: &mut Vec<u8>, bytes: &[u8], syntax: Syntax) {
    let mut length = bytes.len().min(MAX_STRING);
    // Not in the middle of a UTF-8 character.
    while length < bytes.len() && length > 0 && bytes[length] & 0xc0 == 0x80 {
        length -= 1;
    }
    let bytes = &bytes[..length];
    // In these character sets a stray byte could swallow the backslash that escapes the next one.
    if syntax.charset != Charset::Simple && !bytes.is_ascii() {
        text.extend(format!("X'{}'", hex::encode(bytes)).into_bytes());
        return;
    }
    put_quoted(text, bytes, syntax);
}

/// For ASCII, or for a character set in which no byte of a longer character can pass for a backslash.
pub(super) fn put_quoted(text: &mut Vec<u8>, bytes: &[u8], syntax: Syntax) {
    text.push(b'\'');
    for &byte in bytes {
        if byte == b'\'' || byte == b'\\' && syntax.backslash_escapes {
            text.push(byte);
        }
        text.push(byte);
    }
    text.push(b'\'');
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::sql::TEST_SYNTAX;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn any_bytes_stay_one_literal(bytes: Vec<u8>, backslash_escapes: bool, gbk: bool) {
            let charset = if gbk { Charset::from_name("gbk") } else { Charset::Simple };
            let syntax = Syntax { backslash_escapes, charset, ..TEST_SYNTAX };
            let text = inline(b"DO '?',?,1", syntax, &[(ColumnType::MYSQL_TYPE_BLOB, Value::Bytes(bytes))]);
            prop_assert_eq!(Lexer::new(&text, syntax).count(), 6);
        }
    }
}
