//! Hashes. A small one is packed into its record, in the order of insertion; a larger one has a piece for each
//! field, so that a write costs the same at any size.

use bytes::Bytes;
use hashlink::LinkedHashMap;

use super::reader::ELEMENT_WORK;
use super::texts::{incremented, incremented_decimal};
use super::writer::Slot;
use super::{Fault, Reader, Writer};
use crate::key::{KeyRange, Space, joined};
use crate::record::{Body, INLINE_BYTES, Record, encode_into};
use crate::{Action, Error, Order, Page, Reply, Usage};

const SMALL_HASH_FIELDS: u64 = 512;

/// Each field's new value, or its removal, in the order in which they were first named.
type Changes = LinkedHashMap<Bytes, Option<Bytes>>;

fn unpacked(packed: &Bytes) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut rest = &packed[..];
    std::iter::from_fn(move || {
        let (pair, after) = postcard::take_from_bytes(rest).ok()?;
        rest = after;
        Some(pair)
    })
}

fn pairs_of(packed: &Bytes) -> impl Iterator<Item = (Bytes, Bytes)> {
    unpacked(packed).map(|(field, value)| (packed.slice_ref(field), packed.slice_ref(value)))
}

fn repacked(old: &Bytes, mut changes: Changes) -> Bytes {
    let mut packed = Vec::with_capacity(old.len());
    let mut put = |field: &[u8], value: Option<&[u8]>| {
        for bytes in value.into_iter().flat_map(|value| [field, value]) {
            encode_into(&bytes.len(), &mut packed);
            packed.extend_from_slice(bytes);
        }
    };
    for (field, value) in unpacked(old) {
        match changes.remove(field) {
            Some(new) => put(field, new.as_deref()),
            None => put(field, Some(value)),
        }
    }
    changes.iter().for_each(|(field, value)| put(field, value.as_deref()));
    packed.into()
}

impl Reader<'_> {
    pub(super) fn read_hash(
        &self,
        space: &Space,
        hash: Option<&Record>,
        action: &Action,
    ) -> Result<Reply, Fault> {
        match (action, hash) {
            (Action::HashGet(fields), _) => {
                let value = |field: &Bytes| {
                    let value = self.field(space, hash, field)?;
                    self.charge(ELEMENT_WORK + value.as_ref().map_or(0, Bytes::len)).map(|()| value)
                };
                fields.iter().map(value).collect::<Result<_, _>>().map(Reply::Values)
            }
            (Action::HashPage { after, limit }, Some(hash)) => match hash.head.body.pieces() {
                Some(id) => {
                    let range = KeyRange::under(&space.pieces(id)).after(after.as_deref(), Order::Ascending);
                    let pair = |field: &Bytes, value: Bytes| {
                        self.charge(value.len()).map(|()| Some((field.clone(), value)))
                    };
                    // Whoever asks for a page can come back for more.
                    let is_full =
                        |_| *limit < hash.content().records && self.work.get() > crate::limits::VALUE_BYTES;
                    self.page(&range, Order::Ascending, *limit, pair, is_full).map(Reply::Fields)
                }
                None => {
                    self.charge(hash.inline.len())?;
                    Ok(Reply::Fields(Page { entries: pairs_of(&hash.inline).collect(), resume: None }))
                }
            },
            _ => Ok(Reply::Fields(Page::default())),
        }
    }

    fn field(&self, space: &Space, hash: Option<&Record>, field: &[u8]) -> Result<Option<Bytes>, Fault> {
        let Some(hash) = hash else { return Ok(None) };
        match hash.head.body.pieces() {
            Some(id) => self.get(&joined(&space.pieces(id), field)),
            None => {
                let pair = unpacked(&hash.inline).find(|(name, _)| *name == field);
                Ok(pair.map(|(_, value)| hash.inline.slice_ref(value)))
            }
        }
    }
}

impl Writer<'_> {
    pub(super) fn write_hash(&mut self, slot: &Slot<'_>, action: &Action) -> Result<Reply, Fault> {
        let old = |field: &Bytes| self.reader().field(&slot.space, slot.live(), field);
        let mut changes = Changes::new();
        let reply = match action {
            Action::HashSet { pairs, only_new } => {
                for (field, value) in pairs {
                    if !only_new || !changes.contains_key(field) && old(field)?.is_none() {
                        changes.replace(field.clone(), Some(value.clone()));
                    }
                }
                None
            }
            Action::HashDelete(fields) => {
                changes.extend(fields.iter().map(|field| (field.clone(), None)));
                None
            }
            Action::HashIncrement(field, by) => {
                let (sum, text) = incremented(old(field)?.as_deref(), *by)?;
                changes.insert(field.clone(), Some(text));
                Some(Reply::Number(sum))
            }
            Action::HashIncrementDecimal(field, by) => {
                let sum = incremented_decimal(old(field)?.as_deref(), by)?;
                changes.insert(field.clone(), Some(sum.clone()));
                Some(Reply::Text(sum))
            }
            _ => return Err(Error::WrongKind.into()),
        };
        let added_or_removed = self.change_fields(slot, changes)?;
        Ok(reply.unwrap_or(Reply::Count(added_or_removed)))
    }

    /// Returns by how many fields the hash has grown or shrunk.
    fn change_fields(&mut self, slot: &Slot<'_>, changes: Changes) -> Result<u64, Fault> {
        let before = slot.live().map_or(Usage::default(), Record::content);
        let (mut after, mut is_changed) = (before, false);
        for (field, new) in &changes {
            let old = self.reader().field(&slot.space, slot.live(), field)?;
            let usage =
                |value: &Option<Bytes>| value.iter().map(|value| Usage::of_pair(field, value.len())).sum();
            after = after + usage(new) - usage(&old);
            is_changed |= old.is_some() || new.is_some();
        }
        let Usage { bytes, records: length } = after;
        if !is_changed || length == 0 {
            if is_changed {
                self.delete(slot)?;
            }
            return Ok(before.records - length);
        }
        self.afford(slot.usage(), Usage::of_key(slot.key) + after)?;

        let id = slot.live().and_then(|hash| hash.head.body.pieces());
        let small = slot.live().map(|hash| hash.inline.clone()).unwrap_or_default();
        let record = if id.is_none() && length <= SMALL_HASH_FIELDS && bytes <= INLINE_BYTES as u64 {
            self.new_record(Body::SmallHash { length, bytes }, repacked(&small, changes), slot.expires_at())
        } else {
            let id = id.unwrap_or_else(|| self.state.catalog.tick());
            let pieces = slot.space.pieces(id);
            // Copies, since slices would keep the whole small hash in memory.
            let moved = pairs_of(&small).map(|(field, value)| (field, Some(Bytes::copy_from_slice(&value))));
            for (field, value) in moved.chain(changes) {
                self.state.buffer.put(joined(&pieces, &field), value.map(Into::into));
            }
            self.new_record(Body::Hash { id, length, bytes }, Bytes::new(), slot.expires_at())
        };
        self.replace(slot, Some(&record))?;
        Ok(before.records.abs_diff(length))
    }
}
