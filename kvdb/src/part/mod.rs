//! One tenant's data in one shard.
//!
//! A part has its own lock, write buffer and position in the log, so a read waits only for its own tenant.
//! Writes go to the buffer, and from there to the engine in the background, or when a scan needs them in order.

mod buffer;
mod catalog;
mod disk;
mod value;

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use ahash::AHashMap;
pub use buffer::{Buffer, has_room};
pub use catalog::{Catalog, Database, Index, IndexState};
pub use disk::Disk;
use parking_lot::Mutex;
use tokio::sync::RwLock;
pub use value::Value;

use crate::board::Board;
use crate::key::{self, Key};
use crate::{Error, Usage, record};

/// A buffer goes to the engine once it is this large, and writes wait at twice that.
pub const BUFFER_BYTES: usize = 16 << 20;

pub struct Part {
    pub shard: u64,
    pub tenant: u64,
    pub spaces: Key,
    pub state: RwLock<State>,
    /// Writes hold it from before they enter the log. A long read of `state` takes it alone, so that they wait
    /// here, and not where the shard's other tenants would wait behind them.
    pub gate: Arc<RwLock<()>>,
    /// Held while its records go to the engine.
    sending: Mutex<()>,
    /// Held while a board is loaded, so that its other users wait and do not load it too.
    pub loading: Arc<tokio::sync::Mutex<()>>,
    pub summary: Summary,
}

#[derive(Default)]
pub struct State {
    pub catalog: Catalog,
    pub buffer: Buffer,
    /// By id. A board stays while the buffer has members of it, so loading one needs only the engine.
    pub boards: AHashMap<u64, Board>,
    /// Deleted boards, which take too long to free under the lock.
    pub discarded: Vec<Board>,
    /// The catalog that the engine has.
    pub stored_clock: u64,
    stored_applied: u64,
    /// Set while an entry is applied, so it stays set if that fails half-way.
    pub is_torn: bool,
}

/// What can be known of a part without its lock.
#[derive(Default)]
pub struct Summary {
    usage: Mutex<Usage>,
    pub splits: Mutex<Vec<bytes::Bytes>>,
    pub buffered: AtomicUsize,
    pub has_data: AtomicBool,
    pub has_boards: AtomicBool,
    /// The limit on all boards in use, while it keeps this part from taking more. Otherwise 0.
    pub board_ceiling: AtomicU64,
    pub is_building: AtomicBool,
    /// No key expires before this.
    pub next_expiry: AtomicU64,
}

impl State {
    pub fn check_whole(&self) -> io::Result<()> {
        if self.is_torn { Err(io::Error::other("an earlier write failed half-way")) } else { Ok(()) }
    }
}

impl Part {
    pub fn new(shard: u64, tenant: u64, catalog: Catalog) -> Self {
        let (stored_clock, stored_applied) = (catalog.clock, catalog.applied);
        let (state, summary) =
            (State { catalog, stored_clock, stored_applied, ..State::default() }, Summary::default());
        summary.update(&state);
        summary.next_expiry.store(if stored_clock == 0 { u64::MAX } else { 0 }, Relaxed);
        let (spaces, state) = (key::spaces(shard, tenant), RwLock::new(state));
        let (gate, sending, loading) = Default::default();
        Self { shard, tenant, spaces, state, gate, sending, loading, summary }
    }

    pub fn usage(&self) -> Usage {
        *self.summary.usage.lock()
    }

    pub fn check_board_memory(&self) -> Result<(), Error> {
        let what = "the memory of the boards in use (see kv.board_memory)";
        match self.summary.board_ceiling.load(Relaxed) {
            0 => Ok(()),
            limit => Err(Error::TooLarge { what, limit, unit: "bytes" }),
        }
    }
}

impl Summary {
    pub fn update(&self, state: &State) {
        *self.usage.lock() = state.catalog.usage();
        self.splits.lock().clone_from(&state.catalog.splits);
        self.buffered.store(state.buffer.bytes(), Relaxed);
        self.has_data.store(!state.catalog.is_empty(), Relaxed);
        self.has_boards.store(!state.boards.is_empty() || !state.discarded.is_empty(), Relaxed);
        self.is_building.store(state.catalog.indexes.iter().any(|index| !index.is_ready), Relaxed);
    }
}

/// Brings the engine up to one moment of all `parts`, and calls `then` with their catalogs before it moves on.
/// The parts of a tenant always come in the same order.
pub fn store<T>(
    disk: &Disk,
    parts: &[Arc<Part>],
    then: impl FnOnce(Vec<Catalog>) -> io::Result<T>,
) -> io::Result<T> {
    let _sending: Vec<_> = parts.iter().map(|part| part.sending.lock()).collect();
    let mut states: Vec<_> = parts.iter().map(|part| part.state.blocking_write()).collect();
    let (mut catalogs, mut layers) = (Vec::new(), Vec::new());
    for (part, state) in parts.iter().zip(&mut states) {
        state.check_whole()?;
        if state.buffer.is_sending() {
            return Err(io::Error::other("an earlier write to the engine failed"));
        }
        layers.push((state.catalog.applied != state.stored_applied).then(|| state.buffer.send_off()));
        catalogs.push(state.catalog.clone());
        part.summary.update(state);
    }
    drop(states);
    for ((part, catalog), layer) in parts.iter().zip(&catalogs).zip(layers) {
        let Some(layer) = layer else { continue };
        disk.write(&layer, (&key::catalog(part.shard, part.tenant), Some(&record::encode(catalog))))?;
        let mut state = part.state.blocking_write();
        state.buffer.arrived();
        (state.stored_clock, state.stored_applied) = (catalog.clock, catalog.applied);
    }
    then(catalogs)
}
