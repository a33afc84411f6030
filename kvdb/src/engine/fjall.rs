//! fjall, a log-structured merge tree: quick to write, and the default.

use std::io;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use fjall::config::{PartitioningPolicy, PinningPolicy};
use fjall::{
    AbstractTree, CompressionType, Database, Keyspace, KeyspaceCreateOptions, KvSeparationOptions,
    PersistMode, Readable, Snapshot,
};

use super::{Change, Engine, Entries, View, advance, in_order};
use crate::Order;
use crate::key::KeyRange;
use crate::record::INLINE_BYTES;

const MEMTABLE_BYTES: u64 = 32 << 20;
/// The least that fjall allows. A start replays all of it.
const JOURNAL_BYTES: u64 = 64 << 20;
const OPEN_FILES: usize = 128;
/// No other compaction runs beside a full one, so writes would stall behind that of a larger tree.
const MAX_SHRUNK_BYTES: u64 = 2 << 30;

pub struct Fjall {
    records: Keyspace,
    database: Database,
}

impl Fjall {
    pub fn open(directory: &Path, cache_bytes: u64) -> io::Result<Self> {
        let database = Database::builder(directory)
            .cache_size(cache_bytes)
            .max_journaling_size(JOURNAL_BYTES)
            .max_cached_files(Some(OPEN_FILES))
            .manual_journal_persist(true)
            .journal_compression(CompressionType::None)
            .open()
            .map_err(io::Error::other)?;
        let options = || {
            // Longer values stay out of the tree, where each compaction would copy them.
            let separation =
                KvSeparationOptions::default().separation_threshold(2 * INLINE_BYTES as u32).age_cutoff(1.0);
            KeyspaceCreateOptions::default()
                .max_memtable_size(MEMTABLE_BYTES)
                .manual_journal_persist(true)
                .with_kv_separation(Some(separation))
                // Below the first level, filters and indexes count against the cache, so memory stays bounded.
                .index_block_pinning_policy(PinningPolicy::new([true, false]))
                .filter_block_partitioning_policy(PartitioningPolicy::new([false, true]))
                .index_block_partitioning_policy(PartitioningPolicy::new([false, true]))
        };
        Ok(Self { records: database.keyspace("records", options).map_err(io::Error::other)?, database })
    }
}

/// A copy, since fjall's own slice would keep its whole block in memory.
fn copied(found: fjall::Result<Option<fjall::Slice>>) -> io::Result<Option<Bytes>> {
    Ok(found.map_err(io::Error::other)?.map(|value| Bytes::copy_from_slice(&value)))
}

impl Engine for Fjall {
    fn get(&self, key: &[u8]) -> io::Result<Option<Bytes>> {
        copied(self.records.get(key))
    }

    fn view(&self) -> io::Result<Box<dyn View>> {
        Ok(Box::new(FjallView { snapshot: self.database.snapshot(), records: self.records.clone() }))
    }

    fn write(&self, changes: &[Change<'_>]) -> io::Result<()> {
        let mut batch = self.database.batch().durability(None);
        for &(key, value) in changes {
            match value {
                Some(value) => batch.insert(&self.records, key, value),
                None => batch.remove(&self.records, key),
            }
        }
        batch.commit().map_err(io::Error::other)
    }

    fn sync(&self) -> io::Result<()> {
        self.database.persist(PersistMode::SyncAll).map_err(io::Error::other)
    }

    fn erase(&self, range: &mut KeyRange, limit: usize) -> io::Result<()> {
        let keys = self.records.range(&range.start[..]..&range.end[..]).take(limit).map(fjall::Guard::key);
        let keys = keys.collect::<Result<Vec<_>, _>>().map_err(io::Error::other)?;
        self.write(&keys.iter().map(|key| (&key[..], None)).collect::<Vec<_>>())?;
        advance(range, &keys, limit);
        Ok(())
    }

    fn erase_files(&self, range: &KeyRange) -> io::Result<()> {
        self.records.tree.drop_range(&range.start[..]..&range.end[..]).map_err(io::Error::other)
    }

    fn shrink(&self, live_bytes: u64, is_called_off: &dyn Fn() -> bool) -> io::Result<()> {
        if live_bytes > MAX_SHRUNK_BYTES {
            return Ok(());
        }
        // A compaction drops what was dead before the last rotation, and its input goes after the next one.
        for _ in (0..3).take_while(|_| !is_called_off()) {
            self.write(&[(&[0xff], None)])?;
            self.records.rotate_memtable().map_err(io::Error::other)?;
            // fjall's own wait never ends once a flush has failed, which `persist` reports.
            while self.records.sealed_memtable_count() > 0 {
                self.database.persist(PersistMode::Buffer).map_err(io::Error::other)?;
                if is_called_off() {
                    return Ok(());
                }
                std::thread::sleep(Duration::from_millis(10));
            }
            self.records.major_compact().map_err(io::Error::other)?;
        }
        Ok(())
    }
}

struct FjallView {
    snapshot: Snapshot,
    records: Keyspace,
}

impl View for FjallView {
    fn get(&self, key: &[u8]) -> io::Result<Option<Bytes>> {
        copied(self.snapshot.get(&self.records, key))
    }

    fn entries(&self, range: &KeyRange, order: Order) -> io::Result<Entries<'_>> {
        let entries = self.snapshot.range(&self.records, &range.start[..]..&range.end[..]).map(|entry| {
            let (key, value) = entry.into_inner().map_err(io::Error::other)?;
            Ok((Bytes::copy_from_slice(&key), Bytes::copy_from_slice(&value)))
        });
        Ok(in_order(entries, order))
    }
}
