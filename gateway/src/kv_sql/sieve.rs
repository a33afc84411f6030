//! Filters, totals, sorts and limits rows. No I/O, so that a dear step can go to another thread.

use fairgate_kvdb::limits;

use super::expr::Expr;
use super::program::{Output, Total};
use super::source::PAGE_ROWS;
use super::table::Row;
use super::value::{Arithmetic, Number, Value};
use crate::error::{self, Refusal};

/// A step ends once it has made this much of the result.
const STEP_BYTES: usize = 256 << 10;
const MAX_ROW_BYTES: usize = 4 * limits::VALUE_BYTES;
/// What comparing a row in a sort costs, in the bytes that could be gone over meanwhile.
const SORT_COST: usize = 1024;

#[derive(Default)]
pub struct Sieve {
    pub filter: Vec<Expr>,
    pub outputs: Vec<Output>,
    /// Empty if the rows come in order.
    pub order: Vec<(Expr, bool)>,
    /// One for each output, if any is a total.
    pub totals: Vec<Value>,
    pub skip: u64,
    /// Those that the source has skipped instead.
    pub skipped: u64,
    pub take: u64,
    pub counts_all: bool,
    /// The sums of [`Expr::cost`].
    pub cost: (usize, usize),

    /// Read and not yet looked at, the first last.
    pub pending: Vec<Row>,
    /// Each is the sort keys and then the outputs. Once all are in, the first is last.
    pub sorting: Vec<Vec<Value>>,
    pub sorting_bytes: usize,
    /// All that were ever put there.
    pub sorted: u64,
    pub has_all: bool,
    /// The rows that met the filter.
    pub found: u64,
}

fn weight(values: &[Value]) -> usize {
    values.iter().map(Value::weight).sum()
}

impl Sieve {
    pub fn wanted(&self) -> u64 {
        self.skip.saturating_add(self.take)
    }

    fn streams(&self) -> bool {
        self.order.is_empty() && self.totals.is_empty()
    }

    /// Each row that is read is one of the result.
    pub fn is_plain(&self) -> bool {
        self.streams() && self.filter.is_empty()
    }

    pub fn can_end_early(&self) -> bool {
        self.streams() && !self.counts_all
    }

    pub fn has_enough(&self) -> bool {
        self.take == 0 && !self.counts_all
    }

    pub fn only_counts(&self) -> bool {
        let counts_rows = |output: &Output| match output {
            Output::Total(Total::Count, expr) => {
                matches!(expr, Expr::Column(..) | Expr::Value(Value::Integer(_)))
            }
            _ => false,
        };
        self.filter.is_empty() && self.outputs.iter().all(counts_rows)
    }

    /// A sort with a LIMIT drops the rows that can no longer be among the first, now and then.
    fn is_due_a_sort(&self, more: usize) -> bool {
        (self.sorting.len() + more) as u64 / 2 > self.wanted().max(PAGE_ROWS / 2)
    }

    /// About how many bytes the next step goes over.
    pub fn work(&self, is_last: bool) -> usize {
        let bytes = self.pending.iter().map(|row| weight(row) + self.cost.1).sum::<usize>();
        let sorts =
            !self.order.is_empty() && !self.has_all && (is_last || self.is_due_a_sort(self.pending.len()));
        let sorted = if sorts {
            (self.sorting.len() + self.pending.len()) * SORT_COST + self.sorting_bytes
        } else {
            0
        };
        bytes.saturating_mul(self.cost.0 - 1).saturating_add(sorted)
    }

    /// Counts a row of the result, and says whether it is sent.
    fn admit(&mut self) -> bool {
        let is_sent = self.skip == 0 && self.take > 0;
        self.found += u64::from(self.take > 0 || self.counts_all);
        (self.skip, self.take) = (self.skip.saturating_sub(1), self.take - u64::from(is_sent));
        is_sent
    }

    fn project(&self, row: &Row, out: &mut Vec<Value>) -> Result<usize, Refusal> {
        let mut bytes = 0;
        for expr in self.order.iter().map(|(key, _)| key).chain(self.outputs.iter().filter_map(Output::expr))
        {
            let value = expr.evaluate(row, &[])?;
            bytes += value.weight();
            if bytes > MAX_ROW_BYTES {
                return Err(error::TOO_LONG
                    .with(format!("A row of the result is over the limit of {MAX_ROW_BYTES} bytes")));
            }
            out.push(value);
        }
        Ok(bytes)
    }

    /// `is_last` says that no rows follow the pending ones.
    pub fn sift(&mut self, is_last: bool, out: &mut Vec<Value>) -> Result<bool, Refusal> {
        let mut bytes = 0;
        'rows: while bytes < STEP_BYTES
            && !self.has_enough()
            && let Some(row) = self.pending.pop()
        {
            for condition in &self.filter {
                if !condition.holds(&row)? {
                    continue 'rows;
                }
            }
            if !self.totals.is_empty() {
                self.add_to_totals(&row)?;
            } else if !self.order.is_empty() {
                let mut values = Vec::with_capacity(self.order.len() + self.outputs.len());
                let size = self.project(&row, &mut values)?;
                // A part of a value must not keep all of it in memory.
                values.iter_mut().for_each(Value::detach);
                (bytes, self.sorting_bytes) = (bytes + size, self.sorting_bytes + size);
                self.sorting.push(values);
                self.sorted += 1;
            } else if self.admit() {
                bytes += self.project(&row, out)?;
            }
        }
        if self.has_enough() {
            return Ok(true);
        }
        if !self.has_all {
            self.has_all = is_last && self.pending.is_empty();
            if self.has_all || self.is_due_a_sort(0) {
                self.sort();
            }
        }
        if self.has_all && !self.totals.is_empty() && self.admit() {
            for (total, output) in self.totals.iter().zip(&self.outputs) {
                out.push(if let Output::Value(expr) = output {
                    expr.evaluate(&[], &[])?
                } else {
                    total.clone()
                });
            }
        }
        while self.has_all
            && bytes < 2 * STEP_BYTES
            && let Some(mut values) = self.sorting.pop()
        {
            if self.admit() {
                bytes += weight(&values);
                out.extend(values.drain(self.order.len()..));
            }
        }
        Ok(self.has_all && self.sorting.is_empty())
    }

    fn sort(&mut self) {
        self.sorting.sort_by(|a, b| {
            let keys = self.order.iter().zip(a.iter().zip(b));
            let mut orders =
                keys.map(|((_, descends), (a, b))| if *descends { b.order(a) } else { a.order(b) });
            orders.find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
        });
        let kept = self.sorting.len().min(usize::try_from(self.wanted()).unwrap_or(usize::MAX));
        self.found += if self.counts_all { (self.sorting.len() - kept) as u64 } else { 0 };
        self.sorting_bytes -= self.sorting.drain(kept..).map(|values| weight(&values)).sum::<usize>();
        if self.has_all {
            self.sorting.reverse();
        }
    }

    fn add_to_totals(&mut self, row: &Row) -> Result<(), Refusal> {
        for (so_far, output) in self.totals.iter_mut().zip(&self.outputs) {
            let Output::Total(total, expr) = output else { continue };
            *so_far = match (total, std::mem::take(so_far), expr.evaluate(row, &[])?) {
                (_, so_far, Value::Null) => so_far,
                (Total::Count, count, _) => count.combine(Arithmetic::Add, &Value::Integer(1))?,
                (Total::Sum, Value::Null, first) => first.as_number(),
                // A sum of integers may outgrow 64 bits, as MySQL's DECIMAL does.
                (Total::Sum, sum, more) => match sum.number().zip(more.number()) {
                    Some((Number::Exact(a), Number::Exact(b))) => {
                        Value::Integer(a.checked_add(b).ok_or_else(super::value::overflow)?)
                    }
                    _ => sum.combine(Arithmetic::Add, &more.as_number())?,
                },
                (_, Value::Null, first) => first,
                (Total::Min, least, other) => std::cmp::min_by(least, other, Value::order),
                (Total::Max, most, other) => std::cmp::max_by(most, other, Value::order),
            };
        }
        Ok(())
    }
}
