//! A blocking client of the Redis protocol, RESP2 and RESP3, and a real `redis-server` to point it at.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use crate::{PATIENCE, Process, Scratch, eventually, free_address, program};

/// A socket takes this much without waiting for its peer.
const SURELY_BUFFERED: usize = 16 << 10;

/// A reply. It is shown on one line: `OK`, `(error) ERR ...`, `7`, `"text\xff"`, `nil`, `[1, "a"]`, `{"a": 1}`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Simple(String),
    Error(String),
    Integer(i64),
    Bulk(Vec<u8>),
    Nil,
    /// RESP2's second way to say nothing, shown as `nil[]`.
    NilArray,
    Array(Vec<Value>),
    Map(Vec<(Value, Value)>),
    Set(Vec<Value>),
    /// With the digits that were sent, shown as `(double) 1.5`.
    Double(String),
    Verbatim(String),
}

impl Value {
    #[track_caller]
    pub fn integer(&self) -> i64 {
        let Self::Integer(integer) = self else { panic!("{self} is not an integer") };
        *integer
    }

    #[track_caller]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Bulk(bytes) => bytes,
            Self::Simple(text) | Self::Double(text) | Self::Verbatim(text) => text.as_bytes(),
            _ => panic!("{self} is not a string"),
        }
    }

    #[track_caller]
    pub fn text(&self) -> &str {
        str::from_utf8(self.bytes()).expect("UTF-8")
    }

    #[track_caller]
    pub fn items(&self) -> &[Self] {
        let (Self::Array(items) | Self::Set(items)) = self else { panic!("{self} is not an array") };
        items
    }

    #[track_caller]
    pub fn error(&self) -> &str {
        let Self::Error(text) = self else { panic!("{self} is not an error") };
        text
    }

    pub fn is_error(&self) -> bool {
        matches!(self, Self::Error(_))
    }

    fn read(input: &mut impl BufRead) -> io::Result<Self> {
        let mut line = Vec::new();
        input.read_until(b'\n', &mut line)?;
        let Some([kind, rest @ ..]) = line.strip_suffix(b"\r\n") else {
            return Err(io::ErrorKind::UnexpectedEof.into());
        };
        let rest = String::from_utf8_lossy(rest).into_owned();
        let count = || rest.parse::<usize>().expect("a length");
        Ok(match (kind, rest.as_str()) {
            (b'_', _) | (b'$', "-1") => Self::Nil,
            (b'*', "-1") => Self::NilArray,
            (b'+', _) => Self::Simple(rest),
            (b'-', _) => Self::Error(rest),
            (b',', _) => Self::Double(rest),
            (b':', _) => Self::Integer(rest.parse().expect("an integer")),
            (b'$', _) => Self::Bulk(read_bulk(input, count())?),
            (b'=', _) => Self::Verbatim(String::from_utf8_lossy(&read_bulk(input, count())?[4..]).into()),
            (b'*', _) => Self::Array((0..count()).map(|_| Self::read(input)).collect::<Result<_, _>>()?),
            (b'~', _) => Self::Set((0..count()).map(|_| Self::read(input)).collect::<Result<_, _>>()?),
            (b'%', _) => {
                let pairs = (0..count()).map(|_| Ok((Self::read(input)?, Self::read(input)?)));
                Self::Map(pairs.collect::<io::Result<_>>()?)
            }
            _ => panic!("not RESP: {}", line.escape_ascii()),
        })
    }
}

fn read_bulk(input: &mut impl Read, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length + 2];
    input.read_exact(&mut bytes)?;
    assert_eq!(bytes.split_off(length), b"\r\n");
    Ok(bytes)
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let list = |items: &[Self]| items.iter().map(Self::to_string).collect::<Vec<_>>().join(", ");
        match self {
            Self::Simple(text) => f.write_str(text),
            Self::Error(text) => write!(f, "(error) {text}"),
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Bulk(bytes) => write!(f, "\"{}\"", bytes.escape_ascii()),
            Self::Nil => f.write_str("nil"),
            Self::NilArray => f.write_str("nil[]"),
            Self::Array(items) => write!(f, "[{}]", list(items)),
            Self::Set(items) => write!(f, "(set) [{}]", list(items)),
            Self::Map(pairs) => {
                let pairs: Vec<_> = pairs.iter().map(|(key, value)| format!("{key}: {value}")).collect();
                write!(f, "{{{}}}", pairs.join(", "))
            }
            Self::Double(digits) => write!(f, "(double) {digits}"),
            Self::Verbatim(text) => write!(f, "(text) {text:?}"),
        }
    }
}

/// Appends one command to `output`.
pub fn encode(output: &mut Vec<u8>, arguments: &[impl AsRef<[u8]>]) {
    output.extend(format!("*{}\r\n", arguments.len()).bytes());
    for argument in arguments.iter().map(AsRef::as_ref) {
        output.extend(format!("${}\r\n", argument.len()).bytes());
        output.extend_from_slice(argument);
        output.extend_from_slice(b"\r\n");
    }
}

/// Splits a line at its spaces. `""` is the empty argument, and `\xff` one byte.
pub fn words(line: &str) -> Vec<Vec<u8>> {
    let unescape = |word: &str| {
        let mut parts = word.split("\\x");
        let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
        for part in parts {
            bytes.extend(hex::decode(&part[..2]).expect("two hex digits"));
            bytes.extend(part[2..].bytes());
        }
        bytes
    };
    line.split_whitespace().map(|word| if word == "\"\"" { Vec::new() } else { unescape(word) }).collect()
}

pub struct Client {
    stream: BufReader<TcpStream>,
}

impl Client {
    #[track_caller]
    pub fn connect(address: SocketAddr) -> Self {
        Self::try_connect(address).expect("the Redis port accepts")
    }

    pub fn try_connect(address: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        Ok(Self { stream: BufReader::with_capacity(64 << 10, stream) })
    }

    /// Logged in as a tenant that has the harness's usual password.
    #[track_caller]
    pub fn of(address: SocketAddr, tenant: &str) -> Self {
        let mut client = Self::connect(address);
        let password = crate::Login::of(address, tenant).password;
        assert_eq!(client.call(&["AUTH", tenant, &password]).to_string(), "OK");
        client
    }

    /// Runs a command given as [`words`].
    #[track_caller]
    pub fn run(&mut self, line: &str) -> Value {
        self.call(&words(line))
    }

    /// As [`Self::run`], with the reply as it is shown.
    #[track_caller]
    pub fn line(&mut self, line: &str) -> String {
        self.run(line).to_string()
    }

    #[track_caller]
    pub fn call(&mut self, arguments: &[impl AsRef<[u8]>]) -> Value {
        self.try_call(arguments).expect("a reply")
    }

    /// For a server that may be gone.
    pub fn try_call(&mut self, arguments: &[impl AsRef<[u8]>]) -> io::Result<Value> {
        let mut request = Vec::new();
        encode(&mut request, arguments);
        self.send(&request)?;
        self.receive()
    }

    /// Sends all of the commands without waiting for a reply, and returns the replies.
    #[track_caller]
    pub fn pipeline<A: AsRef<[u8]>>(&mut self, commands: impl IntoIterator<Item = Vec<A>>) -> Vec<Value> {
        let mut request = Vec::new();
        let count = commands.into_iter().map(|command| encode(&mut request, &command)).count();
        let replies = std::thread::scope(|scope| {
            if request.len() <= SURELY_BUFFERED {
                self.send(&request)?;
            } else {
                // A server may stop reading until its replies are taken.
                let mut writer = self.stream.get_ref().try_clone()?;
                scope.spawn(move || writer.write_all(&request));
            }
            (0..count).map(|_| self.receive()).collect::<io::Result<_>>()
        });
        replies.expect("a reply to each command")
    }

    /// For sending from another thread.
    pub fn socket(&self) -> TcpStream {
        self.stream.get_ref().try_clone().expect("a second handle to the socket")
    }

    /// Sends any bytes.
    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream.get_mut().write_all(bytes)
    }

    pub fn receive(&mut self) -> io::Result<Value> {
        Value::read(&mut self.stream)
    }

    /// Waits for the next thing that the server does, and tells whether that is to hang up.
    pub fn is_closed(&mut self) -> bool {
        self.stream.fill_buf().map_or_else(|e| e.kind() == io::ErrorKind::ConnectionReset, <[u8]>::is_empty)
    }
}

/// A real `redis-server` that needs no password and, unless its options say so, saves nothing.
pub struct RedisServer {
    process: Process,
    address: SocketAddr,
    _scratch: Scratch,
}

impl RedisServer {
    pub fn start() -> Self {
        Self::with_options(&[])
    }

    /// Such as `["--appendonly", "yes", "--appendfsync", "always"]`.
    pub fn with_options(options: &[&str]) -> Self {
        let (scratch, address) = (Scratch::create(), free_address());
        let mut command = program("redis-server");
        command.args(["--bind", "127.0.0.1", "--port", &address.port().to_string(), "--save", "", "--dir"]);
        command.arg(scratch.path()).args(options);
        let mut process = Process::spawn(&mut command, scratch.join("redis.log"), Duration::ZERO);
        eventually("Redis is ready", || {
            assert_eq!(process.exit_status(), None, "Redis ended while starting");
            process.log().contains("Ready to accept connections")
        });
        Self { process, address, _scratch: scratch }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn client(&self) -> Client {
        Client::connect(self.address)
    }

    /// For its CPU time and memory.
    pub fn process(&self) -> &Process {
        &self.process
    }
}
