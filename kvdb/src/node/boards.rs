//! Which boards are in memory: each is loaded at its first use, and leaves when others need the room.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Node;
use crate::Error;
use crate::board::Board;
use crate::machine::{Fault, MissingBoard};
use crate::part::Part;

/// A board that was used this recently stays, so that a load is never in vain. In milliseconds.
const GRACE: u64 = 2000;
/// Boards in use may take this many times their budget, and at least so many bytes.
const CEILING: (u64, u64) = (4, 64 << 20);

impl Node {
    pub async fn load_board(self: &Arc<Self>, part: &Arc<Part>, missing: MissingBoard) -> Result<(), Error> {
        part.check_board_memory()?;
        let (loading, part) = (part.loading.clone().lock_owned().await, part.clone());
        let load = move |node: &Self| {
            let _loading = loading;
            if part.state.blocking_read().boards.contains_key(&missing.id) {
                return Ok(());
            }
            let mut board = Board::load(&*node.disk.engine, missing.db, &missing.pieces)?;
            *board.used_at.get_mut() = crate::now();
            // A write that came meanwhile has loaded it too, and nothing is evicted during a load.
            let mut state = part.state.blocking_write();
            state.boards.entry(missing.id).or_insert(board);
            part.summary.update(&state);
            io::Result::Ok(())
        };
        self.blocking(load).await?.map_err(|error| Fault::from(error).into_error())
    }

    /// Blocks. Frees deleted boards and evicts unused ones. If the rest pass the ceiling, the tenants that hold
    /// the most may take no more.
    pub(super) fn tend_boards(&self) {
        let mut parts: Vec<_> = self.parts().collect();
        parts.retain(|part| {
            let has_boards = part.summary.has_boards.load(Relaxed);
            if !has_boards {
                part.summary.board_ceiling.store(0, Relaxed);
            }
            has_boards
        });
        let mut held: Vec<u64> = parts.iter().map(|part| free_discarded(part)).collect();
        let budget = self.settings.load().board_memory.as_u64();
        evict(&parts, &mut held, budget);
        let (total, ceiling) = (held.iter().sum::<u64>(), budget.saturating_mul(CEILING.0).max(CEILING.1));
        for (part, memory) in parts.iter().zip(held) {
            let is_stopped = total > ceiling && memory >= total / parts.len() as u64;
            part.summary.board_ceiling.store(if is_stopped { ceiling } else { 0 }, Relaxed);
        }
    }
}

/// Returns the memory of the part's other boards.
fn free_discarded(part: &Part) -> u64 {
    let state = part.state.blocking_read();
    let (memory, has_discarded) =
        (state.boards.values().map(Board::memory).sum(), !state.discarded.is_empty());
    drop(state);
    if has_discarded {
        let discarded = std::mem::take(&mut part.state.blocking_write().discarded);
        drop(discarded);
    }
    memory
}

/// Drops the boards that were unused for longest, until what is `held` by `parts` fits the budget.
fn evict(parts: &[Arc<Part>], held: &mut [u64], budget: u64) {
    let mut total: u64 = held.iter().sum();
    if total <= budget {
        return;
    }
    let mut unused = Vec::new();
    for (number, part) in parts.iter().enumerate() {
        let state = part.state.blocking_read();
        unused.extend(state.boards.iter().map(|(id, board)| (board.used_at.load(Relaxed), *id, number)));
    }
    unused.sort_unstable();
    let since = crate::now() - GRACE;
    for (_, id, number) in unused.into_iter().take_while(|(used_at, ..)| *used_at < since) {
        if total <= budget {
            break;
        }
        let Ok(_loading) = parts[number].loading.try_lock() else { continue };
        let mut state = parts[number].state.blocking_write();
        // One with members in the buffer goes after the next checkpoint.
        if state.boards.get(&id).is_some_and(|board| board.version <= state.stored_clock) {
            let board = state.boards.remove(&id);
            drop(state);
            let freed = board.map_or(0, |board| board.memory()).min(held[number]);
            (held[number], total) = (held[number] - freed, total - freed);
        }
    }
}
