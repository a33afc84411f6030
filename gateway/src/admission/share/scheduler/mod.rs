//! Who runs next on one server. A state machine with time passed in; it knows no statement and no socket.

mod books;

use slab::Slab;

use super::Seconds;
use super::cost::Run;
use super::lane::Lane;
use super::request::{Admission, Class, Precedence, Request};
use super::tuning::{COSTLY_FLOOR, Tuning};

/// One that was taken for cheap or light is costly once it has worked for this long.
const EXPOSED: Seconds = 0.1;
/// One that has worked for this long no longer keeps its whole lane waiting.
const OVERDUE: Seconds = 2.0;
/// Between two overdrafts of a flow: at least, and at most when the first is still working.
pub const BRIEF: Seconds = 0.05;
const OVERDRAFT_PATIENCE: Seconds = 1.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tenant(usize);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Key(usize);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    Queued,
    Working,
    /// On a lock, asleep, or short of a connection: it takes no room meanwhile.
    Resting,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Standing {
    Light,
    Heavy,
    Overdue,
    /// Heavy, and only observed.
    Exempt,
}

struct Account {
    /// Its usual flow and its background one. The lanes change in step, so each has one index in all.
    flows: [usize; 2],
    /// Its seats at any stage, and those of them that the server keeps waiting.
    seats: u32,
    blocked: u32,
}

struct Seat<W> {
    tenant: usize,
    flow: usize,
    request: Request,
    stage: Stage,
    standing: Standing,
    is_overdraft: bool,
    waiter: Option<W>,
    thread: u32,
    /// Its time at work until `since`, and what its flow has been charged.
    time: Seconds,
    since: Seconds,
    paid: Seconds,
    /// How many ran when it began: in all, and in its lane.
    crowd: (u32, u32),
}

/// What a lane is doing, for the metrics.
#[derive(Debug, Clone, Copy)]
pub struct LaneUsage {
    /// `None` while a tenant has the server to itself.
    pub limit: Option<f64>,
    pub running: u32,
    pub waiting_tenants: usize,
}

/// `W` wakes a queued statement.
pub struct Scheduler<W> {
    lanes: [Lane; 3],
    seats: Slab<Seat<W>>,
    accounts: Slab<Account>,
    /// The tenants that have a seat.
    present: u32,
    tuning: Tuning,
    cores: f64,
    now: Seconds,
    working: u32,
    /// When heavy tenants last ran more than the lanes' floors.
    crowded_at: Seconds,
    /// The last tenant to come or go, and when; and when another one did.
    last: (usize, Seconds),
    company_at: Seconds,
    /// The waiters of the statements admitted since this was last drained.
    pub woken: Vec<W>,
    /// Steps through the rings, which is all the work that is not plainly constant.
    pub visits: u64,
}

impl<W> Scheduler<W> {
    pub fn new(cores: usize) -> Self {
        Self {
            lanes: [Lane::new(0.0, 0.2), Lane::new(0.1, 2.0), Lane::new(0.01, 2.0)],
            seats: Slab::new(),
            accounts: Slab::new(),
            present: 0,
            tuning: Tuning::default(),
            cores: cores as f64,
            now: 0.0,
            working: 0,
            crowded_at: f64::MIN,
            last: (usize::MAX, f64::MIN),
            company_at: f64::MIN,
            woken: Vec::new(),
            visits: 0,
        }
    }

    pub fn set_cores(&mut self, cores: usize) {
        self.cores = cores as f64;
    }

    pub fn join(&mut self) -> Tenant {
        let flows = [(); 2].map(|()| self.lanes.each_mut().map(Lane::add)[0]);
        Tenant(self.accounts.insert(Account { flows, seats: 0, blocked: 0 }))
    }

    /// The tenant must hold no seat.
    pub fn leave(&mut self, Tenant(tenant): Tenant) {
        for flow in self.accounts.remove(tenant).flows {
            self.lanes.iter_mut().for_each(|lane| lane.remove(flow));
        }
    }

    pub fn queued(&self, Tenant(tenant): Tenant, class: Class) -> usize {
        self.accounts[tenant].flows.iter().map(|flow| self.lanes[class as usize].flows[*flow].queued()).sum()
    }

    pub fn usage(&self, class: Class) -> LaneUsage {
        let lane = &self.lanes[class as usize];
        LaneUsage {
            limit: self.is_limited(class).then(|| lane.limit.get()),
            running: lane.running + lane.overdue,
            waiting_tenants: lane.waiting_tenants(),
        }
    }

    /// Whether somebody waits for time to pass, so that [`Self::tick`] must be called often.
    pub fn is_pacing(&self) -> bool {
        Class::ALL
            .into_iter()
            .any(|class| self.lanes[class as usize].waiting_tenants() > 0 && self.is_paced(class))
    }

    pub fn request(&mut self, Tenant(tenant): Tenant, request: Request, now: Seconds) -> (Key, Admission) {
        self.advance(now);
        let account = &mut self.accounts[tenant];
        account.seats += 1;
        self.present += u32::from(account.seats == 1);
        let (class, flow) = (request.class, account.flows[usize::from(request.background.is_some())]);
        self.note_company(tenant);
        self.set_terms(flow, &request);
        let standing = match request.precedence {
            _ if self.is_light(flow, &request) => Standing::Light,
            Precedence::Observed => Standing::Exempt,
            _ => Standing::Heavy,
        };
        let seat = self.seats.insert(Seat {
            tenant,
            flow,
            request,
            stage: Stage::Queued,
            standing,
            is_overdraft: false,
            waiter: None,
            thread: 0,
            time: 0.0,
            since: self.now,
            paid: 0.0,
            crowd: (0, 0),
        });
        let may_wait = standing == Standing::Heavy && self.is_limited(class);
        match request.precedence {
            Precedence::Ordinary if may_wait => self.lanes[class as usize].enqueue(flow, seat, f64::MAX),
            Precedence::Holder(since) if may_wait => self.lanes[class as usize].enqueue(flow, seat, since),
            _ => self.admit(seat),
        }
        self.dispatch();
        let admission = match self.seats[seat].stage {
            Stage::Queued => Admission::Queued,
            _ if standing == Standing::Exempt && self.is_over_limit(flow, class) => Admission::Noted,
            _ => Admission::Granted,
        };
        (Key(seat), admission)
    }

    /// Returns whether it is still queued.
    pub fn await_turn(&mut self, Key(seat): Key, waiter: impl FnOnce() -> W) -> bool {
        let seat = &mut self.seats[seat];
        seat.waiter = (seat.stage == Stage::Queued).then(waiter);
        seat.waiter.is_some()
    }

    /// Lets a lock holder that has waited briefly run out of turn. Unless it `insists`, a costly one needs more, or
    /// an open transaction would be a way round the queue: it is its tenant's only one, and that tenant has
    /// little debt or a statement that may be waiting for the locks.
    pub fn overdraw(&mut self, Key(key): Key, insists: bool, now: Seconds) -> bool {
        self.advance(now);
        let seat = &mut self.seats[key];
        if seat.stage != Stage::Queued {
            return true;
        }
        let flow = &mut self.lanes[seat.request.class as usize].flows[seat.flow];
        let pause = if flow.overdrafts == 0 { BRIEF } else { OVERDRAFT_PATIENCE };
        let is_due = flow.is_next(key)
            && self.now - flow.overdrawn_at >= pause
            && (!flow.is_deep_in_debt() || self.accounts[seat.tenant].blocked > 0);
        if !insists && !is_due && seat.request.class == Class::Costly {
            return false;
        }
        flow.withdraw(key);
        (flow.overdrawn_at, seat.is_overdraft) = (self.now, true);
        self.admit(key);
        true
    }

    /// The admitted statement waits for something else than the server.
    pub fn rest(&mut self, Key(seat): Key, now: Seconds) {
        self.advance(now);
        self.change(seat, |seat| seat.stage = Stage::Resting);
        self.dispatch();
    }

    /// The server has been sent the statement on connection `thread`, or with zero, a connection is being made
    /// ready for it. What came before is only overhead.
    pub fn start(&mut self, Key(key): Key, thread: u32, now: Seconds) {
        if self.seats[key].stage == Stage::Resting {
            self.change(key, |seat| (seat.stage, seat.since) = (Stage::Working, now));
        }
        let seat = &mut self.seats[key];
        seat.crowd.0 = seat.crowd.0.max(self.working);
        seat.request.overhead += (now - seat.since).max(0.0);
        (seat.thread, seat.since) = (thread, now);
    }

    /// Takes the room from admitted statements that are still not sent: their connection is slow in coming, or
    /// waits for a lock while it prepares them.
    pub fn rest_unsent(&mut self, now: Seconds) {
        let is_stuck =
            |seat: &Seat<W>| seat.stage == Stage::Working && seat.thread == 0 && now - seat.since > EXPOSED;
        for key in self.keys(is_stuck) {
            self.change(key, |seat| seat.stage = Stage::Resting);
        }
    }

    pub fn has_long_statements(&self, since: Seconds) -> bool {
        self.seats.iter().any(|(_, seat)| seat.thread != 0 && seat.since < since)
    }

    /// Applies what the server's connections were doing `at` a moment, to all the time since the last sample.
    pub fn sample(&mut self, at: Seconds, is_working: impl Fn(u32) -> bool) {
        for key in self.keys(|seat| seat.thread != 0 && at - seat.since > BRIEF) {
            self.change(key, |seat| {
                seat.stage = if is_working(seat.thread) { Stage::Working } else { Stage::Resting };
                seat.time += if seat.stage == Stage::Working { at - seat.since } else { 0.0 };
                seat.since = at;
                if seat.time > EXPOSED && seat.request.precedence != Precedence::Observed {
                    seat.request.class = Class::Costly;
                    seat.standing = if seat.time > OVERDUE { Standing::Overdue } else { Standing::Heavy };
                }
            });
            let (flow, request) = (self.seats[key].flow, self.seats[key].request);
            self.set_terms(flow, &request);
        }
    }

    /// Removes a statement at any stage. `usual` is its time on a calm server. Returns its run, if it had one.
    pub fn finish(&mut self, Key(key): Key, usual: Option<Seconds>, now: Seconds) -> Option<Run> {
        self.advance(now);
        self.count(key, false);
        let seat = self.seats.remove(key);
        let (tenant, class) = (seat.tenant, seat.request.class);
        self.note_company(tenant);
        self.accounts[tenant].seats -= 1;
        self.present -= u32::from(self.accounts[tenant].seats == 0);
        let run = match seat.stage {
            Stage::Queued => {
                self.lanes[class as usize].flows[seat.flow].withdraw(key);
                None
            }
            _ if class == Class::Waste => None,
            Stage::Resting if seat.thread == 0 => {
                self.lanes[class as usize].charge(seat.flow, -seat.paid);
                None
            }
            _ => Some(self.settle(&seat, usual)),
        };
        self.dispatch();
        run
    }

    pub fn tick(&mut self, now: Seconds) {
        self.advance(now);
        self.dispatch();
    }

    fn keys(&self, of: impl Fn(&Seat<W>) -> bool) -> Vec<usize> {
        self.seats.iter().filter(|(_, seat)| of(seat)).map(|(key, _)| key).collect()
    }

    fn set_terms(&mut self, flow: usize, request: &Request) {
        let flow = &mut self.lanes[request.class as usize].flows[flow];
        (flow.weight, flow.max_debt) =
            (request.weight.into(), request.background.unwrap_or(request.class.max_debt()));
    }

    fn advance(&mut self, now: Seconds) {
        // Callers read the clock before they take the lock, so their moments can arrive out of order.
        let elapsed = (now - self.now).max(0.0);
        self.now += elapsed;
        let [cheap, costly, waste] = &mut self.lanes;
        if self.tuning.is_due(self.now) {
            // The two share one limit.
            costly.limit.is_binding |= waste.limit.is_binding;
            self.tuning.tune(&mut cheap.limit, &mut costly.limit, self.cores, self.now);
            waste.limit = costly.limit;
        }
        costly.refill(elapsed);
        waste.refill(elapsed);
        if self.present > 1 {
            self.company_at = self.now;
        }
    }

    fn note_company(&mut self, tenant: usize) {
        if self.present > 1 {
            self.company_at = self.now;
        } else if self.last.0 != tenant {
            self.company_at = self.company_at.max(self.last.1);
        }
        self.last = (tenant, self.now);
    }

    fn is_limited(&self, class: Class) -> bool {
        self.now - self.company_at < class.memory()
    }

    /// A limit under one is a part of the time.
    fn is_paced(&self, class: Class) -> bool {
        self.is_limited(class) && (class == Class::Waste || self.lanes[class as usize].limit.get() < 1.0)
    }

    fn is_over_limit(&self, flow: usize, class: Class) -> bool {
        let lane = &self.lanes[class as usize];
        let flow = &lane.flows[flow];
        let limit = lane.limit.get();
        self.is_limited(class)
            && (f64::from(flow.running) > limit.max(1.0) || flow.usage.with(0.0, self.now) > limit)
    }

    /// A tenant is light in a lane while it asks for well under its share there.
    fn is_light(&self, flow: usize, request: &Request) -> bool {
        let lane = &self.lanes[request.class as usize];
        let (part, most_running) = match request.class {
            Class::Cheap => (1.0, 4.0 * self.cores),
            Class::Costly | Class::Waste => (COSTLY_FLOOR, self.cores / 2.0),
        };
        let rivals = lane.waiting_tenants().max(lane.working_tenants as usize);
        let share = self.cores * part / (rivals + 1).max(4) as f64;
        let flow = &lane.flows[flow];
        flow.queued() == 0
            && f64::from(flow.running) < most_running
            && flow.usage.with(request.less_idle(request.cost), self.now) < share
    }

    fn dispatch(&mut self) {
        for class in Class::ALL {
            while self.lanes[class as usize].waiting_tenants() > 0 {
                let (is_paced, is_limited) = (self.is_paced(class), self.is_limited(class));
                let lane = &mut self.lanes[class as usize];
                let seats = lane.limit.get().max(1.0) as u32;
                let has_room = !is_limited || class == Class::Waste || lane.running < seats;
                match has_room.then(|| lane.next(is_paced, &mut self.visits)).flatten() {
                    Some(seat) => self.admit(seat),
                    None => {
                        lane.limit.is_binding |= lane.waiting_tenants() > 0;
                        break;
                    }
                }
            }
        }
    }
}
