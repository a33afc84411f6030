//! Packet framing, with the sequence numbers checked as strictly as the strictest driver does.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::time::Duration;

use super::Capability;
use super::link::Link;
use crate::PATIENCE;

/// A packet of this length is continued by the next one.
pub const MAX_PAYLOAD: usize = 0xFF_FFFF;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Error {
    Server(ServerError),
    /// The peer closed or reset the connection.
    Closed,
}

/// An ERR packet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ServerError {
    pub code: u16,
    /// Empty in an error that replaces the greeting.
    pub state: String,
    pub message: String,
}

impl Error {
    /// The ERR packet, where a closed connection would be wrong.
    #[track_caller]
    pub fn server(self) -> ServerError {
        match self {
            Self::Server(error) => error,
            Self::Closed => panic!("the connection closed without an error packet"),
        }
    }

    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Server(error) => Some(error.code),
            Self::Closed => None,
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        // A hang must never pass for the closed connection that a test expects.
        assert!(!is_timeout(&error), "the peer did nothing for {PATIENCE:?}");
        Self::Closed
    }
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)
}

/// The bytes of one packet, whose payload is at most [`MAX_PAYLOAD`] long.
pub fn frame(sequence: u8, payload: &[u8]) -> Vec<u8> {
    [&payload.len().to_le_bytes()[..3], &[sequence], payload].concat()
}

pub struct Packets {
    stream: BufReader<Link>,
    /// The number of the next packet, in either direction.
    pub sequence: u8,
}

impl Packets {
    pub fn connect(address: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect(address).map_err(|error| {
            assert_eq!(error.kind(), ErrorKind::ConnectionRefused, "cannot connect to {address}: {error}");
            Error::Closed
        })?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(Self { stream: BufReader::new(Link::new(stream)), sequence: 0 })
    }

    pub fn socket(&self) -> &TcpStream {
        &self.stream.get_ref().stream.socket
    }

    /// Sends the framed `request` for TLS, and shakes hands with a peer that `ca` vouches for.
    pub fn start_tls(&mut self, request: &[u8], ca: &Path) -> Result<()> {
        self.sequence += 1;
        Ok(self.stream.get_mut().start_tls(request, ca)?)
    }

    /// Takes up the compression that `agreed` names, if any.
    pub(super) fn compress(&mut self, agreed: Capability) {
        let algorithms = [Capability::CLIENT_COMPRESS, Capability::CLIENT_ZSTD_COMPRESSION_ALGORITHM];
        self.stream.get_mut().compression = algorithms.into_iter().find(|flag| agreed.contains(*flag));
    }

    /// Writes `bytes` as they are, in one system call if they fit.
    pub fn write_raw(&mut self, bytes: &[u8]) -> Result<()> {
        let link = self.stream.get_mut();
        if self.sequence == 0 {
            link.sequence = 0;
        }
        Ok(link.send(bytes)?)
    }

    /// Writes a payload of any length.
    pub fn write(&mut self, payload: &[u8]) -> Result<()> {
        let closing = payload.len().is_multiple_of(MAX_PAYLOAD).then_some(&[][..]);
        for chunk in payload.chunks(MAX_PAYLOAD).chain(closing) {
            self.write_raw(&frame(self.sequence, chunk))?;
            self.sequence = self.sequence.wrapping_add(1);
        }
        Ok(())
    }

    /// Reads a payload of any length. An ERR packet becomes an error.
    pub fn read(&mut self) -> Result<Vec<u8>> {
        let mut payload = Vec::new();
        loop {
            let mut header = [0; 4];
            self.stream.read_exact(&mut header)?;
            let length = u32::from_le_bytes([header[0], header[1], header[2], 0]) as usize;
            let start = payload.len();
            payload.resize(start + length, 0);
            self.stream.read_exact(&mut payload[start..])?;
            // An error that announces a disconnection answers no command, and is numbered 0.
            if (header[3], payload.first()) != (0, Some(&0xFF)) && self.stream.get_ref().compression.is_none()
            {
                let beginning = payload[..payload.len().min(200)].escape_ascii();
                assert_eq!(header[3], self.sequence, "the sequence number of {beginning}");
            }
            self.sequence = header[3].wrapping_add(1);
            if length < MAX_PAYLOAD {
                return reject_error(payload);
            }
        }
    }

    /// Whether bytes, or the end of the connection, arrive within `time`. Consumes nothing.
    pub fn stirs_within(&mut self, time: Duration) -> bool {
        let _ = self.socket().set_read_timeout(Some(time));
        let silent = self.stream.fill_buf().is_err_and(|error| is_timeout(&error));
        let _ = self.socket().set_read_timeout(Some(PATIENCE));
        !silent
    }

    /// Whether the peer's next move is an ERR packet, of any sequence number, or closing the connection.
    pub fn is_rejected(&mut self) -> bool {
        let mut start = [0; 5];
        self.stream.read_exact(&mut start).map_err(Error::from).is_err() || start[4] == 0xFF
    }

    /// Waits for the peer to close the connection, and returns what it sent until then.
    #[track_caller]
    pub fn read_until_closed(&mut self) -> Vec<u8> {
        let mut rest = Vec::new();
        if let Err(error) = self.stream.read_to_end(&mut rest) {
            assert!(!is_timeout(&error), "the connection stays open, after {}", rest.escape_ascii());
        }
        rest
    }
}

fn reject_error(payload: Vec<u8>) -> Result<Vec<u8>> {
    let [0xFF, low, high, rest @ ..] = payload.as_slice() else { return Ok(payload) };
    let (state, message) = rest.strip_prefix(b"#").map_or((&[][..], rest), |rest| rest.split_at(5));
    Err(Error::Server(ServerError {
        code: u16::from_le_bytes([*low, *high]),
        state: String::from_utf8_lossy(state).into_owned(),
        message: String::from_utf8_lossy(message).into_owned(),
    }))
}
