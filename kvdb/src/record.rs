//! What is stored under a key: a head, and for a small text or hash its content.

use std::io;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::part::Value;
use crate::{Item, Kind, Usage};

/// Longer content goes into pieces, so that scans, expiry and renames never move it.
pub const INLINE_BYTES: usize = 16 << 10;

#[derive(Debug, Clone)]
pub struct Record {
    pub head: Head,
    pub inline: Bytes,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Head {
    pub version: u64,
    pub expires_at: Option<u64>,
    pub body: Body,
}

/// An `id` is the version that made the pieces. `bytes` counts names and values.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Body {
    Text,
    LongText {
        id: u64,
        bytes: u64,
    },
    SmallHash {
        length: u64,
        bytes: u64,
    },
    Hash {
        id: u64,
        length: u64,
        bytes: u64,
    },
    Board {
        id: u64,
        length: u64,
        bytes: u64,
        cap: u64,
    },
    /// Gives a version to a missing key that a client watches.
    Watched,
}

impl Body {
    pub fn pieces(self) -> Option<u64> {
        match self {
            Self::LongText { id, .. } | Self::Hash { id, .. } | Self::Board { id, .. } => Some(id),
            Self::Text | Self::SmallHash { .. } | Self::Watched => None,
        }
    }
}

impl Record {
    pub fn decode(stored: Value) -> io::Result<Self> {
        let (head, inline) = postcard::take_from_bytes(&stored).map_err(damaged)?;
        let start = stored.len() - inline.len();
        Ok(Self { head, inline: stored.into_bytes(start) })
    }

    pub fn encode(&self) -> Value {
        let mut head = [0; 64];
        let head = postcard::to_slice(&self.head, &mut head).expect("a head has six varints at most");
        Value::joined([head, &self.inline])
    }

    pub fn kind(&self) -> Option<Kind> {
        match self.head.body {
            Body::Text | Body::LongText { .. } => Some(Kind::Text),
            Body::SmallHash { .. } | Body::Hash { .. } => Some(Kind::Hash),
            Body::Board { .. } => Some(Kind::Board),
            Body::Watched => None,
        }
    }

    pub fn has_expired(&self, now: u64) -> bool {
        self.head.expires_at.is_some_and(|at| at <= now)
    }

    /// Whether clients see it.
    pub fn is_live(&self, now: u64) -> bool {
        !self.has_expired(now) && self.kind().is_some()
    }

    /// The bytes, and the fields or members, that it holds.
    pub fn content(&self) -> Usage {
        let (bytes, records) = match self.head.body {
            Body::Text | Body::Watched => (self.inline.len() as u64, 0),
            Body::LongText { bytes, .. } => (bytes, 0),
            Body::SmallHash { length, bytes }
            | Body::Hash { length, bytes, .. }
            | Body::Board { length, bytes, .. } => (bytes, length),
        };
        Usage { bytes, records }
    }

    /// What it counts for in the quota.
    pub fn usage(&self, key: &[u8]) -> Usage {
        Usage::of_key(key) + self.content()
    }

    /// For a live record.
    pub fn item(&self, value: Bytes) -> Item {
        let (kind, content) = (self.kind().unwrap_or(Kind::Text), self.content());
        Item {
            kind,
            version: self.head.version,
            expires_at: self.head.expires_at,
            length: if kind == Kind::Text { content.bytes } else { content.records },
            cap: if let Body::Board { cap, .. } = self.head.body { cap } else { 0 },
            value,
        }
    }
}

pub fn encode(value: &impl Serialize) -> Bytes {
    postcard::to_vec(value).expect("plain data can be encoded").into()
}

pub fn encode_into(value: &impl Serialize, bytes: &mut Vec<u8>) {
    postcard::to_extend(value, bytes).expect("plain data can be encoded");
}

pub fn decode<T: DeserializeOwned>(stored: &[u8]) -> io::Result<T> {
    postcard::from_bytes(stored).map_err(damaged)
}

pub fn damaged(cause: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("stored data is damaged: {cause}"))
}
