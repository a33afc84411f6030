//! A part's writes that the engine does not have yet. A key that is written again meanwhile costs it nothing.

use std::sync::Arc;

use ahash::AHashMap;
use bytes::Bytes;

use super::Value;
use crate::key::Key;

/// What a record takes in a hash table, beside its bytes.
pub const RECORD_OVERHEAD: usize = 140;

pub struct Written {
    /// `None` removes the record.
    pub value: Option<Value>,
    /// Whether anything reads it by its key, so that the read cache must hear of it.
    pub is_looked_up: bool,
}

pub type Layer = AHashMap<Key, Written>;

#[derive(Default)]
pub struct Buffer {
    newest: Layer,
    /// On its way into the engine.
    leaving: Option<Arc<Layer>>,
    bytes: usize,
}

/// Whether a short log entry cannot make the table grow at a size where that takes long.
pub fn has_room<K, V>(table: &AHashMap<K, V>) -> bool {
    table.len() < 4096 || table.capacity() - table.len() > 1024
}

impl Buffer {
    pub fn has_room(&self) -> bool {
        has_room(&self.newest)
    }

    pub fn get(&self, key: &[u8]) -> Option<&Written> {
        self.newest.get(key).or_else(|| self.leaving.as_ref()?.get(key))
    }

    /// Oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (&Key, &Written)> {
        self.leaving.iter().flat_map(|layer| layer.iter()).chain(&self.newest)
    }

    /// For a record that is read by its key.
    pub fn put(&mut self, key: Key, value: Option<Value>) {
        self.insert(key, Written { value, is_looked_up: true });
    }

    /// For a record that is only read in ranges.
    pub fn put_listed(&mut self, key: Key, value: Option<Bytes>) {
        self.insert(key, Written { value: value.map(Value::from), is_looked_up: false });
    }

    fn insert(&mut self, key: Key, written: Written) {
        let fixed = RECORD_OVERHEAD + key.len();
        let size = |written: &Written| fixed + written.value.as_ref().map_or(0, |value| value.len());
        self.bytes += size(&written);
        self.bytes -= self.newest.insert(key, written).as_ref().map_or(0, size);
    }

    /// Of what is not on its way yet.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Starts a new layer, and returns the one before, which stays readable until it has [`Self::arrived`].
    pub fn send_off(&mut self) -> Arc<Layer> {
        self.bytes = 0;
        self.leaving.insert(Arc::new(std::mem::take(&mut self.newest))).clone()
    }

    pub fn is_sending(&self) -> bool {
        self.leaving.is_some()
    }

    pub fn arrived(&mut self) {
        self.leaving = None;
    }
}
