//! The queue of one class of work: deficit round robin over tenants, on server time.
//!
//! A tenant's turn comes when its credit is positive, and each visit adds a quantum in proportion to its weight.
//! The visits that a statement causes thus follow from its own cost, not from the number of tenants.

use std::collections::VecDeque;

use slab::Slab;

use super::Seconds;
use super::limit::{Limit, Rate};

/// For each unit of weight.
const QUANTUM: Seconds = 50e-6;
const USUAL_WEIGHT: f64 = 10.0;

/// One tenant's part in a lane.
#[derive(Debug, Default)]
pub struct Flow {
    pub weight: f64,
    pub max_debt: Seconds,
    /// The cost of what it ran lately.
    pub usage: Rate,
    pub running: u32,
    pub crowded_at: Seconds,
    /// Running statements that gave up waiting, and when the last one did.
    pub overdrafts: u32,
    pub overdrawn_at: Seconds,
    credit: Seconds,
    /// The lane's round when it left the ring.
    round: f64,
    is_in_ring: bool,
    /// Seats, by rank and then by arrival.
    queue: VecDeque<(f64, usize)>,
}

impl Flow {
    pub fn queued(&self) -> usize {
        self.queue.len()
    }

    pub fn is_next(&self, seat: usize) -> bool {
        self.queue.front().is_some_and(|(_, first)| *first == seat)
    }

    pub fn withdraw(&mut self, seat: usize) {
        self.queue.retain(|(_, queued)| *queued != seat);
    }

    pub fn is_deep_in_debt(&self) -> bool {
        self.credit < -self.max_debt / 2.0
    }

    pub fn forgive(&mut self) {
        self.credit = 0.0;
    }

    fn quantum(&self) -> Seconds {
        QUANTUM * self.weight
    }
}

pub struct Lane {
    pub flows: Slab<Flow>,
    pub limit: Limit,
    /// Statements of heavy tenants. Those that have run for very long are counted apart.
    pub running: u32,
    pub overdue: u32,
    /// Everybody's statements, and the flows that have one.
    pub working: u32,
    pub working_tenants: u32,
    /// The tenants that wait, or did until lately.
    ring: VecDeque<usize>,
    round: f64,
    /// When paced, the server time that may yet be handed out.
    tokens: Seconds,
    /// For how long unused tokens are kept.
    burst: Seconds,
    /// How long a flow's usage is remembered.
    memory: Seconds,
}

impl Lane {
    pub fn new(burst: Seconds, memory: Seconds) -> Self {
        Self {
            flows: Slab::new(),
            limit: Limit::default(),
            running: 0,
            overdue: 0,
            working: 0,
            working_tenants: 0,
            ring: VecDeque::new(),
            round: 0.0,
            tokens: 0.0,
            burst,
            memory,
        }
    }

    pub fn waiting_tenants(&self) -> usize {
        self.ring.len()
    }

    pub fn add(&mut self) -> usize {
        self.flows.insert(Flow { usage: Rate::over(self.memory), ..Flow::default() })
    }

    pub fn remove(&mut self, index: usize) {
        if self.flows.remove(index).is_in_ring {
            self.ring.retain(|waiting| *waiting != index);
        }
    }

    pub fn refill(&mut self, elapsed: Seconds) {
        let rate = self.limit.get();
        let tokens = self.tokens + elapsed * rate;
        self.tokens = tokens.min(self.burst * rate);
        if self.ring.is_empty() {
            // Time that nobody wanted pays off debts.
            self.round += (tokens - self.tokens) / (QUANTUM * USUAL_WEIGHT);
        }
    }

    pub fn charge(&mut self, index: usize, time: Seconds) {
        self.catch_up(index);
        let flow = &mut self.flows[index];
        flow.credit = (flow.credit - time).clamp(-flow.max_debt, flow.quantum());
    }

    /// A tenant outside the ring may still be at work, and earns what it would have inside.
    fn catch_up(&mut self, index: usize) {
        let flow = &mut self.flows[index];
        if !flow.is_in_ring {
            flow.credit = (flow.credit + (self.round - flow.round) * flow.quantum()).min(flow.quantum());
            flow.round = self.round;
        }
    }

    pub fn enqueue(&mut self, index: usize, seat: usize, rank: f64) {
        self.catch_up(index);
        let flow = &mut self.flows[index];
        flow.queue.insert(flow.queue.partition_point(|(earlier, _)| *earlier <= rank), (rank, seat));
        if !std::mem::replace(&mut flow.is_in_ring, true) {
            self.ring.push_back(index);
        }
    }

    /// Takes the seat whose turn it is. If `is_paced`, credit is handed out no faster than the limit.
    pub fn next(&mut self, is_paced: bool, visits: &mut u64) -> Option<usize> {
        loop {
            *visits += 1;
            let flow = &mut self.flows[*self.ring.front()?];
            if flow.queue.is_empty() {
                (flow.is_in_ring, flow.round) = (false, self.round);
                self.ring.pop_front();
            } else if flow.credit > 0.0 {
                return flow.queue.pop_front().map(|(_, seat)| seat);
            } else if is_paced && self.tokens <= 0.0 {
                return None;
            } else {
                flow.credit += flow.quantum();
                self.tokens -= if is_paced { flow.quantum() } else { 0.0 };
                self.round += 1.0 / self.ring.len() as f64;
                self.ring.rotate_left(1);
            }
        }
    }
}
