//! Makes a segment's files in memory, where they are a fraction of its rows.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::{Checksums, Group, Segment};
use crate::index::IndexBuilder;
use crate::rows::{conform, span, times};
use crate::{Error, Fields, TIME, Time};

/// A row group ends at either.
const GROUP_ROWS: usize = 64 << 10;
const GROUP_BYTES: usize = 24 << 20;
/// A search that finds one row unpacks a page of each column that it reads.
pub const PAGE_ROWS: usize = 4096;
const PAGE_BYTES: usize = 48 << 10;
const DICTIONARY_BYTES: usize = 48 << 10;
/// Rows are widened to the segment's fields so many cells at a time.
const CELLS_AT_ONCE: usize = 1 << 20;

pub struct SegmentWriter {
    segment: Segment,
    schema: SchemaRef,
    rows: ArrowWriter<Vec<u8>>,
    index: IndexBuilder,
    /// Of the rows of the open group.
    times: Vec<Time>,
    group_bytes: usize,
}

impl SegmentWriter {
    /// `fields` must cover those of all its rows.
    pub fn new(path: Arc<str>, fields: Fields, hashes: RangeInclusive<u64>) -> Result<Self, Error> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::try_new(1)?))
            .set_data_page_row_count_limit(PAGE_ROWS)
            .set_data_page_size_limit(PAGE_BYTES)
            .set_dictionary_page_size_limit(DICTIONARY_BYTES)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_column_dictionary_enabled(TIME.into(), false)
            .set_column_encoding(TIME.into(), Encoding::DELTA_BINARY_PACKED)
            .build();
        let (schema, times) = (fields.schema(), RangeInclusive::new(Time::MAX, Time::MIN));
        let rows = ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties))?;
        let segment = Segment {
            path,
            fields,
            rows: 0,
            times,
            groups: Vec::new(),
            is_cold: false,
            hashes,
            unpacked_bytes: 0,
            words: 0,
            files: Default::default(),
            directory: 0..0,
        };
        Ok(Self { segment, schema, rows, index: IndexBuilder::default(), times: Vec::new(), group_bytes: 0 })
    }

    pub fn add(&mut self, batch: &RecordBatch) -> Result<(), Error> {
        let (step, mut start) = (CELLS_AT_ONCE / self.schema.fields().len(), 0);
        while start < batch.num_rows() {
            let own =
                batch.slice(start, step.min(batch.num_rows() - start).min(GROUP_ROWS - self.times.len()));
            let widened = conform(&own, &self.schema)?;
            self.rows.write(&widened)?;
            self.index.add(&widened);
            self.times.extend(times(&own));
            for column in own.columns() {
                self.group_bytes += column.to_data().get_slice_memory_size()?;
            }
            if self.times.len() == GROUP_ROWS || self.group_bytes >= GROUP_BYTES {
                self.end_group()?;
            }
            start += own.num_rows();
        }
        Ok(())
    }

    fn end_group(&mut self) -> Result<(), Error> {
        let (segment, group) =
            (&mut self.segment, Group { rows: self.times.len() as u32, times: span(&self.times) });
        segment.times =
            *group.times.start().min(segment.times.start())..=*group.times.end().max(segment.times.end());
        segment.rows += group.rows;
        segment.unpacked_bytes += std::mem::take(&mut self.group_bytes) as u64;
        segment.groups.extend((group.rows > 0).then_some(group));
        self.times.clear();
        Ok(self.rows.flush()?)
    }

    pub fn finish(mut self) -> Result<(Segment, [Bytes; 2]), Error> {
        self.end_group()?;
        let (words, rows, (index, directory)) =
            (self.index.words(), self.rows.into_inner()?, self.index.finish()?);
        let files = [Checksums::of(&rows), Checksums::of(&index)];
        Ok((Segment { words, files, directory, ..self.segment }, [rows.into(), index.into()]))
    }
}
