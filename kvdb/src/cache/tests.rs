use std::collections::HashSet;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

const NOW: u64 = 1_800_000_000_000;
const MIB: u64 = 1 << 20;

fn set(cache: &Cache, key: impl ToString, bytes: usize) -> u64 {
    cache.store(key.to_string().as_bytes(), &vec![b'x'; bytes], Write::default(), NOW).unwrap()
}

fn keys(cache: &Cache, now: u64) -> Vec<String> {
    let (mut keys, mut cursor) = (Vec::new(), Some(0));
    while let Some(listing) = cursor.map(|cursor| cache.list(cursor, b"", now)) {
        keys.extend(listing.entries.iter().map(|entry| String::from_utf8_lossy(entry.key()).into_owned()));
        cursor = listing.next;
    }
    keys.sort();
    keys
}

#[test]
fn entries_give_way_in_the_exact_order_of_their_last_use() {
    let pool = CachePool::new(u64::MAX);
    let (mut limit, mut random) = (100_000, StdRng::seed_from_u64(1));
    let cache = pool.cache(limit);
    let mut model: Vec<(String, u64)> = Vec::new();
    for round in 0..20_000 {
        let key = random.random_range(0..600).to_string();
        let old = model.iter().position(|(known, _)| *known == key).map(|index| model.remove(index));
        match random.random_range(0..10) {
            _ if round % 1000 == 0 => {
                limit = random.random_range(20_000..200_000);
                cache.set_limit(limit);
                cache.get(key.as_bytes(), NOW);
                model.extend(old);
                pool.tidy(NOW);
            }
            0 => assert_eq!(cache.delete(key.as_bytes(), None, NOW).is_ok(), old.is_some()),
            1..5 => {
                assert_eq!(cache.get(key.as_bytes(), NOW).is_some(), old.is_some());
                model.extend(old);
            }
            _ => {
                set(&cache, &key, random.random_range(0..400));
                model.push((key.clone(), cache.get(key.as_bytes(), NOW).unwrap().cost()));
            }
        }
        let bytes = |model: &[(String, u64)]| model.iter().map(|(_, cost)| cost).sum::<u64>();
        while bytes(&model) > limit {
            model.remove(0);
        }
        assert_eq!((cache.statistics(NOW).bytes, pool.used()), (bytes(&model), bytes(&model)));
    }
    let mut expected: Vec<_> = model.into_iter().map(|(key, _)| key).collect();
    expected.sort();
    assert_eq!(keys(&cache, NOW), expected);
}

#[test]
fn past_the_total_only_tenants_over_an_equal_share_give_way() {
    let pool = CachePool::new(3 * MIB);
    let [small, first, second] = [(); 3].map(|()| pool.cache(3 * MIB));
    (0..700).for_each(|key| _ = set(&small, key, 1024));
    for flood in [&first, &second] {
        for key in 0..10_000 {
            set(flood, key, 1024);
            assert!(pool.used() <= 3 * MIB);
        }
    }
    let [small_use, first_use, second_use] = [&small, &first, &second].map(|cache| cache.statistics(NOW));
    assert_eq!((small_use.entries, small_use.evictions), (700, 0));
    assert!(first_use.bytes > MIB && first_use.bytes.abs_diff(second_use.bytes) < MIB / 16);

    pool.set_total(MIB);
    pool.tidy(NOW);
    assert!(pool.used() <= MIB && small.statistics(NOW).bytes > MIB / 4);
    drop((first, second));
    assert_eq!(pool.used(), small.statistics(NOW).bytes);
}

#[test]
fn expired_entries_are_never_served_and_are_swept_without_counting_as_evictions() {
    let pool = CachePool::new(MIB);
    let cache = pool.cache(MIB);
    for key in ["a", "b", "c"] {
        cache
            .store(key.as_bytes(), b"1", Write { expires: Some(NOW + 10), ..Write::default() }, NOW)
            .unwrap();
    }
    cache.touch(b"c", None, NOW).unwrap();
    assert!(cache.get(b"a", NOW + 9).is_some() && cache.get(b"a", NOW + 10).is_none());
    assert_eq!(keys(&cache, NOW + 10), ["c"]);
    (0..shelf::SEGMENTS).for_each(|_| pool.tidy(NOW + 10));
    let statistics = cache.statistics(NOW + 10);
    assert_eq!((statistics.entries, statistics.evictions), (1, 0));
}

#[test]
fn a_delayed_flush_takes_what_was_stored_before_its_time() {
    let pool = CachePool::new(MIB);
    let cache = pool.cache(MIB);
    cache.flush(NOW + 10, NOW);
    (0..2000).for_each(|key| _ = set(&cache, key, 1));
    assert_eq!(keys(&cache, NOW + 9).len(), 2000);
    cache.store(b"later", b"", Write::default(), NOW + 10).unwrap();
    assert_eq!(keys(&cache, NOW + 11), ["later"]);
    assert_eq!(pool.used(), cache.statistics(NOW + 11).bytes);
}

#[test]
fn a_later_process_repeats_no_token() {
    let mut tokens = HashSet::new();
    for now in NOW..NOW + 5 {
        let cache = CachePool::new(MIB).cache(MIB);
        assert!((0..1000).all(|_| tokens.insert(cache.store(b"k", b"", Write::default(), now).unwrap())));
    }
}

#[test]
fn a_refused_write_changes_nothing() {
    let cache = CachePool::new(64 * MIB).cache(5 * MIB);
    let token = set(&cache, "k", crate::limits::VALUE_BYTES);
    let append = Write { mode: Mode::Append, ..Write::default() };
    assert_eq!(cache.store(b"k", b"x", append, NOW), Err(CacheError::TooLarge));
    assert_eq!(cache.store(&[b'k'; KEY_BYTES + 1], b"", Write::default(), NOW), Err(CacheError::BadKey));
    cache.set_limit(100);
    assert_eq!(cache.store(b"k", b"x", Write::default(), NOW), Err(CacheError::NoRoom));
    assert_eq!(cache.get(b"k", NOW).unwrap().cas, token);
}
