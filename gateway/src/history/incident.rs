//! One thing that the gateway did to a tenant, or would have done, with its repeats.

use std::borrow::Cow;
use std::fmt;
use std::num::NonZeroU64;
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Random, so that it says nothing of other tenants and two processes can hand them out during a takeover.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct IncidentId(NonZeroU64);

impl IncidentId {
    const DIGITS: usize = 12;

    pub fn random() -> Self {
        Self(NonZeroU64::new(rand::random::<u64>() >> (64 - 4 * Self::DIGITS)).unwrap_or(NonZeroU64::MIN))
    }
}

impl fmt::Display for IncidentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:01$x}", self.0, Self::DIGITS)
    }
}

impl FromStr for IncidentId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_hex = text.len() == Self::DIGITS && text.bytes().all(|digit| digit.is_ascii_hexdigit());
        let number = u64::from_str_radix(text, 16).ok().and_then(NonZeroU64::new).filter(|_| is_hex);
        number
            .map(Self)
            .ok_or_else(|| "an incident's id is 12 hexadecimal digits, as an error quotes it".into())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
#[schema(as = IncidentKind)]
pub enum Kind {
    /// A statement or a login got an error from the gateway.
    Refused,
    /// It would have been refused, queued, stopped or banned, but the layer only observes.
    Observed,
    /// It was paced instead of refused or banned.
    Throttled,
    /// A running statement was stopped.
    Killed,
    Banned,
    /// A statement waited in the gateway for a second or more.
    LongWait,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Refused => "refused",
            Self::Observed => "observed",
            Self::Throttled => "throttled",
            Self::Killed => "killed",
            Self::Banned => "banned",
            Self::LongWait => "long_wait",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Count,
    Bytes,
    Milliseconds,
}

/// What a limit can be set in.
pub trait Quantity {
    const UNIT: Unit;

    fn amount(self) -> u64;
}

impl Quantity for u64 {
    const UNIT: Unit = Unit::Count;

    fn amount(self) -> u64 {
        self
    }
}

impl Quantity for u32 {
    const UNIT: Unit = Unit::Count;

    fn amount(self) -> u64 {
        self.into()
    }
}

impl Quantity for ByteSize {
    const UNIT: Unit = Unit::Bytes;

    fn amount(self) -> u64 {
        self.as_u64()
    }
}

impl Quantity for Duration {
    const UNIT: Unit = Unit::Milliseconds;

    fn amount(self) -> u64 {
        self.as_millis().try_into().unwrap_or(u64::MAX)
    }
}

/// A limit, and the value that was held against it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Measure {
    /// As the configuration spells it.
    #[schema(value_type = String)]
    pub limit: Cow<'static, str>,
    pub unit: Unit,
    pub allowed: u64,
    pub measured: u64,
}

impl Measure {
    pub fn new<Q: Quantity>(limit: &'static str, allowed: Q, measured: Q) -> Self {
        Self { limit: limit.into(), unit: Q::UNIT, allowed: allowed.amount(), measured: measured.amount() }
    }

    /// Of the limit that is used: 1 for all of it.
    pub fn part(&self) -> f64 {
        self.measured as f64 / self.allowed.max(1) as f64
    }

    /// What is allowed and what was measured, as people read them.
    pub fn spelt(&self) -> [String; 2] {
        [self.allowed, self.measured].map(|amount| match self.unit {
            Unit::Count => crate::admission::grouped(amount),
            Unit::Bytes => ByteSize(amount).to_string(),
            Unit::Milliseconds => humantime::format_duration(Duration::from_millis(amount)).to_string(),
        })
    }
}

#[derive(Debug, Clone)]
pub struct Incident {
    pub id: IncidentId,
    pub kind: Kind,
    pub code: Option<u16>,
    /// The fingerprint and its outline.
    pub statement: Option<(u64, Arc<str>)>,
    /// This and the measure are those of the worst repeat.
    pub message: String,
    pub measure: Option<Measure>,
    pub count: u64,
    pub first: SystemTime,
    pub last: SystemTime,
}
