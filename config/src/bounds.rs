//! The ranges that values must lie in. Each type has a ceiling that leaves room for sums and products.

use std::fmt::{Debug, Display};
use std::time::Duration;

use bytesize::ByteSize;

pub const MAX_DURATION: Duration = Duration::from_secs(365 * 24 * 3600);
pub(crate) const MILLISECOND: Duration = Duration::from_millis(1);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{key}: {problem}")]
pub struct InvalidValue {
    pub key: String,
    pub problem: String,
}

impl InvalidValue {
    pub(crate) fn new(key: impl Display, problem: impl Display) -> Self {
        Self { key: key.to_string(), problem: problem.to_string() }
    }
}

pub(crate) trait Bounded: Sized {
    fn check_ceiling(self, _key: &str) -> Result<(), InvalidValue> {
        Ok(())
    }
}

impl Bounded for bool {}

impl Bounded for u32 {
    fn check_ceiling(self, key: &str) -> Result<(), InvalidValue> {
        // A higher rate would space events by less than a nanosecond.
        between(key, self, 0, 1_000_000_000)
    }
}

impl Bounded for u64 {
    fn check_ceiling(self, key: &str) -> Result<(), InvalidValue> {
        between(key, self, 0, 1_000_000_000_000_000)
    }
}

impl Bounded for ByteSize {
    fn check_ceiling(self, key: &str) -> Result<(), InvalidValue> {
        between(key, self, ByteSize(0), ByteSize::pib(1))
    }
}

impl Bounded for Duration {
    fn check_ceiling(self, key: &str) -> Result<(), InvalidValue> {
        require(self <= MAX_DURATION, key, || "must be at most 365 days".into())
    }
}

/// Between `min` and the type's ceiling.
pub(crate) fn checked<T>(key: &str, value: T, min: T) -> Result<(), InvalidValue>
where
    T: Bounded + PartialOrd + Debug + Copy,
{
    at_least(key, value, min)?;
    value.check_ceiling(key)
}

pub(crate) fn at_least<T: PartialOrd + Debug>(key: &str, value: T, min: T) -> Result<(), InvalidValue> {
    require(value >= min, key, || format!("must be at least {min:?}"))
}

pub(crate) fn between<T: PartialOrd + Debug>(
    key: &str,
    value: T,
    min: T,
    max: T,
) -> Result<(), InvalidValue> {
    require(value <= max, key, || format!("must be at most {max:?}"))?;
    at_least(key, value, min)
}

fn require(holds: bool, key: &str, problem: impl FnOnce() -> String) -> Result<(), InvalidValue> {
    if holds { Ok(()) } else { Err(InvalidValue::new(key, problem())) }
}
