//! The key of a cache's entry: a hash so long, and with so secret a seed, that no two meet.

use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::LazyLock;

use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::sql::Datum;

static SEED: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(0));

#[derive(Clone)]
pub struct Key(Vec<u8>);

impl Key {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn add(&mut self, datum: &Datum<'_>) {
        (std::mem::discriminant(datum), datum.digits(), datum.double().to_bits(), datum.text()).hash(self);
    }

    pub fn value(&self) -> u128 {
        xxh3_128_with_seed(&self.0, *SEED)
    }

    /// One that stands for it, and is quick to copy.
    #[must_use]
    pub fn short(&self) -> Self {
        Self(self.value().to_le_bytes().into())
    }
}

impl Hasher for Key {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        self.value() as u64
    }
}
