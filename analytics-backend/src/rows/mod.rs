//! Rows as columns, and the types that their fields take.
//!
//! A field takes the narrowest [`Kind`] that holds all its values exactly. Each value has one text, whatever kinds
//! it has passed through, so no answer depends on which rows were stored together.

mod builder;
mod column;
mod fields;
mod value;

use arrow_array::{ArrayRef, RecordBatch};
pub use builder::RowsBuilder;
pub use column::{column, conform, joined, times, value_at};
pub use fields::{Field, Fields, folded};
pub use value::{Kind, Value};

/// The column that every row has, and that comes first.
pub const TIME: &str = "_time";

/// What one write stores, whole or not at all.
#[derive(Debug, Clone)]
pub struct Rows {
    pub(crate) batch: RecordBatch,
    pub(crate) fields: Fields,
}

impl Rows {
    pub fn len(&self) -> usize {
        self.batch.num_rows()
    }

    /// What they take in memory. Columns that share a buffer, as after a replay, count their own parts of it.
    pub(crate) fn bytes(&self) -> usize {
        const COLUMN_BYTES: usize = 512;
        let bytes = |column: &ArrayRef| COLUMN_BYTES + column.to_data().get_slice_memory_size().unwrap_or(0);
        self.batch.columns().iter().map(bytes).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
