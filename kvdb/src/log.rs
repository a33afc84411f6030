//! The Raft logs of all shards of a node, in one sequence of files, so that they share each sync.
//!
//! A shard's entries are also in memory until it has checkpointed them, so the files are read only at a start.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io;
use std::ops::RangeBounds;
use std::path::Path;
use std::sync::Arc;

use fairgate_journal::{FRAME_HEAD, Journal};
use openraft::storage::{IOFlushed, LogState, RaftLogStorage};
use openraft::{LogIdOptionExt, RaftLogReader};
use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use crate::raft::{Entry, LogId, Types, Vote, size_of_entry};
use crate::record::{damaged, encode_into};

/// A frame holds any number of these, each after its shard's number.
#[derive(Serialize, Deserialize)]
enum Event {
    Append(Entry),
    Vote(Vote),
    TruncateAfter(Option<LogId>),
    Purge(LogId),
}

#[derive(Default)]
struct Shard {
    vote: Option<Vote>,
    purged: Option<LogId>,
    /// By index, each with the count of a frame that is not after its own.
    entries: BTreeMap<u64, (Entry, u64)>,
    bytes: usize,
}

impl Shard {
    fn take(&mut self, event: Event, frame: u64) {
        let removed = match event {
            Event::Append(entry) => {
                self.bytes += size_of_entry(&entry);
                let old = self.entries.insert(entry.log_id.index, (entry, frame));
                self.bytes -= old.map_or(0, |(old, _)| size_of_entry(&old));
                return;
            }
            Event::Vote(vote) => return self.vote = Some(vote),
            Event::TruncateAfter(last) => self.entries.split_off(&last.next_index()),
            Event::Purge(last) => {
                self.purged = self.purged.max(Some(last));
                let kept = self.entries.split_off(&(last.index + 1));
                std::mem::replace(&mut self.entries, kept)
            }
        };
        self.bytes -= removed.values().map(|(entry, _)| size_of_entry(entry)).sum::<usize>();
    }

    fn has_hole(&self) -> bool {
        !self.entries.keys().copied().eq((self.purged.next_index()..).take(self.entries.len()))
    }
}

type Done = Box<dyn FnOnce(io::Result<()>) + Send>;

#[derive(Default)]
struct Inner {
    shards: BTreeMap<u64, Shard>,
    /// The next frame, without its head, with its count and those who wait for it.
    pending: Vec<u8>,
    frame: u64,
    waiting: Vec<Done>,
    is_closed: bool,
}

pub struct Log {
    inner: Mutex<Inner>,
    work: Condvar,
    writer: Mutex<Option<std::thread::JoinHandle<()>>>,
}

impl Log {
    pub fn open(directory: &Path) -> io::Result<Arc<Self>> {
        let mut inner = Inner::default();
        let journal = Journal::open(directory, *b"FGKVLOG1", |count, frame| {
            let mut rest = &frame[..];
            while !rest.is_empty() {
                let ((shard, event), after) = postcard::take_from_bytes(rest).map_err(damaged)?;
                inner.shards.entry(shard).or_default().take(event, count);
                rest = after;
            }
            Ok(())
        })?;
        if inner.shards.values().any(Shard::has_hole) {
            return Err(damaged(format!("a part of the log in {} is missing", directory.display())));
        }
        inner.frame = journal.frames;
        let log = Arc::new(Self { inner: Mutex::new(inner), work: Condvar::new(), writer: Mutex::default() });
        let own = log.clone();
        let writer =
            std::thread::Builder::new().name("kv-log".to_owned()).spawn(move || own.keep_writing(journal))?;
        *log.writer.lock() = Some(writer);
        Ok(log)
    }

    /// Blocks until all is written.
    pub fn close(&self) {
        self.inner.lock().is_closed = true;
        self.work.notify_one();
        self.writer.lock().take().map(std::thread::JoinHandle::join);
    }

    pub fn of_shard(self: &Arc<Self>, shard: u64) -> ShardLog {
        self.inner.lock().shards.entry(shard).or_default();
        ShardLog { log: self.clone(), shard }
    }

    /// Whatever comes in during one sync goes into the next. After a failure nothing is written, since a
    /// failed sync may have lost what a later one would seem to confirm.
    fn keep_writing(&self, mut journal: Journal) {
        let (mut frame, mut failure) = (Vec::new(), None::<String>);
        loop {
            let mut inner = self.inner.lock();
            self.work.wait_while(&mut inner, |inner| inner.waiting.is_empty() && !inner.is_closed);
            if inner.waiting.is_empty() {
                return;
            }
            frame.clear();
            frame.resize(FRAME_HEAD, 0);
            frame.append(&mut inner.pending);
            if journal.is_turning() {
                // The files before this one may go.
                for (number, shard) in &inner.shards {
                    let marks = [shard.vote.map(Event::Vote), shard.purged.map(Event::Purge)];
                    marks.iter().flatten().for_each(|event| encode_into(&(number, event), &mut frame));
                }
            }
            let oldest = inner.shards.values().filter_map(|shard| shard.entries.values().next());
            let needed = oldest.map(|(_, frame)| *frame).min().unwrap_or(inner.frame);
            let waiting = std::mem::take(&mut inner.waiting);
            inner.frame += 1;
            drop(inner);

            failure = failure.or_else(|| journal.append(&mut frame).err().map(|error| error.to_string()));
            waiting
                .into_iter()
                .for_each(|done| done(failure.clone().map_or(Ok(()), |text| Err(io::Error::other(text)))));
            failure = failure.or_else(|| journal.retire_before(needed).err().map(|error| error.to_string()));
        }
    }
}

/// One shard's part of the log.
#[derive(Clone)]
pub struct ShardLog {
    log: Arc<Log>,
    shard: u64,
}

impl ShardLog {
    /// Of the entries that are not purged.
    pub fn bytes(&self) -> usize {
        self.read(|shard| shard.bytes)
    }

    fn read<T>(&self, read: impl FnOnce(&Shard) -> T) -> T {
        read(&self.log.inner.lock().shards[&self.shard])
    }

    fn record(&self, events: impl IntoIterator<Item = Event>, done: Done) -> io::Result<()> {
        let mut inner = self.log.inner.lock();
        let Inner { shards, pending, frame, waiting, is_closed } = &mut *inner;
        if *is_closed {
            return Err(io::Error::other("the log is closed"));
        }
        for event in events {
            encode_into(&(self.shard, &event), pending);
            shards.entry(self.shard).or_default().take(event, *frame);
        }
        waiting.push(done);
        drop(inner);
        self.log.work.notify_one();
        Ok(())
    }

    async fn store(&self, event: Event) -> io::Result<()> {
        let (done, outcome) = oneshot::channel();
        self.record([event], Box::new(|result| _ = done.send(result)))?;
        outcome.await.map_err(io::Error::other)?
    }
}

impl RaftLogReader<Types> for ShardLog {
    async fn try_get_log_entries<R: RangeBounds<u64> + Clone + Debug + Send>(
        &mut self,
        range: R,
    ) -> io::Result<Vec<Entry>> {
        let from = (range.start_bound().cloned(), std::ops::Bound::Unbounded);
        Ok(self.read(|shard| {
            let entries = shard.entries.range(from).take_while(|(index, _)| range.contains(index));
            entries.map(|(_, (entry, _))| entry.clone()).collect()
        }))
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.read(|shard| shard.vote))
    }
}

impl RaftLogStorage<Types> for ShardLog {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        Ok(self.read(|shard| LogState {
            last_purged_log_id: shard.purged,
            last_log_id: shard.entries.values().next_back().map(|(entry, _)| entry.log_id).or(shard.purged),
        }))
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.store(Event::Vote(*vote)).await
    }

    async fn append<I>(&mut self, entries: I, callback: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
    {
        self.record(entries.into_iter().map(Event::Append), Box::new(|result| callback.io_completed(result)))
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        self.store(Event::TruncateAfter(last)).await
    }

    /// Nobody waits for it: a purge that is lost is made again.
    async fn purge(&mut self, last: LogId) -> io::Result<()> {
        self.record([Event::Purge(last)], Box::new(drop))
    }
}
