//! Reads the members of one board, a page at a time, while others change it.
//!
//! In the order of names, no change of score disturbs it. In the order of scores it goes on after the last score and
//! name that it gave, so only a member whose own score changes can cross its way.

use std::ops::RangeBounds;

use bytes::Bytes;
use fairgate_kvdb::{Action, Order, Reply, Score, Span};

use super::access::{Access, Members};
use super::source::PAGE_ROWS;
use super::store::{atomic, on_key, or_nil, replies};
use super::table::{Row, rank_row};
use super::value::Value;
use crate::admission::budget::Budget;
use crate::error::Refusal;

/// A page starts this far before where the last one ended, so that a few removals cost no second read.
const OVERLAP: u64 = 64;

#[derive(Default)]
pub struct Walk {
    /// How many of the members come before the next page. After the first page it is only a guess.
    pub offset: u64,
    last: Option<(Score, Bytes)>,
    by_name: bool,
    after_name: Option<Bytes>,
}

/// One page to read.
pub struct Leg<'a> {
    pub budget: &'a Budget,
    pub access: &'a Access,
    pub board: &'a Bytes,
    pub limit: u64,
}

impl Leg<'_> {
    async fn run(&self, action: Action) -> Result<Reply, Refusal> {
        Ok(or_nil(self.budget.kv.run(on_key(self.board, action)).await)?)
    }

    /// Also returns how many members the board has at that moment.
    async fn run_with_length(&self, action: Action) -> Result<(Reply, u64), Refusal> {
        let both = [action, Action::Inspect { with_value: false }].map(|action| on_key(self.board, action));
        let mut next = replies(self.budget.kv.run(atomic(both.into())).await?);
        Ok((or_nil(next())?, if let Reply::Item(item) = next()? { item.length } else { 0 }))
    }

    fn row(&self, name: Bytes, score: Score, place: Value) -> Row {
        rank_row(self.board.clone(), name, score, place)
    }

    /// The order of names goes over all of the board, which pays only if several pages and most of it are wanted.
    async fn suits_names(&self, span: &Span) -> Result<bool, Refusal> {
        if !self.access.needs_no_places
            || !matches!(self.access.members, Members::Places(1, i64::MAX) | Members::Scores(_))
        {
            return Ok(false);
        }
        let (count, length) = self.run_with_length(Action::CountRange(Box::new(span.clone()))).await?;
        Ok(
            matches!(count, Reply::Count(count) if count >= self.limit && count >= length / 2 && length >= PAGE_ROWS),
        )
    }
}

impl Walk {
    /// Whether a later page may have a member of an earlier one.
    pub fn may_repeat(&self) -> bool {
        self.last.is_some()
    }

    /// Returns how many members it has looked at, and whether they were the last.
    pub async fn read(&mut self, leg: Leg<'_>, rows: &mut Vec<Row>) -> Result<(u64, bool), Refusal> {
        if let Members::Named(names) = &leg.access.members {
            return self.read_named(leg, names, rows).await;
        }
        let Some(span) = leg.access.members.span(leg.access.score_order) else { return Ok((0, true)) };
        self.by_name = self.by_name || self.last.is_none() && leg.suits_names(&span).await?;
        let before = rows.len();
        let is_last = match self.by_name {
            true => self.read_by_name(leg, rows).await?,
            false => self.read_by_score(leg, span, rows).await?,
        };
        Ok(((rows.len() - before) as u64, is_last))
    }

    async fn read_named(
        &mut self,
        leg: Leg<'_>,
        names: &[Bytes],
        rows: &mut Vec<Row>,
    ) -> Result<(u64, bool), Refusal> {
        let part = &names[self.offset as usize..names.len().min((self.offset + leg.limit) as usize)];
        for member in part.iter().cloned() {
            let around = Action::Around { member, reach: 0, order: Order::Descending };
            if let Reply::Members { first, members } = leg.run(around).await? {
                rows.extend(
                    members.into_iter().map(|(name, score)| leg.row(name, score, (first + 1).into())),
                );
            }
        }
        self.offset += part.len() as u64;
        Ok((part.len() as u64, self.offset as usize == names.len()))
    }

    async fn read_by_name(&mut self, leg: Leg<'_>, rows: &mut Vec<Row>) -> Result<bool, Refusal> {
        let page = Action::MemberPage { after: self.after_name.take(), limit: PAGE_ROWS };
        let Reply::MemberPage(mut page) = leg.run(page).await? else { return Ok(true) };
        if let Members::Scores(bounds) = &leg.access.members {
            page.entries.retain(|(_, score)| bounds.contains(score));
        }
        rows.extend(page.entries.into_iter().map(|(name, score)| leg.row(name, score, Value::Null)));
        self.after_name = page.resume;
        Ok(self.after_name.is_none())
    }

    /// The store seeks only by offset, so a page is trusted only if it starts with a member that has been passed.
    async fn read_by_score(
        &mut self,
        leg: Leg<'_>,
        span: Box<Span>,
        rows: &mut Vec<Row>,
    ) -> Result<bool, Refusal> {
        let order = leg.access.score_order;
        let (offset, limit) = match self.last {
            Some(_) => (self.offset.saturating_sub(OVERLAP), OVERLAP + leg.limit.max(OVERLAP)),
            None => (self.offset, leg.limit),
        };
        let range = Action::Range { span, order, offset, limit };
        let (reply, length) = match order {
            Order::Descending => (leg.run(range).await?, 0),
            Order::Ascending => leg.run_with_length(range).await?,
        };
        let Reply::Members { first, members } = reply else { return Ok(true) };
        let passed = self.last.as_ref().map_or(0, |(last_score, last_name)| {
            members.partition_point(|(name, score)| match order {
                Order::Ascending => (score, name) <= (last_score, last_name),
                Order::Descending => (score, name) >= (last_score, last_name),
            })
        });
        if self.last.is_some() && passed == 0 && offset > 0 {
            self.offset = offset.min(first).saturating_sub(leg.limit / 2);
            return Ok(false);
        }
        let end = members.len().min(passed + leg.limit as usize);
        let is_last = end == members.len() && (end as u64) < limit;
        self.offset = offset + end as u64;
        if let Some((name, score)) = members[passed..end].last() {
            self.last = Some((*score, name.clone()));
        }
        let place =
            |rank: u64| if order == Order::Descending { rank + 1 } else { length.saturating_sub(rank) };
        let fresh = (first..).zip(members).take(end).skip(passed);
        rows.extend(fresh.map(|(rank, (name, score))| leg.row(name, score, place(rank).into())));
        Ok(is_last)
    }
}
