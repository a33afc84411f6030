//! Which rows share a segment. No I/O.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};

use super::Definition;
use crate::rows::{column, times, value_at};
use crate::segment::Segment;
use crate::time::SECOND;
use crate::{Error, Fields, Rows, Time};

/// So many segments of like size are merged, so a row is written once for each power of this.
const FAN_IN: usize = 4;
const MERGED_AT_ONCE: usize = 64;
/// Of rows in memory. A flush cannot know how many words it will meet, so it takes less.
const FLUSHED_BYTES: usize = 40 << 20;
const MERGED_BYTES: u64 = 192 << 20;
const MERGED_WORDS: usize = 6_000_000;
/// Rows times fields, since writing a cell takes time even if its row lacks the field.
const CELLS: usize = 48 << 20;
/// Segments under this count as of one size.
const SMALL_BYTES: u64 = 512 << 10;
/// Segments that end on different days stay apart, so that they can be passed over and expire apart.
const DAY: Time = 86_400 * SECOND;

/// The rows of one new segment.
#[derive(Default)]
pub struct Draft {
    pub shard: usize,
    pub fields: Fields,
    pub batches: Vec<RecordBatch>,
    rows: usize,
    bytes: usize,
}

impl Draft {
    fn has_room_for(&self, rows: &Rows) -> bool {
        let new = rows.fields.iter().filter(|field| self.fields.get(&field.name).is_none()).count();
        self.bytes + rows.bytes() <= FLUSHED_BYTES
            && (self.rows + rows.len()) * (self.fields.len() + new) <= CELLS
    }

    fn add(&mut self, rows: Rows) {
        self.fields.add_all(&rows.fields);
        (self.rows, self.bytes) = (self.rows + rows.len(), self.bytes + rows.bytes());
        self.batches.push(rows.batch);
    }
}

/// Rows from a wrong clock lie apart, or one of them would keep a whole segment from expiring.
fn is_far_ahead(time: Time, now: Time) -> bool {
    time > now.saturating_add(DAY)
}

/// The writes come with their positions.
pub fn drafts(definition: &Definition, writes: Vec<(u64, Rows)>, now: Time) -> Result<Vec<Draft>, Error> {
    let (mut open, mut full) = (BTreeMap::<_, Draft>::new(), Vec::new());
    let key = definition.key.as_ref().filter(|_| !definition.splits.is_empty());
    for (position, write) in writes {
        let Rows { batch, fields, .. } = &write;
        let any_shard = definition.shard_of(xxhash_rust::xxh3::xxh3_64(&position.to_le_bytes()));
        let (keys, mut groups) = (key.map(|key| column(batch, key)), BTreeMap::<_, Vec<u32>>::new());
        let is_whole = keys.is_none() && !is_far_ahead(*write.times.end(), now);
        for (row, time) in times(batch).iter().enumerate().take(if is_whole { 1 } else { usize::MAX }) {
            let shard = keys
                .map_or(any_shard, |keys| definition.shard_of_key(keys.and_then(|keys| value_at(keys, row))));
            groups.entry((shard, is_far_ahead(*time, now))).or_default().push(row as u32);
        }
        for (group @ (shard, _), chosen) in groups {
            let rows = match is_whole || chosen.len() == batch.num_rows() {
                true => write.clone(),
                false => Rows::new(
                    arrow::compute::take_record_batch(batch, &UInt32Array::from(chosen))?,
                    fields.clone(),
                ),
            };
            let empty = || Draft { shard, ..Draft::default() };
            let draft = open.entry(group).or_insert_with(empty);
            if draft.rows > 0 && !draft.has_room_for(&rows) {
                full.push(std::mem::replace(draft, empty()));
            }
            draft.add(rows);
        }
    }
    Ok(full.into_iter().chain(open.into_values()).collect())
}

/// A shard, and the segments to merge in it. One from before a split belongs to no shard, and stays as it is.
pub fn choose_merge(
    definition: &Definition,
    segments: &[Arc<Segment>],
    now: Time,
) -> Option<(usize, Vec<Arc<Segment>>)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for segment in segments
        .iter()
        .filter(|segment| !segment.is_cold && segment.unpacked_bytes <= MERGED_BYTES / FAN_IN as u64)
    {
        let shard = definition.shard_of(*segment.hashes.start());
        let size = (segment.unpacked_bytes / SMALL_BYTES).checked_ilog(FAN_IN as u64);
        let day =
            Some(*segment.times.end()).filter(|end| !is_far_ahead(*end, now)).map(|end| end.div_euclid(DAY));
        if shard == definition.shard_of(*segment.hashes.end()) {
            groups.entry((size, shard, day)).or_default().push(segment.clone());
        }
    }
    groups.into_iter().filter(|(_, group)| group.len() >= FAN_IN).find_map(|((_, shard, _), mut group)| {
        group.sort_by_key(|segment| *segment.times.start());
        let chosen = (0..group.len())
            .map(|first| &group[first..first + fitting(&group[first..])])
            .find(|chosen| chosen.len() > 1)?;
        Some((shard, chosen.to_vec()))
    })
}

/// How many of the first make one segment within the limits.
fn fitting(segments: &[Arc<Segment>]) -> usize {
    let (mut fields, mut rows, mut bytes, mut words) = (Fields::default(), 0, 0, 0);
    let fits = |segment: &&Arc<Segment>| {
        fields.add_all(&segment.fields);
        (rows, bytes, words) =
            (rows + segment.rows as usize, bytes + segment.unpacked_bytes, words + segment.words);
        bytes <= MERGED_BYTES && words <= MERGED_WORDS && rows * fields.len() <= CELLS
    };
    segments.iter().take(MERGED_AT_ONCE).take_while(fits).count()
}
