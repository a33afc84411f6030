//! What is asked of the scheduler, and its answer.

use super::Seconds;

/// A statement that costs this much is costly.
pub const COSTLY: Seconds = 0.002;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Cheap,
    Costly,
    /// Refusals, and logins and commands that ask nothing of the server. They take no seat, only time.
    Waste,
}

impl Class {
    pub const ALL: [Self; 3] = [Self::Cheap, Self::Costly, Self::Waste];

    pub fn of(cost: Seconds) -> Self {
        if cost < COSTLY { Self::Cheap } else { Self::Costly }
    }

    /// So that a tenant's next statement comes up well within the usual `max_wait`.
    pub(super) fn max_debt(self) -> Seconds {
        [0.25, 1.0, 0.05][self as usize]
    }

    /// For how long after another tenant's last statement the lane's limit holds. Costly statements cannot be
    /// called back when that tenant returns, and gain nothing from running many to a core.
    pub(super) fn memory(self) -> Seconds {
        if self == Self::Costly { 30.0 } else { 0.5 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Precedence {
    Ordinary,
    /// Its client has held locks since then. The oldest holder goes first, since the rest may wait for it.
    Holder(Seconds),
    /// Runs at once, and delays its tenant's next admissions instead.
    Immediate,
    /// Runs at once and delays nobody.
    Observed,
}

#[derive(Debug, Clone, Copy)]
pub struct Request {
    pub class: Class,
    pub cost: Seconds,
    /// What the gateway has already spent on it.
    pub overhead: Seconds,
    /// The part of its time that goes to the network and the disk, and takes nothing from others.
    pub idle: Seconds,
    pub weight: u32,
    /// Set for jobs and throttled statements, which queue apart from their tenant's others, and may run up
    /// this much debt.
    pub background: Option<Seconds>,
    pub precedence: Precedence,
}

impl Request {
    pub fn waste(cost: Seconds, weight: u32) -> Self {
        let (class, precedence) = (Class::Waste, Precedence::Ordinary);
        Self { class, cost, overhead: 0.0, idle: 0.0, weight, background: None, precedence }
    }

    /// The estimate of the idle part is rough, so some of the time always counts.
    pub(super) fn less_idle(&self, time: Seconds) -> Seconds {
        (time - self.idle).max(time / 16.0)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Admission {
    Granted,
    Queued,
    /// Granted, to an observed tenant that would have been held back.
    Noted,
}
