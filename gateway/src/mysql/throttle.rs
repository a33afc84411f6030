//! Slows down whoever guesses passwords, without locking an application out.
//!
//! A source is an address, an IPv6 /64, or a Unix user. Once it has spent its allowance of failures, each of
//! its verdicts is held back: the right ones too, or silence alone would tell a guesser to hang up. The
//! exception is a name that has logged in from that source before, so an application does not feel a stranger
//! on its own machine. Such a stranger is only made to wait for its refusals.

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, Instant};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tokio::sync::Semaphore;

use super::client::Client;
use crate::admission::shape::exact_key;
use crate::error::{self, Refusal};
use crate::tenant::Origin;

const FAILURES: Quota = Quota::per_minute(NonZeroU32::new(30).unwrap());
const HOLD: Duration = Duration::from_secs(1);
/// How long after its last excess failure a source is held.
const SUSPICION: Duration = Duration::from_secs(10);
/// Without this, parallel logins would make up for the wait.
const MAX_HELD: usize = 16;
const MAX_SOURCES: usize = 16_384;
const MAX_REGULARS: usize = 65_536;

pub type Source = (Origin, Option<u32>);

pub struct Throttle {
    failing: Cache<Source, Arc<Failures>>,
    /// Names with the sources that they have logged in from. Failures cannot push these out.
    regulars: Cache<(Source, u128), ()>,
    names_in_use: Cache<u128, ()>,
}

struct Failures {
    allowance: DefaultDirectRateLimiter,
    last_excess: Mutex<Option<Instant>>,
    held: Semaphore,
}

impl Default for Throttle {
    fn default() -> Self {
        Self {
            failing: Cache::new(MAX_SOURCES),
            regulars: Cache::new(MAX_REGULARS),
            names_in_use: Cache::new(MAX_REGULARS),
        }
    }
}

impl Throttle {
    /// Before a password is checked. Returns whether the client was made to wait.
    pub async fn hold_stranger(&self, client: &Client, user: &[u8]) -> Result<bool, Refusal> {
        let Some(failures) = self.failing.get(&source(client)) else { return Ok(false) };
        let is_suspect = failures.last_excess.lock().is_some_and(|at| at.elapsed() < SUSPICION);
        if !is_suspect || self.regulars.contains_key(&regular(client, user)) {
            return Ok(false);
        }
        let place = failures.held.try_acquire();
        // A name that nobody has used yet may be the application of this very source.
        if place.is_err() && self.names_in_use.contains_key(&exact_key(user, 0)) {
            return Err(
                error::TOO_MANY_CONNECTIONS.with("Too many failed logins from this address. Retry later.")
            );
        }
        tokio::time::sleep(HOLD).await;
        Ok(true)
    }

    pub fn succeed(&self, client: &Client, user: &[u8]) {
        let regular = regular(client, user);
        if self.regulars.get(&regular).is_none() {
            self.regulars.insert(regular, ());
            self.names_in_use.insert(regular.1, ());
        }
    }

    /// Counts a failure, and holds back its refusal if it is one too many, unless it `was_held` already.
    pub async fn fail(&self, client: &Client, was_held: bool) {
        let first = || Failures {
            allowance: RateLimiter::direct(FAILURES),
            last_excess: Mutex::default(),
            held: Semaphore::new(MAX_HELD),
        };
        let Ok(failures) = self
            .failing
            .get_or_insert_with(&source(client), || Ok::<_, std::convert::Infallible>(first().into()));
        if failures.allowance.check().is_ok() {
            return;
        }
        if failures.last_excess.lock().replace(Instant::now()).is_none() {
            tracing::warn!(from = client.host(), uid = client.uid, "slowing down a source of failed logins");
        }
        if !was_held {
            tokio::time::sleep(HOLD).await;
        }
    }
}

pub fn source(client: &Client) -> Source {
    let origin = match client.origin {
        Origin::Address(IpAddr::V6(address)) => {
            Origin::Address(IpAddr::V6((address.to_bits() >> 64 << 64).into()))
        }
        origin => origin,
    };
    (origin, client.uid)
}

fn regular(client: &Client, user: &[u8]) -> (Source, u128) {
    (source(client), exact_key(user, 0))
}
