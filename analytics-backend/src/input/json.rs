//! A JSON object as a row. What is nested stays JSON, so that keys made of data cannot use up the fields.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::Line;
use crate::time::{self, SECOND};
use crate::{Error, TIME, Time, Value};

/// Where a row's time is looked for, in this order.
const TIME_FIELDS: [&str; 6] = [TIME, "__time__", "@timestamp", "timestamp", "time", "ts"];
/// The first so many of them are not kept as fields.
const RESERVED: usize = 2;
/// The first so many must hold a time. The others often hold a duration, which would pass for a day in 1970.
const CERTAIN: usize = 4;
const EARLIEST_LIKELY: Time = 946_684_800 * SECOND;

#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Vec<(Cow<'a, str>, Value<'a>)>;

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
    let mut values = members.map_err(|error| {
        let cause = if error.is_eof() {
            "is cut off".into()
        } else {
            format!("goes wrong at byte {}", error.column().max(1))
        };
        Error::Invalid(format!("it is not a JSON object: it {cause}"))
    })?;
    let mut found = None;
    for (rank, wanted) in TIME_FIELDS.into_iter().enumerate() {
        let Some(at) = values.iter().position(|(name, _)| name.eq_ignore_ascii_case(wanted)) else {
            continue;
        };
        if found.is_none() {
            found =
                time::parse(&values[at].1.text()).filter(|time| rank < CERTAIN || *time >= EARLIEST_LIKELY);
        }
        if found.is_none() && rank < CERTAIN {
            let forms = "a Unix time, or a time such as 2026-03-05T14:07:09Z";
            return Err(Error::Invalid(format!("its `{wanted}` is not {forms}")));
        }
        if rank < RESERVED {
            values.remove(at);
        }
    }
    Ok(Line { time: found, values })
}
