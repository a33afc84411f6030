//! A tenant's entries in the order of their last use.
//!
//! They are spread over segments, so that growing a table, listing and sweeping each handle a small part at a
//! time. The order is still exact: every use takes a stamp, and the oldest entry is the front of some segment.

use ahash::RandomState;
use hashlink::LinkedHashMap;
use hashlink::linked_hash_map::RawEntryMut;

use super::Entry;

pub const SEGMENTS: usize = 256;

/// With the stamp of each entry's last use.
type Segment = LinkedHashMap<Entry, u64, RandomState>;

#[derive(Default)]
pub struct Shelf {
    hasher: RandomState,
    /// Empty until the first entry, since most tenants have none.
    segments: Vec<Segment>,
    /// For each segment, a stamp that none of its entries is older than.
    floors: Vec<u64>,
    stamp: u64,
    pub bytes: u64,
    pub entries: u64,
}

impl Shelf {
    /// The key's hash and segment. Tables use a hash's lowest and highest bits.
    fn locate(&self, key: &[u8]) -> (u64, usize) {
        let hash = self.hasher.hash_one(key);
        (hash, (hash >> 40) as usize % SEGMENTS)
    }

    /// Leaves it empty. Keys keep their segments, for a listing that is under way.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self { hasher: self.hasher.clone(), ..Self::default() })
    }

    /// Counts as a use.
    pub fn find(&mut self, key: &[u8], now: u64) -> Option<Entry> {
        let (hash, index) = self.locate(key);
        let place = self.segments.get_mut(index)?.raw_entry_mut().from_key_hashed_nocheck(hash, key);
        let RawEntryMut::Occupied(mut place) = place else { return None };
        if !place.key().is_live(now) {
            self.remove(key);
            return None;
        }
        self.stamp += 1;
        *place.get_mut() = self.stamp;
        place.to_back();
        Some(place.key().clone())
    }

    pub fn put(&mut self, entry: Entry) {
        if self.segments.is_empty() {
            self.segments.resize_with(SEGMENTS, || Segment::with_hasher(self.hasher.clone()));
            self.floors = vec![u64::MAX; SEGMENTS];
        }
        let (hash, index) = self.locate(entry.key());
        self.stamp += 1;
        self.bytes += entry.cost();
        self.floors[index] = self.floors[index].min(self.stamp);
        match self.segments[index].raw_entry_mut().from_key_hashed_nocheck(hash, entry.key()) {
            RawEntryMut::Occupied(mut place) => {
                self.bytes -= std::mem::replace(place.key_mut(), entry).cost();
                *place.get_mut() = self.stamp;
                place.to_back();
            }
            RawEntryMut::Vacant(place) => {
                self.entries += 1;
                place.insert_hashed_nocheck(hash, entry, self.stamp);
            }
        }
    }

    pub fn remove(&mut self, key: &[u8]) {
        let (_, index) = self.locate(key);
        if let Some((entry, _)) = self.segments.get_mut(index).and_then(|segment| segment.remove_entry(key)) {
            self.note_removal(index, 1, entry.cost());
        }
    }

    pub fn pop_oldest(&mut self) -> Option<Entry> {
        while self.entries > 0 {
            let (index, floor) = self.floors.iter().copied().enumerate().min_by_key(|(_, floor)| *floor)?;
            let segment = &mut self.segments[index];
            let is_oldest = segment.front().is_some_and(|(_, stamp)| *stamp == floor);
            let oldest = is_oldest.then(|| segment.pop_front()).flatten();
            self.floors[index] = segment.front().map_or(u64::MAX, |(_, stamp)| *stamp);
            if let Some((entry, _)) = oldest {
                self.note_removal(index, 1, entry.cost());
                return Some(entry);
            }
        }
        None
    }

    pub fn segment(&self, index: usize) -> impl Iterator<Item = &Entry> {
        self.segments.get(index).into_iter().flat_map(Segment::keys)
    }

    pub fn remove_expired(&mut self, index: usize, now: u64) {
        let Some(segment) = self.segments.get_mut(index) else { return };
        let (mut entries, mut bytes) = (0, 0);
        segment.retain_with_order(|entry, _| {
            if !entry.is_live(now) {
                (entries, bytes) = (entries + 1, bytes + entry.cost());
            }
            entry.is_live(now)
        });
        self.note_removal(index, entries, bytes);
    }

    fn note_removal(&mut self, index: usize, entries: u64, bytes: u64) {
        self.entries -= entries;
        self.bytes -= bytes;
        // A segment keeps its table and its spare nodes, which no budget counts.
        let segment = &mut self.segments[index];
        if segment.capacity() > 3 * segment.len() + 8 {
            segment.shrink_to_fit();
        }
    }
}
