//! Sends the cheap reads that one login's clients have ready at the same moment to the server in one write,
//! on one connection, as pipelined commands. Small statements are bound by system calls and wake-ups, and
//! this spares most of those on the server's side of the gateway.
//!
//! Only reads that may be run twice are batched, so anything unusual is simply handed back, and its client
//! runs it the ordinary way: an error, a warning, a long answer, or no answer within [`STALL`]. One read thus
//! never changes another's result, and holds it up only briefly.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU32};
use std::time::{Duration, Instant};

use bytes::Buf;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::forward::{Forwarder, Plan};
use crate::admission::budget::Budget;
use crate::admission::shape::Shape;
use crate::backend::BackendError;
use crate::gateway::Gateway;
use crate::pool::{Lease, Need, Slot, Wanted};
use crate::protocol::frame::{self, HEADER};
use crate::protocol::response::Summary;
use crate::protocol::{Capabilities, Status};
use crate::sql::settings::Context;
use crate::tenant::Login;

pub const MAX_COMMAND: usize = 2048;
const MAX_ANSWER: usize = 64 * 1024;
const MAX_MEMBERS: usize = 64;
/// The predicted work of one batch, in microseconds.
const BUDGET: u32 = 4000;
/// With no answer for this long, the rest of a batch is handed back.
const STALL: Duration = Duration::from_millis(20);
/// How much longer its connection gets to catch up before it is killed.
const CATCH_UP: Duration = Duration::from_millis(200);
/// How long a batch waits for a connection before its reads queue for one each.
const SLOT_WAIT: Duration = Duration::from_millis(100);

/// Whether the statements of one shape are cheap and small enough. Races only blur an estimate.
#[derive(Debug, Default)]
pub struct Cheapness {
    /// Ordinary runs in a row that were small and quick. Negative after a bad batch.
    streak: AtomicI32,
    /// Microseconds a statement in recent batches; zero before the first.
    cost: AtomicU32,
}

impl Cheapness {
    const TRUSTED: i32 = 16;
    const DISGRACED: i32 = -256;
    /// What an ordinary run's time cannot tell, since most of it is waiting for a busy machine.
    const FIRST_GUESS: u32 = 125;
    /// Fewer than this in a batch say more about the round trip than about the statements.
    const TELLING_BATCH: u32 = 4;

    pub fn record_run(&self, summary: &Summary, answer_bytes: usize, work: Duration) {
        let is_cheap =
            is_plain(summary) && summary.rows <= 100 && answer_bytes <= MAX_ANSWER / 8 && work < STALL;
        let streak = self.streak.load(Relaxed);
        self.streak.store(if is_cheap { (streak + 1).min(Self::TRUSTED) } else { streak.min(0) }, Relaxed);
    }

    fn record_batch(&self, each: Duration) {
        // Waiting only ever adds time, so a quick batch says more about the statements than a slow one.
        let (before, each) = (self.cost(), each.as_micros().min(BUDGET.into()) as u32);
        let cost = if each < before { before.midpoint(each) } else { before + (each - before).div_ceil(32) };
        self.cost.store(cost.max(1), Relaxed);
        if cost > BUDGET / Self::TELLING_BATCH {
            self.disgrace();
        }
    }

    fn disgrace(&self) {
        self.streak.store(Self::DISGRACED, Relaxed);
        self.cost.store(0, Relaxed);
    }

    pub fn is_trusted(&self) -> bool {
        self.streak.load(Relaxed) >= Self::TRUSTED
    }

    fn cost(&self) -> u32 {
        Some(self.cost.load(Relaxed)).filter(|cost| *cost > 0).unwrap_or(Self::FIRST_GUESS)
    }
}

/// Whether the response leaves nothing on the connection that its client could ask for.
fn is_plain(summary: &Summary) -> bool {
    let is_outside_transaction =
        summary.status.is_some_and(|status| !status.contains(Status::IN_TRANSACTION));
    summary.error.is_none() && summary.warnings == 0 && !summary.changed_state && is_outside_transaction
}

/// All that the reads of one batch have in common.
#[derive(Clone)]
pub struct Kin {
    pub login: Arc<Login>,
    pub capabilities: Capabilities,
    pub context: Context,
    pub epoch: u64,
}

pub struct Member {
    pub shape: Arc<Shape>,
    /// For an execution, the key of its statement. The id in its command is filled in when it is sent.
    pub statement: Option<u128>,
    pub plan: Plan<'static>,
    /// The number of the first frame of its answer.
    pub sequence: u8,
    /// Dropped to hand the read back.
    pub answer: oneshot::Sender<Answer>,
}

pub struct Answer {
    pub bytes: Vec<u8>,
    pub next_sequence: u8,
    pub rows: u64,
    pub work: Duration,
}

struct Batch {
    id: u64,
    kin: Kin,
    /// One frame for each member.
    commands: Vec<u8>,
    members: Vec<Member>,
    cost: u32,
}

/// One tenant's batches that have yet to be sent.
#[derive(Default)]
pub struct Gathering(Mutex<(u64, Vec<Batch>)>);

impl Gathering {
    /// Adds a read to an open batch of its kin, or opens one.
    pub fn join(
        gateway: &Arc<Gateway>,
        budget: &Arc<Budget>,
        is_kin: impl Fn(&Kin) -> bool,
        kin: impl FnOnce() -> Kin,
        member: Member,
        write_command: impl FnOnce(&mut Vec<u8>),
    ) {
        let cost = member.shape.cheapness.cost();
        let mut guard = budget.gathering.0.lock();
        let (last_id, batches) = &mut *guard;
        let has_room = |batch: &Batch| batch.members.len() < MAX_MEMBERS && batch.cost + cost <= BUDGET;
        let index =
            batches.iter().rposition(|batch| has_room(batch) && is_kin(&batch.kin)).unwrap_or_else(|| {
                *last_id += 1;
                let (id, kin) = (*last_id, kin());
                // A new task runs after all that are ready now, which gives those the time to join.
                tokio::spawn(run(gateway.clone(), budget.clone(), kin.clone(), id));
                batches.push(Batch {
                    id,
                    kin,
                    commands: Vec::with_capacity(1024),
                    members: Vec::with_capacity(16),
                    cost: 0,
                });
                batches.len() - 1
            });
        let batch = &mut batches[index];
        frame::put(&mut batch.commands, &mut 0, write_command);
        batch.members.push(member);
        batch.cost += cost;
    }

    fn close(&self, id: u64) -> Option<Batch> {
        let batches = &mut self.0.lock().1;
        Some(batches.remove(batches.iter().position(|batch| batch.id == id)?))
    }
}

async fn run(gateway: Arc<Gateway>, budget: Arc<Budget>, kin: Kin, id: u64) {
    let lease = borrow(&gateway, &budget, &kin).await;
    let (Some(batch), Some(mut lease)) = (budget.gathering.close(id), lease) else { return };
    let mut members = queue(batch, &mut lease);
    gateway.metrics.batches.inc();
    gateway.metrics.batched_reads.inc_by(members.len() as u64);
    if deliver(&mut members, &mut lease).await.is_err() {
        let thread = lease.thread();
        drop(members);
        // Closing would leave a blocked read on the server.
        let _ = gateway.backend.kill_connection(thread).await;
    }
}

async fn borrow(gateway: &Gateway, budget: &Budget, kin: &Kin) -> Option<Lease> {
    let mut slot = Slot::request(&gateway.pool, budget.id, budget.tenant().limits.max_backend_connections);
    if !slot.is_granted() {
        timeout(SLOT_WAIT, slot.granted()).await.ok()?;
    }
    let wanted = Wanted {
        login: &kin.login,
        current_login: &|| gateway.current_login(&kin.login),
        capabilities: kin.capabilities,
        context: &kin.context,
        need: Need::Usual,
        epoch: kin.epoch,
        has_init_connect: &|| gateway.backend.has_init_connect(),
    };
    slot.lease(&wanted, Instant::now()).await.ok().filter(|lease| lease.is_in(&kin.context))
}

/// A member whose command has been sent. Its answer must be read even once it has been handed back.
struct Sent {
    shape: Arc<Shape>,
    plan: Plan<'static>,
    sequence: u8,
    answer: Option<oneshot::Sender<Answer>>,
}

/// Queues the commands. An execution whose statement this connection lacks is handed back.
fn queue(mut batch: Batch, lease: &mut Lease) -> Vec<Sent> {
    let mut commands = &mut batch.commands[..];
    let sent = batch.members.into_iter().filter_map(|Member { shape, statement, plan, sequence, answer }| {
        let (length, _) = frame::header(commands)?;
        let command = commands.split_off_mut(..HEADER + length)?;
        if let Some(key) = statement {
            command[HEADER + 1..][..4].copy_from_slice(&lease.statements.get(key)?.to_le_bytes());
        }
        lease.put(|p| p.extend_from_slice(&command[HEADER..]));
        Some(Sent { shape, plan, sequence, answer: Some(answer) })
    });
    sent.collect()
}

async fn deliver(members: &mut [Sent], lease: &mut Lease) -> Result<(), BackendError> {
    let (started, count) = (Instant::now(), members.len() as u32);
    timeout(CATCH_UP, lease.wire.flush()).await??;
    let mut has_stalled = false;
    for index in 0..members.len() {
        let Sent { plan, mut sequence, .. } = members[index];
        let (mut forwarder, mut bytes) = (Forwarder::new(plan), Vec::new());
        loop {
            let used = forwarder.forward(&mut lease.wire.input, &mut bytes, &mut sequence)?;
            lease.wire.input.advance(used);
            if forwarder.is_done() {
                break;
            }
            if bytes.len() > MAX_ANSWER {
                members[index].shape.cheapness.disgrace();
                return Err(BackendError::TimedOut);
            }
            match timeout(if has_stalled { CATCH_UP } else { STALL }, lease.wire.fill()).await {
                Ok(filled) => filled?,
                Err(_) if !has_stalled => {
                    has_stalled = true;
                    members[index..].iter_mut().for_each(|member| member.answer = None);
                }
                Err(elapsed) => {
                    members[index].shape.cheapness.disgrace();
                    return Err(elapsed.into());
                }
            }
        }
        let (summary, member) = (forwarder.into_summary(), &mut members[index]);
        lease.answered(&summary);
        let answer = member.answer.take();
        if !is_plain(&summary) {
            lease.is_dirty |= summary.changed_state || lease.status.contains(Status::IN_TRANSACTION);
            member.shape.cheapness.disgrace();
        } else if let Some(answer) = answer {
            let work = Duration::from_micros(member.shape.cheapness.cost().into());
            let _ = answer.send(Answer { bytes, next_sequence: sequence, rows: summary.rows, work });
        }
    }
    if count >= Cheapness::TELLING_BATCH {
        let each = started.elapsed() / count;
        // Once for each run of one shape, so that a batch counts as one sample.
        members
            .chunk_by(|a, b| Arc::ptr_eq(&a.shape, &b.shape))
            .for_each(|run| run[0].shape.cheapness.record_batch(each));
    }
    Ok(())
}
