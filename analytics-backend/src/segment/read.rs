//! Reads some columns of some rows of a segment, and only the pages that hold them.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, RowSelection};
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};
use roaring::RoaringBitmap;

use super::{Object, Segment};
use crate::Error;
use crate::index::Index;

/// A batch has about this many bytes, and at most this many rows.
const BATCH: (u64, u64) = (8 << 20, 8192);

/// What is kept of a segment between scans.
pub struct Opened {
    file: RowsFile,
    metadata: ArrowReaderMetadata,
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
    pub(super) async fn new(segment: &Segment, rows: Object, index: Object) -> Result<Self, Error> {
        let mut file = RowsFile { object: rows, bytes: segment.files[0].bytes };
        let metadata =
            ArrowReaderMetadata::try_new(file.get_metadata(None).await?, ArrowReaderOptions::new())?;
        let batch_rows =
            (BATCH.0 * u64::from(segment.rows) / segment.unpacked_bytes.max(1)).clamp(1, BATCH.1) as usize;
        Ok(Self {
            file,
            metadata,
            batch_rows,
            index: Index::open(index, segment.directory.clone(), segment.rows).await?,
        })
    }

    pub(super) fn weight(&self) -> usize {
        self.metadata.metadata().memory_size() + self.index.weight()
    }

    /// The time and the fields at these positions, of `rows` or of all.
    pub fn read(
        &self,
        fields: impl Iterator<Item = usize>,
        rows: Option<&RoaringBitmap>,
    ) -> Result<BoxStream<'static, Result<RecordBatch, Error>>, Error> {
        let columns = ProjectionMask::roots(
            self.metadata.parquet_schema(),
            [0].into_iter().chain(fields.map(|at| at + 1)),
        );
        let mut builder =
            ParquetRecordBatchStreamBuilder::new_with_metadata(self.file.clone(), self.metadata.clone())
                .with_projection(columns)
                .with_batch_size(self.batch_rows);
        if let Some(rows) = rows {
            let total = self.metadata.metadata().file_metadata().num_rows() as usize;
            let ranges = rows.iter().map(|row| row as usize..row as usize + 1);
            builder = builder.with_row_selection(RowSelection::from_consecutive_ranges(ranges, total));
        }
        Ok(builder.build()?.err_into().boxed())
    }
}
