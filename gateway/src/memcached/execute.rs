//! Carries out the commands that have one answer and need only the cache.

use fairgate_kvdb::cache::{Cache, CacheError, Mode, Step, Write};

use super::answer::Answer;
use super::request::Exptime;

pub fn store(cache: &Cache, key: &[u8], value: &[u8], write: Write, now: u64) -> Answer<'static> {
    match cache.store(key, value, write, now) {
        Ok(cas) => Answer::Done(cas),
        Err(error @ CacheError::NoRoom) => {
            refuse_value(cache, (write.mode == Mode::Set && write.cas.is_none()).then_some(key), error, now)
        }
        Err(error) => Answer::Failed(error),
    }
}

/// As in memcached, a set that fails leaves no older value to be served in place of the new one.
pub fn refuse_value(cache: &Cache, outdated: Option<&[u8]>, error: CacheError, now: u64) -> Answer<'static> {
    outdated.inspect(|key| _ = cache.delete(key, None, now));
    Answer::Failed(error)
}

pub fn count(
    cache: &Cache,
    key: &[u8],
    step: Step,
    cas: Option<u64>,
    seed: Option<(u64, Exptime)>,
    now: u64,
) -> Answer<'static> {
    loop {
        let outcome = match (cache.count(key, step, cas, now), seed) {
            (Err(CacheError::NotFound), Some((number, exptime))) => {
                let add = Write { mode: Mode::Add, expires: exptime.moment(now), ..Write::default() };
                match cache.store(key, itoa::Buffer::new().format(number).as_bytes(), add, now) {
                    // Another client was first.
                    Err(CacheError::Exists) => continue,
                    stored => stored.map(|cas| (number, cas)),
                }
            }
            (counted, _) => counted,
        };
        return outcome.map_or_else(Answer::Failed, |(number, cas)| Answer::Number { number, cas });
    }
}
