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

pub fn find(mut charges: Vec<Charge>, limits: &Limits) -> impl Iterator<Item = Ban> {
    charges.sort_by_key(|charge| charge.ended);
    let (mut quota, mut free_from, origin) = (SlowQuota::default(), Duration::ZERO, Instant::now());
    let outcome = if limits.slow_quota_mode == Mode::Throttle { Fate::Slowed } else { Fate::Refused };
    let time = |time| humantime::format_rfc3339_seconds(UNIX_EPOCH + time).to_string();
    charges.into_iter().filter_map(move |Charge { ended, work, fingerprint }| {
        // What ends during a ban is part of what it was for, or would not have run.
        let reason = (ended >= free_from).then(|| quota.record(work, limits, origin + ended))??;
        free_from = ended + limits.ban_duration;
        let fingerprint = format!("{fingerprint:016x}");
        Some(Ban { outcome, from: time(ended), until: time(free_from), reason, fingerprint, statement: None })
    })
}
