//! What a command may do to the SQL session, from its tokens alone, so that it can be cached by fingerprint.
//!
//! The server's state-change tracker misses `SELECT @a:=1`, GET_LOCK, LOCK TABLES and anything before an
//! error, and cannot say what changed. This fills those gaps, and errs towards pinning.

use std::collections::HashSet;

use super::pins::Pins;

/// Statements that the gateway answers itself, or that end a pin.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Action {
    #[default]
    Run,
    /// Several statements in one command.
    Batch,
    Use,
    EndTransaction,
    EndXa,
    UnlockTables,
    ExplainScore,
    ShowQuota,
    ShowTopQueries,
    ShowConditions,
    GetDiagnostics,
    ShowProcesslist,
    Kill,
    /// Sets a password, or holds a statement that does.
    Password,
}

impl Action {
    /// Whether it frees what others may be waiting for.
    pub fn lets_go(self) -> bool {
        matches!(self, Self::EndTransaction | Self::EndXa | Self::UnlockTables | Self::Kill)
    }

    /// Whether it shows a tenant its own limits or use, which it needs most when it is banned.
    pub fn explains_limits(self) -> bool {
        matches!(self, Self::ShowQuota | Self::ShowTopQueries)
    }

    pub fn may_be_local(self) -> bool {
        use Action::*;
        matches!(
            self,
            ExplainScore
                | ShowQuota
                | ShowTopQueries
                | ShowConditions
                | GetDiagnostics
                | ShowProcesslist
                | Kill
                | Password
        )
    }
}

bitflags::bitflags! {
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub struct Traits: u32 {
        const USES_TABLES = 1;
        const CALLS_FUNCTIONS = 1 << 1;
        /// Runs statements that are not in its text.
        const OPAQUE = 1 << 2;
        /// Reads a [`SessionValue`].
        const READS_VALUES = 1 << 3;
        const USES_INSERT_ID = 1 << 4;
        const SETS_INSERT_ID = 1 << 5;
        const SETS_FOUND_ROWS = 1 << 6;
        /// FOUND_ROWS() may differ from the number of rows sent.
        const HIDES_ROWS = 1 << 7;
        const WAITS = 1 << 8;
        const TAKES_LOCK = 1 << 9;
        const RELEASES_LOCK = 1 << 10;
        const SAVEPOINT = 1 << 11;
        /// SET STATEMENT, which the server reports as a change of state although it undoes it.
        const OVERRIDES_VARIABLES = 1 << 12;
        const CHANGES_SCHEMA = 1 << 13;
        /// Alters or drops a database, which connections that use it do not notice.
        const CHANGES_DATABASE = 1 << 14;
        const SELECTS_DATABASE = 1 << 15;
        /// Defines a stored program or a view, whose body does not run now.
        const DEFINITION = 1 << 16;
        /// Does more than set variables and select a database.
        const NOT_ONLY_SETTINGS = 1 << 17;
        /// The same text from the same settings may give other settings next time.
        const VOLATILE = 1 << 18;
        /// FOR UPDATE, or a share lock.
        const LOCKS_ROWS = 1 << 19;
        /// SQL-level PREPARE or EXECUTE.
        const DYNAMIC = 1 << 20;
        const INSERTS = 1 << 21;
        const READS_FOUND_ROWS = 1 << 22;
        /// May read one of the server's process list tables.
        const READS_PROCESSES = 1 << 23;
    }
}

#[derive(Debug, Clone, Default)]
pub struct Effects {
    pub action: Action,
    pub pins: Pins,
    pub traits: Traits,
    /// The system variables to read back afterwards.
    pub variables: Vec<String>,
    /// The [`name_hash`] of every identifier, or `None` if there are too many.
    pub(super) names: Option<Vec<u32>>,
}

/// A collision only pins a client that need not have been.
pub fn name_hash(lower_case_name: &str) -> u32 {
    xxhash_rust::xxh3::xxh3_64(lower_case_name.as_bytes()) as u32
}

impl Effects {
    pub fn has(&self, traits: Traits) -> bool {
        self.traits.intersects(traits)
    }

    pub fn is_only_settings(&self) -> bool {
        !self.has(Traits::NOT_ONLY_SETTINGS)
    }

    pub fn mentions_any(&self, names: &HashSet<u32>) -> bool {
        !names.is_empty() && self.names.as_ref().is_none_or(|own| own.iter().any(|name| names.contains(name)))
    }

    pub fn heap_size(&self) -> usize {
        self.names.as_ref().map_or(0, Vec::len) * 4 + self.variables.len() * 64
    }
}
