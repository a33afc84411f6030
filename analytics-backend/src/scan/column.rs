//! A column as queries work on it. Logs repeat themselves, so most columns have few values, and whatever depends on
//! one such column alone is worked out once for each.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, UInt16Array, UInt32Array};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use arrow::compute::{cast, max, min, take};
use arrow::datatypes::{DataType, Int32Type, Int64Type};

use super::Selection;
use crate::Error;

const MOST_VALUES: usize = 40 << 10;
/// If nearly all of so many first texts differ, the rest are not tried.
const SAMPLE: usize = 4096;

/// Text is `Utf8View`, so that no choice of rows copies it.
#[derive(Debug, Clone)]
pub enum Column {
    Plain(ArrayRef),
    /// Each row has the value at its code. Values may be NULL, equal, or of no row.
    Coded {
        codes: ScalarBuffer<u16>,
        values: ArrayRef,
    },
}

impl Column {
    /// In the form that takes least memory. Only [`Self::select`] may be used on it.
    pub(super) fn packed(array: ArrayRef) -> Self {
        let packed = match array.data_type() {
            DataType::Utf8View => Self::of_texts(&array),
            DataType::Int64 => Self::of_integers(array.as_primitive()),
            _ => None,
        };
        packed.unwrap_or(Self::Plain(array))
    }

    fn of_texts(array: &ArrayRef) -> Option<Self> {
        let (mut known, mut firsts, mut codes) =
            (ahash::AHashMap::new(), Vec::new(), Vec::with_capacity(array.len()));
        for (row, text) in array.as_string_view().iter().enumerate() {
            codes.push(*known.entry(text).or_insert_with(|| {
                firsts.push(row as u32);
                (firsts.len() - 1) as u16
            }));
            if firsts.len() > MOST_VALUES || row == SAMPLE && firsts.len() > SAMPLE / 16 * 15 {
                return None;
            }
        }
        let values = take(array, &UInt32Array::from(firsts), None).ok()?.as_string_view().gc();
        Some(Self::Coded { codes: codes.into(), values: Arc::new(values) })
    }

    fn of_integers(array: &Int64Array) -> Option<Self> {
        let (least, most) = (min(array)?, max(array)?);
        if most.abs_diff(least) >= MOST_VALUES.min(array.len() / 4) as u64 {
            i32::try_from(least).and(i32::try_from(most)).ok()?;
            return Some(Self::Plain(Arc::new(array.unary::<_, Int32Type>(|value| value as i32))));
        }
        let codes = array
            .iter()
            .map(|value| (value.map_or(most - least + 1, |value| value - least)) as u16)
            .collect();
        let values: Int64Array = (least..=most).map(Some).chain([None]).collect();
        Some(Self::Coded { codes, values: Arc::new(values) })
    }

    pub(super) fn select(&self, rows: &Selection) -> Result<Self, Error> {
        let selected = match (self, rows) {
            (_, Selection::All(_)) => self.clone(),
            (Self::Plain(array), Selection::Some(rows)) => Self::Plain(take(array, rows, None)?),
            (Self::Coded { codes, values }, Selection::Some(rows)) => {
                let codes = rows.values().iter().map(|row| codes[*row as usize]).collect();
                Self::Coded { codes, values: values.clone() }
            }
        };
        Ok(match selected {
            Self::Coded { ref codes, ref values } if codes.len() < values.len() => {
                Self::Plain(selected.plain()?)
            }
            Self::Plain(array) => Self::Plain(match array.data_type() {
                DataType::Int32 => {
                    Arc::new(array.as_primitive::<Int32Type>().unary::<_, Int64Type>(i64::from))
                }
                DataType::Utf8 => cast(&array, &DataType::Utf8View)?,
                _ => array,
            }),
            coded => coded,
        })
    }

    /// What a function of the column has to be applied to.
    pub fn values(&self) -> &ArrayRef {
        let (Self::Plain(values) | Self::Coded { values, .. }) = self;
        values
    }

    /// With others in the place of its [`Self::values`].
    #[must_use]
    pub fn with_values(&self, values: ArrayRef) -> Self {
        match self {
            Self::Plain(_) => Self::Plain(values),
            Self::Coded { codes, .. } => Self::Coded { codes: codes.clone(), values },
        }
    }

    /// A bit for each row, from one for each of its [`Self::values`].
    pub fn spread(&self, bits: BooleanBuffer) -> BooleanBuffer {
        let Self::Coded { codes, .. } = self else { return bits };
        match bits.count_set_bits() {
            0 => BooleanBuffer::new_unset(codes.len()),
            _ => {
                let truths: Vec<bool> = bits.iter().collect();
                BooleanBuffer::collect_bool(codes.len(), |row| truths[usize::from(codes[row])])
            }
        }
    }

    pub fn plain(&self) -> Result<ArrayRef, Error> {
        match self {
            Self::Plain(array) => Ok(array.clone()),
            Self::Coded { codes, values } => Ok(take(values, &UInt16Array::new(codes.clone(), None), None)?),
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.values().get_array_memory_size()
            + if let Self::Coded { codes, .. } = self { 2 * codes.len() } else { 0 }
    }
}
