//! Every error that fairgate itself sends to a client, in one table from which `docs/errors.md` is made.

use crate::history::{IncidentId, Measure, Quantity};
use crate::protocol::{ErrorPacket, Malformed};

/// Clients keep a message in 512 bytes, the last of them a NUL. This leaves room for an incident's id.
pub const MAX_MESSAGE: usize = 511 - "[incident 0123456789ab] ".len();

/// Whose fault an error is. It labels the metric and sets the log level.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Blame {
    User,
    Quota,
    Backend,
}

impl Blame {
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Quota => "quota",
            Self::Backend => "backend",
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Code {
    pub number: u16,
    pub sqlstate: &'static [u8; 5],
    pub name: &'static str,
    pub blame: Blame,
    pub meaning: &'static str,
    pub remedy: &'static str,
}

impl Code {
    /// `message` is for the client: it holds no address of the backend, no secret and nothing of another tenant.
    pub fn with(&'static self, message: impl Into<String>) -> Refusal {
        let mut message = message.into();
        message.truncate(message.floor_char_boundary(MAX_MESSAGE));
        Refusal { code: self, message, measure: None, incident: None }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    pub code: &'static Code,
    pub message: String,
    pub measure: Option<Box<Measure>>,
    /// Once it has been recorded.
    pub incident: Option<IncidentId>,
}

impl Refusal {
    /// Names the limit behind it, as the configuration spells it, with its value and the one that broke it.
    #[must_use]
    pub fn measured<Q: Quantity>(self, limit: &'static str, allowed: Q, measured: Q) -> Self {
        Self { measure: Some(Box::new(Measure::new(limit, allowed, measured))), ..self }
    }

    /// For one that is recorded as something other than a refusal, such as a kill.
    #[must_use]
    pub fn quoting(self, incident: IncidentId) -> Self {
        Self { incident: Some(incident), ..self }
    }

    /// What the client reads.
    pub fn text(&self) -> String {
        // The id comes first, since a message may end with a statement to copy.
        match self.incident {
            Some(id) => format!("[incident {id}] {}", self.message),
            None => self.message.clone(),
        }
    }

    pub fn packet(&self) -> ErrorPacket {
        ErrorPacket { code: self.code.number, sqlstate: *self.code.sqlstate, message: self.text().into() }
    }
}

impl From<Malformed> for Refusal {
    fn from(malformed: Malformed) -> Self {
        MALFORMED_PACKET.with(format!("Malformed communication packet: {}", malformed.0))
    }
}

macro_rules! codes {
    ($($name:ident $number:literal $sqlstate:literal $blame:ident $meaning:literal $remedy:literal;)+) => {
        $(pub static $name: Code = Code {
            number: $number,
            sqlstate: $sqlstate,
            name: stringify!($name),
            blame: Blame::$blame,
            meaning: $meaning,
            remedy: $remedy,
        };)+
        pub static CODES: &[&Code] = &[$(&$name),+];
    };
}

codes! {
    SELECT_ROWS 13001 b"42000" Quota "A SELECT would examine more than `max_select_rows`."
        "Narrow it, or add the index that the message names.";
    UPDATE_ROWS 13002 b"42000" Quota "An UPDATE would examine more than `max_update_rows`."
        "Update in batches by key range.";
    DELETE_ROWS 13003 b"42000" Quota "A DELETE would examine more than `max_delete_rows`."
        "Delete in batches, or use TRUNCATE.";
    BIG_ALTER 13004 b"42000" Quota "An ALTER TABLE would copy more than `max_alter_rows`, and `allow_big_alters` is off."
        "Ask the DBA.";
    BIG_INDEX 13005 b"42000" Quota "A CREATE INDEX would scan more than `max_alter_rows`, and `allow_big_alters` is off."
        "Ask the DBA.";
    TIME_SUM 13006 b"HY000" Quota "The tenant's running statements filled `time_sum` for all of `max_wait`, or `max_queued` already wait."
        "Retry later. Faster statements earn more concurrency.";
    SORT_ROWS 13007 b"42000" Quota "A statement would sort more than `max_sort_rows` without an index."
        "Add the index that the message names, or a LIMIT.";
    TABLE_ROWS 13008 b"HY000" Quota "The table holds `max_table_rows`." "Delete rows, or split the table.";
    TABLE_COUNT 13009 b"HY000" Quota "The database holds `max_tables`." "Drop a table.";
    STORAGE 13010 b"HY000" Quota "The tenant's databases hold `max_bytes`."
        "Drop tables, or delete rows and run OPTIMIZE TABLE.";
    CLIENT_CONNECTIONS 13011 b"08004" Quota "The tenant has `max_client_connections` open."
        "Close idle connections.";
    STATEMENT_RATE 13012 b"HY000" Quota "The tenant sends more than `statements_per_second`." "Retry shortly.";
    LOGIN_RATE 13013 b"08004" Quota "The tenant logs in more than `logins_per_second`." "Reuse connections.";
    JOB_WAIT 13014 b"HY000" Quota "The tenant's previous background job ran for all of `max_job_wait`."
        "Retry when it has ended.";
    DENIED 13015 b"42000" Quota "The DBA has denied the statement's fingerprint." "Ask the DBA.";
    FAIR_SHARE 13016 b"HY000" Quota "The server is busy, and the statement waited all of `max_wait` for the tenant's share of it, or `max_queued` already wait."
        "Retry later. Cheaper statements get a larger share.";
    UNINDEXED_ROWS 13017 b"42000" Quota "A statement would examine more than `max_unindexed_rows` with no usable index."
        "Run the CREATE INDEX in the message.";
    MEMORY 13018 b"HY001" Quota "The tenant's long commands, long data and prepared statements fill its share of the gateway's memory."
        "Send fewer long commands at once, and close unused statements.";
    RUNAWAY 13019 b"HY000" Quota "The statement worked for `runaway_time` and ten times its prediction, and was stopped as by KILL QUERY, or is like one that was."
        "Make it do less at once, or ask the DBA to allow its fingerprint.";
    THROTTLED 13020 b"HY000" Quota "A throttled statement waited all of `max_wait` behind the tenant's others, or `max_queued` already wait."
        "Retry later, and fix the statements that `SHOW TOP QUERIES` lists.";
    KV_DISABLED 13021 b"42000" Quota "The tenant has `kv_enabled` off, and came to the Redis or memcached port." "Ask the DBA.";
    KV_QUOTA 13022 b"HY000" Quota "The tenant's key-value store holds `max_kv_bytes` or `max_kv_records`."
        "Delete some, or ask the DBA. Earlier rows of the statement stay written.";
    KV_DISK_FULL 13023 b"HY000" Backend "The key-value store's disk is full." "Ask the DBA. Reading and deleting still work.";
    KV_UNAVAILABLE 13024 b"HY000" Backend "The key-value store is not available. The statement changed nothing."
        "Retry shortly.";
    KV_WRONG_KIND 13025 b"HY000" User "The key holds another kind of value, such as text where a board is wanted."
        "Use another name, or delete the key.";
    MIXED_ROUTES 13026 b"0A000" User "A statement, or a command of several, uses more than one of the `kv` schema, the `logs` schema and the server."
        "Send them apart.";
    KV_OUTCOME_UNKNOWN 13027 b"HY000" Backend "The key-value store failed amid a write, which may have been made, wholly or in part."
        "Read the rows before you repeat a statement that must not run twice.";
    LOGS_UNAVAILABLE 13028 b"HY000" Backend "The logstores are closed, their disk is full, or their storage failed. No answer was given, and no row stored."
        "Retry shortly, or ask the DBA.";
    LOG_QUEUE 13029 b"HY000" Quota "The tenant runs `max_log_queries`, and this one waited `max_log_wait`, or `max_log_queued` already wait."
        "Retry later.";
    LOG_MEMORY 13030 b"HY001" Quota "A log query needs more than is left of `max_log_memory` or `logstores.query_memory`."
        "Narrow its time range, group by less, or use the approximate aggregates.";
    LOG_INCOMPLETE 13031 b"HY000" Quota "A log query reached `max_log_time` or `max_log_scan_bytes`. With `partial_results` on, this is a warning."
        "Run it again: it goes on where it stopped.";
    LOG_OVERLOAD 13032 b"HY000" Quota "Log rows come faster than `log_bytes_per_second`, or than they can be indexed. None of these were stored."
        "Send them again shortly.";
    LOG_QUOTA 13033 b"HY000" Quota "The tenant's logstores hold `max_log_bytes`." "Shorten a TTL, drop a logstore, or ask the DBA.";
    LOG_OUTCOME_UNKNOWN 13034 b"HY000" Backend "The disk failed amid a write of log rows, which may or may not be stored."
        "Send them again, if a double row does less harm than a lost one.";
    LOGS_DISABLED 13035 b"42000" Quota "The tenant has `logs_enabled` off, and sent logs or a log query over HTTP." "Ask the DBA.";
    BACKEND_FAILED 13044 b"08S01" Backend "The connection to the server broke, or the server refused the gateway."
        "Reconnect. A write may or may not have been carried out; the gateway never repeats one.";
    BACKEND_TIMEOUT 13045 b"08S01" Backend "The server stopped answering." "As for 13044.";
    NO_BACKEND 13046 b"HY000" Backend "The server is down, or no backend connection came free within `max_wait`."
        "Retry; the statement did not run. End transactions and release locks sooner.";
    BANNED 13047 b"08004" Quota "The tenant is banned, by its slow-query quota or by the DBA. The connection is closed."
        "Wait until the time in the message, and fix the slow statements.";

    TOO_MANY_CONNECTIONS 1040 b"08004" Quota "The gateway has `mysql.max_connections` open." "Retry later.";
    BAD_HANDSHAKE 1043 b"08S01" User "The login packets break the protocol." "Check the client.";
    ACCESS_DENIED 1045 b"28000" User "The name, password or client address is wrong." "Check the login.";
    UNKNOWN_COMMAND 1047 b"08S01" User "The protocol has no such command." "Check the client.";
    NULL_VALUE 1048 b"23000" User "A `kv` column cannot be NULL." "Give it a value.";
    TABLE_EXISTS 1050 b"42S01" User "A logstore of that name exists." "Use IF NOT EXISTS.";
    AMBIGUOUS 1052 b"23000" User "Two tables of a log query have a column of that name." "Put the table's name in front.";
    UNKNOWN_COLUMN 1054 b"42S22" User "The `kv` table or the logstore has no such column." "See DESCRIBE.";
    UNGROUPED 1055 b"42000" User "A log query has a column outside its GROUP BY, or an aggregate where none may stand." "See the message.";
    INDEX_EXISTS 1061 b"42000" User "`kv.items` has an index of that name, or on that path." "See SHOW INDEX.";
    DUPLICATE 1062 b"23000" User "The `kv` key exists. Earlier rows of the statement stay written."
        "Use REPLACE or INSERT IGNORE; or ON DUPLICATE KEY UPDATE, unless the key holds another kind of value.";
    SYNTAX 1064 b"42000" User "A statement for the `kv` or `logs` schema cannot be parsed." "See the message.";
    NO_SUCH_INDEX 1091 b"42000" User "`kv.items` has no index of that name." "See SHOW INDEX.";
    NO_SUCH_CONNECTION 1094 b"HY000" User "KILL names no connection of this login." "See SHOW PROCESSLIST.";
    COLUMN_TWICE 1110 b"42000" User "An INSERT names a `kv` column twice." "Name it once.";
    READ_ONLY_LOGIN 1142 b"42000" User "A read-only login tried to change the key-value store, the cache or a logstore." "Use another login.";
    PASSWORD_NOT_SET 1133 b"28000" User "A new password is empty, too long, meant for another login, or could not be stored."
        "See the message.";
    VALUE_COUNT 1136 b"21S01" User "A row in `kv` or log SQL has more or fewer values than columns." "See the message.";
    UNKNOWN_TABLE 1146 b"42S02" User "The `kv` or `logs` schema has no such table." "See SHOW TABLES.";
    PACKET_TOO_LARGE 1153 b"08S01" User "A command is longer than `mysql.max_packet` or the server's `max_allowed_packet`."
        "Send less at once.";
    OUT_OF_ORDER 1156 b"08S01" User "A packet has the wrong sequence number." "Check the client.";
    CONTENDED 1205 b"HY000" User "Others changed a `kv` row each of the 1,000 times that the statement tried to." "Retry.";
    WRONG_ARGUMENT 1210 b"HY000" User "A function, LIMIT, JSON path, search or option in `kv` or log SQL has an unfit argument." "See the message.";
    NOT_SUPPORTED 1235 b"42000" User "The gateway does not carry this out, such as replication, shutdown or a join of `kv` tables."
        "Connect to the server directly, or write it as the message shows.";
    SEVERAL_ROWS 1242 b"21000" User "A subquery in `kv` or log SQL gives more than one row." "Narrow it.";
    UNKNOWN_STATEMENT 1243 b"HY000" User "No prepared statement has this id." "Prepare it again.";
    OUT_OF_RANGE 1264 b"22003" User "A number does not fit its `kv` column." "See the message.";
    NOT_A_NUMBER 1292 b"22007" User "Arithmetic in `kv` SQL met a text that is no number." "Filter such rows out.";
    UNKNOWN_FUNCTION 1305 b"42000" User "Log SQL has no such function." "See its list of functions.";
    INTERRUPTED 1317 b"70100" User "KILL QUERY ended the statement's wait, or its work on the `kv` or `logs` schema." "None.";
    MISSING_VALUE 1364 b"HY000" User "An INSERT leaves out a `kv` column that has no default." "Give it a value.";
    WRONG_VALUE 1366 b"22007" User "A value is not of the kind that its `kv` or log column holds, or a log row is past its TTL." "See the message.";
    TOO_LONG 1406 b"22001" User "A key, value or command is over a limit of the key-value store or of logstores." "See the message.";
    NO_CURSOR 1421 b"HY000" User "The prepared statement has no open cursor." "Execute it first.";
    TOO_MANY_STATEMENTS 1461 b"42000" User "The connection has 16,382 prepared statements, or the tenant 1,000 open cursors and SQL-level ones." "Close unused ones.";
    OVERFLOW 1690 b"22003" User "A number in `kv` or log SQL does not fit its type. Nothing was changed." "None.";
    READ_ONLY 1792 b"25006" User "A `kv` or log write came inside a READ ONLY transaction." "End the transaction first.";
    MALFORMED_PACKET 1835 b"HY000" User "A command is cut short or inconsistent." "Check the client.";
    TLS_REQUIRED 3159 b"HY000" User "The tenant has `require_tls`, and the connection is in plain text. It is closed."
        "Connect with TLS, or through the Unix socket.";
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;

    #[test]
    fn a_message_fits_and_stays_text() {
        assert_eq!(DENIED.with("é".repeat(300)).message, "é".repeat(243));
        assert_eq!(DENIED.with("e".repeat(600)).quoting(IncidentId::random()).packet().message.len(), 511);
    }

    /// Set UPDATE_DOCS=1 to rewrite the page.
    #[test]
    fn the_reference_page_is_current() {
        let mut page = String::from(
            "# Errors\n\nThe errors that fairgate makes itself. All others are the server's, unchanged. \
             A refused statement did not run, and\nleaves the connection and its transaction usable, \
             unless its SQLSTATE starts with `08`. Names in `code` are\n[limits and settings](configuration.md). \
             A message that starts with `[incident ID]` has been\n[recorded](why.md). \
             This page is generated from `gateway/src/error.rs`.\n\n\
             | Code | SQLSTATE | Meaning | What to do |\n| --- | --- | --- | --- |\n",
        );
        for code in CODES {
            let sqlstate = String::from_utf8_lossy(code.sqlstate);
            writeln!(page, "| {} | {sqlstate} | {} | {} |", code.number, code.meaning, code.remedy).unwrap();
        }
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/errors.md");
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, &page).unwrap();
        }
        assert_eq!(std::fs::read_to_string(path).unwrap(), page);
    }
}
