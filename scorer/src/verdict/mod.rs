//! The judgement of a statement against a tenant's limits.

mod advice;
mod judge;
mod reading;
mod wording;

use std::time::Duration;

use fairgate_config::Limits;

use crate::{Kind, Table, TableName};
pub use judge::{judge, judge_unfinished};
pub use reading::Reading;

/// What is known about a statement besides its text.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    /// May also be asked about the tables behind a view.
    pub tables: &'a dyn Fn(&TableName) -> Option<&'a Table>,
    /// The answer to [`explain_statement`](crate::explain_statement). Without one, indexes and sizes give an estimate.
    pub plan: Option<&'a str>,
    /// A real run, which overrides the estimate in both directions.
    pub measured: Option<Measured>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Measured {
    pub rows_examined: u64,
    /// As servers count them: the rows that left a sort.
    pub rows_sorted: u64,
    /// Time spent working, without waits.
    pub work: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verdict {
    /// From 0 to 100; under 60 exactly when the outcome is a refusal.
    pub score: u8,
    pub outcome: Outcome,
    pub rows_examined: u64,
    pub rows_sorted: u64,
    /// Short phrases that account for the score.
    pub reasons: Vec<String>,
    /// A CREATE INDEX that can be run as it is. A statement that passes may have one too.
    pub advice: Option<String>,
    /// Whether other literal values could change the outcome.
    pub value_dependent: bool,
    /// Whether the outcome rests on a guess about the data, which a trial run would settle.
    pub is_doubtful: bool,
    pub predicted: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    Pass,
    /// A big dump, ALTER, CREATE INDEX or table maintenance, to be run as a background job.
    Job,
    Refuse(Breach),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Breach {
    pub limit: BrokenLimit,
    pub allowed: u64,
    pub found: u64,
    /// The table that gave the most rows.
    pub table: Option<String>,
    /// One sentence on what to do, for when there is no advice.
    pub hint: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum BrokenLimit {
    SelectRows,
    UpdateRows,
    DeleteRows,
    UnindexedRows,
    SortRows,
    Alter,
    CreateIndex,
}

impl BrokenLimit {
    /// The limit on the rows that a statement of this kind examines.
    pub(crate) fn rows_of(kind: Kind) -> Self {
        match kind {
            Kind::Update => Self::UpdateRows,
            Kind::Delete => Self::DeleteRows,
            _ => Self::SelectRows,
        }
    }

    pub(crate) fn allowed(self, limits: &Limits) -> u64 {
        match self {
            Self::SelectRows => limits.max_select_rows,
            Self::UpdateRows => limits.max_update_rows,
            Self::DeleteRows => limits.max_delete_rows,
            Self::UnindexedRows => limits.max_unindexed_rows,
            Self::SortRows => limits.max_sort_rows,
            Self::Alter | Self::CreateIndex => limits.max_alter_rows,
        }
    }
}
