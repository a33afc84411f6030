//! Reads the rows of an [`Access`] from the store, a page at a time.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use fairgate_kvdb::{Action, Command, Lookup, Order, Reply, Scan, Span, now};

use super::access::{Access, Keys, Members};
use super::seen::Seen;
use super::store::{on_key, or_nil, whole};
use super::table::{KEY, MEMBER, Row, Table, cache_row};
use super::value::Value;
use super::walk::{Leg, Walk};
use crate::admission::budget::Budget;
use crate::error::Refusal;

pub const PAGE_ROWS: u64 = 1000;
/// Rows that are read one by one end a page once they hold this much.
const PAGE_BYTES: usize = 1 << 20;

pub struct Source {
    pub access: Access,
    with_values: bool,
    /// How many of the points or index ranges have been read; for the cache, its cursor.
    at: usize,
    after: Option<Bytes>,
    has_all_keys: bool,
    /// Boards that are yet to be read to their end, and the way through the first.
    boards: VecDeque<Bytes>,
    walk: Walk,
    seen: Seen,
    pub examined: u64,
}

impl Members {
    /// `None` for named ones.
    pub fn span(&self, order: Order) -> Option<Box<Span>> {
        Some(Box::new(match (self, order) {
            (Self::Named(_), _) => return None,
            (Self::Places(low, high), Order::Descending) => Span::Ranks(low - 1, high - 1),
            (Self::Places(low, high), Order::Ascending) => Span::Ranks(-high, -low),
            (Self::Scores((low, high)), _) => Span::Scores(*low, *high),
        }))
    }
}

/// The row of a key, for any table but `ranks`.
pub async fn read_key(
    budget: &Budget,
    table: Table,
    key: &Bytes,
    with_value: bool,
) -> Result<Option<Row>, Refusal> {
    if table == Table::Cache {
        return Ok(budget.cache.get(key, now()).as_ref().map(cache_row));
    }
    Ok(match budget.kv.run(on_key(key, Action::Inspect { with_value })).await? {
        Reply::Item(item) => table.row_of(key.clone(), item),
        _ => None,
    })
}

impl Source {
    pub fn new(access: Access, reads_values: bool) -> Self {
        let with_values = access.table == Table::Counters || access.table == Table::Items && reads_values;
        let has_all_keys = matches!(&access.members, Members::Named(names) if names.is_empty() && access.table == Table::Ranks);
        Self {
            access,
            with_values,
            at: 0,
            after: None,
            has_all_keys,
            boards: VecDeque::new(),
            walk: Walk::default(),
            seen: Seen::default(),
            examined: 0,
        }
    }

    pub fn is_done(&self) -> bool {
        self.has_all_keys && self.boards.is_empty()
    }

    /// The board, if all rows are neighbours on one.
    pub fn one_span(&self) -> Option<(&Bytes, Box<Span>)> {
        let Keys::Points(boards) = &self.access.keys else { return None };
        boards.first().filter(|_| boards.len() == 1).zip(self.access.members.span(Order::Ascending))
    }

    /// Counts the rows of [`Self::one_span`] without reading them.
    pub async fn count_span(&self, budget: &Budget) -> Result<Option<u64>, Refusal> {
        let Some((board, span)) = self.one_span() else { return Ok(None) };
        let reply = or_nil(budget.kv.run(on_key(board, Action::CountRange(span))).await)?;
        Ok(Some(if let Reply::Count(count) = reply { count } else { 0 }))
    }

    /// Leaves out the first rows of [`Self::one_span`] without reading them.
    pub fn skip(&mut self, rows: u64) {
        self.walk.offset = rows;
    }

    /// The next page, of about `wanted` rows, none of which an earlier one had. It may be empty though more follow.
    pub async fn read(&mut self, budget: &Arc<Budget>, wanted: u64) -> Result<Vec<Row>, Refusal> {
        let (wanted, mut rows) = (wanted.clamp(1, PAGE_ROWS), Vec::new());
        if self.access.table == Table::Ranks {
            Box::pin(self.read_ranks(budget, wanted, &mut rows)).await?;
        } else {
            self.read_keys(budget, self.access.table, wanted, &mut rows).await?;
            if self.access.keys.follow_values() {
                self.seen.sift(budget, &mut rows, KEY, self.has_all_keys)?;
            }
        }
        Ok(rows)
    }

    async fn read_keys(
        &mut self,
        budget: &Budget,
        table: Table,
        limit: u64,
        rows: &mut Vec<Row>,
    ) -> Result<(), Refusal> {
        let (order, with_values) = (self.access.key_order, self.with_values);
        let (command, parts) = match &self.access.keys {
            Keys::Points(keys) => {
                let (end, mut bytes) = (keys.len().min(self.at + limit as usize), 0);
                while self.at < end && bytes < PAGE_BYTES {
                    let key =
                        &keys[if order == Order::Ascending { self.at } else { keys.len() - 1 - self.at }];
                    let row = read_key(budget, table, key, with_values).await?;
                    bytes += row.iter().flatten().map(Value::weight).sum::<usize>();
                    rows.extend(row);
                    (self.at, self.examined) = (self.at + 1, self.examined + 1);
                }
                self.has_all_keys = self.at == keys.len();
                return Ok(());
            }
            Keys::Range(_) if table == Table::Cache => {
                let listing = budget.cache.list(self.at, &self.shared_prefix(), now());
                self.examined += listing.entries.len() as u64;
                rows.extend(listing.entries.iter().map(cache_row));
                (self.at, self.has_all_keys) = (listing.next.unwrap_or(0), listing.next.is_none());
                return Ok(());
            }
            Keys::Range(range) => {
                let scan = Scan { range: range.clone(), order, after: self.after.take(), limit, with_values };
                (Some(Command::Scan(Box::new(scan))), 1)
            }
            Keys::Index(path, ranges) => {
                let lookup =
                    |range| Lookup { path: path.clone(), range, order, after: self.after.take(), limit };
                (
                    ranges.get(self.at).cloned().map(lookup).map(|lookup| Command::Lookup(Box::new(lookup))),
                    ranges.len(),
                )
            }
        };
        if let Some(command) = command
            && let Reply::Page(page) = Box::pin(budget.kv.run(whole(command))).await?
        {
            self.examined += page.entries.len() as u64;
            rows.extend(page.entries.into_iter().filter_map(|(key, item)| table.row_of(key, item)));
            self.after = page.resume;
        }
        self.at += usize::from(self.after.is_none());
        self.has_all_keys = self.at >= parts;
        Ok(())
    }

    /// What all keys of the range start with.
    fn shared_prefix(&self) -> Bytes {
        use std::ops::Bound::{Excluded, Included};
        let Keys::Range(range @ (Included(low) | Excluded(low), Included(high) | Excluded(high))) =
            &self.access.keys
        else {
            return Bytes::new();
        };
        if Scan::of_prefix(low, 0).range == *range {
            return low.clone();
        }
        low.slice(..low.iter().zip(high).take_while(|(a, b)| a == b).count())
    }

    async fn read_ranks(
        &mut self,
        budget: &Arc<Budget>,
        limit: u64,
        rows: &mut Vec<Row>,
    ) -> Result<(), Refusal> {
        if let (Keys::Points(boards), false) = (&self.access.keys, self.has_all_keys) {
            (self.boards, self.has_all_keys) = (boards.iter().cloned().collect(), true);
            if self.access.key_order == Order::Descending {
                self.boards.make_contiguous().reverse();
            }
        } else if self.boards.is_empty() {
            let mut boards = Vec::new();
            self.read_keys(budget, Table::Boards, PAGE_ROWS, &mut boards).await?;
            self.boards.extend(boards.iter().filter_map(|row| row[KEY].to_text()));
        }
        let Some(board) = self.boards.front() else { return Ok(()) };
        let (read, is_last) =
            self.walk.read(Leg { budget, access: &self.access, board, limit }, rows).await?;
        self.examined += read;
        if self.walk.may_repeat() {
            self.seen.sift(budget, rows, MEMBER, is_last)?;
        }
        if is_last {
            self.boards.pop_front();
            self.walk = Walk::default();
        }
        Ok(())
    }
}
