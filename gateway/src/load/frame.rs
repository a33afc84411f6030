//! The entries of one step, in pages that are stored apart and each have a bound.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Figures, Order};

/// The first byte of a frame. Two versions of fairgate write to one file during a takeover.
const FORMAT: u8 = 1;
const TENANTS_A_PAGE: u32 = 32;
/// How many tenants, and how many statements, the page of leaders keeps in each order.
const LEADERS: usize = 50;
/// About so many statements are kept of all tenants together, but at least each one's first in each order.
const STATEMENTS: usize = 20_000;
const MAX_DEPTH: usize = 25;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Page(pub i64);

/// Each with its encoded entries.
pub type Pages = Vec<(Page, Vec<u8>)>;

impl Page {
    /// The sum of all tenants, as the tenant 0.
    pub const TOTAL: Self = Self(-2);
    /// Copies of the heaviest entries of the other pages.
    pub const LEADERS: Self = Self(-1);

    /// The lower half of a `store_id` counts the tenants.
    pub fn of(tenant: u64) -> Self {
        Self((tenant as u32 / TENANTS_A_PAGE).into())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Its `store_id`, which no tenant of another control database has.
    pub tenant: u64,
    /// The fingerprint and its outline. With none, the entry is for all of the tenant.
    pub statement: Option<(u64, Arc<str>)>,
    pub figures: Figures,
}

impl Entry {
    pub fn fingerprint(&self) -> Option<u64> {
        self.statement.as_ref().map(|(fingerprint, _)| *fingerprint)
    }
}

/// Entries, each added to its like.
#[derive(Default)]
pub struct Sums(BTreeMap<(u64, Option<u64>), Entry>);

impl Sums {
    pub fn add(&mut self, entries: impl IntoIterator<Item = Entry>) {
        for entry in entries {
            let known = self.0.entry((entry.tenant, entry.fingerprint()));
            known.and_modify(|known| known.figures.add(&entry.figures)).or_insert(entry);
        }
    }

    /// Each tenant's entries lie together.
    pub fn into_entries(self) -> Vec<Entry> {
        self.0.into_values().collect()
    }
}

/// How many of a tenant's statements are kept in each order. The orders mostly agree.
fn depth_among(tenants: usize) -> usize {
    (STATEMENTS / 2 / tenants.max(1)).clamp(1, MAX_DEPTH)
}

pub fn ranked<'a>(entries: impl Iterator<Item = &'a Entry>, order: Order, count: usize) -> Vec<&'a Entry> {
    let mut ranked: Vec<_> = entries.filter(|entry| order.key(&entry.figures).is_some()).collect();
    ranked.sort_by_key(|entry| Reverse(order.key(&entry.figures)));
    ranked.truncate(count);
    ranked
}

/// Those that are among the first `depth` in any of `orders`.
pub fn heaviest<'a>(
    entries: impl Iterator<Item = &'a Entry> + Clone,
    orders: &[Order],
    depth: usize,
) -> Vec<&'a Entry> {
    let mut kept: Vec<_> = orders.iter().flat_map(|order| ranked(entries.clone(), *order, depth)).collect();
    kept.sort_by_key(|entry| (entry.tenant, entry.fingerprint()));
    kept.dedup_by_key(|entry| (entry.tenant, entry.fingerprint()));
    kept
}

pub fn tenants(entries: &[Entry]) -> impl Iterator<Item = &Entry> + Clone {
    entries.iter().filter(|entry| entry.statement.is_none())
}

pub fn statements(entries: &[Entry]) -> impl Iterator<Item = &Entry> + Clone {
    entries.iter().filter(|entry| entry.statement.is_some())
}

/// Encodes what `page` keeps of `entries`, in which each tenant's lie together. About so many `pages` are in use.
pub fn encode(page: Page, entries: &[Entry], pages: usize) -> io::Result<Vec<u8>> {
    let kept = if page == Page::LEADERS {
        [
            heaviest(tenants(entries), &Order::ALL, LEADERS),
            heaviest(statements(entries), &Order::ALL, LEADERS),
        ]
        .concat()
    } else {
        let depth = depth_among(tenants(entries).count() * pages);
        let of_tenant = |own| tenants(own).chain(heaviest(statements(own), &Order::ALL, depth));
        entries.chunk_by(|a, b| a.tenant == b.tenant).flat_map(of_tenant).collect()
    };
    let packed = zstd::bulk::compress(&postcard::to_vec(&kept).map_err(io::Error::other)?, 1)?;
    Ok([&[FORMAT], &packed[..]].concat())
}

/// `None` for one that is damaged or of another format. It leaves a gap, and the others count.
pub fn decode(bytes: &[u8]) -> Option<Vec<Entry>> {
    postcard::from_bytes(&zstd::decode_all(bytes.strip_prefix(&[FORMAT])?).ok()?).ok()
}

/// Every page of a step, from its `total` and each tenant's entries, which lie together.
pub fn pages(total: Figures, mut entries: Vec<Entry>) -> io::Result<Pages> {
    entries.sort_by_key(|entry| Page::of(entry.tenant));
    let total = [Entry { tenant: 0, statement: None, figures: total }];
    let own = entries.chunk_by(|a, b| Page::of(a.tenant) == Page::of(b.tenant));
    let in_use = own.clone().count();
    [(Page::TOTAL, &total[..]), (Page::LEADERS, &entries)]
        .into_iter()
        .chain(own.map(|entries| (Page::of(entries[0].tenant), entries)))
        .map(|(page, entries)| Ok((page, encode(page, entries, in_use)?)))
        .collect()
}
