//! Which rows a search finds, by looking at them.

use std::collections::BTreeMap;
use std::ops::Bound;

use arrow_array::{Array, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;
use serde_json::value::RawValue;

use super::{Pattern, Search, Test, for_each_word};
use crate::Value;
use crate::rows::{column, folded, value_at};

impl Search {
    /// Those of `rows` that it finds. No other row is looked at.
    pub(crate) fn among(&self, batch: &RecordBatch, rows: &BooleanBuffer) -> BooleanBuffer {
        let without = |left: BooleanBuffer, found: BooleanBuffer| &left ^ &found;
        let missed = match self {
            Self::All(parts) => {
                return parts.iter().fold(rows.clone(), |left, part| part.among(batch, &left));
            }
            Self::Test(Some(target), test) => {
                let none = || BooleanBuffer::new_unset(rows.len());
                return column(batch, &target.field)
                    .map_or_else(none, |array| test.among(array, &target.path, rows));
            }
            Self::Not(part) => part.among(batch, rows),
            Self::Any(parts) => {
                parts.iter().fold(rows.clone(), |left, part| without(left.clone(), part.among(batch, &left)))
            }
            Self::Test(None, test) => batch.columns()[1..]
                .iter()
                .fold(rows.clone(), |left, array| without(left.clone(), test.among(array, "", &left))),
        };
        rows ^ &missed
    }
}

impl Test {
    /// Whether no number or truth value can pass it.
    pub(crate) fn needs_text(&self) -> bool {
        matches!(self, Self::Words(patterns) if patterns.iter().any(|pattern| pattern.needs_text))
    }

    fn among(&self, array: &dyn Array, path: &str, rows: &BooleanBuffer) -> BooleanBuffer {
        if self.needs_text() && *array.data_type() != DataType::Utf8 {
            return BooleanBuffer::new_unset(rows.len());
        }
        let mut scratch = Scratch::default();
        let mut passes = |value: Value<'_>| match path {
            "" => self.passes(&value, &mut scratch),
            _ => any_at(&value.text(), path, &mut |value| self.passes(value, &mut scratch)),
        };
        BooleanBuffer::collect_bool(rows.len(), |row| {
            rows.value(row) && value_at(array, row).is_some_and(&mut passes)
        })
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
fn any_at(json: &str, path: &str, passes: &mut impl FnMut(&Value<'_>) -> bool) -> bool {
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(json).unwrap_or_default();
    members.into_iter().any(|(key, member)| match path.strip_prefix(&*folded(&key)) {
        Some("") => Value::of_json(member.get()).is_ok_and(|value| value.is_some_and(|value| passes(&value))),
        Some(rest) => rest.strip_prefix('.').is_some_and(|rest| any_at(member.get(), rest, passes)),
        None => false,
    })
}
