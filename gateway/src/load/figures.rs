//! What a tenant or one of its statements did within some time.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

macro_rules! figures {
    (sums: $($(#[$sum_doc:meta])* $sum:ident),+; peaks: $($peak:ident),+;) => {
        /// Times are in microseconds. Stored by position, so a change needs a new format of frames.
        #[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
        pub struct Figures {
            $($(#[$sum_doc])* pub $sum: u64,)+
            $(pub $peak: u64,)+
        }

        impl Figures {
            pub fn add(&mut self, other: &Self) {
                $(self.$sum = self.$sum.saturating_add(other.$sum);)+
                $(self.$peak = self.$peak.max(other.$peak);)+
            }
        }
    };
}

figures! {
    sums: calls, errors, rows, time,
        /// Work on the shared server.
        server, wait, refused, observed, bans,
        /// Redis and memcached.
        commands, log_rows, log_bytes, logins,
        /// All that counts against `statements_per_second`, by any route and admitted or not.
        requests,
        /// How long fairgate was there to count. Only the total of all tenants has this and the next.
        covered, backend_down;
    peaks: longest, time_sum, running, queued, connections, backend_connections;
}

pub fn micros(time: Duration) -> u64 {
    time.as_micros() as u64
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[schema(as = LoadOrder)]
pub enum Order {
    /// Work on the server, and then summed time.
    #[default]
    Time,
    Calls,
    Rows,
    /// Refused, killed, observed and throttled together.
    Refusals,
}

impl Order {
    pub const ALL: [Self; 4] = [Self::Time, Self::Calls, Self::Rows, Self::Refusals];

    /// `None` for figures that have no place in this order.
    pub fn key(self, figures: &Figures) -> Option<(u64, u64)> {
        let key = match self {
            Self::Time => (figures.server, figures.time + figures.refused),
            Self::Calls => (figures.calls, 0),
            Self::Rows => (figures.rows, 0),
            Self::Refusals => (figures.refused + figures.observed, 0),
        };
        (key != (0, 0)).then_some(key)
    }
}
