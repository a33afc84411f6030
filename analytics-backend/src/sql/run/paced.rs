//! A join can work for minutes on one batch of its input, so it gets small ones, and pauses between its results.
//! A window keeps its input without reserving memory, so that is done for it here.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::Result as EngineResult;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, replace_children_if_necessary,
};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};

use super::{BATCH_ROWS, pace, slices};

/// For a join that may try each of them with all of its other side, and keep none.
const PROBING_ROWS: usize = 64;

#[derive(Debug)]
struct Paced {
    input: Arc<dyn ExecutionPlan>,
    rows: usize,
    is_kept: bool,
}

pub fn with_pauses(plan: Arc<dyn ExecutionPlan>) -> EngineResult<Arc<dyn ExecutionPlan>> {
    let wrap = |node: Arc<dyn ExecutionPlan>| {
        let mut inputs: Vec<_> = node.children().into_iter().cloned().collect();
        let is_window = node.is::<WindowAggExec>() || node.is::<BoundedWindowAggExec>();
        if is_window {
            inputs[0] = Arc::new(Paced { input: inputs[0].clone(), rows: BATCH_ROWS, is_kept: true });
        } else if inputs.len() < 2 && !node.is::<SortExec>() {
            return Ok(Transformed::no(node));
        }
        if node.is::<NestedLoopJoinExec>()
            || node.downcast_ref::<HashJoinExec>().is_some_and(|join| join.filter().is_some())
        {
            inputs[1] = Arc::new(Paced { input: inputs[1].clone(), rows: PROBING_ROWS, is_kept: false });
        }
        Ok(Transformed::yes(Arc::new(Paced {
            input: replace_children_if_necessary(node, inputs)?,
            rows: BATCH_ROWS,
            is_kept: false,
        }) as _))
    };
    Ok(plan.transform_up(wrap)?.data)
}

impl DisplayAs for Paced {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for Paced {
    fn name(&self) -> &str {
        "Paced"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> EngineResult<TreeNodeRecursion>,
    ) -> EngineResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut inputs: Vec<Arc<dyn ExecutionPlan>>,
    ) -> EngineResult<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { input: inputs.remove(0), ..*self }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> EngineResult<SendableRecordBatchStream> {
        let (memory, rows, is_kept) =
            (MemoryConsumer::new("window").register(context.memory_pool()), self.rows, self.is_kept);
        let reserve = move |batch: RecordBatch| {
            memory.try_grow(if is_kept { batch.get_array_memory_size() } else { 0 }).map(|()| batch)
        };
        let input = self.input.execute(partition, context)?.map(move |batch| batch.and_then(&reserve));
        let paced = input
            .map_ok(move |batch| stream::iter(slices(batch, rows)).then(|slice| pace().map(|()| Ok(slice))));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), paced.try_flatten())))
    }
}
