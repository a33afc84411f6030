//! A bound SELECT, or the reading part of a write: feeds a source's rows to a sieve, a step at a time.

use std::sync::Arc;

use fairgate_kvdb::{Command, Index, Reply, limits};
use fairgate_scorer::Reading;

use super::access::{Access, Keys, Members, indexed, wanted_paths};
use super::arguments::Arguments;
use super::expr::Expr;
use super::program::{Output, Search, Total};
use super::sieve::Sieve;
use super::source::{PAGE_ROWS, Source};
use super::store::{compute, whole};
use super::table::{PLACE, Row, Table, VALUE};
use super::value::{Number, Value};
use crate::admission::budget::{Budget, Reservation};
use crate::error::{self, Refusal};

/// A [`Search`] with one run's values.
pub struct Request {
    pub table: Option<Table>,
    pub conditions: Vec<Expr>,
    pub order: Vec<(Expr, bool)>,
    pub limit: Option<u64>,
    pub offset: u64,
    pub outputs: Vec<Output>,
    pub counts_all: bool,
}

pub struct Query {
    /// `None` without a table.
    pub source: Option<Source>,
    /// `None` only while a step has it.
    sieve: Option<Box<Sieve>>,
    sorted_memory: Option<(usize, Reservation)>,
}

impl Search {
    pub fn bind(
        &self,
        outputs: impl IntoIterator<Item = Result<Output, Refusal>>,
        arguments: &Arguments,
    ) -> Result<Request, Refusal> {
        let count = |count: &Expr| match count.bind(arguments)?.constant().and_then(Value::strict_number) {
            Some(Number::Exact(count @ 0..)) => Ok(u64::try_from(count).unwrap_or(u64::MAX)),
            _ => Err(error::WRONG_ARGUMENT.with("Incorrect arguments to LIMIT")),
        };
        let key = |(key, descends): &(Expr, bool)| Ok((key.bind(arguments)?, *descends));
        Ok(Request {
            table: self.table,
            conditions: self
                .conditions
                .iter()
                .map(|condition| condition.bind(arguments))
                .collect::<Result<_, _>>()?,
            order: self.order.iter().map(key).collect::<Result<_, Refusal>>()?,
            limit: self.limit.as_ref().map(count).transpose()?,
            offset: self.offset.as_ref().map_or(Ok(0), count)?,
            outputs: outputs.into_iter().collect::<Result<_, _>>()?,
            counts_all: false,
        })
    }
}

impl Output {
    pub fn bind(&self, arguments: &Arguments) -> Result<Self, Refusal> {
        Ok(match self {
            Self::Value(expr) => Self::Value(expr.bind(arguments)?),
            Self::Total(total, expr) => Self::Total(*total, expr.bind(arguments)?),
            Self::Increment(parts) => {
                Self::Increment(parts.iter().map(|part| part.bind(arguments)).collect::<Result<_, _>>()?)
            }
        })
    }

    pub fn expr(&self) -> Option<&Expr> {
        if let Self::Value(expr) | Self::Total(_, expr) = self { Some(expr) } else { None }
    }
}

impl Query {
    pub fn new(request: Request, indexes: &[Index]) -> Self {
        let Request { table, mut conditions, mut order, limit, offset, outputs, counts_all } = request;
        let start = |output: &Output| match output {
            Output::Total(Total::Count, _) => Value::Integer(0),
            _ => Value::Null,
        };
        let has_totals = outputs.iter().any(|output| matches!(output, Output::Total(..)));
        let totals = outputs.iter().filter(|_| has_totals).map(start).collect();
        if has_totals {
            order.clear();
        }
        let mut access =
            table.map(|table| Access::choose(table, std::mem::take(&mut conditions), &order, indexes));
        let takes_all = order.is_empty() && offset == 0 && limit.is_none_or(|limit| limit == u64::MAX);
        if access.as_ref().is_none_or(|access| access.is_ordered) {
            order.clear();
        }
        let filter = access.as_mut().map_or(conditions, |access| access.residue.clone());
        let exprs = || {
            filter
                .iter()
                .chain(order.iter().map(|(key, _)| key))
                .chain(outputs.iter().filter_map(Output::expr))
        };
        let cost = exprs().map(Expr::cost).fold((1, 0), |all, one| (all.0 + one.0, all.1 + one.1));
        let reads = |column: usize| exprs().any(|expr| expr.columns() & 1 << column != 0);
        let needs_no_places = (takes_all || has_totals || !order.is_empty()) && !reads(PLACE);
        let mut source = access.map(|access| Source::new(Access { needs_no_places, ..access }, reads(VALUE)));
        let mut sieve = Sieve {
            pending: if source.is_none() { vec![Row::default()] } else { Vec::new() },
            filter,
            outputs,
            order,
            totals,
            skip: offset,
            take: limit.unwrap_or(u64::MAX),
            counts_all,
            cost,
            ..Sieve::default()
        };
        if let Some(source) =
            source.as_mut().filter(|source| sieve.is_plain() && !counts_all && source.one_span().is_some())
        {
            sieve.skipped = std::mem::take(&mut sieve.skip);
            source.skip(sieve.skipped);
        }
        Self { source, sieve: Some(Box::new(sieve)), sorted_memory: None }
    }

    /// For FOUND_ROWS().
    pub fn found(&self) -> u64 {
        self.sieve.as_ref().map_or(0, |sieve| if sieve.found > 0 { sieve.found + sieve.skipped } else { 0 })
    }

    /// The index that would serve a filter which none does.
    pub fn advice(&self, schema: &str) -> Option<String> {
        let access = &self.source.as_ref()?.access;
        let is_wanted = access.table == Table::Items && !matches!(access.keys, Keys::Index(..));
        let path = *wanted_paths(&access.residue).first().filter(|_| is_wanted)?;
        let letters = path.to_string().replace(|letter: char| !letter.is_ascii_alphanumeric(), " ");
        let mut name = ["by"].into_iter().chain(letters.split_whitespace()).collect::<Vec<_>>().join("_");
        name.truncate(limits::INDEX_NAME_BYTES);
        Some(format!("CREATE INDEX {name} ON {schema}.items (({}))", indexed(path)))
    }

    /// Whether it may read more than the estimate says.
    pub fn is_open_ended(&self) -> bool {
        let (Some(source), Some(sieve)) = (&self.source, &self.sieve) else { return false };
        let is_sized = source.access.is_whole() || source.one_span().is_some();
        let may_be_lucky = !sieve.filter.is_empty() && sieve.can_end_early() && sieve.take < u64::MAX;
        source.access.named_rows().is_none() && (!is_sized || may_be_lucky)
    }

    /// What it has read and sorted so far.
    pub fn reading(&self) -> Reading {
        let (Some(source), Some(sieve)) = (&self.source, &self.sieve) else { return Reading::default() };
        let sorted = sieve.sorted.min(sieve.wanted());
        Reading { examined: source.examined, is_unindexed: source.access.is_unindexed(), sorted }
    }

    /// What it is sure to read, or what it would if all rows met its filter. Ranges are only counted as they go.
    pub async fn estimate(&self, budget: &Budget) -> Result<Reading, Refusal> {
        let (Some(source), Some(sieve)) = (&self.source, &self.sieve) else { return Ok(Reading::default()) };
        let all = match source.access.named_rows() {
            Some(rows) => rows as u64,
            None if sieve.only_counts() && source.one_span().is_some() => 1,
            None if sieve.can_end_early() && sieve.wanted() <= PAGE_ROWS => sieve.wanted(),
            None => Box::pin(size_of_scan(source, budget)).await?,
        };
        let examined = if sieve.can_end_early() { all.min(sieve.wanted()) } else { all };
        let sorted =
            if sieve.order.is_empty() || !sieve.filter.is_empty() { 0 } else { all.min(sieve.wanted()) };
        Ok(Reading { examined, is_unindexed: source.access.is_unindexed(), sorted })
    }

    /// Appends the values of some rows of the result, and returns whether those were the last.
    pub async fn step(&mut self, budget: &Arc<Budget>, out: &mut Vec<Value>) -> Result<bool, Refusal> {
        let Some(mut sieve) = self.sieve.take() else { return Ok(true) };
        let mut is_last = true;
        if let Some(source) = self.source.as_mut().filter(|_| !sieve.has_all) {
            if sieve.only_counts()
                && let Some(count) = Box::pin(source.count_span(budget)).await?
            {
                sieve.totals.fill(count.into());
            } else {
                if sieve.pending.is_empty() && !source.is_done() && !sieve.has_enough() {
                    // A filter's first matches may be near, so its pages start small.
                    let wanted = if sieve.can_end_early() {
                        sieve.wanted().max(source.examined / 2)
                    } else {
                        PAGE_ROWS
                    };
                    let wanted = if sieve.is_plain() && !sieve.counts_all { sieve.wanted() } else { wanted };
                    sieve.pending = source.read(budget, wanted).await?;
                    sieve.pending.reverse();
                }
                is_last = source.is_done();
            }
        }
        let mut rows = std::mem::take(out);
        let bytes = sieve.work(is_last);
        let sift = move || sieve.sift(is_last, &mut rows).map(|is_done| (sieve, rows, is_done));
        let (sieve, rows, is_done) = compute(budget, bytes, sift).await?;
        if sieve.sorting_bytes > self.sorted_memory.as_ref().map_or(0, |(bytes, _)| *bytes) {
            self.sorted_memory = None;
            self.sorted_memory = Some((sieve.sorting_bytes, budget.reserve(sieve.sorting_bytes, 0)?));
        }
        (self.sieve, *out) = (Some(sieve), rows);
        Ok(is_done)
    }
}

/// Zero if it is not known.
async fn size_of_scan(source: &Source, budget: &Budget) -> Result<u64, Refusal> {
    if let Some(members) = source.count_span(budget).await? {
        return Ok(members);
    }
    Ok(match source.access.table {
        _ if !source.access.is_whole() => 0,
        Table::Cache => budget.cache.statistics(fairgate_kvdb::now()).entries,
        Table::Ranks if matches!(source.access.members, Members::Places(1, i64::MAX)) => {
            budget.kv.usage().records
        }
        _ => count_keys(budget).await?,
    })
}

pub async fn count_keys(budget: &Budget) -> Result<u64, Refusal> {
    Ok(if let Reply::Count(keys) = budget.kv.run(whole(Command::Size)).await? { keys } else { 0 })
}
