//! Applies a shard's log to its parts, and checkpoints them, after which the log is purged.
//!
//! A checkpoint is openraft's snapshot. Each part may be ahead of it, and skips the entries that it has.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use openraft::storage::{ApplyResponder, EntryResponder, RaftStateMachine};
use openraft::type_config::alias::{SnapshotMetaOf, SnapshotOf, StoredMembershipOf};
use openraft::{EntryPayload, RaftSnapshotBuilder, Snapshot, SnapshotMeta, StoredMembership};
use parking_lot::{Mutex, RwLock};
use tokio::sync::RwLockWriteGuard;

use super::turn::Turn;
use super::{Batch, Entry, LogId, Replies, Types};
use crate::Order;
use crate::engine::View;
use crate::key::{self, KeyRange};
use crate::part::{self, Catalog, Disk, Part, State};
use crate::record;

/// A longer entry is worth another thread.
const QUICK_BYTES: usize = 12 << 10;
const COPIED_AT_ONCE: usize = 256;

type Position = (Option<LogId>, StoredMembershipOf<Types>);

/// One node's copy of a shard.
pub struct Replica {
    pub number: u64,
    pub disk: Arc<Disk>,
    parts: RwLock<BTreeMap<u64, Arc<Part>>>,
    applying: Mutex<Applying>,
    /// The last position with no request half-way through the log, so a replay can start there.
    settled: Mutex<Position>,
    checkpointing: Mutex<()>,
}

#[derive(Default)]
struct Applying {
    position: Position,
    fragments: Vec<u8>,
}

/// All of a shard's records at a checkpoint.
pub struct Image(Box<dyn View>);

impl Replica {
    pub fn open(number: u64, disk: Arc<Disk>) -> io::Result<Arc<Self>> {
        let (parts, applying, settled, checkpointing) = Default::default();
        let replica = Self { number, disk, parts, applying, settled, checkpointing };
        replica.load()?;
        Ok(Arc::new(replica))
    }

    fn load(&self) -> io::Result<()> {
        let (view, range) = (self.disk.engine.view()?, KeyRange::under(&key::catalogs(self.number)));
        let parts = view.range(&range, Order::Ascending)?.map(|entry| {
            let (key, catalog) = entry?;
            let tenant = record::decode(&key[range.prefix_len()..])?;
            Ok((tenant, Arc::new(Part::new(self.number, tenant, record::decode(&catalog)?))))
        });
        *self.parts.write() = parts.collect::<io::Result<_>>()?;
        let position = self.stored_position(&*view)?.unwrap_or_default();
        *self.settled.lock() = position.clone();
        *self.applying.lock() = Applying { position, fragments: Vec::new() };
        Ok(())
    }

    fn stored_position(&self, view: &dyn View) -> io::Result<Option<Position>> {
        view.get(&key::position(self.number))?.map(|stored| record::decode(&stored)).transpose()
    }

    fn store_position(&self, position: &Position) -> io::Result<()> {
        self.disk.engine.write(&[(&key::position(self.number), Some(&record::encode(position)))])?;
        self.disk.engine.sync()
    }

    pub fn part(&self, tenant: u64) -> Arc<Part> {
        let known = self.parts.read().get(&tenant).cloned();
        let new = || Arc::new(Part::new(self.number, tenant, Catalog::default()));
        known.unwrap_or_else(|| self.parts.write().entry(tenant).or_insert_with(new).clone())
    }

    pub fn parts(&self) -> Vec<Arc<Part>> {
        self.parts.read().values().cloned().collect()
    }

    /// `locked` holds the parts of all of its turns, or of none.
    fn apply(&self, entry: &Entry, locked: Vec<RwLockWriteGuard<'_, State>>) -> io::Result<Replies> {
        let mut applying = self.applying.lock();
        let Applying { position, fragments } = &mut *applying;
        let mut replies = Replies::default();
        match &entry.payload {
            // A new leader does not finish what the last one began.
            EntryPayload::Blank => *fragments = Vec::new(),
            EntryPayload::Membership(members) => {
                position.1 = StoredMembership::new(Some(entry.log_id), members.clone())
            }
            EntryPayload::Normal(batch) => {
                let assembled = assemble(fragments, batch);
                let mut locked = locked.into_iter();
                for requests in batch.turns() {
                    let part = &self.part(requests[0].tenant);
                    let mut state = match locked.next() {
                        Some(state) => state,
                        None => part.state.blocking_write(),
                    };
                    let turn = Turn { part, disk: &self.disk, requests, now: batch.now };
                    turn.apply(&mut state, entry.log_id.index, &assembled, &mut replies.answers)?;
                }
            }
        }
        position.0 = Some(entry.log_id);
        if fragments.is_empty() {
            let mut settled = self.settled.lock();
            settled.0 = position.0;
            if settled.1.log_id() != position.1.log_id() {
                settled.1 = position.1.clone();
            }
        }
        Ok(replies)
    }

    /// Applies a short entry on the caller's thread, which saves two wake-ups, if nothing in it can block.
    fn apply_if_quick(&self, entry: &Entry) -> Option<io::Result<Replies>> {
        let EntryPayload::Normal(batch) = &entry.payload else { return None };
        if batch.fragment.is_some() || batch.size() > QUICK_BYTES {
            return None;
        }
        let parts: Vec<_> = batch.turns().map(|requests| self.part(requests[0].tenant)).collect();
        let locked = batch.turns().zip(&parts).map(|(requests, part)| {
            let turn = Turn { part, disk: &self.disk, requests, now: batch.now };
            part.state.try_write().ok().filter(|state| turn.is_quick(state))
        });
        Some(self.apply(entry, locked.collect::<Option<_>>()?))
    }

    /// Makes the engine hold all that has been applied.
    pub fn checkpoint(&self) -> io::Result<SnapshotOf<Types, Image>> {
        let _checkpointing = self.checkpointing.lock();
        let position = self.settled.lock().clone();
        self.parts().chunks(1).try_for_each(|part| part::store(&self.disk, part, |_| Ok(())))?;
        self.store_position(&position)?;
        Ok(snapshot(position, self.disk.engine.view()?))
    }

    fn install(&self, position: &Position, Image(view): Image) -> io::Result<()> {
        let _checkpointing = self.checkpointing.lock();
        let all = KeyRange::under(&key::shard(self.number));
        // The position sorts first, so it goes first; it comes back last.
        let mut old = all.clone();
        while !old.is_empty() {
            self.disk.engine.erase(&mut old, COPIED_AT_ONCE)?;
        }
        let rest = all.after(Some(&[0]), Order::Ascending);
        let mut entries = view.range(&rest, Order::Ascending)?.peekable();
        while entries.peek().is_some() {
            let records = entries.by_ref().take(COPIED_AT_ONCE).collect::<io::Result<Vec<_>>>()?;
            let changes: Vec<_> = records.iter().map(|(key, value)| (&key[..], Some(&value[..]))).collect();
            self.disk.engine.write(&changes)?;
        }
        self.store_position(position)?;
        self.disk.forget_all();
        self.load()
    }
}

/// Adds the batch's fragment, and returns the ops that it completes, if any.
fn assemble(fragments: &mut Vec<u8>, batch: &Batch) -> Bytes {
    let Some(fragment) = &batch.fragment else { return Bytes::new() };
    if fragment.offset == 0 {
        *fragments = Vec::with_capacity(fragment.total);
    }
    if fragment.offset == fragments.len() {
        fragments.extend_from_slice(&fragment.bytes);
    }
    if fragments.len() == fragment.total { std::mem::take(fragments).into() } else { Bytes::new() }
}

fn snapshot((last_log_id, last_membership): Position, view: Box<dyn View>) -> SnapshotOf<Types, Image> {
    Snapshot { meta: SnapshotMeta { last_log_id, last_membership }, snapshot: Image(view) }
}

#[derive(Clone)]
pub struct StateMachine(pub Arc<Replica>);

impl StateMachine {
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Replica) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let replica = self.0.clone();
        tokio::task::spawn_blocking(move || work(&replica)).await?
    }
}

impl RaftStateMachine<Types> for StateMachine {
    type SnapshotData = Image;
    type SnapshotBuilder = Self;

    async fn applied_state(&mut self) -> io::Result<Position> {
        Ok(self.0.applying.lock().position.clone())
    }

    async fn apply<S>(&mut self, entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let send =
            |responder: Option<ApplyResponder<Types>>, replies| _ = responder.map(|to| to.send(replies));
        let mut entries: VecDeque<_> = entries.try_collect().await?;
        while let Some(replies) = entries.front().and_then(|(entry, _)| self.0.apply_if_quick(entry)) {
            send(entries.pop_front().and_then(|(_, responder)| responder), replies?);
        }
        if entries.is_empty() {
            return Ok(());
        }
        self.blocking(move |replica| {
            let apply = |(entry, responder)| {
                replica.apply(&entry, Vec::new()).map(|replies| send(responder, replies))
            };
            entries.into_iter().try_for_each(apply)
        })
        .await
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        self.clone()
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMetaOf<Types>, image: Image) -> io::Result<()> {
        let position = (meta.last_log_id, meta.last_membership.clone());
        self.blocking(move |replica| replica.install(&position, image)).await
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<SnapshotOf<Types, Image>>> {
        self.blocking(|replica| {
            let view = replica.disk.engine.view()?;
            Ok(replica.stored_position(&*view)?.map(|position| snapshot(position, view)))
        })
        .await
    }
}

impl RaftSnapshotBuilder<Types> for StateMachine {
    type SnapshotData = Image;

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, Image>> {
        self.blocking(Replica::checkpoint).await
    }
}
