//! Writes: neighbours in a queue become one request to their shard's log.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;

use super::Run;
use crate::command::Chore;
use crate::machine::Quota;
use crate::node::{Place, TURN_BYTES};
use crate::part::BUFFER_BYTES;
use crate::raft::Request;
use crate::{Action, Command, Error, Op, Outcome, record};

/// With the room that its estimate may lack, a request of several ops fits in a turn.
const REQUEST_BYTES: usize = TURN_BYTES / 2;

impl Run<'_> {
    pub(super) async fn write(&mut self, part: usize) -> Result<(), Error> {
        let (count, bytes) = self.measure_request(part)?;
        if self.queue.range(..count).any(|op| op.any(&mut |op| op.board().is_some())) {
            Box::pin(self.load_boards(part, count)).await?;
        }
        // The engine sets the pace of a tenant that writes faster than it.
        while self.part(part).summary.buffered.load(Relaxed) > 2 * BUFFER_BYTES && !self.node.is_stopping() {
            Box::pin(tokio::time::sleep(Duration::from_millis(1))).await;
        }
        let outcomes = if bytes > REQUEST_BYTES {
            Box::pin(self.propose_large(part, bytes)).await
        } else {
            if self.tenant.long_writes.is_in_debt() {
                Box::pin(self.tenant.long_writes.turn(&self.node.activity, self.tenant.id)).await;
            }
            let mut ops = Vec::with_capacity(bytes);
            self.queue.range(..count).for_each(|op| record::encode_into(op, &mut ops));
            self.propose(part, ops.into()).await
        };
        match outcomes {
            Ok(outcomes) if outcomes.is_empty() => _ = self.node.place_again(self.tenant.id),
            Ok(mut outcomes) => {
                self.queue.drain(..outcomes.len());
                self.outcomes.append(&mut outcomes);
            }
            Err(error) => (0..count).for_each(|_| self.finish(Err(error.clone()))),
        }
        Ok(())
    }

    /// How many ops go together, and about how long they are. Small reads between writes come along, so that
    /// all share one sync.
    fn measure_request(&self, part: usize) -> Result<(usize, usize), Error> {
        let is_disk_full = self.node.is_disk_full.load(Relaxed);
        let board_memory = self.part(part).check_board_memory();
        let size = |op: &Op| match &board_memory {
            _ if is_disk_full && op.may_add_data() => Err(Error::DiskFull),
            Err(error) if op.may_add_members() => Err(error.clone()),
            _ => op.size(),
        };
        let mut bytes = size(&self.queue[0])?;
        let mut request = (1, bytes);
        for (position, op) in self.queue.iter().enumerate().skip(1) {
            let writes = op.command.writes();
            bytes = size(op).map_or(usize::MAX, |size| bytes + size);
            if bytes > REQUEST_BYTES
                || !writes && !op.is_small_read()
                || self.placement.of(op) != Place::Part(part)
            {
                break;
            }
            if writes {
                request = (position + 1, bytes);
            }
        }
        Ok(request)
    }

    /// Otherwise the shard would load them, while its other tenants wait.
    async fn load_boards(&self, part: usize, count: usize) -> Result<(), Error> {
        let mut boards = Vec::new();
        let mut note = |op: &Op| {
            boards.extend(
                op.board()
                    .filter(|key| boards.last() != Some(&(op.db, (*key).clone())))
                    .map(|key| (op.db, key.clone())),
            );
            false
        };
        self.queue.range(..count).for_each(|op| _ = op.any(&mut note));
        let queue = &mut boards
            .into_iter()
            .map(|(db, key)| Op::on_key(db, key, Action::Scores(Vec::new())))
            .collect();
        let mut probe = Run { queue, outcomes: &mut Vec::new(), ..*self };
        while !probe.queue.is_empty() {
            probe.read(part).await?;
        }
        Ok(())
    }

    async fn propose(&self, part: usize, ops: Bytes) -> Result<Vec<Outcome>, Error> {
        let (part, assumes_whole) = (self.part(part), self.placement.parts.len() == 1);
        let others = self.placement.parts.iter().filter(|other| other.shard != part.shard);
        let limit = *self.tenant.quota.lock();
        let quota = limit.map(|limit| Quota { limit, elsewhere: others.map(|other| other.usage()).sum() });
        let request = Request { tenant: self.tenant.id, quota, assumes_whole, ops: Some(ops) };
        let _gate = match part.gate.try_read() {
            Ok(gate) => gate,
            Err(_) => Box::pin(part.gate.read()).await,
        };
        let answer = self.node.shards[part.shard as usize].propose(request).await?;
        self.tenant.long_writes.charge(&self.node.activity, self.tenant.id, answer.toil);
        Ok(answer.outcomes)
    }

    async fn propose_large(&self, part: usize, bytes: usize) -> Result<Vec<Outcome>, Error> {
        let _turn = self.tenant.long_writes.turn(&self.node.activity, self.tenant.id).await;
        let op = self.queue[0].clone();
        let encode = move |_: &_| {
            let mut ops = Vec::with_capacity(bytes + TURN_BYTES);
            record::encode_into(&op, &mut ops);
            ops
        };
        self.propose(part, self.node.blocking(encode).await?.into()).await
    }

    /// For a command that is about all of a split tenant. Each shard does its share, one after the other, and a
    /// shard that has done it already is no failure, so sending it again finishes what a crash left half done.
    pub(super) async fn write_everywhere(&mut self) -> Result<(), Error> {
        let op = &self.queue[0];
        match &op.command {
            Command::Chore(chore) if matches!(**chore, Chore::Split(_)) => return Err(Error::NotEmpty),
            Command::Chore(_) | Command::Flush { .. } => {}
            _ => return Err(Error::CrossShard),
        }
        self.measure_request(0)?;
        let (ops, mut outcome) = (record::encode(op), Err(Error::Unavailable));
        for part in 0..self.placement.parts.len() {
            let own = loop {
                if let Some(own) = self.propose(part, ops.clone()).await?.pop() {
                    break own;
                }
            };
            outcome = outcome.or(own);
        }
        self.finish(outcome);
        Ok(())
    }
}
