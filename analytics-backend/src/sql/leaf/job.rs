//! A leaf within one run: which chunks it needs, and the work on each, unless the cache has its result.

use std::fmt;
use std::hash::Hash;
use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::SchemaRef;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::utils::split_conjunction;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt, TryStreamExt};

use super::formula::{Formula, Reading};
use super::groups::Groups;
use super::rows::{First, Rows};
use super::{Input, Leaf, Shape};
use crate::scan::{Part, Selection};
use crate::search::Matcher;
use crate::sql::run::{Key, Run, compacted, pace};
use crate::{Error, Search, Time};

pub(super) enum Work {
    Rows(Rows),
    First(First),
    Groups(Groups),
}

pub struct Job {
    pub(super) run: Arc<Run>,
    pub(super) output: SchemaRef,
    pub(super) work: Work,
    logstore: usize,
    inputs: Arc<[Input]>,
    times: RangeInclusive<Time>,
    search: Option<Search>,
    conditions: Vec<Formula>,
    /// Those that are read as columns, by their places among the inputs.
    searches: Vec<(usize, Search)>,
    /// All that a chunk's result depends on besides the chunk and the times.
    key: Key,
    rows_in_time: OnceLock<u64>,
}

/// What became of one chunk.
pub(super) struct Piece {
    pub reading: Arc<Reading>,
    pub batch: RecordBatch,
    _memory: Option<MemoryReservation>,
}

enum Step {
    Known(Piece),
    Open(Arc<Reading>, Option<Arc<Matcher>>),
}

fn overlap(a: &RangeInclusive<Time>, b: &RangeInclusive<Time>) -> RangeInclusive<Time> {
    *a.start().max(b.start())..=*a.end().min(b.end())
}

impl Job {
    pub(super) fn new(
        leaf: &Leaf,
        pushed: &[Expr],
        columns: Vec<usize>,
        limit: Option<usize>,
    ) -> Result<Self, Error> {
        let run = leaf.run.clone().ok_or_else(|| Error::storage("a plan was run without its values"))?;
        let (snapshot, mut key) = (&run.snapshots[leaf.logstore], run.key.clone());
        (&leaf.name, &columns, limit).hash(&mut key);
        let parse = |search: usize| Search::parse(&run.searches[search], &snapshot.fields);
        let (mut times, mut searches, mut conditions) =
            (snapshot.earliest..=Time::MAX, Vec::new(), Vec::new());
        for condition in leaf.filters.iter().chain(pushed).flat_map(split_conjunction) {
            if let Some(Input::Search(search)) = leaf.input_of(condition) {
                searches.push(parse(*search)?);
                continue;
            }
            let filled = run.fill(condition.clone(), &mut Key::new())?;
            let (bound, is_exact) = leaf.times(&filled, &run.settings.zone).unwrap_or((times.clone(), false));
            times = overlap(&times, &bound);
            is_exact.hash(&mut key);
            if !is_exact {
                searches.extend(leaf.hint(&filled).filter(|_| run.settings.switches.log_index));
                conditions.push(condition);
            }
        }
        let mut read = if matches!(leaf.shape, Shape::Groups(..)) { Vec::new() } else { columns.clone() };
        let mut compile = |expr: &Expr| {
            Formula::new(run.fill(expr.clone(), &mut key)?, &leaf.schema)
                .inspect(|formula| read.extend(&formula.inputs))
        };
        let conditions = conditions.into_iter().map(&mut compile).collect::<Result<_, _>>()?;
        let output = Arc::new(leaf.output.project(&columns)?);
        let work = match &leaf.shape {
            Shape::Rows => Work::Rows(Rows { columns, limit }),
            Shape::First(order, count) => {
                Work::First(First::new(leaf, order, *count, Rows { columns, limit: None }, compile)?)
            }
            Shape::Groups(keys, aggregates) => Work::Groups(Groups::new(keys, aggregates, columns, compile)?),
        };
        read.sort_unstable();
        read.dedup();
        let as_column = |place: usize| {
            if let Input::Search(search) = leaf.inputs[place] {
                Some(parse(search).map(|search| (place, search)))
            } else {
                None
            }
        };
        let (search, searches) = (
            (!searches.is_empty()).then_some(Search::All(searches)),
            read.into_iter().filter_map(as_column).collect::<Result<_, _>>()?,
        );
        Ok(Self {
            output,
            work,
            logstore: leaf.logstore,
            inputs: leaf.inputs.clone(),
            times,
            search,
            conditions,
            searches,
            key,
            rows_in_time: OnceLock::new(),
            run: run.clone(),
        })
    }

    pub(super) fn gives_all(&self) -> bool {
        self.search.is_none() && self.conditions.is_empty() && matches!(self.work, Work::Rows(_))
    }

    fn is_in_time(&self, times: &RangeInclusive<Time>) -> bool {
        !overlap(times, &self.times).is_empty()
    }

    fn parts(&self) -> impl Iterator<Item = &Part> {
        self.run.snapshots[self.logstore].parts.iter().filter(|part| self.is_in_time(&part.times))
    }

    /// Those of the chunks that its times touch.
    pub fn rows_in_time(&self) -> u64 {
        *self.rows_in_time.get_or_init(|| {
            let chunks = self.parts().flat_map(Part::chunks).filter(|chunk| self.is_in_time(&chunk.times));
            chunks.map(|chunk| u64::from(chunk.rows)).sum()
        })
    }

    /// The rows of the chunks that neither the times, the index nor the cache spare it.
    pub async fn rows_to_read(&self) -> Result<u64, Error> {
        let mut rows = 0;
        for part in self.parts().collect::<Vec<_>>() {
            for step in self.steps(part).await? {
                rows += if let Step::Open(reading, _) = step { reading.chunk.rows.into() } else { 0 };
            }
        }
        Ok(rows)
    }

    fn is_needed(&self, times: &RangeInclusive<Time>) -> bool {
        self.is_in_time(times) && !matches!(&self.work, Work::First(first) if first.is_past(times))
    }

    fn key_of(&self, reading: &Reading) -> Option<u128> {
        let mut key = self.run.caches_results.then(|| self.key.clone())?;
        (reading.chunk.name(), overlap(&reading.chunk.times, &self.times)).hash(&mut key);
        Some(key.value())
    }

    /// The results of the chunks that have rows, in an order that depends only on the snapshot.
    pub(super) fn pieces(self: &Arc<Self>) -> BoxStream<'static, Result<Piece, Error>> {
        let mut parts: Vec<_> = self.parts().cloned().collect();
        if let Work::First(first) = &self.work {
            first.put_in_order(&mut parts, |part| &part.times);
        }
        self.run.expect(self.rows_in_time());
        let (job, other, width) = (self.clone(), self.clone(), self.run.width());
        let steps = stream::iter(parts).map(move |part| {
            let (job, run) = (job.clone(), job.run.clone());
            let has_search = job.search.is_some();
            let steps = async move { job.steps(&part).await };
            if has_search { run.spawn(steps).boxed() } else { steps.boxed() }
        });
        let steps = steps.buffered(width).map_ok(|steps| stream::iter(steps).map(Ok)).try_flatten();
        let pieces = steps.map_ok(move |step| match step {
            Step::Known(piece) => pace().map(|()| Ok(Some(piece))).boxed(),
            Step::Open(reading, matcher) => other.run.spawn(other.clone().piece(reading, matcher)).boxed(),
        });
        pieces
            .try_buffered(width)
            .try_filter_map(|piece| std::future::ready(Ok(piece.filter(|piece| piece.batch.num_rows() > 0))))
            .boxed()
    }

    async fn steps(&self, part: &Part) -> Result<Vec<Step>, Error> {
        let mut chunks: Vec<_> =
            part.chunks().into_iter().filter(|chunk| self.is_needed(&chunk.times)).collect();
        if let Work::First(first) = &self.work {
            first.put_in_order(&mut chunks, |chunk| &chunk.times);
        }
        let (uses_index, mut matchers, mut matcher, mut steps) =
            (self.run.settings.switches.log_index, Vec::new(), None, Vec::new());
        for (place, search) in self.searches.iter().filter(|_| !chunks.is_empty()) {
            matchers.push((*place, part.matcher(search, uses_index).await?));
        }
        let matchers: Arc<[_]> = matchers.into();
        for mut chunk in chunks {
            chunk.scan_rows = self.rows_in_time();
            let reading =
                Arc::new(Reading { chunk, inputs: self.inputs.clone(), matchers: matchers.clone() });
            if let Some(batch) = self.key_of(&reading).and_then(|key| self.run.engine.partials.get(&key)) {
                steps.push(Step::Known(Piece { reading, batch, _memory: None }));
                continue;
            }
            if let (Some(search), None, false) = (&self.search, &matcher, self.run.is_spent()) {
                matcher = Some(Arc::new(part.matcher(search, uses_index).await?));
            }
            match &matcher {
                Some(matcher) if !matcher.may_find_in(&reading.chunk) => {
                    self.keep(&reading, &RecordBatch::new_empty(self.output.clone()))
                }
                _ => steps.push(Step::Open(reading, matcher.clone())),
            }
        }
        Ok(steps)
    }

    fn keep(&self, reading: &Reading, batch: &RecordBatch) {
        let is_kept = self.key_of(reading).is_some_and(|key| self.run.engine.keep_partial(key, batch));
        self.run.advance(reading.chunk.bytes_read(), is_kept);
    }

    async fn piece(
        self: Arc<Self>,
        reading: Arc<Reading>,
        matcher: Option<Arc<Matcher>>,
    ) -> Result<Option<Piece>, Error> {
        let chunk = &reading.chunk;
        if !self.is_needed(&chunk.times) {
            return Ok(None);
        }
        // A run that is spent stays so, which is why a step with no matcher is never taken for one with no search.
        if self.run.is_spent() {
            self.run.skip(chunk.rows.into());
            return Ok(None);
        }
        let mut kept = chunk.within(&self.times).await?;
        if let Some(matcher) = matcher {
            kept = matcher.among(chunk, kept).await?;
        }
        let mut rows = Selection::of(&kept);
        for condition in &self.conditions {
            if !rows.is_empty() {
                let truths = condition.evaluate(&reading, &rows).await?;
                let values = truths.values().as_boolean();
                rows = rows.only(
                    &truths.spread(
                        values
                            .nulls()
                            .map_or_else(|| values.values().clone(), |valid| values.values() & valid.inner()),
                    ),
                );
            }
        }
        let batch = compacted(&match &self.work {
            _ if rows.is_empty() => RecordBatch::new_empty(self.output.clone()),
            Work::Rows(work) => work.read(&reading, rows, &self.output).await?,
            Work::First(work) => work.of_chunk(&reading, &rows).await?,
            Work::Groups(work) => work.of_chunk(&reading, &rows).await?,
        })?;
        self.keep(&reading, &batch);
        let memory = self.run.reservation();
        memory.try_grow(batch.get_array_memory_size())?;
        Ok(Some(Piece { reading, batch, _memory: Some(memory) }))
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (all, touched) = (self.run.snapshots[self.logstore].rows(), self.rows_in_time());
        write!(
            f,
            "Logstore {}: {touched} of {all} rows are in the time range",
            self.run.names[self.logstore]
        )?;
        let index = if self.run.settings.switches.log_index {
            ", uses the index"
        } else {
            ", searches without the index"
        };
        let work = match self.work {
            Work::Rows(_) => "",
            Work::First(_) => ", keeps the first rows",
            Work::Groups(_) => ", groups",
        };
        write!(
            f,
            "{}{}{work}",
            if self.search.is_some() { index } else { "" },
            if self.conditions.is_empty() { "" } else { ", filters" }
        )
    }
}
