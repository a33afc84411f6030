//! Passes one response from the server to the client as it comes, with backpressure: nothing more is read
//! from the server until the client has taken what was read.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use bytes::Buf;
use tokio::time::{Sleep, sleep};

use super::Stop;
use super::client::{Client, Signal};
use crate::backend::{BackendError, Connection};
use crate::gateway::Gateway;
use crate::protocol::frame::{self, HEADER, MAX_PAYLOAD};
use crate::protocol::response::{Expect, Response, Seen, Summary};
use crate::protocol::rows::rename_column;
use crate::protocol::{Capabilities, Malformed, Status, Wire};
use crate::sql::substitute::Substituted;

/// A client may close its sending side and still wait for a quick answer.
const HANG_UP_GRACE: Duration = Duration::from_millis(100);

/// How much of a client's next commands is read ahead while watching for it to hang up.
const READ_AHEAD: usize = 16 * 1024;

/// How a response is to be followed, and the few edits that it needs.
#[derive(Clone, Copy)]
pub struct Plan<'a> {
    pub expect: Expect,
    pub capabilities: Capabilities,
    pub reports_changes: bool,
    pub substituted: Option<&'a Substituted>,
    /// The client's id for the statement being prepared.
    pub statement_id: u32,
    /// Whether stopping the statement loses nothing once the client has gone.
    pub is_disposable: bool,
}

/// The I/O-free part: moves what has arrived of a response to the client's output.
pub struct Forwarder<'a> {
    plan: Plan<'a>,
    response: Response,
    /// What is left of a row's frame.
    passing: usize,
    /// The next frame goes on with the same row.
    continues: bool,
    wants_upload: bool,
}

impl<'a> Forwarder<'a> {
    pub fn new(plan: Plan<'a>) -> Self {
        Self {
            plan,
            response: Response::new(plan.expect, plan.capabilities),
            passing: 0,
            continues: false,
            wants_upload: false,
        }
    }

    fn is_between_packets(&self) -> bool {
        self.passing == 0 && !self.continues
    }

    /// Returns how much of `input` was used. Frames are renumbered from `sequence`.
    pub fn forward(
        &mut self,
        input: &mut [u8],
        out: &mut Vec<u8>,
        sequence: &mut u8,
    ) -> Result<usize, Malformed> {
        let (mut at, mut copied) = (0, 0);
        loop {
            let step = self.passing.min(input.len() - at);
            at += step;
            self.passing -= step;
            if self.passing > 0 || self.response.is_done() || self.wants_upload {
                break;
            }
            let Some((length, _)) = frame::header(&input[at..]) else { break };
            let first_byte = input.get(at + HEADER).filter(|_| length > 0);
            if self.continues || first_byte.is_some_and(|byte| self.response.take_row(length, *byte)) {
                self.continues = length == MAX_PAYLOAD;
            } else {
                let end = at + HEADER + length;
                let Some(payload) = input.get(at + HEADER..end) else { break };
                let seen = self.response.take(payload)?;
                self.wants_upload = seen == Seen::Upload;
                if self.needs_edit(&seen) {
                    out.extend_from_slice(&input[copied..at]);
                    frame::put(out, sequence, |p| self.edit(&seen, payload, p));
                    (at, copied) = (end, end);
                    continue;
                }
            }
            input[at + HEADER - 1] = *sequence;
            *sequence = sequence.wrapping_add(1);
            self.passing = HEADER + length;
        }
        out.extend_from_slice(&input[copied..at]);
        Ok(at)
    }

    fn needs_edit(&self, seen: &Seen<'_>) -> bool {
        match seen {
            Seen::Ok(ok) => ok.status.contains(Status::STATE_CHANGED),
            Seen::Column => self.plan.substituted.is_some(),
            Seen::Prepared => true,
            Seen::Row | Seen::Upload | Seen::Other => false,
        }
    }

    fn edit(&self, seen: &Seen<'_>, payload: &[u8], out: &mut Vec<u8>) {
        match (seen, self.plan.substituted) {
            (Seen::Ok(ok), _) => ok.write(out, payload[0], self.plan.capabilities, self.plan.reports_changes),
            (Seen::Column, Some(substituted)) => {
                rename_column(payload, out, |name| substituted.original_name(name))
            }
            _ => out.extend([&payload[..1], &self.plan.statement_id.to_le_bytes(), &payload[5..]].concat()),
        }
    }
}

pub struct Relayed {
    pub summary: Summary,
    /// A KILL was sent, which may still be in effect on the connection.
    pub was_killed: bool,
    /// The client has gone or must go; the response was read to its end all the same.
    pub is_abandoned: bool,
}

pub struct Relay<'a> {
    gateway: &'a Gateway,
    client: &'a Client,
    wire: &'a mut Wire,
    backend: &'a mut Connection,
    forwarder: Forwarder<'a>,
    hang_up: HangUp,
    was_killed: bool,
    is_abandoned: bool,
}

enum HangUp {
    Watching,
    Grace(Pin<Box<Sleep>>),
    Handled,
}

enum Event {
    Data,
    Kill,
    Gone,
}

impl<'a> Relay<'a> {
    pub fn new(
        gateway: &'a Gateway,
        client: &'a Client,
        wire: &'a mut Wire,
        backend: &'a mut Connection,
        plan: Plan<'a>,
    ) -> Self {
        let forwarder = Forwarder::new(plan);
        Self {
            gateway,
            client,
            wire,
            backend,
            forwarder,
            hang_up: HangUp::Watching,
            was_killed: false,
            is_abandoned: false,
        }
    }

    /// Sends the queued command and relays its response. The last part stays in the client's output, so that
    /// the connection can go back to the pool before a slow client has read it.
    pub async fn run(mut self) -> Result<Relayed, Stop> {
        loop {
            let input = &mut self.backend.wire.input;
            let used = self.forwarder.forward(input, &mut self.wire.output, &mut self.wire.sequence);
            let used = used.map_err(|malformed| self.lost(malformed.into()))?;
            if self.forwarder.wants_upload {
                // The upload goes on from the server's own numbering.
                self.backend.wire.sequence = last_sequence(&self.backend.wire.input[..used]).wrapping_add(1);
            }
            self.backend.wire.input.advance(used);
            if self.forwarder.response.is_done() {
                break;
            }
            if !self.wire.output.is_empty() {
                self.deliver().await?;
            }
            if self.forwarder.wants_upload {
                Box::pin(self.upload()).await?;
            }
            match self.next_event().await.map_err(|error| self.lost(error))? {
                Event::Data => {}
                Event::Kill => Box::pin(self.kill()).await?,
                Event::Gone => Box::pin(self.abandon()).await?,
            }
        }
        let summary = self.forwarder.response.summary;
        self.backend.answered(&summary);
        Ok(Relayed { summary, was_killed: self.was_killed, is_abandoned: self.is_abandoned })
    }

    fn lost(&self, error: BackendError) -> Stop {
        if self.forwarder.is_between_packets() { error.into() } else { Stop::Closed }
    }

    async fn next_event(&mut self) -> Result<Event, BackendError> {
        poll_fn(|cx| {
            if self.client.is_marked(Signal::KILL_QUERY | Signal::CLOSE | Signal::BACKEND_HUNG) {
                if self.client.take(Signal::BACKEND_HUNG) {
                    return Poll::Ready(Err(BackendError::TimedOut));
                }
                self.is_abandoned |= self.client.take(Signal::CLOSE);
                self.client.take(Signal::KILL_QUERY);
                return Poll::Ready(Ok(Event::Kill));
            }
            // The answer to an earlier command may have to be read before this one can be written in full.
            if self.backend.wire.unsent() > 0 {
                let _ = self.backend.wire.poll_flush(cx)?;
            }
            if self.backend.wire.poll_fill(cx)?.is_ready() {
                return Poll::Ready(Ok(Event::Data));
            }
            while matches!(self.hang_up, HangUp::Watching) && self.wire.input.len() < READ_AHEAD {
                match self.wire.poll_fill(cx) {
                    Poll::Pending => break,
                    Poll::Ready(Ok(())) => {}
                    Poll::Ready(Err(_)) => self.hang_up = HangUp::Grace(Box::pin(sleep(HANG_UP_GRACE))),
                }
            }
            if let HangUp::Grace(grace) = &mut self.hang_up
                && grace.as_mut().poll(cx).is_ready()
            {
                return Poll::Ready(Ok(Event::Gone));
            }
            Poll::Pending
        })
        .await
    }

    async fn deliver(&mut self) -> Result<(), Stop> {
        if self.is_abandoned {
            self.wire.discard_output();
        } else if flush(self.gateway, self.client, self.wire).await.is_err() {
            self.wire.discard_output();
            Box::pin(self.abandon()).await?;
        }
        Ok(())
    }

    /// A write runs to its end, as it would on a direct connection.
    async fn abandon(&mut self) -> Result<(), Stop> {
        (self.hang_up, self.is_abandoned) = (HangUp::Handled, true);
        if self.forwarder.plan.is_disposable { self.kill().await } else { Ok(()) }
    }

    async fn kill(&mut self) -> Result<(), Stop> {
        self.was_killed = true;
        match self.gateway.backend.kill_query(self.backend.thread()).await {
            // Closing the connection is then the only way to stop it.
            Err(_) if self.is_abandoned => Err(Stop::Closed),
            _ => Ok(()),
        }
    }

    /// Passes the client's file on, up to the empty packet that ends it. If the client fails first, the
    /// backend connection is closed, so that the server does not take half a file for a whole one.
    async fn upload(&mut self) -> Result<(), Stop> {
        self.forwarder.wants_upload = false;
        let mut continues = false;
        loop {
            while let Some((length, _)) = frame::header(&self.wire.input) {
                let Some(payload) = self.wire.take_frame() else { break };
                self.backend.wire.put_frame(&payload);
                if length == 0 && !continues {
                    self.wire.shrink_input();
                    return Ok(());
                }
                continues = length == MAX_PAYLOAD;
            }
            if self.is_abandoned || self.client.is_marked(Signal::CLOSE) {
                return Err(Stop::Closed);
            }
            let stall = self.gateway.settings.load().stall_timeout;
            let hung =
                poll_fn(
                    |_| if self.client.take(Signal::BACKEND_HUNG) { Poll::Ready(()) } else { Poll::Pending },
                );
            tokio::select! {
                sent = self.backend.wire.flush() => sent.map_err(BackendError::from)?,
                () = hung => return Err(BackendError::TimedOut.into()),
            }
            self.wire.input.reserve(64 * 1024);
            tokio::time::timeout(stall, self.wire.fill())
                .await
                .ok()
                .and_then(Result::ok)
                .ok_or(Stop::Closed)?;
        }
    }
}

/// The sequence number of the last of some whole frames.
fn last_sequence(mut frames: &[u8]) -> u8 {
    let mut last = 0;
    while let Some((length, sequence)) = frame::header(frames) {
        (last, frames) = (sequence, frames.get(HEADER + length..).unwrap_or_default());
    }
    last
}

/// Writes a client's output. Fails if the client stalls, has gone or is told to close.
pub async fn flush(gateway: &Gateway, client: &Client, wire: &mut Wire) -> Result<(), Stop> {
    let mut stall: Option<(usize, Pin<Box<Sleep>>)> = None;
    poll_fn(|cx| {
        if let Poll::Ready(result) = wire.poll_flush(cx) {
            return Poll::Ready(result.map_err(|_| Stop::Closed));
        }
        stall.take_if(|(unsent, _)| *unsent != wire.unsent());
        let timer = || (wire.unsent(), Box::pin(sleep(gateway.settings.load().stall_timeout)));
        if client.is_marked(Signal::CLOSE) || stall.get_or_insert_with(timer).1.as_mut().poll(cx).is_ready() {
            return Poll::Ready(Err(Stop::Closed));
        }
        Poll::Pending
    })
    .await
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::protocol::rows::{Column, Encoding, ResultSet};

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn a_response_passes_unchanged_however_it_is_cut(values: Vec<Vec<u8>>, cut in 1..40_usize) {
            let capabilities = Capabilities::empty();
            let mut sent = Vec::new();
            let rows = values.into_iter().map(|value| vec![value.into()]).collect();
            ResultSet { columns: &[Column::text("c", 1)], rows }.write(&mut sent, &mut 1, capabilities, Encoding::Text, Status::AUTOCOMMIT);
            let plan = Plan { expect: Expect::Results, capabilities, reports_changes: false, substituted: None, statement_id: 0, is_disposable: true };
            let (mut forwarder, mut input, mut out, mut sequence) = (Forwarder::new(plan), Vec::new(), Vec::new(), 1);
            for part in sent.chunks(cut) {
                prop_assert!(!forwarder.response.is_done());
                input.extend_from_slice(part);
                let used = forwarder.forward(&mut input, &mut out, &mut sequence).unwrap();
                input.drain(..used);
            }
            prop_assert!(forwarder.response.is_done());
            prop_assert_eq!(out, sent);
        }
    }
}
