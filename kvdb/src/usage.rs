//! What a tenant stores, as its quota counts it.

use std::iter::Sum;
use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Of keys, values, fields and members, with 8 for each score.
    pub bytes: u64,
    /// Keys, fields and members.
    pub records: u64,
}

impl Usage {
    pub(crate) fn of_key(key: &[u8]) -> Self {
        Self { bytes: key.len() as u64, records: 1 }
    }

    pub(crate) fn of_pair(key: &[u8], value_bytes: usize) -> Self {
        Self { bytes: (key.len() + value_bytes) as u64, records: 1 }
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { bytes: self.bytes + other.bytes, records: self.records + other.records }
    }
}

/// Stops at zero.
impl Sub for Usage {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_sub(other.bytes),
            records: self.records.saturating_sub(other.records),
        }
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(usages: I) -> Self {
        usages.fold(Self::default(), Add::add)
    }
}
