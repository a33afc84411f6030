//! A rank board in memory. The engine holds only each member's score, from which the order is built again.

mod tree;

use std::io;
use std::ops::{Bound, Range};
use std::sync::atomic::AtomicU64;

use ahash::AHashMap;
use bytes::Bytes;
use byteview::ByteView;
use tree::Tree;

use crate::engine::Engine;
use crate::key::KeyRange;
use crate::part::has_room;
use crate::{Order, Score, Span, Usage, record};

/// What a score counts for in the quota.
pub const SCORE_BYTES: usize = 8;
/// What a member takes in the tree and the table, beside its name.
const MEMBER_OVERHEAD: u64 = 130;
const BOARD_OVERHEAD: u64 = 400;

#[derive(Default)]
pub struct Board {
    /// A short name lies in the element itself, which saves a cache miss at each comparison.
    order: Tree<(Score, ByteView)>,
    scores: AHashMap<ByteView, Score>,
    usage: Usage,
    pub db: u8,
    /// Of the last write to its members.
    pub version: u64,
    pub used_at: AtomicU64,
}

impl Board {
    pub fn empty(db: u8) -> Self {
        Self { db, ..Self::default() }
    }

    pub fn load(engine: &dyn Engine, db: u8, pieces: &[u8]) -> io::Result<Self> {
        let mut members = Vec::new();
        for entry in engine.view()?.range(&KeyRange::under(pieces), Order::Ascending)? {
            let (key, score) = entry?;
            members.push((record::decode::<Score>(&score)?, ByteView::from(&key[pieces.len()..])));
        }
        // In order, each insertion finds its path in the processor's cache.
        members.sort_unstable();
        let mut board = Self { scores: AHashMap::with_capacity(members.len()), ..Self::empty(db) };
        members.into_iter().for_each(|(score, member)| board.add(member, score));
        Ok(board)
    }

    pub fn usage(&self) -> Usage {
        self.usage
    }

    pub fn len(&self) -> usize {
        self.scores.len()
    }

    pub fn has_room(&self) -> bool {
        has_room(&self.scores)
    }

    pub fn memory(&self) -> u64 {
        BOARD_OVERHEAD + self.usage.bytes + self.usage.records * MEMBER_OVERHEAD
    }

    pub fn score(&self, member: &[u8]) -> Option<Score> {
        self.scores.get(member).copied()
    }

    /// Counted from the lowest, with the score.
    pub fn rank(&self, member: &[u8]) -> Option<(usize, Score)> {
        let score = self.score(member)?;
        Some((
            self.order.rank(|(other, name)| other.cmp(&score).then_with(|| name[..].cmp(member)).is_lt()),
            score,
        ))
    }

    fn add(&mut self, member: ByteView, score: Score) {
        self.usage = self.usage + Usage::of_pair(&member, SCORE_BYTES);
        self.order.insert((score, member.clone()));
        self.scores.insert(member, score);
    }

    /// Sets a member's score, or removes the member.
    pub fn set(&mut self, member: &[u8], score: Option<Score>) {
        let known = self.scores.remove_entry(member).map(|(name, old)| {
            self.usage = self.usage - Usage::of_pair(member, SCORE_BYTES);
            let entry = (old, name);
            self.order.remove(&entry);
            entry.1
        });
        if let Some(score) = score {
            self.add(known.unwrap_or_else(|| member.into()), score);
        }
    }

    /// The same members' ranks, counted from the other end if `order` is descending.
    pub fn turned(&self, ranks: Range<usize>, order: Order) -> Range<usize> {
        match order {
            Order::Ascending => ranks,
            Order::Descending => self.len() - ranks.end..self.len() - ranks.start,
        }
    }

    /// The ranks of `span`, counted in `order`.
    pub fn ranks(&self, span: &Span, order: Order) -> Range<usize> {
        match span {
            Span::Ranks(first, last) => {
                let length = self.len() as i64;
                let from_start = |rank: i64| if rank < 0 { rank + length } else { rank };
                let start = from_start(*first).clamp(0, length);
                start as usize..from_start(*last).saturating_add(1).clamp(start, length) as usize
            }
            Span::Scores(low, high) => {
                self.turned(self.between(low.as_ref(), high.as_ref(), |entry| &entry.0), order)
            }
            Span::Names(low, high) => {
                let (low, high) = (low.as_ref().map(|name| &name[..]), high.as_ref().map(|name| &name[..]));
                self.turned(self.between(low, high, |entry| &entry.1[..]), order)
            }
        }
    }

    fn between<T: Ord + ?Sized>(
        &self,
        low: Bound<&T>,
        high: Bound<&T>,
        of: impl Fn(&(Score, ByteView)) -> &T,
    ) -> Range<usize> {
        let below = |bound: &T| self.order.rank(|entry| of(entry) < bound);
        let through = |bound: &T| self.order.rank(|entry| of(entry) <= bound);
        let start = match low {
            Bound::Included(low) => below(low),
            Bound::Excluded(low) => through(low),
            Bound::Unbounded => 0,
        };
        let end = match high {
            Bound::Included(high) => through(high),
            Bound::Excluded(high) => below(high),
            Bound::Unbounded => self.len(),
        };
        start..end.max(start)
    }

    /// The members at `ranks`, which are counted in `order`.
    pub fn members(&self, ranks: Range<usize>, order: Order) -> Vec<(Bytes, Score)> {
        let mut members = Vec::with_capacity(ranks.len());
        let mut keep =
            |(score, name): &(Score, ByteView)| members.push((Bytes::copy_from_slice(name), *score));
        self.order.visit(self.turned(ranks, order), &mut keep);
        if order == Order::Descending {
            members.reverse();
        }
        members
    }
}
