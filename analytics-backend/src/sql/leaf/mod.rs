//! Where a plan meets a logstore. A leaf filters, and may also group or keep the first rows of an order.
//!
//! It does so for each chunk apart, on all threads, and keeps each chunk's result in a cache. So a window that has
//! moved costs only its edges, and a query that met a limit goes on where it stopped.

mod bounds;
mod formula;
mod groups;
mod job;
mod numbering;
mod operator;
mod rows;

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Column, DFSchema, Result as EngineResult};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{
    Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, SortExpr, TableProviderFilterPushDown, TableType,
};
use datafusion::physical_plan::ExecutionPlan;
pub use formula::constant;
pub use job::Job;
pub use operator::LeafExec;

use super::run::Run;
use super::values::Type;
use crate::Error;
use crate::scan::Source;

/// The column that [`GroupKey::collated`] reads.
pub const SPELLING: &str = "spelling";
/// More first rows than this are left to DataFusion's sort.
const MOST_FIRST_ROWS: usize = 10_000;

#[derive(Debug, Clone)]
pub enum Input {
    Stored(Source),
    /// Whether the query's search of this number finds the row.
    Search(usize),
}

#[derive(Debug, Clone)]
pub struct GroupKey {
    pub value: Expr,
    /// What makes different values one group.
    pub collated: Option<Expr>,
}

#[derive(Debug, Clone)]
enum Shape {
    Rows,
    First(Vec<SortExpr>, usize),
    /// It gives the keys, a spelling for each that is collated, and the aggregates.
    Groups(Vec<GroupKey>, Vec<Expr>),
}

#[derive(Debug, Clone)]
pub struct Leaf {
    /// No other in its plan has the same.
    name: String,
    /// Its place among the plan's logstores.
    logstore: usize,
    inputs: Arc<[Input]>,
    /// Of the inputs.
    schema: SchemaRef,
    output: SchemaRef,
    pub filters: Vec<Expr>,
    shape: Shape,
    /// A plan in the cache has none.
    run: Option<Arc<Run>>,
}

/// If `expr` is a call of the function `name`.
pub fn argument_of<'a>(expr: &'a Expr, name: &str) -> Option<&'a Expr> {
    if let Expr::ScalarFunction(call) = expr {
        call.args.first().filter(|_| call.name() == name)
    } else {
        None
    }
}

impl Leaf {
    /// Each input comes with the name and the type of its column.
    pub fn new(name: String, logstore: usize, inputs: Vec<(String, Type, Input)>) -> Self {
        let fields = inputs.iter().map(|(name, ty, _)| Field::new(name, ty.data_type(), true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let inputs = inputs.into_iter().map(|(.., input)| input).collect();
        Self {
            name,
            logstore,
            inputs,
            output: schema.clone(),
            schema,
            filters: Vec::new(),
            shape: Shape::Rows,
            run: None,
        }
    }

    pub fn can_evaluate(expr: &Expr) -> bool {
        let is_nested = |expr: &Expr| {
            Ok(matches!(
                expr,
                Expr::ScalarSubquery(_)
                    | Expr::Exists(_)
                    | Expr::InSubquery(_)
                    | Expr::OuterReferenceColumn(..)
            ))
        };
        expr.exists(is_nested).is_ok_and(|is_nested| !is_nested)
    }

    pub fn can_aggregate(call: &Expr) -> bool {
        matches!(call, Expr::AggregateFunction(call) if call.func.name() != "array_agg")
            && Self::can_evaluate(call)
    }

    /// Lets it leave out the rows after the first so many of an order.
    pub fn keep_first(&mut self, order: &[SortExpr], count: usize) {
        if count <= MOST_FIRST_ROWS
            && order.iter().all(|sort| Self::can_evaluate(&sort.expr) && !sort.expr.is_volatile())
        {
            self.shape = Shape::First(order.to_vec(), count);
        }
    }

    pub fn into_plan(self) -> Result<LogicalPlanBuilder, Error> {
        Ok(LogicalPlanBuilder::scan(self.name.clone(), provider_as_source(Arc::new(self)), None)?)
    }

    /// `names` are those of the columns that it is to give.
    pub fn into_groups(
        self,
        keys: Vec<GroupKey>,
        aggregates: Vec<Expr>,
        names: Vec<String>,
    ) -> Result<LogicalPlan, Error> {
        let schema = DFSchema::try_from_qualified_schema(&*self.name, &self.schema)?;
        let spellings = keys.iter().filter(|key| key.collated.is_some());
        let exprs = keys.iter().chain(spellings).map(|key| &key.value).chain(&aggregates);
        let fields =
            exprs.zip(&names).map(|(expr, name)| Ok(Field::new(name, expr.get_type(&schema)?, true)));
        let (output, table) =
            (Schema::new(fields.collect::<EngineResult<Vec<_>>>()?).into(), self.name.clone());
        let unqualified = names.iter().map(|name| Expr::Column(Column::new(Some(&*table), name)).alias(name));
        Ok(Self { output, shape: Shape::Groups(keys, aggregates), ..self }
            .into_plan()?
            .project(unqualified)?
            .build()?)
    }

    #[must_use]
    pub fn for_run(&self, run: Arc<Run>) -> Self {
        Self { run: Some(run), ..self.clone() }
    }

    fn input_of(&self, expr: &Expr) -> Option<&Input> {
        self.inputs.get(self.schema.index_of(&expr.try_as_col()?.name).ok()?)
    }
}

#[async_trait]
impl TableProvider for Leaf {
    fn schema(&self) -> SchemaRef {
        self.output.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> EngineResult<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match self.shape {
            Shape::Rows if Self::can_evaluate(filter) => TableProviderFilterPushDown::Exact,
            _ => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        _: &dyn Session,
        columns: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> EngineResult<Arc<dyn ExecutionPlan>> {
        let columns = columns.map_or_else(|| (0..self.output.fields().len()).collect(), <[usize]>::to_vec);
        Ok(Arc::new(LeafExec::new(Job::new(self, filters, columns, limit)?)))
    }
}
