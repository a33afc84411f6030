//! Builds, reads and widens Arrow columns.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::array::{Array, ArrayRef, RecordBatch, new_null_array};
use arrow::array::{ArrayBuilder, BooleanBuilder, Float64Builder, Int64Builder, StringBuilder};
use arrow::datatypes::{DataType, SchemaRef};
use arrow::datatypes::{Float64Type, Int64Type, TimestampNanosecondType};

use super::{Fields, Kind, Rows, Value, folded};
use crate::{Error, Time};

/// A column that widens when a value needs it.
pub enum Column {
    Boolean(BooleanBuilder),
    Integer(Int64Builder),
    Float(Float64Builder),
    Text(StringBuilder),
}

impl Column {
    /// It reserves nothing, since most writes have few rows.
    pub fn new(data_type: &DataType) -> Self {
        match data_type {
            DataType::Boolean => Self::Boolean(BooleanBuilder::with_capacity(0)),
            DataType::Int64 => Self::Integer(Int64Builder::with_capacity(0)),
            DataType::Float64 => Self::Float(Float64Builder::with_capacity(0)),
            _ => Self::Text(StringBuilder::with_capacity(0, 0)),
        }
    }

    fn of(array: &dyn Array, data_type: &DataType) -> Self {
        let mut column = Self::new(data_type);
        (0..array.len()).for_each(|row| value_at(array, row).iter().for_each(|value| column.put(row, value)));
        column.pad(array.len());
        column
    }

    fn builder(&mut self) -> &mut dyn ArrayBuilder {
        match self {
            Self::Boolean(builder) => builder,
            Self::Integer(builder) => builder,
            Self::Float(builder) => builder,
            Self::Text(builder) => builder,
        }
    }

    pub fn widen(&mut self, kind: Kind) {
        *self = Self::of(&self.builder().finish(), &kind.data_type());
    }

    fn pad(&mut self, rows: usize) {
        let missing = rows - self.builder().len();
        match self {
            _ if missing == 0 => {}
            Self::Boolean(builder) => builder.append_nulls(missing),
            Self::Integer(builder) => builder.append_nulls(missing),
            Self::Float(builder) => builder.append_nulls(missing),
            Self::Text(builder) => builder.append_nulls(missing),
        }
    }

    /// For a `row` past all so far, and a value that the column is wide enough for.
    pub fn put(&mut self, row: usize, value: &Value<'_>) {
        self.pad(row);
        match (self, value) {
            (Self::Text(builder), value) => builder.append_value(value.text()),
            (Self::Boolean(builder), Value::Boolean(truth)) => builder.append_value(*truth),
            (Self::Integer(builder), Value::Integer(integer)) => builder.append_value(*integer),
            (Self::Float(builder), Value::Integer(integer)) => builder.append_value(*integer as f64),
            (Self::Float(builder), Value::Float(float)) => builder.append_value(*float),
            _ => unreachable!("a column is widened before it gets a value of another kind"),
        }
    }

    pub fn finish(mut self, rows: usize) -> ArrayRef {
        self.pad(rows);
        let mut array = self.builder().finish();
        array.shrink_to_fit();
        array
    }
}

pub fn value_at(array: &dyn Array, row: usize) -> Option<Value<'_>> {
    array.is_valid(row).then(|| match array.data_type() {
        DataType::Boolean => Value::Boolean(array.as_boolean().value(row)),
        DataType::Int64 => Value::Integer(array.as_primitive::<Int64Type>().value(row)),
        DataType::Float64 => Value::Float(array.as_primitive::<Float64Type>().value(row)),
        DataType::Utf8View => Value::Text(array.as_string_view().value(row).into()),
        _ => Value::Text(array.as_string::<i32>().value(row).into()),
    })
}

pub fn times(batch: &RecordBatch) -> &[Time] {
    batch.column(0).as_primitive::<TimestampNanosecondType>().values()
}

/// In any letter case.
pub fn column<'a>(batch: &'a RecordBatch, name: &str) -> Option<&'a ArrayRef> {
    let (name, mut fields) = (folded(name), batch.schema_ref().fields().iter());
    fields.position(|field| folded(field.name()) == name).map(|position| batch.column(position))
}

pub fn widened(array: &dyn Array, data_type: &DataType) -> ArrayRef {
    Column::of(array, data_type).finish(array.len())
}

/// The first and the last.
pub fn span(times: &[Time]) -> RangeInclusive<Time> {
    let (first, last) =
        times.iter().fold((Time::MAX, Time::MIN), |(first, last), time| (first.min(*time), last.max(*time)));
    first..=last
}

/// The columns of `schema`, which are at least as wide as those of `batch`, and NULL where that has none.
pub fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, Error> {
    let names = batch.schema_ref().fields().iter().map(|field| folded(field.name()));
    let columns: ahash::AHashMap<_, _> = names.zip(batch.columns()).collect();
    let conformed = schema.fields().iter().map(|field| match columns.get(&folded(field.name())) {
        Some(array) if array.data_type() == field.data_type() => Arc::clone(array),
        Some(array) => widened(array, field.data_type()),
        None => new_null_array(field.data_type(), batch.num_rows()),
    });
    Ok(RecordBatch::try_new(schema.clone(), conformed.collect())?)
}

pub fn joined(all: &[&Rows]) -> Result<Rows, Error> {
    let mut fields = Fields::default();
    all.iter().for_each(|rows| fields.add_all(&rows.fields));
    let schema = fields.schema();
    let batches = all.iter().map(|rows| conform(&rows.batch, &schema)).collect::<Result<Vec<_>, _>>()?;
    Ok(Rows::new(arrow::compute::concat_batches(&schema, &batches)?, fields.into()))
}
