//! Leaves that give rows: all that pass, or the first of an order.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::compute::{SortColumn, SortOptions, concat, lexsort_to_indices, take_arrays};
use arrow::datatypes::{Int64Type, SchemaRef, UInt32Type};
use datafusion::logical_expr::{Expr, SortExpr};
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};

use super::formula::{Formula, Reading};
use super::job::Work;
use super::{Input, Job, Leaf};
use crate::scan::{Selection, Source};
use crate::sql::run::compacted;
use crate::{Error, Time};

#[derive(Clone)]
pub(super) struct Rows {
    /// Their places among the inputs.
    pub columns: Vec<usize>,
    /// No chunk need give more.
    pub limit: Option<usize>,
}

/// Only the keys are read of all rows. The other columns follow, of those that have won.
pub(super) struct First {
    keys: Vec<(Formula, SortOptions)>,
    count: usize,
    rows: Rows,
    /// Whether the time descends, if it is the first key.
    newest_first: Option<bool>,
    /// The time, in microseconds, of the last row that is sure to be beaten only by others as early in the order.
    last_time: AtomicI64,
}

/// For results that no plan sees, so that their columns need no names.
pub(super) fn unnamed(columns: Vec<ArrayRef>) -> Result<RecordBatch, Error> {
    Ok(RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|column| ("", column, true)))?)
}

impl Rows {
    pub async fn read(
        &self,
        reading: &Reading,
        rows: Selection,
        schema: &SchemaRef,
    ) -> Result<RecordBatch, Error> {
        let (rows, mut columns) = (rows.first(self.limit.unwrap_or(usize::MAX)), Vec::new());
        for place in &self.columns {
            columns.push(reading.input(*place, &rows).await?.plain()?);
        }
        Ok(RecordBatch::try_new_with_options(
            schema.clone(),
            columns,
            &RecordBatchOptions::new().with_row_count(Some(rows.len())),
        )?)
    }
}

impl First {
    pub fn new(
        leaf: &Leaf,
        order: &[SortExpr],
        count: usize,
        rows: Rows,
        mut compile: impl FnMut(&Expr) -> Result<Formula, Error>,
    ) -> Result<Self, Error> {
        let key = |sort: &SortExpr| Ok((compile(&sort.expr)?, SortOptions::new(!sort.asc, sort.nulls_first)));
        let is_by_time = matches!(leaf.input_of(&order[0].expr), Some(Input::Stored(Source::Microseconds)));
        let last_time = AtomicI64::new(if order[0].asc { i64::MAX } else { i64::MIN });
        let keys = order.iter().map(key).collect::<Result<_, Error>>()?;
        Ok(Self { keys, count, rows, newest_first: is_by_time.then_some(!order[0].asc), last_time })
    }

    /// The most promising first.
    pub fn put_in_order<T>(&self, items: &mut [T], times: impl Fn(&T) -> &RangeInclusive<Time>) {
        match self.newest_first {
            Some(true) => items.sort_by_key(|item| std::cmp::Reverse(*times(item).end())),
            Some(false) => items.sort_by_key(|item| *times(item).start()),
            None => {}
        }
    }

    /// Whether enough rows are known that come before all of these.
    pub fn is_past(&self, times: &RangeInclusive<Time>) -> bool {
        let last = self.last_time.load(Relaxed);
        self.newest_first.is_some_and(|descends| {
            if descends { times.end().div_euclid(1000) < last } else { times.start().div_euclid(1000) > last }
        })
    }

    /// `columns` start with the keys.
    fn best(&self, columns: &[ArrayRef]) -> Result<Vec<ArrayRef>, Error> {
        let keys = columns
            .iter()
            .zip(&self.keys)
            .map(|(values, (_, options))| SortColumn { values: values.clone(), options: Some(*options) });
        Ok(take_arrays(columns, &lexsort_to_indices(&keys.collect::<Vec<_>>(), Some(self.count))?, None)?)
    }

    /// The keys and the numbers of its first rows.
    pub async fn of_chunk(&self, reading: &Reading, rows: &Selection) -> Result<RecordBatch, Error> {
        let mut columns = Vec::new();
        for (key, _) in &self.keys {
            columns.push(key.evaluate(reading, rows).await?.plain()?);
        }
        columns.push(Arc::new(UInt32Array::from_iter_values((0..rows.len()).map(|at| rows.row(at)))));
        unnamed(self.best(&columns)?)
    }

    /// The rows come in no set order.
    pub async fn run(&self, job: &Arc<Job>) -> Result<BoxStream<'static, Result<RecordBatch, Error>>, Error> {
        let (mut pieces, mut readings, mut best) = (job.pieces(), Vec::new(), Vec::<ArrayRef>::new());
        while let Some(piece) = pieces.try_next().await? {
            let mut columns = piece.batch.columns().to_vec();
            columns.push(Arc::new(UInt32Array::from_value(readings.len() as u32, piece.batch.num_rows())));
            readings.push(piece.reading);
            for (column, known) in columns.iter_mut().zip(&best) {
                *column = concat(&[known, column])?;
            }
            best = compacted(&unnamed(self.best(&columns)?)?)?.columns().to_vec();
            if self.newest_first.is_some() && best[0].len() == self.count {
                self.last_time.store(best[0].as_primitive::<Int64Type>().value(self.count - 1), Relaxed);
            }
        }
        job.run.check_complete()?;
        let mut winners = vec![Vec::new(); readings.len()];
        if let [.., rows, chunks] = &best[..] {
            let [rows, chunks] = [rows, chunks].map(|numbers| numbers.as_primitive::<UInt32Type>().values());
            rows.iter().zip(chunks).for_each(|(row, chunk)| winners[*chunk as usize].push(*row));
        }
        let (job, width) = (job.clone(), job.run.width());
        let fetch = move |(reading, mut rows): (Arc<Reading>, Vec<u32>)| {
            rows.sort_unstable();
            let own = job.clone();
            job.run.spawn(async move {
                let Work::First(first) = &own.work else {
                    unreachable!("only this kind of work has winners")
                };
                compacted(&first.rows.read(&reading, Selection::Some(rows.into()), &own.output).await?)
            })
        };
        let chosen: Vec<_> = readings.into_iter().zip(winners).filter(|(_, rows)| !rows.is_empty()).collect();
        Ok(stream::iter(chosen).map(fetch).buffered(width).boxed())
    }
}
