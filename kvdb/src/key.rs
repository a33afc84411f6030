//! Where each record lies in the engine. Numbers are varints, so no prefix is the start of another.
//!
//! | Key | Value |
//! | --- | --- |
//! | shard, 0 | the log position that all of the shard's parts have reached |
//! | shard, 1, tenant | the part's [`crate::part::Catalog`] |
//! | shard, 2, a prefix | marks the records under that prefix as garbage |
//! | *space*, 0, key | a [`crate::record::Record`] |
//! | *space*, 1, id, name | a piece of one: a long text, a hash's field or a member's score |
//! | *space*, 2, time, key | says when the key expires |
//! | *space*, 3, id, value, key | an entry of an index |
//!
//! A *space* is shard, 3, tenant, database, generation. A flush starts a new generation.

use std::ops::Bound;

use smallvec::SmallVec;

pub type Key = SmallVec<u8, 40>;

const POSITION: u8 = 0;
const CATALOG: u8 = 1;
const GARBAGE: u8 = 2;
const SPACE: u8 = 3;

const ITEM: u8 = 0;
const PIECE: u8 = 1;
const EXPIRY: u8 = 2;
const INDEX: u8 = 3;

#[inline]
fn numbered(mut key: Key, number: u64) -> Key {
    postcard::to_extend(&number, &mut key).expect("a number can be encoded");
    key
}

#[inline]
pub fn joined(prefix: &[u8], rest: &[u8]) -> Key {
    concatenated([prefix, rest])
}

#[inline]
fn concatenated<const N: usize>(parts: [&[u8]; N]) -> Key {
    let mut key = Key::from_elem(0, parts.iter().map(|part| part.len()).sum());
    let mut rest = &mut key[..];
    for part in parts {
        rest.split_off_mut(..part.len()).expect("it has room for all").copy_from_slice(part);
    }
    key
}

pub fn shard(shard: u64) -> Key {
    numbered(Key::new(), shard)
}

pub fn position(number: u64) -> Key {
    joined(&shard(number), &[POSITION])
}

pub fn catalogs(number: u64) -> Key {
    joined(&shard(number), &[CATALOG])
}

pub fn catalog(shard: u64, tenant: u64) -> Key {
    numbered(catalogs(shard), tenant)
}

pub fn garbage(number: u64) -> Key {
    joined(&shard(number), &[GARBAGE])
}

pub fn is_garbage_marker(key: &[u8]) -> bool {
    matches!(postcard::take_from_bytes::<u64>(key), Ok((_, [GARBAGE, ..])))
}

/// What all spaces of a tenant in a shard start with.
pub fn spaces(number: u64, tenant: u64) -> Key {
    numbered(joined(&shard(number), &[SPACE]), tenant)
}

/// One generation of one numbered database.
pub struct Space(pub Key);

impl Space {
    pub fn new(spaces: &[u8], db: u8, generation: u64) -> Self {
        Self(numbered(joined(spaces, &[db]), generation))
    }

    fn under(&self, tag: u8) -> Key {
        joined(&self.0, &[tag])
    }

    pub fn item(&self, key: &[u8]) -> Key {
        concatenated([&self.0, &[ITEM], key])
    }

    pub fn pieces(&self, id: u64) -> Key {
        numbered(self.under(PIECE), id)
    }

    pub fn expiries(&self) -> Key {
        self.under(EXPIRY)
    }

    pub fn expiry(&self, at: u64, key: &[u8]) -> Key {
        concatenated([&self.0, &[EXPIRY], &at.to_be_bytes(), key])
    }

    pub fn index(&self, id: u64) -> Key {
        numbered(self.under(INDEX), id)
    }
}

/// The first key after all that start with `prefix`, if there is one.
pub fn after_prefix(prefix: &[u8]) -> Option<Vec<u8>> {
    let last = prefix.iter().rposition(|&byte| byte != 0xff)?;
    let mut end = prefix[..=last].to_vec();
    end[last] += 1;
    Some(end)
}

/// The keys from `start` up to, and without, `end`, all under one prefix.
#[derive(Debug, Clone)]
pub struct KeyRange {
    pub start: Vec<u8>,
    pub end: Vec<u8>,
    prefix: Key,
}

impl KeyRange {
    pub fn under(prefix: &[u8]) -> Self {
        let end = after_prefix(prefix).expect("a varint ends in a byte below 128");
        Self { start: prefix.to_vec(), end, prefix: prefix.into() }
    }

    /// Narrowed to the keys whose rest, after the prefix, is within the bounds.
    pub fn within(mut self, low: Bound<&[u8]>, high: Bound<&[u8]>) -> Self {
        let at = |rest: &[u8], next: &[u8]| [&self.prefix, rest, next].concat();
        match low {
            Bound::Included(rest) => self.start = at(rest, &[]).max(self.start),
            Bound::Excluded(rest) => self.start = at(rest, &[0]).max(self.start),
            Bound::Unbounded => {}
        }
        match high {
            Bound::Included(rest) => self.end = at(rest, &[0]).min(self.end),
            Bound::Excluded(rest) => self.end = at(rest, &[]).min(self.end),
            Bound::Unbounded => {}
        }
        self
    }

    /// What is left of it after a page that ended at `last`.
    pub fn after(self, last: Option<&[u8]>, order: crate::Order) -> Self {
        let last = last.map_or(Bound::Unbounded, Bound::Excluded);
        match order {
            crate::Order::Ascending => self.within(last, Bound::Unbounded),
            crate::Order::Descending => self.within(Bound::Unbounded, last),
        }
    }

    pub fn prefix_len(&self) -> usize {
        self.prefix.len()
    }

    pub fn is_empty(&self) -> bool {
        self.start >= self.end
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        (&self.start[..]..&self.end[..]).contains(&key)
    }
}
