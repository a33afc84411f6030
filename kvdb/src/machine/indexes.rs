//! Secondary indexes on a JSON path. An item has two entries in one: by its text there, and by the number that
//! MySQL would take that text for. They are written in the same step as the item.

use std::ops::{Bound, RangeBounds};

use bytes::Bytes;

use super::writer::Slot;
use super::{Fault, Reader, Writer};
use crate::key::{KeyRange, joined};
use crate::limits::{INDEXED_BYTES, INDEXES};
use crate::part::IndexState;
use crate::record::{self, Record, damaged};
use crate::{Error, IndexRange, Item, JsonPath, Kind, Lookup, Page, leading_number};

const BY_TEXT: u8 = 0;
const BY_NUMBER: u8 = 1;

/// Sorts as the text does, and no other starts with it: a zero byte is followed by 0xff, and two end it.
fn by_text(text: &[u8]) -> Vec<u8> {
    let mut encoded = vec![BY_TEXT];
    for &byte in text.iter().take(INDEXED_BYTES) {
        encoded.push(byte);
        encoded.extend((byte == 0).then_some(0xff));
    }
    encoded.extend([0, 0]);
    encoded
}

fn by_number(number: f64) -> Vec<u8> {
    // Adding zero turns -0 into 0.
    let bits = (number + 0.0).to_bits();
    let ordered = if bits >> 63 == 1 { !bits } else { bits | 1 << 63 };
    [&[BY_NUMBER], &ordered.to_be_bytes()[..]].concat()
}

/// Where an item that `lookup` has found stands in its index, in the terms of a page's `resume`.
pub fn position_in_index(lookup: &Lookup, key: &[u8], item: &Item) -> Bytes {
    let text = lookup.path.extract(&item.value).unwrap_or_default();
    let value = match lookup.range {
        IndexRange::Text(..) => by_text(text.as_bytes()),
        IndexRange::Number(..) => by_number(leading_number(text.as_bytes())),
    };
    [&value, key].concat().into()
}

/// The entries whose encoded values are within the bounds.
fn entries(index: &[u8], kind: u8, low: Bound<Vec<u8>>, high: Bound<Vec<u8>>) -> KeyRange {
    let past = |value: Vec<u8>| crate::key::after_prefix(&value).unwrap_or_default();
    let start = match low {
        Bound::Included(value) => value,
        Bound::Excluded(value) => past(value),
        Bound::Unbounded => vec![kind],
    };
    let end = match high {
        Bound::Included(value) => past(value),
        Bound::Excluded(value) => value,
        Bound::Unbounded => vec![kind + 1],
    };
    KeyRange::under(index).within(Bound::Included(&start), Bound::Excluded(&end))
}

fn is_cut(bound: &Bound<Bytes>) -> bool {
    matches!(bound, Bound::Included(text) | Bound::Excluded(text) if text.len() >= INDEXED_BYTES)
}

impl Reader<'_> {
    pub(super) fn look_up(&self, lookup: &Lookup) -> Result<Page<Item>, Fault> {
        let index = self.catalog().indexes.iter().find(|index| index.path == lookup.path && index.is_ready);
        let space = self.space(0);
        let index = space.index(index.ok_or(Error::NoSuchIndex)?.id);
        let encoded = |bound: &Bound<Bytes>| match bound {
            Bound::Excluded(text) if is_cut(bound) => Bound::Included(by_text(text)),
            bound => bound.as_ref().map(|text| by_text(text)),
        };
        let range = match &lookup.range {
            IndexRange::Text(low, high) => entries(&index, BY_TEXT, encoded(low), encoded(high)),
            IndexRange::Number(low, high) => {
                entries(&index, BY_NUMBER, low.map(by_number), high.map(by_number))
            }
        };
        let range = range.after(lookup.after.as_deref(), lookup.order);
        self.page_of_items(&range, lookup.order, lookup.limit, |entry, key_length| {
            let start = entry.len().checked_sub(record::decode(&key_length)?);
            let key = entry.slice(start.ok_or_else(|| damaged("an index entry is too short"))?..);
            let record =
                self.stored(&space, &key)?.ok_or_else(|| damaged("an index names a missing item"))?;
            if !record.is_live(self.now) {
                return Ok(None);
            }
            let value = self.text(&space, &record)?;
            self.charge(value.len())?;
            if let IndexRange::Text(low, high) = &lookup.range
                && (is_cut(low) || is_cut(high))
            {
                let text = lookup.path.extract(&value).unwrap_or_default();
                if !RangeBounds::<Bytes>::contains(
                    &(low.as_ref(), high.as_ref()),
                    &Bytes::from(text.into_owned()),
                ) {
                    return Ok(None);
                }
            }
            Ok(Some((key, record.item(value))))
        })
    }
}

impl Writer<'_> {
    /// Moves the slot's entries from `old` to `new`, in all indexes or `only` one.
    pub(super) fn reindex(
        &mut self,
        slot: &Slot<'_>,
        old: Option<&Record>,
        new: Option<&Record>,
        only: Option<u64>,
    ) -> Result<(), Fault> {
        let document = |record: Option<&Record>| {
            let record = record.filter(|record| record.kind() == Some(Kind::Text));
            record.map_or(Ok(Bytes::new()), |record| self.reader().text(&slot.space, record))
        };
        let (old, new) = (document(old)?, document(new)?);
        self.toil.update(|toil| toil + (old.len() + new.len()) * self.state.catalog.indexes.len());
        for index in self.state.catalog.indexes.iter().filter(|index| only.is_none_or(|id| id == index.id)) {
            let (old, new) = (index.path.extract(&old), index.path.extract(&new));
            // A build may not have reached the item, and passes over one that has expired.
            if old == new && index.is_ready && slot.live().is_some() {
                continue;
            }
            let prefix = slot.space.index(index.id);
            for (text, value) in [(old, None), (new, Some(record::encode(&slot.key.len())))] {
                let Some(text) = text else { continue };
                for encoded in [by_text(text.as_bytes()), by_number(leading_number(text.as_bytes()))] {
                    self.state.buffer.put_listed(joined(&joined(&prefix, &encoded), slot.key), value.clone());
                }
            }
        }
        Ok(())
    }

    pub(super) fn create_index(&mut self, name: &str, path: &JsonPath) -> Result<(), Error> {
        let catalog = &mut self.state.catalog;
        if catalog.indexes.iter().any(|index| index.name.eq_ignore_ascii_case(name) || index.path == *path) {
            return Err(Error::IndexExists);
        }
        if catalog.indexes.len() >= INDEXES {
            return Err(Error::TooLarge { what: "another index", limit: INDEXES as u64, unit: "indexes" });
        }
        let (id, is_ready) = (catalog.tick(), catalog.database(0).keys == 0);
        catalog.indexes.push(IndexState {
            id,
            name: name.to_owned(),
            path: path.clone(),
            is_ready,
            built_to: None,
        });
        Ok(())
    }

    pub(super) fn fill_index(
        &mut self,
        id: u64,
        keys: &[Bytes],
        resume: &Option<Bytes>,
    ) -> Result<(), Fault> {
        for key in keys {
            let slot = self.slot(0, key, None)?;
            self.reindex(&slot, None, slot.stored.as_ref(), Some(id))?;
        }
        if let Some(index) =
            self.state.catalog.indexes.iter_mut().find(|index| index.id == id && !index.is_ready)
        {
            (index.built_to, index.is_ready) = (resume.clone(), resume.is_none());
        }
        Ok(())
    }

    pub(super) fn drop_index(&mut self, name: &str) -> Result<(), Error> {
        let indexes = &mut self.state.catalog.indexes;
        let position = indexes.iter().position(|index| index.name.eq_ignore_ascii_case(name));
        let index = indexes.remove(position.ok_or(Error::NoSuchIndex)?);
        self.discard(&self.reader().space(0).index(index.id), 0);
        Ok(())
    }
}
