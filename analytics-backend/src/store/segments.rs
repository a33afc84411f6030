//! How a logstore's segments come and go: by a flush, a merge, a move to the cold tier or their age.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::RecordBatch;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::task::spawn_blocking;

use super::catalog::Change;
use super::layout::{Draft, choose_merge, drafts};
use super::unflushed::Chunk;
use super::{Logstore, to_the_end};
use crate::segment::{Segment, SegmentWriter};
use crate::{Error, Fields, Options, Time};

/// Of one flush.
const SEGMENTS_AT_ONCE: usize = 2;
const MANY_SEGMENTS: usize = 1024;

impl Logstore {
    /// Turns all rows so far into segments.
    pub async fn flush(self: &Arc<Self>) -> Result<(), Error> {
        let this = self.clone();
        to_the_end(async move { this.flush_now().await }).await
    }

    /// Merges segments for as long as that is worth it, and retires those that have expired.
    pub async fn compact(self: &Arc<Self>) -> Result<(), Error> {
        let this = self.clone();
        to_the_end(async move {
            while this.compact_once().await? {}
            Ok(())
        })
        .await
    }

    async fn flush_now(&self) -> Result<(), Error> {
        let _flushing = self.flushing.lock().await;
        let (writes, from): (Vec<_>, _) = {
            let mut state = self.state.lock();
            state.unflushed.sealed = state.unflushed.chunks.len();
            (
                state.unflushed.chunks.iter().map(|chunk| (chunk.position, chunk.rows.clone())).collect(),
                state.flushed,
            )
        };
        let Some(&(to, _)) = writes.last() else { return Ok(()) };
        let definition = self.definition();
        let (own, now, shards) = (definition.clone(), self.now(), definition.shards());
        let write = |Draft { shard, fields, batches, .. }| {
            let writer = self.start_segment(fields, shards[shard].clone());
            async { self.finish_segment(add(writer?, batches).await?).await }
        };
        let drafts = spawn_blocking(move || drafts(&own, writes, now)).await??;
        let outcomes: Vec<_> = stream::iter(drafts).map(write).buffered(SEGMENTS_AT_ONCE).collect().await;
        let failure = outcomes.iter().find_map(|outcome| outcome.as_ref().err().cloned());
        let segments = outcomes.into_iter().flatten().collect();
        if let Some(error) = failure {
            self.give_up(segments).await;
            return Err(error);
        }
        let changes =
            vec![Change::Define(self.id, &definition), Change::Flushed { logstore: self.id, from, to }];
        let mut flushed: Vec<Chunk> = Vec::new();
        self.commit(&[], segments, changes, |state| {
            let sealed = std::mem::take(&mut state.unflushed.sealed);
            (flushed, state.flushed) = (state.unflushed.chunks.drain(..sealed).collect(), to);
        })
        .await
    }

    /// Returns whether there was something to do.
    pub(super) async fn compact_once(&self) -> Result<bool, Error> {
        let _merging = self.merging.lock().await;
        let (definition, segments) = {
            let state = self.state.lock();
            (state.definition.clone(), state.segments.clone())
        };
        let earliest = definition.earliest(self.now());
        let expired: Vec<_> =
            segments.iter().filter(|segment| *segment.times.end() < earliest).cloned().collect();
        if !expired.is_empty() {
            return self.commit(&expired, Vec::new(), Vec::new(), |_| {}).await.map(|()| true);
        }
        // Merges can wait until the writes that fill the memory have been indexed.
        if self.state.lock().unflushed.bytes() >= self.shared.options.flush_bytes
            && segments.len() < MANY_SEGMENTS
        {
            return Ok(false);
        }
        let Some((shard, old)) = choose_merge(&definition, &segments, self.now()) else {
            return self.move_to_cold(&segments).await;
        };
        let mut fields = Fields::default();
        old.iter().for_each(|segment| fields.add_all(&segment.fields));
        let mut writer = self.start_segment(fields, definition.shards().swap_remove(shard))?;
        for segment in &old {
            let mut batches = self.shared.storage.segment(segment).await?.read_all()?;
            while let Some(batch) = batches.try_next().await? {
                writer = add(writer, vec![batch]).await?;
            }
        }
        let merged = self.finish_segment(writer).await?;
        self.commit(&old, vec![merged], Vec::new(), |_| {}).await.map(|()| true)
    }

    /// Moves one segment that is old enough, and returns whether there was one.
    async fn move_to_cold(&self, segments: &[Arc<Segment>]) -> Result<bool, Error> {
        let Options { cold_storage: location @ Some(_), cold_after, .. } = &self.shared.options else {
            return Ok(false);
        };
        let due = self.now().saturating_sub(cold_after.as_nanos().try_into().unwrap_or(Time::MAX));
        let Some(old) = segments.iter().find(|segment| !segment.is_cold && *segment.times.end() < due) else {
            return Ok(false);
        };
        let moved = Segment { path: self.new_path(location), is_cold: true, ..Segment::clone(old) };
        let moved = self.store(moved, self.shared.storage.contents(old).await?).await?;
        self.commit(std::slice::from_ref(old), vec![moved], Vec::new(), |_| {}).await.map(|()| true)
    }

    fn new_path(&self, location: &Option<String>) -> Arc<str> {
        let prefix = location.as_ref().map(|location| format!("{location}/")).unwrap_or_default();
        format!("{prefix}{:x}/{}-{:032x}", self.tenant, self.id, rand::random::<u128>()).into()
    }

    fn start_segment(&self, fields: Fields, hashes: RangeInclusive<u64>) -> Result<SegmentWriter, Error> {
        SegmentWriter::new(self.new_path(&self.shared.options.storage), fields, hashes)
    }

    async fn finish_segment(&self, writer: SegmentWriter) -> Result<Segment, Error> {
        let (segment, files) = spawn_blocking(|| writer.finish()).await??;
        self.store(segment, files).await
    }

    async fn store(&self, segment: Segment, files: [Bytes; 2]) -> Result<Segment, Error> {
        self.shared.catalog.apply(&[Change::Writing(&segment.path)]).await?;
        if let Err(error) = self.shared.storage.put(&segment.path, files).await {
            self.give_up(vec![segment]).await;
            return Err(error);
        }
        Ok(segment)
    }
}

async fn add(mut writer: SegmentWriter, batches: Vec<RecordBatch>) -> Result<SegmentWriter, Error> {
    spawn_blocking(move || batches.iter().try_for_each(|batch| writer.add(batch)).map(|()| writer)).await?
}
