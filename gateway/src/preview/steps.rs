//! The limits on rates, on what is held at once and on sizes, tried on the steps of the history and on the present.

use std::time::Duration;

use bytesize::ByteSize;
use fairgate_config::Limits;

use super::{Evidence, Finding, counted};
use crate::history::{Measure, Quantity};
use crate::http::types::Outcome;
use crate::load::Figures;

impl Evidence<'_> {
    pub(super) fn by_steps(&self, key: &'static str) -> Option<Finding> {
        let limits = self.limits;
        let count = |allowed: u32, outcome, what, of: fn(&Figures) -> u64| {
            self.peak(key, allowed.into(), outcome, what, of)
        };
        Some(match key {
            "statements_per_second" => self.rate(
                limits.statements_per_second.into(),
                |step| step.requests,
                |excess| counted(excess, "statement"),
            ),
            "logins_per_second" => self.rate(
                limits.logins_per_second.into(),
                |step| step.logins,
                |excess| counted(excess, "login"),
            ),
            "log_bytes_per_second" => self.rate(
                limits.log_bytes_per_second.as_u64(),
                |step| step.log_bytes,
                |excess| format!("{} of logs", ByteSize(excess)),
            ),
            "time_sum" => {
                let what = "statements would have queued, and been refused after max_wait";
                // A tenant's only statement is always admitted.
                self.peak(key, limits.time_sum, Outcome::Delayed, what, |step| {
                    Duration::from_micros(if step.running + step.queued > 1 { step.time_sum } else { 0 })
                })
            }
            "max_queued" => {
                count(limits.max_queued, Outcome::Refused, "statements would have been refused", |step| {
                    step.queued
                })
            }
            "max_client_connections" => count(
                limits.max_client_connections,
                Outcome::Refused,
                "logins would have been refused",
                |step| step.connections,
            ),
            "max_backend_connections" => {
                let what = "statements would have waited for a connection";
                count(limits.max_backend_connections, Outcome::Delayed, what, |step| step.backend_connections)
            }
            _ => return None,
        })
    }

    /// A step hides the bursts within it, so this is the least that would have been refused.
    fn rate(&self, allowed: u64, of: impl Fn(&Figures) -> u64, spelt: impl Fn(u64) -> String) -> Finding {
        let (mut saved, mut excess) = (allowed, 0);
        for wanted in self.report.points.iter().map(of) {
            let room = allowed.saturating_mul(self.report.step).saturating_add(saved);
            excess += wanted.saturating_sub(room);
            saved = room.saturating_sub(wanted).min(allowed);
        }
        match excess {
            0 => Finding::new(
                Outcome::None,
                format!("No {} seconds averaged more. A shorter burst may have.", self.report.step),
            ),
            _ => {
                Finding::new(Outcome::Refused, format!("At least {} would have been refused.", spelt(excess)))
            }
        }
    }

    fn peak<Q: Quantity + Copy + Ord>(
        &self,
        key: &'static str,
        allowed: Q,
        outcome: Outcome,
        what: &str,
        of: impl Fn(&Figures) -> Q,
    ) -> Finding {
        let over: Vec<_> = self.report.points.iter().filter(|step| of(step) > allowed).collect();
        let Some(most) = over.iter().map(|step| of(step)).max() else { return Finding::harmless() };
        let [_, most] = Measure::new(key, allowed, most).spelt();
        let time = humantime::format_duration(Duration::from_secs(over.len() as u64 * self.report.step));
        let calls = counted(over.iter().map(|step| step.calls).sum(), "statement");
        Finding::new(
            outcome,
            format!(
                "The tenant reached {most}, and was above this limit for up to {time}, in which it sent {calls}. Then {what}."
            ),
        )
    }
}

pub(super) fn by_size(key: &str, uses: &[Measure], limits: &Limits) -> Option<Finding> {
    let allowed = match key {
        "max_table_rows" => limits.max_table_rows,
        "max_tables" => limits.max_tables,
        "max_bytes" => limits.max_bytes.as_u64(),
        "max_kv_bytes" => limits.max_kv_bytes.as_u64(),
        "max_kv_records" => limits.max_kv_records,
        "max_log_bytes" => limits.max_log_bytes.as_u64(),
        _ => return None,
    };
    let measure = Measure { allowed, ..uses.iter().find(|one| one.limit == key)?.clone() };
    let [_, used] = measure.spelt();
    Some(match measure.measured >= allowed {
        true => Finding::new(
            Outcome::Refused,
            format!("The tenant has {used} already, so writes that add to it would be refused."),
        ),
        false => Finding::new(
            Outcome::None,
            format!("The tenant has {used}, which is {:.0}% of this.", measure.part() * 100.0),
        ),
    })
}
