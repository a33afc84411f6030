//! One tenant's cache: its commands, its budget and its statistics.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::shelf::{SEGMENTS, Shelf};
use super::{CacheError, CachePool, Entry, KEY_BYTES, Listing, Mode, Statistics, Step, Write};
use crate::limits::VALUE_BYTES;

/// How many entries are freed in one hold of the lock, or on the caller's thread at a flush.
const ENTRIES_AT_ONCE: u64 = 1024;
/// A token is the time in milliseconds above a count of this many bits, so a later process repeats none.
const COUNT_BITS: u32 = 20;

pub struct Cache {
    pool: Arc<CachePool>,
    state: Mutex<State>,
    /// The shelf's, as the pool knows it.
    bytes: AtomicU64,
    created: Instant,
}

#[derive(Default)]
struct State {
    shelf: Shelf,
    statistics: Statistics,
    flush_at: Option<u64>,
    last_cas: u64,
    /// Where each millisecond's count starts. It sets apart two processes that overlap, as in a takeover.
    first_count: u64,
    next_sweep: usize,
}

impl Cache {
    pub(super) fn new(pool: Arc<CachePool>, limit: u64) -> Self {
        let statistics = Statistics { limit, ..Statistics::default() };
        let first_count = rand::random_range(0..1 << (COUNT_BITS - 1));
        Self {
            pool,
            state: Mutex::new(State { statistics, first_count, ..State::default() }),
            bytes: 0.into(),
            created: Instant::now(),
        }
    }

    pub fn get(&self, key: &[u8], now: u64) -> Option<Entry> {
        self.with(now, |state| {
            let entry = state.shelf.find(key, now);
            state.statistics.gets.count(entry.is_some());
            entry
        })
    }

    /// For a write that depends on the entry, which is neither a hit nor a miss.
    pub fn peek(&self, key: &[u8], now: u64) -> Option<Entry> {
        self.with(now, |state| state.shelf.find(key, now))
    }

    /// Gives the entry a new expiry, and returns it.
    pub fn touch(&self, key: &[u8], expires: Option<u64>, now: u64) -> Option<Entry> {
        self.with(now, |state| {
            let entry = state.shelf.find(key, now).map(|entry| entry.expiring(expires));
            state.statistics.touches.count(entry.is_some());
            entry.inspect(|entry| state.shelf.put(entry.clone()))
        })
    }

    /// Returns the entry's new token. A failure changes nothing.
    pub fn store(&self, key: &[u8], value: &[u8], write: Write, now: u64) -> Result<u64, CacheError> {
        let Write { mode, flags, expires, cas } = write;
        let new = entry(key, [value, b""], flags, expires)?;
        self.with(now, |state| {
            state.statistics.writes += 1;
            if mode == Mode::Set && cas.is_none() {
                return state.put(new, now);
            }
            let old = state.shelf.find(key, now);
            if let Some(cas) = cas {
                match &old {
                    Some(old) if old.cas != cas => {
                        state.statistics.stale_swaps += 1;
                        return Err(CacheError::Exists);
                    }
                    _ => state.statistics.swaps.count(old.is_some()),
                }
            }
            let new = match (mode, old) {
                (Mode::Add, None) if cas.is_none() => new,
                (_, None) => return Err(CacheError::NotFound),
                (Mode::Add, Some(_)) => return Err(CacheError::Exists),
                (Mode::Set | Mode::Replace, Some(_)) => new,
                (Mode::Append, Some(old)) => entry(key, [old.value(), value], old.flags, old.expires())?,
                (Mode::Prepend, Some(old)) => entry(key, [value, old.value()], old.flags, old.expires())?,
            };
            state.put(new, now)
        })
    }

    pub fn delete(&self, key: &[u8], cas: Option<u64>, now: u64) -> Result<(), CacheError> {
        self.with(now, |state| {
            let old = state.shelf.find(key, now);
            state.statistics.deletes.count(old.is_some());
            check_token(old, cas).map(|_| state.shelf.remove(key))
        })
    }

    /// Changes a value that is a decimal number. Returns the new number and token.
    pub fn count(
        &self,
        key: &[u8],
        step: Step,
        cas: Option<u64>,
        now: u64,
    ) -> Result<(u64, u64), CacheError> {
        self.with(now, |state| {
            let old = state.shelf.find(key, now);
            match step {
                Step::Up(_) => state.statistics.increments.count(old.is_some()),
                Step::Down(_) => state.statistics.decrements.count(old.is_some()),
            }
            // memcached refuses an empty value before it looks at the token.
            let cas = cas.filter(|_| old.as_ref().is_some_and(|old| !old.value().is_empty()));
            let old = check_token(old, cas)?;
            let number = parse_number(old.value()).ok_or(CacheError::NotANumber)?;
            let number = match step {
                Step::Up(by) => number.wrapping_add(by),
                Step::Down(by) => number.saturating_sub(by),
            };
            let new =
                entry(key, [itoa::Buffer::new().format(number).as_bytes(), b""], old.flags, old.expires())?;
            Ok((number, state.put(new, now)?))
        })
    }

    /// Removes all that is stored before the time `at`, once that has come. It replaces an earlier such order.
    pub fn flush(&self, at: u64, now: u64) {
        self.with(now, |state| {
            state.statistics.flushes += 1;
            state.flush_at = Some(at);
            state.flush_if_due(now);
        });
    }

    /// Lists the entries whose keys start with `prefix`, in no order, from the cursor 0 on. A part covers a 256th
    /// of the cache and copies no value. An entry that is there throughout comes once. It does not count as a use.
    pub fn list(&self, cursor: usize, prefix: &[u8], now: u64) -> Listing {
        self.with(now, |state| {
            let entries = state.shelf.segment(cursor);
            let entries = entries.filter(|entry| entry.is_live(now) && entry.key().starts_with(prefix));
            let next = (cursor < SEGMENTS - 1 && state.shelf.entries > 0).then(|| cursor + 1);
            Listing { entries: entries.cloned().collect(), next }
        })
    }

    pub fn statistics(&self, now: u64) -> Statistics {
        self.with(now, |State { shelf, statistics, .. }| Statistics {
            bytes: shelf.bytes,
            entries: shelf.entries,
            ..*statistics
        })
    }

    pub fn reset_statistics(&self) {
        let statistics = &mut self.state.lock().statistics;
        *statistics = Statistics { limit: statistics.limit, ..Statistics::default() };
    }

    pub fn age(&self) -> Duration {
        self.created.elapsed()
    }

    /// A lower one takes effect through [`CachePool::tidy`].
    pub fn set_limit(&self, limit: u64) {
        self.state.lock().statistics.limit = limit;
    }

    pub(super) fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }

    pub(super) fn tidy(&self, now: u64) {
        let limit = self.with(now, |state| {
            state.next_sweep = (state.next_sweep + 1) % SEGMENTS;
            state.shelf.remove_expired(state.next_sweep, now);
            state.statistics.limit
        });
        self.give_way(u64::MAX, limit, now);
    }

    /// Evicts until it has freed `wanted` or holds no more than `floor`. Returns what it has freed.
    pub(super) fn give_way(&self, wanted: u64, floor: u64, now: u64) -> u64 {
        let (mut state, mut freed) = (self.state.lock(), 0);
        for count in 1.. {
            if freed >= wanted || state.shelf.bytes <= floor {
                break;
            }
            freed += state.evict(now);
            if count % ENTRIES_AT_ONCE == 0 {
                self.report(&state);
                MutexGuard::bump(&mut state);
            }
        }
        self.report(&state);
        freed
    }

    fn with<T>(&self, now: u64, work: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        state.flush_if_due(now);
        let result = work(&mut state);
        let growth = self.report(&state);
        drop(state);
        if growth > 0 {
            self.pool.relieve(growth, now);
        }
        result
    }

    /// Tells the pool of a change in size, and returns the growth.
    fn report(&self, state: &State) -> u64 {
        let (before, after) = (self.bytes(), state.shelf.bytes);
        if before != after {
            self.bytes.store(after, Relaxed);
            self.pool.used.fetch_add(after.wrapping_sub(before), Relaxed);
        }
        after.saturating_sub(before)
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        self.pool.used.fetch_sub(self.bytes(), Relaxed);
        self.state.get_mut().clear();
    }
}

impl State {
    fn put(&mut self, mut entry: Entry, now: u64) -> Result<u64, CacheError> {
        if entry.cost() > self.statistics.limit {
            return Err(CacheError::NoRoom);
        }
        self.last_cas = (self.last_cas + 1).max(now << COUNT_BITS | self.first_count);
        self.statistics.stored += 1;
        entry.cas = self.last_cas;
        // After a limit was lowered, a write makes room for itself only.
        let limit = self.statistics.limit.max(self.shelf.bytes);
        if entry.is_live(now) {
            self.shelf.put(entry)
        } else {
            self.shelf.remove(entry.key())
        }
        while self.shelf.bytes > limit {
            self.evict(now);
        }
        Ok(self.last_cas)
    }

    fn evict(&mut self, now: u64) -> u64 {
        let Some(entry) = self.shelf.pop_oldest() else { return 0 };
        self.statistics.evictions += u64::from(entry.is_live(now));
        entry.cost()
    }

    fn flush_if_due(&mut self, now: u64) {
        if self.flush_at.take_if(|at| *at <= now).is_some() {
            self.clear();
        }
    }

    fn clear(&mut self) {
        let old = self.shelf.take();
        if old.entries > ENTRIES_AT_ONCE {
            // If no thread can be had, it is dropped here.
            _ = std::thread::Builder::new().name("cache-flush".into()).spawn(move || drop(old));
        }
    }
}

fn entry(key: &[u8], parts: [&[u8]; 2], flags: u32, expires: Option<u64>) -> Result<Entry, CacheError> {
    if !(1..=KEY_BYTES).contains(&key.len()) {
        return Err(CacheError::BadKey);
    }
    if parts[0].len() + parts[1].len() > VALUE_BYTES {
        return Err(CacheError::TooLarge);
    }
    Ok(Entry::new(key, parts, flags, expires))
}

fn check_token(entry: Option<Entry>, cas: Option<u64>) -> Result<Entry, CacheError> {
    let entry = entry.ok_or(CacheError::NotFound)?;
    if cas.is_some_and(|cas| cas != entry.cas) { Err(CacheError::Exists) } else { Ok(entry) }
}

/// As in memcached, white space may come first, and the number ends at the next.
fn parse_number(value: &[u8]) -> Option<u64> {
    let word = value.trim_ascii_start().split(u8::is_ascii_whitespace).next()?;
    str::from_utf8(word).ok()?.parse().ok()
}
