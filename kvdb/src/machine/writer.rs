//! Changes a part, and keeps its usage, expiry times and indexes in step with each item.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Effort, Fault, Reader, Source, settle};
use crate::command::Chore;
use crate::key::{self, Space};
use crate::part::{Database, Disk, Part, State};
use crate::record::{self, Body, Head, Record};
use crate::{Action, Command, Condition, Error, Expiry, Kind, Op, Reply, Usage, limits};

/// How long a missing key stays watched, in milliseconds. A transaction that takes longer fails.
const WATCH_TIME: u64 = 3_600_000;

/// The shard's other tenants wait for a transaction, so its commands past this much are refused.
const TRANSACTION_TOIL: usize = 1 << 30;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Quota {
    pub limit: Usage,
    /// What the tenant has in other shards.
    pub elsewhere: Usage,
}

pub struct Writer<'a> {
    pub part: &'a Part,
    pub state: &'a mut State,
    pub disk: &'a Disk,
    pub now: u64,
    pub quota: Option<Quota>,
    /// Of the command's reply.
    pub work: Cell<usize>,
    /// What the command has done beyond its own length, in bytes copied: about a nanosecond each.
    pub toil: Cell<usize>,
}

/// A key, with what is stored under it.
pub struct Slot<'k> {
    pub db: u8,
    pub space: Space,
    pub key: &'k [u8],
    /// It may have expired.
    pub stored: Option<Record>,
    is_live: bool,
}

impl Slot<'_> {
    pub fn live(&self) -> Option<&Record> {
        self.stored.as_ref().filter(|_| self.is_live)
    }

    pub fn expires_at(&self) -> Option<u64> {
        self.live()?.head.expires_at
    }

    pub fn usage(&self) -> Usage {
        self.stored.as_ref().map_or(Usage::default(), |record| record.usage(self.key))
    }
}

impl Writer<'_> {
    pub fn reader(&self) -> Reader<'_> {
        let source = Source::Writing(self.state, self.disk, &self.toil);
        Reader { source, spaces: &self.part.spaces, effort: Effort::Any, now: self.now, work: &self.work }
    }

    pub fn run(&mut self, op: &Op) -> Result<Reply, Fault> {
        match &op.command {
            Command::Key(key, action) if action.writes() => self.act(op.db, key, action),
            Command::SetMany { pairs, only_new } => self.set_many(op.db, pairs, *only_new),
            Command::Rename { from, to, replace } => self.rename(op.db, from, to, *replace),
            Command::Combine(combine) => self.combine(op.db, combine),
            Command::Atomic { guards, ops } => {
                if !self.reader().hold(guards)? {
                    return Ok(Reply::Nil);
                }
                let run = |op| {
                    let within = limits::check("what a transaction moves", self.toil.get(), TRANSACTION_TOIL);
                    settle(within.map_err(Fault::from).and_then(|()| self.run(op)))
                };
                ops.iter().map(run).collect::<Result<_, _>>().map(Reply::Each)
            }
            Command::Flush { all } => {
                let databases = if *all { self.state.catalog.used_databases() } else { op.db..op.db + 1 };
                databases.for_each(|db| self.flush(db));
                Ok(Reply::Done)
            }
            Command::Chore(chore) => self.do_chore(op.db, chore).map(|()| Reply::Done),
            Command::Key(..) | Command::Scan(_) | Command::Lookup(_) | Command::Size => loop {
                // Where a turn ends must not depend on which boards a replica has in memory.
                let work = self.work.get();
                match self.reader().run(op) {
                    Err(Fault::NeedsBoard(missing)) => self.load_board(&missing)?,
                    result => return result,
                }
                self.work.set(work);
            },
        }
    }

    fn act(&mut self, db: u8, key: &[u8], action: &Action) -> Result<Reply, Fault> {
        let slot = self.slot(db, key, action.kind())?;
        match (action, action.kind()) {
            (Action::Delete, _) => self.delete(&slot).map(|()| Reply::Count(slot.is_live.into())),
            (Action::Expire(expiry, condition), _) => {
                self.expire(&slot, *expiry, *condition).map(|is_set| Reply::Count(is_set.into()))
            }
            (Action::Watch, _) => self.watch(&slot).map(Reply::Count),
            (_, Some(Kind::Hash)) => self.write_hash(&slot, action),
            (_, Some(Kind::Board)) => self.write_board(&slot, action),
            _ => self.write_text(&slot, action),
        }
    }

    pub(super) fn slot<'k>(&self, db: u8, key: &'k [u8], kind: Option<Kind>) -> Result<Slot<'k>, Fault> {
        let reader = self.reader();
        let space = reader.space(db);
        let stored = reader.stored(&space, key)?;
        let is_live = reader.live(stored.as_ref(), kind)?.is_some();
        Ok(Slot { db, space, key, stored, is_live })
    }

    /// Refuses to go from `old` to `new` if that grows past the quota.
    pub(super) fn afford(&self, old: Usage, new: Usage) -> Result<(), Error> {
        let Some(Quota { limit, elsewhere }) = self.quota else { return Ok(()) };
        let total = elsewhere + self.state.catalog.usage() + new - old;
        if new.bytes > old.bytes && total.bytes > limit.bytes {
            Err(Error::BytesQuota(limit.bytes))
        } else if new.records > old.records && total.records > limit.records {
            Err(Error::RecordsQuota(limit.records))
        } else {
            Ok(())
        }
    }

    pub(super) fn new_record(&mut self, body: Body, inline: Bytes, expires_at: Option<u64>) -> Record {
        Record { head: Head { version: self.state.catalog.tick(), expires_at, body }, inline }
    }

    /// Puts `new` in the slot, and frees the pieces that it does not take over.
    pub(super) fn replace(&mut self, slot: &Slot<'_>, new: Option<&Record>) -> Result<(), Fault> {
        self.link(slot, new)?;
        let Some(old) = &slot.stored else { return Ok(()) };
        let kept = new.and_then(|new| new.head.body.pieces());
        let Some(id) = old.head.body.pieces().filter(|id| Some(*id) != kept) else { return Ok(()) };
        let pieces = slot.space.pieces(id);
        if old.kind() == Some(Kind::Text) {
            self.state.buffer.put(pieces, None);
        } else {
            self.discard(&pieces, old.content().bytes);
            self.state.discarded.extend(self.state.boards.remove(&id));
        }
        Ok(())
    }

    /// Deleting what is missing is no change to those who watch it.
    pub(super) fn delete(&mut self, slot: &Slot<'_>) -> Result<(), Fault> {
        if slot.is_live { self.replace(slot, None) } else { Ok(()) }
    }

    fn link(&mut self, slot: &Slot<'_>, new: Option<&Record>) -> Result<(), Fault> {
        let old = slot.stored.as_ref();
        if old.is_none() && new.is_none() {
            return Ok(());
        }
        self.toil.update(|toil| toil + new.map_or(0, |new| new.inline.len()));
        if slot.db == 0 && !self.state.catalog.indexes.is_empty() {
            self.reindex(slot, old, new, None)?;
        }
        let [expired_at, expires_at] = [old, new].map(|record| record?.head.expires_at);
        if expired_at != expires_at {
            if let Some(at) = expired_at {
                self.state.buffer.put_listed(slot.space.expiry(at, slot.key), None);
            }
            if let Some(at) = expires_at {
                self.state.buffer.put_listed(slot.space.expiry(at, slot.key), Some(Bytes::new()));
                self.part.summary.next_expiry.fetch_min(at, Relaxed);
            }
        }
        let [was_key, is_key] = [old, new].map(|record| u64::from(record.and_then(Record::kind).is_some()));
        let database = self.state.catalog.database_mut(slot.db);
        database.keys = database.keys + is_key - was_key;
        database.usage =
            database.usage + new.map_or(Usage::default(), |new| new.usage(slot.key)) - slot.usage();
        self.state.buffer.put(slot.space.item(slot.key), new.map(Record::encode));
        Ok(())
    }

    /// Leaves the records under `prefix`, which nothing names any more, to be removed in the background.
    pub(super) fn discard(&mut self, prefix: &[u8], bytes: u64) {
        let marker = key::joined(&key::garbage(self.part.shard), prefix);
        self.state.buffer.put_listed(marker, Some(record::encode(&bytes)));
    }

    pub(super) fn expiry_time(&self, slot: &Slot<'_>, expiry: Expiry) -> Option<u64> {
        match expiry {
            Expiry::Never => None,
            Expiry::Keep => slot.expires_at(),
            Expiry::At(time) => Some(time),
            Expiry::In(delay) => Some(self.now.saturating_add(delay)),
        }
    }

    pub(super) fn expire(
        &mut self,
        slot: &Slot<'_>,
        expiry: Expiry,
        condition: Condition,
    ) -> Result<bool, Fault> {
        let Some(old) = slot.live() else { return Ok(false) };
        let (before, after) = (old.head.expires_at, self.expiry_time(slot, expiry));
        let ordering = after.unwrap_or(u64::MAX).cmp(&before.unwrap_or(u64::MAX));
        if before.or(after).is_none()
            || !condition.allows_presence(before.is_some())
            || !condition.allows(ordering)
        {
            return Ok(false);
        }
        let new = self.new_record(old.head.body, old.inline.clone(), after);
        self.replace(slot, Some(&new).filter(|new| !new.has_expired(self.now)))?;
        Ok(true)
    }

    fn watch(&mut self, slot: &Slot<'_>) -> Result<u64, Fault> {
        if let Some(record) = slot.live() {
            return Ok(record.head.version);
        }
        self.afford(slot.usage(), Usage::of_key(slot.key))?;
        let mut mark = self.new_record(Body::Watched, Bytes::new(), Some(self.now + WATCH_TIME));
        if let Some(earlier) = slot.stored.as_ref().filter(|record| !record.has_expired(self.now)) {
            mark.head.version = earlier.head.version;
        }
        self.replace(slot, Some(&mark))?;
        Ok(mark.head.version)
    }

    fn rename(&mut self, db: u8, from: &[u8], to: &[u8], may_replace: bool) -> Result<Reply, Fault> {
        let (from, to) = (self.slot(db, from, None)?, self.slot(db, to, None)?);
        let Some(old) = from.live() else { return Ok(Reply::Nil) };
        if to.is_live && !may_replace || from.key == to.key {
            return Ok(Reply::Count(may_replace.into()));
        }
        self.afford(from.usage() + to.usage(), old.usage(to.key))?;
        let new = self.new_record(old.head.body, old.inline.clone(), old.head.expires_at);
        self.link(&from, None)?;
        self.replace(&to, Some(&new))?;
        Ok(Reply::Count(1))
    }

    fn flush(&mut self, db: u8) {
        let space = self.reader().space(db);
        let database = self.state.catalog.database_mut(db);
        if database.usage.records == 0 {
            return;
        }
        let old = std::mem::replace(
            database,
            Database { generation: database.generation + 1, ..Database::default() },
        );
        self.discard(&space.0, old.usage.bytes);
        let State { boards, discarded, .. } = &mut *self.state;
        discarded.extend(boards.extract_if(|_, board| board.db == db).map(|(_, board)| board));
    }

    fn do_chore(&mut self, db: u8, chore: &Chore) -> Result<(), Fault> {
        match chore {
            Chore::Sweep(keys) => keys.iter().try_for_each(|key| {
                let slot = self.slot(db, key, None)?;
                match slot.stored.as_ref().and_then(|record| record.head.expires_at) {
                    Some(at) if at <= self.now => self.replace(&slot, None)?,
                    // The clock may have gone back.
                    Some(at) => _ = self.part.summary.next_expiry.fetch_min(at, Relaxed),
                    None => {}
                }
                Ok(())
            }),
            Chore::CreateIndex { name, path } => Ok(self.create_index(name, path)?),
            Chore::FillIndex { id, keys, resume } => self.fill_index(*id, keys, resume),
            Chore::DropIndex { name } => Ok(self.drop_index(name)?),
            Chore::Split(keys) => {
                let catalog = &mut self.state.catalog;
                if !catalog.is_empty() || !catalog.splits.is_empty() {
                    return Err(Error::NotEmpty.into());
                }
                catalog.splits = keys.clone();
                Ok(())
            }
            Chore::Erase => {
                self.state.catalog.used_databases().for_each(|db| self.flush(db));
                self.state.catalog.indexes.clear();
                Ok(())
            }
        }
    }
}
