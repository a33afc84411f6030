//! One client's SQL session, which outlives the backend connections that it borrows.
//!
//! Between commands a session holds no connection unless it is pinned ([`Pins`]). All that the next
//! connection needs is here: the [`Context`] to replay, the [`Leftovers`] of the last statement and the
//! prepared statements. The methods are spread over this folder by job:
//!
//! | File | Job |
//! | --- | --- |
//! | `input`, `commands`, `aside` | reading commands, and those that are not statements |
//! | `statement`, `prepared` | a statement's way through the layers to the server |
//! | `routing`, `own`, `kv`, `logs` | statements for the schemas that the gateway serves itself |
//! | `accounting` | what it cost, for the layers, the statistics and the history |
//! | `prejudge`, `parts`, `probe`, `trial`, `counters`, `oversight` | layer 1, what it asks of the server, and stopping what runs |
//! | `turn`, `fair_share` | waiting in layers 2 and 4 |
//! | `borrow`, `batched` | getting, keeping and giving back a connection, or sharing one |
//! | `aftermath`, `leftovers`, `memo` | learning what a statement did to the session |
//! | `answers`, `conditions`, `processes`, `password` | statements that the gateway answers itself |
//! | `score`, `inspector` | scoring a statement without running it, for a client or for the API |
//! | `own_values`, `init_connect` | giving a client what the server would give a connection |

mod accounting;
mod aftermath;
mod answers;
mod aside;
mod batched;
mod borrow;
mod commands;
mod conditions;
mod counters;
mod fair_share;
mod init_connect;
mod input;
mod inspector;
mod kv;
mod leftovers;
#[cfg(feature = "logs")]
mod logs;
mod memo;
mod oversight;
mod own;
mod own_values;
mod parts;
mod password;
pub mod prejudge;
mod prepared;
pub mod probe;
mod processes;
mod routing;
mod score;
mod statement;
mod trial;
mod turn;

use std::sync::Arc;
use std::time::Instant;

use fair_share::Conduct;
use fairgate_scorer::Syntax;
pub use inspector::{Inspection, Inspector};
use leftovers::Leftovers;
pub use memo::Answer;
use prepared::PreparedStatements;
pub use score::Score;

use super::authenticate::Entry;
use super::client::{Client, Identity, Signal};
use super::listener::Pass;
use super::{Stop, relay};
use crate::admission::budget::Budget;
use crate::error::{self, Refusal};
use crate::gateway::Gateway;
use crate::pool::Lease;
use crate::protocol::ending::OK;
use crate::protocol::handshake::Scramble;
use crate::protocol::rows::{Encoding, ResultSet};
use crate::protocol::{Capabilities, ErrorPacket, OkPacket, Status, Wire, command};
use crate::route::STAND_IN;
use crate::sql::pins::Pins;
use crate::sql::settings::Context;
use crate::tenant::{Login, Tenant};

pub struct Session {
    gateway: Arc<Gateway>,
    client: Arc<Client>,
    wire: Wire,
    capabilities: Capabilities,
    collation: u16,
    scramble: Scramble,

    login: Arc<Login>,
    budget: Arc<Budget>,
    /// The tenant as it was when the command arrived.
    tenant: Arc<Tenant>,
    /// When the command arrived, or the last wait ended.
    now: Instant,
    /// When the statement arrived, until it has been accounted for.
    arrived: Option<Instant>,
    /// The statement is to stand for its fingerprint in the statistics.
    is_example: bool,
    /// It serves an [`Inspector`].
    is_inspector: bool,

    context: Context,
    /// The current database, if it is one of the gateway's. The context then has [`STAND_IN`].
    own_database: Option<Arc<str>>,
    /// The open transaction has written to one of those, which no ROLLBACK undoes.
    has_written_for_good: bool,
    #[cfg(feature = "logs")]
    log_switches: fairgate_analytics_backend::sql::Switches,
    syntax: Syntax,
    status: Status,
    pins: Pins,
    /// The names that [`Pins::NAMED_LOCK`] stands for.
    named_locks: Vec<Vec<u8>>,
    conduct: Conduct,
    leftovers: Leftovers,
    prepared: PreparedStatements,
    lease: Option<Lease>,
    /// The running statement is not the client's, so its answer is dropped.
    is_muted: bool,
    /// The count of warnings that the answer to the running command must carry.
    repeated_warnings: Option<u16>,

    /// Last, so that a drain waits for all the rest to be dropped.
    _pass: Pass,
}

impl Session {
    fn new(pass: Pass, wire: Wire, entry: &Entry) -> Option<Box<Self>> {
        let (gateway, client) = (pass.gateway.clone(), pass.client.clone());
        let budget = gateway.budget(entry.login.tenant)?;
        let facts = gateway.backend.facts.load_full();
        let settings = facts.initial_settings(entry.collation, entry.capabilities);
        let multi_statements = entry.capabilities.contains(Capabilities::MULTI_STATEMENTS);
        Some(Box::new(Self {
            gateway,
            client,
            wire,
            capabilities: entry.capabilities,
            collation: entry.collation,
            scramble: entry.scramble,
            login: entry.login.clone(),
            tenant: budget.tenant(),
            budget,
            now: Instant::now(),
            arrived: None,
            is_example: false,
            is_inspector: false,
            syntax: facts.syntax(&settings, facts.greeting.status),
            context: Context { settings, database: None, multi_statements },
            status: facts.greeting.status,
            own_database: None,
            has_written_for_good: false,
            #[cfg(feature = "logs")]
            log_switches: Default::default(),
            pins: Pins::empty(),
            named_locks: Vec::new(),
            conduct: Conduct::default(),
            leftovers: Leftovers::default(),
            prepared: PreparedStatements::default(),
            lease: None,
            is_muted: false,
            repeated_warnings: None,
            _pass: pass,
        }))
    }

    /// Finishes a login: tells the client whether it is in, and selects its database.
    pub async fn open(pass: Pass, wire: Wire, entry: Entry) -> Option<Box<Self>> {
        let mut session = Self::new(pass, wire, &entry)?;
        let outcome = session.enter(&entry.database).await;
        if let Some(certificate) =
            session.wire.is_encrypted().then(|| session.gateway.tls.load_full()).flatten()
        {
            let Self { wire, capabilities, login, scramble, .. } = &mut *session;
            certificate.vouch(wire, *capabilities, &login.verifier, scramble);
        }
        session.conclude(outcome).await.ok()?;
        if session.gateway.backend.has_init_connect() {
            let outcome = Box::pin(session.run_init_connect()).await;
            session.conclude(outcome).await.ok()?;
        }
        Some(session)
    }

    /// The part of a login that a change of user shares. Any failure closes the connection.
    async fn enter(&mut self, database: &[u8]) -> Result<(), Stop> {
        self.publish_identity();
        let secured = super::access::check_transport(&self.tenant.limits, self.client.origin, &self.wire);
        if let Err(refusal) = secured.and_then(|()| self.budget.seat(&self.client)) {
            self.gateway.metrics.count_login_failure(refusal.code);
            return Err(Stop::Closing(refusal));
        }
        self.pay_for_wasted_login().await?;
        // The login may have been removed, locked or given a new password while this client proved the old one.
        let is_unchanged = |now: &Arc<Login>| now.verifier == self.login.verifier && now.suspended.is_none();
        self.gateway.current_login(&self.login).filter(is_unchanged).ok_or(Stop::Closed)?;
        if database.is_empty() {
            self.answer_ok();
        } else {
            match Box::pin(self.run_aside(command::INIT_DB, database)).await {
                Err(Stop::Refused(refusal)) => return Err(Stop::Closing(refusal)),
                outcome => outcome?,
            }
            self.save_leftovers().await?;
            if self.context.database.is_none() {
                // The server's own error is already on its way.
                self.flush().await?;
                return Err(Stop::Closed);
            }
        }
        self.gateway.metrics.logins.inc();
        Ok(())
    }

    pub fn wire(&mut self) -> &mut Wire {
        &mut self.wire
    }

    pub async fn run(&mut self) {
        loop {
            let outcome = match self.next_command().await {
                // Boxed, so that an idle client does not carry its memory, and busy ones reuse what is in the cache.
                Ok(command) => Box::pin(self.dispatch(command)).await,
                Err(stop) => Err(stop),
            };
            if self.conclude(outcome).await.is_err() {
                return;
            }
        }
    }

    /// Sends the answer, and gives back the connection unless the session must keep it.
    async fn conclude(&mut self, outcome: Result<(), Stop>) -> Result<(), Stop> {
        if let Some(cost) = self.waste_of(&outcome) {
            Box::pin(self.pay_for_waste(cost)).await?;
        }
        match outcome {
            Ok(()) => {}
            Err(Stop::Refused(refusal)) => self.refuse(&refusal),
            Err(Stop::Failed(error)) => self.answer_error(error),
            Err(Stop::Closing(refusal)) => {
                self.refuse(&refusal);
                self.abandon_connection();
                self.flush().await?;
                return Err(Stop::Closed);
            }
            Err(Stop::Closed) => return Err(Stop::Closed),
        }
        self.release_if_free();
        self.flush().await?;
        if self.lease.is_some() {
            self.keep_or_release().await?;
        }
        Ok(())
    }

    async fn flush(&mut self) -> Result<(), Stop> {
        relay::flush(&self.gateway, &self.client, &mut self.wire).await
    }

    fn begin_command(&mut self) {
        self.now = Instant::now();
        self.tenant = self.budget.tenant();
        self.client.set_busy(self.now);
        // These were meant for an earlier command.
        self.client.take(Signal::KILL_QUERY | Signal::BACKEND_HUNG);
    }

    fn publish_identity(&self) {
        *self.client.identity.lock() =
            Identity { login: Some(self.login.clone()), database: self.database().cloned() };
    }

    /// Takes on settings and a database that the server has confirmed.
    fn set_context(&mut self, context: Context) {
        self.syntax = self.gateway.backend.facts.load().syntax(&context.settings, self.status);
        self.own_database.take_if(|_| context.database.as_deref() != Some(STAND_IN));
        self.context = context;
        self.publish_identity();
    }

    /// Whether the client is amid something that a ban or a drain lets it finish.
    fn is_in_transaction(&self) -> bool {
        self.pins.intersects(Pins::TRANSACTION | Pins::AUTOCOMMIT_OFF | Pins::XA | Pins::TABLE_LOCK)
    }

    fn refuse(&mut self, refusal: &Refusal) {
        let mut refusal = refusal.clone();
        self.budget.count_refusal(&mut refusal);
        self.answer_error(refusal.packet());
    }

    fn answer_error(&mut self, error: ErrorPacket) {
        self.wire.put(|p| error.write(p));
        self.leftovers.fail(error, &self.context.settings);
    }

    fn put_ending(&mut self, header: u8, warnings: u16) {
        let warnings = self.repeated_warnings.unwrap_or(warnings);
        let ok = OkPacket { status: self.status, warnings, ..OkPacket::default() };
        self.wire.put(|p| ok.write(p, header, self.capabilities, false));
    }

    fn answer_ok(&mut self) {
        self.put_ending(OK, 0);
        self.leftovers.answered_locally(None);
    }

    fn answer_rows(&mut self, result: &ResultSet<'_>, encoding: Encoding) {
        result.write(
            &mut self.wire.output,
            &mut self.wire.sequence,
            self.capabilities,
            encoding,
            self.status,
        );
        self.leftovers.answered_locally(Some(result.rows.len() as u64));
    }
}

fn interrupted() -> Stop {
    error::INTERRUPTED.with("Query execution was interrupted").into()
}

impl Drop for Session {
    fn drop(&mut self) {
        self.abandon_connection();
        self.close_conduct();
        self.budget.clients.lock().remove(&self.client.id);
    }
}
