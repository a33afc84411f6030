//! A JSON object as a row. What is nested stays JSON, so that keys made of data cannot use up the fields.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::stamp::with_time;
use super::{Line, Values};
use crate::{Error, Value};

#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Values<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut members = Vec::with_capacity(16);
        while let Some((Name(name), json)) = map.next_entry::<_, &RawValue>()? {
            members.extend(Value::of_json(json.get()).map_err(de::Error::custom)?.map(|value| (name, value)));
        }
        Ok(members)
    }
}

pub(super) fn parse(text: &str) -> Result<Line<'_>, Error> {
    let mut parser = serde_json::Deserializer::from_str(text);
    let members = parser.deserialize_map(Members).and_then(|members| parser.end().map(|()| members));
    let values = members.map_err(|error| {
        let cause = if error.is_eof() {
            "is cut off".into()
        } else {
            format!("goes wrong at byte {}", error.column().max(1))
        };
        Error::Invalid(format!("it is not a JSON object: it {cause}"))
    })?;
    with_time(values, false)
}
