//! Offers a statement to a [batch](crate::mysql::batch), where no client could tell.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::{Duration, Instant};

use bytes::BufMut;
use fairgate_scorer::Kind;
use tokio::sync::oneshot;

use super::leftovers::{Conditions, Kept};
use super::prejudge::Clearance;
use super::statement::{Form, Statement};
use super::{Session, interrupted};
use crate::mysql::Stop;
use crate::mysql::batch::{Gathering, Kin, MAX_COMMAND, Member};
use crate::mysql::client::Signal;
use crate::protocol::{Capabilities, Status, command};
use crate::sql::effects::{Action, Traits};

/// With fewer of the tenant's statements under way, there is nobody to share a batch with.
const CROWD: usize = 4;

/// All that a batched read may do.
const HARMLESS: Traits = Traits::USES_TABLES
    .union(Traits::CALLS_FUNCTIONS)
    .union(Traits::SETS_FOUND_ROWS)
    .union(Traits::NOT_ONLY_SETTINGS);

impl Session {
    /// An autocommit read of base tables that runs no stored code and leaves nothing behind.
    pub(super) fn is_repeatable_read(&self, statement: &Statement<'_>, clearance: &Clearance) -> bool {
        let (shape, standing) = (statement.shape, clearance.standing);
        shape.kind == Kind::Select
            && shape.effects.action == Action::Run
            && shape.effects.pins.is_empty()
            && HARMLESS.contains(shape.effects.traits)
            && standing.reads_base_tables
            && !standing.runs_code
            && !self.context.settings.auto_is_null
            && self.pins.is_empty()
            && self.status.contains(Status::AUTOCOMMIT)
    }

    /// Returns the statement's work and its rows, or `None` if it has yet to run.
    pub(super) async fn run_in_batch(
        &mut self,
        statement: &Statement<'_>,
    ) -> Result<Option<(Duration, u64)>, Stop> {
        let limits = &self.tenant.limits;
        let (length, key) = match &statement.form {
            Form::Text { attributes } => (attributes.len() + statement.sql.len(), None),
            Form::Execute(execution) => {
                let Some((length, key)) = execution.as_plain() else { return Ok(None) };
                (length, Some(key))
            }
            Form::SelectDatabase { .. } => return Ok(None),
        };
        if !limits.batch_reads
            || !limits.pooling
            || self.lease.is_some()
            || length > MAX_COMMAND
            || self.budget.time_sum.lock().admitted() < CROWD
        {
            return Ok(None);
        }
        let (sender, mut answer) = oneshot::channel();
        let member = Member {
            shape: statement.shape.clone(),
            statement: key,
            plan: self.plan(),
            sequence: self.wire.sequence,
            answer: sender,
        };
        let (capabilities, epoch, own) =
            (self.capabilities & Capabilities::POOL_KEY, self.epoch(), &self.context);
        let is_kin = |kin: &Kin| {
            (kin.login.id, kin.capabilities, kin.epoch) == (self.login.id, capabilities, epoch)
                && (kin.context.settings.id, kin.context.multi_statements)
                    == (own.settings.id, own.multi_statements)
                && kin.context.database == own.database
        };
        let kin = || Kin { login: self.login.clone(), capabilities, context: own.clone(), epoch };
        Gathering::join(&self.gateway, &self.budget, is_kin, kin, member, |p| match &statement.form {
            Form::Execute(execution) => execution.write_plain(p),
            Form::Text { attributes } | Form::SelectDatabase { name: attributes } => {
                p.put_u8(command::QUERY);
                p.put_slice(attributes);
                p.put_slice(statement.sql);
            }
        });
        // A read that nobody wants any more is short and harmless, so it is left to finish.
        let answer = poll_fn(|cx| match Pin::new(&mut answer).poll(cx) {
            Poll::Pending if self.client.is_marked(Signal::CLOSE) => Poll::Ready(Err(Stop::Closed)),
            Poll::Pending if self.client.take(Signal::KILL_QUERY) => Poll::Ready(Err(interrupted())),
            polled => polled.map(|answer| Ok(answer.ok())),
        });
        let answer = answer.await?;
        self.now = Instant::now();
        let Some(answer) = answer else { return Ok(None) };
        self.wire.output.extend_from_slice(&answer.bytes);
        self.wire.sequence = answer.next_sequence;
        self.leftovers.forget_row_count();
        self.leftovers.found_rows = Kept::Saved(answer.rows);
        self.leftovers.conditions = Kept::Saved(Conditions::default());
        Ok(Some((answer.work, answer.rows)))
    }
}
