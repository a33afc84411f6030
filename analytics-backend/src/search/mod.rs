//! The search language: its syntax, and what it finds in rows.
//!
//! What it finds in rows defines it. An index only narrows down which rows are looked at.

mod filter;
mod parse;
mod words;

use std::ops::Bound;

pub use words::{Pattern, for_each_word};

use crate::{Error, Fields, Value};

#[derive(Debug, Clone)]
pub enum Search {
    /// With none, every row.
    All(Vec<Search>),
    Any(Vec<Search>),
    Not(Box<Search>),
    /// With no target, in any field.
    Test(Option<Target>, Test),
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

    /// Whether the search looks into this field.
    pub(crate) fn reads(&self, field: &crate::Field) -> bool {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().any(|part| part.reads(field)),
            Self::Not(part) => part.reads(field),
            Self::Test(target, _) => target.as_ref().is_none_or(|target| target.is(&field.name)),
        }
    }
}

impl Target {
    pub(crate) fn is(&self, name: &str) -> bool {
        crate::rows::folded(name) == self.field
    }
}
