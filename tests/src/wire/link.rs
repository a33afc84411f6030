//! The layers between packets and the socket: TLS, and compression with its envelopes' numbers checked.

use std::io::{self, Cursor, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;

use flate2::read::{ZlibDecoder, ZlibEncoder};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore};

use super::{Capability, MAX_PAYLOAD};

/// The server's own threshold.
const MIN_COMPRESSED: usize = 50;

pub(super) struct Link {
    pub stream: Stream,
    /// The flag of the algorithm in use.
    pub compression: Option<Capability>,
    /// The number of the next envelope, in either direction.
    pub sequence: u8,
    unpacked: Cursor<Vec<u8>>,
}

pub(super) struct Stream {
    pub socket: TcpStream,
    tls: Option<Box<ClientConnection>>,
}

impl Link {
    pub fn new(socket: TcpStream) -> Self {
        Self {
            stream: Stream { socket, tls: None },
            compression: None,
            sequence: 0,
            unpacked: Cursor::default(),
        }
    }

    /// Sends `request` in one segment with the start of the handshake, and trusts only the certificates in `ca`.
    pub fn start_tls(&mut self, request: &[u8], ca: &Path) -> io::Result<()> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_file_iter(ca).expect("a PEM file").flatten());
        #[allow(deprecated, reason = "the gateway has no post-quantum key exchange either")]
        let builder = ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().expect("TLS versions");
        let config = Arc::new(builder.with_root_certificates(roots).with_no_client_auth());
        let name = self.stream.socket.peer_addr()?.ip().into();
        let mut tls = ClientConnection::new(config, name).expect("a TLS client");
        let mut opening = request.to_vec();
        tls.write_tls(&mut opening)?;
        self.stream.socket.write_all(&opening)?;
        self.stream.tls.insert(Box::new(tls)).complete_io(&mut self.stream.socket).map(drop)
    }

    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(compression) = self.compression else { return self.stream.send(bytes) };
        for plain in bytes.chunks(MAX_PAYLOAD) {
            let packed = match compression {
                Capability::CLIENT_COMPRESS => read_all(ZlibEncoder::new(plain, flate2::Compression::fast())),
                _ => zstd::bulk::compress(plain, 1).expect("zstd packs anything"),
            };
            let is_worthwhile = plain.len() >= MIN_COMPRESSED && packed.len() < plain.len();
            let (content, plain_length) = if is_worthwhile { (&packed[..], plain.len()) } else { (plain, 0) };
            let lengths = [content.len(), plain_length].map(usize::to_le_bytes);
            self.stream.send(&[&lengths[0][..3], &[self.sequence], &lengths[1][..3], content].concat())?;
            self.sequence = self.sequence.wrapping_add(1);
        }
        Ok(())
    }

    fn unpack_next(&mut self, compression: Capability) -> io::Result<Vec<u8>> {
        let mut header = [0; 7];
        self.stream.read_exact(&mut header)?;
        let length_at =
            |at: usize| u32::from_le_bytes([header[at], header[at + 1], header[at + 2], 0]) as usize;
        assert_eq!(header[3], self.sequence, "the sequence number of a compressed packet");
        self.sequence = self.sequence.wrapping_add(1);
        let mut content = vec![0; length_at(0)];
        self.stream.read_exact(&mut content)?;
        let plain = match (length_at(4), compression) {
            (0, _) => return Ok(content),
            (_, Capability::CLIENT_COMPRESS) => read_all(ZlibDecoder::new(&content[..])),
            (length, _) => zstd::bulk::decompress(&content, length).expect("sound zstd"),
        };
        assert_eq!(plain.len(), length_at(4), "the plain length of a compressed packet");
        Ok(plain)
    }
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(compression) = self.compression else { return self.stream.read(buffer) };
        while self.unpacked.position() == self.unpacked.get_ref().len() as u64 {
            self.unpacked = Cursor::new(self.unpack_next(compression)?);
        }
        self.unpacked.read(buffer)
    }
}

impl Stream {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(tls) = &mut self.tls else { return self.socket.write_all(bytes) };
        let mut stream = rustls::Stream::new(&mut **tls, &mut self.socket);
        stream.write_all(bytes)?;
        stream.flush()
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.tls {
            Some(tls) => rustls::Stream::new(&mut **tls, &mut self.socket).read(buffer),
            None => self.socket.read(buffer),
        }
    }
}

fn read_all(mut zlib: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    zlib.read_to_end(&mut bytes).expect("sound zlib");
    bytes
}
