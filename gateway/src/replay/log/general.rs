//! The general log: a time, a connection's id, a command and its argument. Users and databases are named only
//! when they change, so each connection is followed.

use std::hash::RandomState;
use std::sync::Arc;

use fairgate_scorer::{Syntax, split_statements};
use memchr::{memchr, memmem, memrchr};
use quick_cache::UnitWeighter;
use quick_cache::unsync::Cache;

use super::boundary::{first_line, statement_length};
use super::{Event, MAX_STATEMENT_BYTES, Sink, Statement, name, split_once};
use crate::sql::arguments::used_database;

/// A connection that breaks logs no Quit, so those not heard of for long are forgotten.
const MAX_CONNECTIONS: usize = 100_000;

struct Header<'a> {
    connection: u64,
    command: &'a [u8],
    /// Up to the argument.
    length: usize,
}

impl<'a> Header<'a> {
    fn of(line: &'a [u8]) -> Option<Self> {
        let (time, rest) = line.split_at(memchr(b'\t', &line[..line.len().min(40)])?);
        // MariaDB writes `270102  9:05:00`, or within one second a tab; MySQL writes RFC 3339.
        let is_time = time.len() >= 15
            && time[0].is_ascii_digit()
            && time.contains(&b':')
            && time.iter().all(|byte| byte.is_ascii_digit() || b" :-+.TZ".contains(byte));
        let rest = rest.strip_prefix(if is_time { b"\t".as_slice() } else { b"\t\t" });
        let rest = rest.filter(|_| is_time || time.is_empty())?;
        let (_, rest) = take(rest, |byte| byte == b' ');
        let (id, rest) = take(rest, |byte| byte.is_ascii_digit());
        let (command, rest) =
            take(rest.strip_prefix(b" ")?, |byte| byte.is_ascii_alphabetic() || byte == b' ');
        // An editor may have trimmed the tab after a command that has no argument.
        let is_bare = matches!(command, b"Quit" | b"Close stmt") && rest.trim_ascii().is_empty();
        let argument = rest.strip_prefix(b"\t").or(is_bare.then_some(rest))?;
        let connection = str::from_utf8(id).ok()?.parse().ok()?;
        let is_command = command.first()?.is_ascii_uppercase();
        is_command.then_some(Self { connection, command, length: line.len() - argument.len() })
    }
}

fn take(text: &[u8], wanted: impl Fn(u8) -> bool) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| wanted(**byte)).count())
}

pub fn begins_entry(line: &[u8]) -> bool {
    Header::of(line).is_some()
}

#[derive(Clone, Default)]
struct Identity {
    user: Option<Arc<str>>,
    database: Option<Arc<str>>,
}

impl Identity {
    /// Reads `user@host on database using TCP/IP`.
    fn of(login: &[u8]) -> Option<Self> {
        let (account, rest) = split_once(login, " on ")?;
        let database = &rest[..memmem::rfind(rest, b" using ").unwrap_or(rest.len())];
        let user = &account[..memrchr(b'@', account)?];
        Some(Self { user: name(user).map(Arc::from), database: name(database).map(Arc::from) })
    }
}

#[derive(Clone, Default)]
struct Connection {
    identity: Identity,
    /// USE and a change of user are logged before the server checks them, and a refusal right after.
    if_denied: Option<Identity>,
}

pub struct Parser {
    syntax: Syntax,
    /// Kept across a banner: FLUSH LOGS ends no connection, and after a restart each logs in again.
    connections: Cache<u64, Connection, UnitWeighter, RandomState>,
}

impl Parser {
    pub fn new(syntax: Syntax) -> Self {
        let capacity = MAX_CONNECTIONS as u64;
        Self {
            syntax,
            connections: Cache::with(capacity, UnitWeighter, RandomState::new(), Default::default()),
        }
    }

    pub fn step(&mut self, text: &[u8], sink: Sink<'_>) -> anyhow::Result<usize> {
        let line = first_line(text);
        let Some(header) = Header::of(line) else { return Ok(line.len()) };
        let text = &text[header.length..];
        let length = match header.command {
            b"Query" | b"Execute" | b"Prepare" => {
                statement_length(text, self.syntax, |_, line| begins_entry(line))
            }
            _ => line.len() - header.length,
        };
        match text[..length].strip_suffix(b"\n") {
            _ if length > MAX_STATEMENT_BYTES => sink(Event::TooLong)?,
            Some(argument) => self.follow(&header, argument.trim_ascii_end(), sink)?,
            None if header.command == b"Quit" => {}
            None => sink(Event::CutOff)?,
        }
        Ok(header.length + length)
    }

    fn follow(&mut self, header: &Header<'_>, argument: &[u8], sink: Sink<'_>) -> anyhow::Result<()> {
        let Connection { mut identity, if_denied } =
            self.connections.get(&header.connection).cloned().unwrap_or_default();
        let mut before = None;
        match header.command {
            b"Quit" => {
                self.connections.remove(&header.connection);
                return Ok(());
            }
            b"Connect" | b"Init DB" if argument.starts_with(b"Access denied for user ") => {
                // A refused Init DB command is not logged otherwise, and must not undo a USE before it.
                let names = |database: &str| argument.ends_with(format!("'{database}'").as_bytes());
                if header.command == b"Connect" || identity.database.as_deref().is_some_and(names) {
                    identity = if_denied.unwrap_or(identity);
                }
            }
            b"Connect" | b"Change user" => {
                let Some(new) = Identity::of(argument) else { return Ok(()) };
                let old = std::mem::replace(&mut identity, new);
                before = Some(if header.command == b"Connect" { Identity::default() } else { old });
            }
            b"Init DB" => identity.database = name(argument).map(Arc::from),
            // An Execute repeats the text of its Prepare, with the values in place.
            b"Query" | b"Execute" => {
                let parts = memchr(b';', argument).map(|_| split_statements(argument, self.syntax));
                for part in parts.unwrap_or_else(|| std::iter::once(0..argument.len()).collect()) {
                    let (sql, database) = (&argument[part], identity.database.as_deref());
                    let user = identity.user.as_deref();
                    sink(Event::Statement(Statement { user, database, sql, run: None }))?;
                    if let Some(database) = used_database(sql, self.syntax) {
                        before = Some(identity.clone());
                        identity.database = name(database.as_bytes()).map(Arc::from);
                    }
                }
            }
            _ => return Ok(()),
        }
        self.connections.insert(header.connection, Connection { identity, if_denied: before });
        Ok(())
    }
}
