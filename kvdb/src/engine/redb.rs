//! redb, a copy-on-write B-tree in one file: no compaction, and slower to write.

use std::io;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::RwLock;
use redb::{
    CompactionError, CompactionMode, Database, Durability, ReadOnlyTable, ReadableDatabase, ReadableTable,
    Table, TableDefinition,
};

use super::{Change, Engine, Entries, View, advance, in_order};
use crate::Order;
use crate::key::KeyRange;

type Raw = &'static [u8];
const RECORDS: TableDefinition<Raw, Raw> = TableDefinition::new("records");

/// Nothing is read from the disk or written to it while the file is compacted.
const MAX_SHRUNK_BYTES: u64 = 128 << 20;
/// A compaction needs a moment with no view open.
const SHRINK_ATTEMPTS: usize = 50;

pub struct Redb(RwLock<Database>);

impl Redb {
    pub fn open(directory: &Path, cache_bytes: u64) -> io::Result<Self> {
        let database =
            Database::builder().set_cache_size(cache_bytes as usize).create(directory.join("records.redb"));
        let engine = Self(RwLock::new(database.map_err(io::Error::other)?));
        // This also makes the table.
        engine.sync()?;
        Ok(engine)
    }

    fn change(
        &self,
        durability: Durability,
        work: impl FnOnce(&mut Table<'_, Raw, Raw>) -> Result<(), redb::Error>,
    ) -> io::Result<()> {
        let commit = || -> Result<(), redb::Error> {
            let database = self.0.read();
            let mut transaction = database.begin_write()?;
            // Otherwise a start after a crash reads the whole file.
            transaction.set_quick_repair(matches!(durability, Durability::Immediate));
            transaction.set_durability(durability)?;
            work(&mut transaction.open_table(RECORDS)?)?;
            Ok(transaction.commit()?)
        };
        commit().map_err(io::Error::other)
    }

    fn table(&self) -> io::Result<RedbView> {
        let transaction = self.0.read().begin_read().map_err(io::Error::other)?;
        transaction.open_table(RECORDS).map(RedbView).map_err(io::Error::other)
    }
}

impl Engine for Redb {
    fn get(&self, key: &[u8]) -> io::Result<Option<Bytes>> {
        self.table()?.get(key)
    }

    fn view(&self) -> io::Result<Box<dyn View>> {
        Ok(Box::new(self.table()?))
    }

    fn write(&self, changes: &[Change<'_>]) -> io::Result<()> {
        self.change(Durability::None, |table| {
            for &(key, value) in changes {
                match value {
                    Some(value) => table.insert(key, value)?,
                    None => table.remove(key)?,
                };
            }
            Ok(())
        })
    }

    fn sync(&self) -> io::Result<()> {
        self.change(Durability::Immediate, |_| Ok(()))
    }

    fn erase(&self, range: &mut KeyRange, limit: usize) -> io::Result<()> {
        let mut keys = Vec::new();
        self.change(Durability::None, |table| {
            for entry in table.range(&range.start[..]..&range.end[..])?.take(limit) {
                keys.push(entry?.0.value().to_vec());
            }
            Ok(keys.iter().try_for_each(|key| table.remove(&key[..]).map(drop))?)
        })?;
        advance(range, &keys, limit);
        Ok(())
    }

    fn erase_files(&self, _: &KeyRange) -> io::Result<()> {
        Ok(())
    }

    /// Otherwise the freed pages stay in the file, for later writes.
    fn shrink(&self, live_bytes: u64, is_called_off: &dyn Fn() -> bool) -> io::Result<()> {
        self.sync()?;
        for _ in 0..if live_bytes > MAX_SHRUNK_BYTES { 0 } else { SHRINK_ATTEMPTS } {
            match self.0.write().compact(CompactionMode::Balanced) {
                Err(CompactionError::TransactionInProgress) if is_called_off() => break,
                Err(CompactionError::TransactionInProgress) => {}
                result => return result.map(drop).map_err(io::Error::other),
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }
}

struct RedbView(ReadOnlyTable<Raw, Raw>);

impl View for RedbView {
    fn get(&self, key: &[u8]) -> io::Result<Option<Bytes>> {
        Ok(self.0.get(key).map_err(io::Error::other)?.map(|value| Bytes::copy_from_slice(value.value())))
    }

    fn entries(&self, range: &KeyRange, order: Order) -> io::Result<Entries<'_>> {
        let entries =
            self.0.range(&range.start[..]..&range.end[..]).map_err(io::Error::other)?.map(|entry| {
                let (key, value) = entry.map_err(io::Error::other)?;
                Ok((Bytes::copy_from_slice(key.value()), Bytes::copy_from_slice(value.value())))
            });
        Ok(in_order(entries, order))
    }
}
