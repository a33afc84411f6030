//! The JSON paths that can be indexed: MySQL's, without wildcards and ranges.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

const MAX_STEPS: usize = 16;
const MAX_BYTES: usize = 512;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct JsonPath(Vec<Step>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
enum Step {
    Member(String),
    Element(u32),
}

fn is_name_part(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_' || letter == '$'
}

impl JsonPath {
    /// Reads `$.city`, `$.tags[0]` or `$."first name"`, of up to 16 steps and 512 bytes.
    pub fn parse(text: &str) -> Option<Self> {
        let mut rest = text.trim().strip_prefix('$').filter(|_| text.len() <= MAX_BYTES)?;
        let mut steps = Vec::new();
        while !rest.is_empty() {
            let (step, after) = match rest.strip_prefix('.') {
                Some(quoted) if quoted.starts_with('"') => {
                    let mut names = serde_json::Deserializer::from_str(quoted).into_iter();
                    (Step::Member(names.next()?.ok()?), &quoted[names.byte_offset()..])
                }
                Some(plain) => {
                    let end = plain.find(|letter| !is_name_part(letter)).unwrap_or(plain.len());
                    (
                        Step::Member(plain.get(..end).filter(|name| !name.is_empty())?.to_owned()),
                        &plain[end..],
                    )
                }
                None => {
                    let (index, after) = rest.strip_prefix('[')?.split_once(']')?;
                    (Step::Element(index.trim().parse().ok()?), after)
                }
            };
            steps.push(step);
            rest = after.trim_start();
        }
        (steps.len() <= MAX_STEPS).then_some(Self(steps))
    }

    /// The JSON at the path, as `->` gives it. `None` if there is none, or `document` is not JSON.
    pub fn find<'a>(&self, document: &'a [u8]) -> Option<&'a str> {
        let mut json = serde_json::from_slice::<&RawValue>(document).ok()?.get();
        for step in &self.0 {
            json = match step {
                Step::Member(name) => {
                    serde_json::from_str::<BTreeMap<String, &RawValue>>(json).ok()?.remove(name)?.get()
                }
                // MySQL takes anything else for an array of itself.
                Step::Element(0) if !json.starts_with('[') => json,
                Step::Element(index) => {
                    serde_json::from_str::<Vec<&RawValue>>(json).ok()?.get(*index as usize).copied()?.get()
                }
            };
        }
        Some(json)
    }

    /// The text at the path, as `->>` gives it.
    pub fn extract<'a>(&self, document: &'a [u8]) -> Option<Cow<'a, str>> {
        let json = self.find(document)?;
        Some(if json.starts_with('"') { Cow::Owned(serde_json::from_str(json).ok()?) } else { json.into() })
    }
}

impl fmt::Display for JsonPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("$")?;
        self.0.iter().try_for_each(|step| match step {
            Step::Member(name) if !name.is_empty() && name.chars().all(is_name_part) => write!(f, ".{name}"),
            Step::Member(name) => write!(f, ".{}", serde_json::Value::from(name.as_str())),
            Step::Element(index) => write!(f, "[{index}]"),
        })
    }
}
