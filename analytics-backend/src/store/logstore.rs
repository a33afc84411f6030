//! One logstore: takes writes, gives snapshots, and changes its definition.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::catalog::{Change, Stored};
use super::unflushed::{Chunk, Unflushed};
use super::{Definition, Shared, to_the_end};
use crate::scan::{Content, Part};
use crate::segment::Segment;
use crate::{Error, Fields, Format, Reader, Rows, RowsBuilder, Snapshot, Time};

pub struct Logstore {
    pub id: u64,
    pub tenant: u64,
    pub name: String,
    pub(super) shared: Arc<Shared>,
    pub(super) state: Mutex<State>,
    /// Held while segments are replaced or retired. It is taken before `flushing`.
    pub(super) merging: tokio::sync::Mutex<()>,
    /// Held during a flush, and whatever else stores the definition.
    pub(super) flushing: tokio::sync::Mutex<()>,
}

pub(super) struct State {
    /// Its fields are those of the last flush.
    pub definition: Definition,
    /// They cover every row, and every write that is under way.
    pub fields: Arc<Fields>,
    pub segments: Arc<[Arc<Segment>]>,
    pub unflushed: Unflushed,
    pub flushed: u64,
    pub is_erased: bool,
}

impl Logstore {
    pub(super) fn new(
        shared: Arc<Shared>,
        Stored { id, tenant, name, definition, flushed, segments }: Stored,
    ) -> Arc<Self> {
        let (fields, segments) =
            (Arc::new(definition.fields.clone()), segments.into_iter().map(Arc::new).collect());
        let state = State {
            definition,
            fields,
            segments,
            unflushed: Unflushed::default(),
            flushed,
            is_erased: false,
        };
        let (merging, flushing) = Default::default();
        Arc::new(Self { id, tenant, name, shared, state: Mutex::new(state), merging, flushing })
    }

    pub fn definition(&self) -> Definition {
        let state = self.state.lock();
        Definition { fields: Fields::clone(&state.fields), ..state.definition.clone() }
    }

    pub(super) fn flushed(&self) -> u64 {
        self.state.lock().flushed
    }

    pub(super) fn now(&self) -> Time {
        (self.shared.options.clock)()
    }

    pub fn builder(&self) -> RowsBuilder {
        RowsBuilder::new(self.definition(), self.shared.options.clock.clone())
    }

    pub fn reader<'a>(&self, input: impl Read + Send + 'a, format: Format) -> Reader<'a> {
        Reader::new(input, format, self.builder())
    }

    /// Returns once the rows are on the disk, and in every later snapshot.
    pub async fn write(self: &Arc<Self>, rows: Rows) -> Result<(), Error> {
        write_all(&[(self.clone(), rows)]).await
    }

    /// For rows that the journal holds. Returns whether the logstore is still there.
    pub(super) fn show(&self, chunk: Chunk) -> bool {
        let mut state = self.state.lock();
        if state.is_erased {
            return false;
        }
        if !state.fields.covers(&chunk.rows.fields) {
            Arc::make_mut(&mut state.fields).add_all(&chunk.rows.fields);
        }
        state.unflushed.push(chunk);
        if state.unflushed.bytes() >= self.shared.options.flush_bytes {
            self.shared.filled.notify_one();
        }
        true
    }

    pub fn snapshot(&self) -> Snapshot {
        let (now, state) = (self.now(), self.state.lock());
        let stored = state.segments.iter().map(|segment| {
            let content = Content::Stored(segment.clone(), self.shared.storage.clone());
            Part { rows: segment.rows, times: segment.times.clone(), content }
        });
        let unflushed = state.unflushed.chunks.iter().map(|Chunk { rows, position, .. }| {
            let content = Content::Unflushed {
                batch: rows.batch.clone(),
                fields: rows.fields.clone(),
                position: *position,
            };
            Part { rows: rows.len() as u32, times: rows.times.clone(), content }
        });
        Snapshot {
            fields: state.fields.clone(),
            earliest: state.definition.earliest(now),
            position: state.unflushed.chunks.last().map_or(state.flushed, |chunk| chunk.position),
            parts: stored.chain(unflushed).collect(),
        }
    }

    /// What its segments take where they are stored.
    pub fn stored_bytes(&self) -> u64 {
        self.state.lock().segments.iter().map(|segment| segment.stored_bytes()).sum()
    }

    /// Changes its TTL or its shards, or declares fields, while reads and writes go on. No field goes or narrows.
    pub async fn alter(
        self: &Arc<Self>,
        change: impl FnOnce(&mut Definition) -> Result<(), Error> + Send + 'static,
    ) -> Result<(), Error> {
        let this = self.clone();
        to_the_end(async move {
            let _flushing = this.flushing.lock().await;
            let mut definition = this.definition();
            let earliest = definition.earliest(this.now());
            change(&mut definition)?;
            definition.expired_before = Some(earliest);
            definition.check()?;
            definition.fields = {
                let mut state = this.state.lock();
                if definition.key != state.definition.key {
                    return Err(Error::Invalid("a logstore's key cannot change".into()));
                }
                state.admit(&definition.fields)?;
                Fields::clone(&state.fields)
            };
            this.shared.catalog.apply(&[Change::Define(this.id, &definition)]).await?;
            this.state.lock().definition = definition;
            Ok(())
        })
        .await
    }

    pub(super) async fn erase(&self) -> Result<(), Error> {
        let _held = (self.merging.lock().await, self.flushing.lock().await);
        let segments = Some(self.state.lock())
            .filter(|state| !state.is_erased)
            .ok_or(Error::NoSuchLogstore)?
            .segments
            .clone();
        self.commit(&segments, Vec::new(), vec![Change::Remove(self.id)], |state| {
            (state.unflushed, state.is_erased) = (Unflushed::default(), true);
        })
        .await
    }

    /// Has the files deleted of those segments that the catalog has not taken, or each retry would leave more.
    pub(super) async fn give_up(&self, segments: Vec<Segment>) {
        let garbage = self.shared.catalog.garbage().await.unwrap_or_default();
        let unused =
            segments.into_iter().filter(|segment| garbage.iter().any(|path| **path == *segment.path));
        self.shared.retired.lock().extend(unused.map(Arc::new));
    }

    /// Puts `new` in the place of `old`, at one moment with `changes` in the catalog and with `then` in memory.
    pub(super) async fn commit(
        &self,
        old: &[Arc<Segment>],
        new: Vec<Segment>,
        changes: Vec<Change<'_>>,
        then: impl FnOnce(&mut State),
    ) -> Result<(), Error> {
        let retired = old.iter().map(|segment| Change::Retire(&segment.path));
        let added = new.iter().map(|segment| Change::Add(self.id, segment));
        let changes: Vec<_> = changes.into_iter().chain(retired).chain(added).collect();
        if let Err(error) = self.shared.catalog.apply(&changes).await {
            self.give_up(new).await;
            return Err(error);
        }
        let gone: ahash::AHashSet<_> = old.iter().map(|segment| &segment.path).collect();
        let mut state = self.state.lock();
        let kept = state.segments.iter().filter(|segment| !gone.contains(&segment.path)).cloned();
        state.segments = kept.chain(new.into_iter().map(Arc::new)).collect();
        then(&mut state);
        self.shared.retired.lock().extend_from_slice(old);
        Ok(())
    }
}

/// For logstores of one tenant. If there is no room, none of the rows are stored, so a retry doubles none.
pub async fn write_all(writes: &[(Arc<Logstore>, Rows)]) -> Result<(), Error> {
    let (writes, mut charged): (Vec<_>, _) =
        (writes.iter().filter(|(_, rows)| !rows.is_empty()).collect(), Vec::new());
    for (logstore, rows) in &writes {
        let shared = &logstore.shared;
        if shared.is_disk_full.load(Relaxed) {
            return Err(Error::DiskFull);
        }
        let charge =
            shared.ledger.charge(logstore.tenant, rows, charged.is_empty().then_some(&shared.options));
        charged.push(charge.inspect_err(|_| shared.filled.notify_one())?);
        logstore.state.lock().admit(&rows.fields)?;
    }
    let mut outcomes = Vec::new();
    for ((logstore, rows), charge) in writes.into_iter().zip(charged) {
        let sent = logstore.shared.writer.send(logstore.clone(), rows.clone(), charge);
        outcomes.push(sent.map_err(|error| if outcomes.is_empty() { error } else { Error::OutcomeUnknown })?);
    }
    for outcome in outcomes {
        outcome.await.unwrap_or(Err(Error::OutcomeUnknown))?;
    }
    Ok(())
}

impl State {
    fn admit(&mut self, fields: &Fields) -> Result<(), Error> {
        if self.is_erased {
            return Err(Error::NoSuchLogstore);
        }
        if !self.fields.covers(fields) {
            let mut wider = Fields::clone(&self.fields);
            wider.add_all(fields);
            wider.check()?;
            self.fields = Arc::new(wider);
        }
        Ok(())
    }
}
