//! Asks the server for the plan of a logged statement.
//!
//! Text from a log never goes to an admin's connection, where no check could make it safe: a tenant can put a
//! view over its own code in a table's place at any moment. It goes to a connection of the account that sent it,
//! which is read-only, takes one statement at a time, and is not one of the pool's.

use std::collections::HashSet;
use std::sync::Arc;

use fairgate_scorer::{Analysis, Flavor, Syntax, TableName};

use super::messages::Doubt;
use crate::admission::catalog::Catalog;
use crate::admission::shape::qualified;
use crate::backend::{Backend, BackendError, Connection};
use crate::mysql::session::probe::{MAX_TABLES, PROBE_TIME};
use crate::protocol::response::Expect;
use crate::protocol::{Capabilities, ErrorPacket, command};
use crate::sql::harmless::is_harmless;
use crate::sql::literal;
use crate::tenant::{Login, LoginId};

pub struct Prober {
    backend: Arc<Backend>,
    syntax: Syntax,
    /// With the login and the database that it was opened for.
    open: Option<(LoginId, Option<String>, Connection)>,
    /// Not tried again, since a server may lock an account after a few failures.
    failed: HashSet<LoginId>,
}

impl Prober {
    pub fn new(backend: Arc<Backend>, syntax: Syntax) -> Self {
        Self { backend, syntax, open: None, failed: HashSet::new() }
    }

    /// Whether each is a base table of the catalog, or a harmless view of such.
    pub async fn are_harmless(&self, tables: &[TableName], catalog: &Catalog) -> Result<bool, BackendError> {
        let (mut waiting, mut seen) = (tables.to_vec(), HashSet::new());
        let syntax = self.backend.facts.load().plain_syntax();
        while let Some(name) = waiting.pop() {
            if !seen.insert(name.clone()) {
                continue;
            }
            let Some(table) = catalog.table(&name).filter(|_| seen.len() < MAX_TABLES) else {
                return Ok(false);
            };
            if !table.is_view {
                continue;
            }
            let query = format!(
                "SELECT view_definition FROM information_schema.views WHERE table_schema = {} AND table_name = {}",
                literal(name.database.as_deref().unwrap_or_default().as_bytes()),
                literal(name.name.as_bytes()),
            );
            let rows = self.backend.catalogs.query(&query).await?;
            let definition = rows.first().and_then(|row| row.bytes(0)).unwrap_or_default();
            if !is_harmless(definition, syntax) {
                return Ok(false);
            }
            let behind = Analysis::of(definition, syntax).tables;
            waiting.extend(behind.iter().map(|table| qualified(table, name.database.as_deref())));
        }
        Ok(true)
    }

    /// The plan, or the server's error.
    pub async fn explain(
        &mut self,
        login: &Login,
        database: Option<&str>,
        sql: &[u8],
    ) -> Result<Result<String, ErrorPacket>, Doubt> {
        let open = self.open.take().filter(|(id, used, _)| *id == login.id && used.as_deref() == database);
        let mut connection = match open {
            Some((.., connection)) => connection,
            None if self.failed.contains(&login.id) => return Err(Doubt::NoLogin),
            None => self.connect(login, database).await.map_err(|error| {
                tracing::warn!(login = login.name, %error, "cannot log in for a replay");
                self.failed.insert(login.id);
                Doubt::NoLogin
            })?,
        };
        // Every byte is valid latin1, and reaches a binary column unchanged.
        let charset = if str::from_utf8(sql).is_ok() { "utf8mb4" } else { "latin1" };
        let set = connection.query(format!("SET NAMES {charset}, character_set_results=utf8mb4")).await;
        set.ok().and_then(|reply| reply.into_rows().ok()).ok_or(Doubt::NoAnswer)?;
        connection.put_query(sql);
        let Ok(Ok(reply)) =
            tokio::time::timeout(PROBE_TIME, connection.read_unhurried(Expect::Results)).await
        else {
            let _ = self.backend.kill_connection(connection.thread()).await;
            return Err(Doubt::NoAnswer);
        };
        self.open = Some((login.id, database.map(String::from), connection));
        Ok(reply.into_rows().map(|rows| rows.first().map_or(String::new(), |row| row.text(0))))
    }

    async fn connect(&self, login: &Login, database: Option<&str>) -> Result<Connection, BackendError> {
        let mut connection = self.backend.connector.connect(&login.account, Capabilities::empty()).await?;
        // The server must cut the text into the tokens that were checked.
        let modes = [
            (self.syntax.ansi_quotes, "ANSI_QUOTES"),
            (!self.syntax.backslash_escapes, "NO_BACKSLASH_ESCAPES"),
        ];
        let modes: Vec<_> = modes.iter().filter(|(is_on, _)| *is_on).map(|(_, mode)| *mode).collect();
        // The server's own limit holds even if the gateway dies.
        let time_limit = match self.syntax.flavor {
            Flavor::MariaDb => format!("max_statement_time={}", PROBE_TIME.as_secs_f64()),
            Flavor::MySql => format!("max_execution_time={}", PROBE_TIME.as_millis()),
        };
        let settings = format!(
            "SET NAMES utf8mb4, autocommit=1, lock_wait_timeout=1, {time_limit}, sql_mode='{}'",
            modes.join(",")
        );
        for sql in [settings.as_str(), "SET SESSION TRANSACTION READ ONLY"] {
            connection.query(sql).await?.into_rows()?;
        }
        if let Some(database) = database {
            // If this is refused, so is any query that needs the database.
            connection.put_command(command::INIT_DB, database.as_bytes());
            connection.read().await?;
        }
        Ok(connection)
    }
}
