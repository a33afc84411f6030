//! Reads a logstore as it was at one moment.
//!
//! A [`Snapshot`] has [`Part`]s, each with an index or none. A part has [`Chunk`]s, which are the unit of work and
//! of the caches. A chunk gives a [`Column`] of the rows in a [`Selection`].

mod chunk;
mod column;
mod selection;

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::RecordBatch;
pub use chunk::{Chunk, Source};
pub use column::Column;
pub use selection::Selection;

use crate::search::Matcher;
use crate::segment::{Segment, Storage};
use crate::{Error, Fields, Search, Time};

/// It keeps its segments' files from being deleted.
pub struct Snapshot {
    pub fields: Arc<Fields>,
    /// Rows before this have expired.
    pub earliest: Time,
    /// In the journal, of its last write.
    pub(crate) position: u64,
    pub parts: Vec<Part>,
}

#[derive(Clone)]
pub struct Part {
    pub rows: u32,
    pub times: RangeInclusive<Time>,
    pub(crate) content: Content,
}

#[derive(Clone)]
pub(crate) enum Content {
    Stored(Arc<Segment>, Arc<Storage>),
    Unflushed { batch: RecordBatch, fields: Arc<Fields>, position: u64 },
}

impl Snapshot {
    fn stored(&self) -> impl Iterator<Item = &Segment> {
        self.parts.iter().filter_map(|part| match &part.content {
            Content::Stored(segment, _) => Some(&**segment),
            Content::Unflushed { .. } => None,
        })
    }

    pub fn segments(&self) -> usize {
        self.stored().count()
    }

    pub fn stored_bytes(&self) -> u64 {
        self.stored().map(Segment::stored_bytes).sum()
    }

    /// With those that have expired and are yet to be removed.
    pub fn rows(&self) -> u64 {
        self.parts.iter().map(|part| u64::from(part.rows)).sum()
    }

    /// Equal only for snapshots of a logstore that have the same rows. Without a write, rows only go.
    pub(crate) fn version(&self) -> (u64, u64, Option<Time>) {
        let is_cut = self.parts.iter().any(|part| *part.times.start() < self.earliest);
        (self.position, self.rows(), is_cut.then_some(self.earliest))
    }
}

impl Part {
    pub fn chunks(&self) -> Vec<Chunk> {
        let chunk = |group, first_row, rows, times: &RangeInclusive<Time>| Chunk {
            rows,
            times: times.clone(),
            scan_rows: rows.into(),
            content: self.content.clone(),
            group,
            first_row,
            read: Default::default(),
        };
        let Content::Stored(segment, _) = &self.content else {
            return vec![chunk(0, 0, self.rows, &self.times)];
        };
        let starts =
            segment.groups.iter().scan(0, |next, group| Some(std::mem::replace(next, *next + group.rows)));
        (0..)
            .zip(starts)
            .zip(&segment.groups)
            .map(|((at, start), group)| chunk(at, start, group.rows, &group.times))
            .collect()
    }

    /// Unless it `uses_index`, every row is looked at. The rows found are the same.
    pub async fn matcher(&self, search: &Search, uses_index: bool) -> Result<Matcher, Error> {
        match &self.content {
            Content::Stored(segment, storage) if uses_index => {
                let opened = storage.segment(segment).await?;
                Matcher::new(search, &segment.fields, Some(&opened.index.lookup(segment, storage))).await
            }
            content => Matcher::new(search, content.fields(), None).await,
        }
    }
}

impl Content {
    fn fields(&self) -> &Fields {
        match self {
            Self::Stored(segment, _) => &segment.fields,
            Self::Unflushed { fields, .. } => fields,
        }
    }
}
