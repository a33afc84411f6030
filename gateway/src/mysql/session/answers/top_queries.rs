//! SHOW TOP QUERIES: a tenant's own statistics.

use std::time::Duration;

use mysql_common::Value;

use crate::mysql::session::Session;
use crate::protocol::rows::{Column, Encoding, ResultSet};
use crate::statistics::{self, Order, Ranked};

pub const TOP_COLUMNS: &[Column] = &[
    Column::text("fingerprint", 16),
    Column::text("statement", 512),
    Column::number("calls"),
    Column::number("errors"),
    Column::number("rows"),
    Column::number("time_us"),
    Column::number("work_us"),
    Column::number("p50_us"),
    Column::number("p95_us"),
    Column::number("p99_us"),
    Column::number("wait_us"),
    Column::number("long_waits"),
    Column::number("refused"),
    Column::number("observed"),
    Column::number("throttled"),
    Column::number("killed"),
    Column::small_number("score", 3),
    Column::text("advice", 2048),
];

impl Session {
    pub(super) async fn show_top_queries(&mut self, encoding: Encoding) {
        let budget = self.budget.clone();
        let _turn = budget.errand.acquire().await;
        let top = statistics::top(vec![budget.clone()], None, Order::Time, statistics::CAPACITY).await;
        self.answer_rows(&ResultSet { columns: TOP_COLUMNS, rows: top.iter().map(row).collect() }, encoding);
    }
}

fn row(Ranked { fingerprint, tally, .. }: &Ranked) -> Vec<Value> {
    let micros = |time: Duration| Value::UInt(time.as_micros() as u64);
    let mut row = vec![format!("{fingerprint:016x}").into(), (*tally.outline).into()];
    row.extend([tally.calls, tally.errors, tally.rows].map(Value::UInt));
    row.extend([tally.time, tally.work].map(micros));
    row.extend([50, 95, 99].map(|percent| tally.percentile(percent).map_or(Value::NULL, micros)));
    row.push(micros(tally.waited));
    row.extend(
        [tally.long_waits, tally.refused, tally.observed, tally.throttled, tally.killed].map(Value::UInt),
    );
    row.extend([
        tally.score.map_or(Value::NULL, |score| Value::UInt(score.into())),
        tally.advice.as_deref().into(),
    ]);
    row
}
