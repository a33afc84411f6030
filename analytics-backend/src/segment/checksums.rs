//! Parquet has no checksums that its reader checks, and a merge would make a flipped bit a lasting value.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

const BLOCK_BYTES: u64 = 32 << 10;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Checksums {
    /// Of the file.
    pub bytes: u64,
    blocks: Arc<[u32]>,
}

fn of_blocks(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.chunks(BLOCK_BYTES as usize).map(|block| xxhash_rust::xxh3::xxh3_64(block) as u32)
}

impl Checksums {
    pub fn of(file: &[u8]) -> Self {
        Self { bytes: file.len() as u64, blocks: of_blocks(file).collect() }
    }

    /// The whole blocks that hold `place`.
    pub fn around(&self, place: &Range<u64>) -> Range<u64> {
        place.start / BLOCK_BYTES * BLOCK_BYTES..place.end.next_multiple_of(BLOCK_BYTES).min(self.bytes)
    }

    /// For bytes from the start of a block.
    pub fn hold(&self, start: u64, bytes: &[u8]) -> bool {
        let expected = self.blocks.iter().copied().skip((start / BLOCK_BYTES) as usize);
        of_blocks(bytes).eq(expected.take(bytes.len().div_ceil(BLOCK_BYTES as usize)))
    }
}
