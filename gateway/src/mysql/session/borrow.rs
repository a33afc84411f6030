//! Getting a backend connection, using it, and giving it back as soon as nothing of the session is left on it.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use super::{Session, interrupted};
use crate::admission::share::Seat;
use crate::backend::{BackendError, Reply};
use crate::error::{self, Refusal};
use crate::mysql::Stop;
use crate::mysql::client::Signal;
use crate::mysql::forward::Plan;
use crate::mysql::relay::{Overseer, Relay};
use crate::pool::{Lease, Need, Slot, Wanted};
use crate::protocol::Capabilities;
use crate::protocol::response::{Expect, Summary};
use crate::sql::pins::Pins;

impl Session {
    pub(super) fn epoch(&self) -> u64 {
        self.gateway.backend.facts.load().generation + self.budget.epoch.load(Relaxed)
    }

    pub(super) fn held(&mut self) -> Result<&mut Lease, Stop> {
        self.lease.as_mut().ok_or(Stop::Closed)
    }

    /// A connection in the session's context: the one that it holds, or one from the pool.
    pub(super) async fn borrow(&mut self, need: Need) -> Result<&mut Lease, Stop> {
        self.borrow_from(None, need).await
    }

    /// The `seat` takes no room while its statement waits for the pool.
    pub(super) async fn borrow_from(&mut self, seat: Option<&Seat>, need: Need) -> Result<&mut Lease, Stop> {
        if self.lease.as_ref().is_some_and(|lease| !lease.is_in(&self.context)) {
            Box::pin(self.realign()).await?;
        }
        if self.lease.is_none() {
            let mut slot =
                Slot::request(&self.gateway.pool, self.budget.id, self.tenant.limits.max_backend_connections);
            if !slot.is_granted() {
                seat.inspect(|seat| seat.rest(self.now));
                if !self.wait(slot.granted(), self.tenant.limits.max_wait).await? {
                    return Err(self.pool_exhausted());
                }
                seat.inspect(|seat| seat.start(0, self.now));
            }
            self.lease = Some(self.connect(slot, need).await?);
        }
        self.pins.set(Pins::POOLING_OFF, !self.tenant.limits.pooling);
        self.held()
    }

    pub(super) async fn connect(&self, slot: Slot, need: Need) -> Result<Lease, Refusal> {
        let wanted = Wanted {
            login: &self.login,
            current_login: &|| self.gateway.current_login(&self.login),
            capabilities: self.capabilities & Capabilities::POOL_KEY,
            context: &self.context,
            need,
            epoch: self.epoch(),
            has_init_connect: &|| self.gateway.backend.has_init_connect(),
        };
        slot.lease(&wanted, self.now).await.map_err(|error| {
            self.budget.log_backend_error(&error);
            error.refusal()
        })
    }

    fn pool_exhausted(&self) -> Stop {
        let (held, limits) = (self.gateway.pool.held_by(self.budget.id), &self.tenant.limits);
        let (wait, cap) = (humantime::format_duration(limits.max_wait), limits.max_backend_connections);
        let refusal = error::NO_BACKEND.with(format!(
            "No connection to the database server came free within {wait}. This tenant holds {held} (at most {cap}). \
             Retry; end transactions, release locks and close connections sooner. See SHOW QUOTA."
        ));
        Stop::Refused(match held >= cap {
            true => refusal.measured("max_backend_connections", cap, held + 1),
            false => refusal.measured("max_wait", limits.max_wait, self.waited()),
        })
    }

    /// Brings a held connection back to the session's context.
    async fn realign(&mut self) -> Result<(), Stop> {
        self.give_way().await?;
        let (Some(lease), context) = (&self.lease, self.context.clone()) else { return Ok(()) };
        let has_variables =
            lease.has_settings(&context.settings) && lease.multi_statements == context.multi_statements;
        // Its database has been dropped by another client.
        if has_variables && lease.database.is_none() {
            return Ok(());
        }
        self.save_leftovers().await?;
        let lease = self.held()?;
        lease.switch_to(&context).await?;
        if lease.database.is_some() && lease.database != context.database {
            return Err(Stop::Closing(
                error::BACKEND_FAILED.with("The current database can no longer be selected. Reconnect."),
            ));
        }
        Ok(())
    }

    /// Waits for `event`, unless the client is killed or hangs up. Returns whether it came within `patience`.
    pub(super) async fn wait(&mut self, event: impl Future, patience: Duration) -> Result<bool, Stop> {
        let (mut event, mut deadline) = (pin!(event), pin!(tokio::time::sleep(patience)));
        let outcome = poll_fn(|cx| {
            if event.as_mut().poll(cx).is_ready() {
                return Poll::Ready(Ok(true));
            }
            if let Some(stop) = self.poll_interruption(cx) {
                return Poll::Ready(Err(stop));
            }
            deadline.as_mut().poll(cx).map(|()| Ok(false))
        })
        .await;
        self.now = Instant::now();
        outcome
    }

    /// Why a statement should wait no longer, if the client has been killed or has hung up.
    pub(super) fn poll_interruption(&mut self, cx: &mut Context<'_>) -> Option<Stop> {
        if self.client.take(Signal::KILL_QUERY) {
            return Some(interrupted());
        }
        // A client that has sent more, if only its goodbye, still means this statement to run.
        let has_gone = self.wire.input.is_empty() && matches!(self.wire.poll_fill(cx), Poll::Ready(Err(_)));
        (has_gone || self.client.is_marked(Signal::CLOSE)).then_some(Stop::Closed)
    }

    pub(super) fn plan(&self) -> Plan<'static> {
        Plan {
            expect: Expect::Results,
            capabilities: self.capabilities,
            reports_changes: self.context.settings.reports_changes,
            substituted: None,
            statement_id: 0,
            is_muted: self.is_muted,
            warnings: self.repeated_warnings,
        }
    }

    /// Sends the command queued on the held connection, and relays its response.
    pub(super) async fn relay(&mut self, plan: Plan<'_>) -> Result<Summary, Stop> {
        self.relay_under(None, plan).await
    }

    pub(super) async fn relay_under(
        &mut self,
        overseer: Option<&mut dyn Overseer>,
        plan: Plan<'_>,
    ) -> Result<Summary, Stop> {
        let lease = self.lease.as_mut().ok_or(Stop::Closed)?;
        self.client.set_thread(lease.thread());
        let relayed = Relay::new(
            &self.gateway,
            &self.client,
            &mut self.wire,
            lease,
            plan,
            overseer.map(|overseer| overseer as _),
        )
        .run()
        .await;
        self.client.set_thread(0);
        let relayed = relayed?;
        lease.is_dirty |= relayed.was_killed;
        if relayed.is_abandoned {
            // The statement is still accounted for; the connection closes before the next one.
            self.client.mark(Signal::CLOSE);
            self.wire.discard_output();
        }
        self.note_status();
        Ok(relayed.summary)
    }

    /// Reads the answer to a command that the gateway sent for the client and that may block. The command
    /// is stopped after `patience`, or when the client is killed.
    pub(super) async fn read_or_stop(&mut self, expect: Expect, patience: Duration) -> Result<Reply, Stop> {
        let lease = self.lease.as_mut().ok_or(Stop::Closed)?;
        let thread = lease.thread();
        let signalled = |signals| self.client.signalled(signals);
        let mut was_killed = false;
        let reply = {
            let mut read = pin!(lease.read_unhurried(expect));
            tokio::select! {
                biased;
                reply = &mut read => reply,
                _ = tokio::time::timeout(patience, signalled(Signal::KILL_QUERY | Signal::CLOSE | Signal::BACKEND_HUNG)) => {
                    was_killed = self.gateway.backend.kill_query(thread).await.is_ok();
                    tokio::select! {
                        biased;
                        reply = read => reply,
                        () = signalled(Signal::BACKEND_HUNG) => Err(BackendError::TimedOut),
                    }
                }
            }
        };
        lease.is_dirty |= was_killed;
        self.now = Instant::now();
        Ok(reply?)
    }

    /// Gives the connection back if that takes no round trip.
    pub(super) fn release_if_free(&mut self) {
        if self.pins.is_empty() && !self.leftovers.needs_server() && self.lease.take().is_some() {
            self.leftovers.detach();
        }
    }

    /// After a command that left something on the connection. What only the next command may want is read
    /// back when someone else needs the connection, which is usually never.
    pub(super) async fn keep_or_release(&mut self) -> Result<(), Stop> {
        if self.leftovers.is_urgent() || self.pins.is_empty() && !self.gateway.pool.linger(&self.client) {
            Box::pin(self.save_leftovers()).await?;
            self.release_if_free();
        }
        Ok(())
    }

    /// Gives the connection back unless the session is pinned to it.
    pub(super) async fn give_way(&mut self) -> Result<(), Stop> {
        if self.pins.is_empty() && self.lease.is_some() {
            self.save_leftovers().await?;
            self.release_if_free();
        }
        Ok(())
    }

    /// For a session that is ending.
    pub(super) fn abandon_connection(&mut self) {
        if let Some(mut lease) = self.lease.take() {
            lease.is_dirty |= !self.pins.is_empty() || self.leftovers.is_urgent();
        }
    }
}
