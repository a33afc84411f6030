//! A query's way from its text to its rows.

use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{RecordBatch, StringViewArray};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::physical_plan::{ExecutionPlan, displayable, execute_stream};
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};

use super::bind::{Bound, bind};
use super::cursor::Cursor;
use super::engine::KEPT_BYTES;
use super::leaf::{Job, Leaf, LeafExec};
use super::lexed::Lexed;
use super::run::{Key, Meter, Pool, Progress, Run, Seat, copied, with_pauses};
use super::{Engine, Request, Type};
use crate::{Error, Logs, Logstore, Snapshot};

#[derive(Debug, Clone)]
pub struct Output {
    pub name: String,
    pub ty: Type,
}

/// Dropping it stops the query.
pub struct Answer {
    pub columns: Vec<Output>,
    batches: BoxStream<'static, Result<RecordBatch, Error>>,
    run: Arc<Run>,
    /// Its key in the cache, its rows so far and their bytes, for as long as it may be kept.
    kept: Option<(u128, Vec<RecordBatch>, usize)>,
    _seat: Seat,
}

/// What a query would read.
pub struct Estimate {
    pub rows: u64,
    /// A line for each mention of a logstore.
    pub scans: Vec<String>,
}

struct Planned {
    columns: Vec<Output>,
    bound: Arc<Bound>,
    run: Arc<Run>,
    is_explained: bool,
}

impl Request {
    pub(super) fn logstore(&self, logs: &Logs, name: &str) -> Result<Arc<Logstore>, Error> {
        logs.get(self.tenant, name).map_err(|_| {
            crate::Fault::UnknownTable.with(format!("Table '{}.{name}' doesn't exist", self.schema))
        })
    }
}

fn jobs(plan: &Arc<dyn ExecutionPlan>) -> Result<Vec<Arc<Job>>, Error> {
    let mut jobs = Vec::new();
    plan.apply(|node| {
        jobs.extend(node.downcast_ref::<LeafExec>().map(|leaf| leaf.job.clone()));
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(jobs)
}

impl Engine {
    /// Waits for a place among the tenant's queries, and then calls `admitted`.
    pub async fn query(
        self: &Arc<Self>,
        request: &Request,
        admitted: impl FnOnce(),
    ) -> Result<Answer, Error> {
        let (seat, meter) = self.admit(request).await?;
        admitted();
        let start = async {
            let planned = self.plan(request, &meter)?;
            let key = planned.result_key();
            let (batches, kept) = match key.and_then(|key| self.results.get(&key)) {
                Some(known) => (stream::iter(known.to_vec()).map(Ok).boxed(), None),
                None => (planned.execute().await?, key.map(|key| (key, Vec::new(), 0))),
            };
            Ok(Answer { columns: planned.columns, batches, run: planned.run, kept, _seat: seat })
        };
        meter.in_slices(start).await
    }

    /// The columns of its answer. Nothing runs.
    pub async fn describe(self: &Arc<Self>, request: &Request) -> Result<Vec<Output>, Error> {
        let (_seat, meter) = self.admit(request).await?;
        meter.in_slices(async { Ok(self.plan(request, &meter)?.columns) }).await
    }

    /// Only indexes are read.
    pub async fn estimate(self: &Arc<Self>, request: &Request) -> Result<Estimate, Error> {
        let (_seat, meter) = self.admit(request).await?;
        let estimate = async {
            let mut estimate = Estimate { rows: 0, scans: Vec::new() };
            for job in jobs(&self.plan(request, &meter)?.physical().await?)? {
                estimate.rows += job.rows_to_read().await?;
                estimate.scans.push(format!("{job:?}"));
            }
            Ok(estimate)
        };
        meter.in_slices(estimate).await
    }

    async fn admit(&self, request: &Request) -> Result<(Seat, Arc<Meter>), Error> {
        let tenant = self.tenant(request.tenant);
        Ok((
            tenant.admit(&request.limits).await?,
            Meter::new(self.gate.clone(), tenant.served.clone(), request.limits.work).into(),
        ))
    }

    /// `None` if a logstore has been replaced or has got a field since the plan was made.
    fn snapshots(&self, tenant: u64, bound: &Bound) -> Option<Vec<Snapshot>> {
        let current = bound.logstores.iter().map(|mention| {
            let snapshot = self
                .logs
                .get(tenant, &mention.name)
                .ok()
                .filter(|logstore| logstore.id == mention.id)?
                .snapshot();
            Arc::ptr_eq(&snapshot.fields, &mention.fields).then_some(snapshot)
        });
        current.collect()
    }

    fn plan(self: &Arc<Self>, request: &Request, meter: &Arc<Meter>) -> Result<Planned, Error> {
        let mut cursor = Cursor::new(request, &request.parameters);
        let is_explained = cursor.eat("EXPLAIN") || cursor.eat("DESCRIBE") || cursor.eat("DESC");
        let lexed = Lexed::new(cursor, (self.logs.options().clock)())?;
        let known = self
            .plans
            .get(&lexed.key.value())
            .and_then(|bound| Some((self.snapshots(request.tenant, &bound)?, bound)));
        let (snapshots, bound) = match known {
            Some(known) => known,
            None => {
                let (mut bound, snapshots) = bind(&lexed, &self.logs)?;
                bound.plan = self.planner.optimize(&bound.plan)?;
                let bound = Arc::new(bound);
                self.plans.put(lexed.key.value(), bound.clone(), bound.bytes);
                (snapshots, bound)
            }
        };
        let columns =
            bound.results.iter().map(|(heading, ty)| Output { name: heading.text(&lexed).into(), ty: *ty });
        let columns = if is_explained {
            vec![Output { name: "EXPLAIN".into(), ty: Type::TEXT }]
        } else {
            columns.collect()
        };
        let Lexed { mut key, slots, searches, .. } = lexed;
        searches.hash(&mut key);
        for mention in &bound.logstores {
            // Fields are only ever added or widened.
            (mention.id, mention.fields.iter().map(|field| field.kind as u8).collect::<Vec<_>>())
                .hash(&mut key);
        }
        let run = Run {
            engine: self.clone(),
            settings: request.settings.clone(),
            limits: request.limits,
            meter: meter.clone(),
            pool: Arc::new(Pool::new(
                (self.tenant(request.tenant).memory.clone(), request.limits.memory),
                self.memory.clone(),
            )),
            key: key.short(),
            slots,
            searches,
            snapshots,
            names: bound.logstores.iter().map(|mention| mention.name.clone()).collect(),
            caches_results: request.settings.switches.log_result_cache && !bound.is_volatile,
            counts: Default::default(),
        };
        Ok(Planned { columns, bound, run: run.into(), is_explained })
    }
}

impl Planned {
    fn result_key(&self) -> Option<u128> {
        let mut key = (self.run.caches_results && !self.is_explained).then(|| self.run.key.clone())?;
        self.bound.slots.iter().for_each(|slot| key.add(&self.run.slots[*slot].1));
        self.run.snapshots.iter().for_each(|snapshot| snapshot.version().hash(&mut key));
        Some(key.value())
    }

    async fn physical(&self) -> Result<Arc<dyn ExecutionPlan>, Error> {
        let run = &self.run;
        let with_values = |plan| match plan {
            // A leaf fills its slots itself, since its keys depend on them.
            LogicalPlan::TableScan(mut scan) => {
                if let Some(leaf) = source_as_provider(&scan.source)?.downcast_ref::<Leaf>() {
                    scan.source = provider_as_source(Arc::new(leaf.for_run(run.clone())));
                }
                Ok(Transformed::yes(LogicalPlan::TableScan(scan)))
            }
            _ if self.bound.slots.is_empty() => Ok(Transformed::no(plan)),
            _ => {
                let names = NamePreserver::new(&plan);
                plan.map_expressions(|expr| {
                    let name = names.save(&expr);
                    Ok(Transformed::yes(name.restore(run.fill(expr, &mut Key::new())?)))
                })
            }
        };
        let plan = self.bound.plan.clone().transform_up_with_subqueries(with_values)?.data;
        Ok(DefaultPhysicalPlanner::default().create_physical_plan(&plan, &run.engine.planner).await?)
    }

    async fn execute(&self) -> Result<BoxStream<'static, Result<RecordBatch, Error>>, Error> {
        let plan = self.physical().await?;
        if self.is_explained {
            let lines =
                StringViewArray::from_iter_values(displayable(&*plan).indent(false).to_string().lines());
            return Ok(stream::iter([Ok(RecordBatch::try_from_iter([("", Arc::new(lines) as _)])?)]).boxed());
        }
        Ok(execute_stream(with_pauses(plan)?, self.run.engine.context(self.run.pool.clone()))?
            .err_into()
            .boxed())
    }
}

impl Answer {
    /// The next rows. Read them with [`super::Datum::at`].
    pub async fn next(&mut self) -> Result<Option<RecordBatch>, Error> {
        let Some(batch) = self.run.meter.in_slices(self.batches.try_next()).await? else {
            // Rows under a LIMIT can end before their leaf has had its say.
            self.run.check_complete()?;
            if let Some((key, batches, bytes)) = self.kept.take().filter(|_| self.progress().is_complete()) {
                self.run.engine.results.put(key, batches.into(), bytes);
            }
            return Ok(None);
        };
        if let Some((_, batches, bytes)) = &mut self.kept {
            let copy = copied(&batch)?;
            *bytes += copy.get_array_memory_size();
            batches.push(copy);
        }
        self.kept.take_if(|(.., bytes)| *bytes > KEPT_BYTES / 8);
        Ok(Some(batch))
    }

    pub fn progress(&self) -> Progress {
        self.run.progress()
    }

    /// Its time on all threads.
    pub fn work(&self) -> Duration {
        self.run.meter.work()
    }
}
