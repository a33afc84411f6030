//! Some of a chunk's rows, in order.

use arrow::array::UInt32Array;
use arrow::buffer::BooleanBuffer;

#[derive(Debug, Clone)]
pub enum Selection {
    All(usize),
    Some(UInt32Array),
}

impl Selection {
    pub fn len(&self) -> usize {
        match self {
            Self::All(rows) => *rows,
            Self::Some(rows) => rows.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn of(kept: &BooleanBuffer) -> Self {
        Self::All(kept.len()).only(kept)
    }

    /// The row that is `at` that place in it.
    pub fn row(&self, at: usize) -> u32 {
        match self {
            Self::All(_) => at as u32,
            Self::Some(rows) => rows.value(at),
        }
    }

    /// `kept` has a bit for each of its rows.
    #[must_use]
    pub fn only(&self, kept: &BooleanBuffer) -> Self {
        let count = kept.count_set_bits();
        if count == self.len() {
            return self.clone();
        }
        let mut rows = Vec::with_capacity(count);
        rows.extend(kept.set_indices().map(|at| self.row(at)));
        Self::Some(rows.into())
    }

    #[must_use]
    pub fn first(&self, count: usize) -> Self {
        if count >= self.len() {
            self.clone()
        } else {
            Self::Some((0..count).map(|at| self.row(at)).collect::<Vec<_>>().into())
        }
    }
}
