//! What the statements of the gateway's own schemas have in common.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Instant;

use super::leftovers::{Condition, Conditions, Kept};
use super::routing::failed;
use super::{Session, interrupted};
use crate::admission::budget::check_dba_ban;
use crate::admission::ticket::Ticket;
use crate::error;
use crate::mysql::Stop;
use crate::mysql::client::Signal;
use crate::protocol::ending::{EOF, OK};
use crate::protocol::{OkPacket, Status};

/// Rows are sent once this much has gathered.
pub(super) const SEND_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Ending {
    pub affected: u64,
    pub info: String,
    /// For a query.
    pub found: Option<u64>,
}

impl Session {
    /// An automatic ban covers only the route that earned it, which is always the server's.
    pub(super) fn check_own_ban_and_rate(&mut self) -> Result<(), Stop> {
        self.note_own_work();
        check_dba_ban(&self.tenant).map_err(Stop::Closing)?;
        Ok(self.budget.check_statement_rate(&self.tenant.limits)?)
    }

    pub(super) fn check_own_write(&self) -> Result<(), Stop> {
        self.login.check_may_write().map_err(failed)?;
        if self.status.contains(Status::READ_ONLY_TRANSACTION | Status::IN_TRANSACTION) {
            return Err(failed(error::READ_ONLY.with("Cannot execute statement in a READ ONLY transaction")));
        }
        Ok(())
    }

    /// Waits for a step. If it `may_stop`, a KILL or the client's leaving ends the wait.
    pub(super) async fn attend<T>(
        &mut self,
        step: impl Future<Output = T>,
        sql: &[u8],
        may_stop: bool,
    ) -> Result<T, Stop> {
        let mut step = pin!(step);
        poll_fn(|cx| {
            if let Poll::Ready(stepped) = step.as_mut().poll(cx) {
                return Poll::Ready(Ok(stepped));
            }
            self.client.set_own_statement(Some(sql));
            may_stop
                .then(|| self.poll_interruption(cx))
                .flatten()
                .map_or(Poll::Pending, |stop| Poll::Ready(Err(stop)))
        })
        .await
    }

    /// Between steps: sends what has gathered, lets the thread's other clients go on, and heeds a KILL.
    pub(super) async fn breathe(&mut self, ticket: Option<&Ticket>) -> Result<(), Stop> {
        if self.wire.output.len() >= SEND_BYTES && !self.is_muted {
            // A slow reader's time is not work.
            ticket.inspect(|ticket| ticket.set_waiting(true, &self.tenant.limits));
            self.flush().await?;
            ticket.inspect(|ticket| ticket.set_waiting(false, &self.tenant.limits));
        }
        tokio::task::yield_now().await;
        self.now = Instant::now();
        if self.client.is_marked(Signal::CLOSE) {
            return Err(Stop::Closed);
        }
        if self.client.take(Signal::KILL_QUERY) { Err(interrupted()) } else { Ok(()) }
    }

    /// Sends the last packet, and keeps what the next statement may ask about this one.
    pub(super) fn end_own(
        &mut self,
        Ending { affected, info, found }: Ending,
        warnings: impl IntoIterator<Item = Condition>,
    ) {
        let mut conditions = Conditions::default();
        warnings.into_iter().for_each(|warning| conditions.add(warning, &self.context.settings));
        let (warnings, status) = (conditions.warning_count as u16, self.status);
        let ok = OkPacket {
            affected_rows: affected,
            status,
            warnings,
            info: info.as_bytes(),
            ..OkPacket::default()
        };
        self.wire.put(|p| ok.write(p, if found.is_some() { EOF } else { OK }, self.capabilities, false));
        let leftovers = &mut self.leftovers;
        (leftovers.conditions, leftovers.raised) = (Kept::Saved(conditions), warnings);
        leftovers.row_count = Kept::Saved(if found.is_some() { -1 } else { affected as i64 });
        if let Some(found) = found {
            leftovers.found_rows = Kept::Saved(found);
        }
    }
}
