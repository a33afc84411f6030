//! Passes one response from the server to the client as it comes, with backpressure: nothing more is read
//! from the server until the client has taken what was read.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::{Duration, Instant};

use bytes::Buf;
use tokio::time::{Sleep, sleep};

use super::Stop;
use super::client::{Client, Signal};
use super::forward::{Forwarder, Plan};
use crate::admission::share::{Admission, Seat};
use crate::backend::{BackendError, Connection};
use crate::gateway::Gateway;
use crate::protocol::frame::{self, HEADER, MAX_PAYLOAD};
use crate::protocol::response::Summary;
use crate::protocol::{ErrorPacket, Wire};

/// A client may close its sending side and still wait for a quick answer.
const HANG_UP_GRACE: Duration = Duration::from_millis(100);

/// How much of a client's next commands is read ahead while watching for it to hang up.
const READ_AHEAD: usize = 16 * 1024;

/// A frame that was held back whole and is longer than this leaves a buffer worth giving up.
const LONG_FRAME: usize = 256 * 1024;

/// A background job's rows flow for this long between two turns in the queue, and wait at most that long, well
/// inside the server's network time-outs.
const SLICE: Duration = Duration::from_millis(50);
const MAX_PAUSE: Duration = Duration::from_secs(5);

/// Decides what becomes of a command while it runs.
pub trait Overseer: Send {
    /// Whether to stop it, now that its client has gone.
    fn may_abandon(&self, has_sent_more: bool) -> bool;

    /// The error to stop it with, if it has run away after that many results.
    fn judge_overrun(&mut self, results: u32) -> Option<ErrorPacket>;

    /// Whether it may take a KILL QUERY for the end of one part, go on, and report success: `DO` does.
    fn may_outlive_kill(&self) -> bool;

    /// Whether a report of success after a kill may be for work that was cut short.
    fn doubts_success(&self) -> bool;

    /// Its seat, if its rows are to flow only during its tenant's turns.
    fn paced_seat(&mut self) -> Option<&mut Seat>;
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
    overseer: Option<&'a mut dyn Overseer>,
    slice_began: Option<Instant>,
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
    Overrun,
    Gone,
}

impl<'a> Relay<'a> {
    pub fn new(
        gateway: &'a Gateway,
        client: &'a Client,
        wire: &'a mut Wire,
        backend: &'a mut Connection,
        plan: Plan<'a>,
        overseer: Option<&'a mut dyn Overseer>,
    ) -> Self {
        let mut forwarder = Forwarder::new(plan);
        forwarder.keeps_frames_whole = wire.is_compressed();
        Self {
            gateway,
            client,
            wire,
            backend,
            forwarder,
            overseer,
            slice_began: None,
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
            if used > LONG_FRAME {
                self.backend.wire.shrink_input();
            }
            if self.forwarder.is_done() {
                break;
            }
            if !self.wire.output.is_empty() {
                self.deliver().await?;
                self.pace().await;
            }
            if self.forwarder.wants_upload {
                Box::pin(self.upload()).await?;
            }
            match self.next_event().await.map_err(|error| self.lost(error))? {
                Event::Data => {}
                Event::Kill => Box::pin(self.kill()).await?,
                Event::Overrun => Box::pin(self.stop_runaway()).await?,
                Event::Gone => Box::pin(self.abandon()).await?,
            }
        }
        let summary = self.forwarder.into_summary();
        self.backend.answered(&summary);
        Ok(Relayed { summary, was_killed: self.was_killed, is_abandoned: self.is_abandoned })
    }

    fn lost(&self, error: BackendError) -> Stop {
        if self.forwarder.is_between_packets() { error.into() } else { Stop::Closed }
    }

    async fn next_event(&mut self) -> Result<Event, BackendError> {
        poll_fn(|cx| {
            if self
                .client
                .is_marked(Signal::KILL_QUERY | Signal::CLOSE | Signal::BACKEND_HUNG | Signal::OVERRUN)
            {
                if self.client.take(Signal::OVERRUN) {
                    return Poll::Ready(Ok(Event::Overrun));
                }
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
        if self.is_abandoned || self.forwarder.plan.is_muted {
            self.wire.discard_output();
        } else if flush(self.gateway, self.client, self.wire).await.is_err() {
            self.wire.discard_output();
            Box::pin(self.abandon()).await?;
        }
        Ok(())
    }

    /// Once a job has had its slice of time, waits for its next turn. The server stalls on the full socket.
    async fn pace(&mut self) {
        let Some(seat) = self.overseer.as_mut().and_then(|overseer| overseer.paced_seat()) else { return };
        let now = Instant::now();
        if now - *self.slice_began.get_or_insert(now) < SLICE || self.was_killed {
            return;
        }
        seat.renew(now);
        if seat.admission == Admission::Queued {
            let (client, seat) = (self.client, &*seat);
            Box::pin(async {
                tokio::select! {
                    () = seat.admitted() => {}
                    () = client.signalled(Signal::KILL_QUERY | Signal::CLOSE) => {}
                    () = sleep(MAX_PAUSE) => {}
                }
            })
            .await;
            seat.overdraw(true, Instant::now());
        }
        let now = *self.slice_began.insert(Instant::now());
        seat.start(self.backend.thread(), now);
    }

    async fn stop_runaway(&mut self) -> Result<(), Stop> {
        let results = self.forwarder.results();
        let Some(error) = self.overseer.as_mut().and_then(|overseer| overseer.judge_overrun(results)) else {
            return Ok(());
        };
        if self.forwarder.own_error.is_some() {
            return Err(self.disconnect().await);
        }
        self.forwarder.own_error = Some(error.into());
        self.forwarder.doubts_success =
            self.overseer.as_ref().is_some_and(|overseer| overseer.doubts_success());
        self.kill().await
    }

    fn may_outlive_kill(&self) -> bool {
        self.overseer.as_ref().is_some_and(|overseer| overseer.may_outlive_kill())
    }

    async fn disconnect(&mut self) -> Stop {
        let _ = self.gateway.backend.kill_connection(self.backend.thread()).await;
        if let Some(error) = self.forwarder.own_error.as_ref().filter(|_| self.forwarder.is_between_packets())
        {
            self.wire.put(|p| error.write(p));
            let _ = flush(self.gateway, self.client, self.wire).await;
        }
        Stop::Closed
    }

    async fn abandon(&mut self) -> Result<(), Stop> {
        (self.hang_up, self.is_abandoned) = (HangUp::Handled, true);
        let has_sent_more = !self.wire.input.is_empty();
        let may_stop = self.overseer.as_ref().is_none_or(|overseer| overseer.may_abandon(has_sent_more));
        match may_stop {
            true if self.may_outlive_kill() => Err(self.disconnect().await),
            true => self.kill().await,
            false => Ok(()),
        }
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
            tokio::select! {
                sent = self.backend.wire.flush() => sent.map_err(BackendError::from)?,
                () = self.client.signalled(Signal::BACKEND_HUNG) => return Err(BackendError::TimedOut.into()),
            }
            self.pace().await;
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
