//! A limit on how often something may happen, which can also say how often it was tried.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;

pub fn per_second(rate: u32) -> DefaultDirectRateLimiter {
    RateLimiter::direct(Quota::per_second(NonZeroU32::new(rate).unwrap_or(NonZeroU32::MIN)))
}

pub struct Rate {
    allowed: u32,
    limiter: DefaultDirectRateLimiter,
    /// The start of the current second, and the attempts in it that were over the limit.
    excess: Mutex<(Instant, u32)>,
}

impl Rate {
    pub fn new(allowed: u32) -> Self {
        Self { allowed, limiter: per_second(allowed), excess: Mutex::new((Instant::now(), 0)) }
    }

    /// Counts all of `attempts` if they are within the limit, and none otherwise.
    pub fn allows_all(&self, attempts: usize) -> bool {
        let attempts = NonZeroU32::new(attempts.try_into().unwrap_or(u32::MAX));
        attempts.is_none_or(|attempts| matches!(self.limiter.check_n(attempts), Ok(Ok(()))))
    }

    /// Counts an attempt. If it is over the limit, returns how many this second has seen, itself included.
    pub fn exceeded(&self) -> Option<u32> {
        self.limiter.check().err()?;
        let mut excess = self.excess.lock();
        if excess.0.elapsed() >= Duration::from_secs(1) {
            *excess = (Instant::now(), 0);
        }
        excess.1 += 1;
        Some(self.allowed.saturating_add(excess.1))
    }
}
