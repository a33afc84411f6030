//! A client's socket and buffers, which never hold the shared thread for long or grow without a limit.

use std::collections::VecDeque;
use std::future::{pending, poll_fn};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use bytes::{BufMut, Bytes, BytesMut};
use fairgate_kvdb::limits::{COMMAND_BYTES, VALUE_BYTES};
use tokio::io::{AsyncReadExt, AsyncWrite};
use tokio::task::yield_now;
use tokio::time::timeout;

use super::Protocol;
use super::backlog::Backlog;
use super::login::Seat;
use crate::admission::budget::{Budget, Reservation};
use crate::error::{self, Refusal};
use crate::gateway::Gateway;
use crate::mysql::client::{Client, Signal};
use crate::mysql::listener::Pass;
use crate::protocol::Wire;
use crate::sql::pins::Pins;

/// The most that is read or written before other clients get a turn.
pub(super) const TURN: usize = 64 << 10;
const LONG_INPUT: usize = 2 * TURN;
const USUAL_READ: usize = 4 << 10;
/// A larger buffer is let go when its client falls idle.
const KEPT: usize = 16 << 10;
/// How long a client may take over a long answer before its tenant is charged for that.
const UNCHARGED: Duration = Duration::from_secs(1);
/// How long a refused client may go on sending, and the pause that shows it has finished.
const LAST_WORDS: Duration = Duration::from_secs(2);
const SILENCE: Duration = Duration::from_millis(20);
/// All that a client may send before it has logged in.
const BEFORE_LOGIN: usize = 8 << 10;

/// The connection is over. The client may be told the reason, if there is one.
#[derive(Debug)]
pub struct End(pub Option<Refusal>);

pub struct Connection {
    /// What has arrived. The protocol takes from its front.
    pub input: BytesMut,
    /// What the next `flush` sends.
    pub output: Vec<u8>,
    /// Set while the client is amid something that a drain should let it finish, such as MULTI.
    pub is_in_transaction: bool,
    /// Large values, each with the place in `output` where it belongs.
    shared: VecDeque<(usize, Bytes)>,
    shared_bytes: usize,
    pub(super) wire: Wire,
    pub(super) protocol: Protocol,
    pub(super) seat: Option<Seat>,
    read_before_login: usize,
    /// The last read filled the room that it had.
    has_more: bool,
    /// For a long `input`, with its size.
    reserved: Option<(usize, Reservation)>,
    /// Comes after `input`. Boxed, since few clients ever have one.
    backlog: Option<Box<Backlog>>,
    /// Last, so that a drain waits for all the rest to be dropped.
    pub(super) pass: Pass,
}

impl Connection {
    /// The longest value that [`Self::put_shared`] copies.
    pub const MAX_COPIED: usize = 16 << 10;

    pub(super) fn new(pass: Pass, protocol: Protocol, wire: Wire) -> Self {
        pass.client.set_idle(Pins::empty(), pass.gateway.settings.load().login_timeout, Instant::now());
        Self {
            input: BytesMut::new(),
            output: Vec::new(),
            is_in_transaction: false,
            shared: VecDeque::new(),
            shared_bytes: 0,
            read_before_login: wire.input.len(),
            wire,
            protocol,
            seat: None,
            has_more: false,
            reserved: None,
            backlog: None,
            pass,
        }
    }

    pub fn gateway(&self) -> &Arc<Gateway> {
        &self.pass.gateway
    }

    /// Its id and address.
    pub fn client(&self) -> &Client {
        &self.pass.client
    }

    /// `None` until it has logged in.
    pub fn budget(&self) -> Option<&Arc<Budget>> {
        self.seat.as_ref().map(|seat| &seat.budget)
    }

    /// Adds to `input` once. The protocol bounds the length of a command, and flushes first.
    pub async fn fill(&mut self) -> Result<(), End> {
        if !self.wire.input.is_empty() {
            // What was read to tell TLS from plain text.
            self.input = std::mem::take(&mut self.wire.input);
            return Ok(());
        }
        if self.has_more {
            self.give_way().await;
        }
        let most = self.prepare_input().map_err(|refusal| End(Some(refusal)))?;
        if let Some(backlog) = &mut self.backlog {
            if let Some(piece) = backlog.take().map_err(|refusal| End(Some(refusal)))? {
                self.input.extend_from_slice(&piece);
                self.has_more = true;
                return if self.client().is_marked(Signal::CLOSE) { Err(End(None)) } else { Ok(()) };
            }
            self.backlog = None;
        }
        let is_between_commands = self.input.is_empty();
        let ends = if is_between_commands && !self.is_in_transaction {
            Signal::CLOSE | Signal::DRAIN
        } else {
            Signal::CLOSE
        };
        let now = self.start_waiting(!is_between_commands);
        let Self { input, output, wire, pass, has_more, .. } = self;
        let wanted = if *has_more { TURN } else { USUAL_READ };
        let read = poll_fn(|cx| {
            if pass.client.is_marked(ends) {
                return Poll::Ready(Ok(0));
            }
            if input.capacity() - input.len() < wanted / 2 {
                // Doubling would copy megabytes at a time, on the thread that all tenants share.
                input.reserve(if input.len() < LONG_INPUT { wanted } else { VALUE_BYTES });
            }
            let room = most.min(input.capacity() - input.len());
            let read = pin!(wire.stream().read_buf(&mut input.limit(room))).poll(cx);
            if read.is_pending() && is_between_commands {
                if input.try_reclaim(KEPT + 1) {
                    *input = BytesMut::new();
                }
                if output.is_empty() && output.capacity() > KEPT {
                    *output = Vec::new();
                }
            }
            read.map_ok(|count| {
                *has_more = count == room;
                count
            })
        });
        let count = read.await.ok().filter(|count| *count > 0).ok_or(End(None))?;
        match now {
            Some(now) => self.pass.client.set_busy(now),
            None => self.read_before_login += count,
        }
        Ok(())
    }

    /// A tenant that floods the store with large values has them read in small bursts, since a transfer at full
    /// speed takes two cores on a machine that its client shares.
    async fn give_way(&self) {
        if self.input.len() >= LONG_INPUT && self.budget().is_some_and(|budget| budget.kv.is_held_back()) {
            Box::pin(tokio::time::sleep(Duration::from_millis(1))).await;
        } else {
            yield_now().await;
        }
    }

    /// Charges the tenant for a long input, or shrinks one that was. Returns how much may be read.
    fn prepare_input(&mut self) -> Result<usize, Refusal> {
        let Some(seat) = &self.seat else {
            let left = BEFORE_LOGIN.checked_sub(self.read_before_login).filter(|left| *left > 0);
            let too_much = || format!("At most {BEFORE_LOGIN} bytes may be sent before logging in.");
            return left.ok_or_else(|| error::PACKET_TOO_LARGE.with(too_much()));
        };
        let length = self.input.len();
        if length <= TURN {
            if self.reserved.take().is_some() {
                self.input = BytesMut::from(&self.input[..]);
            }
        } else if self.reserved.as_ref().is_none_or(|(bytes, _)| *bytes < length) {
            self.reserved = None;
            let reservation = seat.budget.reserve(length, COMMAND_BYTES);
            self.reserved = Some((length, reservation.map_err(|refusal| seat.counted(refusal))?));
        }
        Ok(TURN)
    }

    /// Sets the deadline that the monitor watches. Before a login that is the login's, and stays.
    fn start_waiting(&self, is_stall: bool) -> Option<Instant> {
        self.seat.as_ref()?;
        let timeout = if is_stall { self.gateway().settings.load().stall_timeout } else { Duration::MAX };
        let now = Instant::now();
        self.pass.client.set_idle(Pins::empty(), timeout, now);
        Some(now)
    }

    /// Appends `value` to the output. A large one is not copied.
    pub fn put_shared(&mut self, value: Bytes) {
        if value.len() <= Self::MAX_COPIED {
            self.output.extend_from_slice(&value);
        } else {
            self.shared_bytes += value.len();
            self.shared.push_back((self.output.len(), value));
        }
    }

    /// Whether so much is queued that it should be sent before more commands run.
    pub fn should_flush(&self) -> bool {
        self.output.len() + self.shared_bytes >= TURN
    }

    /// Sends all that is queued. If that is much, other clients get a turn too.
    pub async fn flush(&mut self) -> Result<(), End> {
        // Boxed, so that an idle client does not carry its timer.
        if self.should_flush() { Box::pin(self.send_much()).await } else { self.send_all().await }
    }

    /// The last flush. Closing on unread input resets the connection, and the client would lose its replies and the refusal.
    pub async fn close(&mut self, was_refused: bool) {
        if self.flush().await.is_err() || !was_refused || self.seat.is_none() {
            return;
        }
        let discard = async {
            let mut unread = vec![0; TURN];
            while let Ok(Ok(1..)) = timeout(SILENCE, self.wire.stream().read(&mut unread)).await {
                yield_now().await;
            }
        };
        _ = Box::pin(timeout(LAST_WORDS, discard)).await;
    }

    /// A long answer that is not taken soon counts against its tenant's memory, or ends the connection.
    async fn send_much(&mut self) -> Result<(), End> {
        let (budget, bytes) = (self.budget().cloned(), self.output.len() + self.shared_bytes);
        let overdraft = async {
            let Some(budget) = budget.filter(|_| bytes > 2 * TURN) else { return pending().await };
            tokio::time::sleep(UNCHARGED).await;
            match budget.reserve(bytes, COMMAND_BYTES.max(bytes / 2 + 1)) {
                Ok(_reservation) => pending().await,
                Err(mut refusal) => budget.count_refusal(&mut refusal),
            }
        };
        let outcome = tokio::select! {
            biased;
            outcome = self.send_all() => outcome,
            () = overdraft => Err(End(None)),
        };
        yield_now().await;
        outcome
    }

    async fn send_all(&mut self) -> Result<(), End> {
        let (mut output, mut sent) = (std::mem::take(&mut self.output), 0);
        // Taken, so that nothing is left to send after a failure.
        self.shared_bytes = 0;
        for (place, value) in std::mem::take(&mut self.shared) {
            self.send(&output[sent..place]).await?;
            self.send(&value).await?;
            sent = place;
        }
        self.send(&output[sent..]).await?;
        output.clear();
        self.output = output;
        Ok(())
    }

    async fn send(&mut self, bytes: &[u8]) -> Result<(), End> {
        for (index, mut part) in bytes.chunks(TURN).enumerate() {
            if index > 0 {
                yield_now().await;
            }
            let mut stalled = None;
            poll_fn(|cx| {
                let mut stream = Pin::new(self.wire.stream());
                while !part.is_empty() {
                    match stream.as_mut().poll_write(cx, part) {
                        Poll::Ready(Ok(count @ 1..)) => part = &part[count..],
                        Poll::Ready(_) => return Poll::Ready(Err(End(None))),
                        Poll::Pending => break,
                    }
                }
                if part.is_empty()
                    && let Poll::Ready(flushed) = stream.poll_flush(cx)
                {
                    return Poll::Ready(flushed.map_err(|_| End(None)));
                }
                if let Some(seat) = &self.seat
                    && self.backlog.get_or_insert_default().read(cx, &mut self.wire, seat)
                {
                    // A client that sends has not stalled.
                    stalled = None;
                }
                stalled = stalled.or_else(|| self.start_waiting(true));
                if self.client().is_marked(Signal::CLOSE) {
                    Poll::Ready(Err(End(None)))
                } else {
                    Poll::Pending
                }
            })
            .await?;
            stalled.inspect(|since| self.client().set_busy(*since));
        }
        Ok(())
    }
}
