//! The fields of a logstore or of some of its rows, in the order of their discovery.

use std::borrow::Cow;
use std::sync::Arc;

use ahash::AHashMap;
use arrow::datatypes::{DataType, Schema, SchemaRef, TimeUnit};
use serde::{Deserialize, Serialize};

use super::{Kind, SECONDS, TIME};
use crate::{Error, limits};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub kind: Kind,
}

/// As in MySQL, names that differ only in case are one. The first spelling stays.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<Field>", into = "Vec<Field>")]
pub struct Fields {
    list: Vec<Field>,
    /// By folded name.
    positions: AHashMap<String, usize>,
}

pub fn folded(name: &str) -> Cow<'_, str> {
    if name.bytes().any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii()) {
        name.to_lowercase().into()
    } else {
        name.into()
    }
}

impl Kind {
    pub fn data_type(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Integer | Self::LongInteger => DataType::Int64,
            Self::Float => DataType::Float64,
            Self::Text | Self::Mixed => DataType::Utf8,
        }
    }

    /// As a query has it.
    pub(crate) fn query_type(self) -> DataType {
        if self.is_text() { DataType::Utf8View } else { self.data_type() }
    }
}

impl Fields {
    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(&*folded(name)).copied()
    }

    pub fn get(&self, name: &str) -> Option<&Field> {
        self.position(name).map(|position| &self.list[position])
    }

    /// Adds the field, or widens it to hold `kind` too.
    pub fn add(&mut self, name: &str, kind: Kind) -> usize {
        let Some(position) = self.position(name) else {
            self.positions.insert(folded(name).into(), self.list.len());
            self.list.push(Field { name: name.into(), kind });
            return self.list.len() - 1;
        };
        self.list[position].kind = self.list[position].kind.with(kind);
        position
    }

    pub(crate) fn add_all(&mut self, other: &Self) {
        other.iter().for_each(|field| _ = self.add(&field.name, field.kind));
    }

    /// Whether adding `other` would change nothing.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        other
            .iter()
            .all(|field| self.get(&field.name).is_some_and(|own| own.kind.with(field.kind) == own.kind))
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        limits::check("the number of a logstore's fields", self.len(), limits::FIELDS)?;
        self.iter().try_for_each(|field| check_name(&field.name))
    }

    /// With the time in front.
    pub fn schema(&self) -> SchemaRef {
        let time = arrow::datatypes::Field::new(TIME, DataType::Timestamp(TimeUnit::Nanosecond, None), false);
        let others =
            self.iter().map(|field| arrow::datatypes::Field::new(&field.name, field.kind.data_type(), true));
        Arc::new(Schema::new([time].into_iter().chain(others).collect::<Vec<_>>()))
    }
}

pub(super) fn check_name(name: &str) -> Result<(), Error> {
    if matches!(&*folded(name), "" | TIME | SECONDS) {
        return Err(Error::Invalid("a field's name cannot be empty, `_time` or `__time__`".into()));
    }
    limits::check("the length of a field's name", name.len(), limits::FIELD_NAME_BYTES)
}

impl std::ops::Deref for Fields {
    type Target = [Field];

    fn deref(&self) -> &[Field] {
        &self.list
    }
}

impl From<Vec<Field>> for Fields {
    fn from(list: Vec<Field>) -> Self {
        let mut fields = Self::default();
        list.iter().for_each(|field| _ = fields.add(&field.name, field.kind));
        fields
    }
}

impl From<Fields> for Vec<Field> {
    fn from(fields: Fields) -> Self {
        fields.list
    }
}
