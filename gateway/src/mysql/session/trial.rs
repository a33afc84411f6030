//! Trials: the reading part of a statement runs for a short time, with its rows thrown away, to settle an estimate
//! that is in doubt.
//!
//! MySQL cannot stop a query after a number of rows, so the server's timer stops it and the counters say how far
//! it came. It is tried again for longer until it ends, justifies a refusal, or has had [`PROBE_TIME`] in all.
//! It gets up to [`LONGEST`] if, at its pace, that is enough to pass the limit.

use std::pin::pin;
use std::time::{Duration, Instant};

use fairgate_scorer::{Flavor, Measured, Outcome, Verdict};
use tokio::time::timeout;

use super::Session;
use super::counters::Counters;
use super::probe::{Case, OWN_MARK, PROBE_TIME, Probe, Question};
use crate::admission::ruling::{Basis, Hearing};
use crate::admission::shape::Shape;
use crate::backend::{BackendError, Connection, Reply};
use crate::mysql::Stop;
use crate::protocol::response::{Expect, Response};

/// The first attempt has the time to scan a quarter of `max_unindexed_rows`.
const NANOS_PER_LIMIT_ROW: u64 = 50;
/// MySQL's timer counts in milliseconds.
const SHORTEST: Duration = Duration::from_millis(1);
const GROWTH: u32 = 3;
/// After this many attempts, or once the first second is short of another, the next has the time to pass the
/// limit, since each one starts from the beginning.
const BRIEF_ATTEMPTS: u32 = 3;
const PACE_MARGIN: f64 = 2.5;
/// A trial that gives up lets the statement run, which costs more than going on would have.
const LONGEST: Duration = Duration::from_secs(10);
/// The server's timer has run out, on MariaDB and on MySQL; or it has done so during a sort.
const STOPPED: [u16; 3] = [1969, 3024, 1028];
const MAX_ROW_BYTES: usize = 256 << 20;

impl Session {
    /// The verdict that replaces `estimate`, or `None` if the trial settled nothing.
    pub(super) async fn try_out(
        &mut self,
        shape: &Shape,
        case: &Case,
        estimate: &Verdict,
        hearing: Hearing,
    ) -> Result<Option<(Verdict, Basis)>, Stop> {
        let (tenant, Some(probe)) = (self.tenant.clone(), &case.probe) else { return Ok(None) };
        let limits = &tenant.limits;
        let expected =
            if estimate.outcome == Outcome::Pass { estimate.predicted * 2 } else { Duration::ZERO };
        let first = Duration::from_nanos(limits.max_unindexed_rows.saturating_mul(NANOS_PER_LIMIT_ROW));
        let (mut time, mut left, mut work, mut found) =
            (first.max(expected), PROBE_TIME, Duration::ZERO, None);
        let (mut attempts, mut extra) = (0, LONGEST - PROBE_TIME);
        while left >= SHORTEST {
            time = time.clamp(SHORTEST, left);
            let question = Question::Trial { time, is_costly: attempts > 0 || !shape.has_run() };
            let Some((reply, measured)) = self.put_question(shape, probe, question).await? else {
                break;
            };
            (left, work) = (left - time, work + measured.work);
            let Some(error) = reply.summary.error else {
                found = case.verdict(Some(measured), limits).map(|verdict| (verdict, Basis::Trial));
                break;
            };
            found = case.unfinished(measured, limits).map(|(verdict, is_proven)| {
                (verdict, if is_proven { Basis::Trial } else { Basis::Estimate })
            });
            let is_enough =
                found.as_ref().is_some_and(|found| found.1 == Basis::Trial || hearing == Hearing::Short);
            if is_enough || !STOPPED.contains(&error.code) {
                break;
            }
            attempts += 1;
            let most_rows = limits.max_select_rows.max(limits.max_update_rows).max(limits.max_delete_rows);
            let to_limit = time.as_secs_f64() * most_rows as f64 / measured.rows_examined.max(1) as f64;
            time *= GROWTH;
            if (attempts >= BRIEF_ATTEMPTS || time > left) && to_limit < (left + extra).as_secs_f64() {
                left += std::mem::take(&mut extra);
                time = Duration::from_secs_f64(to_limit * PACE_MARGIN);
            }
        }
        let is_settled = |found: &&(Verdict, Basis)| found.1 == Basis::Trial || hearing == Hearing::Short;
        let settled = found.as_ref().filter(is_settled).map(|found| &found.0);
        shape.rulings.lock().record_trial(estimate, settled, work, self.now);
        Ok(found)
    }

    /// Runs the probe on the held connection for at most `time`. The reply has no rows.
    pub(super) async fn run_for(&mut self, probe: &Probe, time: Duration) -> Result<(Reply, Measured), Stop> {
        let (gateway, flavor) = (self.gateway.clone(), self.syntax.flavor);
        let lease = self.held()?;
        let (mut prefix, mut restore) = (String::new(), None);
        if flavor == Flavor::MySql {
            let own =
                lease.query("SELECT @@max_execution_time").await?.rows.first().and_then(|row| row.number(0));
            restore = Some(format!("SET max_execution_time = {}", own.unwrap_or(0)));
        } else {
            let setting = probe.setting.map(|setting| format!("{setting}, ")).unwrap_or_default();
            prefix = format!("SET STATEMENT {setting}max_statement_time = {:.6} FOR ", time.as_secs_f64());
        }
        let before = Counters::of(lease).await?;
        if restore.is_some() {
            lease.query(format!("SET max_execution_time = {}", time.as_millis())).await?;
        }
        lease.put_query([OWN_MARK, prefix.as_bytes(), &probe.select].concat());
        let (thread, started, mut was_killed) = (lease.thread(), Instant::now(), false);
        let reply = {
            let mut read = pin!(skim(lease));
            // An optimizer hint can lift the server's timer.
            match timeout(time + PROBE_TIME, &mut read).await {
                Ok(reply) => reply?,
                Err(_) => {
                    was_killed = true;
                    gateway.backend.kill_query(thread).await?;
                    timeout(10 * PROBE_TIME, read).await.map_err(BackendError::from)??
                }
            }
        };
        let work = started.elapsed();
        lease.is_dirty |= was_killed;
        if let Some(restore) = restore {
            lease.query(restore).await?;
        }
        let measured = Counters::of(lease).await?.since(before, work);
        self.now = Instant::now();
        Ok((reply, measured))
    }
}

/// Reads an answer without keeping its rows.
async fn skim(connection: &mut Connection) -> Result<Reply, BackendError> {
    connection.wire.flush().await?;
    let mut response = Response::new(Expect::Results, connection.capabilities);
    while !response.is_done() {
        response.take(&connection.wire.read_packet(MAX_ROW_BYTES).await?)?;
    }
    connection.answered(&response.summary);
    Ok(Reply { rows: Vec::new(), last_column: Default::default(), summary: response.summary })
}
