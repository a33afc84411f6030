//! Time slices. Work runs for about a millisecond, and then the threads go to the tenant that has had least of them
//! lately, and to that of its queries which has had least. So a small query passes a big one, whoever sent it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::{Error, Fault, limits};

const SLICE: Duration = Duration::from_millis(1);
/// How much of the time that a tenant did not use it can claim later, in nanoseconds.
const CREDIT: u64 = 50_000_000;

thread_local! {
    static SLICE_START: Cell<Option<Instant>> = const { Cell::new(None) };
    /// The bytes of text that functions have read and made in this slice.
    static TEXT: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// A slice cannot end within a batch of rows, so what functions may do with one is limited.
pub fn spend(read: usize, made: usize) -> Result<(), Error> {
    if SLICE_START.get().is_none() {
        return Ok(());
    }
    TEXT.set((TEXT.get().0 + read, TEXT.get().1 + made));
    match TEXT.get() {
        (..=limits::READ_TEXT_BYTES, ..=limits::MADE_TEXT_BYTES) => Ok(()),
        _ => Err(Fault::Memory
            .with("The query's functions work on too much text at once; make the values shorter, or fewer")),
    }
}

fn is_slice_over() -> bool {
    SLICE_START.get().is_some_and(|start| start.elapsed() > SLICE)
}

/// Lets other work go first, if this has had its slice.
pub async fn pace() {
    if is_slice_over() {
        tokio::task::yield_now().await;
    }
}

pub struct Gate {
    threads: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    running: usize,
    /// What the tenant that was served last had had. One that comes back from a rest starts near it.
    clock: u64,
    /// By the address of the tenant's account.
    waiting: BTreeMap<usize, (Arc<AtomicU64>, Waiters)>,
    arrivals: u64,
}

/// By what their queries have had, and by their arrival.
type Waiters = BTreeMap<(u64, u64), oneshot::Sender<Turn>>;

/// The right to a thread. Dropping it passes that on.
struct Turn(Option<Arc<Gate>>);

impl Gate {
    pub fn new(threads: usize) -> Self {
        Self { threads, state: Mutex::default() }
    }

    async fn turn(self: &Arc<Self>, tenant: &Arc<AtomicU64>, work: u64) -> Turn {
        let receiver = {
            let mut state = self.state.lock();
            let served = tenant.fetch_max(state.clock.saturating_sub(CREDIT), Relaxed);
            if state.running < self.threads {
                (state.running, state.clock) = (state.running + 1, state.clock.max(served));
                return Turn(Some(self.clone()));
            }
            let (sender, receiver) = oneshot::channel();
            state.arrivals += 1;
            let place = (work, state.arrivals);
            let (_, waiters) = state
                .waiting
                .entry(Arc::as_ptr(tenant).addr())
                .or_insert_with(|| (tenant.clone(), BTreeMap::new()));
            waiters.insert(place, sender);
            receiver
        };
        receiver.await.unwrap_or(Turn(None))
    }
}

impl State {
    fn next(&mut self) -> Option<oneshot::Sender<Turn>> {
        let (&account, (served, waiters)) =
            self.waiting.iter_mut().min_by_key(|(_, (served, _))| served.load(Relaxed))?;
        let waiter = waiters.pop_first().map(|(_, waiter)| waiter);
        self.clock = self.clock.max(served.load(Relaxed));
        if waiters.is_empty() {
            self.waiting.remove(&account);
        }
        waiter
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let Some(gate) = self.0.take() else { return };
        loop {
            let mut state = gate.state.lock();
            let Some(waiter) = state.next() else { return state.running -= 1 };
            drop(state);
            match waiter.send(Turn(Some(gate.clone()))) {
                Ok(()) => return,
                Err(mut unwanted) => unwanted.0 = None,
            }
        }
    }
}

/// The time of one query on all threads.
pub struct Meter {
    gate: Arc<Gate>,
    tenant: Arc<AtomicU64>,
    /// In nanoseconds.
    work: AtomicU64,
    /// Past this it is stopped wherever it is.
    most: Duration,
}

impl Meter {
    /// A query starts no chunk after `limit`, and has as long again for what it has.
    pub fn new(gate: Arc<Gate>, tenant: Arc<AtomicU64>, limit: Duration) -> Self {
        Self {
            gate,
            tenant,
            work: AtomicU64::new(0),
            most: limit.saturating_add(limit.max(Duration::from_secs(2))),
        }
    }

    pub fn threads(&self) -> usize {
        self.gate.threads
    }

    pub fn work(&self) -> Duration {
        Duration::from_nanos(self.work.load(Relaxed))
    }

    pub async fn in_slices<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let mut work = pin!(work);
        while self.work() <= self.most {
            let turn = self.gate.turn(&self.tenant, self.work.load(Relaxed)).await;
            let start = Instant::now();
            SLICE_START.set(Some(start));
            TEXT.take();
            let polled = poll_fn(|context| Poll::Ready(work.as_mut().poll(context))).await;
            SLICE_START.set(None);
            let spent = start.elapsed().as_nanos() as u64;
            [&self.work, &*self.tenant].iter().for_each(|account| _ = account.fetch_add(spent, Relaxed));
            drop(turn);
            if let Poll::Ready(outcome) = polled {
                return outcome;
            }
            // The work has seen to the wake-up.
            let mut has_waited = false;
            poll_fn(
                |_| if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending },
            )
            .await;
        }
        Err(Fault::Incomplete.with("The query worked for twice max_log_time in joins, sorts or windows, whose parts are not kept. Give those fewer rows"))
    }
}
