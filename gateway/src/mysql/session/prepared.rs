//! Prepared statements. The client's ids are the gateway's; a statement is prepared again on whichever
//! connection runs it, as it was parsed the first time.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::BufMut;
use fairgate_scorer::{Flavor, Syntax};
use mysql_common::Value;
use tokio::sync::OwnedSemaphorePermit;

use super::Session;
use super::statement::{Form, Statement};
use crate::admission::budget::Reservation;
use crate::admission::shape::{Shape, database_id, exact_key};
use crate::backend::Connection;
use crate::error::{self, Refusal};
use crate::kv_sql::Parameter;
use crate::mysql::Stop;
use crate::mysql::forward::Plan;
use crate::pool::Need;
use crate::protocol::parameters::Execute;
use crate::protocol::response::Expect;
use crate::protocol::{Capabilities, Malformed, Status, command};
use crate::sql::inline::inline;
use crate::sql::pins::Pins;
use crate::sql::settings::Context;
use crate::sql::substitute::Replacements;

/// The server's own default for all connections together.
const MAX_STATEMENTS: usize = 16_382;
/// MariaDB's clients pipeline an execution behind its prepare with this id.
const LAST_PREPARED: u32 = u32::MAX;
/// What a statement or a piece of long data costs beside its bytes.
const OVERHEAD: usize = 512;
/// A prepare waits for metadata locks like any statement; the server's `lock_wait_timeout` bounds it.
const NO_LIMIT: Duration = Duration::from_secs(365 * 86_400);

/// A statement as the client prepared it.
pub struct Source {
    sql: Box<[u8]>,
    syntax: Syntax,
    pub context: Context,
    shape: Arc<Shape>,
    parameters: u16,
    key: u128,
    _memory: Reservation,
}

struct Prepared {
    source: Source,
    /// Of the last execution that sent any.
    types: Vec<u8>,
    long_data: LongData,
    /// The backend statement that has its cursor.
    cursor: Option<(u32, OwnedSemaphorePermit)>,
}

#[derive(Default)]
struct LongData {
    /// Each is a parameter number and its bytes.
    pieces: Vec<(Vec<u8>, Reservation)>,
    refusal: Option<Refusal>,
}

#[derive(Default)]
pub struct PreparedStatements {
    by_id: HashMap<u32, Box<Prepared>>,
    last_id: u32,
    cursors: u32,
    /// Those of SQL-level PREPARE, by name.
    pub named: HashMap<String, super::parts::Named>,
    /// What was replaced in their text.
    pub replacements: Replacements,
}

impl PreparedStatements {
    /// None, with ids that go on from those of `earlier`.
    pub fn after(earlier: &Self) -> Self {
        Self { last_id: earlier.last_id, ..Self::default() }
    }

    /// The next execution gets the refusal, since COM_STMT_SEND_LONG_DATA has no answer.
    pub fn refuse_long_data(&mut self, id: &[u8], refusal: Refusal) {
        if let Some((id, mut prepared, _)) = self.take(id) {
            prepared.long_data = LongData { pieces: Vec::new(), refusal: Some(refusal) };
            self.by_id.insert(id, prepared);
        }
    }

    fn next_id(&mut self) -> u32 {
        loop {
            self.last_id = self.last_id % (LAST_PREPARED - 1) + 1;
            if !self.by_id.contains_key(&self.last_id) {
                return self.last_id;
            }
        }
    }

    /// The id that a command's first bytes stand for.
    fn id_in(&self, body: &[u8]) -> Option<u32> {
        let named = u32::from_le_bytes(*body.first_chunk()?);
        Some(if named == LAST_PREPARED { self.last_id } else { named })
    }

    pub fn knows(&self, body: &[u8]) -> bool {
        self.id_in(body).is_some_and(|id| self.by_id.contains_key(&id))
    }

    /// Takes out the statement that a command names, and returns the rest of the command.
    fn take<'a>(&mut self, body: &'a [u8]) -> Option<(u32, Box<Prepared>, &'a [u8])> {
        let id = self.id_in(body)?;
        Some((id, self.by_id.remove(&id)?, &body[size_of::<u32>()..]))
    }
}

/// One execution of a statement.
#[derive(Clone, Copy)]
pub struct Execution<'a> {
    pub source: &'a Source,
    command: Execute<'a>,
    long_data: &'a LongData,
}

impl Execution<'_> {
    pub fn wants_cursor(&self) -> bool {
        self.command.wants_cursor()
    }

    /// The values, with all of their long data.
    pub fn parameters(&self) -> Result<Vec<Parameter>, Malformed> {
        let mut long = HashMap::<usize, Vec<u8>>::new();
        for (index, bytes) in self.long_data.pieces.iter().filter_map(|(piece, _)| piece.split_first_chunk())
        {
            long.entry(u16::from_le_bytes(*index).into()).or_default().extend_from_slice(bytes);
        }
        let mut values =
            self.command.decode(|index| long.contains_key(&index)).ok_or(Malformed("COM_STMT_EXECUTE"))?;
        for (index, bytes) in long {
            values.get_mut(index).ok_or(Malformed("COM_STMT_SEND_LONG_DATA"))?.1 = Value::Bytes(bytes);
        }
        Ok(values)
    }

    pub fn bulk_rows(&self) -> Option<impl Iterator<Item = Option<Vec<Parameter>>>> {
        self.command.bulk_rows()
    }

    pub fn inlined(&self) -> Cow<'_, [u8]> {
        let pieces = self.long_data.pieces.iter().rev().filter_map(|(piece, _)| piece.split_first_chunk());
        let first_pieces: HashMap<usize, &[u8]> =
            pieces.map(|(index, bytes)| (u16::from_le_bytes(*index).into(), bytes)).collect();
        let first_piece = |index: usize| first_pieces.get(&index);
        let Some(mut values) = self.command.decode(|index| first_piece(index).is_some()) else {
            return (*self.source.sql).into();
        };
        for (index, (_, value)) in values.iter_mut().enumerate() {
            if let Some(bytes) = first_piece(index) {
                *value = Value::Bytes(bytes.to_vec());
            }
        }
        inline(&self.source.sql, self.source.syntax, &values).into()
    }

    /// The length of its values and the key of its statement, if it is one command with one plain answer.
    pub fn as_plain(&self) -> Option<(usize, u128)> {
        let length = self.command.plain_length().filter(|_| self.long_data.pieces.is_empty())?;
        Some((length, self.source.key))
    }

    /// With zero for the statement's id.
    pub fn write_plain(&self, out: &mut Vec<u8>) {
        self.command.write(out, 0);
    }

    pub fn put(&self, connection: &mut Connection, id: u32) {
        for (piece, _) in &self.long_data.pieces {
            connection.wire.put_command(|p| {
                p.put_u8(command::STMT_SEND_LONG_DATA);
                p.put_u32_le(id);
                p.put_slice(piece);
            });
        }
        connection.put(|p| self.command.write(p, id));
    }
}

fn statement_key(sql: &[u8], context: &Context) -> u128 {
    exact_key(sql, context.settings.parse_id ^ database_id(context.database.as_deref()))
}

impl Session {
    /// Always asks the server, whose answer describes the tables as they are now.
    pub(super) async fn prepare(&mut self, sql: &[u8]) -> Result<(), Stop> {
        // Taken first, so that a pipelined execution of a failed prepare finds no statement.
        let id = self.prepared.next_id();
        if self.prepared.by_id.len() >= MAX_STATEMENTS {
            let message =
                format!("Can't create more than {MAX_STATEMENTS} prepared statements on one connection");
            return Err(error::TOO_MANY_STATEMENTS.with(message).into());
        }
        let memory = self.budget.reserve(sql.len() + OVERHEAD, self.gateway.max_packet())?;
        let shape = self.shape_of(sql).await;
        let key = statement_key(sql, &self.context);
        let parameters = match self.prepare_locally(id, sql, &shape).await? {
            Some(parameters) => parameters,
            None => {
                self.borrow(Need::Usual).await?.put_command(command::STMT_PREPARE, sql);
                let summary =
                    self.relay(Plan { expect: Expect::Prepared, statement_id: id, ..self.plan() }).await?;
                self.note_conditions(&shape.effects, &summary);
                // Preparing an assignment already creates the variable.
                self.pins |= shape.effects.pins & Pins::USER_VARIABLE;
                let Some(prepared) = summary.prepared else { return Ok(()) };
                self.share_statement(key, prepared.id)?;
                prepared.parameters
            }
        };
        let (syntax, context) = (self.syntax, self.context.clone());
        let source = Source { sql: sql.into(), syntax, context, shape, parameters, key, _memory: memory };
        let prepared = Prepared { source, types: Vec::new(), long_data: LongData::default(), cursor: None };
        self.prepared.by_id.insert(id, Box::new(prepared));
        Ok(())
    }

    fn share_statement(&mut self, key: u128, id: u32) -> Result<(), Stop> {
        let lease = self.held()?;
        if let Some(displaced) = lease.statements.insert(key, id) {
            lease.close_statement(displaced);
        }
        Ok(())
    }

    /// The held connection's statement for `source`, or for `changed_sql` in its place.
    pub(super) async fn backend_statement(
        &mut self,
        execution: &Execution<'_>,
        changed_sql: Option<&[u8]>,
    ) -> Result<u32, Stop> {
        let source = execution.source;
        let key = changed_sql.map_or(source.key, |sql| statement_key(sql, &source.context));
        // MariaDB garbles long data for a parameter that last held a number, which may have been another client's.
        if let Some(id) = self.held()?.statements.get(key).filter(|_| execution.long_data.pieces.is_empty()) {
            return Ok(id);
        }
        let id = Box::pin(self.prepare_again(source, changed_sql.unwrap_or(&source.sql))).await?;
        self.share_statement(key, id)?;
        Ok(id)
    }

    async fn prepare_again(&mut self, source: &Source, sql: &[u8]) -> Result<u32, Stop> {
        let (now, then) = (self.context.clone(), &source.context);
        let has_moved = now.settings.parse_id != then.settings.parse_id
            || then.database.is_some() && then.database != now.database;
        if has_moved {
            self.save_leftovers().await?;
            let settings = Arc::new(now.settings.parsing_like(&then.settings));
            self.held()?
                .switch_to(&Context { settings, database: then.database.clone(), ..now.clone() })
                .await?;
        }
        let lease = self.held()?;
        let reply = if then.database.is_none() || lease.database == then.database {
            lease.put_command(command::STMT_PREPARE, sql);
            Some(self.read_or_stop(Expect::Prepared, NO_LIMIT).await?.summary)
        } else {
            None
        };
        if has_moved {
            self.held()?.switch_to(&now).await?;
        }
        let gone = || {
            error::UNKNOWN_STATEMENT
                .with("The database that this statement was prepared in is gone. Prepare it again.")
        };
        let summary = reply.ok_or_else(gone)?;
        summary.prepared.map(|prepared| prepared.id).ok_or(summary.error.map_or(Stop::Closed, Stop::Failed))
    }

    /// `by` is the function that MariaDB would name.
    pub(super) fn unknown_statement(&self, body: &[u8], by: &str) -> Refusal {
        let Some(named) = body.first_chunk().copied().map(u32::from_le_bytes) else {
            return Malformed("statement id").into();
        };
        let by = if self.syntax.flavor == Flavor::MySql { "mysql_stmt_precheck" } else { by };
        error::UNKNOWN_STATEMENT.with(format!("Unknown prepared statement handler ({named}) given to {by}"))
    }

    pub(super) async fn execute(&mut self, kind: u8, body: &[u8]) -> Result<(), Stop> {
        let (id, mut prepared, rest) =
            self.prepared.take(body).ok_or_else(|| self.unknown_statement(body, "mysqld_stmt_execute"))?;
        self.close_cursor(&mut prepared);
        let outcome = self.execute_taken(kind, &mut prepared, rest).await;
        prepared.long_data = LongData::default();
        self.prepared.by_id.insert(id, prepared);
        outcome
    }

    async fn execute_taken(&mut self, kind: u8, prepared: &mut Prepared, body: &[u8]) -> Result<(), Stop> {
        let Prepared { source, types, long_data, cursor } = prepared;
        long_data.refusal.take().map_or(Ok(()), Err)?;
        let mut command = match kind {
            command::STMT_EXECUTE => Execute::parse(body, source.parameters, self.capabilities)?,
            _ if self.capabilities.contains(Capabilities::BULK_OPERATIONS) => {
                Execute::parse_bulk(body, source.parameters)?
            }
            _ => return Err(error::UNKNOWN_COMMAND.with("Unknown command").into()),
        };
        if !command.lacks_types() {
            command.bound.types.clone_into(types);
        } else if types.is_empty() {
            return Err(Malformed("COM_STMT_EXECUTE: no parameter types were ever sent").into());
        }
        command.bound.types = types;
        let permit = command.wants_cursor().then(|| self.budget.keep_statement()).transpose()?;
        let form = Form::Execute(Execution { source, command, long_data });
        let statement = Statement {
            sql: &source.sql,
            syntax: source.syntax,
            shape: &source.shape,
            form,
            rewritten: None,
        };
        if let Some((id, permit)) = self.run_statement(&statement).await?.zip(permit) {
            // No other client may run this backend statement now, since that would close the cursor.
            self.held()?.statements.remove(id);
            *cursor = Some((id, permit));
            self.prepared.cursors += 1;
            self.pins |= Pins::CURSOR;
        }
        Ok(())
    }

    fn close_cursor(&mut self, prepared: &mut Prepared) {
        let Some((id, _)) = prepared.cursor.take() else { return };
        if let Some(lease) = &mut self.lease {
            lease.close_statement(id);
        }
        self.prepared.cursors -= 1;
        self.pins.set(Pins::CURSOR, self.prepared.cursors > 0);
    }

    pub(super) async fn fetch(&mut self, body: &[u8]) -> Result<(), Stop> {
        let (id, mut prepared, count) =
            self.prepared.take(body).ok_or_else(|| self.unknown_statement(body, "mysqld_stmt_fetch"))?;
        let outcome = match prepared.cursor.as_ref().map(|(cursor, _)| *cursor) {
            None => {
                let stop = if self.syntax.flavor == Flavor::MySql { "." } else { "" };
                Err(error::NO_CURSOR.with(format!("The statement ({id}) has no open cursor{stop}")).into())
            }
            Some(cursor) => {
                self.pass_on(command::STMT_FETCH, &[&cursor.to_le_bytes(), count].concat(), Expect::Rows)
                    .await
            }
        };
        if outcome
            .as_ref()
            .is_ok_and(|summary| summary.status.is_some_and(|status| status.contains(Status::LAST_ROW_SENT)))
        {
            self.close_cursor(&mut prepared);
        }
        self.prepared.by_id.insert(id, prepared);
        outcome.map(drop)
    }

    pub(super) fn reset_statement(&mut self, body: &[u8]) -> Result<(), Stop> {
        let (id, mut prepared, _) =
            self.prepared.take(body).ok_or_else(|| self.unknown_statement(body, "mysqld_stmt_reset"))?;
        self.close_cursor(&mut prepared);
        prepared.long_data = LongData::default();
        self.prepared.by_id.insert(id, prepared);
        self.answer_ok();
        Ok(())
    }

    pub(super) fn close_statement(&mut self, body: &[u8]) -> Result<(), Stop> {
        if let Some((_, mut prepared, _)) = self.prepared.take(body) {
            self.close_cursor(&mut prepared);
        }
        Ok(())
    }

    /// Kept here until the execution, so that the client needs no backend connection meanwhile.
    pub(super) fn add_long_data(&mut self, body: &[u8]) -> Result<(), Stop> {
        let Some((id, mut prepared, piece)) = self.prepared.take(body) else {
            return Ok(());
        };
        let outcome = self.budget.reserve(piece.len() + OVERHEAD, self.gateway.max_packet()).map(|memory| {
            if prepared.long_data.refusal.is_none() {
                prepared.long_data.pieces.push((piece.to_vec(), memory));
            }
        });
        self.prepared.by_id.insert(id, prepared);
        if let Err(refusal) = outcome {
            self.prepared.refuse_long_data(body, refusal);
        }
        Ok(())
    }
}
