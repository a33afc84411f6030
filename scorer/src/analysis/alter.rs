//! Tells the ALTER TABLEs that only change metadata from those that copy or scan the table.
//!
//! Whether adding or dropping a column is instant depends on the table's history and format, so those count as
//! copies unless the statement says `ALGORITHM=INSTANT`, which makes the server refuse to copy.

use crate::Lexer;

#[derive(Debug, Default)]
pub(super) struct Alteration {
    pub rebuilds: bool,
    pub adds: bool,
}

impl Alteration {
    pub fn of(sql: &[u8], mut lexer: Lexer) -> Self {
        lexer.seek(&["TABLE"]);
        while lexer.eat_any(&["IF", "EXISTS"]) {}
        lexer.next();
        if lexer.eat_symbol(b'.') {
            lexer.next();
        }
        if lexer.eat("WAIT") {
            lexer.next();
        }
        lexer.eat("NOWAIT");

        let mut alteration = Self::default();
        let mut instant = false;
        while let Some(verb) = lexer.next().filter(|token| !token.is_symbol(b';')) {
            let is = |keywords: &[&str]| verb.is_any(sql, keywords);
            alteration.adds |= is(&["ADD"]);
            if is(&["ALGORITHM"]) {
                lexer.eat_symbol(b'=');
                instant = lexer.eat("INSTANT");
                alteration.rebuilds |= lexer.eat("COPY");
            } else if is(&["DROP"]) {
                alteration.rebuilds |=
                    !lexer.eat_any(&["INDEX", "KEY", "FOREIGN", "CONSTRAINT", "CHECK", "PARTITION"]);
            } else {
                alteration.rebuilds |= !is(&[
                    "RENAME",
                    "ALTER",
                    "COMMENT",
                    "AUTO_INCREMENT",
                    "LOCK",
                    "DISABLE",
                    "ENABLE",
                    "TRUNCATE",
                ]);
            }
            let mut depth = 0isize;
            while let Some(token) = lexer.next().filter(|token| depth > 0 || !token.is_symbol(b',')) {
                depth += isize::from(token.is_symbol(b'(')) - isize::from(token.is_symbol(b')'));
                // Table options need no comma between them.
                alteration.rebuilds |=
                    is(&["COMMENT", "AUTO_INCREMENT"]) && token.is_any(sql, &["ENGINE", "ROW_FORMAT"]);
            }
        }
        alteration.rebuilds &= !instant;
        alteration
    }
}
