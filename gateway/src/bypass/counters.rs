//! The server's totals for each user: MariaDB's with `userstat`, MySQL's with `performance_schema`.

use std::collections::HashMap;

use fairgate_scorer::Flavor;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::ledger::MAX_ACCOUNTS;
use crate::backend::{Backend, BackendError};

/// MariaDB's name for its own threads.
const SYSTEM: &str = "#mysql_system#";

/// By the server's own count, of statements that have ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Counters {
    pub statements: u64,
    /// Their summed time, waits included.
    pub seconds: f64,
    pub rows_examined: u64,
}

impl Counters {
    /// Adds the growth from `before` to `now`. A total that has fallen was reset in between.
    pub(super) fn add_growth(&mut self, before: Self, now: Self) {
        let before = if now.statements < before.statements { Self::default() } else { before };
        self.statements += now.statements - before.statements;
        self.seconds += (now.seconds - before.seconds).max(0.0);
        self.rows_examined += now.rows_examined.saturating_sub(before.rows_examined);
    }
}

/// `None` if the server keeps none.
pub async fn read(
    backend: &Backend,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Option<HashMap<String, Counters>>, BackendError> {
    let (link, is_mariadb) = (&backend.catalogs, backend.facts.load().flavor == Flavor::MariaDb);
    let switch =
        link.query(if is_mariadb { "SELECT @@userstat" } else { "SELECT @@performance_schema" }).await?;
    if switch.first().and_then(|row| row.number(0)) != Some(1) {
        return Ok(None);
    }
    let sql = if is_mariadb {
        "SELECT user, select_commands + update_commands + other_commands, busy_time, rows_read \
         FROM information_schema.user_statistics"
            .to_owned()
    } else {
        // The table has some 200 rows for each user, so only those that are wanted are read.
        let users = link.query("SELECT user FROM performance_schema.users WHERE user IS NOT NULL").await?;
        let users = users.iter().map(|row| row.text(0)).filter(|user| is_wanted(user)).take(MAX_ACCOUNTS);
        let users: Vec<_> = users.map(|user| format!("_utf8mb4 X'{}'", hex::encode(user))).collect();
        if users.is_empty() {
            return Ok(Some(HashMap::new()));
        }
        format!(
            "SELECT user, SUM(count_star), SUM(sum_timer_wait) / 1e12, SUM(sum_rows_examined) \
             FROM performance_schema.events_statements_summary_by_user_by_event_name \
             WHERE user IN ({}) AND event_name NOT LIKE 'statement/sp/%' GROUP BY user",
            users.join(", ")
        )
    };
    let rows = link.query(&sql).await?;
    let totals = rows.iter().filter_map(|row| {
        let counters = Counters {
            statements: row.number(1)?,
            seconds: row.text(2).parse().ok()?,
            rows_examined: row.number(3)?,
        };
        Some((row.text(0), counters)).filter(|(user, _)| user != SYSTEM && is_wanted(user))
    });
    Ok(Some(totals.collect()))
}
