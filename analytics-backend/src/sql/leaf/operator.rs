//! A leaf as an operator of DataFusion's.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result as EngineResult, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, Partitioning, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt, TryStreamExt};

use super::Job;
use super::job::Work;
use crate::Error;
use crate::sql::run::{BATCH_ROWS, copied, pace, slices};

/// What a search, a filter or a grouping is taken to leave: one row in so many.
const GUESSED_SHARE: usize = 10;

#[derive(Debug)]
pub struct LeafExec {
    pub job: Arc<Job>,
    properties: Arc<PlanProperties>,
}

impl LeafExec {
    pub fn new(job: Job) -> Self {
        let order = EquivalenceProperties::new(job.output.clone());
        let properties = PlanProperties::new(
            order,
            Partitioning::UnknownPartitioning(1),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self {
            job: job.into(),
            properties: properties.with_scheduling_type(SchedulingType::Cooperative).into(),
        }
    }
}

async fn batches(job: Arc<Job>) -> Result<BoxStream<'static, Result<RecordBatch, Error>>, Error> {
    Ok(match &job.work {
        Work::Groups(groups) => stream::iter([Ok(groups.run(&job).await?)]).boxed(),
        Work::First(first) => first.run(&job).await?,
        Work::Rows(_) => {
            let run = job.run.clone();
            let verdict = stream::once(async move { run.check_complete() })
                .filter_map(async |verdict| verdict.err().map(Err));
            job.pieces().map_ok(|piece| piece.batch).chain(verdict).boxed()
        }
    })
}

impl DisplayAs for LeafExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.job)
    }
}

impl ExecutionPlan for LeafExec {
    fn name(&self) -> &str {
        "Logstore"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> EngineResult<TreeNodeRecursion>,
    ) -> EngineResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> EngineResult<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    /// So that a join keeps its smaller side in memory.
    fn partition_statistics(&self, _: Option<usize>) -> EngineResult<Arc<Statistics>> {
        let rows = self.job.rows_in_time() as usize / if self.job.gives_all() { 1 } else { GUESSED_SHARE };
        Ok(Statistics::new_unknown(&self.job.output).with_num_rows(Precision::Inexact(rows)).into())
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> EngineResult<SendableRecordBatchStream> {
        let whole = stream::once(batches(self.job.clone())).try_flatten();
        // DataFusion counts all of a buffer for each slice of it that it holds.
        let cut = |batch: RecordBatch| {
            let is_whole = batch.num_rows() <= BATCH_ROWS;
            stream::iter(slices(batch, BATCH_ROWS))
                .then(move |slice| pace().map(move |()| if is_whole { Ok(slice) } else { copied(&slice) }))
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.job.output.clone(),
            whole.map_ok(cut).try_flatten().err_into(),
        )))
    }
}
