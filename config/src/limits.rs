//! What a plan allows. One list defines the resolved limits, their overrides and the defaults.

use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::advice::{advise, check_no_months};
use crate::bounds::{Bounded, InvalidValue, MILLISECOND, at_least, between};
use crate::{List, Network};

/// What a layer of isolation does about a statement that breaks its limits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Off,
    /// Counts and logs what `enforce` would have done.
    Observe,
    /// Paces what `enforce` would have refused or banned. Only layers 1 and 3 have it.
    Throttle,
    Enforce,
}

impl Bounded for Mode {}
impl Bounded for String {}
impl Bounded for List<Network> {}

macro_rules! limits {
    ($(
        $(#[doc = $doc:literal])+
        $name:ident: $type:ty = $default:expr $(, min $min:expr)? $(, with $with:literal)?;
    )+) => {
        /// Every limit of one tenant: its plan's, with its own overrides applied.
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct Limits {
            $($(#[doc = $doc])+ $(#[serde(with = $with)])? pub $name: $type,)+
        }

        /// The limits that a plan or a tenant sets for itself.
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
        #[serde(deny_unknown_fields, default)]
        pub struct LimitOverrides {
            $(
                $(#[doc = $doc])+
                #[serde(skip_serializing_if = "Option::is_none" $(, with = $with)?)]
                pub $name: Option<$type>,
            )+
        }

        impl Default for Limits {
            fn default() -> Self {
                Self { $($name: $default,)+ }
            }
        }

        impl Limits {
            /// Each limit's key and description.
            pub const KEYS: &[(&str, &str)] = &[$((stringify!($name), concat!($($doc),+)),)+];

            #[must_use]
            pub fn with(&self, overrides: &LimitOverrides) -> Self {
                Self { $($name: overrides.$name.as_ref().unwrap_or(&self.$name).clone(),)+ }
            }
        }

        impl LimitOverrides {
            pub(crate) fn validate(&self) -> Result<(), InvalidValue> {
                $(if let Some(value) = &self.$name {
                    value.clone().check_ceiling(stringify!($name))?;
                    $(at_least(stringify!($name), *value, $min)?;)?
                })+
                self.validate_choices()
            }
        }
    };
}

limits! {
    /// Layer 1: scores each statement before it runs, and refuses one that scores under 60.
    prejudge_mode: Mode = Mode::Enforce;
    /// Layer 2: limits the concurrent execution time sum, and runs background jobs one at a time.
    time_sum_mode: Mode = Mode::Enforce;
    /// Layer 3: bans a tenant that exceeds its slow-query quota.
    slow_quota_mode: Mode = Mode::Enforce;
    /// Layer 4: gives each tenant a fair share of the server while others want it too.
    share_mode: Mode = Mode::Enforce;
    /// The limits on table rows, tables, bytes, key-value records and log bytes.
    size_mode: Mode = Mode::Enforce;
    /// The limits on statement rate, login rate, log rate and client connections.
    rate_mode: Mode = Mode::Enforce;

    /// Rows that a SELECT may examine.
    max_select_rows: u64 = 1_000_000, min 1;
    /// Rows that an UPDATE may examine.
    max_update_rows: u64 = 1_000_000, min 1;
    /// Rows that a DELETE may examine.
    max_delete_rows: u64 = 1_000_000, min 1;
    /// Rows that a statement may examine with no usable index.
    max_unindexed_rows: u64 = 200_000, min 1;
    /// Rows that a statement may sort without an index, unless the sort is measured to be cheap.
    max_sort_rows: u64 = 65_536, min 1;
    /// Rows of a table above which an ALTER TABLE or CREATE INDEX that copies or scans it is a background job.
    max_alter_rows: u64 = 500_000;
    /// Whether such an ALTER TABLE or CREATE INDEX may run at all.
    allow_big_alters: bool = true;
    /// A statement that passed is stopped once it has worked for this long, and for ten times its prediction.
    runaway_time: Duration = Duration::from_secs(10), min MILLISECOND, with "humantime_serde";

    /// Rows in a table above which inserts into it are refused.
    max_table_rows: u64 = 10_000_000;
    /// Tables in a database.
    max_tables: u64 = 512;
    /// Data and index bytes in all of the tenant's databases above which growing writes are refused.
    max_bytes: ByteSize = ByteSize::gib(5), with "crate::size";

    /// The budget for the summed execution times of the statements running at once.
    time_sum: Duration = Duration::from_secs(10), min MILLISECOND, with "humantime_serde";
    /// Statements that may wait at once, for the time sum, for the fair share or for the background job slot.
    max_queued: u32 = 1_000, min 1;
    /// How long a statement waits for the time sum, for the fair share or for a backend connection before it is refused.
    max_wait: Duration = Duration::from_secs(10), min MILLISECOND, with "humantime_serde";
    /// How long a background job waits for the tenant's previous one.
    max_job_wait: Duration = Duration::from_secs(3600), min MILLISECOND, with "humantime_serde";

    /// A statement that works for longer than this is slow.
    slow_threshold: Duration = Duration::from_secs(1), min MILLISECOND, with "humantime_serde";
    /// The window in which slow statements are counted.
    slow_window: Duration = Duration::from_secs(60), min MILLISECOND, with "humantime_serde";
    /// Slow statements allowed in the window; one more brings a ban.
    max_slow_statements: u32 = 10;
    /// Summed time of slow statements allowed in the window.
    max_slow_time: Duration = Duration::from_secs(30), min MILLISECOND, with "humantime_serde";
    /// How long an automatic ban lasts.
    ban_duration: Duration = Duration::from_secs(300), min MILLISECOND, with "humantime_serde";

    /// The tenant's share of a busy server, relative to the others', from 1 to 1,000.
    weight: u32 = 10, min 1;

    /// Client connections open at once, on each of the MySQL, Redis and memcached ports.
    max_client_connections: u32 = 2_000, min 1;
    /// Backend connections held at once, pinned ones included. Applies in every mode.
    max_backend_connections: u32 = 100, min 1;
    /// Statements, Redis commands and memcached commands a second, with bursts of as many.
    statements_per_second: u32 = 5_000_000, min 1;
    /// Logins a second, with bursts of as many.
    logins_per_second: u32 = 20_000, min 1;
    /// How long a client may sit idle in an open transaction before it is disconnected.
    idle_transaction_timeout: Duration = Duration::from_secs(600), min MILLISECOND, with "humantime_serde";
    /// Whether clients share backend connections. If not, each keeps its own from its first statement on.
    pooling: bool = true;

    /// Whether clients must use TLS or the Unix socket. Applies in every mode.
    require_tls: bool = false;
    /// The networks that clients may log in from, such as `10.0.0.0/8`; with none, any. Applies in every mode.
    allowed_networks: List<Network> = List::default();
    /// Whether cheap reads that several clients have ready at once may go to the server in one write.
    batch_reads: bool = true;

    /// Whether the tenant has the key-value store: the `kv` schema and the Redis and memcached ports.
    kv_enabled: bool = true;
    /// The name under which SQL reaches the key-value store. A real database of that name wins.
    kv_schema: String = "kv".to_owned();
    /// Bytes of keys and values in the key-value store above which growing writes are refused.
    max_kv_bytes: ByteSize = ByteSize::gib(100), with "crate::size";
    /// Keys, hash fields and board members in the key-value store above which new ones are refused.
    max_kv_records: u64 = 1_000_000_000;
    /// Memory for the tenant's cache, past which the entries unused for longest give way. Applies in every mode.
    cache_bytes: ByteSize = ByteSize::mib(64), with "crate::size";

    /// Whether the tenant has logstores: the `logs` schema, and the HTTP routes for logs.
    logs_enabled: bool = true;
    /// The name under which SQL reaches the logstores. A real database of that name wins.
    logs_schema: String = "logs".to_owned();
    /// Bytes in the segments of all its logstores above which writes are refused.
    max_log_bytes: ByteSize = ByteSize::gib(100), with "crate::size";
    /// Log rows a second, by their size in memory, with bursts of as much.
    log_bytes_per_second: ByteSize = ByteSize::gib(1), min ByteSize::kib(1), with "crate::size";
    /// Log queries that run at once. This limit and those below apply in every mode.
    max_log_queries: u32 = 8, min 1;
    /// Log queries that wait for their turn.
    max_log_queued: u32 = 2_000, min 1;
    /// How long a log query waits for its turn, and an INSERT for room, before it is refused.
    max_log_wait: Duration = Duration::from_secs(60), min MILLISECOND, with "humantime_serde";
    /// Memory for the groups, sorts and joins of all its log queries.
    max_log_memory: ByteSize = ByteSize::mib(512), min ByteSize::mib(1), with "crate::size";
    /// The time on all threads after which a log query reads no further rows.
    max_log_time: Duration = Duration::from_secs(60), min MILLISECOND, with "humantime_serde";
    /// The bytes of values after which it reads no further rows.
    max_log_scan_bytes: ByteSize = ByteSize::gib(100), with "crate::size";
}

const MAX_WEIGHT: u32 = 1_000;

fn is_schema_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|letter: char| letter.is_ascii_lowercase())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && !["information_schema", "performance_schema", "mysql", "sys"].contains(&name)
}

impl LimitOverrides {
    fn validate_choices(&self) -> Result<(), InvalidValue> {
        let is_misplaced = |(key, value): &(&String, &Value)| {
            key.ends_with("_mode") && *value == "throttle" && !Limits::THROTTLING.contains(&key.as_str())
        };
        if let Some((key, _)) = self.to_map().iter().find(is_misplaced) {
            let problem = "only prejudge_mode and slow_quota_mode can be \"throttle\"";
            return Err(InvalidValue::new(key, problem));
        }
        let schemas = [("kv_schema", &self.kv_schema), ("logs_schema", &self.logs_schema)];
        if let Some((key, _)) =
            schemas.iter().find(|(_, name)| name.as_deref().is_some_and(|name| !is_schema_name(name)))
        {
            let problem =
                "must be 1 to 64 of a-z, 0-9 and _, start with a letter, and not name a system schema";
            return Err(InvalidValue::new(key, problem));
        }
        self.weight.map_or(Ok(()), |weight| between("weight", weight, 1, MAX_WEIGHT))
    }

    /// These overrides with `changes` applied. A null removes an override.
    pub fn patched(&self, changes: &Map<String, Value>) -> Result<Self, InvalidValue> {
        let mut values = self.to_map();
        for (key, value) in changes {
            if let Some(option) =
                [("plan", "--plan"), ("password", "--password-stdin")].iter().find(|(name, _)| name == key)
            {
                return Err(InvalidValue::new(key, format!("is not a limit; set it with {}", option.1)));
            }
            if !Limits::KEYS.iter().any(|(known, _)| known == key) {
                let keys: Vec<_> = Limits::KEYS.iter().map(|(key, _)| *key).collect();
                return Err(InvalidValue::new(key, format!("no such limit; there are {}", keys.join(", "))));
            }
            let usual = Limits::default().to_map().remove(key).unwrap_or_default();
            if usual.as_str().is_some_and(|usual| crate::parse_duration(usual).is_ok()) {
                check_no_months(value.as_str().unwrap_or_default())
                    .map_err(|problem| InvalidValue::new(key, problem))?;
            }
            values.insert(key.clone(), value.clone());
        }
        let patched: Self = serde_path_to_error::deserialize(Value::Object(values)).map_err(|error| {
            InvalidValue::new(error.path(), advise(&error.path().to_string(), &error.inner().to_string()))
        })?;
        patched.validate()?;
        Ok(patched)
    }

    /// The overrides that are set, spelt as in the configuration file.
    pub fn to_map(&self) -> Map<String, Value> {
        to_map(self)
    }
}

impl Limits {
    /// Headings for [`Self::KEYS`], each with its first key.
    pub const GROUPS: &[(&str, &str)] = &[
        ("Modes", "prejudge_mode"),
        ("Pre-judgement", "max_select_rows"),
        ("Database size", "max_table_rows"),
        ("Time sum and queues", "time_sum"),
        ("Slow-query quota", "slow_threshold"),
        ("Share, connections and rates", "weight"),
        ("Access and batching", "require_tls"),
        ("Key-value store", "kv_enabled"),
        ("Logs", "logs_enabled"),
    ];
    /// The modes that can be [`Mode::Throttle`].
    pub const THROTTLING: [&str; 2] = ["prejudge_mode", "slow_quota_mode"];

    /// The mode of the layer that a limit belongs to. Some limits apply in every mode.
    pub fn mode_of(&self, key: &str) -> Mode {
        match key {
            "max_select_rows" | "max_update_rows" | "max_delete_rows" | "max_unindexed_rows"
            | "max_sort_rows" | "runaway_time" => self.prejudge_mode,
            "time_sum" => self.time_sum_mode,
            "slow_threshold" | "slow_window" | "max_slow_statements" | "max_slow_time" | "ban_duration" => {
                self.slow_quota_mode
            }
            "weight" => self.share_mode,
            "max_table_rows" | "max_tables" | "max_bytes" | "max_kv_bytes" | "max_kv_records"
            | "max_log_bytes" => self.size_mode,
            "statements_per_second"
            | "logins_per_second"
            | "log_bytes_per_second"
            | "max_client_connections" => self.rate_mode,
            _ => Mode::Enforce,
        }
    }

    /// These limits with every layer that is on only observing.
    #[must_use]
    pub fn observing(&self) -> Self {
        let mut limits = self.clone();
        for mode in [
            &mut limits.prejudge_mode,
            &mut limits.time_sum_mode,
            &mut limits.slow_quota_mode,
            &mut limits.share_mode,
            &mut limits.size_mode,
            &mut limits.rate_mode,
        ] {
            if *mode != Mode::Off {
                *mode = Mode::Observe;
            }
        }
        limits
    }

    /// Every limit, spelt as in the configuration file.
    pub fn to_map(&self) -> Map<String, Value> {
        to_map(self)
    }
}

fn to_map(limits: &impl Serialize) -> Map<String, Value> {
    match serde_json::to_value(limits) {
        Ok(Value::Object(map)) => map,
        _ => unreachable!("a struct of plain values serialises to an object"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn patch(overrides: &LimitOverrides, changes: Value) -> Result<LimitOverrides, String> {
        overrides.patched(changes.as_object().unwrap()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_patch_sets_keeps_and_removes() {
        let first = json!({"time_sum": "2s", "max_bytes": "5GB", "pooling": false});
        let first = patch(&LimitOverrides::default(), first).unwrap();
        let second = patch(&first, json!({"time_sum": null, "size_mode": "off"})).unwrap();
        let expected = LimitOverrides {
            max_bytes: Some(ByteSize(5_000_000_000)),
            pooling: Some(false),
            size_mode: Some(Mode::Off),
            ..Default::default()
        };
        assert_eq!(second, expected);
    }

    #[test]
    fn a_bad_patch_names_its_key() {
        for (changes, expected) in [
            (json!({"time_summ": null}), "time_summ: no such limit"),
            (json!({"allowed_networks": "::1, 10.1.2.3/8"}), "allowed_networks: `10.1.2.3/8`: has bits"),
            (json!({"size_mode": "throttle"}), "size_mode: only prejudge_mode and slow_quota_mode"),
            (json!({"weight": 1001}), "weight: must be at most 1000"),
            (json!({"time_sum": 5}), "time_sum: write a duration"),
            (json!({"time_sum": "0s"}), "time_sum: must be at least 1ms"),
            (json!({"ban_duration": "500years"}), "ban_duration: must be at most"),
            (json!({"logins_per_second": 0}), "logins_per_second: must be at least 1"),
            (json!({"max_select_rows": u64::MAX}), "max_select_rows: must be at most"),
        ] {
            let error = patch(&LimitOverrides::default(), changes).unwrap_err();
            assert!(error.starts_with(expected), "{error}");
        }
    }
}
