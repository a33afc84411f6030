//! The scheduler's books: what a seat counts for while it is held, and what it is charged.

use super::super::Seconds;
use super::super::cost::Run;
use super::super::lane::Lane;
use super::super::request::Class;
use super::super::tuning::{CHEAP_FLOOR, COSTLY_FLOOR};
use super::{Scheduler, Seat, Stage, Standing};

/// The most that a statement pays in advance. More would be paid off while it runs, and leave no pause after it.
const DEPOSIT: Seconds = 0.05;

impl<W> Scheduler<W> {
    pub(super) fn admit(&mut self, key: usize) {
        let now = self.now;
        self.change(key, |seat| (seat.stage, seat.since) = (Stage::Working, now));
        let seat = &mut self.seats[key];
        let (lane, cost) = (&mut self.lanes[seat.request.class as usize], seat.request.cost.min(DEPOSIT));
        (seat.crowd, seat.paid) = ((self.working, lane.working), cost);
        self.woken.extend(seat.waiter.take());
        let spent = if seat.request.class == Class::Waste { cost } else { seat.request.overhead };
        if spent > 0.0 {
            lane.flows[seat.flow].usage.add(spent, now);
        }
        match seat.standing {
            Standing::Light => lane.flows[seat.flow].forgive(),
            _ => lane.charge(seat.flow, cost),
        }
    }

    pub(super) fn settle(&mut self, seat: &Seat<W>, usual: Option<Seconds>) -> Run {
        let (now, flow, class) = (self.now, seat.flow, seat.request.class);
        let time = seat.time + if seat.stage == Stage::Working { now - seat.since } else { 0.0 };
        let is_limited = self.is_limited(class);
        let lane = &mut self.lanes[class as usize];
        let is_calm = self.crowded_at.max(lane.flows[flow].crowded_at) < now - time;
        let crowd = f64::from(seat.crowd.0.max(self.working + 1)) / (CHEAP_FLOOR * self.cores).max(1.0);
        let run = Run { time, stretch: crowd.max(if is_calm { 1.0 } else { 2.0 }), is_calm };
        let cost = run.cost(seat.request.cost).min(seat.request.less_idle(time));
        lane.flows[flow].usage.add(cost, now);
        if !is_limited {
            lane.flows[flow].forgive();
        } else if seat.standing != Standing::Light {
            // Statements that shared a core share the bill.
            let to_a_core = (f64::from(seat.crowd.1.max(lane.working + 1)) / self.cores).max(1.0);
            lane.charge(flow, (seat.request.less_idle(time) + seat.request.overhead) / to_a_core - seat.paid);
        }

        // Nobody is slowed down for the sake of a tenant that is being slowed down itself.
        let is_protected =
            class == Class::Cheap && self.lanes[1..].iter().all(|lane| lane.flows[flow].queued() == 0);
        let tuning = &mut self.tuning;
        if is_protected {
            tuning.cheap.record(time, cost, usual, now);
        }
        match (seat.standing, class, usual) {
            (Standing::Light, ..) if is_protected => tuning.light.record(time, cost, usual, now),
            (Standing::Heavy, Class::Cheap, Some(usual)) => {
                tuning.cheap_lane.record(time, usual);
                tuning.cheap_time.0.add(usual, now);
                if seat.request.idle > 0.0 {
                    tuning.cheap_time.1.add(usual - seat.request.less_idle(usual), now);
                }
            }
            (Standing::Heavy | Standing::Overdue, _, Some(usual)) => tuning.costly_lane.record(time, usual),
            _ => {}
        }
        run
    }

    /// Changes a seat and keeps the counts right.
    pub(super) fn change(&mut self, key: usize, change: impl FnOnce(&mut Seat<W>)) {
        self.count(key, false);
        change(&mut self.seats[key]);
        self.count(key, true);
    }

    pub(super) fn count(&mut self, key: usize, is_added: bool) {
        let seat = &self.seats[key];
        let step = |count: &mut u32| *count = if is_added { *count + 1 } else { *count - 1 };
        if seat.stage == Stage::Resting && seat.thread != 0 {
            step(&mut self.accounts[seat.tenant].blocked);
        }
        if seat.stage != Stage::Working || seat.request.class == Class::Waste {
            return;
        }
        let calm_cheap = (CHEAP_FLOOR * self.cores).max(1.0);
        let is_crowded = |[cheap, costly, _]: &[Lane; 3]| {
            f64::from(cheap.running) > calm_cheap
                || f64::from(costly.running + costly.overdue) > COSTLY_FLOOR * self.cores
        };
        // A crowd is noted as it thins, which covers all the time that it lasted.
        if !is_added && is_crowded(&self.lanes) {
            self.crowded_at = self.now;
        }
        let lane = &mut self.lanes[seat.request.class as usize];
        let flow = &mut lane.flows[seat.flow];
        if !is_added && f64::from(flow.running) > calm_cheap {
            flow.crowded_at = self.now;
        }
        step(&mut self.working);
        step(&mut lane.working);
        step(&mut flow.running);
        if flow.running == u32::from(is_added) {
            step(&mut lane.working_tenants);
        }
        if seat.is_overdraft {
            step(&mut flow.overdrafts);
        }
        match seat.standing {
            Standing::Heavy => step(&mut lane.running),
            Standing::Overdue => step(&mut lane.overdue),
            Standing::Light | Standing::Exempt => {}
        }
    }
}
