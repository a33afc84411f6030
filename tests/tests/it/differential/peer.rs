//! One client's connection to one side. It takes a step and returns the answer's packets, undecoded.

use fairgate_tests::wire::{Capability, Command, Error, Execute, Param, Result, Statement, Status};
use fairgate_tests::{Client, Login};
use mysql_common::io::ParseBuf;

use super::script::{SLOTS, Step};
use super::statements::{defines_found_rows, reads_found_rows};

/// What a slot holds while it has no statement.
const NO_STATEMENT: Statement = Statement { id: 999_999, params: 0, columns: Vec::new() };

const NO_CURSOR: u16 = 1421;

pub struct Peer {
    login: Login,
    client: Option<Client>,
    slots: [Slot; SLOTS],
    answer: Vec<String>,
    has_found_rows: bool,
    has_inserted: bool,
    /// As [`Slot::has_moved`], for the statement of SQL-level PREPARE.
    named_has_moved: bool,
}

struct Slot {
    statement: Statement,
    sql: String,
    has_long_data: bool,
    /// The client has since selected a database, so the server reports each execution as a change of state.
    has_moved: bool,
    /// The parameter types that the server was last sent.
    types: Option<(bool, bool)>,
}

impl Default for Slot {
    fn default() -> Self {
        Self {
            statement: NO_STATEMENT,
            sql: String::new(),
            has_long_data: false,
            has_moved: false,
            types: None,
        }
    }
}

impl Peer {
    pub fn new(login: &Login) -> Self {
        Self {
            login: login.clone(),
            client: None,
            slots: Default::default(),
            answer: Vec::new(),
            has_found_rows: false,
            has_inserted: false,
            named_has_moved: false,
        }
    }

    pub fn take(&mut self, step: &Step) -> Vec<String> {
        let sql = match step {
            Step::Query(sql) => Some(sql.clone()),
            Step::Execute { slot, may_pin, .. }
                if self.slots[*slot].has_moved && (!may_pin || self.sees_change_flags()) =>
            {
                return Vec::new();
            }
            Step::Execute { slot, .. } => Some(self.slots[*slot].sql.clone()),
            _ => None,
        };
        // On MySQL these are queries whose plan, and with it their columns' metadata, differs between two servers.
        let is_unsteady = |sql: &str| sql.starts_with("SHOW TABLES") || sql.starts_with("SHOW COLUMNS");
        let text = if let Step::Prepare { sql, .. } = step { Some(sql.as_str()) } else { sql.as_deref() };
        if text.is_some_and(is_unsteady) && !fairgate_tests::Server::is_mariadb() {
            return Vec::new();
        }
        // A row inserted before `sql_auto_is_null` was turned on is a documented difference.
        self.has_inserted |= sql
            .as_deref()
            .is_some_and(|sql| sql.contains("INSERT") || sql.contains("REPLACE") || sql.contains("CALL"));
        if self.has_inserted && sql.as_deref().is_some_and(|sql| sql.contains("sql_auto_is_null")) {
            return Vec::new();
        }
        if !self.has_found_rows && sql.as_deref().is_some_and(reads_found_rows) {
            return Vec::new();
        }
        if matches!(step, Step::Command(Command::COM_INIT_DB, _))
            || sql.as_ref().is_some_and(|sql| sql.contains("USE "))
        {
            self.slots.iter_mut().for_each(|slot| slot.has_moved = true);
            self.named_has_moved = true;
        }
        if self.named_has_moved && sql.as_ref().is_some_and(|sql| sql.starts_with("EXECUTE")) {
            return Vec::new();
        }
        let outcome = self.send_and_read(step);
        if let Some(sql) = sql {
            self.named_has_moved &= !sql.starts_with("PREPARE");
            self.has_found_rows = defines_found_rows(&sql, outcome.is_ok(), self.has_found_rows);
        }
        self.answer.extend(outcome.err().map(|error| format!("{error:?}")));
        std::mem::take(&mut self.answer)
    }

    /// Returns once the server has let go of all that the client held.
    pub fn leave(&mut self) {
        if let Some(mut client) = self.client.take()
            && client.command(Command::COM_RESET_CONNECTION, &[]).is_ok()
        {
            client.quit();
        }
    }

    /// The server flags its switch to a statement's database and back, even in an old client's EOF packets.
    fn sees_change_flags(&self) -> bool {
        let has = |flag| self.client.as_ref().is_some_and(|client| client.capabilities.contains(flag));
        has(Capability::CLIENT_SESSION_TRACK) || !has(Capability::CLIENT_DEPRECATE_EOF)
    }

    fn forget(&mut self) {
        (self.slots, self.has_found_rows) = Default::default();
    }

    fn client(&mut self) -> &mut Client {
        self.client.as_mut().expect("a script starts with a login")
    }

    fn send_and_read(&mut self, step: &Step) -> Result<()> {
        match *step {
            Step::Connect { flags, collation, database } => {
                self.leave();
                self.forget();
                let login = self.login.with(Capability::from_bits_retain(flags));
                self.client = Some(login.collation(collation).database(database).connect());
                Ok(())
            }
            Step::ChangeUser { collation, database } => {
                self.forget();
                let login = self.login.collation(collation).database(database);
                let end = self.client().change_user(&login)?;
                self.answer.push(format!("{end:?}"));
                Ok(())
            }
            Step::Command(command, body) => {
                if command == Command::COM_RESET_CONNECTION {
                    self.forget();
                }
                self.client().send(command, body.as_bytes())?;
                if command == Command::COM_FIELD_LIST {
                    self.rows().map(drop)
                } else {
                    self.packet().map(drop)
                }
            }
            Step::Query(ref sql) => {
                self.client().send_query_with(sql, &[("trace", "abc")])?;
                self.results()
            }
            Step::Prepare { slot, ref sql } => self.prepare(slot, sql),
            Step::Execute { slot, value, cursor, .. } => self.execute(slot, value, cursor),
            Step::LongData { slot } => {
                let Slot { statement, has_long_data, types, .. } = &mut self.slots[slot];
                // After a number, MariaDB garbles long data on the direct connection alone.
                if statement.params == 0 || *types == Some((false, false)) {
                    return Ok(());
                }
                *has_long_data = true;
                let statement = statement.clone();
                self.client().send_long_data(&statement, 0, b"2")
            }
            Step::Fetch { slot, rows } => {
                self.send_about(slot, Command::COM_STMT_FETCH, &rows.to_le_bytes())?;
                match self.rows() {
                    Err(Error::Server(mut error)) if error.code == NO_CURSOR => {
                        error.message.retain(|character| !character.is_ascii_digit());
                        self.answer.push(format!("{error:?}"));
                        // The message has the statement's id, so another condition must take its place.
                        self.client().query("SIGNAL SQLSTATE '45000'").map(drop)
                    }
                    outcome => outcome.map(drop),
                }
            }
            Step::ResetStatement { slot } => {
                self.slots[slot].has_long_data = false;
                self.send_about(slot, Command::COM_STMT_RESET, &[])?;
                self.packet().map(drop)
            }
            Step::Close { slot } => self.close(slot),
        }
    }

    fn send_about(&mut self, slot: usize, command: Command, rest: &[u8]) -> Result<()> {
        let id = self.slots[slot].statement.id.to_le_bytes();
        self.client().send(command, &[&id, rest].concat())
    }

    fn close(&mut self, slot: usize) -> Result<()> {
        match std::mem::take(&mut self.slots[slot]).statement {
            statement if statement.id == NO_STATEMENT.id => Ok(()),
            statement => self.client().close(statement),
        }
    }

    fn prepare(&mut self, slot: usize, sql: &str) -> Result<()> {
        self.close(slot)?;
        self.client().send(Command::COM_STMT_PREPARE, sql.as_bytes())?;
        let head = self.client().packets.read()?;
        let mut fields = ParseBuf(&head[1..]);
        let id = fields.eat_u32_le();
        self.answer.push(fields.0.escape_ascii().to_string());
        let (columns, params) = (fields.eat_u16_le(), fields.eat_u16_le());
        self.slots[slot].statement = Statement { id, params, ..NO_STATEMENT };
        self.slots[slot].sql = sql.into();
        self.columns(params.into())?;
        self.columns(columns.into()).map(drop)
    }

    fn execute(&mut self, slot: usize, value: i32, cursor: bool) -> Result<()> {
        let Slot { statement, has_long_data, types, .. } = &mut self.slots[slot];
        let (text, is_text, is_long) = (value.to_string(), value % 2 == 0, std::mem::take(has_long_data));
        let param = if is_text { Param::VarString(text.as_bytes()) } else { Param::Long(value) };
        let mut params = vec![param; statement.params.into()];
        if is_long {
            params[0] = Param::LongData;
        }
        let omit_types = types.replace((is_text, is_long)) == Some((is_text, is_long));
        let statement = statement.clone();
        self.client().send_execute(&statement, &Execute { cursor, omit_types, ..Execute::with(&params) })?;
        self.results()
    }

    fn packet(&mut self) -> Result<Vec<u8>> {
        let packet = self.client().packets.read()?;
        self.answer.push(packet.escape_ascii().to_string());
        Ok(packet)
    }

    fn results(&mut self) -> Result<()> {
        loop {
            let head = self.packet()?;
            if head[0] == 0 && status_of(&head).contains(Status::SERVER_SESSION_STATE_CHANGED) {
                self.answer.pop();
                self.answer.extend(with_sorted_changes(&head));
            }
            let mut status =
                if head[0] == 0 { status_of(&head) } else { self.columns(ParseBuf(&head).eat_lenenc_int())? };
            // MySQL's EOF after OUT parameters announces nothing, although an OK follows.
            let has_out_parameters = head[0] != 0 && status.contains(Status::SERVER_PS_OUT_PARAMS);
            if head[0] != 0 && !status.contains(Status::SERVER_STATUS_CURSOR_EXISTS) {
                status = self.rows()?;
            }
            if !has_out_parameters && !status.contains(Status::SERVER_MORE_RESULTS_EXISTS) {
                return Ok(());
            }
        }
    }

    /// Returns the status of the EOF packet that follows them, if one does.
    fn columns(&mut self, count: u64) -> Result<Status> {
        for _ in 0..count {
            self.packet()?;
        }
        let has_eof = count > 0 && !self.client().capabilities.contains(Capability::CLIENT_DEPRECATE_EOF);
        Ok(if has_eof { status_of(&self.packet()?) } else { Status::empty() })
    }

    fn rows(&mut self) -> Result<Status> {
        loop {
            let packet = self.packet()?;
            if packet[0] == 0xFE {
                return Ok(status_of(&packet));
            }
        }
    }
}

/// An OK packet in parts. MariaDB lists changed variables in the order of their addresses.
fn with_sorted_changes(ok: &[u8]) -> Vec<String> {
    let mut fields = ParseBuf(&ok[1..]);
    let counts = (fields.eat_lenenc_int(), fields.eat_lenenc_int(), fields.eat_u16_le(), fields.eat_u16_le());
    let info = fields.checked_eat_lenenc_str().unwrap_or_default().escape_ascii();
    let mut changes = ParseBuf(fields.checked_eat_lenenc_str().unwrap_or_default());
    let change =
        || Some(format!("{} {}", changes.checked_eat_u8()?, changes.eat_lenenc_str().escape_ascii()));
    let mut parts: Vec<_> = std::iter::from_fn(change).collect();
    parts.sort();
    parts.push(format!("{counts:?} {info} {}", fields.0.escape_ascii()));
    parts
}

fn status_of(end: &[u8]) -> Status {
    let mut fields = ParseBuf(&end[1..]);
    if end.len() == 5 {
        fields.skip(2);
    } else {
        fields.eat_lenenc_int();
        fields.eat_lenenc_int();
    }
    Status::from_bits_retain(fields.eat_u16_le())
}
