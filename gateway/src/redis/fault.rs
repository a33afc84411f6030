//! Error replies. Where Redis has the same error, the text is its own, since clients match on it.

use std::borrow::Cow;

use fairgate_kvdb::Error;

use crate::error::{ACCESS_DENIED, READ_ONLY_LOGIN, Refusal};

/// The line of an error reply, which starts with its code.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault(pub Cow<'static, str>);

pub const SYNTAX: Fault = Fault::fixed("ERR syntax error");
pub const NOT_AN_INTEGER: Fault = Fault::fixed("ERR value is not an integer or out of range");
pub const NOT_A_FLOAT: Fault = Fault::fixed("ERR value is not a valid float");
pub const NOT_POSITIVE: Fault = Fault::fixed("ERR value is out of range, must be positive");
pub const WRONG_KIND: Fault =
    Fault::fixed("WRONGTYPE Operation against a key holding the wrong kind of value");
pub const NOT_IN_TRANSACTION: Fault = Fault::fixed("ERR Command not allowed inside a transaction");
pub const UNEXPECTED: Fault = Fault::fixed("ERR fairgate cannot show what its store answered");

impl Fault {
    pub const fn fixed(text: &'static str) -> Self {
        Self(Cow::Borrowed(text))
    }

    pub fn new(text: String) -> Self {
        Self(text.into())
    }

    pub fn arity(command: &str) -> Self {
        Self::new(format!("ERR wrong number of arguments for '{command}' command"))
    }

    pub fn over_limit(what: &'static str, limit: usize, unit: &'static str) -> Self {
        Error::TooLarge { what, limit: limit as u64, unit }.into()
    }
}

/// A word of the client's, such as a command's name, made fit for an error.
pub fn quoted(word: &[u8]) -> impl std::fmt::Display {
    word[..word.len().min(64)].escape_ascii()
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        let code = match refusal.code {
            code if *code == ACCESS_DENIED => "WRONGPASS",
            code if *code == READ_ONLY_LOGIN => "NOPERM",
            _ => "ERR",
        };
        Self::new(format!("{code} {}", refusal.text()))
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::WrongKind => return WRONG_KIND,
            Error::NotAnInteger => return NOT_AN_INTEGER,
            Error::NotANumber => return NOT_A_FLOAT,
            Error::Overflow => return Self::fixed("ERR increment or decrement would overflow"),
            Error::Undefined => return Self::fixed("ERR increment would produce NaN or Infinity"),
            Error::BytesQuota(_) | Error::RecordsQuota(_) | Error::DiskFull => "OOM",
            Error::CrossShard => "CROSSSLOT",
            Error::Unavailable => "LOADING",
            Error::OutcomeUnknown => "UNCERTAIN",
            _ => "ERR",
        };
        Self::new(format!("{code} {error}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_that_may_have_been_made_has_a_code_of_its_own() {
        assert!(Fault::from(Error::Unavailable).0.starts_with("LOADING "));
        assert!(Fault::from(Error::OutcomeUnknown).0.starts_with("UNCERTAIN "));
    }
}
