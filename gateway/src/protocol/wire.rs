//! A socket with its two buffers. Nothing here has a time limit: callers set their own.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker, ready};

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};

use super::frame::{self, HEADER, MAX_PAYLOAD};

pub trait Transport: AsyncRead + AsyncWrite + Unpin + Send + Sync {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + Sync> Transport for T {}

pub type Stream = Box<dyn Transport>;

pub struct Wire {
    stream: Stream,
    /// The size that both buffers return to, which is what an idle connection costs.
    usual_size: usize,
    pub input: BytesMut,
    pub output: Vec<u8>,
    written: usize,
    /// The number of the next frame, in either direction.
    pub sequence: u8,
}

impl Wire {
    pub fn new(stream: Stream, usual_size: usize) -> Self {
        Self { stream, usual_size, input: BytesMut::new(), output: Vec::new(), written: 0, sequence: 0 }
    }

    /// Reads once. The peer's closing is an error.
    pub fn poll_fill(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.input.capacity() - self.input.len() < self.usual_size / 2 {
            self.input.reserve(self.usual_size);
        }
        Poll::Ready(match ready!(pin!(self.stream.read_buf(&mut self.input)).poll(cx))? {
            0 => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the connection was closed")),
            _ => Ok(()),
        })
    }

    pub async fn fill(&mut self) -> io::Result<()> {
        poll_fn(|cx| self.poll_fill(cx)).await
    }

    /// Whether the peer has neither closed nor spoken out of turn. Costs no system call while that holds.
    pub fn is_quiet(&mut self) -> bool {
        self.input.is_empty() && self.poll_fill(&mut Context::from_waker(Waker::noop())).is_pending()
    }

    /// Takes the next frame's payload, if all of it has arrived.
    pub fn take_frame(&mut self) -> Option<BytesMut> {
        let (length, sequence) =
            frame::header(&self.input).filter(|(length, _)| self.input.len() >= HEADER + length)?;
        self.sequence = sequence.wrapping_add(1);
        self.input.advance(HEADER);
        Some(self.input.split_to(length))
    }

    /// Reads a packet that fits one frame and `limit`.
    pub async fn read_packet(&mut self, limit: usize) -> io::Result<BytesMut> {
        loop {
            if frame::header(&self.input).is_some_and(|(length, _)| length > limit.min(MAX_PAYLOAD - 1)) {
                return Err(io::Error::new(io::ErrorKind::InvalidData, "a packet is too long"));
            }
            if let Some(payload) = self.take_frame() {
                return Ok(payload);
            }
            self.fill().await?;
        }
    }

    /// Lets go of an input buffer that a long packet has grown.
    pub fn shrink_input(&mut self) {
        self.input = BytesMut::from(&self.input[..]);
    }

    /// Queues the next packet of an exchange.
    pub fn put(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        frame::put(&mut self.output, &mut self.sequence, write);
    }

    /// Queues one frame as it is, whether or not it ends a packet.
    pub fn put_frame(&mut self, payload: &[u8]) {
        self.output.extend(frame::header_for(payload.len(), &mut self.sequence));
        self.output.extend_from_slice(payload);
    }

    /// Queues the first packet of an exchange.
    pub fn put_command(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        self.sequence = 0;
        self.put(write);
    }

    pub fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while self.written < self.output.len() {
            match ready!(Pin::new(&mut self.stream).poll_write(cx, &self.output[self.written..]))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => self.written += count,
            }
        }
        self.discard_output();
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    pub async fn flush(&mut self) -> io::Result<()> {
        poll_fn(|cx| self.poll_flush(cx)).await
    }

    /// How much queued output the peer has yet to take.
    pub fn unsent(&self) -> usize {
        self.output.len() - self.written
    }

    pub fn discard_output(&mut self) {
        self.written = 0;
        self.output.clear();
        if self.output.capacity() > self.usual_size {
            self.output = Vec::new();
        }
    }
}
