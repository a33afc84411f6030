//! A session with no client, through which the API scores statements. It has one of the tenant's logins, so the
//! server's grants decide what it sees, and it works during a ban.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fairgate_config::Limits;
use fairgate_scorer::Syntax;
use tokio::io::DuplexStream;

use super::prejudge::Subject;
use super::{Score, Session};
use crate::admission::budget::Budget;
use crate::admission::ruling::{Basis, Decision};
use crate::admission::shape::qualified;
use crate::error::{self, Refusal};
use crate::gateway::Gateway;
use crate::mysql::Stop;
use crate::mysql::authenticate::Entry;
use crate::mysql::client::Peer;
use crate::mysql::listener::Pass;
use crate::protocol::rows::UTF8MB4_COLLATION;
use crate::protocol::{Capabilities, Wire};
use crate::route::{STAND_IN, Schema};
use crate::sql::pins::Pins;
use crate::sql::settings::Context;
use crate::statistics::Example;
use crate::tenant::{Login, Origin};

/// For the tenant's previous inspection.
const PATIENCE: Duration = Duration::from_secs(15);
/// A tenant's own scores may take a tenth of the time, after a first [`RATION_BURST`] of it.
const RATION: u32 = 10;
const RATION_BURST: Duration = Duration::from_secs(3);

/// One statement, and where it would be sent.
#[derive(Clone)]
pub struct Inspection {
    pub sql: Box<[u8]>,
    /// The server's usual one if none is given.
    pub syntax: Option<Syntax>,
    pub database: Option<Arc<str>>,
    pub login: Arc<Login>,
}

impl From<&Example> for Inspection {
    fn from(Example { sql, syntax, database, login }: &Example) -> Self {
        Self { sql: sql.clone(), syntax: Some(*syntax), database: database.clone(), login: login.clone() }
    }
}

pub struct Inspector {
    session: Box<Session>,
    /// The session ends when this does.
    _client: DuplexStream,
}

impl Inspector {
    /// A plan can take the server a second, and no ban stops it, so a tenant's own requests are rationed.
    pub async fn score(
        gateway: &Arc<Gateway>,
        budget: &Arc<Budget>,
        one: Inspection,
        is_rationed: bool,
    ) -> Result<Score, Stop> {
        Self::on_relay(gateway, budget, one, move |mut inspector, sql| async move {
            let (budget, started) = (inspector.session.budget.clone(), Instant::now());
            if is_rationed && *budget.inspections_paid_until.lock() > started + RATION_BURST * RATION {
                let message = "Scoring this tenant's statements has taken too much time. Retry shortly.";
                return Err(error::THROTTLED.with(message).into());
            }
            let score = inspector.session.score(&sql).await;
            if is_rationed {
                let mut paid = budget.inspections_paid_until.lock();
                *paid = started.max(*paid) + started.elapsed() * RATION;
            }
            inspector.close().await;
            score
        })
        .await
    }

    /// The refusal that the statement's plan would get under `limits`. No trial is made.
    pub async fn refusal(
        gateway: &Arc<Gateway>,
        budget: &Arc<Budget>,
        one: Inspection,
        limits: Limits,
    ) -> Result<Option<Refusal>, Stop> {
        Self::on_relay(gateway, budget, one, |mut inspector, sql| async move {
            let refusal = inspector.session.refusal_under(&sql, &limits).await;
            inspector.close().await;
            refusal
        })
        .await
    }

    /// Backend connections belong to the relay's threads. The task goes on if its caller leaves, and so ends cleanly.
    async fn on_relay<T: Send + 'static, F: Future<Output = Result<T, Stop>> + Send>(
        gateway: &Arc<Gateway>,
        budget: &Arc<Budget>,
        one: Inspection,
        work: impl FnOnce(Self, Box<[u8]>) -> F + Send + 'static,
    ) -> Result<T, Stop> {
        let (own, budget) = (gateway.clone(), budget.clone());
        let task = gateway.relay.spawn(async move {
            let busy = |_| {
                error::THROTTLED
                    .with("Too many of this tenant's statements wait to be scored. Retry shortly.")
            };
            let _turn = tokio::time::timeout(PATIENCE, budget.inspection.acquire()).await.map_err(busy)?;
            work(Self::open(&own, &one).await?, one.sql).await
        });
        task.await.unwrap_or(Err(Stop::Closed))
    }

    async fn open(gateway: &Arc<Gateway>, one: &Inspection) -> Result<Self, Stop> {
        let peer = Peer { origin: Origin::UnixSocket, port: 0, uid: None };
        let pass = Pass::issue(gateway, &gateway.doorway, usize::MAX, peer).ok_or(Stop::Closed)?;
        pass.logged_in();
        pass.client.attach().await;
        let gone = || error::ACCESS_DENIED.with("The login that sent this statement is gone.");
        let entry = Entry {
            login: gateway.current_login(&one.login).ok_or_else(gone)?,
            capabilities: Capabilities::BACKEND | Capabilities::MULTI_RESULTS,
            collation: UTF8MB4_COLLATION.into(),
            database: Vec::new(),
            scramble: Default::default(),
        };
        let (ours, _client) = tokio::io::duplex(1);
        let mut session = Session::new(pass, Wire::new(Box::new(ours), 0), &entry).ok_or(Stop::Closed)?;
        session.is_inspector = true;
        let mut database = one.database.clone();
        let own =
            Schema::all(&session.tenant.limits).into_iter().find(|own| Some(&own.name) == database.as_ref());
        if let Some(own) = own
            && session.reaches(&own).await?
        {
            session.own_database = database.replace(STAND_IN.into());
        }
        session.set_context(Context { database, ..session.context.clone() });
        session.syntax = one.syntax.unwrap_or(session.syntax);
        // As for a client that holds a lock, the wait for a full time sum is brief.
        session.pins |= Pins::NAMED_LOCK;
        Ok(Self { session, _client })
    }

    async fn close(&mut self) {
        self.session.pins = Pins::empty();
        _ = self.session.give_way().await;
    }
}

impl Session {
    async fn refusal_under(&mut self, text: &[u8], limits: &Limits) -> Result<Option<Refusal>, Stop> {
        let (shape, database) = (self.shape_of(text).await, self.context.database.clone());
        if self.claim_of(&shape).await?.is_some() {
            return Ok(None);
        }
        let (catalog, analysis) = (self.fresh_catalog().await, self.budget.analyse(text, self.syntax).await);
        if !analysis.matters(&|table| catalog.rows(&qualified(table, database.as_deref())), limits) {
            return Ok(None);
        }
        self.now = Instant::now();
        let subject = Subject { text, syntax: self.syntax, database: database.as_ref() };
        let verdict = self.investigate(&shape, subject, &catalog).await?.verdict(None, limits);
        Ok(match verdict.map(|verdict| Decision::of(&verdict, shape.fingerprint, Basis::Estimate)) {
            Some(Decision::Refuse(refusal)) => Some(refusal),
            _ => None,
        })
    }
}
