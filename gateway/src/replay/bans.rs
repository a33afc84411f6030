//! Feeds a slow log's runs to layer 3, in the order of their ends.

use std::time::{Duration, Instant, UNIX_EPOCH};

use fairgate_config::{Limits, Mode};

use super::messages::Fate;
use super::report::Ban;
use crate::admission::slow_quota::SlowQuota;

/// A slow run that would count against its owner's quota.
#[derive(Clone, Copy)]
pub struct Charge {
    /// Since the Unix epoch.
    pub ended: Duration,
    pub work: Duration,
    pub fingerprint: u64,
}

/// The runs that bring a ban, each with its reason.
pub fn starts(mut charges: Vec<Charge>, limits: &Limits) -> impl Iterator<Item = (Charge, String)> {
    charges.sort_by_key(|charge| charge.ended);
    let (mut quota, mut free_from, origin) = (SlowQuota::default(), Duration::ZERO, Instant::now());
    charges.into_iter().filter_map(move |charge @ Charge { ended, work, .. }| {
        // What ends during a ban is part of what it was for, or would not have run.
        let reason = (ended >= free_from).then(|| quota.record(work, limits, origin + ended))??;
        free_from = ended + limits.ban_duration;
        Some((charge, reason))
    })
}

pub fn find(charges: Vec<Charge>, limits: &Limits) -> impl Iterator<Item = Ban> {
    let outcome = if limits.slow_quota_mode == Mode::Throttle { Fate::Slowed } else { Fate::Refused };
    let time = |time| humantime::format_rfc3339_seconds(UNIX_EPOCH + time).to_string();
    starts(charges, limits).map(move |(Charge { ended, fingerprint, .. }, reason)| {
        let (until, fingerprint) = (time(ended + limits.ban_duration), format!("{fingerprint:016x}"));
        Ban { outcome, from: time(ended), until, reason, fingerprint, statement: None }
    })
}
