//! The one command set behind SQL and the Redis protocol.
//!
//! Commands are stored in the log by position, so a new variant goes last and no field changes without a new
//! format version.

use std::cmp::Ordering;
use std::ops::Bound;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{JsonPath, Kind, Score};

/// A command, and which of the tenant's numbered databases it is for. SQL sees database 0.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Op {
    pub db: u8,
    pub command: Command,
}

/// Each is atomic. A command that fails changes nothing.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Command {
    Key(Bytes, Action),
    /// Sets text items with no expiry. `Count(1)`, or `Count(0)` if `only_new` met an existing key.
    SetMany {
        pairs: Vec<(Bytes, Bytes)>,
        only_new: bool,
    },
    /// `Count(1)`; `Count(0)` if `to` exists and may not be replaced; `Nil` if `from` is missing.
    Rename {
        from: Bytes,
        to: Bytes,
        replace: bool,
    },
    /// Runs `ops` with nothing in between; one that fails does not undo the others. `Each`, or `Nil` if a guard
    /// does not hold. Over several shards, only reads without guards are allowed. It may be nested once.
    Atomic {
        guards: Vec<Guard>,
        ops: Vec<Op>,
    },
    /// `Page`, in key order.
    Scan(Box<Scan>),
    /// `Page` of database 0's text items, in the order of the index.
    Lookup(Box<Lookup>),
    /// `Count` of keys, with those that have expired and are not swept yet.
    Size,
    /// Empties this database, or all of them. Indexes stay. `Done`.
    Flush {
        all: bool,
    },
    /// Only the store sends these.
    #[doc(hidden)]
    Chore(Box<Chore>),
    /// `Count` of the members of the new board.
    Combine(Box<Combine>),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Action {
    /// `Item` with its value, or `Nil`. The key must hold text.
    Get,
    /// `Item` of any kind, or `Nil`. A text item has its value if `with_value`.
    Inspect { with_value: bool },
    /// `Written`. It replaces any kind of item, unless it `returns_old`, which needs text.
    Set { value: Bytes, when: When, expiry: Expiry, returns_old: bool },
    /// `Count(1)`, or `Count(0)` if there was none.
    Delete,
    /// As `Get`, and deletes the item.
    Take,
    /// As `Get`, and changes the expiry.
    GetAndExpire(Expiry),
    /// `Count(1)` if the expiry was set, else `Count(0)`. `Never` counts only if there was one.
    Expire(Expiry, Condition),
    /// `Number`. A missing item counts from 0, and the expiry stays.
    Increment(i64),
    /// `Text`: the sum with this decimal number.
    IncrementDecimal(Bytes),
    /// `Count`: the new length.
    Append(Bytes),
    /// `Count`: the new length.
    Overwrite { offset: u64, bytes: Bytes },
    /// `Count`: a version for a [`Guard`] that also notices a missing key come and go.
    Watch,

    /// `Values`, one for each field.
    HashGet(Vec<Bytes>),
    /// `Fields`: up to `limit` of them, after the one that the last page gave as `resume`. A small hash comes
    /// whole, in the order of insertion.
    HashPage { after: Option<Bytes>, limit: u64 },
    /// `Count` of new fields.
    HashSet { pairs: Vec<(Bytes, Bytes)>, only_new: bool },
    /// `Count` of deleted fields.
    HashDelete(Vec<Bytes>),
    /// `Number`.
    HashIncrement(Bytes, i64),
    /// `Text`.
    HashIncrementDecimal(Bytes, Bytes),

    /// `Scores`, one for each member.
    Scores(Vec<Bytes>),
    /// `Members`: this one, with up to `reach` on each side. `Nil` if it is not on the board.
    Around { member: Bytes, reach: u64, order: Order },
    /// `Members` of `span`, skipping `offset`.
    Range { span: Box<Span>, order: Order, offset: u64, limit: u64 },
    /// `Count` of the members in an ascending `span`.
    CountRange(Box<Span>),
    /// `MemberPage`: up to `limit` members in the order of their names, which no change of score disturbs.
    MemberPage { after: Option<Bytes>, limit: u64 },
    /// `Added`.
    Add { members: Vec<(Bytes, Score)>, condition: Condition },
    /// `Score`, or `Nil` if `condition` kept it back. A missing member counts from 0.
    IncrementScore { member: Bytes, by: Score, condition: Condition },
    /// `Count` of removed members.
    Remove(Vec<Bytes>),
    /// `Count` of members removed from an ascending `span`.
    RemoveRange(Box<Span>),
    /// `Members`: removes the first `count` in `order`.
    Pop { count: u64, order: Order },
    /// From now on the board keeps only this many of its highest members; 0 lifts the cap.
    /// `Count(1)`, or `Count(0)` if there is no such board.
    Cap(u64),

    /// As `Increment`, but `Nil` if there is no item.
    IncrementPresent(i64),
    /// Compare-and-set for a member, which `None` removes. `Count(1)`, or `Count(0)` if its score is not `from`.
    Rescore { member: Bytes, from: Score, to: Option<Score> },
}

/// Puts the union or the intersection of boards in the place of whatever `to` holds.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Combine {
    pub to: Bytes,
    /// Each with the factor for its scores.
    pub sources: Vec<(Bytes, Score)>,
    pub intersects: bool,
    pub aggregate: Aggregate,
}

/// What becomes of the scores of a member that is on several boards.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Aggregate {
    Sum,
    Min,
    Max,
}

impl Combine {
    pub(crate) fn keys(&self) -> impl Iterator<Item = &Bytes> {
        self.sources.iter().map(|(key, _)| key).chain([&self.to])
    }
}

/// The store's own upkeep.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Chore {
    /// Removes those of the keys that have expired.
    Sweep(Vec<Bytes>),
    CreateIndex {
        name: String,
        path: JsonPath,
    },
    /// Enters `keys` into an index that is being built, which has then reached `resume`.
    FillIndex {
        id: u64,
        keys: Vec<Bytes>,
        resume: Option<Bytes>,
    },
    DropIndex {
        name: String,
    },
    Split(Vec<Bytes>),
    Erase,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum When {
    Always,
    Absent,
    Present,
    /// Compare-and-set, against [`crate::Item::version`].
    Version(u64),
}

/// Times are in milliseconds. A time that has passed deletes the item.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Expiry {
    Never,
    Keep,
    /// Since the Unix epoch.
    At(u64),
    In(u64),
}

/// When a score or an expiry is changed. For an expiry, having none is absent, and later than any time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Condition {
    pub only_absent: bool,
    pub only_present: bool,
    pub only_greater: bool,
    pub only_less: bool,
}

/// Holds while the key has this version. 0 is that of a key which is missing.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Guard {
    pub db: u8,
    pub key: Bytes,
    pub version: u64,
}

/// Members are ordered by score, and those of one score by their bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    Ascending,
    Descending,
}

/// Part of a board. Bounds of scores and names give the low one first, in either order.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Span {
    /// Inclusive, from 0 in the order of the command. Negative ones count from the end.
    Ranks(i64, i64),
    Scores(Bound<Score>, Bound<Score>),
    /// For a board whose scores are all equal.
    Names(Bound<Bytes>, Bound<Bytes>),
}

/// One page of keys of every kind. It ends early, and may be empty, once it has done a page's work.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Scan {
    pub range: (Bound<Bytes>, Bound<Bytes>),
    pub order: Order,
    /// The last page's `resume`.
    pub after: Option<Bytes>,
    pub limit: u64,
    pub with_values: bool,
}

impl Scan {
    pub fn of_prefix(prefix: &[u8], limit: u64) -> Self {
        let end =
            crate::key::after_prefix(prefix).map_or(Bound::Unbounded, |end| Bound::Excluded(end.into()));
        let range = (Bound::Included(Bytes::copy_from_slice(prefix)), end);
        Self { range, order: Order::Ascending, after: None, limit, with_values: false }
    }
}

/// One page of the items whose value at an indexed path is in `range`. It ends early as a [`Scan`] does.
/// Texts are ordered by their first [`crate::limits::INDEXED_BYTES`], and equal ones by key.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Lookup {
    pub path: JsonPath,
    pub range: IndexRange,
    pub order: Order,
    /// The last page's `resume`.
    pub after: Option<Bytes>,
    pub limit: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum IndexRange {
    /// Of [`JsonPath::extract`], byte by byte.
    Text(Bound<Bytes>, Bound<Bytes>),
    /// Of that text's [`crate::leading_number`].
    Number(Bound<f64>, Bound<f64>),
}

impl Condition {
    pub(crate) fn allows_presence(self, is_present: bool) -> bool {
        if is_present { !self.only_absent } else { !self.only_present }
    }

    /// Given how the new value compares with the old.
    pub(crate) fn allows(self, ordering: Ordering) -> bool {
        (!self.only_greater || ordering.is_gt()) && (!self.only_less || ordering.is_lt())
    }
}

impl Order {
    pub(crate) fn compare(self, a: &[u8], b: &[u8]) -> Ordering {
        match self {
            Self::Ascending => a.cmp(b),
            Self::Descending => b.cmp(a),
        }
    }
}

impl Op {
    pub fn on_key(db: u8, key: Bytes, action: Action) -> Self {
        Self { db, command: Command::Key(key, action) }
    }
}

impl Command {
    pub fn writes(&self) -> bool {
        match self {
            Self::Key(_, action) => action.writes(),
            Self::Atomic { ops, .. } => ops.iter().any(|op| op.command.writes()),
            Self::Scan(_) | Self::Lookup(_) | Self::Size => false,
            Self::SetMany { .. }
            | Self::Rename { .. }
            | Self::Flush { .. }
            | Self::Chore(_)
            | Self::Combine(_) => true,
        }
    }
}

impl Action {
    pub fn writes(&self) -> bool {
        !matches!(
            self,
            Self::Get
                | Self::Inspect { .. }
                | Self::HashGet(_)
                | Self::HashPage { .. }
                | Self::Scores(_)
                | Self::Around { .. }
                | Self::Range { .. }
                | Self::CountRange(_)
                | Self::MemberPage { .. }
        )
    }

    /// The kind of item that it is for, if only one will do.
    pub(crate) fn kind(&self) -> Option<Kind> {
        Some(match self {
            Self::Inspect { .. } | Self::Delete | Self::Expire(..) | Self::Watch => return None,
            Self::Set { returns_old: false, .. } => return None,
            Self::Get
            | Self::Set { .. }
            | Self::Take
            | Self::GetAndExpire(_)
            | Self::Increment(_)
            | Self::IncrementPresent(_)
            | Self::IncrementDecimal(_)
            | Self::Append(_)
            | Self::Overwrite { .. } => Kind::Text,
            Self::HashGet(_)
            | Self::HashPage { .. }
            | Self::HashSet { .. }
            | Self::HashDelete(_)
            | Self::HashIncrement(..)
            | Self::HashIncrementDecimal(..) => Kind::Hash,
            Self::Scores(_)
            | Self::Around { .. }
            | Self::Range { .. }
            | Self::CountRange(_)
            | Self::MemberPage { .. }
            | Self::Add { .. }
            | Self::IncrementScore { .. }
            | Self::Rescore { .. }
            | Self::Remove(_)
            | Self::RemoveRange(_)
            | Self::Pop { .. }
            | Self::Cap(_) => Kind::Board,
        })
    }
}
