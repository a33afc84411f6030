//! Sets the lanes' limits from what the statements that they protect are going through.

use super::Seconds;
use super::limit::{Gauge, Limit, Rate, WINDOW};

/// How much slower than on a calm server a protected statement may run.
const PROTECTED_SLOWDOWN: f64 = 1.25;
/// Past this, a lane's own statements only queue inside the server.
const OWN_SLOWDOWN: f64 = 2.0;

/// The parts of the server's cores that each lane keeps, whatever the harm.
pub const CHEAP_FLOOR: f64 = 0.5;
pub const COSTLY_FLOOR: f64 = 0.1;

/// Protected work that takes less of the server than this earns less protection, in proportion: a trickle of
/// statements is not worth half of the machine.
const FULL_PROTECTION: f64 = 0.05;
const MAX_SLACK: f64 = 16.0;
/// Protected work is gone after this long without a statement.
const ABSENCE: Seconds = 0.4;

#[derive(Debug, Default)]
pub struct Group {
    gauge: Gauge,
    usage: Rate,
    seen_at: Seconds,
}

impl Group {
    pub fn record(&mut self, time: Seconds, cost: Seconds, usual: Option<Seconds>, now: Seconds) {
        self.usage.add(cost, now);
        self.seen_at = now;
        if let Some(usual) = usual {
            self.gauge.record(time, usual);
        }
    }

    fn slack(&self, cores: f64, now: Seconds) -> f64 {
        let usage = if now - self.seen_at < ABSENCE { self.usage.with(0.0, now) } else { 0.0 };
        (FULL_PROTECTION * cores / usage).clamp(1.0, MAX_SLACK)
    }
}

#[derive(Debug, Default)]
pub struct Tuning {
    /// The cheap statements of light tenants, which the cheap lane's limit protects.
    pub light: Group,
    /// All cheap statements, which the other lanes' limit protects.
    pub cheap: Group,
    /// Each lane's own statements.
    pub cheap_lane: Gauge,
    pub costly_lane: Gauge,
    /// The time that the cheap lane's statements usually take, and the part of it spent on the network or the disk.
    pub cheap_time: (Rate, Rate),
    due: Seconds,
}

impl Tuning {
    pub fn is_due(&self, now: Seconds) -> bool {
        now >= self.due
    }

    pub fn tune(&mut self, cheap: &mut Limit, costly: &mut Limit, cores: f64, now: Seconds) {
        self.due = now + WINDOW;
        let (all, idle) = (self.cheap_time.0.with(0.0, now), self.cheap_time.1.with(0.0, now));
        let seats_to_a_core = if idle > 0.0 { (all / (all - idle)).clamp(1.0, MAX_SLACK) } else { 1.0 };
        for (limit, floor, protected, own) in [
            (cheap, (CHEAP_FLOOR * cores).max(1.0) * seats_to_a_core, &mut self.light, &mut self.cheap_lane),
            (costly, COSTLY_FLOOR * cores, &mut self.cheap, &mut self.costly_lane),
        ] {
            let health = protected.gauge.read(PROTECTED_SLOWDOWN, now).max(own.read(OWN_SLOWDOWN, now));
            limit.tune(health, floor * protected.slack(cores, now), now);
        }
    }
}
