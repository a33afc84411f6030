//! Leaves that group: DataFusion's accumulators give a state for each group of a chunk, and then merge those.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::functions_aggregate::min_max::min_udaf;
use datafusion::logical_expr::{Accumulator, AggregateUDF, EmitTo, Expr, GroupsAccumulator};
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion::physical_expr::expressions::{Column as Place, Literal};
use datafusion::physical_expr::{GroupsAccumulatorAdapter, PhysicalExpr};
use futures_util::TryStreamExt;

use super::formula::{Formula, Reading};
use super::numbering::{Numbering, interner};
use super::rows::unnamed;
use super::{GroupKey, Job, SPELLING};
use crate::Error;
use crate::scan::{Column, Selection};
use crate::sql::run::{BATCH_ROWS, pace, slices};

pub(super) struct Groups {
    /// Each value, and what collates it.
    keys: Vec<(Formula, Option<Formula>)>,
    aggregates: Vec<Aggregate>,
    /// Which of its results are wanted.
    columns: Vec<usize>,
}

struct Aggregate {
    function: Arc<AggregateFunctionExpr>,
    arguments: Vec<Formula>,
    /// A value counts once, however many rows have it.
    ignores_repeats: bool,
    /// The columns of its state.
    width: usize,
}

/// A single group is added up without a look at any row's group, which is several times as fast.
enum State {
    One(Box<dyn Accumulator>),
    Many(Box<dyn GroupsAccumulator>),
}

fn built(
    function: Arc<AggregateUDF>,
    arguments: Vec<(Option<&Expr>, DataType)>,
    is_distinct: bool,
) -> Result<Arc<AggregateFunctionExpr>, Error> {
    let schema = Schema::new(
        arguments.iter().map(|(_, data_type)| Field::new("", data_type.clone(), true)).collect::<Vec<_>>(),
    );
    let places = arguments.iter().enumerate().map(|(at, (expr, _))| match expr {
        Some(Expr::Literal(value, _)) => Arc::new(Literal::new(value.clone())) as Arc<dyn PhysicalExpr>,
        _ => Arc::new(Place::new("", at)),
    });
    Ok(AggregateExprBuilder::new(function, places.collect())
        .schema(schema.into())
        .alias("a")
        .with_distinct(is_distinct)
        .build()?
        .into())
}

impl State {
    fn new(function: &Arc<AggregateFunctionExpr>, has_keys: bool) -> Result<Self, Error> {
        let own = function.clone();
        Ok(match has_keys {
            false => Self::One(function.create_accumulator()?),
            true if function.groups_accumulator_supported() => {
                Self::Many(function.create_groups_accumulator()?)
            }
            true => Self::Many(Box::new(GroupsAccumulatorAdapter::new(move || own.create_accumulator()))),
        })
    }

    fn update(&mut self, values: &[ArrayRef], groups: &[usize], count: usize) -> Result<(), Error> {
        Ok(match self {
            Self::One(state) => state.update_batch(values),
            Self::Many(state) => state.update_batch(values, groups, None, count),
        }?)
    }

    fn merge(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<(), Error> {
        Ok(match self {
            Self::One(state) => state.merge_batch(states),
            Self::Many(state) => state.merge_batch(states, groups, count),
        }?)
    }

    fn columns(&mut self) -> Result<Vec<ArrayRef>, Error> {
        Ok(match self {
            Self::One(state) => state.state()?.iter().map(|value| value.to_array()).collect(),
            Self::Many(state) => state.state(EmitTo::All),
        }?)
    }

    fn result(&mut self) -> Result<ArrayRef, Error> {
        Ok(match self {
            Self::One(state) => state.evaluate()?.to_array(),
            Self::Many(state) => state.evaluate(EmitTo::All),
        }?)
    }

    fn bytes(&self) -> usize {
        match self {
            Self::One(state) => state.size(),
            Self::Many(state) => state.size(),
        }
    }
}

/// Each value that a row has, perhaps more than once.
fn used_values(column: &Column) -> Result<ArrayRef, Error> {
    let Column::Coded { codes, values } = column else { return column.plain() };
    let mut is_used = vec![false; values.len()];
    codes.iter().for_each(|code| is_used[usize::from(*code)] = true);
    Ok(arrow::compute::filter(values, &BooleanArray::from(is_used))?)
}

impl Groups {
    pub fn new(
        keys: &[GroupKey],
        calls: &[Expr],
        columns: Vec<usize>,
        mut compile: impl FnMut(&Expr) -> Result<Formula, Error>,
    ) -> Result<Self, Error> {
        let spelling = Schema::new(vec![Field::new(SPELLING, DataType::Utf8View, true)]);
        let key = |key: &GroupKey| {
            Ok((
                compile(&key.value)?,
                key.collated.clone().map(|collated| Formula::new(collated, &spelling)).transpose()?,
            ))
        };
        let (keys, mut aggregates) = (keys.iter().map(key).collect::<Result<_, Error>>()?, Vec::new());
        for call in calls {
            let Expr::AggregateFunction(call) = call else { continue };
            let arguments = call.params.args.iter().map(&mut compile).collect::<Result<Vec<_>, _>>()?;
            let types = call
                .params
                .args
                .iter()
                .zip(&arguments)
                .map(|(expr, formula)| Ok((Some(expr), formula.data_type()?)));
            let function =
                built(call.func.clone(), types.collect::<Result<_, Error>>()?, call.params.distinct)?;
            let ignores_repeats =
                call.params.distinct || ["min", "max", "approx_distinct"].contains(&call.func.name());
            aggregates.push(Aggregate {
                width: function.state_fields()?.len(),
                function,
                arguments,
                ignores_repeats,
            });
        }
        Ok(Self { keys, aggregates, columns })
    }

    /// For each group: its keys, and the aggregates' states.
    pub async fn of_chunk(&self, reading: &Reading, rows: &Selection) -> Result<RecordBatch, Error> {
        let has_keys = !self.keys.is_empty();
        let mut numbering = Numbering::new(if has_keys { rows.len() } else { 0 });
        for (key, _) in &self.keys {
            numbering.split(&key.evaluate(reading, rows).await?, key.is_column)?;
        }
        let Numbering { groups, count, keys: mut columns } = numbering;
        for aggregate in &self.aggregates {
            let (mut state, mut values) = (State::new(&aggregate.function, has_keys)?, Vec::new());
            for argument in &aggregate.arguments {
                let column = argument.evaluate(reading, rows).await?;
                values.push(if aggregate.ignores_repeats && !has_keys {
                    used_values(&column)
                } else {
                    column.plain()
                }?);
            }
            state.update(&values, &groups, count)?;
            columns.extend(state.columns()?);
        }
        unnamed(columns)
    }

    fn states(&self) -> Result<Vec<State>, Error> {
        self.aggregates
            .iter()
            .map(|aggregate| State::new(&aggregate.function, !self.keys.is_empty()))
            .collect()
    }

    pub async fn run(&self, job: &Arc<Job>) -> Result<RecordBatch, Error> {
        let types = self.keys.iter().map(|(key, _)| key.data_type()).collect::<Result<Vec<_>, _>>()?;
        let (mut known, mut states) =
            ((!types.is_empty()).then(|| interner(types)).transpose()?, self.states()?);
        let (mut pieces, memory, mut groups, mut count) =
            (job.pieces(), job.run.reservation(), Vec::new(), usize::from(known.is_none()));
        while let Some(piece) = pieces.try_next().await? {
            let (keys, mut rest) = piece.batch.columns().split_at(self.keys.len());
            if let Some(known) = &mut known {
                known.intern(keys, &mut groups)?;
                count = known.len();
            }
            for (state, aggregate) in states.iter_mut().zip(&self.aggregates) {
                state.merge(rest.split_off(..aggregate.width).unwrap_or_default(), &groups, count)?;
            }
            // Collating takes as much again as the keys.
            memory.try_resize(
                known.as_ref().map_or(0, |known| 2 * known.size())
                    + states.iter().map(State::bytes).sum::<usize>(),
            )?;
        }
        job.run.check_complete()?;
        if count == 0 {
            return Ok(RecordBatch::new_empty(job.output.clone()));
        }
        let mut results = known.map_or(Ok(Vec::new()), |mut known| known.emit(EmitTo::All))?;
        if self.keys.iter().any(|(_, collate)| collate.is_some()) {
            results = self.collate(results, &mut states).await?;
            count = results[0].len();
        }
        for state in &mut states {
            results.push(state.result()?);
        }
        let wanted = self.columns.iter().map(|place| results[*place].clone()).collect();
        Ok(RecordBatch::try_new_with_options(
            job.output.clone(),
            wanted,
            &RecordBatchOptions::new().with_row_count(Some(count)),
        )?)
    }

    /// Joins the groups whose keys differ only in their spelling, and returns the keys and the spellings.
    async fn collate(&self, keys: Vec<ArrayRef>, states: &mut Vec<State>) -> Result<Vec<ArrayRef>, Error> {
        let (mut known, mut groups, mut some) =
            (interner(keys.iter().map(|key| key.data_type().clone()))?, Vec::new(), Vec::new());
        for slice in slices(unnamed(keys.clone())?, BATCH_ROWS) {
            let collated = slice.columns().iter().zip(&self.keys).map(|(key, (_, collate))| {
                collate
                    .as_ref()
                    .map_or_else(|| Ok(key.clone()), |collate| collate.apply(vec![key.clone()], key.len()))
            });
            known.intern(&collated.collect::<Result<Vec<_>, _>>()?, &mut some)?;
            groups.extend(&some);
            pace().await;
        }
        let (count, mut results) = (known.len(), known.emit(EmitTo::All)?);
        let spellings = keys
            .into_iter()
            .zip(&self.keys)
            .filter(|(_, (_, collate))| collate.is_some())
            .map(|(key, _)| key);
        if groups.iter().copied().eq(0..groups.len()) {
            return Ok(results.into_iter().chain(spellings).collect());
        }
        for spellings in spellings {
            let mut least = State::new(&built(min_udaf(), vec![(None, DataType::Utf8View)], false)?, true)?;
            least.update(&[spellings], &groups, count)?;
            results.push(least.result()?);
        }
        for (mut apart, joined) in std::mem::replace(states, self.states()?).into_iter().zip(states) {
            joined.merge(&apart.columns()?, &groups, count)?;
        }
        Ok(results)
    }
}
