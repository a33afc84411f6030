//! OTLP logs over HTTP, in protobuf and in JSON. Attributes stay JSON, so their keys cannot use up the fields.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use fairgate_analytics_backend::{Error, RowsBuilder, Value, limits};
use prost::Message;
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use super::Intake;

/// A request, a resource's logs and a scope's logs all have this form. It is decoded an item at a time, since an
/// empty item takes a hundred times its bytes.
#[derive(Message)]
struct Level {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    first: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    second: Vec<Bytes>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct JsonLevel<'a> {
    #[serde(alias = "resource", alias = "scope")]
    head: Option<&'a RawValue>,
    #[serde(alias = "resourceLogs", alias = "scopeLogs", alias = "logRecords")]
    items: Option<Vec<&'a RawValue>>,
}

/// A message in either encoding.
#[derive(Clone)]
enum Encoded<'a> {
    Protobuf(Bytes),
    Json(&'a str),
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct Resource {
    #[prost(message, repeated, tag = "1")]
    attributes: Vec<KeyValue>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct Scope {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    version: String,
    #[prost(message, repeated, tag = "3")]
    attributes: Vec<KeyValue>,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record {
    #[prost(fixed64, optional, tag = "1")]
    #[serde(deserialize_with = "number")]
    time_unix_nano: Option<u64>,
    #[prost(fixed64, optional, tag = "11")]
    #[serde(deserialize_with = "number")]
    observed_time_unix_nano: Option<u64>,
    #[prost(int32, tag = "2")]
    severity_number: i32,
    #[prost(string, tag = "3")]
    severity_text: String,
    #[prost(message, optional, tag = "5")]
    body: Option<AnyValue>,
    #[prost(message, repeated, tag = "6")]
    attributes: Vec<KeyValue>,
    #[prost(bytes = "vec", tag = "9")]
    #[serde(deserialize_with = "hex_digits")]
    trace_id: Vec<u8>,
    #[prost(bytes = "vec", tag = "10")]
    #[serde(deserialize_with = "hex_digits")]
    span_id: Vec<u8>,
    #[prost(string, tag = "12")]
    event_name: String,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct KeyValue {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(message, optional, tag = "2")]
    value: Option<AnyValue>,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AnyValue {
    #[prost(string, optional, tag = "1")]
    string_value: Option<String>,
    #[prost(bool, optional, tag = "2")]
    bool_value: Option<bool>,
    #[prost(int64, optional, tag = "3")]
    #[serde(deserialize_with = "number")]
    int_value: Option<i64>,
    #[prost(double, optional, tag = "4")]
    #[serde(deserialize_with = "number")]
    double_value: Option<f64>,
    #[prost(message, optional, tag = "5")]
    array_value: Option<Array>,
    #[prost(message, optional, tag = "6")]
    kvlist_value: Option<Pairs>,
    #[prost(bytes = "vec", optional, tag = "7")]
    #[serde(deserialize_with = "base64_digits")]
    bytes_value: Option<Vec<u8>>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct Array {
    #[prost(message, repeated, tag = "1")]
    values: Vec<AnyValue>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct Pairs {
    #[prost(message, repeated, tag = "1")]
    values: Vec<KeyValue>,
}

#[derive(Message)]
struct Response {
    #[prost(message, optional, tag = "1")]
    partial_success: Option<Status>,
}

/// A partial success, with its count of rejected records, looks like a status with its code.
#[derive(Message)]
struct Status {
    #[prost(int64, tag = "1")]
    number: i64,
    #[prost(string, tag = "2")]
    message: String,
}

/// In JSON it may be in quotes.
fn number<'de, T: std::str::FromStr, D: Deserializer<'de>>(json: D) -> Result<Option<T>, D::Error> {
    let text = Option::<&RawValue>::deserialize(json)?;
    text.map(|text| text.get().trim_matches('"').parse().map_err(|_| de::Error::custom("not a number")))
        .transpose()
}

fn hex_digits<'de, D: Deserializer<'de>>(json: D) -> Result<Vec<u8>, D::Error> {
    hex::decode(String::deserialize(json)?).map_err(de::Error::custom)
}

fn base64_digits<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Vec<u8>>, D::Error> {
    STANDARD.decode(String::deserialize(json)?).map(Some).map_err(de::Error::custom)
}

fn malformed(error: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("it is not in the form of OTLP logs: {error}"))
}

impl<'a> Encoded<'a> {
    /// What describes its items, and those.
    fn level(self, is_request: bool) -> Result<(Option<Self>, Vec<Self>), Error> {
        match self {
            Self::Protobuf(bytes) => {
                let Level { mut first, second } = Level::decode(bytes).map_err(malformed)?;
                let (head, items) = if is_request { (None, first) } else { (first.pop(), second) };
                Ok((head.map(Self::Protobuf), items.into_iter().map(Self::Protobuf).collect()))
            }
            Self::Json(text) => {
                let (JsonLevel { head, items }, raw) =
                    (serde_json::from_str(text).map_err(malformed)?, |json: &'a RawValue| {
                        Self::Json(json.get())
                    });
                Ok((head.map(raw), items.into_iter().flatten().map(raw).collect()))
            }
        }
    }

    fn decode<T: Message + Default + DeserializeOwned>(self) -> Result<T, Error> {
        match self {
            Self::Protobuf(bytes) if bytes.len() <= limits::LINE_BYTES => T::decode(bytes).map_err(malformed),
            Self::Json(text) if text.len() <= limits::LINE_BYTES => {
                serde_json::from_str(text).map_err(malformed)
            }
            _ => Err(super::too_big("the size of a record", limits::LINE_BYTES)),
        }
    }
}

impl AnyValue {
    fn json(self) -> Json {
        let double = |double: f64| if double.is_finite() { json!(double) } else { json!(double.to_string()) };
        (self.string_value.map(Json::from))
            .or(self.bool_value.map(Json::from))
            .or(self.int_value.map(Json::from))
            .or(self.double_value.map(double))
            .or(self.array_value.map(|array| array.values.into_iter().map(Self::json).collect()))
            .or(self.kvlist_value.map(|pairs| object(pairs.values)))
            .or(self.bytes_value.map(|bytes| STANDARD.encode(bytes).into()))
            .unwrap_or_default()
    }
}

fn object(pairs: Vec<KeyValue>) -> Json {
    pairs.into_iter().map(|pair| (pair.key, pair.value.map(AnyValue::json).unwrap_or_default())).collect()
}

/// Empty for what is not there.
fn text(json: &Json) -> String {
    match json {
        Json::Null => String::new(),
        Json::Object(members) if members.is_empty() => String::new(),
        Json::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn push(rows: &mut RowsBuilder, record: Record, shared: &[(&'static str, String)]) -> Result<(), Error> {
    let time =
        [record.time_unix_nano, record.observed_time_unix_nano].into_iter().flatten().find(|time| *time != 0);
    let own = [
        ("severity", record.severity_text),
        ("message", text(&record.body.map(AnyValue::json).unwrap_or_default())),
        ("event_name", record.event_name),
        ("trace_id", hex::encode(record.trace_id)),
        ("span_id", hex::encode(record.span_id)),
        ("attributes", text(&object(record.attributes))),
    ];
    let given = own
        .iter()
        .chain(shared)
        .filter(|(_, text)| !text.is_empty())
        .map(|(name, text)| (*name, Value::Text(text.into())));
    let severity = (record.severity_number != 0)
        .then(|| ("severity_number", Value::Integer(record.severity_number.into())));
    let mut row: Vec<_> =
        severity.into_iter().chain(given).map(|(name, value)| (name.into(), value)).collect();
    rows.push(
        time.map(i64::try_from)
            .transpose()
            .map_err(|_| Error::Invalid("its time is after the year 2262".into()))?,
        &mut row,
    )
}

/// Returns the answer's body.
pub fn read(intake: &mut Intake, body: Vec<u8>, is_json: bool, name: &str) -> Result<Vec<u8>, Error> {
    super::check_nested(body.len())?;
    let body = Bytes::from(body);
    let request = if is_json {
        Encoded::Json(str::from_utf8(&body).map_err(malformed)?)
    } else {
        Encoded::Protobuf(body.clone())
    };
    for resource_logs in request.level(true)?.1 {
        let (resource, scopes) = resource_logs.level(false)?;
        let resource = object(resource.map_or(Ok(Resource::default()), Encoded::decode)?.attributes);
        let mut shared = ["service", "resource", "scope", "scope_version", "scope_attributes"]
            .map(|name| (name, String::new()));
        (shared[0].1, shared[1].1) = (text(&resource["service.name"]), text(&resource));
        for scope_logs in scopes {
            let (scope, records) = scope_logs.level(false)?;
            let scope = scope.map_or(Ok(Scope::default()), Encoded::decode)?;
            (shared[2].1, shared[3].1, shared[4].1) =
                (scope.name, scope.version, text(&object(scope.attributes)));
            for record in records {
                _ = intake.add(name, |rows| push(rows, record.decode()?, &shared))?;
            }
        }
    }
    let partial_success =
        intake.loaded.complaint().map(|message| Status { number: intake.loaded.rejected as i64, message });
    Ok(match partial_success {
        _ if !is_json => Response { partial_success }.encode_to_vec(),
        Some(Status { number, message }) => {
            json!({ "partialSuccess": { "rejectedLogRecords": number.to_string(), "errorMessage": message } })
                .to_string()
                .into()
        }
        None => "{}".into(),
    })
}

/// The body of an answer that is an error.
pub fn failure(message: String, is_json: bool) -> Vec<u8> {
    if is_json {
        json!({ "message": message }).to_string().into()
    } else {
        Status { number: 0, message }.encode_to_vec()
    }
}
