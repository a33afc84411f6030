//! SHOW PROCESSLIST and KILL, in the gateway's own connection ids. As on the server, a client reaches only
//! the connections of its own login name.

use std::sync::Arc;

use fairgate_scorer::{Flavor, TokenKind};
use mysql_common::Value;

use super::{Session, interrupted};
use crate::backend::activity;
use crate::error;
use crate::mysql::Stop;
use crate::mysql::client::{Client, Signal};
use crate::protocol::rows::{Column, Encoding, ResultSet};
use crate::sql::Tokens;
use crate::sql::processlist::Process;
use crate::sql::substitute::SessionValue;
use crate::tenant::Origin;

/// Only MariaDB has the last.
const COLUMNS: &[Column] = &[
    Column::number("Id"),
    Column::text("User", 128),
    Column::text("Host", 255),
    Column::text("db", 64),
    Column::text("Command", 16),
    Column::small_number("Time", 7),
    Column::text("State", 64),
    Column::text("Info", 65_535),
    Column::text("Progress", 7),
];

impl Session {
    fn is_own(&self, client: &Client) -> bool {
        client.identity.lock().login.as_ref().is_some_and(|login| login.name == self.login.name)
    }

    /// As the server would name it. The gateway itself looks up no names.
    pub(super) fn host_of(&self, client: &Client) -> String {
        match client.origin {
            Origin::Address(address)
                if address.is_loopback() && self.gateway.backend.facts.load().resolves_names =>
            {
                "localhost".to_owned()
            }
            _ => client.host(),
        }
    }

    fn own_clients(&self) -> Vec<Arc<Client>> {
        let mut clients: Vec<_> = self.budget.clients.lock().values().cloned().collect();
        clients.retain(|client| self.is_own(client));
        clients.sort_unstable_by_key(|client| client.id);
        clients
    }

    fn process(&self, client: &Client) -> Process {
        Process {
            id: client.id,
            thread: client.statement().0,
            user: self.login.name.clone(),
            host: match client.origin {
                Origin::UnixSocket => self.host_of(client),
                Origin::Address(_) => format!("{}:{}", self.host_of(client), client.port),
            },
            database: client.identity.lock().database.as_deref().map(str::to_owned),
            is_idle: client.is_idle(),
            own_statement: client.own_statement(),
            seconds: client.seconds_in_state(self.now),
        }
    }

    pub(super) fn processes(&self) -> Vec<Process> {
        self.own_clients().iter().map(|client| self.process(client)).collect()
    }

    pub(super) async fn show_processlist(
        &mut self,
        sql: Option<&[u8]>,
        full: bool,
        encoding: Encoding,
    ) -> Result<(), Stop> {
        let clients = self.own_clients();
        let before: Vec<_> = clients.iter().map(|client| client.statement()).collect();
        let mut threads = std::collections::HashMap::new();
        if before.iter().any(|(thread, _)| *thread != 0) {
            let _turn = self.budget.errand.acquire().await;
            threads = activity::statements(&self.gateway.backend.catalogs, full)
                .await
                .map_err(|error| error.refusal())?;
        }
        let columns = &COLUMNS[..COLUMNS.len() - usize::from(self.syntax.flavor == Flavor::MySql)];
        let rows = clients.iter().zip(before).map(|(client, before)| {
            let process = self.process(client);
            // A connection that changed hands meanwhile may have shown another tenant's statement.
            let thread = threads.get(&before.0).filter(|_| client.statement() == before);
            let (state, info): (&str, Value) = match thread {
                _ if client.id == self.client.id => ("starting", sql.into()),
                Some((state, sql)) => (state, sql.clone().into()),
                None => (process.own_state(), process.own_statement.clone().into()),
            };
            let command = process.command();
            let row = [
                Value::UInt(process.id.into()),
                process.user.into(),
                process.host.into(),
                process.database.into(),
                command.into(),
                Value::UInt(process.seconds),
                state.into(),
                info,
                "0.000".into(),
            ];
            row[..columns.len()].to_vec()
        });
        let rows = rows.collect();
        self.answer_rows(&ResultSet { columns, rows }, encoding);
        Ok(())
    }

    /// Reads what follows KILL. Returns `false` for the forms that name no connection id.
    pub(super) async fn kill_statement(&mut self, mut tokens: Tokens<'_>) -> Result<bool, Stop> {
        tokens.take_any(&["HARD", "SOFT"]);
        let only_query = tokens.is_any(0, &["QUERY"]);
        tokens.take_any(&["QUERY", "CONNECTION"]);
        if tokens.is_at_end() || tokens.is_any(0, &["ID", "USER"]) {
            return Ok(false);
        }
        let Some(target) = tokens.next() else { return Ok(false) };
        let own_id = matches!(SessionValue::at(target, &mut tokens), Some((SessionValue::ConnectionId, _)));
        if own_id && target.kind == TokenKind::Word {
            tokens.nth(1);
        }
        let number =
            |text: &[u8]| str::from_utf8(text).ok().and_then(|digits| digits.parse().ok()).unwrap_or(0);
        let id = match target.kind {
            _ if !tokens.is_at_end() => {
                let message = "KILL through fairgate takes a number, a user variable or CONNECTION_ID(), not an expression";
                return Err(error::NOT_SUPPORTED.with(message).into());
            }
            _ if own_id => self.client.id.into(),
            TokenKind::UserVariable => {
                number(&self.user_variable(target.text(tokens.sql)).await?.unwrap_or_default())
            }
            TokenKind::String => number(&target.string(tokens.sql, self.syntax)),
            TokenKind::Number => number(target.text(tokens.sql)),
            _ => return Ok(false),
        };
        self.kill(id, only_query).map(|()| true)
    }

    pub(super) fn kill(&mut self, id: u64, only_query: bool) -> Result<(), Stop> {
        let target = u32::try_from(id).ok().and_then(|id| self.budget.clients.lock().get(&id).cloned());
        let Some(target) = target.filter(|target| self.is_own(target)) else {
            return Err(error::NO_SUCH_CONNECTION.with(format!("Unknown thread id: {id}")).into());
        };
        match (target.id == self.client.id, only_query) {
            (true, true) => return Err(interrupted()),
            (true, false) => return Err(Stop::Closing(error::INTERRUPTED.with("Connection was killed"))),
            (false, true) => target.signal(Signal::KILL_QUERY),
            (false, false) => target.signal(Signal::CLOSE),
        }
        self.answer_ok();
        Ok(())
    }
}
