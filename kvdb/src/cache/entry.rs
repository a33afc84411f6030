//! One key with its value, in a single allocation that readers share.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use bytes::Bytes;

/// An entry's list node, its place in a table that is partly empty, and its reference counts.
const OVERHEAD: usize = 128;
/// The allocator rounds a size up by about an eighth, and a large one to a page.
const MAX_ROUNDING: usize = 4096;

/// Cheap to clone. Entries are equal if their keys are.
#[derive(Debug, Clone)]
pub struct Entry {
    bytes: Arc<[u8]>,
    key_length: u8,
    pub flags: u32,
    /// `u64::MAX` for never, which saves an `Option`'s eight bytes.
    expires: u64,
    /// Differs after each change of the value.
    pub cas: u64,
}

impl Entry {
    /// The value is the two `parts` joined. The key's length has been checked.
    pub(super) fn new(key: &[u8], parts: [&[u8]; 2], flags: u32, expires: Option<u64>) -> Self {
        let mut bytes: Arc<[u8]> =
            std::iter::repeat_n(0, key.len() + parts[0].len() + parts[1].len()).collect();
        let mut rest = Arc::get_mut(&mut bytes).expect("it is not shared yet");
        for part in [key, parts[0], parts[1]] {
            rest.split_off_mut(..part.len()).expect("it has room for all").copy_from_slice(part);
        }
        Self { bytes, key_length: key.len() as u8, flags, expires: u64::MAX, cas: 0 }.expiring(expires)
    }

    pub(super) fn expiring(self, expires: Option<u64>) -> Self {
        Self { expires: expires.unwrap_or(u64::MAX), ..self }
    }

    pub fn key(&self) -> &[u8] {
        &self.bytes[..self.key_length.into()]
    }

    pub fn value(&self) -> &[u8] {
        &self.bytes[self.key_length.into()..]
    }

    /// Copies nothing.
    pub fn shared_value(&self) -> Bytes {
        Bytes::from_owner(self.bytes.clone()).slice(usize::from(self.key_length)..)
    }

    pub fn expires(&self) -> Option<u64> {
        (self.expires != u64::MAX).then_some(self.expires)
    }

    pub(super) fn is_live(&self, now: u64) -> bool {
        now < self.expires
    }

    pub(super) fn cost(&self) -> u64 {
        (OVERHEAD + self.bytes.len() + (self.bytes.len() / 8).min(MAX_ROUNDING)) as u64
    }
}

impl Borrow<[u8]> for Entry {
    fn borrow(&self) -> &[u8] {
        self.key()
    }
}

impl Hash for Entry {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Entry {}
