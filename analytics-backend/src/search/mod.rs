//! The search language: its syntax, and what it finds in rows.
//!
//! What it finds in rows defines it. An index only narrows down which rows are looked at.

mod filter;
mod matcher;
mod parse;
mod words;

use std::ops::Bound;
use std::sync::Arc;

pub use filter::any_at;
pub use matcher::Matcher;
pub use words::{Pattern, for_each_word, may_have_escapes};

use crate::{Error, Fields, Value};

const HINT_WORDS: usize = 8;
const HINT_PREFIX: usize = 4;

#[derive(Debug, Clone)]
pub enum Search {
    /// With none, every row.
    All(Vec<Search>),
    Any(Vec<Search>),
    Not(Box<Search>),
    /// With no target, in any field.
    Test(Option<Target>, Arc<Test>),
    /// At least the rows whose field has all these words, and as few others as is cheap. Never under a `Not`.
    Hint(String, Vec<Pattern>),
}

#[derive(Debug, Clone)]
pub struct Target {
    pub(crate) field: String,
    /// The keys that lead into the field's JSON, joined by dots. Empty for the whole field.
    pub(crate) path: String,
}

#[derive(Debug, Clone)]
pub enum Test {
    /// These, one after the other.
    Words(Vec<Pattern>),
    Present,
    Between(Bound<Value<'static>>, Bound<Value<'static>>),
}

impl Search {
    /// A field that is not among `fields` is an error, since a misspelt one would quietly find nothing.
    pub fn parse(text: &str, fields: &Fields) -> Result<Self, Error> {
        parse::parse(text, fields)
    }

    /// For the rows whose field is `text`, in which `*` stands for any letters or none.
    pub(crate) fn hint(field: &str, text: &str) -> Option<Self> {
        let anchored = Pattern::list(text, true).into_iter().filter(|word| !word.start.is_empty());
        let prefix =
            |word: Pattern| if word.is_plain() { word } else { Pattern::new(&format!("{}*", word.start)) };
        // A short prefix has too many words to be worth their look-up.
        let useful = anchored.filter(|word| word.is_plain() || word.start.len() >= HINT_PREFIX);
        let words: Vec<_> = useful.take(HINT_WORDS).map(prefix).collect();
        (!words.is_empty()).then(|| Self::Hint(field.into(), words))
    }
}

impl Target {
    pub(crate) fn is(&self, name: &str) -> bool {
        crate::rows::folded(name) == self.field
    }
}
