//! Batches that hold no more memory than their own rows need.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions, UInt32Array};

use crate::Error;

/// As DataFusion's operators take them.
pub const BATCH_ROWS: usize = 8192;

pub fn slices(batch: RecordBatch, rows: usize) -> impl Iterator<Item = RecordBatch> {
    (0..batch.num_rows())
        .step_by(rows)
        .map(move |start| batch.slice(start, rows.min(batch.num_rows() - start)))
}

fn with_columns(batch: &RecordBatch, columns: Vec<ArrayRef>) -> Result<RecordBatch, Error> {
    Ok(RecordBatch::try_new_with_options(
        batch.schema(),
        columns,
        &RecordBatchOptions::new().with_row_count(Some(batch.num_rows())),
    )?)
}

/// Without the texts of other rows, which views keep alive.
pub fn compacted(batch: &RecordBatch) -> Result<RecordBatch, Error> {
    let compact = |column: &ArrayRef| match column.as_string_view_opt() {
        Some(texts)
            if 2 * texts.total_buffer_bytes_used()
                < texts.data_buffers().iter().map(|buffer| buffer.capacity()).sum() =>
        {
            Arc::new(texts.gc())
        }
        _ => column.clone(),
    };
    with_columns(batch, batch.columns().iter().map(compact).collect())
}

/// A slice, with buffers of its own.
pub fn copied(slice: &RecordBatch) -> Result<RecordBatch, Error> {
    let all = UInt32Array::from_iter_values(0..slice.num_rows() as u32);
    compacted(&with_columns(slice, arrow::compute::take_arrays(slice.columns(), &all, None)?)?)
}
