//! Pages of records, in order.

use bytes::Bytes;

use super::reader::ELEMENT_WORK;
use super::{Fault, INDEXED_BYTES_AT_ONCE, Reader};
use crate::key::KeyRange;
use crate::part::Value;
use crate::record::Record;
use crate::{Item, Order, Page, Scan};

/// A page of keys ends after this many, or this many bytes, so that a long scan yields to others.
const PAGE_KEYS: u64 = 1024;
const PAGE_BYTES: usize = 1 << 20;

impl Reader<'_> {
    /// Up to `limit` records of `range`. `convert` makes an entry of one, or leaves it out.
    pub(super) fn page<T>(
        &self,
        range: &KeyRange,
        order: Order,
        limit: u64,
        mut convert: impl FnMut(&Bytes, Bytes) -> Result<Option<(Bytes, T)>, Fault>,
        is_full: impl Fn(u64) -> bool,
    ) -> Result<Page<T>, Fault> {
        let (mut page, mut seen, mut last) = (Page::default(), 0, None);
        self.walk(range, order, |key, value| {
            if seen > 0 && (page.entries.len() as u64 >= limit || is_full(seen)) {
                page.resume = last.take();
                return Ok(false);
            }
            self.charge(ELEMENT_WORK + key.len())?;
            page.entries.extend(convert(&key, value)?);
            (seen, last) = (seen + 1, Some(key));
            Ok(true)
        })?;
        Ok(page)
    }

    pub(super) fn page_of_items(
        &self,
        range: &KeyRange,
        order: Order,
        limit: u64,
        convert: impl FnMut(&Bytes, Bytes) -> Result<Option<(Bytes, Item)>, Fault>,
    ) -> Result<Page<Item>, Fault> {
        let start = self.work.get();
        self.page(range, order, limit, convert, |seen| {
            seen >= PAGE_KEYS || self.work.get() - start >= PAGE_BYTES
        })
    }

    pub(super) fn scan(&self, db: u8, scan: &Scan) -> Result<Page<Item>, Fault> {
        let (space, (low, high)) = (self.space(db), &scan.range);
        let range = KeyRange::under(&space.item(b""))
            .within(low.as_ref().map(|key| &key[..]), high.as_ref().map(|key| &key[..]))
            .after(scan.after.as_deref(), scan.order);
        self.page_of_items(&range, scan.order, scan.limit, |key, stored| {
            let record = Record::decode(Value::Long(stored))?;
            if !record.is_live(self.now) {
                return Ok(None);
            }
            let value = if scan.with_values { self.text(&space, &record)? } else { Bytes::new() };
            self.charge(value.len())?;
            Ok(Some((key.clone(), record.item(value))))
        })
    }

    /// The keys of `db` that expired between `from` and now, up to a page's worth, and when the next one does.
    pub fn expired(&self, db: u8, from: u64) -> Result<(Vec<Bytes>, Option<u64>), Fault> {
        let from = from.to_be_bytes();
        let (space, is_indexed) = (self.space(db), db == 0 && !self.catalog().indexes.is_empty());
        let range = KeyRange::under(&space.expiries())
            .within(std::ops::Bound::Included(&from), std::ops::Bound::Unbounded);
        let (mut keys, mut next, mut parsed_bytes) = (Vec::new(), None, 0);
        self.walk(&range, Order::Ascending, |mut key, _| {
            let at = bytes::Buf::try_get_u64(&mut key).map_err(crate::record::damaged)?;
            if at > self.now || keys.len() as u64 >= PAGE_KEYS / 4 || parsed_bytes > INDEXED_BYTES_AT_ONCE {
                next = Some(at);
            } else {
                if is_indexed {
                    parsed_bytes += self.stored(&space, &key)?.map_or(0, |record| record.content().bytes);
                }
                keys.push(key);
            }
            Ok(next.is_none())
        })?;
        Ok((keys, next))
    }
}
