//! A blocking client of the memcached protocol, text and binary, and a real `memcached` to point it at.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use crate::{Login, PATIENCE, Process, Scratch, eventually, free_address, program};

const HEADER: usize = 24;
const NOOP: u8 = 0x0a;
const SASL_AUTH: u8 = 0x21;
/// The opaque of the Noop that ends an exchange.
const LAST: u32 = u32::MAX;

/// A request or a response of the binary protocol.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Packet {
    pub opcode: u8,
    pub status: u16,
    pub opaque: u32,
    pub cas: u64,
    pub extras: Vec<u8>,
    pub key: Vec<u8>,
    pub value: Vec<u8>,
}

impl Packet {
    pub fn new(opcode: u8, extras: &[u8], key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        Self {
            opcode,
            extras: extras.into(),
            key: key.as_ref().into(),
            value: value.as_ref().into(),
            ..Self::default()
        }
    }

    pub fn login(user: &str, password: &str) -> Self {
        Self::new(SASL_AUTH, &[], "PLAIN", format!("\0{user}\0{password}"))
    }

    pub fn encode(&self) -> Vec<u8> {
        let body = [&self.extras[..], &self.key, &self.value].concat();
        [
            &[0x80, self.opcode][..],
            &(self.key.len() as u16).to_be_bytes(),
            &[self.extras.len() as u8, 0, 0, 0],
            &(body.len() as u32).to_be_bytes(),
            &self.opaque.to_be_bytes(),
            &self.cas.to_be_bytes(),
            &body,
        ]
        .concat()
    }

    fn read(input: &mut impl Read) -> io::Result<Self> {
        let mut header = [0; HEADER];
        input.read_exact(&mut header)?;
        assert_eq!(header[0], 0x81, "a response's magic");
        let field =
            |from: usize, to: usize| header[from..to].iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte));
        let mut extras = vec![0; field(8, 12) as usize];
        input.read_exact(&mut extras)?;
        let mut key = extras.split_off(header[4].into());
        let value = key.split_off(field(2, 4) as usize);
        let (status, opaque, cas) = (field(6, 8) as u16, field(12, 16) as u32, field(16, 24));
        Ok(Self { opcode: header[1], status, opaque, cas, extras, key, value })
    }
}

/// A text `set` with no flags and no expiry.
pub fn set(key: &str, value: &str) -> String {
    format!("set {key} 0 0 {}\r\n{value}\r\n", value.len())
}

pub struct Client {
    stream: BufReader<TcpStream>,
}

impl Client {
    #[track_caller]
    pub fn connect(address: SocketAddr) -> Self {
        let connect = || {
            let stream = TcpStream::connect(address)?;
            stream.set_nodelay(true)?;
            stream.set_read_timeout(Some(PATIENCE))?;
            stream.set_write_timeout(Some(PATIENCE))?;
            io::Result::Ok(stream)
        };
        Self { stream: BufReader::with_capacity(64 << 10, connect().expect("the memcached port accepts")) }
    }

    /// Logged in over text, as a tenant that has the harness's usual password.
    #[track_caller]
    pub fn text(address: SocketAddr, tenant: &str) -> Self {
        let mut client = Self::connect(address);
        assert_eq!(client.log_in(tenant, &Login::of(address, tenant).password), "STORED");
        client
    }

    /// The same over the binary protocol.
    #[track_caller]
    pub fn binary(address: SocketAddr, tenant: &str) -> Self {
        let mut client = Self::connect(address);
        assert_eq!(
            client.exchange(&[Packet::login(tenant, &Login::of(address, tenant).password)])[0].status,
            0
        );
        client
    }

    /// Over text. Returns the answer.
    #[track_caller]
    pub fn log_in(&mut self, user: &str, password: &str) -> String {
        self.send(set("login", &format!("{user} {password}")));
        self.line()
    }

    /// Sends text, adding a last line end if it has none. Returns all the lines of the answers, joined by `|`.
    #[track_caller]
    pub fn say(&mut self, text: &str) -> String {
        self.send([text, if text.ends_with('\n') { "" } else { "\r\n" }, "version\r\n"].concat());
        let lines = std::iter::repeat_with(|| self.line()).take_while(|line| !line.starts_with("VERSION "));
        lines.collect::<Vec<_>>().join("|")
    }

    /// A figure of the text command `stats`.
    #[track_caller]
    pub fn statistic(&mut self, name: &str) -> u64 {
        let (all, prefix) = (self.say("stats"), format!("STAT {name} "));
        all.split('|').find_map(|line| line.strip_prefix(&prefix)?.parse().ok()).expect("such a statistic")
    }

    /// Sends the packets in one write, and returns all their responses.
    #[track_caller]
    pub fn exchange(&mut self, packets: &[Packet]) -> Vec<Packet> {
        let last = Packet { opcode: NOOP, opaque: LAST, ..Packet::default() };
        self.send(packets.iter().chain([&last]).flat_map(Packet::encode).collect::<Vec<_>>());
        std::iter::repeat_with(|| self.packet()).take_while(|packet| packet.opaque != LAST).collect()
    }

    #[track_caller]
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.try_send(bytes).expect("the server reads");
    }

    pub fn try_send(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.stream.get_mut().write_all(bytes.as_ref())
    }

    #[track_caller]
    pub fn line(&mut self) -> String {
        let mut line = String::new();
        self.stream.read_line(&mut line).expect("a line");
        line.strip_suffix("\r\n").expect("a whole line").into()
    }

    #[track_caller]
    pub fn packet(&mut self) -> Packet {
        Packet::read(&mut self.stream).expect("a response")
    }

    /// Waits for the next thing that the server does, and tells whether that is to hang up.
    pub fn is_closed(&mut self) -> bool {
        self.stream.fill_buf().map_or_else(|e| e.kind() == io::ErrorKind::ConnectionReset, <[u8]>::is_empty)
    }
}

/// A real `memcached` that needs no login.
pub struct MemcachedServer {
    _process: Process,
    address: SocketAddr,
    _scratch: Scratch,
}

impl MemcachedServer {
    pub fn start() -> Self {
        let (scratch, address) = (Scratch::create(), free_address());
        let mut command = program("memcached");
        // The user matters only when it is started by root.
        command.args(["--user=nobody", "--listen=127.0.0.1", &format!("--port={}", address.port())]);
        let mut process = Process::spawn(&mut command, scratch.join("memcached.log"), Duration::ZERO);
        eventually("memcached listens", || {
            assert_eq!(process.exit_status(), None, "memcached ended while starting");
            TcpStream::connect(address).is_ok()
        });
        Self { _process: process, address, _scratch: scratch }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}
