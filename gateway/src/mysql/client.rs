//! A client connection as other tasks see it: who it is, what it does, and a way to interrupt it.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};
use std::sync::{Arc, LazyLock, OnceLock};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::admission::shape::Shape;
use crate::sql::pins::Pins;
use crate::tenant::{Login, Origin};

/// How much of a statement that the gateway runs itself a process list shows.
const SHOWN_BYTES: usize = 1024;

static CLOCK_START: LazyLock<Instant> = LazyLock::new(Instant::now);

fn millis(at: Instant) -> u64 {
    at.saturating_duration_since(*CLOCK_START).as_millis() as u64
}

bitflags::bitflags! {
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub struct Signal: u8 {
        const KILL_QUERY = 1;
        const CLOSE = 1 << 1;
        /// Close at the next moment outside a transaction.
        const DRAIN = 1 << 2;
        /// The pool wants a lingering connection back.
        const RECLAIM = 1 << 3;
        /// On the pool's list of those to send RECLAIM.
        const LINGERING = 1 << 4;
        const BACKEND_HUNG = 1 << 5;
        /// Its statement may have worked past its allowance.
        const OVERRUN = 1 << 6;
    }
}

#[derive(Debug, Clone, Default)]
pub struct Identity {
    pub login: Option<Arc<Login>>,
    pub database: Option<Arc<str>>,
}

/// Where a client connects from.
#[derive(Debug, Clone, Copy)]
pub struct Peer {
    pub origin: Origin,
    pub port: u16,
    pub uid: Option<u32>,
}

impl From<SocketAddr> for Peer {
    fn from(address: SocketAddr) -> Self {
        Self { origin: Origin::Address(address.ip().to_canonical()), port: address.port(), uid: None }
    }
}

#[derive(Clone)]
pub struct Underway {
    pub shape: Arc<Shape>,
    pub arrived: Instant,
}

impl Underway {
    /// Differs for its client's next statement.
    pub fn stamp(&self) -> u64 {
        self.arrived.saturating_duration_since(*CLOCK_START).as_nanos() as u64
    }
}

pub struct Client {
    /// The id in its greeting.
    pub id: u32,
    pub origin: Origin,
    pub port: u16,
    /// Its Unix user, if it came through the Unix socket.
    pub uid: Option<u32>,
    pub identity: Mutex<Identity>,
    signals: AtomicU8,
    /// A task keeps one waker for life, so a check for signals is one atomic load.
    waker: OnceLock<Waker>,
    /// The backend connection that runs its statement, or zero, under a count of its statements.
    statement: AtomicU64,
    /// The start of a statement that the gateway runs itself, once that takes a while.
    own_statement: Mutex<Option<Vec<u8>>>,
    /// The statement that it has sent and that has not ended.
    pub underway: Mutex<Option<Underway>>,
    pins: AtomicU32,
    /// When it last became idle or busy.
    since: AtomicU64,
    /// When it has idled too long; zero while busy.
    deadline: AtomicU64,
}

impl Client {
    pub fn new(id: u32, Peer { origin, port, uid }: Peer) -> Self {
        Self {
            id,
            origin,
            port,
            uid,
            identity: Mutex::default(),
            signals: AtomicU8::new(0),
            waker: OnceLock::new(),
            statement: AtomicU64::new(0),
            own_statement: Mutex::default(),
            underway: Mutex::default(),
            pins: AtomicU32::new(0),
            since: AtomicU64::new(millis(Instant::now())),
            deadline: AtomicU64::new(0),
        }
    }

    /// Called once, by the client's own task.
    pub async fn attach(&self) {
        let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
        self.waker.get_or_init(|| waker);
    }

    pub fn signal(&self, signal: Signal) {
        self.mark(signal);
        if let Some(waker) = self.waker.get() {
            waker.wake_by_ref();
        }
    }

    pub fn mark(&self, signal: Signal) {
        self.signals.fetch_or(signal.bits(), SeqCst);
    }

    pub fn is_marked(&self, signals: Signal) -> bool {
        self.signals.load(SeqCst) & signals.bits() != 0
    }

    /// Ends once any of `signals` is set. For the client's own task, which every signal wakes.
    pub async fn signalled(&self, signals: Signal) {
        poll_fn(|_| if self.is_marked(signals) { Poll::Ready(()) } else { Poll::Pending }).await
    }

    /// Clears `signals`, and returns whether any was set.
    pub fn take(&self, signals: Signal) -> bool {
        self.is_marked(signals) && self.signals.fetch_and(!signals.bits(), SeqCst) & signals.bits() != 0
    }

    pub fn set_busy(&self, now: Instant) {
        self.since.store(millis(now), Relaxed);
        self.deadline.store(0, Relaxed);
    }

    pub fn set_idle(&self, pins: Pins, timeout: Duration, now: Instant) {
        let now = millis(now);
        self.pins.store(pins.bits(), Relaxed);
        self.since.store(now, Relaxed);
        self.deadline.store(now.saturating_add(timeout.as_millis() as u64).max(1), Relaxed);
    }

    /// Called by the client's own task only.
    pub fn set_thread(&self, thread: u32) {
        let (_, count) = self.statement();
        self.statement.store(u64::from(count.wrapping_add(1)) << 32 | u64::from(thread), Release);
    }

    /// The backend connection that runs its statement, or zero, and a number that differs for the next one.
    pub fn statement(&self) -> (u32, u32) {
        let statement = self.statement.load(Acquire);
        (statement as u32, (statement >> 32) as u32)
    }

    pub fn set_own_statement(&self, sql: Option<&[u8]>) {
        let mut shown = self.own_statement.lock();
        if shown.is_some() != sql.is_some() {
            *shown = sql.map(|sql| sql[..sql.len().min(SHOWN_BYTES)].to_vec());
        }
    }

    pub fn own_statement(&self) -> Option<Vec<u8>> {
        self.own_statement.lock().clone()
    }

    pub fn is_idle(&self) -> bool {
        self.deadline.load(Relaxed) != 0
    }

    pub fn has_idled_too_long(&self, now: Instant) -> bool {
        (1..=millis(now)).contains(&self.deadline.load(Relaxed))
    }

    /// Orders clients by when they last became idle or busy.
    pub fn since(&self) -> u64 {
        self.since.load(Relaxed)
    }

    pub fn seconds_in_state(&self, now: Instant) -> u64 {
        millis(now).saturating_sub(self.since.load(Relaxed)) / 1000
    }

    /// As of the end of its last command.
    pub fn pins(&self) -> Pins {
        Pins::from_bits_truncate(self.pins.load(Relaxed))
    }

    pub fn host(&self) -> String {
        match self.origin {
            Origin::UnixSocket => "localhost".to_owned(),
            Origin::Address(address) => address.to_string(),
        }
    }
}
