//! One connection to the server, with what the gateway knows of its SQL session.

use std::sync::Arc;
use std::task::{Context as TaskContext, Waker};
use std::time::Instant;

use bytes::{BufMut, BytesMut};
use tokio::time::timeout;

use super::statements::Statements;
use super::{BackendError, QUERY_TIMEOUT};
use crate::protocol::handshake::Greeting;
use crate::protocol::parameters::no_attributes;
use crate::protocol::response::{Expect, Response, Seen, Summary};
use crate::protocol::rows::Row;
use crate::protocol::{Capabilities, ErrorPacket, Malformed, Status, Wire, command};
use crate::sql::settings::{Context, Settings};

/// The most that the gateway keeps of the answer to one of its own queries.
const MAX_REPLY_BYTES: usize = 256 << 20;

pub struct Connection {
    pub wire: Wire,
    /// With the scramble and method of the latest login.
    pub greeting: Greeting,
    pub capabilities: Capabilities,
    /// `None` straight after a login.
    pub settings: Option<Arc<Settings>>,
    pub database: Option<Arc<str>>,
    pub multi_statements: bool,
    /// LAST_INSERT_ID(), if known.
    pub insert_id: Option<u64>,
    /// Whether its diagnostics area may hold anything.
    pub has_conditions: bool,
    pub status: Status,
    pub statements: Statements,
    pub logged_in_at: Instant,
    /// Commands whose answers have not been read to the end. A connection with any can only be closed.
    pub unanswered: u32,
}

/// The answer to one of the gateway's own commands.
#[derive(Debug)]
pub struct Reply {
    pub rows: Vec<Row>,
    /// The definition of the last column.
    pub last_column: BytesMut,
    pub summary: Summary,
}

impl Reply {
    pub fn into_rows(self) -> Result<Vec<Row>, ErrorPacket> {
        self.summary.error.map_or(Ok(self.rows), Err)
    }
}

impl Connection {
    pub(super) fn new(wire: Wire, greeting: Greeting, capabilities: Capabilities) -> Self {
        Self {
            wire,
            greeting,
            capabilities,
            settings: None,
            database: None,
            multi_statements: capabilities.contains(Capabilities::MULTI_STATEMENTS),
            insert_id: Some(0),
            has_conditions: false,
            status: Status::empty(),
            statements: Statements::default(),
            logged_in_at: Instant::now(),
            unanswered: 1,
        }
    }

    pub(super) fn forget_session(&mut self) {
        (self.settings, self.database, self.insert_id) = (None, None, Some(0));
        self.statements = Statements::default();
        self.unanswered += 1;
    }

    pub(super) fn logged_in(&mut self, status: Status) {
        (self.status, self.logged_in_at) = (status & Status::LASTING, Instant::now());
        self.unanswered -= 1;
    }

    /// The server's id for this connection.
    pub fn thread(&self) -> u32 {
        self.greeting.connection_id
    }

    /// Queues a command that the server will answer.
    pub fn put(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        self.wire.put_command(write);
        self.unanswered += 1;
    }

    pub fn put_command(&mut self, command: u8, body: &[u8]) {
        self.put(|p| {
            p.put_u8(command);
            p.put_slice(body);
        });
    }

    pub fn put_query(&mut self, sql: impl AsRef<[u8]>) {
        let attributes = no_attributes(self.capabilities);
        self.put(|p| {
            p.put_u8(command::QUERY);
            p.put_slice(attributes);
            p.put_slice(sql.as_ref());
        });
    }

    /// Queues a COM_STMT_CLOSE, which has no answer and so can wait for the next command.
    pub fn close_statement(&mut self, id: u32) {
        self.wire.put_command(|p| {
            p.put_u8(command::STMT_CLOSE);
            p.put_u32_le(id);
        });
    }

    /// Notes that the answer to the oldest command has been read.
    pub fn answered(&mut self, summary: &Summary) {
        self.unanswered -= 1;
        self.has_conditions |= summary.error.is_some() || summary.warnings > 0 || summary.results > 1;
        if let Some(status) = summary.status {
            self.status = status & Status::LASTING;
        }
    }

    /// Sends what is queued and reads the answer to the oldest command, however long that takes.
    pub async fn read_unhurried(&mut self, expect: Expect) -> Result<Reply, BackendError> {
        self.wire.flush().await?;
        let (mut response, mut rows, mut bytes) = (Response::new(expect, self.capabilities), Vec::new(), 0);
        let mut last_column = BytesMut::new();
        while !response.is_done() {
            let packet = self.wire.read_packet(MAX_REPLY_BYTES - bytes).await?;
            bytes += packet.len();
            match response.take(&packet)? {
                Seen::Row => rows.push(Row::parse(&packet)?),
                Seen::Column => last_column = packet,
                Seen::Upload => return Err(Malformed("request for a file").into()),
                _ => {}
            }
        }
        self.answered(&response.summary);
        Ok(Reply { rows, last_column, summary: response.summary })
    }

    pub async fn read(&mut self) -> Result<Reply, BackendError> {
        timeout(QUERY_TIMEOUT, self.read_unhurried(Expect::Results)).await?
    }

    pub async fn query(&mut self, sql: impl AsRef<[u8]>) -> Result<Reply, BackendError> {
        self.put_query(sql);
        self.read().await
    }

    /// MariaDB empties the diagnostics area only for a statement that uses a table.
    pub async fn clear_conditions(&mut self) -> Result<(), BackendError> {
        self.query("DO (SELECT 1 FROM information_schema.engines WHERE 0)").await?;
        self.has_conditions = false;
        Ok(())
    }

    pub fn has_settings(&self, settings: &Settings) -> bool {
        self.settings.as_ref().is_some_and(|own| own.id == settings.id)
    }

    pub fn is_in(&self, context: &Context) -> bool {
        self.has_settings(&context.settings)
            && self.database == context.database
            && self.multi_statements == context.multi_statements
    }

    /// Takes the SQL session to `context` in one round trip. The database stays as it was if the context
    /// has none, or if the server refuses that one.
    pub async fn switch_to(&mut self, context: &Context) -> Result<(), BackendError> {
        let sets_option = self.multi_statements != context.multi_statements;
        if sets_option {
            self.put_command(command::SET_OPTION, &[u8::from(!context.multi_statements), 0]);
        }
        let database = context.database.as_ref().filter(|_| self.database != context.database);
        // The server reads the name in the client's character set.
        let changes_charset = database.is_some_and(|name| !name.is_ascii());
        if changes_charset {
            self.put_query("SET character_set_client=utf8mb4");
        }
        if let Some(name) = database {
            self.put_command(command::INIT_DB, name.as_bytes());
        }
        let sets_variables = changes_charset || !self.has_settings(&context.settings);
        if sets_variables {
            self.put_query(context.settings.statement_from(self.settings.as_deref()));
        }
        for _ in 0..u8::from(sets_option) + u8::from(changes_charset) {
            self.read().await?.into_rows()?;
        }
        self.multi_statements = context.multi_statements;
        if database.is_some() && self.read().await?.summary.error.is_none() {
            self.database.clone_from(&context.database);
        }
        if sets_variables {
            self.read().await?.into_rows()?;
            self.settings = Some(context.settings.clone());
        }
        Ok(())
    }
}

impl Drop for Connection {
    /// Says goodbye if that is possible at once, so that the server does not count an aborted client.
    fn drop(&mut self) {
        if self.unanswered == 0 {
            self.wire.put_command(|p| p.put_u8(command::QUIT));
            let _ = self.wire.poll_flush(&mut TaskContext::from_waker(Waker::noop()));
        }
    }
}
