//! Which values pass a test of a search, by looking at them.

use std::ops::Bound;

use arrow::array::Array;
use arrow::buffer::BooleanBuffer;

use super::{Pattern, Test, for_each_word};
use crate::Value;
use crate::input::members;
use crate::rows::{folded, value_at};

impl Test {
    /// Whether no number or truth value can pass it.
    pub(crate) fn needs_text(&self) -> bool {
        matches!(self, Self::Words(patterns) if patterns.iter().any(|pattern| pattern.needs_text))
    }

    /// A bit for each value.
    pub(super) fn passed(&self, array: &dyn Array, path: &str) -> BooleanBuffer {
        let mut scratch = Scratch::default();
        let mut passes = |value: Value<'_>| match path {
            "" => self.passes(&value, &mut scratch),
            _ => any_at(&value.text(), path, &mut |value| self.passes(value, &mut scratch)),
        };
        BooleanBuffer::collect_bool(array.len(), |row| value_at(array, row).is_some_and(&mut passes))
    }

    fn passes(&self, value: &Value<'_>, scratch: &mut Scratch) -> bool {
        match self {
            Self::Present => true,
            Self::Words(patterns) => has_phrase(&value.text(), patterns, scratch),
            Self::Between(low, high) => {
                let is_beyond = |bound: &Bound<Value<'_>>, side| match bound {
                    Bound::Included(bound) => {
                        value.compare(bound).is_some_and(|order| order.is_eq() || order == side)
                    }
                    Bound::Excluded(bound) => value.compare(bound) == Some(side),
                    Bound::Unbounded => true,
                };
                is_beyond(low, std::cmp::Ordering::Greater) && is_beyond(high, std::cmp::Ordering::Less)
            }
        }
    }
}

#[derive(Default)]
struct Scratch {
    word: String,
    /// The lengths of the phrase's starts that end at the last word.
    begun: Vec<usize>,
}

fn has_phrase(text: &str, patterns: &[Pattern], Scratch { word, begun }: &mut Scratch) -> bool {
    let mut is_found = false;
    begun.clear();
    for_each_word(text, word, |word| {
        begun.push(0);
        begun.retain_mut(|length| {
            let goes_on = patterns[*length].matches(word);
            *length += 1;
            is_found |= goes_on && *length == patterns.len();
            goes_on && *length < patterns.len()
        });
    });
    is_found
}

/// Whether a value at `path` in the object `json` passes. A key may have dots of its own.
pub fn any_at(json: &str, path: &str, passes: &mut impl FnMut(&Value<'_>) -> bool) -> bool {
    members(json).unwrap_or_default().into_iter().any(|(key, member)| {
        match path.strip_prefix(&*folded(&key)) {
            Some("") => Value::of_json(member).is_ok_and(|value| value.is_some_and(|value| passes(&value))),
            Some(rest) => rest.strip_prefix('.').is_some_and(|rest| any_at(member, rest, passes)),
            None => false,
        }
    })
}
