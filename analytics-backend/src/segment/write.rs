//! Makes a segment's files in memory, where they are a fraction of its rows.

use std::ops::RangeInclusive;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::{Checksums, Segment};
use crate::index::IndexBuilder;
use crate::rows::{conform, times};
use crate::{Error, Fields, TIME, Time};

const GROUP_ROWS: usize = 128 << 10;
/// A search that finds one row unpacks a page of each column that it reads.
const PAGE_ROWS: usize = 8192;
const PAGE_BYTES: usize = 256 << 10;
/// Rows are widened to the segment's fields so many cells at a time.
const CELLS_AT_ONCE: usize = 1 << 20;

pub struct SegmentWriter {
    segment: Segment,
    schema: SchemaRef,
    rows: ArrowWriter<Vec<u8>>,
    index: IndexBuilder,
}

impl SegmentWriter {
    /// `fields` must cover those of all its rows.
    pub fn new(path: String, fields: Fields, hashes: RangeInclusive<u64>) -> Result<Self, Error> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::try_new(1)?))
            .set_max_row_group_row_count(Some(GROUP_ROWS))
            .set_data_page_row_count_limit(PAGE_ROWS)
            .set_data_page_size_limit(PAGE_BYTES)
            .set_dictionary_page_size_limit(PAGE_BYTES)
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
            hashes,
            unpacked_bytes: 0,
            words: 0,
            files: Default::default(),
            directory: 0..0,
        };
        Ok(Self { segment, schema, rows, index: IndexBuilder::default() })
    }

    pub fn add(&mut self, batch: &RecordBatch) -> Result<(), Error> {
        let (segment, step) = (&mut self.segment, CELLS_AT_ONCE / self.schema.fields().len());
        for start in (0..batch.num_rows()).step_by(step) {
            let slice = conform(&batch.slice(start, step.min(batch.num_rows() - start)), &self.schema)?;
            self.rows.write(&slice)?;
            self.index.add(&slice);
        }
        for &time in times(batch) {
            segment.times = time.min(*segment.times.start())..=time.max(*segment.times.end());
        }
        segment.rows += batch.num_rows() as u32;
        for column in batch.columns() {
            segment.unpacked_bytes += column.to_data().get_slice_memory_size()? as u64;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<(Segment, [Vec<u8>; 2]), Error> {
        let (words, rows, (index, directory)) =
            (self.index.words(), self.rows.into_inner()?, self.index.finish()?);
        let files = [Checksums::of(&rows), Checksums::of(&index)];
        Ok((Segment { words, files, directory, ..self.segment }, [rows, index]))
    }
}
