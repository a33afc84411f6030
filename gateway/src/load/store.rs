//! The file of frames. Frames only ever add up, so two processes can write it during a takeover.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use anyhow::Context;
use sqlx::sqlite::SqliteSynchronous;
use sqlx::{Connection, SqliteConnection, query, query_as, query_scalar};

use super::frame::{self, Page, Sums};
use crate::sqlite::{self, Migrations};

const MIGRATIONS: Migrations = &[("frames", include_str!("../../migrations/load/0001_frames.sql"))];

/// The shortest step. All times here are in seconds.
pub const STEP: u64 = 5;
const HOUR: u64 = 3600;
/// Each step, with how long it is kept at most.
const STEPS: [(u64, u64); 4] = [(STEP, HOUR + 300), (60, 25 * HOUR), (600, 73 * HOUR), (HOUR, u64::MAX)];

/// A frame's start, and its encoded entries.
pub type Row = (u64, Vec<u8>);

pub struct Store(SqliteConnection);

/// The shortest step that is still kept for `range`, and cuts it into at most `parts`; or else the longest.
pub fn step_for(range: &Range<u64>, now: u64, parts: u64) -> u64 {
    let fits = |(step, kept): &(u64, u64)| {
        range.end - range.start <= step * parts && now.saturating_sub(range.start) <= *kept
    };
    STEPS.into_iter().find(fits).map_or(HOUR, |(step, _)| step)
}

impl Store {
    pub async fn open(path: &Path) -> anyhow::Result<Self> {
        let failed = || format!("cannot open {} (without the file, a new history begins)", path.display());
        sqlite::open(path, MIGRATIONS, SqliteSynchronous::Normal).await.with_context(failed).map(Self)
    }

    pub(super) async fn add(&mut self, start: u64, pages: frame::Pages) -> sqlx::Result<()> {
        let mut transaction = self.0.begin().await?;
        for (page, entries) in pages {
            insert(&mut transaction, (STEP, start, page), entries).await?;
        }
        transaction.commit().await
    }

    pub(super) async fn pending_pages(&mut self) -> sqlx::Result<Vec<Page>> {
        let pages = query_scalar("SELECT DISTINCT page FROM frames WHERE is_pending").fetch_all(&mut self.0);
        Ok(pages.await?.into_iter().map(Page).collect())
    }

    /// Adds a page's pending frames to those of each longer step.
    pub(super) async fn roll_up(&mut self, page: Page, pages: usize) -> sqlx::Result<()> {
        let mut transaction = self.0.begin_with("BEGIN IMMEDIATE").await?;
        let take = "UPDATE frames INDEXED BY pending_frames SET is_pending = false
                     WHERE is_pending AND page = ? RETURNING start, entries";
        let pending: Vec<Row> = query_as(take).bind(page.0).fetch_all(&mut *transaction).await?;
        let mut longer = BTreeMap::<_, Sums>::new();
        for (start, bytes) in pending {
            let Some(entries) = frame::decode(&bytes) else {
                tracing::warn!(start, "a sample of the history of the load cannot be read, and leaves a gap");
                continue;
            };
            for (step, _) in &STEPS[1..] {
                longer.entry((*step, start - start % step)).or_default().add(entries.iter().cloned());
            }
        }
        for ((step, start), mut sums) in longer {
            let take = "DELETE FROM frames WHERE page = ? AND step = ? AND start = ? RETURNING entries";
            let earlier = query_scalar(take).bind(page.0).bind(step as i64).bind(start as i64);
            let earlier: Vec<Vec<u8>> = earlier.fetch_all(&mut *transaction).await?;
            for bytes in earlier {
                sums.add(frame::decode(&bytes).unwrap_or_default());
            }
            let entries = frame::encode(page, &sums.into_entries(), pages)?;
            insert(&mut transaction, (step, start, page), entries).await?;
        }
        transaction.commit().await
    }

    pub(super) async fn prune(&mut self, retention: u64, now: u64) -> sqlx::Result<()> {
        for (step, kept) in STEPS {
            let oldest = now.saturating_sub(kept.min(retention) + step);
            let delete = query("DELETE FROM frames WHERE step = ? AND start < ? AND NOT is_pending");
            delete.bind(step as i64).bind(oldest as i64).execute(&mut self.0).await?;
        }
        Ok(())
    }

    /// A page's frames of `step`, with those that are yet to be added to them.
    pub(super) async fn read(&mut self, page: Page, step: u64, range: &Range<u64>) -> sqlx::Result<Vec<Row>> {
        let sql = "SELECT start, entries FROM frames INDEXED BY frames_by_page
                    WHERE page = ?1 AND step = ?2 AND start >= ?3 AND start < ?4 AND NOT is_pending
                   UNION ALL
                   SELECT start, entries FROM frames INDEXED BY pending_frames
                    WHERE is_pending AND page = ?1 AND start >= ?3 AND start < ?4";
        let select = query_as(sql).bind(page.0).bind(step as i64);
        select.bind(range.start as i64).bind(range.end as i64).fetch_all(&mut self.0).await
    }
}

async fn insert(
    db: &mut SqliteConnection,
    (step, start, page): (u64, u64, Page),
    entries: Vec<u8>,
) -> sqlx::Result<()> {
    let insert = query("INSERT INTO frames VALUES (?, ?, ?, ?, ?)").bind(step as i64).bind(start as i64);
    insert.bind(page.0).bind(step == STEP).bind(entries).execute(db).await.map(drop)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::load::Figures;
    use crate::load::frame::Entry;

    const NOW: u64 = 1_800_000_000;

    async fn calls(store: &mut Store, page: Page, step: u64, tenant: u64) -> u64 {
        let rows = store.read(page, step, &(0..2 * NOW)).await.unwrap();
        let entries: Vec<_> = rows.iter().flat_map(|(_, bytes)| frame::decode(bytes).unwrap()).collect();
        frame::tenants(&entries).filter(|entry| entry.tenant == tenant).map(|entry| entry.figures.calls).sum()
    }

    async fn add(store: &mut Store, start: u64, tenant: u64, calls: u64) {
        let figures = Figures { calls, ..Figures::default() };
        let entry = Entry { tenant, statement: None, figures: figures.clone() };
        store.add(start, frame::pages(figures, vec![entry]).unwrap()).await.unwrap();
    }

    async fn roll_up(store: &mut Store) {
        for page in store.pending_pages().await.unwrap() {
            store.roll_up(page, 1).await.unwrap();
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 8, ..crate::seeded_cases() })]

        #[test]
        fn every_step_has_every_call_once_whenever_frames_are_rolled_up(
            samples in prop::collection::vec((0..2000_u64, 1..70_u64, 1..1000_u64, prop::bool::weighted(0.2)), 1..40),
        ) {
            tokio::runtime::Runtime::new().unwrap().block_on(async {
                let folder = tempfile::tempdir().unwrap();
                let mut store = Store::open(&folder.path().join("load.db")).await.unwrap();
                let mut expected = BTreeMap::<u64, u64>::new();
                for (at, tenant, count, is_due) in samples {
                    add(&mut store, NOW + at * STEP, tenant, count).await;
                    *expected.entry(tenant).or_default() += count;
                    if is_due {
                        roll_up(&mut store).await;
                    }
                }
                for (step, _) in STEPS {
                    assert_eq!(calls(&mut store, Page::TOTAL, step, 0).await, expected.values().sum::<u64>());
                    for (tenant, count) in &expected {
                        assert_eq!(calls(&mut store, Page::of(*tenant), step, *tenant).await, *count);
                    }
                }
            });
        }
    }

    #[tokio::test]
    async fn a_frame_that_cannot_be_read_stops_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let mut store = Store::open(&folder.path().join("load.db")).await.unwrap();
        store.add(NOW, vec![(Page::of(1), vec![2, 0]), (Page::of(1), vec![1, 0])]).await.unwrap();
        add(&mut store, NOW, 1, 7).await;
        roll_up(&mut store).await;
        assert_eq!(calls(&mut store, Page::of(1), HOUR, 1).await, 7);
    }

    #[tokio::test]
    async fn short_steps_go_first_and_nothing_outlives_the_retention() {
        let folder = tempfile::tempdir().unwrap();
        let mut store = Store::open(&folder.path().join("load.db")).await.unwrap();
        for (hours, count) in [(0, 1), (2, 10), (48, 100), (160, 1000), (170, 10_000)] {
            add(&mut store, NOW - hours * HOUR, 1, count).await;
        }
        roll_up(&mut store).await;
        store.prune(168 * HOUR, NOW).await.unwrap();
        for ((step, _), kept) in STEPS.into_iter().zip([1, 11, 111, 1111]) {
            assert_eq!(calls(&mut store, Page::of(1), step, 1).await, kept);
        }
        let step = |from, to| step_for(&(NOW - from..NOW - to), NOW, 360);
        assert_eq!(
            [step(900, 0), step(HOUR, 0), step(9 * HOUR, 8 * HOUR), step(168 * HOUR, 0)],
            [5, 60, 60, HOUR]
        );
    }
}
