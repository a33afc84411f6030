//! Reads a part's records, wherever they are, and counts the work.

use std::cell::Cell;
use std::collections::BTreeMap;

use bytes::Bytes;

use super::{Effort, Fault, settle};
use crate::board::Board;
use crate::engine::View;
use crate::key::{KeyRange, Space};
use crate::limits::{self, REPLY_BYTES};
use crate::part::{Catalog, Disk, State, Value};
use crate::record::{Body, Record, damaged};
use crate::{Action, Command, Error, Guard, Kind, Op, Order, Reply};

/// Work is counted in bytes of a reply. An element counts for this many more.
pub const ELEMENT_WORK: usize = 64;
const MEMORY_WORK: usize = 128 << 10;
const DISK_WORK: usize = 1 << 20;
/// Under the part's lock, that leaves room for 64.
const DISK_READ_WORK: usize = DISK_WORK / 64;

/// A walk looks through the whole buffer. It counts for a full one, since replicas' buffers differ.
const WALK_TOIL: usize = 1 << 20;

/// Each index parses a document that is replaced.
const QUICK_DOCUMENT: usize = 1 << 10;

#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// Under the part's lock.
    Live(&'a State, &'a Disk),
    /// As `Live`, but what is read is about to be replaced, so it is not cached. With the writer's toil.
    Writing(&'a State, &'a Disk, &'a Cell<usize>),
    Stored(&'a Catalog, &'a (dyn View + 'static)),
}

pub struct Reader<'a> {
    pub source: Source<'a>,
    pub spaces: &'a [u8],
    pub effort: Effort,
    pub now: u64,
    /// Of the command so far.
    pub work: &'a Cell<usize>,
}

impl Reader<'_> {
    pub fn run(&self, op: &Op) -> Result<Reply, Fault> {
        match &op.command {
            Command::Key(key, action) => self.act(op.db, key, action),
            Command::Atomic { guards, ops } => {
                if !self.hold(guards)? {
                    return Ok(Reply::Nil);
                }
                ops.iter().map(|op| settle(self.run(op))).collect::<Result<_, _>>().map(Reply::Each)
            }
            Command::Scan(scan) => self.scan(op.db, scan).map(Reply::Page),
            Command::Lookup(lookup) => self.look_up(lookup).map(Reply::Page),
            Command::Size => Ok(Reply::Count(self.catalog().database(op.db).keys)),
            Command::SetMany { .. }
            | Command::Rename { .. }
            | Command::Flush { .. }
            | Command::Chore(_)
            | Command::Combine(_) => Err(Error::Unavailable.into()),
        }
    }

    fn act(&self, db: u8, key: &[u8], action: &Action) -> Result<Reply, Fault> {
        self.charge(ELEMENT_WORK)?;
        let space = self.space(db);
        let record = self.stored(&space, key)?;
        let record = self.live(record.as_ref(), action.kind())?;
        match (action, action.kind()) {
            (Action::Get, _) => self.inspect(&space, record, true),
            (Action::Inspect { with_value }, _) => self.inspect(&space, record, *with_value),
            (_, Some(Kind::Hash)) => self.read_hash(&space, record, action),
            _ => self.read_board(db, &space, record, action),
        }
    }

    pub fn inspect(&self, space: &Space, record: Option<&Record>, with_value: bool) -> Result<Reply, Fault> {
        let Some(record) = record else { return Ok(Reply::Nil) };
        let value = if with_value { self.text(space, record)? } else { Bytes::new() };
        self.charge(value.len())?;
        Ok(Reply::Item(record.item(value)))
    }

    pub fn hold(&self, guards: &[Guard]) -> Result<bool, Fault> {
        for Guard { db, key, version } in guards {
            self.charge(ELEMENT_WORK)?;
            let record = self.stored(&self.space(*db), key)?;
            let holds = match record.filter(|record| !record.has_expired(self.now)) {
                Some(record) => record.head.version == *version || *version == 0 && record.kind().is_none(),
                None => *version == 0,
            };
            if !holds {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether a writer would get through `op` in a few microseconds, with no disk.
    pub fn is_quick(&self, state: &State, op: &Op) -> bool {
        let Command::Key(key, action) = &op.command else { return false };
        let is_short = matches!(
            action,
            Action::Set { .. }
                | Action::Delete
                | Action::Expire(..)
                | Action::Increment(_)
                | Action::HashSet { .. }
                | Action::HashIncrement(..)
                | Action::Add { .. }
                | Action::IncrementScore { .. }
                | Action::Remove(_)
        );
        let is_at_hand = |record: Record| match record.head.body {
            Body::Text | Body::SmallHash { .. } | Body::Watched => {
                state.catalog.indexes.is_empty() || record.inline.len() <= QUICK_DOCUMENT
            }
            Body::Board { id, .. } => state.boards.get(&id).is_some_and(Board::has_room),
            Body::LongText { .. } | Body::Hash { .. } => false,
        };
        (is_short || op.is_small_read())
            && self.stored(&self.space(op.db), key).is_ok_and(|record| record.is_none_or(is_at_hand))
    }

    pub fn catalog(&self) -> &Catalog {
        match self.source {
            Source::Live(state, _) | Source::Writing(state, ..) => &state.catalog,
            Source::Stored(catalog, _) => catalog,
        }
    }

    pub fn space(&self, db: u8) -> Space {
        Space::new(self.spaces, db, self.catalog().database(db).generation)
    }

    pub fn charge(&self, work: usize) -> Result<(), Fault> {
        let total = self.work.get() + work;
        match self.effort {
            Effort::Memory if total > MEMORY_WORK => return Err(Fault::Needs(Effort::Disk)),
            Effort::Disk if total > DISK_WORK => return Err(Fault::Needs(Effort::Any)),
            _ => limits::check("a reply", total, REPLY_BYTES)?,
        }
        self.work.set(total);
        Ok(())
    }

    /// The record under `key`, even if it has expired.
    pub fn stored(&self, space: &Space, key: &[u8]) -> Result<Option<Record>, Fault> {
        Ok(self.value(&space.item(key))?.map(Record::decode).transpose()?)
    }

    /// `record`, if clients see it. It must be of `kind`.
    pub fn live<'r>(
        &self,
        record: Option<&'r Record>,
        kind: Option<Kind>,
    ) -> Result<Option<&'r Record>, Error> {
        match record.filter(|record| record.is_live(self.now)) {
            Some(record) if kind.is_some() && record.kind() != kind => Err(Error::WrongKind),
            record => Ok(record),
        }
    }

    /// Empty for what is not text.
    pub fn text(&self, space: &Space, record: &Record) -> Result<Bytes, Fault> {
        match record.head.body {
            Body::Text => Ok(record.inline.clone()),
            Body::LongText { bytes, .. } if self.effort < Effort::Any && bytes > DISK_WORK as u64 => {
                Err(Fault::Needs(Effort::Any))
            }
            Body::LongText { id, .. } => {
                Ok(self.get(&space.pieces(id))?.ok_or_else(|| damaged("a text is missing"))?)
            }
            _ => Ok(Bytes::new()),
        }
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Bytes>, Fault> {
        Ok(self.value(key)?.map(|value| value.into_bytes(0)))
    }

    fn value(&self, key: &[u8]) -> Result<Option<Value>, Fault> {
        let (state, disk) = match self.source {
            Source::Live(state, disk) | Source::Writing(state, disk, _) => (state, disk),
            Source::Stored(_, view) => return Ok(view.get(key)?.map(Value::Long)),
        };
        if let Some(written) = state.buffer.get(key) {
            return Ok(written.value.clone());
        }
        if let Some(value) = disk.recall(key) {
            return Ok(value);
        }
        match self.effort {
            Effort::Memory => return Err(Fault::Needs(Effort::Disk)),
            Effort::Disk => self.charge(DISK_READ_WORK)?,
            Effort::Any => {}
        }
        let value = disk.engine.get(key)?.map(Value::from);
        if matches!(self.source, Source::Live(..)) {
            disk.remember(key, &value);
        }
        Ok(value)
    }

    /// Gives `visit` each record of `range`, without the range's prefix, until it returns false.
    pub fn walk(
        &self,
        range: &KeyRange,
        order: Order,
        mut visit: impl FnMut(Bytes, Bytes) -> Result<bool, Fault>,
    ) -> Result<(), Fault> {
        if self.effort < Effort::Any {
            return Err(Fault::Needs(Effort::Any));
        }
        if let Source::Writing(_, _, toil) = self.source {
            toil.update(|toil| toil + WALK_TOIL);
        }
        let (mut buffered, own_view) = (BTreeMap::new(), std::cell::OnceCell::new());
        let view = match self.source {
            Source::Stored(_, view) => view,
            Source::Live(state, disk) | Source::Writing(state, disk, _) => {
                let newer = state.buffer.iter().filter(|(key, _)| range.contains(key));
                buffered.extend(newer.map(|(key, written)| (&key[..], &written.value)));
                let view = disk.engine.view()?;
                &**own_view.get_or_init(|| view)
            }
        };
        let mut stored = view.range(range, order)?;
        let mut next = stored.next().transpose()?;
        loop {
            let newer = match order {
                Order::Ascending => buffered.first_entry(),
                Order::Descending => buffered.last_entry(),
            };
            let is_due =
                |key: &[u8]| next.as_ref().is_none_or(|(other, _)| order.compare(key, other).is_le());
            let (key, value) = match newer.filter(|newer| is_due(newer.key())) {
                Some(newer) => {
                    let (key, value) = newer.remove_entry();
                    (Bytes::copy_from_slice(key), value.clone().map(|value| value.into_bytes(0)))
                }
                None => match &next {
                    Some((key, value)) => (key.clone(), Some(value.clone())),
                    None => return Ok(()),
                },
            };
            if let Some(value) = value
                && !visit(key.slice(range.prefix_len()..), value)?
            {
                return Ok(());
            }
            if next.as_ref().is_some_and(|(other, _)| *other == key) {
                next = stored.next().transpose()?;
            }
        }
    }
}
