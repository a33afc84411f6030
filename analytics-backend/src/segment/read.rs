//! Reads some columns of some rows of a segment, and only the pages that hold them.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::datatypes::{DataType, FieldRef, Schema};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, RowSelection};
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};

use super::{Object, Segment};
use crate::Error;
use crate::index::Index;

/// A batch has about this many bytes, and at most this many rows.
const BATCH: (u64, u64) = (8 << 20, 8192);

/// What is kept of a segment between scans.
pub struct Opened {
    file: RowsFile,
    metadata: ArrowReaderMetadata,
    /// The same, with text as queries have it.
    for_queries: ArrowReaderMetadata,
    batch_rows: usize,
    pub index: Index,
}

#[derive(Clone)]
struct RowsFile {
    object: Object,
    bytes: u64,
}

impl AsyncFileReader for RowsFile {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, ParquetResult<Bytes>> {
        async { self.object.read(range).await.map_err(|error| ParquetError::External(error.into())) }.boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, ParquetResult<Arc<ParquetMetaData>>> {
        let (reader, bytes) =
            (ParquetMetaDataReader::new().with_offset_index_policy(PageIndexPolicy::Required), self.bytes);
        async move { reader.load_and_finish(self, bytes).await.map(Arc::new) }.boxed()
    }
}

impl Opened {
    pub(super) async fn new(segment: &Segment, [rows, index]: [Object; 2]) -> Result<Self, Error> {
        let mut file = RowsFile { object: rows, bytes: segment.files[0].bytes };
        let metadata =
            ArrowReaderMetadata::try_new(file.get_metadata(None).await?, ArrowReaderOptions::new())?;
        let with_views = |field: &FieldRef| match field.data_type() {
            DataType::Utf8 => Arc::new((**field).clone().with_data_type(DataType::Utf8View)),
            _ => field.clone(),
        };
        let schema = Schema::new(metadata.schema().fields().iter().map(with_views).collect::<Vec<_>>());
        let for_queries = ArrowReaderMetadata::try_new(
            metadata.metadata().clone(),
            ArrowReaderOptions::new().with_schema(schema.into()),
        )?;
        let batch_rows =
            (BATCH.0 * u64::from(segment.rows) / segment.unpacked_bytes.max(1)).clamp(1, BATCH.1) as usize;
        Ok(Self {
            file,
            metadata,
            for_queries,
            batch_rows,
            index: Index::open(index, segment.directory.clone()).await?,
        })
    }

    pub(super) fn weight(&self) -> usize {
        self.metadata.metadata().memory_size() + self.index.weight()
    }

    pub fn read_all(&self) -> Result<BoxStream<'static, Result<RecordBatch, Error>>, Error> {
        let builder =
            ParquetRecordBatchStreamBuilder::new_with_metadata(self.file.clone(), self.metadata.clone());
        Ok(builder.with_batch_size(self.batch_rows).build()?.err_into().boxed())
    }

    /// Unpacked, but still in Parquet's encoding.
    pub fn column_bytes(&self, group: usize, column: usize) -> u64 {
        self.metadata.metadata().row_group(group).column(column).uncompressed_size() as u64
    }

    /// Of at least one of a group's `rows`, or of all.
    pub async fn column(
        &self,
        group: usize,
        column: usize,
        rows: Option<UInt32Array>,
    ) -> Result<ArrayRef, Error> {
        let total = self.metadata.metadata().row_group(group).num_rows() as usize;
        let mut builder =
            ParquetRecordBatchStreamBuilder::new_with_metadata(self.file.clone(), self.for_queries.clone())
                .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), [column]))
                .with_row_groups(vec![group])
                // Each array is given room for a whole batch.
                .with_batch_size(rows.as_ref().map_or(total, UInt32Array::len));
        if let Some(rows) = rows {
            let ranges = rows.values().iter().map(|row| *row as usize..*row as usize + 1);
            builder = builder.with_row_selection(RowSelection::from_consecutive_ranges(ranges, total));
        }
        let batches: Vec<_> = builder.build()?.try_collect().await?;
        Ok(arrow::compute::concat(&batches.iter().map(|batch| &**batch.column(0)).collect::<Vec<_>>())?)
    }
}
