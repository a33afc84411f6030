//! Reads a GET DIAGNOSTICS statement, for when the gateway and not the connection has the diagnostics area.

use fairgate_scorer::{Token, TokenKind};

use super::Tokens;

/// More than there are items to ask for.
const MAX_ITEMS: usize = 64;

pub struct GetDiagnostics<'a> {
    /// What follows CONDITION. `None` if the statement asks about the area as a whole.
    pub condition: Option<Token>,
    /// Each user variable as written, and its item in lower case.
    pub items: Vec<(&'a [u8], String)>,
}

impl<'a> GetDiagnostics<'a> {
    /// Reads what follows GET. `None` for what the server will refuse.
    pub fn read(mut tokens: Tokens<'a>) -> Option<Self> {
        tokens.take_any(&["CURRENT"]);
        tokens.take_any(&["DIAGNOSTICS"]).then_some(())?;
        let condition = if tokens.take_any(&["CONDITION"]) { Some(tokens.next()?) } else { None };
        let is_value = |token: Token| {
            !matches!(token.kind, TokenKind::Word | TokenKind::QuotedName) || token.is(tokens.sql, "NULL")
        };
        condition.is_none_or(is_value).then_some(())?;
        let mut items = Vec::new();
        while items.len() < MAX_ITEMS {
            let target = tokens.next().filter(|target| target.kind == TokenKind::UserVariable)?;
            tokens.next().filter(|sign| sign.is_symbol(b'='))?;
            let item = tokens.next().map(|item| tokens.lower(item))?;
            let known = if condition.is_some() { CONDITION_ITEMS } else { "number row_count" };
            known.split(' ').find(|known| *known == item)?;
            items.push((target.text(tokens.sql), item));
            if tokens.is_at_end() {
                return Some(Self { condition, items });
            }
            tokens.next().filter(|comma| comma.is_symbol(b','))?;
        }
        None
    }
}

const CONDITION_ITEMS: &str = "mysql_errno message_text returned_sqlstate class_origin subclass_origin row_number \
    constraint_catalog constraint_schema constraint_name catalog_name schema_name table_name column_name cursor_name";
