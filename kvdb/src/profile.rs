//! What must be known of a command before it runs: its size, its keys and its needs.

use std::ops::Bound;

use bytes::Bytes;

use crate::command::Chore;
use crate::limits::{COMMAND_BYTES, DATABASES, INDEX_NAME_BYTES, KEY_BYTES, VALUE_BYTES, check};
use crate::{Action, Command, Error, IndexRange, Kind, Op, Span};

/// What a key, value or command takes beside its bytes, so that no count of empty ones is unbounded.
const ELEMENT_BYTES: usize = 8;
const MAX_NESTING: usize = 2;

type Size = Result<usize, Error>;

fn sized(what: &'static str, bytes: &[u8], limit: usize) -> Size {
    check(what, bytes.len(), limit).map(|()| ELEMENT_BYTES + bytes.len())
}

fn key(bytes: &Bytes) -> Size {
    sized("a key", bytes, KEY_BYTES)
}

fn field(bytes: &Bytes) -> Size {
    sized("a field", bytes, KEY_BYTES)
}

fn member(bytes: &Bytes) -> Size {
    sized("a member", bytes, KEY_BYTES)
}

fn value(bytes: &Bytes) -> Size {
    sized("a value", bytes, VALUE_BYTES)
}

/// It has room for a key and what an index puts before it.
fn position<'a>(positions: impl IntoIterator<Item = &'a Bytes>) -> Size {
    positions.into_iter().map(|bytes| sized("the end of a range", bytes, 4 * KEY_BYTES)).sum()
}

fn ends<'a>(low: &'a Bound<Bytes>, high: &'a Bound<Bytes>) -> impl Iterator<Item = &'a Bytes> {
    [low, high].into_iter().filter_map(|bound| match bound {
        Bound::Included(end) | Bound::Excluded(end) => Some(end),
        Bound::Unbounded => None,
    })
}

impl Op {
    /// Checks it against the limits, and returns about how many bytes it takes in the log.
    pub(crate) fn size(&self) -> Size {
        let size = self.size_at(0)?;
        check("a command", size, COMMAND_BYTES).map(|()| size)
    }

    fn size_at(&self, depth: usize) -> Size {
        if self.db >= DATABASES {
            return Err(Error::TooLarge {
                what: "a database's number",
                limit: DATABASES.into(),
                unit: "databases",
            });
        }
        match &self.command {
            Command::Key(name, action) => Ok(key(name)? + action.size()?),
            Command::SetMany { pairs, .. } => {
                pairs.iter().map(|(name, text)| Ok(key(name)? + value(text)?)).sum()
            }
            Command::Rename { from, to, .. } => Ok(key(from)? + key(to)?),
            Command::Combine(combine) => combine.keys().map(|name| Ok(ELEMENT_BYTES + key(name)?)).sum(),
            Command::Atomic { .. } if depth == MAX_NESTING => {
                Err(Error::TooLarge { what: "a transaction", limit: MAX_NESTING as u64, unit: "levels" })
            }
            Command::Atomic { guards, ops } => {
                let ops = ops.iter().map(|op| Ok(ELEMENT_BYTES + op.size_at(depth + 1)?));
                guards.iter().map(|guard| key(&guard.key)).chain(ops).sum()
            }
            Command::Scan(scan) => position(ends(&scan.range.0, &scan.range.1).chain(&scan.after)),
            Command::Lookup(lookup) => match &lookup.range {
                IndexRange::Text(low, high) => {
                    ends(low, high).map(value).chain([position(&lookup.after)]).sum()
                }
                IndexRange::Number(..) => position(&lookup.after),
            },
            Command::Size | Command::Flush { .. } => Ok(ELEMENT_BYTES),
            Command::Chore(chore) => match &**chore {
                Chore::Sweep(keys) | Chore::FillIndex { keys, .. } | Chore::Split(keys) => {
                    keys.iter().map(key).sum()
                }
                Chore::CreateIndex { name, .. } => {
                    sized("an index's name", name.as_bytes(), INDEX_NAME_BYTES)
                }
                Chore::DropIndex { name } => Ok(name.len()),
                Chore::Erase => Ok(ELEMENT_BYTES),
            },
        }
    }

    /// Whether `test` holds for it, or for one of the ops that it is made of.
    pub(crate) fn any(&self, test: &mut impl FnMut(&Self) -> bool) -> bool {
        match &self.command {
            Command::Atomic { ops, .. } => ops.iter().any(|op| op.any(test)),
            _ => test(self),
        }
    }

    /// Calls `visit` with each key, and with `None` for a command that is about all of them.
    pub(crate) fn for_each_key(&self, visit: &mut impl FnMut(Option<&[u8]>)) {
        match &self.command {
            Command::Key(key, _) => visit(Some(key)),
            Command::SetMany { pairs, .. } => pairs.iter().for_each(|(key, _)| visit(Some(key))),
            Command::Combine(combine) => combine.keys().for_each(|key| visit(Some(key))),
            Command::Rename { from, to, .. } => [from, to].into_iter().for_each(|key| visit(Some(key))),
            Command::Atomic { guards, ops } => {
                guards.iter().for_each(|guard| visit(Some(&guard.key)));
                ops.iter().for_each(|op| op.for_each_key(visit));
            }
            Command::Scan(_)
            | Command::Lookup(_)
            | Command::Size
            | Command::Flush { .. }
            | Command::Chore(_) => visit(None),
        }
    }

    /// The board that it needs in memory. Not for an `Atomic`.
    pub(crate) fn board(&self) -> Option<&Bytes> {
        match &self.command {
            Command::Key(_, Action::MemberPage { .. }) => None,
            Command::Key(key, action) if action.kind() == Some(Kind::Board) => Some(key),
            _ => None,
        }
    }

    pub(crate) fn may_add_data(&self) -> bool {
        self.any(&mut |op| match &op.command {
            Command::Key(_, action) => matches!(
                action,
                Action::Set { .. }
                    | Action::Increment(_)
                    | Action::IncrementPresent(_)
                    | Action::IncrementDecimal(_)
                    | Action::Append(_)
                    | Action::Overwrite { .. }
                    | Action::HashSet { .. }
                    | Action::HashIncrement(..)
                    | Action::HashIncrementDecimal(..)
                    | Action::Add { .. }
                    | Action::IncrementScore { .. }
                    | Action::Watch
            ),
            Command::SetMany { .. } | Command::Combine(_) => true,
            Command::Chore(chore) => matches!(**chore, Chore::CreateIndex { .. } | Chore::FillIndex { .. }),
            _ => false,
        })
    }

    pub(crate) fn may_add_members(&self) -> bool {
        self.any(&mut |op| {
            op.may_add_data() && (op.board().is_some() || matches!(op.command, Command::Combine(_)))
        })
    }

    /// Whether it is a read of one or a few records, which may go through the log between two writes.
    pub(crate) fn is_small_read(&self) -> bool {
        matches!(
            self.command,
            Command::Key(
                _,
                Action::Get
                    | Action::Inspect { .. }
                    | Action::HashGet(_)
                    | Action::Scores(_)
                    | Action::Around { reach: 0, .. }
            )
        )
    }
}

impl Action {
    fn size(&self) -> Size {
        match self {
            Self::Set { value: bytes, .. }
            | Self::IncrementDecimal(bytes)
            | Self::Append(bytes)
            | Self::Overwrite { bytes, .. } => value(bytes),
            Self::HashGet(fields) | Self::HashDelete(fields) => fields.iter().map(field).sum(),
            Self::HashSet { pairs, .. } => {
                pairs.iter().map(|(name, text)| Ok(field(name)? + value(text)?)).sum()
            }
            Self::HashIncrement(name, _) => field(name),
            Self::HashIncrementDecimal(name, by) => Ok(field(name)? + value(by)?),
            Self::HashPage { after, .. } | Self::MemberPage { after, .. } => position(after),
            Self::Scores(members) | Self::Remove(members) => members.iter().map(member).sum(),
            Self::Rescore { member: name, .. }
            | Self::Around { member: name, .. }
            | Self::IncrementScore { member: name, .. } => member(name),
            Self::Add { members, .. } => {
                members.iter().map(|(name, _)| Ok(ELEMENT_BYTES + member(name)?)).sum()
            }
            Self::Range { span, .. } | Self::CountRange(span) | Self::RemoveRange(span) => match &**span {
                Span::Names(low, high) => position(ends(low, high)),
                Span::Ranks(..) | Span::Scores(..) => Ok(ELEMENT_BYTES),
            },
            Self::Get
            | Self::Inspect { .. }
            | Self::Delete
            | Self::Take
            | Self::GetAndExpire(_)
            | Self::Expire(..)
            | Self::Increment(_)
            | Self::IncrementPresent(_)
            | Self::Watch
            | Self::Pop { .. }
            | Self::Cap(_) => Ok(ELEMENT_BYTES),
        }
    }
}
