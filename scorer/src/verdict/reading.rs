//! The judgement of a statement whose runner knows how many rows it reads, and needs no plan from a server.

use std::time::Duration;

use fairgate_config::Limits;

use super::judge::{
    SEEK_SECONDS, SORT_ROW_SECONDS, STATEMENT_SECONDS, failing_score, judge_size, passing_score,
};
use super::wording::{hint, rows};
use super::{Breach, BrokenLimit, Outcome, Verdict};
use crate::Kind;

/// Rows of one table, expected or counted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Reading {
    pub examined: u64,
    /// A filter that nothing serves decides which of them count.
    pub is_unindexed: bool,
    pub sorted: u64,
}

impl Reading {
    /// In order of precedence.
    fn tallies(self, kind: Kind) -> [(BrokenLimit, u64); 3] {
        [
            (BrokenLimit::UnindexedRows, if self.is_unindexed { self.examined } else { 0 }),
            (BrokenLimit::rows_of(kind), self.examined),
            (BrokenLimit::SortRows, self.sorted),
        ]
    }

    /// The first limit that it breaks, and with how many rows.
    pub fn breach(self, kind: Kind, limits: &Limits) -> Option<(BrokenLimit, u64)> {
        self.tallies(kind).into_iter().find(|(limit, rows)| *rows > limit.allowed(limits))
    }

    /// `advice` is the CREATE INDEX that would serve its filter.
    pub fn judge(self, kind: Kind, table: String, advice: Option<String>, limits: &Limits) -> Verdict {
        if kind == Kind::CreateIndex {
            return judge_size(kind, Some(table), self.examined, None, limits);
        }
        let ratios =
            self.tallies(kind).map(|(limit, rows)| rows as f64 / limit.allowed(limits).max(1) as f64);
        let fullest = ratios.into_iter().fold(0.0, f64::max);
        let (outcome, score) = match self.breach(kind, limits) {
            Some((limit, found)) => {
                let (allowed, hint) = (limit.allowed(limits), hint(limit, None));
                (
                    Outcome::Refuse(Breach { limit, allowed, found, table: Some(table), hint }),
                    failing_score(fullest),
                )
            }
            None => (Outcome::Pass, passing_score(fullest)),
        };
        let how = if self.is_unindexed { " with no usable index" } else { "" };
        let mut reasons = vec![format!("examines {}{how}", rows(self.examined as f64))];
        reasons.extend(
            (self.sorted > 0).then(|| format!("sorts {} without an index", rows(self.sorted as f64))),
        );
        let seconds = self.examined as f64 * SEEK_SECONDS + self.sorted as f64 * SORT_ROW_SECONDS;
        Verdict {
            score,
            outcome,
            rows_examined: self.examined,
            rows_sorted: self.sorted,
            reasons,
            advice,
            value_dependent: true,
            is_doubtful: false,
            predicted: Duration::from_secs_f64(STATEMENT_SECONDS + seconds),
        }
    }
}
