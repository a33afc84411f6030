//! Gathers rows of any shape into columns.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, TimestampNanosecondArray};

use super::column::Column;
use super::fields::check_name;
use super::{Fields, Rows, Value, folded};
use crate::{Error, Time, limits};

/// A write is full at any of these. A cell takes room even if its row lacks the field.
const ROWS: usize = 8192;
const BYTES: usize = 4 << 20;
const CELLS: usize = 1 << 19;

pub struct RowsBuilder {
    /// The logstore's, with those of the rows so far.
    known: Fields,
    /// Rows before this are past the TTL.
    earliest: Time,
    fields: Fields,
    columns: Vec<Column>,
    times: Vec<Time>,
    bytes: usize,
    /// The column of each value of the last row, since the next usually has the same.
    last_shape: Vec<usize>,
}

impl RowsBuilder {
    pub(crate) fn new(known: Fields, earliest: Time) -> Self {
        let (fields, columns, times, last_shape) = Default::default();
        Self { known, earliest, fields, columns, times, bytes: 0, last_shape }
    }

    pub fn is_full(&self) -> bool {
        self.times.len() >= ROWS || self.bytes >= BYTES || self.times.len() * self.columns.len() >= CELLS
    }

    /// A row that is refused leaves no trace.
    pub fn push(&mut self, time: Time, row: &[(Cow<'_, str>, Value<'_>)]) -> Result<(), Error> {
        if time < self.earliest {
            return Err(Error::Invalid("its time is already past the logstore's TTL".into()));
        }
        let bytes =
            row.iter().map(|(_, value)| if let Value::Text(text) = value { text.len() } else { 0 }).sum();
        limits::check("the size of a row", bytes, limits::LINE_BYTES)?;
        let last_names = self.last_shape.iter().map(|position| &*self.fields[*position].name);
        if !last_names.eq(row.iter().map(|(name, _)| &**name)) {
            self.take_shape(row)?;
        }
        for ((name, value), &position) in row.iter().zip(&self.last_shape) {
            let (column, kind) = (&mut self.columns[position], self.fields[position].kind);
            if kind.with(value.kind()) != kind {
                self.fields.add(name, value.kind());
                column.widen(self.fields[position].kind);
            }
            column.put(self.times.len(), value);
        }
        self.times.push(time);
        self.bytes += bytes;
        Ok(())
    }

    fn take_shape(&mut self, row: &[(Cow<'_, str>, Value<'_>)]) -> Result<(), Error> {
        let new = row.iter().filter(|(name, _)| self.known.position(name).is_none()).count();
        limits::check("the number of the logstore's fields", self.known.len() + new, limits::FIELDS)?;
        let mut names = ahash::AHashSet::with_capacity(row.len());
        for (name, _) in row {
            check_name(name)?;
            if !names.insert(folded(name)) {
                return Err(Error::Invalid(format!(
                    "it has the field `{name}` twice; letter case does not count"
                )));
            }
        }
        self.last_shape.clear();
        for (name, value) in row {
            let position = self.fields.position(name).unwrap_or_else(|| {
                self.known.add(name, value.kind());
                self.columns.push(Column::new(&value.kind().data_type()));
                self.fields.add(name, value.kind())
            });
            self.last_shape.push(position);
        }
        Ok(())
    }

    /// Takes the rows so far.
    pub fn finish(&mut self) -> Rows {
        let (fields, times) = (std::mem::take(&mut self.fields), std::mem::take(&mut self.times));
        (self.bytes, self.last_shape) = (0, Vec::new());
        let count = times.len();
        let others = self.columns.drain(..).map(|column| column.finish(count));
        let columns = [Arc::new(TimestampNanosecondArray::from(times)) as ArrayRef].into_iter().chain(others);
        let batch =
            RecordBatch::try_new(fields.schema(), columns.collect()).expect("each field has its column");
        Rows { batch, fields }
    }
}
