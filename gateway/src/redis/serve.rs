//! Serves one client: the commands that have arrived are run as a batch, so their writes share a flush to disk.

use fairgate_kvdb::Outcome;
use tokio::task::yield_now;

use super::commands::server::Greeting;
use super::commands::{scans, scripts};
use super::encode::Encoder;
use super::fault::{Fault, UNEXPECTED};
use super::parse::{Parsed, Parser};
use super::render::Answer;
use super::session::{Due, Pause, Session};
use crate::door::{Connection, End};

const BATCH_COMMANDS: usize = 512;
/// A connection keeps room for a batch of this many.
const KEPT_COMMANDS: usize = 64;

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
    if let Err(End(Some(refusal))) = server.run().await {
        server.encoder().error(&refusal.into());
    }
    _ = server.connection.flush().await;
}

impl Server {
    fn encoder(&mut self) -> Encoder<'_> {
        Encoder { connection: &mut self.connection, is_resp3: self.session.client.is_resp3 }
    }

    async fn run(&mut self) -> Result<(), End> {
        loop {
            self.connection.is_in_transaction = self.session.is_in_transaction();
            self.connection.fill().await?;
            loop {
                let pause = self.take_batch();
                let is_full = self.session.due.len() >= BATCH_COMMANDS;
                self.settle().await?;
                match pause {
                    None if !is_full => break,
                    None | Some(Pause::ForOutcomes) => {}
                    Some(Pause::Close) => return Ok(()),
                    // Boxed, so that an open connection does not carry the memory that these need.
                    Some(errand) => Box::pin(self.run_alone(errand)).await?,
                }
                if !self.connection.input.is_empty() {
                    yield_now().await;
                }
            }
            self.connection.flush().await?;
            self.session.ops.shrink_to(KEPT_COMMANDS);
            self.session.due.shrink_to(KEPT_COMMANDS);
            self.outcomes.shrink_to(KEPT_COMMANDS);
        }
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

    /// Runs the batch and writes every reply that is due.
    async fn settle(&mut self) -> Result<(), End> {
        let Self { connection, session, outcomes, .. } = self;
        if let weight @ 1.. = session.weight()
            && let Err(cut) = connection.admit(weight)
        {
            session.cut(cut.admitted, &cut.refusal.into());
        }
        while !session.due.is_empty() {
            if let Some(budget) = session.budget.as_ref().filter(|_| !session.ops.is_empty()) {
                budget.kv.run_some(&mut session.ops, outcomes).await;
            }
            let mut outcomes = outcomes.drain(..);
            while session.answer(&mut outcomes, Encoder { connection, is_resp3: session.client.is_resp3 }) {
                if connection.should_flush() {
                    connection.flush().await?;
                }
            }
        }
        Ok(())
    }

    async fn run_alone(&mut self, errand: Pause) -> Result<(), End> {
        let answer = match errand {
            Pause::Greet(greeting) => self.greet(greeting).await,
            errand => self.run_steps(errand).await,
        };
        self.session.due.extend(answer.err().map(Due::Failed));
        self.settle().await?;
        if self.connection.should_flush() { self.connection.flush().await } else { Ok(()) }
    }

    /// A command that takes the store several steps.
    async fn run_steps(&mut self, errand: Pause) -> Answer {
        self.connection.admit(1).map_err(|cut| cut.refusal)?;
        let (budget, db) = (self.session.budget.clone().ok_or(UNEXPECTED)?, self.session.db);
        match errand {
            Pause::Keys(glob) => scans::keys(&budget.kv, db, &glob, &mut self.encoder()).await,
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
            self.session.log_in(self.connection.budget().cloned());
        } else if self.session.budget.is_none() {
            return Err(Fault::fixed(
                "NOAUTH HELLO must be called with the client already authenticated, or with AUTH tenant password",
            ));
        }
        greeting.grant(&mut self.session.client, &mut self.connection);
        Ok(())
    }
}
