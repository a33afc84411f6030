//! The system variables that a client has set, as assignments that can be replayed on any connection.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fairgate_scorer::Charset;

use super::literal;
use crate::protocol::rows::Label;

pub const CHARSET_VARIABLES: [&str; 3] =
    ["character_set_client", "character_set_results", "collation_connection"];

/// A value of `character_set_results` that starts with this is a whole assignment, made before the others.
pub const NAMES: &str = "NAMES ";

/// The gateway keeps this on for itself, and only remembers what the client asked for.
pub const STATE_TRACKER: &str = "session_track_state_change";

/// The variables that decide how the server parses a statement.
pub const PARSE_VARIABLES: [&str; 3] = ["character_set_client", "collation_connection", "sql_mode"];

#[derive(Debug, Clone)]
pub struct Settings {
    /// Variable names and the SQL of their values. Name order is also a correct order to assign them in.
    assignments: BTreeMap<String, String>,
    /// Equal for equal assignments.
    pub id: u64,
    /// Equal when the [`PARSE_VARIABLES`] are.
    pub parse_id: u64,
    pub charset: Charset,
    pub ansi_quotes: bool,
    pub reports_changes: bool,
    pub wait_timeout: Duration,
    /// `sql_select_limit` and `max_error_count`, if the client set them.
    pub select_limit: usize,
    pub max_conditions: usize,
    /// `sql_auto_is_null`, under which `id IS NULL` reads the insert id.
    pub auto_is_null: bool,
    /// How the server labels its own text under `character_set_results`.
    pub label: Label,
}

/// All that a backend connection must have before it runs a client's statement.
#[derive(Debug, Clone)]
pub struct Context {
    pub settings: Arc<Settings>,
    pub database: Option<Arc<str>>,
    pub multi_statements: bool,
}

impl Settings {
    /// The server's defaults.
    pub fn new(charset: &str, sql_mode: &str, wait_timeout: Duration) -> Self {
        Self {
            assignments: BTreeMap::new(),
            id: 0,
            parse_id: 0,
            charset: Charset::from_name(charset),
            ansi_quotes: sql_mode.contains("ANSI_QUOTES"),
            reports_changes: false,
            wait_timeout,
            select_limit: usize::MAX,
            max_conditions: usize::MAX,
            auto_is_null: false,
            label: Label::UTF8MB4,
        }
    }

    /// The SQL of the value that the client gave a variable, if it did.
    pub fn assigned(&self, name: &str) -> Option<&str> {
        self.assignments.get(name).map(String::as_str)
    }

    /// Assigns `sql`, an expression that does not depend on the SQL session.
    pub fn assign(&mut self, name: &str, sql: String) {
        self.assignments.insert(name.to_owned(), sql);
        self.id = hash(self.assignments.iter());
        self.parse_id =
            hash(self.assignments.iter().filter(|(name, _)| PARSE_VARIABLES.contains(&name.as_str())));
    }

    /// Records the value that the server says a variable has.
    pub fn record(&mut self, name: &str, value: Option<&[u8]>) {
        let text = String::from_utf8_lossy(value.unwrap_or_default());
        let is_on = matches!(&*text, "1" | "ON");
        match name {
            "character_set_client" => self.charset = Charset::from_name(&text),
            "sql_mode" => self.ansi_quotes = text.contains("ANSI_QUOTES"),
            "wait_timeout" => self.wait_timeout = text.parse().map_or(self.wait_timeout, Duration::from_secs),
            "sql_select_limit" => self.select_limit = text.parse().unwrap_or(usize::MAX),
            "max_error_count" => self.max_conditions = text.parse().unwrap_or(usize::MAX),
            "sql_auto_is_null" => self.auto_is_null = is_on,
            STATE_TRACKER => self.reports_changes = is_on,
            _ => {}
        }
        let is_number =
            text.parse::<f64>().is_ok() && text.bytes().all(|b| b.is_ascii_digit() || b"-.".contains(&b));
        let sql = match value {
            None => "NULL".to_owned(),
            Some(_) if is_number => text.into_owned(),
            Some(value) => literal(value),
        };
        self.assign(name, sql);
    }

    /// These settings, parsing SQL as `other` does.
    pub fn parsing_like(&self, other: &Self) -> Self {
        let mut mixed = self.clone();
        for name in PARSE_VARIABLES {
            mixed.assign(name, other.assignments.get(name).map_or("DEFAULT", String::as_str).to_owned());
        }
        mixed
    }

    /// The statement that takes a connection from `current` (`None` after a login) to these settings.
    pub fn statement_from(&self, current: Option<&Self>) -> String {
        let had = |name: &str| current.and_then(|current| current.assignments.get(name));
        let undone = current.into_iter().flat_map(|current| current.assignments.keys());
        let undone =
            undone.filter(|name| !self.assignments.contains_key(*name)).map(|name| (name, "DEFAULT"));
        let names = self.assignments.get("character_set_results").filter(|value| value.starts_with(NAMES));
        // The exceptions may have been changed as a side effect: of `max_join_size`, of NAMES, and of selecting a database.
        let changed = self.assignments.iter().filter(|(name, value)| match name.as_str() {
            "sql_big_selects" if had("max_join_size") != self.assignments.get("max_join_size") => true,
            "character_set_client" => true,
            "character_set_results" | "collation_connection" if names.is_some() => !value.starts_with(NAMES),
            _ => had(name) != Some(value),
        });
        let mut statement = format!("SET SESSION {STATE_TRACKER}=1");
        statement.extend(names.into_iter().flat_map(|names| [",", names]));
        for (name, value) in undone.chain(changed.map(|(name, value)| (name, value.as_str()))) {
            if name != STATE_TRACKER {
                statement.extend([",", name, "=", value]);
            }
        }
        statement
    }
}

fn hash<'a>(assignments: impl Iterator<Item = (&'a String, &'a String)>) -> u64 {
    let text: String = assignments.flat_map(|(name, value)| [name, "=", value, ","]).collect();
    xxhash_rust::xxh3::xxh3_64(text.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_switch_undoes_what_the_next_client_did_not_set() {
        let defaults = Settings::new("latin1", "", Duration::MAX);
        let (mut a, mut b) = (defaults.clone(), defaults);
        a.record("time_zone", Some(b"+03:00"));
        a.record(STATE_TRACKER, Some(b"0"));
        b.record("sql_select_limit", Some(b"2"));
        b.record("sql_mode", Some(b""));
        b.record("character_set_results", None);
        assert_eq!(
            b.statement_from(Some(&a)),
            "SET SESSION session_track_state_change=1,time_zone=DEFAULT,character_set_results=NULL,\
             sql_mode=_utf8mb4 X'',sql_select_limit=2"
        );
    }
}
