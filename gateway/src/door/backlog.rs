//! What a client sends while its replies wait. Some write a whole pipeline before they read, so a server that only
//! writes would wait for them for ever.

use std::collections::VecDeque;
use std::pin::pin;
use std::task::{Context, Poll};

use bytes::BytesMut;
use fairgate_kvdb::limits::COMMAND_BYTES;
use tokio::io::AsyncReadExt;

use super::connection::TURN;
use super::login::Seat;
use crate::admission::budget::Reservation;
use crate::error::{self, Refusal};
use crate::protocol::Wire;

const MAX_BYTES: usize = 2 * COMMAND_BYTES;

#[derive(Default)]
pub struct Backlog {
    /// In pieces, so that it grows without being copied and is let go as it is run.
    pieces: VecDeque<(BytesMut, Reservation)>,
    /// Why all that comes after the pieces is thrown away. It is still read, or the client would never get to the error.
    refusal: Option<Refusal>,
}

impl Backlog {
    /// Reads once, and returns whether that added anything. The task is woken when there may be more.
    pub fn read(&mut self, cx: &mut Context<'_>, wire: &mut Wire, seat: &Seat) -> bool {
        let mut new = BytesMut::new();
        let piece = match self.pieces.back_mut() {
            Some((last, _)) if self.refusal.is_none() && last.len() < last.capacity() => last,
            _ => {
                new.reserve(TURN);
                &mut new
            }
        };
        // The end of the stream is met again by the next read for a command.
        let Poll::Ready(Ok(1..)) = pin!(wire.stream().read_buf(piece)).poll(cx) else { return false };
        cx.waker().wake_by_ref();
        if !new.is_empty() && self.refusal.is_none() {
            match self.reserve(seat) {
                Ok(reservation) => self.pieces.push_back((new, reservation)),
                Err(refusal) => self.refusal = Some(seat.counted(refusal)),
            }
        }
        self.refusal.is_none()
    }

    fn reserve(&self, seat: &Seat) -> Result<Reservation, Refusal> {
        if self.pieces.len() >= MAX_BYTES / TURN {
            return Err(error::PACKET_TOO_LARGE.with(format!(
                "The pipeline is over {} MiB ahead of the replies that were read. This command and those after it \
                 were not run; send fewer at once.",
                MAX_BYTES >> 20
            )));
        }
        seat.budget.reserve(TURN, COMMAND_BYTES)
    }

    /// The oldest piece.
    pub fn take(&mut self) -> Result<Option<BytesMut>, Refusal> {
        match self.pieces.pop_front() {
            Some((piece, _)) => Ok(Some(piece)),
            None => self.refusal.take().map_or(Ok(None), Err),
        }
    }
}
