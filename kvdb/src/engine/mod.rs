//! The ordered map on disk that holds all shards of a node. Every call may block.
//!
//! An engine need not keep a write until it is synced, since the log does. After a crash it must hold a prefix
//! of its writes, each one whole.

mod fjall;
mod redb;
#[cfg(test)]
mod tests;

use std::io;
use std::path::Path;

use bytes::Bytes;
use fairgate_config::KvEngine;

use crate::Order;
use crate::key::KeyRange;

/// A key, and its value or its removal.
pub type Change<'a> = (&'a [u8], Option<&'a [u8]>);
pub type Entries<'a> = Box<dyn Iterator<Item = io::Result<(Bytes, Bytes)>> + 'a>;

pub trait Engine: Send + Sync {
    fn get(&self, key: &[u8]) -> io::Result<Option<Bytes>>;
    fn view(&self) -> io::Result<Box<dyn View>>;
    /// Atomic. No key comes twice.
    fn write(&self, changes: &[Change<'_>]) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    /// Removes up to `limit` records from the start of `range`, and moves its start past them.
    fn erase(&self, range: &mut KeyRange, limit: usize) -> io::Result<()>;
    /// Removes what it can of `range` without reading it.
    fn erase_files(&self, range: &KeyRange) -> io::Result<()>;
    /// Gives the space of removed records back, unless moving the `live_bytes` would hold others up for long.
    fn shrink(&self, live_bytes: u64, is_called_off: &dyn Fn() -> bool) -> io::Result<()>;
}

/// The engine as it was at one moment.
pub trait View: Send + Sync {
    fn get(&self, key: &[u8]) -> io::Result<Option<Bytes>>;
    /// For a range that is not empty.
    fn entries(&self, range: &KeyRange, order: Order) -> io::Result<Entries<'_>>;
}

impl dyn View {
    pub fn range(&self, range: &KeyRange, order: Order) -> io::Result<Entries<'_>> {
        if range.is_empty() { Ok(Box::new(std::iter::empty())) } else { self.entries(range, order) }
    }
}

pub fn open(kind: KvEngine, directory: &Path, cache_bytes: u64) -> io::Result<Box<dyn Engine>> {
    std::fs::create_dir_all(directory)?;
    Ok(match kind {
        KvEngine::Fjall => Box::new(fjall::Fjall::open(directory, cache_bytes)?),
        KvEngine::Redb => Box::new(redb::Redb::open(directory, cache_bytes)?),
    })
}

fn in_order<'a>(
    entries: impl DoubleEndedIterator<Item = io::Result<(Bytes, Bytes)>> + 'a,
    order: Order,
) -> Entries<'a> {
    match order {
        Order::Ascending => Box::new(entries),
        Order::Descending => Box::new(entries.rev()),
    }
}

/// Where [`Engine::erase`] goes on after it has removed `keys`.
fn advance(range: &mut KeyRange, keys: &[impl AsRef<[u8]>], limit: usize) {
    range.start = match keys.last() {
        Some(last) if keys.len() == limit => [last.as_ref(), &[0]].concat(),
        _ => range.end.clone(),
    };
}
