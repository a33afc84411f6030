//! Commands on rank boards.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;

use super::reader::ELEMENT_WORK;
use super::writer::Slot;
use super::{Fault, MissingBoard, Reader, Source, Writer};
use crate::board::{Board, SCORE_BYTES};
use crate::key::{Key, KeyRange, Space, joined};
use crate::limits::{BOARD_MEMBERS, REMOVED_MEMBERS};
use crate::part::Buffer;
use crate::record::{self, Body, Record};
use crate::{Action, Condition, Error, Order, Page, Reply, Score, Usage};

const REMOVAL_TOIL: usize = 1000;

impl Reader<'_> {
    pub(super) fn read_board(
        &self,
        db: u8,
        space: &Space,
        record: Option<&Record>,
        action: &Action,
    ) -> Result<Reply, Fault> {
        let Some(id) = record.and_then(|record| record.head.body.pieces()) else {
            return Ok(match action {
                Action::Scores(members) => Reply::Scores(vec![None; members.len()]),
                Action::Range { .. } => Reply::Members { first: 0, members: Vec::new() },
                Action::CountRange(_) => Reply::Count(0),
                Action::MemberPage { .. } => Reply::MemberPage(Page::default()),
                _ => Reply::Nil,
            });
        };
        if let Action::MemberPage { after, limit } = action {
            let range = KeyRange::under(&space.pieces(id)).after(after.as_deref(), Order::Ascending);
            let member = |name: &Bytes, score: Bytes| Ok(Some((name.clone(), record::decode(&score)?)));
            return self.page(&range, Order::Ascending, *limit, member, |_| false).map(Reply::MemberPage);
        }
        let (Source::Live(state, _) | Source::Writing(state, ..)) = self.source else {
            return Err(Error::CrossShard.into());
        };
        let missing = || Fault::NeedsBoard(Box::new(MissingBoard { db, id, pieces: space.pieces(id) }));
        let board = state.boards.get(&id).ok_or_else(missing)?;
        board.used_at.store(self.now, Relaxed);
        match action {
            Action::Scores(members) => {
                self.charge(members.len() * ELEMENT_WORK)?;
                Ok(Reply::Scores(members.iter().map(|member| board.score(member)).collect()))
            }
            Action::Around { member, reach, order } => {
                let Some((rank, score)) = board.rank(member) else { return Ok(Reply::Nil) };
                let (rank, reach) =
                    (board.turned(rank..rank + 1, *order).start, (*reach).min(BOARD_MEMBERS) as usize);
                if reach == 0 {
                    return Ok(Reply::Members { first: rank as u64, members: vec![(member.clone(), score)] });
                }
                self.members(board, rank.saturating_sub(reach)..board.len().min(rank + reach + 1), *order)
            }
            Action::Range { span, order, offset, limit } => {
                let ranks = board.ranks(span, *order);
                let start = ranks.start.saturating_add(*offset as usize).min(ranks.end);
                self.members(board, start..start.saturating_add(*limit as usize).min(ranks.end), *order)
            }
            Action::CountRange(span) => Ok(Reply::Count(board.ranks(span, Order::Ascending).len() as u64)),
            _ => Err(Error::WrongKind.into()),
        }
    }

    fn members(&self, board: &Board, ranks: Range<usize>, order: Order) -> Result<Reply, Fault> {
        let mean_bytes = board.usage().bytes as usize / board.len().max(1);
        self.charge(ranks.len() * (ELEMENT_WORK + mean_bytes))?;
        Ok(Reply::Members { first: ranks.start as u64, members: board.members(ranks, order) })
    }
}

/// Changes a board in memory and its pieces together.
struct Edit<'a> {
    board: &'a mut Board,
    buffer: &'a mut Buffer,
    pieces: Key,
    is_changed: bool,
}

impl Edit<'_> {
    fn set(&mut self, member: &[u8], score: Option<Score>) {
        self.board.set(member, score);
        self.buffer.put_listed(joined(&self.pieces, member), score.as_ref().map(record::encode));
        self.is_changed = true;
    }

    fn remove(&mut self, members: &[(Bytes, Score)]) {
        members.iter().for_each(|(member, _)| self.set(member, None));
    }

    /// Sets the score if `condition` allows. Returns what it was, or `None` if it does not.
    fn offer(&mut self, member: &[u8], score: Score, condition: Condition) -> Option<Option<Score>> {
        let old = self.board.score(member);
        if !condition.allows_presence(old.is_some())
            || old.is_some_and(|old| !condition.allows(score.cmp(&old)))
        {
            return None;
        }
        if old != Some(score) {
            self.set(member, Some(score));
        }
        Some(old)
    }
}

impl Writer<'_> {
    pub(super) fn load_board(&mut self, missing: &MissingBoard) -> std::io::Result<()> {
        self.state.boards.insert(missing.id, Board::load(&*self.disk.engine, missing.db, &missing.pieces)?);
        Ok(())
    }

    pub(super) fn write_board(&mut self, slot: &Slot<'_>, action: &Action) -> Result<Reply, Fault> {
        let (id, cap) = match slot.live().map(|record| record.head.body) {
            Some(Body::Board { id, cap, .. }) => {
                if !self.state.boards.contains_key(&id) {
                    self.load_board(&MissingBoard { db: slot.db, id, pieces: slot.space.pieces(id) })?;
                }
                (id, cap)
            }
            _ => (self.state.catalog.tick(), 0),
        };
        let mut board = self.state.boards.remove(&id).unwrap_or_else(|| Board::empty(slot.db));
        let reply = self.edit_board(slot, id, cap, &mut board, action);
        match reply {
            Ok((_, true)) => self.state.discarded.push(board),
            _ if board.len() > 0 => _ = self.state.boards.insert(id, board),
            _ => {}
        }
        reply.map(|(reply, _)| reply)
    }

    /// Also returns whether it has deleted the board with its members still in it.
    fn edit_board(
        &mut self,
        slot: &Slot<'_>,
        id: u64,
        mut cap: u64,
        board: &mut Board,
        action: &Action,
    ) -> Result<(Reply, bool), Fault> {
        let mut leaving = 0..0;
        let mut reply = Reply::Nil;
        match action {
            Action::Add { members, condition } if !condition.only_present => {
                self.afford_members(slot, board, cap, members.iter().map(|(member, _)| member))?;
            }
            Action::IncrementScore { member, condition, .. } if !condition.only_present => {
                self.afford_members(slot, board, cap, [member].into_iter())?;
            }
            Action::RemoveRange(span) => {
                leaving = board.ranks(span, Order::Ascending);
                reply = Reply::Count(leaving.len() as u64);
            }
            Action::Pop { count, order } => {
                let ranks = 0..board.len().min(*count as usize);
                reply = self.reader().members(board, ranks.clone(), *order)?;
                leaving = board.turned(ranks, *order);
            }
            _ => {}
        }
        if leaving.len() == board.len() && !leaving.is_empty() {
            return self.delete(slot).map(|()| (reply, true));
        }
        let removed = match action {
            Action::Cap(cap @ 1..) => (board.len() as u64).saturating_sub(*cap),
            _ => leaving.len() as u64,
        };
        if removed > REMOVED_MEMBERS {
            let what = "the part of a board that one command removes";
            return Err(Error::TooLarge { what, limit: REMOVED_MEMBERS, unit: "members" }.into());
        }

        let mut edit =
            Edit { board, buffer: &mut self.state.buffer, pieces: slot.space.pieces(id), is_changed: false };
        match action {
            Action::Add { members, condition } => {
                let (mut added, mut changed) = (0, 0);
                for (member, score) in members {
                    match edit.offer(member, *score, *condition) {
                        Some(None) => added += 1,
                        Some(Some(old)) => changed += u64::from(old != *score),
                        None => {}
                    }
                }
                reply = Reply::Added { added, changed };
            }
            Action::IncrementScore { member, by, condition } => {
                let old = edit.board.score(member);
                if condition.allows_presence(old.is_some()) {
                    let sum = old.map_or(Ok(*by), |old| old.plus(*by))?;
                    reply = edit.offer(member, sum, *condition).map_or(Reply::Nil, |_| Reply::Score(sum));
                }
            }
            Action::Rescore { member, from, to } => {
                let is_current = edit.board.score(member) == Some(*from);
                if is_current {
                    edit.set(member, *to);
                }
                reply = Reply::Count(is_current.into());
            }
            Action::Remove(members) => {
                let before = edit.board.len();
                for member in members {
                    if edit.board.score(member).is_some() {
                        edit.set(member, None);
                    }
                }
                reply = Reply::Count((before - edit.board.len()) as u64);
            }
            Action::Cap(new_cap) => {
                (cap, edit.is_changed) = (*new_cap, slot.live().is_some());
                reply = Reply::Count(edit.is_changed.into());
            }
            _ => edit.remove(&edit.board.members(leaving.clone(), Order::Ascending)),
        }
        let excess = if cap == 0 { 0 } else { edit.board.len().saturating_sub(cap as usize) };
        if excess > 0 {
            edit.remove(&edit.board.members(0..excess, Order::Ascending));
        }
        self.toil.update(|toil| toil + (leaving.len() + excess) * REMOVAL_TOIL);
        if !edit.is_changed {
            return Ok((reply, false));
        }
        let Usage { bytes, records: length } = board.usage();
        let record = self.new_record(Body::Board { id, length, bytes, cap }, Bytes::new(), slot.expires_at());
        (board.version, *board.used_at.get_mut()) = (record.head.version, self.now);
        self.replace(slot, (length > 0).then_some(&record))?;
        Ok((reply, false))
    }

    fn afford_members<'m>(
        &self,
        slot: &Slot<'_>,
        board: &Board,
        cap: u64,
        members: impl Iterator<Item = &'m Bytes>,
    ) -> Result<(), Error> {
        let mut new: smallvec::SmallVec<_, 4> =
            members.filter(|member| board.score(member).is_none()).collect();
        new.sort_unstable();
        new.dedup();
        // The others push members out.
        new.truncate(if cap == 0 { usize::MAX } else { cap.saturating_sub(board.len() as u64) as usize });
        let after = board.usage() + new.iter().map(|member| Usage::of_pair(member, SCORE_BYTES)).sum();
        if after.records > BOARD_MEMBERS {
            return Err(Error::TooLarge { what: "a board", limit: BOARD_MEMBERS, unit: "members" });
        }
        self.afford(slot.usage(), Usage::of_key(slot.key) + after)
    }
}
