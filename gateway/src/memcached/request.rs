//! What a client asks for, in either form of the protocol.

use fairgate_kvdb::cache::{Mode, Step};

use super::answer::Answer;
use crate::door::Connection;

/// Up to this an exptime counts seconds from now. Above it, it is a Unix time.
const MAX_RELATIVE: i64 = 30 * 24 * 3600;

/// A form of the protocol.
pub trait Dialect {
    /// Whether a first set is a login, for want of a command for that.
    const LOGS_IN_WITH_SET: bool;

    /// The request that `input` starts with, and its length. That may reach past the input, for a value that is
    /// to be skipped.
    fn parse(input: &[u8]) -> Result<(Request<'_>, usize), Need>;
    fn write(request: &Request<'_>, answer: Answer<'_>, connection: &mut Connection);
}

/// What must arrive before parsing is worth another try.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// In all.
    Bytes(usize),
    /// A line feed, unless the input reaches this length first.
    Line(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Request<'a> {
    pub command: Command<'a>,
    pub manner: Manner,
}

/// How a request wants to be answered.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Manner {
    /// `noreply`, or a quiet opcode.
    pub is_quiet: bool,
    /// With the token in text, with the key in binary.
    pub is_detailed: bool,
    pub opcode: u8,
    pub opaque: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Command<'a> {
    Get {
        keys: Keys<'a>,
        touch: Option<Exptime>,
    },
    Store {
        key: &'a [u8],
        value: &'a [u8],
        mode: Mode,
        flags: u32,
        exptime: Exptime,
        cas: Option<u64>,
    },
    /// A value over the limit. A plain set names the key whose old value it `outdates`.
    Oversized {
        outdates: Option<&'a [u8]>,
    },
    Delete {
        key: &'a [u8],
        cas: Option<u64>,
    },
    /// A `seed` is stored if there is no such key.
    Count {
        key: &'a [u8],
        step: Step,
        cas: Option<u64>,
        seed: Option<(u64, Exptime)>,
    },
    Touch {
        key: &'a [u8],
        exptime: Exptime,
    },
    Flush(Exptime),
    Statistics(&'a [u8]),
    Version,
    /// Also `verbosity`, since no tenant has a say in the log.
    Nothing,
    Quit,
    Mechanisms,
    LogIn {
        user: &'a [u8],
        password: &'a [u8],
    },
    Invalid(Fault),
}

impl Command<'_> {
    pub fn writes(self) -> bool {
        match self {
            Self::Get { touch, .. } => touch.is_some(),
            Self::Statistics(group) => group == b"reset",
            Self::Store { .. }
            | Self::Oversized { .. }
            | Self::Delete { .. }
            | Self::Count { .. }
            | Self::Touch { .. }
            | Self::Flush(_) => true,
            Self::Version
            | Self::Nothing
            | Self::Quit
            | Self::Mechanisms
            | Self::LogIn { .. }
            | Self::Invalid(_) => false,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keys<'a> {
    One(&'a [u8]),
    /// With spaces between them.
    Words(&'a [u8]),
}

impl<'a> Keys<'a> {
    pub fn iter(self) -> impl Iterator<Item = &'a [u8]> {
        let (Self::One(bytes) | Self::Words(bytes)) = self;
        let are_words = matches!(self, Self::Words(_));
        bytes.split(move |byte| are_words && *byte == b' ').filter(|key| !key.is_empty())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    UnknownCommand,
    Malformed(&'static str),
    /// The next request cannot be found, so the connection is closed.
    Fatal(&'static str),
    /// The client has not logged in, or not in a way that is understood.
    Stranger(&'static str),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Exptime(pub i64);

impl Exptime {
    /// In milliseconds since the Unix epoch. Zero has none.
    pub fn moment(self, now: u64) -> Option<u64> {
        let millis = self.0.unsigned_abs().saturating_mul(1000);
        match self.0 {
            0 => None,
            ..0 => Some(0),
            1..=MAX_RELATIVE => Some(now + millis),
            _ => Some(millis),
        }
    }
}
