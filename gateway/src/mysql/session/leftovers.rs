//! What a statement leaves for the next one to read: insert id, found rows, row count and warnings, and the
//! settings that it changed. Each is either saved here or still live on the held connection.

use std::fmt::Write;
use std::sync::Arc;

use super::Session;
use super::memo::Pending;
use crate::mysql::Stop;
use crate::protocol::ErrorPacket;
use crate::protocol::response::Summary;
use crate::protocol::rows::Row;
use crate::sql::literal;
use crate::sql::pins::Pins;
use crate::sql::settings::{Context, STATE_TRACKER, Settings};
use crate::sql::substitute::SessionValue;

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

/// The diagnostics area. The counts can exceed the rows, which `max_error_count` caps.
#[derive(Debug, Default)]
pub struct Conditions {
    pub rows: Vec<Condition>,
    pub warning_count: u64,
    pub error_count: u64,
}

pub struct Leftovers {
    pub row_count: Kept<i64>,
    pub found_rows: Kept<u64>,
    pub conditions: Kept<Conditions>,
    /// `None` while only the held connection knows. Unlike the others, this one can be set on a connection.
    pub insert_id: Option<u64>,
    /// What must be read back before the next command.
    pub changes: Option<Box<Changes>>,
}

#[derive(Default)]
pub struct Changes {
    pub variables: Vec<String>,
    pub database: bool,
    pub named_locks: bool,
    pub memo: Option<Pending>,
}

impl Default for Leftovers {
    fn default() -> Self {
        let (row_count, found_rows, conditions) = Default::default();
        Self { row_count, found_rows, conditions, insert_id: Some(0), changes: None }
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
    pub fn fail(&mut self, error: ErrorPacket) {
        let condition =
            Condition { level: b"Error".to_vec(), code: error.code.into(), message: error.message };
        self.conditions = Kept::Saved(Conditions { rows: vec![condition], warning_count: 1, error_count: 1 });
        self.forget_row_count();
    }

    pub fn forget_row_count(&mut self) {
        self.row_count = Kept::Saved(-1);
    }

    /// The gateway answered with that many rows, or with OK.
    pub fn answered_locally(&mut self, rows: Option<u64>) {
        self.row_count = Kept::Saved(if rows.is_some() { -1 } else { 0 });
    }

    /// What any response tells.
    pub fn after_command(&mut self, summary: &Summary) {
        if summary.prepared.is_none() {
            self.row_count = Kept::Live(Some(summary.affected_rows.map_or(-1, |rows| rows as i64)));
        }
        if summary.error.is_some() || summary.warnings > 0 {
            self.conditions = Kept::Live(None);
        }
    }
}

impl Session {
    /// The value to put in place of a read, if the connection's own could be wrong.
    pub(super) fn known_values(&self) -> impl Fn(SessionValue) -> Option<i128> + Send + use<> {
        let Leftovers { row_count, found_rows, conditions, .. } = &self.leftovers;
        let (row_count, found_rows) = (row_count.saved().copied(), found_rows.saved().copied());
        let counts = conditions.saved().map(|conditions| (conditions.warning_count, conditions.error_count));
        let (id, reports_changes) = (self.client.id, self.context.settings.reports_changes);
        move |value| match value {
            SessionValue::RowCount => row_count.map(i128::from),
            SessionValue::FoundRows => found_rows.map(i128::from),
            SessionValue::WarningCount => counts.map(|(warnings, _)| warnings.into()),
            SessionValue::ErrorCount => counts.map(|(_, errors)| errors.into()),
            SessionValue::ConnectionId => Some(id.into()),
            SessionValue::ReportsChanges => Some(reports_changes.into()),
        }
    }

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
            lease.put_query("SHOW WARNINGS");
        }
        lease.put_query(query);
        let warnings = if has_conditions { lease.read().await?.rows } else { Vec::new() };
        let values = lease.read().await?.rows.pop();
        if restores_tracker {
            lease.query(format!("SET SESSION {STATE_TRACKER}=1")).await?;
        }
        self.note_status();
        let Some(values) = values else {
            // The client's own settings can defeat the query. It keeps the connection, which has it all.
            self.pins |= Pins::UNEXPLAINED;
            return Ok(());
        };
        self.held()?.is_dirty = was_dirty;
        self.keep_values(&values, &warnings)?;
        self.apply_changes(*changes, &values)
    }

    /// Casts keep the values out of the client's character set, and LIMIT overrides its `sql_select_limit`.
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
        query + "1 LIMIT 1"
    }

    fn keep_values(&mut self, values: &Row, warnings: &[Row]) -> Result<(), Stop> {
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
            let rows = warnings.iter().map(condition).collect();
            leftovers.conditions =
                Kept::Saved(Conditions { rows, warning_count: number(2), error_count: number(3) });
        }
        Ok(())
    }

    fn apply_changes(&mut self, changes: Changes, values: &Row) -> Result<(), Stop> {
        let mut context: Context = self.context.clone();
        let mut columns = FIXED_VALUES.len()..;
        if !changes.variables.is_empty() {
            let (facts, mut settings) =
                (self.gateway.backend.facts.load(), Settings::clone(&context.settings));
            for (name, column) in changes.variables.iter().zip(&mut columns) {
                settings.record(facts.variable_name(name), values.bytes(column));
            }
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
