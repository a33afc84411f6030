//! Finds the part of a statement that reads rows, in a form that EXPLAIN accepts.
//!
//! The probe is always one plain SELECT, because a read-only transaction refuses even to explain a write or a
//! locking read. It drops `SET STATEMENT`, whose settings could lift the caller's time limit. The bodies of stored
//! programs and compound statements are not explained.

use crate::kind::skip_wrappers;
use crate::{Flavor, Kind, Lexer, Syntax, Token, TokenKind};

/// The `EXPLAIN FORMAT=JSON` to send for `sql`, with its literals in place. None if it reads no rows.
pub fn explain_statement(sql: &[u8], syntax: Syntax) -> Option<Vec<u8>> {
    Some([b"EXPLAIN FORMAT=JSON ".as_slice(), &reading_part(sql, syntax)?].concat())
}

/// One SELECT that reads what `sql` reads, and neither locks nor writes.
pub fn reading_part(sql: &[u8], syntax: Syntax) -> Option<Vec<u8>> {
    let mut lexer = Lexer::new(sql, syntax);
    skip_wrappers(&mut lexer);
    match Kind::of(sql, syntax) {
        Kind::Select => Some(copy_query(sql, &mut lexer)),
        Kind::Update => update_as_select(&copy_query(sql, &mut lexer), syntax),
        Kind::Delete => delete_as_select(&copy_query(sql, &mut lexer), syntax),
        Kind::Insert | Kind::CreateTable => source_query(sql, lexer),
        Kind::Call => subqueries(sql, lexer),
        Kind::Other if lexer.eat_any(&["SET", "DO", "SHOW"]) => subqueries(sql, lexer),
        _ => None,
    }
}

/// Whether the server plans `sql` without the semi-joins that it would use for its reading part, as MariaDB before
/// 11.1 does an UPDATE or DELETE of one table.
pub fn lacks_semijoins(sql: &[u8], syntax: Syntax) -> bool {
    let mut lexer = Lexer::new(sql, syntax);
    skip_wrappers(&mut lexer);
    let is_update = lexer.eat("UPDATE");
    if syntax.flavor != Flavor::MariaDb || syntax.version >= 110_100 || !(is_update || lexer.eat("DELETE")) {
        return false;
    }
    while lexer.eat_any(&["LOW_PRIORITY", "QUICK", "IGNORE"]) {}
    let is_second_table =
        |token: Token| token.is_symbol(b',') || token.is_any(sql, &["JOIN", "STRAIGHT_JOIN", "USING"]);
    (is_update || lexer.eat("FROM"))
        && !lexer.take_while(|token| !token.is_any(sql, &["SET", "WHERE"])).any(is_second_table)
}

/// The assignments, read as comparisons, become the select list, which keeps their subqueries in the plan.
fn update_as_select(sql: &[u8], syntax: Syntax) -> Option<Vec<u8>> {
    let mut lexer = Lexer::new(sql, syntax);
    let verb = lexer.seek(&["UPDATE"])?;
    while lexer.eat_any(&["LOW_PRIORITY", "IGNORE"]) {}
    let tables = lexer.peek_token()?;
    let set = lexer.seek(&["SET"])?;
    let end = lexer.clone().seek(&["WHERE", "ORDER", "LIMIT"]).map_or(sql.len(), |clause| clause.start);

    let mut select = [&sql[..verb.start], b"SELECT"].concat();
    let mut previous = set;
    while let Some(token) = lexer.eat_if(|token| token.start < end) {
        select.extend_from_slice(&sql[previous.end..token.start]);
        let is_default =
            token.is(sql, "DEFAULT") && !previous.is_symbol(b'.') && !lexer.clone().eat_symbol(b'(');
        select.extend_from_slice(match token.kind {
            TokenKind::Assign => b"=",
            _ if is_default => b"NULL",
            _ => token.text(sql),
        });
        previous = token;
    }
    Some([&select, b" FROM ".as_slice(), &sql[tables.start..set.start], &sql[end..]].concat())
}

fn delete_as_select(sql: &[u8], syntax: Syntax) -> Option<Vec<u8>> {
    let mut lexer = Lexer::new(sql, syntax);
    let verb = lexer.seek(&["DELETE"])?;
    let from = lexer.seek(&["FROM"])?;
    let using = lexer.seek(&["USING"]).filter(|_| !lexer.eat_symbol(b'('));
    Some([&sql[..verb.start], b"SELECT * FROM", &sql[using.unwrap_or(from).end..]].concat())
}

/// The query of INSERT ... SELECT or CREATE TABLE ... SELECT.
fn source_query(sql: &[u8], mut lexer: Lexer) -> Option<Vec<u8>> {
    let is_insert = !lexer.eat("CREATE");
    lexer.eat_any(&["INSERT", "REPLACE"]);
    let mut named = is_insert;
    let mut depth = 0isize;
    // Stays before a run of opening parentheses, which belong to the query that follows them.
    let mut start = lexer.clone();
    while let Some(token) = lexer.next().filter(|token| !token.is_symbol(b';')) {
        let with = token.is(sql, "WITH") && !lexer.clone().eat_any(&["SYSTEM", "PARSER"]);
        if token.is(sql, "SELECT") || with || (named && token.is(sql, "TABLE")) {
            return Some(copy_query(sql, &mut start));
        }
        if is_insert && depth == 0 && token.is_any(sql, &["VALUES", "VALUE", "SET"]) {
            return subqueries(sql, lexer);
        }
        named |= token.is(sql, "TABLE");
        depth += isize::from(token.is_symbol(b'(')) - isize::from(token.is_symbol(b')'));
        if !token.is_symbol(b'(') {
            start = lexer.clone();
        }
    }
    None
}

/// The outermost subqueries among expressions, as one SELECT.
fn subqueries(sql: &[u8], mut lexer: Lexer) -> Option<Vec<u8>> {
    let mut all = b"SELECT ".to_vec();
    let mut only = None;
    let mut count = 0;
    while let Some(token) = lexer.next().filter(|token| !token.is_symbol(b';')) {
        if token.is_symbol(b'(') && lexer.clone().eat_any(&["SELECT", "WITH"]) {
            let query = copy_query(sql, &mut lexer);
            all.extend([if count == 0 { b"(".as_slice() } else { b", (" }, &query, b")"].concat());
            count += 1;
            only = Some(query);
        }
    }
    if count > 1 { Some(all) } else { only }
}

/// Copies tokens up to the end of the query that begins here. Version comments come out opened.
fn copy_query(sql: &[u8], lexer: &mut Lexer) -> Vec<u8> {
    let mut query = Vec::new();
    let mut previous: Option<Token> = None;
    let mut depth = 0usize;
    while let Some(token) = lexer.eat_if(|token| !token.is_symbol(b';')) {
        let gap = previous.map_or(&[][..], |previous| &sql[previous.end..token.start]);
        // After a dot, a reserved word is a column's name.
        let qualified = previous.replace(token).is_some_and(|previous| previous.is_symbol(b'.'));
        let is = |keyword| !qualified && token.is(sql, keyword);
        if token.is_symbol(b')') && depth == 0
            || is("ON")
                && lexer.clone().eat("DUPLICATE")
                && lexer.clone().nth(1).is_some_and(|t| t.is(sql, "KEY"))
            || is("RETURNING") && depth == 0
        {
            break;
        }
        if is("INTO") || is("LOCK") || is("FOR") && lexer.eat_any(&["UPDATE", "SHARE"]) {
            let ends = |token: Token| {
                token.is_symbol(b')') || token.is_symbol(b';') || token.is_any(sql, &["FROM", "UNION"])
            };
            while lexer.eat_if(|token| !ends(token)).is_some() {}
            continue;
        }
        depth = depth + usize::from(token.is_symbol(b'(')) - usize::from(token.is_symbol(b')'));
        query.extend_from_slice(separator(gap, &query));
        query.extend_from_slice(token.text(sql));
    }
    query
}

/// What to write in place of the white space and comments between two tokens.
fn separator<'a>(gap: &'a [u8], before: &[u8]) -> &'a [u8] {
    let hint = gap.trim_ascii();
    if gap.is_empty() {
        b""
    } else if before.ends_with(b"--") {
        // A space would turn two minus signs into a comment.
        b"/**/"
    } else if hint.starts_with(b"/*+") && memchr::memmem::find(hint, b"*/") == Some(hint.len() - 2) {
        gap
    } else {
        b" "
    }
}
