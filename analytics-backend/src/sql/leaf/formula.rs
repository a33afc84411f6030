//! An expression, ready for the chunks of a logstore.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};

use super::Input;
use crate::Error;
use crate::scan::{Chunk, Column, Selection};
use crate::search::Matcher;

pub struct Formula {
    expr: Arc<dyn PhysicalExpr>,
    /// Of the columns that it reads.
    schema: SchemaRef,
    /// Their places among the leaf's inputs.
    pub inputs: Vec<usize>,
    is_volatile: bool,
    pub is_column: bool,
}

/// A chunk, with what it takes to give a leaf's inputs.
pub struct Reading {
    pub chunk: Chunk,
    pub inputs: Arc<[Input]>,
    /// For those that are searches, by their places.
    pub matchers: Arc<[(usize, Matcher)]>,
}

/// The value of an expression that reads no column.
pub fn constant(expr: &Expr) -> Result<ScalarValue, Error> {
    match expr {
        Expr::Literal(value, _) => Ok(value.clone()),
        _ => Ok(ScalarValue::try_from_array(
            &Formula::new(expr.clone(), &Schema::empty())?.apply(Vec::new(), 1)?,
            0,
        )?),
    }
}

impl Formula {
    pub fn new(expr: Expr, all: &Schema) -> Result<Self, Error> {
        let mut inputs = expr
            .column_refs()
            .iter()
            .map(|column| all.index_of(&column.name))
            .collect::<Result<Vec<_>, _>>()?;
        inputs.sort_unstable();
        inputs.dedup();
        let schema = Arc::new(all.project(&inputs)?);
        let unqualify = |expr| match expr {
            Expr::Column(column) => {
                Ok(Transformed::yes(Expr::Column(datafusion::common::Column::new_unqualified(column.name))))
            }
            other => Ok(Transformed::no(other)),
        };
        let expr = expr.transform(unqualify)?.data;
        let (is_volatile, is_column) = (expr.is_volatile(), matches!(expr, Expr::Column(_)));
        let expr = create_physical_expr(
            &expr,
            &DFSchema::try_from(schema.clone())?,
            &ExecutionProps::new(),
            &Default::default(),
        )?;
        Ok(Self { expr, schema, inputs, is_volatile, is_column })
    }

    pub fn data_type(&self) -> Result<DataType, Error> {
        Ok(self.expr.data_type(&self.schema)?)
    }

    pub fn apply(&self, columns: Vec<ArrayRef>, rows: usize) -> Result<ArrayRef, Error> {
        let batch = RecordBatch::try_new_with_options(
            self.schema.clone(),
            columns,
            &RecordBatchOptions::new().with_row_count(Some(rows)),
        )?;
        Ok(self.expr.evaluate(&batch)?.into_array(rows)?)
    }

    pub async fn evaluate(&self, reading: &Reading, rows: &Selection) -> Result<Column, Error> {
        let mut columns = Vec::with_capacity(self.inputs.len());
        for input in &self.inputs {
            columns.push(reading.input(*input, rows).await?);
        }
        crate::sql::run::pace().await;
        match &columns[..] {
            [column] if self.is_column => return Ok(column.clone()),
            // An error may be that of a value which none of these rows has.
            [column @ Column::Coded { values, .. }]
                if !self.is_volatile
                    && let Ok(results) = self.apply(vec![values.clone()], values.len()) =>
            {
                return Ok(column.with_values(results));
            }
            _ => {}
        }
        Ok(Column::Plain(
            self.apply(columns.iter().map(Column::plain).collect::<Result<_, _>>()?, rows.len())?,
        ))
    }
}

impl Reading {
    pub async fn input(&self, place: usize, rows: &Selection) -> Result<Column, Error> {
        if let Input::Stored(source) = &self.inputs[place] {
            return self.chunk.column(source, rows).await;
        }
        let (_, matcher) = self
            .matchers
            .iter()
            .find(|(at, _)| *at == place)
            .ok_or_else(|| Error::storage("a search was not prepared"))?;
        let found = matcher.among(&self.chunk, BooleanBuffer::new_set(self.chunk.rows as usize)).await?;
        let chosen = BooleanBuffer::collect_bool(rows.len(), |at| found.value(rows.row(at) as usize));
        Ok(Column::Plain(Arc::new(BooleanArray::new(chosen, None))))
    }
}
