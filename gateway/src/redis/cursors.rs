//! A tenant's scan cursors. Clients keep a cursor in an integer, so it is a handle to the last key, held here.
//!
//! One that has been followed is kept apart, for a retry: a fast scan cannot push out a slow one's cursor.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::fault::Fault;

const WAITING: usize = 4096;
const FOLLOWED: usize = 256;

/// A hash of what is scanned, since a cursor means nothing elsewhere.
pub type Scope = u64;

pub struct Cursors {
    /// Starts at random, so that a cursor from before a restart is unknown. JavaScript's numbers end at 2^53.
    last: u64,
    waiting: BTreeMap<u64, (Scope, Bytes)>,
    followed: BTreeMap<u64, (Scope, Bytes)>,
}

impl Default for Cursors {
    fn default() -> Self {
        Self { last: rand::random::<u64>() >> 12, waiting: BTreeMap::new(), followed: BTreeMap::new() }
    }
}

impl Cursors {
    pub(super) fn issue(&mut self, scope: Scope, after: &[u8]) -> u64 {
        if self.waiting.len() >= WAITING {
            self.waiting.pop_first();
        }
        self.last += 1;
        self.waiting.insert(self.last, (scope, Bytes::copy_from_slice(after)));
        self.last
    }

    pub(super) fn follow(&mut self, scope: Scope, cursor: u64) -> Result<Bytes, Fault> {
        if let Some(place) = self.waiting.remove(&cursor) {
            if self.followed.len() >= FOLLOWED {
                self.followed.pop_first();
            }
            self.followed.insert(cursor, place);
        }
        match self.followed.get(&cursor) {
            Some((own, after)) if *own == scope => Ok(after.clone()),
            _ => Err(Fault::fixed(
                "ERR invalid cursor: it is of another scan, too old, or from before a restart; start again from 0",
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_scan_outlives_a_fast_one_but_not_a_flood() {
        let mut cursors = Cursors::default();
        let (slow, forgotten) = (cursors.issue(1, b"slow"), cursors.issue(1, b"forgotten"));
        for _ in 0..2 * WAITING {
            let fast = cursors.issue(1, b"fast");
            assert_eq!(cursors.follow(1, fast).unwrap(), "fast");
        }
        assert!(cursors.follow(2, slow).is_err());
        assert_eq!(cursors.follow(1, slow).unwrap(), "slow");
        (0..WAITING).for_each(|_| _ = cursors.issue(1, b"abandoned"));
        assert!(cursors.follow(1, forgotten).is_err());
        assert_eq!((cursors.waiting.len(), cursors.followed.len()), (WAITING, FOLLOWED));
    }
}
