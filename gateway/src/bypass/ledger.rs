//! Each account's direct load, added up from samples and counters, with time passed in.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::counters::Counters;
use crate::backend::activity::Thread;

/// Further accounts share [`OTHER_ACCOUNTS`].
pub const MAX_ACCOUNTS: usize = 2_000;
const OTHER_ACCOUNTS: &str = "(other)";
const MAX_HOSTS: usize = 8;
const FORGET_AFTER: Duration = Duration::from_secs(7 * 86_400);
const LOAD_WINDOW: Duration = Duration::from_secs(60);

/// What one user of the server does on connections that are not the gateway's.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct AccountLoad {
    pub account: String,
    /// The tenant whose limits it goes around, if the account is a tenant's.
    pub tenant: Option<String>,
    /// The first eight that it was seen to connect from.
    pub hosts: BTreeSet<String>,
    /// Open at the last sample.
    pub connections: u32,
    /// Statements working at the last sample.
    pub running: u32,
    /// Statements working on average, over about the last minute.
    pub load: f64,
    /// Time for which its statements worked, estimated from the samples.
    pub busy_seconds: f64,
    /// Null unless the server keeps counters, and the gateway does not use the account.
    pub counted: Option<Counters>,
    #[serde(with = "humantime_serde")]
    #[schema(value_type = String, format = DateTime)]
    pub last_seen: SystemTime,
}

#[derive(Default)]
pub struct Ledger {
    accounts: HashMap<String, AccountLoad>,
    /// The server's totals as last read; `None` before the first reading.
    totals: Option<HashMap<String, Counters>>,
}

impl Ledger {
    fn seen(&mut self, user: &str, now: SystemTime) -> &mut AccountLoad {
        let has_place = self.accounts.len() < MAX_ACCOUNTS || self.accounts.contains_key(user);
        let name = if has_place { user } else { OTHER_ACCOUNTS };
        let account = self.accounts.entry(name.to_owned()).or_insert_with(|| AccountLoad {
            account: name.to_owned(),
            tenant: None,
            hosts: BTreeSet::new(),
            connections: 0,
            running: 0,
            load: 0.0,
            busy_seconds: 0.0,
            counted: None,
            last_seen: now,
        });
        account.last_seen = now;
        account
    }

    /// Takes the direct connections of one sample, which stands for `span`.
    pub fn add_sample<'a>(
        &mut self,
        threads: impl Iterator<Item = &'a Thread>,
        span: Duration,
        now: SystemTime,
    ) {
        self.accounts.retain(|_, account| now < account.last_seen + FORGET_AFTER);
        self.accounts.values_mut().for_each(|account| (account.connections, account.running) = (0, 0));
        for thread in threads {
            let account = self.seen(&thread.user, now);
            account.connections += 1;
            account.running += u32::from(thread.is_working);
            if account.hosts.len() < MAX_HOSTS && !thread.host.is_empty() {
                account.hosts.insert(thread.host.clone());
            }
        }
        let weight = 1.0 - (-span.div_duration_f64(LOAD_WINDOW)).exp();
        for account in self.accounts.values_mut() {
            account.busy_seconds += f64::from(account.running) * span.as_secs_f64();
            account.load += (f64::from(account.running) - account.load) * weight;
        }
    }

    /// What the server had counted by the first reading is from before the gateway watched, and is left out.
    pub fn add_totals(&mut self, totals: Option<HashMap<String, Counters>>, now: SystemTime) {
        if let (Some(before), Some(totals)) = (self.totals.take(), &totals) {
            for (user, total) in totals {
                let before = before.get(user).copied().unwrap_or_default();
                if total.statements != before.statements {
                    self.seen(user, now).counted.get_or_insert_default().add_growth(before, *total);
                }
            }
        }
        self.totals = totals;
    }

    pub fn accounts(&self) -> impl Iterator<Item = &AccountLoad> {
        self.accounts.values()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: SystemTime = SystemTime::UNIX_EPOCH;

    #[test]
    fn accounts_are_bounded_and_no_work_is_lost() {
        let thread =
            |id| Thread { id, user: format!("u{id}"), host: "h".into(), is_event: false, is_working: true };
        let (mut ledger, threads) = (Ledger::default(), Vec::from_iter((0..3_000).map(thread)));
        ledger.add_sample(threads.iter(), Duration::from_secs(2), NOW);
        assert_eq!(ledger.accounts().count(), MAX_ACCOUNTS + 1);
        assert_eq!(ledger.accounts().map(|account| account.busy_seconds).sum::<f64>(), 6_000.0);
        ledger.add_sample([].iter(), Duration::from_secs(1), NOW + FORGET_AFTER);
        assert_eq!(ledger.accounts().count(), 0);
    }

    #[test]
    fn counters_start_at_the_first_reading_and_outlive_a_reset() {
        let mut ledger = Ledger::default();
        for statements in [1_000, 1_010, 5] {
            ledger.add_totals(
                Some([("etl".into(), Counters { statements, ..Counters::default() })].into()),
                NOW,
            );
        }
        assert_eq!(ledger.accounts["etl"].counted.unwrap().statements, 15);
    }
}
