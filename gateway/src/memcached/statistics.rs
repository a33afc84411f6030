//! What `stats` shows: the tenant's own figures, under memcached's names.

use fairgate_kvdb::limits::VALUE_BYTES;

use super::VERSION;
use crate::admission::budget::Budget;
use crate::door::Protocol;

/// `None` if there is no such group.
pub fn report(budget: &Budget, group: &[u8], now: u64) -> Option<Vec<(&'static str, String)>> {
    let cache = budget.cache.statistics(now);
    let numbers: &[(&str, u64)] = match group {
        b"" => &[
            ("pid", std::process::id().into()),
            ("uptime", budget.cache.age().as_secs()),
            ("time", now / 1000),
            ("pointer_size", usize::BITS.into()),
            ("curr_connections", budget.seats.at(Protocol::Memcached).lock().len() as u64),
            ("cmd_get", cache.gets.hits + cache.gets.misses),
            ("cmd_set", cache.writes),
            ("cmd_flush", cache.flushes),
            ("cmd_touch", cache.touches.hits + cache.touches.misses),
            ("get_hits", cache.gets.hits),
            ("get_misses", cache.gets.misses),
            ("delete_hits", cache.deletes.hits),
            ("delete_misses", cache.deletes.misses),
            ("incr_hits", cache.increments.hits),
            ("incr_misses", cache.increments.misses),
            ("decr_hits", cache.decrements.hits),
            ("decr_misses", cache.decrements.misses),
            ("cas_hits", cache.swaps.hits),
            ("cas_misses", cache.swaps.misses),
            ("cas_badval", cache.stale_swaps),
            ("touch_hits", cache.touches.hits),
            ("touch_misses", cache.touches.misses),
            ("limit_maxbytes", cache.limit),
            ("bytes", cache.bytes),
            ("curr_items", cache.entries),
            ("total_items", cache.stored),
            ("evictions", cache.evictions),
        ],
        b"settings" => &[
            ("maxbytes", cache.limit),
            ("maxconns", budget.tenant().limits.max_client_connections.into()),
            ("item_size_max", VALUE_BYTES as u64),
        ],
        // Both go by slab class, of which there are none.
        b"items" | b"slabs" => &[],
        _ => return None,
    };
    let version = group.is_empty().then(|| ("version", VERSION.to_owned()));
    Some(
        version.into_iter().chain(numbers.iter().map(|(name, number)| (*name, number.to_string()))).collect(),
    )
}
