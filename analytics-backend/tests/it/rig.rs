use std::io::Read;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use fairgate_analytics_backend::scan::{Selection, Source};
use fairgate_analytics_backend::*;
use tempfile::TempDir;

pub const SECOND: Time = 1_000_000_000;
pub const DAY: Time = 86_400 * SECOND;
pub const START: Time = 1_772_719_629 * SECOND;

pub struct Rig {
    pub folder: TempDir,
    pub options: Options,
    pub clock: Arc<AtomicI64>,
    pub logs: Arc<Logs>,
    pub app: Arc<Logstore>,
}

pub async fn eventually(what: &str, holds: impl AsyncFn() -> bool) {
    let started = Instant::now();
    while !holds().await {
        assert!(started.elapsed() < Duration::from_secs(60), "never true: {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub struct Scan {
    /// `None` for all.
    pub field: Option<&'static str>,
    pub times: RangeInclusive<Time>,
    pub search: Search,
    pub uses_index: bool,
}

impl Default for Scan {
    fn default() -> Self {
        Self { field: None, times: Time::MIN..=Time::MAX, search: Search::All(Vec::new()), uses_index: true }
    }
}

/// Each row's time, and its values with `|` between them, in order.
pub async fn try_rows(snapshot: &Snapshot, scan: Scan) -> Result<Vec<(Time, String)>, Error> {
    let (mut rows, times) = (Vec::new(), snapshot.earliest.max(*scan.times.start())..=*scan.times.end());
    for part in &snapshot.parts {
        let matcher = part.matcher(&scan.search, scan.uses_index).await?;
        for chunk in part.chunks().iter().filter(|chunk| matcher.may_find_in(chunk)) {
            let found = Selection::of(&matcher.among(chunk, chunk.within(&times).await?).await?);
            let fields =
                snapshot.fields.iter().filter(|field| scan.field.is_none_or(|name| name == field.name));
            let mut columns = Vec::new();
            for source in [Source::Nanoseconds]
                .into_iter()
                .chain(fields.cloned().map(Source::Field))
                .filter(|_| !found.is_empty())
            {
                columns.push(chunk.column(&source, &found).await?.plain()?);
            }
            for row in 0..found.len() {
                let mut texts = columns.iter().map(|column| {
                    value_at(column, row).map_or("NULL".into(), |value| value.text().into_owned())
                });
                rows.push((texts.next().unwrap().parse().unwrap(), texts.collect::<Vec<_>>().join("|")));
            }
        }
    }
    rows.sort();
    Ok(rows)
}

pub async fn rows(snapshot: &Snapshot, scan: Scan) -> Vec<(Time, String)> {
    try_rows(snapshot, scan).await.unwrap()
}

pub async fn lines(logstore: &Logstore) -> Vec<String> {
    rows(&logstore.snapshot(), Scan::default()).await.into_iter().map(|(_, line)| line).collect()
}

/// Returns the rejected lines.
pub async fn load(logstore: &Arc<Logstore>, input: impl Read + Send, format: Format) -> Vec<String> {
    let mut rejected = Vec::new();
    for piece in logstore.reader(input, format) {
        let piece = piece.unwrap();
        logstore.write(piece.rows).await.unwrap();
        rejected.extend(piece.rejected.iter().map(|Rejection { line, reason }| format!("{line}: {reason}")));
    }
    rejected
}

impl Rig {
    pub async fn new() -> Self {
        Self::with(Definition::default(), Options::default()).await
    }

    pub async fn with(definition: Definition, options: Options) -> Self {
        let (folder, clock) = (tempfile::tempdir().unwrap(), Arc::new(AtomicI64::new(START)));
        let own = clock.clone();
        let options =
            Options { clock: Arc::new(move || own.load(Relaxed)), flush_time: Duration::MAX, ..options };
        let logs = Logs::open(folder.path(), options.clone()).await.unwrap();
        Self { app: logs.create(1, "app", definition).await.unwrap(), folder, options, clock, logs }
    }

    pub async fn restart(&mut self) {
        self.logs.close().await;
        self.logs = Logs::open(self.folder.path(), self.options.clone()).await.unwrap();
        self.app = self.logs.get(1, "app").unwrap();
    }

    pub async fn write(&self, ndjson: impl AsRef<[u8]>) {
        assert_eq!(load(&self.app, ndjson.as_ref(), Format::Ndjson).await, [""; 0]);
    }

    /// The `id` of each row found, which is the same with and without the index.
    pub async fn find(&self, text: &str) -> Vec<u32> {
        let (snapshot, mut answers) = (self.app.snapshot(), Vec::new());
        for uses_index in [true, false] {
            let search =
                Search::parse(text, &snapshot.fields).unwrap_or_else(|error| panic!("{text}: {error}"));
            let scan = Scan { field: Some("id"), search, uses_index, ..Scan::default() };
            let mut ids: Vec<u32> =
                rows(&snapshot, scan).await.iter().map(|(_, id)| id.parse().unwrap()).collect();
            ids.sort_unstable();
            answers.push(ids);
        }
        assert_eq!(answers[0], answers[1], "{text}, with the index and without");
        answers.remove(0)
    }

    pub fn segment_files(&self) -> usize {
        std::fs::read_dir(self.folder.path().join("segments/1")).map_or(0, Iterator::count)
    }
}
