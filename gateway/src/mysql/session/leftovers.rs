//! What a statement leaves for the next one to read: insert id, found rows, row count and warnings, and the
//! settings that it changed. Each is either saved here or still live on the held connection.

use std::fmt::Write;
use std::sync::Arc;

use fairgate_scorer::Flavor;

use super::Session;
use super::memo::Pending;
use crate::mysql::Stop;
use crate::protocol::ErrorPacket;
use crate::protocol::response::Summary;
use crate::protocol::rows::{Label, Row};
use crate::sql::literal;
use crate::sql::pins::Pins;
use crate::sql::settings::{Context, STATE_TRACKER, Settings};

/// MySQL's default `max_error_count`.
const MAX_ADDED: usize = 1024;

#[derive(Debug)]
pub enum Kept<T> {
    /// The connection may have another value, so a statement that reads this one must be given it.
    Saved(T),
    /// On the held connection, and known here if the response told.
    Live(Option<T>),
}

impl<T: Default> Default for Kept<T> {
    fn default() -> Self {
        Self::Saved(T::default())
    }
}

impl<T> Kept<T> {
    pub fn saved(&self) -> Option<&T> {
        if let Self::Saved(value) = self { Some(value) } else { None }
    }

    fn is_unknown(&self) -> bool {
        matches!(self, Self::Live(None))
    }

    fn detach(&mut self) {
        if let Self::Live(value) = self
            && let Some(value) = value.take()
        {
            *self = Self::Saved(value);
        }
    }
}

#[derive(Debug)]
pub struct Condition {
    pub level: Vec<u8>,
    pub code: u64,
    pub message: Vec<u8>,
}

impl Condition {
    pub fn error(code: u16, message: &[u8]) -> Self {
        Self { level: b"Error".to_vec(), code: code.into(), message: message.to_vec() }
    }

    pub fn warning(code: u16, message: &str) -> Self {
        Self { level: b"Warning".to_vec(), ..Self::error(code, message.as_bytes()) }
    }

    pub fn is_error(&self) -> bool {
        self.level.contains(&b'E')
    }
}

/// The diagnostics area. The counts can exceed the rows, which `max_error_count` caps.
#[derive(Debug, Default)]
pub struct Conditions {
    pub rows: Vec<Condition>,
    pub warning_count: u64,
    pub error_count: u64,
    /// Names the character set of the messages, if the server made them.
    pub label: Option<Label>,
}

impl Conditions {
    pub fn add(&mut self, condition: Condition, settings: &Settings) {
        self.warning_count += 1;
        self.error_count += u64::from(condition.is_error());
        if self.rows.len() < settings.max_conditions.min(MAX_ADDED) {
            self.rows.push(condition);
        }
    }
}

pub struct Leftovers {
    pub row_count: Kept<i64>,
    pub found_rows: Kept<u64>,
    pub conditions: Kept<Conditions>,
    /// `None` while only the held connection knows. Unlike the others, this one can be set on a connection.
    pub insert_id: Option<u64>,
    /// Kept for its SQLSTATE, which SHOW WARNINGS does not give.
    pub last_error: Option<Box<ErrorPacket>>,
    /// At most this many of the conditions come from the last command.
    pub raised: u16,
    /// What must be read back before the next command.
    pub changes: Option<Box<Changes>>,
}

#[derive(Default)]
pub struct Changes {
    pub variables: Vec<String>,
    pub database: bool,
    pub named_locks: bool,
    /// The server may be holding back its report of a change.
    pub unreported: bool,
    pub memo: Option<Pending>,
}

impl Default for Leftovers {
    fn default() -> Self {
        let (row_count, found_rows, conditions) = Default::default();
        Self {
            row_count,
            found_rows,
            conditions,
            insert_id: Some(0),
            last_error: None,
            raised: 0,
            changes: None,
        }
    }
}

impl Leftovers {
    pub fn needs_server(&self) -> bool {
        self.found_rows.is_unknown()
            || self.conditions.is_unknown()
            || self.insert_id.is_none()
            || self.is_urgent()
    }

    pub fn is_urgent(&self) -> bool {
        self.changes.is_some()
    }

    /// The connection is about to run something else.
    pub fn detach(&mut self) {
        self.row_count.detach();
        self.found_rows.detach();
        self.conditions.detach();
    }

    /// The gateway answered with an error of its own.
    pub fn fail(&mut self, error: ErrorPacket, settings: &Settings) {
        let mut conditions = Conditions::default();
        conditions.add(Condition::error(error.code, &error.message), settings);
        (self.conditions, self.last_error, self.raised) = (Kept::Saved(conditions), Some(Box::new(error)), 1);
        self.forget_row_count();
    }

    pub fn forget_row_count(&mut self) {
        self.row_count = Kept::Saved(-1);
    }

    /// The gateway answered with that many rows, or with OK.
    pub fn answered_locally(&mut self, rows: Option<u64>) {
        self.row_count = Kept::Saved(if rows.is_some() { -1 } else { 0 });
        self.raised = 0;
    }

    /// What any response tells.
    pub fn after_command(&mut self, summary: &Summary) {
        if summary.prepared.is_none() {
            self.row_count = Kept::Live(Some(summary.affected_rows.map_or(-1, |rows| rows as i64)));
        }
        if let Some(error) = &summary.error {
            self.last_error = Some(Box::new(error.clone()));
        }
        self.raised = if summary.error.is_some() { u16::MAX } else { summary.warnings };
        if summary.error.is_some() || summary.had_warnings || summary.warnings > 0 {
            self.conditions = Kept::Live(None);
        }
    }
}

impl Session {
    /// Reads back, in one round trip, all that only the held connection knows. Must precede any statement
    /// of the gateway's own on it.
    pub(super) async fn save_leftovers(&mut self) -> Result<(), Stop> {
        if self.leftovers.needs_server() {
            Box::pin(self.read_back()).await?;
        }
        self.leftovers.detach();
        Ok(())
    }

    async fn read_back(&mut self) -> Result<(), Stop> {
        let changes = self.leftovers.changes.take().unwrap_or_default();
        let query = self.read_back_query(&changes);
        let has_conditions = self.leftovers.conditions.is_unknown();
        let restores_tracker = changes.variables.iter().any(|name| name == STATE_TRACKER);
        // Should this fail halfway, the connection's settings are not what the pool thinks.
        let lease = self.held()?;
        let was_dirty = std::mem::replace(&mut lease.is_dirty, true);
        if has_conditions {
            lease.put_query("SHOW WARNINGS LIMIT 65535");
        }
        lease.put_query(query);
        let warnings = if has_conditions { lease.read().await?.rows } else { Vec::new() };
        let mut reply = lease.read().await?;
        let values = reply.rows.pop().zip(Label::of(&reply.last_column, 1));
        if restores_tracker {
            lease.query(format!("SET SESSION {STATE_TRACKER}=1")).await?;
        }
        if changes.unreported && lease.query("DO 0").await?.summary.changed_state {
            self.pins |= Pins::UNEXPLAINED;
            self.budget.catalog.schema_changed(None);
        }
        self.note_status();
        let Some((values, label)) = values else {
            // The client's own settings can defeat the query. It keeps the connection, which has it all.
            self.pins |= Pins::UNEXPLAINED;
            return Ok(());
        };
        self.held()?.is_dirty = was_dirty;
        self.keep_values(&values, &warnings, label)?;
        self.apply_changes(*changes, &values, label)
    }

    /// Casts keep the values out of the client's character set, and LIMIT overrides its `sql_select_limit`.
    /// The last column is there for its [`Label`].
    fn read_back_query(&self, changes: &Changes) -> String {
        let mut query = String::from("SELECT ");
        let mut add = |expression: std::fmt::Arguments<'_>| {
            write!(query, "CAST({expression} AS BINARY),").unwrap_or(())
        };
        FIXED_VALUES.iter().for_each(|expression| add(format_args!("{expression}")));
        let facts = self.gateway.backend.facts.load();
        changes
            .variables
            .iter()
            .for_each(|name| add(format_args!("@@SESSION.{}", facts.variable_name(name))));
        for name in self.named_locks.iter().filter(|_| changes.named_locks) {
            add(format_args!("IS_USED_LOCK({}) <=> CONNECTION_ID()", literal(name)));
        }
        query + "LEFT(CHARSET(1),1) LIMIT 1"
    }

    fn keep_values(&mut self, values: &Row, warnings: &[Row], label: Label) -> Result<(), Stop> {
        let number = |column| values.number(column).unwrap_or(0);
        self.held()?.insert_id = Some(number(0));
        let leftovers = &mut self.leftovers;
        leftovers.insert_id.get_or_insert(number(0));
        if leftovers.found_rows.is_unknown() {
            leftovers.found_rows = Kept::Saved(number(1));
        }
        if leftovers.conditions.is_unknown() {
            let bytes = |row: &Row, column| row.bytes(column).unwrap_or_default().to_vec();
            let condition = |row| Condition {
                level: bytes(row, 0),
                code: row.number(1).unwrap_or(0),
                message: bytes(row, 2),
            };
            let rows: Vec<_> = warnings.iter().map(condition).collect();
            let (warning_count, error_count) = if self.syntax.flavor == Flavor::MariaDb {
                (number(2), number(3))
            } else {
                // MySQL's warning about FOUND_ROWS() has replaced the counts.
                let failed = u64::from(leftovers.raised == u16::MAX);
                let raised = if failed == 1 { 1 } else { leftovers.raised.into() };
                let errors = rows.iter().filter(|row| row.is_error()).count();
                (raised.max(rows.len() as u64), failed.max(errors as u64))
            };
            leftovers.conditions =
                Kept::Saved(Conditions { rows, warning_count, error_count, label: Some(label) });
        }
        Ok(())
    }

    fn apply_changes(&mut self, changes: Changes, values: &Row, label: Label) -> Result<(), Stop> {
        let mut context: Context = self.context.clone();
        let mut columns = FIXED_VALUES.len()..;
        if !changes.variables.is_empty() {
            let (facts, mut settings) =
                (self.gateway.backend.facts.load(), Settings::clone(&context.settings));
            for (name, column) in changes.variables.iter().zip(&mut columns) {
                settings.record(facts.variable_name(name), values.bytes(column));
                if name == "character_set_results" && values.bytes(column).is_some() {
                    facts.label_results(&mut settings, label);
                }
            }
            settings.label = label;
            context.settings = Arc::new(settings);
            self.held()?.settings = Some(context.settings.clone());
        }
        if changes.database {
            context.database = values.bytes(4).map(|name| String::from_utf8_lossy(name).into());
            self.held()?.database.clone_from(&context.database);
        }
        if changes.named_locks {
            self.named_locks.retain(|_| columns.next().and_then(|column| values.number(column)) == Some(1));
            self.pins.set(Pins::NAMED_LOCK, !self.named_locks.is_empty());
        }
        self.set_context(context);
        if let Some(pending) = changes.memo.filter(|_| self.pins.is_empty()) {
            self.remember(pending);
        }
        Ok(())
    }
}

const FIXED_VALUES: [&str; 5] =
    ["LAST_INSERT_ID()", "FOUND_ROWS()", "@@warning_count", "@@error_count", "DATABASE()"];
