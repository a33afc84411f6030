//! What a logstore is apart from its rows.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Error, Fields, Time, Value, limits};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Definition {
    /// With none, nothing expires.
    pub ttl: Option<Duration>,
    /// The field whose hash chooses a row's shard. With none, each write goes to any.
    pub key: Option<String>,
    /// The hash at which each shard after the first starts, in order. A change moves no row.
    pub splits: Vec<u64>,
    /// Those declared, and those discovered since.
    pub fields: Fields,
    /// Those that keep their kind: a value is made to fit, or its row is rejected.
    pub declared: Fields,
    /// The name of the column that was declared to hold the time.
    pub time_name: Option<String>,
    /// How many fields come before the time.
    pub time_place: usize,
    /// What had expired under an earlier TTL, and does not come back under a longer one.
    pub expired_before: Option<Time>,
}

impl Definition {
    pub(super) fn check(&self) -> Result<(), Error> {
        limits::check("the number of shards", self.splits.len() + 1, limits::SHARDS)?;
        if self.ttl == Some(Duration::ZERO) {
            return Err(Error::Invalid("a TTL must be over zero; with none, nothing expires".into()));
        }
        if ![&[0], &self.splits[..]].concat().is_sorted_by(|a, b| a < b) {
            return Err(Error::Invalid("each shard must hold at least one hash".into()));
        }
        self.fields.check()
    }

    pub fn time_name(&self) -> &str {
        self.time_name.as_deref().unwrap_or(crate::TIME)
    }

    /// The oldest time that has not expired.
    pub(crate) fn earliest(&self, now: Time) -> Time {
        let by_ttl = self.ttl.and_then(|ttl| now.checked_sub(ttl.as_nanos().try_into().ok()?));
        by_ttl.max(self.expired_before).unwrap_or(Time::MIN)
    }

    pub fn shards(&self) -> Vec<RangeInclusive<u64>> {
        let ends = self.splits.iter().map(|next| next - 1).chain([u64::MAX]);
        [0].iter().chain(&self.splits).zip(ends).map(|(start, end)| *start..=end).collect()
    }

    pub(super) fn shard_of(&self, hash: u64) -> usize {
        self.splits.partition_point(|start| *start <= hash)
    }

    /// Values that SQL takes for equal but for their case share a shard.
    pub(super) fn shard_of_key(&self, key: Option<Value<'_>>) -> usize {
        self.shard_of(
            key.map_or(0, |key| xxhash_rust::xxh3::xxh3_64(crate::rows::folded(&key.text()).as_bytes())),
        )
    }

    /// Cuts a shard in halves.
    pub fn split(&mut self, shard: usize) -> Result<(), Error> {
        let hashes = self
            .shards()
            .into_iter()
            .nth(shard)
            .ok_or_else(|| Error::Invalid("there is no such shard".into()))?;
        self.splits.insert(shard, hashes.start().midpoint(*hashes.end()).saturating_add(1));
        Ok(())
    }

    /// Joins a shard with the next.
    pub fn join(&mut self, shard: usize) -> Result<(), Error> {
        if shard >= self.splits.len() {
            return Err(Error::Invalid("no shard follows that one".into()));
        }
        self.splits.remove(shard);
        Ok(())
    }
}
