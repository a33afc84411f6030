//! Loki's push API, in JSON and in protobuf. Labels and structured metadata become fields, and the line `message`.

use std::collections::BTreeMap;

use bytes::Bytes;
use fairgate_analytics_backend::{Error, RowsBuilder, Time, Value, limits, time};
use prost::Message;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Intake, check_nested};

const LINE: &str = "message";
/// Of a stream. Each entry copies them.
const LABELS: usize = 128;

type Labels = BTreeMap<String, String>;

#[derive(Deserialize)]
struct JsonPush<'a> {
    #[serde(borrow)]
    streams: Vec<JsonStream<'a>>,
}

#[derive(Deserialize)]
struct JsonStream<'a> {
    #[serde(default)]
    stream: Labels,
    #[serde(borrow)]
    values: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct JsonEntry(String, String, #[serde(default)] Labels);

// Lists are decoded an item at a time, since an empty item takes a hundred times its bytes.

#[derive(Message)]
struct Push {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    streams: Vec<Bytes>,
}

#[derive(Message)]
struct Stream {
    #[prost(string, tag = "1")]
    labels: String,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    entries: Vec<Bytes>,
}

#[derive(Message)]
struct Entry {
    #[prost(message, optional, tag = "1")]
    timestamp: Option<Timestamp>,
    #[prost(string, tag = "2")]
    line: String,
    /// A list of pairs looks like a map on the wire.
    #[prost(btree_map = "string, string", tag = "3")]
    metadata: Labels,
}

#[derive(Message)]
struct Timestamp {
    #[prost(int64, tag = "1")]
    seconds: i64,
    #[prost(int32, tag = "2")]
    nanos: i32,
}

fn invalid(problem: &str) -> Error {
    Error::Invalid(problem.into())
}

/// As in `{job="api", host="a"}`.
fn labels(text: &str) -> Option<Labels> {
    let (mut rest, mut labels) = (text.trim().strip_prefix('{')?.strip_suffix('}')?, Labels::new());
    while let Some((name, after)) = rest.split_once('=') {
        let mut values = serde_json::Deserializer::from_str(after).into_iter::<String>();
        labels.insert(name.trim_matches([',', ' ', '"']).into(), values.next()?.ok()?);
        rest = &after[values.byte_offset()..];
    }
    rest.trim_matches([',', ' ']).is_empty().then_some(labels)
}

fn push(
    rows: &mut RowsBuilder,
    time: Option<Time>,
    line: &str,
    labels: &Labels,
    metadata: &Labels,
) -> Result<(), Error> {
    if labels.len() > LABELS || labels.keys().any(|name| name.len() > limits::FIELD_NAME_BYTES) {
        return Err(invalid(&format!("it has more than {LABELS} labels, or one with too long a name")));
    }
    // Loki's own name for a field that is there already.
    let named = |name: &'_ str, is_taken: bool| {
        if is_taken || name == LINE { format!("{name}_extracted") } else { name.to_owned() }
    };
    let labels = labels
        .iter()
        .map(|(name, value)| (named(name, false), &**value))
        .chain(metadata.iter().map(|(name, value)| (named(name, labels.contains_key(name)), &**value)));
    let mut row: Vec<_> = labels
        .chain([(LINE.into(), line)])
        .map(|(name, value)| (name.into(), Value::Text(value.into())))
        .collect();
    rows.push(Some(time.ok_or_else(|| invalid("its time is not a Unix time in nanoseconds"))?), &mut row)
}

pub fn read_json(intake: &mut Intake, body: &[u8], name: &str) -> Result<(), Error> {
    check_nested(body.len())?;
    let request: JsonPush = serde_json::from_slice(body)
        .map_err(|error| invalid(&format!("the body is not a Loki push request: {error}")))?;
    for JsonStream { stream, values } in request.streams {
        for entry in values {
            _ = intake.add(name, |rows| {
                let JsonEntry(time, line, metadata) = serde_json::from_str(entry.get())
                    .map_err(|_| invalid("it is not a list of a time and a line, both as strings"))?;
                push(rows, time.parse().ok(), &line, &stream, &metadata)
            })?;
        }
    }
    Ok(())
}

pub fn read_protobuf(intake: &mut Intake, body: &[u8], name: &str) -> Result<(), Error> {
    let malformed = || {
        invalid(
            "the body is not a Loki push request in protobuf and Snappy; for JSON, send Content-Type: application/json",
        )
    };
    check_nested(snap::raw::decompress_len(body).map_err(|_| malformed())?)?;
    let body = Bytes::from(snap::raw::Decoder::new().decompress_vec(body).map_err(|_| malformed())?);
    for stream in Push::decode(body).map_err(|_| malformed())?.streams {
        let stream = Stream::decode(stream).map_err(|_| malformed())?;
        let labels = labels(&stream.labels);
        for entry in stream.entries {
            _ = intake.add(name, |rows| {
                let Entry { timestamp, line, metadata } =
                    Entry::decode(entry).map_err(|_| invalid("it is malformed, or not UTF-8"))?;
                let time = timestamp
                    .and_then(|at| at.seconds.checked_mul(time::SECOND)?.checked_add(at.nanos.into()));
                push(
                    rows,
                    time,
                    &line,
                    labels.as_ref().ok_or_else(|| invalid("its labels are not like {job=\"api\"}"))?,
                    &metadata,
                )
            })?;
        }
    }
    Ok(())
}
