//! Numbers the groups among a chunk's rows. For coded columns that takes no hashing.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::logical_expr::EmitTo;
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupClustering;

use crate::Error;
use crate::scan::Column;

/// Up to so many pairs of a group and a value are looked up by their place in a table.
const TABLE_SIZE: usize = 1 << 18;

pub fn interner(types: impl IntoIterator<Item = DataType>) -> Result<Box<dyn GroupValues>, Error> {
    let fields: Vec<_> = types.into_iter().map(|data_type| Field::new("", data_type, true)).collect();
    Ok(new_group_values(Arc::new(Schema::new(fields)), &GroupClustering::None)?)
}

/// A number for each value, and the different values.
fn numbered(values: &ArrayRef) -> Result<(Vec<usize>, ArrayRef), Error> {
    let (mut known, mut numbers) = (interner([values.data_type().clone()])?, Vec::new());
    known.intern(std::slice::from_ref(values), &mut numbers)?;
    Ok((numbers, known.emit(EmitTo::All)?.remove(0)))
}

pub struct Numbering {
    /// Of each row.
    pub groups: Vec<usize>,
    pub count: usize,
    /// For each key so far, its value in each group.
    pub keys: Vec<ArrayRef>,
}

impl Numbering {
    /// All in one group.
    pub fn new(rows: usize) -> Self {
        Self { groups: vec![0; rows], count: 1, keys: Vec::new() }
    }

    /// Splits the groups by one more key. A stored column's values differ already; those of a formula need not.
    pub fn split(&mut self, key: &Column, is_stored: bool) -> Result<(), Error> {
        match key {
            Column::Coded { codes, values } if is_stored => {
                self.split_by(codes.iter().map(|code| usize::from(*code)), values)
            }
            Column::Coded { codes, values } => {
                let (numbers, values) = numbered(values)?;
                self.split_by(codes.iter().map(|code| numbers[usize::from(*code)]), &values)
            }
            Column::Plain(values) => match numbered(values)? {
                (groups, values) if self.keys.is_empty() => {
                    *self = Self { groups, count: values.len(), keys: vec![values] };
                    Ok(())
                }
                (numbers, values) => self.split_by(numbers.into_iter(), &values),
            },
        }
    }

    fn split_by(&mut self, places: impl Iterator<Item = usize>, values: &ArrayRef) -> Result<(), Error> {
        let (width, mut old, mut chosen) = (values.len(), Vec::new(), Vec::new());
        let mut add = |group: usize, place: usize| {
            old.push(group as u32);
            chosen.push(place as u32);
            old.len() as u32 - 1
        };
        if self.count * width <= TABLE_SIZE {
            let mut table = vec![u32::MAX; self.count * width];
            for (group, place) in self.groups.iter_mut().zip(places) {
                let entry = &mut table[*group * width + place];
                if *entry == u32::MAX {
                    *entry = add(*group, place);
                }
                *group = *entry as usize;
            }
        } else {
            let mut table = ahash::AHashMap::with_capacity(self.groups.len());
            for (group, place) in self.groups.iter_mut().zip(places) {
                *group = *table.entry(*group * width + place).or_insert_with(|| add(*group, place)) as usize;
            }
        }
        self.count = old.len();
        self.keys = arrow::compute::take_arrays(&self.keys, &UInt32Array::from(old), None)?;
        self.keys.push(take(values, &UInt32Array::from(chosen), None)?);
        Ok(())
    }
}
