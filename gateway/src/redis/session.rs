//! One connection's state. Commands go in, and out come the store's work and the replies that are due, in order.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use fairgate_kvdb::limits::DATABASES;
use fairgate_kvdb::{Op, Outcome};

use super::arguments::Arguments;
use super::catalog::{self, Control, Handler, Respond, Translate};
use super::commands::server::{Client, Greeting, Local};
use super::commands::{Call, scans, scripts};
use super::encode::Encoder;
use super::fault::{Fault, NOT_IN_TRANSACTION, UNEXPECTED};
use super::glob::Glob;
use super::render::{Answer, Form};
use super::transaction::{Transaction, Watches};
use crate::admission::budget::Budget;

const OK: Due = Due::Status("OK");

/// A reply that has not been written yet.
pub enum Due {
    Stored(Form),
    Watch,
    Exec(Box<Transaction>),
    Local(Respond, Box<Arguments>),
    Status(&'static str),
    Failed(Fault),
}

/// Why a batch cannot take another command.
pub enum Pause {
    /// What the next command means depends on an outcome.
    ForOutcomes,
    /// This one is carried out by itself, once all before it are answered.
    Greet(Greeting),
    Keys(Glob),
    Release {
        key: Bytes,
        token: Bytes,
    },
    Close,
}

#[derive(Default)]
pub struct Session {
    /// `None` until it logs in.
    pub budget: Option<Arc<Budget>>,
    /// Set for a read-only login.
    write_refusal: Option<Fault>,
    pub client: Client,
    pub db: u8,
    /// For the store: one for each of the replies that [`Due::needs_outcome`].
    pub ops: VecDeque<Op>,
    pub due: VecDeque<Due>,
    transaction: Option<Box<Transaction>>,
    watches: Watches,
}

impl Due {
    pub fn needs_outcome(&self) -> bool {
        matches!(self, Self::Stored(_) | Self::Watch | Self::Exec(_))
    }

    /// How many commands it counts as, towards the tenant's rate.
    fn weight(&self) -> usize {
        match self {
            Self::Exec(transaction) => transaction.len().max(1),
            Self::Stored(_) | Self::Watch | Self::Local(..) => 1,
            Self::Status(_) | Self::Failed(_) => 0,
        }
    }

    /// Any that can be part of a transaction.
    #[inline]
    pub fn render(self, outcomes: &mut impl Iterator<Item = Outcome>, local: &mut Local) -> Answer {
        match self {
            Self::Stored(form) => form.render(outcomes.next().ok_or(UNEXPECTED)?, local),
            Self::Local(respond, arguments) => respond(&arguments, local),
            Self::Status(text) => {
                local.out.status(text);
                Ok(())
            }
            Self::Failed(fault) => Err(fault),
            Self::Watch | Self::Exec(_) => Err(UNEXPECTED),
        }
    }
}

impl Session {
    pub fn is_in_transaction(&self) -> bool {
        self.transaction.is_some()
    }

    /// Answers with an error, which spoils the transaction if there is one.
    pub fn refuse(&mut self, fault: Fault) {
        if let Some(transaction) = &mut self.transaction {
            **transaction = Transaction::default();
            transaction.is_doomed = true;
        }
        self.due.push_back(Due::Failed(fault));
    }

    #[inline]
    pub fn accept(&mut self, arguments: &Arguments) -> Option<Pause> {
        let handler = match catalog::find(arguments) {
            Ok(spec) => match self.write_refusal.as_ref().filter(|_| spec.writes()) {
                None => spec.handler,
                Some(fault) => {
                    self.refuse(fault.clone());
                    return None;
                }
            },
            // A web page can make a browser post to this port, with commands in the body.
            Err(_) if arguments.is(0, "post") || arguments.is(0, "host:") => return Some(Pause::Close),
            Err(fault) => {
                self.refuse(fault);
                return None;
            }
        };
        if let (Handler::Store(translate), Some(budget), None) = (handler, &self.budget, &self.transaction) {
            let (op, due) = translated(translate, arguments, self.db, budget);
            self.push(op, due);
            return None;
        }
        self.accept_other(handler, arguments).map_err(|fault| self.refuse(fault)).ok().flatten()
    }

    #[inline]
    fn push(&mut self, op: Option<Op>, due: Due) {
        if let Some(op) = op {
            self.ops.push_back(op);
        }
        self.due.push_back(due);
    }

    fn accept_other(&mut self, handler: Handler, arguments: &Arguments) -> Result<Option<Pause>, Fault> {
        let greet = |greeting| Some(Pause::Greet(greeting));
        match handler {
            Handler::Control(Control::Auth | Control::Hello) if self.is_in_transaction() => {
                Err(NOT_IN_TRANSACTION)
            }
            Handler::Control(Control::Auth) => Greeting::of_auth(arguments).map(greet),
            Handler::Control(Control::Hello) => Greeting::of_hello(arguments).map(greet),
            Handler::Control(Control::Reset) => Ok(greet(Greeting::reset())),
            Handler::Control(Control::Quit) => {
                self.push(None, OK);
                Ok(Some(Pause::Close))
            }
            _ => {
                let budget = self.budget.clone().ok_or(Fault::fixed("NOAUTH Authentication required."))?;
                match self.transaction.take() {
                    Some(transaction) => self.within(transaction, handler, arguments, &budget),
                    None => self.outside(handler, arguments, &budget),
                }
            }
        }
    }

    fn outside(
        &mut self,
        handler: Handler,
        arguments: &Arguments,
        budget: &Arc<Budget>,
    ) -> Result<Option<Pause>, Fault> {
        let call = Call { arguments, db: self.db, cursors: &budget.redis_cursors };
        match handler {
            Handler::Control(Control::Multi) => self.transaction = Some(Box::default()),
            Handler::Control(Control::Exec) => return Err(Fault::fixed("ERR EXEC without MULTI")),
            Handler::Control(Control::Discard) => return Err(Fault::fixed("ERR DISCARD without MULTI")),
            Handler::Control(Control::Unwatch) => self.watches = Watches::default(),
            Handler::Control(Control::Select) => self.db = database(arguments)?,
            Handler::Control(Control::Watch) => {
                let command = self.watches.add(arguments, self.db, budget)?;
                self.push(Some(Op { db: self.db, command }), Due::Watch);
                return Ok(Some(Pause::ForOutcomes));
            }
            Handler::Control(Control::Keys) => return Ok(Some(Pause::Keys(Glob::new(&arguments[1])?))),
            Handler::Control(Control::Eval) if scripts::is_release(&call) => {
                return Ok(Some(Pause::Release { key: call.shared(3), token: call.shared(4) }));
            }
            _ => {
                let (op, due) = planned(handler, arguments, self.db, budget);
                self.push(op, due);
                return Ok(None);
            }
        }
        self.push(None, OK);
        Ok(None)
    }

    fn within(
        &mut self,
        mut transaction: Box<Transaction>,
        handler: Handler,
        arguments: &Arguments,
        budget: &Arc<Budget>,
    ) -> Result<Option<Pause>, Fault> {
        let fail = |text| Ok(Due::Failed(Fault::fixed(text)));
        let due = match handler {
            Handler::Control(Control::Exec) => return self.exec(transaction),
            Handler::Control(Control::Discard) => {
                self.watches = Watches::default();
                self.push(None, OK);
                return Ok(None);
            }
            Handler::Control(Control::Multi) => fail("ERR MULTI calls can not be nested"),
            Handler::Control(Control::Watch) => fail("ERR WATCH inside MULTI is not allowed"),
            _ => {
                let (op, due) = match handler {
                    Handler::Control(Control::Select) => {
                        let chosen = database(arguments).map(|db| transaction.db = Some(db));
                        (None, chosen.map_or_else(Due::Failed, |()| OK))
                    }
                    _ => planned(handler, &arguments.detached(), transaction.db.unwrap_or(self.db), budget),
                };
                transaction.queue(arguments, op, due, budget).map(|()| Due::Status("QUEUED"))
            }
        };
        self.transaction = Some(transaction);
        self.push(None, due?);
        Ok(None)
    }

    fn exec(&mut self, mut transaction: Box<Transaction>) -> Result<Option<Pause>, Fault> {
        let watches = std::mem::take(&mut self.watches);
        if transaction.is_doomed || watches.has_failed {
            return Err(Fault::fixed("EXECABORT Transaction discarded because of previous errors."));
        }
        let (command, pause) =
            (transaction.take_command(watches), transaction.db.map(|_| Pause::ForOutcomes));
        self.push(Some(Op { db: self.db, command }), Due::Exec(transaction));
        Ok(pause)
    }

    pub fn weight(&self) -> usize {
        self.due.iter().map(Due::weight).sum()
    }

    /// Refuses what is due past the first `admitted` of its weight.
    pub fn cut(&mut self, admitted: usize, fault: &Fault) {
        let mut weight = 0;
        for due in self.due.iter_mut().filter(|due| due.weight() > 0) {
            weight += due.weight();
            if weight > admitted {
                self.watches.has_failed |= matches!(due, Due::Watch);
                if due.needs_outcome() {
                    self.ops.pop_back();
                }
                *due = Due::Failed(fault.clone());
            }
        }
    }

    /// Writes the next reply, and tells whether it had what that takes.
    #[inline]
    pub fn answer(
        &mut self,
        outcomes: &mut impl ExactSizeIterator<Item = Outcome>,
        mut out: Encoder,
    ) -> bool {
        let Some(due) = self.due.pop_front_if(|due| outcomes.len() > 0 || !due.needs_outcome()) else {
            return false;
        };
        let Some(budget) = &self.budget else {
            match due {
                Due::Failed(fault) => out.error(&fault),
                _ => out.ok(),
            }
            return true;
        };
        let local = &mut Local { client: &mut self.client, budget, out };
        let mut outcome = || outcomes.next().ok_or(UNEXPECTED);
        let answer = match due {
            Due::Watch => {
                let answer = outcome().and_then(|outcome| self.watches.confirm(outcome));
                self.watches.has_failed |= answer.is_err();
                answer.map(|()| local.out.ok())
            }
            Due::Exec(transaction) => {
                let chosen = transaction.db;
                let has_run = outcome().and_then(|outcome| transaction.render(outcome, local));
                has_run.map(|has_run| self.db = chosen.filter(|_| has_run).unwrap_or(self.db))
            }
            due => due.render(outcomes, local),
        };
        if let Err(fault) = answer {
            local.out.error(&fault);
        }
        true
    }

    /// Versions mean nothing in another tenant's data.
    pub fn log_in(&mut self, budget: Option<Arc<Budget>>, write_refusal: Option<Fault>) {
        if self.budget.as_ref().map(|budget| budget.id) != budget.as_ref().map(|budget| budget.id) {
            self.watches = Watches::default();
        }
        (self.budget, self.write_refusal) = (budget, write_refusal);
    }
}

#[inline]
fn translated(translate: Translate, arguments: &Arguments, db: u8, budget: &Budget) -> (Option<Op>, Due) {
    match translate(&Call { arguments, db, cursors: &budget.redis_cursors }) {
        Ok((command, form)) => (Some(Op { db, command }), Due::Stored(form)),
        Err(fault) => (None, Due::Failed(fault)),
    }
}

/// A command as one step, which changes nothing in the session. Bad arguments become its reply.
fn planned(handler: Handler, arguments: &Arguments, db: u8, budget: &Budget) -> (Option<Op>, Due) {
    match handler {
        Handler::Store(translate) => translated(translate, arguments, db, budget),
        Handler::Control(Control::Keys) => translated(scans::keys_at_once, arguments, db, budget),
        Handler::Control(Control::Eval) => translated(scripts::eval, arguments, db, budget),
        Handler::Control(Control::Unwatch) => (None, OK),
        Handler::Local(respond) => (None, Due::Local(respond, Box::new(arguments.clone()))),
        Handler::Control(_) | Handler::Family(_) => (None, Due::Failed(NOT_IN_TRANSACTION)),
    }
}

fn database(arguments: &Arguments) -> Result<u8, Fault> {
    let db = u8::try_from(arguments.integer(1)?).ok().filter(|db| *db < DATABASES);
    db.ok_or(Fault::fixed("ERR DB index is out of range"))
}
