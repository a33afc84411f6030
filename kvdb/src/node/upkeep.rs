//! A node's background work, each job a task: checkpoints, free space, expiry, index builds, garbage and boards.
//!
//! What changes a tenant's data goes through the log. The rest is this node's own business.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Node;
use crate::command::Chore;
use crate::key::{self, KeyRange};
use crate::machine::{Fault, INDEXED_BYTES_AT_ONCE};
use crate::pace::Pacer;
use crate::part::{BUFFER_BYTES, Part};
use crate::raft::Request;
use crate::{Command, Error, Op, Order, Reply, Scan, record};

/// The upkeep yields to every tenant.
const NOBODY: u64 = u64::MAX;
const TICK: Duration = Duration::from_millis(250);
const SECOND: Duration = Duration::from_secs(1);
/// A shard is checkpointed once its log is this long, or this old. A start replays about that much.
const CHECKPOINT_BYTES: usize = 32 << 20;
const CHECKPOINT_TIME: Duration = Duration::from_secs(5);
const INDEXED_AT_ONCE: u64 = 256;
const ERASED_AT_ONCE: usize = 2048;
/// Less garbage than this is not worth a look at whole files.
const MUCH_GARBAGE: u64 = 1 << 20;

pub fn start(node: &Arc<Node>) {
    node.spawn(keep_checkpointing);
    node.spawn(|node| async move {
        while node.rest_until(TICK, node.written.notified()).await {
            node.store_full_buffers().await;
        }
    });
    node.spawn(|node| async move {
        let pacer = Pacer::default();
        while node.rest(node.settings.load().sweep_interval).await {
            let now = crate::now();
            let is_due = |part: &Part| part.summary.next_expiry.load(Relaxed) <= now;
            node.take_turns(&pacer, is_due, Node::sweep).await;
        }
    });
    node.spawn(|node| async move {
        let pacer = Pacer::default();
        while node.rest_until(SECOND, node.index_created.notified()).await {
            let is_due =
                |part: &Part| part.summary.is_building.load(Relaxed) && !node.is_disk_full.load(Relaxed);
            node.take_turns(&pacer, is_due, Node::build_index).await;
        }
    });
    node.spawn(keep_collecting);
    node.spawn(|node| async move {
        while node.rest(SECOND).await {
            _ = node.blocking(Node::measure_disk).await;
            _ = node.blocking(Node::tend_boards).await;
        }
    });
}

async fn keep_checkpointing(node: Arc<Node>) {
    let mut last = Instant::now();
    while node.rest(TICK).await {
        node.check_free_space();
        let is_time = last.elapsed() >= CHECKPOINT_TIME;
        for shard in
            node.shards.iter().filter(|shard| shard.log.bytes() > if is_time { 0 } else { CHECKPOINT_BYTES })
        {
            if let Err(error) = shard.raft.trigger().snapshot().await {
                node.fail(&error);
            }
        }
        if is_time {
            last = Instant::now();
        }
    }
}

/// Removes the records of deleted hashes, boards, indexes and databases.
async fn keep_collecting(node: Arc<Node>) {
    let (pacer, mut freed) = (Pacer::default(), 0);
    let mut seen = None;
    while node.rest(SECOND).await {
        let discards = Some(node.disk.discards.load(Relaxed));
        if std::mem::replace(&mut seen, discards) == discards {
            continue;
        }
        for shard in 0..node.shards.len() as u64 {
            let mut markers = KeyRange::under(&key::garbage(shard));
            while !markers.is_empty() && !node.is_stopping() {
                let Ok((rest, bytes)) = node.collect(&pacer, markers).await else { return };
                (markers, freed) = (rest, freed + bytes);
            }
        }
        let shrink = move |node: &Node| {
            let live_bytes = node.parts().map(|part| part.usage().bytes).sum();
            let is_worth_it = freed >= MUCH_GARBAGE && freed * 8 >= node.directory.engine_bytes();
            // What is live is copied before its old files go.
            if !is_worth_it || node.directory.free_bytes()? < 2 * live_bytes {
                return Ok(freed);
            }
            node.disk.engine.shrink(live_bytes, &|| node.is_stopping()).map(|()| 0)
        };
        let Ok(left) = node.change_engine(&pacer, shrink).await else { return };
        freed = left;
    }
}

impl Node {
    /// Returns whether the node goes on.
    async fn rest(&self, time: Duration) -> bool {
        self.rest_until(time, std::future::pending()).await
    }

    async fn rest_until(&self, time: Duration, woken: impl Future<Output = ()>) -> bool {
        tokio::select! {
            _ = tokio::time::timeout(time, woken) => !self.is_stopping(),
            () = self.stopped() => false,
        }
    }

    pub(super) fn check_free_space(&self) {
        let Ok(free) = self.directory.free_bytes() else { return };
        let reserve = self.settings.load().disk_reserve.as_u64();
        match (self.is_disk_full.swap(free < reserve, Relaxed), free < reserve) {
            (false, true) => tracing::error!(
                free,
                "the disk is under kv.disk_reserve, so writes that add data are refused"
            ),
            (true, false) => tracing::info!(free, "the key-value store's disk has room again"),
            _ => {}
        }
    }

    fn measure_disk(&self) {
        self.disk_bytes.store(self.directory.data_bytes(), Relaxed);
        let reserve = self.settings.load().disk_reserve.as_u64();
        if self.directory.free_bytes().is_ok_and(|free| free > reserve + reserve / 4)
            && self.parts().any(|part| part.summary.has_data.load(Relaxed))
        {
            _ = self.directory.keep_ballast(reserve / 4);
        }
    }

    async fn store_full_buffers(self: &Arc<Self>) {
        let full: Vec<_> =
            self.parts().filter(|part| part.summary.buffered.load(Relaxed) >= BUFFER_BYTES).collect();
        for part in full {
            _ = self.blocking(move |node| node.freeze(&[part]).map(drop)).await;
        }
    }

    /// Gives each part that `is_due` one `step` after another, in turns, until none is or one fails.
    async fn take_turns<F: Future<Output = Result<(), Error>>>(
        self: &Arc<Self>,
        pacer: &Pacer,
        is_due: impl Fn(&Part) -> bool,
        step: impl Fn(Arc<Self>, Arc<Part>) -> F,
    ) {
        let (mut is_whole, mut listed) = (true, Instant::now());
        let mut due: Vec<_> = self.parts().filter(|part| is_due(part)).collect();
        while !due.is_empty() && is_whole {
            for part in &due {
                let _turn = pacer.turn(&self.activity, NOBODY).await;
                is_whole &= !self.is_stopping() && step(self.clone(), part.clone()).await.is_ok();
            }
            due.retain(|part| is_due(part));
            if listed.elapsed() > SECOND {
                (due, listed) = (self.parts().filter(|part| is_due(part)).collect(), Instant::now());
            }
        }
    }

    async fn do_chore(&self, part: &Part, db: u8, chore: Chore) -> Result<(), Error> {
        let ops = Some(record::encode(&Op { db, command: Command::Chore(Box::new(chore)) }));
        let request = Request { tenant: part.tenant, quota: None, assumes_whole: false, ops };
        let _gate = part.gate.read().await;
        // It is sent back if its tenant's turn is over.
        while self.shards[part.shard as usize].propose(request.clone()).await?.outcomes.is_empty() {}
        Ok(())
    }

    async fn sweep(self: Arc<Self>, part: Arc<Part>) -> Result<(), Error> {
        // Writes lower it again from here on, and the view shows those before.
        let from = part.summary.next_expiry.swap(u64::MAX, Relaxed);
        let parts = [part.clone()];
        let find = move |node: &Self| {
            let frozen = node.freeze(&parts)?;
            let expired = |db| Ok((db, frozen.reader(0, &Cell::new(0)).expired(db, from)?));
            frozen.catalogs[0]
                .used_databases()
                .map(expired)
                .collect::<Result<Vec<_>, _>>()
                .map_err(Fault::into_error)
        };
        let found = self
            .blocking(find)
            .await
            .flatten()
            .inspect_err(|_| _ = part.summary.next_expiry.fetch_min(from, Relaxed));
        for (db, (keys, next)) in found? {
            part.summary.next_expiry.fetch_min(next.unwrap_or(u64::MAX), Relaxed);
            if !keys.is_empty() {
                self.do_chore(&part, db, Chore::Sweep(keys)).await?;
            }
        }
        Ok(())
    }

    async fn build_index(self: Arc<Self>, part: Arc<Part>) -> Result<(), Error> {
        let parts = [part.clone()];
        let next_keys = move |node: &Self| {
            let frozen = node.freeze(&parts)?;
            let Some(index) = frozen.catalogs[0].indexes.iter().find(|index| !index.is_ready) else {
                return Ok(None);
            };
            let scan = Scan { after: index.built_to.clone(), ..Scan::of_prefix(b"", INDEXED_AT_ONCE) };
            let scan = Op { db: 0, command: Command::Scan(Box::new(scan)) };
            let Reply::Page(mut page) =
                frozen.reader(0, &Cell::new(0)).run(&scan).map_err(Fault::into_error)?
            else {
                return Ok(None);
            };
            let mut bytes = 0;
            for (count, (key, item)) in page.entries.iter().enumerate() {
                bytes += item.length;
                if bytes > INDEXED_BYTES_AT_ONCE {
                    page.resume = Some(key.clone());
                    page.entries.truncate(count + 1);
                    break;
                }
            }
            let keys = page.entries.into_iter().map(|(key, _)| key).collect();
            Ok(Some(Chore::FillIndex { id: index.id, keys, resume: page.resume }))
        };
        match self.blocking(next_keys).await.flatten()? {
            Some(chore) => self.do_chore(&part, 0, chore).await,
            None => Ok(()),
        }
    }

    async fn change_engine<T: Send + 'static>(
        self: &Arc<Self>,
        pacer: &Pacer,
        change: impl FnOnce(&Self) -> std::io::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let _turn = pacer.turn(&self.activity, NOBODY).await;
        if self.is_stopping() {
            return Err(Error::Unavailable);
        }
        self.blocking(change).await?.map_err(|error| self.fail(&error))
    }

    /// Clears away what the first of `markers` name. Returns the rest of them, and the bytes that were freed.
    async fn collect(self: &Arc<Self>, pacer: &Pacer, markers: KeyRange) -> Result<(KeyRange, u64), Error> {
        let range = markers.clone();
        let list = move |node: &Self| {
            let view = node.disk.engine.view()?;
            let found = view.range(&range, Order::Ascending)?.take(ERASED_AT_ONCE);
            let found =
                found.map(|entry| entry.and_then(|(key, bytes)| Ok((key, record::decode::<u64>(&bytes)?))));
            let found = found.collect::<std::io::Result<Vec<_>>>()?;
            // Files go at once, so a replay must never start from before the markers.
            if found.iter().any(|(_, bytes)| *bytes >= MUCH_GARBAGE) {
                node.disk.engine.sync()?;
            }
            Ok(found)
        };
        let found = self.change_engine(pacer, list).await?;
        for (marker, bytes) in found.iter().cloned() {
            let mut garbage = KeyRange::under(&marker[markers.prefix_len()..]);
            let mut has_files = bytes >= MUCH_GARBAGE;
            while !garbage.is_empty() {
                let (marker, erases_files) = (marker.clone(), std::mem::take(&mut has_files));
                let erase = move |node: &Self| {
                    if erases_files {
                        node.disk.engine.erase_files(&garbage)?;
                    }
                    node.disk.engine.erase(&mut garbage, ERASED_AT_ONCE)?;
                    if garbage.is_empty() {
                        node.disk.engine.write(&[(&marker, None)])?;
                    }
                    Ok(garbage)
                };
                garbage = self.change_engine(pacer, erase).await?;
            }
        }
        let freed = found.iter().map(|(_, bytes)| bytes).sum();
        Ok(match found.last() {
            Some((last, _)) => {
                (markers.clone().after(Some(&last[markers.prefix_len()..]), Order::Ascending), freed)
            }
            None => (markers.within(std::ops::Bound::Unbounded, std::ops::Bound::Excluded(b"")), freed),
        })
    }
}
