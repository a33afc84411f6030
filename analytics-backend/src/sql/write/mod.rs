//! Statements that change a logstore. They are read token by token, so that an INSERT of any size takes no tree.

mod define;
mod insert;
mod load;
mod splitter;

use std::borrow::Cow;
use std::sync::Arc;

pub use define::create_statement;
pub use load::Loader;

use super::cursor::Cursor;
use super::values::calendar;
use super::{Engine, Request, Zone};
use crate::{Definition, Error, Logstore, Rejection, Rows, RowsBuilder, Value, time};

/// Rows that are ready to be stored.
pub struct Written {
    pub logstore: Arc<Logstore>,
    pub rows: Vec<Rows>,
    /// A row's number stands for its line.
    pub rejected: Vec<Rejection>,
}

/// Gathers rows that SQL gives.
struct Gatherer {
    builder: RowsBuilder,
    zone: Zone,
    written: Written,
    count: u64,
}

impl Gatherer {
    fn new(logstore: Arc<Logstore>, zone: Zone) -> Self {
        Self {
            builder: logstore.builder(),
            zone,
            written: Written { logstore, rows: Vec::new(), rejected: Vec::new() },
            count: 0,
        }
    }

    /// A time with no offset is in the connection's zone.
    fn add(&mut self, row: Result<Vec<(Cow<'_, str>, Value<'_>)>, Error>) {
        let in_zone = |text: &str| {
            self.zone
                .utc(calendar::parse(text, &self.zone).filter(|_| text.contains(['-', '/']))?)
                .checked_mul(1000)
        };
        let has_offset = |text: &str| text.parse::<jiff::Timestamp>().is_ok();
        let read = |text: &str| {
            if has_offset(text) { time::parse(text) } else { in_zone(text).or_else(|| time::parse(text)) }
        };
        self.count += 1;
        if let Err(reason) = row.and_then(|row| self.builder.push_dated(row, false, &read)) {
            self.written.rejected.push(Rejection { line: self.count, reason });
        }
        if self.builder.is_full() {
            self.written.rows.push(self.builder.finish());
        }
    }

    fn take(&mut self) -> Written {
        self.written.rows.push(self.builder.finish());
        let Written { logstore, rows, rejected } = &mut self.written;
        Written { logstore: logstore.clone(), rows: std::mem::take(rows), rejected: std::mem::take(rejected) }
    }
}

/// What a row has that names no columns: those declared, or else all.
fn usual_columns(definition: &Definition) -> Vec<String> {
    let is_declared = !definition.declared.is_empty() || definition.time_name.is_some();
    let fields = if is_declared { &definition.declared } else { &definition.fields };
    let mut names: Vec<_> = fields.iter().map(|field| field.name.clone()).collect();
    if definition.time_name.is_some() || !is_declared {
        names.insert(definition.time_place, definition.time_name().into());
    }
    names
}

impl Engine {
    /// The logstore that an INSERT or a LOAD DATA is for. The first write makes it.
    pub async fn target(&self, request: &Request) -> Result<Arc<Logstore>, Error> {
        let mut cursor = Cursor::new(request, &request.parameters);
        let name =
            if cursor.is_at(&["LOAD"]) { load::head(&mut cursor)?.1 } else { insert::head(&mut cursor)?.1 };
        self.logs.get_or_create(request.tenant, &name).await
    }
}
