//! An exact percentile. DataFusion's own cuts the share between two values to six digits, so 540.6 becomes 540.599998.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array};
use arrow::datatypes::{DataType, Float64Type};
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::common::{Result as EngineResult, ScalarValue};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{Accumulator, AggregateUDF, Volatility, create_udaf};

#[derive(Debug)]
struct Percentile {
    share: f64,
    values: Vec<f64>,
}

/// For a `share` from 0 to 1.
pub fn function(share: f64) -> Arc<AggregateUDF> {
    let (double, state) = (DataType::Float64, DataType::new_list(DataType::Float64, true));
    let start = move |_: AccumulatorArgs<'_>| Ok(Box::new(Percentile { share, values: Vec::new() }) as _);
    create_udaf(
        &format!("percentile {share}"),
        vec![double.clone()],
        double.into(),
        Volatility::Immutable,
        Arc::new(start),
        vec![state].into(),
    )
    .into()
}

impl Accumulator for Percentile {
    fn update_batch(&mut self, values: &[ArrayRef]) -> EngineResult<()> {
        match values[0].as_primitive::<Float64Type>() {
            all if values[0].null_count() == 0 => self.values.extend_from_slice(all.values()),
            some => self.values.extend(some.iter().flatten()),
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> EngineResult<()> {
        states[0].as_list::<i32>().iter().flatten().try_for_each(|values| self.update_batch(&[values]))
    }

    fn state(&mut self) -> EngineResult<Vec<ScalarValue>> {
        let values = Arc::new(Float64Array::from(std::mem::take(&mut self.values)));
        Ok(vec![SingleRowListArrayBuilder::new(values).build_list_scalar()])
    }

    fn evaluate(&mut self) -> EngineResult<ScalarValue> {
        let Some(last) = self.values.len().checked_sub(1) else { return Ok(ScalarValue::Float64(None)) };
        let place = self.share * last as f64;
        let (_, lower, above) = self.values.select_nth_unstable_by(place as usize, f64::total_cmp);
        let upper = above.iter().copied().reduce(f64::min).unwrap_or(*lower);
        Ok((*lower + (upper - *lower) * place.fract()).into())
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.values.capacity() * size_of::<f64>()
    }
}
