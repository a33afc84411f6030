//! The slow log: lines that begin with `#`, perhaps `use db;`, then `SET timestamp=...;` and the statement.

use std::time::Duration;

use fairgate_scorer::Syntax;

use super::boundary::{first_line, statement_length};
use super::{Event, MAX_STATEMENT_BYTES, Run, Sink, Statement, name, split_once};
use crate::sql::arguments::used_database;

const USER: &[u8] = b"# User@Host: ";

pub fn begins_entry(line: &[u8]) -> bool {
    line.starts_with(USER)
        || line.strip_prefix(b"# Time: ").is_some_and(|time| time.first().is_some_and(u8::is_ascii_digit))
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Between,
    Header,
    Statement,
}

pub struct Parser {
    syntax: Syntax,
    place: Place,
    user: Option<String>,
    /// MySQL names it only when it differs from that of the entry before, whoever's that was.
    database: Option<String>,
    run: Run,
}

impl Parser {
    pub fn new(syntax: Syntax) -> Self {
        Self { syntax, place: Place::Between, user: None, database: None, run: Run::default() }
    }

    /// Gives up the entry under way, if there is one.
    pub fn interrupt(&mut self, sink: Sink<'_>) -> anyhow::Result<()> {
        match std::mem::replace(&mut self.place, Place::Between) {
            Place::Between => Ok(()),
            _ => sink(Event::CutOff),
        }
    }

    pub fn step(&mut self, text: &[u8], sink: Sink<'_>) -> anyhow::Result<usize> {
        if self.place == Place::Statement {
            self.place = Place::Between;
            return self.statement(text, sink);
        }
        let line = first_line(text);
        if let Some(account) = line.strip_prefix(USER) {
            self.interrupt(sink)?;
            self.user = split_once(account, "[").and_then(|(user, _)| name(user));
            (self.place, self.run) = (Place::Header, Run::default());
        } else if self.place == Place::Header {
            self.header(line.trim_ascii_end());
        }
        Ok(line.len())
    }

    fn header(&mut self, line: &[u8]) {
        if line.starts_with(b"# Query_time: ") {
            let (time, locked) = (seconds(line, "Query_time: "), seconds(line, "Lock_time: "));
            self.run = Run {
                ended: time,
                work: time.saturating_sub(locked),
                rows_examined: number(line, "Rows_examined: ") as u64,
                rows_sent: number(line, "Rows_sent: ") as u64,
            };
        } else if line.starts_with(b"# Thread_id: ") || line.starts_with(b"# Schema: ") {
            if let Some((_, rest)) = split_once(line, " Schema: ") {
                self.database = name(split_once(rest, "  ").map_or(rest, |(schema, _)| schema));
            }
        } else if let Some(database) = line.strip_prefix(b"use ").and_then(|rest| rest.strip_suffix(b";")) {
            // MySQL quotes no name here, not even one with a space.
            self.database = match database {
                [b'`', ..] => used_database(line, self.syntax).and_then(|known| name(known.as_bytes())),
                _ => name(database),
            };
        } else if line.starts_with(b"SET ") && split_once(line, "timestamp=").is_some() {
            self.run.ended += seconds(line, "timestamp=");
            self.place = Place::Statement;
        }
    }

    fn statement(&self, text: &[u8], sink: Sink<'_>) -> anyhow::Result<usize> {
        // The server ends every statement with a semicolon. A file may end in the middle of the next header.
        let length = statement_length(text, self.syntax, |before, line| {
            let is_last = line.starts_with(b"#") && !line.ends_with(b"\n");
            (is_last || begins_entry(line)) && before.trim_ascii_end().ends_with(b";")
        });
        let (user, database, run) = (self.user.as_deref(), self.database.as_deref(), Some(self.run));
        match text[..length].trim_ascii_end().strip_suffix(b";") {
            _ if length > MAX_STATEMENT_BYTES => sink(Event::TooLong)?,
            None => sink(Event::CutOff)?,
            Some(sql) if sql.starts_with(b"# administrator command: ") => {}
            Some(sql) => sink(Event::Statement(Statement { user, database, sql, run }))?,
        }
        Ok(length)
    }
}

/// Zero if there is none.
fn number(line: &[u8], label: &str) -> f64 {
    let Some((_, rest)) = split_once(line, label) else { return 0.0 };
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit() || **byte == b'.').count();
    str::from_utf8(&rest[..digits]).ok().and_then(|digits| digits.parse().ok()).unwrap_or(0.0)
}

/// A clock that steps back makes the server log a time of about 2^64 microseconds, which is taken for none.
fn seconds(line: &[u8], label: &str) -> Duration {
    let seconds = number(line, label);
    if seconds <= f64::from(u32::MAX) { Duration::from_secs_f64(seconds) } else { Duration::ZERO }
}
