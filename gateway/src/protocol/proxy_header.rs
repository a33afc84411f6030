//! The PROXY protocol, versions 1 and 2, with which a load balancer passes on its client's address.

use std::net::SocketAddr;

use ppp::{PartialResult, v1, v2};

use super::Malformed;

/// Room for the extensions that load balancers add to version 2.
const MAX_LENGTH: usize = 4096;
const MALFORMED: Malformed = Malformed("PROXY header");

#[derive(Debug, PartialEq, Eq)]
pub struct ProxyHeader {
    pub length: usize,
    /// `None` when the balancer speaks for itself, as in a health check.
    pub source: Option<SocketAddr>,
}

impl ProxyHeader {
    /// Reads the header that `bytes` begin with, if all of it has arrived.
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>, Malformed> {
        let incomplete = || if bytes.len() < MAX_LENGTH { Ok(None) } else { Err(MALFORMED) };
        if bytes.first() == Some(&b'P') {
            let Some(end) = memchr::memchr(b'\n', bytes) else { return incomplete() };
            let source = match v1::Header::try_from(&bytes[..=end]).map_err(|_| MALFORMED)?.addresses {
                v1::Addresses::Tcp4(ends) => Some((ends.source_address, ends.source_port).into()),
                v1::Addresses::Tcp6(ends) => Some((ends.source_address, ends.source_port).into()),
                v1::Addresses::Unknown => None,
            };
            return Ok(Some(Self { length: end + 1, source }));
        }
        let header = match v2::Header::try_from(bytes) {
            Err(error) if error.is_incomplete() => return incomplete(),
            header => header.map_err(|_| MALFORMED)?,
        };
        let source = match (header.command, header.addresses) {
            (v2::Command::Proxy, v2::Addresses::IPv4(ends)) => {
                Some((ends.source_address, ends.source_port).into())
            }
            (v2::Command::Proxy, v2::Addresses::IPv6(ends)) => {
                Some((ends.source_address, ends.source_port).into())
            }
            _ => None,
        };
        Ok(Some(Self { length: header.len(), source }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_is_read_only_once_it_is_whole() {
        let binary = |command: u8| {
            [v2::PROTOCOL_PREFIX, &[command, 0x11, 0, 12, 10, 0, 0, 1, 10, 0, 0, 2, 0, 5, 0, 6]].concat()
        };
        for (bytes, source) in [
            (b"PROXY TCP4 10.0.0.1 10.0.0.2 5 6\r\n".to_vec(), Some("10.0.0.1:5")),
            (b"PROXY TCP6 2001:db8::1 ::1 5 6\r\n".to_vec(), Some("[2001:db8::1]:5")),
            (b"PROXY UNKNOWN\r\n".to_vec(), None),
            (binary(0x21), Some("10.0.0.1:5")),
            (binary(0x20), None),
        ] {
            assert!((0..bytes.len()).all(|cut| ProxyHeader::parse(&bytes[..cut]) == Ok(None)));
            let header =
                ProxyHeader { length: bytes.len(), source: source.map(|text| text.parse().unwrap()) };
            assert_eq!(ProxyHeader::parse(&[&bytes[..], b"\xff\n"].concat()), Ok(Some(header)));
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for bytes in [&b"PROXY TCP4 10.0.0.1\r\n"[..], b"GET / HTTP/1.1\r\n\r\n", &[b'P'; MAX_LENGTH]] {
            assert_eq!(ProxyHeader::parse(bytes), Err(MALFORMED));
        }
    }
}
