//! Rows as columns, and the types that their fields take.
//!
//! A field takes the narrowest [`Kind`] that holds all its values exactly. Each value has one text, whatever kinds
//! it has passed through, so no answer depends on which rows were stored together.

mod builder;
mod column;
mod fields;
mod value;

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
pub use builder::{RowsBuilder, Values};
pub use column::{column, conform, joined, span, times, value_at, widened};
pub use fields::{Field, Fields, folded};
pub use value::{Kind, Value};

/// The column that every row has, and that comes first.
pub const TIME: &str = "_time";

/// The same in Unix seconds.
pub const SECONDS: &str = "__time__";

/// What one write stores, whole or not at all.
#[derive(Debug, Clone)]
pub struct Rows {
    pub(crate) batch: RecordBatch,
    pub(crate) fields: Arc<Fields>,
    pub(crate) times: RangeInclusive<crate::Time>,
    bytes: usize,
}

impl Rows {
    pub(crate) fn new(batch: RecordBatch, fields: Arc<Fields>) -> Self {
        const COLUMN_BYTES: usize = 512;
        let bytes = |column: &ArrayRef| COLUMN_BYTES + column.to_data().get_slice_memory_size().unwrap_or(0);
        Self { times: span(times(&batch)), bytes: batch.columns().iter().map(bytes).sum(), batch, fields }
    }

    pub fn len(&self) -> usize {
        self.batch.num_rows()
    }

    /// What they take in memory. Columns that share a buffer, as after a replay, count their own parts of it.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
