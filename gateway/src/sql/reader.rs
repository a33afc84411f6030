//! Finds a command's [`Effects`] in its tokens. It knows no grammar beyond the first words of a statement.

use std::collections::HashSet;

use fairgate_scorer::{Kind, Syntax, Token, TokenKind, split_statements};

use super::effects::{Action, Effects, Traits, name_hash};
use super::pins::Pins;
use super::substitute::SessionValue;
use super::{Tokens, set};

/// Past this many distinct identifiers, a command is taken to mention every name.
const MAX_NAMES: usize = 4096;

impl Effects {
    pub fn of(sql: &[u8], syntax: Syntax) -> Self {
        let mut reader = Reader::default();
        let parts = split_statements(sql, syntax);
        for part in &parts {
            reader.statement(&sql[part.clone()], syntax);
        }
        match parts.len() {
            0 => reader.effects.traits |= Traits::NOT_ONLY_SETTINGS,
            1 => {}
            _ => {
                reader.effects.action = Action::Batch;
                reader.effects.traits |= Traits::VOLATILE | Traits::HIDES_ROWS;
            }
        }
        if super::password::is_set_in(sql, syntax) || super::password::is_log_switch(sql, syntax) {
            reader.effects.action = Action::Password;
        }
        reader.finish()
    }

    /// The effects of running a stored program's body. `variables` are the names of the system variables.
    pub fn of_body(body: &[u8], syntax: Syntax, variables: &HashSet<String>) -> Self {
        let mut reader = Reader::default();
        reader.scan(Tokens::new(body, syntax));
        let mut tokens = Tokens::new(body, syntax);
        let mut may_be_target = false;
        while let Some(token) = tokens.next() {
            let is_assigned = may_be_target
                && matches!(tokens.peek_kind(0), Some(TokenKind::Assign | TokenKind::Symbol(b'=')));
            let leaves_state = match token.kind {
                TokenKind::UserVariable => true,
                TokenKind::SystemVariable => is_assigned,
                TokenKind::Word => {
                    let word = tokens.lower(token);
                    matches!(&*word, "temporary" | "prepare" | "execute" | "session" | "xa" | "get_lock")
                        || is_assigned && variables.contains(&word)
                }
                _ => false,
            };
            if leaves_state {
                reader.effects.pins |= Pins::STORED_PROGRAM;
            }
            may_be_target = token.is(body, "SET") || token.kind == TokenKind::Symbol(b',');
        }
        reader.finish()
    }
}

#[derive(Default)]
struct Reader {
    effects: Effects,
    names: HashSet<u32>,
}

impl Reader {
    fn finish(self) -> Effects {
        let names = (self.names.len() <= MAX_NAMES).then(|| self.names.into_iter().collect());
        Effects { names, ..self.effects }
    }

    fn statement(&mut self, sql: &[u8], syntax: Syntax) {
        let mut tokens = Tokens::new(sql, syntax);
        if tokens.is_any(0, &["SET"]) && tokens.is_any(1, &["STATEMENT"]) {
            self.effects.traits |= Traits::OVERRIDES_VARIABLES | Traits::NOT_ONLY_SETTINGS;
            while tokens.next().is_some_and(|token| !token.is(sql, "FOR")) {}
        }
        let kind = Kind::of(sql, syntax);
        self.effects.traits |= match kind {
            Kind::Insert | Kind::Update | Kind::Delete | Kind::Load => {
                Traits::USES_TABLES | Traits::USES_INSERT_ID
            }
            Kind::Call => OPAQUE,
            Kind::Select | Kind::Other => Traits::empty(),
            Kind::CreateTable if tokens.is_any(1, &["TEMPORARY"]) => Traits::USES_TABLES,
            Kind::OtherDdl if tokens.is_any(1, &["TEMPORARY"]) => Traits::USES_TABLES,
            _ => Traits::USES_TABLES | Traits::CHANGES_SCHEMA,
        };
        let start = tokens.peek(0).map_or(sql.len(), |token| token.start);
        if !self.opening(&mut tokens) {
            return;
        }
        // The opening may have consumed tokens that matter to the scan.
        let mut tokens = Tokens::new(sql, syntax);
        while tokens.peek(0).is_some_and(|token| token.start < start) {
            tokens.next();
        }
        self.scan(tokens);
    }

    /// Reads what the first words tell. Returns whether the rest runs now, and so needs scanning.
    fn opening(&mut self, tokens: &mut Tokens<'_>) -> bool {
        let Some(first) = tokens.next() else { return false };
        let verb = tokens.lower(first);
        let effects = &mut self.effects;
        if verb != "set" && verb != "use" {
            effects.traits |= Traits::NOT_ONLY_SETTINGS;
        }
        let is_label = tokens.is_symbol(0, b':') || first.kind == TokenKind::Symbol(b'<');
        match &*verb {
            "set" => set::read(tokens, effects),
            "use" => {
                effects.action = Action::Use;
                effects.traits |= Traits::SELECTS_DATABASE;
            }
            "commit" | "rollback" => {
                tokens.take_any(&["WORK"]);
                if !tokens.is_any(0, &["TO"]) {
                    effects.action = Action::EndTransaction;
                }
                // RELEASE closes the connection, which must then reach no other client.
                let sql = tokens.sql;
                if tokens.any(|token| token.is(sql, "RELEASE")) {
                    effects.pins |= Pins::UNEXPLAINED;
                }
            }
            "table" => effects.traits |= Traits::SETS_FOUND_ROWS,
            "savepoint" => effects.traits |= Traits::SAVEPOINT,
            "xa" if tokens.is_any(0, &["COMMIT", "ROLLBACK"]) => effects.action = Action::EndXa,
            "xa" if tokens.is_any(0, &["START", "BEGIN"]) => effects.pins |= Pins::XA,
            "lock" if tokens.is_any(0, &["INSTANCE"]) => effects.pins |= Pins::UNEXPLAINED,
            "lock" => {
                effects.pins |= Pins::TABLE_LOCK;
                effects.traits |= Traits::USES_TABLES;
            }
            "unlock" if tokens.is_any(0, &["TABLE", "TABLES"]) => effects.action = Action::UnlockTables,
            "backup" => effects.pins |= Pins::UNEXPLAINED,
            "flush" => {
                while let Some(token) = tokens.next() {
                    match &*tokens.lower(token) {
                        "lock" | "export" => effects.pins |= Pins::TABLE_LOCK,
                        "status" => effects.pins |= Pins::COUNTERS,
                        _ => {}
                    }
                }
            }
            "handler" => effects.pins |= Pins::HANDLER,
            "prepare" | "execute" => {
                effects.pins |= Pins::SQL_PREPARE;
                effects.traits |= if verb == "execute" { OPAQUE } else { Traits::USES_TABLES };
                effects.traits |= Traits::DYNAMIC | Traits::READS_VALUES;
            }
            "deallocate" | "drop" if tokens.is_any(0, &["PREPARE"]) => {
                effects.traits |= Traits::DYNAMIC | Traits::USES_TABLES
            }
            "call" | "get" => {
                if verb == "get" {
                    effects.action = Action::GetDiagnostics;
                }
                // Any user variable here may be assigned to.
                if tokens.any(|token| token.kind == TokenKind::UserVariable) {
                    effects.pins |= Pins::USER_VARIABLE;
                }
            }
            "kill" => effects.action = Action::Kill,
            "show" => return show(tokens, effects),
            "explain" | "describe" | "desc" => {
                effects.traits |= Traits::USES_TABLES | Traits::SETS_FOUND_ROWS;
                let is_statement = tokens.is_any(1, SCORED) || tokens.is_symbol(1, b'(');
                if verb == "explain" && tokens.is_any(0, &["SCORE"]) && is_statement {
                    effects.action = Action::ExplainScore;
                    return false;
                }
            }
            "create" | "alter" | "drop" => return definition(tokens, effects),
            "begin" if tokens.is_at_end() || tokens.is_any(0, &["WORK"]) => {}
            _ if is_label || COMPOUND.contains(&&*verb) => {
                effects.pins |= Pins::STORED_PROGRAM;
                effects.traits |= OPAQUE | Traits::CHANGES_SCHEMA;
            }
            _ => {}
        }
        true
    }

    /// Finds what matters wherever it stands.
    fn scan(&mut self, mut tokens: Tokens<'_>) {
        let sql = tokens.sql;
        let is_load = tokens.is_any(0, &["LOAD"]);
        let mut after_into = false;
        while let Some(token) = tokens.next() {
            if let Some((value, _)) = SessionValue::at(token, &mut tokens) {
                self.effects.traits |= Traits::READS_VALUES;
                if value == SessionValue::FoundRows {
                    self.effects.traits |= Traits::READS_FOUND_ROWS;
                }
            }
            match token.kind {
                TokenKind::UserVariable
                    if is_load || after_into || tokens.peek_kind(0) == Some(TokenKind::Assign) =>
                {
                    self.effects.pins |= Pins::USER_VARIABLE;
                }
                TokenKind::SystemVariable => {
                    self.effects.traits |= match &*tokens.variable(token).1 {
                        "identity" | "last_insert_id" => Traits::USES_INSERT_ID,
                        // Like DATABASE(), these depend on the current database.
                        "character_set_database" | "collation_database" => Traits::CALLS_FUNCTIONS,
                        _ => Traits::empty(),
                    };
                }
                TokenKind::Word | TokenKind::QuotedName => self.word(token, &mut tokens),
                _ => {}
            }
            after_into = token.is(sql, "INTO");
        }
    }

    fn word(&mut self, token: Token, tokens: &mut Tokens<'_>) {
        let word = tokens.lower(token);
        if self.names.len() <= MAX_NAMES {
            self.names.insert(name_hash(&word));
        }
        let is_call = tokens.is_symbol(0, b'(');
        let Effects { pins, traits, .. } = &mut self.effects;
        if is_call {
            *traits |= Traits::CALLS_FUNCTIONS;
        }
        match (&*word, is_call) {
            ("select", _) => *traits |= Traits::SETS_FOUND_ROWS,
            ("from", _) if !tokens.is_any(0, &["DUAL"]) => *traits |= Traits::USES_TABLES,
            ("update" | "share", _) => *traits |= Traits::LOCKS_ROWS,
            ("insert" | "replace", false) => *traits |= Traits::INSERTS,
            ("table", _) => *traits |= Traits::USES_TABLES,
            ("sql_calc_found_rows" | "offset" | "into" | "union" | "except" | "intersect", _) => {
                *traits |= Traits::HIDES_ROWS
            }
            ("limit", _) if tokens.is_symbol(1, b',') => *traits |= Traits::HIDES_ROWS,
            ("last_insert_id", true) if tokens.is_symbol(1, b')') => *traits |= Traits::USES_INSERT_ID,
            ("last_insert_id", true) => *traits |= Traits::USES_INSERT_ID | Traits::SETS_INSERT_ID,
            ("processlist", false) => *traits |= Traits::READS_VALUES | Traits::READS_PROCESSES,
            ("sleep", true) => *traits |= Traits::WAITS,
            ("get_lock", true) => *traits |= Traits::WAITS | Traits::TAKES_LOCK,
            ("release_lock" | "release_all_locks", true) => *traits |= Traits::RELEASES_LOCK,
            ("nextval" | "setval", _) => *pins |= Pins::SEQUENCE,
            ("next", _) if tokens.is_any(0, &["VALUE"]) => *pins |= Pins::SEQUENCE,
            ("session_status" | "optimizer_trace", _) => *pins |= Pins::COUNTERS,
            _ => {}
        }
    }
}

const OPAQUE: Traits = Traits::OPAQUE
    .union(Traits::USES_TABLES)
    .union(Traits::USES_INSERT_ID)
    .union(Traits::SETS_INSERT_ID)
    .union(Traits::SETS_FOUND_ROWS)
    .union(Traits::HIDES_ROWS);

pub(super) const COMPOUND: &[&str] = &["begin", "declare", "if", "case", "loop", "while", "repeat", "for"];

/// What may follow EXPLAIN SCORE. Anything else describes a table called `score`.
const SCORED: &[&str] = &[
    "SELECT", "WITH", "INSERT", "REPLACE", "UPDATE", "DELETE", "ALTER", "CREATE", "OPTIMIZE", "CHECK", "SET",
    "ANALYZE", "CALL", "DO", "LOAD", "DROP",
];

fn show(tokens: &mut Tokens<'_>, effects: &mut Effects) -> bool {
    if tokens.is_any(0, &["WARNINGS", "ERRORS", "COUNT"]) {
        effects.action = Action::ShowConditions;
        return false;
    }
    tokens.take_any(&["FULL", "SESSION", "LOCAL"]);
    if tokens.take_any(&["QUOTA"]) && tokens.is_at_end() {
        effects.action = Action::ShowQuota;
    } else if tokens.take_any(&["TOP"]) && tokens.take_any(&["QUERIES"]) && tokens.is_at_end() {
        effects.action = Action::ShowTopQueries;
    } else if tokens.take_any(&["PROCESSLIST"]) && tokens.is_at_end() {
        effects.action = Action::ShowProcesslist;
    } else if tokens.is_any(0, &["STATUS", "PROFILE", "PROFILES"]) {
        effects.pins |= Pins::COUNTERS;
    }
    // Most SHOW statements are queries on information_schema.
    effects.traits |= Traits::USES_TABLES;
    if !tokens.is_any(0, &["CREATE", "GRANTS"]) {
        effects.traits |= Traits::SETS_FOUND_ROWS;
    }
    true
}

/// Reads CREATE, ALTER or DROP up to the kind of object. Returns whether the rest runs now.
fn definition(tokens: &mut Tokens<'_>, effects: &mut Effects) -> bool {
    while let Some(token) = tokens.next() {
        if token.kind != TokenKind::Word {
            continue;
        }
        match &*tokens.lower(token) {
            "temporary" => effects.pins |= Pins::TEMPORARY_TABLE,
            "database" | "schema" => {
                effects.traits |= Traits::CHANGES_DATABASE | Traits::SELECTS_DATABASE;
                break;
            }
            "procedure" | "function" | "trigger" | "event" | "view" | "package" => {
                effects.traits |= Traits::DEFINITION;
                return false;
            }
            "table" | "tables" | "index" | "sequence" | "user" | "role" => break,
            _ => {}
        }
    }
    true
}

#[cfg(test)]
#[path = "reader_tests.rs"]
mod tests;
