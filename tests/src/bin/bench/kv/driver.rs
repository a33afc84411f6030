//! A lean load generator: one thread, many sockets, one write and usually one read for each batch.
//!
//! It parses nothing. The replies of a workload all have one length and start alike, and any other ends the run.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use fairgate_tests::PATIENCE;
use mio::{Events, Interest, Poll, Token};

use crate::compare::Work;

pub struct Driver {
    pub address: SocketAddr,
    pub clients: usize,
    /// Requests in a batch.
    pub depth: usize,
    /// What each client sends first, and the answer.
    pub login: Option<(Vec<u8>, &'static str)>,
    pub reply_start: &'static str,
    pub reply_bytes: usize,
}

struct Connection {
    stream: mio::net::TcpStream,
    replies: Vec<u8>,
    received: usize,
}

impl Driver {
    /// `request` appends one request, or returns false if there are no more.
    pub fn run(&self, mut request: impl FnMut(&mut Vec<u8>) -> bool) -> io::Result<Work> {
        let (mut poll, mut events) = (Poll::new()?, Events::with_capacity(self.clients));
        let mut connections = Vec::new();
        for index in 0..self.clients {
            let mut stream = mio::net::TcpStream::from_std(self.connect()?);
            poll.registry().register(&mut stream, Token(index), Interest::READABLE)?;
            connections.push(Connection { stream, replies: Vec::new(), received: 0 });
        }
        let (started, mut operations, mut batch) = (Instant::now(), 0, Vec::new());
        let mut send = |connection: &mut Connection| {
            batch.clear();
            let count = (0..self.depth).take_while(|_| request(&mut batch)).count();
            operations += count;
            connection.received = 0;
            connection.replies.resize(count * self.reply_bytes, 0);
            connection.stream.write_all(&batch).map(|()| count > 0)
        };
        let mut busy = 0;
        for connection in &mut connections {
            busy += usize::from(send(connection)?);
        }
        while busy > 0 {
            poll.poll(&mut events, Some(PATIENCE))?;
            if events.is_empty() {
                return Err(ErrorKind::TimedOut.into());
            }
            for event in &events {
                let connection = &mut connections[event.token().0];
                if self.receive(connection)? && !send(connection)? {
                    busy -= 1;
                }
            }
        }
        Ok(Work { operations: operations as f64, seconds: started.elapsed().as_secs_f64() })
    }

    /// `request` appends the request for a number under `keys`.
    pub fn run_at_random(
        &self,
        keys: u64,
        time: Duration,
        mut request: impl FnMut(&mut Vec<u8>, u64),
    ) -> io::Result<Work> {
        let mut end = None;
        let mut countdown = 0;
        self.run(|output| {
            if countdown == 0 {
                let now = Instant::now();
                if now >= *end.get_or_insert(now + time) {
                    return false;
                }
                countdown = 64;
            }
            countdown -= 1;
            request(output, rand::random_range(0..keys));
            true
        })
    }

    fn connect(&self) -> io::Result<TcpStream> {
        let mut stream = TcpStream::connect(self.address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        if let Some((login, welcome)) = &self.login {
            let mut answer = vec![0; welcome.len()];
            stream.write_all(login)?;
            stream.read_exact(&mut answer)?;
            assert_eq!(String::from_utf8_lossy(&answer), *welcome);
        }
        stream.set_nonblocking(true)?;
        Ok(stream)
    }

    /// Whether the batch is answered. A short read has emptied the socket, so no second one is needed.
    fn receive(&self, Connection { stream, replies, received }: &mut Connection) -> io::Result<bool> {
        let first_unchecked = *received - *received % self.reply_bytes;
        *received += match stream.read(&mut replies[*received..]) {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
            read => read?,
        };
        for reply in replies[first_unchecked..*received].chunks(self.reply_bytes) {
            if reply.iter().zip(self.reply_start.as_bytes()).any(|(got, wanted)| got != wanted) {
                return Err(io::Error::other(format!("a miss or an error: {}", reply.escape_ascii())));
            }
        }
        Ok(*received == replies.len())
    }
}

/// Appends a request whose key ends with `number`, without the cost of formatting.
pub fn append(output: &mut Vec<u8>, before: &str, mut number: u64, after: &str) {
    let mut digits = [0; 12];
    for digit in digits.iter_mut().rev() {
        (*digit, number) = (b'0' + (number % 10) as u8, number / 10);
    }
    for part in [before.as_bytes(), &digits, after.as_bytes()] {
        output.extend_from_slice(part);
    }
}
