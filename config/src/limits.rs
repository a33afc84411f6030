//! What a plan allows. One list defines the resolved limits, their overrides and the defaults.

use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

/// What a layer of isolation does about a statement that breaks its limits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Off,
    /// Counts and logs what `enforce` would have done.
    Observe,
    Enforce,
}

macro_rules! limits {
    ($($(#[doc = $doc:literal])+ $name:ident: $type:ty = $default:expr $(, with $with:literal)?;)+) => {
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
            #[must_use]
            pub fn with(&self, overrides: &LimitOverrides) -> Self {
                Self { $($name: overrides.$name.unwrap_or(self.$name),)+ }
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
    /// The limits on table rows, tables and bytes.
    size_mode: Mode = Mode::Enforce;
    /// The limits on statement rate, login rate and client connections.
    rate_mode: Mode = Mode::Enforce;

    /// Rows that a SELECT may examine.
    max_select_rows: u64 = 1_000_000;
    /// Rows that an UPDATE may examine.
    max_update_rows: u64 = 1_000_000;
    /// Rows that a DELETE may examine.
    max_delete_rows: u64 = 1_000_000;
    /// Rows that a statement may examine with no usable index.
    max_unindexed_rows: u64 = 200_000;
    /// Rows that a statement may sort without an index, unless the sort is measured to be cheap.
    max_sort_rows: u64 = 65_536;
    /// Rows of a table above which an ALTER TABLE or CREATE INDEX that copies or scans it is a background job.
    max_alter_rows: u64 = 500_000;
    /// Whether such an ALTER TABLE or CREATE INDEX may run at all.
    allow_big_alters: bool = true;

    /// Rows in a table above which inserts into it are refused.
    max_table_rows: u64 = 10_000_000;
    /// Tables in a database.
    max_tables: u64 = 512;
    /// Data and index bytes in all of the tenant's databases above which growing writes are refused.
    max_bytes: ByteSize = ByteSize::gib(5);

    /// The budget for the summed execution times of the statements running at once.
    time_sum: Duration = Duration::from_secs(10), with "humantime_serde";
    /// Statements that may wait at once, for the time sum or for the background job slot.
    max_queued: u32 = 1_000;
    /// How long a statement waits for the time sum, or for a backend connection, before it is refused.
    max_wait: Duration = Duration::from_secs(10), with "humantime_serde";
    /// How long a background job waits for the tenant's previous one.
    max_job_wait: Duration = Duration::from_secs(3600), with "humantime_serde";

    /// A statement that works for longer than this is slow.
    slow_threshold: Duration = Duration::from_secs(1), with "humantime_serde";
    /// The window in which slow statements are counted.
    slow_window: Duration = Duration::from_secs(60), with "humantime_serde";
    /// Slow statements allowed in the window; one more brings a ban.
    max_slow_statements: u32 = 10;
    /// Summed time of slow statements allowed in the window.
    max_slow_time: Duration = Duration::from_secs(30), with "humantime_serde";
    /// How long an automatic ban lasts.
    ban_duration: Duration = Duration::from_secs(300), with "humantime_serde";

    /// Client connections open at once.
    max_client_connections: u32 = 2_000;
    /// Backend connections held at once, pinned ones included. Applies in every mode.
    max_backend_connections: u32 = 100;
    /// Statements a second, with bursts of as many.
    statements_per_second: u32 = 200_000;
    /// Logins a second, with bursts of as many.
    logins_per_second: u32 = 20_000;
    /// How long a client may sit idle in an open transaction before it is disconnected.
    idle_transaction_timeout: Duration = Duration::from_secs(600), with "humantime_serde";
    /// Whether clients share backend connections. If not, each keeps its own from its first statement on.
    pooling: bool = true;
}
