//! A socket with its two buffers, which hold plain frames whether or not TLS and compression lie below.
//! Nothing here has a time limit: callers set their own.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use bytes::{Buf, BytesMut};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ServerConfig};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::codec::Codec;
use super::envelope::Envelopes;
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
    is_encrypted: bool,
    /// TLS or compression has taken output that the socket has not.
    is_flushing: bool,
    compression: Option<Box<Compression>>,
}

struct Compression {
    envelopes: Envelopes,
    /// The envelope being sent.
    output: Vec<u8>,
    written: usize,
}

impl Wire {
    pub fn new(stream: Stream, usual_size: usize) -> Self {
        Self {
            stream,
            usual_size,
            input: BytesMut::new(),
            output: Vec::new(),
            written: 0,
            sequence: 0,
            is_encrypted: false,
            is_flushing: false,
            compression: None,
        }
    }

    /// Shakes hands as the server. What has been read already counts as the start of that, never as frames.
    pub async fn accept_tls(&mut self, config: Arc<ServerConfig>) -> io::Result<()> {
        let (early, mut fed) = (std::mem::take(&mut self.input), Ok(()));
        let handshake = TlsAcceptor::from(config).accept_with(self.take_stream(), |tls| {
            let mut early = &early[..];
            while fed.is_ok() && !early.is_empty() {
                fed = match tls.read_tls(&mut early) {
                    Ok(1..) => tls.process_new_packets().map(drop).map_err(io::Error::other),
                    _ => Err(io::ErrorKind::InvalidData.into()),
                };
            }
        });
        fed?;
        (self.stream, self.is_encrypted) = (Box::new(handshake.await?), true);
        Ok(())
    }

    /// Shakes hands as the client.
    pub async fn connect_tls(
        &mut self,
        config: Arc<ClientConfig>,
        name: ServerName<'static>,
    ) -> io::Result<()> {
        if !self.input.is_empty() {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                "plain text came before the TLS handshake",
            ));
        }
        let handshake = TlsConnector::from(config).connect(name, self.take_stream());
        (self.stream, self.is_encrypted) = (Box::new(handshake.await?), true);
        Ok(())
    }

    /// Leaves a stream that reads as closed.
    fn take_stream(&mut self) -> Stream {
        std::mem::replace(&mut self.stream, Box::new(tokio::io::empty()))
    }

    /// For a protocol that has buffers of its own.
    pub fn stream(&mut self) -> &mut Stream {
        &mut self.stream
    }

    pub fn is_encrypted(&self) -> bool {
        self.is_encrypted
    }

    /// Applies to all that is still queued, in either direction.
    pub fn compress(&mut self, codec: Codec) {
        let envelopes = Envelopes::new(codec, std::mem::take(&mut self.input));
        self.compression = Some(Box::new(Compression { envelopes, output: Vec::new(), written: 0 }));
    }

    /// If so, frames' numbers mean nothing: drivers reset them whenever they send an envelope.
    pub fn is_compressed(&self) -> bool {
        self.compression.is_some()
    }

    /// Adds to the input once. The peer's closing is an error.
    pub fn poll_fill(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Some(Compression { envelopes, .. }) = self.compression.as_deref_mut() else {
            return poll_read(&mut self.stream, &mut self.input, self.usual_size, cx);
        };
        if self.input.is_empty() && self.input.try_reclaim(2 * self.usual_size) {
            self.input = BytesMut::new();
        }
        // Unpacking can go on for long with no read, which is where a task would otherwise yield.
        let turn = ready!(tokio::task::coop::poll_proceed(cx));
        while !envelopes.unpack(&mut self.input)? {
            let size = envelopes.expected().max(self.usual_size);
            ready!(poll_read(&mut self.stream, &mut envelopes.received, size, cx))?;
        }
        turn.made_progress();
        Poll::Ready(Ok(()))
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
        match self.compression.as_deref_mut() {
            None => ready!(poll_write(&mut self.stream, &self.output, &mut self.written, cx))?,
            Some(Compression { envelopes, output, written }) => loop {
                self.is_flushing = true;
                ready!(poll_write(&mut self.stream, output, written, cx))?;
                (*output, *written) = (Vec::new(), 0);
                if self.written == self.output.len() {
                    break;
                }
                let turn = ready!(tokio::task::coop::poll_proceed(cx));
                self.written += envelopes.pack(&self.output[self.written..], self.input.len(), output);
                turn.made_progress();
            },
        }
        self.discard_output();
        let flushed = Pin::new(&mut self.stream).poll_flush(cx);
        self.is_flushing = flushed.is_pending();
        flushed
    }

    pub async fn flush(&mut self) -> io::Result<()> {
        poll_fn(|cx| self.poll_flush(cx)).await
    }

    /// Roughly how much queued output the peer has yet to take. Zero only if there is none.
    pub fn unsent(&self) -> usize {
        let packed = self.compression.as_ref().map_or(0, |packed| packed.output.len() - packed.written);
        self.output.len() - self.written + packed + usize::from(self.is_flushing)
    }

    pub fn discard_output(&mut self) {
        self.written = 0;
        self.output.clear();
        if self.output.capacity() > self.usual_size {
            self.output = Vec::new();
        }
    }
}

impl Drop for Wire {
    /// Ends TLS in order if that is possible at once. Drivers then report a lost connection, not a TLS fault.
    fn drop(&mut self) {
        if self.is_encrypted {
            let _ = Pin::new(&mut self.stream).poll_shutdown(&mut Context::from_waker(Waker::noop()));
        }
    }
}

fn poll_read(
    stream: &mut Stream,
    buffer: &mut BytesMut,
    size: usize,
    cx: &mut Context<'_>,
) -> Poll<io::Result<()>> {
    if buffer.capacity() - buffer.len() < size / 2 {
        buffer.reserve(size);
    }
    Poll::Ready(match ready!(pin!(stream.read_buf(buffer)).poll(cx))? {
        0 => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the connection was closed")),
        _ => Ok(()),
    })
}

fn poll_write(
    stream: &mut Stream,
    bytes: &[u8],
    written: &mut usize,
    cx: &mut Context<'_>,
) -> Poll<io::Result<()>> {
    while *written < bytes.len() {
        match ready!(Pin::new(&mut *stream).poll_write(cx, &bytes[*written..]))? {
            0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
            count => *written += count,
        }
    }
    Poll::Ready(Ok(()))
}
