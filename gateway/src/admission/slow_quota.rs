//! Layer 3: one tenant's slow statements in a sliding window, with time passed in.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use fairgate_config::Limits;

/// Holds at most `max_slow_statements`: one more empties it.
#[derive(Debug, Default)]
pub struct SlowQuota {
    /// When each ended, and its work.
    slow: VecDeque<(Instant, Duration)>,
}

impl SlowQuota {
    /// The slow statements in the window, and their summed work.
    pub fn used(&mut self, limits: &Limits, now: Instant) -> (u32, Duration) {
        while self
            .slow
            .pop_front_if(|(ended, _)| now.saturating_duration_since(*ended) >= limits.slow_window)
            .is_some()
        {}
        (self.slow.len() as u32, self.slow.iter().map(|(_, work)| *work).sum())
    }

    /// Counts a finished statement. Returns the reason for a ban if it passes the quota, and starts afresh.
    pub fn record(&mut self, work: Duration, limits: &Limits, now: Instant) -> Option<String> {
        if work <= limits.slow_threshold {
            return None;
        }
        self.slow.push_back((now, work));
        let (count, time) = self.used(limits, now);
        if count <= limits.max_slow_statements && time <= limits.max_slow_time {
            return None;
        }
        self.slow.clear();
        let [threshold, window, allowed] =
            [limits.slow_threshold, limits.slow_window, limits.max_slow_time].map(humantime::format_duration);
        Some(format!(
            "{count} slow statements (over {threshold}) took {:.1}s within {window}; the quota is {} statements or {allowed}",
            time.as_secs_f64(),
            limits.max_slow_statements,
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The number of the first statement that brings a ban.
    fn first_ban(work: Duration, every: Duration) -> Option<u32> {
        let (mut quota, start) = (SlowQuota::default(), Instant::now());
        (1..100).find(|n| quota.record(work, &Limits::default(), start + every * *n).is_some())
    }

    #[test]
    fn bans_by_count_or_by_time_within_the_window() {
        let ms = Duration::from_millis;
        assert_eq!(first_ban(ms(1_100), ms(2_000)), Some(11));
        assert_eq!(first_ban(ms(11_000), ms(11_000)), Some(3));
        assert_eq!(first_ban(ms(1_100), ms(6_000)), None);
        assert_eq!(first_ban(ms(1_000), ms(1_000)), None);
    }
}
