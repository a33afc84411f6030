//! One tenant's requests in one log entry.

use std::cell::Cell;
use std::io;
use std::time::Duration;

use bytes::Bytes;

use super::{Answer, Request};
use crate::Op;
use crate::machine::{Effort, Reader, Source, Writer, settle};
use crate::part::{Disk, Part, State};
use crate::record::damaged;

/// A turn ends once its replies and its toil come to this. The tenant sends the rest again.
const TURN_WORK: usize = 1 << 20;

pub struct Turn<'a> {
    pub part: &'a Part,
    pub disk: &'a Disk,
    pub requests: &'a [Request],
    pub now: u64,
}

fn ops(mut encoded: &[u8]) -> impl Iterator<Item = io::Result<Op>> {
    std::iter::from_fn(move || {
        let rest = Some(std::mem::take(&mut encoded)).filter(|rest| !rest.is_empty())?;
        Some(postcard::take_from_bytes(rest).map_err(damaged).map(|(op, after)| (op, encoded = after).0))
    })
}

impl Turn<'_> {
    /// Whether each op is short, and all that it needs is in memory.
    pub fn is_quick(&self, state: &State) -> bool {
        let (source, work) = (Source::Live(state, self.disk), &Cell::new(0));
        let reader =
            Reader { source, spaces: &self.part.spaces, effort: Effort::Memory, now: self.now, work };
        let mut all =
            self.requests.iter().flat_map(|request| ops(request.ops.as_deref().unwrap_or_default()));
        state.buffer.has_room() && all.all(|op| op.is_ok_and(|op| reader.is_quick(state, &op)))
    }

    /// Appends an answer for each request. `assembled` holds the ops of the one that came in fragments.
    pub fn apply(
        &self,
        state: &mut State,
        index: u64,
        assembled: &Bytes,
        answers: &mut Vec<Answer>,
    ) -> io::Result<()> {
        let Self { part, disk, requests, now } = *self;
        if index <= state.catalog.applied {
            answers.resize_with(answers.len() + requests.len(), Answer::default);
            return Ok(());
        }
        state.is_torn = true;
        let mut turn_work = 0;
        for request in requests {
            let is_misrouted = request.assumes_whole && !state.catalog.splits.is_empty();
            let mut ops = ops(if is_misrouted { &[] } else { request.ops.as_ref().unwrap_or(assembled) });
            let (quota, work, mut answer) = (request.quota, Cell::new(0), Answer::default());
            let mut writer = Writer { part, state, disk, now, quota, work, toil: Cell::new(0) };
            // A request that came in fragments is one op, and too long to send again.
            while (turn_work < TURN_WORK || request.ops.is_none())
                && let Some(op) = ops.next()
            {
                answer.outcomes.push(settle(writer.run(&op?))?);
                let work = writer.work.take() + writer.toil.take();
                answer.toil += Duration::from_nanos(work as u64);
                turn_work += work;
            }
            answers.push(answer);
        }
        (state.catalog.applied, state.is_torn) = (index, false);
        part.summary.update(state);
        Ok(())
    }
}
