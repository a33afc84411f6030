//! Bounds how fast people's passwords can be tried, since each try takes a core for a moment.

use std::convert::Infallible;
use std::num::NonZeroU32;
use std::sync::Arc;

use axum::http::StatusCode;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use quick_cache::sync::Cache;
use secrecy::SecretString;
use tokio::sync::Semaphore;

use super::Remote;
use crate::control::Person;
use crate::http::error::ApiError;
use crate::mysql::throttle::{Source, source};

/// For one person from one source. The right ones count too, or the refusal would tell them from the wrong ones.
const TRIES: Quota = Quota::per_minute(NonZeroU32::new(20).unwrap());
const MAX_PAIRS: usize = 16_384;
const MAX_WAITING: usize = 16;

pub struct Guesses {
    tries: Cache<(Source, String), Arc<DefaultDirectRateLimiter>>,
    waiting: Semaphore,
}

impl Default for Guesses {
    fn default() -> Self {
        Self { tries: Cache::new(MAX_PAIRS), waiting: Semaphore::new(MAX_WAITING) }
    }
}

impl Guesses {
    /// Whether the password is the person's.
    pub async fn check(
        &self,
        remote: &Remote,
        person: &Person,
        password: &SecretString,
    ) -> Result<bool, ApiError> {
        let first = || Ok::<_, Infallible>(RateLimiter::direct(TRIES).into());
        let Ok(tries) =
            self.tries.get_or_insert_with(&(source(&remote.client()), person.name.clone()), first);
        let Some(_place) = tries.check().ok().and_then(|()| self.waiting.try_acquire().ok()) else {
            let message =
                "too many passwords are being tried; retry shortly, or use `fairgate people link NAME`";
            return Err(ApiError::new(StatusCode::TOO_MANY_REQUESTS, message));
        };
        Ok(person.accepts(password).await)
    }
}
