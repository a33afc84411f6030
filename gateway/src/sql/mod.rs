//! What SQL does to a client's SQL session, read from its tokens. What a statement costs is the scorer's job.

pub mod arguments;
pub mod diagnostics;
pub mod dynamic;
pub mod effects;
pub mod harmless;
pub mod inline;
pub mod password;
pub mod pins;
pub mod processlist;
mod reader;
mod set;
pub mod settings;
pub mod substitute;
mod tokens;

pub use tokens::Tokens;

/// A string literal that reads the same in every character set and `sql_mode`.
pub fn literal(text: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b" _,+-:=/.*@".contains(byte);
    if !text.is_empty() && text.iter().all(is_plain) {
        format!("'{}'", String::from_utf8_lossy(text))
    } else {
        hex_literal(text)
    }
}

fn hex_literal(text: &[u8]) -> String {
    format!("_utf8mb4 X'{}'", hex::encode(text))
}

#[cfg(test)]
pub const TEST_SYNTAX: fairgate_scorer::Syntax = fairgate_scorer::Syntax {
    flavor: fairgate_scorer::Flavor::MariaDb,
    version: 101_100,
    charset: fairgate_scorer::Charset::Simple,
    backslash_escapes: true,
    ansi_quotes: false,
};
