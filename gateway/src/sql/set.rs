//! Reads which variables a SET assigns. Their values are read back from the server, never worked out here.

use fairgate_scorer::TokenKind;

use super::Tokens;
use super::effects::{Effects, Traits};
use super::pins::Pins;
use super::settings::CHARSET_VARIABLES;

/// More variables than any server has in one SET means repeats or mistakes.
const MAX_VARIABLES: usize = 1000;

/// Built-in functions whose result depends on their arguments alone.
const PURE_FUNCTIONS: &[&str] =
    &["concat", "concat_ws", "replace", "if", "ifnull", "nullif", "coalesce", "trim", "least", "greatest"];

/// Reads what follows SET.
pub fn read(tokens: &mut Tokens<'_>, effects: &mut Effects) {
    if tokens.is_any(0, &["PASSWORD", "DEFAULT", "ROLE", "RESOURCE"]) {
        effects.traits |= Traits::NOT_ONLY_SETTINGS;
        if tokens.is_any(0, &["ROLE", "RESOURCE"]) {
            effects.pins |= Pins::ROLE;
        }
        return;
    }
    let mut is_global = false;
    while !tokens.is_at_end() {
        let is_scoped = tokens.is_any(0, &["SESSION", "LOCAL", "GLOBAL", "PERSIST", "PERSIST_ONLY"]);
        if is_scoped {
            is_global = !tokens.is_any(0, &["SESSION", "LOCAL"]);
            tokens.next();
        }
        let Some(target) = tokens.next() else { return };
        let (scope, name) = match target.kind {
            TokenKind::SystemVariable => tokens.variable(target),
            _ => (String::new(), tokens.lower(target)),
        };
        let is_bare = target.kind == TokenKind::SystemVariable && scope.is_empty();
        match (target.kind, &*name) {
            (TokenKind::UserVariable, _) => effects.pins |= Pins::USER_VARIABLE,
            (TokenKind::Word, "names" | "character" | "charset" | "char") => add(effects, &CHARSET_VARIABLES),
            (TokenKind::Word, "transaction") => {
                match (is_scoped, is_global) {
                    (false, _) => effects.pins |= Pins::NEXT_TRANSACTION,
                    (true, false) => add(effects, &["tx_isolation", "tx_read_only"]),
                    (true, true) => effects.traits |= Traits::VOLATILE,
                }
                return;
            }
            (TokenKind::SystemVariable, _) if !matches!(&*scope, "" | "session" | "local") => {
                effects.traits |= Traits::VOLATILE;
            }
            (TokenKind::Word | TokenKind::QuotedName, _) if is_global => effects.traits |= Traits::VOLATILE,
            (_, name) => assign(effects, name, is_bare),
        }
        value(tokens, &name, effects);
    }
}

fn assign(effects: &mut Effects, name: &str, is_bare: bool) {
    match name {
        // `@@tx_isolation` with no scope means the next transaction only.
        "tx_isolation" | "tx_read_only" | "transaction_isolation" | "transaction_read_only" if is_bare => {
            effects.pins |= Pins::NEXT_TRANSACTION;
        }
        "transaction_isolation" => add(effects, &["tx_isolation"]),
        "transaction_read_only" => add(effects, &["tx_read_only"]),
        // Of two variables that change each other, the one that says more is replayed.
        "character_set_connection" => add(effects, &["collation_connection"]),
        "character_set_server" => add(effects, &["collation_server"]),
        "storage_engine" => add(effects, &["default_storage_engine"]),
        "max_join_size" => add(effects, &["max_join_size", "sql_big_selects"]),
        "last_insert_id" | "identity" => {
            effects.traits |= Traits::USES_INSERT_ID | Traits::SETS_INSERT_ID | Traits::VOLATILE;
        }
        "profiling" | "optimizer_trace" => effects.pins |= Pins::COUNTERS,
        // These are used up by later statements, follow the database, or do not read back as they were set.
        "timestamp"
        | "insert_id"
        | "rand_seed1"
        | "rand_seed2"
        | "pseudo_thread_id"
        | "gtid_next"
        | "gtid_seq_no"
        | "character_set_database"
        | "collation_database"
        | "system_versioning_asof"
        | "completion_type"
        | "default_master_connection"
        | "debug_sync"
        | "resultset_metadata" => effects.pins |= Pins::VARIABLE,
        name if name.len() <= 64 && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_') => {
            add(effects, &[name]);
        }
        _ => effects.pins |= Pins::VARIABLE,
    }
}

fn add(effects: &mut Effects, names: &[&str]) {
    for name in names {
        if effects.variables.len() == MAX_VARIABLES {
            effects.pins |= Pins::VARIABLE;
        } else if !effects.variables.iter().any(|known| known == name) {
            effects.variables.push((*name).to_owned());
        }
    }
}

/// Reads up to the next assignment.
fn value(tokens: &mut Tokens<'_>, target: &str, effects: &mut Effects) {
    let (mut depth, mut after_dot, mut has_call) = (0_usize, false, false);
    while let Some(token) = tokens.next() {
        let is_qualified = std::mem::replace(&mut after_dot, token.kind == TokenKind::Symbol(b'.'));
        match token.kind {
            TokenKind::Symbol(b',') if depth == 0 => return,
            TokenKind::Symbol(b'(') => depth += 1,
            TokenKind::Symbol(b')') => depth = depth.saturating_sub(1),
            TokenKind::UserVariable if has_call => {
                effects.traits |= Traits::VOLATILE | Traits::NOT_ONLY_SETTINGS
            }
            TokenKind::UserVariable | TokenKind::Placeholder => effects.traits |= Traits::VOLATILE,
            TokenKind::SystemVariable if tokens.variable(token).1 != target => {
                effects.traits |= Traits::VOLATILE
            }
            TokenKind::Word | TokenKind::QuotedName => {
                let word = tokens.lower(token);
                let is_built_in =
                    token.kind == TokenKind::Word && !is_qualified && PURE_FUNCTIONS.contains(&&*word);
                // Patterns, and functions of a long user variable, can take any time.
                has_call |= is_built_in;
                if token.kind == TokenKind::Word && ["like", "rlike", "regexp"].contains(&&*word) {
                    effects.traits |= Traits::NOT_ONLY_SETTINGS;
                }
                if word == "select" || tokens.is_symbol(0, b'(') && !is_built_in {
                    // A stored function could hide its own changes behind this statement's.
                    effects.traits |= Traits::NOT_ONLY_SETTINGS;
                    effects.pins |= if effects.pins.is_empty() { Pins::VARIABLE } else { Pins::empty() };
                }
            }
            _ => {}
        }
    }
}
