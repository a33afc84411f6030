//! Finds and reads the statements with which an account sets its own password.

use fairgate_scorer::{Lexer, Syntax, TokenKind};

use super::Tokens;

/// Whether `sql` holds such a statement anywhere: alone, in a batch or in a program's body.
/// It does not see one that is put together at run time, or that is all of a trigger's body.
pub fn is_set_in(sql: &[u8], syntax: Syntax) -> bool {
    let mut tokens = Tokens::new(sql, syntax);
    let (mut is_write, mut alters_user, mut depth, mut depth_of_set) = (false, false, 0_i32, None);
    while let Some(token) = tokens.next() {
        match token.kind {
            TokenKind::Symbol(b';') => (is_write, alters_user, depth_of_set) = (false, false, None),
            TokenKind::Symbol(b'(') => depth += 1,
            TokenKind::Symbol(b')') => depth -= 1,
            // In these, SET assigns to columns.
            _ if token.is_any(sql, &["UPDATE", "INSERT", "REPLACE", "LOAD", "TABLE"]) => is_write = true,
            _ if token.is(sql, "OR") => _ = tokens.take_any(&["REPLACE"]),
            _ if token.is_any(sql, &["CHARACTER", "CHAR"]) => _ = tokens.take_any(&["SET"]),
            _ if token.is_any(sql, &["BEGIN", "DO"]) => is_write = false,
            _ if token.is(sql, "SET") && !is_write => depth_of_set = Some(depth),
            _ if token.is(sql, "ALTER") => alters_user = tokens.is_any(0, &["USER"]),
            _ if token.is(sql, "IDENTIFIED") && alters_user => return true,
            _ => {}
        }
        let may_assign = depth_of_set == Some(depth) && (token.is(sql, "SET") || token.is_symbol(b','));
        if may_assign
            && tokens.is_any(0, &["PASSWORD"])
            && (is_equals(&mut tokens, 1) || tokens.is_any(1, &["FOR", "TO"]))
        {
            return true;
        }
    }
    false
}

/// `mariadb-admin password` first turns the general log off, and gives up if it lacks the privilege for that.
pub fn is_log_switch(sql: &[u8], syntax: Syntax) -> bool {
    let mut reader = Reader { tokens: Tokens::new(sql, syntax), syntax };
    reader.words(&["SET", "sql_log_off"]) && reader.tokens.count() == 2
}

/// Whether one of the strings in `sql` holds such a statement.
pub fn is_set_in_strings(sql: &[u8], syntax: Syntax) -> bool {
    Lexer::new(sql, syntax)
        .any(|token| token.kind == TokenKind::String && is_set_in(&token.string(sql, syntax), syntax))
}

pub struct NewPassword {
    /// The user, if it is named.
    pub user: Option<Vec<u8>>,
    pub value: Vec<u8>,
    pub form: Form,
    /// What REPLACE says the password is now.
    pub current: Option<Vec<u8>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Plain,
    Hash,
    /// A bare string after SET PASSWORD: a hash to MariaDB, the password to MySQL.
    Bare,
}

impl NewPassword {
    /// `None` unless all of `sql` is one change of a password and nothing more.
    pub fn read(sql: &[u8], syntax: Syntax) -> Option<Self> {
        let mut reader = Reader { tokens: Tokens::new(sql, syntax), syntax };
        let (user, (value, form)) = if reader.words(&["SET", "PASSWORD"]) {
            (if reader.words(&["FOR"]) { reader.account()? } else { None }, reader.assignment()?)
        } else if reader.words(&["ALTER", "USER"]) {
            reader.words(&["IF", "EXISTS"]);
            (reader.account()?, reader.identification()?)
        } else {
            return None;
        };
        let current = if reader.words(&["REPLACE"]) { Some(reader.string()?) } else { None };
        // `mariadb-admin password` turns the general log back on in the same statement.
        if reader.symbol(b',').is_some() {
            reader.words(&["sql_log_off"]).then_some(())?;
            reader.symbol(b'=')?;
            reader.tokens.next()?;
        }
        reader.tokens.all(|token| token.is_symbol(b';')).then_some(Self { user, value, form, current })
    }
}

struct Reader<'a> {
    tokens: Tokens<'a>,
    syntax: Syntax,
}

impl Reader<'_> {
    /// Takes all of `words` or none.
    fn words(&mut self, words: &[&str]) -> bool {
        words.iter().enumerate().all(|(skip, word)| self.tokens.is_any(skip, &[word]))
            && self.tokens.nth(words.len() - 1).is_some()
    }

    fn symbol(&mut self, symbol: u8) -> Option<()> {
        self.tokens.is_symbol(0, symbol).then(|| _ = self.tokens.next())
    }

    fn string(&mut self) -> Option<Vec<u8>> {
        let token = self.tokens.next().filter(|token| token.kind == TokenKind::String)?;
        Some(token.string(self.tokens.sql, self.syntax))
    }

    /// The inner `None` is the client's own account.
    fn account(&mut self) -> Option<Option<Vec<u8>>> {
        let is_call = self.tokens.is_symbol(1, b'(');
        if self.words(&["CURRENT_USER"]) || is_call && self.words(&["USER"]) {
            return if is_call {
                self.symbol(b'(').and(self.symbol(b')')).map(|()| None)
            } else {
                Some(None)
            };
        }
        let user = self.tokens.next()?.string(self.tokens.sql, self.syntax);
        if self.tokens.peek_kind(0) == Some(TokenKind::UserVariable) {
            self.tokens.next();
        }
        Some(Some(user))
    }

    fn assignment(&mut self) -> Option<(Vec<u8>, Form)> {
        is_equals(&mut self.tokens, 0).then(|| self.tokens.next())?;
        self.value(Form::Bare)
    }

    fn identification(&mut self) -> Option<(Vec<u8>, Form)> {
        self.words(&["IDENTIFIED"]).then_some(())?;
        if self.tokens.take_any(&["WITH", "VIA"]) {
            // The gateway offers both usual methods for any password.
            self.tokens.next()?;
        }
        if self.words(&["BY", "PASSWORD"]) || self.tokens.take_any(&["USING", "AS"]) {
            return self.value(Form::Hash);
        }
        self.words(&["BY"]).then_some(())?;
        Some((self.string()?, Form::Plain))
    }

    fn value(&mut self, form_of_string: Form) -> Option<(Vec<u8>, Form)> {
        if !self.words(&["PASSWORD"]) {
            return Some((self.string()?, form_of_string));
        }
        self.symbol(b'(')?;
        let password = self.string()?;
        self.symbol(b')').map(|()| (password, Form::Plain))
    }
}

fn is_equals(tokens: &mut Tokens<'_>, skip: usize) -> bool {
    matches!(tokens.peek_kind(skip), Some(TokenKind::Assign | TokenKind::Symbol(b'=')))
}
