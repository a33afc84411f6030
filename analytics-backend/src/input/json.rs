//! A JSON object as a row. What is nested stays JSON, so that keys made of data cannot use up the fields.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::{Error, Value, Values};

#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Vec<(Cow<'a, str>, &'a str)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut members = Vec::with_capacity(16);
        while let Some((Name(name), json)) = map.next_entry::<_, &RawValue>()? {
            members.push((name, json.get()));
        }
        Ok(members)
    }
}

/// The keys of an object in their order, each with the JSON of its value.
pub fn members(text: &str) -> serde_json::Result<Vec<(Cow<'_, str>, &str)>> {
    let mut parser = serde_json::Deserializer::from_str(text);
    parser.deserialize_map(Members).and_then(|members| parser.end().map(|()| members))
}

pub(super) fn parse(text: &str) -> Result<Values<'_>, Error> {
    let value = |(name, json)| Value::of_json(json).map(|value| Some((name, value?))).transpose();
    let values = members(text).and_then(|members| {
        let mut values = Vec::with_capacity(members.len());
        members
            .into_iter()
            .filter_map(value)
            .try_for_each(|value| value.map(|value| values.push(value)))
            .map(|()| values)
    });
    values.map_err(|error| {
        let cause = if error.is_eof() {
            "is cut off".into()
        } else {
            format!("goes wrong at byte {}", error.column().max(1))
        };
        Error::Invalid(format!("it is not a JSON object: it {cause}"))
    })
}
