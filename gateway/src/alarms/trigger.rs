//! When a tenant's use of a limit is news, with time passed in.

use std::borrow::Cow;
use std::time::Instant;

use fairgate_config::AlarmSettings;

use crate::history::Measure;

/// Use has to fall by this part of the limit before it can raise another alarm.
const RELIEF: f64 = 0.1;

/// The limits that have raised an alarm: when, and whether their use has stayed high since.
#[derive(Default)]
pub struct Triggers(Vec<(Cow<'static, str>, Instant, bool)>);

impl Triggers {
    pub fn fires(&mut self, used: &Measure, settings: &AlarmSettings, now: Instant) -> bool {
        let level = f64::from(settings.percent) / 100.0;
        self.0.retain_mut(|(limit, at, is_high)| {
            *is_high &= *limit != used.limit || used.part() >= level - RELIEF;
            *is_high || now - *at < settings.quiet_time
        });
        let fires = used.part() >= level && !self.0.iter().any(|(limit, ..)| *limit == used.limit);
        self.0.extend(fires.then(|| (used.limit.clone(), now, true)));
        fires
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn an_alarm_comes_again_only_after_relief_and_the_quiet_time() {
        let (mut triggers, start) = (Triggers::default(), Instant::now());
        let steps =
            [(0, 79), (1, 80), (2, 99), (30, 75), (31, 85), (32, 69), (33, 85), (34, 0), (35, 90), (48, 90)];
        let fired = steps.into_iter().filter(|(minute, used): &(u64, u64)| {
            let now = start + Duration::from_secs(minute * 60);
            triggers.fires(&Measure::new("max_tables", 100, *used), &AlarmSettings::default(), now)
        });
        assert_eq!(Vec::from_iter(fired.map(|(minute, _)| minute)), [1, 33, 48]);
    }
}
