//! The queries, in fairgate's dialect. `peer.py` translates them.

use fairgate_tests::generated_logs::{DAY, word};

/// A label and SQL.
pub type Query = (&'static str, String);

pub struct Class {
    pub name: &'static str,
    /// How many times ClickHouse's speed is wanted.
    pub target: f64,
    pub is_cached: bool,
    /// The queries of a round. Searches and windows differ from round to round, alike for every engine.
    pub queries: fn(u64) -> Vec<Query>,
}

pub const CLASSES: [Class; 4] = [
    Class { name: "Searches", target: 2.0, is_cached: false, queries: searches },
    Class {
        name: "Searches with an aggregation",
        target: 2.0,
        is_cached: false,
        queries: aggregated_searches,
    },
    Class { name: "Full scans", target: 1.0, is_cached: false, queries: scans },
    Class { name: "Dashboard, caches on", target: 10.0, is_cached: true, queries: refresh },
];

/// Each is in 15% to 40% of the rows.
const COMMON: [&str; 6] = ["cache", "completed", "query", "connection", "customer", "key"];
/// The words of each also occur apart.
const PHRASES: [&str; 6] =
    ["cache hit", "failed for user", "rows sent", "connection to", "query sent", "for order"];

const SEARCHES: [(&str, &str); 6] = [
    ("rare word, its rows", "SELECT {all} FROM logs.app WHERE search('message:{rare}') ORDER BY _time"),
    ("common word, count", "SELECT COUNT(*) FROM logs.app WHERE search('message:{common}')"),
    ("two words, count", "SELECT COUNT(*) FROM logs.app WHERE search('message:{common} and message:{word}')"),
    ("phrase, count", "SELECT COUNT(*) FROM logs.app WHERE search('message:\"{phrase}\"')"),
    ("prefix, count", "SELECT COUNT(*) FROM logs.app WHERE search('message:{prefix}*')"),
    (
        "word, newest 100 rows",
        "SELECT {all} FROM logs.app WHERE search('message:{word}') ORDER BY _time DESC LIMIT 100",
    ),
];

const AGGREGATED_SEARCHES: [(&str, &str); 4] = [
    (
        "word, by service",
        "SELECT service, COUNT(*) FROM logs.app WHERE search('message:{word}') GROUP BY service ORDER BY service",
    ),
    (
        "common word, by 10 minutes",
        "SELECT __time__ DIV 600 * 600 AS t, COUNT(*) FROM logs.app WHERE search('message:{common}') GROUP BY t ORDER BY t",
    ),
    (
        "common word, top paths",
        "SELECT path, COUNT(*) AS n, AVG(duration_ms) FROM logs.app WHERE search('message:{common}') GROUP BY path ORDER BY n DESC, path LIMIT 10",
    ),
    (
        "word and status, top hosts",
        "SELECT host, COUNT(*) AS n FROM logs.app WHERE search('message:{word} and status >= 500') GROUP BY host ORDER BY n DESC, host LIMIT 10",
    ),
];

const SCANS: [(&str, &str); 8] = [
    (
        "by service and level",
        "SELECT service, level, COUNT(*) FROM logs.app GROUP BY service, level ORDER BY service, level",
    ),
    (
        "sum and average by host",
        "SELECT host, SUM(bytes), AVG(duration_ms) FROM logs.app GROUP BY host ORDER BY host",
    ),
    (
        "by 5 minutes",
        "SELECT __time__ DIV 300 * 300 AS t, COUNT(*), MAX(duration_ms) FROM logs.app GROUP BY t ORDER BY t",
    ),
    ("top paths", "SELECT path, COUNT(*) AS n FROM logs.app GROUP BY path ORDER BY n DESC, path LIMIT 10"),
    (
        "top users",
        "SELECT user_id, SUM(bytes) AS n FROM logs.app GROUP BY user_id ORDER BY n DESC, user_id LIMIT 10",
    ),
    (
        "distinct users by service",
        "SELECT service, COUNT(DISTINCT user_id) FROM logs.app GROUP BY service ORDER BY service",
    ),
    (
        "p99 by service",
        "SELECT service, PERCENTILE(duration_ms, 0.99) FROM logs.app GROUP BY service ORDER BY service",
    ),
    (
        "LIKE, by status",
        "SELECT status, COUNT(*) FROM logs.app WHERE message LIKE '%{digits} ms%' GROUP BY status ORDER BY status",
    ),
];

const PANELS: [(&str, &str); 5] = [
    (
        "rows by 5 minutes and level",
        "SELECT __time__ DIV 300 * 300 AS t, level, COUNT(*) FROM logs.app WHERE {window} GROUP BY t, level ORDER BY t, level",
    ),
    (
        "latency by service",
        "SELECT service, AVG(duration_ms), MAX(duration_ms) FROM logs.app WHERE {window} GROUP BY service ORDER BY service",
    ),
    (
        "traffic by status",
        "SELECT status, COUNT(*), SUM(bytes) FROM logs.app WHERE {window} GROUP BY status ORDER BY status",
    ),
    (
        "hosts with most errors",
        "SELECT host, COUNT(*) AS n FROM logs.app WHERE {window} AND status >= 500 GROUP BY host ORDER BY n DESC, host LIMIT 10",
    ),
    (
        "failures by 5 minutes",
        "SELECT __time__ DIV 300 * 300 AS t, COUNT(*) FROM logs.app WHERE {window} AND search('message:failed') GROUP BY t ORDER BY t",
    ),
];

fn searches(round: u64) -> Vec<Query> {
    fill(&SEARCHES, round)
}

fn aggregated_searches(round: u64) -> Vec<Query> {
    fill(&AGGREGATED_SEARCHES, round)
}

pub fn scans(round: u64) -> Vec<Query> {
    fill(&SCANS, round)
}

/// Six hours, moved on by 30 seconds. The first window starts on no round time, as a real one does not.
fn refresh(round: u64) -> Vec<Query> {
    let from = 17 * 3600 + 437 + round % 100 * 30;
    dashboard(from, from + 6 * 3600)
}

/// The panels between two seconds of the day.
pub fn dashboard(from: u64, to: u64) -> Vec<Query> {
    let [from, to] =
        [from, to].map(|at| format!("{DAY} {:02}:{:02}:{:02}", at / 3600, at / 60 % 60, at % 60));
    let window = format!("_time >= '{from}' AND _time < '{to}'");
    PANELS.map(|(label, sql)| (label, sql.replace("{window}", &window))).into()
}

fn fill(queries: &[(&'static str, &str)], round: u64) -> Vec<Query> {
    let all = "_time, level, service, host, path, status, bytes, duration_ms, user_id, trace_id, message";
    let fill = |sql: &str| {
        sql.replace("{all}", all)
            .replace("{rare}", &word(10_000 + round))
            .replace("{word}", &word(50 + round))
            .replace("{prefix}", &word(300 + round)[..4])
            .replace("{common}", COMMON[round as usize % COMMON.len()])
            .replace("{phrase}", PHRASES[round as usize % PHRASES.len()])
            .replace("{digits}", &(10 + round).to_string())
    };
    queries.iter().map(|(label, sql)| (*label, fill(sql))).collect()
}
