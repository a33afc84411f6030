//! The rows that a connection has read and sorted, by the server's status counters.

use std::time::Duration;

use fairgate_scorer::Measured;

use crate::backend::{BackendError, Connection};

const COUNTERS: &str = "SHOW SESSION STATUS WHERE Variable_name IN ('Handler_read_first', 'Handler_read_key', \
    'Handler_read_next', 'Handler_read_prev', 'Handler_read_rnd_next', 'Handler_icp_attempts', \
    'Handler_icp_match', 'Sort_rows')";

/// The counters include the calls that position a scan and find its end.
const READS_WITHOUT_A_ROW: u64 = 3;

/// What a connection has done since it was opened.
#[derive(Clone, Copy, Default)]
pub(super) struct Counters {
    read: u64,
    sorted: u64,
}

impl Counters {
    pub async fn of(connection: &mut Connection) -> Result<Self, BackendError> {
        let (mut counters, mut counted_twice) = (Self::default(), 0);
        for row in connection.query(COUNTERS).await?.rows {
            *match &*row.text(0) {
                "Sort_rows" => &mut counters.sorted,
                "Handler_icp_match" => &mut counted_twice,
                _ => &mut counters.read,
            } += row.number(1).unwrap_or(0);
        }
        // MariaDB would otherwise put this query's count of rows in the "at row" of a CALL's warnings.
        connection.clear_conditions().await?;
        Ok(Self { read: counters.read.saturating_sub(counted_twice), ..counters })
    }

    pub fn since(self, before: Self, work: Duration) -> Measured {
        Measured {
            rows_examined: self.read.saturating_sub(before.read + READS_WITHOUT_A_ROW),
            rows_sorted: self.sorted.saturating_sub(before.sorted),
            work,
        }
    }
}
