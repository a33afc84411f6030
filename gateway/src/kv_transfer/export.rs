//! Writes a snapshot as an export file, holding one page of it at a time.

use std::time::Duration;

use anyhow::{Context, bail};
use bytes::Bytes;
use fairgate_kvdb::limits::DATABASES;
use fairgate_kvdb::{Action, Command, Item, Kind, Op, Page, Reply, Scan, Snapshot};
use tokio::sync::mpsc;

use super::format::{Blob, ExactScore, Line, Part};

const PAGE_ENTRIES: u64 = 1000;
/// Where a chunk of output ends, and a part of a hash or board.
const CHUNK_BYTES: usize = 256 << 10;
/// A snapshot keeps old data on the disk, so a reader that has stopped may not hold one for good.
const STALL_TIMEOUT: Duration = Duration::from_secs(600);

pub async fn export(snapshot: Snapshot, chunks: mpsc::Sender<Bytes>) -> anyhow::Result<()> {
    let mut export = Export { snapshot, chunks, buffer: Vec::new(), keys: 0 };
    export.write(Line::first(export.snapshot.usage().records)).await?;
    // They come first, so that an import fills them as it goes.
    for index in export.snapshot.indexes() {
        export.write(Line::Index { name: index.name, path: index.path.to_string() }).await?;
    }
    for db in 0..DATABASES {
        export.database(db).await?;
    }
    export.write(Line::End { keys: Some(export.keys) }).await?;
    export.send().await
}

struct Export {
    snapshot: Snapshot,
    chunks: mpsc::Sender<Bytes>,
    buffer: Vec<u8>,
    keys: u64,
}

impl Export {
    async fn database(&mut self, db: u8) -> anyhow::Result<()> {
        let mut after = None;
        loop {
            let scan = Scan { after, with_values: true, ..Scan::of_prefix(b"", PAGE_ENTRIES) };
            let scan = Op { db, command: Command::Scan(scan.into()) };
            let Reply::Page(page) = self.snapshot.run(scan).await? else { bail!("a scan gave no page") };
            for (key, item) in page.entries {
                if item.kind == Kind::Text {
                    let Item { value, expires_at, .. } = item;
                    self.write(Line::Item { db, key: Blob(key), value: Blob(value), expires_at }).await?;
                } else {
                    self.collection(db, key, &item).await?;
                }
            }
            after = page.resume;
            if after.is_none() {
                return Ok(());
            }
        }
    }

    async fn collection(&mut self, db: u8, key: Bytes, item: &Item) -> anyhow::Result<()> {
        let (mut after, mut parts) = (None, Parts { db, key: key.clone(), item, has_begun: false });
        loop {
            let action = match item.kind {
                Kind::Board => Action::MemberPage { after, limit: PAGE_ENTRIES },
                _ => Action::HashPage { after, limit: PAGE_ENTRIES },
            };
            let lines;
            (lines, after) = match self.snapshot.run(Op::on_key(db, key.clone(), action)).await? {
                Reply::Fields(page) => parts.lines(page, Line::Hash, |value| (value.len(), Blob(value))),
                Reply::MemberPage(page) => parts.lines(page, Line::Board, |score| (0, ExactScore(score))),
                _ => bail!("a hash or board gave no page"),
            };
            for line in lines {
                self.write(line).await?;
            }
            if after.is_none() {
                return Ok(());
            }
        }
    }

    async fn write(&mut self, line: Line) -> anyhow::Result<()> {
        self.keys += u64::from(line.starts_key());
        line.write(&mut self.buffer)?;
        if self.buffer.len() >= CHUNK_BYTES { self.send().await } else { Ok(()) }
    }

    async fn send(&mut self) -> anyhow::Result<()> {
        let chunk = std::mem::take(&mut self.buffer).into();
        self.chunks.send_timeout(chunk, STALL_TIMEOUT).await.ok().context("the connection ended or stalled")
    }
}

/// Cuts the pages of one hash or board into lines.
struct Parts<'a> {
    db: u8,
    key: Bytes,
    item: &'a Item,
    has_begun: bool,
}

impl Parts<'_> {
    /// Also returns where the next page starts. `sized` gives a value's bytes and its form in the file.
    fn lines<Stored, Written>(
        &mut self,
        page: Page<Stored>,
        line: fn(Part<Written>) -> Line,
        sized: fn(Stored) -> (usize, Written),
    ) -> (Vec<Line>, Option<Bytes>) {
        let (mut lines, mut entries, mut bytes) = (Vec::new(), Vec::new(), 0);
        let mut rest = page.entries.into_iter();
        while let Some((name, value)) = rest.next() {
            let (size, value) = sized(value);
            bytes += name.len() + size;
            entries.push((Blob(name), value));
            if bytes >= CHUNK_BYTES || rest.len() == 0 {
                bytes = 0;
                lines.push(line(Part {
                    db: self.db,
                    key: Blob(self.key.clone()),
                    continued: std::mem::replace(&mut self.has_begun, true),
                    expires_at: self.item.expires_at,
                    cap: self.item.cap,
                    entries: std::mem::take(&mut entries),
                }));
            }
        }
        (lines, page.resume)
    }
}
