//! Rows that only the journal and memory hold, and the account of both.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::Options;
use crate::rows::joined;
use crate::{Error, Rows};

/// Writes are joined up to about this size, so that a scan does not go through single rows.
const JOINED_BYTES: usize = 256 << 10;
const JOINED_CELLS: usize = 32 << 10;

#[derive(Default)]
pub struct Ledger(Mutex<Accounts>);

#[derive(Default)]
struct Accounts {
    bytes: usize,
    by_tenant: BTreeMap<u64, usize>,
    /// How many charges need the journal from each frame on.
    frames: BTreeMap<u64, usize>,
}

/// The memory of some rows and, once they are written, their frame of the journal.
pub struct Charge {
    ledger: Arc<Ledger>,
    tenant: u64,
    bytes: usize,
    frame: Option<u64>,
}

fn reduce(counts: &mut BTreeMap<u64, usize>, key: u64, by: usize) {
    let left = counts.remove(&key).unwrap_or(0) - by;
    counts.extend((left > 0).then_some((key, left)));
}

impl Ledger {
    /// With no `limits`, for rows that are stored already, it is never refused.
    pub fn charge(
        self: &Arc<Self>,
        tenant: u64,
        rows: &Rows,
        limits: Option<&Options>,
    ) -> Result<Charge, Error> {
        let (mut accounts, bytes) = (self.0.lock(), rows.bytes());
        let own = accounts.by_tenant.get(&tenant).copied().unwrap_or(0);
        if limits.is_some_and(|limits| own >= limits.tenant_memory || accounts.bytes >= limits.memory) {
            return Err(Error::Overloaded);
        }
        accounts.by_tenant.insert(tenant, own + bytes);
        accounts.bytes += bytes;
        Ok(Charge { ledger: self.clone(), tenant, bytes, frame: None })
    }

    pub fn oldest_frame(&self) -> Option<u64> {
        self.0.lock().frames.keys().next().copied()
    }

    /// Whether writes are near to being refused, so that even small logstores of the tenant should be flushed.
    pub fn is_pressed(&self, tenant: u64, limits: &Options) -> bool {
        let accounts = self.0.lock();
        accounts.bytes > limits.memory / 2
            || accounts.by_tenant.get(&tenant).is_some_and(|own| *own > limits.tenant_memory / 2)
    }
}

impl Charge {
    pub fn keep_frame(&mut self, frame: u64) {
        *self.ledger.0.lock().frames.entry(frame).or_default() += 1;
        self.frame = Some(frame);
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        let mut accounts = self.ledger.0.lock();
        accounts.bytes -= self.bytes;
        reduce(&mut accounts.by_tenant, self.tenant, self.bytes);
        self.frame.inspect(|frame| reduce(&mut accounts.frames, *frame, 1));
    }
}

/// One write, or several in a row.
pub struct Chunk {
    pub rows: Rows,
    /// Of the last, in the journal.
    pub position: u64,
    pub charge: Charge,
    pub since: Instant,
}

/// Oldest first.
#[derive(Default)]
pub struct Unflushed {
    pub chunks: Vec<Chunk>,
    /// So many are being flushed, or failed to be, and stay as they are.
    pub sealed: usize,
}

impl Unflushed {
    pub fn bytes(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.charge.bytes).sum()
    }

    /// Only neighbours of like size are joined, so each row is copied a few times at most.
    pub fn push(&mut self, chunk: Chunk) {
        self.chunks.push(chunk);
        while let [.., older, newer] = &mut self.chunks[self.sealed..]
            && older.rows.len() <= 2 * newer.rows.len()
            && older.charge.bytes + newer.charge.bytes <= JOINED_BYTES
            && (older.rows.len() + newer.rows.len()) * (older.rows.fields.len() + newer.rows.fields.len())
                <= JOINED_CELLS
            && let Ok(rows) = joined(&[&older.rows, &newer.rows])
            && let Ok(mut charge) = older.charge.ledger.charge(older.charge.tenant, &rows, None)
        {
            charge.frame = older.charge.frame.take();
            (older.rows, older.position, older.charge) = (rows, newer.position, charge);
            self.chunks.pop();
        }
    }
}
