//! Reads start on the caller's thread, and move to one that may block only if they need the disk or are long.
//!
//! A shard with one voter applies each write before it answers it, so reading its state is linearizable.

use std::cell::Cell;
use std::collections::VecDeque;

use super::Run;
use crate::machine::{Effort, Fault, Reader, Source, settle};
use crate::node::{Node, Place, Placement};
use crate::part::State;
use crate::{Error, Op, Outcome};

/// A run of reads ends once it has done this much, in bytes of replies.
const RUN_WORK: usize = 256 << 10;

/// Runs the reads at the front of `queue` that are for `part`. A fault is the first one's.
fn read_run(
    (node, placement, part): (&Node, &Placement, usize),
    state: &State,
    effort: Effort,
    queue: &mut VecDeque<Op>,
    outcomes: &mut Vec<Outcome>,
) -> Result<(), Fault> {
    state.check_whole()?;
    let (work, mut total, before) = (Cell::new(0), 0, outcomes.len());
    let source = Source::Live(state, &node.disk);
    let reader =
        Reader { source, spaces: &placement.parts[part].spaces, effort, now: crate::now(), work: &work };
    while let Some(op) = queue.front() {
        let is_first = outcomes.len() == before;
        if !is_first && (total > RUN_WORK || !is_read_of(placement, part, op)) {
            break;
        }
        match settle(reader.run(op)) {
            Ok(outcome) => outcomes.push(outcome),
            Err(fault) if is_first => return Err(fault),
            Err(_) => break,
        }
        queue.pop_front();
        total += work.take();
    }
    Ok(())
}

fn is_read_of(placement: &Placement, part: usize, op: &Op) -> bool {
    !op.command.writes() && placement.of(op) == Place::Part(part) && op.size().is_ok()
}

impl Run<'_> {
    pub(super) async fn read(&mut self, part: usize) -> Result<(), Error> {
        let state = &self.placement.parts[part].state;
        let state = match state.try_read() {
            Ok(state) => state,
            Err(_) => state.read().await,
        };
        let result =
            read_run((self.node, self.placement, part), &state, Effort::Memory, self.queue, self.outcomes);
        drop(state);
        match result {
            Ok(()) => Ok(()),
            Err(fault) => Box::pin(self.read_with_more(part, fault)).await,
        }
    }

    async fn read_with_more(&mut self, part: usize, mut fault: Fault) -> Result<(), Error> {
        loop {
            let effort = match fault {
                Fault::Needs(effort) => effort,
                Fault::NeedsBoard(missing) => {
                    self.node.load_board(self.part(part), *missing).await?;
                    Effort::Disk
                }
                fault => return Err(fault.into_error()),
            };
            // Boards are only in memory, so they cannot be read from a frozen view.
            if effort == Effort::Any && !self.queue[0].any(&mut |op| op.board().is_some()) {
                return self.read_frozen(Some(part)).await;
            }
            match self.read_blocking(part, effort).await? {
                Ok(()) => return Ok(()),
                Err(next) => fault = next,
            }
        }
    }

    async fn read_blocking(&mut self, part: usize, effort: Effort) -> Result<Result<(), Fault>, Error> {
        let Self { tenant, node, .. } = *self;
        let (turn, most) = match effort {
            Effort::Any => {
                let turn = tenant.long_reads.turn(&node.activity, tenant.id).await;
                (Some((turn, self.part(part).gate.clone().write_owned().await)), 1)
            }
            _ => (None, 64),
        };
        let (permit, placement) = (tenant.readers.clone().acquire_owned().await, self.placement.clone());
        let reads = self.queue.iter().take(most).take_while(|op| is_read_of(&placement, part, op));
        let mut reads: VecDeque<_> = reads.cloned().collect();
        let read = move |node: &Node| {
            let (_held, mut outcomes) = ((turn, permit), Vec::new());
            let state = placement.parts[part].state.blocking_read();
            read_run((node, &placement, part), &state, effort, &mut reads, &mut outcomes).map(|()| outcomes)
        };
        Ok(node
            .blocking(read)
            .await?
            .map(|outcomes| outcomes.into_iter().for_each(|outcome| self.finish(outcome))))
    }

    /// Runs one op on a view of `part`, or of all parts.
    pub(super) async fn read_frozen(&mut self, part: Option<usize>) -> Result<(), Error> {
        let turn = self.tenant.long_reads.turn(&self.node.activity, self.tenant.id).await;
        let (op, placement) = (self.queue[0].clone(), self.placement.clone());
        let read = move |node: &Node| {
            let (_turn, work) = (turn, Cell::new(0));
            let reply = match part {
                Some(part) => node.freeze(&placement.parts[part..=part])?.reader(0, &work).run(&op),
                None => node.freeze(&placement.parts)?.run(&placement, &op, &work),
            };
            reply.map_err(Fault::into_error)
        };
        let reply = self.node.blocking(read).await??;
        self.finish(Ok(reply));
        Ok(())
    }
}
