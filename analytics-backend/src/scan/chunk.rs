//! Up to 65,536 rows that are read together: a row group of a segment, or some writes in memory.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{ArrayRef, AsArray, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Float64Type, Int64Type, TimestampNanosecondType};

use super::{Column, Content, Selection};
use crate::rows::widened;
use crate::segment::PAGE_ROWS;
use crate::time::SECOND;
use crate::{Error, Field, Time};

/// Rows on so few pages are read alone. For more, the whole column is, and then kept if it can be.
const FEW_PAGES: usize = 2;
/// Stands for the column of seconds in a key of the cache.
const SECONDS: usize = usize::MAX;

pub struct Chunk {
    pub rows: u32,
    pub times: RangeInclusive<Time>,
    /// Those of all the chunks that the query may read.
    pub(crate) scan_rows: u64,
    pub(super) content: Content,
    pub(super) group: usize,
    pub(super) first_row: u32,
    pub(super) read: AtomicU64,
}

/// What a column is made of.
#[derive(Debug, Clone)]
pub enum Source {
    /// The rows' times, in one of three units.
    Nanoseconds,
    Microseconds,
    Seconds,
    /// In this kind, which is at least as wide as the stored one.
    Field(Field),
}

fn divided<const BY: Time>(times: &ArrayRef) -> ArrayRef {
    Arc::new(times.as_primitive::<Int64Type>().unary::<_, Int64Type>(|time| time.div_euclid(BY)))
}

/// The stored time becomes a number, and -0.0, which DataFusion tells from 0.0, becomes that.
fn normal(array: &ArrayRef, position: usize) -> ArrayRef {
    match array.data_type() {
        DataType::Timestamp(..) => {
            let times: ArrayRef =
                Arc::new(array.as_primitive::<TimestampNanosecondType>().reinterpret_cast::<Int64Type>());
            if position == SECONDS { divided::<SECOND>(&times) } else { times }
        }
        DataType::Float64 => {
            Arc::new(array.as_primitive::<Float64Type>().unary::<_, Float64Type>(|float| float + 0.0))
        }
        _ => array.clone(),
    }
}

impl Chunk {
    /// No other chunk of any logstore has the same, unless it has the same rows.
    pub(crate) fn name(&self) -> (&str, u64, u32) {
        match &self.content {
            Content::Stored(segment, _) => (&segment.path, self.group as u64, self.rows),
            Content::Unflushed { position, .. } => ("", *position, self.rows),
        }
    }

    /// Its rows, as its segment numbers them.
    pub(crate) fn span(&self) -> Range<u32> {
        self.first_row..self.first_row + self.rows
    }

    /// The bytes in memory of all the values that it has given.
    pub(crate) fn bytes_read(&self) -> u64 {
        self.read.load(Relaxed)
    }

    /// A bit for each row.
    pub async fn within(&self, times: &RangeInclusive<Time>) -> Result<BooleanBuffer, Error> {
        if times.contains(self.times.start()) && times.contains(self.times.end()) {
            return Ok(BooleanBuffer::new_set(self.rows as usize));
        }
        let own = self.column(&Source::Nanoseconds, &Selection::All(self.rows as usize)).await?.plain()?;
        let own = own.as_primitive::<Int64Type>().values();
        Ok(BooleanBuffer::collect_bool(own.len(), |row| times.contains(&own[row])))
    }

    pub async fn column(&self, source: &Source, rows: &Selection) -> Result<Column, Error> {
        let field = match source {
            Source::Nanoseconds => return self.stored(0, rows).await,
            Source::Seconds => return self.stored(SECONDS, rows).await,
            Source::Microseconds => {
                let column = self.stored(0, rows).await?;
                return Ok(column.with_values(divided::<1000>(column.values())));
            }
            Source::Field(field) => field,
        };
        let (fields, wanted) = (self.content.fields(), field.kind.query_type());
        let Some(position) = fields.position(&field.name) else {
            return Ok(Column::Plain(new_null_array(&wanted, rows.len())));
        };
        let column = self.stored(position + 1, rows).await?;
        if fields[position].kind.query_type() == wanted {
            return Ok(column);
        }
        Ok(column
            .with_values(arrow::compute::cast(&widened(column.values(), &field.kind.data_type()), &wanted)?))
    }

    async fn stored(&self, position: usize, rows: &Selection) -> Result<Column, Error> {
        let in_file = if position == SECONDS { 0 } else { position };
        let (whole, rows) = match &self.content {
            Content::Unflushed { batch, .. } => {
                (Column::Plain(normal(batch.column(in_file), position)), rows)
            }
            Content::Stored(segment, storage) => {
                let key = (segment.path.clone(), self.group, position);
                let read = async |rows| {
                    let array = storage.segment(segment).await?.column(self.group, in_file, rows).await?;
                    Ok::<_, Error>(normal(&array, position))
                };
                let some = if let Selection::Some(some) = rows { Some(some) } else { None };
                let is_passing = !storage.columns.has(&key)
                    && (some.is_some_and(|some| pages(some.values()) <= FEW_PAGES) || {
                        // It would push out all that is used often, and then itself.
                        let bytes =
                            Box::pin(storage.segment(segment)).await?.column_bytes(self.group, in_file);
                        bytes.saturating_mul(self.scan_rows) / u64::from(self.rows)
                            > storage.columns.capacity() / 2
                    });
                match is_passing {
                    true => {
                        (Column::Plain(Box::pin(read(some.cloned())).await?), &Selection::All(rows.len()))
                    }
                    false => {
                        let load = Box::pin(async {
                            let column = Column::packed(read(None).await?);
                            let bytes = column.bytes();
                            Ok((column, bytes))
                        });
                        (storage.columns.get_or(&key, load).await?, rows)
                    }
                }
            }
        };
        let length = if let Selection::All(length) = rows { *length } else { self.rows as usize };
        self.read.fetch_add((whole.bytes() * rows.len() / length.max(1)) as u64, Relaxed);
        whole.select(rows)
    }
}

/// Counts no further than is needed to tell whether they are few.
fn pages(rows: &[u32]) -> usize {
    rows.chunk_by(|a, b| *a as usize / PAGE_ROWS == *b as usize / PAGE_ROWS).take(FEW_PAGES + 1).count()
}
