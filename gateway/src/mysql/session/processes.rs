//! SHOW PROCESSLIST and KILL, in the gateway's own connection ids. As on the server, a client reaches only
//! the connections of its own login name.

use std::sync::Arc;

use fairgate_scorer::Flavor;
use mysql_common::Value;

use super::{Session, interrupted};
use crate::backend::activity;
use crate::error;
use crate::mysql::Stop;
use crate::mysql::client::{Client, Signal};
use crate::protocol::rows::{Column, Encoding, ResultSet};
use crate::sql::Tokens;
use crate::sql::pins::Pins;
use crate::sql::substitute::Substituted;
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

    pub(super) async fn show_processlist(&mut self, full: bool, encoding: Encoding) -> Result<(), Stop> {
        let mut clients: Vec<Arc<Client>> = self.budget.clients.lock().values().cloned().collect();
        clients.retain(|client| self.is_own(client));
        clients.sort_unstable_by_key(|client| client.id);
        let before: Vec<_> = clients.iter().map(|client| client.statement()).collect();
        let mut threads = std::collections::HashMap::new();
        if before.iter().any(|(thread, _)| *thread != 0) {
            threads = activity::threads(&self.gateway.backend.catalogs, full)
                .await
                .map_err(|error| error.refusal())?;
        }
        let columns = &COLUMNS[..COLUMNS.len() - usize::from(self.syntax.flavor == Flavor::MySql)];
        let rows = clients.iter().zip(before).map(|(client, before)| {
            // A connection that changed hands meanwhile may have shown another tenant's statement.
            let thread = threads.get(&before.0).filter(|_| client.statement() == before);
            let (state, info): (&str, Value) = match thread {
                _ if client.id == self.client.id => {
                    ("starting", if full { "show full processlist" } else { "show processlist" }.into())
                }
                Some(thread) => (&thread.state, thread.sql.clone().into()),
                None if client.is_idle() => ("", Value::NULL),
                None => ("Waiting in fairgate", Value::NULL),
            };
            let host = match client.origin {
                Origin::UnixSocket => client.host(),
                Origin::Address(_) => format!("{}:{}", client.host(), client.port),
            };
            let database = client.identity.lock().database.as_deref().map(str::to_owned);
            let row = [
                Value::UInt(client.id.into()),
                self.login.name.as_str().into(),
                host.into(),
                database.into(),
                if client.is_idle() { "Sleep" } else { "Query" }.into(),
                Value::UInt(client.seconds_in_state(self.now)),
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
        let Some(first) = tokens.peek(0).filter(|_| !tokens.is_any(0, &["ID", "USER"])) else {
            return Ok(false);
        };
        let mut end = first.end;
        while !tokens.is_at_end() {
            end = tokens.next().map_or(end, |token| token.end);
        }
        let target = &tokens.sql[first.start..end];
        let id = match str::from_utf8(target).ok().and_then(|digits| digits.parse().ok()) {
            Some(id) => id,
            None => {
                self.save_leftovers().await?;
                let query = [b"SELECT CAST(CAST((", target, b") AS UNSIGNED) AS BINARY) LIMIT 1"].concat();
                let query = Substituted::of(&query, self.syntax, self.known_values())
                    .map_or(query, |changed| changed.sql);
                let reply = self.ask(&query, false).await?;
                // The expression was the client's own, and could have done anything.
                self.pins |= if reply.summary.changed_state || target.contains(&b'(') {
                    Pins::UNEXPLAINED
                } else {
                    Pins::empty()
                };
                reply.into_rows().map_err(Stop::Failed)?.first().and_then(|row| row.number(0)).unwrap_or(0)
            }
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
