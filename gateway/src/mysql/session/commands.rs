//! Tells commands apart, and carries out those that are not statements.

use fairgate_scorer::Flavor;
use mysql_common::io::ParseBuf;

use super::Session;
use super::input::Command;
use super::leftovers::Leftovers;
use super::prepared::PreparedStatements;
use super::statement::Form;
use crate::admission::budget::{check_ban, check_dba_ban};
use crate::error::{self, Refusal};
use crate::mysql::Stop;
use crate::mysql::authenticate::authenticate;
use crate::mysql::forward::Plan;
use crate::pool::Need;
use crate::protocol::ending::EOF;
use crate::protocol::handshake::Credentials;
use crate::protocol::parameters::split_query;
use crate::protocol::response::{Expect, Summary};
use crate::protocol::rows::Encoding;
use crate::protocol::{Capabilities, Malformed, command};
use crate::sql::pins::Pins;
use crate::sql::settings::Context;

impl Session {
    pub(super) async fn dispatch(&mut self, packet: Command) -> Result<(), Stop> {
        match packet.payload.split_first() {
            Some((&command::QUERY, body)) => {
                let (attributes, sql) = split_query(body, self.capabilities)?;
                self.run_text(sql, Form::Text { attributes }).await
            }
            Some((&kind @ (command::STMT_EXECUTE | command::STMT_BULK_EXECUTE), body))
                if self.prepared.knows(body) =>
            {
                self.execute(kind, body).await
            }
            Some((&command::QUIT, _)) => Err(Stop::Closed),
            Some((&kind, body)) => Box::pin(self.dispatch_rare(kind, body)).await,
            None => Err(error::UNKNOWN_COMMAND.with("Unknown command").into()),
        }
    }

    async fn dispatch_rare(&mut self, kind: u8, body: &[u8]) -> Result<(), Stop> {
        match kind {
            // These two have no answer, so they cannot carry an error.
            command::STMT_CLOSE => self.close_statement(body),
            command::STMT_SEND_LONG_DATA => self.add_long_data(body),
            command::STMT_PREPARE | command::RESET_CONNECTION | command::CHANGE_USER => {
                self.run_other(kind, body).await
            }
            _ => Box::pin(self.run_aside(kind, body)).await,
        }
    }

    pub(super) async fn run_other(&mut self, kind: u8, body: &[u8]) -> Result<(), Stop> {
        if kind == command::INIT_DB {
            return self.run_text(b"USE db", Form::SelectDatabase { name: body }).await;
        }
        // These may be for a route that an automatic ban does not cover. A prepare finds out, and checks again.
        if matches!(kind, command::STMT_PREPARE | command::STMT_RESET) {
            check_dba_ban(&self.tenant).or_else(|_| self.check_ban()).map_err(Stop::Closing)?;
            self.budget.check_statement_rate(&self.tenant.limits)?;
        } else {
            self.check_ban_and_rate()?;
        }
        match kind {
            command::STMT_EXECUTE | command::STMT_BULK_EXECUTE => Err(self.unknown_statement(body, "mysqld_stmt_execute").into()),
            command::STMT_PREPARE => self.prepare(body).await,
            command::STMT_FETCH => self.fetch(body).await,
            command::STMT_RESET => self.reset_statement(body),
            command::PING => self.ping().await,
            command::SET_OPTION => self.set_option(body),
            command::RESET_CONNECTION => self.reset_connection().await,
            command::CHANGE_USER => self.change_user(body).await,
            command::PROCESS_INFO => self.show_processlist(None, false, Encoding::Text).await,
            command::PROCESS_KILL => {
                self.kill(ParseBuf(body).checked_eat_u32_le().ok_or(Malformed("COM_PROCESS_KILL"))?.into(), false)
            }
            command::FIELD_LIST => self.pass_on(kind, body, Expect::Rows).await.map(drop),
            command::STATISTICS => self.pass_on(kind, body, Expect::Text).await.map(drop),
            command::REFRESH | command::DEBUG => self.pass_on(kind, body, Expect::Results).await.map(drop),
            command::SHUTDOWN
            | command::BINLOG_DUMP
            | command::BINLOG_DUMP_GTID
            | command::TABLE_DUMP
            | command::REGISTER_REPLICA => Err(error::NOT_SUPPORTED
                .with("fairgate does not relay replication or shutdown commands. Connect to the server directly.")
                .into()),
            _ => Err(error::UNKNOWN_COMMAND.with("Unknown command").into()),
        }
    }

    pub(super) fn check_ban(&self) -> Result<(), Refusal> {
        check_ban(&self.tenant, self.is_in_transaction())
    }

    pub(super) fn check_ban_and_rate(&self) -> Result<(), Stop> {
        self.check_ban().map_err(Stop::Closing)?;
        Ok(self.budget.check_statement_rate(&self.tenant.limits)?)
    }

    /// Relays a command that costs the server little and leaves nothing but diagnostics.
    pub(super) async fn pass_on(&mut self, kind: u8, body: &[u8], expect: Expect) -> Result<Summary, Stop> {
        self.borrow(Need::Usual).await?.put_command(kind, body);
        let summary = self.relay(Plan { expect, ..self.plan() }).await?;
        self.leftovers.after_command(&summary);
        Ok(summary)
    }

    /// A client that holds no connection is only asking whether its next statement would get one.
    async fn ping(&mut self) -> Result<(), Stop> {
        if self.lease.is_some() || !self.gateway.backend.is_up() {
            return self.pass_on(command::PING, &[], Expect::Results).await.map(drop);
        }
        self.answer_ok();
        Ok(())
    }

    fn set_option(&mut self, body: &[u8]) -> Result<(), Stop> {
        self.context.multi_statements = match body {
            [0, 0, ..] => true,
            [1, 0, ..] => false,
            _ => return Err(error::UNKNOWN_COMMAND.with("Unknown command").into()),
        };
        self.put_ending(EOF, 0);
        self.leftovers.forget_row_count();
        Ok(())
    }

    /// Ends all that the SQL session held, before the client is told so.
    async fn start_afresh(&mut self, collation: u16, flags: Capabilities) {
        let needs_reset = !self.pins.is_empty();
        if let Some(lease) = self.lease.take().filter(|lease| needs_reset || lease.is_dirty) {
            lease.reset().await;
        }
        (self.pins, self.named_locks) = (Pins::empty(), Vec::new());
        (self.conduct.holding, self.has_written_for_good) = (None, false);
        #[cfg(feature = "logs")]
        std::mem::take(&mut self.log_switches);
        (self.leftovers, self.prepared) = (Leftovers::default(), PreparedStatements::after(&self.prepared));
        let facts = self.gateway.backend.facts.load_full();
        self.status = facts.greeting.status;
        self.set_context(Context {
            settings: facts.initial_settings(collation, flags),
            ..self.context.clone()
        });
    }

    async fn reset_connection(&mut self) -> Result<(), Stop> {
        // MariaDB goes back to the login's character set, MySQL to the server's.
        let collation = if self.syntax.flavor == Flavor::MariaDb { self.collation } else { 0 };
        self.start_afresh(collation, Capabilities::empty()).await;
        self.answer_ok();
        Ok(())
    }

    async fn change_user(&mut self, body: &[u8]) -> Result<(), Stop> {
        let credentials = Credentials::parse_change(body, self.capabilities)?;
        let collation = if credentials.collation == 0 { self.collation } else { credentials.collation };
        self.start_afresh(self.collation, Capabilities::empty()).await;
        let check =
            authenticate(&self.gateway, &self.client, &mut self.wire, &credentials, self.scramble, false);
        let login_timeout = self.gateway.settings.load().login_timeout;
        let entry = tokio::time::timeout(login_timeout, check).await.map_err(|_| Stop::Closed)??;
        let budget = self.gateway.budget(entry.login.tenant).ok_or(Stop::Closed)?;
        self.close_conduct();
        self.budget.clients.lock().remove(&self.client.id);
        (self.login, self.tenant, self.budget) = (entry.login, budget.tenant(), budget);
        (self.collation, self.scramble, self.context.database) = (collation, entry.scramble, None);
        // MariaDB applies the login's flags to its variables only once.
        let flags =
            if self.syntax.flavor == Flavor::MySql { self.capabilities } else { Capabilities::empty() };
        self.start_afresh(collation, flags).await;
        self.enter(&entry.database).await
    }
}
