//! Waits for a client's next command and reads it whole.

use std::future::poll_fn;
use std::task::Poll;

use bytes::{Buf, BytesMut};
use tokio::time::timeout;

use super::Session;
use crate::admission::budget::Reservation;
use crate::error::{self, Refusal};
use crate::mysql::Stop;
use crate::mysql::client::Signal;
use crate::protocol::command;
use crate::protocol::frame::{self, HEADER, MAX_PAYLOAD};

/// A longer command counts against its tenant's share of memory.
const LONG_COMMAND: usize = 16 * 1024;
/// A command byte and a statement id.
const HEAD: usize = 5;
const READ_SIZE: usize = 128 * 1024;

pub struct Command {
    pub payload: BytesMut,
    memory: Option<Reservation>,
}

enum Wake {
    Input,
    Reclaim,
}

impl Session {
    pub(super) async fn next_command(&mut self) -> Result<Command, Stop> {
        if self.wire.input.is_empty() {
            self.idle().await?;
        } else {
            // A client that keeps its pipeline full must not keep the thread to itself.
            tokio::task::consume_budget().await;
            self.check_signals()?;
        }
        self.begin_command();
        let is_short = matches!(frame::header(&self.wire.input), Some((..=LONG_COMMAND, 0)));
        match is_short.then(|| self.wire.take_frame()).flatten() {
            Some(payload) => Ok(Command { payload, memory: None }),
            None => Box::pin(self.read_in_parts()).await,
        }
    }

    fn check_signals(&self) -> Result<(), Stop> {
        let closing = if self.is_in_transaction() { Signal::CLOSE } else { Signal::CLOSE | Signal::DRAIN };
        if self.client.is_marked(closing) { Err(Stop::Closed) } else { Ok(()) }
    }

    async fn idle(&mut self) -> Result<(), Stop> {
        loop {
            let mut patience = self.context.settings.wait_timeout;
            if self.is_in_transaction() {
                patience = patience.min(self.tenant.limits.idle_transaction_timeout);
            }
            self.client.set_idle(self.pins, patience, self.now);
            let wake = poll_fn(|cx| {
                self.check_signals()?;
                if let Poll::Ready(read) = self.wire.poll_fill(cx) {
                    return Poll::Ready(read.map(|()| Wake::Input).map_err(|_| Stop::Closed));
                }
                if let Some(lease) = self.lease.take_if(|lease| lease.wire.poll_fill(cx).is_ready()) {
                    // The server has closed the connection, and the session's state is gone with it.
                    lease.close();
                    return Poll::Ready(Err(Stop::Closed));
                }
                if self.client.is_marked(Signal::RECLAIM) {
                    Poll::Ready(Ok(Wake::Reclaim))
                } else {
                    Poll::Pending
                }
            });
            match wake.await? {
                Wake::Input => return Ok(()),
                Wake::Reclaim => {
                    self.client.take(Signal::RECLAIM | Signal::LINGERING);
                    Box::pin(self.give_way()).await.map_err(|_| Stop::Closed)?;
                }
            }
        }
    }

    /// Memory grows only as bytes arrive. A command that the tenant has no room for is read and dropped.
    async fn read_in_parts(&mut self) -> Result<Command, Stop> {
        let limit = self.gateway.max_packet();
        let (mut command, mut total) = (Ok(Command { payload: BytesMut::new(), memory: None }), 0);
        let mut head = Vec::new();
        self.wire.sequence = 0;
        loop {
            let (length, sequence) = loop {
                match frame::header(&self.wire.input) {
                    Some(header) => break header,
                    None => self.read_more().await?,
                }
            };
            let expected = std::mem::replace(&mut self.wire.sequence, sequence.wrapping_add(1));
            if sequence != expected && !self.wire.is_compressed() {
                return Err(Stop::Closing(error::OUT_OF_ORDER.with("Got packets out of order")));
            }
            total += length;
            if total > limit {
                let message = format!("Got a packet bigger than 'max_allowed_packet' bytes ({limit})");
                return Err(Stop::Closing(error::PACKET_TOO_LARGE.with(message)));
            }
            self.wire.input.advance(HEADER);
            let mut left = length;
            while left > 0 {
                if self.wire.input.is_empty() {
                    self.wire.input.reserve(left.min(READ_SIZE));
                    self.read_more().await?;
                }
                let part = self.wire.input.split_to(left.min(self.wire.input.len()));
                left -= part.len();
                head.extend(part.iter().take(HEAD - head.len()));
                command = command.and_then(|mut command| {
                    if total > LONG_COMMAND {
                        command.hold(self.budget.reserve(part.len(), limit)?);
                    }
                    command.payload.extend_from_slice(&part);
                    Ok(command)
                });
            }
            if length < MAX_PAYLOAD {
                self.wire.shrink_input();
                self.begin_command();
                return command.or_else(|refusal| self.refuse_unread(&head, refusal));
            }
        }
    }

    /// Two commands have no answer that could carry the refusal, so their first bytes go on alone.
    fn refuse_unread(&mut self, head: &[u8], refusal: Refusal) -> Result<Command, Stop> {
        match head.split_first() {
            Some((&command::STMT_SEND_LONG_DATA, id)) => self.prepared.refuse_long_data(id, refusal),
            Some((&command::STMT_CLOSE, _)) => {}
            _ => return Err(refusal.into()),
        }
        Ok(Command { payload: head.into(), memory: None })
    }

    pub(super) async fn read_more(&mut self) -> Result<(), Stop> {
        self.give_way().await?;
        let stall = self.gateway.settings.load().stall_timeout;
        let read = poll_fn(|cx| {
            if self.client.is_marked(Signal::CLOSE) {
                return Poll::Ready(Err(Stop::Closed));
            }
            self.wire.poll_fill(cx).map_err(|_| Stop::Closed)
        });
        timeout(stall, read).await.unwrap_or(Err(Stop::Closed))
    }
}

impl Command {
    fn hold(&mut self, more: Reservation) {
        match &mut self.memory {
            Some(held) => held.absorb(more),
            none => *none = Some(more),
        }
    }
}
