//! Reads a range of the history.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub use super::frame::Entry;
use super::frame::{self, Page, Sums};
use super::sampler::since_epoch;
use super::store::{Row, step_for};
use super::{Figures, Load, Order};

const USUAL_POINTS: u64 = 360;
/// In each of the two orders.
const SHOWN_TENANTS: usize = 7;

#[derive(Clone, Copy)]
pub struct Question {
    pub until: SystemTime,
    pub length: Duration,
    /// Its `store_id`.
    pub tenant: Option<u64>,
    pub fingerprint: Option<u64>,
    /// The steps are as short as they can be with about this many.
    pub points: u64,
    /// The order and the number of the statements.
    pub statements: (Order, usize),
}

pub struct Report {
    /// In Unix seconds, as is `step`.
    pub start: u64,
    pub step: u64,
    /// Each has `covered` and `backend_down`, whomever the rest is about.
    pub points: Vec<Figures>,
    pub tenants: Vec<Leader>,
    pub statements: Vec<Entry>,
}

pub struct Leader {
    pub whole: Entry,
    /// Its work in each step.
    pub server: Vec<u64>,
    pub statement: Option<Entry>,
}

impl Question {
    pub fn last(length: Duration) -> Self {
        let (until, statements) = (SystemTime::now(), (Order::Time, 0));
        Self { until, length, tenant: None, fingerprint: None, points: USUAL_POINTS, statements }
    }
}

impl Load {
    pub async fn report(&self, question: Question) -> anyhow::Result<Report> {
        let end = question.until.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let start = end.saturating_sub(question.length.as_secs());
        let stored = step_for(&(start..end), since_epoch().as_secs(), question.points);
        let step = (end - start).div_ceil(stored * question.points).max(1) * stored;
        let range = start - start % step..end.next_multiple_of(step);
        let turn = self.reports.clone().acquire_owned().await?;
        let mut store = self.store.lock().await;
        let totals = store.read(Page::TOTAL, stored, &range).await?;
        let rows = store.read(question.tenant.map_or(Page::LEADERS, Page::of), stored, &range).await?;
        drop(store);
        Ok(tokio::task::spawn_blocking(move || (add_up(question, range, step, totals, rows), turn).0).await?)
    }
}

fn add_up(question: Question, range: Range<u64>, step: u64, totals: Vec<Row>, rows: Vec<Row>) -> Report {
    let place = |start: u64| ((start - range.start) / step) as usize;
    let mut points = vec![Figures::default(); place(range.end)];
    for (start, bytes) in totals {
        for Entry { figures, .. } in frame::decode(&bytes).unwrap_or_default() {
            let Figures { covered, backend_down, .. } = figures;
            let presence = Figures { covered, backend_down, ..Figures::default() };
            points[place(start)].add(if question.tenant.is_some() { &presence } else { &figures });
        }
    }
    let (mut sums, mut work) = (Sums::default(), HashMap::<u64, Vec<(usize, u64)>>::new());
    for (start, bytes) in rows {
        let mut entries = frame::decode(&bytes).unwrap_or_default();
        if let Some(tenant) = question.tenant {
            entries.retain(|entry| entry.tenant == tenant);
            let wanted = entries.iter().filter(|entry| entry.fingerprint() == question.fingerprint);
            wanted.for_each(|entry| points[place(start)].add(&entry.figures));
        }
        for whole in frame::tenants(&entries) {
            work.entry(whole.tenant).or_default().push((place(start), whole.figures.server));
        }
        sums.add(
            entries
                .into_iter()
                .filter(|entry| question.fingerprint.is_none_or(|one| entry.fingerprint() == Some(one))),
        );
    }
    let (entries, (order, count)) = (sums.into_entries(), question.statements);
    let leader = |whole: &Entry| {
        let mut server = vec![0; points.len()];
        work[&whole.tenant].iter().for_each(|(place, micros)| server[*place] += micros);
        let order = if whole.figures.refused > whole.figures.calls { Order::Refusals } else { Order::Time };
        let own = frame::statements(&entries).filter(|entry| entry.tenant == whole.tenant);
        Leader { whole: whole.clone(), server, statement: frame::ranked(own, order, 1).pop().cloned() }
    };
    let candidates = frame::tenants(&entries).filter(|_| question.tenant.is_none());
    let mut leaders = frame::heaviest(candidates, &[Order::Time, Order::Refusals], SHOWN_TENANTS);
    leaders.sort_by_key(|whole| std::cmp::Reverse(whole.figures.server));
    Report {
        start: range.start,
        step,
        tenants: leaders.into_iter().map(leader).collect(),
        statements: frame::ranked(frame::statements(&entries), order, count).into_iter().cloned().collect(),
        points,
    }
}
