//! A segment: rows that never change, as a Parquet file and an index.

mod checksums;
mod disk_cache;
mod places;
mod read;
mod storage;
mod write;

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use checksums::Checksums;
pub use places::S3;
pub use read::Opened;
use serde::{Deserialize, Serialize};
pub use storage::{Object, Storage};
pub use write::{PAGE_ROWS, SegmentWriter};

use crate::{Fields, Time};

const ROWS_FILE: &str = "parquet";
const INDEX_FILE: &str = "index";

/// What the catalog says of one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Segment {
    /// Of its files, without their endings. It is never used again.
    pub path: Arc<str>,
    pub fields: Fields,
    pub rows: u32,
    pub times: RangeInclusive<Time>,
    pub groups: Vec<Group>,
    /// It has moved to the cold tier.
    pub is_cold: bool,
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

/// A row group of its Parquet file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Group {
    pub rows: u32,
    pub times: RangeInclusive<Time>,
}

impl Segment {
    pub fn stored_bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }
}
