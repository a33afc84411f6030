//! What commands answer. Each [`crate::Command`] names its reply.

use bytes::Bytes;

use crate::{Error, Score};

pub type Outcome = Result<Reply, Error>;

#[derive(Debug, Clone, PartialEq)]
pub enum Reply {
    Done,
    Nil,
    Count(u64),
    Number(i64),
    Text(Bytes),
    Item(Item),
    /// `old` is the value before, if the command asked for it and there was one.
    Written {
        applied: bool,
        existed: bool,
        old: Option<Bytes>,
    },
    Values(Vec<Option<Bytes>>),
    Fields(Page<Bytes>),
    Score(Score),
    Scores(Vec<Option<Score>>),
    /// `changed` counts the members that were there with another score.
    Added {
        added: u64,
        changed: u64,
    },
    /// In the order of the command, in which the first has the rank `first`, counted from 0.
    Members {
        first: u64,
        members: Vec<(Bytes, Score)>,
    },
    MemberPage(Page<Score>),
    Page(Page<Item>),
    Each(Vec<Outcome>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Any bytes. A counter is a text that [`crate::parse_integer`] accepts.
    Text,
    Hash,
    Board,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Item {
    pub kind: Kind,
    /// Changes with every write to the key, and is never 0 or used again.
    pub version: u64,
    /// In milliseconds since the Unix epoch.
    pub expires_at: Option<u64>,
    /// Bytes, fields or members.
    pub length: u64,
    /// A board's cap, or 0.
    pub cap: u64,
    /// Empty unless it is text and was asked for.
    pub value: Bytes,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Page<T> {
    pub entries: Vec<(Bytes, T)>,
    /// Where the next page starts, unless this is the last.
    pub resume: Option<Bytes>,
}

impl<T> Default for Page<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), resume: None }
    }
}
