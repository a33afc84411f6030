//! Which shard holds each of a tenant's keys.

use std::sync::Arc;

use bytes::Bytes;

use super::Node;
use crate::part::Part;
use crate::{Op, Usage};

/// A tenant's first range of keys is in the shard of its id, and each further one in the next.
pub struct Placement {
    pub parts: Vec<Arc<Part>>,
    splits: Vec<Bytes>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Part(usize),
    Several,
}

impl Placement {
    pub fn of_key(&self, key: &[u8]) -> usize {
        self.splits.partition_point(|start| start[..] <= *key)
    }

    pub fn of(&self, op: &Op) -> Place {
        let mut found = None;
        if !self.splits.is_empty() {
            op.for_each_key(&mut |key| {
                let place = key.map_or(Place::Several, |key| Place::Part(self.of_key(key)));
                found = Some(if found.is_none_or(|other| other == place) { place } else { Place::Several });
            });
        }
        found.unwrap_or(Place::Part(0))
    }

    pub fn usage(&self) -> Usage {
        self.parts.iter().map(|part| part.usage()).sum()
    }
}

impl Node {
    pub fn placement(&self, tenant: u64) -> Arc<Placement> {
        let known = self.placements.read().get(&tenant).cloned();
        known.unwrap_or_else(|| self.place_again(tenant))
    }

    /// After a split.
    pub fn place_again(&self, tenant: u64) -> Arc<Placement> {
        let part =
            |range: usize| self.shards[(tenant as usize + range) % self.shards.len()].replica.part(tenant);
        let mut placements = self.placements.write();
        let splits = part(0).summary.splits.lock().clone();
        let placement = Arc::new(Placement { parts: (0..=splits.len()).map(part).collect(), splits });
        placements.insert(tenant, placement.clone());
        placement
    }
}
