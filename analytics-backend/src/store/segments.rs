//! How a logstore's segments come and go: by a flush, a merge or their age.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_array::{RecordBatch, UInt32Array};
use futures_util::TryStreamExt;
use tokio::task::spawn_blocking;

use super::catalog::Change;
use super::unflushed::Chunk;
use super::{Definition, Logstore, to_the_end};
use crate::rows::{column, value_at};
use crate::segment::{Segment, SegmentWriter};
use crate::time::SECOND;
use crate::{Error, Fields, Rows, Time};

/// So many segments of like size are merged, so a row is written once for each power of this.
const FAN_IN: usize = 4;
/// Of a merge's rows in memory. Building the index takes a multiple of it.
const MERGED_BYTES: u64 = 192 << 20;
/// Segments under this count as of one size.
const SMALL_BYTES: u64 = 512 << 10;
const MERGED_AT_ONCE: usize = 64;
/// Segments that end on different days stay apart, so that they can be passed over and expire apart.
const DAY: Time = 86_400 * SECOND;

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

    pub(super) async fn flush_now(&self) -> Result<(), Error> {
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
        let own = definition.clone();
        let (mut segments, shards) = (Vec::new(), spawn_blocking(move || by_shard(&own, writes)).await??);
        for ((fields, batches), hashes) in shards.into_iter().zip(definition.shards()) {
            if !batches.is_empty() {
                let writer = self.start_segment(fields, hashes)?;
                segments.push(self.finish_segment(add(writer, batches).await?).await?);
            }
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
        let Some((shard, old)) = choose_merge(&definition, &segments) else { return Ok(false) };
        let mut fields = Fields::default();
        old.iter().for_each(|segment| fields.add_all(&segment.fields));
        let mut writer = self.start_segment(fields, definition.shards().swap_remove(shard))?;
        for segment in &old {
            let mut batches =
                self.shared.storage.segment(segment).await?.read(0..segment.fields.len(), None)?;
            while let Some(batch) = batches.try_next().await? {
                writer = add(writer, vec![batch]).await?;
            }
        }
        let merged = self.finish_segment(writer).await?;
        self.commit(&old, vec![merged], Vec::new(), |_| {}).await.map(|()| true)
    }

    fn start_segment(&self, fields: Fields, hashes: RangeInclusive<u64>) -> Result<SegmentWriter, Error> {
        SegmentWriter::new(
            format!("{:x}/{}-{:032x}", self.tenant, self.id, rand::random::<u128>()),
            fields,
            hashes,
        )
    }

    async fn finish_segment(&self, writer: SegmentWriter) -> Result<Segment, Error> {
        let (segment, files) = spawn_blocking(|| writer.finish()).await??;
        self.shared.catalog.apply(&[Change::Writing(&segment.path)]).await?;
        if let Err(error) = self.shared.storage.put(&segment.path, files).await {
            // On a full disk, each attempt would otherwise leave a part behind.
            self.shared.retired.lock().push(Arc::new(segment));
            return Err(error);
        }
        Ok(segment)
    }
}

async fn add(mut writer: SegmentWriter, batches: Vec<RecordBatch>) -> Result<SegmentWriter, Error> {
    spawn_blocking(move || batches.iter().try_for_each(|batch| writer.add(batch)).map(|()| writer)).await?
}

/// For each shard, its rows and their fields. The writes come with their positions.
fn by_shard(
    definition: &Definition,
    writes: Vec<(u64, Rows)>,
) -> Result<Vec<(Fields, Vec<RecordBatch>)>, Error> {
    let mut shards = vec![(Fields::default(), Vec::new()); definition.splits.len() + 1];
    for (position, Rows { batch, fields }) in writes {
        let mut put = |shard: usize, batch| {
            shards[shard].0.add_all(&fields);
            shards[shard].1.push(batch);
        };
        let Some(key) = definition.key.as_ref().filter(|_| !definition.splits.is_empty()) else {
            put(definition.shard_of(xxhash_rust::xxh3::xxh3_64(&position.to_le_bytes())), batch);
            continue;
        };
        let (keys, mut rows) = (column(&batch, key), BTreeMap::<usize, Vec<u32>>::new());
        for row in 0..batch.num_rows() {
            rows.entry(definition.shard_of_key(keys.and_then(|keys| value_at(keys, row))))
                .or_default()
                .push(row as u32);
        }
        for (shard, rows) in rows {
            put(shard, arrow_select::take::take_record_batch(&batch, &UInt32Array::from(rows))?);
        }
    }
    Ok(shards)
}

/// A shard, and the segments to merge in it. One from before a split belongs to no shard, and stays as it is.
fn choose_merge(definition: &Definition, segments: &[Arc<Segment>]) -> Option<(usize, Vec<Arc<Segment>>)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for segment in segments.iter().filter(|segment| segment.unpacked_bytes <= MERGED_BYTES / FAN_IN as u64) {
        let shard = definition.shard_of(*segment.hashes.start());
        let size = (segment.unpacked_bytes / SMALL_BYTES).checked_ilog(FAN_IN as u64);
        if shard == definition.shard_of(*segment.hashes.end()) {
            groups
                .entry((size, shard, segment.times.end().div_euclid(DAY)))
                .or_default()
                .push(segment.clone());
        }
    }
    let ((_, shard, _), mut group) = groups.into_iter().find(|(_, group)| group.len() >= FAN_IN)?;
    group.sort_by_key(|segment| *segment.times.start());
    let mut bytes = 0;
    let fits = |segment: &Arc<Segment>| {
        bytes += segment.unpacked_bytes;
        bytes <= MERGED_BYTES
    };
    Some((shard, group.into_iter().take(MERGED_AT_ONCE).take_while(fits).collect()))
}
