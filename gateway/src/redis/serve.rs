//! Serves one client: the commands that have arrived are run as a batch, so their writes share a flush to disk.

use fairgate_kvdb::Outcome;
use tokio::task::{spawn_blocking, yield_now};

use super::commands::server::Greeting;
use super::commands::{scans, scripts};
use super::encode::Encoder;
use super::fault::{Fault, UNEXPECTED};
use super::parse::{Parsed, Parser};
use super::render::{Answer, elements};
use super::session::{Pause, Session};
use crate::door::{Connection, End};

const BATCH_COMMANDS: usize = 512;
/// A connection keeps room for a batch of this many.
const KEPT_COMMANDS: usize = 64;
/// Replies with more elements are written on another thread, since all tenants share this one.
const ELEMENTS_IN_TURN: usize = 2000;

struct Server {
    connection: Connection,
    parser: Parser,
    session: Session,
    outcomes: Vec<Outcome>,
}

pub async fn serve(connection: Connection) {
    let mut server =
        Server { connection, parser: Parser::default(), session: Session::default(), outcomes: Vec::new() };
    server.session.client.id = server.connection.client().id;
    let mut slot = Some(Box::new(server));
    let ending = run(&mut slot).await;
    let Some(mut server) = slot else { return };
    let was_refused = matches!(ending, Err(End(Some(_))));
    if let Err(End(Some(refusal))) = ending {
        server.encoder().error(&refusal.into());
    }
    server.connection.close(was_refused).await;
}

/// Empty while the server is on another thread, and for good if it panicked there.
type Slot = Option<Box<Server>>;

fn held(slot: &mut Slot) -> Result<&mut Server, End> {
    slot.as_deref_mut().ok_or(End(None))
}

async fn run(slot: &mut Slot) -> Result<(), End> {
    let mut server = held(slot)?;
    loop {
        server.connection.is_in_transaction = server.session.is_in_transaction();
        server.connection.fill().await?;
        loop {
            let pause = server.take_batch();
            let is_full = server.session.due.len() >= BATCH_COMMANDS;
            settle(slot).await?;
            server = held(slot)?;
            match pause {
                None if !is_full => break,
                None | Some(Pause::ForOutcomes) => {}
                Some(Pause::Close) => return Ok(()),
                // Boxed, so that an open connection does not carry the memory that these need.
                Some(errand) => Box::pin(server.run_alone(errand)).await?,
            }
            if !server.connection.input.is_empty() {
                yield_now().await;
            }
        }
        server.connection.flush().await?;
        server.session.ops.shrink_to(KEPT_COMMANDS);
        server.session.due.shrink_to(KEPT_COMMANDS);
        server.outcomes.shrink_to(KEPT_COMMANDS);
    }
}

/// Runs the batch and writes every reply that is due.
async fn settle(slot: &mut Slot) -> Result<(), End> {
    let mut server = held(slot)?;
    if let weight @ 1.. = server.session.weight()
        && let Err(cut) = server.connection.admit(weight)
    {
        server.session.cut(cut.admitted, &cut.refusal.into());
    }
    while !server.session.due.is_empty() {
        let Server { session, outcomes, .. } = server;
        if let Some(budget) = session.budget.as_ref().filter(|_| !session.ops.is_empty()) {
            budget.kv.run_some(&mut session.ops, outcomes).await;
        }
        if elements(&server.outcomes) <= ELEMENTS_IN_TURN {
            server.answer();
        } else {
            let mut moved = slot.take();
            let answer = move || {
                moved.as_mut()?.answer();
                moved
            };
            *slot = spawn_blocking(answer).await.ok().flatten();
            server = held(slot)?;
        }
        server.flush_if_full().await?;
    }
    Ok(())
}

impl Server {
    fn encoder(&mut self) -> Encoder<'_> {
        Encoder { connection: &mut self.connection, is_resp3: self.session.client.is_resp3 }
    }

    fn take_batch(&mut self) -> Option<Pause> {
        let mut pause = None;
        while pause.is_none() && self.session.due.len() < BATCH_COMMANDS {
            match self.parser.next(&mut self.connection.input) {
                Parsed::Command => pause = self.session.accept(self.parser.arguments()),
                Parsed::Incomplete => break,
                Parsed::Refused(fault) => self.session.refuse(fault),
                Parsed::Broken(fault) => {
                    self.session.refuse(fault);
                    pause = Some(Pause::Close);
                }
            }
        }
        self.parser.release();
        pause
    }

    /// Writes the replies that the outcomes so far allow.
    fn answer(&mut self) {
        let Self { connection, session, outcomes, .. } = self;
        let mut outcomes = outcomes.drain(..);
        while session.answer(&mut outcomes, Encoder { connection, is_resp3: session.client.is_resp3 }) {}
    }

    async fn flush_if_full(&mut self) -> Result<(), End> {
        if self.connection.should_flush() { self.connection.flush().await } else { Ok(()) }
    }

    async fn run_alone(&mut self, errand: Pause) -> Result<(), End> {
        let answer = match errand {
            Pause::Greet(greeting) => self.greet(greeting).await,
            errand => self.run_steps(errand).await,
        };
        if let Err(fault) = answer {
            self.encoder().error(&fault);
        }
        self.flush_if_full().await
    }

    /// A command that takes the store several steps.
    async fn run_steps(&mut self, errand: Pause) -> Answer {
        self.connection.admit(1).map_err(|cut| cut.refusal)?;
        let (budget, db) = (self.session.budget.clone().ok_or(UNEXPECTED)?, self.session.db);
        match errand {
            Pause::Keys(glob) => scans::keys(&budget, db, &glob, &mut self.encoder()).await,
            Pause::Release { key, token } => {
                let is_released = scripts::release(&budget.kv, db, key, &token).await?;
                self.encoder().integer(u8::from(is_released));
                Ok(())
            }
            Pause::ForOutcomes | Pause::Greet(_) | Pause::Close => Err(UNEXPECTED),
        }
    }

    async fn greet(&mut self, greeting: Greeting) -> Answer {
        if greeting.is_reset() {
            self.session = Session::default();
            self.session.client.id = self.connection.client().id;
        } else if let Some((user, password)) = &greeting.login {
            self.connection.log_in(user, password).await?;
            self.session
                .log_in(self.connection.budget().cloned(), self.connection.write_refusal().map(Into::into));
        } else if self.session.budget.is_none() {
            return Err(Fault::fixed(
                "NOAUTH HELLO must be called with the client already authenticated, or with AUTH tenant password",
            ));
        }
        greeting.grant(&mut self.session.client, &mut self.connection);
        Ok(())
    }
}
