//! The lines of an export file, each a JSON object.

use std::{fmt, io};

use base64::Engine;
use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use fairgate_kvdb::Score;
use serde::de::{self, MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub const VERSION: u32 = 1;
/// Room for the largest value, with every byte of it escaped.
pub const MAX_LINE_BYTES: usize = 32 << 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Line {
    /// The first line. `records` is only for showing progress.
    FairgateKv {
        version: u32,
        #[serde(default)]
        records: u64,
    },
    Index {
        name: String,
        path: String,
    },
    Item {
        #[serde(default, skip_serializing_if = "is_default")]
        db: u8,
        key: Blob,
        value: Blob,
        #[serde(skip_serializing_if = "Option::is_none")]
        expires_at: Option<u64>,
    },
    Hash(Part<Blob>),
    Board(Part<ExactScore>),
    /// The last line.
    End {
        #[serde(skip_serializing_if = "Option::is_none")]
        keys: Option<u64>,
    },
}

/// Some of a hash's fields or a board's members. Each part repeats the expiry, so that a key which expires
/// during an import does not come back without one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Part<T> {
    #[serde(default, skip_serializing_if = "is_default")]
    pub db: u8,
    pub key: Blob,
    /// Adds to the key, where a first part replaces it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub continued: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cap: u64,
    pub entries: Vec<(Blob, T)>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Line {
    pub fn first(records: u64) -> Self {
        Self::FairgateKv { version: VERSION, records }
    }

    pub fn starts_key(&self) -> bool {
        matches!(
            self,
            Self::Item { .. }
                | Self::Hash(Part { continued: false, .. })
                | Self::Board(Part { continued: false, .. })
        )
    }

    pub fn write(&self, output: &mut impl io::Write) -> io::Result<()> {
        serde_json::to_writer(&mut *output, self)?;
        output.write_all(b"\n")
    }
}

/// Any bytes: a string if they are readable text, and otherwise `{"base64": "..."}`.
#[derive(Debug, Clone, PartialEq)]
pub struct Blob(pub Bytes);

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let is_readable = self.0.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace());
        if let Some(text) = str::from_utf8(&self.0).ok().filter(|_| is_readable) {
            return serializer.serialize_str(text);
        }
        let mut map = serializer.serialize_map(Some(1))?;
        map.serialize_entry("base64", &format_args!("{}", Base64Display::new(&self.0, &BASE64_STANDARD)))?;
        map.end()
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(BlobVisitor)
    }
}

struct BlobVisitor;

impl<'de> Visitor<'de> for BlobVisitor {
    type Value = Blob;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string, or an object with `base64`")
    }

    fn visit_str<E>(self, text: &str) -> Result<Blob, E> {
        Ok(Blob(Bytes::copy_from_slice(text.as_bytes())))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Blob, A::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Encoded {
            base64: String,
        }
        let Encoded { base64 } = Encoded::deserialize(de::value::MapAccessDeserializer::new(map))?;
        let bytes = BASE64_STANDARD.decode(base64).map_err(|_| de::Error::custom("the base64 is damaged"))?;
        Ok(Blob(bytes.into()))
    }
}

/// A string, since JSON has no infinity, and many of its tools round 64-bit integers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ExactScore(pub Score);

impl Serialize for ExactScore {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Score::Integer(integer) => serializer.collect_str(&integer),
            Score::Float(float) => serializer.collect_str(&format_args!("{float:?}")),
        }
    }
}

impl<'de> Deserialize<'de> for ExactScore {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let score = Score::parse(String::deserialize(deserializer)?.as_bytes());
        score.map(Self).ok_or_else(|| de::Error::custom("the score is not a number"))
    }
}
