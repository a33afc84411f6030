//! Gathers rows of any shape into columns.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, TimestampNanosecondArray};

use super::column::Column;
use super::fields::check_name;
use super::{Fields, Kind, Rows, Value, folded};
use crate::{Clock, Definition, Error, Time, limits};

/// A write is full at any of these. A cell takes room even if its row lacks the field.
const ROWS: usize = 8192;
const BYTES: usize = 4 << 20;
const CELLS: usize = 1 << 19;

pub type Values<'a> = Vec<(Cow<'a, str>, Value<'a>)>;

/// What a field makes of a value of another kind.
#[derive(Clone, Copy)]
enum Leaning {
    None,
    /// It has only had numbers, and takes `"200"` for one.
    ToNumbers,
    Declared(Kind),
}

pub struct RowsBuilder {
    declared: Fields,
    /// What the logstore calls its time, besides `_time`.
    pub(crate) time_name: Option<String>,
    clock: Clock,
    /// The rows that had no time of their own, and got that of their arrival.
    pub stamped: u64,
    /// The logstore's, with those of the rows so far.
    known: Fields,
    /// Rows before this are past the TTL.
    earliest: Time,
    fields: Fields,
    columns: Vec<Column>,
    times: Vec<Time>,
    bytes: usize,
    /// The column of each value of the last row, since the next usually has the same.
    last_shape: Vec<usize>,
    last_leanings: Vec<Leaning>,
}

impl RowsBuilder {
    pub(crate) fn new(definition: Definition, clock: Clock) -> Self {
        let earliest = definition.earliest(clock());
        let Definition { fields: known, declared, time_name, .. } = definition;
        let (fields, columns, times, last_shape, last_leanings) = Default::default();
        Self {
            declared,
            time_name,
            clock,
            stamped: 0,
            known,
            earliest,
            fields,
            columns,
            times,
            bytes: 0,
            last_shape,
            last_leanings,
        }
    }

    /// About what its rows will take.
    pub fn bytes(&self) -> usize {
        self.bytes + 8 * self.times.len() * (1 + self.columns.len())
    }

    pub fn is_full(&self) -> bool {
        self.times.len() >= ROWS || self.bytes >= BYTES || self.times.len() * self.columns.len() >= CELLS
    }

    /// A row that is refused leaves no trace.
    pub fn push(
        &mut self,
        own_time: Option<Time>,
        row: &mut [(Cow<'_, str>, Value<'_>)],
    ) -> Result<(), Error> {
        let time = own_time.unwrap_or_else(&*self.clock);
        if time < self.earliest {
            return Err(Error::Invalid("its time is already past the logstore's TTL".into()));
        }
        let length = |value: &Value<'_>| if value.kind().is_text() { value.text().len() } else { 0 };
        let bytes = row.iter().map(|(_, value)| length(value)).sum();
        limits::check("the size of a row", bytes, limits::LINE_BYTES)?;
        let last_names = self.last_shape.iter().map(|position| &*self.fields[*position].name);
        if last_names.eq(row.iter().map(|(name, _)| &**name)) {
            lean(row, &self.last_leanings)?;
        } else {
            let leanings: Vec<_> = row.iter().map(|(name, _)| self.leaning(name)).collect();
            lean(row, &leanings)?;
            self.take_shape(row)?;
            self.last_leanings = leanings;
        }
        self.stamped += u64::from(own_time.is_none());
        for ((name, value), &position) in row.iter().zip(&self.last_shape) {
            let (column, kind) = (&mut self.columns[position], self.fields[position].kind);
            if kind.with(value.kind()) != kind {
                self.fields.add(name, value.kind());
                column.widen(self.fields[position].kind);
            }
            column.put(self.times.len(), value);
        }
        self.times.push(time);
        self.bytes += bytes;
        Ok(())
    }

    /// Gives the logstore a field that it lacks, even if no row has it.
    pub(crate) fn include(&mut self, name: &str, kind: Kind) {
        if self.known.get(name).is_none() {
            self.add_column(name, kind);
        }
    }

    fn add_column(&mut self, name: &str, kind: Kind) -> usize {
        self.known.add(name, kind);
        self.columns.push(Column::new(&kind.data_type()));
        self.fields.add(name, kind)
    }

    fn leaning(&self, name: &str) -> Leaning {
        match (self.declared.get(name), self.known.get(name).map(|field| field.kind)) {
            (Some(field), _) => Leaning::Declared(field.kind),
            (_, Some(Kind::Integer | Kind::LongInteger | Kind::Float)) => Leaning::ToNumbers,
            _ => Leaning::None,
        }
    }

    fn take_shape(&mut self, row: &[(Cow<'_, str>, Value<'_>)]) -> Result<(), Error> {
        let new = row.iter().filter(|(name, _)| self.known.position(name).is_none()).count();
        limits::check("the number of the logstore's fields", self.known.len() + new, limits::FIELDS)?;
        let mut names = ahash::AHashSet::with_capacity(row.len());
        for (name, _) in row {
            check_name(name)?;
            if !names.insert(folded(name))
                || self.time_name.as_ref().is_some_and(|time| folded(time) == folded(name))
            {
                return Err(Error::Invalid(format!(
                    "it has the field `{name}` twice; letter case does not count"
                )));
            }
        }
        self.last_shape.clear();
        for (name, value) in row {
            let position = self.fields.position(name).unwrap_or_else(|| self.add_column(name, value.kind()));
            self.last_shape.push(position);
        }
        Ok(())
    }

    /// Takes the rows so far.
    pub fn finish(&mut self) -> Rows {
        let (fields, times) = (std::mem::take(&mut self.fields), std::mem::take(&mut self.times));
        (self.bytes, self.last_shape) = (0, Vec::new());
        let count = times.len();
        let others = self.columns.drain(..).map(|column| column.finish(count));
        let columns = [Arc::new(TimestampNanosecondArray::from(times)) as ArrayRef].into_iter().chain(others);
        let batch =
            RecordBatch::try_new(fields.schema(), columns.collect()).expect("each field has its column");
        Rows::new(batch, fields.into())
    }
}

fn lean(row: &mut [(Cow<'_, str>, Value<'_>)], leanings: &[Leaning]) -> Result<(), Error> {
    for ((name, value), leaning) in row.iter_mut().zip(leanings) {
        match (*leaning, &*value) {
            (Leaning::ToNumbers, Value::Text(text)) => {
                if let Some(number) = Value::of_plain_number(text) {
                    *value = number;
                }
            }
            (Leaning::Declared(kind), _) if value.kind() != kind => {
                let wanted = if kind == Kind::Float { "a number" } else { "an integer" };
                let unfit = || {
                    Error::Invalid(format!(
                        "its `{name}` is not {wanted}, which the column was declared to hold"
                    ))
                };
                *value = value.declared_as(kind).ok_or_else(unfit)?;
            }
            _ => {}
        }
    }
    Ok(())
}
