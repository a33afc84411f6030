//! Reads PREPARE and EXECUTE, and follows the user variables that a command sets before them, so that the
//! statement that they stand for can be worked out before any of the command runs.

use std::collections::HashMap;

use fairgate_scorer::{Syntax, Token, TokenKind};

use super::Tokens;

/// The longest expression that is worked out, with its variables replaced.
const MAX_EXPRESSION: usize = 64 << 10;
const MAX_VARIABLES: usize = 64;
const MAX_NAME: usize = 256;

/// Built-in functions that read no table and change nothing.
#[rustfmt::skip]
const PURE_FUNCTIONS: &[&str] = &[
    "CONCAT", "CONCAT_WS", "REPLACE", "IF", "IFNULL", "NULLIF", "COALESCE", "TRIM", "QUOTE", "LOWER", "UPPER", "LEFT",
    "RIGHT", "SUBSTRING", "REVERSE", "UNHEX", "FROM_BASE64", "CHAR", "DATABASE",
];

/// Expressions are as they were written.
#[derive(Debug, PartialEq, Eq)]
pub enum Dynamic<'a> {
    Prepare { name: String, source: &'a [u8] },
    Deallocate { name: String },
    Execute { name: String, using: Vec<&'a [u8]> },
    Immediate { source: &'a [u8], using: Vec<&'a [u8]> },
}

impl<'a> Dynamic<'a> {
    pub fn of(sql: &'a [u8], syntax: Syntax) -> Option<Self> {
        let mut tokens = Tokens::new(sql, syntax);
        while tokens.is_any(0, &["SET"]) && tokens.is_any(1, &["STATEMENT"]) {
            tokens.find(|token| token.is(sql, "FOR"))?;
        }
        let verb = tokens.next()?;
        let name = |tokens: &mut Tokens| {
            tokens.next().filter(|name| name.end - name.start <= MAX_NAME).map(|name| tokens.lower(name))
        };
        if verb.is(sql, "PREPARE") {
            let name = name(&mut tokens)?;
            tokens.next();
            return Some(Self::Prepare { name, source: expression(&mut tokens) });
        }
        if verb.is_any(sql, &["DEALLOCATE", "DROP"]) && tokens.take_any(&["PREPARE"]) {
            return Some(Self::Deallocate { name: name(&mut tokens)? });
        }
        verb.is(sql, "EXECUTE").then_some(())?;
        if tokens.is_any(0, &["IMMEDIATE"]) && tokens.peek(1).is_some_and(|next| !next.is(sql, "USING")) {
            tokens.next();
            return Some(Self::Immediate { source: expression(&mut tokens), using: list(&mut tokens) });
        }
        let name = name(&mut tokens)?;
        tokens.next();
        Some(Self::Execute { name, using: list(&mut tokens) })
    }
}

/// Takes an expression, and the comma or USING that ends it.
fn expression<'a>(tokens: &mut Tokens<'a>) -> &'a [u8] {
    let (sql, mut depth, mut span) = (tokens.sql, 0_usize, None);
    for token in tokens {
        if depth == 0 && (token.is_symbol(b',') || token.is(sql, "USING")) {
            break;
        }
        depth = (depth + usize::from(token.is_symbol(b'('))).saturating_sub(token.is_symbol(b')').into());
        span.get_or_insert(token.start..token.end).end = token.end;
    }
    &sql[span.unwrap_or_default()]
}

fn list<'a>(tokens: &mut Tokens<'a>) -> Vec<&'a [u8]> {
    std::iter::from_fn(|| (!tokens.is_at_end()).then(|| expression(tokens))).collect()
}

/// What a command's statements so far have done to the user variables.
#[derive(Default)]
pub struct Variables {
    /// In terms of the values before the command; `None` where that cannot be said.
    assigned: HashMap<String, Option<Vec<u8>>>,
    /// Any other may have changed too.
    is_lost: bool,
}

impl Variables {
    /// Follows a statement that assigns to user variables, or that `runs_code` which might.
    pub fn follow(&mut self, sql: &[u8], syntax: Syntax, runs_code: bool) {
        let mut tokens = Tokens::new(sql, syntax);
        let mut is_followed = !runs_code && tokens.take_any(&["SET"]);
        while is_followed && let Some(target) = tokens.next() {
            is_followed = target.kind == TokenKind::UserVariable && self.assigned.len() < MAX_VARIABLES;
            tokens.next();
            let value = self.resolve(expression(&mut tokens), syntax);
            self.assigned.insert(variable_name(target, sql), value);
        }
        if !is_followed {
            *self = Self { assigned: HashMap::new(), is_lost: true };
        }
    }

    /// An expression that gives now what `expression` will, and is safe to evaluate.
    pub fn resolve(&self, expression: &[u8], syntax: Syntax) -> Option<Vec<u8>> {
        let (tokens, mut resolved, mut end) = (Tokens::new(expression, syntax), b"(".to_vec(), 0);
        let mut depth = 0_usize;
        for token in tokens {
            let mut text = token.text(expression);
            match token.kind {
                TokenKind::UserVariable => match self.assigned.get(&variable_name(token, expression)) {
                    Some(value) => text = value.as_deref()?,
                    None if self.is_lost => return None,
                    None => {}
                },
                // With a space before its parenthesis, a built-in function's name may mean a stored one.
                TokenKind::Word if token.is_any(expression, PURE_FUNCTIONS) => {
                    (expression.get(token.end) == Some(&b'(')).then_some(())?;
                }
                TokenKind::Word if token.is_any(expression, &["NULL", "TRUE", "FALSE"]) => {}
                TokenKind::Symbol(b'(') => depth += 1,
                TokenKind::Symbol(b')') => depth = depth.checked_sub(1)?,
                TokenKind::Word
                | TokenKind::QuotedName
                | TokenKind::Assign
                | TokenKind::SystemVariable
                | TokenKind::Symbol(b'.' | b';') => return None,
                _ => {}
            }
            // A line end cannot turn two minus signs into the start of a longer comment.
            resolved.extend((token.start > end).then_some(b'\n'));
            resolved.extend_from_slice(text);
            end = token.end;
            (resolved.len() <= MAX_EXPRESSION).then_some(())?;
        }
        resolved.push(b')');
        (depth == 0 && end > 0).then_some(resolved)
    }
}

fn variable_name(token: Token, sql: &[u8]) -> String {
    String::from_utf8_lossy(token.text(sql)).to_lowercase().replace(['@', '`', '\'', '"'], "")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::sql::TEST_SYNTAX;

    #[test]
    fn reads_the_operands() {
        let sql = b"SET STATEMENT a=1 FOR EXECUTE IMMEDIATE CONCAT('a', @b) USING 1, IF(@c, 2, 3)";
        let using = vec![&b"1"[..], b"IF(@c, 2, 3)"];
        assert_eq!(
            Dynamic::of(sql, TEST_SYNTAX),
            Some(Dynamic::Immediate { source: b"CONCAT('a', @b)", using })
        );
        let execute = Dynamic::Execute { name: "immediate".into(), using: vec![b"@a"] };
        assert_eq!(Dynamic::of(b"execute Immediate using @a", TEST_SYNTAX), Some(execute));
    }

    #[test]
    fn follows_only_what_is_safe_to_evaluate() {
        let mut variables = Variables::default();
        variables.follow(b"SET @a = 'x', @B := CONCAT(@a,@c), @d = f(1)", TEST_SYNTAX, false);
        assert_eq!(variables.resolve(b"@`b`", TEST_SYNTAX).unwrap(), b"((CONCAT(('x'),@c)))");
        for unsafe_ in ["@d", "(SELECT 1)", "@a := 1", "db.concat('a')", "TRIM ('a')", "1) , (2"] {
            assert_eq!(variables.resolve(unsafe_.as_bytes(), TEST_SYNTAX), None, "{unsafe_}");
        }
        variables.follow(b"SELECT 1 INTO @a", TEST_SYNTAX, false);
        assert_eq!(variables.resolve(b"@a", TEST_SYNTAX), None);
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn any_text_resolves_within_the_bound(sql in "(SET |EXECUTE |PREPARE |USING |@a|[=,()' 1]|CONCAT){0,24}") {
            let mut variables = Variables::default();
            Dynamic::of(sql.as_bytes(), TEST_SYNTAX);
            (0..40).for_each(|_| variables.follow(sql.as_bytes(), TEST_SYNTAX, false));
            prop_assert!(variables.resolve(b"@a", TEST_SYNTAX).is_none_or(|text| text.len() <= MAX_EXPRESSION + 1));
        }
    }
}
