//! A segment: rows that never change, as a Parquet file and an index.

mod checksums;
mod read;
mod storage;
mod write;

use std::ops::{Range, RangeInclusive};

use checksums::Checksums;
pub use read::Opened;
use serde::{Deserialize, Serialize};
pub use storage::{Object, Storage};
pub use write::SegmentWriter;

use crate::{Fields, Time};

const ROWS_FILE: &str = "parquet";
const INDEX_FILE: &str = "index";

/// What the catalog says of one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Segment {
    /// Of its files, without their endings. It is never used again.
    pub path: String,
    pub fields: Fields,
    pub rows: u32,
    pub times: RangeInclusive<Time>,
    /// Those of the shard that it was written for.
    pub hashes: RangeInclusive<u64>,
    /// Of its rows in memory.
    pub unpacked_bytes: u64,
    /// Different ones in its index.
    pub words: usize,
    /// Its rows, and its index.
    pub files: [Checksums; 2],
    /// In the index.
    pub directory: Range<u64>,
}

impl Segment {
    pub fn stored_bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }
}
